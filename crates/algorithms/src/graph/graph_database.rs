//! The input of a subgraph search.

use crate::Item;
use crate::primitives::FlatLists;

/// An edge between two vertices of one graph, which are numbered from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub source: u32,
    pub target: u32,
    pub label: Item,
}

/// A list of labeled graphs. Self-loops and parallel edges are allowed; a duplicate edge counts
/// once.
#[derive(Clone, Debug, Default)]
pub struct GraphDatabase {
    /// The vertex labels of each graph.
    pub vertex_labels: FlatLists,
    /// The edges of each graph.
    pub edges: FlatLists<Edge>,
    /// The weight of each graph, or `None` if all weights are 1.
    pub weights: Option<Vec<u64>>,
    pub is_directed: bool,
}

impl GraphDatabase {
    /// The maximum number of vertices, and of edges, in all graphs together. Loaders reject larger
    /// inputs.
    pub const MAX_SIZE: usize = i32::MAX as usize;

    /// The weight of the graph at position `graph_id`.
    #[inline]
    pub fn get_weight(&self, graph_id: usize) -> u64 {
        self.weights.as_ref().map_or(1, |weights| weights[graph_id])
    }

    /// The heap size in bytes.
    #[inline]
    pub fn memory_size(&self) -> usize {
        let weights_size = self.weights.as_deref().map_or(0, size_of_val);
        self.vertex_labels.memory_size() + self.edges.memory_size() + weights_size
    }
}
