//! Upper bounds on the utility in a subtree, for both database layouts.

use std::cmp::Reverse;

use super::integer::UtilityInteger;

/// What an itemset must reach.
#[derive(Clone, Copy)]
pub struct Thresholds<U> {
    pub min_utility: U,
    pub min_count: U,
}

impl<U: UtilityInteger> Thresholds<U> {
    #[inline(always)]
    pub fn accept(self, utility: U, count: U) -> bool {
        (utility >= self.min_utility) & (count >= self.min_count)
    }
}

/// How the bounds of one branch are computed.
#[derive(Clone, Copy)]
pub struct BoundOptions<U> {
    pub thresholds: Thresholds<U>,
    /// The number of items that an itemset may add to the prefix, if the constraint limits it.
    pub max_added_length: Option<usize>,
    /// Whether the bound of a column uses [`RowBound::with_item`].
    pub charges_items: bool,
    /// Whether excluded columns are counted too, for the closure check.
    pub counts_excluded_columns: bool,
}

/// The maximum utility that an itemset of the subtree has in one row.
#[derive(Clone, Copy, Default)]
pub struct RowBound<U> {
    pub total: U,
    /// The least value that `total` includes if no further item may be added, and otherwise zero.
    pub cutoff: U,
}

impl<U: UtilityInteger> RowBound<U> {
    /// Adds the `max_length` greatest positive `values` to `prefix_utility`. `max_length` must be
    /// positive.
    pub fn from_greatest_values(
        prefix_utility: U,
        values: impl Iterator<Item = U>,
        max_length: usize,
        buffer: &mut Vec<U>,
    ) -> Self {
        buffer.clear();
        buffer.extend(values.filter(|&value| value > U::ZERO));
        let mut cutoff = U::ZERO;
        if buffer.len() >= max_length {
            cutoff = *buffer.select_nth_unstable_by_key(max_length - 1, |&value| Reverse(value)).1;
            buffer.truncate(max_length);
        }
        Self { total: buffer.iter().fold(prefix_utility, |sum, &value| sum + value), cutoff }
    }

    /// The bound for the itemsets that contain an item with `value`. It is lower than `total` if
    /// the value is negative, or if the item displaces a more valuable one.
    #[inline(always)]
    pub fn with_item(self, value: U) -> U {
        self.total - self.cutoff + value.min(self.cutoff)
    }
}

/// The sums over the rows of a branch.
#[derive(Clone, Copy)]
pub struct BranchTotals<U> {
    pub count: U,
    /// The utility of the prefix.
    pub utility: U,
    positive_bound_sum: U,
    max_bound: U,
}

impl<U: UtilityInteger> BranchTotals<U> {
    pub const EMPTY: Self =
        Self { count: U::ZERO, utility: U::ZERO, positive_bound_sum: U::ZERO, max_bound: U::MIN };

    #[inline(always)]
    pub fn add_row(&mut self, weight: U, prefix_utility: U, bound: RowBound<U>) {
        self.count += weight;
        self.utility += prefix_utility;
        self.positive_bound_sum += bound.total.max(U::ZERO);
        self.max_bound = self.max_bound.max(bound.total);
    }

    /// Whether an itemset of the branch can reach `thresholds`. It may lose every row with a
    /// negative bound, but occurs in at least one row.
    #[inline(always)]
    pub fn can_reach(self, thresholds: Thresholds<U>) -> bool {
        thresholds.accept(self.positive_bound_sum + self.max_bound.min(U::ZERO), self.count)
    }
}

/// The sums over the rows of a branch that contain one column.
#[derive(Clone, Copy, Default)]
pub struct ColumnTotals<U> {
    /// The index of the column in the parent node.
    pub index: u32,
    pub local_utility: U,
    pub count: U,
}
