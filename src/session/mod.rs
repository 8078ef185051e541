//! Runs SQL as the `dfmine` program does: with paths as tables, S3, atomic `COPY`, and guards
//! against statements that DataFusion would run incorrectly.
//!
//! ```
//! use datafusion_mining::session::Session;
//!
//! let session = Session::builder().with_thread_count(2).build()?;
//! session.execute_sql("CREATE TABLE sales AS FROM demo_shop(1000)").wait()?;
//!
//! let sql = "FROM frequent_itemsets(sales, id => order_id, item => product, min_support => 0.1)";
//! let itemsets = session.execute_sql(sql).wait()?.into_dataframe()?;
//! let batches = session.collect_dataframe(itemsets).wait()?;
//! assert!(batches[0].num_rows() > 0);
//! # Ok::<(), datafusion::error::DataFusionError>(())
//! ```
//!
//! A [`Session`] owns the tables, the settings, the memory pool and the worker threads. Each query
//! has its own thread and its own [`QueryState`], and is controlled through a [`QueryHandle`].
//! Async code awaits the handle instead of calling `wait`.

// The text of a statement passes through `sql_text`, `planning` and `statements`, in that order.
mod builder;
mod errors;
mod planning;
mod query_handle;
mod query_state;
mod runtime;
pub mod sql_text;
mod statements;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};

use crate::io::PathTables;
pub use crate::io::expand_home_directory;
pub use crate::io::writers::AtomicFile;
use crate::io::writers::temp_directories::remove_temp_directories_before_exit;
pub use builder::{
    SessionBuilder, compute_default_memory_limit, create_runtime_env_builder, parse_memory_size,
};
pub use errors::describe_error;
pub use planning::StatementTables;
pub use query_handle::QueryHandle;
pub use query_state::QueryState;
pub use runtime::STACK_BYTES;
use runtime::SessionRuntime;
use statements::StatementExecutor;
pub use statements::StatementResult;

/// A SQL session with the mining functions and the file readers. Clones refer to the same session.
///
/// Statements can read and write every file that the process can. Any number of queries can run
/// concurrently, and the caller needs no async runtime.
#[derive(Clone)]
pub struct Session {
    inner: Arc<SessionInner>,
}

struct SessionInner {
    ctx: SessionContext,
    path_tables: PathTables,
    statement_executor: StatementExecutor,
    runtime: SessionRuntime,
}

impl Session {
    /// Returns a builder with the default settings.
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    /// The context from which each statement copies its state. Use it to register tables and
    /// functions. SQL that is run on it directly bypasses the guards and the writers of `Session`.
    pub fn context(&self) -> &SessionContext {
        &self.inner.ctx
    }

    /// Starts one statement. See [`QueryState::execute_sql`].
    pub fn execute_sql(&self, sql: impl Into<String>) -> QueryHandle<StatementResult> {
        let sql = sql.into();
        self.spawn_query(async move |query| query.execute_sql(&sql).await)
    }

    /// Starts `dataframe` as a new query, which returns all of its rows.
    pub fn collect_dataframe(&self, dataframe: DataFrame) -> QueryHandle<Vec<RecordBatch>> {
        self.spawn_query(async move |query| query.attach_dataframe(dataframe)?.collect().await)
    }

    /// Starts `task` as a query, for example to plan a statement and stream its rows to a file.
    ///
    /// The task runs in a tokio runtime, on a new thread with a stack of [`STACK_BYTES`], and may
    /// block that thread. It must not return a running stream, whose tasks end with the query.
    pub fn spawn_query<T: Send + 'static>(
        &self,
        task: impl AsyncFnOnce(&QueryState) -> Result<T> + Send + 'static,
    ) -> QueryHandle<T> {
        QueryHandle::spawn(QueryState::new(self.clone()), task)
    }

    /// Runs all later queries on the cluster of `scheduler`. The result is an error if the
    /// connection to the scheduler fails or times out.
    #[cfg(feature = "cluster")]
    pub fn connect_cluster(&self, scheduler: crate::cluster::Scheduler) -> QueryHandle<()> {
        /// Ballista's default. The client's core count is unrelated to the size of the cluster.
        const CLUSTER_PARTITION_COUNT: usize = 16;

        let ctx = self.context().clone();
        self.spawn_query(async move |_| {
            crate::cluster::connect(&ctx, scheduler).await?;
            let state = ctx.state_ref();
            state.write().config_mut().options_mut().execution.target_partitions =
                CLUSTER_PARTITION_COUNT;
            Ok(())
        })
    }

    /// Removes temporary files, for a process that exits while cancelled queries may still run.
    ///
    /// It waits for the writes that are being committed, then removes this session's spill files
    /// and the uncommitted output of all sessions. Call it once, directly before the exit: every
    /// later write to a file blocks forever, in any session.
    pub fn prepare_process_exit(&self) {
        remove_temp_directories_before_exit(&self.context().runtime_env().disk_manager);
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let session_id = self.context().session_id();
        formatter.debug_struct("Session").field("id", &session_id).finish_non_exhaustive()
    }
}
