//! Writes a result as a Markdown table.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;

use super::cell_value::{format_cells, read_row};
use super::text::escape_control_characters;
use crate::io::writers::{BoxedOutput, ResultWriter};

pub(super) struct MarkdownWriter<'a> {
    output: BoxedOutput<'a>,
}

impl<'a> MarkdownWriter<'a> {
    /// Writes the header. If `is_continuation`, a blank line separates it from the previous table.
    pub fn try_new(
        schema: &Schema,
        mut output: BoxedOutput<'a>,
        is_continuation: bool,
    ) -> Result<Self> {
        let fields = schema.fields().iter();
        let names = fields.clone().map(|field| escape_control_characters(field.name()));
        let header = format_row(names.map(|name| escape_markdown(&name)));
        let alignments =
            fields.map(|field| if field.data_type().is_numeric() { "---:" } else { "---" });
        let separator = if is_continuation { "\n" } else { "" };
        write!(output, "{separator}{header}{}", format_row(alignments.map(String::from)))?;
        Ok(Self { output })
    }
}

impl ResultWriter for MarkdownWriter<'_> {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = (0..batch.num_rows()).map(|row_index| read_row(batch, row_index));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        for cells in format_cells(batch.schema_ref(), &rows) {
            let line = format_row(cells.iter().map(|cell| escape_markdown(cell)));
            self.output.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.output.flush()?)
    }
}

fn format_row(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

/// Escapes the characters that would start markup, a link or HTML, or end the cell.
fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for character in text.chars() {
        // An underscore within a word, as in a column name, does not start emphasis.
        let starts_emphasis = character == '_' && !previous.is_alphanumeric();
        if starts_emphasis || "\\`*[]<>|&~$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        previous = character;
    }
    escaped
}
