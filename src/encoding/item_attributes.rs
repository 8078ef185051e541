//! Joins a table of item attributes to the vocabulary.

use datafusion::arrow::array::{Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::take;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::binary::comparison_coercion;

use super::interner::Interner;
use super::value_dictionary::ValueDictionary;
use super::vocabulary::Vocabulary;
use super::{NO_CODE, cast_strict, format_literal, normalize_type};

/// Returns the values of each attribute column of `table`, indexed by item code. The first column
/// of `table` is the item, and the others are attributes. `option_name` names the table in errors.
pub fn align_item_attributes(
    option_name: &str,
    table: &RecordBatch,
    vocabulary: &Vocabulary,
) -> Result<Vec<ValueDictionary>> {
    let schema = table.schema();
    let items = &vocabulary.values.array;
    let key = schema.field(0).name();
    let key_type = normalize_type(table.column(0).data_type());
    let key_comparison_type = comparison_coercion(items.data_type(), &key_type).unwrap_or(key_type);

    // Join the items to the rows through the codes of their keys.
    let mut interner = Interner::new([&key_comparison_type])?;
    let item_key_codes = interner.intern_columns(&[cast_strict(items, &key_comparison_type)?])?;
    let row_key_codes =
        interner.intern_columns(&[cast_strict(table.column(0), &key_comparison_type)?])?;

    let mut first_rows = vec![NO_CODE; interner.len()];
    for (row, &code) in row_key_codes.iter().enumerate().rev() {
        first_rows[code as usize] = row as u32;
    }
    let item_rows: Vec<u32> =
        item_key_codes.iter().map(|&code| first_rows[code as usize]).collect();
    if let Some(item) = item_rows.iter().position(|&row| row == NO_CODE) {
        return exec_err!(
            "item {} is in the input but has no row in {option_name}; add one, or exclude such \
             items with WHERE <item> IN (SELECT {key} FROM <{option_name}>), which also removes \
             the baskets that have only such items. With taxonomy, ancestors need rows too",
            format_literal(items, item)
        );
    }

    // Only the rows of items that occur in the input are validated.
    let mut is_used = vec![false; interner.len()];
    item_key_codes.iter().for_each(|&code| is_used[code as usize] = true);
    let first_row_indices =
        UInt32Array::from_iter_values(row_key_codes.iter().map(|&code| first_rows[code as usize]));
    let item_rows = UInt32Array::from(item_rows);

    let align_column = |column_index: usize| {
        let name = schema.field(column_index).name();
        let values = table.column(column_index);
        let values = cast_strict(values, &normalize_type(values.data_type()))?;
        let iter_used_rows =
            || (0..values.len()).filter(|&row| is_used[row_key_codes[row] as usize]);
        if let Some(row) = iter_used_rows().find(|&row| values.is_null(row)) {
            return exec_err!(
                "item {} has a NULL {name} in {option_name}; supply a value with \
                 coalesce({name}, <value>) AS {name}, or exclude the item from the input",
                format_literal(table.column(0), row)
            );
        }

        let differs_from_first_row = distinct(&values, &take(&values, &first_row_indices, None)?)?;
        if let Some(row) = iter_used_rows().find(|&row| differs_from_first_row.value(row)) {
            return exec_err!(
                "item {} has two rows in {option_name}, with {name} {} and {}; keep one with \
                 SELECT {key}, max({name}) AS {name} ... GROUP BY {key}",
                format_literal(table.column(0), row),
                format_literal(&values, first_row_indices.value(row) as usize),
                format_literal(&values, row)
            );
        }
        Ok(ValueDictionary::new(take(&values, &item_rows, None)?))
    };
    (1..table.num_columns()).map(align_column).collect()
}
