//! The index of one group's events, which the search and the matcher share.

use std::borrow::Cow;
use std::ops::Range;

use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, QueryContext, SearchError, SearchResult};
use crate::sequence::dense_item_ids::DenseItemIds;
use crate::sequence::prefix::{Code, SequenceExtension};
use crate::sequence::{GapConstraints, Sequences};

/// The events of all sequences of a group, concatenated. No span crosses the end of a sequence.
///
/// A position is an index into `codes`. The span ends, gap starts and gap ends of successive events
/// never decrease.
pub struct EventStream<'a> {
    /// The item of each code, in ascending order.
    pub(super) items: Vec<Item>,
    /// The codes of all events, concatenated. They are distinct and ascending within an event.
    pub(super) codes: Cow<'a, [Code]>,
    /// Start position of each event, with a final end position. Empty if each event has one code.
    pub(super) event_offsets: Vec<u32>,
    pub(super) has_multi_item_events: bool,
    /// For each code, the events that contain it, except those of weight 0.
    pub(super) occurrences: FlatLists<u32>,
    /// For each event, the exclusive end of the events that a match with this head may use.
    pub(super) span_ends: Vec<u32>,
    /// For each event, the first event that satisfies `min_gap`. Empty without `min_gap`.
    gap_starts: Vec<u32>,
    /// For each event, the exclusive end of the events that may follow it in a match. Empty if gaps
    /// are unbounded.
    gap_ends: Vec<u32>,
    /// The weight of each event. `None` if all weights are 1.
    weights: Option<Vec<u64>>,
    pub(super) gap_constraints: GapConstraints,
    _reservation: MemoryReservation,
}

impl<'a> EventStream<'a> {
    /// Indexes `input`. Without `max_span`, a span extends to the end of its sequence.
    ///
    /// # Errors
    ///
    /// Returns an error if the query is cancelled, the memory pool rejects the index, or `input`
    /// has 2^31 items or more.
    pub fn try_new(
        input: &'a Sequences,
        mut gap_constraints: GapConstraints,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        const MAX_ITEM_COUNT: usize = SequenceExtension::CODE_LIMIT - 1;
        if input.items.len() > MAX_ITEM_COUNT {
            return Err(SearchError::limit_exceeded(format!(
                "one group of events has {} items, but the maximum is {MAX_ITEM_COUNT}",
                input.items.len()
            )));
        }
        let mut reservation = query_context.try_reserve(size_of::<Self>())?;
        let dense_item_ids = DenseItemIds::from_items(&input.items, &mut reservation)?;
        let code_count = dense_item_ids.len;
        reservation.try_grow((2 * code_count + input.items.len()) * size_of::<u32>())?;
        let items = (0..code_count as Code).map(|code| dense_item_ids.get_item(code)).collect();
        let mut codes = dense_item_ids.into_dense_ids(&input.items);
        let mut event_offsets = Vec::new();
        if let Some(input_offsets) = &input.event_offsets {
            reservation.try_grow(size_of_val(&codes[..]) + size_of_val(&input_offsets[..]))?;
            let events = sort_events(&codes, input_offsets, query_context)?;
            codes = events.values.into();
            event_offsets = events.offsets;
        }

        let mut compute_ends = |max_elapsed| {
            reservation.try_grow(input.event_count() * size_of::<u32>())?;
            compute_window_ends(input, max_elapsed, query_context)
        };
        // A `max_gap` that the span implies would only prevent the faster projections.
        gap_constraints
            .max_gap
            .take_if(|gap| gap_constraints.max_span.is_some_and(|span| span <= *gap));
        let GapConstraints { min_gap, max_gap, max_span, is_contiguous } = gap_constraints;
        let span_ends = compute_ends(max_span.unwrap_or(u64::MAX))?;
        let gap_starts = match min_gap {
            Some(min_gap @ 1..) => compute_ends(min_gap - 1)?,
            _ => Vec::new(),
        };
        let mut gap_ends = Vec::new();
        if !gap_constraints.allows_unbounded_gaps() {
            gap_ends = compute_ends(max_gap.unwrap_or(u64::MAX))?;
        }
        if is_contiguous {
            for (event, gap_end) in gap_ends.iter_mut().enumerate() {
                *gap_end = (*gap_end as usize).min(event + 2) as u32;
            }
        }

        let mut stream = Self {
            items,
            codes,
            has_multi_item_events: event_offsets.windows(2).any(|ends| ends[1] - ends[0] > 1),
            event_offsets,
            occurrences: FlatLists::default(),
            span_ends,
            gap_starts,
            gap_ends,
            weights: compute_event_weights(input, &mut reservation)?,
            gap_constraints,
            _reservation: reservation,
        };
        stream.occurrences = stream.build_occurrence_index();
        Ok(stream)
    }

    fn build_occurrence_index(&self) -> FlatLists<u32> {
        if self.event_offsets.is_empty() && self.weights.is_none() {
            let pairs =
                self.codes.iter().enumerate().map(|(event, &code)| (code as usize, event as u32));
            return FlatLists::from_pairs(self.items.len(), pairs);
        }
        let events = (0..self.span_ends.len() as u32).filter(|&event| self.get_weight(event) > 0);
        let pairs = events.flat_map(|event| {
            self.get_event_codes(event).iter().map(move |&code| (code as usize, event))
        });
        FlatLists::from_pairs(self.items.len(), pairs)
    }

    /// The weight of each event, or `None` if all weights are 1.
    pub fn event_weights(&self) -> Option<&[u64]> {
        self.weights.as_deref()
    }

    #[inline(always)]
    pub(super) fn get_weight(&self, event: u32) -> u64 {
        self.weights.as_ref().map_or(1, |weights| weights[event as usize])
    }

    /// Returns the total weight of the events that contain `code`.
    pub(super) fn count_code(&self, code: Code) -> u64 {
        let events = &self.occurrences[code as usize];
        match &self.weights {
            Some(weights) => events.iter().map(|&event| weights[event as usize]).sum(),
            None => events.len() as u64,
        }
    }

    /// Returns the positions of the codes of `events`.
    #[inline(always)]
    pub(super) fn get_positions(&self, events: Range<u32>) -> Range<usize> {
        if self.event_offsets.is_empty() {
            return events.start as usize..events.end as usize;
        }
        self.event_offsets[events.start as usize] as usize
            ..self.event_offsets[events.end as usize] as usize
    }

    #[inline(always)]
    pub(super) fn get_event_codes(&self, event: u32) -> &[Code] {
        &self.codes[self.get_positions(event..event + 1)]
    }

    /// Calls `visit` with the event and the code at each of `positions`, which start in or after
    /// `first_event`.
    #[inline(always)]
    pub(super) fn for_each_code(
        &self,
        first_event: u32,
        positions: Range<usize>,
        mut visit: impl FnMut(u32, Code),
    ) {
        let mut event = first_event;
        let codes = &self.codes[positions.clone()];
        if self.event_offsets.is_empty() {
            for &code in codes {
                visit(event, code);
                event += 1;
            }
            return;
        }
        for (position, &code) in positions.zip(codes) {
            while self.event_offsets[event as usize + 1] as usize <= position {
                event += 1;
            }
            visit(event, code);
        }
    }

    /// If `index` starts a batch of `windows`, loads the codes at their first events into the CPU
    /// cache. The addresses are scattered, so the loop does no other work, which lets the cache
    /// misses overlap.
    #[inline(always)]
    pub(super) fn prefetch_windows<T>(
        &self,
        index: usize,
        windows: &[T],
        get_event: impl Fn(&T) -> u32,
    ) {
        const BATCH_SIZE: usize = 64;
        const CODES_PER_CACHE_LINE: usize = 16;
        if index.is_multiple_of(BATCH_SIZE) {
            let mut checksum = 0;
            for event in windows[index..].iter().take(BATCH_SIZE).map(get_event) {
                let start = self.get_positions(event..event).start;
                let get_code = |position| self.codes.get(position).copied().unwrap_or(0);
                checksum ^= get_code(start) ^ get_code(start + CODES_PER_CACHE_LINE - 1);
            }
            std::hint::black_box(checksum);
        }
    }

    /// Returns the first event that may follow `event` in a match.
    #[inline(always)]
    pub(super) fn get_gap_start(&self, event: u32) -> u32 {
        self.gap_starts.get(event as usize).copied().unwrap_or(event + 1)
    }

    /// Returns the exclusive end of the events that may follow `event`. Ignores `max_span`.
    #[inline(always)]
    pub(super) fn get_gap_end(&self, event: u32) -> u32 {
        self.gap_ends.get(event as usize).copied().unwrap_or(u32::MAX)
    }

    /// Returns whether the span is the only bound on a match.
    pub(super) fn has_only_span(&self) -> bool {
        self.gap_starts.is_empty() && self.gap_ends.is_empty()
    }
}

/// Returns the distinct `codes` of each event in ascending order.
fn sort_events(
    codes: &[Code],
    event_offsets: &[u32],
    query_context: &QueryContext,
) -> SearchResult<FlatLists<Code>> {
    let mut events = FlatLists::with_capacity(event_offsets.len() - 1, codes.len());
    let mut event_codes = Vec::new();
    for bounds in event_offsets.windows(2) {
        query_context.check_cancelled()?;
        event_codes.extend_from_slice(&codes[bounds[0] as usize..bounds[1] as usize]);
        event_codes.sort_unstable();
        event_codes.dedup();
        events.push(event_codes.drain(..));
    }
    Ok(events)
}

/// Returns, for each event, the first event that is more than `max_elapsed` later, or else the end
/// of its sequence.
fn compute_window_ends(
    input: &Sequences,
    max_elapsed: u64,
    query_context: &QueryContext,
) -> SearchResult<Vec<u32>> {
    let mut window_ends = Vec::with_capacity(input.event_count());
    for sequence in 0..input.len() {
        query_context.check_cancelled()?;
        let events = input.get_event_range(sequence);
        let mut window_end = events.start;
        window_ends.extend(events.clone().map(|event| {
            while window_end < events.end
                && input.get_elapsed_time(event, window_end) <= max_elapsed
            {
                window_end += 1;
            }
            window_end as u32
        }));
    }
    Ok(window_ends)
}

/// Repeats the weight of each sequence for each of its events.
fn compute_event_weights(
    input: &Sequences,
    reservation: &mut MemoryReservation,
) -> SearchResult<Option<Vec<u64>>> {
    let Some(sequence_weights) = &input.weights else { return Ok(None) };
    reservation.try_grow(input.event_count() * size_of::<u64>())?;
    let mut weights = Vec::with_capacity(input.event_count());
    for (&end, &weight) in input.offsets[1..].iter().zip(sequence_weights) {
        weights.resize(end as usize, weight);
    }
    Ok(Some(weights))
}

/// Removes the elements that satisfy `predicate`, which must form a prefix of `values`. The time is
/// logarithmic in their number.
#[inline(always)]
pub(super) fn skip_while<T>(mut values: &[T], predicate: impl Fn(&T) -> bool) -> &[T] {
    let mut step = 1;
    while values.get(step - 1).is_some_and(&predicate) {
        values = &values[step..];
        step *= 2;
    }
    &values[values[..values.len().min(step - 1)].partition_point(predicate)..]
}
