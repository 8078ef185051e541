//! Converts an event log, which has one row per item, to sequences of events in time order.

use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext};
use datafusion_mining_algorithms::sequence::{EventTimes, Sequences};
use rayon::prelude::*;

use super::loader::SequenceRows;
use super::table::build_groups;
use crate::common::error::IntoDataFusion;
use crate::encoding::transactions::Transactions;

/// A row of an event log, without its sequence.
#[derive(Clone, Copy, Default)]
struct TimedItem {
    time: i64,
    item: Item,
}

/// Returns the sequences of each group. Rows of one sequence with equal times form one event.
pub(super) fn sort_event_log(
    partitions: Vec<SequenceRows>,
    transactions: &Transactions,
    reservation: &mut MemoryReservation,
    query_context: &QueryContext,
) -> Result<Vec<Sequences>> {
    if transactions.transaction_count == 1 {
        return Ok(vec![sort_stream(partitions, reservation, query_context)?]);
    }
    let row_count: usize = partitions.iter().map(|rows| rows.times.len()).sum();
    let entries_size = row_count * size_of::<TimedItem>();
    let slices_size = transactions.transaction_count * size_of::<(u32, &[TimedItem])>();
    reservation.try_grow(entries_size + slices_size).into_datafusion()?;

    let entries = partitions.iter().flat_map(|rows| {
        rows.sequence_indices
            .iter()
            .map(|&transaction| transaction as usize)
            .zip(iter_entries(rows))
    });
    let mut event_log = FlatLists::from_pairs(transactions.transaction_count, entries);
    // The reservation of `partitions` is reused for the groups that are built below.
    drop(partitions);

    let mut remaining = event_log.values.as_mut_slice();
    let lengths = event_log.offsets.windows(2).map(|bounds| (bounds[1] - bounds[0]) as usize);
    let sequences: Vec<_> =
        lengths.filter_map(|length| remaining.split_off_mut(..length)).collect();
    sequences
        .into_par_iter()
        .try_for_each(|entries| {
            entries.sort_unstable_by_key(|entry| entry.time);
            query_context.check_cancelled()
        })
        .into_datafusion()?;

    build_groups(transactions, |transaction_range| {
        query_context.check_cancelled()?;
        let offsets = &event_log.offsets[transaction_range.start..=transaction_range.end];
        let entries = &event_log.values[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
        Ok(collect_entries(entries, offsets.iter().map(|offset| offset - offsets[0]).collect()))
    })
}

/// Returns the only sequence of an input. A log is usually in time order already, and its buffers
/// are then reused.
fn sort_stream(
    mut partitions: Vec<SequenceRows>,
    reservation: &mut MemoryReservation,
    query_context: &QueryContext,
) -> Result<Sequences> {
    let row_count: usize = partitions.iter().map(|rows| rows.times.len()).sum();
    let offsets = vec![0, row_count as u32];
    if let [rows] = &mut partitions[..]
        && rows.times.is_sorted()
    {
        reservation.try_grow(row_count * size_of::<u32>()).into_datafusion()?;
        let SequenceRows { sequences, times, .. } = std::mem::take(rows);
        return Ok(merge_equal_times(sequences.items, times, offsets));
    }

    // The entries, and the buffer of the sort.
    reservation.try_grow(2 * row_count * size_of::<TimedItem>()).into_datafusion()?;
    partitions.sort_unstable_by_key(|rows| rows.times.first().copied());
    let mut entries = Vec::with_capacity(row_count);
    partitions.into_iter().for_each(|rows| entries.extend(iter_entries(&rows)));
    if !entries.is_sorted_by_key(|entry| entry.time) {
        query_context.check_cancelled().into_datafusion()?;
        // A merge sort takes advantage of partitions that are sorted.
        entries.par_sort_by_key(|entry| entry.time);
    }
    Ok(collect_entries(&entries, offsets))
}

fn iter_entries(rows: &SequenceRows) -> impl Iterator<Item = TimedItem> + Clone {
    rows.times.iter().zip(&rows.sequences.items).map(|(&time, &item)| TimedItem { time, item })
}

/// As [`merge_equal_times`], for the rows `entries`.
fn collect_entries(entries: &[TimedItem], offsets: Vec<u32>) -> Sequences {
    let items = entries.iter().map(|entry| entry.item).collect();
    merge_equal_times(items, entries.iter().map(|entry| entry.time).collect(), offsets)
}

/// Builds sequences from the `items` and `times` of rows. `offsets` has the first row of each
/// sequence and a final end offset, and the times of each sequence are sorted.
fn merge_equal_times(items: Vec<Item>, mut times: Vec<i64>, mut offsets: Vec<u32>) -> Sequences {
    let has_equal_times = offsets.windows(2).any(|bounds| {
        times[bounds[0] as usize..bounds[1] as usize].windows(2).any(|pair| pair[0] == pair[1])
    });
    // Without event offsets, each item is an event.
    let event_offsets = has_equal_times.then(|| {
        let mut event_offsets = Vec::with_capacity(items.len() + 1);
        let mut start = 0;
        for end in &mut offsets[1..] {
            for row in start..*end {
                let time = times[row as usize];
                if row == start || time != times[event_offsets.len() - 1] {
                    times[event_offsets.len()] = time;
                    event_offsets.push(row);
                }
            }
            start = std::mem::replace(end, event_offsets.len() as u32);
        }
        times.truncate(event_offsets.len());
        event_offsets.push(start);
        event_offsets
    });
    Sequences { items, event_offsets, offsets, times: EventTimes::Explicit(times), weights: None }
}
