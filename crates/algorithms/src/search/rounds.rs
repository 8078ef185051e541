//! Runs a top-k search in rounds of falling thresholds.
//!
//! The k-th best pattern so far is a threshold that rises during the search. That is insufficient,
//! because a depth-first search can visit many nodes before it finds good patterns. Each round
//! therefore has a threshold of its own, looser than that of the previous round, and emits only the
//! patterns between the two. The search ends when the k-th best pattern reaches that threshold.
//!
//! [`SearchContext::search_in_rounds`] is for an algorithm that bounds the objective itself. For a
//! [`CountMeasure`], the thresholds are counts, which [`schedule_count_rounds`] computes.

use super::{ContrastSide, CountMeasure, Objective, ObjectiveValue, SearchContext, SearchResult};
use crate::statistics::support_to_min_count;

/// The values of the top-k's objective that one round emits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RoundWindow {
    /// The value that a pattern must reach. `None` in the last round.
    pub threshold: Option<f64>,
    /// The `threshold` of the previous round. `None` in the first round.
    previous_threshold: Option<f64>,
}

impl SearchContext<'_> {
    /// Calls `search_round` for each of the falling `thresholds` and then without a threshold,
    /// until the best k patterns are known. Calls it once if there is no top-k by `objective`.
    ///
    /// `search_round` must send its patterns to the sink before it returns, and only those for
    /// which [`Self::is_in_round`] is true.
    pub fn search_in_rounds(
        &self,
        objective: Objective,
        thresholds: impl Iterator<Item = f64>,
        mut search_round: impl FnMut(&SearchContext) -> SearchResult,
    ) -> SearchResult {
        if self.top_k.is_none_or(|top_k| top_k.spec.objective != objective) {
            return search_round(self);
        }
        let reaches =
            |number, threshold| objective.direction().reaches_threshold(number, threshold);
        let is_implied = |threshold| reaches(self.current_threshold(objective).to_f64(), threshold);

        let mut round = self.with_constraint(self.constraint);
        for threshold in thresholds {
            if is_implied(threshold) {
                break;
            }
            if round.round_window.previous_threshold.is_some_and(|last| reaches(threshold, last)) {
                continue;
            }
            round.round_window.threshold = Some(threshold);
            self.query_context.progress.run_round(|| search_round(&round))?;
            if is_implied(threshold) {
                return Ok(());
            }
            round.round_window.previous_threshold = Some(threshold);
        }
        round.round_window.threshold = None;
        search_round(&round)
    }

    /// Whether the current round emits a pattern for which the top-k's objective is `value`.
    #[inline]
    pub fn is_in_round(&self, value: ObjectiveValue) -> bool {
        let Some(top_k) = self.top_k else { return true };
        let order = top_k.spec.value_order();
        let number = order.convert_to_number(value);
        let reaches = |threshold| order.direction.reaches_threshold(number, threshold);
        self.round_window.threshold.is_none_or(reaches)
            && !self.round_window.previous_threshold.is_some_and(reaches)
    }
}

/// The threshold of a round on the count of the pruning side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CountThreshold {
    /// The same count in every group.
    Absolute(u64),
    /// The same support in every group.
    Relative(f64),
}

impl CountThreshold {
    /// The threshold of the last round, which every pattern reaches.
    pub const ZERO: Self = Self::Absolute(0);

    /// Returns the minimum count on a side that has `total_weight`.
    pub fn to_min_count(self, total_weight: u64) -> u64 {
        match self {
            Self::Absolute(count) => count,
            Self::Relative(support) => support_to_min_count(support, total_weight),
        }
    }
}

/// A pruning side of one group: the input of [`schedule_count_rounds`].
#[derive(Clone, Copy, Debug)]
pub struct SideThreshold {
    pub total_weight: u64,
    /// The count on this side below which the query's other thresholds prune more than a round.
    pub min_count: u64,
}

/// Returns the thresholds of the rounds for `measure`, from the strictest to
/// [`CountThreshold::ZERO`].
///
/// The first is half the total weight, or `estimate_kth_count` if the measure ranks like the count.
/// Each further threshold is half of its predecessor, down to about the lowest threshold of
/// `sides`.
pub fn schedule_count_rounds(
    measure: CountMeasure,
    sides: &[SideThreshold],
    estimate_kth_count: impl FnOnce() -> Option<u64>,
) -> Vec<CountThreshold> {
    let is_absolute = matches!(measure, CountMeasure::Count(_)) || sides.len() == 1;
    let to_scale = |count: u64, total_weight: u64| match is_absolute {
        true => count as f64,
        false => count as f64 / total_weight as f64,
    };
    let max_total_weight = sides.iter().map(|side| side.total_weight).max().unwrap_or(0).max(1);
    let lowest_threshold = sides
        .iter()
        .filter(|side| side.total_weight > 0)
        .map(|side| to_scale(side.min_count.max(1), side.total_weight))
        .fold(f64::INFINITY, f64::min);

    let counts_all_rows = measure.list_pruning_sides() == [ContrastSide::All];
    let estimate = (counts_all_rows && is_absolute).then(estimate_kth_count).flatten();
    let first_count = estimate.unwrap_or(max_total_weight.div_ceil(2));
    // The patterns that do not occur on one side of a contrast can far outnumber all others, so
    // every other pattern is found before the last round.
    let min_threshold = if counts_all_rows { 1.5 } else { 0.5 } * lowest_threshold;

    let first_threshold = to_scale(first_count, max_total_weight);
    let mut thresholds: Vec<_> =
        std::iter::successors(Some(first_threshold), |threshold| Some(threshold / 2.0))
            .take_while(|&threshold| threshold >= min_threshold)
            .map(|threshold| match is_absolute {
                true => CountThreshold::Absolute(threshold.ceil() as u64),
                false => CountThreshold::Relative(threshold),
            })
            .chain([CountThreshold::ZERO])
            .collect();
    thresholds.dedup();
    thresholds
}

#[cfg(test)]
mod tests {
    use super::ContrastSide::{All, Target};
    use super::CountMeasure::{Count, Support};
    use super::CountThreshold::{Absolute, Relative};
    use super::*;

    #[test]
    fn count_thresholds_halve_down_to_the_threshold_of_the_query() {
        let schedule_rounds = |measure, total_weight, min_count, estimate| {
            schedule_count_rounds(measure, &[SideThreshold { total_weight, min_count }], || {
                estimate
            })
        };
        assert_eq!(schedule_rounds(Count(All), 100, 5, None), [50, 25, 13, 0].map(Absolute));
        assert_eq!(schedule_rounds(Count(All), 100, 5, Some(16)), [16, 8, 0].map(Absolute));
        assert_eq!(schedule_rounds(Count(All), 100, 5, Some(0)), [Absolute(0)]);
        assert_eq!(schedule_rounds(Count(Target), 12, 0, Some(16)), [6, 3, 2, 1, 0].map(Absolute));
        assert_eq!(schedule_count_rounds(Count(All), &[], || None), [Absolute(0)]);
    }

    #[test]
    fn support_thresholds_of_several_groups_are_relative() {
        let sides = [100, 50].map(|total_weight| SideThreshold { total_weight, min_count: 10 });
        assert_eq!(
            schedule_count_rounds(Support(All), &sides, || Some(16)),
            [Relative(0.5), Relative(0.25), Absolute(0)]
        );
    }
}
