//! Weighted popcount of a one-word tidset, for unit weights or the packed weights of a contrast.

/// The weights of up to 64 baskets. A basket has the weight `1 << shift` if it is in
/// `primary_mask`, plus 1 if it is in `secondary_mask`. The secondary weights sum to less than one
/// primary weight, so a popcount of the primary baskets is enough to reject most infrequent items.
#[derive(Clone, Copy, Debug)]
pub struct WordWeights {
    pub primary_mask: u64,
    pub secondary_mask: u64,
    pub shift: u32,
}

impl Default for WordWeights {
    fn default() -> Self {
        Self { primary_mask: u64::MAX, secondary_mask: 0, shift: 0 }
    }
}

impl WordWeights {
    /// The `shift` with which all `weights` can be represented, or `None` if there is none.
    #[inline(always)]
    pub fn find_shift(weights: impl Iterator<Item = u64>) -> Option<u32> {
        let mut weight_union = 1u64;
        let mut odd_count = 0;
        weights.for_each(|weight| {
            weight_union |= weight;
            odd_count += weight & 1;
        });
        let shift = weight_union.ilog2();
        (shift == 0 || (weight_union == 1 << shift | 1 && odd_count >> shift == 0)).then_some(shift)
    }

    /// Requires at most 64 nonzero `weights`, and a `shift` from [`Self::find_shift`].
    pub fn new(weights: impl Iterator<Item = u64>, shift: u32) -> Self {
        let mut word_weights = Self { primary_mask: 0, secondary_mask: 0, shift };
        for (bit, weight) in weights.enumerate() {
            word_weights.primary_mask |= weight >> shift << bit;
            word_weights.secondary_mask |= (weight - (weight >> shift << shift)) << bit;
        }
        word_weights
    }

    /// Returns `None` if no shift can represent all `weights`.
    pub fn try_from_weights(weights: impl Iterator<Item = u64> + Clone) -> Option<Self> {
        Self::find_shift(weights.clone()).map(|shift| Self::new(weights, shift))
    }

    /// The total weight of the baskets in `tidset`.
    #[inline(always)]
    pub fn count_weighted(self, tidset: u64) -> u64 {
        let count_masked = |mask: u64| u64::from((tidset & mask).count_ones());
        (count_masked(self.primary_mask) << self.shift) + count_masked(self.secondary_mask)
    }
}
