//! Starts the threads of a search, and returns its batches as an async stream.
//!
//! Each call has its own rayon pool. Its threads block while the consumer of the stream is slow,
//! which would starve other calls on a shared pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion_mining_algorithms::search::MemoryReservation;
use futures::Stream;

use super::stage::execute_stage;
use crate::binding::MiningCall;
use crate::encoding::PartitionLoader;
use crate::execution::{ExecutionState, MiningMetrics, TaskAssignment};

/// The stack size of a search thread, in bytes.
const THREAD_STACK_SIZE: usize = 64 << 20;

/// Owns one execution of a call, and cancels it when dropped.
pub(super) struct ExecutionGuard {
    pub state: Arc<ExecutionState>,
}

/// The rows of a call's inputs after the first.
pub(super) struct LoadedRelations {
    /// One batch for each input.
    pub batches: Vec<RecordBatch>,
    pub reservation: MemoryReservation,
}

impl LoadedRelations {
    /// Creates an empty list, with a reservation in the memory pool of `state`.
    pub fn new(state: &ExecutionState) -> Self {
        Self { batches: Vec::new(), reservation: state.query_context.new_reservation() }
    }
}

impl ExecutionGuard {
    pub fn new(
        call: &MiningCall,
        assignment: TaskAssignment,
        task_context: &Arc<TaskContext>,
        metrics: Arc<MiningMetrics>,
    ) -> Self {
        let function_name = call.bound_call.function.name;
        Self {
            state: Arc::new(ExecutionState::new(function_name, assignment, task_context, metrics)),
        }
    }

    /// Starts to execute `call` on its loaded input, and returns the stream of its results.
    pub fn start_search(
        self,
        call: MiningCall,
        loaders: Vec<Box<dyn PartitionLoader>>,
        relations: LoadedRelations,
    ) -> Result<SearchStream> {
        let state = Arc::clone(&self.state);
        let function_name = call.bound_call.function.name;
        let thread_count = state.query_context.thread_count;
        let thread_pool = rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .stack_size(THREAD_STACK_SIZE)
            .thread_name(|index| format!("mining-{index}"))
            .build()
            .map_err(|error| {
                exec_datafusion_err!(
                    "{function_name}: cannot start {thread_count} search threads: {error}"
                )
            })?;
        if let Some(monitor) = &state.monitor {
            monitor.track_search(&state.query_context);
        }

        thread_pool.spawn(move || {
            let LoadedRelations { batches, reservation } = relations;
            // rayon aborts the process if a spawned task panics.
            let result =
                catch_unwind(AssertUnwindSafe(|| execute_stage(&call, &state, loaders, batches)))
                    .unwrap_or_else(|payload| {
                        let message = match payload.downcast_ref::<String>() {
                            Some(message) => message.as_str(),
                            None => payload.downcast_ref::<&str>().copied().unwrap_or("no message"),
                        };
                        internal_err!("{function_name} panicked: {message}")
                    });
            if let Err(error) = result {
                state.record_error(error);
            }
            drop(reservation);
            state.finish();
        });
        Ok(SearchStream { guard: self })
    }
}

impl Drop for ExecutionGuard {
    fn drop(&mut self) {
        self.state.cancel_search();
    }
}

/// The batches of a running search. Dropping the stream cancels the search.
pub(super) struct SearchStream {
    guard: ExecutionGuard,
}

impl Stream for SearchStream {
    type Item = Result<RecordBatch>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        // Consume tokio's cooperative budget. Otherwise a task whose polls are always ready would
        // never yield, and could not be cancelled.
        let budget = ready!(tokio::task::coop::poll_proceed(context));
        let batch = ready!(self.guard.state.poll_next_batch(context));
        budget.made_progress();
        Poll::Ready(batch)
    }
}
