//! Detects the [`TableLayout`] of a file from its first rows.

use datafusion::common::Result;

use super::header::{RowRole, classify_row, is_header_continuation};
use super::layout::{EmptyRows, TableLayout, get_reader_name};
use super::options::TableOptions;
use super::structure::{
    RowStructure, classify_structure, find_first_table_row, has_distinct_values, has_key_column,
    has_unnamed_row_names, has_word_lists, is_title_verified,
};
use crate::io::files::file_type::get_extension;
use crate::io::formats::baskets::syntax::has_numeric_items;
use crate::io::reader::call::ReaderCall;
use crate::io::text::cell::parse_text;
use crate::io::text::record_reader::{Dialect, TextField};
use crate::io::text::sample::{SampleRow, detect_null_marker, is_numbered_series, read_sample};
use crate::io::text::text_source::TextSource;

/// The kind of data in a text file.
pub enum FileContent {
    /// The file has no value, not even a header.
    Empty,
    /// The file has one basket per line.
    Baskets,
    Table(TableLayout),
}

/// Detects the content of `source`, except for the parts of the layout that `options` declare.
///
/// # Errors
///
/// If the first rows are malformed or ambiguous. The message names the option to set.
pub fn detect_content(
    source: &TextSource,
    options: &TableOptions,
    call: &ReaderCall,
) -> Result<FileContent> {
    let file = &source.file;
    let skipped_line_count = options.skip.unwrap_or(0);
    let head = file.skip_lines(skipped_line_count).read_head()?;

    let mut dialect_options = options.dialect;
    let after_declaration = dialect_options.read_declaration(&head);
    let first_line = skipped_line_count.saturating_add(1 + u64::from(after_declaration.is_some()));
    let head = after_declaration.unwrap_or(&head);
    let dialect = if source.is_sheet() {
        Dialect::new(b',')
    } else {
        let separator = dialect_options.detect_separator(head).unwrap_or(b',');
        dialect_options.resolve_dialect(head, separator)
    };

    let may_be_baskets = options.header.is_none() && !options.null_padding;
    if may_be_baskets && dialect_options.separator.is_none() && has_numeric_items(head) {
        return Ok(FileContent::Baskets);
    }

    let mut rows = read_sample(head, dialect, first_line)
        .map_err(|cause| file.create_line_error(first_line, cause))?;
    if rows.is_empty() {
        return Ok(FileContent::Empty);
    }
    if options.header != Some(false) && has_unnamed_row_names(&rows) {
        rows[0].fields.insert(0, TextField::EMPTY);
    }

    let sample = TableSample::new(source, options, &rows);
    if may_be_baskets && sample.detect_baskets()? {
        return Ok(FileContent::Baskets);
    }
    sample.check_title_rows()?;
    sample.check_header_rows()?;
    sample.add_notes(call);
    Ok(FileContent::Table(sample.create_layout(dialect)))
}

/// The first rows of a file, partitioned into title rows, header rows and the body.
struct TableSample<'a> {
    source: &'a TextSource,
    options: &'a TableOptions,
    rows: &'a [SampleRow<'a>],
    /// The number of title rows, which is also the index of the table's first row.
    title_row_count: usize,
    /// The number of header rows, which is 0 if the table has no header.
    header_row_count: usize,
    /// The classification of the table's first row.
    first_row_role: RowRole,
}

impl<'a> TableSample<'a> {
    /// `rows` must not be empty.
    fn new(source: &'a TextSource, options: &'a TableOptions, rows: &'a [SampleRow]) -> Self {
        let title_row_count = if options.skip.is_some() { 0 } else { find_first_table_row(rows) };
        let first_row_role = classify_row(&rows[title_row_count..]);
        let has_header = options.header.unwrap_or(first_row_role != RowRole::Data);
        let header_row_count = if has_header { options.header_rows.unwrap_or(1) } else { 0 };
        Self { source, options, rows, title_row_count, header_row_count, first_row_role }
    }

    fn has_header(&self) -> bool {
        self.header_row_count > 0
    }

    fn get_first_row(&self) -> &SampleRow<'a> {
        &self.rows[self.title_row_count]
    }

    /// Returns the index of the first row after the header.
    fn get_body_start(&self) -> usize {
        self.rows.len().min(self.title_row_count + self.header_row_count)
    }

    /// Formats a call of the table reader on this file with `option`, for an error message.
    fn format_table_call(&self, option: &str) -> String {
        let reader_name = get_reader_name(self.source.is_sheet());
        format!("{reader_name}('{}', {option})", self.source.file.name)
    }

    /// Returns whether the rows are baskets, or an error if they may be either baskets or a table.
    fn detect_baskets(&self) -> Result<bool> {
        let file = &self.source.file;
        let name = &file.name;
        let is_sheet = self.source.is_sheet();
        let first_row = self.get_first_row();
        match classify_structure(self.rows, self.title_row_count, self.first_row_role, is_sheet) {
            RowStructure::Table => {}
            RowStructure::Baskets => return Ok(true),
            RowStructure::BasketsOrTable => {
                let cause = format!(
                    "the rows look like baskets, and this one may be a basket or a header. Use \
                     read_baskets('{name}', header => false) or header => true; for a table, \
                     use {}",
                    self.format_table_call("header => true")
                );
                return Err(file.create_line_error(first_row.line, cause));
            }
        }

        // Below a one-word header, the values of a CSV file often repeat that word.
        let is_csv = is_sheet || get_extension(name) == "csv";
        if (!is_csv || first_row.fields[0].contains(' ')) && has_word_lists(self.rows) {
            let cause = format!(
                "the lines may be items with spaces between them, or one column of text. Use \
                 read_baskets('{name}', separator => ' '), or {} or header => true",
                self.format_table_call("header => false")
            );
            return Err(file.create_line_error(first_row.line, cause));
        }
        Ok(false)
    }

    /// Returns an error if the rows that would be skipped as titles may be data.
    fn check_title_rows(&self) -> Result<()> {
        let is_declared_header =
            self.options.header == Some(true) && self.first_row_role != RowRole::Data;
        if self.title_row_count == 0
            || is_declared_header
            || is_title_verified(self.rows, self.title_row_count, self.first_row_role)
        {
            return Ok(());
        }

        let file = &self.source.file;
        let line = self.get_first_row().line;
        let cause = format!(
            "the shorter rows above this one may be data, a header or a title. Specify the number \
             of lines above the table, as in {} or skip => 0. For a basket on each line, use \
             read_baskets('{}')",
            self.format_table_call(&format!("skip => {}", line - 1)),
            file.name
        );
        Err(file.create_line_error(line, cause))
    }

    /// Returns an error if the number of header rows is ambiguous.
    fn check_header_rows(&self) -> Result<()> {
        let file = &self.source.file;
        if self.options.header.is_none() && self.first_row_role == RowRole::Ambiguous {
            let cause = format!(
                "this row may be a header or data. Use {} or header => false. For a basket on each \
                 line, use read_baskets('{}')",
                self.format_table_call("header => true"),
                file.name
            );
            return Err(file.create_line_error(self.get_first_row().line, cause));
        }

        let body = &self.rows[self.get_body_start()..];
        if self.has_header() && self.options.header_rows != Some(1) && is_header_continuation(body)
        {
            let cause = format!(
                "this row differs from those below it, and may be another header row. Use {} to \
                 skip it, or header_rows => 1 if it is data",
                self.format_table_call(&format!("header_rows => {}", self.header_row_count + 1))
            );
            return Err(file.create_line_error(body[0].line, cause));
        }
        Ok(())
    }

    /// Reports skipped title rows, or a first row that was detected to be data.
    fn add_notes(&self, call: &ReaderCall) {
        let name = &self.source.file.name;
        if self.title_row_count > 0 {
            let line = self.get_first_row().line;
            let subject = if self.has_header() { "the header is" } else { "the data start" };
            call.add_note(format!("{name}: {subject} on line {line}; skip => N overrides this"));
        } else if !self.has_header() && self.options.header.is_none() {
            call.add_note(format!(
                "{name}: the first row is data; header => true makes it the header"
            ));
        }
    }

    /// Returns one name per field of a row. A name is empty if the header has none for the field.
    fn collect_names(&self) -> Vec<String> {
        // Skip header rows with duplicate values, such as the upper level of a pivot table.
        let header_rows = &self.rows[self.title_row_count..self.get_body_start()];
        let name_row = header_rows.iter().find(|row| has_distinct_values(row));
        let name_row = name_row.unwrap_or(self.get_first_row());
        let parse_name = |field: &TextField| match self.has_header() {
            true => parse_text(field.trim()).into_owned(),
            false => String::new(),
        };
        let mut names: Vec<_> = name_row.fields.iter().map(parse_name).collect();

        let max_extent = self.rows.iter().map(SampleRow::compute_extent).max();
        let padded_width = max_extent.filter(|_| self.options.null_padding);
        let width = self.source.sheet_width.max(padded_width).unwrap_or(0).max(names.len());
        names.resize(width, String::new());
        names
    }

    fn create_layout(&self, dialect: Dialect) -> TableLayout {
        let options = self.options;
        let is_sheet = self.source.is_sheet();
        let has_header = self.has_header();
        let first_row = self.get_first_row();
        let body_start = self.get_body_start();
        let first_data_line =
            if has_header { self.rows[body_start - 1].next_line } else { first_row.line };

        let names = self.collect_names();
        let has_several_columns = names.len() > 1;
        let allows_short_rows = options.null_padding || is_sheet;

        // Only numbered columns imply padding: under other names, a trailing `NA,NA` may be two
        // region codes.
        let may_be_padded = has_header && is_numbered_series(first_row.iter_values());
        let table_rows = &self.rows[self.title_row_count..];
        let detect_marker = || detect_null_marker(table_rows, may_be_padded).map(str::to_owned);

        TableLayout {
            data_section: self.source.file.skip_lines(first_data_line - 1),
            dialect,
            names,
            has_header,
            is_sheet,
            null_marker: options.null_text.clone().or_else(detect_marker).filter(|_| !is_sheet),
            total_line: None,
            min_field_count: if allows_short_rows { 0 } else { first_row.compute_extent() },
            empty_rows: match options.keep_empty_rows {
                Some(true) => EmptyRows::Data,
                None if !has_key_column(&self.rows[body_start..]) => EmptyRows::DataUnlessTrailing,
                _ => EmptyRows::Skipped,
            },
            skips_repeated_headers: has_header
                && self.first_row_role == RowRole::Header
                && has_several_columns,
            verifies_quotes: options.dialect.quote.is_none() && !is_sheet && has_several_columns,
        }
    }
}
