//! The implementation of the functions that select a small subset of the frequent itemsets.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::itemset::{Baskets, ItemOutputMap, ItemsetBatch};
use datafusion_mining_algorithms::search::{PatternSink, SearchContext, SearchResult};
use datafusion_mining_algorithms::summary::select_by_pruning_count;

use super::{ITEM_LIST, build_itemset_columns, decode_itemsets};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder};
use crate::encoding::baskets::BasketLoader;
use crate::execution::{ExecutionContext, SearchJob};
use crate::functions::baskets::BasketInput;
use crate::functions::options::{AUTO_ALGORITHM, check_has_threshold};
use crate::signature::{Capabilities, OutputColumn};

/// An algorithm that selects itemsets.
#[derive(Debug)]
pub struct SummaryMethod {
    /// The name that `EXPLAIN` shows.
    pub name: &'static str,
    /// Searches one group, with the options of the method read from the `ExecutionContext`.
    pub search_group: fn(
        &ExecutionContext,
        Baskets,
        ItemOutputMap,
        &SearchContext,
        PatternSink<ItemsetBatch>,
    ) -> SearchResult,
}

#[derive(Debug)]
struct SummarizeItemsets {
    method: &'static SummaryMethod,
    input: BasketInput,
}

pub fn bind_summary(
    binder: &mut CallBinder,
    method: &'static SummaryMethod,
) -> Result<BoundFunctionRef> {
    check_has_threshold(binder)?;
    binder.get(&AUTO_ALGORITHM)?;
    Ok(Arc::new(SummarizeItemsets { method, input: BasketInput::bind(binder)? }))
}

impl BoundFunction for SummarizeItemsets {
    type Loader = BasketLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        build_itemset_columns(&self.input)
    }

    fn format_explain(&self) -> String {
        format!("{}, algorithm={}", self.input.format_explain(), self.method.name)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::SEARCH
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let input = &self.input.load_baskets(loaders, context, &[ITEM_LIST])?;
        let groups = &input.table.transactions.groups;
        let get_item_values = |column: &OutputColumn| input.get_item_values(column);

        // A contrast must not affect the selection, so the algorithm receives the total counts
        // without the packed target counts.
        let packing = groups.contrast.as_ref().map(|contrast| contrast.count_packing);
        let filter = &context.create_filter(packing.is_none().then_some(&get_item_values))?;
        let output_map = input.create_output_map(packing.is_some() || input.needs_codes(filter));
        let select_itemsets =
            |baskets: Baskets, search: &SearchContext, sink: PatternSink<ItemsetBatch>| {
                (self.method.search_group)(context, baskets, output_map, search, sink)
            };
        context.run_search(&SearchJob {
            source: input,
            filter,
            search_group: &|group, search, sink| {
                input.with_baskets(group, |baskets| match packing {
                    Some(packing) => {
                        select_by_pruning_count(packing, baskets, search, sink, select_itemsets)
                    }
                    None => select_itemsets(baskets, search, sink),
                })
            },
            decode: &|itemsets, columns| {
                decode_itemsets(itemsets, output_map, input, context, columns)
            },
            estimate_kth_count: None,
        })?;
        input.add_empty_result_note(context);
        Ok(())
    }
}
