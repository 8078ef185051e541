//! Matches known episodes and episode rules in event streams. The head frequency counts events, so
//! the tidset of an episode is the set of events at which one of its occurrences starts.

use hashbrown::HashMap;

use super::{EventStream, OccurrenceBuffer};
use crate::constraint::PatternPart;
use crate::matching::{
    EpisodeOccurrence, OccurrenceMatcher, OccurrenceVisitor, PatternMatcher, TidsetVisitor,
    push_transaction,
};
use crate::search::{QueryContext, SearchContext, SearchResult};
use crate::sequence::{GapConstraints, KnownSequences, Sequences};

/// Finds the occurrences of [`KnownSequences`] in the sequences of one group.
pub struct EpisodeMatcher<'a> {
    patterns: &'a KnownSequences,
    input: &'a Sequences,
    stream: EventStream<'a>,
}

impl<'a> EpisodeMatcher<'a> {
    /// Indexes the events of `input`.
    ///
    /// # Errors
    ///
    /// Returns an error if the query is cancelled or the memory pool rejects the index.
    pub fn try_new(
        patterns: &'a KnownSequences,
        input: &'a Sequences,
        gap_constraints: GapConstraints,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let stream = EventStream::try_new(input, gap_constraints, query_context)?;
        Ok(Self { patterns, input, stream })
    }

    /// Calls `visit` with the set of the values of `get_member` for the occurrences of each
    /// pattern.
    fn map_occurrences_to_tidsets(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        get_member: impl Fn(&EpisodeOccurrence) -> usize,
        visit: TidsetVisitor,
    ) -> SearchResult {
        let mut tidset = Vec::new();
        self.find_occurrences(rows, part, search, &mut |_, occurrences| {
            tidset.clear();
            for occurrence in occurrences {
                push_transaction(&mut tidset, get_member(occurrence));
            }
            visit(&tidset)
        })
    }
}

impl OccurrenceMatcher for EpisodeMatcher<'_> {
    fn event_count(&self) -> usize {
        self.input.offsets[self.input.len()] as usize
    }

    fn find_sequence(&self, occurrence: &EpisodeOccurrence) -> usize {
        self.input.find_sequence(occurrence.start_event)
    }

    fn find_occurrences(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        visit: OccurrenceVisitor,
    ) -> SearchResult {
        let mut buffer = OccurrenceBuffer::new(search.query_context);
        rows.iter().try_for_each(|&row| {
            let pattern = self.patterns.get_part_events(row as usize, part);
            visit(row, self.stream.find_occurrences(&pattern, &mut buffer, search)?)
        })
    }
}

impl PatternMatcher for EpisodeMatcher<'_> {
    fn find_tidsets(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        let get_head = |occurrence: &EpisodeOccurrence| occurrence.start_event as usize;
        self.map_occurrences_to_tidsets(rows, part, search, get_head, visit)
    }

    fn weights(&self) -> Option<&[u64]> {
        self.stream.event_weights()
    }

    fn find_containing_transactions(
        &self,
        rows: &[u32],
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        let find_sequence = |occurrence: &EpisodeOccurrence| self.find_sequence(occurrence);
        self.map_occurrences_to_tidsets(rows, PatternPart::Whole, search, find_sequence, visit)
    }

    /// The count of a consequent is the number of events that it follows within the span.
    fn count_patterns(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
    ) -> SearchResult<Vec<u64>> {
        let mut counts = Vec::with_capacity(rows.len());
        match &self.patterns.consequents {
            Some(consequents) if part == PatternPart::Consequent => {
                // Many rules share a consequent.
                let mut cache = HashMap::new();
                for consequent in rows.iter().map(|&row| &consequents[row as usize]) {
                    search.check_cancelled()?;
                    let count_preceding = || self.stream.count_preceding_events(consequent);
                    counts.push(*cache.entry(consequent).or_insert_with(count_preceding));
                }
            }
            _ => self.find_occurrences(rows, part, search, &mut |_, occurrences| {
                counts.push(self.stream.sum_occurrence_weights(occurrences));
                Ok(())
            })?,
        }
        Ok(counts)
    }

    fn as_occurrence_matcher(&self) -> Option<&dyn OccurrenceMatcher> {
        Some(self)
    }
}
