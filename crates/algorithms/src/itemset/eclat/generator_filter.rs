//! Restricts a frequent search to the generators: the itemsets whose count is below that of every
//! proper subset.
//!
//! Every subset of a generator is a generator, so an extension that fails the test is removed from
//! the whole subtree. The textbook test looks up the count of each subset among the generators
//! found so far, which takes memory for all results and a sequential search. This module uses the
//! test of DefMe (Soulet and Rioult) instead. The *critical baskets* of an item are those that
//! contain the rest of the itemset but not the item, and an itemset is a generator if each item has
//! one.
//!
//! - The counts of a node and its parent already decide the test for the last two items.
//! - For each earlier item, an extension must occur in one of the item's critical baskets in the
//!   prefix. Those baskets are outside the conditional database, so they come from a tidset index.
//! - The first few critical baskets usually pass the test. Each tidset is therefore computed on
//!   demand, a few words at a time, from the corresponding tidset of the parent prefix.

use super::node::{Branch, EclatNode, ExtensionItem};
use super::sorted_prefix::PathItem;
use crate::Item;
use crate::itemset::tidset_index::TidsetCursor;
use crate::itemset::{Baskets, TidsetIndex, TidsetWord};
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, QueryContext, SearchContext, SearchResult, ensure_stack};

/// The minimum number of source words that one step of a [`LazyTidset`] reads.
const MIN_STEP_WORD_COUNT: usize = if cfg!(test) { 1 } else { 8 };

/// Builds the index for a [`GeneratorFilter`]. It omits the baskets of weight 0, which change no
/// count and so are never critical.
pub fn index_baskets(baskets: Baskets, search: &SearchContext) -> SearchResult<TidsetIndex> {
    let min_count = search.current_min_count();
    let Some(weights) = baskets.weights().filter(|weights| weights.contains(&0)) else {
        return TidsetIndex::new(baskets, min_count, search.query_context);
    };
    let copy_size = 2 * (size_of_val(baskets.values()) + size_of_val(weights));
    let _reservation = search.query_context.try_reserve(copy_size)?;
    let lists: FlatLists = baskets
        .iter()
        .map(|(items, weight)| items.iter().copied().filter(move |_| weight > 0))
        .collect();
    let baskets = Baskets::new(&lists, Some(weights), baskets.code_count);
    TidsetIndex::new(baskets, min_count, search.query_context)
}

/// The first words of the intersection of a source tidset with one item's tidset or its complement.
#[derive(Debug, Default)]
struct LazyTidset<'a> {
    /// The nonzero words that have been computed.
    words: Vec<TidsetWord>,
    /// The number of source words that have been read.
    read_count: usize,
    /// The tidset of the item.
    cursor: TidsetCursor<'a>,
}

/// The tidsets of the prefix that ends with `item`.
#[derive(Debug, Default)]
struct PrefixLevel<'a> {
    item: Item,
    item_tidset: TidsetCursor<'a>,
    /// The critical baskets of each item of the prefix, followed by the tidset of the prefix.
    /// Unused in the first level, whose tidset is `item_tidset`.
    tidsets: Vec<LazyTidset<'a>>,
}

/// The state of the generator test on one thread.
pub struct GeneratorFilter<'a> {
    tidset_index: &'a TidsetIndex,
    /// Level `n` belongs to the first `n + 1` items of the prefix.
    levels: Vec<PrefixLevel<'a>>,
    /// The number of valid `levels`. The others only keep their allocations.
    level_count: usize,
    /// The number of words that the current call of `retain_generators` has read.
    read_count: usize,
    memory_size: usize,
    reservation: MemoryReservation,
}

impl<'a> GeneratorFilter<'a> {
    pub fn new(tidset_index: &'a TidsetIndex, query_context: &QueryContext) -> Self {
        Self {
            tidset_index,
            levels: Vec::new(),
            level_count: 0,
            read_count: 0,
            memory_size: 0,
            reservation: query_context.new_reservation(),
        }
    }

    /// Removes the extensions of `child` with which `path`, the prefix of `branch`, is not a
    /// generator. Returns the units of work.
    pub fn retain_generators(
        &mut self,
        path: &[PathItem],
        branch: Branch,
        child: &mut EclatNode,
    ) -> SearchResult<usize> {
        let prefix_count = branch.node.extensions[branch.position].count;
        let mut siblings = branch.node.extensions[branch.position + 1..].iter();
        child.extensions.retain(|extension| {
            let has_same_item = |sibling: &&ExtensionItem| sibling.item == extension.item;
            // In a vertical bitmap, a child lists its extensions in the order of its parent. In the
            // other layouts, `column` is the position in the parent.
            let sibling = branch.node.extensions.get(extension.column as usize);
            let sibling = sibling.filter(has_same_item).or_else(|| siblings.find(has_same_item));
            extension.count < prefix_count
                && sibling.is_some_and(|sibling| extension.count < sibling.count)
        });
        if path.len() == 1 || child.extensions.is_empty() {
            return Ok(0);
        }

        self.set_prefix(path);
        child.extensions.retain(|extension| {
            let cursor = self.tidset_index.create_cursor(extension.item);
            (0..path.len() - 1).all(|item_index| self.has_critical_basket(item_index, cursor))
        });
        self.reservation.try_grow_to(self.memory_size)?;
        Ok(2 * std::mem::take(&mut self.read_count))
    }

    /// Resets the levels from the first one at which `path` differs from the previous prefix.
    fn set_prefix(&mut self, path: &[PathItem]) {
        let shared_count = std::iter::zip(&self.levels[..self.level_count], path)
            .take_while(|(level, path_item)| level.item == path_item.item)
            .count();
        self.level_count = path.len();
        while self.levels.len() < path.len() {
            let mut level = PrefixLevel::default();
            level.tidsets.resize_with(self.levels.len() + 2, LazyTidset::default);
            self.memory_size += size_of_val(&level.tidsets[..]);
            self.levels.push(level);
        }

        for (level, path_item) in self.levels.iter_mut().zip(path).skip(shared_count) {
            level.item = path_item.item;
            level.item_tidset = self.tidset_index.create_cursor(level.item);
            for tidset in &mut level.tidsets {
                tidset.words.clear();
                tidset.read_count = 0;
                tidset.cursor = level.item_tidset;
            }
        }
        if shared_count < 2 {
            self.levels[1].tidsets[0].cursor = self.levels[0].item_tidset;
        }
    }

    /// Whether the tidset of `cursor` has a critical basket of the prefix item at `item_index`.
    #[inline]
    fn has_critical_basket(&mut self, item_index: usize, mut cursor: TidsetCursor) -> bool {
        let depth = self.level_count - 1;
        let mut start = 0;
        loop {
            let words = &self.levels[depth].tidsets[item_index].words;
            let is_shared = |word: &TidsetWord| word.bits & cursor.seek_word(word.word_index) != 0;
            if let Some(offset) = words[start..].iter().position(is_shared) {
                self.read_count += start + offset + 1;
                return true;
            }
            start = words.len();
            if !self.extend_tidset(depth, item_index) {
                self.read_count += start;
                return false;
            }
        }
    }

    /// Reads more source words into `self.levels[depth].tidsets[tidset_index]`. Returns false if
    /// the tidset was already complete.
    fn extend_tidset(&mut self, depth: usize, tidset_index: usize) -> bool {
        // The last item's critical baskets, like the prefix's tidset, are in the parent's tidset.
        let source_index = tidset_index.min(depth);
        let start = self.levels[depth].tidsets[tidset_index].read_count;
        while depth > 1 && start == self.levels[depth - 1].tidsets[source_index].words.len() {
            if !ensure_stack(depth, || self.extend_tidset(depth - 1, source_index)) {
                return false;
            }
        }

        let (parents, levels) = self.levels.split_at_mut(depth);
        let level = &mut levels[0];
        let source = match (depth, tidset_index) {
            // Starting from the second item avoids a scan of the complement of the first.
            (1, 0) => level.item_tidset.remaining_words,
            (1, _) => parents[0].item_tidset.remaining_words,
            _ => &parents[depth - 1].tidsets[source_index].words,
        };
        let is_complement = tidset_index == depth || depth == 1 && tidset_index == 0;
        let complement_mask = if is_complement { u64::MAX } else { 0 };
        let LazyTidset { words, read_count, cursor } = &mut level.tidsets[tidset_index];
        *read_count = source.len().min(2 * start + MIN_STEP_WORD_COUNT);

        let previous_capacity = words.capacity();
        let mut len = words.len();
        words.extend_from_slice(&source[start..*read_count]);
        for &TidsetWord { word_index, bits } in &source[start..*read_count] {
            let bits = bits & (cursor.seek_word(word_index) ^ complement_mask);
            words[len] = TidsetWord { word_index, bits };
            len += usize::from(bits != 0);
        }
        words.truncate(len);
        self.memory_size += (words.capacity() - previous_capacity) * size_of::<TidsetWord>();
        self.read_count += *read_count - start;
        *read_count > start
    }
}
