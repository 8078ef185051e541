//! Every mining function under allocation failures, cancellation and a stalled consumer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_mining::{FUNCTIONS, Monitor};
use futures::StreamExt;

use crate::common::memory_pool::{create_fault_injecting_session, create_limited_session};
use crate::common::sql::{format_cells, query_rows, query_sorted_rows, try_query};
use crate::common::wait_until;
use crate::host_application::RULES_QUERY;

/// Sixty baskets that each lack one of sixty items. Their 2^60 itemsets are all closed, so a search
/// with `min_count => 1` does not terminate.
pub const ENDLESS_BASKETS: &str = "(SELECT b.value AS id, i.value AS item FROM range(60) b, range(60) i WHERE b.value <> i.value)";

const LONG_FORMAT: &str = "id => id, item => item";

/// The same input as sequences.
const ENDLESS_SEQUENCES: &str = "(SELECT b.value AS id, i.value AS time, i.value AS item \
    FROM range(60) b, range(60) i WHERE b.value <> i.value)";
/// The same input as star graphs with one leaf per item.
const ENDLESS_GRAPHS: &str = "(SELECT b.value AS graph, 99 AS source, i.value AS target, \
    i.value AS label FROM range(60) b, range(60) i WHERE b.value <> i.value)";

#[tokio::test(flavor = "multi_thread")]
async fn failed_reservation_returns_all_rows_or_resources_exhausted() {
    let (ctx, pool) = create_fault_injecting_session();
    for function in FUNCTIONS {
        pool.failing_request.store(0, Relaxed);
        pool.request_count.store(0, Relaxed);
        let expected_row_count = query_rows(&ctx, function.example).await.len();
        let request_count = pool.request_count.load(Relaxed);
        assert!(request_count > 0, "{} made no memory request", function.name);
        for failing_request in (1..=request_count).step_by(request_count.div_ceil(8)) {
            wait_until(|| pool.reserved() == 0).await;
            pool.request_count.store(0, Relaxed);
            pool.failing_request.store(failing_request, Relaxed);
            match try_query(&ctx, function.example).await {
                Ok(batches) => assert_eq!(
                    format_cells(&batches).len(),
                    expected_row_count,
                    "{}",
                    function.name
                ),
                Err(error) => {
                    assert!(
                        matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)),
                        "expected ResourcesExhausted, got: {error}"
                    );
                    assert!(
                        error.to_string().contains("--memory-limit"),
                        "unexpected error message: {error}"
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn rules_are_unchanged_when_itemsets_exceed_memory() {
    let (ctx, pool) = create_fault_injecting_session();
    let expected = query_sorted_rows(&ctx, RULES_QUERY).await;
    let mut success_count = 0;
    for failing_request in 1..=pool.request_count.load(Relaxed) {
        wait_until(|| pool.reserved() == 0).await;
        pool.request_count.store(0, Relaxed);
        pool.failing_request.store(failing_request, Relaxed);
        if let Ok(batches) = try_query(&ctx, RULES_QUERY).await {
            let mut actual: Vec<_> =
                format_cells(&batches).iter().map(|row| row.join(" ")).collect();
            actual.sort();
            assert_eq!(actual, expected);
            success_count += 1;
        }
    }
    assert!(success_count > 2);
}

#[tokio::test]
async fn dropping_a_query_cancels_a_search_that_emits_no_rows() {
    let (ctx, pool) = create_fault_injecting_session();
    let calls = [
        format!("frequent_itemsets({ENDLESS_BASKETS}, min_count => 1)"),
        format!("frequent_itemsets({ENDLESS_BASKETS}, min_count => 1, algorithm => 'apriori')"),
        format!("closed_itemsets({ENDLESS_BASKETS}, min_count => 1)"),
        format!("closed_itemsets({ENDLESS_BASKETS}, min_count => 1, among => length % 2 = 0)"),
        format!("maximal_itemsets({ENDLESS_BASKETS}, min_count => 30)"),
        format!("representative_itemsets({ENDLESS_BASKETS}, min_count => 30, delta => 0.1)"),
        format!("generator_itemsets({ENDLESS_BASKETS}, min_count => 1)"),
        format!(
            "high_utility_itemsets({ENDLESS_BASKETS}, {LONG_FORMAT}, utility => item, min_utility => 1)"
        ),
        format!(
            "analyze_contributions({ENDLESS_BASKETS}, {LONG_FORMAT}, contrast => id < 30, metric => id, min_count => 1)"
        ),
        format!("significant_itemsets({ENDLESS_BASKETS}, {LONG_FORMAT}, contrast => id < 30)"),
        format!(
            "frequent_episodes({ENDLESS_SEQUENCES}, {LONG_FORMAT}, time => time, max_span => 60, min_count => 1)"
        ),
        format!(
            "maximal_episodes({ENDLESS_SEQUENCES}, {LONG_FORMAT}, time => time, max_span => 60, min_count => 30)"
        ),
        format!("rare_itemsets({ENDLESS_BASKETS}, min_count => 30)"),
        format!("negative_patterns({ENDLESS_BASKETS}, min_count => 30)"),
        format!("assoc_rules({ENDLESS_BASKETS}, min_count => 1)"),
        format!(
            "quantitative_rules({ENDLESS_BASKETS}, id => id, item => item, target => id, min_count => 2)"
        ),
        format!("seq_patterns({ENDLESS_SEQUENCES}, min_count => 1)"),
        format!("closed_seq_patterns({ENDLESS_SEQUENCES}, min_count => 1)"),
        format!("maximal_seq_patterns({ENDLESS_SEQUENCES}, min_count => 30)"),
        format!("seq_rules({ENDLESS_SEQUENCES}, min_count => 1)"),
        format!("subgraphs({ENDLESS_GRAPHS}, min_count => 1)"),
        format!("closed_subgraphs({ENDLESS_GRAPHS}, min_count => 1)"),
        format!("maximal_subgraphs({ENDLESS_GRAPHS}, min_count => 30)"),
    ];
    let queries = calls.map(|call| format!("SELECT count FROM {call} WHERE count % 100 = 99"));
    let baskets = format!("(SELECT array_agg(item) AS x FROM {ENDLESS_BASKETS} GROUP BY id)");
    for sql in
        queries.into_iter().chain([format!("SELECT closed_itemsets(x, 0.01) FROM {baskets}")])
    {
        pool.request_count.store(0, Relaxed);
        tokio::select! {
            result = try_query(&ctx, &sql) => {
                panic!("{sql} ended before cancellation: {:?}", result.err())
            }
            () = wait_until(|| pool.request_count.load(Relaxed) > 12) => {}
        }
        wait_until(|| pool.reserved() == 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn unbounded_search_streams_within_a_small_memory_pool() {
    let ctx = create_limited_session(16 << 20, RuntimeEnvBuilder::new());
    for call in [
        format!("closed_itemsets({ENDLESS_BASKETS}, min_count => 1)"),
        format!("assoc_rules({ENDLESS_BASKETS}, min_count => 1)"),
        format!("seq_patterns({ENDLESS_SEQUENCES}, min_count => 1)"),
        format!("subgraphs({ENDLESS_GRAPHS}, min_count => 1)"),
    ] {
        let query = ctx.sql(&format!("SELECT count FROM {call}")).await.unwrap();
        let mut batches = query.execute_stream().await.unwrap();
        let mut row_count = 0;
        while row_count < 50_000 {
            row_count += batches.next().await.unwrap().unwrap().num_rows();
        }
    }
}

#[tokio::test]
async fn stalled_consumer_applies_backpressure_only_to_its_query() {
    let (ctx, _) = create_fault_injecting_session();
    let monitor = Arc::new(Monitor::default());
    ctx.state_ref().write().config_mut().set_extension(Arc::clone(&monitor));
    let endless_sql =
        format!("SELECT items FROM frequent_itemsets({ENDLESS_BASKETS}, min_count => 1)");
    let mut stalled_stream = ctx.sql(&endless_sql).await.unwrap().execute_stream().await.unwrap();
    stalled_stream.next().await.unwrap().unwrap();

    let expected = query_sorted_rows(&ctx, RULES_QUERY).await;
    for actual in
        futures::future::join_all((0..32).map(|_| query_sorted_rows(&ctx, RULES_QUERY))).await
    {
        assert_eq!(actual, expected);
    }
    // One burst of 4 MiB has at most 64 batches, and the channel buffers a few more.
    assert!(monitor.patterns_found() as usize <= 33 * expected.len() + 72 * 8192);
}
