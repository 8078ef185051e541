//! One embedding, and the tests of whether an edge extends it.

use crate::graph::NONE;
use crate::graph::adjacency_lists::AdjacentEdge;
use crate::graph::dfs_code::{DfsCode, DfsEdge};
use crate::graph::graph_index::GraphIndex;
use crate::graph::neighbor_masks::{IMAGE_MASK_BITS, NeighborMasks};

const IMAGE_MASK_LEN: usize = (IMAGE_MASK_BITS / u32::BITS) as usize;

/// The number of words before the images of an embedding: a link, the image mask, and a copy of
/// the mask's first word, with which any 32 consecutive bits are in two adjacent words.
pub const HEADER_LEN: usize = IMAGE_MASK_LEN + 2;

/// The index of the header word that contains the bit of `vertex`.
#[inline(always)]
fn get_mask_word_index(vertex: u32) -> usize {
    1 + (vertex / u32::BITS) as usize % IMAGE_MASK_LEN
}

/// Stores `image` at `word_index` in the `words` of an embedding, and adds it to the image mask.
#[inline(always)]
pub fn set_image(words: &mut [u32], word_index: usize, image: u32) {
    let header = &mut words[..HEADER_LEN];
    header[get_mask_word_index(image)] |= 1 << (image % u32::BITS);
    header[HEADER_LEN - 1] = header[1];
    words[word_index] = image;
}

/// The first way in which an edge extends an embedding.
#[derive(Clone, Copy)]
pub struct EdgeMatch {
    /// The minimum image of the vertex that a forward edge discovers.
    pub new_image: u32,
    /// If false, `new_image` is the only possible image.
    pub may_have_next: bool,
}

impl EdgeMatch {
    pub const BACKWARD: Self = Self { new_image: NONE, may_have_next: false };

    /// The first of `targets`, a non-zero mask in the window of `masks`.
    #[inline(always)]
    pub fn from_targets(masks: &NeighborMasks, targets: u32) -> Self {
        let new_image = masks.get_first_target(targets);
        Self { new_image, may_have_next: targets & (targets - 1) != 0 }
    }

    /// The target of an entry of an adjacency list.
    #[inline(always)]
    pub fn from_edge(edge: &AdjacentEdge) -> Self {
        Self { new_image: edge.to, may_have_next: true }
    }
}

/// The neighbors of one image, as masks in the window of its [`NeighborMasks`].
#[derive(Clone, Copy)]
pub struct Neighbors {
    pub used: u32,
    pub unused: u32,
}

impl Neighbors {
    /// Whether a backward edge leads to a neighbor, if the pattern has `degree` edges at the image.
    #[inline(always)]
    pub fn has_more_used_than(self, degree: usize) -> bool {
        // Most images have one used neighbor, and counting bits is slow on some CPUs.
        let may_have_more = self.used & self.used.wrapping_sub(u32::from(degree > 0)) != 0;
        may_have_more && (degree < 2 || self.used.count_ones() as usize > degree)
    }
}

/// A mapping from the vertices of a pattern to the vertices of a host graph.
#[derive(Clone, Copy)]
pub struct Embedding<'r> {
    /// The header and the images. The header's image mask has the bit of each image set, so a clear
    /// bit proves that a vertex is unused.
    words: &'r [u32],
}

impl<'r> Embedding<'r> {
    #[inline(always)]
    pub fn new(words: &'r [u32]) -> Self {
        Self { words }
    }

    /// The offset of the next embedding in the same graph, or a sentinel.
    #[inline(always)]
    pub fn next_offset(self) -> u32 {
        self.header()[0]
    }

    #[inline(always)]
    pub fn get_image(self, vertex: u32) -> u32 {
        self.words[HEADER_LEN + vertex as usize]
    }

    #[inline(always)]
    fn images(self) -> &'r [u32] {
        &self.words[HEADER_LEN..]
    }

    #[inline(always)]
    fn header(self) -> &'r [u32] {
        &self.words[..HEADER_LEN]
    }

    /// The 32 bits of the image mask from that of `first_vertex` on.
    #[inline(always)]
    fn get_used_window(self, first_vertex: u32) -> u32 {
        let words = &self.header()[get_mask_word_index(first_vertex)..];
        let bits = u64::from(words[1]) << u32::BITS | u64::from(words[0]);
        (bits >> (first_vertex % u32::BITS)) as u32
    }

    /// Whether a forward edge can map its new vertex to the target of `adjacent_edge`.
    #[inline(always)]
    pub fn is_target_unused(self, adjacent_edge: &AdjacentEdge) -> bool {
        let AdjacentEdge { to, multiplicity, has_unique_bit, .. } = *adjacent_edge;
        let count_uses = || self.images().iter().map(|&image| u32::from(image == to)).sum::<u32>();
        self.header()[get_mask_word_index(to)] >> (to % u32::BITS) & 1 == 0
            || (!has_unique_bit && count_uses() < multiplicity)
    }

    /// The mask of the unused neighbors of `edge_type`, or `None` if `masks` are inconclusive.
    #[inline(always)]
    pub fn select_unused_targets(self, masks: &NeighborMasks, edge_type: u32) -> Option<u32> {
        let used = self.get_used_window(masks.first_vertex);
        masks.is_conclusive(used).then(|| masks.select_targets(edge_type) & !used)
    }

    /// The used and unused neighbors in `masks`, or `None` if `masks` are inconclusive.
    #[inline(always)]
    pub fn classify_neighbors(self, masks: &NeighborMasks) -> Option<Neighbors> {
        let used = self.get_used_window(masks.first_vertex);
        let targets = masks.merge_targets();
        masks
            .is_conclusive(used)
            .then_some(Neighbors { used: targets & used, unused: targets & !used })
    }

    /// Extends this embedding by `dfs_edge`, if possible.
    #[inline(always)]
    pub fn match_edge(self, index: &GraphIndex, dfs_edge: DfsEdge) -> Option<EdgeMatch> {
        if !dfs_edge.is_forward() {
            return self.has_edge(index, dfs_edge).then_some(EdgeMatch::BACKWARD);
        }
        let source = self.get_image(dfs_edge.from);
        let masks = &index.neighbor_masks[source as usize];
        match self.select_unused_targets(masks, dfs_edge.edge_type) {
            Some(0) => None,
            Some(targets) => Some(EdgeMatch::from_targets(masks, targets)),
            None => {
                self.find_unused_edge(index, source, dfs_edge.edge_type).map(EdgeMatch::from_edge)
            }
        }
    }

    /// Whether the host graph has `dfs_edge` between the images of two pattern vertices.
    #[inline(always)]
    pub fn has_edge(self, index: &GraphIndex, dfs_edge: DfsEdge) -> bool {
        let source = self.get_image(dfs_edge.from);
        let target = self.get_image(dfs_edge.to);
        let result = index.neighbor_masks[source as usize].has_edge(dfs_edge.edge_type, target);
        result.unwrap_or_else(|| index.has_edge(source, dfs_edge.edge_type, target))
    }

    /// The first edge of `edge_type` from `source` to an unused vertex.
    #[cold]
    #[inline(never)]
    fn find_unused_edge(
        self,
        index: &GraphIndex,
        source: u32,
        edge_type: u32,
    ) -> Option<&AdjacentEdge> {
        index.iter_adjacent_edges(source, edge_type).find(|edge| self.is_target_unused(edge))
    }

    /// The pattern vertex that is mapped to `image`, which must be in use.
    #[inline(always)]
    pub fn find_pattern_vertex(self, image: u32) -> u32 {
        self.images().iter().rposition(|&other| other == image).unwrap_or(0) as u32
    }

    /// Whether a bridge of the host graph extends this embedding by the forward edge `dfs_edge`.
    #[inline(always)]
    pub fn is_extended_by_bridge(self, index: &GraphIndex, dfs_edge: DfsEdge) -> bool {
        let source = self.get_image(dfs_edge.from);
        let masks = &index.neighbor_masks[source as usize];
        match self.select_unused_targets(masks, dfs_edge.edge_type) {
            Some(targets) => targets & index.bridge_masks[source as usize] != 0,
            None => {
                let mut edges = index.iter_adjacent_edges(source, dfs_edge.edge_type);
                edges.any(|edge| edge.is_bridge && self.is_target_unused(edge))
            }
        }
    }

    /// The pattern vertex to which `adjacent_edge`, an edge at the image of `from`, leads: the next
    /// new vertex if its target is unused. Returns `None` if an edge of `pattern` is mapped to it.
    #[inline(always)]
    pub fn find_extension_target(
        self,
        pattern: &DfsCode,
        from: u32,
        adjacent_edge: &AdjacentEdge,
    ) -> Option<u32> {
        let is_mapped = |edge: &DfsEdge| {
            edge.edge_type == adjacent_edge.edge_type && self.get_image(edge.to) == adjacent_edge.to
        };
        if self.is_target_unused(adjacent_edge) {
            Some(pattern.vertex_count())
        } else if pattern.get_incident_edges(from).iter().any(is_mapped) {
            None
        } else {
            Some(self.find_pattern_vertex(adjacent_edge.to))
        }
    }
}
