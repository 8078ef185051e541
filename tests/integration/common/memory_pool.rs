//! Sessions whose memory pool is small or fails on demand.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation, UnboundedMemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
use datafusion_mining::FUNCTIONS;

use crate::common::sql::create_session_with_runtime;

/// An unbounded pool that rejects one `try_grow` request of the mining functions.
#[derive(Debug, Default)]
pub struct FaultInjectingPool {
    inner: UnboundedMemoryPool,
    /// The number of `try_grow` requests that mining functions have made.
    pub request_count: AtomicUsize,
    /// The 1-based number of the request to reject, or 0 to accept all.
    pub failing_request: AtomicUsize,
}

impl std::fmt::Display for FaultInjectingPool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for FaultInjectingPool {
    fn name(&self) -> &str {
        "test pool"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.inner.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.inner.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let is_mining_consumer =
            FUNCTIONS.iter().any(|function| function.name == reservation.consumer().name());
        if is_mining_consumer
            && self.request_count.fetch_add(1, Relaxed) + 1 == self.failing_request.load(Relaxed)
        {
            return Err(DataFusionError::ResourcesExhausted("injected failure".into()));
        }
        self.inner.try_grow(reservation, bytes)
    }

    fn reserved(&self) -> usize {
        self.inner.reserved()
    }
}

pub fn create_fault_injecting_session() -> (SessionContext, Arc<FaultInjectingPool>) {
    let pool = Arc::new(FaultInjectingPool::default());
    (
        create_session_with_runtime(
            RuntimeEnvBuilder::new().with_memory_pool(pool.clone()),
            2,
            8192,
        ),
        pool,
    )
}

pub fn create_limited_session(bytes: usize, runtime: RuntimeEnvBuilder) -> SessionContext {
    create_session_with_runtime(runtime.with_memory_limit(bytes, 1.0), 2, 512)
}
