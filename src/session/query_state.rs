//! Per-query state: the monitor, the cancellation flag and a copy of the session's context.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, Result, TableReference};
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::prelude::{DataFrame, SessionContext};

use super::planning::{StatementTables, plan_expression, plan_sql};
use super::statements::{adapt_config, collect_partitions};
use super::{Session, StatementResult};
use crate::common::interrupt::Interrupt;
use crate::common::monitor::Monitor;
use crate::io::expand_home_directory;

/// The `SessionConfig` extensions that readers and operators use to report progress and to detect
/// cancellation.
#[derive(Clone, Debug)]
pub(super) struct QueryExtensions {
    pub monitor: Arc<Monitor>,
    pub interrupt: Arc<Interrupt>,
}

impl QueryExtensions {
    fn add_to_state(&self, state: &mut SessionState) {
        state.config_mut().set_extension(self.monitor.clone());
        state.config_mut().set_extension(self.interrupt.clone());
    }
}

/// The argument of a [`Session::spawn_query`] task. All work that is started through its methods
/// reports to the query's monitor, and stops when the query is cancelled.
#[derive(Debug)]
pub struct QueryState {
    pub(super) session: Session,
    pub(super) extensions: QueryExtensions,
}

impl QueryState {
    pub(super) fn new(session: Session) -> Self {
        let session_monitor = session.context().state_ref().read().config().get_extension();
        let monitor = Arc::new(Monitor::with_parent(session_monitor));
        Self { session, extensions: QueryExtensions { monitor, interrupt: Arc::default() } }
    }

    /// Plans one statement, and runs it unless it returns rows. For text with several statements,
    /// see [`split_script`](super::sql_text::split_script).
    ///
    /// # Errors
    ///
    /// Fails if `sql` is invalid or unsupported, or if running it fails. A failed statement leaves
    /// its target table or file unchanged. [`describe_error`](super::describe_error) formats the
    /// error for a user.
    pub async fn execute_sql(&self, sql: &str) -> Result<StatementResult> {
        let plan = self.plan_sql(sql, StatementTables::new()).await?;
        self.execute_plan(plan).await
    }

    /// Plans one statement without running it, for example to bind its parameters. Within the
    /// statement, `tables` hide the session's tables of the same names.
    ///
    /// # Errors
    ///
    /// Fails if `sql` is invalid or unsupported.
    pub async fn plan_sql(&self, sql: &str, tables: StatementTables) -> Result<LogicalPlan> {
        plan_sql(self.create_context().state(), sql, tables).await
    }

    /// Plans the SQL expression `sql`, which may end in `AS name`, over the columns of `schema`.
    /// As in a statement, an unquoted name matches a column in any letter case.
    ///
    /// # Errors
    ///
    /// Fails if `sql` is not exactly one valid expression, or if it reads a table.
    pub fn plan_expression(&self, sql: &str, schema: &DFSchema) -> Result<Expr> {
        plan_expression(self.create_context().state(), sql, schema)
    }

    /// Runs `plan` as [`execute_sql`](Self::execute_sql) runs a statement.
    ///
    /// # Errors
    ///
    /// Fails if the statement is unsupported, or if running it fails.
    pub async fn execute_plan(&self, plan: LogicalPlan) -> Result<StatementResult> {
        self.session.inner.statement_executor.execute_plan(&self.create_context(), plan).await
    }

    /// Returns all batches of `stream`.
    ///
    /// # Errors
    ///
    /// Fails if the stream fails, or if its batches exceed the session's memory limit.
    pub async fn collect_stream(
        &self,
        stream: SendableRecordBatchStream,
    ) -> Result<Vec<RecordBatch>> {
        let partitions =
            collect_partitions(vec![stream], &self.session.context().task_ctx()).await?;
        Ok(partitions.into_iter().flatten().collect())
    }

    /// Returns `dataframe` with this query's monitor and cancellation flag. The batch size is
    /// reduced if the plan has so many columns that a batch would exceed 2^22 cells.
    ///
    /// # Errors
    ///
    /// Fails if DataFusion cannot traverse the plan of `dataframe`.
    pub fn attach_dataframe(&self, dataframe: DataFrame) -> Result<DataFrame> {
        let (mut state, plan) = dataframe.into_parts();
        self.extensions.add_to_state(&mut state);
        adapt_config(state.config_mut(), &plan)?;
        Ok(DataFrame::new(state, plan))
    }

    /// Registers the file, directory or glob `path` as the table `table_name`. Each scan of the
    /// table lists the files again.
    ///
    /// # Errors
    ///
    /// Fails if `path` matches no readable data, or if the table already exists.
    pub async fn register_path(&self, table_name: &str, path: &str) -> Result<()> {
        let table = self.open_path(path).await?;
        self.create_context().register_table(TableReference::bare(table_name), table).map(drop)
    }

    /// Returns the file, directory or glob `path` as a table.
    ///
    /// # Errors
    ///
    /// Fails if `path` matches no readable data.
    pub async fn open_path(&self, path: &str) -> Result<Arc<dyn TableProvider>> {
        let path = expand_home_directory(Path::new(path)).to_string_lossy().into_owned();
        // The catalog treats a name without any of these characters as a table name.
        let path = if path.contains(['.', '/', '*']) { path } else { format!("./{path}") };
        self.create_context().table_provider(TableReference::bare(path)).await
    }

    /// Returns a copy of the session's context for this query. It shares the session's catalogs and
    /// memory pool, but changes to its settings or functions do not affect the session.
    pub fn create_context(&self) -> SessionContext {
        let session_ctx = self.session.context();
        let mut state = session_ctx.state();
        self.extensions.add_to_state(&mut state);

        // Opening a path infers its column types, which adds notes and must be cancellable.
        let session_state = session_ctx.state_weak_ref();
        let extensions = self.extensions.clone();
        self.session.inner.path_tables.override_reader_state(&mut state, move || {
            let mut state = session_state.upgrade()?.read().clone();
            extensions.add_to_state(&mut state);
            Some(state)
        });
        SessionContext::new_with_state(state)
    }

    /// Whether the query was cancelled. Cancellation takes effect at the task's next `await`, so
    /// only long synchronous code needs to check this.
    pub fn is_cancelled(&self) -> bool {
        self.extensions.interrupt.is_raised()
    }
}
