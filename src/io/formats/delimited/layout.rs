//! The layout of a table in a text file, and iteration over its rows.

use datafusion::common::Result;

use crate::io::text::block_reader::{BlockReader, TextBlock};
use crate::io::text::cell::is_typed;
use crate::io::text::cell::notation::Notation;
use crate::io::text::record_reader::{Dialect, NO_QUOTE, RecordReader, TextField};
use crate::io::text::text_file::TextFile;

/// The treatment of a row whose fields are all empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EmptyRows {
    Skipped,
    Data,
    /// The row is data if a non-empty row follows. A trailing empty row is an error, because it may
    /// also be a spreadsheet's padding.
    DataUnlessTrailing,
}

/// The position and syntax of a table in one file.
#[derive(Debug)]
pub struct TableLayout {
    /// The file, starting at its first data row.
    pub data_section: TextFile,
    pub dialect: Dialect,
    /// One name per field of a row. A name is empty if the header does not name the field.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Whether the text was converted from a sheet. Unquoted fields are then numbers and dates, and
    /// quoted fields are text.
    pub is_sheet: bool,
    /// The unquoted text that is NULL in a text column.
    pub null_marker: Option<String>,
    /// The line number of the totals row, which is not data.
    pub total_line: Option<u64>,
    /// A row with fewer fields is an error. Other short rows are padded with NULL.
    pub min_field_count: usize,
    pub empty_rows: EmptyRows,
    /// Whether to skip rows that equal the header, which occur in concatenated files.
    pub skips_repeated_headers: bool,
    /// Whether the quote character is the default, so that multi-line fields must be verified.
    pub verifies_quotes: bool,
}

/// A row of data.
pub struct DataRow<'a, 'text> {
    /// One field for each of [`TableLayout::names`].
    pub fields: &'a [TextField<'text>],
    pub line: u64,
    /// Whether no later row of the file has a value.
    pub is_last: bool,
}

/// Returns the name of the SQL function to recommend in an error message.
pub fn get_reader_name(is_sheet: bool) -> &'static str {
    if is_sheet { "read_xlsx" } else { "read_csv" }
}

impl TableLayout {
    /// Opens the data section, in blocks of whole records.
    pub fn read_blocks(&self) -> Result<BlockReader> {
        self.data_section.read_blocks(Some(self.dialect))
    }

    /// Returns the notation of `field`, given the `notation` of its column. A sheet's own numbers
    /// and dates are always converted to the American notation.
    #[inline]
    pub fn get_notation(&self, field: &TextField, notation: Notation) -> Notation {
        if self.is_sheet && !field.is_quoted() { Notation::AMERICAN } else { notation }
    }

    /// Calls `visit` for each row of data in `block`.
    #[inline]
    pub fn for_each_row(
        &self,
        block: &TextBlock,
        mut visit: impl FnMut(DataRow) -> Result<()>,
    ) -> Result<()> {
        let mut records = RecordReader::new(&block.text, self.dialect, block.first_line);
        let mut fields = Vec::new();
        let is_padding =
            |byte: u8| byte <= b' ' || byte == self.dialect.separator || byte == self.dialect.quote;
        // The length of the text after the file's last value.
        let padding_length = block
            .is_last
            .then(|| block.text.bytes().rev().take_while(|&byte| is_padding(byte)).count());

        loop {
            let line = records.line_number;
            let text = records.remaining_text();
            let create_row_error =
                |cause: &dyn std::fmt::Display| self.data_section.create_line_error(line, cause);
            if !records.read_record(&mut fields).map_err(|cause| create_row_error(&cause))? {
                return Ok(());
            }

            let is_last = Some(records.remaining_text().len()) <= padding_length;
            if fields.iter().all(|field| field.is_empty()) {
                let is_data = self.is_empty_row_data(&fields, is_last);
                if !is_data.map_err(|cause| create_row_error(&cause))? {
                    continue;
                }
                fields.resize(self.names.len(), TextField::EMPTY);
            } else if self.total_line == Some(line) || self.is_repeated_header(&fields) {
                continue;
            }

            if records.line_number > line + 1 && self.verifies_quotes {
                let record = &text[..text.len() - records.remaining_text().len()];
                self.check_multiline_record(record).map_err(|cause| create_row_error(&cause))?;
            }
            if fields.len() != self.names.len() {
                self.check_width(&fields).map_err(|cause| create_row_error(&cause))?;
                fields.resize(self.names.len(), TextField::EMPTY);
            }
            visit(DataRow { fields: &fields, line, is_last })?;
        }
    }

    #[inline]
    fn is_repeated_header(&self, fields: &[TextField]) -> bool {
        self.skips_repeated_headers
            && fields.len() >= self.min_field_count.max(2)
            && fields.iter().zip(&self.names).all(|(field, name)| **field == **name)
    }

    /// Returns whether a record of empty `fields` is a row of NULLs. `is_trailing` is true if no
    /// later record has a value.
    fn is_empty_row_data(&self, fields: &[TextField], is_trailing: bool) -> Result<bool, String> {
        match (fields, self.empty_rows) {
            // CSV writers quote the NULL of a single column, to distinguish it from an empty line.
            ([field], _) => Ok(self.names.len() == 1 && field.is_quoted() && !self.is_sheet),
            // `dfmine` quotes the first field of a row of NULLs.
            ([first, second, ..], _)
                if first.is_quoted() && !second.is_quoted() && !self.is_sheet =>
            {
                Ok(true)
            }
            (_, EmptyRows::DataUnlessTrailing) if is_trailing => {
                Err("the file ends in a row of empty fields, which may be an empty record or \
                     padding. Use read_csv with keep_empty_rows => true or keep_empty_rows => false"
                    .into())
            }
            (_, empty_rows) => Ok(empty_rows != EmptyRows::Skipped),
        }
    }

    /// Rejects a multi-line `record` whose lines would be complete rows if its quotes were ordinary
    /// characters. Prose often contains commas, so unless the separator is a tab, each line must
    /// also start with a typed value.
    fn check_multiline_record(&self, record: &str) -> Result<(), &'static str> {
        let mut lines = RecordReader::new(record, Dialect { quote: NO_QUOTE, ..self.dialect }, 0);
        let mut fields = Vec::new();
        while lines.read_record(&mut fields) == Ok(true) {
            if fields.len() != self.names.len()
                || (self.dialect.separator != b'\t' && !is_typed(&fields[0]))
            {
                return Ok(());
            }
        }
        Err("a quoted field spans lines that are complete rows. Use read_csv with quote => '' if \
             quotes are ordinary characters, or with quote => '\"' if this is one field")
    }

    /// Rejects a record that has too few `fields`, or a value after the last column.
    fn check_width(&self, fields: &[TextField]) -> Result<(), String> {
        let width = self.names.len();
        let advice = if fields.len() < self.min_field_count {
            "If the missing fields are empty, use read_csv with null_padding => true"
        } else if fields.iter().skip(width).any(|field| !field.is_empty()) {
            "A value that contains the separator must be quoted. If the separator or the first row \
             was detected incorrectly, use read_csv with separator => ';' or skip => N"
        } else {
            return Ok(());
        };
        let actual = match fields {
            [only] => format!("only the field '{:.40}'", &**only),
            _ => format!("{} fields", fields.len()),
        };
        Err(format!(
            "{actual}, where the first row has {width}. {advice}. For a basket on each line, use \
             read_baskets"
        ))
    }
}
