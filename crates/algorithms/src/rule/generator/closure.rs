//! Generates the rules of all itemsets with the same tidset from their closed itemset.
//!
//! Adding a redundant item to a side keeps the count of a rule and cannot raise the count of that
//! side, so no bounded measure gets worse. If no rule of an itemset reaches the thresholds, then
//! neither does a rule of a subset with the same count. The search therefore starts at the closed
//! itemset, and removes redundant items only while some rule is accepted.

use std::ops::Range;

use super::RuleGenerator;
use crate::Item;
use crate::itemset::ItemsetBatch;
use crate::search::{SearchResult, ensure_stack};

impl RuleGenerator<'_> {
    /// Emits the rules of each itemset whose closure is in `batch` and whose count is in `counts`.
    pub fn generate_closure_rules(
        &mut self,
        batch: &ItemsetBatch,
        counts: Range<u64>,
    ) -> SearchResult {
        self.has_unsorted_items = true;
        self.has_optional_columns = true;
        self.update_thresholds();
        for (items, count) in batch.iter().filter(|(_, count)| counts.contains(count)) {
            if self.can_itemset_qualify(count) {
                // The rarest items determine the side counts, so assigning them first tightens the
                // bounds earliest.
                let mut items = items.to_vec();
                items
                    .sort_by_cached_key(|&item| self.support_cache.count_subset(&[item], |_| true));
                self.search_equivalent_subsets(&mut items, 0, count)?;
            }
        }
        Ok(())
    }

    /// Emits the rules of `items`, and of its subsets with the same `count` that keep the items
    /// before index `start`. Restores `items` before it returns successfully.
    fn search_equivalent_subsets(
        &mut self,
        items: &mut Vec<Item>,
        start: usize,
        count: u64,
    ) -> SearchResult {
        self.selection.has_accepted_rule = false;
        self.selection.is_unassigned = !self.scope.is_assigned(items);
        self.split_items(items, count)?;
        if !self.selection.has_accepted_rule {
            return Ok(());
        }
        for removed in start..items.len() {
            if self.count_subset(items, |index| index != removed)? == count {
                let item = items.remove(removed);
                ensure_stack(items.len(), || {
                    self.search_equivalent_subsets(items, removed, count)
                })?;
                items.insert(removed, item);
            }
        }
        Ok(())
    }
}
