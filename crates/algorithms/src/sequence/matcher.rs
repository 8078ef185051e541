//! Finds the sequences that contain known patterns. A tidset index selects the sequences that have
//! all items of a pattern, and each selected sequence is then matched event by event.

use std::ops::Range;

use super::{GapConstraints, Sequences};
use crate::Item;
use crate::constraint::PatternPart;
use crate::itemset::{Baskets, IntersectionCache, TidsetIndex};
use crate::matching::{PatternMatcher, TidsetVisitor, push_transaction};
use crate::primitives::FlatLists;
use crate::search::{QueryContext, SearchContext, SearchResult};

/// Sequential patterns or rules to match. Patterns and events are never empty.
#[derive(Debug)]
pub struct KnownSequences {
    /// The items of each event of all patterns or antecedents.
    pub events: FlatLists,
    /// The range of `events` of each pattern, or of each rule's antecedent.
    pub patterns: Vec<Range<usize>>,
    /// For rules, the items of each consequent, which is a single event.
    pub consequents: Option<FlatLists>,
}

impl KnownSequences {
    /// Returns the allocated size in bytes.
    pub fn memory_size(&self) -> usize {
        let consequents_size = self.consequents.as_ref().map_or(0, FlatLists::memory_size);
        self.events.memory_size() + size_of_val(&self.patterns[..]) + consequents_size
    }

    /// Returns the events of `part` of the pattern or rule with index `row`.
    pub fn get_part_events(&self, row: usize, part: PatternPart) -> Vec<&[Item]> {
        let antecedent_events =
            self.patterns[row].clone().filter(|_| part != PatternPart::Consequent);
        let consequents = self.consequents.as_ref().filter(|_| part != PatternPart::Antecedent);
        antecedent_events
            .map(|event| &self.events[event])
            .chain(consequents.map(|consequents| &consequents[row]))
            .collect()
    }
}

/// Matches [`KnownSequences`] in the sequences of one group.
pub struct SequenceMatcher<'a> {
    patterns: &'a KnownSequences,
    input: &'a Sequences,
    gap_constraints: GapConstraints,
    index: TidsetIndex,
}

/// A match of the first events of a pattern.
#[derive(Clone, Copy)]
struct PartialMatch {
    /// The latest first event of all matches that end at `last_event`.
    first_event: usize,
    last_event: usize,
}

/// Reusable buffers for the matches of a pattern's prefix, and of that prefix plus one event.
#[derive(Default)]
struct MatchBuffers {
    matches: Vec<PartialMatch>,
    next_matches: Vec<PartialMatch>,
}

impl<'a> SequenceMatcher<'a> {
    /// Indexes `input`, whose items must all be less than `code_count`.
    ///
    /// # Errors
    ///
    /// Returns an error if the query is cancelled or the memory pool rejects the index.
    pub fn try_new(
        patterns: &'a KnownSequences,
        input: &'a Sequences,
        code_count: usize,
        gap_constraints: GapConstraints,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let _reservation =
            query_context.try_reserve((input.items.len() + input.len()) * size_of::<Item>())?;
        let mut baskets = FlatLists::with_capacity(input.len(), input.items.len());
        let mut items = vec![];
        for sequence in 0..input.len() {
            query_context.check_cancelled()?;
            items.extend_from_slice(&input.items[input.get_sequence_item_range(sequence)]);
            items.sort_unstable();
            items.dedup();
            baskets.push(items.drain(..));
        }
        let index = TidsetIndex::new(Baskets::new(&baskets, None, code_count), 1, query_context)?;
        Ok(Self { patterns, input, gap_constraints, index })
    }

    fn event_contains(&self, event: usize, required_items: &[Item]) -> bool {
        let items = &self.input.items[self.input.get_item_range(event..event + 1)];
        required_items.iter().all(|item| items.contains(item))
    }

    /// Returns whether `sequence` has a match of `pattern` that satisfies the gap constraints.
    fn sequence_contains(
        &self,
        sequence: usize,
        pattern: &[&[Item]],
        buffers: &mut MatchBuffers,
    ) -> bool {
        let mut events = self.input.get_event_range(sequence);
        if self.gap_constraints.is_unconstrained() {
            return pattern.iter().all(|required_items| {
                events.any(|event| self.event_contains(event, required_items))
            });
        }

        let MatchBuffers { matches, next_matches } = buffers;
        let GapConstraints { min_gap, max_gap, max_span, is_contiguous } = self.gap_constraints;
        let is_within = |max_elapsed: Option<u64>, earlier_event, later_event| {
            max_elapsed.is_none_or(|max_elapsed| {
                self.input.get_elapsed_time(earlier_event, later_event) <= max_elapsed
            })
        };
        matches.clear();
        matches.extend(
            events
                .clone()
                .filter(|&event| self.event_contains(event, pattern[0]))
                .map(|event| PartialMatch { first_event: event, last_event: event }),
        );
        for required_items in &pattern[1..] {
            // `first_event` increases with `last_event`, so the best match to extend is the latest
            // one that satisfies `min_gap`.
            let mut pending_matches = matches.iter().peekable();
            let mut latest_match = None;
            next_matches.clear();
            for event in matches.first().map_or(0..0, |first| first.last_event + 1..events.end) {
                let satisfies_min_gap = |&&PartialMatch { last_event, .. }: &&PartialMatch| {
                    last_event < event
                        && self.input.get_elapsed_time(last_event, event) >= min_gap.unwrap_or(0)
                };
                while let Some(partial_match) = pending_matches.next_if(satisfies_min_gap) {
                    latest_match = Some(partial_match);
                }
                if let Some(&PartialMatch { first_event, last_event }) = latest_match
                    && (!is_contiguous || last_event + 1 == event)
                    && is_within(max_gap, last_event, event)
                    && is_within(max_span, first_event, event)
                    && self.event_contains(event, required_items)
                {
                    next_matches.push(PartialMatch { first_event, last_event: event });
                }
            }
            std::mem::swap(matches, next_matches);
        }
        !matches.is_empty()
    }
}

impl PatternMatcher for SequenceMatcher<'_> {
    fn find_tidsets(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        let mut intersection_cache = IntersectionCache::default();
        let mut buffers = MatchBuffers::default();
        for &row in rows {
            let pattern = self.patterns.get_part_events(row as usize, part);
            let mut tidset = Vec::new();
            for sequence in self.index.compute_tidset(&pattern.concat(), &mut intersection_cache) {
                search.check_cancelled()?;
                if self.sequence_contains(sequence, &pattern, &mut buffers) {
                    push_transaction(&mut tidset, sequence);
                }
            }
            visit(&tidset)?;
        }
        Ok(())
    }

    fn weights(&self) -> Option<&[u64]> {
        self.input.weights.as_deref()
    }
}
