//! Fisher's test for the patterns of one group, and the least p-value that a count allows.

use crate::search::PatternStatistics;
use crate::statistics::{Alternative, ContingencyTable, compute_log_p_value};

/// The test of the hypothesis that a pattern is independent of the target.
#[derive(Clone, Copy, Debug)]
pub(super) struct ContrastTest {
    pub totals: PatternStatistics,
    pub alternative: Alternative,
}

/// A tail of the distribution of the target count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tail {
    Lower,
    Upper,
}

impl ContrastTest {
    pub fn compute_log_p_value(self, pattern: PatternStatistics) -> f64 {
        let table = ContingencyTable {
            joint_count: pattern.target_count,
            antecedent_count: pattern.count,
            consequent_count: self.totals.target_count,
            total_weight: self.totals.count,
        };
        compute_log_p_value(table, self.alternative)
    }

    /// The tails in which the p-value can be low.
    pub fn tails(self) -> &'static [Tail] {
        match self.alternative {
            Alternative::Greater => &[Tail::Upper],
            Alternative::Less => &[Tail::Lower],
            Alternative::TwoSided => &[Tail::Upper, Tail::Lower],
        }
    }

    /// Returns the tail toward which the p-value of `pattern` falls.
    #[inline]
    pub fn select_tail(self, pattern: PatternStatistics) -> Tail {
        let is_upper = match self.alternative {
            Alternative::Greater => true,
            Alternative::Less => false,
            // Packed counts are below 2^31, so the products cannot overflow.
            Alternative::TwoSided => {
                pattern.target_count * self.totals.count >= pattern.count * self.totals.target_count
            }
        };
        if is_upper { Tail::Upper } else { Tail::Lower }
    }

    /// Returns the least log p-value that a count of at most `count` allows: `ln ψ(count)`.
    pub fn compute_min_log_p_value(self, count: u64) -> f64 {
        let count = count.min(self.get_extreme_side_weight());
        let target_count = if self.is_target_extreme_side() { count } else { 0 };
        self.compute_log_p_value(PatternStatistics { count, target_count })
    }

    /// Returns the least count from 1 on for which `is_sufficient(count, ln ψ(count))` is true, or
    /// `None` if it is still false where ψ reaches its minimum. The predicate must be monotonic in
    /// the count.
    pub fn find_min_count(self, is_sufficient: impl Fn(u64, f64) -> bool) -> Option<u64> {
        let max_count = self.get_extreme_side_weight();
        let mut counts = 1..max_count + 1;
        while !counts.is_empty() {
            let count = counts.start.midpoint(counts.end);
            if is_sufficient(count, self.compute_min_log_p_value(count)) {
                counts.end = count;
            } else {
                counts.start = count + 1;
            }
        }
        (counts.start <= max_count).then_some(counts.start)
    }

    /// Returns the least count that can be significant at `alpha` among `test_count` tests.
    pub fn find_testable_count(self, test_count: f64, alpha: f64) -> Option<u64> {
        self.find_min_count(|_, log_p_value| log_p_value.exp() * test_count <= alpha)
    }

    /// The count from which ψ is constant: the weight of the side that contains the pattern with
    /// the least p-value.
    pub fn get_extreme_side_weight(self) -> u64 {
        let totals = self.totals;
        if self.is_target_extreme_side() { totals.target_count } else { totals.other_count() }
    }

    fn is_target_extreme_side(self) -> bool {
        match self.alternative {
            Alternative::Greater => true,
            Alternative::Less => false,
            Alternative::TwoSided => self.totals.target_count <= self.totals.other_count(),
        }
    }
}
