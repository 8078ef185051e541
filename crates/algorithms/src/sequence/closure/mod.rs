//! Closure and maximality checks that need no other pattern: the backward-extension check and
//! BackScan pruning of BIDE (Wang and Han), generalized to events with several items. Valid only
//! without gap and span constraints.
//!
//! The pattern is matched in a row as early as possible, and again as late as possible. The period
//! of an insertion point is the range of positions after the earliest match of the events before
//! it, and before the latest match of the events after it. An item can be inserted there if and
//! only if it occurs in that period.

mod insertion_search;
mod kernels;
mod prefilter;

use std::ops::Range;

use fearless_simd::dispatch;
use insertion_search::InsertionSearch;
use prefilter::ClosurePrefilter;

use super::emitter::SequenceEmitter;
use super::extension_counter::ExtensionCounter;
use super::insertion::Insertion;
use super::prefix::{Code, iter_events};
use crate::search::SearchResult;

/// An item that may be insertable at the current insertion point.
#[derive(Clone, Copy)]
struct InsertionCandidate {
    code: Code,
    /// Total weight of the checked rows in which the item is not insertable.
    missing_weight: u64,
}

/// Checks whether a prefix has a superpattern with one inserted item. Owns the reusable buffers.
#[derive(Default)]
pub struct ClosureChecker {
    prefilter: ClosurePrefilter,
    counter: Option<ExtensionCounter>,
    /// The range of extensions that forms each event of the pattern.
    event_ranges: Vec<Range<usize>>,
    /// For each matched row, the period before each event, followed by the period after the last
    /// event.
    periods: Vec<Range<u32>>,
    /// Number of supporting rows whose `periods` are computed. Rows are matched on first use.
    matched_row_count: usize,
    candidates: Vec<InsertionCandidate>,
}

impl ClosureChecker {
    /// Returns whether inserting one item into the prefix, other than as a new last event, gives a
    /// pattern whose count is at least `min_count`.
    pub fn has_backward_extension(
        &mut self,
        emitter: &mut SequenceEmitter,
        min_count: u64,
    ) -> SearchResult<bool> {
        Ok(self.search_insertions(emitter, min_count, false)?.is_some())
    }

    /// Returns an item that can be inserted into the earliest match in every row. Such an item is
    /// insertable into every pattern that starts with the prefix, so none is closed.
    pub fn find_back_scan_insertion(
        &mut self,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult<Option<Insertion>> {
        self.search_insertions(emitter, emitter.prefix.support_count(), true)
    }

    /// Returns an item that is insertable in supporting rows with a total weight of at least
    /// `min_count`. If `is_back_scan` is true, only the earliest match of each row is considered.
    fn search_insertions(
        &mut self,
        emitter: &mut SequenceEmitter,
        min_count: u64,
        is_back_scan: bool,
    ) -> SearchResult<Option<Insertion>> {
        let database = emitter.shared.database;
        let simd_level = emitter.shared.search.query_context.simd_level;
        let slack = emitter.prefix.support_count() - min_count;
        let prefilter = &mut self.prefilter;
        let possible_insertions = dispatch!(simd_level, simd => {
            prefilter.find_possible_insertions(simd, emitter, slack)
        })?;
        if possible_insertions == 0 {
            return Ok(None);
        }

        let mut counter = match self.counter.take() {
            Some(counter) => counter,
            None => ExtensionCounter::new(database.items.len(), false, &mut emitter.reservation)?,
        };
        self.matched_row_count = 0;
        self.event_ranges.clear();
        let mut end = 0;
        self.event_ranges.extend(iter_events(&emitter.prefix.extensions).map(|event| {
            end += event.len();
            end - event.len()..end
        }));

        let insertion = dispatch!(simd_level, simd => {
            let mut search = InsertionSearch {
                simd,
                database,
                checker: self,
                counter: &mut counter,
                emitter,
                slack,
                is_back_scan,
            };
            search.find_insertion(possible_insertions)
        });
        self.counter = Some(counter);
        insertion
    }
}
