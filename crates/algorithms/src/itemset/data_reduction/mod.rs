//! Shrinks the baskets before a search whose constraint has a monotone bound, such as a minimum
//! total price or a minimum length (ExAnte, by Bonchi, Giannotti, Mazzanti and Pedreschi).
//!
//! A basket whose items together miss the bound contains no itemset that reaches it, so it can be
//! removed. That makes some items infrequent, and without those more baskets miss the bound. The
//! same argument then applies to the [projected database](projections) of each item.
//!
//! A frequent itemset that reaches the bound keeps all its baskets, and so does each of its
//! frequent supersets. No count rises, so the frequent, closed and maximal itemsets that satisfy
//! the constraint are the same before and after the reduction.

mod projections;
#[cfg(test)]
mod tests;

use super::{Baskets, ItemsetKind, ItemsetTask};
use crate::Item;
use crate::constraint::{Constraint, MonotoneBound};
use crate::primitives::FlatLists;
use crate::search::{
    MemoryReservation, QueryContext, SearchContext, SearchError, SearchMetrics, SearchResult,
};

const REQUIRED_SCORE: u64 = MonotoneBound::REQUIRED_SCORE;

/// The approximate number of baskets from which the selectivity of a bound is estimated.
const SAMPLE_SIZE: usize = 256;

/// A reduction costs a few passes over the baskets, so its first step must be estimated to remove
/// at least this fraction of their item occurrences.
const MIN_REMOVED_FRACTION: f64 = 0.2;

/// A step is repeated as long as it removes at least one in this many of the item occurrences.
const MIN_SHRINK_DIVISOR: usize = 8;

/// An owned copy of the parts of some baskets that may still matter.
struct ReducedBaskets {
    lists: FlatLists,
    weights: Vec<u64>,
    reservation: MemoryReservation,
}

/// The inputs of a reduction, apart from the baskets.
#[derive(Clone, Copy)]
struct Reduction<'a> {
    /// The score of each item code. An itemset reaches the bound only if its scores sum to at least
    /// `REQUIRED_SCORE`.
    scores: &'a [u32],
    min_count: u64,
    query_context: &'a QueryContext,
}

/// Calls `mine` with `task`, or with a task that has the same result and fewer item occurrences.
pub fn with_reduced_baskets(
    task: &ItemsetTask,
    search: &SearchContext,
    mine: impl FnOnce(&ItemsetTask) -> SearchResult,
) -> SearchResult {
    let Some(bound) = find_selective_bound(task.baskets, search.constraint) else {
        return mine(task);
    };
    let reduced = match reduce_baskets(task, bound, search) {
        // The search may still fit, so an optimization must not fail it.
        Err(SearchError::OutOfMemory(_)) => return mine(task),
        result => result?,
    };

    let rows_pruned = (task.baskets.len() - reduced.lists.len()) as u64;
    search.query_context.add_metrics(SearchMetrics { rows_pruned, ..SearchMetrics::default() });
    let weights = task.baskets.weights().map(|_| &reduced.weights[..]);
    let mut baskets = Baskets::new(&reduced.lists, weights, task.baskets.code_count);
    baskets.item_conflicts = task.baskets.item_conflicts;
    mine(&ItemsetTask { baskets, ..*task })
}

/// Returns the bound of `constraint` that removes the most from `baskets`, if a reduction is
/// estimated to pay.
fn find_selective_bound<'a>(
    baskets: Baskets,
    constraint: &'a Constraint,
) -> Option<MonotoneBound<'a>> {
    // The tables indexed by item would cost more than the search of a small group.
    if baskets.values().len() < baskets.code_count {
        return None;
    }
    let mut best_bound = None;
    let mut best_fraction = MIN_REMOVED_FRACTION;
    for bound in MonotoneBound::iter_implied(constraint) {
        let fraction = estimate_removed_fraction(baskets, bound);
        if fraction >= best_fraction {
            best_bound = Some(bound);
            best_fraction = fraction;
        }
    }
    best_bound
}

/// Estimates the fraction of the item occurrences that are in baskets that miss `bound`.
fn estimate_removed_fraction(baskets: Baskets, bound: MonotoneBound) -> f64 {
    let mut value_count = 0;
    let mut removed_count = 0;
    // An odd step is less likely to match a period of the input.
    for row in (0..baskets.len()).step_by((baskets.len() / SAMPLE_SIZE) | 1) {
        let (items, _) = baskets.get(row);
        value_count += items.len();
        if bound.sum_scores(items.iter().copied()) < REQUIRED_SCORE {
            removed_count += items.len();
        }
    }
    removed_count as f64 / value_count.max(1) as f64
}

fn reduce_baskets(
    task: &ItemsetTask,
    bound: MonotoneBound,
    search: &SearchContext,
) -> SearchResult<ReducedBaskets> {
    let query_context = search.query_context;
    let code_count = task.baskets.code_count;
    let _reservation =
        query_context.try_reserve(code_count * (size_of::<u32>() + size_of::<u64>()))?;
    let scores: Vec<u32> = (0..code_count as Item).map(|item| bound.compute_score(item)).collect();
    // Maximality is defined by `min_count`, not by the raised threshold.
    let is_maximal = task.kind == ItemsetKind::Maximal;
    let min_count = if is_maximal { search.min_count } else { search.current_min_count() };
    let reduction = Reduction { scores: &scores, min_count, query_context };

    let mut reduced = reduction.copy_reaching_baskets(task.baskets)?;
    let mut counts = vec![0; code_count];
    loop {
        let value_count = reduced.lists.values.len();
        let weights = task.baskets.weights().map(|_| &reduced.weights[..]);
        counts.fill(0);
        for chunk in Baskets::new(&reduced.lists, weights, code_count).iter_chunks() {
            query_context.check_cancelled()?;
            chunk.add_item_counts(&mut counts);
        }
        reduction.retain_items(&mut reduced, |_, item| counts[item as usize] >= min_count)?;
        if value_count - reduced.lists.values.len() <= value_count / MIN_SHRINK_DIVISOR {
            break;
        }
    }

    // With a limit, the search may end long before it has read every projection.
    if search.limit.is_none() {
        projections::reduce_projections(&mut reduced, &counts, reduction)?;
    }
    Ok(reduced)
}

impl Reduction<'_> {
    /// Copies the baskets that reach the bound.
    fn copy_reaching_baskets(self, baskets: Baskets) -> SearchResult<ReducedBaskets> {
        // Reallocating would copy the values, and unused pages take no physical memory.
        let mut reduced = ReducedBaskets {
            lists: FlatLists::with_capacity(0, baskets.values().len()),
            weights: Vec::new(),
            reservation: self.query_context.new_reservation(),
        };
        for chunk in baskets.iter_chunks() {
            self.query_context.check_cancelled()?;
            for (items, weight) in chunk.iter() {
                let scores = items.iter().map(|&item| u64::from(self.scores[item as usize]));
                if scores.sum::<u64>() >= REQUIRED_SCORE && weight > 0 {
                    reduced.lists.values.extend_from_slice(items);
                    reduced.lists.finish_list();
                    reduced.weights.push(weight);
                }
            }
            let rows_size = reduced.weights.capacity() * (size_of::<u64>() + size_of::<u32>());
            reduced.reservation.try_grow_to(size_of_val(&reduced.lists.values[..]) + rows_size)?;
        }
        Ok(reduced)
    }

    /// Removes the item occurrences that fail `is_retained`, and then the baskets that miss the
    /// bound. `is_retained` receives the index of an occurrence in the values, and its item.
    fn retain_items(
        self,
        baskets: &mut ReducedBaskets,
        is_retained: impl Fn(usize, Item) -> bool,
    ) -> SearchResult {
        let ReducedBaskets { lists: FlatLists { values, offsets }, weights, .. } = baskets;
        let mut row_count = 0;
        let mut start = 0;
        for row in 0..weights.len() {
            self.query_context.check_cancelled()?;
            let end = offsets[row + 1] as usize;
            let mut len = offsets[row_count] as usize;
            let mut score = 0;
            // Branchless: every item is written, but `len` advances only for a retained one.
            for index in start..end {
                let item = values[index];
                let increment = usize::from(is_retained(index, item));
                values[len] = item;
                len += increment;
                score += increment as u64 * u64::from(self.scores[item as usize]);
            }
            start = end;
            if score >= REQUIRED_SCORE {
                weights[row_count] = weights[row];
                row_count += 1;
                offsets[row_count] = len as u32;
            }
        }
        values.truncate(offsets[row_count] as usize);
        offsets.truncate(row_count + 1);
        weights.truncate(row_count);
        Ok(())
    }
}
