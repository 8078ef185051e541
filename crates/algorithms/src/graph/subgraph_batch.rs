//! The output of a subgraph search.

use super::dfs_code::DfsCode;
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::PatternBatch;

/// The optional columns of a [`SubgraphBatch`] to fill. Counts and lengths are always filled.
#[derive(Clone, Copy, Debug)]
pub struct SubgraphColumns {
    /// Whether to fill `vertex_labels`.
    pub has_vertices: bool,
    /// Whether to fill `edge_labels`, `sources` and `targets`.
    pub has_edges: bool,
    /// Whether to fill `graph_ids`.
    pub has_graph_ids: bool,
}

/// A columnar batch of subgraph patterns. Vertices and edges are in the order of the minimum DFS
/// code.
#[derive(Debug, Default)]
pub struct SubgraphBatch {
    pub counts: Vec<u64>,
    /// The number of edges of each pattern.
    pub lengths: Vec<u32>,
    /// The vertex labels of each pattern.
    pub vertex_labels: FlatLists,
    /// The edge labels of each pattern.
    pub edge_labels: FlatLists,
    /// The endpoints of the edges, aligned with `edge_labels.values`.
    pub sources: Vec<u32>,
    pub targets: Vec<u32>,
    /// The graphs that contain each pattern, in unspecified order.
    pub graph_ids: FlatLists,
}

impl SubgraphBatch {
    /// Appends `pattern` to all selected `columns` except `graph_ids`.
    pub(super) fn push(&mut self, pattern: &DfsCode, count: u64, columns: SubgraphColumns) {
        self.counts.push(count);
        self.lengths.push(pattern.dfs_edges.len() as u32);
        if columns.has_vertices {
            self.vertex_labels.values.extend_from_slice(&pattern.vertex_labels);
            self.vertex_labels.finish_list();
        }
        if columns.has_edges {
            self.sources.extend_from_slice(&pattern.sources);
            self.targets.extend_from_slice(&pattern.targets);
            self.edge_labels.values.extend_from_slice(&pattern.edge_labels);
            self.edge_labels.finish_list();
        }
    }
}

impl PatternBatch for SubgraphBatch {
    #[inline]
    fn counts(&self) -> &[u64] {
        &self.counts
    }

    #[inline]
    fn value_count(&self) -> usize {
        self.vertex_labels.values.len()
            + self.edge_labels.values.len()
            + self.graph_ids.values.len()
    }

    fn memory_size(&self) -> usize {
        let u32_count = self.lengths.capacity() + self.sources.capacity() + self.targets.capacity();
        let lists_size = self.vertex_labels.memory_size()
            + self.edge_labels.memory_size()
            + self.graph_ids.memory_size();
        self.counts.capacity() * size_of::<u64>() + u32_count * size_of::<u32>() + lists_size
    }

    fn append(&mut self, other: &Self) {
        self.counts.extend_from_slice(&other.counts);
        self.lengths.extend_from_slice(&other.lengths);
        self.vertex_labels.append(&other.vertex_labels);
        self.edge_labels.append(&other.edge_labels);
        self.sources.extend_from_slice(&other.sources);
        self.targets.extend_from_slice(&other.targets);
        self.graph_ids.append(&other.graph_ids);
    }

    /// Returns the edge labels, so that a top-k tie-breaker on length compares edge counts.
    #[inline]
    fn pattern_items(&self, row: usize) -> &[Item] {
        &self.edge_labels[row]
    }

    fn new_with_same_capacity(&self) -> Self {
        Self {
            counts: Vec::with_capacity(self.counts.capacity()),
            lengths: Vec::with_capacity(self.lengths.capacity()),
            vertex_labels: self.vertex_labels.new_with_same_capacity(),
            edge_labels: self.edge_labels.new_with_same_capacity(),
            sources: Vec::with_capacity(self.sources.capacity()),
            targets: Vec::with_capacity(self.targets.capacity()),
            graph_ids: self.graph_ids.new_with_same_capacity(),
        }
    }
}
