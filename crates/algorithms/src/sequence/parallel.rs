//! Distributes the children of a node over threads, once the node has proved expensive.

use std::ops::Range;

use super::emitter::SequenceEmitter;
use crate::search::{SearchResult, WorkerPool, ensure_stack};

/// Work units recorded below a node after which its remaining children are visited in parallel.
const PARALLEL_WORK_THRESHOLD: u64 = if cfg!(test) { 64 } else { 100_000 };

/// The state of one thread of a depth-first traversal.
pub trait TraversalWorker<'a>: Send {
    fn emitter_mut(&mut self) -> &mut SequenceEmitter<'a>;
}

/// Returns the value of the emitter's work counter above which the remaining children of the
/// current node are visited in parallel.
#[inline(always)]
pub fn compute_parallel_threshold(emitter: &SequenceEmitter) -> u64 {
    if emitter.shared.search.query_context.thread_count > 1 {
        emitter.pattern_emitter.work + PARALLEL_WORK_THRESHOLD
    } else {
        u64::MAX
    }
}

/// Calls `visit_child` with each index below `child_count`, and restores the prefix after each
/// call. The children of the empty prefix are reported as the progress of the search.
#[inline(always)]
pub fn for_each_child<'a, W: TraversalWorker<'a>>(
    worker: &mut W,
    worker_pool: &WorkerPool<W>,
    child_count: usize,
    visit_child: impl Fn(&mut W, usize) -> SearchResult + Sync,
) -> SearchResult {
    let depth = worker.emitter_mut().prefix.len();
    let query_context = worker.emitter_mut().shared.search.query_context;
    if depth == 0 {
        query_context.add_total_branches(child_count);
    }
    let visit_child = |worker: &mut W, index| {
        visit_child(worker, index)?;
        if depth == 0 {
            query_context.record_finished_branch();
        }
        Ok(())
    };
    let parallel_threshold = compute_parallel_threshold(worker.emitter_mut());
    for index in 0..child_count {
        if worker.emitter_mut().pattern_emitter.work > parallel_threshold {
            return visit_in_parallel(worker, worker_pool, index..child_count, &visit_child);
        }
        visit_child(worker, index)?;
        worker.emitter_mut().prefix.truncate(depth);
    }
    Ok(())
}

/// Like [`for_each_child`], but visits `indices` on this thread and all idle threads.
#[cold]
pub fn visit_in_parallel<'a, W: TraversalWorker<'a>>(
    worker: &mut W,
    worker_pool: &WorkerPool<W>,
    indices: Range<usize>,
    visit_child: &(dyn Fn(&mut W, usize) -> SearchResult + Sync),
) -> SearchResult {
    let prefix = worker.emitter_mut().prefix.clone();
    let init_worker = |worker: &mut W| worker.emitter_mut().prefix.clone_from(&prefix);
    worker_pool.run_parallel(worker, indices.len(), &init_worker, &|worker, index| {
        ensure_stack(0, || visit_child(worker, indices.start + index))?;
        worker.emitter_mut().prefix.truncate(prefix.len());
        Ok(())
    })
}
