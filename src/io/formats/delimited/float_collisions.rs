//! Detects float columns in which distinct texts, such as `1.1` and `1.10`, have the same value.
//!
//! Such texts may be distinct codes or version numbers, which would become one item if they were
//! read as numbers.

use std::collections::HashMap;

use datafusion::common::Result;

use super::column_type::ColumnType;
use super::inference::visit_rows;
use super::profile::{ColumnProfile, ExampleCell};
use super::scan::{TableColumn, TableFile};
use super::type_resolver::Ambiguity;
use crate::io::reader::call::ReaderCall;
use crate::io::text::cell::{CellValue, parse_value};

/// The maximum number of values that [`reject_float_collisions`] stores. A column of codes has few
/// distinct values, so the limit affects mainly columns of measurements.
const MAX_DISTINCT_VALUES: usize = 1 << 18;

/// A float value in one column.
#[derive(PartialEq, Eq, Hash)]
struct ValueKey {
    column_index: usize,
    value_bits: u64,
}

/// The first cell in which a value occurred.
struct FirstCell {
    text: String,
    file_index: usize,
    is_integer: bool,
}

/// Marks each float column with a collision as ambiguous, so that scanning the column fails.
///
/// Reads `files` again, but only if `profiles` show that a collision is possible.
pub fn reject_float_collisions(
    columns: &mut [TableColumn],
    profiles: &[ColumnProfile],
    files: &[TableFile],
    call: &ReaderCall,
) -> Result<()> {
    let is_candidate = |&index: &usize| {
        columns[index].column_type == ColumnType::Float
            && profiles[index].currency.is_none()
            && profiles[index].may_have_float_collision()
    };
    let candidate_indices: Vec<_> = (0..columns.len()).filter(is_candidate).collect();
    if candidate_indices.is_empty() {
        return Ok(());
    }

    let mut first_cells: HashMap<ValueKey, FirstCell> = HashMap::new();
    for (file_index, file) in files.iter().enumerate() {
        visit_rows(&file.layout, call, |row| {
            for &column_index in &candidate_indices {
                let column = &mut columns[column_index];
                let field = &row.fields[file.field_indices[column_index]];
                let Ok(notation) = column.notation else { continue };
                let value = parse_value(field, file.layout.get_notation(field, notation));
                let is_integer = matches!(value, Some(CellValue::Integer(_)));
                let number = match value {
                    Some(CellValue::Integer(value)) => value as f64,
                    Some(CellValue::Float { value, scale, .. }) if scale < u8::MAX => value,
                    _ => continue,
                };

                let key = ValueKey { column_index, value_bits: number.to_bits() };
                let Some(first_cell) = first_cells.get(&key) else {
                    if first_cells.len() < MAX_DISTINCT_VALUES {
                        let text = field.to_string();
                        first_cells.insert(key, FirstCell { text, file_index, is_integer });
                    }
                    continue;
                };

                // pandas writes a column of integers as floats in those files where it has a NULL.
                let is_widened =
                    first_cell.file_index != file_index && (first_cell.is_integer || is_integer);
                if is_widened || has_same_digits(field, &first_cell.text) {
                    continue;
                }

                let file_name = file.layout.data_section.name.clone();
                let decimal_mark = char::from(notation.decimal_mark);
                let ambiguity = Ambiguity {
                    column_name: &column.name,
                    cell: &ExampleCell { file: file_name, line: row.line, text: field.to_string() },
                    problem: &format!("equals {} as a number, but not as a code", first_cell.text),
                    suggested_option: &format!("text => '{}'", column.name),
                    alternatives: &format!("decimal => '{decimal_mark}' for numbers"),
                };
                column.notation = Err(ambiguity.format_message(&file.layout));
            }
        })?;
    }
    Ok(())
}

fn has_same_digits(left: &str, right: &str) -> bool {
    left.bytes().filter(u8::is_ascii_digit).eq(right.bytes().filter(u8::is_ascii_digit))
}
