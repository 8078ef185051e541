//! Counts candidate itemsets in a bitmap of a few baskets at a time.

use fearless_simd::dispatch;

use super::trie::{ItemsetTrie, TrieNode};
use crate::Item;
use crate::search::{QueryContext, SearchResult};

/// The number of words in a tidset. The tidsets of a hundred items then fit in the L1 cache.
const WORD_COUNT: usize = if cfg!(test) { 2 } else { 32 };

/// One bit for each basket of a tile.
type Tidset = [u64; WORD_COUNT];

const EMPTY_TIDSET: Tidset = [0; WORD_COUNT];

/// What all threads of a pass count.
pub(super) struct CountingPass<'a> {
    pub trie: &'a ItemsetTrie,
    /// The next level of `trie`.
    pub candidates: &'a [TrieNode],
    /// The column of each item code. The items of the prefix follow those of the trie, and all
    /// other items share the last column.
    pub column_by_item: &'a [u32],
    pub prefix_length: usize,
    pub query_context: &'a QueryContext,
}

impl CountingPass<'_> {
    fn column_count(&self) -> usize {
        self.trie.levels[0].len() + self.prefix_length + 1
    }

    /// The size in bytes of a [`TileCounter`].
    pub fn estimate_counter_size(&self) -> usize {
        let tidset_count = self.column_count() + u64::BITS as usize + self.trie.levels.len() + 1;
        tidset_count * size_of::<Tidset>() + self.candidates.len() * size_of::<u64>()
    }
}

/// The current tile of one thread, and the counts of its earlier tiles.
pub(super) struct TileCounter<'a> {
    pass: &'a CountingPass<'a>,
    /// The count of each candidate.
    pub counts: Vec<u64>,
    columns: Vec<Tidset>,
    /// For each bit of a weight, the baskets whose weight has that bit.
    weight_planes: Vec<Tidset>,
    row_count: usize,
}

impl<'a> TileCounter<'a> {
    pub fn new(pass: &'a CountingPass<'a>) -> Self {
        Self {
            pass,
            counts: vec![0; pass.candidates.len()],
            columns: vec![EMPTY_TIDSET; pass.column_count()],
            weight_planes: vec![EMPTY_TIDSET; u64::BITS as usize],
            row_count: 0,
        }
    }

    /// Adds a basket to the tile, and counts the tile if it is full.
    #[inline]
    pub fn add_basket(&mut self, items: &[Item], mut weight: u64) -> SearchResult {
        let word_index = self.row_count / 64 % WORD_COUNT;
        let bit = 1 << (self.row_count % 64);
        let columns = &mut self.columns[..];
        let column_by_item = self.pass.column_by_item;
        for &item in items {
            columns[column_by_item[item as usize] as usize][word_index] |= bit;
        }
        while weight != 0 {
            self.weight_planes[weight.trailing_zeros() as usize][word_index] |= bit;
            weight &= weight - 1;
        }
        self.row_count += 1;
        if self.row_count == 64 * WORD_COUNT { self.flush() } else { Ok(()) }
    }

    /// Adds the baskets of the tile to `counts`, and clears the tile.
    pub fn flush(&mut self) -> SearchResult {
        dispatch!(self.pass.query_context.simd_level, _simd => self.count_tile())?;
        self.columns.fill(EMPTY_TIDSET);
        self.weight_planes.fill(EMPTY_TIDSET);
        self.row_count = 0;
        Ok(())
    }

    #[inline(always)]
    fn count_tile(&mut self) -> SearchResult {
        let CountingPass { trie, candidates, prefix_length, query_context, .. } = *self.pass;
        let levels = &trie.levels[..];
        let planes = self.weight_planes.iter().zip(0u32..);
        let planes: Vec<_> = planes.filter(|(plane, _)| **plane != EMPTY_TIDSET).collect();
        let prefix_columns = &self.columns[levels[0].len()..][..prefix_length];
        let prefix_tidset = prefix_columns.iter().fold([u64::MAX; WORD_COUNT], intersect);

        // `tidsets[depth + 1]` belongs to the node `path[depth]`. Consecutive parents share most of
        // their ancestors, so only the end of the path changes.
        let mut tidsets = vec![prefix_tidset; levels.len() + 1];
        let mut path = vec![u32::MAX; levels.len()];
        let mut counts = &mut self.counts[..];
        for siblings in candidates.chunk_by(|left, right| left.parent == right.parent) {
            query_context.check_cancelled()?;
            let mut shared_depth = levels.len();
            let mut index = siblings[0].parent;
            while shared_depth > 0 && path[shared_depth - 1] != index {
                shared_depth -= 1;
                path[shared_depth] = index;
                index = levels[shared_depth][index as usize].parent;
            }
            for depth in shared_depth..levels.len() {
                let column = levels[depth][path[depth] as usize].column;
                tidsets[depth + 1] = intersect(tidsets[depth], &self.columns[column as usize]);
            }

            let sibling_counts = counts.split_off_mut(..siblings.len()).unwrap_or_default();
            for &(plane, shift) in &planes {
                let tidset = intersect(tidsets[levels.len()], plane);
                for (count, candidate) in sibling_counts.iter_mut().zip(siblings) {
                    let mut bit_count = 0;
                    for word in intersect(tidset, &self.columns[candidate.column as usize]) {
                        bit_count += u64::from(word.count_ones());
                    }
                    *count += bit_count << shift;
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn intersect(mut left: Tidset, right: &Tidset) -> Tidset {
    for (word, other) in left.iter_mut().zip(right) {
        *word &= other;
    }
    left
}
