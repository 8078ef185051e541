//! Configures DataFusion for a [`Session`].

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::common::{Result, config_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use sysinfo::{MemoryRefreshKind, System};

use super::planning::UnknownFunctionPlanner;
use super::runtime::SessionRuntime;
use super::statements::StatementExecutor;
use super::{Session, SessionInner};
use crate::common::monitor::Monitor;
use crate::io::object_stores::S3StoreRegistry;
use crate::io::{PathTables, register_readers};
use crate::register::register;

/// Rows per batch: twice DataFusion's default, which speeds up the fastest searches by 10%.
const BATCH_SIZE: usize = 16_384;

/// The default pool size, as a percentage of total memory. The remainder is for allocations outside
/// the pool: batches between operators, decoders and allocator overhead.
const MEMORY_POOL_PERCENT: u64 = 60;

/// Builds a [`Session`]. Other settings can be changed afterwards with `SET`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SessionBuilder {
    thread_count: Option<usize>,
    memory_limit: Option<usize>,
    monitor: Option<Arc<Monitor>>,
}

impl SessionBuilder {
    /// Sets the number of worker threads and `target_partitions`. The default is the core count.
    pub fn with_thread_count(mut self, thread_count: usize) -> Self {
        self.thread_count = Some(thread_count);
        self
    }

    /// Sets the size in bytes of the memory pool that all queries share. The default is
    /// [`compute_default_memory_limit`].
    pub fn with_memory_limit(mut self, memory_limit: usize) -> Self {
        self.memory_limit = Some(memory_limit);
        self
    }

    /// Adds a monitor that receives the progress and the notes of all queries. Each query also has
    /// [its own](super::QueryHandle::monitor).
    pub fn with_monitor(mut self, monitor: Arc<Monitor>) -> Self {
        self.monitor = Some(monitor);
        self
    }

    /// Creates the session. Its worker threads start with the first query.
    ///
    /// # Errors
    ///
    /// Fails if the thread count is 0, or if DataFusion cannot create its runtime environment.
    pub fn build(self) -> Result<Session> {
        let count_cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let thread_count = self.thread_count.unwrap_or_else(count_cores);
        if thread_count == 0 {
            return config_err!("SessionBuilder: thread_count is 0; expected at least 1");
        }
        let mut config = SessionConfig::new()
            .with_information_schema(true)
            .with_target_partitions(thread_count)
            .with_batch_size(BATCH_SIZE);
        if let Some(monitor) = self.monitor {
            config.set_extension(monitor);
        }

        let memory_limit = self.memory_limit.unwrap_or_else(compute_default_memory_limit);
        let runtime_env = create_runtime_env_builder().with_memory_limit(memory_limit, 1.0);
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime_env.build_arc()?)
            .with_default_features();

        let ctx = SessionContext::new_with_state(state.build());
        let path_tables = PathTables::install(&ctx);
        ctx.register_relation_planner(Arc::new(UnknownFunctionPlanner))?;
        register(&ctx)?;
        register_readers(&ctx)?;

        let statement_executor = StatementExecutor::new(ctx.clone());
        let runtime = SessionRuntime::new(thread_count);
        let inner = SessionInner { ctx, path_tables, statement_executor, runtime };
        Ok(Session { inner: Arc::new(inner) })
    }
}

/// Returns a builder for a session's runtime environment, without a memory limit. `s3://` URLs use
/// the `AWS_*` environment variables. Schedulers and executors use it to read the same files.
pub fn create_runtime_env_builder() -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::new(S3StoreRegistry::default()))
        // A cached directory listing would omit files that are created later.
        .with_object_list_cache_limit(0)
}

/// Returns 60% of the memory of the container, or else of the machine, in bytes.
pub fn compute_default_memory_limit() -> usize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total_bytes = match system.total_memory() {
        // The operating system does not report its memory size.
        0 => u64::MAX,
        machine_bytes => system.cgroup_limits().map_or(machine_bytes, |limits| limits.total_memory),
    };
    usize::try_from(total_bytes / 100 * MEMORY_POOL_PERCENT).unwrap_or(usize::MAX)
}

/// Parses a positive number with an optional unit, such as `1.5g` or `500MiB`, as a number of
/// bytes. All units are powers of 1024.
///
/// # Errors
///
/// Returns a description of the valid syntax if `text` does not have it.
pub fn parse_memory_size(text: &str) -> Result<usize, &'static str> {
    const UNIT_PREFIXES: [&str; 5] = ["", "k", "m", "g", "t"];
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_prefix = unit.trim_end_matches(['i', 'b']);
    let exponent = UNIT_PREFIXES.iter().position(|&prefix| prefix == unit_prefix);
    match (number.trim().parse::<f64>(), exponent) {
        (Ok(number), Some(exponent)) if number > 0.0 => {
            Ok((number * 1024f64.powi(exponent as i32)) as usize)
        }
        _ => Err("expected a positive number with an optional unit k, m, g or t, such as 500m"),
    }
}
