//! The output of contribution analysis.

use super::SegmentSums;
use crate::Item;
use crate::itemset::ItemsetBatch;
use crate::search::{Objective, ObjectiveValue, PatternBatch};

/// A batch of segments, whose items are codes. `sums` and `net_changes` have one element for each
/// segment, or none if the query reads no measure.
#[derive(Debug, Default)]
pub struct ContributionBatch {
    pub itemsets: ItemsetBatch,
    pub sums: Vec<SegmentSums>,
    /// The output value of the net change of the metric.
    pub net_changes: Vec<ObjectiveValue>,
}

impl PatternBatch for ContributionBatch {
    fn counts(&self) -> &[u64] {
        &self.itemsets.counts
    }

    fn value_count(&self) -> usize {
        self.itemsets.value_count()
    }

    fn memory_size(&self) -> usize {
        self.itemsets.memory_size()
            + self.sums.capacity() * size_of::<SegmentSums>()
            + self.net_changes.capacity() * size_of::<ObjectiveValue>()
    }

    fn append(&mut self, other: &Self) {
        self.itemsets.append(&other.itemsets);
        self.sums.extend_from_slice(&other.sums);
        self.net_changes.extend_from_slice(&other.net_changes);
    }

    fn new_with_same_capacity(&self) -> Self {
        Self {
            itemsets: self.itemsets.new_with_same_capacity(),
            sums: Vec::with_capacity(self.sums.capacity()),
            net_changes: Vec::with_capacity(self.net_changes.capacity()),
        }
    }

    fn pattern_items(&self, row: usize) -> &[Item] {
        self.itemsets.pattern_items(row)
    }

    fn evaluate_objective(&self, row: usize, objective: Objective, _: u64) -> ObjectiveValue {
        convert_net_change(self.net_changes[row], objective)
    }
}

/// Returns the value of `objective` for a segment with `net_change`.
pub(super) fn convert_net_change(
    net_change: ObjectiveValue,
    objective: Objective,
) -> ObjectiveValue {
    match net_change {
        _ if objective != Objective::AbsoluteContribution => net_change,
        ObjectiveValue::Integer(integer) => ObjectiveValue::Integer(integer.abs()),
        ObjectiveValue::Decimal { unscaled, scale } => {
            ObjectiveValue::Decimal { unscaled: unscaled.abs(), scale }
        }
        ObjectiveValue::Float(float) => ObjectiveValue::Float(float.abs()),
        ObjectiveValue::Null => ObjectiveValue::Null,
    }
}
