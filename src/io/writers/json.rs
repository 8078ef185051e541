//! Writes JSON with one object for each row, either in an array or on separate lines.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, JsonArray, JsonFormat, LineDelimited, NullableEncoder,
    Writer, WriterBuilder, make_encoder,
};
use datafusion::error::Result;

use super::{BoxedOutput, ResultWriter};

pub struct JsonWriter<'a, F: JsonFormat> {
    writer: Writer<BoxedOutput<'a>, F>,
    /// Written at the end, so that the output ends with a line feed.
    terminator: &'static [u8],
}

impl<'a> JsonWriter<'a, JsonArray> {
    pub fn new_array(output: BoxedOutput<'a>) -> Self {
        Self { writer: create_writer_builder().build(output), terminator: b"\n" }
    }
}

impl<'a> JsonWriter<'a, LineDelimited> {
    pub fn new_line_delimited(output: BoxedOutput<'a>) -> Self {
        Self { writer: create_writer_builder().build(output), terminator: b"" }
    }
}

impl<F: JsonFormat + Send> ResultWriter for JsonWriter<'_, F> {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.writer.write(batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        self.writer.finish()?;
        self.writer.get_mut().write_all(self.terminator)?;
        Ok(self.writer.get_mut().flush()?)
    }
}

/// Writes each row of `batch` as an object on its own line.
#[cfg(feature = "session")]
pub(super) fn encode_json_lines(batch: &RecordBatch, output: impl Write) -> Result<()> {
    Ok(create_writer_builder().build::<_, LineDelimited>(output).write(batch)?)
}

fn create_writer_builder() -> WriterBuilder {
    WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(NonFiniteAsText))
}

/// The settings of `create_writer_builder`, for encoding the nested values of a CSV field.
pub(super) fn create_encoder_options() -> EncoderOptions {
    EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(NonFiniteAsText))
}

/// Encodes infinity and NaN as strings. The conviction of a rule with confidence 1 is infinite.
// UPSTREAM(arrow-json): the writer encodes infinity and NaN as null.
#[derive(Debug)]
struct NonFiniteAsText;

impl EncoderFactory for NonFiniteAsText {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static DEFAULT_OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let encoder = FloatEncoder {
            values: cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone(),
            finite_encoder: make_encoder(field, array, &DEFAULT_OPTIONS)?,
        };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

struct FloatEncoder<'a> {
    values: Float64Array,
    finite_encoder: NullableEncoder<'a>,
}

impl Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row_index: usize, output: &mut Vec<u8>) {
        match self.values.value(row_index) {
            f64::INFINITY => output.extend(b"\"Infinity\""),
            f64::NEG_INFINITY => output.extend(b"\"-Infinity\""),
            value if value.is_nan() => output.extend(b"\"NaN\""),
            _ => self.finite_encoder.encode(row_index, output),
        }
    }
}
