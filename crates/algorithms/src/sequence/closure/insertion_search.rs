//! Searches the periods of the supporting rows for an item that can be inserted into the prefix.

use super::super::buffer::try_ensure_len;
use super::super::database::SequenceDatabase;
use super::super::emitter::SequenceEmitter;
use super::super::extension_counter::ExtensionCounter;
use super::super::insertion::Insertion;
use super::super::prefix::{Code, SequenceExtension};
use super::kernels::{find_first_code, find_last_code, match_earliest, match_latest};
use super::{ClosureChecker, InsertionCandidate};
use crate::search::SearchResult;
use fearless_simd::Simd;
use std::ops::Range;

/// If every row must contain the item, the candidates are the items of the shortest period among
/// this many rows, provided that it has at most [`MAX_COPIED_PERIOD_LENGTH`] positions.
const SAMPLE_ROW_COUNT: usize = 3;

/// Candidates are counted instead of copied from a period with more positions than this.
const MAX_COPIED_PERIOD_LENGTH: usize = 32;

/// A location in a pattern at which one item can be inserted.
#[derive(Clone, Copy, PartialEq)]
enum InsertionPoint {
    /// As a new event, before the event with this index.
    BeforeEvent(usize),
    /// Into the event with this index.
    WithinEvent(usize),
    /// Into every match of the last event, before its last item.
    WithinEveryLastMatch,
}

/// The state of one search for an insertable item, specialized for one SIMD level.
pub(super) struct InsertionSearch<'t, 'a, S> {
    pub simd: S,
    pub database: &'a SequenceDatabase,
    pub checker: &'t mut ClosureChecker,
    pub counter: &'t mut ExtensionCounter,
    pub emitter: &'t mut SequenceEmitter<'a>,
    /// The maximum total weight of the rows that may lack the inserted item.
    pub slack: u64,
    /// Whether the latest match must end where the earliest match ends.
    pub is_back_scan: bool,
}

impl<S: Simd> InsertionSearch<'_, '_, S> {
    /// Returns an item that is insertable at any insertion point. `possible_insertions` has a bit
    /// for each event to check; bit 63 also covers all later events.
    #[inline(always)]
    pub(super) fn find_insertion(
        &mut self,
        possible_insertions: u64,
    ) -> SearchResult<Option<Insertion>> {
        let last_event = self.checker.event_ranges.len() - 1;
        // With single-item events, an item can only be inserted as a new event.
        let point_count = 1 + usize::from(self.database.has_multi_item_events());
        let is_possible = |&event: &usize| possible_insertions >> event.min(63) & 1 == 1;
        for event in (0..=last_event).rev().filter(is_possible) {
            let is_extensible_event = self.is_back_scan && event == last_event;
            let within_event = if is_extensible_event {
                InsertionPoint::WithinEveryLastMatch
            } else {
                InsertionPoint::WithinEvent(event)
            };
            let insertion_points = [InsertionPoint::BeforeEvent(event), within_event];
            for &insertion_point in &insertion_points[..point_count] {
                if self.has_insertable_item(insertion_point)? {
                    let index = self.checker.event_ranges[event].start;
                    let code = self.checker.candidates[0].code;
                    return Ok(Some(match insertion_point {
                        InsertionPoint::BeforeEvent(_) => Insertion::before_event(index, code),
                        _ => Insertion::within_event(index, code),
                    }));
                }
            }
        }
        Ok(None)
    }

    /// Collects the candidates for `insertion_point` from the first rows, and removes those that
    /// the other rows exclude. Returns whether any candidate remains.
    #[inline(always)]
    fn has_insertable_item(&mut self, insertion_point: InsertionPoint) -> SearchResult<bool> {
        self.checker.candidates.clear();
        let checked_row_count = if self.copy_candidates(insertion_point)? {
            0
        } else {
            self.count_candidates(insertion_point)?
        };
        for index in checked_row_count..self.emitter.supporting_rows.len() {
            let candidate_count = self.checker.candidates.len();
            if candidate_count == 0 {
                break;
            }
            let period = self.get_period(index, insertion_point)?;
            self.emitter.record_work(candidate_count * (2 + period.len() / 8))?;
            let weight = self.database.get_weight(self.emitter.supporting_rows[index]);
            let mut kept_count = 0;
            for candidate_index in 0..candidate_count {
                let InsertionCandidate { code, missing_weight } =
                    self.checker.candidates[candidate_index];
                let is_insertable = match insertion_point {
                    InsertionPoint::BeforeEvent(_) => {
                        find_first_code(self.simd, &self.database.codes, period.clone(), code)
                            .is_some()
                    }
                    _ => self.is_insertable_within_event(insertion_point, period.clone(), code),
                };
                let missing_weight = missing_weight + u64::from(!is_insertable) * weight;
                self.checker.candidates[kept_count] = InsertionCandidate { code, missing_weight };
                kept_count += usize::from(missing_weight <= self.slack);
            }
            self.checker.candidates.truncate(kept_count);
        }
        Ok(!self.checker.candidates.is_empty())
    }

    /// Copies the items of the shortest sampled period to `candidates`. Returns `false` if `slack`
    /// is positive, `insertion_point` is within an event, or the period is longer than
    /// [`MAX_COPIED_PERIOD_LENGTH`].
    #[inline(always)]
    fn copy_candidates(&mut self, insertion_point: InsertionPoint) -> SearchResult<bool> {
        if self.slack > 0 || !matches!(insertion_point, InsertionPoint::BeforeEvent(_)) {
            return Ok(false);
        }
        let mut start = 0;
        let mut len = usize::MAX;
        for index in 0..SAMPLE_ROW_COUNT.min(self.emitter.supporting_rows.len()) {
            let period = self.get_period(index, insertion_point)?;
            (len, start) = (len, start).min((period.len(), period.start));
        }
        if len <= MAX_COPIED_PERIOD_LENGTH {
            let codes = &self.database.codes[start..start + len];
            self.checker
                .candidates
                .extend(codes.iter().map(|&code| InsertionCandidate { code, missing_weight: 0 }));
        }
        Ok(len <= MAX_COPIED_PERIOD_LENGTH)
    }

    /// Finds the candidates by counting the items of the first rows. Returns the number of rows
    /// that need no further check.
    #[inline(always)]
    fn count_candidates(&mut self, insertion_point: InsertionPoint) -> SearchResult<usize> {
        let database = self.database;
        let slack = self.slack;
        // Once the counted weight exceeds `slack`, an item that is in no counted row is excluded.
        // Counting up to 1.5 * `slack` excludes most other items faster than searching for each.
        let mut counted_row_count = 0;
        let mut weight = 0;
        while counted_row_count < self.emitter.supporting_rows.len() && weight <= slack + slack / 2
        {
            let row = self.emitter.supporting_rows[counted_row_count];
            let mut period = self.get_period(counted_row_count, insertion_point)?;
            self.emitter.record_work(8 + period.len())?;
            while let Some(range) = self.take_candidate_range(insertion_point, &mut period) {
                self.counter.count_codes(
                    &database.codes[range],
                    false,
                    row,
                    database.get_weight(row),
                );
            }
            counted_row_count += 1;
            weight += database.get_weight(row);
        }

        // An item inserted into an event must not be in that event already.
        let prefix = &self.emitter.prefix;
        let event_range = match insertion_point {
            InsertionPoint::BeforeEvent(_) => 0..0,
            InsertionPoint::WithinEvent(event) => self.checker.event_ranges[event].clone(),
            InsertionPoint::WithinEveryLastMatch => prefix.last_event_range(),
        };
        let event_extensions = &prefix.extensions[event_range];
        let requires_all_matches = insertion_point == InsertionPoint::WithinEveryLastMatch;
        let code_limit = if requires_all_matches {
            prefix.extensions[prefix.len() - 1].code()
        } else {
            Code::MAX
        };
        let candidates = &mut self.checker.candidates;
        self.counter.drain(|extension, slot| {
            let code = extension.code();
            let missing_weight = weight - slot.count;
            let is_new = || {
                event_extensions.binary_search_by_key(&code, |extension| extension.code()).is_err()
            };
            if missing_weight <= slack && code < code_limit && is_new() {
                candidates.push(InsertionCandidate { code, missing_weight });
            }
        });
        // Counting shows only that an item is in some match of the event, not that it is in all.
        Ok(if requires_all_matches { 0 } else { counted_row_count })
    }

    /// Returns whether `code` is in an event of `period` that matches the event of
    /// `insertion_point`. For `WithinEveryLastMatch`, it must be in all such events.
    #[inline(always)]
    fn is_insertable_within_event(
        &self,
        insertion_point: InsertionPoint,
        mut period: Range<usize>,
        code: Code,
    ) -> bool {
        let requires_all_matches = insertion_point == InsertionPoint::WithinEveryLastMatch;
        while let Some(event) = self.take_candidate_range(insertion_point, &mut period) {
            let contains_code =
                find_first_code(self.simd, &self.database.codes, event, code).is_some();
            if contains_code != requires_all_matches {
                return !requires_all_matches;
            }
        }
        requires_all_matches
    }

    /// Removes from `period`, and returns, the next range of positions whose items are insertable
    /// at `insertion_point`.
    #[inline(always)]
    fn take_candidate_range(
        &self,
        insertion_point: InsertionPoint,
        period: &mut Range<usize>,
    ) -> Option<Range<usize>> {
        let range = match insertion_point {
            InsertionPoint::BeforeEvent(_) => {
                Some(period.clone()).filter(|period| !period.is_empty())
            }
            InsertionPoint::WithinEvent(event) => {
                self.find_first_event_match(event, period.clone())
            }
            InsertionPoint::WithinEveryLastMatch => {
                self.find_first_event_match(self.checker.event_ranges.len() - 1, period.clone())
            }
        }?;
        period.start = range.end;
        Some(range)
    }

    /// Returns the period of `insertion_point` in the supporting row with `index`. The first call
    /// for each row must be in index order.
    #[inline(always)]
    fn get_period(
        &mut self,
        index: usize,
        insertion_point: InsertionPoint,
    ) -> SearchResult<Range<usize>> {
        let row = self.emitter.supporting_rows[index];
        let stride = self.checker.event_ranges.len() + 1;
        if index == self.checker.matched_row_count {
            try_ensure_len(
                &mut self.checker.periods,
                (index + 1) * stride,
                &mut self.emitter.reservation,
            )?;
            self.compute_periods(row, index * stride);
            self.checker.matched_row_count += 1;
            self.emitter.record_work(4 * stride + self.database.get_row_length(row) / 8)?;
        }
        let periods = &self.checker.periods[index * stride..];
        let period = match insertion_point {
            InsertionPoint::BeforeEvent(event) => periods[event].clone(),
            InsertionPoint::WithinEvent(event) => periods[event].start..periods[event + 1].end,
            InsertionPoint::WithinEveryLastMatch => {
                periods[stride - 2].start..self.database.get_row_range(row).end as u32
            }
        };
        Ok(period.start as usize..period.end as usize)
    }

    /// Finds the earliest and the latest match in `row`, and writes the row's periods starting at
    /// `period_offset`.
    #[inline(always)]
    fn compute_periods(&mut self, row: u32, period_offset: usize) {
        let event_count = self.checker.event_ranges.len();
        let row_range = self.database.get_row_range(row);
        if !self.database.has_multi_item_events() {
            let extensions = &self.emitter.prefix.extensions;
            let codes = &self.database.codes;
            let periods = &mut self.checker.periods[period_offset..=period_offset + event_count];
            match_earliest(self.simd, codes, extensions, row_range.start, periods);
            let end =
                if self.is_back_scan { periods[event_count].start as usize } else { row_range.end };
            return match_latest(self.simd, codes, extensions, row_range.start..end, periods);
        }

        let mut start = row_range.start;
        for event in 0..event_count {
            self.checker.periods[period_offset + event].start = start as u32;
            start = self
                .find_first_event_match(event, start..row_range.end)
                .map_or(row_range.end, |event_range| event_range.end);
        }
        let mut end = if self.is_back_scan { start } else { row_range.end };
        self.checker.periods[period_offset + event_count] = start as u32..end as u32;
        for event in (0..event_count).rev() {
            end = self
                .find_last_event_match(event, row_range.start..end)
                .map_or(row_range.start, |event_range| event_range.start);
            self.checker.periods[period_offset + event].end = end as u32;
        }
    }

    #[inline(always)]
    fn get_event_extensions(&self, event: usize) -> &[SequenceExtension] {
        &self.emitter.prefix.extensions[self.checker.event_ranges[event].clone()]
    }

    /// Returns the positions of the first database event in `range` that contains the pattern's
    /// `event`.
    #[inline(always)]
    fn find_first_event_match(
        &self,
        event: usize,
        mut range: Range<usize>,
    ) -> Option<Range<usize>> {
        let extensions = self.get_event_extensions(event);
        loop {
            let position = find_first_code(
                self.simd,
                &self.database.codes,
                range.clone(),
                extensions[0].code(),
            )?;
            if self.matches_at(position, extensions) {
                return Some(self.database.get_event_range(position));
            }
            range.start = position + 1;
        }
    }

    /// Like [`Self::find_first_event_match`], for the last such event.
    #[inline(always)]
    fn find_last_event_match(&self, event: usize, mut range: Range<usize>) -> Option<Range<usize>> {
        let extensions = self.get_event_extensions(event);
        loop {
            range.end = find_last_code(
                self.simd,
                &self.database.codes,
                range.clone(),
                extensions[0].code(),
            )?;
            if self.matches_at(range.end, extensions) {
                return Some(self.database.get_event_range(range.end));
            }
        }
    }

    /// Returns whether `event` matches, given that its first item is at `position`.
    #[inline(always)]
    fn matches_at(&self, position: usize, event: &[SequenceExtension]) -> bool {
        let codes = event.iter().map(|extension| extension.code());
        event.len() == 1 || self.database.event_contains(position, codes)
    }
}
