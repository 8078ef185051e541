//! Splits a batch into slices of bounded size, so that formatting wide rows needs little memory.

use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, OffsetSizeTrait, RecordBatch, StructArray};
use datafusion::arrow::datatypes::DataType;

const MAX_SLICE_BYTES: usize = 2 << 20;
/// The estimated fixed size of a value, which is added to its variable-length content.
const VALUE_BYTES: usize = 8;

/// Returns the rows of `batch` in order. Only a slice of one row can exceed `MAX_SLICE_BYTES`.
pub fn split_batch(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let mut pending = vec![batch];
    std::iter::from_fn(move || {
        loop {
            let batch = pending.pop()?;
            let row_count = batch.num_rows();
            if row_count <= 1 || estimate_batch_size(&batch) <= MAX_SLICE_BYTES {
                return Some(batch);
            }
            let middle = row_count / 2;
            pending.extend([batch.slice(middle, row_count - middle), batch.slice(0, middle)]);
        }
    })
}

/// Estimates the size of `batch` as text, in bytes. Unlike Arrow's memory size, the estimate counts
/// shared view and dictionary data once per reference, and excludes data outside the slice.
pub(super) fn estimate_batch_size(batch: &RecordBatch) -> usize {
    estimate_size(&StructArray::from(batch.clone()), 0..batch.num_rows())
}

fn estimate_size(array: &dyn Array, rows: Range<usize>) -> usize {
    let sum_view_lengths =
        |views: &[u128]| views[rows.clone()].iter().map(|&view| view as u32 as usize).sum();
    let content_size = match array.data_type() {
        DataType::Utf8 => get_value_range(array.as_string::<i32>().offsets(), &rows).len(),
        DataType::LargeUtf8 => get_value_range(array.as_string::<i64>().offsets(), &rows).len(),
        DataType::Binary => get_value_range(array.as_binary::<i32>().offsets(), &rows).len(),
        DataType::LargeBinary => get_value_range(array.as_binary::<i64>().offsets(), &rows).len(),
        DataType::Utf8View => sum_view_lengths(array.as_string_view().views()),
        DataType::BinaryView => sum_view_lengths(array.as_binary_view().views()),
        DataType::FixedSizeBinary(length) => rows.len() * *length as usize,
        DataType::List(_) => estimate_list_size::<i32>(array, &rows),
        DataType::LargeList(_) => estimate_list_size::<i64>(array, &rows),
        DataType::FixedSizeList(_, length) => {
            let values = rows.start * *length as usize..rows.end * *length as usize;
            estimate_size(array.as_fixed_size_list().values(), values)
        }
        DataType::Map(..) => {
            let map = array.as_map();
            estimate_size(map.entries(), get_value_range(map.offsets(), &rows))
        }
        DataType::Struct(fields) => (fields.iter().zip(array.as_struct().columns()))
            .map(|(field, column)| {
                rows.len() * field.name().len() + estimate_size(column, rows.clone())
            })
            .sum(),
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let slice = array.slice(rows.start, rows.len());
            let dictionary = slice.as_any_dictionary();
            let keys = dictionary.normalized_keys().into_iter();
            keys.map(|key| estimate_size(dictionary.values(), key..key + 1)).sum()
        }
        _ => 0,
    };
    rows.len() * VALUE_BYTES + content_size
}

fn estimate_list_size<O: OffsetSizeTrait>(array: &dyn Array, rows: &Range<usize>) -> usize {
    let list = array.as_list::<O>();
    estimate_size(list.values(), get_value_range(list.offsets(), rows))
}

fn get_value_range<O: OffsetSizeTrait>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}
