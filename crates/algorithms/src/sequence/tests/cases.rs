//! Builds fixed and random test cases, and runs the miner on them.

use std::sync::Mutex;

use fastrand::Rng;

use super::super::*;
use super::oracle::{EventList, ResultRow, SequenceCase, SideCounts, TestSequence};
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::primitives::FlatLists;
use crate::search::{BatchLimits, PatternBatch, QueryContext, SearchPartitions};
use crate::statistics::RuleMeasure;

pub const KINDS: [SequenceKind; 4] =
    [SequenceKind::Frequent, SequenceKind::Closed, SequenceKind::Maximal, SequenceKind::Rules];
pub const ALGORITHMS: [SequenceAlgorithm; 3] =
    [SequenceAlgorithm::Auto, SequenceAlgorithm::Gsp, SequenceAlgorithm::Spade];

/// The size limits of a random case.
#[derive(Clone, Copy)]
pub struct CaseSize {
    pub sequence_count: usize,
    pub alphabet_size: u32,
    /// Maximum number of items in a sequence.
    pub max_length: usize,
    pub max_event_size: usize,
}

impl SequenceCase {
    pub fn from_sequences(sequences: impl IntoIterator<Item = EventList>, min_count: u64) -> Self {
        let sequences = sequences.into_iter().map(TestSequence::new).collect();
        Self {
            sequences,
            gap_constraints: GapConstraints::default(),
            min_count,
            constraint: Constraint::default(),
        }
    }

    /// Generates sequences that often share subsequences, so that many patterns are not closed.
    pub fn generate_random(rng: &mut Rng, size: CaseSize) -> Self {
        let mut sequences: Vec<EventList> = Vec::new();
        for _ in 0..size.sequence_count {
            let template = if rng.bool() { rng.choice(&sequences).cloned() } else { None };
            let mut events = template.unwrap_or_default();
            events.retain(|_| rng.u8(..6) > 0);
            let mut remaining_length =
                rng.usize(..=size.max_length).saturating_sub(events.concat().len());
            while remaining_length > 0 {
                let event_size = if size.max_event_size == 1 {
                    1
                } else {
                    rng.usize(..=size.max_event_size.min(remaining_length))
                };
                let event = (0..event_size).map(|_| rng.u32(..size.alphabet_size)).collect();
                events.insert(rng.usize(..=events.len()), event);
                remaining_length -= event_size;
            }
            sequences.push(events);
        }
        Self::from_sequences(sequences, rng.u64(1..4))
    }

    pub fn randomize_weights(&mut self, rng: &mut Rng) {
        self.sequences.iter_mut().for_each(|sequence| sequence.weight = rng.u64(..4));
    }

    pub fn randomize_gap_constraints(&mut self, rng: &mut Rng) {
        let mut generate_bound =
            |max_bound| Some(rng.u64(..=max_bound)).filter(|_| rng.u8(..5) < 2);
        let min_gap = generate_bound(3);
        let max_gap = generate_bound(4);
        let max_span = generate_bound(7);
        self.gap_constraints =
            GapConstraints { min_gap, max_gap, max_span, is_contiguous: rng.u8(..4) == 0 };
        if rng.bool() {
            for sequence in &mut self.sequences {
                let mut time = rng.i64(-5..5);
                sequence.times.fill_with(|| {
                    time += rng.i64(1..4);
                    time
                });
            }
        }
    }

    /// Adds a random conjunction of disjunctions of range predicates that are valid for `kind`.
    pub fn add_random_constraint(&mut self, rng: &mut Rng, kind: SequenceKind, alphabet_size: u32) {
        let parts: &[PatternPart] = match kind {
            SequenceKind::Rules => {
                &[PatternPart::Whole, PatternPart::Antecedent, PatternPart::Consequent]
            }
            _ => &[
                PatternPart::Whole,
                PatternPart::FirstItem,
                PatternPart::LastItem,
                PatternPart::FirstEvent,
                PatternPart::LastEvent,
            ],
        };
        let mut generate_leaf = |rng: &mut Rng| {
            let part = parts[rng.usize(..parts.len())];
            let min_value = -rng.i8(0..5) / 4;
            let item_values = (0..alphabet_size).map(|_| f64::from(rng.i8(min_value..2)));
            let values_id = self.constraint.add_item_values(item_values);
            let (metric, bound) = match rng.u8(..8) {
                0 => (PatternMetric::Count, f64::from(rng.u8(1..5))),
                1 => (PatternMetric::Support, rng.f64()),
                2 | 3 => (PatternMetric::Length(part), f64::from(rng.u8(1..4))),
                4 if kind == SequenceKind::Rules => {
                    (PatternMetric::Measure(RuleMeasure::Lift), 2.0 * rng.f64())
                }
                _ => (PatternMetric::Sum(part, values_id), f64::from(rng.u8(..2))),
            };
            let create_interval = if rng.bool() { Interval::at_least } else { Interval::at_most };
            ConstraintExpr::InRange(metric, create_interval(bound))
        };
        let mut generate_clause = |rng: &mut Rng| {
            ConstraintExpr::from_disjuncts((0..rng.u8(2..5) / 2).map(|_| generate_leaf(rng)))
        };
        let expr = ConstraintExpr::from_conjuncts((0..rng.u8(1..3)).map(|_| generate_clause(rng)));
        self.constraint.add_conjunct(expr);
    }

    pub fn set_max_length(&mut self, max_length: u8) {
        let length = PatternMetric::Length(PatternPart::Whole);
        self.constraint
            .add_conjunct(ConstraintExpr::InRange(length, Interval::at_most(max_length.into())));
    }

    /// Builds the miner's input, omitting the optional columns that the case does not need.
    pub fn build_input(&self) -> Sequences {
        let iter_sequences = || self.sequences.iter();
        let events: FlatLists =
            iter_sequences().flat_map(|sequence| sequence.events.clone()).collect();
        let times: FlatLists<i64> =
            iter_sequences().map(|sequence| sequence.times.clone()).collect();
        let has_explicit_times = iter_sequences().any(|sequence| {
            sequence.times.iter().zip(0..).any(|(&time, position)| time != position)
        });
        let has_single_item_events = events.iter().all(|event| event.len() == 1);
        let is_weighted = iter_sequences().any(|sequence| sequence.weight != 1);
        Sequences {
            items: events.values,
            event_offsets: (!has_single_item_events).then_some(events.offsets),
            offsets: times.offsets,
            times: if has_explicit_times {
                EventTimes::Explicit(times.values)
            } else {
                EventTimes::Positions
            },
            weights: is_weighted
                .then(|| iter_sequences().map(|sequence| sequence.weight).collect()),
        }
    }

    pub fn build_task(
        &self,
        kind: SequenceKind,
        algorithm: SequenceAlgorithm,
    ) -> SequenceTask<'static> {
        let columns = SequenceColumns { has_items: true, has_events: true, has_ids: true };
        SequenceTask {
            kind,
            algorithm,
            gap_constraints: self.gap_constraints,
            columns,
            labels: None,
        }
    }

    pub fn build_search<'a>(&'a self, query_context: &'a QueryContext) -> SearchContext<'a> {
        let mut search = SearchContext::new(query_context, self.total_weight(), self.min_count);
        search.constraint = &self.constraint;
        search.batch_limits = BatchLimits { max_patterns: 7, max_values: 1 << 10 };
        search
    }

    /// Returns the result of `algorithm`, sorted by pattern.
    pub fn mine_patterns(
        &self,
        kind: SequenceKind,
        algorithm: SequenceAlgorithm,
        query_context: &QueryContext,
    ) -> SearchResult<Vec<ResultRow>> {
        self.mine_in_partitions(kind, algorithm, query_context, 1)
    }

    /// Runs one search per search partition, and returns the combined result sorted by pattern.
    pub fn mine_in_partitions(
        &self,
        kind: SequenceKind,
        algorithm: SequenceAlgorithm,
        query_context: &QueryContext,
        partition_count: usize,
    ) -> SearchResult<Vec<ResultRow>> {
        self.run_task(self.build_task(kind, algorithm), query_context, partition_count)
    }

    /// Like [`Self::mine_patterns`] with the default algorithm, but leaves `ids` empty. Closed and
    /// maximal patterns can then come from the `pattern_trie` module.
    pub fn mine_without_ids(
        &self,
        kind: SequenceKind,
        query_context: &QueryContext,
    ) -> SearchResult<Vec<ResultRow>> {
        let mut task = self.build_task(kind, SequenceAlgorithm::Auto);
        task.columns.has_ids = false;
        self.run_task(task, query_context, 1)
    }

    fn run_task(
        &self,
        task: SequenceTask,
        query_context: &QueryContext,
        partition_count: usize,
    ) -> SearchResult<Vec<ResultRow>> {
        let combined_batch = Mutex::new(SequenceBatch::default());
        let sink = |batch| {
            combined_batch.lock().unwrap().append(&batch);
            Ok(())
        };
        for partitions in SearchPartitions::iter_singletons(partition_count) {
            let mut search = self.build_search(query_context);
            search.partitions = (partition_count > 1).then_some(&partitions);
            mine_sequences(&self.build_input(), task, &search, &sink)?;
        }
        let combined_batch = combined_batch.into_inner().unwrap();
        let mut rows: Vec<ResultRow> = (0..combined_batch.counts.len())
            .map(|row| read_result_row(&combined_batch, row, task.kind))
            .collect();
        rows.sort();
        Ok(rows)
    }
}

pub fn read_result_row(batch: &SequenceBatch, row: usize, kind: SequenceKind) -> ResultRow {
    let bounds = [&batch.events[row], &[batch.items.offsets[row + 1]]].concat();
    let read_event =
        |offsets: &[u32]| batch.items.values[offsets[0] as usize..offsets[1] as usize].to_vec();
    let mut pattern: EventList = bounds.windows(2).map(read_event).collect();
    let side_counts = (kind == SequenceKind::Rules).then(|| {
        pattern.push(batch.consequents[row].to_vec());
        SideCounts {
            antecedent_count: batch.antecedent_counts[row],
            consequent_count: batch.consequent_counts[row],
        }
    });
    let mut ids = if batch.ids.is_empty() { Vec::new() } else { batch.ids[row].to_vec() };
    ids.sort_unstable();
    ResultRow { pattern, count: batch.counts[row], ids, side_counts }
}
