//! Counts sequence extensions without scanning windows, if gaps are unbounded.
//!
//! An item extends the match of a head exactly if its last occurrence in the head's span is in the
//! head's window. That occurrence does not depend on the prefix, so one table, with a row for each
//! head and a column for each item, serves a whole subtree. A count then costs one SIMD comparison
//! for several heads, whatever the length of the windows is.

use fearless_simd::dispatch;
use hashbrown::HashMap;

use super::EventStream;
use super::matches::{Heads, Matches, iter_new_heads};
use super::stream::skip_while;
use crate::search::{MemoryReservation, PatternEmitter, QueryContext, SearchResult};
use crate::sequence::SequenceBatch;
use crate::sequence::prefix::{Code, SequenceExtension};

/// The maximum size in bytes of the columns that are built for one prefix.
pub const MAX_TABLE_SIZE: usize = 128 << 20;

/// The last occurrence of some items in the span of each head of a prefix.
pub struct LastEventTable {
    heads: Heads,
    /// For each row, the successor of the last event before its span end that has the code, or 0.
    columns: HashMap<Code, Vec<u32>>,
    reservation: MemoryReservation,
}

/// The matches of a prefix whose heads are rows of a [`LastEventTable`].
pub struct TableMatches {
    pub matches: Matches,
    /// The row of each head.
    rows: Vec<u32>,
}

impl LastEventTable {
    /// Creates a table without columns.
    pub fn try_new(heads: &Heads, query_context: &QueryContext) -> SearchResult<Self> {
        let reservation = query_context.try_reserve(heads.memory_size())?;
        Ok(Self { heads: heads.clone(), columns: HashMap::new(), reservation })
    }

    pub fn row_count(&self) -> usize {
        self.heads.len() as usize
    }

    /// Adds the column of `code`, unless it exists. Removes all others first if the table is full.
    pub fn add_column(
        &mut self,
        stream: &EventStream,
        code: Code,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult {
        if self.columns.contains_key(&code) {
            return Ok(());
        }
        let column_size = self.row_count() * size_of::<u32>();
        if self.columns.len() * column_size >= MAX_TABLE_SIZE {
            self.columns.clear();
        }
        let entry_size = column_size + 2 * size_of::<(Code, Vec<u32>)>();
        self.reservation
            .try_grow_to(self.heads.memory_size() + (self.columns.len() + 1) * entry_size)?;

        let events = &stream.occurrences[code as usize];
        let mut later_events = events;
        let column = self.heads.span_ends.iter().map(|&span_end| {
            later_events = skip_while(later_events, |&event| event < span_end);
            events[..events.len() - later_events.len()].last().map_or(0, |event| event + 1)
        });
        self.columns.insert(code, column.collect());
        emitter.record_work(4 * self.row_count())
    }

    /// Returns the count of the sequence extension by `code`, which must have a column.
    /// `window_starts` comes from [`TableMatches::compute_window_starts`].
    pub fn count_extension(
        &self,
        code: Code,
        window_starts: &[u32],
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult<u64> {
        emitter.record_work(16 + self.row_count() / 8)?;
        let rows = self.columns[&code].iter().zip(window_starts);
        let mut count = 0;
        dispatch!(emitter.search.query_context.simd_level, _ => {
            if let [_, totals @ ..] = &self.heads.cumulative_weights[..] {
                let weights = totals.iter().zip(&self.heads.cumulative_weights);
                for ((last, start), (total, previous_total)) in rows.zip(weights) {
                    count += if last > start { total - previous_total } else { 0 };
                }
            } else {
                let mut head_count = 0;
                for (last, start) in rows {
                    head_count += u32::from(last > start);
                }
                count = head_count.into();
            }
        });
        Ok(count)
    }
}

impl TableMatches {
    /// Wraps the `matches` from whose heads the table is created.
    pub fn new(matches: Matches) -> Self {
        Self { rows: (0..matches.heads.len()).collect(), matches }
    }

    pub fn memory_size(&self) -> usize {
        self.matches.memory_size() + self.rows.capacity() * size_of::<u32>()
    }

    /// Returns an upper bound on the bytes that [`Self::append_extension`] allocates.
    pub fn estimate_child_size(&self, stream: &EventStream, code: Code) -> usize {
        let end_count = stream.occurrences[code as usize].len();
        Matches::estimate_size(stream, 2 * self.rows.len(), 3 * end_count)
    }

    /// Returns the matches of the prefix followed by `extension`.
    pub fn append_extension(
        &self,
        stream: &EventStream,
        extension: SequenceExtension,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult<Self> {
        let ends = self.matches.find_ends(stream, extension, emitter)?;
        let mut rows = Vec::with_capacity(self.rows.len());
        for (_, heads) in iter_new_heads(&ends) {
            heads.for_each(|head| rows.push(self.rows[head as usize]));
        }
        let matches =
            Matches::from_ends(stream, &self.matches.heads, extension.code(), &ends, rows.len());
        Ok(Self { matches, rows })
    }

    /// Returns, for each row of `table`, the first event that can extend a match of its head, or
    /// `u32::MAX` if the head has no match.
    pub fn compute_window_starts(&self, stream: &EventStream, table: &LastEventTable) -> Vec<u32> {
        let mut window_starts = vec![u32::MAX; table.row_count()];
        for (end, heads) in iter_new_heads(&self.matches.ends) {
            let window_start = stream.get_gap_start(end.event);
            heads.for_each(|head| window_starts[self.rows[head as usize] as usize] = window_start);
        }
        window_starts
    }
}
