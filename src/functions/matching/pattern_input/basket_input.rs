//! Matches known itemsets and rules in baskets.

use std::collections::BTreeSet;

use datafusion::arrow::array::{AsArray, new_empty_array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::matching::ItemsetMatcher;

use super::{InputCallback, MatchInput, NestedItemColumn, PatternArrays, PatternTable};
use crate::binding::{CallBinder, downcast_loaders};
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::baskets::{BasketLoader, BasketTable};
use crate::encoding::pattern_encoder::PatternEncoder;
use crate::encoding::transactions::TransactionColumns;
use crate::execution::ExecutionContext;
use crate::functions::baskets::BasketInput;

#[derive(Debug)]
struct BasketMatchInput {
    input: BasketInput,
    item_type: DataType,
}

/// Binds a basket input. `columns` are the indices in `table` of the item lists: `items`, or
/// `antecedent` and `consequent`.
pub fn bind_match_input(
    binder: &mut CallBinder,
    table: &mut PatternTable,
    columns: &[usize],
) -> Result<Box<dyn MatchInput>> {
    let input = BasketInput::bind(binder)?;
    let lists = columns.iter().map(|&index| NestedItemColumn { index, depth: 1 });
    let item_type = table.bind_item_type(binder, &input.item_type, lists)?;
    Ok(Box::new(BasketMatchInput { input, item_type }))
}

impl MatchInput for BasketMatchInput {
    fn transaction_columns(&self) -> &TransactionColumns {
        &self.input.transaction_columns
    }

    fn format_explain(&self) -> String {
        self.input.format_explain()
    }

    fn create_loader(&self) -> Result<Box<dyn PartitionLoader>> {
        Ok(Box::new(self.input.create_loader()?))
    }

    fn with_matchers(
        &self,
        loaders: Vec<Box<dyn PartitionLoader>>,
        patterns: PatternArrays,
        with_ids: bool,
        context: &ExecutionContext,
        callback: InputCallback,
    ) -> Result<()> {
        let query_context = context.query_context;
        let table =
            load_baskets(&self.input, downcast_loaders(loaders)?, patterns, with_ids, context)?;
        let input_items = &table.vocabulary.values.array;
        let itemsets = PatternEncoder::new(input_items, &self.item_type, query_context)?
            .encode_itemsets(patterns.arrays)?;
        let _reservation = query_context.try_reserve(itemsets.memory_size()).into_datafusion()?;
        callback(&table.transactions, None, &|group| {
            Ok(Box::new(ItemsetMatcher::new(&itemsets, table.group_baskets(group), query_context)?))
        })
    }
}

/// Merges `loaders`, and extends the baskets with the ancestors and ranges that `patterns` can
/// contain.
pub fn load_baskets(
    input: &BasketInput,
    loaders: Vec<BasketLoader>,
    patterns: PatternArrays,
    with_ids: bool,
    context: &ExecutionContext,
) -> Result<BasketTable> {
    let mut table = BasketInput::merge_loaders(loaders, with_ids, context)?;
    let _timer = context.start_load_timer();
    if !input.levels.has_ranges() {
        input.levels.add_level_items_of_patterns(&mut table, |_| &[], context)?;
        return Ok(table);
    }

    // The ranges of a group are those that occur, as text, in the patterns of that group.
    let mut encoder = PatternEncoder::new(
        &new_empty_array(&DataType::Utf8),
        &DataType::Utf8,
        context.query_context,
    )?;
    let itemsets = encoder.encode_itemsets(patterns.arrays)?;
    let _reservation =
        context.query_context.try_reserve(2 * itemsets.memory_size()).into_datafusion()?;
    let texts = encoder.into_values()?;
    let join = patterns.table.pair_with_groups(&table.transactions.groups, context)?;
    let collect_items = |rows: &[u32]| {
        let items = rows.iter().flat_map(|&row| &itemsets.itemsets[row as usize]);
        let distinct_items: BTreeSet<_> = items.collect();
        distinct_items
            .into_iter()
            .map(|&item| texts.as_string::<i32>().value(item as usize))
            .collect()
    };
    let items_by_key: Vec<Vec<&str>> = join.rows_by_key.iter().map(collect_items).collect();

    input.levels.add_level_items_of_patterns(
        &mut table,
        |group| &items_by_key[join.group_key_codes[group] as usize],
        context,
    )?;
    Ok(table)
}
