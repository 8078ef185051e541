//! Builds the [`SequenceDatabase`] of a search from its input.

use super::dense_item_ids::DenseItemIds;
use std::ops::Range;

use super::buffer::{try_ensure_len, try_reserve};
use super::database::{GapRanges, PADDING, SequenceDatabase};
use super::extension_counter::{CounterSlot, ExtensionCounter};
use super::input_filter::InputFilter;
use super::prefix::{Code, SequenceExtension};
use super::{EventTimes, GapConstraints, Sequences};
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchContext, SearchError, SearchMetrics, SearchResult};

/// The code of an item that is not loaded into the database.
const DROPPED_CODE: Code = Code::MAX;

/// Up to this many distinct items, infrequent items are kept if that permits `GapRanges::Uniform`.
const MAX_UNIFORM_ITEM_COUNT: usize = 256;

/// `RowOrder::ShortestFirst` treats all sequences of at least this length as equally long.
const MAX_SORTED_LENGTH: usize = 256;

/// The order of the database rows.
#[derive(Clone, Copy, PartialEq)]
pub enum RowOrder {
    /// The order of the input sequences.
    Input,
    /// Ascending length. Short rows have the fewest insertion candidates, so a closure check that
    /// reads them first terminates earlier.
    ShortestFirst,
}

/// The counts of one distinct input item.
struct ItemStatistics {
    dense_id: u32,
    /// Total weight of the sequences that contain the item.
    count: u64,
    occurrence_count: u32,
}

/// Encodes `input`. Keeps the items whose count is at least `min_count`, and only the items and
/// sequences that pass `input_filter`.
pub fn load_database(
    input: &Sequences,
    gap_constraints: GapConstraints,
    min_count: u64,
    input_filter: InputFilter,
    row_order: RowOrder,
    search: &SearchContext,
) -> SearchResult<SequenceDatabase> {
    const MAX_ITEM_COUNT: usize = SequenceExtension::CODE_LIMIT - PADDING;
    if input.items.len() > MAX_ITEM_COUNT {
        return Err(SearchError::limit_exceeded(format!(
            "one group of sequences has {} items, but the maximum is {MAX_ITEM_COUNT}",
            input.items.len()
        )));
    }
    let mut scratch_reservation = search.query_context.new_reservation();
    let mut metrics = SearchMetrics::default();
    let dense_item_ids = DenseItemIds::from_items(&input.items, &mut scratch_reservation)?;
    let dense_ids = dense_item_ids.get_dense_ids(&input.items);

    // Select the sequences, and count their items.
    let mut counter = ExtensionCounter::new(dense_item_ids.len, false, &mut scratch_reservation)?;
    let mut sequences = Vec::new();
    try_reserve(&mut sequences, input.len(), &mut scratch_reservation)?;
    for sequence in (0..input.len()).filter(|&sequence| input.get_weight(sequence) > 0) {
        search.check_cancelled()?;
        let item_range = input.get_sequence_item_range(sequence);
        if input_filter.keeps_sequence(&input.items[item_range.clone()]) {
            counter.count_codes(
                &dense_ids[item_range],
                false,
                sequence as u32,
                input.get_weight(sequence),
            );
            sequences.push(sequence as u32);
        } else {
            metrics.rows_pruned += 1;
        }
    }
    if row_order == RowOrder::ShortestFirst {
        scratch_reservation.try_grow(size_of_val(sequences.as_slice()))?;
        sequences = sort_by_length(input, &sequences);
    }

    // Select the items.
    let can_use_uniform_gaps = input.event_offsets.is_none()
        && matches!(input.times, EventTimes::Positions)
        && !gap_constraints.allows_unbounded_gaps()
        && gap_constraints.max_span.is_none()
        && counter.seen_count() <= MAX_UNIFORM_ITEM_COUNT;
    let mut frequent_items = Vec::new();
    let distinct_item_count = counter.seen_count();
    scratch_reservation
        .try_grow(distinct_item_count * (size_of::<ItemStatistics>() + size_of::<Item>()))?;
    counter.drain(|extension, CounterSlot { count, occurrence_count, .. }| {
        if count >= min_count || can_use_uniform_gaps {
            frequent_items.push(ItemStatistics {
                dense_id: extension.code(),
                count,
                occurrence_count,
            });
        }
    });
    frequent_items.sort_unstable_by_key(|statistics| statistics.dense_id);
    let items: Vec<Item> = frequent_items
        .iter()
        .map(|statistics| dense_item_ids.get_item(statistics.dense_id))
        .collect();
    let keeps_item = input_filter.create_item_predicate(&items);

    // Assign codes in item order.
    let mut database =
        SequenceDatabase::new(gap_constraints, search.query_context.try_reserve(16 * items.len())?);
    scratch_reservation.try_grow(dense_item_ids.len * size_of::<Code>())?;
    let mut code_by_dense_id = vec![DROPPED_CODE; dense_item_ids.len];
    let mut position_count = 0;
    for (&ItemStatistics { dense_id, count, occurrence_count }, &item) in
        frequent_items.iter().zip(&items)
    {
        if keeps_item(item) {
            code_by_dense_id[dense_id as usize] = database.items.len() as Code;
            database.items.push(item);
            database.counts.push(count);
            database.position_counts.push(occurrence_count);
            position_count += occurrence_count as usize;
        } else {
            metrics.items_pruned += 1;
        }
    }
    search.query_context.add_metrics(metrics);

    // Encode the sequences.
    if can_use_uniform_gaps && database.items.len() == distinct_item_count {
        database.gap_ranges = GapRanges::Uniform(compute_uniform_distances(gap_constraints));
    } else if !gap_constraints.is_unconstrained() {
        database.reservation.try_grow(position_count * size_of::<Range<u32>>())?;
        database.gap_ranges = GapRanges::PerPosition(Vec::with_capacity(position_count));
    }
    database.allocate_buffers(input, sequences.len(), position_count)?;
    let mut loader = DatabaseLoader {
        input,
        dense_ids,
        code_by_dense_id,
        database,
        position_count: 0,
        event_starts: Vec::new(),
        scratch_reservation,
    };
    for sequence in sequences {
        search.check_cancelled()?;
        loader.add_sequence(sequence as usize)?;
    }
    Ok(loader.finish())
}

/// Sorts the indices in `sequences` by ascending item count, with a stable counting sort.
fn sort_by_length(input: &Sequences, sequences: &[u32]) -> Vec<u32> {
    let keyed_sequences = sequences.iter().map(|&sequence| {
        let length = input.get_sequence_item_range(sequence as usize).len();
        (length.min(MAX_SORTED_LENGTH), sequence)
    });
    FlatLists::from_pairs(MAX_SORTED_LENGTH + 1, keyed_sequences).values
}

/// Returns the distances between positions that `gap_constraints` allow, if each position is one
/// event and one unit of time.
fn compute_uniform_distances(gap_constraints: GapConstraints) -> Range<usize> {
    let GapConstraints { min_gap, max_gap, is_contiguous, .. } = gap_constraints;
    let clamp_distance = |gap: u64| gap.min(SequenceExtension::CODE_LIMIT as u64 - 1) as usize;
    let min_distance = min_gap.unwrap_or(1).max(1);
    let max_distance = max_gap.unwrap_or(1).min(if is_contiguous { 1 } else { u64::MAX });
    clamp_distance(min_distance)..clamp_distance(max_distance) + 1
}

impl SequenceDatabase {
    fn new(gap_constraints: GapConstraints, reservation: MemoryReservation) -> Self {
        Self {
            items: Vec::new(),
            counts: Vec::new(),
            position_counts: Vec::new(),
            codes: Vec::new(),
            row_offsets: vec![0],
            sequence_indices: Vec::new(),
            weights: Vec::new(),
            max_weight: 1,
            event_ends: Vec::new(),
            gap_ranges: GapRanges::Unconstrained,
            span_ends: Vec::new(),
            gap_constraints,
            reservation,
        }
    }

    /// Allocates the buffers that `input` needs for `row_count` rows and `position_count`
    /// positions.
    fn allocate_buffers(
        &mut self,
        input: &Sequences,
        row_count: usize,
        position_count: usize,
    ) -> SearchResult {
        let reservation = &mut self.reservation;
        try_ensure_len(&mut self.codes, position_count + PADDING, reservation)?;
        try_reserve(&mut self.row_offsets, row_count, reservation)?;
        try_reserve(&mut self.sequence_indices, row_count, reservation)?;
        if input.weights.is_some() {
            try_reserve(&mut self.weights, row_count, reservation)?;
        }
        if input.event_offsets.is_some() {
            try_reserve(&mut self.event_ends, position_count, reservation)?;
        }
        if self.gap_constraints.max_span.is_some() {
            try_reserve(&mut self.span_ends, position_count, reservation)?;
        }
        Ok(())
    }
}

/// Appends input sequences to a database whose codes are assigned and whose buffers are allocated.
struct DatabaseLoader<'a> {
    input: &'a Sequences,
    dense_ids: &'a [u32],
    /// The code of each dense id, or `DROPPED_CODE`.
    code_by_dense_id: Vec<Code>,
    database: SequenceDatabase,
    /// Number of positions written so far.
    position_count: usize,
    /// Start position of each event of the current sequence, with a final end position.
    event_starts: Vec<u32>,
    scratch_reservation: MemoryReservation,
}

impl DatabaseLoader<'_> {
    /// Appends `sequence` as a row, unless all its items are dropped.
    fn add_sequence(&mut self, sequence: usize) -> SearchResult {
        let events = self.input.get_event_range(sequence);
        let start = self.position_count;
        if self.input.event_offsets.is_none()
            && !matches!(self.database.gap_ranges, GapRanges::PerPosition(_))
        {
            self.copy_codes(events);
        } else {
            self.event_starts.clear();
            try_reserve(&mut self.event_starts, events.len() + 1, &mut self.scratch_reservation)?;
            events.clone().for_each(|event| self.add_event(event));
            self.event_starts.push(self.position_count as u32);
            self.add_gap_ranges(events);
        }
        if self.position_count > start {
            self.database.row_offsets.push(self.position_count as u32);
            self.database.sequence_indices.push(sequence as u32);
            self.database
                .weights
                .extend(self.input.weights.as_ref().map(|weights| weights[sequence]));
        }
        Ok(())
    }

    /// Appends the codes of the input items in `item_range`, skipping dropped items without a
    /// branch.
    #[inline(always)]
    fn copy_codes(&mut self, item_range: Range<usize>) {
        let codes = self.database.codes.as_mut_slice();
        let mut position_count = self.position_count;
        for &dense_id in &self.dense_ids[item_range] {
            let code = self.code_by_dense_id[dense_id as usize];
            codes[position_count] = code;
            position_count += usize::from(code != DROPPED_CODE);
        }
        self.position_count = position_count;
    }

    /// Appends the codes of `event`, sorted and deduplicated.
    fn add_event(&mut self, event: usize) {
        let start = self.position_count;
        self.event_starts.push(start as u32);
        self.copy_codes(self.input.get_item_range(event..event + 1));
        if self.input.event_offsets.is_none() {
            return;
        }
        let codes = &mut self.database.codes[start..self.position_count];
        if !codes.is_sorted_by(|a, b| a < b) {
            codes.sort_unstable();
            let mut last_distinct_index = 0;
            for index in 1..codes.len() {
                last_distinct_index += usize::from(codes[index] != codes[last_distinct_index]);
                codes[last_distinct_index] = codes[index];
            }
            self.position_count = start + last_distinct_index + 1;
        }
        self.database.event_ends.resize(self.position_count, self.position_count as u32);
    }

    /// Appends the gap ranges and span ends of one sequence. Times are measured on the input
    /// events, so events whose items were dropped still count toward gaps.
    fn add_gap_ranges(&mut self, events: Range<usize>) {
        let GapRanges::PerPosition(gap_ranges) = &mut self.database.gap_ranges else { return };
        let GapConstraints { min_gap, max_gap, max_span, is_contiguous } =
            self.database.gap_constraints;
        let get_event_start = |event: usize| self.event_starts[event - events.start];
        let mut min_gap_cursor = 0;
        let mut max_gap_cursor = 0;
        let mut span_cursor = 0;
        for event in events.clone() {
            // Advances `cursor` to the first later event more than `max_elapsed` after `event`.
            let advance_cursor = |cursor: &mut usize, max_elapsed: u64| {
                *cursor = (*cursor).max(event + 1);
                while *cursor < events.end
                    && self.input.get_elapsed_time(event, *cursor) <= max_elapsed
                {
                    *cursor += 1;
                }
                *cursor
            };
            let first_event =
                advance_cursor(&mut min_gap_cursor, min_gap.unwrap_or(0).saturating_sub(1));
            let end_event = advance_cursor(&mut max_gap_cursor, max_gap.unwrap_or(u64::MAX));
            let end_event = if is_contiguous { end_event.min(event + 2) } else { end_event };
            let event_end = get_event_start(event + 1) as usize;
            gap_ranges.resize(event_end, get_event_start(first_event)..get_event_start(end_event));
            if let Some(span) = max_span {
                let span_end = get_event_start(advance_cursor(&mut span_cursor, span));
                self.database.span_ends.resize(event_end, span_end);
            }
        }
    }

    /// Returns the database, without `event_ends` if every event has a single item.
    fn finish(mut self) -> SequenceDatabase {
        if self.database.event_ends.iter().zip(1..).all(|(&end, next)| end == next) {
            self.database.event_ends = Vec::new();
        }
        self.database.max_weight = self.database.weights.iter().copied().fold(1, u64::max);
        self.database
    }
}
