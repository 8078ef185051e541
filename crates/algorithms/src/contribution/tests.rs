//! Compares contribution analysis with brute force.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;

use super::{ContributionBatch, ContributionInput, SegmentSums, SideSums, mine_contributions};
use crate::Item;
use crate::constraint::{Constraint, PatternPart};
use crate::itemset::ItemsetKind;
use crate::itemset::testing::ItemsetTestCase;
use crate::search::Direction::{Maximize, Minimize};
use crate::search::{
    Objective, ObjectiveBound, ObjectiveValue, PatternBatch, QueryContext, SearchContext,
    SearchPartitions, TopKHeap, TopKSpec,
};

const OBJECTIVES: [Objective; 3] = [
    Objective::Contribution(Maximize),
    Objective::Contribution(Minimize),
    Objective::AbsoluteContribution,
];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Segment {
    count: u64,
    sums: SegmentSums,
}

impl Segment {
    /// The value of `objective`, negated if it is minimized.
    fn compute_score(self, objective: Objective) -> i128 {
        let net_change = self.sums.metric.target - self.sums.metric.other;
        match objective {
            Objective::Contribution(Maximize) => net_change,
            Objective::Contribution(Minimize) => -net_change,
            _ => net_change.abs(),
        }
    }
}

type SegmentMap = BTreeMap<Vec<Item>, Segment>;

struct ContributionTestCase {
    baskets: ItemsetTestCase,
    is_target: Vec<bool>,
    metric_values: Vec<i128>,
    per_values: Vec<i128>,
}

impl ContributionTestCase {
    fn generate_random(rng: &mut Rng) -> Self {
        let mut baskets = ItemsetTestCase::generate_random(rng);
        while baskets.lists.len() > 400 {
            baskets = ItemsetTestCase::generate_random(rng);
        }
        baskets.maybe_add_conflicts(rng);
        if rng.bool() {
            baskets.min_count = 1;
        }

        let max_bit_count = [1, 4, 40][rng.usize(..3)];
        let mut generate_values = || {
            let generate_value = |(_, weight): (&[Item], u64)| {
                let max_value = 1 << rng.u32(..max_bit_count);
                if weight == 0 { 0 } else { rng.i128(-max_value / 4..=max_value) }
            };
            baskets.as_baskets().iter().map(generate_value).collect()
        };
        let metric_values = generate_values();
        let per_values = generate_values();
        let target_probability = rng.f64();
        let is_target = (0..baskets.lists.len()).map(|_| rng.f64() < target_probability).collect();
        Self { baskets, is_target, metric_values, per_values }
    }

    fn compute_segments(&self, constraint: &Constraint) -> SegmentMap {
        let sum_values = |items: &[Item], values: &[i128]| {
            let sum_side = |is_target| {
                let has_items =
                    |&row: &usize| items.iter().all(|item| self.baskets.lists[row].contains(item));
                let rows = (0..values.len()).filter(|&row| self.is_target[row] == is_target);
                rows.filter(has_items).map(|row| values[row]).sum()
            };
            SideSums { target: sum_side(true), other: sum_side(false) }
        };
        let mut itemsets = self.baskets.compute_expected(ItemsetKind::Closed);
        itemsets.retain(|items, count| {
            self.baskets.satisfies_constraint(constraint, *count, |_| items)
        });
        let measure_itemset = |(items, count): (Vec<Item>, u64)| {
            let metric = sum_values(&items, &self.metric_values);
            let per = sum_values(&items, &self.per_values);
            (items, Segment { count, sums: SegmentSums { metric, per } })
        };
        itemsets.into_iter().map(measure_itemset).collect()
    }

    /// Mines the segments, and inserts them into the heap of a top-k as the execution layer does.
    fn mine_segments(&self, search: &SearchContext) -> SegmentMap {
        let input = ContributionInput {
            baskets: self.baskets.as_baskets(),
            is_target: &self.is_target,
            metric_values: &self.metric_values,
            per_values: Some(&self.per_values),
            to_objective_value: &|sum| ObjectiveValue::Integer(sum as i64),
        };
        let segments = Mutex::new(SegmentMap::new());
        let sink = |batch: ContributionBatch| {
            for (row, (items, count)) in batch.itemsets.iter().enumerate() {
                let segment = Segment { count, sums: batch.sums[row] };
                let previous = segments.lock().unwrap().insert(items.to_vec(), segment);
                assert_eq!(previous, None, "duplicate segment {items:?}");
                if let Some(heap) = search.top_k {
                    let value = batch.evaluate_objective(row, heap.spec.objective, 0);
                    heap.try_insert(heap.spec.compute_sort_key(value, |_| 0, |_| []));
                }
            }
            Ok(())
        };
        mine_contributions(&input, search, &sink).unwrap();
        segments.into_inner().unwrap()
    }
}

fn generate_constraint(case: &ContributionTestCase, rng: &mut Rng) -> Constraint {
    match rng.bool() {
        true => case.baskets.generate_constraint(rng, &[PatternPart::Whole]),
        false => Constraint::default(),
    }
}

fn list_best_scores(segments: &SegmentMap, objective: Objective, k: usize) -> Vec<i128> {
    let mut scores: Vec<_> =
        segments.values().map(|segment| segment.compute_score(objective)).collect();
    scores.sort_unstable();
    scores.into_iter().rev().take(k).collect()
}

#[test]
fn bounded_segments_equal_brute_force() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let case = ContributionTestCase::generate_random(rng);
        let constraint = generate_constraint(&case, rng);
        let mut expected = case.compute_segments(&constraint);
        let mut bounds = Vec::new();
        for _ in 0..rng.usize(..3) {
            let objective = OBJECTIVES[rng.usize(..3)];
            let min_score =
                rng.choice(expected.values()).map_or(1, |segment| segment.compute_score(objective));
            expected.retain(|_, segment| segment.compute_score(objective) >= min_score);
            let sign = if objective.direction() == Maximize { 1 } else { -1 };
            bounds.push(ObjectiveBound { objective, number: (sign * min_score) as f64 });
        }

        let partitions: Vec<_> = SearchPartitions::iter_singletons(rng.usize(1..4)).collect();
        let mut actual = Vec::new();
        for partition in &partitions {
            case.baskets.with_random_search(rng, &constraint, |search| {
                let mut search = search.with_constraint(&constraint);
                search.objective_bounds = &bounds;
                search.partitions = (partitions.len() > 1).then_some(partition);
                actual.extend(case.mine_segments(&search));
            });
        }
        actual.sort_by(|(left, _), (right, _)| left.cmp(right));
        assert_eq!(actual, Vec::from_iter(expected), "seed {seed}, bounds {bounds:?}");
    }
}

#[test]
fn top_k_segments_equal_brute_force() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let case = ContributionTestCase::generate_random(rng);
        let constraint = generate_constraint(&case, rng);
        let expected = case.compute_segments(&constraint);
        let objective = OBJECTIVES[rng.usize(..3)];
        let k = [1, 3, 30][rng.usize(..3)];
        let heap = TopKHeap::new(TopKSpec::new(k, objective));
        case.baskets.with_random_search(rng, &constraint, |search| {
            let mut search = search.with_constraint(&constraint);
            search.top_k = Some(&heap);
            let actual = case.mine_segments(&search);
            for (items, segment) in &actual {
                assert_eq!(Some(segment), expected.get(items), "seed {seed}, items {items:?}");
            }
            assert_eq!(
                list_best_scores(&actual, objective, k),
                list_best_scores(&expected, objective, k),
                "seed {seed}, objective {objective:?}"
            );
        });
    }
}

#[test]
fn top_k_prunes_the_segments_whose_changes_cancel() {
    // Each pair of baskets lacks one item, so all 2^40 itemsets are closed. Only one more basket,
    // with the first two items, changes the metric.
    const ITEM_COUNT: Item = 40;
    let omit_item = |row| (0..ITEM_COUNT).filter(|&item| item != row / 2).collect();
    let lists = (0..2 * ITEM_COUNT).map(omit_item).chain([vec![0, 1]]).collect();
    let row_count = 2 * ITEM_COUNT as usize + 1;
    let case = ContributionTestCase {
        baskets: ItemsetTestCase {
            lists,
            weights: None,
            code_count: ITEM_COUNT as usize,
            min_count: 1,
            item_conflicts: None,
        },
        is_target: (0..row_count).map(|row| row % 2 == 0).collect(),
        metric_values: vec![7; row_count],
        per_values: vec![0; row_count],
    };
    let query_context = QueryContext::default();
    let heap = TopKHeap::new(TopKSpec::new(3, Objective::AbsoluteContribution));
    let mut search = SearchContext::new(&query_context, row_count as u64, 1);
    search.top_k = Some(&heap);
    let actual: Vec<_> = case.mine_segments(&search).into_keys().collect();
    assert_eq!(actual, [vec![0], vec![0, 1], vec![1]]);
}
