//! Builds Arrow columns from the data lines of an ARFF file.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Date32Builder, Float64Builder, Int64Builder, StringBuilder,
    TimestampMicrosecondBuilder,
};
use datafusion::arrow::datatypes::{DataType, Schema};

use super::header::Attribute;
use super::instance::{ArffValue, get_omitted_value, parse_instance};
use crate::io::text::line_table::LineParser;

/// Bounds the memory of a batch, since a sparse file may have 100,000 attributes.
const MAX_BATCH_VALUES: usize = 1 << 21;
const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// Converts each instance to a row, with default values for the attributes that it omits.
pub struct ArffParser {
    attributes: Arc<[Attribute]>,
    /// One builder per attribute, then one for the weight column if the schema has it.
    builders: Vec<ArffColumnBuilder>,
    row_count: usize,
}

impl ArffParser {
    pub fn new(attributes: Arc<[Attribute]>, schema: &Schema) -> Self {
        let builders =
            schema.fields().iter().map(|field| ArffColumnBuilder::new(field.data_type()));
        Self { attributes, builders: builders.collect(), row_count: 0 }
    }
}

impl LineParser for ArffParser {
    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        let Some(instance) = parse_instance(line, &self.attributes)? else { return Ok(()) };
        let mut listed_values = instance.values.into_iter().peekable();
        for (index, attribute) in self.attributes.iter().enumerate() {
            let value = match listed_values.next_if(|listed| listed.index == index) {
                Some(listed) => listed.value,
                None => get_omitted_value(attribute)?,
            };
            self.builders[index].append_value(value)?;
        }
        if let Some(weights) = self.builders.get_mut(self.attributes.len()) {
            weights.append_value(instance.weight)?;
        }
        self.row_count += 1;
        Ok(())
    }

    fn max_batch_rows(&self) -> usize {
        MAX_BATCH_VALUES.div_ceil(self.builders.len())
    }

    fn row_count(&self) -> usize {
        self.row_count
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        self.row_count = 0;
        self.builders.iter_mut().map(ArffColumnBuilder::finish).collect()
    }
}

/// An Arrow builder for one of the types that an attribute can have.
enum ArffColumnBuilder {
    Integer(Int64Builder),
    Float(Float64Builder),
    Text(StringBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
}

impl ArffColumnBuilder {
    /// Creates a builder with capacity 0: the default of 1,024 rows takes too much memory for a
    /// file with many attributes.
    fn new(data_type: &DataType) -> Self {
        match data_type {
            DataType::Int64 => Self::Integer(Int64Builder::with_capacity(0)),
            DataType::Float64 => Self::Float(Float64Builder::with_capacity(0)),
            DataType::Date32 => Self::Date(Date32Builder::with_capacity(0)),
            DataType::Timestamp(_, zone) => Self::Timestamp(
                TimestampMicrosecondBuilder::with_capacity(0).with_timezone_opt(zone.clone()),
            ),
            _ => Self::Text(StringBuilder::with_capacity(0, 0)),
        }
    }

    fn append_value(&mut self, value: ArffValue) -> Result<(), String> {
        match (self, value) {
            (Self::Integer(builder), ArffValue::Integer(number)) => builder.append_value(number),
            (Self::Float(builder), ArffValue::Integer(number)) => {
                builder.append_value(number as f64)
            }
            (Self::Float(builder), ArffValue::Float(number)) => builder.append_value(number),
            (Self::Text(builder), ArffValue::Text(text)) => builder.append_value(text),
            (Self::Date(builder), ArffValue::Timestamp(time)) => {
                builder.append_value((time / MICROSECONDS_PER_DAY) as i32);
            }
            (Self::Timestamp(builder), ArffValue::Timestamp(time)) => builder.append_value(time),
            (Self::Integer(builder), ArffValue::Missing) => builder.append_null(),
            (Self::Float(builder), ArffValue::Missing) => builder.append_null(),
            (Self::Text(builder), ArffValue::Missing) => builder.append_null(),
            (Self::Date(builder), ArffValue::Missing) => builder.append_null(),
            (Self::Timestamp(builder), ArffValue::Missing) => builder.append_null(),
            _ => {
                return Err("a value does not match the type of its column; the file has \
                            changed since its column types were inferred"
                    .into());
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Integer(builder) => Arc::new(builder.finish()),
            Self::Float(builder) => Arc::new(builder.finish()),
            Self::Text(builder) => Arc::new(builder.finish()),
            Self::Date(builder) => Arc::new(builder.finish()),
            Self::Timestamp(builder) => Arc::new(builder.finish()),
        }
    }
}
