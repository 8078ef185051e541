//! A query returns the exact rows after the loss of an executor, and fails if no executor remains.

#![cfg(unix)]

use std::cell::Cell;
use std::time::Duration;

use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use futures::future::join_all;
use tokio::time::{sleep, timeout};

use super::processes::{DfmineProcess, TestCluster};
use crate::common::sql::{create_session, query_rows, query_sorted_rows, try_query};
use crate::common::wait_until;
use crate::faults::ENDLESS_BASKETS;
use crate::program::assert_contains_all;

const EXECUTOR_TIMEOUT_SECONDS: u64 = 5;
/// Fails a test whose query hangs.
const QUERY_TIMEOUT: Duration = Duration::from_secs(300);
const TASK_COUNT: usize = 6;
const INPUT: &str = "demo_shop(1500), id => order_id, item => product";

struct LossScenario {
    sql: String,
    /// Forces the partitioned plan instead of the broadcast plan.
    is_partitioned: bool,
}

impl LossScenario {
    async fn start_cluster(&self, thread_count: usize) -> (TestCluster, SessionContext) {
        let cluster = TestCluster::start([thread_count; 2], "1g", EXECUTOR_TIMEOUT_SECONDS);
        let ctx = cluster.create_session(TASK_COUNT).await;
        if self.is_partitioned {
            query_rows(&ctx, "SET mining.broadcast_bytes = 0").await;
        }
        (cluster, ctx)
    }

    /// Runs the query and calls `on_file` with the executor each time that a task creates a file.
    async fn run_query(
        &self,
        thread_count: usize,
        mut on_file: impl FnMut(&DfmineProcess),
    ) -> Vec<String> {
        let (cluster, ctx) = self.start_cluster(thread_count).await;
        let watch_files = async {
            let mut file_counts = vec![0; cluster.executors.len()];
            loop {
                for (executor, file_count) in cluster.executors.iter().zip(&mut file_counts) {
                    let new_count = executor.count_files();
                    (*file_count..new_count).for_each(|_| on_file(executor));
                    *file_count = new_count;
                }
                sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            result = timeout(QUERY_TIMEOUT, query_sorted_rows(&ctx, &self.sql)) => result.unwrap(),
            never = watch_files => never,
        }
    }

    /// For each of `progress_fractions`, starts a cluster, sends `signal_name` to an executor at
    /// that fraction of the query, and asserts that the result equals the local one.
    async fn assert_exact_after_signal(
        &self,
        signal_name: &str,
        thread_count: usize,
        progress_fractions: &[f64],
    ) {
        let expected = query_sorted_rows(&create_session(2, 8192), &self.sql).await;
        assert!(!expected.is_empty());
        let mut total_file_count = 0;
        assert!(self.run_query(thread_count, |_| total_file_count += 1).await == expected);

        let signal_count = Cell::new(0);
        let run_with_signal = async |fraction: &f64| {
            let signal_index = (fraction * f64::from(total_file_count)) as u32;
            let mut file_index = 0;
            let on_file = |executor: &DfmineProcess| {
                if file_index == signal_index {
                    executor.send_signal(signal_name);
                    signal_count.set(signal_count.get() + 1);
                }
                file_index += 1;
            };
            let actual = self.run_query(thread_count, on_file).await;
            assert_eq!(
                actual.len(),
                expected.len(),
                "row count for thread_count {thread_count}, fraction {fraction}"
            );
            assert!(
                actual == expected,
                "rows differ for thread_count {thread_count}, fraction {fraction}"
            );
        };
        join_all(progress_fractions.iter().map(run_with_signal)).await;
        // The number of files varies between runs, so the last signal may come too late.
        assert!(signal_count.get() > 0);
    }

    async fn assert_exact_after_kills(&self) {
        for thread_count in [1, 3] {
            self.assert_exact_after_signal("KILL", thread_count, &[0.1, 0.35, 0.55, 0.75, 0.9])
                .await;
        }
    }
}

/// The sort adds a stage that reads the mining stage's output.
fn create_sorted_scenario(call: &str, is_partitioned: bool) -> LossScenario {
    LossScenario { sql: format!("SELECT * FROM {call} ORDER BY count"), is_partitioned }
}

#[tokio::test(flavor = "multi_thread")]
async fn broadcast_plan_is_exact_after_a_kill() {
    let call = format!("closed_itemsets({INPUT}, min_count => 2)");
    create_sorted_scenario(&call, false).assert_exact_after_kills().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn partitioned_plan_is_exact_after_a_kill() {
    let call = format!("assoc_rules({INPUT}, min_count => 15)");
    create_sorted_scenario(&call, true).assert_exact_after_kills().await;
}

/// Here the mining stage is the last one, so the client downloads its output.
#[tokio::test(flavor = "multi_thread")]
async fn grouped_plan_is_exact_after_a_kill() {
    let sql = format!("SELECT * FROM closed_itemsets({INPUT}, min_count => 2, group_by => region)");
    LossScenario { sql, is_partitioned: false }.assert_exact_after_kills().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn top_k_plan_is_exact_after_a_kill() {
    let sql =
        format!("SELECT * FROM closed_itemsets({INPUT}) ORDER BY count DESC, items LIMIT 500");
    LossScenario { sql, is_partitioned: false }.assert_exact_after_kills().await;
}

/// A stopped process keeps its connections open, like a machine that has lost power.
#[tokio::test(flavor = "multi_thread")]
async fn query_is_exact_after_an_executor_becomes_unresponsive() {
    let call = format!("closed_itemsets({INPUT}, min_count => 2)");
    create_sorted_scenario(&call, false).assert_exact_after_signal("STOP", 2, &[0.3, 0.7]).await;
}

/// The result is larger than the client's buffer, so most of it passes through a spill file.
#[tokio::test(flavor = "multi_thread")]
async fn result_is_complete_after_a_kill_that_follows_its_first_batch() {
    let mut cluster = TestCluster::start([1, 1], "1g", 120);
    let ctx = cluster.create_session(TASK_COUNT).await;
    let sql = "SELECT items FROM frequent_itemsets((SELECT range(19) AS items), min_count => 1)";
    let mut batches = ctx.sql(sql).await.unwrap().execute_stream().await.unwrap();
    let mut row_count = 0;
    while let Some(batch) = batches.try_next().await.unwrap() {
        cluster.executors.clear();
        row_count += batch.num_rows();
    }
    assert_eq!(row_count, (1 << 19) - 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_fail_after_the_last_executor_is_lost() {
    let cluster = TestCluster::start([1], "1g", 3);
    let ctx = cluster.create_session(TASK_COUNT).await;
    let sql = format!("SELECT count FROM closed_itemsets({ENDLESS_BASKETS}, min_count => 1)");
    let kill_executor = async {
        wait_until(|| cluster.executors[0].count_files() > 0).await;
        cluster.executors[0].send_signal("KILL");
    };
    let (during_loss, ()) =
        futures::join!(timeout(QUERY_TIMEOUT, try_query(&ctx, &sql)), kill_executor);
    let after_loss = timeout(QUERY_TIMEOUT, try_query(&ctx, &sql)).await;
    for result in [during_loss, after_loss] {
        assert_contains_all(
            &result.unwrap().unwrap_err().to_string(),
            &["all executors were lost"],
        );
    }
}
