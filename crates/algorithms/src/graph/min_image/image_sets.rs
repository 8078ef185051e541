//! A bitmap of input vertices for each pattern vertex.

use crate::graph::gspan_node::GspanNode;
use crate::search::SearchResult;

/// A set of `(pattern vertex, image)` pairs.
#[derive(Default)]
pub struct ImageSets {
    bits: Vec<u64>,
    words_per_vertex: usize,
}

impl ImageSets {
    /// Grows the bitmaps to cover all vertices of `node.pattern`.
    pub fn resize_for_pattern(&mut self, node: &mut GspanNode) -> SearchResult {
        self.words_per_vertex = node.index.adjacency_lists.len().div_ceil(64);
        let word_count = node.pattern.vertices.len() * self.words_per_vertex;
        node.resources.try_ensure_len(&mut self.bits, word_count, 0)
    }

    #[inline(always)]
    pub fn contains(&self, vertex: u32, image: u32) -> bool {
        self.bits[self.get_word_index(vertex, image)] >> (image % 64) & 1 == 1
    }

    /// Adds `image` to the set of `vertex`, and returns whether it was absent.
    #[inline(always)]
    pub fn insert(&mut self, vertex: u32, image: u32) -> bool {
        let word_index = self.get_word_index(vertex, image);
        let is_new = !self.contains(vertex, image);
        self.bits[word_index] |= 1 << (image % 64);
        is_new
    }

    #[inline(always)]
    pub fn remove(&mut self, vertex: u32, image: u32) {
        let word_index = self.get_word_index(vertex, image);
        self.bits[word_index] &= !(1 << (image % 64));
    }

    #[inline(always)]
    fn get_word_index(&self, vertex: u32, image: u32) -> usize {
        vertex as usize * self.words_per_vertex + image as usize / 64
    }
}
