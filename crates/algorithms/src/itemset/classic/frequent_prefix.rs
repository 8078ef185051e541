//! The prefix of a depth-first search for frequent itemsets.
//!
//! A *perfect extension* is an item that occurs in every basket of the prefix. It changes no count
//! in the subtree, so it gets no branch, and each itemset is emitted both with and without it.

use super::{ClassicContext, ItemRank};
use crate::search::SearchResult;

/// The items on the path from the root of the search.
#[derive(Default)]
pub struct FrequentPrefix {
    /// In the order in which they were added, including the perfect extensions.
    items: Vec<ItemRank>,
    /// For each of `items`, the index in `sorted_items` at which it was inserted.
    insertion_indices: Vec<usize>,
    /// In the order of the output.
    sorted_items: Vec<OutputItem>,
    perfect_extension_count: u32,
}

#[derive(Clone, Copy)]
struct OutputItem {
    value: u32,
    /// For a perfect extension, the bit that omits it from an itemset. Zero for other items.
    mask: u64,
}

impl FrequentPrefix {
    pub fn items(&self) -> &[ItemRank] {
        &self.items
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub fn push_item(&mut self, item: ItemRank, context: &ClassicContext) {
        self.insert(item, OutputItem { value: context.get_output_value(item), mask: 0 });
    }

    /// Adds the perfect extension `item` and returns true, unless itemsets have to be tested one by
    /// one.
    #[inline]
    pub fn try_absorb(&mut self, item: ItemRank, context: &ClassicContext) -> bool {
        if context.is_unrestricted() {
            // No search can emit 2^63 itemsets, so the last bit is never set and can be shared.
            let mask = 1 << self.perfect_extension_count.min(63);
            self.perfect_extension_count += 1;
            self.insert(item, OutputItem { value: context.get_output_value(item), mask });
        }
        context.is_unrestricted()
    }

    #[inline]
    fn insert(&mut self, item: ItemRank, output_item: OutputItem) {
        let value = output_item.value.cast_signed();
        let index =
            self.sorted_items.iter().filter(|other| other.value.cast_signed() < value).count();
        self.sorted_items.insert(index, output_item);
        self.insertion_indices.push(index);
        self.items.push(item);
    }

    /// Removes the items that were added after the first `len`.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
        for index in self.insertion_indices.drain(len..).rev() {
            self.perfect_extension_count -= u32::from(self.sorted_items.remove(index).mask != 0);
        }
    }

    /// Emits the prefix with each subset of its perfect extensions.
    pub fn emit_itemsets(&self, count: u64, context: &mut ClassicContext) -> SearchResult {
        if !context.is_unrestricted() {
            return context.emit_itemset(&self.items, count);
        }
        for omitted_mask in 0..1u64 << self.perfect_extension_count.min(63) {
            context.record_work(self.items.len())?;
            if count < context.min_count() {
                break;
            }
            context.emit_values(count, |values| {
                let mut len = values.len();
                values.extend(self.sorted_items.iter().map(|item| item.value));
                if omitted_mask == 0 {
                    return;
                }
                // Branchless: every item is written, but `len` advances only if it is included.
                let output = &mut values[..];
                for item in &self.sorted_items {
                    output[len] = item.value;
                    len += usize::from(item.mask & omitted_mask == 0);
                }
                values.truncate(len);
            })?;
        }
        Ok(())
    }
}
