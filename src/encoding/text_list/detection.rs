//! Detects list literals and missing values in text cells.

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

use crate::common::list_literal::{Notation, has_list_prefix, is_list_literal};
use crate::encoding::cast_strict;

/// The number of leading cells that [`starts_with_lists`] inspects.
const DETECTION_CELL_COUNT: usize = 256;
/// The number of characters of a value that an error message shows.
const MAX_EXAMPLE_LENGTH: usize = 60;

/// Whether the leading cells of a text column are lists. Returns `None` if they are all missing.
pub fn starts_with_lists(column: &ArrayRef) -> Result<Option<bool>> {
    let cells = cast_strict(column, &DataType::Utf8)?;
    let cells = cells.as_string::<i32>().iter().flatten().map(str::trim);
    let cells = cells.filter(|cell| !cell.is_empty() && !is_missing_marker(cell));
    let cells: Vec<_> = cells.take(DETECTION_CELL_COUNT).collect();
    let is_r_vector =
        |cell: &&str| Notation::from_text(cell) == Notation::R && is_list_literal(cell);
    let has_lists = cells.iter().all(|cell| is_list_literal(cell)) || cells.iter().any(is_r_vector);
    Ok((!cells.is_empty()).then_some(has_lists))
}

/// Returns the first cell that is unambiguously a list literal: it contains a quote or a comma.
pub fn find_list(cells: &StringArray) -> Option<&str> {
    let has_list_syntax = |cell: &str| cell.contains([',', '\'', '"']);
    cells
        .iter()
        .flatten()
        .find(|cell| has_list_prefix(cell) && has_list_syntax(cell) && is_list_literal(cell))
}

/// Whether `text` is a missing-value marker of R, pandas or a database export.
pub fn is_missing_marker(text: &str) -> bool {
    matches!(text, "NA" | "<NA>" | "NaN" | "nan" | "None" | "NULL" | "null" | "\\N")
}

/// Quotes the start of `text` for an error message.
pub fn format_example(text: &str) -> String {
    let prefix: String = text.chars().take(MAX_EXAMPLE_LENGTH).collect();
    format!("'{prefix}{}'", if prefix.len() < text.len() { "..." } else { "" })
}
