//! Computes the utility of given itemsets.

use std::ops::Range;

use hashbrown::HashMap;

use super::UtilityBaskets;
use crate::Item;
use crate::itemset::{IntersectionCache, TidsetIndex};
use crate::primitives::FlatLists;
use crate::primitives::bits::WordBitIter;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// A nonzero word of an item's tidset, and the values of the item in the baskets of its set bits.
#[derive(Clone, Copy, Debug)]
struct ValueWord {
    word_index: u32,
    first_value: u32,
    bits: u64,
}

/// The tidset of each item, with the item's value in each of these baskets.
#[derive(Debug)]
pub struct UtilityIndex {
    tidsets: TidsetIndex,
    /// The range of each item in `words`.
    word_ranges: HashMap<Item, Range<usize>>,
    words: Vec<ValueWord>,
    values: Vec<i128>,
    _reservation: MemoryReservation,
}

impl UtilityIndex {
    /// Indexes the items whose count is at least `min_count`.
    pub fn new(
        input: UtilityBaskets,
        min_count: u64,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let tidsets = TidsetIndex::new(input.baskets, min_count, query_context)?;
        input.baskets.with_dense_codes(|baskets, get_code| {
            let value_count = baskets.values().len();
            let _build_reservation = query_context.try_reserve(
                value_count * size_of::<[u32; 3]>() + baskets.code_count * size_of::<[u32; 3]>(),
            )?;
            let counts = baskets.count_items();
            let mut rows = Vec::with_capacity(value_count);
            for ((items, _), row) in baskets.iter().zip(0u32..) {
                rows.extend(std::iter::repeat_n(row, items.len()));
            }
            let entries = baskets.values().iter().map(|&item| item as usize).zip(0u32..);
            let frequent_entries = entries.filter(|&(item, _)| counts[item] >= min_count);
            let item_entries = FlatLists::from_pairs(baskets.code_count, frequent_entries);

            let bytes_per_entry = size_of::<i128>() + size_of::<ValueWord>();
            let entry_count = item_entries.values.len();
            let mut reservation = query_context.try_reserve(entry_count * bytes_per_entry)?;
            let mut word_ranges = HashMap::new();
            let mut words = Vec::new();
            let mut values = Vec::with_capacity(entry_count);
            let get_word_index = |entry: &u32| rows[*entry as usize] / 64;
            for (entries, item) in item_entries.iter().zip(0..).filter(|(list, _)| !list.is_empty())
            {
                query_context.check_cancelled()?;
                let first_word = words.len();
                for run in entries.chunk_by(|a, b| get_word_index(a) == get_word_index(b)) {
                    words.push(ValueWord {
                        word_index: get_word_index(&run[0]),
                        first_value: values.len() as u32,
                        bits: run.iter().map(|&entry| 1 << (rows[entry as usize] % 64)).sum(),
                    });
                    values.extend(run.iter().map(|&entry| input.values.get(entry as usize)));
                }
                word_ranges.insert(get_code(item), first_word..words.len());
            }
            words.shrink_to_fit();
            let size = size_of_val(&*words) + size_of_val(&*values) + word_ranges.allocation_size();
            reservation.try_resize(size)?;
            Ok(Self { tidsets, word_ranges, words, values, _reservation: reservation })
        })
    }

    /// Returns the utility of `items`, which must not be empty. It is 0 if one is not indexed.
    pub fn compute_utility(&self, items: &[Item], cache: &mut IntersectionCache) -> i128 {
        let tidset = self.tidsets.intersect_tidsets(items, cache);
        let mut utility = 0;
        for word_range in items.iter().filter_map(|item| self.word_ranges.get(item)) {
            let mut words = &self.words[word_range.clone()];
            for tidset_word in tidset {
                if words[0].word_index < tidset_word.word_index {
                    words = &words
                        [words.partition_point(|word| word.word_index < tidset_word.word_index)..];
                }
                let ValueWord { first_value, bits, .. } = words[0];
                let values = &self.values[first_value as usize..];
                let get_value =
                    |bit: usize| values[(bits & ((1 << bit) - 1)).count_ones() as usize];
                utility += WordBitIter(tidset_word.bits).map(get_value).sum::<i128>();
                words = &words[1..];
            }
        }
        utility
    }
}
