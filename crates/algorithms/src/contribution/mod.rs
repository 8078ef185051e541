//! Contribution analysis: the segments that explain the difference of a metric between the target
//! baskets and the others.
//!
//! A *segment* is a closed itemset. Its *net change* is the sum of the metric over its target
//! baskets minus that over its other baskets, which for a sum is its contribution. The basic
//! algorithm mines the closed itemsets that reach a minimum count, and adds up the metric over the
//! tidset of each. These refinements let a threshold on the net change replace the minimum count:
//!
//! - Equal baskets are merged (`segment_table`), so that their changes cancel.
//! - No subset of a segment's baskets has a net change above the sum of their positive changes.
//!   That sum falls as items are added, as a count does. With the changes as
//!   weights (`bound_weights`), the closed itemset miner therefore prunes by it. Negative changes
//!   take a second pass.
//! - Each pass first removes the items that cannot reach its threshold, and merges the baskets
//!   again. More changes then cancel, which can remove more items.
//! - The weights also approximate the net change, so that most segments are rejected before
//!   their tidset is computed.
//! - A top-k runs in rounds (`thresholds`), and raises the miner's threshold within each round.

mod batch;
mod bound_weights;
mod segment_search;
mod segment_table;
#[cfg(test)]
mod tests;
mod thresholds;

use std::ops::{AddAssign, Sub};

pub use batch::ContributionBatch;
pub use segment_search::mine_contributions;

use crate::itemset::Baskets;
use crate::search::ObjectiveValue;

/// The baskets of one group, with the values to compare.
///
/// Each slice has one element for each basket. The values are already multiplied by the weights,
/// and the sum of their magnitudes must fit in an `i128`.
#[derive(Clone, Copy)]
pub struct ContributionInput<'a> {
    pub baskets: Baskets<'a>,
    pub is_target: &'a [bool],
    pub metric_values: &'a [i128],
    /// The denominators, if the metric is a ratio. The search must then have no contribution
    /// objective.
    pub per_values: Option<&'a [i128]>,
    /// Converts a sum of `metric_values` to its output value. It must be monotonic.
    pub to_objective_value: &'a (dyn Fn(i128) -> ObjectiveValue + Sync),
}

/// The sums of one column over some baskets, on each side of the contrast.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SideSums {
    pub target: i128,
    pub other: i128,
}

impl SideSums {
    /// Creates the sums of a single basket.
    #[inline]
    pub fn from_value(value: i128, is_target: bool) -> Self {
        if is_target { Self { target: value, other: 0 } } else { Self { target: 0, other: value } }
    }

    #[inline]
    pub fn net_change(self) -> i128 {
        self.target - self.other
    }
}

impl AddAssign for SideSums {
    #[inline]
    fn add_assign(&mut self, added: Self) {
        self.target += added.target;
        self.other += added.other;
    }
}

impl Sub for SideSums {
    type Output = Self;

    #[inline]
    fn sub(self, removed: Self) -> Self {
        Self { target: self.target - removed.target, other: self.other - removed.other }
    }
}

/// The sums over the baskets of a segment or of a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SegmentSums {
    pub metric: SideSums,
    /// Zero unless the metric is a ratio.
    pub per: SideSums,
}
