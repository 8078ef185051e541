//! Plans `INSERT` with this crate's sinks, which leave the table unchanged if the statement fails.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::{Result, TableReference, internal_err, not_impl_err};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, TableType, WriteOp,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use super::external_table::ExternalTable;
use super::memory_table::{MemoryTableSink, ModificationLock};
use crate::io::writers::file_sink::{
    FileEncoder, FileSink, HivePartitioning, WriteMode, WriteTarget,
};

/// Replaces the sink of an `INSERT` into a table in memory or an external table. Any other
/// `statement` is returned unchanged.
pub async fn plan_insert(
    ctx: &SessionContext,
    statement: DmlStatement,
    modification_lock: &ModificationLock,
) -> Result<LogicalPlan> {
    let table = source_as_provider(&statement.target)?;
    if statement.op != WriteOp::Insert(InsertOp::Append) {
        return Ok(LogicalPlan::Dml(statement));
    }
    let name = statement.table_name.table();
    let mut input = Arc::unwrap_or_clone(statement.input.clone());
    if let Some(table) = table.downcast_ref::<MemTable>() {
        let sink = MemoryTableSink::new(table, modification_lock.clone());
        return plan_sink(name, input, Arc::new(sink));
    }
    let Some(table) = table.downcast_ref::<ExternalTable>() else {
        return Ok(LogicalPlan::Dml(statement));
    };
    let state = ctx.state();
    let location = &table.command.locations[0];
    let target = WriteTarget::parse(location, state.runtime_env())?;
    if !target.is_directory {
        return not_impl_err!(
            "INSERT adds a file to a directory, but the LOCATION of {name} is the file '{location}'"
        );
    }
    if let Some(ordering) = table.command.order_exprs.first() {
        input = LogicalPlanBuilder::from(input).sort(ordering.clone())?.build()?;
    }
    let sink = FileSink {
        schema: table.schema(),
        target,
        mode: WriteMode::Append,
        partitioning: HivePartitioning {
            columns: table.find_partition_columns(&state).await?,
            keeps_columns: state.config_options().execution.keep_partition_by_columns,
        },
        encoder: Arc::new(FileEncoder::try_new(table.format.clone(), state)?),
    };
    plan_sink(name, input, Arc::new(sink))
}

/// Returns a plan that writes `input` to `sink`. `EXPLAIN` shows `name` as its table.
pub fn plan_sink(name: &str, input: LogicalPlan, sink: Arc<dyn DataSink>) -> Result<LogicalPlan> {
    let target = provider_as_source(Arc::new(SinkTable(sink)));
    LogicalPlanBuilder::insert_into(input, TableReference::bare(name), target, InsertOp::Append)?
        .build()
}

/// Adapts a sink to `TableProvider`, which a logical `INSERT` requires as its target.
#[derive(Debug)]
struct SinkTable(Arc<dyn DataSink>);

#[async_trait]
impl TableProvider for SinkTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        internal_err!("SinkTable supports only insert_into, not scan")
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // Without a required ordering, the optimizer keeps the query's whole `ORDER BY`.
        Ok(Arc::new(DataSinkExec::new(input, self.0.clone(), None)))
    }
}
