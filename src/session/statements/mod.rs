//! Runs a planned statement. `CREATE TABLE`, `COPY`, DML and prepared statements have their own
//! implementations here, and the other statements run in DataFusion.
//!
//! `EXECUTE` is replaced with the prepared statement and `EXPLAIN` is unwrapped first, so every
//! form of a statement passes the same checks and uses the same writers.

mod batch_size;
mod catalog;
mod copy;
mod duplicate_columns;
mod external_table;
mod insert;
mod memory_table;
mod prepared;
mod row_order;

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement, WriteOp};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};

use catalog::CatalogLock;
use duplicate_columns::deduplicate_column_names;
use memory_table::ModificationLock;
pub(super) use memory_table::collect_partitions;
use prepared::PreparedStatements;

/// The result of one SQL statement.
#[derive(Debug)]
pub enum StatementResult {
    /// The rows of a query, `EXPLAIN`, `SHOW` or `DESCRIBE`. They are not computed yet, so a filter
    /// or a limit that is added to the `DataFrame` is still pushed into the search.
    ///
    /// `EXPLAIN ANALYZE` of a `COPY` or an `INSERT` writes each time the `DataFrame` is executed.
    Rows(DataFrame),
    /// The number of rows that `COPY`, `INSERT`, `UPDATE` or `DELETE` wrote or deleted.
    RowCount(u64),
    /// The statement, such as `CREATE TABLE` or `SET`, has run and returns nothing.
    Empty,
}

impl StatementResult {
    /// Returns the `DataFrame` of [`Rows`](Self::Rows).
    ///
    /// # Errors
    ///
    /// Fails for the other variants, whose statement has already run.
    pub fn into_dataframe(self) -> Result<DataFrame> {
        match self {
            Self::Rows(dataframe) => Ok(dataframe),
            _ => plan_err!("into_dataframe: the statement returned {self:?}; expected rows"),
        }
    }
}

/// Runs the statements of one session. The methods take the context of a query as `ctx`.
pub(super) struct StatementExecutor {
    /// Receives the changes that must outlive a query, such as those of `SET`.
    session_ctx: SessionContext,
    prepared_statements: PreparedStatements,
    catalog_lock: CatalogLock,
    modification_lock: ModificationLock,
}

impl StatementExecutor {
    pub fn new(session_ctx: SessionContext) -> Self {
        Self {
            session_ctx,
            prepared_statements: PreparedStatements::default(),
            catalog_lock: CatalogLock::default(),
            modification_lock: ModificationLock::default(),
        }
    }

    /// Runs `plan` unless it returns rows. It may change the settings of `ctx`, so each statement
    /// needs a new context.
    pub async fn execute_plan(
        &self,
        ctx: &SessionContext,
        plan: LogicalPlan,
    ) -> Result<StatementResult> {
        let plan = self.rewrite_statement(ctx, plan, false).await?;
        adapt_config(ctx.state_ref().write().config_mut(), &plan)?;

        match plan {
            LogicalPlan::Dml(statement) if modifies_rows(&statement.op) => {
                let result = memory_table::modify_rows(ctx, statement, &self.modification_lock);
                return result.await.map(StatementResult::RowCount);
            }
            LogicalPlan::Dml(_) => {
                return execute_write(ctx, plan).await.map(StatementResult::RowCount);
            }
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(command)) => {
                memory_table::create_table(ctx, command, &self.catalog_lock).await?;
            }
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(command)) => {
                external_table::create_external_table(ctx, *command, &self.catalog_lock).await?;
            }
            LogicalPlan::Statement(Statement::Prepare(_) | Statement::Deallocate(_)) => {
                self.prepared_statements.execute_plan(ctx, plan).await?;
            }
            LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) => {
                let _catalog_guard = self.catalog_lock.lock().await;
                self.session_ctx.execute_logical_plan(plan).await?;
            }
            _ if plan.schema().fields().is_empty() => {}
            _ => {
                let plan = deduplicate_column_names(plan)?;
                return Ok(StatementResult::Rows(DataFrame::new(ctx.state(), plan)));
            }
        }
        Ok(StatementResult::Empty)
    }

    /// Resolves `EXECUTE`, and directs `COPY` and `INSERT` to this crate's sinks. It writes
    /// nothing.
    async fn rewrite_statement(
        &self,
        ctx: &SessionContext,
        plan: LogicalPlan,
        is_explained: bool,
    ) -> Result<LogicalPlan> {
        let rewrite_explained = async |plan: Arc<LogicalPlan>| {
            let plan = Arc::unwrap_or_clone(plan);
            Box::pin(self.rewrite_statement(ctx, plan, true)).await.map(Arc::new)
        };
        match plan {
            LogicalPlan::Explain(mut explain) => {
                explain.plan = rewrite_explained(explain.plan).await?;
                Ok(LogicalPlan::Explain(explain))
            }
            LogicalPlan::Analyze(mut analyze) => {
                analyze.input = rewrite_explained(analyze.input).await?;
                Ok(LogicalPlan::Analyze(analyze))
            }
            LogicalPlan::Statement(Statement::Execute(_)) => {
                let prepared_plan = self.prepared_statements.execute_plan(ctx, plan).await?;
                Box::pin(self.rewrite_statement(ctx, prepared_plan, is_explained)).await
            }
            LogicalPlan::Copy(copy) => copy::plan_copy(ctx, copy),
            // UPSTREAM(datafusion): `UPDATE` and `DELETE` modify rows during physical planning,
            // even under `EXPLAIN`.
            LogicalPlan::Dml(statement) if is_explained && modifies_rows(&statement.op) => {
                not_impl_err!(
                    "EXPLAIN supports no UPDATE or DELETE; run EXPLAIN on a SELECT with the same \
                     WHERE clause"
                )
            }
            LogicalPlan::Dml(statement) => {
                insert::plan_insert(ctx, statement, &self.modification_lock).await
            }
            plan => Ok(plan),
        }
    }
}

/// Changes the settings that depend on the plan of a query.
pub(super) fn adapt_config(config: &mut SessionConfig, plan: &LogicalPlan) -> Result<()> {
    row_order::preserve_row_order(config, plan);
    batch_size::limit_batch_size(config, plan)
}

/// Whether `operation` changes or deletes existing rows.
fn modifies_rows(operation: &WriteOp) -> bool {
    !matches!(operation, WriteOp::Insert(_))
}

/// Runs a DML plan, and returns the row count that is its only output.
async fn execute_write(ctx: &SessionContext, plan: LogicalPlan) -> Result<u64> {
    let batches = DataFrame::new(ctx.state(), plan).collect().await?;
    let get_row_count = |batch: &RecordBatch| {
        batch.columns().first()?.as_primitive_opt::<UInt64Type>()?.iter().next()?
    };
    Ok(batches.iter().filter_map(get_row_count).sum())
}
