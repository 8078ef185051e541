//! The position of one thread in the gSpan search tree.

use super::SubgraphBatch;
use super::dfs_code::{DfsCode, DfsEdge};
use super::graph_index::GraphIndex;
use super::minimality::{MinimalityChecker, MinimalityResult};
use super::resource_tracker::ResourceTracker;
use super::subgraph_constraint::{GraphSummary, SubgraphConstraint};
use crate::search::{PatternEmitter, SearchResult};

/// The current pattern, and the checks that prune its children without counting them.
pub struct GspanNode<'a> {
    pub index: &'a GraphIndex,
    pub pattern: DfsCode,
    pub resources: ResourceTracker<'a>,
    /// The index of the root's label in [`GraphIndex::root_labels`].
    pub root_index: usize,
    minimality: MinimalityChecker,
    constraint: SubgraphConstraint<'a>,
}

impl<'a> GspanNode<'a> {
    pub fn new(index: &'a GraphIndex, emitter: PatternEmitter<'a, SubgraphBatch>) -> Self {
        Self {
            index,
            pattern: DfsCode::default(),
            constraint: SubgraphConstraint::new(emitter.search, &index.root_labels),
            resources: ResourceTracker::new(emitter),
            root_index: 0,
            minimality: MinimalityChecker::default(),
        }
    }

    /// Resets the node to the single-vertex pattern for `root_index`.
    pub fn reset_to_root(&mut self, root_index: usize) {
        self.root_index = root_index;
        self.pattern.reset_to_root(self.index.root_labels[root_index]);
        self.minimality.reset_to_root();
    }

    /// Moves to the node with the given root and `dfs_edges`, which must form a minimum DFS code.
    pub fn move_to(&mut self, root_index: usize, dfs_edges: &[DfsEdge]) -> SearchResult {
        self.reset_to_root(root_index);
        dfs_edges.iter().try_for_each(|&dfs_edge| self.enter_child(dfs_edge).map(drop))
    }

    /// Appends `dfs_edge`, for which [`Self::is_pruned`] must be false. The node is unchanged
    /// unless the result is [`MinimalityResult::Minimal`].
    pub fn enter_child(&mut self, dfs_edge: DfsEdge) -> SearchResult<MinimalityResult> {
        self.pattern.push(dfs_edge, &self.index.edge_types);
        let result = self.minimality.push(&self.pattern, &mut self.resources)?;
        if result != MinimalityResult::Minimal {
            self.leave_child();
        }
        Ok(result)
    }

    /// Removes the last edge.
    pub fn leave_child(&mut self) {
        self.minimality.pop();
        self.pattern.pop();
    }

    /// The number of edges of the current pattern.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.pattern.dfs_edges.len()
    }

    /// The current minimum count, which a top-k search raises as it proceeds.
    #[inline(always)]
    pub fn min_count(&self) -> u64 {
        self.resources.emitter.min_count
    }

    /// Constant-time check that no descendant with a minimum DFS code contains `dfs_edge`. `false`
    /// is inconclusive.
    #[inline(always)]
    pub fn is_pruned(&self, dfs_edge: DfsEdge) -> bool {
        if dfs_edge.is_forward() {
            self.precedes_root_label(dfs_edge) || !self.minimality.allows_edge(dfs_edge)
        } else {
            let is_from_rightmost_vertex = dfs_edge.from + 1 == self.pattern.vertex_count();
            !is_from_rightmost_vertex || !self.minimality.allows_edge(dfs_edge)
        }
    }

    /// Whether `dfs_edge` is pruned in every code with the same root label and rightmost path.
    pub fn is_always_pruned(&self, dfs_edge: DfsEdge) -> bool {
        self.precedes_root_label(dfs_edge)
            || !(dfs_edge.is_forward() || self.pattern.is_on_rightmost_path(dfs_edge.to))
    }

    /// Whether the target of `dfs_edge` has a smaller label than the root.
    #[inline(always)]
    fn precedes_root_label(&self, dfs_edge: DfsEdge) -> bool {
        let label = self.index.edge_types[dfs_edge.edge_type as usize].labels.target;
        label < self.pattern.vertex_labels[0]
    }

    /// Like [`Self::is_pruned`], but runs the full minimality check. `dfs_edge` must have passed
    /// the constant-time check.
    pub fn is_pruned_by_full_check(&mut self, dfs_edge: DfsEdge) -> SearchResult<bool> {
        let result = self.enter_child(dfs_edge)?;
        if result == MinimalityResult::Minimal {
            self.leave_child();
        }
        Ok(result == MinimalityResult::Pruned)
    }

    /// Whether a descendant that contains `dfs_edge`, with a count of at most `count`, can be in
    /// the result.
    #[inline]
    pub fn can_extend_with(&mut self, dfs_edge: DfsEdge, count: u64) -> bool {
        if count < self.min_count() || self.is_pruned(dfs_edge) {
            return false;
        }

        let added_label = dfs_edge
            .is_forward()
            .then(|| self.index.edge_types[dfs_edge.edge_type as usize].labels.target);
        let child =
            GraphSummary { added_label, edge_count: self.depth() + 1, ..self.summarize_pattern() };
        let can_qualify = self.constraint.can_supergraph_satisfy(child, count);
        self.resources.emitter.metrics.branches_pruned += u64::from(!can_qualify);
        can_qualify
    }

    /// Whether a descendant of the current pattern, which has `count`, can satisfy the constraint.
    pub fn can_have_qualifying_descendants(&mut self, count: u64) -> bool {
        let child = GraphSummary { edge_count: self.depth() + 1, ..self.summarize_pattern() };
        let can_qualify = self.constraint.can_supergraph_satisfy(child, count);
        self.resources.emitter.metrics.branches_pruned += u64::from(!can_qualify);
        can_qualify
    }

    /// The vertex that the last edge discovered, if a minimum code can add edges to it.
    pub fn get_extensible_new_vertex(&self) -> Option<u32> {
        let vertex = self.pattern.vertex_count() - 1;
        (self.pattern.has_new_vertex() && self.minimality.is_extensible(vertex)).then_some(vertex)
    }

    /// Whether the current pattern, which has `count`, has an edge and satisfies the constraint.
    pub fn satisfies_constraint(&self, count: u64) -> bool {
        self.depth() > 0 && self.constraint.is_satisfied(self.summarize_pattern(), count)
    }

    /// Whether the current pattern belongs to the search partitions of this task.
    pub fn is_in_partitions(&self) -> bool {
        // The index of an edge type depends on the threshold, which differs between top-k tasks.
        let to_hash_input = |dfs_edge: &DfsEdge| {
            let labels = self.index.edge_types[dfs_edge.edge_type as usize].labels;
            let direction = u32::from(labels.is_incoming);
            [dfs_edge.from, dfs_edge.to, labels.source, labels.label, labels.target, direction]
                .map(u64::from)
        };
        let prefix = self.pattern.dfs_edges.iter().flat_map(to_hash_input);
        let partitions = self.resources.emitter.search.partitions;
        partitions.is_none_or(|partitions| partitions.contains_prefix(prefix))
    }

    fn summarize_pattern(&self) -> GraphSummary<'_> {
        GraphSummary {
            vertex_labels: &self.pattern.vertex_labels,
            added_label: None,
            edge_count: self.depth(),
        }
    }
}
