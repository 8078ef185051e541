//! The untyped description of an option, and the validation of its constant values.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use super::options::{MIN_COUNT, MIN_SUPPORT};
use crate::common::expression::is_parameterized;
use crate::encoding::format_literal;

/// A named option of a [`Function`](crate::Function).
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The name of the option in SQL.
    pub name: &'static str,
    /// The description for users, in Markdown.
    pub meaning: &'static str,
    /// The syntax of its value.
    pub kind: ParameterKind,
    /// Whether the option sets a minimum count or support.
    pub(crate) is_threshold: bool,
    /// Whether the option can exclude patterns that reach the threshold.
    pub(crate) is_condition: bool,
}

/// The syntax that an option accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterKind {
    /// An expression over the input, or the name of a column as a string.
    Column,
    /// A `Column`, or a list of them.
    Columns,
    /// `Columns`, or `'*'`.
    AllColumns,
    /// A number that is not needed until execution, so it may be a placeholder such as `$1`.
    Number(NumberRange),
    /// A value that is needed for planning. The string describes the valid values.
    Constant(&'static str),
    /// A table, a file name or a subquery.
    Relation,
    /// A condition on the output columns.
    Predicate,
    /// A numeric expression over the columns of a `Relation` option.
    Score,
}

/// The valid values of a numeric option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberRange {
    /// The interval (0, 1].
    Fraction,
    /// The interval [0, 1].
    Proportion,
    /// The integers greater than or equal to this minimum.
    Integer(u8),
    /// All finite numbers.
    Finite,
}

/// Converts a numeric `value` to `f64`. Returns `None` for NULL and for non-numeric types.
pub fn scalar_to_f64(value: &ScalarValue) -> Option<f64> {
    if !value.data_type().is_numeric() {
        return None;
    }
    value.cast_to(&DataType::Float64).ok()?.try_into().ok()
}

impl NumberRange {
    /// Returns `value` if it is a number in this range.
    pub(crate) fn parse_value(self, value: &ScalarValue) -> Option<f64> {
        let number = scalar_to_f64(value)?;
        let is_valid = match self {
            Self::Fraction => number > 0.0 && number <= 1.0,
            Self::Proportion => (0.0..=1.0).contains(&number),
            Self::Integer(min) => number >= f64::from(min) && number.fract() == 0.0,
            Self::Finite => number.is_finite(),
        };
        is_valid.then_some(number)
    }
}

impl Parameter {
    /// Returns a copy of this option with its description replaced by `meaning`.
    pub(crate) const fn with_meaning(self, meaning: &'static str) -> Self {
        Self { meaning, ..self }
    }

    /// Describes the valid values, as in "a number from 0 to 1".
    pub fn expects(&self) -> String {
        match self.kind {
            ParameterKind::Column => "a column or an expression",
            ParameterKind::Columns => "a column or a list of columns",
            ParameterKind::AllColumns => "a list of columns, or '*'",
            ParameterKind::Number(NumberRange::Fraction) => "a fraction above 0 and up to 1",
            ParameterKind::Number(NumberRange::Finite) => "a finite number",
            ParameterKind::Number(NumberRange::Proportion) => "a number from 0 to 1",
            ParameterKind::Number(NumberRange::Integer(min)) => {
                return format!("an integer of at least {min}");
            }
            ParameterKind::Constant(expected) => expected,
            ParameterKind::Relation => "a table, a file name or a subquery",
            ParameterKind::Predicate => "a condition on the result's columns",
            ParameterKind::Score => "a numeric column of the patterns, or an expression",
        }
        .into()
    }

    /// Whether `value` is a literal that is not NULL and, for a numeric option, is in range.
    pub(crate) fn accepts_value(&self, value: &Expr) -> bool {
        value.as_literal().is_some_and(|value| match self.kind {
            ParameterKind::Number(range) => range.parse_value(value).is_some(),
            _ => !value.is_null(),
        })
    }

    /// Returns the error message for an invalid `value`.
    pub(crate) fn describe_invalid_value(&self, value: &Expr) -> String {
        let actual = match value {
            Expr::Literal(literal, _) => format_value(literal),
            other if is_parameterized(other) => "a parameter".into(),
            other => other.human_display().to_string(),
        };
        let correction = value.as_literal().and_then(|literal| self.suggest_correction(literal));
        let correction = correction.unwrap_or_default();
        format!("{} must be {}, not {actual}{correction}", self.name, self.expects())
    }

    /// Returns an error message suffix with the corrected option if `value` is a percentage or a
    /// count where a fraction is expected, or a fraction where a count is expected.
    fn suggest_correction(&self, value: &ScalarValue) -> Option<String> {
        let integer = NumberRange::Integer(2).parse_value(value);
        let percent_advice = integer
            .filter(|&percent| percent <= 100.0)
            .map(|percent| format!("; for {percent}% write {} => {}", self.name, percent / 100.0));

        if self.name == MIN_SUPPORT.name {
            let percent_advice = percent_advice.unwrap_or_default();
            return Some(format!("{percent_advice}; for a count write min_count => {}", integer?));
        }
        if self.name == MIN_COUNT.name {
            let fraction = NumberRange::Fraction.parse_value(value)?;
            return Some(format!("; for a fraction write min_support => {fraction}"));
        }
        match self.kind {
            ParameterKind::Number(NumberRange::Fraction | NumberRange::Proportion) => {
                percent_advice
            }
            _ => None,
        }
    }
}

fn format_value(value: &ScalarValue) -> String {
    value.to_array().map_or_else(|_| value.to_string(), |array| format_literal(&array, 0))
}
