//! Contrast measures and per-group rankings bound a search without changing its result.
//!
//! The expected rows come from DataFusion's own filter, sort and window over a table of all
//! patterns. The tests in `contrast` compare that table with brute force.

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows, try_query,
};

const SORT_KEYS: &[&str] = &[
    "p_value",
    "log_p_value",
    "target_support - other_support DESC",
    "target_support - other_support DESC NULLS LAST",
    "target_support - other_support ASC",
    "other_support - target_support DESC",
    "abs(target_support - other_support) DESC",
    "abs(other_support - target_support) DESC NULLS LAST",
    "other_count DESC",
    "other_support DESC",
    "count DESC",
    "support DESC",
];

const BOUNDING_FILTERS: &[&str] = &[
    "p_value <= 0.4",
    "log_p_value < -0.7 AND count >= 2",
    "p_value < 0.2 OR p_value = 0.5",
    "target_support - other_support >= 0.25",
    "target_support - other_support <= -0.2",
    "NOT abs(target_support - other_support) <= 0.3",
    "other_count >= 2 AND target_count <= 1",
    "other_support > 0.3 AND log_p_value < -0.1",
];

/// A mining function over the table of `create_random_table`.
struct TestCall {
    function: &'static str,
    options: &'static str,
    /// The column that identifies a pattern.
    key: &'static str,
}

const SEQUENCE_OPTIONS: &str = "id => id, time => a, item => b";
const GRAPH_OPTIONS: &str = "graph => id, source => a, target => b + 3";

const CALLS: &[TestCall] = &[
    TestCall { function: "frequent_itemsets", options: "id => id, item => a + b", key: "items" },
    TestCall { function: "closed_itemsets", options: "id => id, item => a + b", key: "items" },
    TestCall { function: "seq_patterns", options: SEQUENCE_OPTIONS, key: "pattern" },
    TestCall { function: "closed_seq_patterns", options: SEQUENCE_OPTIONS, key: "pattern" },
    TestCall { function: "subgraphs", options: GRAPH_OPTIONS, key: "dfs_code" },
    TestCall { function: "closed_subgraphs", options: GRAPH_OPTIONS, key: "dfs_code" },
];

/// Creates `t(id, g, w, c, a, b)`. The last group is small, so one of its sides is often empty.
async fn create_random_table(ctx: &SessionContext, rng: &mut Rng) {
    let mut rows = Vec::new();
    for id in 0..18 {
        let transaction = format!("{id}, {}, {}, {}", id / 8, rng.u8(1..4), rng.bool());
        for _ in 0..rng.usize(1..6) {
            rows.push(format!("({transaction}, {}, {})", rng.u8(0..3), rng.u8(0..4)));
        }
    }
    let values = rows.join(", ");
    let table = format!("SELECT * FROM (VALUES {values}) v(id, g, w, c, a, b)");
    query_rows(ctx, &format!("CREATE TABLE t AS {table}")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn bounded_search_equals_clauses_over_all_patterns() {
    for seed in 0..get_seed_count(12) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        create_random_table(&ctx, rng).await;
        let TestCall { function, options, key } = CALLS[seed as usize % CALLS.len()];
        let alternative = rng.choice(["greater", "less", "two_sided"]).unwrap();
        let call = format!(
            "{function}(t, {options}, group_by => g, weight => w, contrast => c, \
             alternative => '{alternative}'"
        );
        let all_patterns = format!("SELECT * FROM {call}, min_count => 1)");
        query_rows(&ctx, &format!("CREATE TABLE patterns AS {all_patterns}")).await;

        let filter = rng.choice(BOUNDING_FILTERS).unwrap();
        let mut generate_order = || rng.choice(SORT_KEYS).unwrap();
        let orders = [generate_order(), generate_order(), generate_order(), generate_order()];
        let k = rng.usize(1..12);
        let clauses = [
            format!("WHERE {filter}"),
            format!("ORDER BY {}, {key}, g LIMIT {k}", orders[0]),
            format!("WHERE {filter} ORDER BY {}, {key}, g LIMIT {k}", orders[1]),
            format!(
                "QUALIFY row_number() OVER (PARTITION BY g ORDER BY {}, {key}) <= {k}",
                orders[2]
            ),
            format!(
                "WHERE length > 1 QUALIFY rank() OVER (PARTITION BY g ORDER BY {}) < {k} + 1",
                orders[3]
            ),
        ];
        for clause in clauses {
            let select = format!("SELECT g, {key}, count, target_count FROM");
            let threshold = rng.choice(["", "", ", min_count => 3"]).unwrap();
            let min_count = if threshold.is_empty() { 1 } else { 3 };
            let expected_sql =
                format!("{select} (SELECT * FROM patterns WHERE count >= {min_count}) {clause}");
            let sql = format!("{select} {call}{threshold}) {clause}");
            assert_eq!(
                query_sorted_rows(&ctx, &sql).await,
                query_sorted_rows(&ctx, &expected_sql).await,
                "seed {seed}: {sql}"
            );
        }
    }
}

/// Returns a session whose table `t` has 2^40 itemsets in each group, which are equally frequent on
/// both sides, and the itemsets of `[50, 51]` and `[60]`, which occur on one side each.
async fn create_session_with_noise() -> SessionContext {
    let ctx = create_session(1, 8192);
    let table = "CREATE TABLE t AS SELECT value AS g, items, c, w FROM range(2), (VALUES \
                 (range(0, 40), true, 1), (range(0, 40), false, 1), ([50, 51], true, 9), \
                 ([60], false, 9)) v(items, c, w)";
    query_rows(&ctx, table).await;
    ctx
}

const NOISE_CALL: &str =
    "frequent_itemsets(t, items => items, group_by => g, weight => w, contrast => c";

#[tokio::test]
async fn contrast_measures_prune_the_search() {
    let ctx = create_session_with_noise().await;
    let target_items = ["[50, 51]", "[50]", "[51]"].as_slice();
    let both_items = ["[50, 51]", "[50]", "[51]", "[60]"].as_slice();
    for (call_suffix, expected) in [
        (") WHERE p_value < 0.01", target_items),
        (") ORDER BY log_p_value LIMIT 6", target_items),
        (") ORDER BY round(-log_p_value * 10, 1) DESC LIMIT 6", target_items),
        (") WHERE target_support - other_support BETWEEN 0.5 AND 1", target_items),
        (") ORDER BY target_support - other_support LIMIT 2", &["[60]"]),
        (", alternative => 'less') WHERE log_p_value <= -5", &["[60]"]),
        (", alternative => 'two_sided') ORDER BY p_value LIMIT 8", both_items),
        (") WHERE abs(target_support - other_support) > 0.5", both_items),
        (") QUALIFY rank() OVER (PARTITION BY g ORDER BY p_value) = 1", target_items),
        (") QUALIFY row_number() OVER (PARTITION BY g ORDER BY count DESC) <= 4", both_items),
    ] {
        let sql = format!("SELECT items FROM {NOISE_CALL}{call_suffix}");
        let mut rows = query_sorted_rows(&ctx, &sql).await;
        assert_eq!(rows.len(), 2 * expected.len(), "{sql}");
        rows.dedup();
        assert_eq!(rows, expected, "{sql}");
        assert!(query_metric(&ctx, &sql, "nodes_visited").await < 100.0, "{sql}");
    }
}

#[tokio::test]
async fn explain_shows_the_objective_and_its_bound() {
    let ctx = create_session_with_noise().await;
    let ranked = format!(
        "SELECT items, row_number() OVER (PARTITION BY g ORDER BY log_p_value) AS position \
         FROM {NOISE_CALL})"
    );
    let sql = format!("EXPLAIN SELECT * FROM ({ranked}) WHERE position BETWEEN 2 AND 3");
    let plan = query_rows(&ctx, &sql).await.join("\n");
    let expected =
        "objectives=[log_p_value ASC (bound: value at other_count = 0)], top_k=3 per group";
    assert!(plan.contains(expected), "{plan}");
}

#[tokio::test]
async fn clauses_without_a_bound_are_rejected_with_a_suggestion() {
    let ctx = create_session_with_noise().await;
    for (clause, expected) in [
        ("ORDER BY growth DESC LIMIT 5", "ORDER BY growth DESC has no bound"),
        ("ORDER BY growth DESC LIMIT 5", "ORDER BY target_support - other_support DESC LIMIT"),
        ("ORDER BY p_value DESC LIMIT 5", "ORDER BY p_value DESC has no bound"),
        ("ORDER BY round(p_value), items LIMIT 5", "rounded or scaled"),
        ("WHERE p_value <= 1", "unbounded"),
        ("WHERE p_value > 0.5", "unbounded"),
        ("WHERE p_value < 0.01 OR growth > 2", "unbounded"),
        ("WHERE (target_support - other_support < 0.5) IS NOT TRUE", "unbounded"),
        // Each of these windows depends on rows below the best three of a group.
        (
            "QUALIFY row_number() OVER (PARTITION BY length ORDER BY count DESC) <= 3",
            "not in group_by",
        ),
        ("QUALIFY dense_rank() OVER (PARTITION BY g ORDER BY count DESC) <= 3", "unbounded"),
        ("QUALIFY row_number() OVER (PARTITION BY g ORDER BY count DESC) > 3", "unbounded"),
        (
            "QUALIFY row_number() OVER (PARTITION BY g ORDER BY count DESC) <= 3 \
             AND count(*) OVER (PARTITION BY g) > 5",
            "unbounded",
        ),
    ] {
        let sql = format!("SELECT items FROM {NOISE_CALL}) {clause}");
        let message = try_query(&ctx, &sql).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{clause}: expected {expected:?} in {message:?}");
    }
}
