//! Tests on tables with far more items than baskets. The expected results are computed by
//! intersecting tidsets, because there are too many subsets for brute force.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::Item;
use crate::constraint::{Constraint, PatternPart};
use crate::itemset::testing::{
    CaseShape, ItemsetMap, ItemsetTestCase, collect_itemsets, select_subset,
};
use crate::itemset::{ALGORITHMS, ItemOutputMap, ItemsetKind, ItemsetTask};
use crate::primitives::FlatLists;

/// Generates few baskets with a low `min_count`, or more baskets with a `min_count` that few pairs
/// reach.
fn generate_wide_case(rng: &mut Rng) -> ItemsetTestCase {
    let (shape, min_count) = match rng.u8(0..8) {
        0 => (CaseShape { row_count: rng.usize(130..150), code_count: 170, density: 0.48 }, 54),
        1 => (CaseShape { row_count: rng.usize(65..75), code_count: 700, density: 0.08 }, 5),
        2 | 3 => {
            let row_count = rng.usize(20..40);
            (CaseShape { row_count, code_count: rng.usize(50..120), density: 0.2 }, 5)
        }
        _ => {
            let row_count = rng.usize(1..10);
            let code_count = rng.usize(10..150);
            (CaseShape { row_count, code_count, density: rng.f64() }, rng.u64(1..5))
        }
    };
    let CaseShape { row_count, code_count, density } = shape;

    let mut lists = FlatLists::default();
    for _ in 0..row_count {
        let mut has_item: Vec<bool> = (0..code_count).map(|_| rng.f64() < density).collect();
        // Correlate some items, so that some itemsets are long and some are not closed.
        has_item[1] = has_item[0];
        has_item[3] |= has_item[2];
        has_item[code_count - 1] = has_item[2];
        lists.push((0..code_count as Item).filter(|&item| has_item[item as usize]));
    }

    let weights =
        (row_count < 10 && rng.bool()).then(|| (0..row_count).map(|_| rng.u64(0..3)).collect());
    let mut case = ItemsetTestCase { lists, weights, code_count, min_count, item_conflicts: None };
    if case.weights.is_none() && rng.bool() {
        case.add_contrast_weights(rng);
    }
    case
}

/// Enumerates the intersections of item tidsets. Each yields one closed itemset: the items that all
/// its baskets contain.
fn compute_closed(case: &ItemsetTestCase) -> ItemsetMap {
    let mut item_tidsets = vec![[0u128; 2]; case.code_count];
    let baskets = case.as_baskets().iter().enumerate();
    for (row, (items, _)) in baskets.filter(|&(_, (_, weight))| weight > 0) {
        items.iter().for_each(|&item| item_tidsets[item as usize][row / 128] |= 1 << (row % 128));
    }
    let compute_weight = |tidset: [u128; 2]| match &case.weights {
        Some(weights) => {
            let get_row_bit = |row: usize| (tidset[row / 128] >> (row % 128) & 1) as u64;
            weights.iter().enumerate().map(|(row, weight)| weight * get_row_bit(row)).sum()
        }
        None => u64::from(tidset[0].count_ones() + tidset[1].count_ones()),
    };

    let mut visited = BTreeSet::new();
    let mut pending = item_tidsets.clone();
    let mut itemsets = ItemsetMap::new();
    while let Some(tidset) = pending.pop() {
        if compute_weight(tidset) < case.min_count || !visited.insert(tidset) {
            continue;
        }
        let mut items = Vec::new();
        for (item_tidset, item) in item_tidsets.iter().zip(0..) {
            let intersection = [tidset[0] & item_tidset[0], tidset[1] & item_tidset[1]];
            if intersection == tidset {
                items.push(item);
            } else if compute_weight(intersection) >= case.min_count {
                pending.push(intersection);
            }
        }
        itemsets.insert(items, compute_weight(tidset));
    }
    itemsets
}

/// Derives the itemsets of `kind` from `closed`. If a closed itemset has more than 8 items, returns
/// `None` for frequent itemsets, and for maximal itemsets if `closed` has 600 or more entries.
fn derive_expected(closed: &ItemsetMap, kind: ItemsetKind) -> Option<ItemsetMap> {
    let mut itemsets = closed.clone();
    if kind == ItemsetKind::Closed {
        return Some(itemsets);
    }
    if closed.keys().any(|items| items.len() > 8) {
        let is_subset = |items: &Vec<Item>, other: &Vec<Item>| {
            items.len() < other.len() && items.iter().all(|item| other.binary_search(item).is_ok())
        };
        return (kind == ItemsetKind::Maximal && closed.len() < 600).then(|| {
            itemsets.retain(|items, _| !closed.keys().any(|other| is_subset(items, other)));
            itemsets
        });
    }

    for (items, &count) in closed {
        for subset in (1..(1 << items.len()) - 1).map(|subset| select_subset(items, subset)) {
            if kind == ItemsetKind::Maximal {
                itemsets.remove(&subset);
            } else {
                itemsets
                    .entry(subset)
                    .and_modify(|known_count| *known_count = count.max(*known_count))
                    .or_insert(count);
            }
        }
    }
    Some(itemsets)
}

/// Runs the named algorithms on the random cases that have at most `max_basket_count` baskets.
fn assert_algorithms_match_reference(
    algorithm_names: &[&str],
    seed_count: u64,
    max_basket_count: usize,
) {
    for seed in 0..seed_count {
        let rng = &mut Rng::with_seed(seed);
        let case = generate_wide_case(rng);
        if case.lists.len() > max_basket_count {
            continue;
        }
        let closed = compute_closed(&case);
        for algorithm in
            ALGORITHMS.iter().filter(|algorithm| algorithm_names.contains(&algorithm.name))
        {
            for &kind in algorithm.kinds {
                let Some(unconstrained) = derive_expected(&closed, kind) else { continue };
                for constraint in
                    [Constraint::default(), case.generate_constraint(rng, &[PatternPart::Whole])]
                {
                    let mut expected = unconstrained.clone();
                    expected.retain(|items, count| {
                        case.satisfies_constraint(&constraint, *count, |_| items)
                    });
                    let task = ItemsetTask::new(kind, case.as_baskets(), ItemOutputMap::default());
                    case.with_random_search(rng, &constraint, |search| {
                        let actual = collect_itemsets(algorithm, &task, &search);
                        let name = algorithm.name;
                        assert_eq!(
                            actual, expected,
                            "algorithm {name}, seed {seed}, kind {kind:?}"
                        );
                    });
                }
            }
        }
    }
}

#[test]
fn auto_matches_reference_on_wide_tables() {
    assert_algorithms_match_reference(&["auto"], 120, usize::MAX);
}

#[test]
fn classic_closed_miners_match_reference_on_wide_tables() {
    assert_algorithms_match_reference(&["charm", "fp_close", "carpenter", "td_close"], 60, 25);
}
