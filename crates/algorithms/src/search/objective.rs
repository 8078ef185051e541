//! The measures that can bound a search, as a threshold or as the first sort key of a top-k.
//!
//! Each has an *optimistic bound*: the best value that any extension of a pattern can have. A
//! subtree is pruned if its bound does not reach the threshold. There are two kinds of objectives:
//!
//! - A [`CountMeasure`] is a function of a pattern's counts. Its threshold implies a minimum count,
//!   so it works with every algorithm, and the inner loops only compare integers.
//! - The other objectives need more than the counts. The algorithm that computes such a measure
//!   also bounds it, and its batches implement [`PatternBatch::evaluate_objective`].
//!
//! [`PatternBatch::evaluate_objective`]: super::PatternBatch::evaluate_objective

use std::fmt;

use super::{ContrastMeasure, ContrastSide, CountMeasure, Direction};
use crate::statistics::{Alternative, RuleMeasure};

/// A measure of a pattern, together with the [`Direction`] in which a search optimizes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum Objective {
    /// The highest count.
    Count,
    /// The highest support. It ranks like the count within a group, but not across groups.
    Support,
    /// The highest count in the target of a contrast.
    TargetCount,
    /// The highest support in the target of a contrast.
    TargetSupport,
    /// The highest count outside the target of a contrast.
    OtherCount,
    /// The highest support outside the target of a contrast.
    OtherSupport,
    /// A comparison of the two sides of a contrast.
    Contrast(ContrastMeasure),
    /// The highest leverage or chi-square statistic of a rule, or its lowest p-value.
    Rule(RuleMeasure),
    /// The highest utility.
    Utility,
    /// The highest or the lowest contribution of a segment.
    Contribution(Direction),
    /// The highest absolute value of the contribution of a segment.
    AbsoluteContribution,
}

impl Objective {
    /// Returns all objectives. A serialized plan identifies an objective by its index.
    pub fn list_all() -> Vec<Self> {
        use RuleMeasure::{ChiSquare, Leverage, LogPValue, PValue};
        let mut objectives = vec![
            Self::Utility,
            Self::AbsoluteContribution,
            Self::Contrast(ContrastMeasure::AbsoluteSupportDifference),
        ];
        objectives.extend([Leverage, ChiSquare, PValue, LogPValue].map(Self::Rule));
        objectives.extend(ContrastSide::VARIANTS.map(Self::from_count_side));
        objectives.extend(ContrastSide::VARIANTS.map(Self::from_support_side));
        for alternative in [Alternative::Greater, Alternative::Less, Alternative::TwoSided] {
            objectives.push(Self::Contrast(ContrastMeasure::PValue(alternative)));
            objectives.push(Self::Contrast(ContrastMeasure::LogPValue(alternative)));
        }
        for direction in [Direction::Maximize, Direction::Minimize] {
            objectives.push(Self::Contribution(direction));
            for minuend in [ContrastSide::Target, ContrastSide::Other] {
                let difference = ContrastMeasure::SupportDifference { minuend, direction };
                objectives.push(Self::Contrast(difference));
            }
        }
        objectives
    }

    /// Returns the objective that maximizes the count on `side`.
    pub fn from_count_side(side: ContrastSide) -> Self {
        match side {
            ContrastSide::All => Self::Count,
            ContrastSide::Target => Self::TargetCount,
            ContrastSide::Other => Self::OtherCount,
        }
    }

    /// Returns the objective that maximizes the support on `side`.
    pub fn from_support_side(side: ContrastSide) -> Self {
        match side {
            ContrastSide::All => Self::Support,
            ContrastSide::Target => Self::TargetSupport,
            ContrastSide::Other => Self::OtherSupport,
        }
    }

    /// Returns the measure, if the counts of a pattern determine it.
    #[inline]
    pub fn to_count_measure(self) -> Option<CountMeasure> {
        Some(match self {
            Self::Count => CountMeasure::Count(ContrastSide::All),
            Self::TargetCount => CountMeasure::Count(ContrastSide::Target),
            Self::OtherCount => CountMeasure::Count(ContrastSide::Other),
            Self::Support => CountMeasure::Support(ContrastSide::All),
            Self::TargetSupport => CountMeasure::Support(ContrastSide::Target),
            Self::OtherSupport => CountMeasure::Support(ContrastSide::Other),
            Self::Contrast(measure) => CountMeasure::Contrast(measure),
            Self::Rule(_) | Self::Utility | Self::Contribution(_) | Self::AbsoluteContribution => {
                return None;
            }
        })
    }

    /// Returns the side whose count or support this objective is, if it is one of these.
    pub fn to_counted_side(self) -> Option<ContrastSide> {
        match self.to_count_measure()? {
            CountMeasure::Count(side) | CountMeasure::Support(side) => Some(side),
            CountMeasure::Contrast(_) => None,
        }
    }

    #[inline]
    pub fn direction(self) -> Direction {
        match self {
            Self::Contrast(ContrastMeasure::PValue(_) | ContrastMeasure::LogPValue(_))
            | Self::Rule(RuleMeasure::PValue | RuleMeasure::LogPValue) => Direction::Minimize,
            Self::Contrast(ContrastMeasure::SupportDifference { direction, .. })
            | Self::Contribution(direction) => direction,
            _ => Direction::Maximize,
        }
    }

    /// Returns the objective that optimizes the same measure in `direction`, if the measure has an
    /// optimistic bound in that direction.
    pub fn with_direction(self, direction: Direction) -> Option<Self> {
        match self {
            Self::Contrast(ContrastMeasure::SupportDifference { minuend, .. }) => {
                Some(Self::Contrast(ContrastMeasure::SupportDifference { minuend, direction }))
            }
            Self::Contribution(_) => Some(Self::Contribution(direction)),
            _ => (self.direction() == direction).then_some(self),
        }
    }

    /// Returns the objective that maximizes the absolute value of this measure, if it has a bound.
    pub fn to_absolute(self) -> Option<Self> {
        match self {
            Self::Contrast(ContrastMeasure::SupportDifference { .. }) => {
                Some(Self::Contrast(ContrastMeasure::AbsoluteSupportDifference))
            }
            Self::Contribution(_) => Some(Self::AbsoluteContribution),
            _ => None,
        }
    }

    /// Returns the value that the optimistic bound approaches as a pattern becomes rare. Only a
    /// threshold that is better than this value prunes the search.
    pub fn get_neutral_value(self) -> f64 {
        match self {
            Self::Contrast(ContrastMeasure::PValue(_)) | Self::Rule(RuleMeasure::PValue) => 1.0,
            _ => 0.0,
        }
    }

    /// Describes the optimistic bound, for `EXPLAIN`.
    pub fn describe_bound(self) -> &'static str {
        match self {
            Self::Count | Self::Support => "count",
            Self::TargetCount | Self::TargetSupport => "target_count",
            Self::OtherCount | Self::OtherSupport => "other_count",
            Self::Contrast(measure) => match measure.list_favored_sides() {
                [ContrastSide::Target] => "value at other_count = 0",
                [ContrastSide::Other] => "value at target_count = 0",
                _ => "value at other_count = 0 or target_count = 0",
            },
            Self::Rule(_) => "value of the best contingency table",
            Self::Utility => "remaining positive utility",
            Self::Contribution(Direction::Maximize) => "sum of increases",
            Self::Contribution(Direction::Minimize) => "sum of decreases",
            Self::AbsoluteContribution => "sum of increases or of decreases",
        }
    }
}

/// Formats the objective as a SQL sort key.
impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use ContrastMeasure::{AbsoluteSupportDifference, LogPValue, PValue, SupportDifference};
        f.write_str(match self {
            Self::Count => "count",
            Self::Support => "support",
            Self::TargetCount => "target_count",
            Self::TargetSupport => "target_support",
            Self::OtherCount => "other_count",
            Self::OtherSupport => "other_support",
            Self::Contrast(PValue(_)) | Self::Rule(RuleMeasure::PValue) => "p_value",
            Self::Contrast(LogPValue(_)) | Self::Rule(RuleMeasure::LogPValue) => "log_p_value",
            Self::Contrast(SupportDifference { minuend: ContrastSide::Target, .. }) => {
                "target_support - other_support"
            }
            Self::Contrast(SupportDifference { .. }) => "other_support - target_support",
            Self::Contrast(AbsoluteSupportDifference) => "abs(target_support - other_support)",
            Self::Rule(RuleMeasure::ChiSquare) => "chi_square",
            Self::Rule(_) => "leverage",
            Self::Utility => "utility",
            Self::Contribution(_) => "contribution",
            Self::AbsoluteContribution => "abs(contribution)",
        })?;
        f.write_str(match self.direction() {
            Direction::Maximize => " DESC",
            Direction::Minimize => " ASC",
        })
    }
}
