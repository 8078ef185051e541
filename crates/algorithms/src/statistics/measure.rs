//! Interestingness measures of a rule, computed from its contingency table.

use super::{Alternative, compute_log_p_value};

/// The four counts that determine the 2x2 contingency table of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContingencyTable {
    /// Weight of the transactions that contain both sides.
    pub joint_count: u64,
    /// Weight of the transactions that contain the antecedent.
    pub antecedent_count: u64,
    /// Weight of the transactions that contain the consequent.
    pub consequent_count: u64,
    /// Weight of all transactions.
    pub total_weight: u64,
}

/// An interestingness measure of the rule `A => C`. `P(AC)` is the support of both sides together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum RuleMeasure {
    /// `P(C|A)`.
    Confidence,
    /// `P(AC) / (P(A) P(C))`.
    Lift,
    /// `P(AC) - P(A) P(C)`.
    Leverage,
    /// `(1 - P(C)) / (1 - P(C|A))`.
    Conviction,
    /// Pearson's chi-squared statistic, without continuity correction.
    ChiSquare,
    /// `min(P(C|A), P(A|C))`.
    AllConfidence,
    /// `max(P(C|A), P(A|C))`.
    MaxConfidence,
    /// `(P(C|A) + P(A|C)) / 2`.
    Kulczynski,
    /// `P(AC) / sqrt(P(A) P(C))`.
    Cosine,
    /// `|P(A) - P(C)| / (P(A) + P(C) - P(AC))`.
    ImbalanceRatio,
    /// `P(AC) / (P(A) + P(C) - P(AC))`.
    Jaccard,
    /// The odds of `C` with `A`, divided by the odds of `C` without `A`.
    OddsRatio,
    /// The p-value of Fisher's one-sided exact test for a positive association.
    PValue,
    /// The natural logarithm of [`Self::PValue`], which does not underflow.
    LogPValue,
}

impl RuleMeasure {
    /// Returns whether the measure never increases when the antecedent count or the consequent
    /// count increases. Such a measure is never NaN, and has a simple upper bound in a subtree.
    pub const fn is_non_increasing_in_side_counts(self) -> bool {
        use RuleMeasure::*;
        matches!(
            self,
            Confidence | Lift | AllConfidence | MaxConfidence | Kulczynski | Cosine | Jaccard
        )
    }

    /// Computes the measure for `table`. Returns NaN if its formula evaluates to 0 / 0.
    #[inline(always)]
    pub fn compute_value(self, table: ContingencyTable) -> f64 {
        // Counts are below 2^63, and signed integers convert to `f64` faster than unsigned ones.
        let convert_count = |count: u64| count as i64 as f64;
        let joint = convert_count(table.joint_count);
        let antecedent = convert_count(table.antecedent_count);
        let consequent = convert_count(table.consequent_count);
        let total = convert_count(table.total_weight);

        let antecedent_only = antecedent - joint;
        let consequent_only = consequent - joint;
        let neither = total - antecedent - consequent_only;
        let compute_determinant = || joint * neither - antecedent_only * consequent_only;
        match self {
            Self::Confidence => joint / antecedent,
            Self::Lift => joint * total / (antecedent * consequent),
            Self::Leverage => compute_determinant() / (total * total),
            Self::Conviction => antecedent * (total - consequent) / (total * antecedent_only),
            Self::ChiSquare => {
                total * compute_determinant().powi(2)
                    / (antecedent * consequent * (total - antecedent) * (total - consequent))
            }
            Self::AllConfidence => joint / antecedent.max(consequent),
            Self::MaxConfidence => joint / antecedent.min(consequent),
            Self::Kulczynski => (joint / antecedent + joint / consequent) / 2.0,
            Self::Cosine => joint / (antecedent * consequent).sqrt(),
            Self::ImbalanceRatio => {
                (antecedent - consequent).abs() / (antecedent + consequent_only)
            }
            Self::Jaccard => joint / (antecedent + consequent_only),
            Self::OddsRatio => joint * neither / (antecedent_only * consequent_only),
            Self::PValue => compute_log_p_value(table, Alternative::Greater).exp(),
            Self::LogPValue => compute_log_p_value(table, Alternative::Greater),
        }
    }
}
