//! Writes a result as a text table with borders.
//!
//! With a screen size, the table has the rows and columns that fit, and the footer counts the rest.
//! Without one, all rows are written in blocks, so that the result is never in memory as a whole. A
//! later block can widen a column.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use unicode_width::UnicodeWidthStr;

use super::ScreenSize;
use super::cell_value::{CellRow, compute_memory_size, format_cells, read_row};
use super::text::{
    escape_control_characters, escape_multiline_text, format_count, format_thousands,
    truncate_text, wrap_text,
};
use crate::io::writers::{BoxedOutput, ResultWriter};

const MAX_BLOCK_ROWS: usize = 1000;
/// Buffering for a block or a screen stops once `buffered_bytes` reaches this size.
const MAX_BLOCK_BYTES: usize = 2 << 20;
/// Columns are wrapped down to this width before any column is omitted.
const MIN_COLUMN_WIDTH: usize = 22;
const MAX_CELL_LINES: usize = 6;
/// Without a screen size no cell is truncated, but the other cells of its column are padded to at
/// most this width.
const MAX_PADDED_WIDTH: usize = 120;
/// The left border of a cell, and one space on each side of its text.
const CELL_OVERHEAD_WIDTH: usize = 3;

pub(super) struct TableWriter<'a> {
    schema: SchemaRef,
    output: BoxedOutput<'a>,
    screen_size: Option<ScreenSize>,
    buffered_rows: Vec<CellRow>,
    buffered_bytes: usize,
    /// Includes the rows that are not shown.
    total_row_count: u64,
    /// The widths of the columns that are shown. Empty until the header is written.
    column_widths: Vec<usize>,
}

impl ResultWriter for TableWriter<'_> {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.is_explain_result() {
            return self.write_plans(batch);
        }
        self.total_row_count += batch.num_rows() as u64;
        let remaining_row_count = match self.screen_size {
            Some(screen_size) => screen_size.max_rows - self.buffered_rows.len(),
            None => usize::MAX,
        };
        for row_index in 0..batch.num_rows().min(remaining_row_count) {
            if self.buffered_bytes >= MAX_BLOCK_BYTES {
                break;
            }
            let row = read_row(batch, row_index)?;
            self.buffered_bytes += compute_memory_size(&row);
            self.buffered_rows.push(row);

            let is_block_full = self.buffered_rows.len() == MAX_BLOCK_ROWS
                || self.buffered_bytes >= MAX_BLOCK_BYTES;
            if self.screen_size.is_none() && is_block_full {
                self.write_buffered_rows()?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if !self.is_explain_result() {
            let shown_count = self.buffered_rows.len() as u64;
            self.write_buffered_rows()?;
            let text = self.format_border('└', '┴', '┘') + &self.format_footer(shown_count);
            self.output.write_all(text.as_bytes())?;
        }
        Ok(self.output.flush()?)
    }
}

impl<'a> TableWriter<'a> {
    pub fn new(
        schema: SchemaRef,
        output: BoxedOutput<'a>,
        screen_size: Option<ScreenSize>,
    ) -> Self {
        Self {
            schema,
            output,
            screen_size,
            buffered_rows: Vec::new(),
            buffered_bytes: 0,
            total_row_count: 0,
            column_widths: Vec::new(),
        }
    }

    fn format_column_names(&self) -> Vec<String> {
        let fields = self.schema.fields().iter();
        fields.map(|field| escape_control_characters(field.name()).into_owned()).collect()
    }

    fn is_explain_result(&self) -> bool {
        self.schema.fields().iter().map(|field| field.name()).eq(["plan_type", "plan"])
    }

    /// Writes the rows of `EXPLAIN` as plain text, which keeps their line breaks and indentation.
    fn write_plans(&mut self, batch: &RecordBatch) -> Result<()> {
        for row_index in 0..batch.num_rows() {
            let plan_type = array_value_to_string(batch.column(0), row_index)?;
            let plan = array_value_to_string(batch.column(1), row_index)?;
            let text = format!("{plan_type}:\n{}\n\n", plan.trim_end());
            self.output.write_all(escape_multiline_text(&text).as_bytes())?;
        }
        Ok(())
    }

    /// Writes one block of rows, after the header if it is the first block.
    fn write_buffered_rows(&mut self) -> Result<()> {
        let rows = format_cells(&self.schema, &std::mem::take(&mut self.buffered_rows));
        self.buffered_bytes = 0;
        let header = self.format_column_names();
        let is_first_block = self.column_widths.is_empty();

        let compute_content_width = |column_index: usize| {
            let widths = rows.iter().chain([&header]).map(|row| row[column_index].width());
            widths.max().unwrap_or(0).max(1)
        };
        let content_widths: Vec<_> = (0..header.len()).map(compute_content_width).collect();
        self.column_widths = match self.screen_size {
            Some(screen_size) => fit_column_widths(&content_widths, screen_size.width),
            None => {
                let previous_widths = self.column_widths.iter().chain(std::iter::repeat(&0));
                (content_widths.into_iter().zip(previous_widths))
                    .map(|(width, &previous_width)| width.clamp(previous_width, MAX_PADDED_WIDTH))
                    .collect()
            }
        };

        let mut text = String::new();
        if is_first_block {
            text += &self.format_border('┌', '┬', '┐');
            text += &self.format_row(&header, '│');
            text += &self.format_border('├', '┼', '┤');
        }
        for row in &rows {
            text += &self.format_row(row, '⇒');
        }
        Ok(self.output.write_all(text.as_bytes())?)
    }

    fn format_border(&self, left: char, middle: char, right: char) -> String {
        let segments: Vec<_> =
            self.column_widths.iter().map(|width| "─".repeat(width + 2)).collect();
        format!("{left}{}{right}\n", segments.join(&middle.to_string()))
    }

    /// `rule_separator` replaces the border between the columns `antecedent` and `consequent`.
    fn format_row(&self, cells: &[String], rule_separator: char) -> String {
        let wrapped_cells: Vec<_> = (cells.iter().zip(&self.column_widths))
            .map(|(cell, &width)| self.wrap_cell(cell, width))
            .collect();
        let line_count = wrapped_cells.iter().map(Vec::len).max().unwrap_or(0);
        let fields = self.schema.fields();
        let mut text = String::new();
        for line_index in 0..line_count {
            for (column_index, cell_lines) in wrapped_cells.iter().enumerate() {
                let content = cell_lines.get(line_index).map_or("", String::as_str);
                let padding =
                    " ".repeat(self.column_widths[column_index].saturating_sub(content.width()));
                let is_consequent = column_index > 0
                    && fields[column_index - 1].name() == "antecedent"
                    && fields[column_index].name() == "consequent";
                let border = if is_consequent && line_index == 0 { rule_separator } else { '│' };
                text += &if fields[column_index].data_type().is_numeric() {
                    format!("{border} {padding}{content} ")
                } else {
                    format!("{border} {content}{padding} ")
                };
            }
            text += "│\n";
        }
        text
    }

    /// Returns the lines of `cell`. After `MAX_CELL_LINES`, an ellipsis replaces the rest.
    fn wrap_cell(&self, cell: &str, width: usize) -> Vec<String> {
        if self.screen_size.is_none() || cell.width() <= width {
            return vec![cell.to_owned()];
        }
        let mut lines: Vec<_> =
            wrap_text(cell, width).into_iter().take(MAX_CELL_LINES + 1).map(String::from).collect();
        if lines.len() > MAX_CELL_LINES {
            let overflow = lines.split_off(MAX_CELL_LINES - 1).join(" ");
            lines.push(truncate_text(&(overflow + "…"), width));
        }
        lines
    }

    fn format_footer(&self, shown_count: u64) -> String {
        let mut text = format_count(self.total_row_count, "row");
        let Some(screen_size) = self.screen_size else { return text + "\n" };
        if shown_count < self.total_row_count {
            let shown_count = format_thousands(shown_count);
            text += &format!(", the first {shown_count} shown (.maxrows N shows more)");
        }
        let hidden_columns = &self.format_column_names()[self.column_widths.len()..];
        if !hidden_columns.is_empty() {
            let count = format_count(hidden_columns.len() as u64, "column");
            let names = truncate_text(&hidden_columns.join(", "), 3 * screen_size.width);
            text += &format!(". No room for {count}: {names}");
        }
        wrap_text(&text, screen_size.width).join("\n") + "\n"
    }
}

/// Returns the widths of the leading columns that fit in `screen_width` at their minimum width. The
/// remaining width goes to the narrowest of the columns whose content would be wrapped.
fn fit_column_widths(content_widths: &[usize], screen_width: usize) -> Vec<usize> {
    // The right border of the table takes one column.
    let mut remaining_width = screen_width.saturating_sub(1);
    let mut widths = Vec::new();
    for &content_width in content_widths {
        let min_width = content_width.min(MIN_COLUMN_WIDTH);
        if !widths.is_empty() && min_width + CELL_OVERHEAD_WIDTH > remaining_width {
            break;
        }
        widths.push(min_width.min(remaining_width.saturating_sub(CELL_OVERHEAD_WIDTH)).max(1));
        remaining_width = remaining_width.saturating_sub(min_width + CELL_OVERHEAD_WIDTH);
    }

    for _ in 0..remaining_width {
        let wrapped_columns =
            (0..widths.len()).filter(|&index| widths[index] < content_widths[index]);
        let Some(index) = wrapped_columns.min_by_key(|&index| widths[index]) else { break };
        widths[index] += 1;
    }
    widths
}
