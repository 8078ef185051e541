//! The storage of the embeddings of one pattern.

use super::embedding::{Embedding, HEADER_LEN, set_image};
use crate::graph::NONE;
use crate::graph::resource_tracker::ResourceTracker;
use crate::search::SearchResult;

/// The maximum number of words that are copied as one block of fixed size, which is faster than a
/// call of `memcpy`.
const MAX_BLOCK_LEN: usize = 32;

/// The number of words by which a full list is extended at least.
const MIN_GROWTH_LEN: usize = if cfg!(test) { 1 } else { 1 << 8 };

/// Sentinel for the offset of the next embedding: the graph has no further embedding.
pub const END_OF_LIST: u32 = NOT_ENUMERATED + 1;
/// Sentinel for the offset of the next embedding: that embedding has not been enumerated yet.
pub const NOT_ENUMERATED: u32 = u32::MAX - 1;

/// An embedding of a child pattern, as an extension of an embedding of its parent.
#[derive(Clone, Copy)]
pub struct ExtendedEmbedding {
    pub parent_offset: u32,
    /// The image of the vertex that a forward edge discovers, or [`NONE`] for a backward edge.
    pub new_image: u32,
}

/// A description of an embedding to append to a list.
pub trait EmbeddingSource: Copy {
    fn get_extension(self) -> ExtendedEmbedding;

    /// The link of the new embedding, from that of its parent and the offset that follows it.
    fn choose_link(self, parent_link: u32, following_offset: u32) -> u32;
}

impl EmbeddingSource for ExtendedEmbedding {
    #[inline(always)]
    fn get_extension(self) -> ExtendedEmbedding {
        self
    }

    #[inline(always)]
    fn choose_link(self, _: u32, following_offset: u32) -> u32 {
        following_offset
    }
}

/// Linked lists of embeddings, which are identified by their offsets.
#[derive(Default)]
pub struct EmbeddingList {
    /// Embeddings of `width` words each up to `end_offset`, followed by at least
    /// [`MAX_BLOCK_LEN`] words of padding.
    words: Vec<u32>,
    end_offset: usize,
    width: usize,
}

/// Read access to an [`EmbeddingList`]. Unlike a reference to the list, it stays in registers.
#[derive(Clone, Copy)]
pub struct EmbeddingView<'r> {
    words: &'r [u32],
    width: usize,
}

impl<'r> EmbeddingView<'r> {
    /// The offset of the embedding that was appended after `embedding_count` others.
    #[inline(always)]
    pub fn get_offset(self, embedding_count: u32) -> u32 {
        embedding_count * self.width as u32
    }

    /// The link of the embedding at `offset`.
    #[inline(always)]
    pub fn get_next_offset(self, offset: u32) -> u32 {
        self.words[offset as usize]
    }

    #[inline(always)]
    pub fn get_embedding(self, offset: u32) -> Embedding<'r> {
        Embedding::new(&self.words[offset as usize..offset as usize + self.width])
    }
}

impl EmbeddingList {
    /// Removes all embeddings, and sets the number of images of each to `vertex_count`.
    pub fn reset(&mut self, vertex_count: usize) {
        self.end_offset = 0;
        self.width = HEADER_LEN + vertex_count;
    }

    pub fn vertex_count(&self) -> usize {
        self.width - HEADER_LEN
    }

    #[inline(always)]
    pub fn as_view(&self) -> EmbeddingView<'_> {
        // A list has fewer than 2^32 words. The cast lets the compiler omit overflow checks.
        EmbeddingView { words: &self.words, width: self.width as u32 as usize }
    }

    /// The offset of the next embedding to be appended.
    #[inline(always)]
    pub fn end_offset(&self) -> u32 {
        self.end_offset as u32
    }

    /// Links the embeddings that were appended from `start_offset` on after the one at
    /// `tail_offset`, and ends the list with `sentinel`. Returns the link of `tail_offset`.
    #[inline(always)]
    pub fn link_batch(&mut self, tail_offset: u32, start_offset: u32, sentinel: u32) -> u32 {
        let mut next_offset = sentinel;
        if self.end_offset() != start_offset {
            self.words[self.end_offset - self.width] = sentinel;
            next_offset = start_offset;
        }
        self.words[tail_offset as usize] = next_offset;
        next_offset
    }

    /// Appends an embedding of one vertex, and links it to the next one to be appended.
    pub fn push_root(&mut self, image: u32, resources: &mut ResourceTracker) -> SearchResult {
        let offset = self.allocate_embeddings(1, resources)?;
        let words = &mut self.words[offset..self.end_offset];
        words.fill(0);
        words[0] = self.end_offset as u32;
        set_image(words, HEADER_LEN, image);
        Ok(())
    }

    /// Appends an embedding for each of `sources`, which extend the embeddings in `parents`.
    #[inline(always)]
    pub fn append_extended(
        &mut self,
        parents: EmbeddingView,
        sources: &[impl EmbeddingSource],
        resources: &mut ResourceTracker,
    ) -> SearchResult {
        let offset = self.allocate_embeddings(sources.len(), resources)? as u32;
        let width = self.width as u32;
        let words = self.words.as_mut_slice();
        // A block also has space for the new image.
        match parents.width {
            ..16 => write_embeddings(words, offset, width, parents, sources, 16),
            16..24 => write_embeddings(words, offset, width, parents, sources, 24),
            24..MAX_BLOCK_LEN => {
                write_embeddings(words, offset, width, parents, sources, MAX_BLOCK_LEN)
            }
            _ => write_embeddings(words, offset, width, parents, sources, parents.width + 1),
        }
        Ok(())
    }

    /// Appends `embedding_count` embeddings with arbitrary words, and returns the first offset.
    #[inline(always)]
    fn allocate_embeddings(
        &mut self,
        embedding_count: usize,
        resources: &mut ResourceTracker,
    ) -> SearchResult<usize> {
        let end_offset = self.end_offset + embedding_count * self.width;
        if self.words.len() < end_offset + MAX_BLOCK_LEN {
            self.grow_words(end_offset + MAX_BLOCK_LEN + MIN_GROWTH_LEN, resources)?;
        }
        Ok(std::mem::replace(&mut self.end_offset, end_offset))
    }

    #[cold]
    fn grow_words(&mut self, len: usize, resources: &mut ResourceTracker) -> SearchResult {
        resources.try_ensure_len(&mut self.words, len, 0)
    }
}

/// Writes the embeddings for `sources`, each of `width` words, to `words` from `offset` on. Copies
/// `block_len` words for each, which is a constant for short embeddings.
#[inline(always)]
fn write_embeddings(
    words: &mut [u32],
    mut offset: u32,
    width: u32,
    parents: EmbeddingView,
    sources: &[impl EmbeddingSource],
    block_len: usize,
) {
    for &source in sources {
        let ExtendedEmbedding { parent_offset, new_image } = source.get_extension();
        let parent_block =
            &parents.words[parent_offset as usize..parent_offset as usize + block_len];
        let block = &mut words[offset as usize..offset as usize + block_len];
        block.copy_from_slice(parent_block);
        offset += width;
        block[0] = source.choose_link(parent_block[0], offset);
        if new_image != NONE {
            set_image(block, parents.width, new_image);
        }
    }
}
