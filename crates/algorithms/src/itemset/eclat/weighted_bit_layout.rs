//! Assigns weighted baskets to the bits of a tidset.
//!
//! All bits of a word have the same weight, a power of two, so that a weighted count is a popcount
//! and a shift. For example, a basket of weight 5 has one bit in a word of weight 1 and one in a
//! word of weight 4.

use super::node::EclatNode;
use super::vertical_bitmap::VerticalBitmap;
use super::word_weights::WordWeights;

/// A mapping from the bits of a tidset to baskets, with up to 64 baskets in each word.
#[derive(Debug, Default)]
pub struct WeightedBitLayout {
    /// The basket index of each used bit, concatenated over all words.
    row_by_bit: Vec<u32>,
    /// The end offset of each word in `row_by_bit`.
    word_ends: Vec<u32>,
    /// The base-2 logarithm of each word's weight.
    pub shifts: Vec<u8>,
    /// Set if the baskets fit the `WordTidsets` layout, which uses these weights and ignores
    /// `shifts`.
    pub single_word_weights: Option<WordWeights>,
}

impl WeightedBitLayout {
    /// Assigns bits to `basket_count` baskets. If `weights` is empty, every weight is 1.
    pub fn assign_bits(&mut self, basket_count: usize, weights: &[u64]) {
        self.assign_part_bits(basket_count, weights, true);
    }

    /// Like [`Self::assign_bits`], for one part of a database. The single-word layout is possible
    /// only if `is_only_part`.
    pub fn assign_part_bits(&mut self, basket_count: usize, weights: &[u64], is_only_part: bool) {
        self.row_by_bit.clear();
        self.word_ends.clear();
        self.shifts.clear();
        self.single_word_weights = match weights {
            _ if basket_count > 64 || !is_only_part => None,
            [] => Some(WordWeights::default()),
            _ => WordWeights::try_from_weights(weights.iter().copied()),
        };
        if weights.is_empty() || self.single_word_weights.is_some() {
            self.row_by_bit.extend(0..basket_count as u32);
            return self.finish_words(0);
        }

        // For each `shift` below `max_shift`, add words for the baskets with that weight bit set.
        // The packed weights of a contrast leave most bits unused.
        let used_bits = weights.iter().fold(0, |union, weight| union | weight);
        let max_shift = choose_max_shift(weights, used_bits);
        for shift in (0..max_shift).filter(|shift| used_bits >> shift & 1 == 1) {
            let mut end = self.row_by_bit.len();
            self.row_by_bit.resize(end + basket_count, 0);
            for (&weight, row) in weights.iter().zip(0..) {
                self.row_by_bit[end] = row;
                end += (weight >> shift & 1) as usize;
            }
            self.row_by_bit.truncate(end);
            self.finish_words(shift);
        }

        // The rest of a weight is represented by repeating the basket.
        for (&weight, row) in weights.iter().zip(0..) {
            self.row_by_bit.extend(std::iter::repeat_n(row, (weight >> max_shift) as usize));
        }
        self.finish_words(max_shift);
        self.single_word_weights = (is_only_part && self.shifts == [0]).then(WordWeights::default);
    }

    /// Groups the newly appended bits of `row_by_bit` into words of weight `1 << shift`.
    fn finish_words(&mut self, shift: u8) {
        let mut end = self.word_ends.last().map_or(0, |&end| end as usize);
        while end < self.row_by_bit.len() {
            end = (end + 64).min(self.row_by_bit.len());
            self.word_ends.push(end as u32);
            self.shifts.push(shift);
        }
    }

    /// Builds the tidsets of `node`. Returns `None` if they fit in `node.word_tidsets`. `set_bits`
    /// receives the baskets of one word, and must set their bits in `node.word_tidsets`.
    pub fn build_tidsets(
        &self,
        node: &mut EclatNode,
        mut set_bits: impl FnMut(&[u32], &mut EclatNode),
    ) -> Option<VerticalBitmap> {
        if let Some(word_weights) = self.single_word_weights {
            node.word_tidsets.reset(node.extensions.len(), word_weights);
            set_bits(&self.row_by_bit, node);
            return None;
        }

        let mut bitmap = VerticalBitmap::new(node.extensions.len(), &self.shifts);
        self.fill_bitmap(&mut bitmap, 0, node, set_bits);
        bitmap.init_root_node(node);
        Some(bitmap)
    }

    /// Writes the tidsets into `bitmap`, starting at `first_word_index` of each column.
    pub fn fill_bitmap(
        &self,
        bitmap: &mut VerticalBitmap,
        first_word_index: usize,
        node: &mut EclatNode,
        mut set_bits: impl FnMut(&[u32], &mut EclatNode),
    ) {
        node.word_tidsets.reset(node.extensions.len(), WordWeights::default());
        for (word_index, rows) in (first_word_index..).zip(self.iter_word_rows()) {
            set_bits(rows, node);
            for (column, bits) in
                node.word_tidsets.tidsets[..node.extensions.len()].iter_mut().enumerate()
            {
                *bitmap.get_word_mut(column, word_index) = std::mem::take(bits);
            }
        }
    }

    /// The basket indices of each word.
    pub fn iter_word_rows(&self) -> impl Iterator<Item = &[u32]> {
        let starts = std::iter::once(&0).chain(&self.word_ends);
        starts
            .zip(&self.word_ends)
            .map(|(&start, &end)| &self.row_by_bit[start as usize..end as usize])
    }
}

/// The maximum shift that minimizes the number of words. A basket is repeated in the words of that
/// shift to represent the rest of its weight, which avoids a nearly empty word for each high bit.
/// `used_bits` is the bitwise OR of `weights`.
fn choose_max_shift(weights: &[u64], used_bits: u64) -> u8 {
    let bit_count = u64::BITS - (used_bits | 1).leading_zeros();
    let mut remaining_weight: u64 = weights.iter().sum();
    let mut lower_word_count = 0;
    let mut min_word_count = remaining_weight.div_ceil(64);
    let mut best_max_shift = 0;
    for shift in 0..bit_count as u8 - 1 {
        let set_bit_count: u64 = match used_bits >> shift & 1 {
            0 => 0,
            _ => weights.iter().map(|weight| weight >> shift & 1).sum(),
        };
        lower_word_count += set_bit_count.div_ceil(64);
        remaining_weight = (remaining_weight - set_bit_count) / 2;
        let word_count = lower_word_count + remaining_weight.div_ceil(64);
        if word_count < min_word_count {
            min_word_count = word_count;
            best_max_shift = shift + 1;
        }
    }
    best_max_shift
}
