//! Accounts for the memory of a search in DataFusion's memory pool.

use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{self, MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion_mining_algorithms::search::MemoryPool;

/// The memory pool interface of the algorithms crate, backed by one DataFusion reservation.
#[derive(Debug)]
pub(super) struct DataFusionMemoryPool {
    pool: Arc<dyn memory_pool::MemoryPool>,
    reservation: MemoryReservation,
}

impl DataFusionMemoryPool {
    /// Registers a consumer named `function_name` in the pool of `task_context`.
    pub fn new(function_name: &str, task_context: &TaskContext) -> Self {
        let consumer = MemoryConsumer::new(function_name);
        let pool = Arc::clone(task_context.memory_pool());
        Self { reservation: consumer.register(&pool), pool }
    }
}

impl MemoryPool for DataFusionMemoryPool {
    fn try_grow(&self, bytes: usize) -> Result<(), String> {
        self.reservation.try_grow(bytes).map_err(|error| {
            format!(
                "{} needs more memory than the memory limit allows: cannot reserve {bytes} more \
                 bytes. Raise min_support or min_count if the function has them, reduce the \
                 input, add a WHERE clause, or raise the limit (--memory-limit, memory_limit in \
                 Python, or SET datafusion.runtime.memory_limit).\n{}",
                self.reservation.consumer().name(),
                error.message()
            )
        })
    }

    fn shrink(&self, bytes: usize) {
        self.reservation.shrink(bytes);
    }

    fn get_free_bytes(&self) -> usize {
        match self.pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit.saturating_sub(self.pool.reserved()),
            MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
        }
    }
}
