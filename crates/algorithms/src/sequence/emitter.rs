//! Writes the patterns and rules that an algorithm finds to output batches.

use super::sequence_search::SequenceSearch;
use hashbrown::HashMap;

use super::database::Occurrence;
use super::prefix::{SequenceExtension, SequencePrefix};
use super::{SequenceBatch, SequenceKind};
use crate::search::{MemoryReservation, PatternEmitter, SearchResult};
use crate::statistics::ContingencyTable;

/// One thread's current prefix and output buffer.
pub struct SequenceEmitter<'a> {
    pub shared: &'a SequenceSearch<'a>,
    pub pattern_emitter: PatternEmitter<'a, SequenceBatch>,
    pub prefix: SequencePrefix,
    /// The database rows that contain the prefix. Valid only if
    /// `SequenceSearch::needs_supporting_rows` is true.
    pub supporting_rows: Vec<u32>,
    pub reservation: MemoryReservation,
    /// Cached support counts of consequents with several items.
    consequent_counts: HashMap<Box<[SequenceExtension]>, u64>,
}

impl<'a> SequenceEmitter<'a> {
    pub fn new(shared: &'a SequenceSearch<'a>) -> Self {
        Self {
            shared,
            pattern_emitter: PatternEmitter::new(shared.search, shared.sink),
            prefix: SequencePrefix::default(),
            supporting_rows: Vec::new(),
            reservation: shared.search.query_context.new_reservation(),
            consequent_counts: HashMap::new(),
        }
    }

    /// Records `work` units, and periodically checks for cancellation.
    #[inline(always)]
    pub fn record_work(&mut self, work: usize) -> SearchResult {
        self.pattern_emitter.record_work(work)
    }

    /// Appends `extension` to the prefix, whose support count becomes `count`.
    #[inline(always)]
    pub fn push_extension(&mut self, extension: SequenceExtension, count: u64) {
        let label =
            self.shared.labels.map_or(extension.0, |labels| labels[extension.code() as usize]);
        self.prefix.push(extension, label, count);
    }

    /// Flushes the remaining output and the metrics.
    pub fn finish(mut self) -> SearchResult {
        self.pattern_emitter.metrics.work = self.pattern_emitter.work;
        self.pattern_emitter.finish()
    }

    /// Returns the minimum count of the extensions that the search must find. The maximality check
    /// needs all frequent extensions, including those below the output threshold.
    #[inline(always)]
    pub fn get_min_count(&self) -> u64 {
        if self.shared.kind == SequenceKind::Maximal {
            self.shared.search.min_count
        } else {
            self.pattern_emitter.min_count
        }
    }

    /// Returns whether the prefix satisfies the constraint, ignoring conditions on rule measures.
    #[inline(always)]
    pub fn satisfies_constraint(&self) -> bool {
        self.shared.constraint.accepts_all
            || self.shared.constraint.accepts_pattern(&self.prefix, None)
    }

    /// Returns whether the prefix belongs to one of this task's search partitions.
    #[cold]
    pub fn is_in_assigned_partitions(&self) -> bool {
        self.prefix.is_in_assigned_partitions(self.shared.search, &self.shared.database.items)
    }

    /// Emits the prefix as a pattern or a rule. [`Self::satisfies_constraint`] must be true.
    #[inline(always)]
    pub fn emit_prefix(&mut self) -> SearchResult {
        if self.shared.kind == SequenceKind::Rules {
            self.emit_rule()
        } else {
            self.write_pattern(self.prefix.len())
        }
    }

    /// Emits the rule whose consequent is the last event of the prefix, if the prefix has at least
    /// two events and the rule satisfies the constraint.
    fn emit_rule(&mut self) -> SearchResult {
        let antecedent_length = self.prefix.last_event_range().start;
        if antecedent_length == 0 {
            return Ok(());
        }
        let rule = ContingencyTable {
            joint_count: self.prefix.support_count(),
            antecedent_count: self.prefix.counts[antecedent_length - 1],
            consequent_count: self.count_consequent(antecedent_length)?,
            total_weight: self.shared.search.total_weight,
        };
        if !self.shared.constraint.accepts_pattern(&self.prefix, Some(rule)) {
            return Ok(());
        }
        let batch = &mut self.pattern_emitter.patterns;
        batch.push_consequent(&self.prefix.labels[antecedent_length..], rule);
        self.write_pattern(antecedent_length)
    }

    /// Returns the support count of the prefix's last event as a separate pattern.
    fn count_consequent(&mut self, antecedent_length: usize) -> SearchResult<u64> {
        let database = self.shared.database;
        let event = &self.prefix.extensions[antecedent_length..];
        let first_code = event[0].code() as usize;
        let Some(occurrence_index) = self.shared.occurrence_index.filter(|_| event.len() > 1)
        else {
            return Ok(database.counts[first_code]);
        };
        if let Some(&count) = self.consequent_counts.get(event) {
            return Ok(count);
        }

        let iter_codes = || event.iter().map(|extension| extension.code());
        let contains_event = |occurrence: &Occurrence| {
            database.event_contains(occurrence.position as usize, iter_codes())
        };
        let count = occurrence_index[first_code]
            .chunk_by(|a, b| a.row == b.row)
            .filter(|same_row| same_row.iter().any(contains_event))
            .map(|same_row| database.get_weight(same_row[0].row))
            .sum();

        self.reservation
            .try_grow(size_of_val(event) + 2 * size_of::<(Box<[SequenceExtension]>, u64)>())?;
        self.consequent_counts.insert(event.into(), count);
        self.record_work(4 * occurrence_index[first_code].len())?;
        Ok(count)
    }

    /// Appends a row with the first `len` items of the prefix to the output batch.
    #[inline(always)]
    fn write_pattern(&mut self, len: usize) -> SearchResult {
        let batch = &mut self.pattern_emitter.patterns;
        let columns = self.shared.columns;
        batch.push_pattern(&self.prefix, len, columns);
        if columns.has_ids {
            let sequence_indices =
                self.shared.labels.map(|_| &self.shared.database.sequence_indices);
            batch.ids.push(
                self.supporting_rows
                    .iter()
                    .map(|&row| sequence_indices.map_or(row, |indices| indices[row as usize])),
            );
        }
        self.pattern_emitter.flush_if_full()
    }
}
