//! Edge types: dense codes for the labels and direction of an edge.

use crate::Item;

/// The labels and direction of an edge, as seen from one endpoint. The derived order is the label
/// order of DFS codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeLabels {
    /// The label of the endpoint from which the edge is seen.
    pub source: Item,
    pub label: Item,
    /// Whether the edge is directed towards `source`.
    pub is_incoming: bool,
    /// The label of the other endpoint.
    pub target: Item,
}

impl EdgeLabels {
    /// The labels of the same edge, as seen from its other endpoint.
    pub fn reverse_direction(self, is_directed: bool) -> Self {
        let is_incoming = self.is_incoming != is_directed;
        Self { source: self.target, target: self.source, is_incoming, ..self }
    }
}

/// A combination of edge labels that may be frequent. Edge types are numbered in the order of their
/// `labels`.
#[derive(Clone, Copy, Debug)]
pub struct EdgeType {
    pub labels: EdgeLabels,
    /// The type of the same edges, as seen from their other endpoint.
    pub reverse_type: u32,
}
