//! Input that exceeds the memory pool. The expected rows come from an unlimited session, which
//! other tests compare with brute force.

use std::sync::Arc;

use datafusion::datasource::MemTable;
use datafusion::error::DataFusionError;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;

use crate::common::files::count_files;
use crate::common::memory_pool::create_limited_session;
use crate::common::sql::{create_session, query_metric, query_rows, query_sorted_rows, try_query};
use crate::common::wait_until;

/// Much smaller than the tables.
const POOL_SIZE: usize = 900 << 10;

const LINES_INPUT: &str = "lines, id => order_id, item => product";

/// Registers `lines` (shuffled order lines), `baskets` (the same orders as lists) and `products`.
async fn register_tables(ctx: &SessionContext) {
    let tables = [
        ("lines", "SELECT * FROM demo_shop(16000) ORDER BY md5(order_id || product)"),
        (
            "baskets",
            "SELECT region, array_agg(product) AS items FROM demo_shop(16000) GROUP BY order_id, region",
        ),
        ("products", "SELECT DISTINCT product, category, price FROM demo_shop(16000)"),
    ];
    for (name, sql) in tables {
        let batches = try_query(&create_session(1, 512), sql).await.unwrap();
        let partitions = batches.chunks(batches.len().div_ceil(2)).map(<[_]>::to_vec).collect();
        let table = MemTable::try_new(batches[0].schema(), partitions).unwrap();
        ctx.register_table(name, Arc::new(table)).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn spilled_results_equal_in_memory_results() {
    let directory = tempfile::tempdir().unwrap();
    let limited_ctx = create_limited_session(
        POOL_SIZE,
        RuntimeEnvBuilder::new().with_temp_file_path(directory.path()),
    );
    let unlimited_ctx = create_session(2, 512);
    futures::join!(register_tables(&limited_ctx), register_tables(&unlimited_ctx));
    let taxonomy = "taxonomy => (SELECT product, category FROM products)";
    for call in [
        format!("frequent_itemsets({LINES_INPUT}, min_count => 20)"),
        format!("frequent_itemsets({LINES_INPUT}, min_count => 60, algorithm => 'fp_growth')"),
        format!("frequent_itemsets({LINES_INPUT}) WHERE length = 3 ORDER BY count DESC, items LIMIT 40"),
        format!(
            "frequent_itemsets({LINES_INPUT}, min_count => 200, {taxonomy}, level_support => [0.02])"
        ),
        format!("closed_itemsets({LINES_INPUT}, min_count => 15, weight => customer_id % 3)"),
        format!("closed_itemsets({LINES_INPUT}, min_count => 60, among => length < 3)"),
        format!(
            "closed_itemsets({LINES_INPUT}, contrast => region = 'north', min_target_support => 0.01)"
        ),
        format!("closed_itemsets({LINES_INPUT}, group_by => region, min_support => 0.01)"),
        format!(
            "closed_itemsets({LINES_INPUT}, group_by => customer_id, min_count => 6, with_ids => true)"
        ),
        format!("maximal_itemsets({LINES_INPUT}, min_count => 20)"),
        format!(
            "maximal_itemsets({LINES_INPUT}, min_count => 1800, ranges => customer_id, range_bins => 3)"
        ),
        "closed_itemsets(lines, id => [ordered_at, region], item => nullif(product, 'milk'), \
         columns => [category], group_by => arrow_cast(nullif(region, 'east'), 'Dictionary(Int8, Utf8)'), \
         min_support => 0.05)".into(),
        "maximal_itemsets(baskets, min_count => 20)".into(),
        "frequent_itemsets(baskets, group_by => region, min_count => 20)".into(),
        format!("assoc_rules({LINES_INPUT}, min_count => 50, min_confidence => 0.3)"),
        format!(
            "assoc_rules({LINES_INPUT}, min_count => 30, attributes => (SELECT product, price FROM products)) \
             WHERE array_sum(consequent_price) > 10 AND array_has(antecedent, 'milk')"
        ),
    ] {
        let sql = format!("SELECT * FROM {call}");
        let expected = query_sorted_rows(&unlimited_ctx, &sql).await;
        assert!(expected.len() > 5, "expected more than 5 rows from {sql}");
        assert!(
            query_sorted_rows(&limited_ctx, &sql).await == expected,
            "rows differ under the memory limit for {sql}"
        );
        wait_until(|| count_files(directory.path()) == 0).await;
    }
    let sql = format!("SELECT * FROM closed_itemsets({LINES_INPUT}, min_count => 20)");
    assert!(query_metric(&limited_ctx, &sql, "spill_count").await > 4.0);
    assert_eq!(query_metric(&unlimited_ctx, &sql, "spill_count").await, 0.0);
}

/// Checks the itemsets of `row_count` rows, in which adjacent rows have different ids.
async fn assert_scattered_rows_are_mined(limited_ctx: &SessionContext, row_count: usize) {
    let rows = format!("SELECT value % 30011 AS id, value % 7 AS item FROM range({row_count})");
    let sql =
        format!("SELECT * FROM closed_itemsets(({rows}), id => id, item => item, min_count => 9)");
    let expected = query_sorted_rows(&create_session(2, 512), &sql).await;
    assert!(expected.len() > 5, "expected more than 5 rows from {sql}");
    assert_eq!(query_sorted_rows(limited_ctx, &sql).await, expected);
}

/// One split by id leaves parts that are too large for the pool.
#[tokio::test(flavor = "multi_thread")]
async fn rows_are_split_by_id_in_several_passes() {
    let ctx = create_limited_session(150 << 10, RuntimeEnvBuilder::new());
    assert_scattered_rows_are_mined(&ctx, 130_000).await;
}

/// Only the feature `cluster` has a dependency that exports the type `Bytes`.
#[cfg(feature = "cluster")]
mod custom_storage {
    use datafusion::error::Result;
    use datafusion::execution::{DiskManager, SpillFile, SpillWriter, TempFileFactory};
    use futures::stream::BoxStream;
    use prost::bytes::Bytes;

    use super::*;

    struct PathlessFileFactory(Arc<DiskManager>);

    impl TempFileFactory for PathlessFileFactory {
        fn create_temp_file(&self, description: &str) -> Result<Arc<dyn SpillFile>> {
            Ok(Arc::new(PathlessFile(self.0.create_tmp_file(description)?)))
        }
    }

    /// A file that can be read only as a stream.
    struct PathlessFile(Arc<dyn SpillFile>);

    impl SpillFile for PathlessFile {
        fn size(&self) -> Option<u64> {
            None
        }

        fn read_stream(&self) -> Result<BoxStream<'static, Result<Bytes>>> {
            self.0.read_stream()
        }

        fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
            self.0.open_writer()
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn spill_files_without_a_path_are_read_as_streams() {
        let disk_manager = Arc::new(DiskManagerBuilder::default().build().unwrap());
        let factory = Arc::new(PathlessFileFactory(disk_manager));
        let builder = DiskManagerBuilder::default().with_temp_file_factory(factory);
        let runtime = RuntimeEnvBuilder::new().with_disk_manager_builder(builder);
        assert_scattered_rows_are_mined(&create_limited_session(POOL_SIZE, runtime), 50_000).await;
    }
}

#[tokio::test]
async fn conflicting_weights_are_detected_across_spill_files() {
    let ctx = create_limited_session(POOL_SIZE, RuntimeEnvBuilder::new());
    register_tables(&ctx).await;
    let weight = "CASE WHEN order_id = 77 THEN length(product) ELSE 1 END";
    let sql =
        format!("SELECT * FROM closed_itemsets({LINES_INPUT}, min_count => 9, weight => {weight})");
    let error = try_query(&ctx, &sql).await.unwrap_err().to_string();
    assert!(
        error.contains("the rows of id 77 disagree on weight"),
        "unexpected error message: {error}"
    );
}

#[tokio::test]
async fn inferred_roles_and_null_contrasts_are_verified_in_spilled_input() {
    let ctx = create_limited_session(POOL_SIZE, RuntimeEnvBuilder::new());
    register_tables(&ctx).await;
    let partial_contrast = "nullif(order_id <> 77 OR length(product) % 2 = 0, false)";
    for (input, expected) in [
        ("(SELECT product AS p, order_id AS q FROM lines)".into(), "id => q, item => p"),
        (format!("{LINES_INPUT}, contrast => {partial_contrast}"), "id 77 disagree on contrast"),
    ] {
        let sql = format!("SELECT * FROM closed_itemsets({input}, min_count => 9000)");
        let error = try_query(&ctx, &sql).await.unwrap_err().to_string();
        assert!(error.contains(expected), "expected {expected:?} in the error: {error}");
    }
}

#[tokio::test]
async fn unspillable_query_reports_the_memory_limit() {
    let disabled_disk_manager = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let diskless_ctx = create_limited_session(
        POOL_SIZE,
        RuntimeEnvBuilder::new().with_disk_manager_builder(disabled_disk_manager),
    );
    let ctx = create_limited_session(POOL_SIZE, RuntimeEnvBuilder::new());
    futures::join!(register_tables(&ctx), register_tables(&diskless_ctx));
    for (ctx, call) in [
        (&diskless_ctx, format!("closed_itemsets({LINES_INPUT}, min_count => 9)")),
        (&ctx, format!("closed_itemsets({LINES_INPUT}, min_count => 9, with_ids => true)")),
        (&ctx, format!("rare_itemsets({LINES_INPUT}, min_count => 9)")),
        (&ctx, format!("seq_patterns({LINES_INPUT}, time => price, min_count => 9)")),
    ] {
        let error = try_query(ctx, &format!("SELECT * FROM {call}")).await.unwrap_err();
        assert!(
            matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)),
            "expected ResourcesExhausted, got: {error}"
        );
        assert!(error.to_string().contains("--memory-limit"), "unexpected error message: {error}");
    }
}

#[tokio::test]
async fn exceeding_the_disk_limit_fails_and_removes_spill_files() {
    let directory = tempfile::tempdir().unwrap();
    let sql = format!("SELECT * FROM assoc_rules({LINES_INPUT}, min_count => 50)");
    // Each attempt raises the disk limit, so the failure occurs later, until the query succeeds.
    for attempt in 0.. {
        let kilobytes: u64 = 1 + 500 * attempt;
        let runtime = RuntimeEnvBuilder::new().with_temp_file_path(directory.path());
        let ctx = create_limited_session(
            POOL_SIZE,
            runtime.with_max_temp_directory_size(kilobytes << 10),
        );
        register_tables(&ctx).await;
        let result = try_query(&ctx, &sql).await;
        wait_until(|| count_files(directory.path()) == 0).await;
        wait_until(|| ctx.runtime_env().memory_pool.reserved() == 0).await;
        let Err(error) = result else {
            assert!(attempt > 2);
            return assert!(!query_rows(&ctx, &sql).await.is_empty());
        };
        assert!(
            error.to_string().contains("max_temp_directory_size"),
            "unexpected error message: {error}"
        );
    }
}
