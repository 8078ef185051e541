//! Writes CSV in which no text is a spreadsheet formula. Lists and structs are written as JSON.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StringBuilder};
use datafusion::arrow::compute::cast;
use datafusion::arrow::csv::WriterBuilder;
use datafusion::arrow::datatypes::{DataType, FieldRef, SchemaRef};
use datafusion::arrow::json::writer::make_encoder;
use datafusion::error::Result;

use super::json::create_encoder_options;
use super::{BoxedOutput, ResultWriter};

pub struct CsvWriter<'a> {
    output: BoxedOutput<'a>,
    builder: WriterBuilder,
    /// Reused for the text of each batch.
    buffer: Vec<u8>,
}

impl<'a> CsvWriter<'a> {
    /// Creates the writer and writes the header, so that an empty result also has a header.
    pub fn try_new(schema: SchemaRef, output: BoxedOutput<'a>, delimiter: u8) -> Result<Self> {
        let builder = WriterBuilder::new().with_delimiter(delimiter);
        let mut writer = Self { output, builder, buffer: Vec::new() };
        writer.write_batch(&RecordBatch::new_empty(schema))?;
        writer.builder = writer.builder.with_header(false);
        Ok(writer)
    }
}

impl ResultWriter for CsvWriter<'_> {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.buffer.clear();
        encode_csv(batch, self.builder.clone(), &mut self.buffer)?;
        Ok(self.output.write_all(&self.buffer)?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.output.flush()?)
    }
}

/// Appends the rows of `batch` to `buffer`, after a header if `builder` has one.
///
/// In a row whose fields are all empty, the first field is quoted. Otherwise `read_csv` would skip
/// the row as the padding that spreadsheets export.
pub(super) fn encode_csv(
    batch: &RecordBatch,
    mut builder: WriterBuilder,
    buffer: &mut Vec<u8>,
) -> Result<()> {
    let batch = prepare_for_spreadsheet(batch)?;
    let row_count = batch.num_rows();
    let empty_rows = (0..row_count).filter(|&row_index| is_row_empty(&batch, row_index));
    let mut start = 0;
    for end in empty_rows.chain([row_count]) {
        builder.clone().build(&mut *buffer).write(&batch.slice(start, end - start))?;
        builder = builder.with_header(false);
        if end < row_count {
            let row_offset = buffer.len();
            builder.clone().build(&mut *buffer).write(&batch.slice(end, 1))?;
            if buffer[row_offset] == builder.delimiter() {
                buffer.splice(row_offset..row_offset, [builder.quote(); 2]);
            }
        }
        start = end + 1;
    }
    Ok(())
}

fn is_row_empty(batch: &RecordBatch, row_index: usize) -> bool {
    batch.columns().iter().all(|column| match column.as_string_opt::<i32>() {
        _ if column.is_null(row_index) => true,
        Some(texts) => texts.value(row_index).is_empty(),
        None => column.data_type().is_null(),
    })
}

/// Converts nested columns to JSON text, and escapes formulas in strings and column names.
fn prepare_for_spreadsheet(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        columns.push((escape_formula(field.name()), prepare_column(field, column)?, true));
    }
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn prepare_column(field: &FieldRef, column: &ArrayRef) -> Result<ArrayRef> {
    let value_type = match column.data_type() {
        DataType::Dictionary(_, value_type) => value_type,
        value_type => value_type,
    };
    if value_type.is_nested() {
        return encode_as_json(field, column);
    } else if !value_type.is_string() {
        return Ok(column.clone());
    }
    let texts = cast(column, &DataType::Utf8)?;
    let escaped_texts = texts.as_string::<i32>().iter().map(|text| text.map(escape_formula));
    Ok(Arc::new(escaped_texts.collect::<StringArray>()))
}

/// Prefixes `text` with an apostrophe if it is a formula, even if it already starts with
/// apostrophes, because `read_csv` removes exactly one.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

fn encode_as_json(field: &FieldRef, column: &ArrayRef) -> Result<ArrayRef> {
    let options = create_encoder_options();
    let mut encoder = make_encoder(field, column, &options)?;
    let mut texts = StringBuilder::new();
    let mut buffer = Vec::new();
    for row_index in 0..column.len() {
        if encoder.is_null(row_index) {
            texts.append_null();
        } else {
            buffer.clear();
            encoder.encode(row_index, &mut buffer);
            texts.append_value(String::from_utf8_lossy(&buffer));
        }
    }
    Ok(Arc::new(texts.finish()))
}
