//! Optimistic bounds on leverage, Fisher's p-value and the chi-square statistic of a rule.
//!
//! For a given joint count, each of these measures gets worse as the count of either side grows.
//! The best contingency table therefore has the least possible side counts (Webb's OPUS,
//! Hämäläinen's Kingfisher). Neither side is rarer than the rule, so a threshold on the measure
//! implies a minimum joint count, which the itemset search applies.
//!
//! The chi-square statistic is also high for a negative association. It is convex (Morishita and
//! Sese), so for a fixed consequent a threshold on it implies a minimum *antecedent* count for
//! these rules. They are found by a separate search: see [`Association`].

use crate::search::{Direction, Objective, ObjectiveThreshold, ObjectiveValue, SearchContext};
use crate::statistics::{ContingencyTable, RuleMeasure};

/// Up to this total weight, a change of one count changes a measure by more than its rounding
/// error.
const MAX_EXACTLY_ORDERED_WEIGHT: u64 = 1 << 32;

/// The relative error by which a bound is relaxed above [`MAX_EXACTLY_ORDERED_WEIGHT`].
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// The rules that one search emits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Association {
    /// All rules. A threshold on the chi-square statistic is ignored.
    Any,
    /// The rules that are not [`Self::Negative`].
    Positive,
    /// The rules whose sides occur together less often than under independence, or whose antecedent
    /// is in every basket while their consequent is not.
    Negative,
}

impl Association {
    fn contains(self, table: ContingencyTable) -> bool {
        let ContingencyTable { joint_count, antecedent_count, consequent_count, total_weight } =
            table;
        let is_negative = || {
            let expected = u128::from(antecedent_count) * u128::from(consequent_count);
            u128::from(joint_count) * u128::from(total_weight) < expected
                || (antecedent_count == total_weight && consequent_count < total_weight)
        };
        self == Self::Any || is_negative() == (self == Self::Negative)
    }
}

/// The threshold of one measure.
#[derive(Clone, Copy, Debug)]
struct MeasureThreshold {
    measure: RuleMeasure,
    threshold: ObjectiveThreshold,
    /// For a p-value, the chi-square statistic below which Fisher's test cannot reach `threshold`.
    min_chi_square: f64,
}

impl MeasureThreshold {
    fn new(measure: RuleMeasure, search: &SearchContext) -> Self {
        let threshold = search.current_threshold(Objective::Rule(measure));
        let max_log_p_value = match measure {
            RuleMeasure::PValue => threshold.to_f64().max(f64::MIN_POSITIVE).ln(),
            RuleMeasure::LogPValue => threshold.to_f64(),
            _ => f64::INFINITY,
        };
        // The p-value is at least the probability of the table, or of the mode if the association
        // is negative. By Stirling's formula, that exceeds `exp(-chi_square - 2) / (total + 1)`.
        let min_chi_square = -max_log_p_value - (search.total_weight as f64).ln_1p() - 2.0;
        Self { measure, threshold, min_chi_square }
    }

    /// Whether the measure of `table`, improved by the fraction `tolerance`, is accepted.
    #[inline]
    fn accepts_table(&self, table: ContingencyTable, tolerance: f64) -> bool {
        if self.min_chi_square > 0.0
            && (Association::Negative.contains(table)
                || RuleMeasure::ChiSquare.compute_value(table) < self.min_chi_square)
        {
            return false;
        }
        let value = self.measure.compute_value(table);
        let improvement = match Objective::Rule(self.measure).direction() {
            Direction::Maximize => tolerance * value.abs(),
            Direction::Minimize => -tolerance * value.abs(),
        };
        self.threshold.accepts(ObjectiveValue::from_float(value + improvement))
    }
}

/// A snapshot of the thresholds that a search has on the measures of its rules.
#[derive(Clone, Debug)]
pub struct MeasureBounds {
    thresholds: Vec<MeasureThreshold>,
    association: Association,
    /// The count of the consequent, if it is fixed. Required unless `association` is `Any`.
    consequent_count: Option<u64>,
    total_weight: u64,
    /// The minimum joint count of an accepted rule. It exceeds the total weight if there is none.
    pub min_joint_count: u64,
}

impl MeasureBounds {
    pub fn new(
        search: &SearchContext,
        association: Association,
        consequent_count: Option<u64>,
    ) -> Self {
        let thresholds = iter_bounded_measures(search)
            .filter(|&measure| measure != RuleMeasure::ChiSquare || association != Association::Any)
            .map(|measure| MeasureThreshold::new(measure, search));
        let mut bounds = Self {
            thresholds: thresholds.collect(),
            association,
            consequent_count,
            total_weight: search.total_weight,
            min_joint_count: 1,
        };
        if !bounds.is_empty() {
            bounds.min_joint_count = bounds.compute_min_joint_count();
        }
        bounds
    }

    /// Reads the thresholds of `search` again, if the top-k has raised any of them.
    pub fn refresh(&mut self, search: &SearchContext) {
        let is_outdated = |bound: &MeasureThreshold| {
            search.current_threshold(Objective::Rule(bound.measure)) != bound.threshold
        };
        if search.top_k.is_some() && self.thresholds.iter().any(is_outdated) {
            *self = Self::new(search, self.association, self.consequent_count);
        }
    }

    /// Whether the search bounds no measure.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.thresholds.is_empty()
    }

    /// Whether rounding cannot make the measure of a table better than that of a table with lower
    /// side counts.
    #[inline]
    pub fn is_exactly_ordered(&self) -> bool {
        self.total_weight <= MAX_EXACTLY_ORDERED_WEIGHT
    }

    /// Whether the search emits a rule with this `table`.
    #[inline]
    pub fn accepts_rule(&self, table: ContingencyTable) -> bool {
        self.association.contains(table)
            && self.thresholds.iter().all(|bound| bound.accepts_table(table, 0.0))
    }

    /// Whether a rule with the joint count of `table`, and side counts no lower than those of
    /// `table`, may be accepted.
    #[inline]
    pub fn accepts_best_case(&self, table: ContingencyTable) -> bool {
        self.thresholds.iter().all(|bound| bound.accepts_table(table, self.get_tolerance()))
    }

    /// Returns the minimum antecedent count of an accepted rule of [`Association::Negative`] whose
    /// joint count is at least `min_joint_count`. It exceeds the total weight if there is none.
    pub fn compute_min_antecedent_count(&self, min_joint_count: u64) -> u64 {
        let total_weight = self.total_weight;
        let joint_count = min_joint_count.max(self.min_joint_count);
        let consequent_count = self.consequent_count.unwrap_or(0);
        if joint_count > consequent_count || consequent_count == total_weight {
            return total_weight + 1;
        }

        // The best table has the least joint count, and the greatest antecedent count that is
        // possible with it.
        let max_count = (total_weight - consequent_count + joint_count).min(total_weight - 1);
        let is_accepted = |antecedent_count| {
            let table =
                ContingencyTable { joint_count, antecedent_count, consequent_count, total_weight };
            Association::Negative.contains(table)
                && self
                    .iter_thresholds(true)
                    .all(|bound| bound.accepts_table(table, self.get_tolerance()))
        };
        find_first_count(joint_count, max_count, is_accepted).unwrap_or_else(|| {
            // The statistic of an antecedent that is in every basket is NULL.
            let accepts_null = self
                .iter_thresholds(true)
                .all(|bound| bound.threshold.accepts(ObjectiveValue::Null));
            total_weight + u64::from(!accepts_null)
        })
    }

    fn compute_min_joint_count(&self) -> u64 {
        let total_weight = self.total_weight;
        let is_negative = self.association == Association::Negative;
        let is_accepted = |joint_count| {
            let table = ContingencyTable {
                joint_count,
                antecedent_count: joint_count,
                consequent_count: self.consequent_count.unwrap_or(joint_count),
                total_weight,
            };
            let mut thresholds = self.thresholds.iter();
            thresholds.all(|bound| {
                (is_negative && bound.measure == RuleMeasure::ChiSquare)
                    || bound.accepts_table(table, self.get_tolerance())
            })
        };
        let min_count = match self.consequent_count {
            _ if is_negative && self.requires_positive_association() => None,
            Some(consequent_count) => find_first_count(1, consequent_count, is_accepted),
            // The bound is best at half the total weight. If that is not an integer, the bounds at
            // the two nearest counts are equal except for rounding.
            None => find_first_count(1, total_weight / 2, is_accepted)
                .or(Some(total_weight.div_ceil(2)).filter(|&count| is_accepted(count))),
        };
        min_count.unwrap_or(total_weight + 1)
    }

    fn requires_positive_association(&self) -> bool {
        self.iter_thresholds(false).any(|bound| {
            bound.min_chi_square > 0.0
                || (bound.measure == RuleMeasure::Leverage && bound.threshold.to_f64() > 0.0)
        })
    }

    /// Iterates over the threshold of the chi-square statistic, or over all other thresholds.
    fn iter_thresholds(&self, is_chi_square: bool) -> impl Iterator<Item = &MeasureThreshold> {
        let thresholds = self.thresholds.iter();
        thresholds.filter(move |bound| (bound.measure == RuleMeasure::ChiSquare) == is_chi_square)
    }

    #[inline]
    fn get_tolerance(&self) -> f64 {
        if self.is_exactly_ordered() { 0.0 } else { RELATIVE_TOLERANCE }
    }
}

/// Iterates over the rule measures that `search` bounds by a threshold or a top-k.
pub fn iter_bounded_measures(search: &SearchContext) -> impl Iterator<Item = RuleMeasure> + use<> {
    search.iter_objectives().filter_map(|objective| match objective {
        Objective::Rule(measure) => Some(measure),
        _ => None,
    })
}

/// Returns the least count from `first` to `last` that satisfies the monotone `predicate`.
fn find_first_count(first: u64, last: u64, predicate: impl Fn(u64) -> bool) -> Option<u64> {
    let mut low = first;
    let mut high = last + 1;
    while low < high {
        let middle = low.midpoint(high);
        if predicate(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    (low <= last).then_some(low)
}
