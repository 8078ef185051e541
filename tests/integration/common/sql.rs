//! Creates test sessions, runs queries, and formats their results as text.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, ListBuilder, RecordBatch, StringBuilder};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use fastrand::Rng;

pub fn create_session(partition_count: usize, batch_size: usize) -> SessionContext {
    create_session_with_runtime(RuntimeEnvBuilder::new(), partition_count, batch_size)
}

pub fn create_session_with_runtime(
    runtime: RuntimeEnvBuilder,
    partition_count: usize,
    batch_size: usize,
) -> SessionContext {
    let config =
        SessionConfig::new().with_target_partitions(partition_count).with_batch_size(batch_size);
    let config = config.with_information_schema(true);
    let runtime = runtime.build_arc().unwrap();
    let ctx = SessionContext::new_with_config_rt(config, runtime).enable_url_table();
    datafusion_mining::register(&ctx).unwrap();
    datafusion_mining::register_readers(&ctx).unwrap();
    ctx.register_udtf("baskets", Arc::new(BasketsFunction));
    ctx
}

/// Returns the number of seeds for a property test: `default_count`, multiplied by the environment
/// variable `EFFORT` if it is set.
pub fn get_seed_count(default_count: u64) -> u64 {
    default_count * std::env::var("EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

/// Creates a session with a random partition count, batch size and SIMD level.
pub async fn create_random_session(rng: &mut Rng) -> SessionContext {
    let ctx = create_session(rng.usize(1..4), [1, 3, 8192][rng.usize(0..3)]);
    let (simd_level, _) =
        rng.choice(datafusion_mining_algorithms::primitives::simd::detect_simd_levels()).unwrap();
    query_rows(&ctx, &format!("SET mining.simd = '{simd_level}'")).await;
    ctx
}

/// Registers `table` as `name`, split into small batches over one to three partitions.
pub fn register_partitioned_table(
    ctx: &SessionContext,
    name: &str,
    table: &RecordBatch,
    rng: &mut Rng,
) {
    let mut partitions = vec![Vec::new(); rng.usize(1..4)];
    let mut start = 0;
    while start < table.num_rows() {
        let row_count = rng.usize(1..20).min(table.num_rows() - start);
        let partition = rng.usize(..partitions.len());
        partitions[partition].push(table.slice(start, row_count));
        start += row_count;
    }
    ctx.deregister_table(name).unwrap();
    ctx.register_table(name, Arc::new(MemTable::try_new(table.schema(), partitions).unwrap()))
        .unwrap();
}

/// Formats each row of `batches` as one string per column.
pub fn format_cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::default().with_null("NULL");
    let format_batch = |batch: &RecordBatch| {
        let columns: Vec<_> = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
            .collect();
        let format_row =
            |row_index| columns.iter().map(|column| column.value(row_index).to_string()).collect();
        (0..batch.num_rows()).map(format_row).collect::<Vec<_>>()
    };
    batches.iter().flat_map(format_batch).collect()
}

pub async fn try_query(ctx: &SessionContext, sql: &str) -> Result<Vec<RecordBatch>> {
    ctx.sql(sql).await?.collect().await
}

/// Returns the rows of `sql` in result order, with a space between values. Panics if `sql` fails.
pub async fn query_rows(ctx: &SessionContext, sql: &str) -> Vec<String> {
    let batches = try_query(ctx, sql)
        .await
        .unwrap_or_else(|error| panic!("query failed: {sql}\nerror: {error}"));
    format_cells(&batches).iter().map(|row| row.join(" ")).collect()
}

pub async fn query_sorted_rows(ctx: &SessionContext, sql: &str) -> Vec<String> {
    let mut rows = query_rows(ctx, sql).await;
    rows.sort();
    rows
}

/// Returns the metric `name` of `MiningExec`, parsed from `EXPLAIN ANALYZE`, which rounds large
/// values and gives them a suffix such as `K`.
pub async fn query_metric(ctx: &SessionContext, sql: &str, name: &str) -> f64 {
    let plan = query_rows(ctx, &format!("EXPLAIN ANALYZE {sql}")).await.join("\n");
    let line = plan.lines().find(|line| line.contains("MiningExec")).unwrap();
    let value = line.split(&format!("{name}=")).nth(1).unwrap().split([',', ']']).next().unwrap();
    let (number, unit) = value.split_once(' ').unwrap_or((value, ""));
    let exponent = ["", "K", "M", "B"].iter().position(|suffix| *suffix == unit).unwrap();
    number.parse::<f64>().unwrap() * 1000f64.powi(exponent as i32)
}

/// A table function for test input. `baskets('ab, c')` returns the rows `(1, [a, b])` and
/// `(2, [c])`, in the columns `id` and `items`.
#[derive(Debug)]
struct BasketsFunction;

impl TableFunctionImpl for BasketsFunction {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let text = args.exprs()[0].as_literal().unwrap().to_string();
        let mut items = ListBuilder::new(StringBuilder::new());
        for basket in text.split(',') {
            items.append_value(basket.trim().chars().map(|item| Some(item.to_string())));
        }
        let items: ArrayRef = Arc::new(items.finish());
        let ids = Arc::new(Int64Array::from_iter_values(1..=items.len() as i64));
        let table = RecordBatch::try_from_iter([("id", ids as ArrayRef), ("items", items)])?;
        Ok(Arc::new(MemTable::try_new(table.schema(), vec![vec![table]])?))
    }
}
