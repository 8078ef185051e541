//! The interface between the gSpan search and the implementations of support counting.

use super::child_bounds::ChildBounds;
use super::dfs_code::DfsEdge;
use super::gspan_node::GspanNode;
use crate::search::SearchResult;

/// A frequent rightmost extension of a pattern by one edge.
///
/// An extension of a child is either an extension of its parent or starts at the child's new
/// vertex. Children therefore inherit their candidates instead of scanning for them.
#[derive(Clone, Default)]
pub struct Extension<E> {
    pub dfs_edge: DfsEdge,
    /// The count of the extended pattern, or 0 once the minimality check has pruned the edge.
    pub count: u64,
    pub occurrences: E,
    pub bounds: ChildBounds,
}

impl<E> Extension<E> {
    pub fn new(dfs_edge: DfsEdge, count: u64, occurrences: E) -> Self {
        Self { dfs_edge, count, occurrences, bounds: ChildBounds::default() }
    }

    /// Returns a copy without the `occurrences`.
    pub fn without_occurrences(&self) -> Extension<()> {
        Extension { bounds: self.bounds, ..Extension::new(self.dfs_edge, self.count, ()) }
    }
}

/// Counts the patterns on the search path from a root to the current node.
pub trait SupportCounter: Send {
    /// The type of `Extension::occurrences`: the locations of an extension in the input graphs.
    type Occurrences;
    /// The state that another thread needs to continue the search at a node.
    type NodeSnapshot: Sync;

    /// The number of threads that this counter uses.
    fn thread_count(&self) -> usize {
        1
    }

    /// Resets the counter to the single-vertex pattern of `node`, and returns its count.
    fn enter_root(&mut self, node: &mut GspanNode) -> SearchResult<u64>;

    /// Updates the counter after `node` has applied its parent's extension `extension_index`.
    fn enter_child(&mut self, node: &mut GspanNode, extension_index: usize) -> SearchResult;

    /// Computes the frequent extensions that `node` does not prune, sorted by
    /// [`DfsEdge::sort_key`].
    fn find_extensions(&mut self, node: &mut GspanNode) -> SearchResult;

    /// The result of [`Self::find_extensions`] for the pattern at `depth` of the search path.
    fn extensions_mut(&mut self, depth: usize) -> &mut [Extension<Self::Occurrences>];

    /// Whether adding one edge at any vertex of the pattern of `node` gives a pattern with a count
    /// of at least `min_count`.
    fn has_supergraph(&mut self, node: &mut GspanNode, min_count: u64) -> SearchResult<bool>;

    /// Whether neither `node` nor any descendant can be closed. `false` is always a valid result.
    fn is_never_closed(&mut self, _node: &mut GspanNode) -> SearchResult<bool> {
        Ok(false)
    }

    /// The graphs that contain the pattern at `depth` of the search path.
    fn iter_graph_ids(&self, depth: usize) -> impl Iterator<Item = u32>;

    /// Captures the state at `node`, whose extensions must have been computed.
    fn create_snapshot(&self, node: &GspanNode) -> SearchResult<Self::NodeSnapshot>;

    /// Restores `snapshot`, which another thread created at `node`. The extensions keep their
    /// order.
    fn restore_snapshot(
        &mut self,
        node: &mut GspanNode,
        snapshot: &Self::NodeSnapshot,
    ) -> SearchResult;
}
