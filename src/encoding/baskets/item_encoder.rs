//! Encodes the items of each row, in any `BasketFormat`, as partition-local codes.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::FlatLists;

use super::flags::FlagReader;
use super::format::BasketFormat;
use super::item_reader::{ItemColumn, ItemReader, RowItems};
use crate::encoding::cast_strict;
use crate::encoding::integer_interner::IntegerInterner;
use crate::encoding::interner::Interner;
use crate::encoding::transactions::InputColumn;

/// Assigns consecutive codes from zero to the items of one partition.
pub struct ItemEncoder {
    format: Arc<BasketFormat>,
    /// One interner per data type instead of per column, because there may be thousands of columns.
    value_interners: Vec<Interner>,
    /// For each input column of `format`, its index in `value_interners`.
    interner_indices: Vec<usize>,
    /// For `Records`, interns the pairs of a value code and a column index, which are the items.
    pair_interner: IntegerInterner,
    item_reader: Option<ItemReader>,
    flag_reader: Option<FlagReader>,
}

impl ItemEncoder {
    pub fn new(format: &Arc<BasketFormat>) -> Result<Self> {
        let mut types: Vec<&DataType> =
            format.item_column().map(ItemColumn::item_type).into_iter().collect();
        let mut interner_indices = vec![0; types.len()];
        if let BasketFormat::Records { columns, .. } = &**format {
            for data_type in columns.iter().map(InputColumn::data_type) {
                let index = types.iter().position(|&known_type| known_type == data_type);
                interner_indices.push(index.unwrap_or(types.len()));
                if index.is_none() {
                    types.push(data_type);
                }
            }
        }
        let value_interners =
            types.into_iter().map(|data_type| Interner::new([data_type])).collect::<Result<_>>()?;

        let flag_reader = match &**format {
            BasketFormat::Flags(flags) => Some(FlagReader::new(flags)),
            _ => None,
        };
        Ok(Self {
            format: Arc::clone(format),
            value_interners,
            interner_indices,
            pair_interner: IntegerInterner::default(),
            item_reader: format.item_column().map(ItemReader::new),
            flag_reader,
        })
    }

    /// Checks that the encoders of all partitions have interpreted their columns consistently.
    pub fn verify_partitions<'c>(encoders: impl Iterator<Item = &'c Self> + Clone) -> Result<()> {
        let item_readers = encoders.clone().filter_map(|encoder| encoder.item_reader.as_ref());
        ItemReader::verify_partitions(&item_readers.collect::<Vec<_>>())?;
        let flag_readers = encoders.filter_map(|encoder| encoder.flag_reader.as_ref());
        FlagReader::verify_partitions(&flag_readers.collect::<Vec<_>>())
    }

    /// Appends the item codes of all rows to `codes`. Returns the end offset of each row among the
    /// appended codes, or `None` if each row has exactly one item.
    pub fn encode_batch(
        &mut self,
        batch: &RecordBatch,
        codes: &mut Vec<u32>,
    ) -> Result<Option<Vec<u32>>> {
        let items = self.item_reader.as_mut().map(|reader| reader.read_batch(batch)).transpose()?;
        let rows = match (&*Arc::clone(&self.format), items) {
            (BasketFormat::Records { columns, .. }, items) => {
                self.encode_records(batch, items, columns)?
            }
            (_, Some(RowItems { values, end_offsets })) => {
                self.value_interners[0].intern_into(&[values], codes)?;
                return Ok(end_offsets);
            }
            // Only `BasketFormat::Flags` has neither record columns nor an item column.
            (_, None) => {
                let flags = self.flag_reader.as_mut().map(|reader| reader.read_batch(batch));
                flags.transpose()?.unwrap_or_default()
            }
        };
        codes.extend_from_slice(&rows.values);
        Ok(Some(rows.offsets[1..].to_vec()))
    }

    /// Returns the item codes of each row of [`BasketFormat::Records`].
    fn encode_records(
        &mut self,
        batch: &RecordBatch,
        items: Option<RowItems>,
        columns: &[InputColumn],
    ) -> Result<FlatLists> {
        let column_count = self.interner_indices.len();
        let mut encode_column =
            |column_index: usize, values: ArrayRef, codes: &mut Vec<u32>| -> Result<()> {
                let value_codes = self.value_interners[self.interner_indices[column_index]]
                    .intern_columns(&[values])?;
                let pack_pair =
                    |&value_code: &u32| (value_code as usize * column_count + column_index) as i64;
                self.pair_interner
                    .intern_into(&value_codes.iter().map(pack_pair).collect::<Vec<_>>(), codes);
                Ok(())
            };

        let row_count = batch.num_rows();
        let mut list_items = FlatLists::default();
        if let Some(RowItems { values, end_offsets }) = items {
            encode_column(0, values, &mut list_items.values)?;
            list_items
                .offsets
                .extend(end_offsets.unwrap_or_else(|| (1..=row_count as u32).collect()));
        }
        list_items.offsets.resize(row_count + 1, 0);

        // The codes of `columns`, in column-major order.
        let mut cells = Vec::with_capacity(row_count * columns.len());
        for (column_index, column) in (column_count - columns.len()..).zip(columns) {
            encode_column(column_index, Arc::clone(column.get_array(batch)), &mut cells)?;
        }
        let iter_row_items = |row: usize| {
            list_items[row].iter().chain(cells.iter().skip(row).step_by(row_count)).copied()
        };
        Ok((0..row_count).map(iter_row_items).collect())
    }

    pub fn memory_size(&self) -> usize {
        self.value_interners.iter().map(Interner::memory_size).sum::<usize>()
            + self.pair_interner.memory_size()
            + self.item_reader.as_ref().map_or(0, ItemReader::memory_size)
    }

    /// Returns the items, indexed by code. NULL entries are later removed from the baskets.
    pub fn into_items(self) -> Result<ArrayRef> {
        let names: Vec<&str> = self.format.input_columns().map(InputColumn::name).collect();
        let values = self.value_interners.into_iter().map(Interner::into_key_array);
        let mut values = values.collect::<Result<Vec<_>>>()?;
        let (has_items, null_is_item) = match &*self.format {
            BasketFormat::Items(_) => return Ok(values.remove(0)),
            BasketFormat::Flags(_) => return Ok(Arc::new(StringArray::from(names))),
            BasketFormat::Records { items, null_is_item, .. } => (items.is_some(), *null_is_item),
        };

        let texts = values
            .iter()
            .map(|values| cast_strict(values, &DataType::Utf8))
            .collect::<Result<Vec<_>>>()?;
        let format_item = |&pair: &i64| {
            let value_code = pair as usize / names.len();
            let column_index = pair as usize % names.len();
            let text = texts[self.interner_indices[column_index]].as_string::<i32>();
            let null_text = (null_is_item && !(has_items && column_index == 0)).then_some("NULL");
            let value =
                if text.is_valid(value_code) { Some(text.value(value_code)) } else { null_text };
            value.map(|value| format!("{}={value}", names[column_index]))
        };
        Ok(Arc::new(self.pair_interner.values.iter().map(format_item).collect::<StringArray>()))
    }
}
