//! `read_csv` and `read_xlsx`: tables in delimited text and in workbooks.
//!
//! Opening a table takes three steps:
//!
//! 1. `detection` finds the `layout` of each file in its first rows: the dialect, the title lines
//!    (`structure`) and the `header`.
//! 2. `inference` reads every row into a `profile` per column, so that a value late in the file can
//!    neither fail a query nor be converted from a code to a number. It also detects a last row of
//!    `totals`.
//! 3. `columns` matches the columns of all files, and `type_resolver` selects their types.
//!
//! The `scan` then reads the files again for each query. If the data is ambiguous, the error names
//! the option that resolves the ambiguity.

mod column_builder;
mod column_type;
mod columns;
mod detection;
mod float_collisions;
mod header;
mod inference;
mod layout;
mod options;
mod profile;
mod scan;
mod structure;
mod totals;
mod type_resolver;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};

use self::columns::build_table;
use self::detection::{FileContent, detect_content};
use self::inference::profile_file;
use self::options::{
    DATE_ORDER, DECIMAL, HEADER_ROWS, KEEP_EMPTY_ROWS, KEEP_TOTAL, NULL_PADDING, TEXT, TableOptions,
};
use self::scan::TextTable;
use super::baskets::open_baskets;
use crate::io::files::listed_file::ListedFile;
use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::tables::concatenated_table::add_partition_columns;
use crate::io::text::options::{
    ENCODING, ESCAPE, HEADER, NULL_TEXT, QUOTE, SEPARATOR, SHEET, SKIP,
};
use crate::io::text::text_source::TextSource;

pub static READ_CSV: Reader = Reader {
    name: "read_csv",
    summary: "Reads delimited text, such as a CSV or TSV file. The separator, the header and the \
              column types are detected, as they are for `FROM 'file.csv'`, unless an option \
              overrides them.",
    options: &[
        SEPARATOR.to_documentation(),
        QUOTE.to_documentation(),
        ESCAPE.to_documentation(),
        SKIP.to_documentation(),
        HEADER.to_documentation(),
        HEADER_ROWS.to_documentation(),
        DECIMAL.to_documentation(),
        DATE_ORDER.to_documentation(),
        TEXT.to_documentation(),
        NULL_TEXT.to_documentation(),
        NULL_PADDING.to_documentation(),
        KEEP_TOTAL.to_documentation(),
        KEEP_EMPTY_ROWS.to_documentation(),
        ENCODING.to_documentation(),
    ],
    example: "SELECT * FROM read_csv('orders.csv', separator => ';', date_order => 'dmy')",
    open: |call| open_table(call, TextSource::from_text, BasketFiles::Rejected),
};

pub static READ_XLSX: Reader = Reader {
    name: "read_xlsx",
    summary: "Reads one worksheet of an Excel workbook. The header and the column types are \
              detected as in `read_csv`.",
    options: &[
        SHEET.to_documentation(),
        SKIP.to_documentation(),
        HEADER.to_documentation(),
        HEADER_ROWS.to_documentation(),
        DECIMAL.to_documentation(),
        DATE_ORDER.to_documentation(),
        TEXT.to_documentation(),
        KEEP_TOTAL.to_documentation(),
        KEEP_EMPTY_ROWS.to_documentation(),
    ],
    example: "SELECT * FROM read_xlsx('orders.xlsx', sheet => 'March')",
    open: |call| open_table(call, TextSource::from_workbook, BasketFiles::Accepted),
};

/// The reader for a path to text files.
pub static TEXT_FILE: Reader = Reader {
    open: |call| open_table(call, TextSource::from_text, BasketFiles::Accepted),
    ..READ_CSV
};

/// Whether a reader accepts a file that has one basket per line.
#[derive(PartialEq)]
enum BasketFiles {
    Rejected,
    Accepted,
}

/// Opens the files of `call` as one table. `open_source` converts each file to delimited text.
fn open_table(
    call: &ReaderCall,
    open_source: fn(&ListedFile, &ReaderCall) -> Result<TextSource>,
    basket_files: BasketFiles,
) -> Result<Arc<dyn TableProvider>> {
    let options = TableOptions::from_call(call)?;
    let mut files = Vec::new();
    for listed_file in call.files {
        let source = open_source(listed_file, call)?;
        let name = &listed_file.name;
        match detect_content(&source, &options, call)? {
            FileContent::Empty => {}
            FileContent::Table(layout) => files.push(profile_file(layout, &options, call)?),
            FileContent::Baskets
                if basket_files == BasketFiles::Accepted && call.files.len() == 1 =>
            {
                let table = open_baskets(&source, call)?;
                call.add_note(format!("{name}: read as a basket on each line, as id and items"));
                return Ok(table);
            }
            FileContent::Baskets => {
                return Err(source.file.create_error(format!(
                    "the lines look like baskets, and have no header. For a basket on each line, \
                     use read_baskets('{name}'); for a table, add header => true or header => false"
                )));
            }
        }
    }

    if files.is_empty() {
        return plan_err!("{} is empty: expected a header or a row", call.arguments.path);
    }
    let table = Arc::new(build_table(files, &options, call)?);
    add_partition_columns(call, table, TextTable::select_file)
}
