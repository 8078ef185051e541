//! gSpan's depth-first search over minimum DFS codes, generic over the support measure.

use super::graph_index::GraphIndex;
use super::gspan_node::GspanNode;
use super::minimality::MinimalityResult;
use super::support_counter::{Extension, SupportCounter};
use super::{SubgraphBatch, SubgraphKind, SubgraphTask};
use crate::search::{
    PatternEmitter, PatternSink, SearchContext, SearchResult, WorkerPool, ensure_stack,
};

/// The number of work units in a node's subtree after which the node's remaining children are
/// searched in parallel.
const PARALLEL_WORK_THRESHOLD: u64 = if cfg!(test) { 1 << 8 } else { 1 << 17 };

/// The number of leading edges that are hashed to assign a pattern to a search partition. Labels
/// are few and skewed, so a short prefix would give unbalanced partitions.
const PARTITION_PREFIX_LEN: usize = if cfg!(test) { 3 } else { 7 };

/// Searches from every root label. Each thread calls `create_counter` for its own support counter.
pub fn run_gspan<'a, C: SupportCounter + 'a>(
    index: &'a GraphIndex,
    task: SubgraphTask,
    search: &'a SearchContext<'a>,
    sink: PatternSink<'a, SubgraphBatch>,
    create_counter: impl Fn() -> C + Sync + 'a,
) -> SearchResult {
    let worker_pool = WorkerPool::new(search, move || GspanWorker {
        node: GspanNode::new(index, PatternEmitter::new(search, sink)),
        counter: create_counter(),
        task,
        needs_restore: false,
    });
    let search_root = |worker: &mut GspanWorker<'a, C>, root_index| {
        worker.node.reset_to_root(root_index);
        let count = worker.counter.enter_root(&mut worker.node)?;
        if count >= worker.node.min_count() {
            worker.visit_node(count, &worker_pool)?;
        }
        search.query_context.record_finished_branch();
        Ok(())
    };
    let root_count = index.root_labels.len();
    search.query_context.add_total_branches(root_count);
    let search_all_roots = |worker: &mut GspanWorker<'a, C>| {
        if worker.has_spare_threads() {
            worker_pool.run_parallel(worker, root_count, &|_| {}, &search_root)
        } else {
            (0..root_count).try_for_each(|root_index| search_root(worker, root_index))
        }
    };
    worker_pool.run_root_task(search_all_roots, |worker| {
        let mut emitter = worker.node.resources.emitter;
        emitter.metrics.work = emitter.work;
        emitter.finish()
    })
}

/// The search state of one thread.
struct GspanWorker<'a, C> {
    node: GspanNode<'a>,
    counter: C,
    task: SubgraphTask,
    /// Whether the worker has joined a parallel section and has not yet restored its snapshot.
    needs_restore: bool,
}

impl<C: SupportCounter> GspanWorker<'_, C> {
    /// Whether the query has more threads than this worker's counter uses.
    fn has_spare_threads(&self) -> bool {
        self.node.resources.emitter.search.query_context.thread_count > self.counter.thread_count()
    }

    /// Emits the current pattern with `count` if the pattern is in the result, and searches its
    /// subtree.
    fn visit_node(&mut self, count: u64, worker_pool: &WorkerPool<Self>) -> SearchResult {
        let depth = self.node.depth();
        let kind = self.task.kind;
        let initial_work = self.node.resources.emitter.work;
        self.node.resources.emitter.record_node(64 + depth)?;

        let is_qualifying = self.node.satisfies_constraint(count)
            && (depth > PARTITION_PREFIX_LEN || self.node.is_in_partitions());
        if kind == SubgraphKind::All {
            if is_qualifying {
                self.emit_pattern(count)?;
            }
        } else if self.counter.is_never_closed(&mut self.node)? {
            return Ok(());
        }

        let mut extension_count = 0;
        if self.node.can_have_qualifying_descendants(count) {
            self.counter.find_extensions(&mut self.node)?;
            extension_count = self.counter.extensions_mut(depth).len();
        }
        if kind != SubgraphKind::All
            && is_qualifying
            && !self.is_subsumed(count, extension_count)?
        {
            self.emit_pattern(count)?;
        }

        // Visit in reverse order: a child inherits the later extensions, and can skip what the
        // visits of its later siblings have shown to be pruned or infrequent.
        let has_spare_threads = self.has_spare_threads();
        for extension_index in (0..extension_count).rev() {
            if has_spare_threads
                && extension_index > 0
                && self.node.resources.emitter.work - initial_work > PARALLEL_WORK_THRESHOLD
            {
                return self.visit_children_in_parallel(extension_index + 1, worker_pool);
            }
            self.visit_child(extension_index, worker_pool)?;
        }
        Ok(())
    }

    /// Whether a supergraph makes the current pattern non-closed or non-maximal, depending on
    /// `task.kind`.
    fn is_subsumed(&mut self, count: u64, extension_count: usize) -> SearchResult<bool> {
        let min_count = self.node.resources.emitter.search.min_count;
        let required_count = if self.task.kind == SubgraphKind::Closed { count } else { min_count };
        let depth = self.node.depth();
        if extension_count > 0 {
            let extensions = self.counter.extensions_mut(depth);
            if extensions.iter().any(|extension| extension.count >= required_count) {
                return Ok(true);
            }
        }
        self.counter.has_supergraph(&mut self.node, required_count)
    }

    /// Applies the extension `extension_index` and searches its subtree, unless it is pruned.
    fn visit_child(
        &mut self,
        extension_index: usize,
        worker_pool: &WorkerPool<Self>,
    ) -> SearchResult {
        let depth = self.node.depth();
        let Extension { dfs_edge, count, .. } = self.counter.extensions_mut(depth)[extension_index];
        if !self.node.can_extend_with(dfs_edge, count) {
            return Ok(());
        }

        match self.node.enter_child(dfs_edge)? {
            MinimalityResult::Minimal
                if depth + 1 == PARTITION_PREFIX_LEN && !self.node.is_in_partitions() =>
            {
                self.node.leave_child();
            }
            MinimalityResult::Minimal => {
                self.counter.enter_child(&mut self.node, extension_index)?;
                ensure_stack(depth, || self.visit_node(count, worker_pool))?;
                self.node.leave_child();
            }
            MinimalityResult::SymmetricDuplicate => {}
            MinimalityResult::Pruned => {
                self.counter.extensions_mut(depth)[extension_index].count = 0;
            }
        }
        Ok(())
    }

    /// Visits the children for the first `extension_count` extensions on all idle threads, largest
    /// subtree first.
    fn visit_children_in_parallel(
        &mut self,
        extension_count: usize,
        worker_pool: &WorkerPool<Self>,
    ) -> SearchResult {
        for extension in &mut self.counter.extensions_mut(self.node.depth())[..extension_count] {
            if self.node.is_pruned_by_full_check(extension.dfs_edge)? {
                extension.count = 0;
            }
        }

        let root_index = self.node.root_index;
        let dfs_edges = self.node.pattern.dfs_edges.clone();
        let snapshot = self.counter.create_snapshot(&self.node)?;
        self.needs_restore = false;
        worker_pool.run_parallel(
            self,
            extension_count,
            &|worker| worker.needs_restore = true,
            &|worker, extension_index| {
                if std::mem::take(&mut worker.needs_restore) {
                    worker.node.move_to(root_index, &dfs_edges)?;
                    worker.counter.restore_snapshot(&mut worker.node, &snapshot)?;
                }
                worker.visit_child(extension_index, worker_pool)
            },
        )
    }

    fn emit_pattern(&mut self, count: u64) -> SearchResult {
        let GspanNode { pattern, resources, .. } = &mut self.node;
        resources.emitter.patterns.push(pattern, count, self.task.columns);
        if self.task.columns.has_graph_ids {
            let graph_ids = self.counter.iter_graph_ids(pattern.dfs_edges.len());
            resources.emitter.patterns.graph_ids.push(graph_ids);
        }
        resources.emitter.flush_if_full()
    }
}
