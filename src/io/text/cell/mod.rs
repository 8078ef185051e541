//! Parses the text of one cell as a number, a date, a time or a boolean.

pub mod date;
pub mod notation;
pub mod number;

use std::borrow::Cow;

use self::date::{parse_date_or_time, parse_iso_date};
use self::notation::Notation;
use self::number::parse_number;
use super::strings::{is_digits, normalize_text};

/// The leading characters that make a spreadsheet evaluate a cell as a formula.
const FORMULA_PREFIXES: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The value of a cell that is not plain text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellValue {
    /// A marker such as `n/a`, which is NULL in a column that is not text.
    Missing,
    Boolean(bool),
    Integer(i64),
    Float {
        value: f64,
        /// The number of digits after the decimal mark, or `u8::MAX` with an exponent.
        scale: u8,
        /// Whether `value` loses digits of the text, which ends in 0 or exceeds its precision.
        is_lossy: bool,
    },
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    Timestamp {
        /// Microseconds since 1970.
        microseconds: i64,
        /// The sub-microsecond part, from 0 to 999.
        nanoseconds: u16,
        /// Whether the cell has a time zone. The value is then converted to UTC.
        is_utc: bool,
    },
}

/// Parses `cell` in `notation`. Returns `None` if it is text of no other type.
#[inline]
pub fn parse_value(cell: &str, notation: Notation) -> Option<CellValue> {
    parse_iso_date(cell)
        .or_else(|| parse_number(cell, notation.decimal_mark))
        .or_else(|| parse_other_value(cell, notation))
}

/// The slow path of [`parse_value`], for cells that are neither ISO dates nor numbers.
fn parse_other_value(cell: &str, notation: Notation) -> Option<CellValue> {
    match cell {
        "true" | "True" | "TRUE" => Some(CellValue::Boolean(true)),
        "false" | "False" | "FALSE" => Some(CellValue::Boolean(false)),
        "NaN" | "nan" | "inf" | "-inf" | "Inf" | "-Inf" | "Infinity" | "-Infinity" => {
            Some(CellValue::Float { value: cell.parse().ok()?, scale: u8::MAX, is_lossy: false })
        }
        "" | "-" | "?" | "NA" | "N/A" | "n/a" | "<NA>" | "NaT" | "NULL" | "null" | r"\N"
        | "#N/A" | "#DIV/0!" | "#VALUE!" | "#REF!" | "#NUM!" | "#NAME?" | "#NULL!" => {
            Some(CellValue::Missing)
        }
        _ if cell.trim().len() < cell.len() => parse_value(cell.trim(), notation),
        _ if cell.starts_with(|character| matches!(character, '０'..='９' | '－')) => {
            parse_value(&cell.chars().map(to_half_width).collect::<String>(), notation)
        }
        _ => parse_date_or_time(cell, notation.date_order),
    }
}

/// Maps the full-width forms of East Asian input methods to ASCII.
fn to_half_width(character: char) -> char {
    match character {
        '！'..='～' => char::from((u32::from(character) - 0xfee0) as u8),
        _ => character,
    }
}

/// Parses `cell` in the American notation, or else in the European one.
pub fn parse_any_value(cell: &str) -> Option<CellValue> {
    parse_value(cell, Notation::AMERICAN).or_else(|| parse_value(cell, Notation::EUROPEAN))
}

impl CellValue {
    /// Returns the value of an integer or a float.
    pub fn to_number(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            Self::Float { value, .. } => Some(value),
            _ => None,
        }
    }
}

/// Whether `cell` is a number, a date, a time, a boolean or a code of digits.
pub fn is_typed(cell: &str) -> bool {
    is_digits(cell) || parse_any_value(cell).is_some_and(|value| value != CellValue::Missing)
}

/// Whether `cell` is empty, or is a marker such as `n/a`.
pub fn is_missing(cell: &str) -> bool {
    parse_any_value(cell) == Some(CellValue::Missing)
}

/// Returns the normalized text of `cell`, without the leading apostrophe that prevents a
/// spreadsheet from evaluating it as a formula.
#[inline]
pub fn parse_text(cell: &str) -> Cow<'_, str> {
    let is_formula =
        |text: &&str| text.trim_start_matches(['\'', ' ']).starts_with(FORMULA_PREFIXES);
    normalize_text(cell.strip_prefix('\'').filter(is_formula).unwrap_or(cell))
}
