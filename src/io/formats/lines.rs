//! `read_lines`: one row for each line of a text file, such as a log.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, Int64Builder, StringBuilder};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;

use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::tables::concatenated_table::concatenate_tables;
use crate::io::text::line_table::{LineParser, create_line_table};
use crate::io::text::options::ENCODING;
use crate::io::text::text_file::TextFile;

pub static READ_LINES: Reader = Reader {
    name: "read_lines",
    summary: "Reads unstructured text, such as a log, and returns one row for each line that is not \
              blank, with the columns `file`, `line_number` and `line`.",
    options: &[ENCODING.to_documentation()],
    example: "SELECT * FROM read_lines('logs/*.log')",
    open: open_table,
};

/// A batch is full when it has this many bytes of text, so that its 32-bit offsets cannot overflow.
const MAX_BATCH_BYTES: usize = 8 << 20;

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let schema = Arc::new(Schema::new(vec![
        Field::new("file", DataType::Utf8, false),
        Field::new("line_number", DataType::Int64, false),
        Field::new("line", DataType::Utf8, false),
    ]));
    let tables = call.files.iter().map(|listed_file| {
        let file = TextFile::from_listed_file(listed_file, call)?;
        // Rejects a binary file.
        file.read_head()?;
        let file_name = Arc::clone(&file.name);
        create_line_table(file, Arc::clone(&schema), move || LineBuilder {
            file_name: Arc::clone(&file_name),
            ..LineBuilder::default()
        })
    });
    concatenate_tables(call, tables.collect::<Result<_>>()?)
}

#[derive(Default)]
struct LineBuilder {
    file_name: Arc<str>,
    line_number: u64,
    file_names: StringBuilder,
    line_numbers: Int64Builder,
    lines: StringBuilder,
}

impl LineParser for LineBuilder {
    fn set_line_number(&mut self, line_number: u64) {
        self.line_number = line_number;
    }

    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        const MAX_LINE_BYTES: usize = i32::MAX as usize - MAX_BATCH_BYTES;
        if line.len() > MAX_LINE_BYTES {
            return Err(format!(
                "the line has {} bytes, and the maximum is {MAX_LINE_BYTES}",
                line.len()
            ));
        }
        self.file_names.append_value(&self.file_name);
        self.line_numbers.append_value(self.line_number as i64);
        self.lines.append_value(line);
        Ok(())
    }

    fn is_batch_full(&self) -> bool {
        self.lines.values_slice().len() + self.file_names.values_slice().len() >= MAX_BATCH_BYTES
    }

    fn row_count(&self) -> usize {
        self.lines.len()
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        vec![
            Arc::new(self.file_names.finish()),
            Arc::new(self.line_numbers.finish()),
            Arc::new(self.lines.finish()),
        ]
    }
}
