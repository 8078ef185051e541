//! Times every function through every interface, on generated Parquet files with long text items:
//! `cargo bench --bench interfaces [FILTER]...`. It prints a table for each size of input, with the
//! functions whose names contain any filter. To time Python too, set `DFMINE_PYTHON` to an
//! interpreter that has the package.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext, lit};
use datafusion_mining::{FUNCTIONS, MiningExt};
use futures::TryStreamExt;
use tokio::time::{sleep, timeout};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy)]
struct InputSize {
    basket_count: i64,
    file_count: i64,
    /// The multiplier of every `min_support`.
    support_factor: f64,
}

const SIZES: [InputSize; 2] = [
    InputSize { basket_count: 2_000, file_count: 1, support_factor: 30.0 },
    InputSize { basket_count: 500_000, file_count: 200, support_factor: 1.0 },
];

#[derive(Clone, Copy)]
enum OptionValue {
    Column(&'static str),
    Support(f64),
    Number(f64),
    Integer(i64),
    Table(&'static str),
}

use OptionValue::{Column, Integer, Number, Support, Table};

fn get_options(function: &str) -> Vec<(&'static str, OptionValue)> {
    let items = ("items", Column("items"));
    let sequence = ("sequence", Column("items"));
    let edges = ("edges", Column("edges"));
    let contrast = ("contrast", Column("is_large"));
    let id = ("id", Column("id"));
    let min_support = |fraction| ("min_support", Support(fraction));
    match function {
        "assoc_rules" => vec![items, min_support(1e-4), ("min_confidence", Number(0.5))],
        "colossal_itemsets" => vec![items, min_support(1e-4), ("k", Number(20.0))],
        "representative_itemsets" => vec![items, min_support(1e-4), ("delta", Number(0.2))],
        "rare_itemsets" => vec![items, min_support(4e-3)],
        "negative_patterns" => vec![items, min_support(8e-3)],
        "quantitative_rules" => vec![items, min_support(1e-4), ("target", Column("spent"))],
        "discretize" => vec![("columns", Column("spent"))],
        "recommend" => vec![items, id, ("rules", Table("rules")), ("k", Number(3.0))],
        "high_utility_itemsets" => {
            vec![items, ("utility", Column("prices")), ("min_utility", Number(2000.0))]
        }
        "analyze_contributions" => {
            vec![items, contrast, ("metric", Column("spent")), min_support(1e-4)]
        }
        "significant_itemsets" => vec![items, contrast],
        "significant_seq_patterns" => vec![sequence, contrast],
        "significant_subgraphs" => vec![edges, contrast, ("max_length", Number(4.0))],
        name if name.contains("episode") => {
            vec![sequence, ("max_span", Integer(5)), min_support(2e-5)]
        }
        "match_patterns" => vec![items, id, ("patterns", Table("rare_rules"))],
        "measure_patterns" => vec![items, ("patterns", Table("rules"))],
        "diverse_patterns" => {
            vec![items, ("patterns", Table("rules")), ("k", Number(50.0)), ("by", Column("lift"))]
        }
        name if name.contains("seq_") => vec![sequence, min_support(1e-4)],
        name if name.contains("subgraphs") => vec![edges, min_support(2e-3)],
        _ => vec![items, min_support(1e-4)],
    }
}

/// Writes baskets of skewed random products plus one of 400 planted itemsets. The first 50,000 are
/// also written as small graphs, with a vertex for each product.
async fn write_input(
    ctx: &SessionContext,
    basket_count: i64,
    file_count: i64,
    directory: &str,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut lines = Vec::new();
    let mut sample_skewed = |max: f64| (max * random.f64().powi(3)) as i64;
    for id in 0..basket_count {
        let planted_id = sample_skewed(400.0);
        let mut products: Vec<_> =
            (0..2 + sample_skewed(20.0)).map(|_| sample_skewed(5000.0)).collect();
        products
            .extend((0..3 + planted_id % 6).map(|index| (planted_id * 131 + index * 977) % 5000));
        products.retain(|_| sample_skewed(8.0) < 5);
        lines.extend(products.into_iter().zip(1..).map(|(product, index)| [id, index, product]));
    }
    let column =
        |index: usize| Arc::new(Int64Array::from_iter(lines.iter().map(|line| line[index])));
    let columns = ["id", "at", "product"].into_iter().enumerate();
    let batch =
        RecordBatch::try_from_iter(columns.map(|(index, name)| (name, column(index) as ArrayRef)));
    ctx.register_batch("lines", batch?)?;
    let format_label =
        |index| format!("['C', 'C', 'C', 'C', 'O', 'N', 'S'][1 + (id * ({index}) + id / 7) % 7]");
    let source = "greatest(0, at - 1 - product % 3)";
    let script = format!(
        "COPY (SELECT id % {file_count} AS part, id, sum(product % 17) * 0.7 AS spent,
            sum(product % 17) > 60 AS is_large, array_agg(0.5 + product % 17 * 0.7 ORDER BY at) AS prices,
            array_agg('Organic produce of the region, family pack no. ' || product ORDER BY at) AS items,
            array_agg({{source: {source}, target: at, source_label: {}, target_label: {}}}) AS edges
            FROM lines GROUP BY id) TO '{directory}/baskets/' STORED AS PARQUET PARTITIONED BY (part);
        CREATE EXTERNAL TABLE baskets STORED AS PARQUET LOCATION '{directory}/baskets/';
        COPY (SELECT edges, is_large FROM baskets WHERE id < 50000) TO '{directory}/molecules.parquet';
        CREATE EXTERNAL TABLE molecules STORED AS PARQUET LOCATION '{directory}/molecules.parquet';
        COPY (SELECT antecedent, consequent, count, confidence, lift
            FROM assoc_rules(baskets, items => items, min_count => {}, min_confidence => 0.5)
            WHERE cardinality(consequent) = 1) TO '{directory}/rules.parquet';
        CREATE EXTERNAL TABLE rules STORED AS PARQUET LOCATION '{directory}/rules.parquet';
        COPY (SELECT * FROM rules ORDER BY count, antecedent, consequent LIMIT 10000)
            TO '{directory}/rare_rules.parquet';
        CREATE EXTERNAL TABLE rare_rules STORED AS PARQUET LOCATION '{directory}/rare_rules.parquet'",
        format_label(source),
        format_label("at"),
        (basket_count / 2000).max(10),
    );
    for statement in script.split(';') {
        ctx.sql(statement).await?.collect().await?;
    }
    Ok(())
}

async fn count_rows(frame: DataFrame) -> Result<usize> {
    frame
        .execute_stream()
        .await?
        .try_fold(0, async |row_count, batch| Ok(row_count + batch.num_rows()))
        .await
}

/// The shorter time of two runs, in milliseconds.
async fn time_best_of_two(work: impl AsyncFn() -> Result<usize>) -> Result<String> {
    let mut min_milliseconds = u128::MAX;
    for _ in 0..2 {
        let start = Instant::now();
        work().await?;
        min_milliseconds = min_milliseconds.min(start.elapsed().as_millis());
    }
    Ok(min_milliseconds.to_string())
}

/// The maximum time in milliseconds, over several cancellation points, from dropping a query until
/// it has released all its memory, which happens when its last thread has stopped.
async fn measure_cancellation(ctx: &SessionContext, sql: &str) -> Result<u128> {
    const CANCELLATION_POINT_COUNT: u32 = 8;
    let start = Instant::now();
    let mut max_milliseconds = 0;
    count_rows(ctx.sql(sql).await?).await?;
    let total_duration = start.elapsed();
    for point in 1..CANCELLATION_POINT_COUNT {
        timeout(total_duration * point / CANCELLATION_POINT_COUNT, count_rows(ctx.sql(sql).await?))
            .await
            .ok()
            .transpose()?;
        let drop_time = Instant::now();
        while ctx.runtime_env().memory_pool.reserved() > 0 {
            sleep(Duration::from_millis(1)).await;
        }
        max_milliseconds = max_milliseconds.max(drop_time.elapsed().as_millis());
    }
    Ok(max_milliseconds)
}

fn create_command(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dfmine"));
    command.current_dir(directory).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

/// The shorter time of two runs of `dfmine.{call}`, or an empty string without `DFMINE_PYTHON`.
fn time_python_call(directory: &Path, call: &str) -> Result<String> {
    let Some(interpreter) = std::env::var_os("DFMINE_PYTHON") else { return Ok(String::new()) };
    let script = format!(
        "import dfmine, timeit\n\
         times = timeit.repeat(lambda: dfmine.{call}.collect(), number=1, repeat=2)\n\
         print(int(1000 * min(times)), end='')"
    );
    let output = Command::new(interpreter).current_dir(directory).args(["-c", &script]).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A scheduler or an executor.
struct Process(Child);

impl Process {
    /// Also returns the last word of its first log line, which for a scheduler is its address.
    fn spawn(directory: &Path, arguments: &[&str]) -> Result<(Self, String)> {
        let mut child = create_command(directory).args(arguments).spawn()?;
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line)?;
        Ok((Self(child), line.split_whitespace().last().unwrap().to_owned()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

async fn time_functions(size: InputSize, is_selected: impl Fn(&str) -> bool) -> Result<()> {
    let InputSize { basket_count, file_count, support_factor } = size;
    let ctx = SessionContext::new();
    let directory = tempfile::tempdir()?;
    let directory = directory.path();
    datafusion_mining::register(&ctx)?;
    write_input(&ctx, basket_count, file_count, &directory.to_string_lossy()).await?;
    let (_scheduler, address) = Process::spawn(directory, &["scheduler", "--port", "0"])?;
    let executor = ["executor", "--threads", "1", "--scheduler", &address];
    let _executors = [Process::spawn(directory, &executor)?, Process::spawn(directory, &executor)?];

    let scale_support = |fraction: f64| (fraction * support_factor).min(0.03);
    println!(
        "\n| {basket_count} baskets | Rows | SQL | `DataFrame` | Aggregate | Program | `COPY` | Cluster | Python | Stop |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for function in FUNCTIONS.iter().filter(|function| is_selected(function.name)) {
        let name = function.name;
        let options = get_options(function.name);
        let input = if name.contains("subgraphs") { "molecules" } else { "baskets" };
        let format_value = |value| match value {
            Column(name) | Table(name) => name.to_owned(),
            Support(fraction) => scale_support(fraction).to_string(),
            Number(number) => number.to_string(),
            Integer(integer) => integer.to_string(),
        };
        let named_arguments =
            options.iter().map(|&(name, value)| format!("{name} => {}", format_value(value)));
        let sql = format!(
            "SELECT * FROM {name}({input}, {})",
            Vec::from_iter(named_arguments).join(", ")
        );
        let positional_arguments =
            Vec::from_iter(options.iter().map(|&(_, value)| format_value(value))).join(", ");
        let aggregate = format!("SELECT {name}({positional_arguments}) FROM {input}");

        let keyword_arguments = options.iter().map(|&(name, value)| match value {
            Column(column) => format!("{name}='{column}'"),
            Table(table) => format!("{name}='{table}.parquet'"),
            _ => format!("{name}={}", format_value(value)),
        });
        let path = if input == "baskets" { "baskets/" } else { "molecules.parquet" };
        let python_call =
            format!("{name}('{path}', {})", Vec::from_iter(keyword_arguments).join(", "));

        let run_query = async |sql: &str| count_rows(ctx.sql(sql).await?).await;
        let run_dataframe = async || {
            let call = ctx.table(input).await?.mine(name);
            let rules = ctx.table("rules").await?;
            let rare_rules = ctx.table("rare_rules").await?;
            let call = options.iter().fold(call, |call, &(name, value)| match value {
                Column(column) => call.option(name, datafusion::prelude::col(column)),
                Support(fraction) => call.option(name, lit(scale_support(fraction))),
                Number(number) => call.option(name, lit(number)),
                Integer(integer) => call.option(name, lit(integer)),
                Table("rules") => call.relation(name, rules.clone()),
                Table(_) => call.relation(name, rare_rules.clone()),
            });
            count_rows(call.build()?).await
        };
        let run_program = async |arguments: &[&str]| {
            let output = create_command(directory)
                .args(["baskets/", "molecules.parquet", "rules.parquet", "rare_rules.parquet"])
                .args(arguments)
                .output()?;
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            Ok(0)
        };
        let copy = format!("COPY ({sql}) TO 'result.parquet'");
        let cells = [
            run_query(&sql).await?.to_string(),
            time_best_of_two(async || run_query(&sql).await).await?,
            time_best_of_two(run_dataframe).await?,
            match function.aggregate {
                [] => String::new(),
                _ => time_best_of_two(async || run_query(&aggregate).await).await?,
            },
            time_best_of_two(async || run_program(&["--format", "arrow", "-c", &sql]).await)
                .await?,
            time_best_of_two(async || run_program(&["-c", &copy]).await).await?,
            time_best_of_two(async || {
                run_program(&["--cluster", &address, "--format", "arrow", "-c", &sql]).await
            })
            .await?,
            time_python_call(directory, &python_call)?,
            measure_cancellation(&ctx, &sql).await?.to_string(),
        ];
        println!("| `{name}` | {} |", cells.join(" | "));
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let filters: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_selected =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    for size in SIZES {
        time_functions(size, is_selected).await?;
    }
    let ctx = SessionContext::new();
    datafusion_mining::register(&ctx)?;
    for (products, support) in
        [(50, 0.01), (20_000, 0.0001)].into_iter().filter(|_| is_selected("assoc_rules"))
    {
        let lines = format!(
            "SELECT value / 10, (value * (value % 9973) % 1000003) % {products} FROM range(100000000)"
        );
        let sql = format!("SELECT count FROM assoc_rules(({lines}), min_support => {support})");
        let milliseconds = measure_cancellation(&ctx, &sql).await?;
        println!("\nStopping rules on 100 million lines of {products} products: {milliseconds} ms");
    }
    Ok(())
}
