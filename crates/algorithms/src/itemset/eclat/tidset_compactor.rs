//! Removes the baskets that a branch does not have from the tidsets of its extensions.
//!
//! The selected bits of each source word form a *segment*, and consecutive segments of equal weight
//! are packed into one output word. With `pext`, a segment takes about one cycle for each tidset.

use fearless_simd::Simd;

use super::conditional_database::ConditionalDatabase;
use super::horizontal_bitmap::HorizontalBitmap;
use super::node::{EclatNode, ExtensionItem};
use super::vertical_bitmap::VerticalBitmap;
use super::word_weights::WordWeights;
use crate::primitives::bit_extraction::{extract_bits, has_fast_extraction};

/// The number of tidsets that are compacted in one pass over the segments.
const BATCH_LEN: usize = 4;

/// The selected bits of one source word.
#[derive(Clone, Copy, Debug)]
struct Segment {
    mask: u64,
    source_index: u32,
    /// The position of the segment's first bit in its output word.
    offset: u32,
}

/// One word of a compacted tidset.
#[derive(Clone, Copy, Debug)]
struct OutputWord {
    segment_count: u32,
    bit_count: u32,
    /// The base-2 logarithm of the weight of each bit.
    shift: u8,
}

/// The compacted tidsets of one branch.
#[derive(Debug, Default)]
pub struct TidsetCompactor {
    segments: Vec<Segment>,
    output_words: Vec<OutputWord>,
    /// Set if the output fits the `WordTidsets` layout.
    single_word_weights: Option<WordWeights>,
    /// The compacted tidset of each source column. Only those of the branch's extensions are valid.
    tidsets: Vec<u64>,
}

impl TidsetCompactor {
    /// Deselects all baskets.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.segments.clear();
        self.output_words.clear();
    }

    /// Selects the baskets in `mask` of the source word `source_index`, with the weight
    /// `1 << shift`. A basket that is selected several times has the sum of its weights.
    #[inline(always)]
    pub fn select_baskets(&mut self, source_index: u32, mask: u64, shift: u8) {
        let bit_count = mask.count_ones();
        let mut offset = 0;
        match self.output_words.last_mut() {
            _ if mask == 0 => return,
            Some(word) if word.shift == shift && word.bit_count + bit_count <= u64::BITS => {
                offset = word.bit_count;
                word.bit_count += bit_count;
                word.segment_count += 1;
            }
            _ => self.output_words.push(OutputWord { segment_count: 1, bit_count, shift }),
        }
        self.segments.push(Segment { mask, source_index, offset });
    }

    /// Ends the selection. `word_weights` replaces the weights of the selected baskets, which must
    /// then fit in one word.
    #[inline(always)]
    pub fn finish_selection(&mut self, word_weights: Option<WordWeights>) {
        if self.output_words.is_empty() {
            self.output_words.push(OutputWord { segment_count: 0, bit_count: 0, shift: 0 });
        }
        let is_single_word = matches!(self.output_words[..], [OutputWord { shift: 0, .. }]);
        self.single_word_weights = word_weights.or(is_single_word.then(WordWeights::default));
    }

    /// The number of words in a compacted tidset.
    #[inline(always)]
    pub fn word_count(&self) -> usize {
        self.output_words.len()
    }

    /// Whether each bit of a compacted tidset has the weight 1.
    pub fn is_unweighted(&self) -> bool {
        self.output_words.iter().all(|word| word.shift == 0)
    }

    /// Whether the compacted tidsets fit the `WordTidsets` layout.
    #[inline(always)]
    pub fn is_single_word(&self) -> bool {
        self.single_word_weights.is_some()
    }

    /// Compacts the tidsets of `extensions`. `source` has `source_len` words for each column.
    #[inline(always)]
    pub fn compact_tidsets<S: Simd>(
        &mut self,
        simd: S,
        source: &[u64],
        source_len: usize,
        extensions: &[ExtensionItem],
    ) {
        let word_count = self.word_count();
        let use_pext = has_fast_extraction(simd.level());
        for batch in extensions.chunks(BATCH_LEN) {
            // A short batch repeats its last column.
            let mut columns = [0; BATCH_LEN];
            let mut source_tidsets = [source; BATCH_LEN];
            let mut max_column = 0;
            for index in 0..BATCH_LEN {
                columns[index] = batch[index.min(batch.len() - 1)].column as usize;
                source_tidsets[index] = &source[columns[index] * source_len..][..source_len];
                max_column = max_column.max(columns[index]);
            }
            if self.tidsets.len() < (max_column + 1) * word_count {
                self.tidsets.resize((max_column + 1) * word_count, 0);
            }

            let mut remaining_segments = &self.segments[..];
            for (word_index, output_word) in self.output_words.iter().enumerate() {
                let segments;
                (segments, remaining_segments) =
                    remaining_segments.split_at(output_word.segment_count as usize);
                let mut output = [0; BATCH_LEN];
                for segment in segments {
                    let mut words = [0; BATCH_LEN];
                    for index in 0..BATCH_LEN {
                        words[index] = source_tidsets[index][segment.source_index as usize];
                    }
                    let extracted = extract_bits(simd, use_pext, words, segment.mask);
                    for index in 0..BATCH_LEN {
                        output[index] |= extracted[index] << segment.offset;
                    }
                }
                for index in 0..BATCH_LEN {
                    self.tidsets[columns[index] * word_count + word_index] = output[index];
                }
            }
        }
    }

    #[inline(always)]
    fn get_tidset(&self, column: u32) -> &[u64] {
        &self.tidsets[column as usize * self.word_count()..][..self.word_count()]
    }

    /// The total weight of the compacted tidset of `column`.
    #[inline(always)]
    pub fn count_tidset(&self, column: u32) -> u64 {
        if let Some(word_weights) = self.single_word_weights {
            return word_weights.count_weighted(self.tidsets[column as usize]);
        }
        let mut count = 0;
        for (bits, word) in self.get_tidset(column).iter().zip(&self.output_words) {
            count += u64::from(bits.count_ones()) << word.shift;
        }
        count
    }

    /// Copies the compacted tidsets of the extensions of `node` into vertical tidsets.
    #[inline(always)]
    pub fn build_vertical_database(&self, node: &mut EclatNode) -> ConditionalDatabase {
        if let Some(word_weights) = self.single_word_weights {
            let tidsets = node.extensions.iter().map(|item| self.tidsets[item.column as usize]);
            node.word_tidsets.set_tidsets(tidsets, word_weights);
            return ConditionalDatabase::WordTidsets;
        }

        let shifts: Vec<u8> = self.output_words.iter().map(|word| word.shift).collect();
        let mut bitmap = VerticalBitmap::new(node.extensions.len(), &shifts);
        for (position, extension) in node.extensions.iter().enumerate() {
            bitmap.set_column(position, self.get_tidset(extension.column));
        }
        bitmap.init_root_node(node);
        ConditionalDatabase::VerticalBitmap(bitmap)
    }

    /// Copies the compacted tidsets of the extensions of `node`, which must be unweighted, into a
    /// horizontal bitmap.
    #[inline(never)]
    pub fn build_horizontal_bitmap<S: Simd>(&self, simd: S, node: &EclatNode) -> HorizontalBitmap {
        let mut columns = Vec::with_capacity(node.extensions.len() * self.word_count());
        for extension in &node.extensions {
            columns.extend_from_slice(self.get_tidset(extension.column));
        }
        HorizontalBitmap::from_columns(simd, columns, node)
    }
}
