//! Hive partition columns, whose values are in directory names, as in
//! `year=2024/region=N/a.parquet`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, StringArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use datafusion::catalog::Session;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::datasource::listing::helpers::expr_applicable_for_cols;
use datafusion::logical_expr::Expr;
use percent_encoding::percent_decode_str;

use super::listed_file::ListedFile;

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The types that a partition column may have besides text, in order of preference.
const CANDIDATE_TYPES: [DataType; 5] = [
    DataType::Int64,
    DataType::Float64,
    DataType::Boolean,
    DataType::Date32,
    DataType::Timestamp(TimeUnit::Microsecond, None),
];

/// The partition columns of a table, with a row for each file.
#[derive(Debug)]
pub struct PartitionColumns(RecordBatch);

impl PartitionColumns {
    /// Parses the `subdirectories` of `files`. A column is NULL for the files that are not below a
    /// directory with its name.
    pub fn from_files(files: &[ListedFile]) -> Result<Self> {
        let mut names = Vec::new();
        let mut columns: Vec<Vec<Option<Cow<str>>>> = Vec::new();
        for (file_index, file) in files.iter().enumerate() {
            for (name, value) in file.subdirectories.iter().filter_map(|name| split_name(name)) {
                let name = decode_escapes(name);
                let column_index = names.iter().position(|known| *known == name);
                let column_index = column_index.unwrap_or_else(|| {
                    names.push(name);
                    columns.push(vec![None; files.len()]);
                    columns.len() - 1
                });
                columns[column_index][file_index] =
                    (value != NULL_PARTITION).then(|| decode_escapes(value));
            }
        }
        let arrays: Vec<_> = columns
            .into_iter()
            .map(|texts| cast_to_inferred_type(texts.into_iter().collect()))
            .collect();
        let fields = names.into_iter().zip(&arrays);
        let fields = fields.map(|(name, array)| Field::new(name, array.data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Fields>()));
        let options = RecordBatchOptions::new().with_row_count(Some(files.len()));
        Ok(Self(RecordBatch::try_new_with_options(schema, arrays, &options)?))
    }

    /// Removes the columns that are in `file_schema`: the values in a file take precedence.
    pub fn exclude_columns(&self, file_schema: &Schema) -> Result<Self> {
        let mut indices: Vec<_> = (0..self.fields().len()).collect();
        indices.retain(|&index| file_schema.fields().find(self.fields()[index].name()).is_none());
        Ok(Self(self.0.project(&indices)?))
    }

    pub fn fields(&self) -> &Fields {
        self.0.schema_ref().fields()
    }

    /// Returns the fields of `file_schema`, followed by the partition columns.
    pub fn append_to_schema(&self, file_schema: &Schema) -> Schema {
        Schema::new(file_schema.fields().iter().chain(self.fields()).cloned().collect::<Fields>())
    }

    /// Returns the value of each partition column for the file at `file_index`.
    pub fn get_values(&self, file_index: usize) -> Result<Vec<ScalarValue>> {
        let columns = self.0.columns().iter();
        columns.map(|column| ScalarValue::try_from_array(column, file_index)).collect()
    }

    /// Returns, for each file, whether its rows may pass all `filters`.
    pub fn prune_files(&self, filters: &[Expr], session: &dyn Session) -> Vec<bool> {
        let names: Vec<_> = self.fields().iter().map(|field| field.name().as_str()).collect();
        let mut is_required = vec![true; self.0.num_rows()];
        for filter in filters.iter().filter(|filter| expr_applicable_for_cols(&names, filter)) {
            // The filter is evaluated again above the scan, which reports any error.
            let Ok(matches) = self.evaluate_filter(filter, session) else { continue };
            for (is_required, is_match) in is_required.iter_mut().zip(&matches) {
                *is_required &= is_match == Some(true);
            }
        }
        is_required
    }

    fn evaluate_filter(&self, filter: &Expr, session: &dyn Session) -> Result<BooleanArray> {
        let schema = DFSchema::try_from(self.0.schema())?;
        let values = session.create_physical_expr(filter.clone(), &schema)?.evaluate(&self.0)?;
        Ok(as_boolean_array(&values.into_array(self.0.num_rows())?)?.clone())
    }
}

/// Whether `name` has the form `column=value`.
pub fn is_partition_directory(name: &str) -> bool {
    split_name(name).is_some()
}

fn split_name(directory_name: &str) -> Option<(&str, &str)> {
    directory_name.split_once('=').filter(|(column, _)| !column.is_empty())
}

fn decode_escapes(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8().unwrap_or(text.into())
}

/// Converts `texts` to the first candidate type that changes no value, so `007` remains text.
fn cast_to_inferred_type(texts: StringArray) -> ArrayRef {
    let has_values = texts.null_count() < texts.len();
    let converted = CANDIDATE_TYPES.iter().find_map(|data_type| cast_losslessly(&texts, data_type));
    converted.filter(|_| has_values).unwrap_or_else(|| Arc::new(texts))
}

/// Casts `texts` to `data_type` if every value round-trips to its text, and distinct texts remain
/// distinct.
fn cast_losslessly(texts: &StringArray, data_type: &DataType) -> Option<ArrayRef> {
    let values = cast(texts, data_type).ok()?;
    let formatted = cast(&values, &DataType::Utf8).ok()?;
    let mut text_by_value = HashMap::new();
    for (text, formatted) in texts.iter().zip(formatted.as_string::<i32>()) {
        let Some(text) = text else { continue };
        let formatted = formatted?;
        // Writers format 2.0 as `2` or `2.0`, and separate a date from a time by `T` or a space.
        let is_same = formatted == text
            || formatted.strip_suffix(".0") == Some(text)
            || formatted.replace('T', " ") == text;
        if !is_same || *text_by_value.entry(formatted).or_insert(text) != text {
            return None;
        }
    }
    Some(values)
}
