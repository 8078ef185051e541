//! Reads and validates the values that belong to a whole transaction: id, weight, contrast and
//! target.

use std::hint::select_unpredictable;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::{Result, exec_err};

use super::columns::InputColumn;
use crate::encoding::numbers::find_fraction;
use crate::encoding::{cast_strict, format_literal};

/// The stored value of a `contrast` that is NULL. False is stored as 0, and true as 1.
pub(super) const NULL_CONTRAST: u64 = 2;

/// An option that has one value per transaction, which is stored as a `u64`.
#[derive(Clone, Copy)]
pub(super) enum TransactionOption {
    Weight,
    Contrast,
    /// Stored as the bits of an `f64`, with NaN for NULL.
    Target,
}

impl TransactionOption {
    fn name(self) -> &'static str {
        match self {
            Self::Weight => "weight",
            Self::Contrast => "contrast",
            Self::Target => "target",
        }
    }

    /// Formats a stored value for an error message.
    fn format_value(self, value: u64) -> String {
        match self {
            Self::Weight => value.to_string(),
            Self::Contrast if value == NULL_CONTRAST => "NULL".into(),
            Self::Contrast => (value == 1).to_string(),
            Self::Target => f64::from_bits(value).to_string().replace("NaN", "NULL"),
        }
    }
}

/// Rejects NULL and NaN in `input_column`. `role` names the column's option in the error.
pub fn reject_missing_values(
    input_column: &InputColumn,
    role: &str,
    batch: &RecordBatch,
) -> Result<()> {
    let column = input_column.get_array(batch);
    let name = input_column.name();
    if column.logical_null_count() > 0 {
        return exec_err!(
            "{name} is NULL in some rows, and every row needs its {role}; supply the values, or \
             exclude those rows with (SELECT * FROM ... WHERE {name} IS NOT NULL)"
        );
    }
    if column.data_type().is_floating() {
        let numbers = cast_strict(column, &DataType::Float64)?;
        if numbers.as_primitive::<Float64Type>().values().iter().any(|number| number.is_nan()) {
            return exec_err!(
                "{name} is NaN in some rows, and every row needs its {role}; supply the values, \
                 or exclude those rows with (SELECT * FROM ... WHERE NOT isnan({name}))"
            );
        }
    }
    Ok(())
}

/// Returns the weight of each row. Returns an error unless all are non-negative integers.
pub(super) fn read_weights(
    input_column: &InputColumn,
    batch: &RecordBatch,
    describe_row: impl Fn(usize) -> String,
) -> Result<Vec<u64>> {
    let column = input_column.get_array(batch);
    let name = input_column.name();
    if let Some(row) = find_fraction(column)? {
        return exec_err!(
            "weight is {} for {}, and must be a whole number; scale the weights, as in weight => \
             round({name} * 100), which multiplies count and min_count by 100 too",
            format_literal(column, row),
            describe_row(row)
        );
    }

    let check_weight = |(row, weight): (usize, Option<i64>)| match weight {
        Some(weight @ 0..) => Ok(weight as u64),
        Some(weight) => exec_err!(
            "weight is {weight} for {}, and must not be negative; exclude such rows with \
             (SELECT * FROM ... WHERE {name} >= 0)",
            describe_row(row)
        ),
        None => exec_err!(
            "weight is NULL for {}; count it once with weight => coalesce({name}, 1), or not at \
             all with weight => coalesce({name}, 0)",
            describe_row(row)
        ),
    };
    let weights = cast_strict(column, &DataType::Int64)?;
    let weights = weights.as_primitive::<Int64Type>();
    if weights.null_count() == 0
        && weights.values().iter().fold(0, |bits, weight| bits | weight) >= 0
    {
        return Ok(weights.values().iter().map(|&weight| weight as u64).collect());
    }
    weights.iter().enumerate().map(check_weight).collect()
}

/// Stores the value of `option` for each row's transaction. Returns an error if a transaction
/// already has a different value.
pub(super) fn assign_values(
    option: TransactionOption,
    stored_values: &mut Vec<u64>,
    transaction_indices: &[u32],
    values: &[u64],
    describe_row: impl Fn(usize) -> String,
) -> Result<()> {
    const UNASSIGNED: u64 = u64::MAX;
    for (row, (&transaction, &value)) in transaction_indices.iter().zip(values).enumerate() {
        if transaction as usize >= stored_values.len() {
            stored_values.resize(transaction as usize + 1, UNASSIGNED);
        }
        let previous = std::mem::replace(&mut stored_values[transaction as usize], value);
        // In a table in random order, the first row of a transaction is unpredictable.
        if select_unpredictable(previous == UNASSIGNED, value, previous) != value {
            let option_name = option.name();
            return exec_err!(
                "the rows of {} disagree on {option_name} ({} and {}); {option_name} must have one \
                 value per id, so aggregate it, as in max(<column>) OVER (PARTITION BY <id>)",
                describe_row(row),
                option.format_value(previous),
                option.format_value(value)
            );
        }
    }
    Ok(())
}

/// Describes the transaction of `row` for an error message.
pub fn describe_transaction(id_arrays: &[ArrayRef], row: usize) -> String {
    let values: Vec<_> = id_arrays.iter().map(|column| format_literal(column, row)).collect();
    match &values[..] {
        [] => "a row".into(),
        [value] => format!("id {value}"),
        _ => format!("id ({})", values.join(", ")),
    }
}
