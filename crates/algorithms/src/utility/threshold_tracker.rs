//! Converts the thresholds of a search to the integers that its inner loops compare.

use super::bounds::Thresholds;
use super::integer::UtilityInteger;
use super::top_k::BestItemsets;
use super::{UtilityBatch, UtilityScale, UtilityTask};
use crate::search::{
    Objective, ObjectiveBound, ObjectiveThreshold, PatternEmitter, SearchContext, SearchResult,
};

/// The thresholds of one thread.
pub struct ThresholdTracker<'a, U> {
    pub thresholds: Thresholds<U>,
    /// Whether the search is a top-k by utility.
    pub has_rounds: bool,
    search: &'a SearchContext<'a>,
    scale: UtilityScale,
    /// Set in the first round of a top-k, whose threshold it raises.
    best_itemsets: Option<&'a BestItemsets>,
    /// The value from which `thresholds.min_utility` was computed.
    objective_threshold: Option<ObjectiveThreshold>,
    /// The value of `PatternEmitter::poll_count` at which `thresholds` was computed.
    poll_count: u64,
}

impl<'a, U: UtilityInteger> ThresholdTracker<'a, U> {
    pub fn new(
        task: &UtilityTask,
        search: &'a SearchContext<'a>,
        best_itemsets: Option<&'a BestItemsets>,
    ) -> Self {
        Self {
            thresholds: Thresholds {
                min_utility: U::saturate(task.min_utility),
                min_count: U::ZERO,
            },
            has_rounds: search.top_k.is_some_and(|heap| heap.spec.objective == Objective::Utility),
            search,
            scale: task.input.scale,
            best_itemsets,
            objective_threshold: None,
            poll_count: 0,
        }
    }

    /// Reads the thresholds again if `emitter` has polled or flushed.
    #[inline(always)]
    pub fn update_thresholds(
        &mut self,
        emitter: &mut PatternEmitter<UtilityBatch>,
    ) -> SearchResult {
        if self.poll_count != emitter.poll_count {
            if self.search.top_k.is_some() {
                emitter.flush()?;
            }
            self.read_thresholds(emitter);
        }
        Ok(())
    }

    #[cold]
    pub fn read_thresholds(&mut self, emitter: &PatternEmitter<UtilityBatch>) {
        self.poll_count = emitter.poll_count;
        self.thresholds.min_count = U::saturate(emitter.min_count.into());

        let objective = Objective::Utility;
        let bound =
            self.best_itemsets.map(|best| ObjectiveBound { objective, number: best.threshold() });
        let threshold =
            self.search.current_threshold(objective).with_bounds(objective, bound.as_slice());
        if self.objective_threshold.replace(threshold) != Some(threshold) {
            let range = self.thresholds.min_utility.into()..=U::MAX.into();
            let to_value = |utility| self.scale.to_objective_value(utility);
            self.thresholds.min_utility = U::saturate(threshold.find_min_integer(range, to_value));
        }
    }

    /// Whether the current round emits an itemset with `utility`.
    #[inline]
    pub fn is_in_round(&self, utility: U) -> bool {
        !self.has_rounds
            || self.best_itemsets.is_some()
            || self.search.is_in_round(self.scale.to_objective_value(utility.into()))
    }
}
