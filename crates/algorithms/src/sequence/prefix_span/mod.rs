//! The depth-first pattern-growth traversal of PrefixSpan.
//!
//! This module decides which patterns to visit, prune and emit. A [`ProjectedDatabase`] counts
//! their extensions.

mod condensed;

use std::cmp::Reverse;

use super::bitmap_projection::BitmapProjection;
use super::buffer::try_reserve;
use super::closure::ClosureChecker;
use super::emitter::SequenceEmitter;
use super::extension_counter::ExtensionCounter;
use super::insertion::Insertion;
use super::node::{FrequentExtension, SequenceNode};
use super::parallel::{
    TraversalWorker, compute_parallel_threshold, for_each_child, visit_in_parallel,
};
use super::pseudo_projection::WindowBuffers;
use super::sequence_search::SequenceSearch;
use super::suffixes::Suffix;
use crate::search::{SearchResult, WorkerPool, ensure_stack};

/// A representation of the data in which the extensions of a prefix can be counted.
pub trait ProjectedDatabase: Sync + Sized {
    /// Whether this is a [`BitmapProjection`], whose subtrees never switch to another projection.
    const IS_BITMAP_PROJECTION: bool = false;

    /// Fills `node` with the frequent extensions of `child` and the data needed to project them.
    /// The worker's prefix must already end with `child`.
    fn project_child(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        worker: &mut PrefixSpanWorker,
    ) -> SearchResult;

    /// Appends the database rows that contain `child` to `rows`.
    fn append_supporting_rows(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        rows: &mut Vec<u32>,
    );

    /// Returns an item that can be inserted into every match of `child`, if a test that needs no
    /// projection of `child` finds one. No closed pattern then starts with `child`. The worker's
    /// prefix must already end with `child`.
    fn find_common_insertion(
        &self,
        _parent: &SequenceNode,
        _child: FrequentExtension,
        _worker: &PrefixSpanWorker,
    ) -> Option<Insertion> {
        None
    }

    /// Searches the subtree of a node that [`Self::project_child`] has just filled.
    fn search_subtree<'a>(
        &self,
        node: Box<SequenceNode>,
        worker: &mut PrefixSpanWorker<'a>,
        worker_pool: &PrefixSpanWorkerPool<'a>,
    ) -> SearchResult {
        worker.visit_children(self, node, worker_pool)
    }
}

/// The workers of one search.
pub type PrefixSpanWorkerPool<'a> = WorkerPool<'a, PrefixSpanWorker<'a>>;

/// The search state of one thread.
pub struct PrefixSpanWorker<'a> {
    pub emitter: SequenceEmitter<'a>,
    /// The reusable bitmap projection. `None` before its first use and while a subtree is using it.
    pub bitmap_projection: Option<Box<BitmapProjection>>,
    pub window_buffers: WindowBuffers,
    extension_counter: Option<ExtensionCounter>,
    closure_checker: ClosureChecker,
    suffixes: Vec<Suffix>,
    /// Nodes whose buffers can be reused.
    #[expect(
        clippy::vec_box,
        reason = "a node is moved twice per pattern, and a box is cheaper to move"
    )]
    free_nodes: Vec<Box<SequenceNode>>,
}

/// Whether to emit the current prefix, and whether to extend it.
#[derive(Clone, Copy)]
struct VisitDecision {
    should_emit: bool,
    /// Whether to search the extensions of the prefix.
    should_extend: bool,
}

/// Searches all of `projection`. `fill_root` fills the node of the empty prefix, as
/// [`ProjectedDatabase::project_child`] does for other nodes.
pub fn run_pattern_growth<'a>(
    shared: &'a SequenceSearch<'a>,
    projection: &impl ProjectedDatabase,
    fill_root: impl FnOnce(&mut SequenceNode, &mut PrefixSpanWorker) -> SearchResult,
) -> SearchResult {
    let worker_pool = WorkerPool::new(shared.search, || PrefixSpanWorker::new(shared));
    let search_from_root = |worker: &mut PrefixSpanWorker<'a>| {
        let mut root = worker.allocate_node();
        fill_root(&mut root, worker)?;
        projection.search_subtree(root, worker, &worker_pool)
    };
    worker_pool.run_root_task(search_from_root, |worker| worker.emitter.finish())
}

impl<'a> TraversalWorker<'a> for PrefixSpanWorker<'a> {
    fn emitter_mut(&mut self) -> &mut SequenceEmitter<'a> {
        &mut self.emitter
    }
}

impl<'a> PrefixSpanWorker<'a> {
    pub fn new(shared: &'a SequenceSearch<'a>) -> Self {
        Self {
            emitter: SequenceEmitter::new(shared),
            bitmap_projection: None,
            window_buffers: WindowBuffers::default(),
            extension_counter: None,
            closure_checker: ClosureChecker::default(),
            suffixes: Vec::new(),
            free_nodes: Vec::new(),
        }
    }

    /// Takes the bitmap projection, if the pseudo-projection has just made `node` its root.
    #[inline(always)]
    pub fn take_bitmap_projection(&mut self, node: &SequenceNode) -> Option<Box<BitmapProjection>> {
        self.bitmap_projection.take_if(|_| node.is_bitmap_root)
    }

    /// Returns the extension counter, which is created on first use, and the emitter.
    #[inline(always)]
    pub fn get_counter_and_emitter(
        &mut self,
    ) -> SearchResult<(&mut ExtensionCounter, &mut SequenceEmitter<'a>)> {
        let counter = match &mut self.extension_counter {
            Some(counter) => counter,
            empty => {
                let database = self.emitter.shared.database;
                let reservation = &mut self.emitter.reservation;
                empty.insert(ExtensionCounter::new(
                    database.items.len(),
                    database.has_multi_item_events(),
                    reservation,
                )?)
            }
        };
        Ok((counter, &mut self.emitter))
    }

    /// Visits all children of `node` and their subtrees.
    pub fn visit_children(
        &mut self,
        projection: &impl ProjectedDatabase,
        mut node: Box<SequenceNode>,
        worker_pool: &PrefixSpanWorkerPool<'a>,
    ) -> SearchResult {
        let search = self.emitter.shared.search;
        if search.top_k.is_some() {
            node.children.sort_unstable_by_key(|child| (Reverse(child.count), child.extension));
        }
        let depth = self.emitter.prefix.len();
        if depth == 0 {
            return for_each_child(self, worker_pool, node.children.len(), |worker, index| {
                worker.search_child(projection, &node, index, worker_pool)
            });
        }
        let parallel_threshold = compute_parallel_threshold(&self.emitter);
        for index in 0..node.children.len() {
            let is_last = index + 1 == node.children.len();
            if self.emitter.pattern_emitter.work > parallel_threshold && !is_last {
                visit_in_parallel(
                    self,
                    worker_pool,
                    index..node.children.len(),
                    &|worker, index| worker.search_child(projection, &node, index, worker_pool),
                )?;
                break;
            }
            match self.visit_child(projection, &node, node.children[index], worker_pool)? {
                // A long pattern is mostly a chain of last children. Releasing the parent first
                // avoids keeping one node per item.
                Some(child_node) if is_last => {
                    self.release_node(node);
                    return ensure_stack(depth, || {
                        projection.search_subtree(child_node, self, worker_pool)
                    });
                }
                Some(child_node) => ensure_stack(depth, || {
                    projection.search_subtree(child_node, self, worker_pool)
                })?,
                None => {}
            }
            self.emitter.prefix.truncate(depth);
        }
        self.release_node(node);
        Ok(())
    }

    /// Visits the child of `parent` at `index`, and its subtree.
    #[inline(never)]
    fn search_child(
        &mut self,
        projection: &impl ProjectedDatabase,
        parent: &SequenceNode,
        index: usize,
        worker_pool: &PrefixSpanWorkerPool<'a>,
    ) -> SearchResult {
        match self.visit_child(projection, parent, parent.children[index], worker_pool)? {
            Some(node) => ensure_stack(0, || projection.search_subtree(node, self, worker_pool)),
            None => Ok(()),
        }
    }

    /// Extends the prefix by `child`, and emits the prefix if it satisfies the constraint and any
    /// closure check. Returns the node of `child` if its subtree must be searched.
    #[inline(always)]
    fn visit_child(
        &mut self,
        projection: &impl ProjectedDatabase,
        parent: &SequenceNode,
        child: FrequentExtension,
        worker_pool: &PrefixSpanWorkerPool<'a>,
    ) -> SearchResult<Option<Box<SequenceNode>>> {
        let shared = self.emitter.shared;
        if child.count < self.emitter.pattern_emitter.min_count {
            return Ok(None);
        }
        self.emitter.push_extension(child.extension, child.count);
        self.emitter.pattern_emitter.record_node(32 + self.emitter.prefix.len())?;

        let mut should_emit = self.emitter.satisfies_constraint();
        let mut should_extend = shared.constraint.accepts_all
            || shared.constraint.may_accept_extension(&self.emitter.prefix);
        if self.emitter.prefix.len() <= shared.partition_depth
            && !self.emitter.is_in_assigned_partitions()
        {
            should_emit = false;
            should_extend &= self.emitter.prefix.len() < shared.partition_depth;
        }
        if !(should_emit || should_extend) || self.can_prune_by_tie_breakers() {
            self.emitter.pattern_emitter.metrics.branches_pruned += 1;
            return Ok(None);
        }

        let is_condensed = shared.kind.is_condensed();
        if is_condensed && projection.find_common_insertion(parent, child, self).is_some() {
            return Ok(None);
        }
        if shared.needs_supporting_rows() {
            self.load_supporting_rows(projection, parent, child)?;
        }

        let mut node = self.allocate_node();
        if should_extend || is_condensed {
            projection.project_child(parent, child, &mut node, self)?;
        }
        if !shared.constraint.accepts_all {
            if should_extend && shared.database.gap_constraints.allows_unbounded_gaps() {
                let codes = node.children.iter().map(|child| child.extension.code());
                should_extend =
                    shared.constraint.may_accept_extension_by(&self.emitter.prefix, codes);
            }
            self.emitter.pattern_emitter.metrics.branches_pruned += u64::from(!should_extend);
        }
        should_extend &= !node.children.is_empty();

        if is_condensed {
            VisitDecision { should_emit, should_extend } =
                self.check_closure(&node.children, VisitDecision { should_emit, should_extend })?;
            if should_extend && !should_emit && self.may_have_related_suffixes(&node.children) {
                should_extend = !self.try_search_by_suffixes(worker_pool)?;
            }
        }

        if should_emit {
            self.emitter.emit_prefix()?;
        }
        if should_extend {
            return Ok(Some(node));
        }
        self.release_node(node);
        Ok(None)
    }

    /// Sets the emitter's supporting rows to those of `child`.
    #[inline(always)]
    pub fn load_supporting_rows(
        &mut self,
        projection: &impl ProjectedDatabase,
        parent: &SequenceNode,
        child: FrequentExtension,
    ) -> SearchResult {
        let SequenceEmitter { shared, supporting_rows, reservation, .. } = &mut self.emitter;
        let max_row_count = child.count.min(shared.database.row_count().into()) as usize;
        supporting_rows.clear();
        try_reserve(supporting_rows, max_row_count, reservation)?;
        projection.append_supporting_rows(parent, child, supporting_rows);
        Ok(())
    }

    #[inline(always)]
    fn can_prune_by_tie_breakers(&self) -> bool {
        let SequenceEmitter { shared, prefix, pattern_emitter, .. } = &self.emitter;
        let max_length = shared.database.codes.len();
        prefix.can_prune_by_tie_breakers(shared.search, pattern_emitter.min_count, max_length)
    }

    /// Returns a node without children, reusing a free node if there is one.
    #[inline(always)]
    pub fn allocate_node(&mut self) -> Box<SequenceNode> {
        let query_context = self.emitter.shared.search.query_context;
        let mut node = self
            .free_nodes
            .pop()
            .unwrap_or_else(|| SequenceNode::new(query_context.new_reservation()));
        node.children.clear();
        node
    }

    /// Makes the buffers of `node` available to [`Self::allocate_node`].
    #[inline(always)]
    pub fn release_node(&mut self, node: Box<SequenceNode>) {
        self.free_nodes.push(node);
    }
}
