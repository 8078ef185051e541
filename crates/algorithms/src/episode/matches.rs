//! The matches of a prefix, and the scan that counts its extensions.
//!
//! With `max_gap` or events of several items, the earliest match of a head is not sufficient, and a
//! list of all pairs of a head and an end can have quadratic length. But two matches that cross can
//! exchange their remainders, because gap ranges and span ends never decrease along the stream. The
//! heads that have a match to one end are therefore consecutive among the heads that have any
//! match, and that range never moves backward. A range for each end represents all pairs.

use std::ops::Range;

use super::EventStream;
use super::extension::EpisodeExtension;
use super::stream::skip_while;
use crate::primitives::FlatLists;
use crate::search::{PatternEmitter, SearchResult};
use crate::sequence::SequenceBatch;
use crate::sequence::extension_counter::ExtensionCounter;
use crate::sequence::prefix::{Code, SequenceExtension};

/// The events in which a scan looks for extensions.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanScope {
    /// The last event of each match, which has the itemset extensions.
    LastEvent,
    /// Also the later events, which have the sequence extensions.
    Window,
}

/// The events at which the matches of a prefix start, in ascending order.
#[derive(Clone, Default)]
pub struct Heads {
    /// The exclusive end of each head's span.
    pub span_ends: Vec<u32>,
    /// The total weight of the heads before each head, and then of all heads. Empty if all weights
    /// are 1.
    pub cumulative_weights: Vec<u64>,
}

/// An event at which matches end, and the range of the indices of their heads.
#[derive(Clone, Copy, Default)]
pub struct MatchEnd {
    pub event: u32,
    pub first_head: u32,
    pub end_head: u32,
}

/// Pairs each of `ends` with the heads for which it is the earliest end.
#[inline(always)]
pub fn iter_new_heads(ends: &[MatchEnd]) -> impl Iterator<Item = (MatchEnd, Range<u32>)> {
    let mut next_head = 0;
    ends.iter().map(move |&end| {
        (end, end.first_head.max(std::mem::replace(&mut next_head, end.end_head))..end.end_head)
    })
}

/// All matches of a prefix.
pub struct Matches {
    pub heads: Heads,
    /// In ascending order. Each head is in the range of at least one end.
    pub ends: Vec<MatchEnd>,
    /// The last item of the prefix.
    last_code: Code,
}

/// A range of positions whose items extend the matches of the same heads.
struct SharedWindow {
    first_event: u32,
    positions: Range<usize>,
    heads: Range<u32>,
    /// Whether the positions are in the last event of the matches.
    is_itemset_extension: bool,
}

impl Heads {
    fn with_capacity(stream: &EventStream, head_count: usize) -> Self {
        let mut heads = Self { span_ends: Vec::with_capacity(head_count), ..Self::default() };
        if stream.event_weights().is_some() {
            heads.cumulative_weights.reserve_exact(head_count + 1);
            heads.cumulative_weights.push(0);
        }
        heads
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.span_ends.len() as u32
    }

    pub fn memory_size(&self) -> usize {
        self.span_ends.capacity() * size_of::<u32>()
            + self.cumulative_weights.capacity() * size_of::<u64>()
    }

    pub fn total_weight(&self) -> u64 {
        self.cumulative_weights.last().copied().unwrap_or(self.len().into())
    }

    /// Appends a head with the same weight as `event`, which must be in the head's sequence.
    #[inline(always)]
    fn push(&mut self, stream: &EventStream, event: u32, span_end: u32) {
        self.span_ends.push(span_end);
        if let Some(&total_weight) = self.cumulative_weights.last() {
            self.cumulative_weights.push(total_weight + stream.get_weight(event));
        }
    }
}

impl Matches {
    /// Returns an upper bound on the size in bytes of matches with that many heads and ends.
    pub fn estimate_size(stream: &EventStream, head_count: usize, end_count: usize) -> usize {
        let weight_size = stream.event_weights().map_or(0, |_| size_of::<u64>());
        (head_count + 1) * (size_of::<u32>() + weight_size) + end_count * size_of::<MatchEnd>()
    }

    pub fn memory_size(&self) -> usize {
        self.heads.memory_size() + self.ends.capacity() * size_of::<MatchEnd>()
    }

    /// Returns the matches of the single item `code`, of which there are at most `head_count`. An
    /// event whose entry in `span_ends` is 0 is not a head.
    pub fn from_code(
        stream: &EventStream,
        span_ends: &[u32],
        code: Code,
        head_count: usize,
    ) -> Self {
        let mut heads = Heads::with_capacity(stream, head_count);
        let mut ends = Vec::with_capacity(head_count);
        for &event in &stream.occurrences[code as usize] {
            if let span_end @ 1.. = span_ends[event as usize] {
                ends.push(MatchEnd { event, first_head: heads.len(), end_head: heads.len() + 1 });
                heads.push(stream, event, span_end);
            }
        }
        Self { heads, ends, last_code: code }
    }

    /// Returns the matches of a child that ends with `last_code`. `child_ends` refers to
    /// `parent_heads`, and covers at most `head_count` of them.
    pub fn from_ends(
        stream: &EventStream,
        parent_heads: &Heads,
        last_code: Code,
        child_ends: &[MatchEnd],
        head_count: usize,
    ) -> Self {
        let is_earliest_end_sufficient =
            stream.gap_constraints.allows_unbounded_gaps() && !stream.has_multi_item_events;
        let mut heads = Heads::with_capacity(stream, head_count);
        let mut ends = Vec::with_capacity(child_ends.len());
        for (MatchEnd { event, first_head, end_head }, new_heads) in iter_new_heads(child_ends) {
            if is_earliest_end_sufficient && new_heads.is_empty() {
                continue;
            }
            for head in new_heads {
                heads.push(stream, event, parent_heads.span_ends[head as usize]);
            }
            let first_head = heads.len() - (end_head - first_head);
            ends.push(MatchEnd { event, first_head, end_head: heads.len() });
        }
        Self { heads, ends, last_code }
    }

    /// Adds the extensions in `scope` to `counter`. The occurrence count of an extension is the
    /// number of its ends.
    pub fn count_extensions(
        &self,
        stream: &EventStream,
        scope: ScanScope,
        counter: &mut ExtensionCounter,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult {
        let weights = &self.heads.cumulative_weights[..];
        self.for_each_window(
            stream,
            scope,
            emitter,
            #[inline(always)]
            |SharedWindow { positions, heads, is_itemset_extension, .. }| {
                let codes = &stream.codes[positions];
                if weights.is_empty() {
                    let sum_weights = |heads: Range<u32>| u64::from(heads.end - heads.start);
                    counter.count_shared_codes(codes, is_itemset_extension, heads, sum_weights);
                } else {
                    let sum_weights = |heads: Range<u32>| {
                        weights[heads.end as usize] - weights[heads.start as usize]
                    };
                    counter.count_shared_codes(codes, is_itemset_extension, heads, sum_weights);
                }
            },
        )
    }

    /// Returns the ends of one `extension`, in time proportional to their number and that of the
    /// ends of `self`.
    pub fn find_ends(
        &self,
        stream: &EventStream,
        extension: SequenceExtension,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult<Vec<MatchEnd>> {
        let mut ends = Vec::new();
        if extension.is_itemset_extension() {
            let contains_code = |end: &&MatchEnd| {
                stream.get_event_codes(end.event).binary_search(&extension.code()).is_ok()
            };
            ends.extend(self.ends.iter().filter(contains_code));
        } else {
            let mut occurrences = &stream.occurrences[extension.code() as usize];
            self.for_each_gap_range(stream, |_, events, heads| {
                occurrences = skip_while(occurrences, |&event| event < events.start);
                while let &[event, ref remaining @ ..] = occurrences
                    && event < events.end
                {
                    ends.push(MatchEnd { event, first_head: heads.start, end_head: heads.end });
                    occurrences = remaining;
                }
                Ok(())
            })?;
        }
        emitter.record_work(16 * (self.ends.len() + ends.len()))?;
        Ok(ends)
    }

    /// Returns the size in bytes of the result of [`Self::collect_ends`].
    pub fn estimate_ends_size(children: &[EpisodeExtension]) -> usize {
        let end_count: usize = children.iter().map(|child| child.end_count as usize).sum();
        (1 + end_count + children.len()) * size_of::<MatchEnd>()
    }

    /// Returns the ends of each of `children`, whose `end_count` must be set.
    pub fn collect_ends(
        &self,
        stream: &EventStream,
        children: &[EpisodeExtension],
        counter: &mut ExtensionCounter,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult<FlatLists<MatchEnd>> {
        // The slot of a child holds its write cursor. All other extensions have the cursor 0 and
        // write to an element that belongs to no list, which avoids an unpredictable branch.
        let mut offsets = vec![1];
        let mut end_count = 1;
        for child in children {
            counter.get_slot_mut(child.extension).occurrence_count = end_count;
            end_count += child.end_count;
            offsets.push(end_count);
        }
        let mut values = vec![MatchEnd::default(); end_count as usize];
        self.for_each_window(
            stream,
            ScanScope::Window,
            emitter,
            #[inline(always)]
            |window| {
                let slots = counter.get_slots_mut(window.is_itemset_extension);
                let Range { start: first_head, end: end_head } = window.heads;
                stream.for_each_code(window.first_event, window.positions, |event, code| {
                    let cursor = &mut slots[code as usize].occurrence_count;
                    values[*cursor as usize] = MatchEnd { event, first_head, end_head };
                    *cursor += u32::from(*cursor != 0);
                });
            },
        )?;
        for child in children {
            counter.get_slot_mut(child.extension).occurrence_count = 0;
        }
        Ok(FlatLists { values, offsets })
    }

    /// Calls `visit` with the windows in `scope`. Each position is visited at most once as an
    /// itemset extension and once as a sequence extension, in ascending order.
    #[inline(always)]
    fn for_each_window(
        &self,
        stream: &EventStream,
        scope: ScanScope,
        emitter: &mut PatternEmitter<SequenceBatch>,
        mut visit: impl FnMut(SharedWindow),
    ) -> SearchResult {
        for end in self.ends.iter().take_while(|_| stream.has_multi_item_events) {
            let mut positions = stream.get_positions(end.event..end.event + 1);
            positions.start +=
                stream.codes[positions.clone()].partition_point(|&code| code <= self.last_code);
            emitter.record_work(8 + positions.len())?;
            let heads = end.first_head..end.end_head;
            visit(SharedWindow {
                first_event: end.event,
                positions,
                heads,
                is_itemset_extension: true,
            });
        }
        if scope == ScanScope::LastEvent {
            return Ok(());
        }
        self.for_each_gap_range(
            stream,
            #[inline(always)]
            |end_index, events, heads| {
                stream.prefetch_windows(end_index, &self.ends, |end| end.event);
                let first_event = events.start;
                let positions = stream.get_positions(events);
                emitter.record_work(4 + positions.len())?;
                visit(SharedWindow { first_event, positions, heads, is_itemset_extension: false });
                Ok(())
            },
        )
    }

    /// Divides the events that can follow a match into ascending ranges that extend the same heads.
    /// Calls `visit` with the index of the last end before a range, its events and its heads.
    #[inline(always)]
    fn for_each_gap_range(
        &self,
        stream: &EventStream,
        mut visit: impl FnMut(usize, Range<u32>, Range<u32>) -> SearchResult,
    ) -> SearchResult {
        let span_ends = &self.heads.span_ends[..];
        // The first end whose gap range, and the first head whose span, includes `event`.
        let mut first_open_end = 0;
        let mut first_open_head = 0;
        for (index, end) in self.ends.iter().enumerate() {
            // From `next_start` on, the ranges of the next end include the heads of this end.
            let next_start =
                self.ends.get(index + 1).map_or(u32::MAX, |next| stream.get_gap_start(next.event));
            let last_span_end = span_ends[end.end_head as usize - 1];
            let end_event = next_start.min(stream.get_gap_end(end.event)).min(last_span_end);
            let mut event = stream.get_gap_start(end.event);
            while event < end_event {
                while stream.get_gap_end(self.ends[first_open_end].event) <= event {
                    first_open_end += 1;
                }
                let open_end = self.ends[first_open_end];
                first_open_head = first_open_head.max(open_end.first_head);
                while span_ends[first_open_head as usize] <= event {
                    first_open_head += 1;
                }
                let range_end = end_event
                    .min(span_ends[first_open_head as usize])
                    .min(stream.get_gap_end(open_end.event));
                visit(index, event..range_end, first_open_head..end.end_head)?;
                event = range_end;
            }
        }
        Ok(())
    }
}
