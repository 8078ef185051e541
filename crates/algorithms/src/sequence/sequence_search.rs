//! The shared state of a sequence search.

use super::constraint::SequenceConstraint;
use super::database::{Occurrence, SequenceDatabase};
use super::{SequenceBatch, SequenceColumns, SequenceKind};
use crate::primitives::FlatLists;
use crate::search::{PatternSink, SearchContext};

/// The read-only state that all threads of one search share.
pub struct SequenceSearch<'a> {
    pub search: &'a SearchContext<'a>,
    pub database: &'a SequenceDatabase,
    pub kind: SequenceKind,
    pub columns: SequenceColumns,
    /// The output value of each code. If `None`, the search collects candidates for the
    /// `subsumption` module: it writes encoded extensions instead of labels, and database rows
    /// instead of sequence indices.
    pub labels: Option<&'a [u32]>,
    pub constraint: SequenceConstraint<'a>,
    /// Number of leading extensions that determine a pattern's search partition, or 0 if the search
    /// is not partitioned.
    pub partition_depth: usize,
    /// The occurrences of each code. Present if rules can have consequents with several items.
    pub occurrence_index: Option<&'a FlatLists<Occurrence>>,
    pub sink: PatternSink<'a, SequenceBatch>,
}

impl SequenceSearch<'_> {
    /// Returns whether emitting or checking a pattern requires its supporting rows.
    pub fn needs_supporting_rows(&self) -> bool {
        self.columns.has_ids || self.uses_closure_check()
    }

    /// Returns whether closed or maximal patterns are checked against their supporting rows.
    pub fn uses_closure_check(&self) -> bool {
        self.kind.uses_closure_check(self.database.gap_constraints)
    }

    /// Returns whether the output consists of candidates for the `subsumption` module.
    pub fn is_collecting_candidates(&self) -> bool {
        self.labels.is_none()
    }
}
