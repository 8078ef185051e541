//! Writes record batches as a text table, Markdown, HTML, CSV, JSON or an Arrow stream.
//!
//! [`render_batches`] writes a result that is in memory. [`Renderer`] writes one batch at a time,
//! and needs a bounded amount of memory for a result of any size.
//!
//! ```
//! use datafusion_mining::render::{OutputFormat, RenderOptions, render_batches};
//!
//! let batch = datafusion_mining::demo_shop(10, 1)?;
//! let options = RenderOptions::new(OutputFormat::Markdown);
//! let mut output = Vec::new();
//! render_batches(batch.schema(), &[batch], &mut output, &options)?;
//! assert!(output.starts_with(b"| order_id |"));
//! # Ok::<(), datafusion::error::DataFusionError>(())
//! ```

mod cell_value;
mod html;
mod markdown;
mod options;
mod table;
pub mod text;

use std::io::Write;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::error::Result;

use crate::io::writers::{BoxedOutput, CsvWriter, JsonWriter, ResultWriter, split_batch};
use html::HtmlWriter;
use markdown::MarkdownWriter;
pub use options::{OutputFormat, RenderOptions, ScreenSize, has_explicit_order, list_sort_columns};
use table::TableWriter;

/// Writes `batches`, which all have `schema`, to `output` as one result.
///
/// # Errors
///
/// Fails if a write to `output` fails, or if the format cannot represent a column's type.
pub fn render_batches(
    schema: SchemaRef,
    batches: &[RecordBatch],
    output: impl Write + Send,
    options: &RenderOptions,
) -> Result<()> {
    let mut renderer = Renderer::try_new(schema, output, options)?;
    for batch in batches {
        renderer.write_batch(batch)?;
    }
    renderer.finish()
}

/// Writes one result incrementally. The output is incomplete until [`finish`](Self::finish).
pub struct Renderer<'a> {
    writer: Box<dyn ResultWriter + 'a>,
    format: OutputFormat,
}

impl<'a> Renderer<'a> {
    /// Starts a result with the columns of `schema`. Some formats write their header immediately.
    ///
    /// # Errors
    ///
    /// Fails if the header cannot be written to `output`.
    pub fn try_new(
        schema: SchemaRef,
        output: impl Write + Send + 'a,
        options: &RenderOptions,
    ) -> Result<Self> {
        let writer = create_writer(schema, Box::new(output), options)?;
        Ok(Self { writer, format: options.format })
    }

    /// Adds the rows of `batch`, which must have the schema of the result.
    ///
    /// # Errors
    ///
    /// Fails if a write to the output fails, or if the format cannot represent a column's type.
    pub fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.format == OutputFormat::Arrow {
            // Each slice of a view or dictionary array would repeat all of its values.
            return self.writer.write_batch(batch);
        }
        split_batch(batch.clone()).try_for_each(|slice| self.writer.write_batch(&slice))
    }

    /// Writes the buffered rows and the footer, and flushes the output.
    ///
    /// # Errors
    ///
    /// Fails if a write to the output fails.
    pub fn finish(mut self) -> Result<()> {
        self.writer.finish()
    }
}

fn create_writer<'a>(
    schema: SchemaRef,
    output: BoxedOutput<'a>,
    options: &RenderOptions,
) -> Result<Box<dyn ResultWriter + 'a>> {
    Ok(match options.format {
        OutputFormat::Table => Box::new(TableWriter::new(schema, output, options.screen_size)),
        OutputFormat::Csv => Box::new(CsvWriter::try_new(schema, output, options.csv_delimiter)?),
        OutputFormat::Json => Box::new(JsonWriter::new_array(output)),
        OutputFormat::Ndjson => Box::new(JsonWriter::new_line_delimited(output)),
        OutputFormat::Markdown => {
            Box::new(MarkdownWriter::try_new(&schema, output, options.is_continuation)?)
        }
        OutputFormat::Arrow => Box::new(StreamWriter::try_new(output, &schema)?),
        OutputFormat::Html => Box::new(HtmlWriter::new(schema, output, options)),
    })
}
