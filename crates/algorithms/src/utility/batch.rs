//! The output of the high-utility itemset search.

use super::UtilityScale;
use crate::Item;
use crate::itemset::ItemsetBatch;
use crate::search::{Objective, ObjectiveValue, PatternBatch};

/// A batch of itemsets with their utilities.
#[derive(Debug, Default)]
pub struct UtilityBatch {
    pub itemsets: ItemsetBatch,
    pub utilities: Vec<i128>,
    pub scale: UtilityScale,
}

impl UtilityBatch {
    /// Appends the itemset at `row` of `source`.
    pub(super) fn push_row(&mut self, source: &Self, row: usize) {
        self.itemsets.push(source.pattern_items(row).iter().copied(), source.counts()[row]);
        self.utilities.push(source.utilities[row]);
        self.scale = source.scale;
    }
}

impl PatternBatch for UtilityBatch {
    #[inline(always)]
    fn counts(&self) -> &[u64] {
        &self.itemsets.counts
    }

    #[inline(always)]
    fn value_count(&self) -> usize {
        self.itemsets.value_count()
    }

    fn memory_size(&self) -> usize {
        self.itemsets.memory_size() + self.utilities.capacity() * size_of::<i128>()
    }

    fn append(&mut self, other: &Self) {
        self.itemsets.append(&other.itemsets);
        self.utilities.extend_from_slice(&other.utilities);
        self.scale = other.scale;
    }

    fn new_with_same_capacity(&self) -> Self {
        Self {
            itemsets: self.itemsets.new_with_same_capacity(),
            utilities: Vec::with_capacity(self.utilities.capacity()),
            scale: self.scale,
        }
    }

    #[inline]
    fn pattern_items(&self, row: usize) -> &[Item] {
        self.itemsets.pattern_items(row)
    }

    #[inline]
    fn evaluate_objective(&self, row: usize, objective: Objective, _: u64) -> ObjectiveValue {
        match objective {
            Objective::Utility => self.scale.to_objective_value(self.utilities[row]),
            _ => ObjectiveValue::Null,
        }
    }
}
