//! Emits an itemset together with the subsets of its optional items that reach the threshold.
//!
//! The best subset consists of the items with a positive utility. Every other subset inverts some
//! of these choices, and each inversion loses the absolute utility of its item. The subsets within
//! the threshold are therefore found in time proportional to their number.

use std::cmp::Reverse;

use fearless_simd::{Simd, dispatch};

use super::bounds::Thresholds;
use super::input::SearchInput;
use super::integer::UtilityInteger;
use super::sorted_items::{SortedItems, WORD_LEN};
use super::threshold_tracker::ThresholdTracker;
use super::tie_breaker::TieBreakerBound;
use super::{UtilityBatch, UtilityTask};
use crate::Item;
use crate::primitives::bits::iter_set_bits;
use crate::search::{PatternBatch, PatternEmitter, PatternSink, SearchContext, SearchResult};

/// The number of inversions whose combinations are listed by a loop without branches. Those of the
/// other inversions are enumerated depth first, so that the list stays small.
const MAX_INNER_INVERSIONS: usize = 7;

/// The number of pending itemsets at which they are written.
const MAX_PENDING_COUNT: usize = 64;

/// The utility that is lost by inverting the bit of an optional item.
#[derive(Clone, Copy, Default)]
struct Inversion<U> {
    loss: U,
    position: u32,
}

/// An itemset that has not been written to the batch.
#[derive(Clone, Copy, Default)]
pub struct PendingItemset<U> {
    /// The first word of its bitmap. See [`SortedItems::write_itemsets`].
    pub first_word: u64,
    pub utility: U,
    pub count: U,
}

/// The output and the current thresholds of one thread.
pub struct ItemsetWriter<'a, U> {
    pub emitter: PatternEmitter<'a, UtilityBatch>,
    pub sorted_items: SortedItems,
    task: &'a UtilityTask<'a>,
    min_length: usize,
    tracker: ThresholdTracker<'a, U>,
    tie_breaker_bound: Option<TieBreakerBound<'a>>,
    /// The least utility of an optional item in the best subset: 0 or 1.
    min_included_utility: U,
    has_short_prefix: bool,
    inversions: Vec<Inversion<U>>,
    /// The indices of the applied outer `inversions`, in descending order.
    inversion_stack: Vec<usize>,
    /// The first `pending_count` elements are valid.
    pending: Vec<PendingItemset<U>>,
    pending_count: usize,
}

impl<'a, U: UtilityInteger> ItemsetWriter<'a, U> {
    pub fn new(
        input: &SearchInput<'a, U>,
        search: &'a SearchContext<'a>,
        sink: PatternSink<'a, UtilityBatch>,
        tracker: ThresholdTracker<'a, U>,
    ) -> Self {
        let tie_breaker_bound = TieBreakerBound::new(search);
        let includes_zeros = tie_breaker_bound.is_some_and(TieBreakerBound::prefers_inclusion);
        let mut writer = Self {
            emitter: PatternEmitter::new(search, sink),
            sorted_items: SortedItems::default(),
            task: input.task,
            min_length: input.min_length,
            tracker,
            tie_breaker_bound,
            min_included_utility: i8::from(!includes_zeros).into(),
            has_short_prefix: false,
            inversions: Vec::new(),
            inversion_stack: Vec::new(),
            pending: vec![Default::default(); MAX_PENDING_COUNT + (1 << MAX_INNER_INVERSIONS)],
            pending_count: 0,
        };
        writer.emitter.patterns.scale = input.task.input.scale;
        writer.tracker.read_thresholds(&writer.emitter);
        writer
    }

    #[inline(always)]
    pub fn thresholds(&self) -> Thresholds<U> {
        self.tracker.thresholds
    }

    /// Records `work`, and updates the thresholds after each poll or flush.
    #[inline(always)]
    pub fn record_work(&mut self, work: usize) -> SearchResult {
        self.emitter.record_work(work)?;
        self.tracker.update_thresholds(&mut self.emitter)
    }

    /// Sets the items of the following itemsets: all of `prefix`, and some of `live_items`.
    /// [`Self::write_pending`] must be called after the last of them.
    #[inline(always)]
    pub fn set_items(&mut self, prefix: &[Item], live_items: &[Item]) {
        self.has_short_prefix = prefix.len() < self.min_length;
        self.sorted_items.set_items(prefix, live_items, self.task.output_map);
        if self.inversions.len() < live_items.len() {
            self.inversions.resize(live_items.len(), Inversion::default());
        }
    }

    /// Emits `prefix` alone.
    pub fn emit_prefix(&mut self, prefix: &[Item], utility: U, count: U) -> SearchResult {
        let simd_level = self.emitter.search.query_context.simd_level;
        dispatch!(simd_level, _simd => self.set_items(prefix, &[]));
        let first_word = self.sorted_items.bitmap()[0];
        self.push_combinations(PendingItemset { first_word, utility, count }, 0);
        self.write_pending()
    }

    /// Emits the subsets of the optional items that reach the threshold. They are the first live
    /// items, and have `optional_utilities`.
    ///
    /// `best.first_word` has the other live items of the itemsets, and `best.utility` includes the
    /// positive `optional_utilities`.
    #[inline(always)]
    pub fn emit_subsets(
        &mut self,
        mut best: PendingItemset<U>,
        optional_utilities: impl Iterator<Item = U>,
    ) -> SearchResult {
        let min_utility = self.thresholds().min_utility;
        let mut inversion_count = 0;
        for (index, utility) in optional_utilities.enumerate() {
            let position = self.sorted_items.get_position(index);
            let loss = utility.max(U::ZERO - utility);
            self.sorted_items.set_bit(position, utility >= self.min_included_utility);
            self.inversions[inversion_count] = Inversion { loss, position };
            inversion_count += usize::from(best.utility - loss >= min_utility);
        }

        if inversion_count > MAX_INNER_INVERSIONS || self.sorted_items.bitmap().len() > 1 {
            return self.enumerate_inversions(best, inversion_count);
        }
        best.first_word |= self.sorted_items.bitmap()[0];
        self.push_combinations(best, inversion_count);
        if self.pending_count >= MAX_PENDING_COUNT { self.write_pending() } else { Ok(()) }
    }

    /// Emits the combinations of the first `inversion_count` inversions, the cheapest first.
    fn enumerate_inversions(
        &mut self,
        best: PendingItemset<U>,
        inversion_count: usize,
    ) -> SearchResult {
        self.inversions[..inversion_count]
            .sort_unstable_by_key(|inversion| (inversion.loss, Reverse(inversion.position)));
        // Pending itemsets can differ only in the first word of the bitmap.
        let has_one_word = self.sorted_items.bitmap().len() == 1;
        let inner_count = if has_one_word { MAX_INNER_INVERSIONS } else { 0 };
        let mut utility = best.utility;
        self.inversion_stack.clear();
        loop {
            let itemset = PendingItemset { utility, ..best };
            let mut index = inversion_count;
            if self.can_ties_qualify(itemset)? {
                let first_word = best.first_word | self.sorted_items.bitmap()[0];
                self.push_combinations(PendingItemset { first_word, ..itemset }, inner_count);
                if self.pending_count >= MAX_PENDING_COUNT || !has_one_word {
                    self.write_pending()?;
                }
                index = inner_count;
            }

            // Find the next inversion that precedes all applied ones, or else undo the last.
            while index >= self.inversion_stack.last().copied().unwrap_or(inversion_count)
                || !self.thresholds().accept(utility - self.inversions[index].loss, best.count)
            {
                let Some(last_index) = self.inversion_stack.pop() else { return Ok(()) };
                utility += self.inversions[last_index].loss;
                self.sorted_items.invert_bit(self.inversions[last_index].position);
                index = last_index + 1;
            }
            utility -= self.inversions[index].loss;
            self.sorted_items.invert_bit(self.inversions[index].position);
            self.inversion_stack.push(index);
        }
    }

    /// Returns false if the inversions below the last applied one lose nothing, and the
    /// tie-breaking keys exclude all their combinations from the top k.
    fn can_ties_qualify(&mut self, itemset: PendingItemset<U>) -> SearchResult<bool> {
        let Some(bound) = self.tie_breaker_bound else { return Ok(true) };
        let last_index = self.inversion_stack.last().copied();
        let Some(end) = last_index.filter(|&index| self.inversions[index].loss == U::ZERO) else {
            return Ok(true);
        };

        let mut bitmap = self.sorted_items.bitmap().to_vec();
        bitmap[0] |= itemset.first_word;
        let positions = self.inversions[..end].iter().map(|inversion| inversion.position as usize);
        positions
            .clone()
            .for_each(|position| bitmap[position / WORD_LEN] &= !(1 << (position % WORD_LEN)));
        let output_values = self.sorted_items.output_values();
        let required = iter_set_bits(&bitmap).map(|position| output_values[position]).collect();
        let optional: Vec<u32> = positions.map(|position| output_values[position]).collect();
        self.record_work(8 * self.sorted_items.max_length())?;
        let utility = self.task.input.scale.to_objective_value(itemset.utility.into());
        Ok(bound.can_qualify(utility, required, &optional))
    }

    /// Adds `itemset` with each combination of the first `inversion_count` inversions that reaches
    /// the threshold.
    #[inline(always)]
    fn push_combinations(&mut self, itemset: PendingItemset<U>, inversion_count: usize) {
        let min_utility = self.thresholds().min_utility;
        let combinations = &mut self.pending[self.pending_count..];
        combinations[0] = itemset;
        let mut len = 1;
        for &Inversion { loss, position } in self.inversions[..inversion_count].iter().rev() {
            let previous_len = len;
            for index in 0..previous_len {
                let first_word = combinations[index].first_word ^ (1 << position);
                let utility = combinations[index].utility - loss;
                combinations[len] = PendingItemset { first_word, utility, ..itemset };
                len += usize::from(utility >= min_utility);
            }
        }
        self.pending_count += len;
    }

    /// Writes the pending itemsets, except for those that are too short or in another round.
    pub fn write_pending(&mut self) -> SearchResult {
        let pending_count = std::mem::take(&mut self.pending_count);
        let mut len = pending_count;
        if self.has_short_prefix || self.tracker.has_rounds {
            let other_words = self.sorted_items.bitmap()[1..].iter();
            let other_length: u32 = other_words.map(|word| word.count_ones()).sum();
            len = 0;
            for index in 0..pending_count {
                let itemset = self.pending[index];
                self.pending[len] = itemset;
                let length = (itemset.first_word.count_ones() + other_length) as usize;
                len += usize::from(
                    length >= self.min_length && self.tracker.is_in_round(itemset.utility),
                );
            }
        }

        let search = self.emitter.search;
        let mut start = 0;
        while start < len {
            let free_count = search
                .batch_limits
                .max_patterns
                .saturating_sub(self.emitter.patterns.counts().len());
            let end = len.min(start + free_count.max(1));
            dispatch!(search.query_context.simd_level, simd => self.write_range(simd, start, end));
            self.emitter.flush_if_full()?;
            start = end;
        }
        self.record_work(pending_count * (4 + self.sorted_items.max_length() / 4))
    }

    #[inline(always)]
    fn write_range<S: Simd>(&mut self, simd: S, start: usize, end: usize) {
        let pending = self.pending[start..end].iter();
        let UtilityBatch { itemsets, utilities, .. } = &mut self.emitter.patterns;
        itemsets.counts.extend(pending.clone().map(|itemset| itemset.count.to_count()));
        utilities.extend(pending.clone().map(|itemset| itemset.utility.into()));
        let first_words = pending.map(|itemset| itemset.first_word);
        self.sorted_items.write_itemsets(simd, first_words, &mut itemsets.items);
    }
}
