//! Applies the reduction to the projected database of each item: the baskets that contain the item,
//! without the items that come before it in a fixed order, which is roughly rarest first.
//!
//! All baskets of an itemset are in the projected database of its first item. An item occurrence
//! that survives in no projected database can therefore be removed. On sparse data, nearly all of
//! them are: a projected database has few baskets, so few of its items are frequent.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{MIN_SHRINK_DIVISOR, REQUIRED_SCORE, ReducedBaskets, Reduction};
use crate::Item;
use crate::constraint::compute_branch_order_key;
use crate::primitives::FlatLists;
use crate::search::SearchResult;

/// The maximum mean number of pairs for each item occurrence, which keeps the time linear. The
/// search has faster methods for long baskets.
const MAX_PAIRS_PER_VALUE: f64 = 64.0;

/// The counts are reset once their base exceeds this, so that adding a weight cannot overflow.
const MAX_COUNT_BASE: u64 = if cfg!(test) { 1 << 44 } else { 1 << 62 };

/// The part of a basket that is in the projected database of one item.
#[derive(Clone, Copy)]
struct ProjectedBasket {
    row: u32,
    /// The end of the part in the sorted values. The part starts where the basket does.
    end: u32,
    /// The score that the part can lose before it misses the bound.
    slack: u64,
}

/// The baskets, with each item replaced by its *rank* in descending order of
/// [`compute_branch_order_key`]. A high rank mostly means a rare item.
struct RankedBaskets<'a> {
    /// Each basket in ascending order.
    lists: &'a FlatLists,
    weights: &'a [u64],
    /// The score of each rank.
    scores: Vec<u32>,
    min_count: u64,
    /// For each item occurrence, whether it has survived in a projected database.
    is_required: Vec<AtomicBool>,
}

/// The count of each rank in one projected database at a time.
struct RankCounter {
    /// The count plus a base that exceeds the counts of earlier databases, so no pass resets them.
    counts: Vec<u64>,
    next_base: u64,
}

/// Removes the item occurrences that no projected database requires, if that is estimated to pay.
/// `counts` must reach the threshold for every item of `baskets`.
pub fn reduce_projections(
    baskets: &mut ReducedBaskets,
    counts: &[u64],
    reduction: Reduction,
) -> SearchResult {
    let Reduction { scores, min_count, query_context } = reduction;
    let is_frequent = |&item: &Item| counts[item as usize] >= min_count;
    let item_count = (0..counts.len() as Item).filter(is_frequent).count();
    if !is_reduction_cheap(&baskets.lists, item_count) {
        return Ok(());
    }
    let thread_count = query_context.thread_count.max(1);
    let _reservation = query_context.try_reserve(
        baskets.lists.values.len() * (size_of::<u32>() + size_of::<ProjectedBasket>() + 1)
            + baskets.lists.len() * size_of::<ProjectedBasket>()
            + counts.len() * size_of::<u32>()
            + item_count * (2 + thread_count) * size_of::<u64>(),
    )?;

    let mut items: Vec<Item> = (0..counts.len() as Item).filter(is_frequent).collect();
    items.sort_by_cached_key(|&item| {
        Reverse(compute_branch_order_key(counts[item as usize], scores[item as usize]))
    });
    let projections = sort_and_project(&mut baskets.lists, &items, reduction)?;
    let ranked = RankedBaskets {
        lists: &baskets.lists,
        weights: &baskets.weights,
        scores: items.iter().map(|&item| scores[item as usize]).collect(),
        min_count,
        is_required: baskets.lists.values.iter().map(|_| AtomicBool::new(false)).collect(),
    };
    query_context.for_each_parallel(&mut vec![(); thread_count], |thread_index, ()| {
        let mut counter = RankCounter { counts: vec![0; item_count], next_base: 0 };
        let mut projection = Vec::new();
        for rank in (thread_index..item_count).step_by(thread_count) {
            query_context.check_cancelled()?;
            projection.clear();
            projection.extend_from_slice(&projections[rank]);
            ranked.mark_required(&mut projection, &mut counter);
        }
        Ok(())
    })?;

    let is_required = ranked.is_required;
    baskets.lists.values.iter_mut().for_each(|rank| *rank = items[*rank as usize]);
    reduction.retain_items(baskets, |index, _| is_required[index].load(Ordering::Relaxed))
}

/// Whether reading every projected database takes less time than the search would need to count all
/// pairs of items in a bitmap.
fn is_reduction_cheap(lists: &FlatLists, item_count: usize) -> bool {
    let pair_count: f64 = lists.iter().map(|items| (items.len() as f64).powi(2) / 2.0).sum();
    // Both costs are in CPU cycles.
    let intersection_cost = 4.0 + lists.len() as f64 / 256.0;
    let bitmap_cost = (item_count as f64).powi(2) / 2.0 * intersection_cost;
    pair_count <= MAX_PAIRS_PER_VALUE * lists.values.len() as f64 && 4.0 * pair_count < bitmap_cost
}

/// Replaces the items of `lists` by their ascending indices in `items`, with a counting sort.
/// Returns the projected database of each index, without the baskets that miss the bound.
fn sort_and_project(
    lists: &mut FlatLists,
    items: &[Item],
    reduction: Reduction,
) -> SearchResult<FlatLists<ProjectedBasket>> {
    /// The items of a basket that have been written so far.
    struct Cursor {
        end: u32,
        score: u64,
    }

    let pairs = (lists.iter().zip(0..))
        .flat_map(|(items, row)| items.iter().map(move |&item| (item as usize, row)));
    let rows_by_item = FlatLists::<u32>::from_pairs(reduction.scores.len(), pairs);
    let mut cursors: Vec<_> = lists.offsets.iter().map(|&end| Cursor { end, score: 0 }).collect();
    let mut projections = FlatLists::with_capacity(items.len(), lists.values.len());
    for (&item, rank) in items.iter().zip(0..) {
        reduction.query_context.check_cancelled()?;
        let score = u64::from(reduction.scores[item as usize]);
        for &row in &rows_by_item[item as usize] {
            let cursor = &mut cursors[row as usize];
            lists.values[cursor.end as usize] = rank;
            cursor.end += 1;
            cursor.score += score;
            if let Some(slack) = cursor.score.checked_sub(REQUIRED_SCORE) {
                projections.values.push(ProjectedBasket { row, end: cursor.end, slack });
            }
        }
        projections.finish_list();
    }
    Ok(projections)
}

impl RankedBaskets<'_> {
    /// Reduces `projection`, and marks the item occurrences that remain in it.
    fn mark_required(&self, projection: &mut Vec<ProjectedBasket>, counter: &mut RankCounter) {
        let get_range = |basket: &ProjectedBasket| {
            self.lists.offsets[basket.row as usize] as usize..basket.end as usize
        };
        let get_weight = |basket: &ProjectedBasket| self.weights[basket.row as usize];
        // Prefetch: reading both ends of each basket first lets the cache misses overlap.
        std::hint::black_box(projection.iter().map(get_range).fold(0, |checksum, range| {
            checksum | self.lists.values[range.start] | self.lists.values[range.end - 1]
        }));
        loop {
            let total_weight: u64 = projection.iter().map(get_weight).sum();
            if total_weight < self.min_count {
                return;
            }
            let base = counter.start_database(total_weight);
            let counts = &mut counter.counts[..];
            for basket in &*projection {
                let weight = get_weight(basket);
                for &rank in &self.lists.values[get_range(basket)] {
                    counts[rank as usize] = counts[rank as usize].max(base) + weight;
                }
            }

            // The rarest items come last, so reading backwards exhausts the slack soonest.
            let is_frequent = |rank: u32| counts[rank as usize] >= base + self.min_count;
            let basket_count = projection.len();
            projection.retain(|basket| {
                let mut lost_score = 0;
                self.lists.values[get_range(basket)].iter().rev().all(|&rank| {
                    let score = u64::from(self.scores[rank as usize]);
                    lost_score += u64::from(!is_frequent(rank)) * score;
                    lost_score <= basket.slack
                })
            });
            if basket_count - projection.len() <= basket_count / MIN_SHRINK_DIVISOR {
                let indices = projection.iter().flat_map(get_range);
                for index in indices.filter(|&index| is_frequent(self.lists.values[index])) {
                    self.is_required[index].store(true, Ordering::Relaxed);
                }
                return;
            }
        }
    }
}

impl RankCounter {
    /// Returns the base of the counts of a new database with `total_weight`.
    fn start_database(&mut self, total_weight: u64) -> u64 {
        if self.next_base > MAX_COUNT_BASE {
            self.counts.fill(0);
            self.next_base = 0;
        }
        self.next_base += total_weight;
        self.next_base - total_weight
    }
}
