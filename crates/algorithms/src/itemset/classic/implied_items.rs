//! Perfect extension pruning for the level-wise algorithms.
//!
//! An item *implies* a later item if all its baskets contain that item. Adding an implied item to
//! an itemset does not change its count, so no candidate has both items, and each itemset is
//! emitted with every subset of the items that it implies. Implication is transitive, so this emits
//! each frequent itemset once.

use super::frequent_prefix::FrequentPrefix;
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// The items that each item implies.
pub struct ImpliedItems {
    lists: Vec<Vec<ItemRank>>,
    prefix: FrequentPrefix,
}

impl ImpliedItems {
    /// Intersects the baskets of each item. Returns `None` if no item implies another.
    pub fn find(
        database: &RankedDatabase,
        context: &mut ClassicContext,
    ) -> SearchResult<Option<Self>> {
        let item_size = size_of::<Vec<ItemRank>>() + size_of::<usize>();
        context.reserve_retained(database.item_count() * item_size)?;
        let mut lists: Vec<Option<Vec<ItemRank>>> = vec![None; database.item_count()];
        // For each item, the last basket so far that contains it.
        let mut last_rows = vec![0; database.item_count()];
        for (row, basket) in database.lists.iter().enumerate() {
            context.record_work(8 + basket.len())?;
            basket.iter().for_each(|&item| last_rows[item as usize] = row);
            for (index, &item) in basket.iter().enumerate() {
                match &mut lists[item as usize] {
                    Some(list) if list.is_empty() => {}
                    Some(list) => {
                        context.record_work(list.len())?;
                        list.retain(|&other| last_rows[other as usize] == row);
                    }
                    missing_list => {
                        let later_items = &basket[index + 1..];
                        context.record_work(later_items.len())?;
                        context.reserve_retained(size_of_val(later_items))?;
                        *missing_list = Some(later_items.to_vec());
                    }
                }
            }
        }

        let lists: Vec<_> = lists.into_iter().map(Option::unwrap_or_default).collect();
        let has_implication = lists.iter().any(|list| !list.is_empty());
        Ok(has_implication.then(|| Self { lists, prefix: FrequentPrefix::default() }))
    }

    /// Whether one of `items` implies another of them.
    pub fn has_implication(&self, items: &[ItemRank]) -> bool {
        items.iter().any(|&item| {
            let list = &self.lists[item as usize];
            !list.is_empty() && items.iter().any(|other| list.binary_search(other).is_ok())
        })
    }

    /// Emits `items` with each subset of the items that they imply.
    pub fn emit_supersets(
        &mut self,
        items: &[ItemRank],
        count: u64,
        context: &mut ClassicContext,
    ) -> SearchResult {
        self.prefix.truncate(0);
        items.iter().for_each(|&item| self.prefix.push_item(item, context));
        for &implied in items.iter().flat_map(|&item| &self.lists[item as usize]) {
            context.record_work(self.prefix.len())?;
            if !self.prefix.items().contains(&implied) {
                self.prefix.try_absorb(implied, context);
            }
        }
        self.prefix.emit_itemsets(count, context)
    }
}
