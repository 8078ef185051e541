//! Finds closed and maximal patterns in a trie of the frequent patterns. Valid only without gap and
//! span constraints.
//!
//! A pattern is closed or maximal unless a superpattern with one more item disqualifies it. The
//! `closure` module searches the pattern's supporting rows for such an item, which costs several
//! times as much as finding the pattern. But the search also counts each of those superpatterns. So
//! `builder` stores the counts in a trie, and `filter` compares them without reading the database.
//!
//! A pattern that has the same projected database as one of its superpatterns has the same subtree,
//! and nothing in that subtree is closed. The trie stores such a subtree as an *alias* of the
//! superpattern's subtree, so it represents all frequent patterns without enumerating them.
//!
//! The trie has a bounded size and depth. If it exceeds a bound, or the memory pool rejects it,
//! nothing has been emitted yet, and the caller runs a search that needs no trie.

mod builder;
mod filter;
mod storage;

use super::SequenceKind;
use super::sequence_search::SequenceSearch;
use crate::constraint::{Interval, PatternMetric};
use crate::search::{SearchError, SearchResult};

/// The maximum number of items of a pattern in the trie. Longer patterns come from rows that are
/// nearly equal, on which the `suffixes` module skips most of the search.
const MAX_DEPTH: usize = 64;

/// Emits the closed or maximal patterns whose count is at least `min_count`. Returns `false`, and
/// emits nothing, if a trie is not applicable or is too large.
pub fn try_mine_by_trie<'a>(shared: &'a SequenceSearch<'a>, min_count: u64) -> SearchResult<bool> {
    if !is_applicable(shared) {
        return Ok(false);
    }
    let progress = &shared.search.query_context.progress;
    match progress.run_phase(0.5, || builder::build_trie(shared, min_count)) {
        Ok(trie) => filter::emit_condensed_patterns(&trie, shared).map(|()| true),
        Err(SearchError::OutOfMemory(_) | SearchError::LimitExceeded(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Returns whether a trie has all the data of the output, and the query cannot prune the search.
fn is_applicable(shared: &SequenceSearch) -> bool {
    let search = shared.search;
    let get_long_pattern_bounds = |metric| match metric {
        PatternMetric::Length(_) => Interval::at_least(MAX_DEPTH as f64),
        _ => Interval::ALL,
    };
    let can_prune = search.limit.is_some()
        || search.top_k.is_some()
        || search.raised_min_count.is_some()
        || search.partitions.is_some()
        || !search.constraint.all_item_values().is_empty()
        || !search.constraint.evaluate_bounds(get_long_pattern_bounds).is_possible()
        || shared.kind == SequenceKind::Maximal && search.current_min_count() > search.min_count;
    shared.uses_closure_check()
        && !shared.columns.has_ids
        && search.total_weight <= u32::MAX.into()
        && !can_prune
}

/// Returns the error that ends the construction of a trie that exceeds a bound.
fn create_limit_error() -> SearchError {
    SearchError::limit_exceeded("the pattern trie exceeds its maximum size or depth")
}
