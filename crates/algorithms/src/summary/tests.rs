use std::sync::Mutex;

use fastrand::Rng;

use super::{mine_colossal_itemsets, mine_representative_itemsets};
use crate::Item;
use crate::constraint::{Constraint, PatternPart};
use crate::itemset::testing::{ItemsetMap, ItemsetTestCase};
use crate::itemset::{ItemOutputMap, ItemsetBatch, ItemsetKind};
use crate::primitives::FlatLists;
use crate::search::{PatternSink, SearchContext, SearchResult};

type SummaryMethod<'a> = &'a dyn Fn(&SearchContext, PatternSink<ItemsetBatch>) -> SearchResult;

fn run_method(
    case: &ItemsetTestCase,
    rng: &mut Rng,
    constraint: &Constraint,
    method: SummaryMethod,
) -> ItemsetMap {
    let actual = Mutex::new(ItemsetMap::new());
    let sink = |batch: ItemsetBatch| {
        for (items, count) in batch.iter() {
            assert_eq!(actual.lock().unwrap().insert(items.to_vec(), count), None);
        }
        Ok(())
    };
    case.with_random_search(rng, constraint, |search| method(&search, &sink).unwrap());
    actual.into_inner().unwrap()
}

/// Returns the unconstrained result of `method`, after asserting that a random constraint only
/// filters it.
fn run_and_check_filtering(
    case: &ItemsetTestCase,
    rng: &mut Rng,
    method: SummaryMethod,
) -> ItemsetMap {
    let unconstrained = run_method(case, rng, Constraint::unconstrained(), method);
    let constraint = case.generate_constraint(rng, &[PatternPart::Whole]);
    let mut expected = unconstrained.clone();
    expected.retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));
    assert_eq!(run_method(case, rng, &constraint, method), expected);
    unconstrained
}

fn generate_small_cases(seed_count: u64) -> impl Iterator<Item = (ItemsetTestCase, Rng)> {
    let generate_case = |mut rng| {
        let mut case = ItemsetTestCase::generate_random(&mut rng);
        case.maybe_add_conflicts(&mut rng);
        (case, rng)
    };
    (0..seed_count)
        .map(Rng::with_seed)
        .map(generate_case)
        .filter(|(case, _)| case.lists.len() < 200)
}

#[test]
fn every_frequent_itemset_has_a_representative_within_delta() {
    for (case, mut rng) in generate_small_cases(200) {
        let delta = [0.0, 0.1, 0.25, 0.5, 1.0][rng.usize(0..5)];
        let cover = run_and_check_filtering(&case, &mut rng, &|search, sink| {
            mine_representative_itemsets(
                case.as_baskets(),
                ItemOutputMap::default(),
                delta,
                search,
                sink,
            )
        });
        let closed = case.compute_expected(ItemsetKind::Closed);
        assert!(cover.iter().all(|(items, count)| closed.get(items) == Some(count)));
        let contains_all =
            |whole: &[Item], part: &[Item]| part.iter().all(|item| whole.contains(item));
        let compute_distance = |a: &[Item], b: &[Item]| {
            let mut difference_weight = 0;
            let mut union_weight = 0;
            for (basket, weight) in case.as_baskets().iter() {
                difference_weight +=
                    weight * u64::from(contains_all(basket, a) != contains_all(basket, b));
                union_weight +=
                    weight * u64::from(contains_all(basket, a) || contains_all(basket, b));
            }
            difference_weight as f64 / union_weight as f64
        };
        for items in case.compute_frequent().keys() {
            let is_representative = |other: &Vec<Item>| {
                contains_all(other, items) && compute_distance(items, other) <= delta
            };
            assert!(
                cover.keys().any(is_representative),
                "itemset {items:?} has no representative within delta {delta} in case {case:?}"
            );
        }
        // The minimum cover is the closed itemsets for `delta` 0, and the maximal itemsets for 1.
        if delta == 0.0 || delta == 1.0 {
            assert_eq!(
                cover,
                if delta == 0.0 { closed } else { case.compute_expected(ItemsetKind::Maximal) }
            );
        }
    }
}

#[test]
fn colossal_returns_at_most_k_maximal_itemsets() {
    for (case, mut rng) in generate_small_cases(60) {
        let k = rng.usize(1..6);
        let seed = rng.u64(..);
        let actual = run_and_check_filtering(&case, &mut rng, &|search, sink| {
            mine_colossal_itemsets(
                case.as_baskets(),
                ItemOutputMap::default(),
                k,
                seed,
                search,
                sink,
            )
        });
        let maximal = case.compute_expected(ItemsetKind::Maximal);
        assert!(actual.iter().all(|(items, count)| maximal.get(items) == Some(count)));
        assert!(actual.len() <= k && actual.is_empty() == maximal.is_empty());
    }
}

#[test]
fn colossal_finds_longest_of_exponentially_many_maximal_itemsets() {
    let mut lists: FlatLists =
        (1..=40).map(|row| (1..=40).filter(move |&item| item != row)).collect();
    (0..20).for_each(|_| lists.push(41..=79));
    let case = ItemsetTestCase {
        lists,
        weights: None,
        code_count: 80,
        min_count: 20,
        item_conflicts: None,
    };
    for seed in 0..2 {
        let longest = run_method(
            &case,
            &mut Rng::with_seed(seed),
            Constraint::unconstrained(),
            &|search, sink| {
                mine_colossal_itemsets(
                    case.as_baskets(),
                    ItemOutputMap::default(),
                    1,
                    seed,
                    search,
                    sink,
                )
            },
        );
        assert_eq!(longest, ItemsetMap::from([((41..=79).collect(), 20)]));
    }
}
