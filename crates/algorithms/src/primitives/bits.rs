//! Iterators over the set bits of bitmaps.

/// The positions of the set bits, in ascending order.
#[inline(always)]
pub fn iter_set_bits(words: &[u64]) -> SetBitIter<'_> {
    SetBitIter { words, word: WordBitIter(0), end: 0 }
}

/// Iterator over the positions of the set bits of one word, in ascending order.
#[derive(Clone, Debug)]
pub struct WordBitIter(pub u64);

impl Iterator for WordBitIter {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bit = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(bit)
    }
}

/// Iterator over the positions of the set bits of a bitmap. Created by [`iter_set_bits`].
#[derive(Clone, Debug)]
pub struct SetBitIter<'a> {
    words: &'a [u64],
    /// The unvisited bits of the word that ends at bit position `end`.
    word: WordBitIter,
    end: usize,
}

impl Iterator for SetBitIter<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.word.0 == 0 {
            self.word = WordBitIter(*self.words.split_off_first()?);
            self.end += 64;
        }
        Some(self.end - 64 + self.word.next()?)
    }
}

/// Lists the set bits of a sparse bitmap, with fewer branch mispredictions than [`iter_set_bits`].
#[derive(Debug, Default)]
pub struct BitDecoder {
    word_indices: Vec<u32>,
    nonzero_word_count: usize,
    positions: Vec<u32>,
    position_count: usize,
}

impl BitDecoder {
    /// The number of positions that are written without a test for the end of a word.
    const BATCH_LEN: usize = 4;

    /// Replaces the decoded bitmap by `words`.
    #[inline(always)]
    pub fn decode_words(&mut self, words: &[u64]) {
        if self.word_indices.len() < words.len() {
            self.word_indices.resize(words.len(), 0);
            self.positions.resize(64 * words.len() + Self::BATCH_LEN, 0);
        }
        let word_indices = &mut self.word_indices[..];
        let mut nonzero_word_count = 0;
        for (&word, word_index) in words.iter().zip(0..) {
            word_indices[nonzero_word_count] = word_index;
            nonzero_word_count += usize::from(word != 0);
        }

        let positions = &mut self.positions[..];
        let mut position_count = 0;
        for &word_index in &word_indices[..nonzero_word_count] {
            let mut word = words[word_index as usize];
            let mut batch_start = position_count;
            position_count += word.count_ones() as usize;
            while word != 0 {
                for position in &mut positions[batch_start..][..Self::BATCH_LEN] {
                    *position = (64 * word_index).wrapping_add(word.trailing_zeros());
                    word &= word.wrapping_sub(1);
                }
                batch_start += Self::BATCH_LEN;
            }
        }
        self.nonzero_word_count = nonzero_word_count;
        self.position_count = position_count;
    }

    /// The indices of the nonzero words, in ascending order.
    #[inline(always)]
    pub fn word_indices(&self) -> &[u32] {
        &self.word_indices[..self.nonzero_word_count]
    }

    /// The positions of the set bits, in ascending order.
    #[inline(always)]
    pub fn positions(&self) -> &[u32] {
        &self.positions[..self.position_count]
    }
}
