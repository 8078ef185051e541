use fastrand::Rng;

use super::with_reduced_baskets;
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::testing::{ItemsetTestCase, collect_itemsets};
use crate::itemset::{AUTO, ItemOutputMap, ItemsetKind, ItemsetTask};
use crate::primitives::FlatLists;
use crate::search::{QueryContext, SearchContext};

const CODE_COUNT: Item = 80;

/// Random baskets, some of which contain most of one of three itemsets.
fn generate_sparse_case(rng: &mut Rng) -> ItemsetTestCase {
    let itemsets = [(); 3].map(|()| rng.choose_multiple(0..CODE_COUNT, 5));
    let generate_basket = |_| {
        let mut items = itemsets.get(rng.usize(..20)).cloned().unwrap_or_default();
        items.retain(|_| rng.u8(..8) > 0);
        let random_count = rng.usize(..8 - items.len());
        items.extend(rng.choose_multiple(0..CODE_COUNT, random_count));
        items.sort_unstable();
        items.dedup();
        rng.shuffle(&mut items);
        items
    };
    let mut case = ItemsetTestCase {
        lists: (0..150).map(generate_basket).collect(),
        weights: None,
        code_count: CODE_COUNT as usize,
        min_count: rng.u64(2..5),
        item_conflicts: None,
    };
    match rng.u8(..4) {
        0 => case.add_contrast_weights(rng),
        1 => {
            // Large weights make the base of the counts reach its maximum.
            case.weights = Some((0..150).map(|_| rng.u64(..3) << 40).collect());
            case.min_count <<= 40;
        }
        _ => {}
    }
    case.maybe_add_conflicts(rng);
    case
}

/// A bound that takes about four items to reach: a length, or a sum with a limit of either sign.
fn generate_monotone_bound(rng: &mut Rng, constraint: &mut Constraint) -> ConstraintExpr {
    let sign = if rng.bool() { 1.0 } else { -1.0 };
    let values = (0..CODE_COUNT).map(|_| sign * f64::from(rng.i32(-2..=9)));
    let sum = PatternMetric::Sum(PatternPart::Whole, constraint.add_item_values(values));
    let limit = f64::from(rng.u8(14..22));
    if rng.u8(..3) == 0 {
        let length = Interval::at_least(f64::from(rng.u8(4..=5)));
        ConstraintExpr::InRange(PatternMetric::Length(PatternPart::Whole), length)
    } else if sign > 0.0 {
        ConstraintExpr::InRange(sum, Interval::at_least(limit))
    } else {
        ConstraintExpr::InRange(sum, Interval::at_most(-limit))
    }
}

/// The number of item occurrences that remain after the reduction.
fn count_reduced_values(task: &ItemsetTask, search: &SearchContext) -> usize {
    let mut value_count = 0;
    let record_count = |task: &ItemsetTask| {
        value_count = task.baskets.values().len();
        Ok(())
    };
    with_reduced_baskets(task, search, record_count).unwrap();
    value_count
}

#[test]
fn search_of_reduced_baskets_equals_brute_force() {
    let mut projected_case_count = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let case = generate_sparse_case(rng);
        let mut constraint = match rng.u8(..3) {
            0 => case.generate_constraint(rng, &[PatternPart::Whole]),
            _ => Constraint::default(),
        };
        let bound = generate_monotone_bound(rng, &mut constraint);
        constraint.add_conjunct(bound);

        let kind = AUTO.kinds[seed as usize % 3];
        let mut expected = case.compute_expected(kind);
        expected.retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));
        let task = ItemsetTask::new(kind, case.as_baskets(), ItemOutputMap::default());
        case.with_random_search(rng, &constraint, |mut search| {
            assert_eq!(collect_itemsets(&AUTO, &task, &search), expected, "seed {seed}");

            // A limit disables the reduction of the projections.
            let value_count = count_reduced_values(&task, &search);
            search.limit = Some(1);
            let is_projected = value_count < count_reduced_values(&task, &search);
            projected_case_count += usize::from(is_projected && !expected.is_empty());
        });
    }
    assert!(
        projected_case_count >= 20,
        "expected at least 20 results from reduced projections, got {projected_case_count}"
    );
}

#[test]
fn itemset_whose_rounded_sum_equals_the_limit_keeps_its_baskets() {
    let mut constraint = Constraint::default();
    let sum = PatternMetric::Sum(PatternPart::Whole, constraint.add_item_values([0.1, 0.2, 0.4]));
    constraint.add_conjunct(ConstraintExpr::InRange(sum, Interval::at_least(0.1 + 0.2 + 0.4)));
    let lists: FlatLists = [vec![0, 1, 2], vec![0, 1], vec![1, 2]].into_iter().collect();
    let case =
        ItemsetTestCase { lists, weights: None, code_count: 3, min_count: 1, item_conflicts: None };

    let task = ItemsetTask::new(ItemsetKind::Frequent, case.as_baskets(), ItemOutputMap::default());
    let query_context = QueryContext::default();
    let search = SearchContext::new(&query_context, 3, 1).with_constraint(&constraint);
    assert_eq!(count_reduced_values(&task, &search), 3);
}
