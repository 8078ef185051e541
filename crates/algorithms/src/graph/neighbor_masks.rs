//! The adjacency list of a vertex as bit masks, so that extending an embedding needs no loop.
//!
//! Adjacency lists are short and differ in length, so a loop over one costs mostly branch
//! mispredictions. Vertices are numbered so that the neighbors of most vertices are in a *window*
//! of 32 consecutive indices, and an embedding has a bit mask of its images. The unused neighbors
//! are then the difference of two masks. Where the masks are inconclusive, the search reads the
//! adjacency list.

use std::hint::select_unpredictable;

use super::adjacency_lists::AdjacentEdge;
use crate::primitives::bits::WordBitIter;

/// The number of bits in the image mask of an embedding. A vertex has the bit
/// `vertex % IMAGE_MASK_BITS`.
pub const IMAGE_MASK_BITS: u32 = 128;

/// The maximum number of edge types that the masks of one vertex represent.
const MAX_EDGE_TYPES: usize = 3;

/// The `inexact_targets` of a vertex whose adjacency list the masks do not represent.
const UNREPRESENTED: u32 = u32::MAX;

/// The adjacent edges of one vertex. In each mask, bit `i` is the vertex `first_vertex + i`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub struct NeighborMasks {
    pub first_vertex: u32,
    /// The neighbors without a unique bit, for which a set bit in an image mask is inconclusive.
    inexact_targets: u32,
    edge_types: [u32; MAX_EDGE_TYPES],
    /// The neighbors for each of `edge_types`. Unused entries are 0.
    targets: [u32; MAX_EDGE_TYPES],
}

/// The neighbors of a vertex to which edges of one type lead.
#[derive(Clone, Copy)]
pub struct NeighborGroup {
    pub edge_type: u32,
    pub targets: u32,
}

impl NeighborMasks {
    /// Converts `edges`, the sorted adjacency list of `vertex`.
    pub fn new(vertex: u32, edges: &[AdjacentEdge]) -> Self {
        let first_vertex = edges.iter().map(|edge| edge.to).min().unwrap_or(0);
        let mut masks = Self { first_vertex, ..Self::default() };
        let mut type_index = 0;
        for (edge_index, edge) in edges.iter().enumerate() {
            let previous_type = edges[edge_index.saturating_sub(1)].edge_type;
            type_index += usize::from(edge.edge_type != previous_type);
            let bit = masks.get_vertex_bit(edge.to);
            let is_parallel = masks.merge_targets() & bit != 0;
            if bit == 0 || type_index == MAX_EDGE_TYPES || is_parallel {
                // The vertex itself is an image, so the masks are never conclusive.
                return Self { first_vertex: vertex, inexact_targets: UNREPRESENTED, ..masks };
            }
            masks.inexact_targets |= if edge.has_unique_bit { 0 } else { bit };
            masks.edge_types[type_index] = edge.edge_type;
            masks.targets[type_index] |= bit;
        }
        masks
    }

    /// The mask of the neighbors that a bridge in `edges` leads to.
    pub fn compute_bridge_mask(&self, edges: &[AdjacentEdge]) -> u32 {
        let bridges = edges.iter().filter(|edge| edge.is_bridge);
        bridges.fold(0, |mask, edge| mask | self.get_vertex_bit(edge.to))
    }

    /// Whether an edge of `edge_type` leads to `vertex`, or `None` if the masks do not tell.
    #[inline(always)]
    pub fn has_edge(&self, edge_type: u32, vertex: u32) -> Option<bool> {
        (self.inexact_targets != UNREPRESENTED)
            .then(|| self.select_targets(edge_type) & self.get_vertex_bit(vertex) != 0)
    }

    /// Whether the masks determine the unused neighbors of an image. `used_vertices` is the window
    /// of the embedding's image mask.
    #[inline(always)]
    pub fn is_conclusive(&self, used_vertices: u32) -> bool {
        self.inexact_targets & used_vertices == 0
    }

    /// The mask of the neighbors that an edge of `edge_type` leads to.
    #[inline(always)]
    pub fn select_targets(&self, edge_type: u32) -> u32 {
        // In reverse order, so that an unused entry cannot hide the entry of edge type 0.
        (0..MAX_EDGE_TYPES).rfold(0, |mask, index| {
            select_unpredictable(self.edge_types[index] == edge_type, self.targets[index], mask)
        })
    }

    /// The first group that contains one of `targets`, a non-zero mask of neighbors.
    #[inline(always)]
    pub fn find_first_group(&self, targets: u32) -> NeighborGroup {
        let index = (0..MAX_EDGE_TYPES - 1).rfold(MAX_EDGE_TYPES - 1, |later_index, index| {
            select_unpredictable(self.targets[index] & targets != 0, index, later_index)
        });
        NeighborGroup { edge_type: self.edge_types[index], targets: self.targets[index] }
    }

    /// The mask of all neighbors.
    #[inline(always)]
    pub fn merge_targets(&self) -> u32 {
        self.targets.iter().fold(0, |mask, targets| mask | targets)
    }

    /// The bit of `vertex`, or 0 if `vertex` is outside the window.
    #[inline(always)]
    pub fn get_vertex_bit(&self, vertex: u32) -> u32 {
        1u32.unbounded_shl(vertex.wrapping_sub(self.first_vertex))
    }

    /// The vertices in `mask`, in ascending order.
    #[inline(always)]
    pub fn iter_targets(&self, mask: u32) -> impl Iterator<Item = u32> {
        WordBitIter(mask.into()).map(|bit| self.first_vertex + bit as u32)
    }

    /// The first vertex in `mask`, which must not be 0.
    #[inline(always)]
    pub fn get_first_target(&self, mask: u32) -> u32 {
        self.first_vertex + mask.trailing_zeros()
    }
}
