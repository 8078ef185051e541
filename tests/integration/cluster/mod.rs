//! Queries on a scheduler and two executors, which run as processes on loopback. The expected rows
//! come from a local session.

mod executor_loss;
mod files;
mod processes;
mod upstream;

use std::net::TcpListener;

use datafusion::prelude::SessionContext;
use datafusion_mining::FUNCTIONS;
use datafusion_mining::cluster::connect;
use processes::{DfmineProcess, TestCluster};

use crate::common::sql::{create_session, query_rows, query_sorted_rows, try_query};
use crate::common::wait_until;
use crate::faults::ENDLESS_BASKETS;
use crate::program::{TestDirectory, assert_contains_all};
use crate::scripts::run_scripts;

const LINES_INPUT: &str = "demo_shop(3000), id => order_id, item => product";

async fn assert_matches_local(cluster_ctx: &SessionContext, sql: &str) {
    let expected = query_sorted_rows(&create_session(2, 8192), sql).await;
    assert!(!expected.is_empty(), "expected at least one row from {sql}");
    assert!(
        query_sorted_rows(cluster_ctx, sql).await == expected,
        "cluster rows differ from local rows for {sql}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn scripts_pass_on_a_cluster() {
    let cluster = TestCluster::start_default();
    run_scripts(&["pushed"], async || cluster.create_session(3).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn scripts_pass_with_the_partitioned_plan() {
    let cluster = TestCluster::start_default();
    let create_partitioned_session = async || {
        let ctx = cluster.create_session(3).await;
        query_rows(&ctx, "SET mining.broadcast_bytes = 0").await;
        ctx
    };
    run_scripts(&["pushed"], create_partitioned_session).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_function_matches_local_execution() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(4).await;
    let local_ctx = create_session(2, 8192);
    for function in FUNCTIONS {
        let (sql_without_limit, _) =
            function.example.rsplit_once("LIMIT").unwrap_or((function.example, ""));
        // Without a limit all rows are compared, but some examples need it to bound their search.
        let needs_limit =
            local_ctx.sql(sql_without_limit).await.unwrap().create_physical_plan().await.is_err();
        let sql = if needs_limit { function.example } else { sql_without_limit };
        assert_matches_local(&ctx, sql).await;
    }
    let window = "adjust_p_value(value / 100.0, 'holm') OVER (PARTITION BY value % 2)";
    assert_matches_local(&ctx, &format!("SELECT value, {window} FROM range(20)")).await;
}

/// Each task has its own threshold, but all must agree on the partition of a pattern.
#[tokio::test(flavor = "multi_thread")]
async fn top_k_uses_all_tasks_and_matches_local_execution() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(5).await;
    let baskets = "demo_shop(600), id => order_id, item => product";
    let segments = "demo_shop(600), columns => [region, category, product]";
    let sequences = "demo_shop(200), id => customer_id, time => order_id, item => category";
    let graphs = "(SELECT value / 5 AS g, value % 3 AS a, 3 + value * value % 7 % 3 AS b, \
                  value * value % 11 % 4 AS label FROM range(300)), graph => g, source => a, target => b";
    for (call, sort_keys) in [
        (format!("closed_itemsets({baskets})"), "count DESC, items"),
        (format!("assoc_rules({baskets})"), "count DESC, antecedent, consequent"),
        (format!("assoc_rules({baskets})"), "leverage DESC, antecedent, consequent"),
        (
            format!("assoc_rules({baskets}, utility => price)"),
            "utility DESC, antecedent, consequent",
        ),
        (format!("frequent_episodes({sequences}, max_span => 30)"), "count DESC, pattern"),
        (format!("high_utility_itemsets({baskets}, utility => price)"), "utility DESC, items"),
        (
            format!(
                "analyze_contributions({segments}, contrast => order_id < 300, metric => price)"
            ),
            "abs(contribution) DESC, items",
        ),
        (format!("seq_patterns({sequences})"), "support DESC, pattern"),
        (format!("subgraphs({graphs})"), "count DESC, dfs_code"),
        (
            format!("frequent_itemsets({baskets}, contrast => region = 'west')"),
            "abs(target_support - other_support) DESC, items",
        ),
    ] {
        let sql = format!("SELECT * FROM {call} ORDER BY {sort_keys} LIMIT 40");
        let plan = query_rows(&ctx, &format!("EXPLAIN {sql}")).await.join("\n");
        assert_contains_all(&plan, &["tasks=5 slices", "top_k=40"]);
        assert_matches_local(&ctx, &sql).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn plans_have_several_mining_tasks() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(6).await;
    let explain_query = async |sql: String| query_rows(&ctx, &sql).await.join("\n");
    let broadcast_sql =
        format!("SELECT * FROM closed_itemsets({LINES_INPUT}, min_count => 5) WHERE length > 2");
    assert_contains_all(
        &explain_query(format!("EXPLAIN {broadcast_sql}")).await,
        &["tasks=6 slices", "constraints=[length > 2"],
    );
    assert_contains_all(
        &explain_query(format!("EXPLAIN ANALYZE {broadcast_sql}")).await,
        &["partitions=6", "nodes_visited"],
    );
    let large_input = "demo_shop(30000), id => order_id, item => product";
    let large_input_sql =
        format!("EXPLAIN ANALYZE SELECT * FROM closed_itemsets({large_input}, min_count => 5)");
    assert_contains_all(&explain_query(large_input_sql).await, &["tasks=3 slices"]);
    let grouped_sql =
        format!("SELECT * FROM assoc_rules({LINES_INPUT}, min_count => 5, group_by => region)");
    assert_contains_all(
        &explain_query(format!("EXPLAIN {grouped_sql}")).await,
        &["tasks=6 by group", "Hash([region"],
    );

    query_rows(&ctx, "SET mining.broadcast_bytes = 0").await;
    let rules_sql =
        format!("SELECT * FROM assoc_rules({LINES_INPUT}, min_count => 9) WHERE lift > 2");
    let stages = ["stage=Count", "stage=Project", "stage=Mine", "stage=Split"];
    assert_contains_all(&explain_query(format!("EXPLAIN {rules_sql}")).await, &stages);
    for sql in [broadcast_sql, grouped_sql, rules_sql] {
        assert_matches_local(&ctx, &sql).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn all_tasks_mine_one_sample_of_a_random_input() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(6).await;
    query_rows(&ctx, "SET mining.broadcast_bytes = 0").await;
    let sample = "(SELECT range(8) AS items FROM range(1000) WHERE random() + value * 0 < 0.5)";
    let sql = format!(
        "SELECT count(*), count(DISTINCT count) FROM frequent_itemsets({sample}, min_count => 1)"
    );
    assert_eq!(query_rows(&ctx, &sql).await, ["255 1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn connect_preserves_session_state_and_unions_return_exact_rows() {
    let cluster = TestCluster::start_default();
    let ctx = create_session(3, 1024);
    query_rows(&ctx, "CREATE TABLE t AS SELECT [7, 8] AS items").await;
    query_rows(&ctx, "PREPARE increment(BIGINT) AS SELECT $1 + 1").await;
    connect(&ctx, cluster.address.parse().unwrap()).await.unwrap();
    assert_eq!(query_rows(&ctx, "EXECUTE increment(41)").await, ["42"]);
    let sql = "SELECT value FROM range(2) UNION ALL \
        SELECT items[1] FROM frequent_itemsets(t, min_count => 1) ORDER BY 1";
    assert_eq!(query_rows(&ctx, sql).await, ["0", "1", "7", "7", "8"]);
    let call = format!("frequent_itemsets({LINES_INPUT}, min_count => 30)");
    for branch in ["SELECT 1", "SELECT count(*) FROM demo_shop(9)", "SELECT 1 WHERE random() > 2"] {
        assert_matches_local(&ctx, &format!("SELECT count FROM {call} UNION ALL {branch}")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn scalar_subqueries_and_errors_match_local_execution() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(3).await;
    let call = format!("maximal_itemsets({LINES_INPUT}, min_count => 90)");
    let sql = format!(
        "SELECT count, (SELECT max(count) FROM {call}), (SELECT nullif(value, 1) FROM range(0)) FROM {call}"
    );
    assert_matches_local(&ctx, &sql).await;
    for (value, expected_message) in [
        (format!("(SELECT count FROM {call})"), "more than one row"),
        ("1 / (count - count)".into(), "Divide by zero"),
    ] {
        let error = try_query(&ctx, &format!("SELECT {value} FROM {call}")).await.unwrap_err();
        assert_contains_all(&error.to_string(), &[expected_message]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn executors_spill_input_that_exceeds_their_memory_limit() {
    let cluster = TestCluster::start([1, 2], "1m", 120);
    let ctx = cluster.create_session(3).await;
    let lines = "demo_shop(10000), id => order_id, item => product";
    assert_matches_local(&ctx, &format!("SELECT * FROM closed_itemsets({lines}, min_count => 50)"))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelled_query_releases_executor_cores_and_files() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(4).await;
    let endless_sql =
        format!("SELECT count FROM closed_itemsets({ENDLESS_BASKETS}, min_count => 1)");
    tokio::select! {
        result = try_query(&ctx, &endless_sql) => panic!("the search ended before its cancellation: {:?}", result.err()),
        () = wait_until(|| cluster.executors.iter().all(|executor| executor.count_files() > 0)) => {}
    }
    // This query can start only after the cancelled search has released its cores.
    assert_matches_local(
        &ctx,
        &format!("SELECT * FROM closed_itemsets({LINES_INPUT}, min_count => 30)"),
    )
    .await;
    // A task that starts while its job is being removed may still write a file's header.
    let list_file_sizes = || cluster.executors.iter().flat_map(DfmineProcess::list_file_sizes);
    wait_until(|| list_file_sizes().all(|size| size < 512)).await;
}

#[test]
fn cli_reads_and_writes_local_files_through_a_cluster() {
    let cluster = TestCluster::start_default();
    let directory = TestDirectory::new();
    directory.write_file("sales.csv", "Order;Item\n1;007\n1;7\n2;007\n");
    let sql = "COPY (FROM 'sales.csv') TO 'sales.parquet';
        COPY (SELECT items, count FROM closed_itemsets('sales.parquet', min_count => 1) ORDER BY count) TO 'found.csv';
        SELECT count FROM frequent_itemsets('sales.csv', min_count => 1) ORDER BY items;";
    let arguments = ["--cluster", &cluster.address, "--format", "csv", "-c"];
    assert_eq!(
        directory.run_dfmine(&[&arguments[..], &[sql]].concat()).expect_success(),
        "count\n2\n1\n1\n"
    );
    assert_eq!(directory.read_file("found.csv").lines().count(), 3);

    let sql = "FROM closed_itemsets('sales.parquet', columns => '*', weight => -1, min_count => 1)";
    let output = directory.run_dfmine(&[&arguments[..], &[sql]].concat());
    let expected = "Error: closed_itemsets: weight is -1 for a row";
    assert!(
        output.stderr.starts_with(expected),
        "expected stderr to start with {expected:?}, got {:?}",
        output.stderr
    );
}

#[test]
fn unreachable_scheduler_error_includes_the_cause() {
    let unresponsive_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("df://{}", unresponsive_listener.local_addr().unwrap());
    let directory = TestDirectory::new();
    let assert_fails = |arguments: &[&str], expected_fragments: &[&str]| {
        let output = directory.run_dfmine(arguments);
        assert_ne!(output.exit_code, Some(0));
        assert_contains_all(&output.stderr, expected_fragments);
    };
    assert_fails(
        &["--cluster", &address, "-c", "SELECT 1"],
        &["cannot reach", &address, "no response"],
    );
    drop(unresponsive_listener);
    assert_fails(&["--cluster", &address, "-c", "SELECT 1"], &["cannot reach", "refused"]);
    assert_fails(&["executor", "--scheduler", &address], &["cannot reach", "refused"]);
    assert_fails(&["--cluster", "127.0.0.1", "-c", "SELECT 1"], &["df://HOST:PORT"]);
}
