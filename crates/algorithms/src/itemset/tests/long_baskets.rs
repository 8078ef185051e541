//! Tests with a few long baskets, alone or among short ones. They compare results with brute force,
//! and check that the work grows linearly with the basket length.

use std::cmp::Ordering;
use std::sync::Mutex;

use fastrand::Rng;

use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::eclat::measure_work;
use crate::itemset::testing::{ItemsetMap, ItemsetTestCase, assert_auto_equals_brute_force};
use crate::itemset::{AUTO, ItemConflicts, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetTask};
use crate::primitives::FlatLists;
use crate::search::{
    Objective, ObjectiveValue, QueryContext, SearchContext, SearchResult, TieBreaker, TopKHeap,
    TopKSpec,
};

const LENGTH: TieBreaker = TieBreaker::Length { descending: false };
const ITEMS: TieBreaker = TieBreaker::Items { descending: false };

/// How the long baskets of a test case overlap.
#[derive(Clone, Copy, Debug)]
enum Overlap {
    /// All baskets contain every item.
    Identical,
    /// Each basket is a subset of the next.
    Nested,
    /// Each basket omits a different quarter of the items.
    Staggered,
    /// Two pairs of identical baskets, with no item in common between the pairs.
    Disjoint,
}

impl Overlap {
    const ALL: [Self; 4] = [Self::Identical, Self::Nested, Self::Staggered, Self::Disjoint];

    /// Four baskets of items below `item_count`.
    fn generate_baskets(self, item_count: Item) -> Vec<Vec<Item>> {
        let contains = |basket_index: Item, item: Item| match self {
            Self::Identical => true,
            Self::Nested => item % 4 <= basket_index,
            Self::Staggered => item % 4 != basket_index,
            Self::Disjoint => item % 2 == basket_index / 2,
        };
        (0..4)
            .map(|index| (0..item_count).filter(|&item| contains(index, item)).collect())
            .collect()
    }
}

/// Baskets of up to `max_length` random items below `item_count`.
fn generate_short_baskets(
    basket_count: usize,
    max_length: usize,
    item_count: Item,
    rng: &mut Rng,
) -> Vec<Vec<Item>> {
    let generate_basket = |_| {
        let length = rng.usize(1..=max_length);
        let mut items: Vec<Item> = (0..length).map(|_| rng.u32(..item_count)).collect();
        items.sort_unstable();
        items.dedup();
        items
    };
    (0..basket_count).map(generate_basket).collect()
}

/// Distributes the items over `category_count` categories, which are added to the baskets.
fn build_case(baskets: &[Vec<Item>], item_count: Item, category_count: Item) -> ItemsetTestCase {
    let get_parent = |item: Item| {
        item.checked_rem(category_count)
            .filter(|_| item < item_count)
            .map(|category_index| item_count + category_index)
    };
    let add_categories = |items: &Vec<Item>| {
        let mut categories: Vec<Item> = items.iter().copied().filter_map(get_parent).collect();
        categories.sort_unstable();
        categories.dedup();
        [&items[..], &categories].concat()
    };

    // Each category covers `item_count` positions, of which each of its items covers one.
    let compute_interval = |item: Item| {
        let category_index = get_parent(item).unwrap_or(item) - item_count;
        let category_start = category_index * item_count;
        if item < item_count {
            category_start + item..category_start + item + 1
        } else {
            category_start..category_start + item_count
        }
    };
    let item_codes = 0..item_count + category_count;
    ItemsetTestCase {
        lists: baskets.iter().map(add_categories).collect::<FlatLists>(),
        weights: None,
        code_count: item_codes.len(),
        min_count: 2,
        item_conflicts: (category_count > 0)
            .then(|| ItemConflicts { intervals: item_codes.map(compute_interval).collect() }),
    }
}

/// Generates long and short baskets over at most 10 items, so that brute force is feasible.
fn generate_small_case(rng: &mut Rng) -> ItemsetTestCase {
    let item_count = rng.u32(7..=9);
    let mut baskets = Overlap::ALL[rng.usize(..4)].generate_baskets(item_count);
    baskets.truncate(rng.usize(1..=4));
    let short_count = [0, 3, 12, 80][rng.usize(..4)];
    baskets.extend(generate_short_baskets(short_count, 3, item_count + 1, rng));
    rng.shuffle(&mut baskets);

    let mut case = build_case(&baskets, item_count + 1, rng.u32(..3));
    case.min_count = rng.u64(1..7);
    if case.item_conflicts.is_none() {
        case.maybe_add_conflicts(rng);
    }
    match rng.u8(..4) {
        0 => case.weights = Some(baskets.iter().map(|_| rng.u64(..4)).collect()),
        1 => case.add_contrast_weights(rng),
        _ => {}
    }
    case
}

/// Inserts the itemsets from `mine` into `top_k`, and returns the accepted itemsets.
fn collect_top_k(
    top_k: &TopKHeap,
    mine: impl FnOnce(&(dyn Fn(ItemsetBatch) -> SearchResult + Sync)),
) -> ItemsetMap {
    let accepted = Mutex::new(ItemsetMap::new());
    mine(&|itemsets| {
        for (items, count) in itemsets.iter() {
            let sort_key = top_k.spec.compute_sort_key(
                ObjectiveValue::Integer(count as i64),
                |_| items.len(),
                |_| items.iter().copied(),
            );
            if top_k.try_insert(sort_key) {
                accepted.lock().unwrap().insert(items.to_vec(), count);
            }
        }
        Ok(())
    });
    accepted.into_inner().unwrap()
}

/// The first `k` itemsets by descending count and then `tie_breakers`, which must include the
/// items.
fn select_top_k(
    itemsets: ItemsetMap,
    tie_breakers: &[TieBreaker],
    k: usize,
) -> Vec<(Vec<Item>, u64)> {
    let compare_by_key = |left: &[Item], right: &[Item], key: &TieBreaker| match *key {
        TieBreaker::Length { descending: false } => left.len().cmp(&right.len()),
        TieBreaker::Length { descending: true } => right.len().cmp(&left.len()),
        TieBreaker::Items { descending: false } => left.cmp(right),
        TieBreaker::Items { descending: true } => right.cmp(left),
    };
    let mut rows: Vec<_> = itemsets.into_iter().collect();
    rows.sort_by(|(left, left_count), (right, right_count)| {
        let tie_orderings = tie_breakers.iter().map(|key| compare_by_key(left, right, key));
        tie_orderings.fold(right_count.cmp(left_count), Ordering::then)
    });
    rows.truncate(k);
    rows
}

fn create_top_k_heap(tie_breakers: &[TieBreaker], k: usize) -> TopKHeap {
    TopKHeap::new(TopKSpec {
        tie_breakers: tie_breakers.to_vec(),
        ..TopKSpec::new(k, Objective::Count)
    })
}

fn require_min_length(min_length: u8) -> Constraint {
    let lengths = Interval::at_least(min_length.into());
    Constraint::unconstrained()
        .with_expr(ConstraintExpr::InRange(PatternMetric::Length(PatternPart::Whole), lengths))
}

#[test]
fn itemsets_of_long_baskets_equal_brute_force() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let case = generate_small_case(rng);
        assert_auto_equals_brute_force(&case, rng, seed);
    }
}

#[test]
fn top_k_with_tie_breakers_equals_brute_force() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let case = generate_small_case(rng);
        let kind =
            [ItemsetKind::Frequent, ItemsetKind::Frequent, ItemsetKind::Closed][rng.usize(..3)];
        let constraint = match rng.u8(..4) {
            0 => case.generate_constraint(rng, &[PatternPart::Whole]),
            min_length => require_min_length(min_length),
        };
        let mut tie_breakers = vec![TieBreaker::Items { descending: rng.bool() }];
        tie_breakers.insert(rng.usize(..2), TieBreaker::Length { descending: rng.bool() });
        let k = rng.usize(1..30);
        let mut qualifying = case.compute_expected(kind);
        qualifying.retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));
        let expected = select_top_k(qualifying, &tie_breakers, k);
        let top_k = create_top_k_heap(&tie_breakers, k);
        let task = ItemsetTask::new(kind, case.as_baskets(), ItemOutputMap::default());
        case.with_random_search(rng, &constraint, |search| {
            let mut search = search.with_constraint(&constraint);
            search.top_k = Some(&top_k);
            search.batch_limits.max_patterns = 1 + seed as usize % 4;
            let actual = collect_top_k(&top_k, |sink| (AUTO.mine)(&task, &search, sink).unwrap());
            assert_eq!(select_top_k(actual, &tie_breakers, k), expected, "seed {seed}");
        });
    }
}

/// Asserts that `measure` grows about linearly with the length of the baskets, for every overlap,
/// with and without short baskets.
fn assert_linear_work(category_count: Item, measure: impl Fn(&ItemsetTestCase) -> u64) {
    for overlap in Overlap::ALL {
        for has_short_baskets in [false, true] {
            let measure_at_length = |item_count| {
                let mut baskets = overlap.generate_baskets(item_count);
                let short_count = if has_short_baskets { item_count as usize } else { 0 };
                let rng = &mut Rng::with_seed(0);
                baskets.extend(generate_short_baskets(short_count, 3, item_count, rng));
                measure(&build_case(&baskets, item_count, category_count))
            };

            let small_work = measure_at_length(400);
            let large_work = measure_at_length(4000);
            assert!(
                large_work <= 13 * small_work,
                "expected work of at most 13 * {small_work} for 10 times the items, got \
                 {large_work} (overlap {overlap:?}, has_short_baskets {has_short_baskets})"
            );
        }
    }
}

/// The units of work of a single-threaded search of `case`.
fn measure_search(case: &ItemsetTestCase, kind: ItemsetKind, min_count: u64) -> u64 {
    let query_context = QueryContext::default();
    let search = SearchContext::new(&query_context, case.as_baskets().total_weight(), min_count);
    measure_work(
        &ItemsetTask::new(kind, case.as_baskets(), ItemOutputMap::default()),
        &search,
        &|_| Ok(()),
    )
}

#[test]
fn closed_and_maximal_work_is_linear_in_basket_length() {
    for kind in [ItemsetKind::Closed, ItemsetKind::Maximal] {
        assert_linear_work(0, |case| measure_search(case, kind, 2));
    }
}

#[test]
fn closed_and_maximal_work_is_linear_with_a_taxonomy() {
    for kind in [ItemsetKind::Closed, ItemsetKind::Maximal] {
        assert_linear_work(3, |case| measure_search(case, kind, 2));
    }
}

#[test]
fn long_baskets_do_not_multiply_the_work_on_common_items() {
    const COMMON_ITEM_COUNT: Item = 16;
    let short_baskets = generate_short_baskets(400, 4, COMMON_ITEM_COUNT, &mut Rng::with_seed(0));
    for overlap in Overlap::ALL {
        let measure_at_length = |item_count| {
            let baskets = [overlap.generate_baskets(item_count), short_baskets.clone()].concat();
            measure_search(&build_case(&baskets, item_count, 0), ItemsetKind::Closed, 2)
        };

        let small_work = measure_at_length(400);
        let large_work = measure_at_length(4000);
        // The search has hundreds of nodes, of which only a few may read the long baskets.
        let work_per_item = large_work.saturating_sub(small_work) / 3600;
        assert!(
            work_per_item < 100,
            "overlap {overlap:?}: expected work per item below 100, got {work_per_item}"
        );
    }
}

#[test]
fn frequent_work_is_linear_if_the_long_baskets_are_below_min_count() {
    assert_linear_work(0, |case| measure_search(case, ItemsetKind::Frequent, 5));
}

#[test]
fn top_k_work_is_linear_with_ties_by_length_and_items() {
    let orders = [
        (ItemsetKind::Frequent, [LENGTH, ITEMS]),
        (ItemsetKind::Frequent, [TieBreaker::Items { descending: true }, LENGTH]),
        (ItemsetKind::Closed, [LENGTH, ITEMS]),
    ];
    for (kind, tie_breakers) in orders {
        assert_linear_work(0, |case| {
            let query_context = QueryContext::default();
            let top_k = create_top_k_heap(&tie_breakers, 10);
            let mut search = SearchContext::new(
                &query_context,
                case.as_baskets().total_weight(),
                case.min_count,
            );
            search.top_k = Some(&top_k);
            search.batch_limits.max_patterns = 16;
            let task = ItemsetTask::new(kind, case.as_baskets(), ItemOutputMap::default());
            let mut work = 0;
            collect_top_k(&top_k, |sink| work = measure_work(&task, &search, sink));
            // Up to about k branches are counted in full, depending on the random baskets.
            work.max(20 * case.lists.values.len() as u64)
        });
    }
}
