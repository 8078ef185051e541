//! Estimates the k-th best utility from the most valuable long baskets.
//!
//! The items that a few long baskets share have very many subsets of nearly the same high utility.
//! These items are rare, so the search reaches them last, after it has spent its time at a much
//! lower threshold. A greedy search finds them first.

use std::cmp::Reverse;
use std::ops::Range;

use super::input::SearchInput;
use super::integer::UtilityInteger;
use crate::Item;
use crate::constraint::{Interval, PatternMetric};
use crate::search::{SearchContext, SearchResult};

/// The number of baskets that are intersected, and the number of those from which a search starts.
const BASKET_COUNT: usize = 32;
const START_COUNT: usize = 4;

/// A basket, as a range of the input's entries.
struct LongBasket<U> {
    entries: Range<usize>,
    weight: u64,
    positive_sum: U,
}

/// Returns a utility that `k` results are expected to reach. It is too high only if other baskets
/// have negative values for the same items.
pub fn estimate_kth_utility<U: UtilityInteger>(
    input: &SearchInput<U>,
    search: &SearchContext,
    k: usize,
) -> SearchResult<Option<U>> {
    let baskets = input.task.input.baskets;
    let rejects_long_itemsets = |metric, required: Interval| {
        !matches!(metric, PatternMetric::Length(_)) || required.high.is_finite()
    };
    if input.is_closed()
        || baskets.item_conflicts.is_some()
        || search.partitions.is_some()
        || search.constraint.expr.has_leaf(&rejects_long_itemsets)
    {
        return Ok(None);
    }

    let _reservation = search.query_context.try_reserve(baskets.code_count * size_of::<U>())?;
    let mut greedy_search = GreedySearch {
        input,
        min_count: search.current_min_count(),
        removed_count: k.next_power_of_two().ilog2() as usize,
        utilities: vec![U::ZERO; baskets.code_count],
    };
    let long_baskets = select_long_baskets(input, greedy_search.removed_count);
    let starts = 0..long_baskets.len().min(START_COUNT);
    Ok(starts.filter_map(|start| greedy_search.intersect_baskets(&long_baskets, start)).max())
}

/// Returns the most valuable baskets with more than `min_length` items, the best first.
fn select_long_baskets<U: UtilityInteger>(
    input: &SearchInput<U>,
    min_length: usize,
) -> Vec<LongBasket<U>> {
    let keep_best = |baskets: &mut Vec<LongBasket<U>>| {
        baskets.sort_unstable_by_key(|basket| Reverse(basket.positive_sum));
        baskets.truncate(BASKET_COUNT);
        baskets.get(BASKET_COUNT - 1).map_or(U::ZERO, |basket| basket.positive_sum)
    };
    let mut baskets = Vec::new();
    let mut min_sum = U::ZERO;
    let mut entries = 0..0;
    for (items, weight) in input.task.input.baskets.iter() {
        entries = entries.end..entries.end + items.len();
        if items.len() > min_length {
            let values = input.values[entries.clone()].iter();
            let positive_sum = values.fold(U::ZERO, |sum, &value| sum + value.max(U::ZERO));
            if positive_sum > min_sum {
                baskets.push(LongBasket { entries: entries.clone(), weight, positive_sum });
            }
            if baskets.len() == 2 * BASKET_COUNT {
                min_sum = keep_best(&mut baskets);
            }
        }
    }
    keep_best(&mut baskets);
    baskets
}

struct GreedySearch<'a, U> {
    input: &'a SearchInput<'a, U>,
    min_count: u64,
    /// Removing any subset of this many items from an itemset gives at least k itemsets.
    removed_count: usize,
    /// The positive utility of each item of the current intersection, and zero for other items.
    utilities: Vec<U>,
}

impl<U: UtilityInteger> GreedySearch<'_, U> {
    /// Intersects the basket at `start` with the best other basket for as long as that raises the
    /// utility. Returns the best estimate of the k-th utility among the intersections.
    fn intersect_baskets(&mut self, baskets: &[LongBasket<U>], start: usize) -> Option<U> {
        let mut unused_baskets: Vec<_> = baskets.iter().collect();
        let first_basket = unused_baskets.swap_remove(start);
        let mut count = first_basket.weight;
        let mut intersection: Vec<_> = self.iter_entries(first_basket).collect();
        let mut best_estimate = None;
        loop {
            intersection.retain(|entry| entry.utility > U::ZERO);
            intersection.sort_unstable_by_key(|entry| entry.utility);
            if intersection.len() <= self.removed_count {
                return best_estimate;
            }
            if count >= self.min_count {
                let estimate = sum_utilities(intersection[self.removed_count..].iter().copied());
                best_estimate = best_estimate.max(Some(estimate));
            }

            intersection
                .iter()
                .for_each(|entry| self.utilities[entry.item as usize] = entry.utility);
            let get_utility =
                |index: usize| sum_utilities(self.iter_shared_entries(unused_baskets[index]));
            let best_index = (0..unused_baskets.len())
                .max_by_key(|&index| get_utility(index))
                .filter(|&index| get_utility(index) > sum_utilities(intersection.iter().copied()));
            let basket = best_index.map(|index| unused_baskets.swap_remove(index));
            let shared_entries = basket.map(|basket| self.iter_shared_entries(basket).collect());
            intersection.iter().for_each(|entry| self.utilities[entry.item as usize] = U::ZERO);

            count += basket.map_or(0, |basket| basket.weight);
            intersection = shared_entries.unwrap_or_default();
        }
    }

    fn iter_entries(&self, basket: &LongBasket<U>) -> impl Iterator<Item = ItemUtility<U>> {
        let items = &self.input.task.input.baskets.values()[basket.entries.clone()];
        let values = &self.input.values[basket.entries.clone()];
        items.iter().zip(values).map(|(&item, &utility)| ItemUtility { item, utility })
    }

    /// Iterates over the intersection with `basket`.
    fn iter_shared_entries(&self, basket: &LongBasket<U>) -> impl Iterator<Item = ItemUtility<U>> {
        self.iter_entries(basket).filter_map(|ItemUtility { item, utility }| {
            let previous_utility = self.utilities[item as usize];
            (previous_utility > U::ZERO)
                .then(|| ItemUtility { item, utility: previous_utility + utility })
        })
    }
}

#[derive(Clone, Copy)]
struct ItemUtility<U> {
    item: Item,
    utility: U,
}

fn sum_utilities<U: UtilityInteger>(entries: impl Iterator<Item = ItemUtility<U>>) -> U {
    entries.fold(U::ZERO, |sum, entry| sum + entry.utility)
}
