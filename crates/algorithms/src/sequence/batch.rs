//! The output of a sequence search.

use super::prefix::SequencePrefix;
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::PatternBatch;
use crate::statistics::ContingencyTable;

/// The optional columns of [`SequenceBatch`] to fill. Counts are always filled.
#[derive(Clone, Copy, Debug, Default)]
pub struct SequenceColumns {
    /// Whether to fill [`SequenceBatch::items`].
    pub has_items: bool,
    /// Whether to fill [`SequenceBatch::events`]. Requires `has_items`.
    pub has_events: bool,
    /// Whether to fill [`SequenceBatch::ids`].
    pub has_ids: bool,
}

/// A columnar batch of sequential patterns or rules.
#[derive(Debug, Default)]
pub struct SequenceBatch {
    /// The items of each pattern, or of each rule's antecedent.
    pub items: FlatLists,
    /// For each pattern or antecedent, the start offsets of its events in `items.values`.
    pub events: FlatLists<u32>,
    /// The support count of each pattern or rule.
    pub counts: Vec<u64>,
    /// The input indices of the sequences that contain each pattern, in unspecified order.
    pub ids: FlatLists<u32>,
    /// Rules only: the items of each consequent, which is a single event.
    pub consequents: FlatLists,
    /// Rules only: the support count of each antecedent.
    pub antecedent_counts: Vec<u64>,
    /// Rules only: the support count of each consequent.
    pub consequent_counts: Vec<u64>,
}

impl SequenceBatch {
    /// Appends the first `len` items of `prefix`, and the count of the whole `prefix`.
    #[inline(always)]
    pub(crate) fn push_pattern(
        &mut self,
        prefix: &SequencePrefix,
        len: usize,
        columns: SequenceColumns,
    ) {
        if columns.has_events {
            let indexed_extensions =
                prefix.extensions[..len].iter().zip(self.items.values.len() as u32..);
            self.events.push(
                indexed_extensions
                    .filter(|(extension, _)| !extension.is_itemset_extension())
                    .map(|(_, item_index)| item_index),
            );
        }
        if columns.has_items {
            self.items.values.extend_from_slice(&prefix.labels[..len]);
            self.items.finish_list();
        }
        self.counts.push(prefix.support_count());
    }

    /// Appends the columns that only a rule has. [`Self::push_pattern`] appends its antecedent.
    #[inline(always)]
    pub(crate) fn push_consequent(&mut self, consequent: &[Item], rule: ContingencyTable) {
        self.consequents.push(consequent.iter().copied());
        self.antecedent_counts.push(rule.antecedent_count);
        self.consequent_counts.push(rule.consequent_count);
    }
}

impl PatternBatch for SequenceBatch {
    #[inline(always)]
    fn counts(&self) -> &[u64] {
        &self.counts
    }

    #[inline(always)]
    fn value_count(&self) -> usize {
        self.items.values.len() + self.ids.values.len() + self.consequents.values.len()
    }

    fn memory_size(&self) -> usize {
        let lists =
            [&self.items, &self.events, &self.ids, &self.consequents].map(FlatLists::memory_size);
        let counts = [&self.counts, &self.antecedent_counts, &self.consequent_counts];
        lists.iter().sum::<usize>()
            + counts.map(Vec::capacity).iter().sum::<usize>() * size_of::<u64>()
    }

    fn append(&mut self, other: &Self) {
        let event_count = self.events.values.len();
        let item_count = self.items.values.len() as u32;
        self.events.append(&other.events);
        self.events.values[event_count..].iter_mut().for_each(|start| *start += item_count);
        self.items.append(&other.items);
        self.ids.append(&other.ids);
        self.consequents.append(&other.consequents);
        self.counts.extend(&other.counts);
        self.antecedent_counts.extend(&other.antecedent_counts);
        self.consequent_counts.extend(&other.consequent_counts);
    }

    fn new_with_same_capacity(&self) -> Self {
        Self {
            items: self.items.new_with_same_capacity(),
            events: self.events.new_with_same_capacity(),
            counts: Vec::with_capacity(self.counts.capacity()),
            ids: self.ids.new_with_same_capacity(),
            consequents: self.consequents.new_with_same_capacity(),
            antecedent_counts: Vec::with_capacity(self.antecedent_counts.capacity()),
            consequent_counts: Vec::with_capacity(self.consequent_counts.capacity()),
        }
    }

    #[inline]
    fn pattern_items(&self, row: usize) -> &[Item] {
        &self.items[row]
    }
}
