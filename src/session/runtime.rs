//! The tokio runtime on which the queries of a session spawn their tasks.

use std::io;
use std::sync::{Arc, Mutex};

use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use tokio::runtime::{Builder, Runtime};

/// The stack size of the threads that plan and run statements.
///
/// Planning and evaluation recurse to the depth of a statement's syntax tree, and a session rejects
/// a statement that could exceed this size. Only the pages in use take physical memory.
pub const STACK_BYTES: usize = 256 << 20;

/// A runtime that is created by the first query, and shared by all queries until one is cancelled.
pub(super) struct SessionRuntime {
    thread_count: usize,
    current: Mutex<Option<Arc<Runtime>>>,
}

impl SessionRuntime {
    pub fn new(thread_count: usize) -> Self {
        Self { thread_count, current: Mutex::default() }
    }

    /// Returns the runtime for a new query. The caller must drop the `Arc` outside of async code,
    /// because dropping the last reference blocks until the worker threads stop.
    pub fn acquire_runtime(&self) -> io::Result<Arc<Runtime>> {
        if self.thread_count == 1 {
            // The query's own thread runs all of its tasks. A worker would use a second core.
            let mut builder = Builder::new_current_thread();
            return builder.thread_stack_size(STACK_BYTES).enable_all().build().map(Arc::new);
        }
        let mut current = lock_ignoring_poison(&self.current);
        if let Some(runtime) = &*current {
            return Ok(runtime.clone());
        }
        let runtime = Builder::new_multi_thread()
            .worker_threads(self.thread_count)
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        Ok(current.insert(Arc::new(runtime)).clone())
    }

    /// Makes later queries use a new runtime. The running queries keep the current one, which shuts
    /// down and aborts its remaining tasks when the last of them ends.
    ///
    /// Cancellation needs this because a task can be aborted only at an `await`. A cancelled query
    /// in a long computation or a blocking read could otherwise occupy every worker.
    pub fn release_runtime(&self) {
        let runtime = lock_ignoring_poison(&self.current).take();
        if let Some(unused_runtime) = runtime.and_then(Arc::into_inner) {
            // The caller may be async code, in which a blocking shutdown panics.
            unused_runtime.shutdown_background();
        }
    }
}

impl Drop for SessionRuntime {
    fn drop(&mut self) {
        self.release_runtime();
    }
}
