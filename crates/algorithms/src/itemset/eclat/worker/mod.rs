//! The depth-first traversal, which is independent of the database layout.
//!
//! One level of the recursion consists of these calls:
//!
//! 1. `expand_node` applies one of the [`shortcuts`] to a node, if its preconditions hold.
//! 2. Otherwise `search_branches` ([`scheduling`]) iterates over the node's branches.
//! 3. `search_branch` ([`branch`]) counts the extensions of one branch into a child node.
//! 4. `process_node` ([`node_processing`]) emits the itemsets of the child.
//! 5. `search_branch` builds the child's conditional database and recurses into step 1.

mod branch;
mod node_processing;
mod scheduling;
mod shortcuts;

use fearless_simd::{Simd, dispatch};

use self::node_processing::NodeStatus;
use super::conditional_database::ConditionalDatabaseRef;
use super::constraint_checker::ConstraintChecker;
use super::database_builder::{BasketFilter, DatabaseBuilder};
use super::deferred_items::{DeferredBuffers, DeferredCheck};
use super::extension_filter::ExtensionFilter;
use super::node::{EclatNode, LookAhead};
use super::row_enumeration::RowEnumerationBuffers;
use super::row_enumeration_cost;
use super::small_subtree::SubtreeSearch;
use super::sorted_prefix::{PathItem, SortedPrefix};
use crate::Item;
use crate::itemset::{
    Baskets, ItemConflicts, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetTask, PrefixRange,
};
use crate::primitives::simd::vectorized;
use crate::search::{
    PatternEmitter, PatternSink, SearchContext, SearchResult, WorkerPool, ensure_stack,
};

/// The units of work recorded for a node that is emitted without being counted.
const LEAF_WORK: usize = 4;

/// The arguments of one level of the recursion.
#[derive(Clone, Copy)]
struct SearchFrame<'p, 'a> {
    worker_pool: &'p WorkerPool<'a, EclatWorker<'a>>,
    prefix: &'p SortedPrefix,
    database: ConditionalDatabaseRef<'p>,
    depth: usize,
    /// Whether to evaluate the constraint and the tie-breaking keys in this subtree. False if there
    /// are no such keys and every itemset of the subtree satisfies the constraint.
    should_check_constraint: bool,
    /// Set if this node or an ancestor has deferred its excluded items.
    deferred_check: Option<DeferredCheck<'p>>,
}

/// The search state of one thread.
pub struct EclatWorker<'a> {
    kind: ItemsetKind,
    output_map: ItemOutputMap<'a>,
    item_conflicts: Option<&'a ItemConflicts>,
    prefix_range: Option<&'a PrefixRange<'a>>,
    /// Nodes at a smaller depth sort their candidates by the `ItemOrder` of `prefix_range`.
    fixed_order_depth: usize,
    /// Nodes at a smaller depth are processed by [`Self::process_node_without_shortcuts`].
    min_shortcut_depth: usize,
    emitter: PatternEmitter<'a, ItemsetBatch>,
    checker: ConstraintChecker<'a>,
    extension_filter: Option<ExtensionFilter<'a>>,
    /// The items of the current prefix, in the order in which they were added.
    path: Vec<PathItem>,
    /// Unused nodes, whose allocations later branches reuse.
    #[expect(clippy::vec_box, reason = "every branch moves a node out of the pool and back")]
    node_pool: Vec<Box<EclatNode>>,
    database_builder: DatabaseBuilder<'a>,
    row_enumeration_buffers: RowEnumerationBuffers,
    deferred_buffers: DeferredBuffers,
    subtree_search: SubtreeSearch,
}

impl<'a> EclatWorker<'a> {
    pub fn new(
        task: &ItemsetTask<'a>,
        search: &'a SearchContext<'a>,
        sink: PatternSink<'a, ItemsetBatch>,
    ) -> Self {
        let fixed_order_depth = task.prefix_range.map_or(0, PrefixRange::compute_decision_depth);
        let has_closure_conflicts =
            task.baskets.item_conflicts.is_some() && task.kind != ItemsetKind::Frequent;
        Self {
            kind: task.kind,
            output_map: task.output_map,
            item_conflicts: task.baskets.item_conflicts,
            prefix_range: task.prefix_range,
            fixed_order_depth,
            min_shortcut_depth: if has_closure_conflicts { usize::MAX } else { fixed_order_depth },
            emitter: PatternEmitter::new(search, sink),
            checker: ConstraintChecker::new(search, task.kind, task.output_map),
            extension_filter: None,
            path: Vec::new(),
            node_pool: Vec::new(),
            database_builder: DatabaseBuilder::new(task, search.query_context),
            deferred_buffers: DeferredBuffers::default(),
            subtree_search: SubtreeSearch::default(),
            row_enumeration_buffers: RowEnumerationBuffers::default(),
        }
    }

    /// Restricts a frequent search to the itemsets that pass `filter`.
    pub fn with_extension_filter(mut self, filter: ExtensionFilter<'a>) -> Self {
        // A predicate must see every itemset. Among generators, there is no perfect extension.
        if matches!(filter, ExtensionFilter::Predicate(_)) {
            self.min_shortcut_depth = usize::MAX;
        }
        Self { extension_filter: Some(filter), ..self }
    }

    #[inline(always)]
    fn mines_generators(&self) -> bool {
        matches!(self.extension_filter, Some(ExtensionFilter::Generators(_)))
    }

    #[cfg(test)]
    pub fn total_work(&self) -> u64 {
        self.emitter.work
    }

    /// Sends the remaining buffered itemsets to the sink.
    pub fn finish(self) -> SearchResult {
        self.emitter.finish()
    }

    /// Counts the items of `baskets` and searches the whole tree. `get_code` maps an item of
    /// `baskets` to its original code.
    pub fn search_root(
        &mut self,
        worker_pool: &WorkerPool<'a, Self>,
        baskets: Baskets,
        get_code: &dyn Fn(u32) -> Item,
    ) -> SearchResult {
        let min_count = self.min_count();
        let root = &mut self.database_builder.count_root(baskets, min_count, get_code)?;
        self.emitter.record_node(baskets.values().len())?;

        let query_context = self.emitter.search.query_context;
        dispatch!(query_context.simd_level, simd => {
            let prefix = &mut { SortedPrefix::EMPTY };
            let count = baskets.total_weight();
            if self.mines_generators() {
                root.extensions.retain(|extension| extension.count < count);
            }
            let should_check_constraint = self.checker.has_constraint_or_tie_breakers();
            let status = self.process_node(simd, prefix, count, root, should_check_constraint)?;
            let NodeStatus::HasBranches { should_check_constraint } = status else { return Ok(()) };

            let allows_closure_shortcuts = self.allows_closure_shortcuts(0, should_check_constraint);
            let owned_database =
                self.with_basket_filter(should_check_constraint, |builder, filter| {
                    builder.build_database(baskets, root, min_count, allows_closure_shortcuts, filter)
                })?;
            query_context.add_total_branches(root.candidates().len());

            let database = owned_database.as_database_ref();
            let frame =
                SearchFrame { worker_pool, prefix, database, depth: 0, should_check_constraint, deferred_check: None };
            self.recurse_into_node(simd, frame, root)
        })
    }

    /// The count below which an item is removed from a node. A maximal search cannot use the raised
    /// threshold, because maximality is defined by `min_count`.
    #[inline(always)]
    fn min_count(&self) -> u64 {
        if self.kind == ItemsetKind::Maximal {
            self.emitter.search.min_count
        } else {
            self.emitter.min_count
        }
    }

    /// Whether the subtree of a node at `depth` may use row enumeration or defer its excluded items.
    #[inline(always)]
    fn allows_closure_shortcuts(&self, depth: usize, should_check_constraint: bool) -> bool {
        self.kind != ItemsetKind::Frequent
            && !should_check_constraint
            && depth >= self.min_shortcut_depth
    }

    /// Calls `build_database` with the basket filter of the node that was processed last.
    #[inline(always)]
    fn with_basket_filter<R>(
        &mut self,
        should_check_constraint: bool,
        build_database: impl FnOnce(&mut DatabaseBuilder, BasketFilter) -> R,
    ) -> R {
        // The generator filter also reads the counts of itemsets that fail the constraint.
        let can_drop_baskets = should_check_constraint
            && !self.mines_generators()
            && self.checker.can_drop_baskets(self.min_count());
        let mut filter = |node: &EclatNode, basket: &[u32]| {
            let is_required = self.checker.is_basket_required(node, basket);
            self.emitter.metrics.rows_pruned += u64::from(!is_required);
            is_required
        };
        build_database(
            &mut self.database_builder,
            if can_drop_baskets { Some(&mut filter) } else { None },
        )
    }

    /// Searches the subtree of `node`. This is the only call in the recursion that is not inlined.
    #[inline(always)]
    fn recurse_into_node<S: Simd>(
        &mut self,
        simd: S,
        frame: SearchFrame<'_, 'a>,
        node: &mut EclatNode,
    ) -> SearchResult {
        ensure_stack(
            frame.depth,
            #[inline(always)]
            || vectorized!(simd, self.expand_node(simd, &frame, node)),
        )
    }

    /// Searches the subtree of a processed `node`, with a shortcut if one applies and branch by
    /// branch otherwise.
    #[inline(always)]
    fn expand_node<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame<'_, 'a>,
        node: &mut EclatNode,
    ) -> SearchResult {
        let allows_shortcuts = frame.depth >= self.min_shortcut_depth;
        if self.kind != ItemsetKind::Maximal
            && allows_shortcuts
            && !frame.should_check_constraint
            && self.item_conflicts.is_none()
            && self.extension_filter.is_none()
            && self.try_search_small_subtree(simd, frame, node)?
        {
            return Ok(());
        }

        self.database_builder.reserve_for_branch(node.memory_size())?;
        let min_count = self.min_count();
        if matches!(frame.database, ConditionalDatabaseRef::WordTidsets)
            && self.allows_closure_shortcuts(frame.depth, frame.should_check_constraint)
            && frame.deferred_check.is_none()
            && row_enumeration_cost::is_preferred_for_words(node, self.kind, min_count)
        {
            return self.enumerate_rows(simd, frame, node);
        }

        let look_ahead = if allows_shortcuts {
            self.database_builder.run_look_ahead(simd, frame.database, node, min_count)
        } else {
            None
        };
        if frame.should_check_constraint {
            self.checker.evaluate_branches(node, min_count);
        }
        let end =
            node.extensions.len() - look_ahead.map_or(0, |look_ahead| look_ahead.candidate_count);
        if let Some(LookAhead { is_maximal: true, candidate_count: 1.., count }) = look_ahead {
            self.emit_look_ahead_itemset(simd, frame, &node.extensions[end..], count)?;
        }
        self.search_branches(simd, frame, node, end)
    }

    /// Appends `item` to `self.path`, and returns `prefix` extended by it.
    #[inline(always)]
    fn push_item<S: Simd>(
        &mut self,
        simd: S,
        prefix: &SortedPrefix,
        item: Item,
        is_perfect_extension: bool,
    ) -> SortedPrefix {
        self.path.push(PathItem { item, is_perfect_extension });
        prefix.with_value(simd, self.output_map.get_output_value(item), is_perfect_extension)
    }

    #[inline(always)]
    fn emit_itemsets<S: Simd>(
        &mut self,
        simd: S,
        prefix: &SortedPrefix,
        count: u64,
    ) -> SearchResult {
        prefix.emit_itemsets(simd, count, &self.path, self.output_map, &mut self.emitter)
    }
}
