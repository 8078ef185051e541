//! The function `rare_itemsets`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::infrequent::mine_rare_itemsets;
use datafusion_mining_algorithms::itemset::ItemOutputMap;

use super::{ITEM_LIST, ITEMSET_COLUMNS, build_itemset_columns, decode_itemsets};
use crate::binding::{BoundFunction, Function};
use crate::encoding::baskets::BasketLoader;
use crate::execution::{ExecutionContext, SearchJob};
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::{ATTRIBUTES, BasketInput};
use crate::functions::options::{
    AUTO_ALGORITHM, CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS, check_has_threshold,
};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::{Capabilities, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "rare_itemsets",
    summary: "Finds the itemsets that occur but are infrequent, while all their subsets are \
              frequent.",
    details: "These are the minimal rare itemsets: every other rare itemset contains one of them. \
              The threshold must be given as an option. All frequent itemsets must fit in memory.",
    example: "\
SELECT items, count
FROM rare_itemsets(demo_shop(2000), id => order_id, item => product, min_count => 20)
ORDER BY count, items LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        CONTRAST_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        &[AUTO_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| {
        check_has_threshold(binder)?;
        binder.get(&AUTO_ALGORITHM)?;
        Ok(Arc::new(RareItemsets { input: BasketInput::bind(binder)? }))
    },
};

#[derive(Debug)]
struct RareItemsets {
    input: BasketInput,
}

impl BoundFunction for RareItemsets {
    type Loader = BasketLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        build_itemset_columns(&self.input)
    }

    fn format_explain(&self) -> String {
        self.input.format_explain()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { finds_rare: true, ..Capabilities::SEARCH }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let input = &self.input.load_baskets(loaders, context, &[ITEM_LIST])?;
        context.run_search(&SearchJob {
            source: input,
            filter: &context.create_filter(Some(&|column| input.get_item_values(column)))?,
            search_group: &|group, search, sink| {
                input.with_baskets(group, |baskets| mine_rare_itemsets(baskets, search, sink))
            },
            decode: &|itemsets, columns| {
                decode_itemsets(itemsets, ItemOutputMap::default(), input, context, columns)
            },
            estimate_kth_count: None,
        })
    }
}
