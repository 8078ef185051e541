//! Counts the antecedents of rules among all heads, for a search that has removed some heads.
//!
//! The search asks for antecedents in depth-first order, so successive ones share a prefix. The
//! counter keeps the matches of each prefix of the last antecedent, and a [`LastEventTable`] for
//! its first item.

use std::collections::VecDeque;

use super::EventStream;
use super::last_event_table::{LastEventTable, TableMatches};
use super::matches::Matches;
use crate::search::{MemoryReservation, PatternEmitter, SearchResult};
use crate::sequence::SequenceBatch;
use crate::sequence::prefix::{Code, SequenceExtension};

/// The maximum number of cached prefixes. It bounds the memory for a very long antecedent.
const MAX_LEVEL_COUNT: usize = if cfg!(test) { 2 } else { 32 };

/// The cache of one thread, for the antecedents that start with one item.
pub struct AntecedentCounter {
    table: LastEventTable,
    /// The prefix of the last level.
    path: Vec<SequenceExtension>,
    /// The longest prefixes of `path`, in order of length. Not empty.
    levels: VecDeque<Level>,
    reservation: MemoryReservation,
}

struct Level {
    matches: TableMatches,
    window_starts: Vec<u32>,
}

impl AntecedentCounter {
    /// Returns the head frequency of `episode`, which must not be empty. Reuses `cache` if it has a
    /// prefix of `episode`, and otherwise replaces it.
    pub fn count_episode(
        cache: &mut Option<Self>,
        stream: &EventStream,
        episode: &[SequenceExtension],
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult<u64> {
        let last_extension = episode[episode.len() - 1];
        if episode.len() == 1 {
            return Ok(stream.count_code(last_extension.code()));
        }
        // The table counts the last extension without finding its matches.
        let uses_table = stream.gap_constraints.allows_unbounded_gaps()
            && !last_extension.is_itemset_extension();
        let path = &episode[..episode.len() - usize::from(uses_table)];

        let reusable = cache.take().and_then(|counter| counter.truncate_to_common_prefix(path));
        let counter = cache.insert(match reusable {
            Some(counter) => counter,
            None => Self::try_new(stream, path[0].code(), emitter)?,
        });
        for &extension in &path[counter.path.len()..] {
            counter.push_level(stream, extension, emitter)?;
        }
        let level = &counter.levels[counter.levels.len() - 1];
        if !uses_table {
            return Ok(level.matches.matches.heads.total_weight());
        }
        counter.table.add_column(stream, last_extension.code(), emitter)?;
        counter.table.count_extension(last_extension.code(), &level.window_starts, emitter)
    }

    fn try_new(
        stream: &EventStream,
        code: Code,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult<Self> {
        let query_context = emitter.search.query_context;
        let head_count = stream.occurrences[code as usize].len();
        let reservation = query_context.try_reserve(Matches::estimate_size(
            stream,
            3 * head_count,
            head_count,
        ))?;
        emitter.record_work(16 * head_count)?;
        let matches = Matches::from_code(stream, &stream.span_ends, code, head_count);
        let table = LastEventTable::try_new(&matches.heads, query_context)?;
        let matches = TableMatches::new(matches);
        let level = Level { window_starts: matches.compute_window_starts(stream, &table), matches };
        let path = vec![SequenceExtension::new(code, false)];
        Ok(Self { table, path, levels: [level].into(), reservation })
    }

    /// Removes the levels that are not prefixes of `path`. Returns `None` if no level remains.
    fn truncate_to_common_prefix(mut self, path: &[SequenceExtension]) -> Option<Self> {
        let common_length = self.path.iter().zip(path).take_while(|(a, b)| a == b).count();
        self.levels.truncate(self.levels.len().saturating_sub(self.path.len() - common_length));
        self.path.truncate(common_length);
        (!self.levels.is_empty()).then_some(self)
    }

    /// Appends `extension` to the path.
    fn push_level(
        &mut self,
        stream: &EventStream,
        extension: SequenceExtension,
        emitter: &mut PatternEmitter<SequenceBatch>,
    ) -> SearchResult {
        let parent = &self.levels[self.levels.len() - 1];
        let matches_size: usize = self.levels.iter().map(|level| level.matches.memory_size()).sum();
        let starts_size = (self.levels.len() + 1) * size_of_val(&parent.window_starts[..]);
        let child_size = parent.matches.estimate_child_size(stream, extension.code());
        self.reservation.try_grow_to(matches_size + starts_size + child_size)?;

        let matches = parent.matches.append_extension(stream, extension, emitter)?;
        let window_starts = matches.compute_window_starts(stream, &self.table);
        if self.levels.len() == MAX_LEVEL_COUNT {
            self.levels.pop_front();
        }
        self.levels.push_back(Level { matches, window_starts });
        self.path.push(extension);
        Ok(())
    }
}
