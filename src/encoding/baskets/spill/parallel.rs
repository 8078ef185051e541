//! A parallel loop whose number of threads is limited by memory.

use std::sync::Mutex;

use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::QueryContext;
use rayon::prelude::*;

use crate::common::error::IntoDataFusion;

/// Calls `run_task` with each of `tasks`, for at most `max_concurrency` tasks at a time. No task
/// starts after an error or after cancellation.
pub fn run_concurrently<T>(
    tasks: impl Iterator<Item = T> + Send,
    max_concurrency: usize,
    query_context: &QueryContext,
    run_task: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let tasks = Mutex::new(Some(tasks));
    let take_task = || lock_ignoring_poison(&tasks).as_mut()?.next();
    (0..max_concurrency.clamp(1, query_context.thread_count)).into_par_iter().try_for_each(|_| {
        let result = std::iter::from_fn(take_task).try_for_each(|task| {
            query_context.check_cancelled().into_datafusion()?;
            run_task(task)
        });
        *lock_ignoring_poison(&tasks) = None;
        result
    })
}
