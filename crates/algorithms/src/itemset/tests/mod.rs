//! Compares the default algorithm and the tidset index with brute force.

mod generators;
mod long_baskets;
mod sparse_baskets;
mod wide_tables;

use fastrand::Rng;

use super::testing::{
    ItemsetMap, ItemsetTestCase, assert_auto_equals_brute_force, collect_itemsets,
};
use super::{AUTO, IntersectionCache, ItemOutputMap, ItemsetKind, ItemsetTask, TidsetIndex};
use crate::Item;
use crate::constraint::Constraint;
use crate::primitives::FlatLists;
use crate::search::QueryContext;

#[test]
fn auto_equals_brute_force() {
    for seed in 0..800 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        case.maybe_add_conflicts(rng);
        assert_auto_equals_brute_force(&case, rng, seed);
    }
}

#[test]
fn sparse_baskets_with_a_few_frequent_items_equal_brute_force() {
    // The root uses item lists. The extensions of items 0 to 2 require two words of a bit row, and
    // those of the other items one word.
    const CODE_COUNT: Item = 250;
    for seed in 0..2 {
        let rng = &mut Rng::with_seed(seed);
        let generate_basket = |_| {
            let mut items: Vec<Item> = (0..3).filter(|_| rng.u8(..5) < 3).collect();
            items.extend(rng.choose_multiple(3..CODE_COUNT, 4));
            items
        };
        let mut case = ItemsetTestCase {
            lists: (0..500).map(generate_basket).collect(),
            weights: None,
            code_count: CODE_COUNT as usize,
            min_count: 6,
            item_conflicts: None,
        };
        if seed == 1 {
            case.add_contrast_weights(rng);
        }
        assert_auto_equals_brute_force(&case, rng, seed);
    }
}

#[test]
fn itemsets_longer_than_two_vectors_stay_sorted() {
    // Basket n contains the first n items of a shuffled list, so every basket is a closed itemset.
    let mut order: Vec<Item> = (0..70).collect();
    let rng = &mut Rng::with_seed(1);
    rng.shuffle(&mut order);
    let lists: FlatLists = (1..=70).map(|len| order[..len].to_vec()).collect();
    let case = ItemsetTestCase {
        lists,
        weights: None,
        code_count: 70,
        min_count: 1,
        item_conflicts: None,
    };
    let to_sorted = |items: &[Item]| {
        std::collections::BTreeSet::from_iter(items.to_vec()).into_iter().collect()
    };
    let expected: ItemsetMap =
        case.lists.iter().map(|items| (to_sorted(items), 71 - items.len() as u64)).collect();
    let task = ItemsetTask::new(ItemsetKind::Closed, case.as_baskets(), ItemOutputMap::default());
    for _ in 0..20 {
        case.with_random_search(rng, Constraint::unconstrained(), |search| {
            assert_eq!(collect_itemsets(&AUTO, &task, &search), expected);
        });
    }
}

#[test]
fn tidset_index_counts_equal_brute_force() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let case = ItemsetTestCase::generate_random(rng);
        let tidset_index =
            TidsetIndex::new(case.as_baskets(), case.min_count, &QueryContext::default()).unwrap();
        let mut cache = IntersectionCache::default();
        for (items, count) in case.compute_frequent() {
            assert_eq!(tidset_index.count_itemset(&items, &mut cache), count, "seed {seed}");
        }
    }
}
