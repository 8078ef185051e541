//! Applies the constraint to the episodes that the search finds, and writes them to batches.

use hashbrown::HashMap;

use super::antecedent_counter::AntecedentCounter;
use super::extension::EpisodeExtension;
use super::matches::{Matches, ScanScope};
use super::required_items::restrict_spans;
use super::{EpisodeKind, EpisodeTask, EventStream};
use crate::Item;
use crate::constraint::PatternMetric;
use crate::search::{MemoryReservation, PatternEmitter, PatternSink, SearchContext, SearchResult};
use crate::sequence::SequenceBatch;
use crate::sequence::constraint::SequenceConstraint;
use crate::sequence::extension_counter::{CounterSlot, ExtensionCounter};
use crate::sequence::input_filter::InputFilter;
use crate::sequence::prefix::{Code, SequenceExtension, SequencePrefix};
use crate::statistics::ContingencyTable;

/// The read-only state that all threads of one search share.
pub struct EpisodeSearch<'a> {
    pub stream: &'a EventStream<'a>,
    pub search: &'a SearchContext<'a>,
    /// The result of [`restrict_spans`]. If it is set, the count of a prefix is its head frequency
    /// only if the prefix satisfies the constraint.
    pub restricted_span_ends: Option<Vec<u32>>,
    task: EpisodeTask<'a>,
    constraint: SequenceConstraint<'a>,
    /// For each code, whether the constraint allows it in an episode. Empty without a constraint.
    is_code_allowed: Vec<bool>,
    /// Number of leading extensions that determine an episode's search partition, or 0 if the
    /// search is not partitioned.
    partition_depth: usize,
    sink: PatternSink<'a, SequenceBatch>,
    _reservation: MemoryReservation,
}

impl<'a> EpisodeSearch<'a> {
    pub fn try_new(
        stream: &'a EventStream<'a>,
        mut task: EpisodeTask<'a>,
        search: &'a SearchContext<'a>,
        sink: PatternSink<'a, SequenceBatch>,
    ) -> SearchResult<Self> {
        let mut reservation = search.query_context.try_reserve(stream.items.len())?;
        let restricted_span_ends = match task.kind {
            EpisodeKind::Maximal => None,
            _ => restrict_spans(stream, search, &mut reservation)?,
        };
        let constraint = search.constraint;
        task.has_side_counts |=
            constraint.expr.has_leaf(&|metric, _| matches!(metric, PatternMetric::Measure(_)));
        let mut is_code_allowed = Vec::new();
        if !constraint.is_unconstrained() {
            let input_filter =
                InputFilter { constraint, drops_sequences: false, drops_items: true };
            let allows_item = input_filter.create_item_predicate(&stream.items);
            is_code_allowed.extend(stream.items.iter().copied().map(allows_item));
        }
        let partition_depth = search.partitions.map_or(0, |partitions| {
            let codes = 0..stream.items.len() as Code;
            partitions.compute_prefix_length(codes.map(|code| stream.count_code(code)))
        });
        let constraint =
            SequenceConstraint::new(search, &stream.items, stream.has_multi_item_events);
        Ok(Self {
            stream,
            search,
            restricted_span_ends,
            task,
            constraint,
            is_code_allowed,
            partition_depth,
            sink,
            _reservation: reservation,
        })
    }

    #[inline(always)]
    pub fn allows_code(&self, code: Code) -> bool {
        self.is_code_allowed.get(code as usize).copied().unwrap_or(true)
    }
}

/// One thread's current prefix and output buffer.
pub struct EpisodeEmitter<'a> {
    pub shared: &'a EpisodeSearch<'a>,
    pub pattern_emitter: PatternEmitter<'a, SequenceBatch>,
    pub prefix: SequencePrefix,
    extension_counter: Option<ExtensionCounter>,
    antecedent_counter: Option<AntecedentCounter>,
    consequent_counts: HashMap<Box<[SequenceExtension]>, u64>,
    reservation: MemoryReservation,
}

impl<'a> EpisodeEmitter<'a> {
    pub fn new(shared: &'a EpisodeSearch<'a>) -> Self {
        Self {
            shared,
            pattern_emitter: PatternEmitter::new(shared.search, shared.sink),
            prefix: SequencePrefix::default(),
            extension_counter: None,
            antecedent_counter: None,
            consequent_counts: HashMap::new(),
            reservation: shared.search.query_context.new_reservation(),
        }
    }

    /// Returns the extension counter, which is created on first use, and the pattern emitter.
    pub fn get_counter_and_emitter(
        &mut self,
    ) -> SearchResult<(&mut ExtensionCounter, &mut PatternEmitter<'a, SequenceBatch>)> {
        let EventStream { items, has_multi_item_events, .. } = self.shared.stream;
        let counter = match &mut self.extension_counter {
            Some(counter) => counter,
            empty => empty.insert(ExtensionCounter::new(
                items.len(),
                *has_multi_item_events,
                &mut self.reservation,
            )?),
        };
        Ok((counter, &mut self.pattern_emitter))
    }

    /// Returns the frequent extensions of `matches` in `scope` whose items the constraint allows.
    pub fn count_extensions(
        &mut self,
        matches: &Matches,
        scope: ScanScope,
    ) -> SearchResult<Vec<EpisodeExtension>> {
        let shared = self.shared;
        let (counter, emitter) = self.get_counter_and_emitter()?;
        matches.count_extensions(shared.stream, scope, counter, emitter)?;
        let mut extensions = Vec::new();
        counter.drain(|extension, CounterSlot { count, occurrence_count: end_count, .. }| {
            if count >= emitter.min_count && shared.allows_code(extension.code()) {
                let index = extensions.len() as u32;
                extensions.push(EpisodeExtension { extension, count, index, end_count });
            }
        });
        Ok(extensions)
    }

    /// Flushes the remaining output and the metrics.
    pub fn finish(mut self) -> SearchResult {
        self.pattern_emitter.metrics.work = self.pattern_emitter.work;
        self.pattern_emitter.finish()
    }

    /// Appends `extension` to the prefix, whose count becomes `count`.
    #[inline(always)]
    pub fn push_extension(&mut self, extension: SequenceExtension, count: u64) {
        let item = self.shared.stream.items[extension.code() as usize];
        let label = self.shared.task.labels.map_or(item, |labels| labels[item as usize]);
        self.prefix.push(extension, label, count);
    }

    /// Returns whether the prefix satisfies the constraint, ignoring conditions on rule measures.
    pub fn satisfies_constraint(&self) -> bool {
        let constraint = &self.shared.constraint;
        constraint.accepts_all || constraint.accepts_pattern(&self.prefix, None)
    }

    /// Returns whether neither the prefix nor an extension of it can be among the top k.
    #[inline(always)]
    pub fn is_below_top_k(&self) -> bool {
        let EpisodeSearch { stream, search, .. } = self.shared;
        let min_count = self.pattern_emitter.min_count;
        self.prefix.support_count() < min_count
            || self.prefix.can_prune_by_tie_breakers(search, min_count, stream.codes.len())
    }

    /// Emits those of `extensions`, which are all frequent extensions of the prefix, that satisfy
    /// the constraint. Returns those whose subtrees must be searched.
    pub fn emit_extensions(
        &mut self,
        extensions: &[EpisodeExtension],
    ) -> SearchResult<Vec<EpisodeExtension>> {
        let EpisodeSearch { stream, task, constraint, .. } = self.shared;
        let depth = self.prefix.len();
        if task.kind == EpisodeKind::Maximal {
            if extensions.is_empty() && depth > 0 {
                self.emit_candidate()?;
            }
            self.pattern_emitter.record_node(32 + depth)?;
            return Ok(extensions.to_vec());
        }

        // With unbounded gaps, every item that a descendant adds is a frequent extension itself.
        let codes = extensions.iter().map(|frequent| frequent.extension.code());
        if !constraint.accepts_all
            && depth > 0
            && stream.gap_constraints.allows_unbounded_gaps()
            && !constraint.may_accept_extension_by(&self.prefix, codes)
        {
            self.pattern_emitter.metrics.branches_pruned += 1;
            return Ok(Vec::new());
        }

        let mut children = Vec::with_capacity(extensions.len());
        for &frequent in extensions {
            self.push_extension(frequent.extension, frequent.count);
            if self.visit_prefix()? {
                children.push(frequent);
            }
            self.prefix.truncate(depth);
        }
        Ok(children)
    }

    /// Emits the prefix if it belongs to the result. Returns whether an extension of it may.
    #[inline(always)]
    fn visit_prefix(&mut self) -> SearchResult<bool> {
        let EpisodeSearch { stream, search, constraint, partition_depth, .. } = self.shared;
        self.pattern_emitter.record_node(32 + self.prefix.len())?;
        if self.is_below_top_k() {
            return Ok(false);
        }
        let is_assigned = self.prefix.len() > *partition_depth
            || self.prefix.is_in_assigned_partitions(search, &stream.items);
        if is_assigned && self.satisfies_constraint() {
            match self.shared.task.kind {
                EpisodeKind::Rules => self.emit_rule()?,
                _ => self.emit_episode()?,
            }
        }
        let should_extend = (is_assigned || self.prefix.len() < *partition_depth)
            && (constraint.accepts_all || constraint.may_accept_extension(&self.prefix));
        self.pattern_emitter.metrics.branches_pruned += u64::from(!should_extend);
        Ok(should_extend)
    }

    /// Writes the prefix as an episode.
    #[inline(always)]
    pub fn emit_episode(&mut self) -> SearchResult {
        let batch = &mut self.pattern_emitter.patterns;
        batch.push_pattern(&self.prefix, self.prefix.len(), self.shared.task.columns);
        self.pattern_emitter.flush_if_full()
    }

    /// Writes the prefix as a candidate for a maximal episode.
    fn emit_candidate(&mut self) -> SearchResult {
        let batch = &mut self.pattern_emitter.patterns;
        batch.items.push(self.prefix.extensions.iter().map(|extension| extension.0));
        batch.counts.push(self.prefix.support_count());
        self.pattern_emitter.flush_if_full()
    }

    /// Writes the rule whose consequent is the last event of the prefix, if the prefix has at least
    /// two events and the rule satisfies the constraint.
    fn emit_rule(&mut self) -> SearchResult {
        let EpisodeSearch { search, task, constraint, .. } = self.shared;
        let antecedent_length = self.prefix.last_event_range().start;
        if antecedent_length == 0 {
            return Ok(());
        }
        let mut rule = ContingencyTable {
            joint_count: self.prefix.support_count(),
            antecedent_count: 0,
            consequent_count: 0,
            total_weight: search.total_weight,
        };
        if task.has_side_counts {
            rule.antecedent_count = self.count_antecedent(antecedent_length)?;
            rule.consequent_count = self.count_consequent(antecedent_length)?;
            if !constraint.accepts_all && !constraint.accepts_pattern(&self.prefix, Some(rule)) {
                return Ok(());
            }
        }
        let batch = &mut self.pattern_emitter.patterns;
        batch.push_pattern(&self.prefix, antecedent_length, task.columns);
        batch.push_consequent(&self.prefix.labels[antecedent_length..], rule);
        self.pattern_emitter.flush_if_full()
    }

    fn count_antecedent(&mut self, antecedent_length: usize) -> SearchResult<u64> {
        if self.shared.restricted_span_ends.is_none() {
            return Ok(self.prefix.counts[antecedent_length - 1]);
        }
        AntecedentCounter::count_episode(
            &mut self.antecedent_counter,
            self.shared.stream,
            &self.prefix.extensions[..antecedent_length],
            &mut self.pattern_emitter,
        )
    }

    fn count_consequent(&mut self, antecedent_length: usize) -> SearchResult<u64> {
        let stream = self.shared.stream;
        let event = &self.prefix.extensions[antecedent_length..];
        if let Some(&count) = self.consequent_counts.get(event) {
            return Ok(count);
        }
        let items: Vec<Item> =
            event.iter().map(|extension| stream.items[extension.code() as usize]).collect();
        let count = stream.count_preceding_events(&items);
        self.reservation
            .try_grow(size_of_val(event) + 2 * size_of::<(Box<[SequenceExtension]>, u64)>())?;
        self.consequent_counts.insert(event.into(), count);
        self.pattern_emitter
            .record_work(16 * stream.occurrences[event[0].code() as usize].len())?;
        Ok(count)
    }
}
