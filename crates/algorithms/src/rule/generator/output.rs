//! Appends a rule to the output batch.

use super::super::itemset_key;
use super::levels::PADDED_LEN;
use super::{LabeledItemset, RuleGenerator, VECTOR_WIDTH, collect_sides};
use crate::Item;
use crate::search::SearchResult;

impl RuleGenerator<'_> {
    /// Returns the output values of `items`, followed by padding for vector loads.
    pub(super) fn collect_labels(&self, items: &[Item]) -> Vec<u32> {
        let padded_len = items.len() + PADDED_LEN;
        let output_map = self.scope.task.output_map;
        let mut labels = Vec::with_capacity(padded_len);
        labels.extend(items.iter().map(|&item| output_map.get_output_value(item)));
        labels.resize(padded_len, 0);
        labels
    }

    /// Emits the rule whose consequent is the items of `itemset` at `consequent_indices`.
    #[inline(always)]
    pub(super) fn emit_rule(
        &mut self,
        itemset: LabeledItemset,
        consequent_indices: &[usize],
        antecedent_count: u64,
    ) -> SearchResult {
        let rules = &mut self.emitter.patterns;
        let columns = self.scope.task.columns;
        if columns.has_sides {
            let mut start = 0;
            for &index in consequent_indices {
                extend_from_padded(
                    &mut rules.antecedents.values,
                    &itemset.labels[start..],
                    index - start,
                );
                rules.consequents.values.push(itemset.labels[index]);
                start = index + 1;
            }
            extend_from_padded(
                &mut rules.antecedents.values,
                &itemset.labels[start..],
                itemset.items.len() - start,
            );
            rules.antecedents.finish_list();
            rules.consequents.finish_list();
        }
        rules.counts.push(itemset.count);
        rules.antecedent_counts.push(antecedent_count);
        if self.has_optional_columns {
            self.write_optional_columns(itemset, consequent_indices, antecedent_count)?;
        }
        self.emitter.flush_if_full()
    }

    /// Appends the consequent count, the improvement and the utility of a rule, if they are
    /// requested, and sorts its sides if necessary.
    #[inline(never)]
    fn write_optional_columns(
        &mut self,
        itemset: LabeledItemset,
        consequent_indices: &[usize],
        antecedent_count: u64,
    ) -> SearchResult {
        let rules = &mut self.emitter.patterns;
        rules.utilities.extend(self.selection.utility);
        if self.has_unsorted_items && self.scope.task.columns.has_sides {
            for side in [&mut rules.antecedents, &mut rules.consequents] {
                let range = side.get_range(side.len() - 1);
                side.values[range].sort_unstable_by_key(|&label| label as i32);
            }
        }
        if self.scope.task.columns.has_consequent_counts {
            let consequent_count = self.count_consequent(itemset, consequent_indices);
            self.emitter.patterns.consequent_counts.push(consequent_count);
        }
        if self.scope.task.columns.has_improvements {
            let best_confidence =
                self.find_best_subrule_confidence(itemset.items, consequent_indices)?;
            let confidence = itemset.count as f64 / antecedent_count as f64;
            self.emitter.patterns.improvements.push(confidence - best_confidence);
        }
        Ok(())
    }

    /// Returns the highest confidence among the sub-rules of the rule whose consequent is the
    /// `items` at `consequent_indices`.
    pub(super) fn find_best_subrule_confidence(
        &mut self,
        items: &[Item],
        consequent_indices: &[usize],
    ) -> SearchResult<f64> {
        self.trim_caches()?;
        let Self { confidence_cache, antecedent, consequent, support_cache, emitter, .. } = self;
        collect_sides(items, consequent_indices, antecedent, consequent);
        confidence_cache.find_best_subrule_confidence(
            antecedent,
            consequent,
            support_cache,
            emitter.search,
        )
    }

    /// Returns the support count of the items of `itemset` at `consequent_indices`.
    #[inline]
    pub(super) fn count_consequent(
        &mut self,
        itemset: LabeledItemset,
        consequent_indices: &[usize],
    ) -> u64 {
        self.consequent.clear();
        self.consequent.extend(consequent_indices.iter().map(|&index| itemset.items[index]));
        let key = itemset_key::hash_itemset(&self.consequent);
        self.support_cache.get_support(&self.consequent, key).count
    }
}

/// Appends `padded[..len]` to `values`. Copies a fixed [`VECTOR_WIDTH`] elements first, which is
/// faster than a variable-length copy.
#[inline(always)]
fn extend_from_padded(values: &mut Vec<u32>, padded: &[u32], len: usize) {
    let end = values.len() + len;
    values.extend_from_slice(&padded[..VECTOR_WIDTH]);
    if len > VECTOR_WIDTH {
        values.extend_from_slice(&padded[VECTOR_WIDTH..len]);
    }
    values.truncate(end);
}
