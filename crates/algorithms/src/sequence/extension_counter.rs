//! Counts the rows that support each extension. The cost is proportional to the number of
//! extensions seen, not to the size of the alphabet.

use std::ops::Range;

use super::buffer::try_ensure_len;
use super::prefix::{Code, SequenceExtension};
use crate::search::{MemoryReservation, SearchResult};

/// The counts of one extension.
#[derive(Clone, Copy, Default)]
pub struct CounterSlot {
    /// Total weight of the rows that contain the extension.
    pub count: u64,
    /// The last row counted plus one, or 0 if there is none.
    pub row_stamp: u32,
    /// Number of occurrences counted. Between counting passes, a caller may use this field as
    /// scratch space, and must reset it to 0.
    pub occurrence_count: u32,
}

/// A dense array of counts, with a list of the extensions whose slots are in use.
#[derive(Default)]
pub struct ExtensionCounter {
    /// The slots of sequence extensions, followed by those of itemset extensions. All are zero
    /// between uses.
    slots: Vec<CounterSlot>,
    code_count: usize,
    /// The first `seen_count` elements are the extensions counted, in order of first occurrence.
    seen_extensions: Vec<SequenceExtension>,
    seen_count: usize,
}

impl ExtensionCounter {
    pub fn new(
        code_count: usize,
        has_itemset_extensions: bool,
        reservation: &mut MemoryReservation,
    ) -> SearchResult<Self> {
        let mut counter = Self { code_count, ..Self::default() };
        let slot_count = code_count << usize::from(has_itemset_extensions);
        try_ensure_len(&mut counter.slots, slot_count, reservation)?;
        try_ensure_len(&mut counter.seen_extensions, slot_count + 1, reservation)?;
        Ok(counter)
    }

    /// Returns the slots of one kind of extension, indexed by code.
    #[inline(always)]
    pub fn get_slots_mut(&mut self, is_itemset_extension: bool) -> &mut [CounterSlot] {
        &mut self.slots[usize::from(is_itemset_extension) * self.code_count..]
    }

    #[inline(always)]
    pub fn get_slot_mut(&mut self, extension: SequenceExtension) -> &mut CounterSlot {
        &mut self.get_slots_mut(extension.is_itemset_extension())[extension.code() as usize]
    }

    /// Counts `codes`, which are part of `row`. All calls for one row must be consecutive.
    #[inline(always)]
    pub fn count_codes(
        &mut self,
        codes: &[Code],
        is_itemset_extension: bool,
        row: u32,
        weight: u64,
    ) {
        self.add_counts(codes, is_itemset_extension, row + 1, |row_stamp| {
            weight * u64::from(row_stamp != row + 1)
        });
    }

    /// Counts `codes`, which are part of each of `rows`. Neither end of `rows` may be less than in
    /// the previous call. `sum_weights` returns the total weight of a range of rows.
    #[inline(always)]
    pub fn count_shared_codes(
        &mut self,
        codes: &[Code],
        is_itemset_extension: bool,
        rows: Range<u32>,
        sum_weights: impl Fn(Range<u32>) -> u64,
    ) {
        self.add_counts(codes, is_itemset_extension, rows.end, |row_stamp| {
            sum_weights(rows.start.max(row_stamp)..rows.end)
        });
    }

    /// Sets the stamp of each of `codes` to `row_stamp`. `get_uncounted_weight` returns the weight
    /// to add to a slot, given its previous stamp.
    #[inline(always)]
    fn add_counts(
        &mut self,
        codes: &[Code],
        is_itemset_extension: bool,
        row_stamp: u32,
        get_uncounted_weight: impl Fn(u32) -> u64,
    ) {
        let slots = &mut self.slots[usize::from(is_itemset_extension) * self.code_count..];
        let seen_extensions = self.seen_extensions.as_mut_slice();
        let mut seen_count = self.seen_count;
        // Branch-free, because whether an extension is new is unpredictable.
        for &code in codes {
            let slot = &mut slots[code as usize];
            seen_extensions[seen_count] = SequenceExtension::new(code, is_itemset_extension);
            seen_count += usize::from(slot.occurrence_count == 0);
            slot.count += get_uncounted_weight(slot.row_stamp);
            slot.row_stamp = row_stamp;
            slot.occurrence_count += 1;
        }
        self.seen_count = seen_count;
    }

    /// Returns the number of distinct extensions counted since the last `drain`.
    pub fn seen_count(&self) -> usize {
        self.seen_count
    }

    /// Calls `visit` for each extension counted, and resets the counter.
    #[inline(always)]
    pub fn drain(&mut self, mut visit: impl FnMut(SequenceExtension, CounterSlot)) {
        for index in 0..std::mem::take(&mut self.seen_count) {
            let extension = self.seen_extensions[index];
            visit(extension, std::mem::take(self.get_slot_mut(extension)));
        }
    }
}
