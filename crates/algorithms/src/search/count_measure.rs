//! The objectives that are functions of a pattern's counts, and their conversion to minimum counts.
//!
//! An extension of a pattern occurs in a subset of its transactions. A comparison of the sides of a
//! contrast is convex, so the best subset keeps all transactions of one side and none of the other
//! (Morishita and Sese, 2000). The optimistic bound therefore depends only on the count on that
//! side, and a threshold implies a minimum for that count.

use super::{ContrastSide, Direction, ObjectiveThreshold, ObjectiveValue, PatternStatistics};
use crate::statistics::{Alternative, ContingencyTable, compute_log_p_value};

/// A two-sided p-value is at least the one-sided p-value, but is computed differently. This factor
/// on a one-sided log p-value covers the difference in rounding.
const ROUNDING_FACTOR: f64 = 1.0 + 1e-9;

/// A measure that the counts of a pattern and the totals of its group determine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountMeasure {
    Count(ContrastSide),
    Support(ContrastSide),
    Contrast(ContrastMeasure),
}

/// A measure that compares the two sides of a contrast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum ContrastMeasure {
    /// The p-value of Fisher's exact test.
    PValue(Alternative),
    /// The natural logarithm of the p-value.
    LogPValue(Alternative),
    /// The support on the side `minuend`, minus the support on the opposite side.
    SupportDifference {
        minuend: ContrastSide,
        direction: Direction,
    },
    AbsoluteSupportDifference,
}

impl CountMeasure {
    /// The sides whose counts bound the measure. If there are two, a pattern is bounded by the
    /// count on its [enriched side](PatternStatistics::find_enriched_side).
    pub fn list_pruning_sides(self) -> &'static [ContrastSide] {
        match self {
            Self::Count(side) | Self::Support(side) => side.as_slice(),
            Self::Contrast(measure) => measure.list_favored_sides(),
        }
    }

    /// Computes the measure of a pattern in a group with these `totals`. The result equals the
    /// value of the output column.
    #[inline]
    pub fn evaluate(self, pattern: PatternStatistics, totals: PatternStatistics) -> ObjectiveValue {
        ObjectiveValue::from_float(match self {
            Self::Count(side) => return ObjectiveValue::Integer(pattern.select_count(side) as i64),
            Self::Support(side) => pattern.compute_support(side, totals),
            Self::Contrast(measure) => measure.compute_value(pattern, totals),
        })
    }

    /// Returns a value that no pattern can improve on if `side` is its pruning side and its count
    /// on that side is at most `count`.
    pub fn compute_optimistic_bound(
        self,
        side: ContrastSide,
        count: u64,
        totals: PatternStatistics,
    ) -> ObjectiveValue {
        match self {
            Self::Contrast(measure) => {
                ObjectiveValue::from_float(measure.compute_optimistic_bound(side, count, totals))
            }
            _ => self.evaluate(PatternStatistics::from_side_counts(side, count, 0), totals),
        }
    }

    /// Returns the minimum count on the pruning side `side` at which `threshold` accepts the
    /// optimistic bound. The result exceeds the total of that side if there is no such count.
    pub fn compute_min_count(
        self,
        threshold: ObjectiveThreshold,
        side: ContrastSide,
        totals: PatternStatistics,
    ) -> u64 {
        if threshold.accepts_all() {
            return 0;
        }
        let counts = 0..=i128::from(totals.select_count(side));
        let compute_bound = |count| self.compute_optimistic_bound(side, count as u64, totals);
        threshold.find_min_integer(counts, compute_bound) as u64
    }
}

impl ContrastMeasure {
    /// The sides on which a higher count improves the measure.
    pub(super) fn list_favored_sides(self) -> &'static [ContrastSide] {
        use ContrastSide::{Other, Target};
        match self {
            Self::PValue(alternative) | Self::LogPValue(alternative) => match alternative {
                Alternative::Greater => &[Target],
                Alternative::Less => &[Other],
                Alternative::TwoSided => &[Target, Other],
            },
            Self::SupportDifference { minuend, direction } => match direction {
                Direction::Maximize => minuend.as_slice(),
                Direction::Minimize => minuend.to_opposite().as_slice(),
            },
            Self::AbsoluteSupportDifference => &[Target, Other],
        }
    }

    /// Computes the measure of a pattern in a group with these `totals`. A difference of supports
    /// is NaN if a side of the group is empty.
    #[inline]
    pub fn compute_value(self, pattern: PatternStatistics, totals: PatternStatistics) -> f64 {
        let subtract_supports = |minuend: ContrastSide| {
            pattern.compute_support(minuend, totals)
                - pattern.compute_support(minuend.to_opposite(), totals)
        };
        match self {
            Self::PValue(alternative) => run_fisher_test(pattern, totals, alternative).exp(),
            Self::LogPValue(alternative) => run_fisher_test(pattern, totals, alternative),
            Self::SupportDifference { minuend, .. } => subtract_supports(minuend),
            Self::AbsoluteSupportDifference => subtract_supports(ContrastSide::Target).abs(),
        }
    }

    fn compute_optimistic_bound(
        self,
        side: ContrastSide,
        count: u64,
        totals: PatternStatistics,
    ) -> f64 {
        match self {
            Self::PValue(Alternative::TwoSided) => bound_two_sided_test(side, count, totals).exp(),
            Self::LogPValue(Alternative::TwoSided) => bound_two_sided_test(side, count, totals),
            _ => self.compute_value(PatternStatistics::from_side_counts(side, count, 0), totals),
        }
    }
}

/// Returns the log p-value of the rule `pattern => target`.
fn run_fisher_test(
    pattern: PatternStatistics,
    totals: PatternStatistics,
    alternative: Alternative,
) -> f64 {
    let table = ContingencyTable {
        joint_count: pattern.target_count,
        antecedent_count: pattern.count,
        consequent_count: totals.target_count,
        total_weight: totals.count,
    };
    compute_log_p_value(table, alternative)
}

/// Returns the minimum two-sided log p-value of the patterns that are enriched on `side` and have
/// at most `count` there.
///
/// The two-sided test is not monotone in the counts, so it is applied only to the most extreme
/// table. The one-sided tests of the two neighbors of that table bound all other tables. Unlike a
/// purely one-sided bound, this one can equal the k-th best value, so that ties are pruned.
fn bound_two_sided_test(side: ContrastSide, count: u64, totals: PatternStatistics) -> f64 {
    let one_sided =
        if side == ContrastSide::Target { Alternative::Greater } else { Alternative::Less };
    let test_table = |count, opposite_count, alternative| {
        let pattern = PatternStatistics::from_side_counts(side, count, opposite_count);
        run_fisher_test(pattern, totals, alternative)
    };
    let min_opposite_count = totals.select_count(side.to_opposite()).min(1);
    let neighbor_bound = test_table(count.saturating_sub(1), 0, one_sided).min(test_table(
        count,
        min_opposite_count,
        one_sided,
    ));
    test_table(count, 0, Alternative::TwoSided).min(neighbor_bound * ROUNDING_FACTOR)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::{Objective, ValueOrder};

    /// Returns the statistics of every subset of the transactions that `totals` counts.
    fn iter_subsets(totals: PatternStatistics) -> impl Iterator<Item = PatternStatistics> {
        (0..=totals.target_count).flat_map(move |target_count| {
            (0..=totals.other_count()).map(move |other_count| {
                PatternStatistics::from_side_counts(ContrastSide::Target, target_count, other_count)
            })
        })
    }

    #[test]
    fn every_pattern_reaches_the_min_count_that_its_own_value_implies() {
        for (count, target_count) in [(13, 7), (12, 6), (15, 2), (5, 0), (5, 5)] {
            let totals = PatternStatistics { count, target_count };
            for objective in Objective::list_all() {
                let Some(measure) = objective.to_count_measure() else { continue };
                for pattern in iter_subsets(totals) {
                    let side = match measure.list_pruning_sides() {
                        &[side] => side,
                        _ => pattern.find_enriched_side(totals),
                    };
                    let value = measure.evaluate(pattern, totals);
                    let order = ValueOrder::from_direction(objective.direction());
                    let threshold = ObjectiveThreshold::new(order).with_kth_value(value, true);
                    let min_count = measure.compute_min_count(threshold, side, totals);
                    assert!(
                        pattern.select_count(side) >= min_count,
                        "{objective:?}, {pattern:?} of {totals:?}: got the min_count {min_count}"
                    );
                }
            }
        }
    }

    #[test]
    fn best_possible_value_without_ties_prunes_every_pattern() {
        let totals = PatternStatistics { count: 20, target_count: 10 };
        let best_pattern = PatternStatistics { count: 10, target_count: 10 };
        for alternative in [Alternative::Greater, Alternative::TwoSided] {
            let measure = CountMeasure::Contrast(ContrastMeasure::LogPValue(alternative));
            let value = measure.evaluate(best_pattern, totals);
            let compute_min_count = |includes_ties| {
                let threshold =
                    ObjectiveThreshold::new(ValueOrder::from_direction(Direction::Minimize))
                        .with_kth_value(value, includes_ties);
                measure.compute_min_count(threshold, ContrastSide::Target, totals)
            };
            assert_eq!(compute_min_count(true), 10, "{alternative:?}");
            assert_eq!(compute_min_count(false), 11, "{alternative:?}");
        }
    }
}
