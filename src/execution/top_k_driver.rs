//! Runs a search for `ORDER BY objective LIMIT k`, or for the best k patterns of each group.
//!
//! If the counts of a pattern determine the objective, the search runs in rounds of falling minimum
//! counts, each of which emits the patterns between its minimum and the previous one. It ends when
//! no rarer pattern can beat the k-th best. For other objectives the algorithm runs its own rounds.

use std::ops::Range;

use datafusion::arrow::buffer::BooleanBuffer;
use datafusion_mining_algorithms::search::{
    ContrastSide, CountMeasure, CountThreshold, PatternBatch, PatternStatistics, SearchResult,
    SideThreshold, SortKey, TopKHeap, TopKSpec, schedule_count_rounds,
};

use super::batch_statistics::BatchStatistics;
use super::contrast_pruning::{ContrastPruning, SideMinCount};
use super::group_search::{GroupSearch, SearchPass};
use super::slice_rows::SliceRows;

/// Sends a superset of the best k patterns. The sort or window above the call selects the best k.
pub(super) fn search_top_k<P: SliceRows>(search: &GroupSearch<P>, spec: &TopKSpec) -> SearchResult {
    let groups = 0..search.job.get_groups().len();
    if spec.is_per_group {
        search.for_each_group(groups, |group| search_ranking(search, spec, group..group + 1))
    } else {
        search_ranking(search, spec, groups)
    }
}

/// Searches `groups`, which compete for the same k rows.
fn search_ranking<P: SliceRows>(
    search: &GroupSearch<P>,
    spec: &TopKSpec,
    groups: Range<usize>,
) -> SearchResult {
    let heap = &TopKHeap::new(spec.clone());
    let progress = search.get_progress();
    let Some(measure) = spec.objective.to_count_measure() else {
        return progress.run_phases(search.iter_passes(), |pruning| {
            let round = Some(TopKRound { heap, count_window: None });
            search.search_groups(groups.clone(), SearchPass { pruning, round })
        });
    };

    let all_groups = search.job.get_groups();
    let transaction_count = groups.clone().map(|group| all_groups.transaction_range(group).len());
    let transaction_count = transaction_count.sum::<usize>() as u64;
    // Whether no pattern below `threshold` can be among the best k.
    let is_final = |threshold| {
        iter_pruning_sides(search, measure).all(|(_, side)| {
            let window = CountWindow { measure, side, threshold, previous_threshold: None };
            groups
                .clone()
                .all(|group| window.excludes_lower_counts(heap, all_groups.get_totals(group)))
        })
    };

    let thresholds = schedule_rounds(search, spec, measure, groups.clone());
    let mut previous_threshold = None;
    let mut index = 0;
    loop {
        let threshold = thresholds[index];
        let first_node = search.count_visited_nodes();
        let search_side = |(pruning, side)| {
            let window = CountWindow { measure, side, threshold, previous_threshold };
            let round = Some(TopKRound { heap, count_window: Some(window) });
            search.search_groups(groups.clone(), SearchPass { pruning, round })
        };
        let remaining_round_count = thresholds.len() - index;
        progress.run_phase(1.0 / remaining_round_count as f64, || {
            progress.run_phases(iter_pruning_sides(search, measure), search_side)
        })?;
        if is_final(threshold) {
            return Ok(());
        }
        previous_threshold = Some(threshold);

        // The last threshold is always final, and must not be reached by skipping.
        let node_count = search.count_visited_nodes() - first_node;
        let skipped_count = count_skipped_rounds(measure, node_count, transaction_count);
        index = (index + 1 + skipped_count).min(thresholds.len() - 2).max(index + 1);
        // If the k-th best pattern already implies the threshold after the next, use it directly.
        index += usize::from(index + 2 < thresholds.len() && is_final(thresholds[index + 1]));
    }
}

/// Returns the number of thresholds to skip after a round that visited `node_count` nodes.
///
/// The best patterns of a contrast are often much rarer than the most frequent ones. Until the
/// search is large enough to reach them, each round costs little more than reading the
/// transactions.
fn count_skipped_rounds(measure: CountMeasure, node_count: u64, transaction_count: u64) -> usize {
    /// The assumed growth of a search when its threshold is halved twice.
    const GROWTH_FACTOR: u64 = 16;
    match measure {
        CountMeasure::Contrast(_) if node_count * GROWTH_FACTOR.pow(2) < transaction_count => 2,
        CountMeasure::Contrast(_) if node_count * GROWTH_FACTOR < transaction_count => 1,
        _ => 0,
    }
}

/// Returns each pass of `search`, with the side whose count bounds `measure` in it.
fn iter_pruning_sides<'a, P: SliceRows>(
    search: &GroupSearch<'a, P>,
    measure: CountMeasure,
) -> impl Iterator<Item = (ContrastPruning<'a>, ContrastSide)> {
    search.iter_passes().filter_map(move |pass| Some((pass, pass.find_pruning_side(measure)?)))
}

fn schedule_rounds<P: SliceRows>(
    search: &GroupSearch<P>,
    spec: &TopKSpec,
    measure: CountMeasure,
    groups: Range<usize>,
) -> Vec<CountThreshold> {
    let job = search.job;
    let is_whole_input = groups.len() == job.get_groups().len();
    let mut sides = Vec::new();
    for totals in groups.map(|group| job.get_groups().get_totals(group)) {
        for (pruning, side) in iter_pruning_sides(search, measure) {
            let total_weight = totals.select_count(side);
            let min_count = pruning.compute_min_count(side, totals);
            let min_count = job.filter.apply_support_override(min_count, total_weight);
            // A round below the minimum support among all transactions would prune by the latter.
            let min_support = match side {
                ContrastSide::All => 0.0,
                _ => {
                    (pruning.compute_min_count(ContrastSide::All, totals) - 1) as f64
                        / totals.count as f64
                }
            };
            let min_count = min_count.max((min_support * total_weight as f64) as u64);
            sides.push(SideThreshold { total_weight, min_count });
        }
    }
    let estimate_kth_count = job.estimate_kth_count.filter(|_| is_whole_input);
    schedule_count_rounds(measure, &sides, || estimate_kth_count.map(|estimate| estimate(spec.k)))
}

/// One round of a top-k search.
#[derive(Clone, Copy)]
pub(super) struct TopKRound<'a> {
    pub heap: &'a TopKHeap,
    /// `None` if the algorithm runs its own rounds.
    pub count_window: Option<CountWindow>,
}

/// The counts on `side` of the patterns that a round emits.
#[derive(Clone, Copy)]
pub(super) struct CountWindow {
    measure: CountMeasure,
    pub side: ContrastSide,
    threshold: CountThreshold,
    /// The `threshold` of the previous round. `None` in the first round.
    previous_threshold: Option<CountThreshold>,
}

impl CountWindow {
    /// Returns the minimum count of the patterns that the round still has to find in a group with
    /// these `totals`, or `None` if there are no such patterns.
    pub fn compute_min_count(
        self,
        heap: &TopKHeap,
        totals: PatternStatistics,
    ) -> Option<SideMinCount> {
        let counts = self.compute_count_range(totals);
        let min_count = counts.start.max(self.compute_implied_count(heap, totals));
        (min_count < counts.end).then_some(SideMinCount { side: self.side, min_count })
    }

    fn compute_count_range(self, totals: PatternStatistics) -> Range<u64> {
        let total_weight = totals.select_count(self.side);
        let end = self.previous_threshold.map_or(u64::MAX, |last| last.to_min_count(total_weight));
        self.threshold.to_min_count(total_weight)..end.min(total_weight + 1)
    }

    /// Whether no pattern with a count below this window can be among the best k.
    fn excludes_lower_counts(self, heap: &TopKHeap, totals: PatternStatistics) -> bool {
        let total_weight = totals.select_count(self.side);
        self.compute_implied_count(heap, totals)
            >= self.threshold.to_min_count(total_weight).min(total_weight + 1)
    }

    fn compute_implied_count(self, heap: &TopKHeap, totals: PatternStatistics) -> u64 {
        self.measure.compute_min_count(heap.current_threshold(), self.side, totals)
    }
}

impl TopKRound<'_> {
    /// Returns the sort key of each of `patterns`, or `None` if it belongs to another round or
    /// cannot be among the best k.
    pub fn compute_sort_keys(
        self,
        patterns: &impl PatternBatch,
        statistics: BatchStatistics,
    ) -> Vec<Option<SortKey>> {
        let spec = &self.heap.spec;
        let threshold = self.heap.current_threshold();
        statistics.map_rows(|totals| {
            let window =
                self.count_window.map(|window| (window, window.compute_count_range(totals)));
            move |row, pattern: PatternStatistics| {
                let value = match &window {
                    Some((window, counts)) => counts
                        .contains(&pattern.select_count(window.side))
                        .then(|| window.measure.evaluate(pattern, totals))?,
                    None => patterns.evaluate_objective(row, spec.objective, totals.count),
                };
                threshold.accepts(value).then(|| {
                    let items = patterns.pattern_items(row);
                    spec.compute_sort_key(value, |_| items.len(), |_| items.iter().copied())
                })
            }
        })
    }

    /// Inserts the keys of the rows that `mask` selects into the heap. Returns a mask of the rows
    /// that can be among the best k.
    pub fn insert_sort_keys(
        self,
        sort_keys: Vec<Option<SortKey>>,
        mask: Option<&BooleanBuffer>,
    ) -> BooleanBuffer {
        let is_selected = |row| mask.is_none_or(|mask| mask.value(row));
        sort_keys
            .into_iter()
            .enumerate()
            .map(|(row, key)| key.is_some_and(|key| is_selected(row) && self.heap.try_insert(key)))
            .collect()
    }
}
