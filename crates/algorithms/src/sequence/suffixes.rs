//! Compares the suffixes of a projected database, to skip the parts of a search for closed or
//! maximal patterns that cannot branch. Valid only without gap and span constraints.
//!
//! The suffix of a row is what follows the earliest match of the pattern. Growing a pattern scans
//! all suffixes for each item, which is quadratic if long rows are equal or nearly equal.

use std::ops::Range;

use super::buffer::try_reserve;
use super::database::SequenceDatabase;
use super::emitter::SequenceEmitter;
use super::prefix::{Code, SequenceExtension, iter_events};
use crate::search::SearchResult;

/// Rows shorter than this are cheaper to scan repeatedly than to compare.
pub const MIN_ROW_LENGTH: usize = if cfg!(test) { 5 } else { 64 };

/// Minimum number of items to skip. For a shorter common prefix, projecting the database again
/// costs more than skipping saves.
const MIN_COMMON_PREFIX_LENGTH: usize = if cfg!(test) { 1 } else { 16 };

/// The part of a row after the earliest match of the pattern.
pub struct Suffix {
    pub row: u32,
    /// The positions after the pattern's last item, which include the rest of its event.
    pub positions: Range<usize>,
}

/// A relation between all suffixes that permits skipping part of the search.
pub enum SuffixRelation {
    /// The suffixes are sorted by length, and each is a subsequence of the next. Any extension of
    /// the pattern is contained in the shortest suffix that supports it, which has the same rows.
    /// So only an extension by a whole suffix can be closed.
    Nested,
    /// All suffixes start with the same `length` items, and an event ends there. An extension that
    /// starts differently keeps its rows when it is merged with those items, so it is not closed.
    CommonPrefix { length: usize },
}

/// Returns the relation between the suffixes of `emitter.supporting_rows`. If the result is `Some`,
/// `suffixes` contains the suffix of every supporting row.
pub fn compare_suffixes(
    emitter: &mut SequenceEmitter,
    suffixes: &mut Vec<Suffix>,
) -> SearchResult<Option<SuffixRelation>> {
    let SequenceEmitter { shared, supporting_rows, prefix, reservation, pattern_emitter, .. } =
        emitter;
    let database = shared.database;
    let last_event = &prefix.extensions[prefix.last_event_range()];
    let mut length = usize::MAX;
    let mut may_be_nested = true;
    suffixes.clear();
    try_reserve(suffixes, supporting_rows.len(), reservation)?;
    for &row in &*supporting_rows {
        pattern_emitter.record_work(database.get_row_length(row))?;
        let suffix = Suffix::from_row(database, row, &prefix.extensions);
        if let Some(previous) = suffixes.last() {
            length = suffix.measure_common_prefix(database, previous, length);
            may_be_nested = may_be_nested
                && (suffix.contains(database, last_event, previous)
                    || previous.contains(database, last_event, &suffix));
            if !may_be_nested && length < MIN_COMMON_PREFIX_LENGTH {
                return Ok(None);
            }
        }
        suffixes.push(suffix);
    }

    if may_be_nested {
        suffixes.sort_unstable_by_key(|suffix| (suffix.positions.len(), suffix.row));
        if suffixes.is_sorted_by(|shorter, longer| longer.contains(database, last_event, shorter)) {
            return Ok(Some(SuffixRelation::Nested));
        }
    }
    Ok((length >= MIN_COMMON_PREFIX_LENGTH).then_some(SuffixRelation::CommonPrefix { length }))
}

impl Suffix {
    /// Returns the suffix of `row`, which must contain the non-empty `pattern`.
    fn from_row(database: &SequenceDatabase, row: u32, pattern: &[SequenceExtension]) -> Self {
        let Range { start: mut next_event, end } = database.get_row_range(row);
        let mut position = next_event;
        for event in iter_events(pattern) {
            let codes = event.iter().map(|extension| extension.code());
            position = find_event(database, codes, next_event..end).unwrap_or(end - 1);
            next_event = database.get_event_end(position);
        }
        let last_code = pattern[pattern.len() - 1].code();
        position += database.codes[position..next_event].partition_point(|&code| code <= last_code);
        Self { row, positions: position..end }
    }

    /// Iterates over the extensions that append this suffix to the pattern.
    pub fn iter_extensions(
        &self,
        database: &SequenceDatabase,
    ) -> impl Iterator<Item = SequenceExtension> {
        self.positions.clone().map(|position| {
            SequenceExtension::new(
                database.codes[position],
                database.get_event_end(position - 1) > position,
            )
        })
    }

    /// Returns the length of the longest common prefix that has at most `max_length` items and ends
    /// an event in both suffixes.
    fn measure_common_prefix(
        &self,
        database: &SequenceDatabase,
        other: &Self,
        max_length: usize,
    ) -> usize {
        let pairs =
            self.iter_extensions(database).zip(other.iter_extensions(database)).take(max_length);
        let equal_count = pairs.take_while(|(left, right)| left == right).count();
        let ends_event = |suffix: &Self, length: usize| {
            let end = suffix.positions.start + length;
            database.get_event_end(end - 1) == end
        };
        let is_boundary = |&length: &usize| ends_event(self, length) && ends_event(other, length);
        (1..=equal_count).rev().find(is_boundary).unwrap_or(0)
    }

    /// Returns whether the pattern extended by this suffix contains the pattern extended by
    /// `other`. `last_event` is the last event of the pattern.
    fn contains(
        &self,
        database: &SequenceDatabase,
        last_event: &[SequenceExtension],
        other: &Self,
    ) -> bool {
        let get_codes = |start: usize, end: usize| database.codes[start..end].iter().copied();

        // Match the pattern's last event together with the items that `other` adds to it.
        let mut other_position = database.get_event_end(other.positions.start - 1);
        let itemset_extension_codes = get_codes(other.positions.start, other_position);
        let completed_event =
            last_event.iter().map(|extension| extension.code()).chain(itemset_extension_codes);
        let first_event = database.get_event_range(self.positions.start - 1);
        let range = first_event.start..self.positions.end;
        let Some(position) = find_event(database, completed_event, range) else { return false };

        // Match the remaining events of `other` greedily.
        let mut position = database.get_event_end(position);
        while other_position < other.positions.end {
            if self.positions.end - position < other.positions.end - other_position {
                return false;
            }
            let other_end = database.get_event_end(other_position);
            if database.event_contains(position, get_codes(other_position, other_end)) {
                other_position = other_end;
            }
            position = database.get_event_end(position);
        }
        true
    }
}

/// Returns the first position in `range` at which an event has the ascending `codes`.
fn find_event(
    database: &SequenceDatabase,
    codes: impl Iterator<Item = Code> + Clone,
    mut range: Range<usize>,
) -> Option<usize> {
    let first_code = codes.clone().next()?;
    range.find(|&position| {
        database.codes[position] == first_code && database.event_contains(position, codes.clone())
    })
}
