//! Finds the occurrences of a known episode or sequential pattern.
//!
//! The matcher joins the occurrence lists of the pattern's events from the last to the first. Among
//! the occurrences of a suffix, a later start never has an earlier end, so an event is joined only
//! with the first occurrence that satisfies `min_gap`. Each join skips by exponential search, so a
//! pattern with one rare event is cheap however frequent its other events are.

use super::EventStream;
use super::stream::skip_while;
use crate::Item;
use crate::matching::EpisodeOccurrence;
use crate::search::{MemoryReservation, QueryContext, SearchContext, SearchResult};
use crate::sequence::buffer::try_reserve;
use crate::sequence::prefix::Code;

/// The reusable memory of [`EventStream::find_occurrences`].
pub struct OccurrenceBuffer {
    occurrences: Vec<EpisodeOccurrence>,
    next_occurrences: Vec<EpisodeOccurrence>,
    reservation: MemoryReservation,
}

impl OccurrenceBuffer {
    pub fn new(query_context: &QueryContext) -> Self {
        let reservation = query_context.new_reservation();
        Self { occurrences: Vec::new(), next_occurrences: Vec::new(), reservation }
    }
}

/// One event of a pattern.
struct PatternEvent<'a> {
    codes: Vec<Code>,
    /// The events of the stream that contain the rarest of `codes`.
    candidates: &'a [u32],
}

impl EventStream<'_> {
    /// Returns one occurrence for each event at which a match of `pattern` starts, in ascending
    /// order. Sequences of weight 0 have no occurrences.
    ///
    /// # Errors
    ///
    /// Returns an error if the search is cancelled or the memory pool rejects the result.
    pub fn find_occurrences<'b>(
        &self,
        pattern: &[&[Item]],
        buffer: &'b mut OccurrenceBuffer,
        search: &SearchContext,
    ) -> SearchResult<&'b [EpisodeOccurrence]> {
        let OccurrenceBuffer { occurrences, next_occurrences, reservation } = buffer;
        let events: Vec<_> = pattern.iter().map(|items| self.encode_event(items)).collect();
        let Some((last_event, earlier_events)) = events.split_last() else { return Ok(&[]) };

        // Every match ends within the span of a candidate of its rarest event.
        let anchors = events.iter().map(|event| event.candidates).min_by_key(|list| list.len());
        let mut candidates = last_event.candidates;
        occurrences.clear();
        try_reserve(occurrences, candidates.len(), reservation)?;
        for &anchor in anchors.unwrap_or_default() {
            candidates = skip_while(candidates, |&event| event < anchor);
            while let [event, remaining @ ..] = candidates
                && *event < self.span_ends[anchor as usize]
            {
                if self.matches_event(*event, last_event) {
                    occurrences.push(EpisodeOccurrence { start_event: *event, end_event: *event });
                }
                candidates = remaining;
            }
        }

        for event in earlier_events.iter().rev() {
            search.check_cancelled()?;
            next_occurrences.clear();
            try_reserve(next_occurrences, event.candidates.len(), reservation)?;
            self.prepend_event(event, occurrences, next_occurrences);
            std::mem::swap(occurrences, next_occurrences);
        }
        search.check_cancelled()?;
        Ok(occurrences)
    }

    /// Returns the head frequency of the pattern that has these `occurrences`.
    pub fn sum_occurrence_weights(&self, occurrences: &[EpisodeOccurrence]) -> u64 {
        occurrences.iter().map(|occurrence| self.get_weight(occurrence.start_event)).sum()
    }

    /// Returns the total weight of the events that an event with all of `items` follows within
    /// `max_span`. The bounds on gaps do not apply.
    pub fn count_preceding_events(&self, items: &[Item]) -> u64 {
        let pattern_event = self.encode_event(items);
        let mut count = 0;
        let mut first_uncounted = 0;
        for &event in pattern_event.candidates {
            if self.matches_event(event, &pattern_event) {
                let span_ends = &self.span_ends[first_uncounted..event as usize];
                let event_count = span_ends.len() - span_ends.partition_point(|&end| end <= event);
                count += event_count as u64 * self.get_weight(event);
                first_uncounted = event as usize;
            }
        }
        count
    }

    /// Appends to `output` the occurrences of `pattern_event` followed by a suffix, whose
    /// occurrences are `suffixes`.
    fn prepend_event(
        &self,
        pattern_event: &PatternEvent,
        mut suffixes: &[EpisodeOccurrence],
        output: &mut Vec<EpisodeOccurrence>,
    ) {
        let mut candidates = pattern_event.candidates;
        while let [start_event, remaining @ ..] = candidates {
            let gap_start = self.get_gap_start(*start_event);
            suffixes = skip_while(suffixes, |suffix| suffix.start_event < gap_start);
            let Some(suffix) = suffixes.first() else { return };
            let is_too_early = |&event: &u32| {
                self.span_ends[event as usize] <= suffix.end_event
                    || self.get_gap_end(event) <= suffix.start_event
            };
            if is_too_early(start_event) {
                candidates = skip_while(remaining, is_too_early);
                continue;
            }
            if self.matches_event(*start_event, pattern_event) {
                output.push(EpisodeOccurrence { start_event: *start_event, ..*suffix });
            }
            candidates = remaining;
        }
    }

    /// Encodes `items`. The result has no candidates if the stream lacks one of them.
    fn encode_event(&self, items: &[Item]) -> PatternEvent<'_> {
        let find_code = |item| self.items.binary_search(item).ok().map(|code| code as Code);
        let codes: Vec<_> = items.iter().map(find_code).collect::<Option<_>>().unwrap_or_default();
        let lists = codes.iter().map(|&code| &self.occurrences[code as usize]);
        let candidates = lists.min_by_key(|events| events.len()).unwrap_or_default();
        PatternEvent { codes, candidates }
    }

    /// Returns whether `event`, a candidate of `pattern_event`, contains all of its codes.
    #[inline(always)]
    fn matches_event(&self, event: u32, pattern_event: &PatternEvent) -> bool {
        let contains_code = |code| self.get_event_codes(event).binary_search(code).is_ok();
        pattern_event.codes.len() == 1 || pattern_event.codes.iter().all(contains_code)
    }
}
