//! The values that a search measures for a pattern, from which its output measures are computed.

/// A subset of the transactions of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum ContrastSide {
    /// All transactions.
    All,
    /// The transactions for which the `contrast` condition is true.
    Target,
    /// The transactions for which the `contrast` condition is false.
    Other,
}

impl ContrastSide {
    /// All variants, each at the index of its discriminant.
    pub const VARIANTS: [Self; 3] = [Self::All, Self::Target, Self::Other];

    /// Exchanges `Target` and `Other`.
    pub fn to_opposite(self) -> Self {
        match self {
            Self::All => Self::All,
            Self::Target => Self::Other,
            Self::Other => Self::Target,
        }
    }

    pub(super) fn as_slice(self) -> &'static [Self] {
        match self {
            Self::All => &[Self::All],
            Self::Target => &[Self::Target],
            Self::Other => &[Self::Other],
        }
    }
}

/// The total weight of the transactions that contain a pattern.
///
/// The totals of a group have the same type, since they are the statistics of the empty pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PatternStatistics {
    /// The weight among all transactions.
    pub count: u64,
    /// The weight among the target transactions. It is 0 without a contrast.
    pub target_count: u64,
}

impl PatternStatistics {
    /// Creates the statistics of a pattern in a search without a contrast.
    #[inline]
    pub fn from_count(count: u64) -> Self {
        Self { count, target_count: 0 }
    }

    /// Creates the statistics with `count` on `side` and `opposite_count` on the opposite side.
    #[inline]
    pub fn from_side_counts(side: ContrastSide, count: u64, opposite_count: u64) -> Self {
        let target_count = match side {
            ContrastSide::All => 0,
            ContrastSide::Target => count,
            ContrastSide::Other => opposite_count,
        };
        Self { count: count + opposite_count, target_count }
    }

    /// Returns the weight among the transactions of `side`.
    #[inline]
    pub fn select_count(self, side: ContrastSide) -> u64 {
        match side {
            ContrastSide::All => self.count,
            ContrastSide::Target => self.target_count,
            ContrastSide::Other => self.other_count(),
        }
    }

    /// Returns the fraction of the weight on `side` of a group with these `totals`. It is NaN if
    /// that side is empty.
    #[inline(always)]
    pub fn compute_support(self, side: ContrastSide, totals: Self) -> f64 {
        // Signed integers convert to `f64` faster than unsigned ones.
        self.select_count(side) as i64 as f64 / totals.select_count(side) as i64 as f64
    }

    /// Returns the side of a contrast on which the support is higher, or `Target` if it is equal.
    #[inline]
    pub fn find_enriched_side(self, totals: Self) -> ContrastSide {
        // The totals of a contrast are below 2^31, so the products do not overflow.
        let is_higher_in_other =
            self.other_count() * totals.target_count > self.target_count * totals.other_count();
        if is_higher_in_other { ContrastSide::Other } else { ContrastSide::Target }
    }

    /// Returns the weight among the transactions that are not in the target.
    #[inline]
    pub fn other_count(self) -> u64 {
        self.count - self.target_count
    }

    /// Returns the statistics of the union of two disjoint sets of transactions.
    #[inline]
    pub fn saturating_add(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            target_count: self.target_count.saturating_add(other.target_count),
        }
    }
}
