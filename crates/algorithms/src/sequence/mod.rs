//! Sequential pattern mining: frequent, closed and maximal patterns, and sequential rules.
//!
//! A sequence is a list of events, and an event is a set of items. The search is PrefixSpan (Pei et
//! al.): it extends a prefix by one item at a time, depth first, and counts the possible extensions
//! in the projected database, which consists of the positions that follow the prefix's matches. The
//! implementation adds the following to the textbook algorithm.
//!
//! 1. `loader` reduces the input to a `SequenceDatabase` of frequent items, and converts gap and
//!    span constraints to position ranges.
//!
//! 2. `prefix_span` separates the traversal from counting. `pseudo_projection` counts in the
//!    database itself and supports every input. It switches to `bitmap_projection` when a subtree
//!    has few frequent items. `byte_projection` replaces both for a small alphabet with a short
//!    `max_gap`.
//!
//! 3. Without gap constraints, `pattern_trie` stores the counts of the frequent patterns, and finds
//!    the closed or maximal ones by comparing counts. If the query prunes the search or the trie is
//!    too large, `closure` checks each pattern against its own supporting rows instead, and
//!    `suffixes` skips the parts that long rows have in common. With gap constraints both methods
//!    are unsound, so `subsumption` compares the candidates with each other.
//!
//! `spade` implements counting by id-list joins for the same traversal, and `gsp` is a separate
//! level-wise search. `matcher` finds the sequences that contain known patterns.

mod batch;
mod bitmap_projection;
pub(crate) mod buffer;
mod byte_projection;
mod closure;
pub(crate) mod constraint;
mod database;
pub(crate) mod dense_item_ids;
mod emitter;
pub(crate) mod extension_counter;
mod gap_constraints;
mod gsp;
pub(crate) mod input_filter;
mod insertion;
mod loader;
mod masks;
mod matcher;
mod node;
mod parallel;
mod pattern_trie;
pub(crate) mod prefix;
mod prefix_span;
mod pseudo_projection;
mod sequence_search;
mod sequences;
mod spade;
pub(crate) mod subsumption;
mod suffixes;
#[cfg(test)]
pub(crate) mod tests;

pub use batch::{SequenceBatch, SequenceColumns};
use constraint::SequenceConstraint;
use emitter::SequenceEmitter;
pub use gap_constraints::GapConstraints;
use input_filter::InputFilter;
use loader::RowOrder;
pub use matcher::{KnownSequences, SequenceMatcher};
use prefix::SequenceExtension;
use sequence_search::SequenceSearch;
pub use sequences::{EventTimes, Sequences};
use subsumption::{Candidates, Containment};

use crate::search::{PatternSink, SearchContext, SearchResult};

/// The kind of result that a search produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceKind {
    /// All frequent patterns.
    Frequent,
    /// Patterns that no frequent pattern with the same count contains.
    Closed,
    /// Patterns that no other frequent pattern contains.
    Maximal,
    /// Rules `antecedent => consequent`, where the consequent is the last event of a frequent
    /// pattern with at least two events.
    Rules,
}

impl SequenceKind {
    /// Returns whether the result is a condensed representation: closed or maximal patterns.
    fn is_condensed(self) -> bool {
        matches!(self, Self::Closed | Self::Maximal)
    }

    /// Returns whether the per-pattern checks of the `closure` module are needed and sound.
    fn uses_closure_check(self, gap_constraints: GapConstraints) -> bool {
        self.is_condensed() && gap_constraints.is_unconstrained()
    }
}

/// The search algorithm. All algorithms produce the same result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceAlgorithm {
    /// PrefixSpan, with the projection that is fastest for the input.
    Auto,
    /// GSP: level-wise candidate generation and counting.
    Gsp,
    /// SPADE: depth-first id-list joins.
    Spade,
}

impl SequenceAlgorithm {
    /// Returns whether the algorithm can restrict a search for `kind` to the search partitions of
    /// one task.
    pub fn supports_partitions(self, kind: SequenceKind, gap_constraints: GapConstraints) -> bool {
        self != Self::Gsp && (gap_constraints.is_unconstrained() || !kind.is_condensed())
    }
}

/// The parameters of [`mine_sequences`].
#[derive(Clone, Copy, Debug)]
pub struct SequenceTask<'a> {
    pub kind: SequenceKind,
    pub algorithm: SequenceAlgorithm,
    pub gap_constraints: GapConstraints,
    pub columns: SequenceColumns,
    /// Output value of each item, indexed by item. If `None`, the items themselves are written.
    pub labels: Option<&'a [u32]>,
}

/// Mines the patterns or rules of `input` that `task` describes and that satisfy the threshold and
/// constraint of `search`. Passes them to `sink` in batches, in unspecified order.
///
/// # Errors
///
/// Returns an error if the query is cancelled, the memory pool rejects a reservation, the input or
/// the number of candidates exceeds a 32-bit limit, or `sink` fails.
pub fn mine_sequences(
    input: &Sequences,
    task: SequenceTask,
    search: &SearchContext,
    sink: PatternSink<SequenceBatch>,
) -> SearchResult {
    let SequenceTask { kind, algorithm, gap_constraints, columns, labels } = task;
    let uses_subsumption_check = requires_subsumption_check(input, task, search);
    let min_count =
        if kind == SequenceKind::Maximal { search.min_count } else { search.current_min_count() };

    let is_constrained = !search.constraint.is_unconstrained();
    let input_filter = InputFilter {
        constraint: search.constraint,
        // Sequences that cannot contain a requested pattern still contribute to the side counts of
        // a rule, and can contain a superpattern of a candidate.
        drops_sequences: is_constrained && kind != SequenceKind::Rules && !uses_subsumption_check,
        // An item that the constraint excludes can still make a pattern non-closed.
        drops_items: is_constrained && !kind.is_condensed(),
    };
    let row_order = if kind.uses_closure_check(gap_constraints) {
        RowOrder::ShortestFirst
    } else {
        RowOrder::Input
    };
    let database =
        &loader::load_database(input, gap_constraints, min_count, input_filter, row_order, search)?;

    let get_label = |&item: &u32| labels.map_or(item, |labels| labels[item as usize]);
    let labels: Vec<u32> = database.items.iter().map(get_label).collect();
    let mut reservation = search.query_context.try_reserve(size_of_val(labels.as_slice()))?;
    let needs_occurrence_index = kind == SequenceKind::Rules && database.has_multi_item_events();
    let occurrence_index = needs_occurrence_index
        .then(|| database.build_occurrence_index(&mut reservation))
        .transpose()?;
    let constraint =
        SequenceConstraint::new(search, &database.items, database.has_multi_item_events());
    let labels = Some(labels.as_slice());
    let partition_depth = search
        .partitions
        .map_or(0, |partitions| partitions.compute_prefix_length(database.counts.iter().copied()));
    let occurrence_index = occurrence_index.as_ref();
    let shared = SequenceSearch {
        search,
        database,
        kind,
        columns,
        labels,
        constraint,
        partition_depth,
        occurrence_index,
        sink,
    };
    if algorithm == SequenceAlgorithm::Auto && pattern_trie::try_mine_by_trie(&shared, min_count)? {
        Ok(())
    } else if uses_subsumption_check {
        mine_with_subsumption_check(algorithm, &shared, min_count)
    } else {
        run_algorithm(algorithm, &shared)
    }
}

/// Collects all candidates whose count is at least `min_count`, ignoring the constraint, and then
/// emits those that no other candidate subsumes.
fn mine_with_subsumption_check<'a>(
    algorithm: SequenceAlgorithm,
    shared: &'a SequenceSearch<'a>,
    min_count: u64,
) -> SearchResult {
    let SequenceSearch { search, database, kind, columns, .. } = *shared;
    let candidates = Candidates::collect(search.query_context, |sink| {
        let search = &SearchContext::new(search.query_context, search.total_weight, min_count);
        let candidate_search = SequenceSearch {
            search,
            columns: SequenceColumns { has_items: true, has_events: false, ..columns },
            labels: None,
            constraint: SequenceConstraint::new(
                search,
                &database.items,
                database.has_multi_item_events(),
            ),
            sink,
            ..*shared
        };
        run_algorithm(algorithm, &candidate_search)
    })?;

    let containment = Containment {
        requires_equal_count: kind == SequenceKind::Closed,
        is_contiguous: database.gap_constraints.is_contiguous,
    };
    let mut emitter = SequenceEmitter::new(shared);
    candidates.for_each_unsubsumed(containment, search, |batch, row| {
        emitter.prefix.truncate(0);
        for &extension in &batch.items[row] {
            emitter.push_extension(SequenceExtension(extension), batch.counts[row]);
        }
        if !emitter.satisfies_constraint() {
            return Ok(());
        }
        if columns.has_ids {
            batch.ids[row].clone_into(&mut emitter.supporting_rows);
        }
        emitter.emit_prefix()
    })?;
    emitter.finish()
}

/// Returns whether closed or maximal patterns are found by comparing candidates with each other,
/// instead of by checking each pattern against its supporting rows.
fn requires_subsumption_check(
    input: &Sequences,
    task: SequenceTask,
    search: &SearchContext,
) -> bool {
    // The maximality check reads most supporting rows of a pattern. With at least this many rows
    // per pattern, comparing candidates is cheaper, unless a constraint or a limit avoids most
    // checks.
    const MIN_SUBSUMPTION_ROW_COUNT: f64 = 64.0;
    let min_row_count = search.min_count as f64 / search.total_weight as f64 * input.len() as f64;
    let emits_all_patterns = search.constraint.is_unconstrained()
        && search.limit.is_none()
        && search.partitions.is_none();
    let is_subsumption_cheaper = task.kind == SequenceKind::Maximal
        && emits_all_patterns
        && min_row_count >= MIN_SUBSUMPTION_ROW_COUNT;
    let can_check_closure =
        task.gap_constraints.is_unconstrained() && task.algorithm != SequenceAlgorithm::Gsp;
    task.kind.is_condensed() && (is_subsumption_cheaper || !can_check_closure)
}

fn run_algorithm<'a>(algorithm: SequenceAlgorithm, shared: &'a SequenceSearch<'a>) -> SearchResult {
    match algorithm {
        SequenceAlgorithm::Auto if byte_projection::is_applicable(shared) => {
            byte_projection::mine_by_byte_projection(shared)
        }
        SequenceAlgorithm::Auto => pseudo_projection::mine_by_pseudo_projection(shared),
        SequenceAlgorithm::Gsp => gsp::mine_by_gsp(shared),
        SequenceAlgorithm::Spade => spade::mine_by_spade(shared),
    }
}
