//! Compares the search for generators with their definition.

use fastrand::Rng;

use crate::Item;
use crate::constraint::{Constraint, PatternPart};
use crate::itemset::testing::{ItemsetMap, ItemsetTestCase, collect_itemsets, select_subset};
use crate::itemset::{
    CollectedItemsets, GENERATORS, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetTask,
    mine_filtered_itemsets,
};
use crate::search::{PatternSink, QueryContext, SearchContext};

fn compute_generators(case: &ItemsetTestCase) -> ItemsetMap {
    let mut counts = case.compute_frequent();
    let mut generators = counts.clone();
    counts.insert(Vec::new(), case.as_baskets().total_weight());
    generators.retain(|items, count| {
        (0..items.len()).all(|index| counts[&select_subset(items, !(1 << index))] > *count)
    });
    generators
}

fn create_task(case: &ItemsetTestCase) -> ItemsetTask<'_> {
    ItemsetTask::new(ItemsetKind::Frequent, case.as_baskets(), ItemOutputMap::default())
}

#[test]
fn generators_equal_brute_force() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        case.maybe_add_conflicts(rng);
        let mut expected = compute_generators(&case);
        let random_constraint = case.generate_constraint(rng, &[PatternPart::Whole]);
        for constraint in [Constraint::default(), random_constraint] {
            expected
                .retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));
            case.with_random_search(rng, &constraint, |search| {
                let actual = collect_itemsets(&GENERATORS, &create_task(&case), &search);
                assert_eq!(actual, expected, "seed {seed}, constraint {:?}", constraint.expr);
            });
        }
    }
}

#[test]
fn supersets_of_a_non_generator_are_not_visited() {
    // Basket n has the first n items, so there are 2^60 frequent itemsets, but no generator has two
    // items.
    const ITEM_COUNT: Item = 60;
    let case = ItemsetTestCase {
        lists: (1..=ITEM_COUNT).map(|len| 0..len).collect(),
        weights: None,
        code_count: ITEM_COUNT as usize,
        min_count: 1,
        item_conflicts: None,
    };
    let query_context = QueryContext::default();
    let search = SearchContext::new(&query_context, ITEM_COUNT.into(), 1);
    let expected = (1..ITEM_COUNT).map(|item| (vec![item], u64::from(ITEM_COUNT - item))).collect();
    assert_eq!(collect_itemsets(&GENERATORS, &create_task(&case), &search), expected);
    assert!(query_context.get_metrics().nodes_visited <= u64::from(ITEM_COUNT) + 1);
}

#[test]
fn anti_monotone_predicate_selects_the_generators() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let case = ItemsetTestCase::generate_random(rng);
        let generators = &compute_generators(&case);
        let mut expected = case.compute_frequent();
        expected.retain(|items, _| items.len() == 1 || generators.contains_key(items));

        let is_generator = move |items: &mut [Item]| {
            items.sort_unstable();
            Ok(generators.contains_key(&*items))
        };
        case.with_random_search(rng, Constraint::unconstrained(), |search| {
            let collect = |sink: PatternSink<_>| {
                mine_filtered_itemsets(
                    &create_task(&case),
                    &search,
                    &|| Box::new(is_generator),
                    sink,
                )
            };
            let collected: CollectedItemsets =
                CollectedItemsets::try_collect(search.query_context, usize::MAX, collect).unwrap();
            let itemsets = collected.batches.iter().flat_map(ItemsetBatch::iter);
            let actual: ItemsetMap =
                itemsets.map(|(items, count)| (items.to_vec(), count)).collect();
            assert_eq!(actual, expected, "seed {seed}");
            assert_eq!(collected.itemset_count, expected.len(), "seed {seed}");
        });
    }
}
