//! The divisions of an itemset into the sides of a rule. Bit `i` of a mask is item `i` of the
//! itemset.

use crate::primitives::bits::WordBitIter;

/// The maximum length of an itemset: the width of a mask.
pub const MAX_ITEMSET_LENGTH: usize = u32::BITS as usize;

/// The splits of one itemset whose consequents differ only in their last item.
#[derive(Clone, Copy, Default)]
pub struct Siblings {
    /// The index of the itemset in its batch.
    pub row: u32,
    /// The offset of the itemset's first item in its batch.
    pub start: u32,
    pub itemset_length: u32,
    pub joint_count: u64,
    /// The items that all consequents have.
    pub shared_mask: u32,
    /// The key of the itemset without the shared items.
    pub unshared_key: u64,
    /// The last item of each consequent. All follow the shared items.
    pub candidate_mask: u32,
    /// The index of the first candidate in [`Chunk::antecedent_counts`].
    pub first_candidate: u32,
    /// The candidates that have passed the checks so far.
    pub accepted_mask: u32,
}

/// Siblings whose consequents have one length, and which are processed together.
#[derive(Clone, Default)]
pub struct Chunk {
    pub siblings: Vec<Siblings>,
    /// One element for each candidate: its antecedent's key, until the count replaces that.
    pub antecedent_counts: Vec<u64>,
}

impl Chunk {
    /// Appends `siblings`. `get_item_key` receives the index of an item in the itemset.
    #[inline(always)]
    pub fn push(&mut self, siblings: Siblings, get_item_key: impl Fn(usize) -> u64) {
        let first_candidate = self.antecedent_counts.len() as u32;
        self.siblings.push(Siblings { first_candidate, ..siblings });
        let mut mask = siblings.candidate_mask;
        // A range has an exact length, so `extend` checks the capacity only once.
        self.antecedent_counts.extend((0..mask.count_ones()).map(move |_| {
            let index = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            siblings.unshared_key.wrapping_sub(get_item_key(index))
        }));
    }

    /// Accepts the candidates that reach `min_confidence`.
    pub fn accept_confident(&mut self, min_confidence: f64) {
        let mut antecedent_counts = self.antecedent_counts.iter();
        for siblings in &mut self.siblings {
            let joint_count = siblings.joint_count as i64 as f64;
            let mut accepted_mask = 0;
            let indices = WordBitIter(siblings.candidate_mask.into());
            for (index, &count) in indices.zip(&mut antecedent_counts) {
                let confidence = joint_count / count as i64 as f64;
                accepted_mask |= u32::from((confidence >= min_confidence) & (count > 0)) << index;
            }
            siblings.accepted_mask = accepted_mask;
        }
    }

    /// Rejects the accepted splits for which `is_retained` is false. Visits them in order.
    #[inline]
    pub fn retain_accepted(&mut self, mut is_retained: impl FnMut(Split) -> bool) {
        for siblings in &mut self.siblings {
            for index in WordBitIter(siblings.accepted_mask.into()) {
                let split = Split::new(*siblings, index, &self.antecedent_counts);
                siblings.accepted_mask ^= u32::from(!is_retained(split)) << index;
            }
        }
    }

    pub fn iter_accepted(&self) -> SplitIter<'_> {
        let count_accepted = |siblings: &Siblings| siblings.accepted_mask.count_ones() as usize;
        SplitIter {
            current: Siblings::default(),
            later: self.siblings.iter(),
            antecedent_counts: &self.antecedent_counts,
            remaining_count: self.siblings.iter().map(count_accepted).sum(),
        }
    }

    pub fn clear(&mut self) {
        self.siblings.clear();
        self.antecedent_counts.clear();
    }

    pub fn memory_size(&self) -> usize {
        self.siblings.capacity() * size_of::<Siblings>()
            + self.antecedent_counts.capacity() * size_of::<u64>()
    }
}

/// One of `siblings`.
#[derive(Clone, Copy)]
pub struct Split {
    pub siblings: Siblings,
    /// The index of the consequent's last item in the itemset.
    pub last_index: usize,
    pub antecedent_count: u64,
}

impl Split {
    /// Selects the candidate at `last_index`. `antecedent_counts` are those of its chunk.
    #[inline(always)]
    fn new(siblings: Siblings, last_index: usize, antecedent_counts: &[u64]) -> Self {
        let earlier_count = (siblings.candidate_mask & !(u32::MAX << last_index)).count_ones();
        let candidate = (siblings.first_candidate + earlier_count) as usize;
        Self { siblings, last_index, antecedent_count: antecedent_counts[candidate] }
    }

    #[inline(always)]
    pub fn get_consequent_mask(self) -> u32 {
        self.siblings.shared_mask | (1 << self.last_index)
    }

    #[inline(always)]
    pub fn get_antecedent_mask(self) -> u32 {
        get_itemset_mask(self.siblings.itemset_length) ^ self.get_consequent_mask()
    }
}

/// Returns the mask of all items of a nonempty itemset of this `length`.
#[inline(always)]
pub fn get_itemset_mask(length: u32) -> u32 {
    u32::MAX >> (u32::BITS - length)
}

/// Iterates over the accepted splits of a chunk.
#[derive(Clone)]
pub struct SplitIter<'a> {
    /// Its `accepted_mask` has only the splits that remain.
    current: Siblings,
    later: std::slice::Iter<'a, Siblings>,
    antecedent_counts: &'a [u64],
    pub remaining_count: usize,
}

impl SplitIter<'_> {
    /// Returns the next split.
    ///
    /// # Panics
    ///
    /// Panics if `remaining_count` is 0.
    #[inline(always)]
    pub fn take_split(&mut self) -> Split {
        while self.current.accepted_mask == 0 {
            self.current = *self.later.next().expect("remaining_count must be positive");
        }
        let last_index = self.current.accepted_mask.trailing_zeros() as usize;
        self.current.accepted_mask &= self.current.accepted_mask - 1;
        self.remaining_count -= 1;
        Split::new(self.current, last_index, self.antecedent_counts)
    }
}
