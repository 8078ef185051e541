//! Reads and validates the values of the option `utility`, one for each item of a row.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int8Array, RecordBatch};
use datafusion::arrow::compute::{interleave, max};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err};

use super::format::BasketFormat;
use crate::encoding::exact_sums::{InvalidSummand, SumType, Summands};
use crate::encoding::lists::{FlattenedLists, flatten_lists};
use crate::encoding::transactions::{InputColumn, TransactionColumns, describe_transaction};
use crate::encoding::{cast_strict, format_literal, get_element_type, normalize_type};

/// A total magnitude up to this value overflows no [`SumType`], even if it was rounded.
const SAFE_MAGNITUDE: f64 = (1u64 << 62) as f64;

/// The maximum number of characters of a basket's items in an error message.
const MAX_DESCRIPTION_LENGTH: usize = 60;

/// The column of the option `utility`: a number in each row, or a list aligned with the items.
#[derive(Clone, Debug)]
pub struct UtilityColumn {
    pub column: InputColumn,
    pub sum_type: SumType,
}

/// Reads the utilities of one partition.
pub(super) struct UtilityReader {
    utility: UtilityColumn,
    format: Arc<BasketFormat>,
    transaction_columns: TransactionColumns,
    /// One value for each item code that the loader has stored.
    pub summands: Summands,
    max_weight: f64,
}

impl UtilityReader {
    pub fn new(
        utility: &UtilityColumn,
        format: &Arc<BasketFormat>,
        transaction_columns: &TransactionColumns,
    ) -> Self {
        Self {
            utility: utility.clone(),
            format: Arc::clone(format),
            transaction_columns: transaction_columns.clone(),
            summands: Summands::new(utility.sum_type),
            max_weight: 1.0,
        }
    }

    /// Appends the utility of each item of `batch`. `end_offsets` has the end of each row among
    /// these items, and is `None` if each row has one item.
    pub fn read_batch(&mut self, batch: &RecordBatch, end_offsets: Option<&[u32]>) -> Result<()> {
        let array = self.utility.column.get_array(batch);
        let is_list = get_element_type(array.data_type()).is_some();
        let mut values = Arc::clone(array);
        if is_list || end_offsets.is_some() {
            let lists = match is_list {
                true => flatten_lists(array)?,
                false => FlattenedLists { values, lengths: vec![1; batch.num_rows()] },
            };
            self.check_lengths(batch, &lists.lengths, end_offsets)?;
            values = append_zeros(lists, self.count_record_columns())?;
        }

        if let Err(InvalidSummand { index, text }) = self.summands.try_append(&values)? {
            let row = end_offsets
                .map_or(index, |ends| ends.partition_point(|&end| end as usize <= index));
            return self.reject_value(batch, row, &text);
        }
        if let Some(weight) = &self.transaction_columns.weight {
            let weights = cast_strict(weight.get_array(batch), &DataType::Float64)?;
            let max_weight = max(weights.as_primitive::<Float64Type>()).unwrap_or_default();
            self.max_weight = self.max_weight.max(max_weight);
        }
        Ok(())
    }

    /// Whether the error for an overflow may need the ids of the baskets. They are otherwise not
    /// worth sorting and keeping.
    pub fn may_report_ids(readers: &[Self]) -> bool {
        let estimate_magnitude =
            |reader: &Self| reader.summands.estimate_magnitude() * reader.max_weight;
        readers.iter().any(|reader| !reader.transaction_columns.id.is_empty())
            && readers.iter().map(estimate_magnitude).sum::<f64>() > SAFE_MAGNITUDE
    }

    /// Returns the number of items at the end of each row that come from `columns` or `ranges`.
    /// They describe the basket, and have the utility 0.
    fn count_record_columns(&self) -> usize {
        match &*self.format {
            BasketFormat::Records { columns, .. } => columns.len(),
            _ => 0,
        }
    }

    /// Checks that each row has as many utilities, given by `lengths`, as it has items.
    fn check_lengths(
        &self,
        batch: &RecordBatch,
        lengths: &[u32],
        end_offsets: Option<&[u32]>,
    ) -> Result<()> {
        let record_column_count = self.count_record_columns() as u32;
        let mut start = 0;
        for (row, &length) in lengths.iter().enumerate() {
            let end = end_offsets.map_or(start + 1, |ends| ends[row]);
            let item_count = end - std::mem::replace(&mut start, end) - record_column_count;
            if length == item_count {
                continue;
            }
            if self.utility.column.get_array(batch).is_null(row) {
                return self.reject_value(batch, row, "NULL");
            }
            return exec_err!(
                "utility must have one value for each item, but {} has the item count \
                 {item_count} and the value count {length}",
                self.describe_basket(batch, row)
            );
        }
        Ok(())
    }

    fn reject_value(&self, batch: &RecordBatch, row: usize, text: &str) -> Result<()> {
        let column = &self.utility.column;
        let name = column.name();
        let advice = match (text, get_element_type(column.data_type())) {
            ("NULL", None) => format!("count it as 0 with utility => coalesce({name}, 0)"),
            _ => "correct the value".into(),
        };
        exec_err!(
            "utility is {text} for {}, and must be a finite number in the range of {}; {advice}, \
             or exclude such rows in a subquery",
            self.describe_basket(batch, row),
            self.utility.sum_type.format_sql()
        )
    }

    /// Identifies the basket of `row` by its id or, if it has none, by its items.
    fn describe_basket(&self, batch: &RecordBatch, row: usize) -> String {
        let id_columns = self.transaction_columns.id.iter();
        let ids: Vec<_> = id_columns.map(|id| Arc::clone(id.get_array(batch))).collect();
        match self.format.item_column() {
            Some(items) if ids.is_empty() => {
                describe_items(&format_literal(items.input_column().get_array(batch), row))
            }
            _ => describe_transaction(&ids, row),
        }
    }
}

/// Identifies a basket without an id by the text of its `items`, for an error message.
pub(super) fn describe_items(items: &str) -> String {
    let is_truncated = items.chars().nth(MAX_DESCRIPTION_LENGTH).is_some();
    let ellipsis = if is_truncated { "..." } else { "" };
    format!("the basket {items:.MAX_DESCRIPTION_LENGTH$}{ellipsis}")
}

/// Returns the elements of `lists`, with `zero_count` zeros after each list.
fn append_zeros(lists: FlattenedLists, zero_count: usize) -> Result<ArrayRef> {
    if zero_count == 0 {
        return Ok(lists.values);
    }
    let data_type = normalize_type(lists.values.data_type());
    let values = cast_strict(&lists.values, &data_type)?;
    let zero = cast_strict(&(Arc::new(Int8Array::from(vec![0])) as ArrayRef), &data_type)?;

    let mut value_indices = 0..values.len();
    let mut cells = Vec::with_capacity(values.len() + zero_count * lists.lengths.len());
    for &length in &lists.lengths {
        cells.extend(value_indices.by_ref().take(length as usize).map(|index| (0, index)));
        cells.extend(std::iter::repeat_n((1, 0), zero_count));
    }
    Ok(interleave(&[values.as_ref(), zero.as_ref()], &cells)?)
}
