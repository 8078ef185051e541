//! A numeric column that a chart can draw, and the way in which its values are compared and shown.

use std::f64::consts::LN_10;

use datafusion::arrow::datatypes::Field;

use crate::render::cell_value::{CellRow, FIXED_NOTATION_RANGE};
use crate::render::text::format_thousands;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Number,
    /// Shown as a percentage.
    Fraction,
    /// An increase or a decrease. The magnitude decides the importance.
    Change,
    /// A change that is shown as a percentage.
    RelativeChange,
    PValue,
    /// The natural logarithm of a p-value. It is shown as the p-value.
    LogPValue,
    /// A position in a ranking, where 1 is the best.
    Rank,
}

#[derive(Clone)]
pub(super) struct Measure {
    pub name: String,
    pub column_index: usize,
    pub unit: Unit,
    pub is_integer: bool,
    /// Whether the query's `ORDER BY` reads the column.
    pub is_sort_key: bool,
}

impl Measure {
    pub fn new(column_index: usize, field: &Field, is_sort_key: bool) -> Self {
        let unit = match field.name().as_str() {
            "support" | "target_support" | "other_support" | "confidence" => Unit::Fraction,
            "contribution" | "difference" | "unexpected_difference" => Unit::Change,
            "relative_difference" => Unit::RelativeChange,
            "p_value" | "adjusted_p_value" => Unit::PValue,
            "log_p_value" => Unit::LogPValue,
            "rank" => Unit::Rank,
            _ => Unit::Number,
        };
        let is_integer = field.data_type().is_integer();
        Self { name: field.name().clone(), column_index, unit, is_integer, is_sort_key }
    }

    /// The name of the quantity that `format_value` shows.
    pub fn display_name(&self) -> &str {
        if self.unit == Unit::LogPValue { "p_value" } else { &self.name }
    }

    pub fn is_change(&self) -> bool {
        matches!(self.unit, Unit::Change | Unit::RelativeChange)
    }

    pub fn is_p_value(&self) -> bool {
        matches!(self.unit, Unit::PValue | Unit::LogPValue)
    }

    /// Returns `None` for NULL and NaN. The value may be infinite.
    pub fn get_value(&self, row: &CellRow) -> Option<f64> {
        row[self.column_index].to_number().filter(|value| !value.is_nan())
    }

    pub fn get_finite_value(&self, row: &CellRow) -> Option<f64> {
        self.get_value(row).filter(|value| value.is_finite())
    }

    /// Returns the coordinate of `value` on an axis whose positive direction is the stronger
    /// finding. For a p-value, that is its negated logarithm.
    pub fn compute_coordinate(&self, value: f64) -> f64 {
        match self.unit {
            Unit::PValue => -value.max(0.0).ln(),
            Unit::LogPValue | Unit::Rank => -value,
            _ => value,
        }
    }

    /// Returns a number that is greater for a more important `value`.
    pub fn compute_score(&self, value: f64) -> f64 {
        if self.is_change() { value.abs() } else { self.compute_coordinate(value) }
    }

    pub fn format_value(&self, value: Option<f64>) -> String {
        let Some(value) = value else { return "–".to_owned() };
        let magnitude = value.abs();
        let digits = match self.unit {
            Unit::LogPValue => return format_p_value(value),
            // The value has underflowed, or the query has rounded it.
            Unit::PValue if value == 0.0 => return "≈ 0".to_owned(),
            Unit::Fraction | Unit::RelativeChange => {
                format_magnitude(100.0 * magnitude, false) + "%"
            }
            _ => format_magnitude(magnitude, self.is_integer),
        };
        match value {
            _ if value < 0.0 => format!("−{digits}"),
            _ if value > 0.0 && self.is_change() => format!("+{digits}"),
            _ => digits,
        }
    }
}

/// Formats a non-negative number with three significant digits, or with its whole integer part.
fn format_magnitude(magnitude: f64, is_integer: bool) -> String {
    if magnitude.is_infinite() {
        "∞".to_owned()
    } else if magnitude == 0.0 {
        "0".to_owned()
    } else if !FIXED_NOTATION_RANGE.contains(&magnitude) {
        format!("{magnitude:.2e}")
    } else if is_integer || magnitude >= 100.0 {
        format_thousands(magnitude.round() as u64)
    } else {
        let decimal_count = (2.0 - round_to_three_digits(magnitude).log10().floor()) as usize;
        format!("{magnitude:.decimal_count$}")
    }
}

/// Formats the p-value whose natural logarithm is `log_p_value`, even if it underflows an `f64`.
fn format_p_value(log_p_value: f64) -> String {
    let p_value = log_p_value.exp();
    if p_value >= f64::MIN_POSITIVE || log_p_value.is_infinite() {
        return format_magnitude(p_value, false);
    }
    let exponent = (log_p_value / LN_10).floor();
    let mantissa = round_to_three_digits(10f64.powf(log_p_value / LN_10 - exponent));
    if mantissa < 10.0 {
        format!("{mantissa:.2}e{exponent}")
    } else {
        format!("1.00e{}", exponent + 1.0)
    }
}

pub(super) fn round_to_three_digits(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
