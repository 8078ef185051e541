//! Finds the best k rules by best-first search over the count.
//!
//! The optimistic bound of every measure depends only on the count of a rule. Each round therefore
//! generates the rules of the next most frequent itemsets, until the k-th best rule implies a
//! minimum count that no remaining itemset has. Good rules are usually far more frequent than their
//! bound requires, so the last round already runs at nearly the ideal threshold.
//!
//! A small change of the minimum count can multiply the number of itemsets. A round is therefore
//! defined by that number, and its search finds the minimum count.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use super::super::most_frequent::collect_most_frequent;
use super::RuleSearch;
use super::pair_estimate::PairEstimate;
use super::streaming::Reduction;
use crate::itemset::ItemCounts;
use crate::search::{Objective, SearchResult, TopKHeap};
use crate::statistics::RuleMeasure;

/// The lower bound on the itemset limit of a round.
const MIN_ITEMSET_LIMIT: usize = if cfg!(test) { 2 } else { 64 };

/// The number of item occurrences whose scan, which every round repeats, costs as much as storing
/// and splitting one itemset.
const VALUES_PER_ITEMSET: usize = 256;

/// Rounds with more itemsets are streamed, if the baskets are in memory.
const MAX_ITEMSET_LIMIT: usize = if cfg!(test) { 100 } else { 1 << 24 };

/// The maximum factor by which a round raises the itemset limit.
const MAX_GROWTH: f64 = 16.0;

/// The maximum factor by which a round lowers the minimum count.
const MAX_COUNT_RATIO: f64 = 4.0;

/// The itemset search learns of a raised minimum count after each batch.
const BATCH_LENS: RangeInclusive<usize> = 16..=256;

/// The progress of a top-k search.
struct Frontier<'a> {
    /// The rules with at least this count have been generated.
    end: u64,
    /// The count below which the next round does not search.
    next_min_count: u64,
    /// The itemset limit of the next round, or `None` once the rounds are streamed.
    itemset_limit: Option<usize>,
    /// Whether the itemsets that tie at one count exceeded the limit of the previous round.
    is_stalled: bool,
    /// Set only before the first round.
    estimate: Option<PairEstimate<'a>>,
}

impl RuleSearch<'_> {
    pub(super) fn search_top_k(&self, heap: &TopKHeap) -> SearchResult {
        let code_count = self.scope.task.source.code_count;
        let _reservation =
            self.scope.search.query_context.try_reserve(code_count * ItemCounts::BYTES_PER_ITEM)?;
        let mut frontier = self.create_frontier(heap)?;
        let mut antecedent_end = self.scope.search.total_weight + 1;
        let progress = &self.scope.search.query_context.progress;
        // The two searches alternate, because either can find the rules that prune the other.
        loop {
            let min_count = self.compute_min_count();
            let has_joint_counts = min_count < frontier.end;
            if has_joint_counts {
                progress.run_round(|| self.search_round(heap, &mut frontier, min_count))?;
            }

            let min_antecedent_count = self.compute_min_antecedent_count();
            if min_antecedent_count < antecedent_end {
                let start = min_antecedent_count.max(step_down(antecedent_end));
                progress.run_round(|| self.search_negative_associations(start..antecedent_end))?;
                antecedent_end = start;
            } else if !has_joint_counts {
                return Ok(());
            }
        }
    }

    fn create_frontier(&self, heap: &TopKHeap) -> SearchResult<Frontier<'_>> {
        let search = self.scope.search;
        let source = self.scope.task.source;
        let k = heap.spec.k.min(MAX_ITEMSET_LIMIT);
        // An itemset gives at least two rules, unless a constraint rejects some. The limit has a
        // margin for the itemsets that tie with the last one.
        let needed_count = if search.constraint.is_unconstrained() { k / 2 } else { k };
        let needed_count = needed_count + needed_count / 8;
        let cheap_count = source.in_memory_baskets().map_or(0, |baskets| baskets.values().len())
            / VALUES_PER_ITEMSET;
        let mut itemset_limit = needed_count.max(MIN_ITEMSET_LIMIT);
        let mut frontier = Frontier {
            end: search.total_weight + 1,
            next_min_count: 0,
            itemset_limit: None,
            is_stalled: false,
            estimate: None,
        };

        if search.round_min_count > 1 {
            // The caller runs rounds over several groups, and has chosen the minimum count.
            itemset_limit = (4 * itemset_limit).max(cheap_count);
        } else if let Some(count) = self.scope.get_consequent_count() {
            frontier.end = count + 1;
            frontier.next_min_count = (count as f64 / MAX_COUNT_RATIO) as u64;
        } else {
            let item_counts = source.count_items(search)?.weighted_counts;
            let max_count = item_counts.iter().copied().max().unwrap_or(0);
            frontier.end = max_count.min(search.total_weight) + 1;
            let rank = (needed_count * get_rank_factor(heap.spec.objective)).max(MIN_ITEMSET_LIMIT);
            frontier.next_min_count = find_item_count(&item_counts, rank);
            frontier.estimate = PairEstimate::new(&self.scope, item_counts);
            if frontier.estimate.is_some() {
                itemset_limit = rank.max(cheap_count).min(MAX_ITEMSET_LIMIT);
            }
        }
        frontier.itemset_limit =
            (self.reduction != Reduction::HighUtility).then_some(itemset_limit);
        Ok(frontier)
    }

    /// Generates the rules of the next itemsets that reach `min_count`, and advances `frontier`.
    fn search_round(
        &self,
        heap: &TopKHeap,
        frontier: &mut Frontier,
        min_count: u64,
    ) -> SearchResult {
        let end = frontier.end;
        let Some(itemset_limit) = frontier.itemset_limit else {
            frontier.end = min_count.max(step_down(end));
            return self.stream_rules(frontier.end..end);
        };

        let start = frontier.next_min_count.clamp(min_count, end - 1);
        let raised_min_count = AtomicU64::new(start);
        let mut search = self.create_itemset_search(&self.itemset_constraint, start);
        search.raised_min_count = Some(&raised_min_count);
        search.batch_limits.max_patterns =
            (itemset_limit / 16).clamp(*BATCH_LENS.start(), *BATCH_LENS.end());
        let should_sample = frontier.is_stalled || self.reduction != Reduction::None;
        let estimate = frontier.estimate.take();
        let itemsets =
            collect_most_frequent(itemset_limit, &raised_min_count, search.query_context, |sink| {
                let store_batch = |batch| {
                    if let Some(estimate) = &estimate {
                        // The round must advance even if the estimate excludes every count.
                        let min_count = estimate.add_batch(&batch).min(end - 1);
                        raised_min_count.fetch_max(min_count, Ordering::Relaxed);
                    }
                    sink(batch)
                };
                let progress = &search.query_context.progress;
                progress.run_collection(|| {
                    self.mine_unless_redundant(&search, should_sample, &store_batch)
                })
            });
        let Some(itemsets) = self.recover_with_index(itemsets)? else {
            frontier.itemset_limit = None;
            return Ok(());
        };

        let start = raised_min_count.into_inner().min(end);
        if start < end {
            self.generate_stored_rules(&itemsets, start..end)?;
        }
        let growth = compute_growth(heap);
        let next_limit = (itemset_limit as f64 * growth) as usize;
        let can_stream = self.scope.task.source.in_memory_baskets().is_some();
        // Once the heap is full, it implies a minimum count that is usually close to the final one.
        let count_ratio = growth.min(MAX_COUNT_RATIO) * if heap.is_full() { 2.0 } else { 1.0 };
        *frontier = Frontier {
            end: start,
            next_min_count: (start as f64 / count_ratio) as u64,
            itemset_limit: (next_limit <= MAX_ITEMSET_LIMIT || !can_stream).then_some(next_limit),
            is_stalled: start == end,
            estimate: None,
        };
        Ok(())
    }
}

/// Returns the typical number of items that reach the minimum count of a top-k in sparse data, for
/// each itemset in its result. The looser the bound of `objective`, the more items reach it.
fn get_rank_factor(objective: Objective) -> usize {
    match objective {
        Objective::Rule(RuleMeasure::Leverage) => 6,
        Objective::Rule(_) => 24,
        _ => 2,
    }
}

/// Returns the count of the item of this `rank`, but no less than that of the upper quartile.
fn find_item_count(item_counts: &[u64], rank: usize) -> u64 {
    let mut counts: Vec<u64> = item_counts.iter().copied().filter(|&count| count > 0).collect();
    let rank = rank.min(counts.len() / 4);
    if counts.is_empty() {
        0
    } else {
        *counts.select_nth_unstable_by(rank, |left, right| right.cmp(left)).1
    }
}

/// Returns the factor by which the next round raises the itemset limit.
fn compute_growth(heap: &TopKHeap) -> f64 {
    // Rarer itemsets are longer and give more rules, so the limit grows by less than this ratio.
    let rule_ratio = heap.spec.k as f64 / heap.insertion_count() as f64;
    if heap.is_full() { MAX_GROWTH } else { (1.5 * rule_ratio.powf(0.7)).min(MAX_GROWTH) }
}

/// Returns the minimum count of the streamed round that follows the counts from `end` on. Nothing
/// limits the size of such a round, so the step is small.
fn step_down(end: u64) -> u64 {
    end - end.div_ceil(4)
}
