//! Encodes the sequences of one input partition.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::sequence::Sequences;

use super::format::SequenceFormat;
use super::implicit_id::{prepend_id_array, prepend_id_column};
use super::text::{SequenceTextReader, decode_characters};
use crate::encoding::PartitionLoader;
use crate::encoding::interner::Interner;
use crate::encoding::lists::flatten_lists;
use crate::encoding::role_check::RoleCheck;
use crate::encoding::transactions::{TransactionColumns, TransactionLoader, reject_missing_values};

/// The maximum number of items, and of events, in an input.
const MAX_ITEM_COUNT: usize = u32::MAX as usize - 1;

/// Encodes the sequences of one input partition.
pub struct SequenceLoader {
    pub(super) format: SequenceFormat,
    transactions: TransactionLoader,
    /// Whether the input is an event log without an id column.
    has_implicit_id: bool,
    item_interner: Interner,
    /// Replaces `item_interner` if the events are the characters of a string.
    code_point_interner: Interner,
    text_reader: Option<SequenceTextReader>,
    role_check: Option<RoleCheck>,
    pub(super) rows: SequenceRows,
}

/// The rows of one partition, in input order.
#[derive(Default)]
pub(super) struct SequenceRows {
    /// The index of the sequence that each row belongs to. It may be empty if the input is one
    /// sequence.
    pub(super) sequence_indices: Vec<u32>,
    /// One sequence per row. For an event log, only `items` is used, with one item per row.
    pub(super) sequences: Sequences,
    /// For an event log, the time of each row, from `TimeScale::encode_times`.
    pub(super) times: Vec<i64>,
}

/// The encoded sequences of one partition.
pub(super) struct LoadedSequences {
    pub transactions: TransactionLoader,
    /// The value of each partition-local item code.
    pub items: ArrayRef,
    pub rows: SequenceRows,
}

impl SequenceLoader {
    pub fn new(format: &SequenceFormat, transaction_columns: &TransactionColumns) -> Result<Self> {
        let is_event_log = matches!(format, SequenceFormat::EventLog { .. });
        let has_implicit_id = is_event_log && transaction_columns.id.is_empty();
        let mut transactions = match has_implicit_id {
            true => TransactionLoader::new(&prepend_id_column(transaction_columns))?,
            false => TransactionLoader::new(transaction_columns)?,
        };
        transactions.requires_unique_ids = !is_event_log;
        let text_reader = match format {
            SequenceFormat::Text(text) => Some(SequenceTextReader::new(text)),
            _ => None,
        };
        let role_check = match format {
            SequenceFormat::EventLog { inferred_roles, .. } => {
                inferred_roles.as_ref().map(RoleCheck::new)
            }
            _ => None,
        };
        Ok(Self {
            format: format.clone(),
            transactions,
            has_implicit_id,
            item_interner: Interner::new([format.key_type()])?,
            code_point_interner: Interner::new([&DataType::Int32])?,
            text_reader,
            role_check,
            rows: SequenceRows::default(),
        })
    }

    /// Checks that the loaders of all partitions have interpreted their columns consistently.
    pub(super) fn verify_partitions(loaders: &[Self]) -> Result<()> {
        RoleCheck::verify_partitions(
            loaders.iter().filter_map(|loader| loader.role_check.as_ref()),
        )?;
        let text_readers = loaders.iter().filter_map(|loader| loader.text_reader.as_ref());
        SequenceTextReader::verify_partitions(&text_readers.collect::<Vec<_>>())
    }

    pub(super) fn finish(self) -> Result<LoadedSequences> {
        let items = match self.code_point_interner.len() {
            0 => self.item_interner.into_key_array()?,
            _ => decode_characters(&self.code_point_interner.into_key_array()?),
        };
        Ok(LoadedSequences { transactions: self.transactions, items, rows: self.rows })
    }

    /// Assigns each row of `batch` to its sequence.
    fn load_transactions(&mut self, batch: &RecordBatch) -> Result<()> {
        let indices = if !self.has_implicit_id {
            self.transactions.load_batch(batch)?
        } else if self.transactions.columns.iter_columns().count() > 1 {
            self.transactions.load_batch(&prepend_id_array(batch)?)?
        } else {
            // The constant id is the only transaction column, so one row represents all.
            let first_row = batch.slice(0, batch.num_rows().min(1));
            return self.transactions.load_batch(&prepend_id_array(&first_row)?).map(drop);
        };
        self.rows.sequence_indices.extend(indices);
        Ok(())
    }

    /// Appends one sequence for each entry of `event_lists`, which is a list of lists of items.
    fn load_events(&mut self, event_lists: &ArrayRef) -> Result<()> {
        let sequences = &mut self.rows.sequences;
        let events = flatten_lists(event_lists)?;
        let items = flatten_lists(&events.values)?;
        // Event offsets are omitted for as long as each event has exactly one item.
        if sequences.event_offsets.is_some() || items.lengths.iter().any(|&length| length != 1) {
            extend_offsets(ensure_event_offsets(sequences), &items.lengths);
        }
        extend_offsets(&mut sequences.offsets, &events.lengths);
        self.item_interner.intern_into(&[items.values], &mut sequences.items)
    }
}

impl PartitionLoader for SequenceLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.load_transactions(batch)?;
        self.role_check.iter_mut().try_for_each(|check| check.add_batch(batch))?;

        let SequenceRows { sequences, times, .. } = &mut self.rows;
        let column = self.format.item_column().get_array(batch);
        match (&self.format, &mut self.text_reader) {
            (SequenceFormat::EventLog { time, time_scale, .. }, _) => {
                reject_missing_values(time, "time", batch)?;
                times.extend(time_scale.encode_times(time.get_array(batch))?);
                self.item_interner
                    .intern_into(std::slice::from_ref(column), &mut sequences.items)?;
            }
            (SequenceFormat::Items(_), _) => {
                let items = flatten_lists(column)?;
                extend_offsets(&mut sequences.offsets, &items.lengths);
                self.item_interner.intern_into(&[items.values], &mut sequences.items)?;
            }
            // Only `SequenceFormat::Events` reaches this arm.
            (_, None) => self.load_events(column)?,
            (_, Some(reader)) => match reader.read_events(column)? {
                Some(event_lists) => self.load_events(&event_lists)?,
                None => {
                    let code_points = reader.read_characters(column)?;
                    extend_offsets(&mut sequences.offsets, &code_points.lengths);
                    self.code_point_interner
                        .intern_into(&[code_points.values], &mut sequences.items)?;
                }
            },
        }
        check_element_count(self.rows.element_count())
    }

    fn memory_size(&self) -> usize {
        self.transactions.memory_size()
            + self.item_interner.memory_size()
            + self.code_point_interner.memory_size()
            + self.rows.memory_size()
            + self.text_reader.as_ref().map_or(0, SequenceTextReader::memory_size)
            + self.role_check.as_ref().map_or(0, RoleCheck::memory_size)
    }

    fn skipped_row_count(&self) -> usize {
        self.transactions.skipped_row_count
    }
}

impl SequenceRows {
    /// Returns the larger of the number of items and the number of event offsets.
    pub(super) fn element_count(&self) -> usize {
        self.sequences.items.len().max(self.sequences.event_offsets.as_ref().map_or(0, Vec::len))
    }

    pub(super) fn memory_size(&self) -> usize {
        self.sequences.memory_size()
            + self.sequence_indices.capacity() * size_of::<u32>()
            + self.times.capacity() * size_of::<i64>()
    }
}

pub(super) fn check_element_count(element_count: usize) -> Result<()> {
    if element_count > MAX_ITEM_COUNT {
        return exec_err!(
            "the sequences exceed the maximum of {MAX_ITEM_COUNT} items or events, with at least \
             {element_count}; filter or sample the input"
        );
    }
    Ok(())
}

/// Returns the event offsets of `sequences`. If it has none, creates them with one event per item.
pub(super) fn ensure_event_offsets(sequences: &mut Sequences) -> &mut Vec<u32> {
    sequences.event_offsets.get_or_insert_with(|| (0..=sequences.items.len() as u32).collect())
}

/// Appends the end offsets of lists with `lengths`. An offset can wrap around, but
/// [`check_element_count`] then rejects the input.
fn extend_offsets(offsets: &mut Vec<u32>, lengths: &[u32]) {
    let mut end = offsets[offsets.len() - 1];
    offsets.extend(lengths.iter().map(|&length| {
        end = end.wrapping_add(length);
        end
    }));
}
