//! Converts the objectives of a query to integer thresholds, and schedules the rounds of a top-k.

use std::cmp::Reverse;

use super::bound_weights::apply_direction;
use super::segment_table::SegmentTable;
use crate::search::Direction::{Maximize, Minimize};
use crate::search::{Direction, Objective, ObjectiveValue, SearchContext, SearchResult};

/// Without a good estimate, the first round of a top-k requires the total change, divided by this
/// number and by the square root of k.
const FIRST_ROUND_DIVISOR: i128 = 16;

/// The factor by which the threshold falls from one round to the next.
const ROUND_DIVISOR: i128 = 4;

/// The net changes that a query can still return.
#[derive(Clone, Copy, Debug)]
pub(super) struct AcceptedChanges {
    min_change: i128,
    max_change: i128,
    min_magnitude: i128,
}

impl AcceptedChanges {
    /// Intersects the current thresholds of all contribution objectives of `search`.
    pub fn new(
        table: &SegmentTable,
        search: &SearchContext,
        to_objective_value: &dyn Fn(i128) -> ObjectiveValue,
    ) -> Self {
        let total_increase = table.get_total_change(Maximize);
        let total_decrease = table.get_total_change(Minimize);
        let find_min = |objective: Objective, range| {
            search.current_threshold(objective).find_min_integer(range, |change| {
                to_objective_value(apply_direction(change, objective.direction()))
            })
        };
        let max_magnitude = total_increase.max(total_decrease);
        Self {
            min_change: find_min(
                Objective::Contribution(Maximize),
                -total_decrease..=total_increase,
            ),
            max_change: -find_min(
                Objective::Contribution(Minimize),
                -total_increase..=total_decrease,
            ),
            min_magnitude: find_min(Objective::AbsoluteContribution, 0..=max_magnitude),
        }
    }

    pub fn contains(self, net_change: i128) -> bool {
        (self.min_change..=self.max_change).contains(&net_change)
            && net_change.abs() >= self.min_magnitude
    }

    /// Returns the least magnitude of an accepted nonzero change in `direction`, if there is one.
    pub fn find_min_magnitude(self, direction: Direction) -> Option<i128> {
        let low = if direction == Maximize { self.min_change } else { -self.max_change };
        let magnitude = low.max(self.min_magnitude).max(1);
        self.contains(apply_direction(magnitude, direction)).then_some(magnitude)
    }
}

/// Whether the minimum count of `search` is a greater fraction of its total than `min_change` is of
/// `total_change`. The miner prunes by only one threshold.
pub(super) fn prefers_count(search: &SearchContext, min_change: i128, total_change: i128) -> bool {
    let min_count = search.current_min_count();
    // Every segment reaches a count of 1.
    min_count > 1
        && min_count as f64 / search.total_weight as f64 > min_change as f64 / total_change as f64
}

/// Returns the falling magnitudes that the rounds of a top-`k` by `objective` require.
pub(super) fn schedule_rounds(
    table: &SegmentTable,
    objective: Objective,
    k: usize,
    search: &SearchContext,
) -> SearchResult<Vec<i128>> {
    // The closure of an item is a segment. Unless the query rejects some of these, the k-th best
    // segment is at least as good as the k-th best item.
    let mut item_changes = table.compute_item_changes(search.query_context)?;
    let total_change = if let Objective::Contribution(direction) = objective {
        item_changes.iter_mut().for_each(|change| *change = apply_direction(*change, direction));
        table.get_total_change(direction)
    } else {
        item_changes.iter_mut().for_each(|change| *change = change.abs());
        table.get_total_change(Maximize).max(table.get_total_change(Minimize))
    };
    item_changes.sort_unstable_by_key(|&change| Reverse(change));
    item_changes.dedup();
    let estimate = item_changes.get(k.saturating_sub(1)).copied().unwrap_or(0);

    let lower_threshold = |&threshold: &i128| {
        let next_threshold = threshold / ROUND_DIVISOR;
        Some(if estimate < threshold { estimate.max(next_threshold) } else { next_threshold })
    };
    let safe_threshold = total_change / FIRST_ROUND_DIVISOR / k.max(1).isqrt() as i128;
    // Each round reads all baskets, so one round at the estimate is cheaper than three that reach
    // it.
    let is_estimate_close = estimate >= safe_threshold / ROUND_DIVISOR.pow(2);
    let first_threshold = if is_estimate_close { estimate } else { safe_threshold };
    // Below the change of a single basket, a lower threshold prunes almost the same segments.
    let mean_change = total_change / table.as_baskets().len().max(1) as i128;
    Ok(std::iter::successors(Some(first_threshold), lower_threshold)
        .take_while(|&threshold| threshold > mean_change.max(1))
        .chain([1])
        .take_while(|&threshold| !prefers_count(search, threshold, total_change))
        .collect())
}
