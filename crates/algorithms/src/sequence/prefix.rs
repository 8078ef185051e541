//! The current prefix of a search, represented as the list of extensions that built it.

use std::ops::Range;

use crate::Item;
use crate::search::SearchContext;

/// Dense index of an item in a `SequenceDatabase`. Codes have the same order as their items.
pub type Code = u32;

/// One item appended to a pattern. A sequence extension (s-extension) starts a new event; an
/// itemset extension (i-extension) adds the item to the last event.
///
/// The low 31 bits are the item's code, and the high bit is set for an itemset extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SequenceExtension(pub u32);

impl SequenceExtension {
    /// Exclusive upper bound on codes.
    pub const CODE_LIMIT: usize = 1 << 31;

    #[inline(always)]
    pub fn new(code: Code, is_itemset_extension: bool) -> Self {
        Self(code | u32::from(is_itemset_extension) << 31)
    }

    #[inline(always)]
    pub fn code(self) -> Code {
        self.0 & (u32::MAX >> 1)
    }

    #[inline(always)]
    pub fn is_itemset_extension(self) -> bool {
        self.0 >> 31 != 0
    }
}

/// The pattern that a search is currently visiting.
#[derive(Clone, Debug, Default)]
pub struct SequencePrefix {
    pub extensions: Vec<SequenceExtension>,
    /// The output value of each extension.
    pub labels: Vec<u32>,
    /// The support count of the prefix that ends with each extension.
    pub counts: Vec<u64>,
}

impl SequencePrefix {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.extensions.len()
    }

    #[inline(always)]
    pub fn support_count(&self) -> u64 {
        self.counts[self.counts.len() - 1]
    }

    #[inline(always)]
    pub fn push(&mut self, extension: SequenceExtension, label: u32, count: u64) {
        self.extensions.push(extension);
        self.labels.push(label);
        self.counts.push(count);
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.extensions.truncate(len);
        self.labels.truncate(len);
        self.counts.truncate(len);
    }

    /// Returns the range of `extensions` that forms the first event. The prefix must not be empty.
    pub fn first_event_range(&self) -> Range<usize> {
        0..self.find_event_end(1)
    }

    /// Returns the range of `extensions` that forms the last event.
    pub fn last_event_range(&self) -> Range<usize> {
        let start = self.extensions.iter().rposition(|extension| !extension.is_itemset_extension());
        start.unwrap_or(0)..self.len()
    }

    /// Returns the first index at or after `start` that is not an itemset extension, which is where
    /// the event of the item before `start` ends.
    #[inline]
    pub fn find_event_end(&self, start: usize) -> usize {
        let remaining = self.extensions.iter().skip(start);
        start + remaining.take_while(|extension| extension.is_itemset_extension()).count()
    }

    /// Returns whether the prefix belongs to one of the search partitions of this task. `items` is
    /// the item of each code. Items are hashed instead of codes, which depend on the threshold.
    pub fn is_in_assigned_partitions(&self, search: &SearchContext, items: &[Item]) -> bool {
        let keys = self.extensions.iter().map(|extension| {
            2 * u64::from(items[extension.code() as usize])
                + u64::from(extension.is_itemset_extension())
        });
        search.partitions.is_none_or(|partitions| partitions.contains_prefix(keys))
    }

    /// Returns whether the prefix and all its extensions, which have at most `max_length` items,
    /// can at best tie with the k-th pattern, and sort after it by the tie breakers. `min_count` is
    /// the cached threshold of the thread.
    #[inline(always)]
    pub fn can_prune_by_tie_breakers(
        &self,
        search: &SearchContext,
        min_count: u64,
        max_length: usize,
    ) -> bool {
        let Some(top_k) = search.get_count_top_k() else { return false };
        if top_k.heap.spec.tie_breakers.is_empty()
            || top_k.is_count_greater(self.support_count(), min_count)
        {
            return false;
        }
        let best_key = top_k.heap.spec.compute_sort_key(
            top_k.compute_optimistic_bound(self.support_count()),
            |is_descending| if is_descending { max_length } else { self.len() },
            |is_descending| self.labels.iter().copied().chain(is_descending.then_some(u32::MAX)),
        );
        !top_k.heap.can_qualify(&best_key)
    }
}

/// Splits the extensions of a pattern into its events.
#[inline(always)]
pub fn iter_events(
    extensions: &[SequenceExtension],
) -> impl DoubleEndedIterator<Item = &[SequenceExtension]> {
    extensions.chunk_by(|_, next| next.is_itemset_extension())
}
