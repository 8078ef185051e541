//! Declarations of the options, output columns and capabilities of a function. This module has
//! only data: it neither binds nor runs a call.
//!
//! An option is declared once, as an [`OptionKey`] constant, and an output column as a
//! [`ColumnSpec`] constant. The documentation, the binder, the schema and the code that computes a
//! column all use that constant, so a misspelt name is a compile error.

mod capabilities;
mod column;
pub mod columns;
mod option_key;
pub mod options;
mod parameter;

pub use capabilities::{BoundingClauses, Capabilities};
pub use column::{ColumnId, ColumnRole, ColumnSpec, ColumnType, OutputColumn, build_schema};
pub use option_key::{
    Choice, ColumnList, Condition, Constant, Flag, Number, NumberType, NumberWithDefault,
    OptionKey, Relation, Score, SingleColumn, Text,
};
pub use parameter::{NumberRange, Parameter, ParameterKind, scalar_to_f64};
