//! Regression tests for the workarounds in `src/cluster` that no other cluster test isolates.

use super::assert_matches_local;
use super::processes::TestCluster;
use crate::common::sql::{query_rows, try_query};

#[tokio::test(flavor = "multi_thread")]
async fn recursive_query_returns_the_local_rows() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(3).await;
    let sql = "WITH RECURSIVE numbers AS (
                 SELECT 1 AS n UNION ALL SELECT n + 1 FROM numbers WHERE n < 4)
               SELECT n FROM numbers";
    assert_matches_local(&ctx, sql).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn range_without_projected_columns_returns_the_local_rows() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(3).await;
    let sql = "SELECT items, count
               FROM frequent_itemsets((SELECT [7, 8] AS items FROM range(5)), min_count => 1)";
    assert_matches_local(&ctx, sql).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn executors_evaluate_list_functions() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(3).await;
    // The argument is a column, so the client cannot fold the calls into constants.
    let sql = "SELECT array_to_string(array_reverse(items), '+')
               FROM closed_itemsets(baskets('abc'), min_count => 1)";
    assert_eq!(query_rows(&ctx, sql).await, ["c+b+a"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn task_error_is_decoded_from_its_debug_text() {
    let cluster = TestCluster::start_default();
    let ctx = cluster.create_session(3).await;
    let sql = "SELECT 1 / (count - count) FROM closed_itemsets(baskets('abc'), min_count => 1)";
    let message = try_query(&ctx, sql).await.unwrap_err().to_string();
    assert!(message.contains("Divide by zero"), "expected a division error, got: {message}");
    assert!(!message.contains("DivideByZero"), "expected Display format, got Debug: {message}");
}
