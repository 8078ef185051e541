//! Runs the branches of a search in parallel.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{SearchContext, SearchResult};

/// The per-thread states of one search. A worker `W` is a type of the algorithm that contains its
/// buffers and its [`PatternEmitter`](super::PatternEmitter). Workers are created on demand and
/// reused.
pub struct WorkerPool<'a, W> {
    search: &'a SearchContext<'a>,
    create_worker: Box<dyn Fn() -> W + Sync + 'a>,
    idle_workers: Mutex<Vec<W>>,
}

impl<'a, W: Send> WorkerPool<'a, W> {
    pub fn new(search: &'a SearchContext<'a>, create_worker: impl Fn() -> W + Sync + 'a) -> Self {
        Self { search, create_worker: Box::new(create_worker), idle_workers: Mutex::default() }
    }

    /// Runs `root_task` on a new worker, and then passes every worker to `finish_worker`.
    pub fn run_root_task(
        &self,
        root_task: impl FnOnce(&mut W) -> SearchResult,
        finish_worker: impl FnMut(W) -> SearchResult,
    ) -> SearchResult {
        let mut root_worker = (self.create_worker)();
        root_task(&mut root_worker)?;
        let other_workers = std::mem::take(&mut *self.lock_idle_workers());
        std::iter::once(root_worker).chain(other_workers).try_for_each(finish_worker)
    }

    /// Runs `task` for each index in `0..task_count`, on `current_worker` and on idle threads.
    /// Tasks start in index order. `init_worker` prepares each other worker before its first task.
    ///
    /// A task may call this method again. Doing so for every expensive subtree balances the load
    /// over the threads until the search ends.
    pub fn run_parallel(
        &self,
        current_worker: &mut W,
        task_count: usize,
        init_worker: &(dyn Fn(&mut W) + Sync),
        task: &(dyn Fn(&mut W, usize) -> SearchResult + Sync),
    ) -> SearchResult {
        let extra_thread_count =
            self.search.query_context.thread_count.min(task_count).saturating_sub(1);
        if extra_thread_count == 0 {
            return (0..task_count).try_for_each(|index| task(current_worker, index));
        }
        let next_task_index = AtomicUsize::new(0);
        let claim_task = || {
            Some(next_task_index.fetch_add(1, Ordering::Relaxed))
                .filter(|&index| index < task_count)
        };
        let run_tasks = |worker: &mut W| {
            let run_task = |index| self.search.check_cancelled().and_then(|()| task(worker, index));
            if let Err(error) = std::iter::from_fn(claim_task).try_for_each(run_task) {
                self.search.record_error(error);
            }
        };
        let run_on_idle_thread = || {
            if next_task_index.load(Ordering::Relaxed) < task_count {
                let idle_worker = self.lock_idle_workers().pop();
                let mut worker = idle_worker.unwrap_or_else(&self.create_worker);
                init_worker(&mut worker);
                ensure_stack(0, || run_tasks(&mut worker));
                self.lock_idle_workers().push(worker);
            }
        };
        rayon::in_place_scope(|scope| {
            (0..extra_thread_count).for_each(|_| scope.spawn(|_| run_on_idle_thread()));
            run_tasks(current_worker);
        });
        self.search.check_cancelled()
    }

    /// Runs `task` for each index in `0..task_count` on all threads, and reports the tasks as the
    /// first-level branches of the search.
    pub fn run_root_branches(
        &self,
        current_worker: &mut W,
        task_count: usize,
        task: &(dyn Fn(&mut W, usize) -> SearchResult + Sync),
    ) -> SearchResult {
        let query_context = self.search.query_context;
        query_context.add_total_branches(task_count);
        self.run_parallel(current_worker, task_count, &|_| {}, &|worker, index| {
            task(worker, index).map(|()| query_context.record_finished_branch())
        })
    }

    fn lock_idle_workers(&self) -> MutexGuard<'_, Vec<W>> {
        self.idle_workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `recurse`, one level of a recursion, on a new stack segment if the current stack is nearly
/// full. `depth` must increase by 1 with each level.
#[inline(always)]
pub fn ensure_stack<R>(depth: usize, recurse: impl FnOnce() -> R) -> R {
    const LEVELS_PER_CHECK: usize = 16;
    // In a debug build, stack frames with inlined SIMD kernels are very large.
    const MIN_FREE_STACK_BYTES: usize = if cfg!(debug_assertions) { 8 << 20 } else { 512 << 10 };

    #[cold]
    #[inline(never)]
    fn grow_stack_if_needed<R>(recurse: impl FnOnce() -> R) -> R {
        stacker::maybe_grow(MIN_FREE_STACK_BYTES, 8 * MIN_FREE_STACK_BYTES, recurse)
    }
    if depth.is_multiple_of(LEVELS_PER_CHECK) { grow_stack_if_needed(recurse) } else { recurse() }
}
