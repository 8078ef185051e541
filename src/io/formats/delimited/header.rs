//! Decides whether a row is a header, by comparing each of its cells with the column below it.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use crate::common::list_literal::is_list_literal;
use crate::io::text::cell::{CellValue, is_missing, is_typed, parse_any_value};
use crate::io::text::sample::{SampleRow, is_numbered_series};
use crate::io::text::strings::{has_same_pattern, is_digits};

/// The number of cells from which the type of a column is estimated.
const MAX_TYPED_CELLS: usize = 50;
/// The minimum number of cells for a column to be classified as categorical.
const MIN_CATEGORICAL_CELLS: usize = 50;
/// An integer is an outlier if it exceeds every magnitude in its column by this factor.
const OUTLIER_FACTOR: f64 = 20.0;

/// The classification of a row, from a comparison with the rows below it.
#[derive(Clone, Copy, PartialEq)]
pub enum RowRole {
    Header,
    Data,
    /// Text above unrelated text. The row is treated as a header by default.
    Text,
    /// There is evidence for both `Header` and `Data`.
    Ambiguous,
}

/// The classification of a cell, from a comparison with the column below it.
#[derive(Clone, Copy, PartialEq)]
enum CellRole {
    /// Text above numbers or dates, or a blank above a row index.
    Name,
    /// A number or date that differs from its column in type or magnitude, such as a year above
    /// amounts.
    Outlier,
    /// A number, date or code that matches the other values of its column.
    Value,
    /// Text that recurs in its column, or that resembles the numbers of its column.
    PossibleValue,
    /// Text that does not occur in its column, although every value there occurs several times.
    NewCategory,
    Unknown,
}

/// Classifies `rows[0]` by counting the roles of its cells.
pub fn classify_row(rows: &[SampleRow]) -> RowRole {
    let Some((first, body)) = rows.split_first() else { return RowRole::Text };
    // Concatenated files repeat their header.
    let other_rows: Vec<_> =
        body.iter().filter(|row| !row.iter_values().eq(first.iter_values())).collect();
    let classify_field = |(index, cell): (usize, &str)| {
        let column: Vec<_> = other_rows.iter().filter_map(|row| row.get_value(index)).collect();
        match cell {
            "" if index == 0 && is_row_index(&column, other_rows.len()) => CellRole::Name,
            _ if is_missing(cell) => CellRole::Unknown,
            _ => classify_cell(cell, &column),
        }
    };
    let roles: Vec<_> =
        first.fields.iter().map(|cell| &**cell).enumerate().map(classify_field).collect();

    let count_role = |role| roles.iter().filter(|&&other| other == role).count();
    let name_count = count_role(CellRole::Name);
    let outlier_count = count_role(CellRole::Outlier);
    let value_count = count_role(CellRole::Value);
    let possible_count = count_role(CellRole::PossibleValue);
    let nonempty_count = first.iter_values().count();

    // pandas names columns 0, 1, 2 by default; above numbers, these may also be a row of data.
    let is_default_header = nonempty_count > 1
        && first.iter_values().enumerate().all(|(index, name)| name == index.to_string());
    if is_default_header && !body.is_empty() {
        let is_header = name_count + outlier_count > 0 || value_count == 0;
        return if is_header { RowRole::Header } else { RowRole::Ambiguous };
    }
    if name_count > 0 {
        let is_header = name_count + outlier_count > value_count + possible_count;
        return if is_header { RowRole::Header } else { RowRole::Ambiguous };
    }

    // In baskets of equal length, a value recurs in any column.
    let body_values: HashSet<_> = body.iter().flat_map(SampleRow::iter_values).collect();
    let recurring_count = first.iter_values().filter(|value| body_values.contains(value)).count();
    let is_series = is_numbered_series(first.iter_values()) && !first.iter_values().any(is_typed);
    if outlier_count > 1 && value_count + possible_count == 0 {
        RowRole::Header
    } else if outlier_count > value_count + possible_count {
        RowRole::Ambiguous
    } else if recurring_count * 2 > nonempty_count || (value_count > 0 && !is_series) {
        RowRole::Data
    } else if value_count > 0 || possible_count > count_role(CellRole::NewCategory) {
        RowRole::Ambiguous
    } else if is_series {
        RowRole::Header
    } else {
        RowRole::Text
    }
}

fn classify_cell(cell: &str, column: &[&str]) -> CellRole {
    match (is_typed(cell), is_typed_column(column.iter().copied())) {
        (true, true) if is_outlier(cell, column) => CellRole::Outlier,
        (true, true) => CellRole::Value,
        (true, false) if column.is_empty() => CellRole::Value,
        (true, false) if column.iter().any(|value| is_typed(value)) => CellRole::PossibleValue,
        (true, false) => CellRole::Outlier,
        (false, true) if is_decorated_number(cell, column) => CellRole::PossibleValue,
        (false, true) => CellRole::Name,
        (false, false) if is_code_like(cell, column) || is_among_lists(cell, column) => {
            CellRole::Value
        }
        (false, false) if column.contains(&cell) => CellRole::PossibleValue,
        (false, false) if is_categorical(column) => CellRole::NewCategory,
        (false, false) => CellRole::Unknown,
    }
}

/// Whether `cell` and most of `column` are list literals.
fn is_among_lists(cell: &str, column: &[&str]) -> bool {
    is_list_literal(cell)
        && column.iter().filter(|value| is_list_literal(value)).count() * 2 > column.len()
}

/// Whether `column` has at least `MIN_CATEGORICAL_CELLS` cells, and each value occurs at least
/// twice.
fn is_categorical(column: &[&str]) -> bool {
    let mut counts = HashMap::new();
    column.iter().for_each(|value| *counts.entry(value).or_insert(0) += 1);
    column.len() >= MIN_CATEGORICAL_CELLS && counts.values().all(|&count| count > 1)
}

/// Whether `column` has a distinct value in each of the `row_count` rows.
fn is_row_index(column: &[&str], row_count: usize) -> bool {
    row_count > 0 && column.iter().collect::<HashSet<_>>().len() == row_count
}

/// Whether at least two thirds of the first `MAX_TYPED_CELLS` non-missing values of `column` are
/// numbers, dates, times or booleans.
pub fn is_typed_column<'a>(column: impl Iterator<Item = &'a str>) -> bool {
    let values: Vec<_> = column.filter(|cell| !is_missing(cell)).take(MAX_TYPED_CELLS).collect();
    let typed_count = values.iter().filter(|cell| is_typed(cell)).count();
    typed_count > 0 && typed_count * 3 >= values.len() * 2
}

/// Whether the typed `cell` differs from `column` in type or in magnitude.
fn is_outlier(cell: &str, column: &[&str]) -> bool {
    let Some(value) = parse_any_value(cell) else { return false };
    let values = column.iter().filter_map(|cell| parse_any_value(cell));
    let numbers: Vec<_> = values.clone().filter_map(CellValue::to_number).collect();
    let is_date = |value| matches!(value, CellValue::Date(_) | CellValue::Timestamp { .. });
    let Some(number) = value.to_number() else {
        let is_same_type = |other| {
            discriminant(&other) == discriminant(&value) || is_date(other) && is_date(value)
        };
        return !values.clone().any(is_same_type);
    };
    if numbers.is_empty() {
        return number.is_finite() && !column.iter().any(|cell| is_digits(cell));
    }

    // Only an integer can be a column name: an outlying decimal number is still data.
    if !is_digits(cell) {
        return false;
    }
    let is_year = |number: &f64| (1900.0..2100.0).contains(number);
    let year_count = numbers.iter().copied().filter(is_year).count();
    let is_year_above_amounts = is_year(&number) && year_count * 2 < numbers.len();

    let is_flag = |number: &f64| *number == 0.0 || *number == 1.0 || number.is_nan();
    let is_code_above_flags = !is_flag(&number) && numbers.len() > 1 && numbers.iter().all(is_flag);

    let max_magnitude = numbers.iter().fold(1.0, |max, number| number.abs().max(max));
    is_year_above_amounts || is_code_above_flags || number > OUTLIER_FACTOR * max_magnitude
}

/// Whether `cell` is a number similar to those in `column` with a prefix or suffix, such as
/// `C536379`.
fn is_decorated_number(cell: &str, column: &[&str]) -> bool {
    let digits = cell.trim_matches(|character: char| !character.is_ascii_digit());
    let is_similar = |value: &&str| {
        value.len() == digits.len() && value.starts_with(&digits[..digits.len() / 2])
    };
    is_digits(digits) && digits.len() >= 3 && column.iter().any(is_similar)
}

/// Whether `cell` differs from most of `column` only in its digits, as `T1` does from `T20`.
fn is_code_like(cell: &str, column: &[&str]) -> bool {
    let match_count = column.iter().filter(|value| has_same_pattern(cell, value)).count();
    match_count > 0 && match_count * 3 >= column.len() * 2
}

/// Whether `rows[0]`, which follows a header, is a further header row.
///
/// Such a row has no typed cell. Either it has text above columns that are otherwise typed, as a
/// row of measurement units does, or it has only the name of the index, as in a pandas pivot table.
pub fn is_header_continuation(rows: &[SampleRow]) -> bool {
    let [first, body @ ..] = rows else { return false };
    let is_above_typed = |index: &usize| {
        let mut column = body.iter().filter_map(|row| row.get_value(*index));
        column.clone().filter(|cell| is_typed(cell)).nth(1).is_some()
            && column.all(|cell| is_typed(cell) || is_missing(cell))
    };
    if first.iter_values().any(is_typed) {
        return false;
    }

    let text_indices = (0..first.fields.len()).filter(|&index| !is_missing(&first.fields[index]));
    match text_indices.clone().filter(is_above_typed).count() {
        0 => is_index_name_row(first, body),
        1 => text_indices.count() == 1 && body.iter().all(|row| row.iter_values().count() > 1),
        _ => true,
    }
}

/// Whether `row` contains only the name of the first column, above a pivot table `body` of typed
/// values.
fn is_index_name_row(row: &SampleRow, body: &[SampleRow]) -> bool {
    let index_values: Vec<_> = body.iter().filter_map(|row| row.get_value(0)).collect();
    row.compute_extent() == 1
        && body.iter().any(|row| row.compute_extent() > 2)
        && body.len() > 1
        && body
            .iter()
            .all(|row| row.compute_extent() > 1 && row.iter_values().skip(1).all(is_typed))
        && !is_code_like(&row.fields[0], &index_values)
}
