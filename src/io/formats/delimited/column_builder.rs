//! Builds an Arrow array from the cells of one column.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanBuilder, Date32Builder, Float64Builder, Int64Builder, StringBuilder,
    Time64NanosecondBuilder, TimestampMicrosecondBuilder, TimestampNanosecondBuilder,
};

use super::column_type::{ColumnType, MICROSECONDS_PER_DAY};
use super::layout::TableLayout;
use crate::io::text::cell::notation::Notation;
use crate::io::text::cell::{CellValue, parse_text, parse_value};
use crate::io::text::record_reader::TextField;

/// An Arrow builder for one [`ColumnType`].
pub enum ColumnBuilder {
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Float(Float64Builder),
    Date(Date32Builder),
    Time(Time64NanosecondBuilder),
    Microseconds(TimestampMicrosecondBuilder),
    Nanoseconds(TimestampNanosecondBuilder),
    Text(StringBuilder),
}

impl ColumnBuilder {
    pub fn new(column_type: ColumnType, capacity: usize) -> Self {
        match column_type {
            ColumnType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(capacity)),
            ColumnType::Integer => Self::Integer(Int64Builder::with_capacity(capacity)),
            ColumnType::Float => Self::Float(Float64Builder::with_capacity(capacity)),
            ColumnType::Date => Self::Date(Date32Builder::with_capacity(capacity)),
            ColumnType::Time => Self::Time(Time64NanosecondBuilder::with_capacity(capacity)),
            ColumnType::Timestamp { has_nanoseconds, is_utc } => {
                let zone = is_utc.then_some("+00:00");
                match has_nanoseconds {
                    true => Self::Nanoseconds(
                        TimestampNanosecondBuilder::with_capacity(capacity).with_timezone_opt(zone),
                    ),
                    false => Self::Microseconds(
                        TimestampMicrosecondBuilder::with_capacity(capacity)
                            .with_timezone_opt(zone),
                    ),
                }
            }
            ColumnType::Text => Self::Text(StringBuilder::with_capacity(capacity, capacity * 8)),
        }
    }

    /// Parses and appends `field`. Returns `None` if it is not of the column's type.
    #[inline]
    pub fn append_field(
        &mut self,
        field: &TextField,
        notation: Notation,
        layout: &TableLayout,
    ) -> Option<()> {
        if let Self::Text(builder) = self {
            let is_null = match field {
                TextField::Plain(text) => {
                    matches!(*text, "" | r"\N") || layout.null_marker.as_deref() == Some(text)
                }
                _ => field.is_empty(),
            };
            builder.append_option((!is_null).then(|| parse_text(field)));
            return Some(());
        }
        match (self, parse_value(field, layout.get_notation(field, notation))?) {
            (Self::Integer(builder), CellValue::Integer(value)) => builder.append_value(value),
            (Self::Float(builder), CellValue::Float { value, .. }) => builder.append_value(value),
            (Self::Float(builder), CellValue::Integer(value)) => builder.append_value(value as f64),
            (Self::Boolean(builder), CellValue::Boolean(value)) => builder.append_value(value),
            (Self::Date(builder), CellValue::Date(days)) => builder.append_value(days),
            (Self::Time(builder), CellValue::Time(value)) => builder.append_value(value),
            (Self::Microseconds(builder), CellValue::Timestamp { microseconds, .. }) => {
                builder.append_value(microseconds);
            }
            (Self::Microseconds(builder), CellValue::Date(days)) => {
                builder.append_value(i64::from(days) * MICROSECONDS_PER_DAY);
            }
            (
                Self::Nanoseconds(builder),
                CellValue::Timestamp { microseconds, nanoseconds, .. },
            ) => {
                builder
                    .append_value(microseconds.checked_mul(1000)?.checked_add(nanoseconds.into())?);
            }
            (Self::Nanoseconds(builder), CellValue::Date(days)) => {
                builder.append_value(i64::from(days).checked_mul(MICROSECONDS_PER_DAY * 1000)?);
            }
            (builder, CellValue::Missing) => builder.append_null(),
            (builder, CellValue::Float { value, .. }) if value.is_nan() => builder.append_null(),
            _ => return None,
        }
        Some(())
    }

    fn append_null(&mut self) {
        match self {
            Self::Boolean(builder) => builder.append_null(),
            Self::Integer(builder) => builder.append_null(),
            Self::Float(builder) => builder.append_null(),
            Self::Date(builder) => builder.append_null(),
            Self::Time(builder) => builder.append_null(),
            Self::Microseconds(builder) => builder.append_null(),
            Self::Nanoseconds(builder) => builder.append_null(),
            Self::Text(builder) => builder.append_null(),
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Boolean(builder) => Arc::new(builder.finish()),
            Self::Integer(builder) => Arc::new(builder.finish()),
            Self::Float(builder) => Arc::new(builder.finish()),
            Self::Date(builder) => Arc::new(builder.finish()),
            Self::Time(builder) => Arc::new(builder.finish()),
            Self::Microseconds(builder) => Arc::new(builder.finish()),
            Self::Nanoseconds(builder) => Arc::new(builder.finish()),
            Self::Text(builder) => Arc::new(builder.finish()),
        }
    }
}
