use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;

use super::ALGORITHMS;
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::testing::{ItemsetMap, ItemsetTestCase, collect_itemsets};
use crate::itemset::{ItemOutputMap, ItemsetAlgorithm, ItemsetKind, ItemsetTask};
use crate::primitives::FlatLists;
use crate::primitives::simd::Level;
use crate::search::{BoundedMemoryPool, QueryContext, SearchContext, SearchError, SearchResult};

fn create_task<'a>(algorithm: &ItemsetAlgorithm, case: &'a ItemsetTestCase) -> ItemsetTask<'a> {
    ItemsetTask::new(algorithm.kinds[0], case.as_baskets(), ItemOutputMap::default())
}

/// Whether `algorithm` supports `case`, and is fast enough on it for a unit test.
fn is_tractable(algorithm: &ItemsetAlgorithm, case: &ItemsetTestCase) -> bool {
    match algorithm.name {
        _ if case.item_conflicts.is_some() && algorithm.kinds != [ItemsetKind::Frequent] => false,
        "brute_force" => case.code_count <= 10,
        "carpenter" | "td_close" => case.lists.len() < 40,
        _ => case.lists.len() < 300,
    }
}

#[test]
fn every_algorithm_equals_brute_force() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        if seed % 2 == 0 {
            case.maybe_add_conflicts(rng);
        }
        // Output values ascend as signed integers, so start with negative ones.
        let output_values: Vec<u32> =
            (0..case.code_count as i32).map(|code| (2 * code - 5) as u32).collect();
        let map_to_output =
            |items: Vec<Item>| items.iter().map(|&item| output_values[item as usize]).collect();
        for algorithm in ALGORITHMS.iter().filter(|algorithm| is_tractable(algorithm, &case)) {
            let task = ItemsetTask {
                output_map: ItemOutputMap(Some(&output_values)),
                ..create_task(algorithm, &case)
            };
            let unconstrained = case.compute_expected(task.kind);
            for constraint in
                [Constraint::default(), case.generate_constraint(rng, &[PatternPart::Whole])]
            {
                let expected: ItemsetMap = (unconstrained.clone().into_iter())
                    .filter(|(items, count)| {
                        case.satisfies_constraint(&constraint, *count, |_| items)
                    })
                    .map(|(items, count)| (map_to_output(items), count))
                    .collect();
                case.with_random_search(rng, &constraint, |search| {
                    let actual = collect_itemsets(algorithm, &task, &search);
                    let name = algorithm.name;
                    assert_eq!(
                        actual, expected,
                        "algorithm {name}, seed {seed}, constraint {:?}",
                        constraint.expr
                    );
                });
            }
        }
    }
}

/// Basket n contains every item except n, so every itemset is closed.
fn build_all_but_one_case(item_count: Item, min_count: u64) -> ItemsetTestCase {
    let lists: FlatLists =
        (0..item_count).map(|row| (0..item_count).filter(move |&item| item != row)).collect();
    ItemsetTestCase {
        lists,
        weights: None,
        code_count: item_count as usize,
        min_count,
        item_conflicts: None,
    }
}

fn run_algorithm(
    algorithm: &ItemsetAlgorithm,
    case: &ItemsetTestCase,
    query_context: &QueryContext,
    constraint: &Constraint,
) -> SearchResult {
    let search =
        SearchContext::new(query_context, case.as_baskets().total_weight(), case.min_count);
    (algorithm.mine)(
        &create_task(algorithm, case),
        &search.with_constraint(constraint),
        &|_| Ok(()),
    )
}

#[test]
fn length_constraint_reduces_visited_nodes() {
    let case = build_all_but_one_case(10, 3);
    for algorithm in ALGORITHMS.iter().filter(|algorithm| algorithm.name != "brute_force") {
        // Itemsets shrink along a path of row enumeration, and grow along a path of item
        // enumeration.
        let enumerates_rows = matches!(algorithm.name, "carpenter" | "td_close");
        let length = if enumerates_rows { Interval::at_least(9.0) } else { Interval::at_most(1.0) };
        let length_constraint = Constraint::unconstrained()
            .with_expr(ConstraintExpr::InRange(PatternMetric::Length(PatternPart::Whole), length));
        let count_visited_nodes = |constraint: &Constraint| {
            let query_context = QueryContext::default();
            run_algorithm(algorithm, &case, &query_context, constraint).unwrap();
            query_context.get_metrics().nodes_visited
        };

        let unconstrained_node_count = count_visited_nodes(Constraint::unconstrained());
        let constrained_node_count = count_visited_nodes(&length_constraint);
        assert!(
            4 * constrained_node_count < unconstrained_node_count,
            "{}: expected fewer than a quarter of {unconstrained_node_count} visited nodes, \
             got {constrained_node_count}",
            algorithm.name
        );
    }
}

#[test]
fn cancelled_search_stops_early() {
    let case = build_all_but_one_case(20, 8);
    for algorithm in &ALGORITHMS {
        let query_context = QueryContext::default();
        query_context.cancel();
        assert_eq!(
            run_algorithm(algorithm, &case, &query_context, Constraint::unconstrained()),
            Err(SearchError::Cancelled)
        );
        let node_count = query_context.get_metrics().nodes_visited;
        assert!(
            node_count < 10_000,
            "{}: expected fewer than 10000 visited nodes, got {node_count}",
            algorithm.name
        );
    }
}

#[test]
fn search_releases_memory_at_every_pool_size() {
    let case = build_all_but_one_case(8, 2);
    for algorithm in &ALGORITHMS {
        let succeeds_with_pool_size = |&pool_size: &usize| {
            let pool = Arc::new(BoundedMemoryPool(AtomicUsize::new(pool_size)));
            let query_context = QueryContext::new(pool.clone(), 1, Level::new());
            let result =
                run_algorithm(algorithm, &case, &query_context, Constraint::unconstrained());
            assert_eq!(
                pool.0.load(Ordering::Relaxed),
                pool_size,
                "{} leaked a reservation",
                algorithm.name
            );
            assert!(matches!(result, Ok(()) | Err(SearchError::OutOfMemory(_))));
            result.is_ok()
        };
        let min_pool_size = (0..22).map(|power| 1 << power).find(succeeds_with_pool_size);
        assert!(
            min_pool_size > Some(1024),
            "{}: expected a minimum pool size above 1024 bytes, got {min_pool_size:?}",
            algorithm.name
        );
    }
}

#[test]
fn brute_force_rejects_more_than_20_frequent_items() {
    let result = run_algorithm(
        &ALGORITHMS[0],
        &build_all_but_one_case(21, 1),
        &QueryContext::default(),
        Constraint::unconstrained(),
    );
    assert!(
        matches!(result, Err(SearchError::LimitExceeded(reason)) if reason.contains("there are 21"))
    );
}

#[test]
fn long_itemset_does_not_overflow_stack() {
    let genmax = ALGORITHMS.iter().find(|algorithm| algorithm.name == "genmax").unwrap();
    let items: Vec<Item> = (0..600).collect();
    let case = ItemsetTestCase {
        item_conflicts: None,
        lists: [items.clone()].into_iter().collect(),
        weights: None,
        code_count: 600,
        min_count: 1,
    };
    let mine = move || {
        collect_itemsets(
            genmax,
            &create_task(genmax, &case),
            &SearchContext::new(&QueryContext::default(), 1, 1),
        )
    };
    let thread = std::thread::Builder::new().stack_size(128 << 10).spawn(mine).unwrap();
    assert_eq!(thread.join().unwrap(), ItemsetMap::from([(items, 1)]));
}
