//! Casts arrays, builds output arrays from vectors, and formats single values.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array, ListArray};
use datafusion::arrow::buffer::{Buffer, OffsetBuffer, ScalarBuffer};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::{Result, exec_err};

use super::normalize_type;

/// Casts `array` to `data_type`. A value that cannot be cast is an error instead of NULL.
pub fn cast_strict(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(Arc::clone(array));
    }
    Ok(cast_with_options(array, data_type, &CastOptions { safe: false, ..Default::default() })?)
}

/// Builds a list array from the `offsets` of a `FlatLists`, without copying them.
pub fn build_list_array(offsets: Vec<u32>, values: ArrayRef) -> Result<ArrayRef> {
    let offsets = ScalarBuffer::<i32>::from(Buffer::from_vec(offsets));
    // An offset above `i32::MAX` becomes negative. `fold` is vectorized, unlike `all`.
    let is_ascending = offsets
        .iter()
        .zip(offsets.iter().skip(1))
        .fold(true, |is_ascending, (start, end)| is_ascending & (start <= end));
    if offsets.first() != Some(&0) || !is_ascending {
        return exec_err!(
            "list column exceeds {} values per batch; reduce datafusion.execution.batch_size",
            i32::MAX
        );
    }
    // SAFETY: the offsets start at zero and ascend. Arrow's own check is not vectorized.
    let offsets = unsafe { OffsetBuffer::new_unchecked(offsets) };
    let element = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(element, offsets, values, None)?))
}

/// Builds a `BIGINT` array with the length of each list that `offsets` delimits.
pub fn build_length_array(offsets: &[u32]) -> ArrayRef {
    let lengths = offsets.iter().zip(&offsets[1..]).map(|(start, end)| i64::from(end - start));
    Arc::new(Int64Array::from(lengths.collect::<Vec<_>>()))
}

/// Builds a `BIGINT` array from `counts`, without copying them.
pub fn build_count_array(counts: Vec<u64>) -> ArrayRef {
    Arc::new(Int64Array::new(Buffer::from_vec(counts).into(), None))
}

/// Builds a `DOUBLE` array from `values`, with NULL for each NaN.
pub fn build_measure_array(values: Vec<f64>) -> ArrayRef {
    let has_nan = values.iter().fold(false, |has_nan, value| has_nan | value.is_nan());
    let nulls = has_nan.then(|| values.iter().map(|value| !value.is_nan()).collect());
    Arc::new(Float64Array::new(values.into(), nulls))
}

/// Formats the value at `row` as a SQL literal, for error messages.
pub fn format_literal(array: &dyn Array, row: usize) -> String {
    let options = FormatOptions::default().with_null("NULL");
    let text = ArrayFormatter::try_new(array, &options)
        .map_or_else(|_| "?".into(), |formatter| formatter.value(row).to_string());
    if array.is_valid(row) && normalize_type(array.data_type()) == DataType::Utf8 {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text
    }
}
