//! An inverted index that computes the tidset of any itemset: the baskets that contain it.

use hashbrown::HashMap;

use super::Baskets;
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// A nonzero 64-bit word of a tidset bitmap. Bit `n` represents basket `64 * word_index + n`.
#[derive(Clone, Copy, Debug, Default)]
pub struct TidsetWord {
    pub word_index: u32,
    pub bits: u64,
}

/// The tidset of each item, stored as the nonzero words of its bitmap.
#[derive(Debug)]
pub struct TidsetIndex {
    columns: HashMap<Item, TidsetColumn>,
    /// One list for each column, in ascending order of `word_index`.
    words: FlatLists<TidsetWord>,
    /// The concatenated uncompressed bitmaps of the items in whose tidset at least 1/8 of the words
    /// are nonzero. Intersections index these bitmaps instead of searching `words`.
    bitsets: Vec<u64>,
    weights: Option<Vec<u64>>,
    _reservation: MemoryReservation,
}

/// The location and cardinality of one item's tidset.
#[derive(Clone, Copy, Debug)]
struct TidsetColumn {
    /// The index of the item's list in `TidsetIndex::words`.
    list_index: u32,
    basket_count: u32,
    /// The offset of the item's uncompressed bitmap in `TidsetIndex::bitsets`, or `None` if absent.
    bitset_offset: Option<usize>,
}

/// Reads the words of one item's tidset in ascending order.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TidsetCursor<'a> {
    /// The nonzero words, without those that `seek_word` has skipped.
    pub remaining_words: &'a [TidsetWord],
    bitset: Option<&'a [u64]>,
}

impl TidsetCursor<'_> {
    /// Returns the bits of the word at `word_index`, which must not decrease between calls.
    #[inline(always)]
    pub fn seek_word(&mut self, word_index: u32) -> u64 {
        if let Some(bitset) = self.bitset {
            return bitset[word_index as usize];
        }

        // Exponential search, followed by a binary search within the last step.
        let words = &mut self.remaining_words;
        let mut gallop_step = 4;
        while words.get(gallop_step).is_some_and(|word| word.word_index < word_index) {
            *words = &words[gallop_step..];
            gallop_step *= 2;
        }
        let window = &words[..gallop_step.min(words.len())];
        *words = &words[window.partition_point(|word| word.word_index < word_index)..];
        words.first().filter(|word| word.word_index == word_index).map_or(0, |word| word.bits)
    }
}

/// Caches the prefix intersections of the previous itemset, because consecutive itemsets often
/// share a prefix.
#[derive(Debug, Default)]
pub struct IntersectionCache {
    /// The `list_index` of each column of the previous itemset, rarest first.
    list_indices: Vec<u32>,
    /// List `n` is the intersection of the first `n + 2` columns of `list_indices`.
    intersections: FlatLists<TidsetWord>,
    /// A buffer for the columns of the current itemset.
    columns: Vec<TidsetColumn>,
}

impl TidsetIndex {
    /// Indexes the items whose count in `baskets` is at least `min_count`.
    pub fn new(
        baskets: Baskets,
        min_count: u64,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let bytes_per_code = 3 * size_of::<u64>();
        let mut reservation = query_context.try_reserve(baskets.len() * size_of::<u64>())?;
        baskets.with_dense_codes(|baskets, get_code| {
            let _table_reservation =
                query_context.try_reserve(baskets.code_count * bytes_per_code)?;
            let words = build_word_lists(baskets, min_count, &mut reservation, query_context)?;

            let mut columns = HashMap::new();
            let mut bitsets = Vec::new();
            let words_per_bitset = baskets.len().div_ceil(64);
            for (words, list_index) in words.iter().zip(0..).filter(|(words, _)| !words.is_empty())
            {
                let bitset_offset = (8 * words.len() >= words_per_bitset).then_some(bitsets.len());
                if let Some(start) = bitset_offset {
                    reservation.try_grow(words_per_bitset * size_of::<u64>())?;
                    bitsets.resize(start + words_per_bitset, 0);
                    words
                        .iter()
                        .for_each(|word| bitsets[start + word.word_index as usize] = word.bits);
                }
                let basket_count = words.iter().map(|word| word.bits.count_ones()).sum();
                columns.insert(
                    get_code(list_index),
                    TidsetColumn { list_index, basket_count, bitset_offset },
                );
            }

            reservation.try_grow(columns.allocation_size())?;
            let weights = baskets.weights().map(<[u64]>::to_vec);
            Ok(Self { columns, words, bitsets, weights, _reservation: reservation })
        })
    }

    /// The total weight of the baskets that contain all of `items`, which must not be empty.
    pub fn count_itemset(&self, items: &[Item], cache: &mut IntersectionCache) -> u64 {
        match &self.weights {
            Some(weights) => self.compute_tidset(items, cache).map(|row| weights[row]).sum(),
            None => self
                .intersect_tidsets(items, cache)
                .iter()
                .map(|word| u64::from(word.bits.count_ones()))
                .sum(),
        }
    }

    /// The indices of the baskets that contain all of `items`, in ascending order.
    pub fn compute_tidset<'a>(
        &'a self,
        items: &[Item],
        cache: &'a mut IntersectionCache,
    ) -> impl Iterator<Item = usize> + use<'a> {
        self.intersect_tidsets(items, cache).iter().flat_map(|word| {
            let filter_nonzero = |bits: u64| (bits != 0).then_some(bits);
            std::iter::successors(Some(word.bits), move |bits| filter_nonzero(bits & (bits - 1)))
                .map(|bits| word.word_index as usize * 64 + bits.trailing_zeros() as usize)
        })
    }

    /// The nonzero words of the tidset of `items`, which must not be empty. The result is empty if
    /// an item is not indexed.
    pub fn intersect_tidsets<'a>(
        &'a self,
        items: &[Item],
        cache: &'a mut IntersectionCache,
    ) -> &'a [TidsetWord] {
        let IntersectionCache { list_indices, intersections, columns } = cache;
        columns.clear();
        columns.extend(items.iter().filter_map(|item| self.columns.get(item)));
        if columns.len() < items.len() {
            return &[];
        }

        // Searches add the rarest item first, so this order maximizes the prefix shared with the
        // previous itemset.
        columns.sort_unstable_by_key(|column| (column.basket_count, column.list_index));
        let first_tidset = &self.words[columns[0].list_index as usize];
        if columns.len() == 1 {
            return first_tidset;
        }

        // Reuse the intersections of the columns shared with the previous itemset.
        let shared_prefix_len = list_indices
            .iter()
            .zip(&*columns)
            .take_while(|(list_index, column)| **list_index == column.list_index)
            .count();
        let reused_count = shared_prefix_len.saturating_sub(1);
        intersections.offsets.truncate(reused_count + 1);
        intersections.values.truncate(intersections.offsets[reused_count] as usize);
        list_indices.clear();
        list_indices.extend(columns.iter().map(|column| column.list_index));

        for &column in &columns[reused_count + 1..] {
            let start = intersections.values.len();
            match intersections.len().checked_sub(1) {
                Some(last_index) => {
                    intersections.values.extend_from_within(intersections.get_range(last_index))
                }
                None => intersections.values.extend_from_slice(first_tidset),
            }
            let len = self.intersect_with_column(&mut intersections.values[start..], column);
            intersections.values.truncate(start + len);
            intersections.finish_list();
        }
        &intersections[columns.len() - 2]
    }

    /// Creates a cursor at the start of the tidset of `item`, which is empty if `item` is not
    /// indexed.
    #[inline]
    pub(super) fn create_cursor(&self, item: Item) -> TidsetCursor<'_> {
        self.columns.get(&item).map(|&column| self.create_column_cursor(column)).unwrap_or_default()
    }

    #[inline]
    fn create_column_cursor(&self, column: TidsetColumn) -> TidsetCursor<'_> {
        TidsetCursor {
            remaining_words: &self.words[column.list_index as usize],
            bitset: column.bitset_offset.map(|start| &self.bitsets[start..]),
        }
    }

    /// Intersects `words` with `column`, moves the nonzero results to the front of `words`, and
    /// returns their number.
    fn intersect_with_column(&self, words: &mut [TidsetWord], column: TidsetColumn) -> usize {
        let mut cursor = self.create_column_cursor(column);
        let mut len = 0;
        for index in 0..words.len() {
            let TidsetWord { word_index, bits } = words[index];
            let other_bits = cursor.seek_word(word_index);
            words[len] = TidsetWord { word_index, bits: bits & other_bits };
            len += usize::from(bits & other_bits != 0);
        }
        len
    }
}

/// Builds the nonzero tidset words of each item code, and grows `reservation` by their size. The
/// list of an item with a count below `min_count` is empty.
fn build_word_lists(
    baskets: Baskets,
    min_count: u64,
    reservation: &mut MemoryReservation,
    query_context: &QueryContext,
) -> SearchResult<FlatLists<TidsetWord>> {
    // First pass: count the occurrences and the nonzero words of each item.
    let mut counts = vec![0; baskets.code_count];
    let mut offsets = vec![0; baskets.code_count + 1];
    let mut last_word_indices = vec![u32::MAX; baskets.code_count];
    for_each_occurrence(baskets, query_context, |row, item, weight| {
        let word_index = row / 64;
        let is_new_word = std::mem::replace(&mut last_word_indices[item], word_index) != word_index;
        counts[item] += weight;
        offsets[item + 1] += u32::from(is_new_word);
    })?;

    // Turn the word counts into start offsets. The second pass advances them to end offsets.
    let mut start = 0;
    for (offset, &count) in offsets[1..].iter_mut().zip(&counts) {
        start += std::mem::replace(offset, start) * u32::from(count >= min_count);
    }
    reservation.try_grow(start as usize * size_of::<TidsetWord>())?;

    // Second pass: set the bits.
    let mut values = vec![TidsetWord::default(); start as usize];
    last_word_indices.fill(u32::MAX);
    for_each_occurrence(baskets, query_context, |row, item, _| {
        if counts[item] >= min_count {
            let end = &mut offsets[item + 1];
            let word_index = row / 64;
            let is_new_word =
                std::mem::replace(&mut last_word_indices[item], word_index) != word_index;
            *end += u32::from(is_new_word);
            let word = &mut values[*end as usize - 1];
            *word = TidsetWord { word_index, bits: word.bits | 1 << (row % 64) };
        }
    })?;
    Ok(FlatLists { values, offsets })
}

/// Calls `visit(row, item, weight)` for each item of each basket.
fn for_each_occurrence(
    baskets: Baskets,
    query_context: &QueryContext,
    mut visit: impl FnMut(u32, usize, u64),
) -> SearchResult {
    for ((items, weight), row) in baskets.iter().zip(0..) {
        query_context.check_cancelled()?;
        items.iter().for_each(|&item| visit(row, item as usize, weight));
    }
    Ok(())
}
