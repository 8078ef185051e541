//! Frequent episodes, maximal episodes and episode rules in long streams of events.
//!
//! An episode is a sequential pattern, and its count is its *head frequency* (Iwanuma et al.): the
//! number of events, called heads, at which a match starts. The search is pattern growth, as in
//! EMMA (Huang and Chang) and PrefixSpan. It extends a prefix by one item at a time, depth first,
//! and counts the extensions in the window of each head: the events from the end of the head's
//! match to the end of its span.
//!
//! Appending an item never increases the head frequency, but prepending one can, because many
//! matches can share their last event. Only the first item is therefore pruned by its own count.
//! The implementation adds the following to the textbook algorithm.
//!
//! 1. `stream` converts the bounds on gaps and spans to ranges of events, once for all searches.
//!
//! 2. Windows overlap, so scanning each of them takes quadratic time in a burst of equal events.
//!    `matches` scans their union instead, and credits each item to a range of heads.
//!
//! 3. Without `max_gap`, a subtree uses only the frequent extensions of its root, and these can be
//!    counted for many heads with one SIMD instruction. `mask_projection` does so for short
//!    windows, and `table_projection` for long ones. `window_projection` chooses by estimated cost.
//!
//! 4. If the constraint requires an item, `required_items` removes the heads whose windows lack
//!    it. The counts of a rule's antecedent then come from `antecedent_counter`.
//!
//! 5. A maximal episode has no frequent extension, but can also be contained in an episode with
//!    other heads. The leaves of the search are therefore compared with each other at the end.
//!
//! `traversal` visits the search tree, and `emitter` filters and writes its nodes. `matcher` finds
//! the occurrences of a known episode.

mod antecedent_counter;
mod emitter;
mod extension;
mod known_episodes;
mod last_event_table;
mod mask_matrix;
mod mask_projection;
mod matcher;
mod matches;
mod required_items;
mod stream;
mod table_projection;
#[cfg(test)]
mod tests;
mod traversal;
mod window_projection;

use emitter::{EpisodeEmitter, EpisodeSearch};
pub use known_episodes::EpisodeMatcher;
pub use matcher::OccurrenceBuffer;
pub use stream::EventStream;

use crate::search::{PatternSink, SearchContext, SearchResult};
use crate::sequence::prefix::SequenceExtension;
use crate::sequence::subsumption::{Candidates, Containment};
use crate::sequence::{SequenceBatch, SequenceColumns};

/// The kind of result that a search produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpisodeKind {
    /// All frequent episodes.
    Frequent,
    /// Episodes that no other frequent episode contains.
    Maximal,
    /// Rules `antecedent => consequent`, where the consequent is the last event of a frequent
    /// episode with at least two events. The consequent count of a rule is
    /// [`EventStream::count_preceding_events`].
    Rules,
}

/// The parameters of [`mine_episodes`].
#[derive(Clone, Copy, Debug)]
pub struct EpisodeTask<'a> {
    pub kind: EpisodeKind,
    /// The columns to fill. Episodes have no `ids`.
    pub columns: SequenceColumns,
    /// Whether the output needs the antecedent count and the consequent count of each rule.
    pub has_side_counts: bool,
    /// Output value of each item, indexed by item. If `None`, the items themselves are written.
    pub labels: Option<&'a [u32]>,
}

/// Mines the episodes or rules of `stream` that `task` describes and that satisfy the threshold and
/// constraint of `search`. Passes them to `sink` in batches, in unspecified order.
///
/// `search.total_weight` must be the total weight of the events. A search for maximal episodes
/// cannot be partitioned.
///
/// # Errors
///
/// Returns an error if the query is cancelled, the memory pool rejects a reservation, the number of
/// candidates for maximal episodes exceeds a 32-bit limit, or `sink` fails.
pub fn mine_episodes(
    stream: &EventStream,
    task: EpisodeTask,
    search: &SearchContext,
    sink: PatternSink<SequenceBatch>,
) -> SearchResult {
    if task.kind != EpisodeKind::Maximal {
        return traversal::search_episodes(&EpisodeSearch::try_new(stream, task, search, sink)?);
    }

    // An episode that the constraint rejects can still contain one that it accepts.
    let candidates = Candidates::collect(search.query_context, |sink| {
        let search =
            &SearchContext::new(search.query_context, search.total_weight, search.min_count);
        traversal::search_episodes(&EpisodeSearch::try_new(stream, task, search, sink)?)
    })?;

    let is_contiguous = stream.gap_constraints.is_contiguous;
    let containment = Containment { requires_equal_count: false, is_contiguous };
    let shared = EpisodeSearch::try_new(stream, task, search, sink)?;
    let mut emitter = EpisodeEmitter::new(&shared);
    candidates.for_each_unsubsumed(containment, search, |batch, row| {
        emitter.prefix.truncate(0);
        for &extension in &batch.items[row] {
            emitter.push_extension(SequenceExtension(extension), batch.counts[row]);
        }
        if emitter.satisfies_constraint() { emitter.emit_episode() } else { Ok(()) }
    })?;
    emitter.finish()
}
