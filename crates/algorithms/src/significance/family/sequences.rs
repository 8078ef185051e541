//! The closed sequential patterns of a group.

use super::{ContrastWeights, PatternFamily, TidsetSink, TransactionClasses, append_list};
use crate::primitives::FlatLists;
use crate::search::{PatternSink, SearchContext, SearchResult};
use crate::sequence::{
    GapConstraints, SequenceBatch, SequenceColumns, SequenceTask, Sequences, mine_sequences,
};

/// The patterns of `task`, which must be closed, in `sequences`, whose weights are not packed.
pub struct SequenceFamily<'a> {
    pub sequences: &'a Sequences,
    pub task: SequenceTask<'a>,
}

impl PatternFamily for SequenceFamily<'_> {
    type Batch = SequenceBatch;

    fn mine_patterns(
        &self,
        weights: ContrastWeights,
        search: &SearchContext,
        sink: PatternSink<SequenceBatch>,
    ) -> SearchResult {
        if !self.task.gap_constraints.is_unconstrained() {
            return self.mine_with_gap_constraints(weights, search, sink);
        }
        let _reservation = search.query_context.try_reserve(self.sequences.memory_size())?;
        let weights = Some(weights.packed_weights.to_vec());
        mine_sequences(&Sequences { weights, ..self.sequences.clone() }, self.task, search, sink)
    }

    fn mine_tidsets(
        &self,
        classes: &TransactionClasses,
        search: &SearchContext,
        sink: TidsetSink,
    ) -> SearchResult {
        let columns = SequenceColumns { has_ids: true, ..SequenceColumns::default() };
        mine_sequences(self.sequences, SequenceTask { columns, ..self.task }, search, &|batch| {
            sink(&batch.counts, &mut |row, tidset| classes.append_classes(&batch.ids[row], tidset))
        })
    }

    /// For each event: its time if a constraint refers to it, its length, and its sorted items.
    fn append_transaction_key(&self, transaction: usize, keys: &mut Vec<u32>) {
        let GapConstraints { min_gap, max_gap, max_span, .. } = self.task.gap_constraints;
        let has_time_constraint = min_gap.or(max_gap).or(max_span).is_some();
        let events = self.sequences.get_event_range(transaction);
        for event in events.clone() {
            if has_time_constraint {
                let time = self.sequences.get_elapsed_time(events.start, event);
                keys.extend([(time >> u32::BITS) as u32, time as u32]);
            }
            let items = &self.sequences.items[self.sequences.get_item_range(event..event + 1)];
            keys.push(items.len() as u32);
            let start = keys.len();
            keys.extend_from_slice(items);
            keys[start..].sort_unstable();
        }
    }

    fn append_row(source: &SequenceBatch, row: usize, destination: &mut SequenceBatch) {
        if !source.events.is_empty() {
            let old_start = source.items.offsets[row];
            let new_start = destination.items.values.len() as u32;
            let event_starts = source.events[row].iter();
            destination.events.push(event_starts.map(|start| start - old_start + new_start));
        }
        append_list(&source.items, row, &mut destination.items);
        append_list(&source.ids, row, &mut destination.ids);
        destination.counts.push(source.counts[row]);
    }

    fn is_streaming(&self) -> bool {
        self.task.gap_constraints.is_unconstrained()
    }
}

impl SequenceFamily<'_> {
    /// With gap constraints, a superpattern can have the same count in other sequences. Comparing
    /// packed counts would then make closedness depend on the labels. This search therefore uses
    /// the plain weights, and sums the packed weights of each pattern afterwards.
    fn mine_with_gap_constraints(
        &self,
        weights: ContrastWeights,
        search: &SearchContext,
        sink: PatternSink<SequenceBatch>,
    ) -> SearchResult {
        let mut plain_search = SearchContext::new(
            search.query_context,
            weights.packing.unpack_pruning_count(search.total_weight),
            weights.packing.unpack_pruning_count(search.min_count),
        );
        plain_search.constraint = search.constraint;
        let columns = SequenceColumns { has_ids: true, ..self.task.columns };
        let task = SequenceTask { columns, ..self.task };
        mine_sequences(self.sequences, task, &plain_search, &|mut batch| {
            for (count, tidset) in batch.counts.iter_mut().zip(batch.ids.iter()) {
                *count = tidset.iter().map(|&id| weights.packed_weights[id as usize]).sum();
            }
            if !self.task.columns.has_ids {
                batch.ids = FlatLists::default();
            }
            sink(batch)
        })
    }
}
