//! Casts numeric columns to doubles or to exact integers.

use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

use super::{cast_strict, normalize_type};

pub fn is_numeric(data_type: &DataType) -> bool {
    normalize_type(data_type).is_numeric()
}

/// Converts each value to the double nearest to its decimal text, so that the `FLOAT` 0.7 is not
/// below a bin break at 0.7.
pub fn cast_to_doubles(column: &ArrayRef) -> Result<Float64Array> {
    let converts_through_text = match normalize_type(column.data_type()) {
        DataType::Float32 => true,
        // UPSTREAM(arrow): the cast rounds the unscaled integer, and then rounds its quotient.
        DataType::Decimal64(precision, _)
        | DataType::Decimal128(precision, _)
        | DataType::Decimal256(precision, _) => u32::from(precision) > f64::DIGITS,
        _ => false,
    };
    let column =
        if converts_through_text { &cast_strict(column, &DataType::Utf8)? } else { column };
    Ok(cast_strict(column, &DataType::Float64)?.as_primitive().clone())
}

/// Whether `value` has a magnitude of at least 2^53, where distinct integers round to one `f64`.
pub fn exceeds_integer_precision(value: f64) -> bool {
    value.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// Returns the exact values of `column` if its type has integers that a double would round, and
/// otherwise `None`.
pub fn cast_to_wide_integers(column: &ArrayRef) -> Result<Option<Decimal128Array>> {
    let integer_type = match normalize_type(column.data_type()) {
        DataType::Int64 | DataType::UInt64 | DataType::Decimal64(_, 0) => {
            DataType::Decimal128(38, 0)
        }
        decimal @ DataType::Decimal128(_, 0) => decimal,
        _ => return Ok(None),
    };
    Ok(Some(cast_strict(column, &integer_type)?.as_primitive().clone()))
}

/// Returns the index of the first value of a numeric column that a cast to `Int64` would change.
pub fn find_fraction(column: &ArrayRef) -> Result<Option<usize>> {
    let data_type = normalize_type(column.data_type());
    if data_type.is_integer() {
        return Ok(None);
    }
    let column = cast_strict(column, &data_type)?;
    let truncated = cast(&cast(&column, &DataType::Int64)?, &data_type)?;
    Ok(distinct(&column, &truncated)?.values().set_indices().next())
}
