//! The depth-first search of one thread.

mod branches;

use super::UtilityBatch;
use super::bounds::{BoundOptions, BranchTotals};
use super::buffers::BufferAllocator;
use super::classifier::{ColumnClassifier, SubtreeClass, SummedBranch};
use super::dense::{DenseDatabase, DenseProjector};
use super::input::SearchInput;
use super::integer::UtilityInteger;
use super::node::{Branch, Node, Projection};
use super::row_enumeration::RowEnumeration;
use super::sparse::{Entries, SparseProjector};
use super::subset_table::SubsetTable;
use super::threshold_tracker::ThresholdTracker;
use super::top_k::BestItemsets;
use super::writer::ItemsetWriter;
use crate::Item;
use crate::constraint::{PatternMetric, PatternPart};
use crate::search::{PatternSink, SearchContext, SearchResult, WorkerPool, ensure_stack};

/// The approximate time in nanoseconds that a node takes regardless of its size.
const NODE_WORK: usize = 100;

/// Searches all baskets of `input`. `best_itemsets` raises the threshold if it is set.
pub fn search_baskets<U: UtilityInteger>(
    input: &SearchInput<U>,
    search: &SearchContext,
    sink: PatternSink<UtilityBatch>,
    best_itemsets: Option<&BestItemsets>,
) -> SearchResult {
    let pool = WorkerPool::new(search, || Worker::new(input, search, sink, best_itemsets));
    pool.run_root_task(|worker| worker.visit_root(&pool), |worker| worker.writer.emitter.finish())
}

/// The storage of the rows that a projector has selected.
#[derive(Clone, Copy)]
enum ParentRows<'a, U> {
    Sparse(Entries<'a, U>),
    Dense(&'a DenseDatabase<U>),
}

struct Worker<'a, U> {
    input: &'a SearchInput<'a, U>,
    search: &'a SearchContext<'a>,
    /// The maximum length that the constraint allows.
    max_length: usize,
    /// The prefix of the current node.
    path: Vec<Item>,
    writer: ItemsetWriter<'a, U>,
    classifier: ColumnClassifier<'a, U>,
    projection: Projection<U>,
    sparse_projector: SparseProjector<U>,
    dense_projector: DenseProjector<U>,
    subset_table: SubsetTable<U>,
    unused_nodes: Vec<Node<U>>,
    allocator: BufferAllocator,
}

impl<'a, U: UtilityInteger> Worker<'a, U> {
    fn new(
        input: &'a SearchInput<'a, U>,
        search: &'a SearchContext<'a>,
        sink: PatternSink<'a, UtilityBatch>,
        best_itemsets: Option<&'a BestItemsets>,
    ) -> Self {
        let tracker = ThresholdTracker::new(input.task, search, best_itemsets);
        let lengths = search.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole));
        Self {
            input,
            search,

            max_length: lengths.high as usize,
            path: Vec::new(),
            writer: ItemsetWriter::new(input, search, sink, tracker),
            classifier: ColumnClassifier::new(input, search),
            projection: Projection::default(),
            sparse_projector: SparseProjector::default(),
            dense_projector: DenseProjector::default(),
            subset_table: SubsetTable::default(),
            unused_nodes: Vec::new(),
            allocator: BufferAllocator::new(search.query_context),
        }
    }

    fn visit_root(&mut self, pool: &WorkerPool<Self>) -> SearchResult {
        let SearchInput { task, values, items, .. } = self.input;
        let entries = Entries { columns: task.input.baskets.values(), values };
        let branch = Branch { column: None, live_count: items.len() };
        self.sparse_projector.selection.select_baskets(task.input.baskets, &mut self.allocator)?;
        let totals = self.sum_sparse_rows(entries, branch)?;
        let is_constrained = !self.search.constraint.is_unconstrained();
        let min_count = self.writer.emitter.min_count;
        let summed = SummedBranch { branch, items, totals, min_count, is_constrained };
        self.search_subtree(&summed, ParentRows::Sparse(entries), 0, pool)
    }

    /// Searches `branch` of `parent`, whose prefix is `self.path`.
    fn visit_branch(
        &mut self,
        parent: &Node<U>,
        branch: Branch,
        depth: usize,
        pool: &WorkerPool<Self>,
    ) -> SearchResult {
        if let Some(column) = branch.column {
            self.path.push(parent.items[column]);
            let min_utility = self.writer.thresholds().min_utility;
            if parent.local_utilities[column] < min_utility
                || (!parent.is_dense && parent.sparse.subtree_utilities[column] < min_utility)
                || (self.path.len() == self.input.partition_depth && !self.is_path_assigned())
            {
                return Ok(());
            }
        }

        let rows;
        let totals;
        if parent.is_dense {
            rows = ParentRows::Dense(&parent.dense);
            totals = self.sum_dense_rows(&parent.dense, branch)?;
        } else {
            let selection = &mut self.sparse_projector.selection;
            selection.select_branch(
                &parent.sparse,
                branch,
                self.input.is_closed(),
                &mut self.allocator,
            )?;
            rows = ParentRows::Sparse(parent.sparse.entries());
            totals = self.sum_sparse_rows(parent.sparse.entries(), branch)?;
        }
        let summed = SummedBranch {
            branch,
            items: &parent.items,
            totals,
            min_count: self.writer.emitter.min_count,
            is_constrained: parent.is_constrained,
        };
        ensure_stack(depth, || self.search_subtree(&summed, rows, depth, pool))
    }

    fn is_path_assigned(&self) -> bool {
        let prefix = self.path.iter().map(|&item| u64::from(item));
        self.search.partitions.is_none_or(|partitions| partitions.contains_prefix(prefix))
    }

    fn build_bound_options(&self, branch: Branch) -> BoundOptions<U> {
        let added_length = self.max_length.saturating_sub(self.path.len()).max(1);
        let max_added_length = (added_length < branch.live_count).then_some(added_length);
        let is_closed = self.input.is_closed();
        BoundOptions {
            thresholds: self.writer.thresholds(),
            max_added_length,
            // A column may be dropped from the closure check only if all itemsets within its rows
            // are below the threshold, including those without its item.
            charges_items: !is_closed
                && (self.input.has_negative_values || max_added_length.is_some()),
            counts_excluded_columns: is_closed,
        }
    }

    fn sum_sparse_rows(
        &mut self,
        entries: Entries<U>,
        branch: Branch,
    ) -> SearchResult<BranchTotals<U>> {
        let options = self.build_bound_options(branch);
        let selection = &mut self.sparse_projector.selection;
        let totals = selection.prune_columns(
            entries,
            options,
            &mut self.projection.columns,
            &mut self.allocator,
            self.search.query_context,
        )?;
        self.writer.record_work(NODE_WORK + selection.work)?;
        Ok(totals)
    }

    fn sum_dense_rows(
        &mut self,
        parent: &DenseDatabase<U>,
        branch: Branch,
    ) -> SearchResult<BranchTotals<U>> {
        let options = self.build_bound_options(branch);
        let totals = self.dense_projector.select_branch(
            self.search.query_context.simd_level,
            parent,
            branch,
            options,
            &mut self.projection.columns,
            &mut self.allocator,
        )?;
        self.writer.record_work(NODE_WORK + self.dense_projector.estimate_work(parent))?;
        Ok(totals)
    }

    /// Builds the node of a branch and searches it, unless it is pruned.
    fn search_subtree(
        &mut self,
        summed: &SummedBranch<U>,
        rows: ParentRows<U>,
        depth: usize,
        pool: &WorkerPool<Self>,
    ) -> SearchResult {
        self.writer.emitter.metrics.nodes_visited += 1;
        if !summed.totals.can_reach(self.writer.thresholds()) {
            return Ok(());
        }
        let metrics = &mut self.writer.emitter.metrics;
        let class =
            self.classifier.classify_columns(summed, &mut self.path, &mut self.projection, metrics);
        if class == SubtreeClass::Pruned {
            return Ok(());
        }
        if self.projection.columns.is_empty() && self.projection.closure_columns.is_empty() {
            return self.emit_path(summed.totals);
        }

        let mut node = self.unused_nodes.pop().unwrap_or_default();
        node.is_constrained = class == SubtreeClass::Constrained;
        self.build_node(summed, rows, &mut node)?;
        let layout = self.projection.layout;
        let is_closed = self.input.is_closed();
        let allows_shortcuts = !node.is_constrained && self.classifier.allows_shortcuts(&self.path);
        if layout.candidate_count() == 0
            || (allows_shortcuts
                && node.is_dense
                && SubsetTable::is_profitable(&node.dense, self.path.len()))
        {
            let Self { subset_table, path, writer, allocator, .. } = self;
            subset_table.emit_subtree(&node, path, is_closed, writer, allocator)?;
        } else if allows_shortcuts
            && !node.is_dense
            && RowEnumeration::is_profitable(&node, layout, self.writer.thresholds())
        {
            let enumeration =
                RowEnumeration::try_new(&node, layout, is_closed, self.search.query_context)?;
            self.search_row_sets(&enumeration, &enumeration.create_root(), depth, pool)?;
        } else {
            self.search_branches(&mut node, depth, pool)?;
        }
        self.unused_nodes.push(node);
        Ok(())
    }

    fn emit_path(&mut self, totals: BranchTotals<U>) -> SearchResult {
        if !self.writer.thresholds().accept(totals.utility, totals.count)
            || (self.path.len() < self.input.partition_depth && !self.is_path_assigned())
        {
            return Ok(());
        }
        self.writer.emit_prefix(&self.path, totals.utility, totals.count)
    }

    fn build_node(
        &mut self,
        summed: &SummedBranch<U>,
        rows: ParentRows<U>,
        node: &mut Node<U>,
    ) -> SearchResult {
        let Self { projection, allocator, .. } = self;
        let query_context = self.search.query_context;
        allocator.clear(&mut node.items, projection.columns.len())?;
        node.items
            .extend(projection.columns.iter().map(|column| summed.items[column.index as usize]));
        allocator.clear(&mut node.local_utilities, projection.columns.len())?;
        node.local_utilities.extend(projection.columns.iter().map(|column| column.local_utility));
        match rows {
            ParentRows::Sparse(entries) => self.sparse_projector.build_child(
                entries,
                projection,
                node,
                allocator,
                query_context,
            ),
            ParentRows::Dense(parent) => {
                node.is_dense = true;
                let simd_level = query_context.simd_level;
                let child = &mut node.dense;
                self.dense_projector.build_child(
                    simd_level,
                    parent,
                    summed.branch,
                    projection,
                    child,
                    allocator,
                )
            }
        }
    }
}
