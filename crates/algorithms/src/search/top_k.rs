//! The state of a top-k search: the k-th best pattern so far is the threshold for later patterns.

use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::value_order::OrderedValue;
use super::{Objective, ObjectiveThreshold, ObjectiveValue, ValueOrder};
use crate::Item;

/// A sort key after the first that a search can bound over a subtree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum TieBreaker {
    /// The length of the pattern.
    Length { descending: bool },
    /// The item codes of the pattern, in lexicographic order.
    Items { descending: bool },
}

/// An `ORDER BY ... LIMIT k` that was pushed into a search.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub struct TopKSpec {
    pub k: usize,
    /// The first sort key.
    pub objective: Objective,
    /// Whether a NULL value of `objective` sorts before all numbers.
    pub nulls_first: bool,
    pub tie_breakers: Vec<TieBreaker>,
    /// Whether the query has no further sort key, so that ties with the k-th pattern are pruned.
    pub is_complete: bool,
    /// Whether the query returns k rows for each group, instead of k rows in total.
    pub is_per_group: bool,
}

impl TopKSpec {
    /// Creates the specification of `ORDER BY objective LIMIT k`, with the default NULL order.
    pub fn new(k: usize, objective: Objective) -> Self {
        Self {
            k,
            objective,
            nulls_first: ValueOrder::from_direction(objective.direction()).nulls_first,
            tie_breakers: Vec::new(),
            is_complete: true,
            is_per_group: false,
        }
    }

    #[inline]
    pub fn value_order(&self) -> ValueOrder {
        ValueOrder { direction: self.objective.direction(), nulls_first: self.nulls_first }
    }

    /// Computes the sort key of a pattern, or the best sort key in a subtree.
    ///
    /// `get_length` and `get_items` receive the `descending` flag of their tie breaker. For a
    /// subtree, they must return the value that sorts first in that direction.
    pub fn compute_sort_key<I: IntoIterator<Item = Item>>(
        &self,
        value: ObjectiveValue,
        get_length: impl Fn(bool) -> usize,
        get_items: impl Fn(bool) -> I,
    ) -> SortKey {
        let apply_direction = |value: i64, descending| if descending { -value } else { value };
        let mut tie_values = Vec::new();
        for &tie_breaker in &self.tie_breakers {
            match tie_breaker {
                TieBreaker::Length { descending } => {
                    tie_values.push(apply_direction(get_length(descending) as i64, descending));
                }
                TieBreaker::Items { descending } => {
                    // The terminator -1 makes a list sort before its extensions.
                    let codes = get_items(descending).into_iter().map(i64::from).chain([-1]);
                    tie_values.extend(codes.map(|code| apply_direction(code, descending)));
                }
            }
        }
        SortKey { value: self.value_order().apply_to(value), tie_values }
    }
}

/// The position of a pattern in the order of a [`TopKSpec`]. A lesser key is better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey {
    value: OrderedValue,
    /// The values of all tie breakers, negated for those that are descending.
    tie_values: Vec<i64>,
}

/// The sort keys of the best k patterns so far that satisfy all filters of the query.
///
/// All threads and all groups that compete for the same k rows share one heap.
#[derive(Debug)]
pub struct TopKHeap {
    pub spec: TopKSpec,
    /// At most k keys, with the worst at the root.
    keys: RwLock<BinaryHeap<SortKey>>,
    insertion_count: AtomicU64,
}

impl TopKHeap {
    pub fn new(spec: TopKSpec) -> Self {
        Self { spec, keys: RwLock::default(), insertion_count: AtomicU64::new(0) }
    }

    /// The number of keys inserted so far. The threshold changes only if this number does.
    pub(crate) fn insertion_count(&self) -> u64 {
        self.insertion_count.load(Ordering::Relaxed)
    }

    /// Whether k patterns have been inserted.
    pub fn is_full(&self) -> bool {
        self.get_kth_key(&self.read_keys()).is_some()
    }

    /// Inserts `key` if its pattern can be among the best k. Returns whether `key` was inserted.
    pub fn try_insert(&self, key: SortKey) -> bool {
        let mut keys = self.keys.write().unwrap_or_else(PoisonError::into_inner);
        let is_candidate = self.is_candidate(&keys, &key);
        if is_candidate {
            self.insertion_count.fetch_add(1, Ordering::Relaxed);
            keys.push(key);
            if keys.len() > self.spec.k {
                keys.pop();
            }
        }
        is_candidate
    }

    /// Whether a pattern with `key` can still be among the best k.
    pub fn can_qualify(&self, key: &SortKey) -> bool {
        self.is_candidate(&self.read_keys(), key)
    }

    /// Returns the value of the objective that a pattern must reach to be among the best k.
    pub fn current_threshold(&self) -> ObjectiveThreshold {
        let threshold = ObjectiveThreshold::new(self.spec.value_order());
        let includes_ties = !self.spec.is_complete || !self.spec.tie_breakers.is_empty();
        self.get_kth_key(&self.read_keys()).map_or(threshold, |kth_key| {
            threshold.with_kth_value(kth_key.value.into_value(), includes_ties)
        })
    }

    fn is_candidate(&self, keys: &BinaryHeap<SortKey>, key: &SortKey) -> bool {
        self.get_kth_key(keys)
            .is_none_or(|kth_key| key < kth_key || (key == kth_key && !self.spec.is_complete))
    }

    fn get_kth_key<'k>(&self, keys: &'k BinaryHeap<SortKey>) -> Option<&'k SortKey> {
        keys.peek().filter(|_| keys.len() >= self.spec.k)
    }

    fn read_keys(&self) -> RwLockReadGuard<'_, BinaryHeap<SortKey>> {
        self.keys.read().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::ObjectiveValue::{Float, Integer, Null};
    use super::*;
    use crate::search::{ContrastSide, PatternStatistics};

    const TOTALS: PatternStatistics = PatternStatistics { count: 100, target_count: 40 };

    fn create_heap(objective: Objective, is_complete: bool) -> TopKHeap {
        TopKHeap::new(TopKSpec { is_complete, ..TopKSpec::new(2, objective) })
    }

    fn compute_min_count(heap: &TopKHeap, totals: PatternStatistics) -> u64 {
        let measure = heap.spec.objective.to_count_measure().unwrap();
        let side: ContrastSide = measure.list_pruning_sides()[0];
        measure.compute_min_count(heap.current_threshold(), side, totals)
    }

    fn insert_value(heap: &TopKHeap, value: ObjectiveValue) -> bool {
        heap.try_insert(heap.spec.compute_sort_key(value, |_| 0, |_| []))
    }

    #[test]
    fn sort_keys_order_by_value_and_then_by_tie_breakers() {
        let tie_breakers =
            vec![TieBreaker::Length { descending: true }, TieBreaker::Items { descending: false }];
        let spec = TopKSpec { tie_breakers, ..TopKSpec::new(1, Objective::Support) };
        let compute_key = |value, items: &[Item]| {
            spec.compute_sort_key(value, |_| items.len(), |_| items.iter().copied())
        };
        let best_to_worst = [
            compute_key(Null, &[9]),
            compute_key(Float(0.5), &[3, 4]),
            compute_key(Float(0.5), &[3, 5]),
            compute_key(Float(0.5), &[1]),
            compute_key(Float(-1.0), &[1]),
            compute_key(Float(-2.0), &[0, 1]),
        ];
        assert!(best_to_worst.is_sorted_by(|left, right| left < right));
    }

    #[test]
    fn min_count_includes_ties_only_if_further_sort_keys_exist() {
        for (is_complete, expected_min_count) in [(true, 21), (false, 20)] {
            let heap = create_heap(Objective::Count, is_complete);
            assert!(insert_value(&heap, Integer(10)));
            assert_eq!(compute_min_count(&heap, TOTALS), 0);

            assert!(insert_value(&heap, Integer(30)));
            assert!(insert_value(&heap, Integer(20)));
            assert_eq!(compute_min_count(&heap, TOTALS), expected_min_count);
            assert_eq!(insert_value(&heap, Integer(20)), !is_complete);
            assert!(!insert_value(&heap, Integer(19)));
        }
    }

    #[test]
    fn group_with_an_empty_target_is_searched_until_k_null_values_are_found() {
        let heap = create_heap(Objective::TargetSupport, true);
        let empty_target = PatternStatistics::from_count(100);
        assert!(insert_value(&heap, Float(1.0)));
        assert!(insert_value(&heap, Null));
        assert_eq!(compute_min_count(&heap, empty_target), 0);

        assert!(insert_value(&heap, Null));
        assert_eq!(compute_min_count(&heap, empty_target), 1);
        assert_eq!(compute_min_count(&heap, TOTALS), TOTALS.target_count + 1);
    }
}
