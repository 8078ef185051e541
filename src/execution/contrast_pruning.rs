//! Selects the count by which the search of a contrast prunes.
//!
//! A pattern has a count among all transactions and on each side, but a search prunes by only one.
//! The thresholds on the other counts are applied to the results.
//!
//! A two-sided measure is bounded by the count on the side where a pattern is enriched. The search
//! then runs in two passes, each of which prunes by one side and returns the patterns of that side.

use datafusion::arrow::buffer::BooleanBuffer;
use datafusion_mining_algorithms::search::{
    ContrastSide, CountMeasure, Objective, ObjectiveThreshold, PatternStatistics, ValueOrder,
};

use super::batch_statistics::BatchStatistics;
use super::{ExecutionSpec, PatternFilter};
use crate::encoding::contrast::Contrast;
use crate::encoding::transactions::TransactionGroups;

/// The `enriched_side` of each pass of a search for a two-sided measure.
const TWO_PASSES: &[Option<ContrastSide>] =
    &[Some(ContrastSide::Target), Some(ContrastSide::Other)];

/// The thresholds of one pass over the groups.
#[derive(Clone, Copy)]
pub(super) struct ContrastPruning<'a> {
    pub spec: &'a ExecutionSpec,
    pub filter: &'a PatternFilter,
    /// If set, the pass returns only the patterns that are enriched on this side.
    pub enriched_side: Option<ContrastSide>,
}

/// A minimum count on one side.
#[derive(Clone, Copy)]
pub(super) struct SideMinCount {
    pub side: ContrastSide,
    pub min_count: u64,
}

/// Returns the `enriched_side` of each pass that the query needs.
pub(super) fn list_enriched_sides(
    spec: &ExecutionSpec,
    filter: &PatternFilter,
    groups: &TransactionGroups,
) -> &'static [Option<ContrastSide>] {
    let is_two_sided = |objective: Objective| {
        objective.to_count_measure().is_some_and(|measure| measure.list_pruning_sides().len() == 2)
    };
    let is_ranked_on_both_sides =
        spec.pushed.top_k.as_ref().is_some_and(|top_k| is_two_sided(top_k.objective));
    let pruning = ContrastPruning { spec, filter, enriched_side: None };
    let is_filtered_on_both_sides = || {
        filter.objective_bounds.iter().any(|bound| is_two_sided(bound.objective))
            && (0..groups.len())
                .any(|group| pruning.benefits_from_two_passes(groups.get_totals(group)))
    };
    if is_ranked_on_both_sides || is_filtered_on_both_sides() { TWO_PASSES } else { &[None] }
}

impl ContrastPruning<'_> {
    /// Returns the side whose count bounds `measure` in this pass, if any.
    pub fn find_pruning_side(self, measure: CountMeasure) -> Option<ContrastSide> {
        match measure.list_pruning_sides() {
            &[side] => Some(side),
            _ => self.enriched_side,
        }
    }

    /// Whether, in a group with these `totals`, each of [`TWO_PASSES`] prunes by its own side and
    /// so searches less than a single pass.
    fn benefits_from_two_passes(self, totals: PatternStatistics) -> bool {
        TWO_PASSES.iter().all(|&enriched_side| {
            let min_counts = Self { enriched_side, ..self }.compute_min_counts(totals);
            Some(select_strictest_side(min_counts, totals, None)) == enriched_side
        })
    }

    /// Returns the minimum count on `side` that the options and filters imply.
    pub fn compute_min_count(self, side: ContrastSide, totals: PatternStatistics) -> u64 {
        let option_min_count = self.spec.thresholds.compute_min_count(side, totals);
        if !self.spec.capabilities.can_raise_threshold {
            return option_min_count;
        }
        let bounds = &self.filter.objective_bounds;
        let bound_min_counts = bounds.iter().filter_map(|bound| {
            let measure = bound.objective.to_count_measure()?;
            let order = ValueOrder::from_direction(bound.objective.direction());
            let threshold = ObjectiveThreshold::new(order).with_bounds(bound.objective, bounds);
            (self.find_pruning_side(measure)? == side)
                .then(|| measure.compute_min_count(threshold, side, totals))
        });
        let filter_min_count = self.filter.compute_min_count(side, totals.select_count(side));
        bound_min_counts.fold(option_min_count.max(filter_min_count), u64::max)
    }

    /// Sets the pruning side for the next search of `group` to the side with the highest minimum
    /// support. Returns the packed minimum count, or `None` if no pattern can reach the thresholds.
    pub fn select_pruning_count(
        self,
        contrast: &Contrast,
        group: usize,
        top_k: Option<SideMinCount>,
    ) -> Option<u64> {
        let totals = contrast.group_totals[group];
        let mut min_counts = self.compute_min_counts(totals);
        if let Some(SideMinCount { side, min_count }) = top_k {
            min_counts[side as usize] = min_counts[side as usize].max(min_count);
        }
        let is_unreachable =
            |side: &ContrastSide| min_counts[*side as usize] > totals.select_count(*side);
        if ContrastSide::VARIANTS.iter().any(is_unreachable) && !self.spec.capabilities.finds_rare {
            return None;
        }
        let side = select_strictest_side(min_counts, totals, top_k.map(|top_k| top_k.side));
        contrast.set_pruning_side(group, side);

        // A minimum count among all transactions implies a minimum on each side, and vice versa.
        let counted_side = if side == ContrastSide::All { ContrastSide::Target } else { side };
        let count = min_counts[ContrastSide::All as usize].min(totals.count + 1);
        let opposite_total = totals.select_count(counted_side.to_opposite());
        let side_count =
            min_counts[counted_side as usize].max(count.saturating_sub(opposite_total));
        let opposite_count = count.saturating_sub(side_count);
        let minimum = PatternStatistics::from_side_counts(counted_side, side_count, opposite_count);
        Some(contrast.get_packing(group).pack_counts(minimum))
    }

    /// Returns a mask of the rows that reach the threshold options and belong to this pass, or
    /// `None` if no row has to be removed.
    pub fn evaluate_thresholds(self, statistics: BatchStatistics) -> Option<BooleanBuffer> {
        if statistics.groups.contrast.is_none() || self.spec.capabilities.finds_rare {
            return None;
        }
        let is_selected = statistics.map_rows(|totals| {
            let min_count = self.spec.thresholds.compute_min_count(ContrastSide::All, totals);
            let min_target_count =
                self.spec.thresholds.compute_min_count(ContrastSide::Target, totals);
            move |_, pattern: PatternStatistics| {
                (pattern.count >= min_count)
                    & (pattern.target_count >= min_target_count)
                    & self
                        .enriched_side
                        .is_none_or(|side| pattern.find_enriched_side(totals) == side)
            }
        });
        is_selected.contains(&false).then(|| is_selected.into())
    }

    /// Returns the minimum count on each of [`ContrastSide::VARIANTS`].
    fn compute_min_counts(self, totals: PatternStatistics) -> [u64; 3] {
        ContrastSide::VARIANTS.map(|side| self.compute_min_count(side, totals))
    }
}

/// Returns the side on which `min_counts` is the highest support. Among equals, it prefers
/// `ranked_side`, whose threshold will rise, and then all transactions.
fn select_strictest_side(
    min_counts: [u64; 3],
    totals: PatternStatistics,
    ranked_side: Option<ContrastSide>,
) -> ContrastSide {
    let compute_min_support = |side: ContrastSide| match min_counts[side as usize] {
        // Every pattern occurs at least once, so this minimum prunes nothing.
        1 if side == ContrastSide::All => 0.0,
        min_count => min_count as f64 / totals.select_count(side).max(1) as f64,
    };
    ContrastSide::VARIANTS.into_iter().fold(
        ranked_side.unwrap_or(ContrastSide::All),
        |best, side| {
            if compute_min_support(side) > compute_min_support(best) { side } else { best }
        },
    )
}
