//! The output of the itemset algorithms.

use crate::Item;
use crate::primitives::FlatLists;
use crate::search::PatternBatch;

/// Maps each item code to its *output value*: the code itself if `None`, or else 32 bits that, read
/// as signed integers, ascend with the codes. Integer items are emitted as their own values, so
/// decoding them requires no lookup.
#[derive(Clone, Copy, Debug, Default)]
pub struct ItemOutputMap<'a>(pub Option<&'a [u32]>);

impl ItemOutputMap<'_> {
    /// The value that represents `item` in an [`ItemsetBatch`].
    #[inline(always)]
    pub fn get_output_value(self, item: Item) -> u32 {
        self.0.map_or(item, |output_values| output_values[item as usize])
    }
}

/// A batch of itemsets. Each is an ascending list of output values (see [`ItemOutputMap`]).
#[derive(Debug, Default)]
pub struct ItemsetBatch {
    pub items: FlatLists,
    pub counts: Vec<u64>,
}

impl ItemsetBatch {
    /// Appends an itemset. `items` must be in ascending order.
    pub fn push(&mut self, items: impl IntoIterator<Item = u32>, count: u64) {
        self.items.push(items);
        self.counts.push(count);
    }

    /// Iterates over the items and the count of each itemset.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[Item], u64)> + Clone {
        self.items.iter().zip(self.counts.iter().copied())
    }
}

impl PatternBatch for ItemsetBatch {
    #[inline(always)]
    fn counts(&self) -> &[u64] {
        &self.counts
    }

    #[inline(always)]
    fn value_count(&self) -> usize {
        self.items.values.len()
    }

    fn memory_size(&self) -> usize {
        self.items.memory_size() + self.counts.capacity() * size_of::<u64>()
    }

    fn append(&mut self, other: &Self) {
        self.items.append(&other.items);
        self.counts.extend_from_slice(&other.counts);
    }

    fn new_with_same_capacity(&self) -> Self {
        Self {
            items: self.items.new_with_same_capacity(),
            counts: Vec::with_capacity(self.counts.capacity()),
        }
    }

    #[inline]
    fn pattern_items(&self, row_index: usize) -> &[Item] {
        &self.items[row_index]
    }
}
