//! The input of a sequence search.

use std::ops::Range;

use crate::Item;

/// The sequences of one group, in the layout of an Arrow list of lists.
#[derive(Clone, Debug)]
pub struct Sequences {
    /// The items of all events, concatenated. Within an event, items may be unsorted and may
    /// repeat.
    pub items: Vec<Item>,
    /// Offsets of the events in `items`, with a final end offset. An event may be empty. If `None`,
    /// each item is one event.
    pub event_offsets: Option<Vec<u32>>,
    /// Event index at which each sequence starts, with a final end index.
    pub offsets: Vec<u32>,
    /// The timestamps to which gap and span constraints refer.
    pub times: EventTimes,
    /// Multiplicity of each sequence. If `None`, all weights are 1.
    pub weights: Option<Vec<u64>>,
}

/// The timestamp of each event. Timestamps increase within a sequence.
#[derive(Clone, Debug)]
pub enum EventTimes {
    /// The timestamp of an event is its index in the sequence.
    Positions,
    /// One timestamp per event, for the events of all sequences.
    Explicit(Vec<i64>),
}

impl Default for Sequences {
    fn default() -> Self {
        Self {
            items: vec![],
            event_offsets: None,
            offsets: vec![0],
            times: EventTimes::Positions,
            weights: None,
        }
    }
}

impl Sequences {
    /// Returns the number of sequences.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Returns whether there are no sequences.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the sum of the weights of all sequences.
    pub fn total_weight(&self) -> u64 {
        self.weights.as_ref().map_or(self.len() as u64, |weights| weights.iter().sum())
    }

    /// Returns the number of events in all sequences.
    pub fn event_count(&self) -> usize {
        self.offsets[self.len()] as usize
    }

    /// Returns the number of events, each counted with the weight of its sequence. Saturates on
    /// overflow.
    pub fn total_event_weight(&self) -> u64 {
        (0..self.len()).fold(0, |total: u64, sequence| {
            let event_count = self.get_event_range(sequence).len() as u64;
            total.saturating_add(event_count.saturating_mul(self.get_weight(sequence)))
        })
    }

    /// Returns the index of the sequence that contains `event`.
    pub fn find_sequence(&self, event: u32) -> usize {
        self.offsets.partition_point(|&start| start <= event) - 1
    }

    /// Returns the allocated size in bytes.
    #[inline]
    pub fn memory_size(&self) -> usize {
        let time_capacity = match &self.times {
            EventTimes::Positions => 0,
            EventTimes::Explicit(times) => times.capacity(),
        };
        let offset_capacity =
            self.offsets.capacity() + self.event_offsets.as_ref().map_or(0, Vec::capacity);
        let weight_capacity = self.weights.as_ref().map_or(0, Vec::capacity);
        size_of::<Self>()
            + size_of::<u32>() * (self.items.capacity() + offset_capacity)
            + size_of::<u64>() * (time_capacity + weight_capacity)
    }

    /// Appends the events of the sequence at index `sequence` in `other`. `self` and `other` must
    /// have the same columns. Timestamps and weights are not copied.
    #[inline]
    pub fn append_sequence_from(&mut self, other: &Self, sequence: usize) {
        let events = other.get_event_range(sequence);
        let item_range = other.get_item_range(events.clone());
        if let Some(offsets) = &other.event_offsets {
            let ends = offsets[events.start + 1..=events.end].iter();
            let rebase_offset =
                |&end: &u32| (end as usize - item_range.start + self.items.len()) as u32;
            self.event_offsets.get_or_insert_with(|| vec![0]).extend(ends.map(rebase_offset));
        }
        self.items.extend_from_slice(&other.items[item_range]);
        self.offsets.push(self.offsets[self.len()] + events.len() as u32);
    }

    pub(crate) fn get_weight(&self, sequence: usize) -> u64 {
        self.weights.as_ref().map_or(1, |weights| weights[sequence])
    }

    /// Returns the indices of the events of `sequence`.
    pub(crate) fn get_event_range(&self, sequence: usize) -> Range<usize> {
        self.offsets[sequence] as usize..self.offsets[sequence + 1] as usize
    }

    /// Returns the range of `items` that the `events` cover.
    #[inline]
    pub(crate) fn get_item_range(&self, events: Range<usize>) -> Range<usize> {
        match &self.event_offsets {
            Some(offsets) => offsets[events.start] as usize..offsets[events.end] as usize,
            None => events,
        }
    }

    /// Returns the range of `items` that `sequence` covers.
    #[inline]
    pub(crate) fn get_sequence_item_range(&self, sequence: usize) -> Range<usize> {
        self.get_item_range(self.get_event_range(sequence))
    }

    /// Returns the time between two events of the same sequence.
    #[inline]
    pub(crate) fn get_elapsed_time(&self, earlier_event: usize, later_event: usize) -> u64 {
        match &self.times {
            EventTimes::Positions => (later_event - earlier_event) as u64,
            EventTimes::Explicit(times) => times[later_event].abs_diff(times[earlier_event]),
        }
    }
}
