//! The `contrast` option matches brute force, whether the search prunes by the overall count or by
//! the target count.

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows,
};
use crate::itemsets::{Basket, ITEM_COUNT, count_support, generate_baskets, iter_items};

/// The weight of the baskets that contain a pattern, and of all baskets.
#[derive(Clone, Copy, PartialEq)]
struct Frequency {
    count: u64,
    total: u64,
}

impl Frequency {
    fn from_baskets(baskets: &[Basket], itemset: u32) -> Self {
        Self { count: count_support(baskets, itemset), total: count_support(baskets, 0) }
    }

    fn to_support(self) -> f64 {
        self.count as f64 / self.total as f64
    }
}

/// An itemset with its frequency in all baskets and in the target baskets.
#[derive(Clone, Copy)]
struct ContrastPattern {
    itemset: u32,
    overall: Frequency,
    target: Frequency,
}

/// A condition in SQL, and the same condition in Rust.
type Condition = (&'static str, fn(ContrastPattern) -> bool);

const THRESHOLDS: [Condition; 4] = [
    ("min_count => 1", |_| true),
    ("min_support => 0.25", |pattern| pattern.overall.to_support() >= 0.25),
    ("min_target_support => 0.4", |pattern| pattern.target.to_support() >= 0.4),
    ("min_target_support => 0.3, min_count => 3", |pattern| {
        pattern.target.to_support() >= 0.3 && pattern.overall.count >= 3
    }),
];

const FILTERS: [Condition; 7] = [
    ("true", |_| true),
    ("target_count >= 2", |pattern| pattern.target.count >= 2),
    ("target_support > 0.5 AND count >= 2", |pattern| {
        pattern.target.to_support() > 0.5 && pattern.overall.count >= 2
    }),
    ("support >= 0.4 AND target_count <= 3", |pattern| {
        pattern.overall.to_support() >= 0.4 && pattern.target.count <= 3
    }),
    ("target_count >= 3 OR length = 1", |pattern| {
        pattern.target.count >= 3 || pattern.itemset.count_ones() == 1
    }),
    ("count >= 6 OR target_support >= 0.6", |pattern| {
        pattern.overall.count >= 6 || pattern.target.to_support() >= 0.6
    }),
    ("(target_support < 0.5) IS NOT TRUE", |pattern| {
        pattern.target.total == 0 || pattern.target.to_support() >= 0.5
    }),
];

/// Returns the patterns of `function`. Each of `baskets` is paired with its contrast value.
fn mine_brute_force(
    function: &str,
    baskets: &[(Basket, Option<bool>)],
    is_frequent: impl Fn(ContrastPattern) -> bool,
) -> Vec<ContrastPattern> {
    let select_baskets = |contrast_values: &[Option<bool>]| -> Vec<_> {
        baskets
            .iter()
            .filter(|(_, contrast)| contrast_values.contains(contrast))
            .map(|&(basket, _)| basket)
            .collect()
    };
    let all_baskets = select_baskets(&[Some(false), Some(true)]);
    let target_baskets = select_baskets(&[Some(true)]);
    let frequent: Vec<_> = (1..1 << ITEM_COUNT)
        .map(|itemset| ContrastPattern {
            itemset,
            overall: Frequency::from_baskets(&all_baskets, itemset),
            target: Frequency::from_baskets(&target_baskets, itemset),
        })
        .filter(|&pattern| pattern.overall.count > 0 && is_frequent(pattern))
        .collect();

    let is_subsumed_by = |pattern: &ContrastPattern, other: &ContrastPattern| match function {
        _ if other.itemset == pattern.itemset => false,
        _ if other.itemset & pattern.itemset != pattern.itemset => false,
        "closed_itemsets" => other.overall == pattern.overall,
        _ => function == "maximal_itemsets",
    };
    frequent
        .iter()
        .copied()
        .filter(|pattern| !frequent.iter().any(|other| is_subsumed_by(pattern, other)))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn itemsets_equal_brute_force() {
    const FUNCTIONS: [(&str, &[&str]); 3] = [
        ("frequent_itemsets", &["apriori", "partition", "sampling", "dic", "fp_growth", "eclat"]),
        ("closed_itemsets", &["charm", "fp_close", "carpenter", "td_close"]),
        ("maximal_itemsets", &["genmax"]),
    ];
    for seed in 0..get_seed_count(30) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let weight_scale = [1, 1, (1 << 31) / 80][rng.usize(..3)];
        let add_contrast = |basket: Basket| {
            let contrast = [None, Some(true), Some(true), Some(false), Some(false)][rng.usize(..5)];
            (Basket { weight: basket.weight * weight_scale, ..basket }, contrast)
        };
        let baskets: Vec<_> =
            generate_baskets(&mut Rng::with_seed(seed)).into_iter().map(add_contrast).collect();
        let format_row = |(basket, contrast): &(Basket, Option<bool>)| {
            let items = iter_items(basket.items).collect::<Vec<_>>();
            let has_group = basket.group.is_some();
            let contrast = contrast.map_or("NULL".into(), |contrast| contrast.to_string());
            format!("({items:?}, {has_group}, {}, {contrast})", basket.weight)
        };
        let values = baskets.iter().map(format_row).collect::<Vec<_>>().join(", ");
        let columns = "items INT[], g BOOLEAN, w BIGINT, c BOOLEAN";
        query_rows(&ctx, &format!("CREATE TABLE t ({columns}) AS VALUES {values}")).await;

        for (function, algorithms) in FUNCTIONS {
            let is_maximal = function == "maximal_itemsets";
            let (threshold, is_frequent) = THRESHOLDS[rng.usize(..4 - usize::from(is_maximal))];
            let (filter, matches_filter) = FILTERS[rng.usize(..FILTERS.len())];
            let has_among = function != "frequent_itemsets" && rng.u8(..4) == 0;
            let algorithm = if rng.bool() { "auto" } else { rng.choice(algorithms).unwrap() };
            let among = if has_among { format!(", among => {filter}") } else { String::new() };
            let query = format!(
                "SELECT g, items, count, target_count, other_count FROM {function}(t, weight => w, \
                 group_by => g, contrast => c, algorithm => '{algorithm}', {threshold}{among}) \
                 WHERE {filter}"
            );
            let mut expected = Vec::new();
            for group in [false, true] {
                let group_baskets =
                    baskets.iter().copied().filter(|(basket, _)| basket.group.is_some() == group);
                let is_in_scope =
                    |pattern| is_frequent(pattern) && (!has_among || matches_filter(pattern));
                let patterns =
                    mine_brute_force(function, &group_baskets.collect::<Vec<_>>(), is_in_scope);
                for pattern in patterns.into_iter().filter(|&pattern| matches_filter(pattern)) {
                    let items = Vec::from_iter(iter_items(pattern.itemset));
                    let count = pattern.overall.count;
                    let target_count = pattern.target.count;
                    let other_count = count - target_count;
                    let row = format!("{group} {items:?} {count} {target_count} {other_count}");
                    expected.push((row, pattern));
                }
            }
            expected.sort_by(|(left_row, _), (right_row, _)| left_row.cmp(right_row));
            let expected_rows: Vec<_> = expected.iter().map(|(text, _)| text.clone()).collect();
            assert_eq!(
                query_sorted_rows(&ctx, &query).await,
                expected_rows,
                "seed {seed}: {query}"
            );

            let key = ["count", "target_count", "target_support"][rng.usize(..3)];
            let compute_score = |pattern: ContrastPattern| match key {
                "count" => pattern.overall.count as f64,
                "target_count" => pattern.target.count as f64,
                // 0 / 0 is NULL in SQL, which sorts first. `min` turns the NaN into infinity.
                _ => pattern.target.to_support().min(f64::INFINITY),
            };
            let compute_sort_key = |pattern: ContrastPattern| {
                (
                    std::cmp::Reverse(compute_score(pattern).to_bits()),
                    Vec::from_iter(iter_items(pattern.itemset)),
                )
            };
            expected.sort_by_key(|&(_, pattern)| compute_sort_key(pattern));
            let k = rng.usize(1..40);
            let query = format!("{query} ORDER BY {key} DESC, items, g LIMIT {k}");
            let expected_top_k: Vec<_> =
                expected.into_iter().take(k).map(|(text, _)| text).collect();
            assert_eq!(query_rows(&ctx, &query).await, expected_top_k, "seed {seed}: {query}");
        }
    }
}

#[tokio::test]
async fn target_count_bounds_prune_the_search() {
    // The non-target rows contain 2^40 itemsets, each more frequent than any itemset of the target.
    let ctx = create_session(1, 8192);
    let table = "CREATE TABLE t AS SELECT range(0, 40) AS items, false AS c FROM range(9) \
                 UNION ALL SELECT [0, 50], true FROM range(2)";
    query_rows(&ctx, table).await;
    for call_suffix in [
        ", min_target_support => 0.5)",
        ") WHERE target_count >= 2",
        ") WHERE target_support > 0.5",
        ") ORDER BY target_count DESC LIMIT 3",
        ", min_count => 2) ORDER BY target_support DESC, items LIMIT 3",
    ] {
        let query = format!("SELECT items FROM frequent_itemsets(t, contrast => c{call_suffix}");
        assert_eq!(query_sorted_rows(&ctx, &query).await, ["[0, 50]", "[0]", "[50]"], "{query}");
        assert!(
            query_metric(&ctx, &query, "nodes_visited").await < 10.0,
            "expected nodes_visited below 10 for {query}"
        );
    }
}

/// Compares the `target_count` of `function` over `t(id, ...)` with a count derived from its `ids`
/// without a contrast, which other tests compare with brute force. The target is ids 0 to 3 of 10.
async fn assert_target_counts_match_ids(
    ctx: &SessionContext,
    function: &str,
    key: &str,
    options: &str,
) {
    let options = format!("{options}, with_ids => true");
    for kind in ["", "closed_"] {
        let reference_sql = format!(
            "SELECT {key}, count, target_count FROM (SELECT {key}, count, \
             cardinality(array_intersect(ids, [0, 1, 2, 3])) AS target_count \
             FROM {kind}{function}(t, {options}, min_count => 1))"
        );
        let contrast = format!(
            "SELECT {key}, count, target_count FROM {kind}{function}(t, {options}, contrast => id < 4"
        );
        let order = format!("ORDER BY target_count DESC, {key} LIMIT 7");
        for (clauses, call_suffix) in [
            ("WHERE count >= 3", ", min_count => 3)".to_owned()),
            ("WHERE target_count >= 2", ", min_target_support => 0.5)".to_owned()),
            (&order, format!(") {order}")),
        ] {
            let expected = query_sorted_rows(ctx, &format!("{reference_sql} {clauses}")).await;
            assert!(!expected.is_empty());
            assert_eq!(
                query_sorted_rows(ctx, &format!("{contrast}{call_suffix}")).await,
                expected,
                "{call_suffix}"
            );
        }
    }
    let maximal = format!("SELECT {key} FROM maximal_{function}");
    let target_only_sql =
        format!("{maximal}((SELECT * FROM t WHERE id < 4), {options}, min_count => 2)");
    let contrast =
        format!("{maximal}(t, {options}, contrast => id < 4, min_target_support => 0.5)");
    assert_eq!(
        query_sorted_rows(ctx, &contrast).await,
        query_sorted_rows(ctx, &target_only_sql).await
    );
}

/// Creates a session whose table `t` has five random rows for each of ten ids.
async fn create_session_with_table(
    seed: u64,
    columns: &str,
    format_row: fn(&mut Rng) -> String,
) -> SessionContext {
    let rng = &mut Rng::with_seed(seed);
    let ctx = create_random_session(rng).await;
    let values: Vec<_> =
        (0..50).map(|row_index| format!("({}, {})", row_index / 5, format_row(rng))).collect();
    let values = values.join(", ");
    query_rows(
        &ctx,
        &format!("CREATE TABLE t AS SELECT * FROM (VALUES {values}) v(id, {columns})"),
    )
    .await;
    ctx
}

#[tokio::test(flavor = "multi_thread")]
async fn subgraph_target_counts_match_ids() {
    for seed in 0..get_seed_count(3) {
        let generate_edge =
            |rng: &mut Rng| format!("{}, {}, {}", rng.u8(0..2), rng.u8(2..5), rng.u8(0..2));
        let ctx = create_session_with_table(seed, "source, target, label", generate_edge).await;
        assert_target_counts_match_ids(&ctx, "subgraphs", "dfs_code", "graph => id").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sequence_target_counts_match_ids() {
    for seed in 0..get_seed_count(3) {
        let generate_event = |rng: &mut Rng| format!("{}, {}", rng.u8(0..9), rng.u8(0..3));
        let ctx = create_session_with_table(seed, "time, item", generate_event).await;
        let algorithm = ["auto", "gsp", "spade"][seed as usize % 3];
        let options = format!("id => id, time => time, item => item, algorithm => '{algorithm}'");
        assert_target_counts_match_ids(&ctx, "seq_patterns", "pattern", &options).await;
    }
}
