//! The sequence database that all algorithms read. It contains only the items that the loader
//! selects, and represents time constraints as position ranges.

use std::ops::Range;

use super::GapConstraints;
use super::prefix::Code;
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchResult};

/// Number of elements after the last position that SIMD loads may read.
pub const PADDING: usize = 64;

/// Number of occurrences whose windows are prefetched together.
const PREFETCH_BATCH_SIZE: usize = 64;

const CODES_PER_CACHE_LINE: usize = 64 / size_of::<Code>();

/// The encoded input, with one row for each sequence that contains a frequent item. A position is
/// an index into `codes`.
pub struct SequenceDatabase {
    /// The item of each code.
    pub items: Vec<Item>,
    /// The support count of each code.
    pub counts: Vec<u64>,
    /// An upper bound on the number of positions of each code.
    pub position_counts: Vec<u32>,
    /// The codes of all rows, concatenated. Codes ascend within an event.
    pub codes: Vec<Code>,
    /// Start position of each row, with a final end position.
    pub row_offsets: Vec<u32>,
    /// Index of the input sequence of each row.
    pub sequence_indices: Vec<u32>,
    /// Weight of each row. Empty if all weights are 1.
    pub weights: Vec<u64>,
    /// The greatest weight of a row, and at least 1.
    pub max_weight: u64,
    /// For each position, the end position of its event. Empty if no event has more than one item.
    pub event_ends: Vec<u32>,
    pub gap_ranges: GapRanges,
    /// For each position, the exclusive end of a match that starts there. Empty without `max_span`.
    pub span_ends: Vec<u32>,
    pub gap_constraints: GapConstraints,
    pub reservation: MemoryReservation,
}

/// For each position, the positions that a sequence extension may use under the gap constraints.
pub enum GapRanges {
    /// All later events of the row.
    Unconstrained,
    /// The positions of the row whose distance is in this range. Typical of text input, and needs
    /// no memory access per position. Implies single-item events and no `max_span`.
    Uniform(Range<usize>),
    /// An explicit range for each position.
    PerPosition(Vec<Range<u32>>),
}

/// The location of a match of a pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Occurrence {
    pub row: u32,
    /// The position of the pattern's last item.
    pub position: u32,
    /// The position of the pattern's first item. Of all matches that end at `position`, this is the
    /// latest start, which is the least restrictive under `max_span`.
    pub start: u32,
}

/// A range of positions whose items extend a match.
pub struct ExtensionWindow {
    pub row: u32,
    pub positions: Range<usize>,
    /// Whether the positions are in the last event of the match.
    pub is_itemset_extension: bool,
    /// The position of the first item of the match, or `u32::MAX` for the empty prefix.
    pub start: u32,
}

impl ExtensionWindow {
    /// Returns the occurrence that extends the match to `position`, which must be in the window.
    #[inline(always)]
    pub fn create_occurrence(&self, position: usize) -> Occurrence {
        let position = position as u32;
        Occurrence { row: self.row, position, start: self.start.min(position) }
    }
}

/// The occurrences of a prefix, sorted by position, or `None` for the empty prefix.
pub type PrefixOccurrences<'a> = Option<&'a [Occurrence]>;

impl SequenceDatabase {
    pub fn row_count(&self) -> u32 {
        self.sequence_indices.len() as u32
    }

    #[inline(always)]
    pub fn get_row_range(&self, row: u32) -> Range<usize> {
        self.row_offsets[row as usize] as usize..self.row_offsets[row as usize + 1] as usize
    }

    /// Returns the number of positions of `row`.
    #[inline(always)]
    pub fn get_row_length(&self, row: u32) -> usize {
        self.get_row_range(row).len()
    }

    #[inline(always)]
    pub fn get_weight(&self, row: u32) -> u64 {
        self.weights.get(row as usize).copied().unwrap_or(1)
    }

    #[inline(always)]
    pub fn has_multi_item_events(&self) -> bool {
        !self.event_ends.is_empty()
    }

    /// Returns whether the first match in a row permits every extension that a later match permits.
    pub fn is_first_match_sufficient(&self) -> bool {
        self.gap_constraints.is_unconstrained() && !self.has_multi_item_events()
    }

    /// Returns the exclusive end of the event that contains `position`.
    #[inline(always)]
    pub fn get_event_end(&self, position: usize) -> usize {
        self.event_ends.get(position).map_or(position + 1, |&end| end as usize)
    }

    /// Returns the positions of the event that contains `position`.
    #[inline(always)]
    pub fn get_event_range(&self, position: usize) -> Range<usize> {
        let Some(&end) = self.event_ends.get(position) else { return position..position + 1 };
        let preceding = self.event_ends[..position].iter().rev().take_while(|&&other| other == end);
        position - preceding.count()..end as usize
    }

    /// Returns the positions that may follow `position` under the gap constraints. Ignores
    /// `max_span`.
    #[inline(always)]
    pub fn get_gap_range(&self, row: u32, position: usize) -> Range<usize> {
        match &self.gap_ranges {
            GapRanges::Unconstrained => self.get_event_end(position)..self.get_row_range(row).end,
            GapRanges::Uniform(distances) => {
                let end = self.get_row_range(row).end;
                end.min(position + distances.start)..end.min(position + distances.end)
            }
            GapRanges::PerPosition(ranges) => {
                ranges[position].start as usize..ranges[position].end as usize
            }
        }
    }

    /// Returns whether the event that contains `position` has all the ascending `codes` at or after
    /// `position`.
    #[inline(always)]
    pub fn event_contains(&self, position: usize, mut codes: impl Iterator<Item = Code>) -> bool {
        let mut remaining_codes = self.codes[position..self.get_event_end(position)].iter();
        codes.all(|code| remaining_codes.find(|&&other| other >= code) == Some(&code))
    }

    /// Builds the list of occurrences of each code.
    pub fn build_occurrence_index(
        &self,
        reservation: &mut MemoryReservation,
    ) -> SearchResult<FlatLists<Occurrence>> {
        reservation.try_grow(self.codes.len() * size_of::<Occurrence>())?;
        let occurrences = (0..self.row_count()).flat_map(|row| {
            let create_occurrence =
                move |position| self.get_row_window(row).create_occurrence(position);
            self.get_row_range(row)
                .map(move |position| (self.codes[position] as usize, create_occurrence(position)))
        });
        Ok(FlatLists::from_pairs(self.items.len(), occurrences))
    }

    /// Returns the window that extends the empty prefix in `row`.
    #[inline(always)]
    pub fn get_row_window(&self, row: u32) -> ExtensionWindow {
        ExtensionWindow {
            row,
            positions: self.get_row_range(row),
            is_itemset_extension: false,
            start: u32::MAX,
        }
    }

    /// If `index` starts a batch of `occurrences`, loads the data that follows the batch into the
    /// CPU cache. The addresses are scattered, so the loop does no other work, which lets the cache
    /// misses overlap.
    #[inline(always)]
    fn prefetch_windows(&self, occurrences: &[Occurrence], index: usize) {
        if !index.is_multiple_of(PREFETCH_BATCH_SIZE) {
            return;
        }
        let mut checksum = 0;
        for &Occurrence { row, position, .. } in
            occurrences[index..].iter().take(PREFETCH_BATCH_SIZE)
        {
            let position = position as usize;
            checksum ^= self.codes[position + 1] ^ self.get_event_end(position) as u32;
            let window_end = self.get_gap_range(row, position).end;
            checksum ^= window_end as u32;
            if matches!(self.gap_ranges, GapRanges::Unconstrained) {
                // The hardware prefetcher takes over only after the first few cache lines.
                for line in 1..=2 {
                    let position = window_end.min(position + line * CODES_PER_CACHE_LINE);
                    checksum ^= self.codes[position] ^ self.get_event_end(position) as u32;
                }
            }
        }
        std::hint::black_box(checksum);
    }

    /// Calls `visit` with the windows that extend `prefix_occurrences`, in ascending order. Each
    /// position is visited at most once as an itemset extension and once as a sequence extension.
    #[inline(always)]
    pub fn for_each_window<E>(
        &self,
        prefix_occurrences: PrefixOccurrences,
        mut visit: impl FnMut(ExtensionWindow) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(occurrences) = prefix_occurrences else {
            return (0..self.row_count()).try_for_each(|row| visit(self.get_row_window(row)));
        };
        if !matches!(self.gap_ranges, GapRanges::Unconstrained) {
            return self.for_each_constrained_window(occurrences, visit);
        }
        for (index, &Occurrence { row, position, start }) in occurrences.iter().enumerate() {
            self.prefetch_windows(occurrences, index);
            let event_end = self.get_event_end(position as usize);
            if self.has_multi_item_events() {
                let positions = position as usize + 1..event_end;
                visit(ExtensionWindow { row, positions, is_itemset_extension: true, start })?;
            }
            // The window of a row's first occurrence covers the windows of the others.
            if index == 0 || occurrences[index - 1].row != row {
                let positions = event_end..self.get_row_range(row).end;
                visit(ExtensionWindow { row, positions, is_itemset_extension: false, start })?;
            }
        }
        Ok(())
    }

    /// Implements [`Self::for_each_window`] for a database with gap or span constraints.
    ///
    /// Gap ranges, starts and span ends all increase with the position. From its start onward, the
    /// window of an occurrence therefore covers the previous window, which ends there.
    #[inline(always)]
    pub fn for_each_constrained_window<E>(
        &self,
        occurrences: &[Occurrence],
        mut visit: impl FnMut(ExtensionWindow) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.gap_ranges {
            GapRanges::Unconstrained => {}
            &GapRanges::Uniform(Range { start: min_distance, end: distance_limit }) => {
                let row_ends = &self.row_offsets[1..];
                for (index, &Occurrence { row, position, start }) in occurrences.iter().enumerate()
                {
                    self.prefetch_windows(occurrences, index);
                    let next_position =
                        occurrences.get(index + 1).map_or(u32::MAX, |next| next.position);
                    let end = (position as usize + distance_limit)
                        .min((next_position as usize).saturating_add(min_distance))
                        .min(row_ends[row as usize] as usize);
                    let positions = end.min(position as usize + min_distance)..end;
                    visit(ExtensionWindow { row, positions, is_itemset_extension: false, start })?;
                }
            }
            GapRanges::PerPosition(ranges) => {
                for (index, &Occurrence { row, position, start }) in occurrences.iter().enumerate()
                {
                    self.prefetch_windows(occurrences, index);
                    let position = position as usize;
                    if self.has_multi_item_events() {
                        let positions = position + 1..self.get_event_end(position);
                        visit(ExtensionWindow {
                            row,
                            positions,
                            is_itemset_extension: true,
                            start,
                        })?;
                    }
                    let next_window_start = occurrences
                        .get(index + 1)
                        .map_or(u32::MAX, |next| ranges[next.position as usize].start);
                    let span_end = self.span_ends.get(start as usize).copied().unwrap_or(u32::MAX);
                    let range = &ranges[position];
                    let end = range.end.min(next_window_start).min(span_end).max(range.start);
                    let positions = range.start as usize..end as usize;
                    visit(ExtensionWindow { row, positions, is_itemset_extension: false, start })?;
                }
            }
        }
        Ok(())
    }
}

/// Returns the distinct rows of `occurrences`, which must be sorted by row.
pub fn iter_distinct_rows(occurrences: &[Occurrence]) -> impl Iterator<Item = u32> {
    occurrences.chunk_by(|a, b| a.row == b.row).map(|same_row| same_row[0].row)
}
