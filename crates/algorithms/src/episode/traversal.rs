//! The depth-first traversal of the search tree. A [`Projection`] counts the extensions of a node.

use std::cmp::Reverse;

use super::emitter::{EpisodeEmitter, EpisodeSearch};
use super::extension::EpisodeExtension;
use super::window_projection::RootProjection;
use crate::search::{MemoryReservation, SearchResult, WorkerPool, ensure_stack};
use crate::sequence::prefix::{Code, SequenceExtension};

/// Work units recorded below a node after which its remaining children are visited in parallel.
const PARALLEL_WORK_THRESHOLD: u64 = if cfg!(test) { 64 } else { 100_000 };

/// A representation of the matches of a prefix, from which those of its children are computed.
pub trait Projection: Sync {
    /// Counts the extensions of `child`, with which the worker's prefix must end, and passes them
    /// to [`EpisodeEmitter::emit_extensions`]. Returns the node of `child` if it has children.
    fn project_child(
        &self,
        child: EpisodeExtension,
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Option<EpisodeNode>>;

    /// The allocated size in bytes, except for memory that has its own reservation.
    fn memory_size(&self) -> usize;
}

/// A prefix whose extensions have been emitted.
pub struct EpisodeNode {
    /// The extensions whose subtrees remain to be searched. Not empty.
    pub children: Vec<EpisodeExtension>,
    pub projection: Box<dyn Projection>,
}

/// The search state of one thread.
pub struct EpisodeWorker<'a> {
    pub emitter: EpisodeEmitter<'a>,
    /// The total size in bytes of the nodes that this worker is visiting.
    node_size: usize,
    reservation: MemoryReservation,
}

type EpisodeWorkerPool<'a> = WorkerPool<'a, EpisodeWorker<'a>>;

/// Searches the whole tree.
pub fn search_episodes<'a>(shared: &'a EpisodeSearch<'a>) -> SearchResult {
    let EpisodeSearch { stream, search, .. } = *shared;
    let root_size = stream.items.len() * 2 * size_of::<EpisodeExtension>();
    let _reservation = search.query_context.try_reserve(root_size)?;
    let worker_pool = WorkerPool::new(search, || EpisodeWorker {
        emitter: EpisodeEmitter::new(shared),
        node_size: 0,
        reservation: search.query_context.new_reservation(),
    });
    let search_from_root = |worker: &mut EpisodeWorker<'a>| {
        let mut extensions = find_frequent_items(shared, worker.emitter.pattern_emitter.min_count);
        sort_by_count(&mut extensions);
        let children = worker.emitter.emit_extensions(&extensions)?;
        search.query_context.add_total_branches(children.len());
        worker.visit_in_parallel(&RootProjection, &children, &worker_pool)
    };
    worker_pool.run_root_task(search_from_root, |worker| worker.emitter.finish())
}

/// Returns the items that start at least `min_count` matches.
fn find_frequent_items(shared: &EpisodeSearch, min_count: u64) -> Vec<EpisodeExtension> {
    let stream = shared.stream;
    let count_item = |code: Code| {
        let events = &stream.occurrences[code as usize];
        let mut count = stream.count_code(code);
        if count < min_count || !shared.allows_code(code) {
            return None;
        }
        let mut end_count = events.len() as u32;
        if let Some(span_ends) = &shared.restricted_span_ends {
            let heads = events.iter().filter(|&&event| span_ends[event as usize] != 0);
            end_count = heads.clone().count() as u32;
            count = heads.map(|&event| stream.get_weight(event)).sum();
        }
        let extension = SequenceExtension::new(code, false);
        (count >= min_count)
            .then_some(EpisodeExtension { end_count, ..EpisodeExtension::new(extension, count) })
    };
    (0..stream.items.len() as Code).filter_map(count_item).collect()
}

fn sort_by_count(extensions: &mut [EpisodeExtension]) {
    extensions.sort_unstable_by_key(|child| (Reverse(child.count), child.extension));
}

impl<'a> EpisodeWorker<'a> {
    /// Reserves `size` bytes for a node that is being built.
    #[inline]
    pub fn reserve_memory(&mut self, size: usize) -> SearchResult {
        self.reservation.try_grow_to(self.node_size + size)
    }

    /// Searches the subtree of `child`.
    fn visit_child(
        &mut self,
        projection: &dyn Projection,
        child: EpisodeExtension,
        worker_pool: &EpisodeWorkerPool<'a>,
    ) -> SearchResult {
        let depth = self.emitter.prefix.len();
        let ancestor_size = self.node_size;
        let mut next_node = self.project_child(projection, child)?;
        while let Some(EpisodeNode { mut children, projection }) = next_node {
            let node_size = projection.memory_size() + size_of_val(&children[..]);
            self.node_size = ancestor_size;
            self.reserve_memory(node_size)?;
            self.node_size += node_size;

            // The last child replaces its parent. A burst of n equal events is a chain of n most
            // frequent children, which therefore needs only two nodes. A top-k visits the most
            // frequent child first, to raise its threshold.
            sort_by_count(&mut children);
            if self.emitter.shared.search.top_k.is_none() {
                children.rotate_left(1);
            }
            let Some(last_child) = children.pop() else { break };
            ensure_stack(0, || self.visit_children(&*projection, &children, worker_pool))?;
            next_node = self.project_child(&*projection, last_child)?;
        }
        self.node_size = ancestor_size;
        self.emitter.prefix.truncate(depth);
        Ok(())
    }

    /// Searches the subtrees of `children`, in parallel once they have proved to be expensive.
    fn visit_children(
        &mut self,
        projection: &dyn Projection,
        children: &[EpisodeExtension],
        worker_pool: &EpisodeWorkerPool<'a>,
    ) -> SearchResult {
        let is_parallel = self.emitter.shared.search.query_context.thread_count > 1;
        let parallel_work_threshold = self.emitter.pattern_emitter.work + PARALLEL_WORK_THRESHOLD;
        for (index, &child) in children.iter().enumerate() {
            if is_parallel && self.emitter.pattern_emitter.work > parallel_work_threshold {
                return self.visit_in_parallel(projection, &children[index..], worker_pool);
            }
            self.visit_child(projection, child, worker_pool)?;
        }
        Ok(())
    }

    /// Searches the subtrees of `children` on this thread and all idle threads.
    #[cold]
    fn visit_in_parallel(
        &mut self,
        projection: &dyn Projection,
        children: &[EpisodeExtension],
        worker_pool: &EpisodeWorkerPool<'a>,
    ) -> SearchResult {
        let prefix = self.emitter.prefix.clone();
        let init_worker = |worker: &mut Self| worker.emitter.prefix.clone_from(&prefix);
        worker_pool.run_parallel(self, children.len(), &init_worker, &|worker, index| {
            worker.visit_child(projection, children[index], worker_pool)?;
            if prefix.len() == 0 {
                worker.emitter.shared.search.query_context.record_finished_branch();
            }
            Ok(())
        })
    }

    /// Appends `child` to the prefix, and projects it unless a top-k has excluded it since it was
    /// counted.
    fn project_child(
        &mut self,
        projection: &dyn Projection,
        child: EpisodeExtension,
    ) -> SearchResult<Option<EpisodeNode>> {
        self.emitter.push_extension(child.extension, child.count);
        if self.emitter.is_below_top_k() {
            return Ok(None);
        }
        projection.project_child(child, self)
    }
}
