//! Applies the conditions that are not part of the constraint: the thresholds on objectives, the
//! minimum improvement, and the choice of one rule for each itemset.

use super::super::measure_bounds::MeasureBounds;
use super::{LabeledItemset, RuleGenerator, RuleScope};
use crate::search::{Objective, ObjectiveThreshold, SearchResult};

/// The conditions of one generator, and its state for the current itemset.
pub struct RuleSelection {
    /// Whether any condition applies. If not, the other fields have no effect.
    pub is_active: bool,
    bounds: MeasureBounds,
    utility_threshold: ObjectiveThreshold,
    /// The `poll_count` of the emitter at which the thresholds were read.
    poll_count: u64,
    min_improvement: f64,
    /// The utility of the current itemset, if the search bounds it.
    pub utility: Option<i128>,
    /// Whether the rules of the current itemset belong to another task, and are only evaluated.
    pub is_unassigned: bool,
    /// Set when a rule satisfies the constraint and may reach all thresholds.
    pub has_accepted_rule: bool,
}

impl RuleSelection {
    pub fn new(scope: &RuleScope) -> Self {
        let bounds = scope.create_bounds();
        let min_improvement = scope.compute_min_improvement();
        Self {
            is_active: !bounds.is_empty()
                || min_improvement > f64::NEG_INFINITY
                || scope.task.is_one_per_itemset,
            bounds,
            utility_threshold: scope.search.current_threshold(Objective::Utility),
            poll_count: 0,
            min_improvement,
            utility: None,
            is_unassigned: false,
            has_accepted_rule: false,
        }
    }
}

impl RuleGenerator<'_> {
    /// Reads the thresholds, which the top-k may have raised.
    #[cold]
    pub(super) fn update_thresholds(&mut self) {
        let search = self.scope.search;
        self.selection.poll_count = self.emitter.poll_count;
        self.selection.bounds.refresh(search);
        self.selection.utility_threshold = search.current_threshold(Objective::Utility);
    }

    /// Sets the utility of the current itemset, which its rules are checked and emitted with.
    pub(super) fn set_utility(&mut self, utility: i128) {
        self.selection.utility = Some(utility);
        self.has_optional_columns = true;
        self.emitter.patterns.utility_scale =
            self.scope.task.utility.map(|input| input.scale).unwrap_or_default();
    }

    /// Returns the minimum count of a rule at the last update of the thresholds.
    #[inline(always)]
    pub(super) fn get_min_count(&self) -> u64 {
        self.emitter.min_count.max(self.selection.bounds.min_joint_count)
    }

    /// Whether the current itemset, which has this `count`, can give further rules. An itemset has
    /// exponentially many rules that tie, so this is checked between its rules too.
    #[inline(always)]
    pub(super) fn can_itemset_qualify(&mut self, count: u64) -> bool {
        if self.selection.poll_count != self.emitter.poll_count {
            self.update_thresholds();
        }
        count >= self.get_min_count()
            && self.selection.utility.is_none_or(|utility| {
                let value = self.emitter.patterns.utility_scale.to_objective_value(utility);
                self.selection.utility_threshold.accepts(value)
            })
    }

    /// Whether the rule with the current consequent, or with later items added to it, may reach the
    /// thresholds on the measures.
    #[inline(always)]
    pub(super) fn may_reach_thresholds(
        &mut self,
        itemset: LabeledItemset,
        antecedent_count: u64,
    ) -> SearchResult<bool> {
        if self.selection.bounds.is_empty() {
            return Ok(true);
        }
        // Moving items raises the antecedent's count. The consequent's count is least once all
        // later items are moved.
        let indices = &self.consequent_indices;
        let min_consequent_count = self.support_cache.count_subset(itemset.items, |index| {
            Some(&index) > indices.last() || indices.contains(&index)
        });
        let table = self.build_contingency_table(itemset, antecedent_count, min_consequent_count);
        let is_possible = self.selection.bounds.accepts_best_case(table);
        self.emitter.metrics.branches_pruned += u64::from(!is_possible);
        self.record_lookup()?;
        Ok(is_possible)
    }

    /// Whether the query requires a positive improvement, and the items before index `end` that
    /// remain in the antecedent have a redundant item. No antecedent with these items can qualify.
    #[inline(always)]
    pub(super) fn is_antecedent_unproductive(
        &mut self,
        itemset: LabeledItemset,
        end: usize,
    ) -> SearchResult<bool> {
        // With one-item consequents, this test costs more than that of the remaining rules.
        if self.selection.min_improvement <= 0.0 || self.consequent_lengths.high < 2.0 {
            return Ok(false);
        }
        self.record_lookup()?;
        let Self { support_cache: cache, consequent_indices, .. } = self;
        let items = &itemset.items[..end];
        let is_in_antecedent = |index| !consequent_indices.contains(&index);
        // An item that is redundant in the antecedent is also redundant in the itemset.
        let may_be_redundant = |&index: &usize| {
            is_in_antecedent(index)
                && itemset.subset_counts.is_none_or(|counts| counts[index] == itemset.count)
        };
        let is_unproductive = (0..end).filter(may_be_redundant).any(|removed| {
            cache.count_subset(items, |index| index != removed && is_in_antecedent(index))
                == cache.count_subset(items, is_in_antecedent)
        });
        self.emitter.metrics.branches_pruned += u64::from(is_unproductive);
        Ok(is_unproductive)
    }

    /// Calls [`Self::emit_if_selected`] for the current consequent.
    #[inline(always)]
    pub(super) fn emit_current_rule(
        &mut self,
        itemset: LabeledItemset,
        antecedent_count: u64,
    ) -> SearchResult {
        let consequent_indices = std::mem::take(&mut self.consequent_indices);
        self.emit_if_selected(itemset, &consequent_indices, antecedent_count)?;
        self.consequent_indices = consequent_indices;
        Ok(())
    }

    /// Emits a rule that satisfies the constraint, unless another condition rejects it.
    #[inline(always)]
    fn emit_if_selected(
        &mut self,
        itemset: LabeledItemset,
        consequent_indices: &[usize],
        antecedent_count: u64,
    ) -> SearchResult {
        if self.selection.is_active
            && !self.is_selected(itemset, consequent_indices, antecedent_count)?
        {
            return Ok(());
        }
        self.emit_rule(itemset, consequent_indices, antecedent_count)
    }

    #[inline(never)]
    fn is_selected(
        &mut self,
        itemset: LabeledItemset,
        consequent_indices: &[usize],
        antecedent_count: u64,
    ) -> SearchResult<bool> {
        if !self.selection.bounds.is_empty() {
            let consequent_count = self.count_consequent(itemset, consequent_indices);
            let table = self.build_contingency_table(itemset, antecedent_count, consequent_count);
            if !(self.can_itemset_qualify(itemset.count)
                && self.selection.bounds.accepts_rule(table))
            {
                return Ok(false);
            }
        }
        if self.selection.min_improvement > f64::NEG_INFINITY
            && !self.may_reach_improvement(itemset, consequent_indices, antecedent_count)?
        {
            return Ok(false);
        }
        self.selection.has_accepted_rule = true;
        Ok(!self.selection.is_unassigned
            && (!self.scope.task.is_one_per_itemset
                || self.is_most_confident(itemset, consequent_indices[0], antecedent_count)?))
    }

    /// Whether the rule whose consequent is the item at `consequent_index` has a rarer antecedent
    /// than every other such rule of `itemset`, or else a lesser consequent.
    fn is_most_confident(
        &mut self,
        itemset: LabeledItemset,
        consequent_index: usize,
        antecedent_count: u64,
    ) -> SearchResult<bool> {
        let consequent = itemset.items[consequent_index];
        for (index, &item) in itemset.items.iter().enumerate() {
            if (self.count_without_item(itemset, index)?, item) < (antecedent_count, consequent) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a rule exceeds the confidence of each rule with one antecedent item less by the
    /// minimum improvement. The exact improvement takes time exponential in the antecedent's
    /// length.
    fn may_reach_improvement(
        &mut self,
        itemset: LabeledItemset,
        consequent_indices: &[usize],
        antecedent_count: u64,
    ) -> SearchResult<bool> {
        let confidence = itemset.count as f64 / antecedent_count as f64;
        let is_in_antecedent = |index| !consequent_indices.contains(&index);
        for removed in (0..itemset.items.len()).filter(|&index| is_in_antecedent(index)) {
            let subrule_count = self.count_without_item(itemset, removed)?;
            let subrule_antecedent_count = self
                .count_subset(itemset.items, |index| index != removed && is_in_antecedent(index))?;
            let subrule_confidence = subrule_count as f64 / subrule_antecedent_count as f64;
            if confidence - subrule_confidence < self.selection.min_improvement {
                self.emitter.metrics.branches_pruned += 1;
                return Ok(false);
            }
        }
        Ok(true)
    }
}
