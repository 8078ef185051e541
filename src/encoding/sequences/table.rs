//! Merges the sequences of all partitions.

use std::ops::Range;

use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::MAX_TOTAL_WEIGHT;
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext, SearchResult};
use datafusion_mining_algorithms::sequence::{EventTimes, GapConstraints, Sequences};
use rayon::prelude::*;

use super::event_log::sort_event_log;
use super::float_times::convert_float_times;
use super::format::SequenceFormat;
use super::loader::{SequenceLoader, SequenceRows, check_element_count, ensure_event_offsets};
use super::time_scale::TimeScale;
use crate::common::error::IntoDataFusion;
use crate::encoding::index_maps::remap_indices;
use crate::encoding::transactions::Transactions;
use crate::encoding::vocabulary::Vocabulary;
use crate::encoding::{NO_CODE, PartitionLoader};

/// All sequences of an input.
pub struct SequenceTable {
    /// The sequences of each group, ordered by transaction index.
    pub groups: Vec<Sequences>,
    pub transactions: Transactions,
    pub vocabulary: Vocabulary,
    /// The gap and span bounds, in the unit of the times in `groups`.
    pub gap_constraints: GapConstraints,
    /// For each group, its floating-point times before they were rounded to ticks. Empty if the
    /// times in `groups` are still as they were loaded.
    original_times: Vec<EventTimes>,
    _reservation: MemoryReservation,
}

impl SequenceTable {
    /// Merges the `loaders` of all partitions, of which there must be at least one.
    pub fn new(
        loaders: Vec<SequenceLoader>,
        needs_ids: bool,
        gap_constraints: GapConstraints,
        query_context: &QueryContext,
    ) -> Result<Self> {
        SequenceLoader::verify_partitions(&loaders)?;
        let loaded_size = loaders.iter().map(SequenceLoader::memory_size).sum();
        let mut reservation = query_context.try_reserve(loaded_size).into_datafusion()?;
        check_element_count(loaders.iter().map(|loader| loader.rows.element_count()).sum())?;

        let format = loaders[0].format.clone();
        let mut transaction_loaders = Vec::new();
        let mut items = Vec::new();
        let mut partitions = Vec::new();
        for loader in loaders {
            let loaded = loader.finish()?;
            transaction_loaders.push(loaded.transactions);
            items.push(loaded.items);
            partitions.push(loaded.rows);
        }
        if partitions.iter().any(|rows| rows.sequences.event_offsets.is_some()) {
            for rows in &mut partitions {
                ensure_event_offsets(&mut rows.sequences);
            }
        }

        let (transactions, index_maps) =
            Transactions::merge_partitions(transaction_loaders, needs_ids)?;
        let (vocabulary, code_maps) = Vocabulary::merge_partitions(&items, query_context)?;
        let has_nulls = code_maps.iter().flatten().any(|&code| code == NO_CODE);
        partitions.par_iter_mut().zip(index_maps).zip(code_maps).for_each(
            |((rows, index_map), code_map)| {
                remap_indices(&mut rows.sequence_indices, &index_map);
                remap_indices(&mut rows.sequences.items, &code_map);
            },
        );
        partitions.retain(|rows| !rows.sequence_indices.is_empty() || !rows.times.is_empty());

        let is_in_order = |rows: &SequenceRows| {
            rows.sequence_indices.iter().copied().eq(0..transactions.transaction_count as u32)
        };
        let mut groups = match (&format, &mut partitions[..]) {
            (SequenceFormat::EventLog { .. }, _) => {
                sort_event_log(partitions, &transactions, &mut reservation, query_context)?
            }
            (_, [rows]) if transactions.groups.len() == 1 && is_in_order(rows) => {
                vec![std::mem::take(&mut rows.sequences)]
            }
            _ => gather_sequences(&partitions, &transactions, &mut reservation, query_context)?,
        };
        for (group, sequences) in groups.iter_mut().enumerate() {
            sequences.weights = transactions.copy_group_weights(group);
            if has_nulls {
                remove_null_items(sequences);
            }
        }

        let sequences_size: usize = groups.iter().map(Sequences::memory_size).sum();
        let table_size = sequences_size + transactions.memory_size() + vocabulary.memory_size();
        reservation.try_resize(table_size).into_datafusion()?;

        let mut original_times = Vec::new();
        let gap_constraints = match format.time_scale() {
            TimeScale::Float { is_f32 } if !gap_constraints.is_unconstrained() => {
                let event_count: usize = groups.iter().map(Sequences::event_count).sum();
                reservation.try_grow(event_count * size_of::<i64>()).into_datafusion()?;
                original_times.extend(groups.iter().map(|sequences| sequences.times.clone()));
                convert_float_times(&mut groups, gap_constraints, is_f32, query_context)?
            }
            _ => gap_constraints,
        };
        Ok(Self {
            groups,
            transactions,
            vocabulary,
            gap_constraints,
            original_times,
            _reservation: reservation,
        })
    }

    /// Makes the total of each group the weighted number of its events instead of its sequences,
    /// as the support of an episode requires. The input must not have a contrast.
    pub fn use_event_totals(&mut self) -> Result<()> {
        let total_weights = &mut self.transactions.groups.total_weights;
        for (total_weight, sequences) in total_weights.iter_mut().zip(&self.groups) {
            *total_weight = sequences.total_event_weight();
            if *total_weight >= MAX_TOTAL_WEIGHT {
                return exec_err!(
                    "the weights of all events add up to 2^53 or more (at least {total_weight}); \
                     divide weight by a common divisor"
                );
            }
        }
        Ok(())
    }

    /// Returns the time of `event` for [`SequenceFormat::decode_times`]. Without a time column, it
    /// is the position in the sequence, from 1.
    pub fn get_encoded_time(&self, group: usize, event: u32) -> i64 {
        let sequences = &self.groups[group];
        match self.original_times.get(group).unwrap_or(&sequences.times) {
            EventTimes::Explicit(times) => times[event as usize],
            EventTimes::Positions => {
                i64::from(event - sequences.offsets[sequences.find_sequence(event)]) + 1
            }
        }
    }
}

/// Calls `build_group` in parallel with the transaction indices of each group.
pub(super) fn build_groups(
    transactions: &Transactions,
    build_group: impl Fn(Range<usize>) -> SearchResult<Sequences> + Sync,
) -> Result<Vec<Sequences>> {
    let groups = (0..transactions.groups.len()).into_par_iter();
    groups
        .map(|group| build_group(transactions.groups.transaction_range(group)))
        .collect::<SearchResult<_>>()
        .into_datafusion()
}

/// Copies whole sequences into their groups.
fn gather_sequences(
    partitions: &[SequenceRows],
    transactions: &Transactions,
    reservation: &mut MemoryReservation,
    query_context: &QueryContext,
) -> Result<Vec<Sequences>> {
    let rows_size: usize = partitions.iter().map(SequenceRows::memory_size).sum();
    let locations_size = transactions.transaction_count * size_of::<Option<(&Sequences, usize)>>();
    reservation.try_grow(2 * rows_size + locations_size).into_datafusion()?;

    // The partition and the row of each transaction.
    let mut row_locations = vec![None; transactions.transaction_count];
    for rows in partitions {
        for (row, &transaction) in rows.sequence_indices.iter().enumerate() {
            row_locations[transaction as usize] = Some((&rows.sequences, row));
        }
    }

    build_groups(transactions, |transaction_range| {
        let mut group = Sequences::default();
        for &(sequences, row) in row_locations[transaction_range].iter().flatten() {
            query_context.check_cancelled()?;
            group.append_sequence_from(sequences, row);
        }
        Ok(group)
    })
}

/// Removes NULL items. Their events remain, so that the positions of later events do not change.
fn remove_null_items(sequences: &mut Sequences) {
    let offsets =
        sequences.event_offsets.get_or_insert_with(|| (0..=sequences.items.len() as u32).collect());
    let mut start = 0;
    let mut retained_count = 0;
    for end in &mut offsets[1..] {
        let event = &sequences.items[start..*end as usize];
        retained_count += event.iter().filter(|&&item| item != NO_CODE).count() as u32;
        start = std::mem::replace(end, retained_count) as usize;
    }
    sequences.items.retain(|&item| item != NO_CODE);
}
