//! `Session`, `QueryHandle` and `render`, as an embedding application uses them.

use std::fs;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use datafusion::catalog::MemTable;
use datafusion::common::{Result, exec_err};
use datafusion::prelude::{DataFrame, col, lit};
use datafusion_mining::Monitor;
use datafusion_mining::render::{OutputFormat, RenderOptions, render_batches};
use datafusion_mining::session::{QueryHandle, Session, StatementResult, describe_error};
use futures::{FutureExt, TryStreamExt};
use tokio::sync::oneshot;

const TIMEOUT: Duration = Duration::from_secs(60);

/// One basket with 2^60 frequent itemsets, so the search ends only if it is stopped.
const ENDLESS_ITEMSETS: &str =
    "frequent_itemsets((SELECT range(60) AS endless_items), min_count => 1)";

fn create_session(thread_count: usize) -> Session {
    Session::builder().with_thread_count(thread_count).build().unwrap()
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(
            start_time.elapsed() < TIMEOUT,
            "timed out after {TIMEOUT:?} waiting for the condition"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
fn wait_for_result<T>(handle: QueryHandle<T>) -> Result<T> {
    assert!(handle.wait_timeout(TIMEOUT), "the query is still running after {TIMEOUT:?}");
    handle.wait()
}

#[track_caller]
fn plan_query(session: &Session, sql: &str) -> DataFrame {
    wait_for_result(session.execute_sql(sql)).unwrap().into_dataframe().unwrap()
}

fn render_dataframe(session: &Session, dataframe: DataFrame, format: OutputFormat) -> String {
    let schema = dataframe.schema().inner().clone();
    let batches = wait_for_result(session.collect_dataframe(dataframe)).unwrap();
    let mut output = Vec::new();
    render_batches(schema, &batches, &mut output, &RenderOptions::new(format)).unwrap();
    String::from_utf8(output).unwrap()
}

fn query_as_csv(session: &Session, sql: &str) -> String {
    render_dataframe(session, plan_query(session, sql), OutputFormat::Csv)
}

/// Returns after the search has produced its first rows.
fn start_endless_query(session: &Session) -> QueryHandle<impl Sized + use<>> {
    let dataframe = plan_query(session, &format!("SELECT sum(count) FROM {ENDLESS_ITEMSETS}"));
    let handle = session.collect_dataframe(dataframe);
    wait_until(|| handle.monitor().patterns_found() > 0);
    handle
}

#[test]
fn statement_returns_rows_a_row_count_or_nothing() {
    let session = create_session(2);
    let execute_sql = |sql: &str| session.execute_sql(sql).wait().unwrap();
    assert!(matches!(execute_sql("CREATE TABLE t (n BIGINT)"), StatementResult::Empty));
    assert!(matches!(execute_sql("INSERT INTO t VALUES (1), (2)"), StatementResult::RowCount(2)));
    assert!(matches!(execute_sql("DELETE FROM t WHERE n = 1"), StatementResult::RowCount(1)));
    assert_eq!(query_as_csv(&session, "FROM t"), "n\n2\n");

    let error = execute_sql("DROP TABLE t").into_dataframe().unwrap_err();
    assert!(
        describe_error(&error).contains("returned Empty; expected rows"),
        "unexpected error message: {error}"
    );
}

#[test]
fn filter_on_a_lazy_result_is_pushed_into_the_search() {
    let session = create_session(2);
    let itemsets = plan_query(&session, &format!("FROM {ENDLESS_ITEMSETS}"));
    let singletons = itemsets.filter(col("length").eq(lit(1))).unwrap();
    let batches = wait_for_result(session.collect_dataframe(singletons)).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 60);
}

#[tokio::test(flavor = "current_thread")]
async fn session_is_created_awaited_cancelled_and_dropped_in_a_host_runtime() -> Result<()> {
    for thread_count in [1, 2] {
        let session = create_session(thread_count);
        let sql = format!("FROM {ENDLESS_ITEMSETS} LIMIT 3");
        let dataframe = session.execute_sql(sql).await?.into_dataframe()?;
        assert_eq!(dataframe.clone().count().await?, 3);
        assert_eq!(session.collect_dataframe(dataframe).await?[0].num_rows(), 3);

        let handle = start_endless_query(&session);
        handle.cancel();
        assert!(handle.await.is_err());
        session.execute_sql("SET datafusion.execution.batch_size = 100").await?;
    }
    Ok(())
}

#[test]
fn cancelling_one_query_preserves_the_rows_progress_and_notes_of_another() {
    const ITEMSET_COUNT: usize = (1 << 20) - 1;
    for thread_count in [1, 2] {
        let session = create_session(thread_count);
        let (paused_sender, paused_receiver) = mpsc::channel();
        let (resume_sender, resume_receiver) = oneshot::channel();
        // This query stops reading after its first batch, until the other one is cancelled.
        let paused_query = session.spawn_query(async move |query| {
            let sql = "FROM frequent_itemsets(\
                       (SELECT 1 AS order_id, value AS product FROM range(20)), min_count => 1)";
            let dataframe = query.execute_sql(sql).await?.into_dataframe()?;
            let mut batches = dataframe.execute_stream().await?;
            let mut row_count = batches.try_next().await?.unwrap().num_rows();
            paused_sender.send(()).unwrap();
            resume_receiver.await.unwrap();
            while let Some(batch) = batches.try_next().await? {
                row_count += batch.num_rows();
            }
            Ok(row_count)
        });
        paused_receiver.recv_timeout(TIMEOUT).unwrap();

        let cancelled_query = start_endless_query(&session);
        let cancelled_monitor = cancelled_query.monitor().clone();
        cancelled_query.cancel();
        let error = wait_for_result(cancelled_query).err().unwrap();
        assert_eq!(describe_error(&error), "the query was cancelled");
        assert_eq!(cancelled_monitor.rows_loaded(), 1);
        assert_eq!(
            cancelled_monitor.take_notes(),
            ["frequent_itemsets inferred items => endless_items"]
        );

        let monitor = paused_query.monitor().clone();
        assert!(monitor.share_searched().is_some());
        resume_sender.send(()).unwrap();
        assert_eq!(wait_for_result(paused_query).unwrap(), ITEMSET_COUNT);
        assert_eq!(monitor.rows_loaded(), 20);
        assert_eq!(monitor.patterns_found(), ITEMSET_COUNT as u64);
        assert_eq!(
            monitor.take_notes(),
            ["frequent_itemsets inferred id => order_id, item => product"]
        );
    }
}

#[test]
fn dropping_a_handle_stops_the_search_and_releases_its_memory() {
    let session = create_session(2);
    let handle = start_endless_query(&session);
    let monitor = handle.monitor().clone();
    drop(handle);
    wait_until(|| monitor.share_searched().is_none());
    wait_until(|| session.context().runtime_env().memory_pool.reserved() == 0);
}

#[test]
fn cancelled_query_that_blocks_every_worker_does_not_delay_the_next() {
    let session = create_session(2);
    let (started_sender, started_receiver) = mpsc::channel();
    let (unblock_senders, unblock_receivers): (Vec<_>, Vec<_>) =
        (0..2).map(|_| mpsc::channel::<()>()).unzip();
    let blocked_query = session.spawn_query(async move |_| {
        for unblock_receiver in unblock_receivers {
            let started_sender = started_sender.clone();
            tokio::spawn(async move {
                started_sender.send(()).unwrap();
                unblock_receiver.recv().ok();
            });
        }
        std::future::pending::<Result<()>>().await
    });
    for _ in &unblock_senders {
        started_receiver.recv_timeout(TIMEOUT).unwrap();
    }
    blocked_query.cancel();

    let next_query = session.spawn_query(async |_| Ok(tokio::spawn(async { 42 }).await.unwrap()));
    assert_eq!(wait_for_result(next_query).unwrap(), 42);
    drop(unblock_senders);
    assert!(wait_for_result(blocked_query).is_err());
}

#[test]
fn cancelled_copy_leaves_its_target_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    let target = directory.path().join("itemsets.csv");
    fs::write(&target, "previous").unwrap();
    let session = create_session(2);
    let sql = format!("COPY (FROM {ENDLESS_ITEMSETS}) TO '{}'", target.display());
    let handle = session.execute_sql(sql);
    wait_until(|| handle.monitor().patterns_found() > 0);
    handle.cancel();

    assert!(wait_for_result(handle).is_err());
    assert_eq!(fs::read_to_string(&target).unwrap(), "previous");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn session_monitor_receives_the_notes_and_progress_of_every_query() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("orders.csv");
    fs::write(&path, "Sales report\n\norder_id,product\n1,tea\n1,milk\n2,tea\n").unwrap();
    let session_monitor = Arc::new(Monitor::default());
    let session = Session::builder().with_monitor(session_monitor.clone()).build().unwrap();

    let sql = format!(
        "FROM frequent_itemsets('{}', id => order_id, item => product, min_count => 1)",
        path.display()
    );
    let handle = session.execute_sql(sql);
    let planning_monitor = handle.monitor().clone();
    let dataframe = handle.wait().unwrap().into_dataframe().unwrap();
    let notes = planning_monitor.take_notes();
    assert!(
        matches!(&notes[..], [note] if note.contains("the header is on line 3")),
        "expected one note about the header line, got {notes:?}"
    );
    assert_eq!(session_monitor.take_notes(), notes);

    for _ in 0..2 {
        let handle = session.collect_dataframe(dataframe.clone());
        assert!(handle.wait_timeout(TIMEOUT));
        assert_eq!(handle.monitor().rows_loaded(), 3);
    }
    assert_eq!(planning_monitor.rows_loaded(), 0);
    assert_eq!(session_monitor.rows_loaded(), 6);
    assert_eq!(session_monitor.patterns_found(), 6);
}

#[test]
fn cancellation_reaches_the_type_inference_of_a_path() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("orders.csv");
    fs::write(&path, "order_id,product\n1,tea\n").unwrap();
    let sql = format!("FROM '{}'", path.display());
    let session = create_session(2);

    // The task never yields, so only the reader can observe the cancellation.
    let (started_sender, started_receiver) = mpsc::channel();
    let task_sql = sql.clone();
    let handle = session.spawn_query(async move |query| {
        started_sender.send(()).unwrap();
        wait_until(|| query.is_cancelled());
        query.execute_sql(&task_sql).await
    });
    started_receiver.recv_timeout(TIMEOUT).unwrap();
    handle.cancel();
    let error = wait_for_result(handle).unwrap_err();
    assert!(describe_error(&error).contains("interrupted"), "unexpected error message: {error}");
    assert_eq!(query_as_csv(&session, &sql), "order_id,product\n1,tea\n");
}

#[test]
fn reduced_batch_size_applies_only_to_the_wide_query() {
    let session = create_session(2);
    session.execute_sql("SET datafusion.execution.batch_size = 20000").wait().unwrap();
    let get_batch_size = |sql: &str| plan_query(&session, sql).into_parts().0.config().batch_size();
    let columns: Vec<_> = (0..512).map(|index| format!("{index} AS column_{index}")).collect();
    assert_eq!(get_batch_size(&format!("SELECT {}", columns.join(", "))), 8192);
    assert_eq!(get_batch_size("SELECT 1"), 20_000);
}

#[test]
fn failed_update_keeps_concurrent_inserts() {
    let session = create_session(2);
    session.execute_sql("CREATE TABLE t AS SELECT 0 AS n").wait().unwrap();
    for _ in 0..50 {
        let update = session.execute_sql("UPDATE t SET n = 1 / n");
        let insert = session.execute_sql("INSERT INTO t VALUES (1)");
        assert!(wait_for_result(update).is_err());
        wait_for_result(insert).unwrap();
    }
    assert_eq!(query_as_csv(&session, "SELECT sum(n) AS total FROM t"), "total\n50\n");
}

#[test]
fn cancelled_update_leaves_every_partition_unchanged() {
    let session = create_session(2);
    let batches = wait_for_result(session.collect_dataframe(plan_query(&session, "SELECT 1 AS n")));
    let batches = batches.unwrap();
    let table = Arc::new(MemTable::try_new(batches[0].schema(), vec![batches; 2]).unwrap());
    session.context().register_table("t", table.clone()).unwrap();

    // The update blocks at the second partition. A queued writer makes `try_read` fail.
    let read_guard = table.batches[1].try_read().unwrap();
    let update = session.execute_sql("UPDATE t SET n = 10");
    wait_until(|| table.batches[1].try_read().is_err());
    update.cancel();
    assert!(wait_for_result(update).is_err());
    drop(read_guard);
    assert_eq!(query_as_csv(&session, "FROM t"), "n\n1\n1\n");
}

#[test]
fn create_table_keeps_a_table_that_was_created_concurrently() {
    for (clause, is_error_expected) in [("", true), ("IF NOT EXISTS", false)] {
        let session = create_session(2);
        let batches = session.collect_dataframe(plan_query(&session, "SELECT 1 AS n"));
        let batches = wait_for_result(batches).unwrap();
        let source = Arc::new(MemTable::try_new(batches[0].schema(), vec![batches]).unwrap());
        session.context().register_table("source", source.clone()).unwrap();

        // The first poll checks that `t` does not exist, then blocks in the scan of `source`.
        let write_guard = source.batches[0].try_write().unwrap();
        let (blocked_sender, blocked_receiver) = mpsc::channel();
        let blocked_query = session.spawn_query(async move |query| {
            let sql = format!("CREATE TABLE {clause} t AS FROM source");
            let mut statement = Box::pin(query.execute_sql(&sql));
            assert!((&mut statement).now_or_never().is_none());
            blocked_sender.send(()).unwrap();
            statement.await
        });
        blocked_receiver.recv_timeout(TIMEOUT).unwrap();
        wait_for_result(session.execute_sql("CREATE TABLE t AS SELECT 2 AS n")).unwrap();
        drop(write_guard);

        assert_eq!(wait_for_result(blocked_query).is_err(), is_error_expected);
        assert_eq!(query_as_csv(&session, "FROM t"), "n\n2\n");
    }
}

#[test]
fn failed_or_panicking_task_leaves_the_session_usable() {
    let session = create_session(2);
    let failing_query = session.spawn_query::<()>(async |_| exec_err!("expected failure"));
    assert_eq!(describe_error(&wait_for_result(failing_query).unwrap_err()), "expected failure");
    let panicking_query = session.spawn_query::<()>(async |_| panic!("expected panic"));
    assert!(wait_for_result(panicking_query).is_err());
    assert_eq!(query_as_csv(&session, "SELECT 42 AS n"), "n\n42\n");
}

#[test]
fn copy_rejects_an_unknown_format() {
    let directory = tempfile::tempdir().unwrap();
    let target = directory.path().join("rows.csv");
    let sql = format!("COPY (SELECT 1) TO '{}' STORED AS XML", target.display());
    let error = create_session(1).execute_sql(sql).wait().unwrap_err();
    assert!(
        describe_error(&error).contains("CSV or JSON, not XML"),
        "unexpected error message: {error}"
    );
    assert!(!target.exists());
}

#[test]
fn builder_rejects_zero_threads() {
    let error = Session::builder().with_thread_count(0).build().unwrap_err();
    assert!(error.to_string().contains("thread_count is 0"), "unexpected error message: {error}");
}

#[test]
fn rules_render_as_a_page_with_charts() {
    let session = create_session(2);
    let sql = "FROM assoc_rules(demo_shop(500), id => order_id, item => product, min_count => 20)";
    let page = render_dataframe(&session, plan_query(&session, sql), OutputFormat::Html);
    assert!(page.starts_with("<!DOCTYPE html>"));
    assert_eq!(page.matches("<figure ").count(), 3);
}

#[test]
fn session_and_handle_can_be_shared_between_threads() {
    fn assert_send_and_sync<T: Send + Sync>() {}
    assert_send_and_sync::<Session>();
    assert_send_and_sync::<QueryHandle<StatementResult>>();
}

#[test]
fn expression_over_sorted_rows_keeps_their_order() {
    let session = create_session(3);
    wait_for_result(session.execute_sql("SET datafusion.execution.batch_size = 10")).unwrap();
    let sorted = plan_query(&session, "FROM range(1000) ORDER BY value DESC");
    let shifted = sorted.select([(col("value") + lit(1)).alias("x")]).unwrap();
    let expected: String = (1..=1000).rev().map(|number| format!("{number}\n")).collect();
    assert_eq!(render_dataframe(&session, shifted, OutputFormat::Csv), format!("x\n{expected}"));
}
