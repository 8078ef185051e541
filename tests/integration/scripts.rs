//! Runs the sqllogictest scripts in `tests/slt`, with pushdown on and off.
//!
//! `SLT=name` selects the scripts whose file name contains `name`. A record under `onlyif pushed`
//! is skipped when pushdown is off.

use async_trait::async_trait;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::common::sql::{create_session, format_cells, query_rows, try_query};

struct ScriptDatabase(SessionContext);

#[async_trait]
impl AsyncDB for ScriptDatabase {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        Ok(DBOutput::Rows {
            types: Vec::new(),
            rows: format_cells(&try_query(&self.0, sql).await?),
        })
    }

    async fn shutdown(&mut self) {}
}

/// Runs each script in a new session. `labels` select the `onlyif` and `skipif` records.
pub async fn run_scripts(labels: &[&str], create_script_session: impl AsyncFn() -> SessionContext) {
    let name_filter = std::env::var("SLT").unwrap_or_default();
    let mut failures = Vec::new();
    for script in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slt")).unwrap() {
        let script = script.unwrap();
        if script.file_name().to_string_lossy().contains(&name_filter) {
            let ctx = create_script_session().await;
            let mut runner = Runner::new(|| async { Ok(ScriptDatabase(ctx.clone())) });
            labels.iter().for_each(|label| runner.add_label(label));
            for record in sqllogictest::parse_file(script.path()).unwrap() {
                failures
                    .extend(runner.run_async(record).await.err().map(|error| error.to_string()));
            }
        }
    }
    assert!(failures.is_empty(), "failed scripts:\n{}", failures.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn scripts_pass_with_pushdown() {
    run_scripts(&["pushed"], async || create_session(3, 8192)).await;
}

#[tokio::test]
async fn scripts_pass_without_pushdown_on_one_partition() {
    let create_script_session = async || {
        let ctx = create_session(1, 64);
        query_rows(&ctx, "SET mining.pushdown = false").await;
        ctx
    };
    run_scripts(&["unpushed"], create_script_session).await;
}
