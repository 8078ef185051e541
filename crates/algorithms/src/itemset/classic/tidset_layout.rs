//! Assigns baskets to the bits of the tidsets of the vertical algorithms.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::ranked_database::WeightPlane;
use super::{ClassicContext, RankedDatabase};
use crate::search::{MemoryReservation, SearchResult};

/// The number of pseudorandom sets of baskets from which the hash of a tidset is computed.
const PROBE_COUNT: usize = 4;

/// The meaning of each bit of a tidset. A basket has one bit for each of its weight planes, and the
/// bits of a word belong to one plane.
pub struct TidsetLayout {
    /// For each word, the shift of its plane.
    shifts: Vec<u64>,
    /// The basket of each bit. Undefined for the bits that are not in `all_baskets`.
    rows: Vec<u32>,
    /// For each bit, the index of its basket in the argument of `assign_bits`.
    indices: Vec<u32>,
    /// The tidset of all baskets.
    pub all_baskets: Vec<u64>,
    /// For each word, the bits of each probe. Empty until `build_probes` is called.
    probes: Vec<[u64; PROBE_COUNT]>,
    reservation: MemoryReservation,
}

impl TidsetLayout {
    pub fn new(context: &ClassicContext) -> Self {
        Self {
            shifts: Vec::new(),
            rows: Vec::new(),
            indices: Vec::new(),
            all_baskets: Vec::new(),
            probes: Vec::new(),
            reservation: context.query_context().new_reservation(),
        }
    }

    /// Replaces the layout by one for the baskets at the ascending `rows`.
    pub fn assign_bits(&mut self, rows: &[u32], database: &RankedDatabase) -> SearchResult {
        self.shifts.clear();
        self.indices.clear();
        self.all_baskets.clear();
        self.probes.clear();
        for WeightPlane { shift, indices } in database.iter_weight_planes(rows) {
            // Three times the size of `self.indices` also covers the other vectors.
            let bit_count = self.indices.len() + indices.len().next_multiple_of(64);
            self.reservation.try_grow_to(3 * bit_count * size_of::<u32>())?;
            self.indices.extend(&indices);
            self.indices.resize(bit_count, 0);
            self.shifts.resize(bit_count / 64, shift.into());
            self.all_baskets.extend(indices.chunks(64).map(|chunk| u64::MAX >> (64 - chunk.len())));
        }
        self.rows.clear();
        self.rows.extend(self.indices.iter().map(|&index| rows[index as usize]));
        Ok(())
    }

    pub fn word_count(&self) -> usize {
        self.shifts.len()
    }

    /// For each bit of the word at `word_index`, the index of its basket in the argument of
    /// [`Self::assign_bits`].
    pub fn get_basket_indices(&self, word_index: usize) -> &[u32] {
        &self.indices[64 * word_index..][..self.all_baskets[word_index].count_ones() as usize]
    }

    /// Writes the intersection of `left` and `right` to `output`, and returns its count.
    #[inline(always)]
    pub fn intersect(&self, left: &[u64], right: &[u64], output: &mut [u64]) -> u64 {
        let mut count = 0;
        for (((word, left), right), shift) in
            output.iter_mut().zip(left).zip(right).zip(&self.shifts)
        {
            *word = left & right;
            count += u64::from(word.count_ones()) << (shift % 64);
        }
        count
    }

    /// Builds the probes that [`Self::hash_tidset`] reads, unless they are built already.
    pub fn build_probes(&mut self) {
        for rows in self.rows[64 * self.probes.len()..].chunks(64) {
            let mut probes = [0; PROBE_COUNT];
            for (bit, &row) in rows.iter().enumerate() {
                let row_hash = u64::from(row).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
                for (probe_index, probe) in probes.iter_mut().enumerate() {
                    *probe |= (row_hash >> (8 * probe_index) & 1) << bit;
                }
            }
            self.probes.push(probes);
        }
    }

    /// A hash of the baskets of `tidset` that is the same in every layout. Adding up their indices
    /// would take a step for each basket, so it combines the first basket, the last basket and the
    /// number of bits in each probe.
    #[inline(always)]
    pub fn hash_tidset(&self, tidset: &[u64]) -> u64 {
        let mut probe_counts = [0u64; PROBE_COUNT];
        for (word, probes) in tidset.iter().zip(&self.probes) {
            for (count, probe) in probe_counts.iter_mut().zip(probes) {
                *count += u64::from((word & probe).count_ones());
            }
        }
        let first_row = (tidset.iter().position(|&word| word != 0))
            .map(|index| self.rows[64 * index + tidset[index].trailing_zeros() as usize]);
        let last_row = (tidset.iter().rposition(|&word| word != 0))
            .map(|index| self.rows[64 * index + tidset[index].ilog2() as usize]);
        FixedState::default().hash_one((probe_counts, first_row, last_row))
    }
}
