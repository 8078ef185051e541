//! Compares the search with sums over every subset of every basket.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::*;
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::IntersectionCache;
use crate::itemset::testing::{ItemsetTestCase, select_subset};
use crate::primitives::FlatLists;
use crate::primitives::simd::Level;
use crate::search::{
    BoundedMemoryPool, Objective, PatternBatch, QueryContext, SearchPartitions, TieBreaker,
    TopKHeap, TopKSpec,
};

const SEED_COUNT: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Measures {
    count: u64,
    utility: i128,
}

type UtilityMap = BTreeMap<Vec<Item>, Measures>;

struct UtilityTestCase {
    itemsets: ItemsetTestCase,
    values: Vec<i128>,
    kind: ItemsetKind,
    min_utility: i128,
}

impl UtilityTestCase {
    /// Creates a case without thresholds, in which `get_value` maps a basket index and an item to
    /// its value.
    fn from_baskets(lists: FlatLists, get_value: impl Fn(usize, Item) -> i128) -> Self {
        let mut values = Vec::new();
        for (row, items) in lists.iter().enumerate() {
            values.extend(items.iter().map(|&item| get_value(row, item)));
        }
        let code_count = lists.values.iter().max().map_or(0, |&item| item as usize + 1);
        let itemsets = ItemsetTestCase {
            lists,
            weights: None,
            code_count,
            min_count: 1,
            item_conflicts: None,
        };
        Self { itemsets, values, kind: ItemsetKind::Frequent, min_utility: i128::MIN }
    }

    /// Covers all three integer types, and values of either sign or both.
    fn generate_random(rng: &mut Rng) -> Self {
        let mut itemsets = std::iter::repeat_with(|| ItemsetTestCase::generate_random(rng))
            .find(|case| case.lists.iter().map(|items| 1 << items.len()).sum::<usize>() < 6000)
            .unwrap();
        if rng.bool() {
            itemsets.min_count = 1;
        }
        if rng.bool() {
            itemsets.maybe_add_conflicts(rng);
        }
        let range = [0..10, 1..100, -5..10, -10..3, -9..0][rng.usize(..5)].clone();
        let factor = [1, 1, 1 << 35, 1 << 90][rng.usize(..4)];
        let mut values = Vec::new();
        for (items, weight) in itemsets.as_baskets().iter() {
            let generate_value = |_| rng.i128(range.clone()) * factor * i128::from(weight.min(2));
            values.extend(items.iter().map(generate_value));
        }
        let kind = [ItemsetKind::Frequent, ItemsetKind::Closed][rng.usize(..2)];
        Self { itemsets, values, kind, min_utility: i128::MIN }
    }

    fn as_input(&self) -> UtilityBaskets<'_> {
        UtilityBaskets {
            baskets: self.itemsets.as_baskets(),
            values: UtilityValues::Int128(&self.values),
            scale: UtilityScale::Decimal { scale: 2 },
        }
    }

    fn compute_expected(&self, constraint: &Constraint) -> UtilityMap {
        let mut expected: UtilityMap = self
            .itemsets
            .compute_expected(self.kind)
            .into_iter()
            .filter(|(items, count)| {
                self.itemsets.satisfies_constraint(constraint, *count, |_| items)
            })
            .map(|(items, count)| (items, Measures { count, utility: 0 }))
            .collect();
        for (row, items) in self.itemsets.lists.iter().enumerate() {
            let values = &self.values[self.itemsets.lists.get_range(row)];
            for subset_mask in 1..1u32 << items.len() {
                let mut subset = select_subset(items, subset_mask);
                subset.sort_unstable();
                if let Some(measures) = expected.get_mut(&subset) {
                    let indices = (0..items.len()).filter(|index| subset_mask >> index & 1 == 1);
                    measures.utility += indices.map(|index| values[index]).sum::<i128>();
                }
            }
        }
        expected
    }

    /// Sets `min_utility` to the utility of a random one of `expected`, and removes those below it.
    fn choose_threshold(&mut self, expected: &mut UtilityMap, rng: &mut Rng) {
        let utilities = list_utilities(expected);
        let index = (utilities.len() as f64 * 1.2 * rng.f64().powi(2)) as usize;
        self.min_utility = utilities.get(index).copied().unwrap_or(i128::MIN);
        expected.retain(|_, measures| measures.utility >= self.min_utility);
    }

    fn generate_constraint(&self, rng: &mut Rng) -> Constraint {
        match rng.bool() {
            true => self.itemsets.generate_constraint(rng, &[PatternPart::Whole]),
            false => Constraint::default(),
        }
    }

    fn mine(&self, search: &SearchContext, sink: PatternSink<UtilityBatch>) -> SearchResult {
        let Self { kind, min_utility, .. } = *self;
        let output_map = ItemOutputMap::default();
        let task = UtilityTask { kind, input: self.as_input(), output_map, min_utility };
        mine_high_utility_itemsets(&task, search, sink)
    }

    /// Adds the itemsets that satisfy `filter` to `actual` and to the heap of `search`. Panics if
    /// one is emitted twice.
    fn collect_itemsets(
        &self,
        search: &SearchContext,
        filter: fn(&[Item]) -> bool,
        actual: &mut UtilityMap,
    ) {
        let actual = Mutex::new(actual);
        let sink = |batch: UtilityBatch| {
            for (row, (items, count)) in batch.itemsets.iter().enumerate() {
                if !filter(items) {
                    continue;
                }
                let measures = Measures { count, utility: batch.utilities[row] };
                let previous = actual.lock().unwrap().insert(items.to_vec(), measures);
                assert_eq!(previous, None, "duplicate itemset {items:?}");
                if let Some(heap) = search.top_k {
                    let value = batch.evaluate_objective(row, Objective::Utility, 0);
                    heap.try_insert(heap.spec.compute_sort_key(
                        value,
                        |_| items.len(),
                        |_| items.to_vec(),
                    ));
                }
            }
            Ok(())
        };
        self.mine(search, &sink).unwrap();
    }

    /// Returns the best `k` utilities, and asserts that the search visits at most `max_node_count`
    /// nodes and emits at most 5000 itemsets.
    fn mine_top_k(&self, k: usize, constraint: &Constraint, max_node_count: u64) -> Vec<i128> {
        let query_context = QueryContext::default();
        let heap = TopKHeap::new(TopKSpec::new(k, Objective::Utility));
        let mut search = SearchContext::new(&query_context, self.itemsets.lists.len() as u64, 1);
        search.top_k = Some(&heap);
        search.constraint = constraint;
        let mut actual = UtilityMap::new();
        self.collect_itemsets(&search, |_| true, &mut actual);
        let node_count = query_context.get_metrics().nodes_visited;
        assert!(node_count <= max_node_count, "visited {node_count} nodes");
        assert!(actual.len() <= 5000, "emitted {} itemsets", actual.len());
        list_utilities(&actual)[..k].to_vec()
    }
}

/// Returns the utilities of `itemsets` in descending order.
fn list_utilities(itemsets: &UtilityMap) -> Vec<i128> {
    let mut utilities: Vec<i128> = itemsets.values().map(|measures| measures.utility).collect();
    utilities.sort_unstable_by(|left, right| right.cmp(left));
    utilities
}

fn build_length_constraint(lengths: Interval) -> Constraint {
    let expr = ConstraintExpr::InRange(PatternMetric::Length(PatternPart::Whole), lengths);
    Constraint::default().with_expr(expr)
}

#[test]
fn search_equals_brute_force_with_and_without_partitions() {
    for seed in 0..SEED_COUNT {
        let rng = &mut Rng::with_seed(seed);
        let mut case = UtilityTestCase::generate_random(rng);
        let constraint = case.generate_constraint(rng);
        let mut expected = case.compute_expected(&constraint);
        case.choose_threshold(&mut expected, rng);
        case.itemsets.with_random_search(rng, &constraint, |search| {
            let mut actual = UtilityMap::new();
            case.collect_itemsets(&search, |_| true, &mut actual);
            assert_eq!(actual, expected, "seed {seed}");

            actual.clear();
            for partitions in SearchPartitions::iter_singletons(2) {
                let mut search = search.with_constraint(&constraint);
                search.partitions = Some(&partitions);
                case.collect_itemsets(&search, |_| true, &mut actual);
            }
            assert_eq!(actual, expected, "seed {seed}, partitioned");
        });
    }
}

#[test]
fn top_k_equals_brute_force_if_the_sink_rejects_itemsets() {
    let filters: [fn(&[Item]) -> bool; 2] = [|_| true, |items| items.iter().sum::<Item>() % 5 == 0];
    for seed in 0..SEED_COUNT / 2 {
        let rng = &mut Rng::with_seed(seed);
        let case = UtilityTestCase::generate_random(rng);
        let constraint = case.generate_constraint(rng);
        let filter = filters[rng.usize(..2)];
        let spec = TopKSpec {
            is_complete: rng.bool(),
            ..TopKSpec::new(rng.usize(1..20), Objective::Utility)
        };
        let task_count = rng.usize(1..3);
        let mut expected = case.compute_expected(&constraint);
        expected.retain(|items, _| filter(items));

        let mut actual = UtilityMap::new();
        case.itemsets.with_random_search(rng, &constraint, |search| {
            // Each task has its own heap, and so its own thresholds.
            for partitions in SearchPartitions::iter_singletons(task_count) {
                let heap = TopKHeap::new(spec.clone());
                let mut search = search.with_constraint(&constraint);
                search.top_k = Some(&heap);
                search.partitions = (task_count > 1).then_some(&partitions);
                case.collect_itemsets(&search, filter, &mut actual);
            }
        });
        assert!(
            actual.iter().all(|(items, value)| expected.get(items) == Some(value)),
            "seed {seed}"
        );
        let expected_utilities = list_utilities(&expected);
        let kth_utility = expected_utilities.get(spec.k - 1).copied().unwrap_or(i128::MIN);
        let select_best = |mut utilities: Vec<i128>| {
            utilities.retain(|&utility| utility >= kth_utility);
            utilities.truncate(if spec.is_complete { spec.k } else { usize::MAX });
            utilities
        };
        assert_eq!(
            select_best(list_utilities(&actual)),
            select_best(expected_utilities),
            "seed {seed}"
        );
    }
}

#[test]
fn large_nodes_equal_brute_force() {
    let assert_equals_brute_force =
        |seed: u64, row_count: usize, length: usize, code_count: u32| {
            let rng = &mut Rng::with_seed(seed);
            // Low codes are more frequent, so that a threshold prunes some columns but not all.
            let lists = (0..row_count).map(|_| {
                let generate_item = |_| (rng.f64().powi(2) * f64::from(code_count)) as Item;
                (0..length).map(generate_item).collect::<BTreeSet<_>>()
            });
            let get_value = |row, item| (row as i128 * 7 + i128::from(item) * 13) % 20 - 4;
            let mut case = UtilityTestCase::from_baskets(lists.collect(), get_value);
            case.kind = [ItemsetKind::Frequent, ItemsetKind::Closed][seed as usize % 2];
            let constraint = Constraint::default();
            let all_itemsets = case.compute_expected(&constraint);
            let utilities = list_utilities(&all_itemsets);
            for rank in [3, 30, 300, utilities.len() - 1] {
                case.min_utility = utilities[rank.min(utilities.len() - 1)];
                let mut expected = all_itemsets.clone();
                expected.retain(|_, measures| measures.utility >= case.min_utility);
                case.itemsets.with_random_search(rng, &constraint, |search| {
                    let mut actual = UtilityMap::new();
                    case.collect_itemsets(&search, |_| true, &mut actual);
                    assert_eq!(actual, expected, "seed {seed}, {code_count} codes, rank {rank}");
                });
            }
        };
    for seed in 0..2 {
        assert_equals_brute_force(seed, 20, 10, 16);
        assert_equals_brute_force(seed, 200, 5, 58);
        assert_equals_brute_force(seed, 400, 4, 500);
        assert_equals_brute_force(seed, 9000, 2, 100);
    }
}

#[test]
fn top_k_of_long_baskets_visits_few_nodes() {
    // The baskets share 100 items. All of the first has the utility 200 * 300 + 100 * 199.
    let lists = [0..200, 100..300].into_iter().collect();
    let case = UtilityTestCase::from_baskets(lists, |row, item| [300 + i128::from(item), 1][row]);
    let expected = [0, 300, 301, 302].map(|loss| 79_900 - loss);
    assert_eq!(case.mine_top_k(4, &Constraint::default(), 500), expected);

    let constraint = build_length_constraint(Interval::at_least(4.0));
    assert_eq!(case.mine_top_k(4, &constraint, 5000), expected);

    // The shared items 199, 198 and 197 have the utilities 500, 499 and 498.
    let constraint = build_length_constraint(Interval::at_most(3.0));
    assert_eq!(case.mine_top_k(4, &constraint, 5000), [1497, 1496, 1495, 1495]);
}

#[test]
fn few_long_rows_equal_brute_force() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        // The long rows share low codes, and their other items are too many for a dense layout.
        // With 90 rows, the rows are enumerated below the root.
        let row_count = [14, 14, 90][seed as usize % 3];
        let lists = (0..row_count).map(|row| {
            let mut generate_item = |index| rng.u32(..if index < 4 { 7 } else { 500 });
            (0..if row < 14 { 9 } else { 2 }).map(&mut generate_item).collect::<BTreeSet<_>>()
        });
        let min_value = [1, -4, -15][seed as usize / 3 % 3];
        let get_value = |row, item| (row as i128 * 7 + i128::from(item) * 13) % 20 + min_value;
        let mut case = UtilityTestCase::from_baskets(lists.collect(), get_value);
        case.kind = [ItemsetKind::Frequent, ItemsetKind::Closed][rng.usize(..2)];
        let constraint = build_length_constraint(Interval::at_least(f64::from(rng.u8(..4))));
        let mut expected = case.compute_expected(&constraint);
        case.choose_threshold(&mut expected, rng);
        case.itemsets.with_random_search(rng, &constraint, |search| {
            let mut actual = UtilityMap::new();
            case.collect_itemsets(&search, |_| true, &mut actual);
            assert_eq!(actual, expected, "seed {seed}");
        });
    }
}

#[test]
fn top_k_of_overlapping_long_baskets_enumerates_rows() {
    // Two baskets share about a third of their items, so the best itemset is a whole basket.
    let rng = &mut Rng::with_seed(1);
    let lists: FlatLists =
        (0..12).map(|_| (0..600).filter(|_| rng.u8(..3) == 0).collect::<Vec<_>>()).collect();
    let max_length = lists.iter().map(<[Item]>::len).max().unwrap() as i128;
    let case = UtilityTestCase::from_baskets(lists, |_, _| 1);
    let constraint = build_length_constraint(Interval::at_least(2.0));
    assert_eq!(case.mine_top_k(1, &constraint, 1000), [max_length]);
}

#[test]
fn top_k_prunes_ties_and_negative_subtrees() {
    let lists: FlatLists = [0..100, 50..150].into_iter().collect();
    let case = UtilityTestCase::from_baskets(lists.clone(), |_, _| 0);
    assert_eq!(case.mine_top_k(5, &Constraint::default(), 500), [0; 5]);

    let case = UtilityTestCase::from_baskets(lists, |_, item| -1 - i128::from(item));
    assert_eq!(case.mine_top_k(4, &Constraint::default(), 500), [-1, -2, -3, -3]);
}

#[test]
fn tie_breakers_prune_the_subsets_of_zero_valued_items() {
    let by_length = |descending| TieBreaker::Length { descending };
    let by_items = |descending| TieBreaker::Items { descending };
    for item_count in [11, 40, 90] {
        // Item 5 alone has a value, so all itemsets with it are tied.
        let lists = std::iter::once(0..item_count).collect();
        let case = UtilityTestCase::from_baskets(lists, |_, item| i128::from(item == 5));
        let last = item_count - 1;
        let cases: [(_, [Vec<Item>; 2]); 4] = [
            (vec![by_items(false)], [(0..6).collect(), (0..7).collect()]),
            (vec![by_items(true)], [vec![5, last], vec![5, last - 1, last]]),
            (vec![by_length(false), by_items(false)], [vec![5], vec![0, 5]]),
            (vec![by_length(true), by_items(false)], [(0..=last).collect(), (0..last).collect()]),
        ];
        for (tie_breakers, expected) in cases {
            let heap =
                TopKHeap::new(TopKSpec { tie_breakers, ..TopKSpec::new(2, Objective::Utility) });
            let query_context = QueryContext::default();
            let mut search = SearchContext::new(&query_context, 1, 1);
            search.top_k = Some(&heap);
            let mut actual = UtilityMap::new();
            case.collect_itemsets(&search, |_| true, &mut actual);
            assert!(expected.iter().all(|items| actual.contains_key(items)), "{:?}", heap.spec);
        }
    }
}

#[test]
fn top_k_is_exact_if_a_return_cancels_the_best_basket() {
    let lists = [0..6, 0..6, 6..8].into_iter().collect();
    let case = UtilityTestCase::from_baskets(lists, |row, _| [100, -100, 1][row]);
    assert_eq!(case.mine_top_k(3, &Constraint::default(), 500), [2, 1, 1]);
}

#[test]
fn index_equals_brute_force() {
    for seed in 0..30 {
        let case = UtilityTestCase::generate_random(&mut Rng::with_seed(seed));
        let query_context = QueryContext::default();
        let index =
            UtilityIndex::new(case.as_input(), case.itemsets.min_count, &query_context).unwrap();
        let cache = &mut IntersectionCache::default();
        for (items, measures) in case.compute_expected(&Constraint::default()) {
            assert_eq!(index.compute_utility(&items, cache), measures.utility, "seed {seed}");
        }
    }
}

#[test]
fn sums_at_the_limits_of_each_integer_type_are_exact() {
    for limit in [i32::MAX.into(), i64::MAX.into(), i128::MAX] {
        for sign in [1, -1] {
            let lists = [0..2, 1..2].into_iter().collect();
            let get_value = |row, item| sign * if (row, item) == (0, 1) { limit - 3 } else { 1 };
            let case = UtilityTestCase::from_baskets(lists, get_value);
            let mut expected = [1, limit - 2, limit - 2].map(|utility| sign * utility);
            expected.sort_unstable_by(|left, right| right.cmp(left));
            assert_eq!(case.mine_top_k(3, &Constraint::default(), 10), expected);
        }
    }

    let case =
        UtilityTestCase::from_baskets([0..2, 0..1].into_iter().collect(), |_, _| i128::MAX / 2);
    let result = case.mine(&SearchContext::new(&QueryContext::default(), 2, 1), &|_| Ok(()));
    assert!(matches!(result, Err(SearchError::LimitExceeded(_))), "got {result:?}");
}

#[test]
fn exponential_output_streams_and_can_be_cancelled() {
    let case = UtilityTestCase::from_baskets([0..100, 50..150].into_iter().collect(), |_, _| 1);
    let query_context = QueryContext::default();
    let cancel_query = |_| {
        query_context.cancel();
        Ok(())
    };
    let result = case.mine(&SearchContext::new(&query_context, 2, 1), &cancel_query);
    assert_eq!(result, Err(SearchError::Cancelled));
}

#[test]
fn rejected_reservation_is_an_error_and_all_memory_is_released() {
    let lists = (0..200).map(|row| [row, row + 1, row + 2]).collect();
    let case = UtilityTestCase::from_baskets(lists, |_, _| 1);
    let mut results = Vec::new();
    for limit in (0..40).map(|step| step * step * 200) {
        let pool = Arc::new(BoundedMemoryPool(AtomicUsize::new(limit)));
        let query_context = QueryContext::new(pool.clone(), 1, Level::new());
        results.push(case.mine(&SearchContext::new(&query_context, 200, 1), &|_| Ok(())));
        assert_eq!(pool.0.load(Ordering::Relaxed), limit);
    }
    assert!(matches!(results[5], Err(SearchError::OutOfMemory(_))), "got {:?}", results[5]);
    assert_eq!(results.last(), Some(&Ok(())));
}
