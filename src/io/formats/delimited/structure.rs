//! Detects from the first rows where a table starts, and whether the rows are baskets instead.

use std::collections::HashSet;

use super::header::{RowRole, classify_row, is_typed_column};
use crate::io::text::cell::is_typed;
use crate::io::text::sample::{SampleRow, ValueRecurrence, find_mode};

/// The maximum number of rows that are searched for the header.
const MAX_TITLE_ROWS: usize = 20;
/// The maximum number of words of the first row that [`has_word_lists`] looks up.
const MAX_COMPARED_WORDS: usize = 100;

/// Whether the rows of a sample form a table or are baskets.
#[derive(PartialEq)]
pub enum RowStructure {
    Table,
    Baskets,
    /// Baskets below a first row that may be a header or another basket.
    BasketsOrTable,
}

/// Returns the index of the first row after any titles, comments and export metadata, which have
/// fewer values than the rows of the table.
pub fn find_first_table_row(rows: &[SampleRow]) -> usize {
    let modal_value_count =
        find_mode(rows.iter().map(|row| row.iter_values().count())).map_or(0, |mode| mode.value);
    let is_wide = |(index, row): (usize, &SampleRow)| {
        let next_width = rows.get(index + 1).map(|next| next.fields.len());
        let is_comment = is_comment(row) && classify_row(&rows[index + 1..]) == RowRole::Header;
        // In a data frame's header, the field above the index column is empty.
        let is_indexed = row.fields[0].is_empty() && next_width == Some(row.compute_extent());
        let value_count = row.iter_values().count();
        let is_full = value_count >= modal_value_count
            || (is_indexed && value_count + 1 == row.compute_extent());
        !is_comment && (is_full || (value_count > 2 && value_count * 2 > modal_value_count))
    };
    let candidates = &rows[..rows.len().min(MAX_TITLE_ROWS)];
    let first_wide_index = candidates.iter().enumerate().position(is_wide).unwrap_or(0);

    // Above a table of two columns, metadata such as `Exported by,Ann` has the same width, and is
    // recognized by the empty line after it.
    let metadata_rows =
        candidates.iter().take_while(|row| row.compute_extent() <= 2 && !is_typed(&row.fields[0]));
    let is_separate_header = |&index: &usize| {
        follows_empty_line(rows, index)
            && !rows[index].iter_values().any(is_typed)
            && classify_row(&rows[index..]) == RowRole::Header
    };
    (first_wide_index + 1..metadata_rows.count())
        .find(is_separate_header)
        .unwrap_or(first_wide_index)
}

/// Whether the first row lacks the field above the row numbers, as R's `write.table` omits it.
pub fn has_unnamed_row_names(rows: &[SampleRow]) -> bool {
    let [header, body @ ..] = rows else { return false };
    let is_numbered_row = |(row, number): (&SampleRow, usize)| {
        row.fields.len() == header.fields.len() + 1 && row.fields[0].parse() == Ok(number)
    };
    // A single unquoted field is more likely a title.
    (header.fields.len() > 1 || header.fields[0].is_quoted())
        && body.len() > 1
        && !header.iter_values().any(is_typed)
        && body.iter().zip(1..).all(is_numbered_row)
}

/// Whether no value occurs twice in `row`.
pub fn has_distinct_values(row: &SampleRow) -> bool {
    let mut seen = HashSet::new();
    row.iter_values().all(|value| seen.insert(value))
}

fn is_comment(row: &SampleRow) -> bool {
    row.fields[0].starts_with("# ")
}

fn follows_empty_line(rows: &[SampleRow], index: usize) -> bool {
    rows[index].line > rows[index - 1].next_line
}

/// Whether the rows before `start_index` can be skipped without losing data. `role` classifies the
/// row at that index.
pub fn is_title_verified(rows: &[SampleRow], start_index: usize, role: RowRole) -> bool {
    let titles = &rows[..start_index];
    match role {
        RowRole::Header => true,
        RowRole::Text if !titles.iter().all(is_comment) => {
            let recurrence = ValueRecurrence::new(rows);
            let is_title = |row: &SampleRow| {
                recurrence.count_recurring(row) == 0
                    && (row.iter_values().count() == 1 || follows_empty_line(rows, start_index))
            };
            start_index + 1 < rows.len() && titles.iter().all(is_title)
        }
        _ => titles.iter().all(is_comment),
    }
}

/// Distinguishes a table from baskets. Baskets vary in length, have no empty field between values,
/// and can have an item in any column.
///
/// `start_index` is the index of the table's first row, which has the given `role`. `is_padded` is
/// true if all rows are padded to one width, as in a sheet.
pub fn classify_structure(
    rows: &[SampleRow],
    start_index: usize,
    role: RowRole,
    is_padded: bool,
) -> RowStructure {
    if role == RowRole::Header
        || rows.iter().any(|row| row.iter_values().count() < row.compute_extent())
    {
        return RowStructure::Table;
    }

    let recurrence = ValueRecurrence::new(rows);
    let is_data = role == RowRole::Data
        || rows[..=start_index].iter().any(|row| recurrence.count_recurring(row) > 0);
    let measured_rows = if is_data { rows } else { &rows[start_index..] };
    let Some(modal_extent) = find_mode(measured_rows.iter().map(SampleRow::compute_extent)) else {
        return RowStructure::Table;
    };
    // At least 90% of the rows have the same length.
    if modal_extent.count * 10 >= measured_rows.len() * 9 {
        return RowStructure::Table;
    }

    let first = &measured_rows[0];
    let is_ragged =
        !is_padded && measured_rows.iter().any(|row| row.fields.len() != first.fields.len());
    let is_column_typed =
        |index| is_typed_column(rows.iter().filter_map(|row| row.get_value(index)));
    let has_one_type =
        (1..modal_extent.value).all(|index| is_column_typed(index) == is_column_typed(0));
    if !recurrence.has_item_values() {
        let are_baskets = is_ragged && role == RowRole::Data && has_one_type;
        return if are_baskets { RowStructure::Baskets } else { RowStructure::Table };
    }
    if (is_data && (is_ragged || has_one_type))
        || measured_rows.iter().any(|row| row.compute_extent() > first.compute_extent())
    {
        return RowStructure::Baskets;
    }

    // If the rows lack at most their last value, they are a table with an optional last column,
    // such as the parent in a hierarchy.
    let is_optional = |row: &SampleRow| row.compute_extent() + 1 >= first.compute_extent();
    match has_one_type && !measured_rows.iter().all(is_optional) && !has_common_word(first) {
        true => RowStructure::BasketsOrTable,
        false => RowStructure::Table,
    }
}

/// Whether all values of `row` share a word, as the names `first_choice,second_choice` do.
fn has_common_word(row: &SampleRow) -> bool {
    let is_delimiter = |character: char| !character.is_alphabetic();
    let words = row.iter_values().take(1).flat_map(|value| value.split(is_delimiter));
    words.filter(|word| !word.is_empty()).any(|word| {
        row.iter_values().all(|value| value.split(is_delimiter).any(|other| other == word))
    })
}

/// Whether `rows` are a single column of space-separated items. More than half of the words in the
/// first row must recur in other rows, which rules out a header.
pub fn has_word_lists(rows: &[SampleRow]) -> bool {
    let [first, body @ ..] = rows else { return false };
    let is_recurring = |word: &&str| {
        body.iter().any(|row| row.fields[0].split_whitespace().any(|other| other == *word))
    };
    let words = first.fields[0].split_whitespace().take(MAX_COMPARED_WORDS);
    rows.iter().all(|row| row.fields.len() == 1)
        && rows.iter().any(|row| row.fields[0].contains(' ') && !is_typed(&row.fields[0]))
        && words.clone().filter(is_recurring).count() * 2 > words.count()
}

/// Whether some column has a value in every row, and either its values vary or all rows have the
/// same shape.
///
/// An empty row cannot be a record of such a table. In a one-hot table with blanks for false, which
/// has no such column, an empty row is an empty basket.
pub fn has_key_column(rows: &[SampleRow]) -> bool {
    let Some(first) = rows.first() else { return true };
    let has_shape_of_first = |row: &SampleRow| {
        row.iter_values().count() == first.iter_values().count()
            && row.compute_extent() == first.compute_extent()
    };
    let has_uniform_rows = rows.iter().all(has_shape_of_first);

    let is_complete = |index| rows.iter().all(|row| row.get_value(index).is_some());
    let is_varying = |index| rows.iter().any(|row| row.get_value(index) != first.get_value(index));
    (0..first.compute_extent())
        .any(|index| is_complete(index) && (has_uniform_rows || is_varying(index)))
}
