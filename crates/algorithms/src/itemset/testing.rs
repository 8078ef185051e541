//! Random test cases and constraints, with expected results computed by brute force.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::{
    AUTO, Baskets, ItemConflicts, ItemOutputMap, ItemsetAlgorithm, ItemsetBatch, ItemsetKind,
    ItemsetTask,
};
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::primitives::{FlatLists, simd};
use crate::search::{BatchLimits, QueryContext, SearchContext, UnboundedMemoryPool};

/// The count of each itemset, keyed by its ascending items.
pub type ItemsetMap = BTreeMap<Vec<Item>, u64>;

/// The dimensions of a random test case.
pub struct CaseShape {
    pub row_count: usize,
    pub code_count: usize,
    /// The mean probability that a basket contains an item.
    pub density: f64,
}

/// The owned input of one itemset search.
#[derive(Debug)]
pub struct ItemsetTestCase {
    pub lists: FlatLists,
    pub weights: Option<Vec<u64>>,
    pub code_count: usize,
    pub min_count: u64,
    pub item_conflicts: Option<ItemConflicts>,
}

impl ItemsetTestCase {
    /// Chooses sizes and densities that cover every database layout, with few enough itemsets for
    /// brute force.
    pub fn generate_random(rng: &mut Rng) -> Self {
        let CaseShape { row_count, code_count, density } = match rng.u8(0..8) {
            0 => CaseShape {
                row_count: rng.usize(600..3000),
                code_count: rng.usize(4..9),
                density: 0.3 + 0.6 * rng.f64(),
            },
            1 => CaseShape {
                row_count: rng.usize(100..600),
                code_count: rng.usize(80..200),
                density: 0.02,
            },
            2 => CaseShape {
                row_count: rng.usize(65..300),
                code_count: rng.usize(4..10),
                density: rng.f64(),
            },
            3 => CaseShape { row_count: rng.usize(0..4), code_count: 500, density: 0.008 },
            _ => CaseShape {
                row_count: rng.usize(0..40),
                code_count: rng.usize(1..10),
                density: rng.f64(),
            },
        };

        let item_probabilities: Vec<f64> =
            (0..code_count).map(|_| density * (0.4 + 1.2 * rng.f64())).collect();
        let mut lists = FlatLists::default();
        for _ in 0..row_count {
            let mut items: Vec<Item> = (0..code_count as Item).collect();
            items.retain(|&item| rng.f64() < item_probabilities[item as usize]);
            // Item 0 implies item 1, so that some itemsets are not closed.
            if items.starts_with(&[0]) && code_count > 1 && !items.contains(&1) {
                items.push(1);
            }
            rng.shuffle(&mut items);
            lists.push(items.into_iter().take(9));
        }

        let max_weight = [0, 0, 3, 1 << 40][rng.usize(0..4)];
        let weights =
            (max_weight > 0).then(|| (0..row_count).map(|_| rng.u64(0..=max_weight)).collect());
        let mut case = Self { lists, weights, code_count, min_count: 1, item_conflicts: None };
        if max_weight == 0 && rng.bool() {
            case.add_contrast_weights(rng);
        }
        case.min_count +=
            (case.as_baskets().total_weight() as f64 * density * rng.f64().powi(3)) as u64;
        case
    }

    /// Assigns the packed weights of a contrast, with either of the two counts in the high bits.
    pub fn add_contrast_weights(&mut self, rng: &mut Rng) {
        let primary_weight = (self.lists.len() as u64 + 1).next_power_of_two();
        let other_weight = if rng.bool() { 1 } else { primary_weight + 1 };
        let generate_weight = |_| if rng.u8(0..5) == 0 { other_weight } else { primary_weight };
        self.weights = Some((0..self.lists.len()).map(generate_weight).collect());
        self.min_count = self.min_count * primary_weight + rng.u64(0..2);
    }

    /// Adds random item conflicts with probability 1/3.
    pub fn maybe_add_conflicts(&mut self, rng: &mut Rng) {
        let generate_interval = |_| {
            let start = rng.u32(..2 * self.code_count as u32);
            start..start + rng.u32(1..5)
        };
        let intervals = (0..self.code_count).map(generate_interval).collect();
        self.item_conflicts = (rng.u8(..3) == 0).then_some(ItemConflicts { intervals });
    }

    pub fn as_baskets(&self) -> Baskets<'_> {
        let mut baskets = Baskets::new(&self.lists, self.weights.as_deref(), self.code_count);
        baskets.item_conflicts = self.item_conflicts.as_ref();
        baskets
    }

    /// Computes the frequent itemsets by counting every subset of every basket.
    pub fn compute_frequent(&self) -> ItemsetMap {
        let mut baskets = ItemsetMap::new();
        for (items, weight) in self.as_baskets().iter() {
            let mut items = items.to_vec();
            items.sort_unstable();
            *baskets.entry(items).or_default() += weight;
        }

        let mut counts = ItemsetMap::new();
        for (items, weight) in baskets {
            for subset_mask in 1..1u32 << items.len() {
                *counts.entry(select_subset(&items, subset_mask)).or_default() += weight;
            }
        }

        let has_conflict = |items: &[Item]| {
            self.item_conflicts
                .iter()
                .any(|conflicts| conflicts.has_conflicting_pair(items.iter().copied()))
        };
        counts.retain(|items, count| *count >= self.min_count && !has_conflict(items));
        counts
    }

    /// Computes the itemsets of `kind` by applying its definition to the frequent itemsets.
    pub fn compute_expected(&self, kind: ItemsetKind) -> ItemsetMap {
        let frequent = self.compute_frequent();
        let mut expected = frequent.clone();
        for (items, count) in frequent.iter().filter(|_| kind != ItemsetKind::Frequent) {
            for skipped_index in 0..items.len() {
                let subset = select_subset(items, !(1 << skipped_index));
                if kind == ItemsetKind::Maximal || frequent.get(&subset) == Some(count) {
                    expected.remove(&subset);
                }
            }
        }
        expected
    }

    /// Generates an expression tree over small integers, whose floating-point sums are exact in any
    /// order.
    pub fn generate_constraint(&self, rng: &mut Rng, parts: &[PatternPart]) -> Constraint {
        let mut constraint = Constraint::default();
        constraint.expr = self.generate_expr(rng, parts, &mut constraint, 2);
        constraint
    }

    fn generate_expr(
        &self,
        rng: &mut Rng,
        parts: &[PatternPart],
        constraint: &mut Constraint,
        depth: u8,
    ) -> ConstraintExpr {
        if depth > 0 && rng.bool() {
            let operands = [(); 2].map(|()| self.generate_expr(rng, parts, constraint, depth - 1));
            return if rng.u8(0..3) == 0 {
                ConstraintExpr::from_disjuncts(operands)
            } else {
                ConstraintExpr::from_conjuncts(operands)
            };
        }

        let part = parts[rng.usize(0..parts.len())];
        let (min_value, max_value) = [(0, 1), (0, 1), (0, 5), (-4, 4)][rng.usize(0..4)];
        let values_id = constraint.add_item_values(
            (0..self.code_count).map(|_| f64::from(rng.i32(min_value..=max_value))),
        );
        let (metric, bound) = match rng.u8(0..8) {
            0 => (PatternMetric::Count, (self.min_count * rng.u64(1..4)) as f64),
            1 => (PatternMetric::Support, rng.f64() / 2.0),
            2 | 3 => (PatternMetric::Length(part), f64::from(rng.u8(1..5))),
            4 => (PatternMetric::Range(part, values_id), f64::from(rng.i32(0..=max_value))),
            _ => {
                (PatternMetric::Sum(part, values_id), f64::from(rng.i32(min_value..=2 * max_value)))
            }
        };
        let accepted_intervals = [
            Interval::at_least(bound),
            Interval::at_most(bound),
            Interval::new(bound, bound + 1.0),
        ];
        ConstraintExpr::InRange(metric, accepted_intervals[rng.usize(0..5) / 2])
    }

    /// Evaluates `constraint` on one pattern, without bounds or pruning.
    pub fn satisfies_constraint<'a>(
        &self,
        constraint: &Constraint,
        count: u64,
        get_items: impl Fn(PatternPart) -> &'a [Item],
    ) -> bool {
        let iter_values = |part, values_id| {
            get_items(part)
                .iter()
                .map(move |&item| constraint.item_values(values_id)[item as usize])
        };
        let compute_metric = |metric| match metric {
            PatternMetric::Count => count as f64,
            PatternMetric::Support => count as f64 / self.as_baskets().total_weight() as f64,
            PatternMetric::Length(part) => get_items(part).len() as f64,
            PatternMetric::Sum(part, values_id) => iter_values(part, values_id).sum(),
            PatternMetric::Range(part, values_id) => {
                iter_values(part, values_id).fold(f64::MIN, f64::max)
                    - iter_values(part, values_id).fold(f64::MAX, f64::min)
            }
            PatternMetric::Measure(_) | PatternMetric::Improvement => {
                unreachable!("generate_expr creates no PatternMetric::Measure")
            }
        };
        constraint
            .evaluate_bounds(|metric| Interval::from_point(compute_metric(metric)))
            .is_possible()
    }

    /// Calls `callback` with a search context whose SIMD level, thread count and batch size are
    /// random.
    pub fn with_random_search(
        &self,
        rng: &mut Rng,
        constraint: &Constraint,
        callback: impl FnOnce(SearchContext),
    ) {
        let simd_level = rng
            .choice(simd::detect_simd_levels())
            .expect("the scalar SIMD level is always available")
            .1;
        let query_context =
            QueryContext::new(Arc::new(UnboundedMemoryPool), rng.usize(1..4), simd_level);
        let mut search =
            SearchContext::new(&query_context, self.as_baskets().total_weight(), self.min_count);
        search.constraint = constraint;
        search.batch_limits =
            BatchLimits { max_patterns: rng.usize(1..100), ..search.batch_limits };
        callback(search);
    }
}

/// The `items` whose positions are set in `subset_mask`.
pub fn select_subset(items: &[Item], subset_mask: u32) -> Vec<Item> {
    (0..items.len())
        .filter(|position| subset_mask >> position & 1 == 1)
        .map(|position| items[position])
        .collect()
}

/// Runs `algorithm` and collects its itemsets. Panics if an itemset is emitted twice.
pub fn collect_itemsets(
    algorithm: &ItemsetAlgorithm,
    task: &ItemsetTask,
    search: &SearchContext,
) -> ItemsetMap {
    let actual = Mutex::new(ItemsetMap::new());
    let sink = |batch: ItemsetBatch| {
        for (items, count) in batch.iter() {
            let previous_count = actual.lock().unwrap().insert(items.to_vec(), count);
            assert_eq!(previous_count, None, "duplicate itemset {items:?}");
        }
        Ok(())
    };
    (algorithm.mine)(task, search, &sink).unwrap();
    actual.into_inner().unwrap()
}

/// Checks every kind of itemset, with and without a random constraint.
pub fn assert_auto_equals_brute_force(case: &ItemsetTestCase, rng: &mut Rng, seed: u64) {
    for &kind in AUTO.kinds {
        let unconstrained = case.compute_expected(kind);
        for constraint in
            [Constraint::default(), case.generate_constraint(rng, &[PatternPart::Whole])]
        {
            let mut expected = unconstrained.clone();
            expected
                .retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));
            let task = ItemsetTask::new(kind, case.as_baskets(), ItemOutputMap::default());
            case.with_random_search(rng, &constraint, |search| {
                let actual = collect_itemsets(&AUTO, &task, &search);
                assert_eq!(
                    actual, expected,
                    "seed {seed}, kind {kind:?}, constraint {:?}",
                    constraint.expr
                );
            });
        }
    }
}
