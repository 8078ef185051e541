//! The interface of a matcher that locates each occurrence of a pattern within a sequence.

use crate::constraint::PatternPart;
use crate::search::{SearchContext, SearchResult};

/// The matches of a pattern that start at one event. The events of all sequences of a group are
/// numbered consecutively.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpisodeOccurrence {
    pub start_event: u32,
    /// The earliest event at which one of the matches ends.
    pub end_event: u32,
}

/// A callback that receives the row of each pattern in turn, and its occurrences.
pub type OccurrenceVisitor<'a> = &'a mut dyn FnMut(u32, &[EpisodeOccurrence]) -> SearchResult;

/// Finds the occurrences of known patterns in the sequences of one group.
pub trait OccurrenceMatcher {
    /// The number of events in all sequences.
    fn event_count(&self) -> usize;

    /// The index of the sequence that contains `occurrence`.
    fn find_sequence(&self, occurrence: &EpisodeOccurrence) -> usize;

    /// Calls `visit` with each of `rows`, in order, and the occurrences of its `part`.
    fn find_occurrences(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        visit: OccurrenceVisitor,
    ) -> SearchResult;
}
