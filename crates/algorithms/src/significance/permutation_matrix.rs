//! The labels of the transactions under random permutations.
//!
//! With weights of 1, this is a bit matrix with a row for each transaction and a column for each
//! permutation. A class of weight w stands for w transactions that are permuted independently, so
//! its entry is the number of targets among them. Plane `i` of the matrix contains bit `i` of the
//! entries, for the classes whose weight has that many bits.

use std::ops::Range;

use fastrand::Rng;
use fearless_simd::Simd;

use super::Permutations;
use super::bit_sliced_counter::{BitSlicedCounter, PermutationBits, ROWS_PER_TREE};
use crate::search::{MemoryReservation, PatternStatistics, QueryContext, SearchResult};
use crate::statistics::ContingencyTable;

/// The number of permutations that are generated together, as one word of each row.
const WORD_BITS: usize = u64::BITS as usize;

/// Up to this weight, the transactions of a class are labeled one at a time.
const MAX_SEQUENTIAL_WEIGHT: u64 = 64;

pub(super) struct PermutationMatrix {
    /// For each block of permutations, the rows of all planes.
    blocks: Vec<Vec<PermutationBits>>,
    /// The rows of each plane: one for each of the first classes, and then a row of zeros.
    planes: Vec<Range<usize>>,
    /// The permutations that exist in the last block.
    last_block_mask: PermutationBits,
    _reservation: MemoryReservation,
}

impl PermutationMatrix {
    /// Distributes the targets of `totals` over classes with `weights`, whose bit lengths must not
    /// increase. Each permutation depends only on its index, the seed and the weights.
    pub fn new(
        weights: &[u64],
        totals: PatternStatistics,
        permutations: Permutations,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let mut planes = Vec::new();
        let mut row_count = 0;
        while let class_count @ 1.. = weights.partition_point(|weight| weight >> planes.len() > 0) {
            planes.push(row_count..row_count + class_count + 1);
            row_count += class_count + 1;
        }
        let block_count = permutations.count.div_ceil(PermutationBits::LEN);
        let block_size = row_count * size_of::<PermutationBits>();
        let reservation = query_context.try_reserve(block_size.saturating_mul(block_count))?;
        let _columns_reservation = query_context.try_reserve(block_size)?;

        let mut seeds = Rng::with_seed(permutations.seed);
        let mut blocks = Vec::new();
        let mut last_block_mask = PermutationBits::default();
        for first_permutation in (0..permutations.count).step_by(PermutationBits::LEN) {
            let block_len = (permutations.count - first_permutation).min(PermutationBits::LEN);
            let mut columns: Vec<_> = (0..block_len.div_ceil(WORD_BITS))
                .map(|_| WordColumn { rng: seeds.fork(), words: vec![0; row_count] })
                .collect();
            query_context.for_each_parallel(&mut columns, |_, column| {
                column.generate_labels(weights, totals, &planes, query_context)
            })?;

            let gather_row = |row: usize| {
                let get_word =
                    |word: usize| columns.get(word).map_or(0, |column| column.words[row]);
                PermutationBits(std::array::from_fn(get_word))
            };
            blocks.push((0..row_count).map(gather_row).collect());
            last_block_mask = PermutationBits(std::array::from_fn(|word| {
                let bit_count = block_len.saturating_sub(word * WORD_BITS);
                !u64::MAX.unbounded_shl(bit_count as u32)
            }));
        }
        Ok(Self { blocks, planes, last_block_mask, _reservation: reservation })
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Returns the permutations that exist in `block`.
    #[inline(always)]
    pub fn get_block_mask(&self, block: usize) -> PermutationBits {
        let is_last = block + 1 == self.blocks.len();
        if is_last { self.last_block_mask } else { PermutationBits([u64::MAX; 8]) }
    }

    /// Sets `counters` to the number of targets in `classes` under each permutation. `count` is
    /// their total weight. Indices that refer to no class are ignored. Overwrites `classes`.
    #[inline(always)]
    pub fn count_targets<S: Simd>(
        &self,
        simd: S,
        classes: &mut Vec<u32>,
        count: u64,
        counters: &mut Vec<BitSlicedCounter>,
    ) {
        counters.resize_with(self.blocks.len(), BitSlicedCounter::default);
        counters.iter_mut().for_each(|counter| counter.reset(count));
        for (plane, rows) in self.planes.iter().enumerate() {
            let class_count = rows.len() as u32 - 1;
            retain_below(classes, class_count);
            if classes.is_empty() {
                break;
            }
            // Pad with the index of the row of zeros.
            classes.resize(classes.len().next_multiple_of(ROWS_PER_TREE), class_count);
            for (counter, block) in counters.iter_mut().zip(&self.blocks) {
                counter.add_rows(simd, plane, &block[rows.clone()], classes.as_chunks().0);
            }
        }
    }

    /// Returns the number of targets in `class` under `permutation`.
    #[cfg(test)]
    pub fn get_target_count(&self, class: usize, permutation: usize) -> u64 {
        let block = &self.blocks[permutation / PermutationBits::LEN];
        let word = permutation % PermutationBits::LEN / WORD_BITS;
        let planes = self.planes.iter().take_while(|rows| class < rows.len());
        let bits =
            planes.map(|rows| block[rows.start + class].0[word] >> (permutation % WORD_BITS));
        bits.enumerate().map(|(plane, bit)| (bit & 1) << plane).sum()
    }
}

/// A branch-free `values.retain(|value| value < limit)`.
#[inline(always)]
fn retain_below(values: &mut Vec<u32>, limit: u32) {
    let slice = values.as_mut_slice();
    let mut len = 0;
    for index in 0..slice.len() {
        let value = slice[index];
        slice[len] = value;
        len += usize::from(value < limit);
    }
    values.truncate(len);
}

/// One word of each row of a block.
struct WordColumn {
    rng: Rng,
    words: Vec<u64>,
}

impl WordColumn {
    /// Labels each class in turn, given the targets that remain (selection sampling).
    fn generate_labels(
        &mut self,
        weights: &[u64],
        totals: PatternStatistics,
        planes: &[Range<usize>],
        query_context: &QueryContext,
    ) -> SearchResult {
        let mut rng = self.rng.clone();
        let mut remaining_weight = totals.count;
        let mut remaining_targets = [totals.target_count; WORD_BITS];
        for (class, &weight) in weights.iter().enumerate() {
            query_context.check_cancelled()?;
            let mut target_counts = [0; WORD_BITS];
            for (target_count, remaining) in target_counts.iter_mut().zip(&mut remaining_targets) {
                let population =
                    PatternStatistics { count: remaining_weight, target_count: *remaining };
                *target_count = sample_hypergeometric(&mut rng, population, weight);
                *remaining -= *target_count;
            }
            remaining_weight -= weight;
            for (plane, rows) in planes[..=weight.ilog2() as usize].iter().enumerate() {
                let bits = target_counts.iter().rev().map(|count| count >> plane & 1);
                self.words[rows.start + class] = bits.fold(0, |word, bit| word << 1 | bit);
            }
        }
        Ok(())
    }
}

/// Returns the number of targets among `draw_count` random transactions of `population`.
#[inline(always)]
fn sample_hypergeometric(rng: &mut Rng, population: PatternStatistics, draw_count: u64) -> u64 {
    if draw_count > MAX_SEQUENTIAL_WEIGHT {
        return invert_hypergeometric(rng.f64(), population, draw_count);
    }
    let mut target_count = 0;
    for draw in 0..draw_count {
        let transaction = rng.u64(..population.count - draw);
        target_count += u64::from(transaction < population.target_count - target_count);
    }
    target_count
}

/// Maps `uniform`, from 0 to 1, to a hypergeometric variate. The values are visited outward from
/// the mode, so the time is proportional to the standard deviation.
#[inline(never)]
fn invert_hypergeometric(mut uniform: f64, population: PatternStatistics, draw_count: u64) -> u64 {
    let mut table = ContingencyTable {
        joint_count: 0,
        antecedent_count: draw_count,
        consequent_count: population.target_count,
        total_weight: population.count,
    };
    let mode = table.compute_mode();
    table.joint_count = mode;
    // The probability of `value + 1` relative to that of `value`.
    let compute_ratio = |value: u64| {
        let numerator = (draw_count - value) * (population.target_count - value);
        let denominator = (value + 1) * (population.other_count() + value + 1 - draw_count);
        numerator as f64 / denominator as f64
    };
    let min_value = draw_count.saturating_sub(population.other_count());
    let max_value = draw_count.min(population.target_count);

    let mut low = mode;
    let mut high = mode;
    let mut value = mode;
    let mut low_probability = table.compute_log_probability().exp();
    let mut high_probability = low_probability;
    uniform -= low_probability;
    while uniform > 0.0 {
        let can_raise = high < max_value && high_probability > 0.0;
        let can_lower = low > min_value && low_probability > 0.0;
        if can_raise && (!can_lower || high_probability >= low_probability) {
            high_probability *= compute_ratio(high);
            high += 1;
            value = high;
            uniform -= high_probability;
        } else if can_lower {
            low -= 1;
            low_probability /= compute_ratio(low);
            value = low;
            uniform -= low_probability;
        } else {
            // Rounding has left the sum of all probabilities below `uniform`.
            return mode;
        }
    }
    value
}
