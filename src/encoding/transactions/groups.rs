//! The groups that `group_by` forms.

use std::ops::Range;

use datafusion::arrow::array::ArrayRef;
use datafusion_mining_algorithms::search::{CountPacking, PatternStatistics};

use crate::encoding::contrast::Contrast;

/// The groups of an input, which are mined independently. Without `group_by` there is one group.
#[derive(Debug)]
pub struct TransactionGroups {
    /// The group columns, with a row for each group.
    pub keys: Vec<ArrayRef>,
    /// The total weight of each group, which is the denominator of its supports.
    pub total_weights: Vec<u64>,
    pub contrast: Option<Contrast>,
    /// The transactions of group `g` are `offsets[g]..offsets[g + 1]`.
    pub(super) offsets: Vec<u32>,
}

impl TransactionGroups {
    pub fn len(&self) -> usize {
        self.total_weights.len()
    }

    /// Returns the indices of the transactions of `group`.
    pub fn transaction_range(&self, group: usize) -> Range<usize> {
        self.offsets[group] as usize..self.offsets[group + 1] as usize
    }

    /// Returns the total weight of `group`, among all transactions and in the target of a contrast.
    pub fn get_totals(&self, group: usize) -> PatternStatistics {
        match &self.contrast {
            Some(contrast) => contrast.group_totals[group],
            None => PatternStatistics::from_count(self.total_weights[group]),
        }
    }

    /// Returns the layout of the weights and counts in the current search of `group`.
    pub fn get_count_packing(&self, group: usize) -> CountPacking {
        self.contrast
            .as_ref()
            .map_or(CountPacking::IDENTITY, |contrast| contrast.get_packing(group))
    }

    /// Returns the packed weights that replace the transaction weights in the search of `group`, or
    /// `None` without a contrast.
    pub fn contrast_weights(&self, group: usize) -> Option<Vec<u64>> {
        self.contrast
            .as_ref()
            .map(|contrast| contrast.pack_weights(group, self.transaction_range(group)))
    }
}
