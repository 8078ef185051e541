//! The output of rule generation.

use crate::primitives::FlatLists;
use crate::search::{Objective, ObjectiveValue, PatternBatch};
use crate::statistics::ContingencyTable;
use crate::utility::UtilityScale;

/// The optional columns of [`RuleBatch`] to fill.
#[derive(Clone, Copy, Debug)]
pub struct RuleColumns {
    /// Whether to fill [`RuleBatch::antecedents`] and [`RuleBatch::consequents`].
    pub has_sides: bool,
    /// Whether to fill [`RuleBatch::consequent_counts`].
    pub has_consequent_counts: bool,
    /// Whether to fill [`RuleBatch::improvements`].
    pub has_improvements: bool,
}

/// A columnar batch of association rules.
#[derive(Debug, Default)]
pub struct RuleBatch {
    /// The output values of the items of each antecedent.
    pub antecedents: FlatLists,
    /// The output values of the items of each consequent.
    pub consequents: FlatLists,
    /// The support count of the union of both sides.
    pub counts: Vec<u64>,
    /// The support count of each antecedent.
    pub antecedent_counts: Vec<u64>,
    /// The support count of each consequent.
    pub consequent_counts: Vec<u64>,
    /// The confidence of each rule minus the highest confidence of its sub-rules.
    pub improvements: Vec<f64>,
    /// The utility of both sides together. Empty unless the search bounds the utility.
    pub utilities: Vec<i128>,
    /// The unit of `utilities`, if all rules are of one group.
    pub utility_scale: UtilityScale,
}

impl PatternBatch for RuleBatch {
    #[inline(always)]
    fn counts(&self) -> &[u64] {
        &self.counts
    }

    #[inline(always)]
    fn value_count(&self) -> usize {
        self.antecedents.values.len() + self.consequents.values.len()
    }

    fn memory_size(&self) -> usize {
        let numeric_size = 4 * self.counts.capacity() * size_of::<u64>()
            + self.utilities.capacity() * size_of::<i128>();
        self.antecedents.memory_size() + self.consequents.memory_size() + numeric_size
    }

    fn append(&mut self, other: &Self) {
        self.antecedents.append(&other.antecedents);
        self.consequents.append(&other.consequents);
        self.counts.extend_from_slice(&other.counts);
        self.antecedent_counts.extend_from_slice(&other.antecedent_counts);
        self.consequent_counts.extend_from_slice(&other.consequent_counts);
        self.improvements.extend_from_slice(&other.improvements);
        self.utilities.extend_from_slice(&other.utilities);
    }

    fn new_with_same_capacity(&self) -> Self {
        Self {
            antecedents: self.antecedents.new_with_same_capacity(),
            consequents: self.consequents.new_with_same_capacity(),
            counts: Vec::with_capacity(self.counts.capacity()),
            antecedent_counts: Vec::with_capacity(self.antecedent_counts.capacity()),
            consequent_counts: Vec::with_capacity(self.consequent_counts.capacity()),
            improvements: Vec::with_capacity(self.improvements.capacity()),
            utilities: Vec::with_capacity(self.utilities.capacity()),
            utility_scale: self.utility_scale,
        }
    }

    fn evaluate_objective(
        &self,
        row: usize,
        objective: Objective,
        total_weight: u64,
    ) -> ObjectiveValue {
        match objective {
            Objective::Rule(measure) => {
                ObjectiveValue::from_float(measure.compute_value(ContingencyTable {
                    joint_count: self.counts[row],
                    antecedent_count: self.antecedent_counts[row],
                    consequent_count: self.consequent_counts[row],
                    total_weight,
                }))
            }
            Objective::Utility => self.utility_scale.to_objective_value(self.utilities[row]),
            _ => ObjectiveValue::Null,
        }
    }
}
