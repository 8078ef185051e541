//! The weights and totals of an input with the option `contrast`.
//!
//! A search has one counter for each pattern, so it receives weights that contain both counts of
//! the contrast: see [`CountPacking`].

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::search::{ContrastSide, CountPacking, PatternStatistics};

/// The division of the transactions into the target and all others.
#[derive(Debug)]
pub struct Contrast {
    /// The total weights of each group.
    pub group_totals: Vec<PatternStatistics>,
    /// A packing that is wide enough for every group, with `ContrastSide::All` as the pruning side.
    pub count_packing: CountPacking,
    /// The weight and the target weight of each transaction.
    pub(super) transaction_counts: Vec<PatternStatistics>,
    /// For each group, the `ContrastSide` by which its current search prunes. It can change between
    /// the passes and rounds of a query.
    pruning_sides: Vec<AtomicU8>,
}

impl Contrast {
    /// `contrast_values` is 1 for each transaction on the target side, and otherwise 0.
    /// `group_offsets` delimits the transactions of each group.
    pub fn new(
        contrast_values: &[u64],
        weights: Option<&[u64]>,
        group_offsets: &[u32],
    ) -> Result<Self> {
        let compute_counts = |(transaction, contrast_value): (usize, &u64)| {
            let weight = weights.map_or(1, |weights| weights[transaction]);
            PatternStatistics { count: weight, target_count: weight * contrast_value }
        };
        let transaction_counts: Vec<_> =
            contrast_values.iter().enumerate().map(compute_counts).collect();
        let sum_group = |bounds: &[u32]| {
            let counts = transaction_counts[bounds[0] as usize..bounds[1] as usize].iter().copied();
            counts.fold(PatternStatistics::default(), PatternStatistics::saturating_add)
        };
        let group_totals: Vec<_> = group_offsets.windows(2).map(sum_group).collect();

        let max_total_weight = group_totals.iter().map(|totals| totals.count).max().unwrap_or(0);
        let Some(count_packing) = CountPacking::try_new(max_total_weight) else {
            return exec_err!(
                "with contrast, the weights of a group must add up to less than 2^31, not \
                 {max_total_weight}; divide them by a factor that divides all of them, or accept the \
                 rounding of weight => ceil(w / 1000.0)"
            );
        };
        let pruning_sides = group_totals.iter().map(|_| AtomicU8::default()).collect();
        Ok(Self { group_totals, count_packing, transaction_counts, pruning_sides })
    }

    /// Returns the packing of the current search of `group`.
    pub fn get_packing(&self, group: usize) -> CountPacking {
        let side = ContrastSide::VARIANTS[usize::from(self.pruning_sides[group].load(Relaxed))];
        self.count_packing.with_pruning_side(side)
    }

    /// Selects the count that the next search of `group` prunes by.
    pub fn set_pruning_side(&self, group: usize, side: ContrastSide) {
        self.pruning_sides[group].store(side as u8, Relaxed);
    }

    /// Returns the weights of `transaction_range` for the current search of `group`.
    pub(super) fn pack_weights(&self, group: usize, transaction_range: Range<usize>) -> Vec<u64> {
        let packing = self.get_packing(group);
        self.transaction_counts[transaction_range]
            .iter()
            .map(|&counts| packing.pack_counts(counts))
            .collect()
    }

    /// Returns the allocated bytes, including the weights that `pack_weights` allocates per search.
    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.group_totals[..])
            + self.transaction_counts.len() * (size_of::<PatternStatistics>() + size_of::<u64>())
    }
}
