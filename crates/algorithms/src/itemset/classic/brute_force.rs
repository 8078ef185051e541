//! Brute force: count every subset of the frequent items in every basket.

use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::{SearchError, SearchResult};

/// The maximum number of frequent items. The running time doubles with each item.
const MAX_ITEM_COUNT: usize = 20;

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    if database.item_count() > MAX_ITEM_COUNT {
        return Err(SearchError::limit_exceeded(format!(
            "algorithm 'brute_force' supports at most {MAX_ITEM_COUNT} frequent items, and there \
             are {}; increase min_support or min_count, or use algorithm => 'auto'",
            database.item_count()
        )));
    }

    context.reserve_scoped(database.lists.len() * size_of::<u32>())?;
    let to_bitmask = |basket: &[ItemRank]| basket.iter().map(|item| 1 << item).sum();
    let basket_masks: Vec<u32> = database.lists.iter().map(to_bitmask).collect();
    for subset in 1..1 << database.item_count() {
        context.record_node(basket_masks.len())?;
        let supporting_baskets = basket_masks
            .iter()
            .zip(&database.weights)
            .filter(|(basket_mask, _)| *basket_mask & subset == subset);
        let items: Vec<ItemRank> =
            database.rank_range().filter(|item| subset >> item & 1 == 1).collect();
        context.emit_itemset(&items, supporting_baskets.map(|(_, weight)| weight).sum())?;
    }
    Ok(())
}
