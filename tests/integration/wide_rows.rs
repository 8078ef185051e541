//! Batches are sized by bytes, so results with long values stream through a small memory pool.

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use crate::common::sql::{
    create_session, create_session_with_runtime, format_cells, query_rows, try_query,
};

const POOL_SIZE: usize = 8 << 20;
/// Twice the batch size limit for this pool and two threads, to allow for spare buffer capacity.
const MAX_BATCH_SIZE: usize = POOL_SIZE / 32;
const PADDING_LENGTH: usize = 3000;

/// Creates `lines`: 7 transactions, each with every item from 0 to 6 except its own id. The values
/// of the `long_` columns are prefixed with `padding_length` tildes.
async fn create_lines(ctx: &SessionContext, padding_length: usize) {
    let padding = format!("repeat('~', {padding_length})");
    let sql = format!(
        "CREATE TABLE lines AS
         SELECT t.value AS id, i.value AS item, i.value / 2 AS time, {padding} || t.value AS long_id,
                {padding} || i.value AS long_item, {padding} || (t.value % 2) AS long_group
         FROM range(7) t, range(7) i WHERE t.value <> i.value"
    );
    query_rows(ctx, &sql).await;
}

fn create_small_pool_session() -> SessionContext {
    create_session_with_runtime(RuntimeEnvBuilder::new().with_memory_limit(POOL_SIZE, 1.0), 2, 8192)
}

/// Runs `sql` and returns the batches of all its partitions, as the last operator produced them.
async fn collect_batches(ctx: &SessionContext, sql: &str) -> Vec<RecordBatch> {
    let plan = ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
    let partitions = execute_stream_partitioned(plan, ctx.task_ctx()).unwrap();
    let batches = futures::stream::select_all(partitions).try_collect().await;
    batches.unwrap_or_else(|error| panic!("query failed: {sql}\nerror: {error}"))
}

fn format_sorted_rows(batches: &[RecordBatch]) -> Vec<String> {
    let padding = "~".repeat(PADDING_LENGTH);
    let rows = format_cells(batches).into_iter().map(|row| row.join(" ").replace(&padding, ""));
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows
}

/// Asserts that each query gives the same rows with long values as with short ones, and that no
/// batch of several rows exceeds [`MAX_BATCH_SIZE`] bytes.
async fn assert_bounded_batches(queries: &[String]) {
    let narrow_session = create_session(2, 8192);
    create_lines(&narrow_session, 0).await;
    let wide_session = create_small_pool_session();
    create_lines(&wide_session, PADDING_LENGTH).await;
    for sql in queries {
        let batches = collect_batches(&wide_session, sql).await;
        assert!(batches.len() > 1, "expected more than one batch: {sql}");
        for batch in batches.iter().filter(|batch| batch.num_rows() > 1) {
            let size = batch.get_array_memory_size();
            assert!(
                size <= MAX_BATCH_SIZE,
                "expected at most {MAX_BATCH_SIZE} bytes per batch, got {size}: {sql}"
            );
        }
        let expected = format_sorted_rows(&collect_batches(&narrow_session, sql).await);
        assert_eq!(format_sorted_rows(&batches), expected, "{sql}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn searches_split_batches_by_decoded_size() {
    let long_items = "lines, id => id, item => long_item";
    let long_ids = "lines, id => long_id, item => item, with_ids => true, min_count => 1";
    let graphs =
        "(SELECT long_id AS graph, 99 AS source, item AS target, long_item AS label FROM lines)";
    let calls = [
        format!("frequent_itemsets({long_items}, min_count => 1)"),
        format!("closed_itemsets({long_items}, min_count => 1, among => items[2] NOT LIKE '%3')"),
        format!("frequent_itemsets({long_items}, min_count => 1) WHERE items[1] NOT LIKE '%1'"),
        format!("assoc_rules({long_items}, min_count => 4)"),
        format!("negative_patterns({long_items}, min_count => 5)"),
        format!("rare_itemsets({long_items}, min_count => 4)"),
        format!("quantitative_rules({long_items}, target => id, min_count => 1)"),
        format!("frequent_itemsets({long_ids})"),
        format!("frequent_itemsets({long_ids}, weight => id, contrast => id < 3)"),
        "frequent_itemsets(lines, id => id, item => item, group_by => long_group, min_count => 1)".into(),
        "frequent_itemsets(lines, id => id, item => item, group_by => [long_id, time], min_count => 1)".into(),
        "frequent_itemsets(lines, id => id, item => item, min_count => 1,
                           attributes => (SELECT item, long_item FROM lines))".into(),
        format!("seq_patterns({long_items}, time => time, min_count => 1)"),
        format!("seq_rules({long_items}, time => time, min_count => 1)"),
        format!("seq_patterns({long_ids}, time => time)"),
        format!("subgraphs({graphs}, min_count => 1, with_ids => true)"),
    ];
    assert_bounded_batches(&calls.map(|call| format!("SELECT * FROM {call}"))).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn pattern_matching_functions_split_batches_by_size() {
    let input = "lines, id => long_id, item => item";
    let itemsets = format!("frequent_itemsets({input}, min_count => 1)");
    let annotated =
        format!("(SELECT *, (SELECT max(long_item) FROM lines) AS note FROM {itemsets})");
    let rules = "(SELECT [a.value] AS antecedent, [c.value] AS consequent, a.value AS confidence,
                         (SELECT max(long_item) FROM lines) AS note FROM range(2) a, range(10, 30) c)";
    let calls = [
        format!("measure_patterns({input}, with_ids => true, patterns => {itemsets})"),
        format!("measure_patterns({input}, patterns => {annotated})"),
        format!("diverse_patterns({input}, k => 100, patterns => {annotated})"),
        format!("recommend({input}, rules => {rules})"),
    ];
    assert_bounded_batches(&calls.map(|call| format!("SELECT * FROM {call}"))).await;
}

#[tokio::test]
async fn discretize_splits_batches_by_size() {
    let ctx = create_small_pool_session();
    let sql = "SELECT * FROM discretize((SELECT value, repeat('~', 10000) || value AS note FROM range(100)))";
    // The batches are slices of the input's buffers, so their rows are counted instead.
    let row_counts: Vec<_> =
        collect_batches(&ctx, sql).await.iter().map(RecordBatch::num_rows).collect();
    assert_eq!(row_counts.iter().sum::<usize>(), 100);
    assert!(
        row_counts.iter().all(|row_count| row_count * 10_000 <= MAX_BATCH_SIZE),
        "expected at most {MAX_BATCH_SIZE} bytes per batch, got row counts {row_counts:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn repartition_and_filter_do_not_merge_batches() {
    let call = "frequent_itemsets(lines, id => id, item => long_item, min_count => 1)";
    let queries = [
        format!("SELECT array_reverse(items) FROM {call}"),
        format!("SELECT items FROM {call} WHERE length < (SELECT max(id) FROM lines)"),
    ];
    assert_bounded_batches(&queries).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn aggregate_streams_groups_whose_results_exceed_the_pool() {
    let ctx = create_small_pool_session();
    // Each group has 31 itemsets with 80 items in all, so the 150 groups have 12 MB of them.
    let sql = "SELECT g, frequent_itemsets(basket, 1.0) FROM (
                   SELECT g.value AS g, array_agg(repeat('~', 1000) || i.value) AS basket
                   FROM range(150) g, range(5) i GROUP BY g.value)
               GROUP BY g";
    let sql = format!("SELECT g, cardinality(found) FROM ({sql}) t (g, found)");
    let mut expected: Vec<_> = (0..150).map(|group| format!("{group} 31")).collect();
    expected.sort();
    assert_eq!(format_sorted_rows(&collect_batches(&ctx, &sql).await), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn oversized_rows_wait_for_memory_and_fail_if_one_exceeds_the_pool() {
    let ctx = create_small_pool_session();
    // One value of 1 MB appears `repeat_count` times in the one closed pattern of each group.
    let create_query = |repeat_count: usize| {
        format!(
            "SELECT length FROM closed_seq_patterns(
                 (SELECT g.value AS g, 1 AS id, t.value AS time FROM range(4) g, range({repeat_count}) t),
                 id => id, time => time, item => repeat('~', 1000000), group_by => g, min_count => 1)
             WHERE items[2] <> ''"
        )
    };
    // Only one of these rows fits at a time.
    assert_eq!(query_rows(&ctx, &create_query(4)).await, ["4"; 4]);
    let error = try_query(&ctx, &create_query(20)).await.unwrap_err();
    assert!(
        matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)),
        "expected ResourcesExhausted, got: {error}"
    );
}

/// The 3 MB of items fit in the pool once, but not with the two copies that sorting requires.
#[tokio::test(flavor = "multi_thread")]
async fn copies_of_distinct_items_are_reserved() {
    let input = "(SELECT value AS id, repeat('~', 30000) || value AS item FROM range(100))";
    let sql = format!("SELECT count FROM frequent_itemsets({input}, min_count => 2)");
    let error = try_query(&create_small_pool_session(), &sql).await.unwrap_err();
    assert!(
        matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)),
        "expected ResourcesExhausted, got: {error}"
    );
}
