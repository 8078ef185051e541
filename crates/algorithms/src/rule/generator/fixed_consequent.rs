//! Generates rules whose consequent is fixed, so that an itemset has at most one.

use std::ops::Range;

use super::super::itemset_key::hash_itemset;
use super::{LabeledItemset, RuleGenerator};
use crate::Item;
use crate::itemset::{IntersectionCache, ItemsetBatch};
use crate::search::SearchResult;
use crate::utility::UtilityIndex;

impl RuleGenerator<'_> {
    /// Emits the rule of each of `antecedents` whose count is in `counts`. They must be disjoint
    /// from the fixed consequent. `utility_index` is required if the search bounds the utility.
    pub fn generate_antecedent_rules(
        &mut self,
        antecedents: &ItemsetBatch,
        counts: Range<u64>,
        utility_index: Option<&UtilityIndex>,
    ) -> SearchResult {
        let scope = self.scope;
        let Some(consequent) = &scope.fixed_consequent else { return Ok(()) };
        self.update_thresholds();
        let cache = &mut IntersectionCache::default();
        for (antecedent, _) in antecedents.iter().filter(|(_, count)| counts.contains(count)) {
            let mut items = [antecedent, &consequent.items].concat();
            items.sort_unstable();
            if scope.is_assigned(&items) {
                let count = self.count_subset(&items, |_| true)?;
                if let Some(index) = utility_index {
                    self.set_utility(index.compute_utility(&items, cache));
                }
                self.split_items(&items, count)?;
            }
        }
        Ok(())
    }

    /// Emits the rule of `itemset` with this `consequent`, if there is one.
    pub(super) fn generate_fixed_rule(
        &mut self,
        itemset: LabeledItemset,
        consequent: &[Item],
    ) -> SearchResult {
        let items = itemset.items;
        self.consequent_indices
            .extend((0..items.len()).filter(|&index| consequent.contains(&items[index])));
        if self.consequent_indices.len() == consequent.len()
            && items.len() > consequent.len()
            && self.can_itemset_qualify(itemset.count)
        {
            let key = hash_itemset(items).wrapping_sub(hash_itemset(consequent));
            let antecedent_count = self.count_antecedent(itemset, key)?;
            if self.satisfies_constraint(itemset, antecedent_count) {
                self.emit_current_rule(itemset, antecedent_count)?;
            }
        }
        self.consequent_indices.clear();
        Ok(())
    }
}
