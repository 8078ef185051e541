//! `read_baskets`: text files and sheets with one basket per line.
//!
//! The first lines determine the `syntax`, which splits a line into fields, and the `layout`, which
//! identifies the lines and fields that are not items. A file in another known format is rejected.

mod layout;
mod options;
mod other_formats;
pub mod syntax;
mod utilities;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, Int64Builder, ListBuilder, StringBuilder};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;

use self::layout::BasketLayout;
use self::options::{BASKET_HEADER, BASKET_SKIP, ITEM_SEPARATOR, SKIP_COLUMNS};
use self::utilities::{UtilityListBuilder, infer_utility_type, split_utilities};
use super::spmf::{ItemNames, is_metadata};
use crate::io::files::file_type::FileType;
use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::text::line_table::{LineParser, create_line_table};
use crate::io::text::options::{ENCODING, ESCAPE, NULL_TEXT, QUOTE, SHEET};
use crate::io::text::record_reader::RecordReader;
use crate::io::text::text_file::TextFile;
use crate::io::text::text_source::TextSource;

pub static READ_BASKETS: Reader = Reader {
    name: "read_baskets",
    summary: "Reads a text file or a worksheet that has one basket per line, and returns the \
              columns `id` and `items`. SPMF's `items:total:utilities` lines add `utilities`.",
    options: &[
        ITEM_SEPARATOR.to_documentation(),
        QUOTE.to_documentation(),
        ESCAPE.to_documentation(),
        BASKET_SKIP.to_documentation(),
        BASKET_HEADER.to_documentation(),
        SKIP_COLUMNS.to_documentation(),
        NULL_TEXT.to_documentation(),
        SHEET.to_documentation(),
        ENCODING.to_documentation(),
    ],
    example: "SELECT * FROM read_baskets('baskets.txt')",
    open: open_table,
};

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let source = match call.files {
        [file] if FileType::from_name(&file.name) == Some(FileType::Workbook) => {
            TextSource::from_workbook(file, call)?
        }
        _ => TextSource { file: TextFile::from_call(call)?, sheet_width: None },
    };
    open_baskets(&source, call)
}

/// Opens `source` as a table with one basket per line.
pub fn open_baskets(source: &TextSource, call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let layout = BasketLayout::detect_from_source(source, call)?;
    let data_section = source.file.skip_lines(layout.skipped_line_count);
    let utility_type =
        layout.syntax.has_utilities.then(|| infer_utility_type(&data_section, call)).transpose()?;
    let build_list_field = |name, element_type| {
        Field::new_list(name, Field::new_list_field(element_type, true), false)
    };
    let mut fields =
        vec![Field::new("id", DataType::Int64, false), build_list_field("items", DataType::Utf8)];
    fields.extend(utility_type.clone().map(|data_type| build_list_field("utilities", data_type)));
    create_line_table(data_section, Arc::new(Schema::new(fields)), move || BasketParser {
        layout: layout.clone(),
        is_header_pending: layout.has_header,
        item_names: ItemNames::default(),
        basket_count: 0,
        ids: Int64Builder::new(),
        items: ListBuilder::default(),
        utilities: utility_type.as_ref().map(UtilityListBuilder::new),
    })
}

/// Converts each line to a row with the columns `id`, `items` and, if present, `utilities`.
struct BasketParser {
    layout: BasketLayout,
    /// Whether the next line with a value is the header.
    is_header_pending: bool,
    item_names: ItemNames,
    basket_count: i64,
    ids: Int64Builder,
    items: ListBuilder<StringBuilder>,
    utilities: Option<UtilityListBuilder>,
}

impl LineParser for BasketParser {
    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        let BasketLayout { syntax, leading_field_count, null_marker, .. } = &self.layout;
        if syntax.is_spmf && is_metadata(line) {
            return self.item_names.read_metadata(line);
        }
        let Some(content) = syntax.extract_content(line)? else { return Ok(()) };

        // A whitespace-separated line without quotes is split directly, which is faster.
        let mut fields = Vec::new();
        let is_plain =
            syntax.is_whitespace_separated && !content.contains(char::from(syntax.dialect.quote));
        if !is_plain {
            let mut records = RecordReader::new(&content, syntax.dialect, 0);
            records.read_record(&mut fields).map_err(|cause| cause.to_string())?;
            // A spreadsheet saves an empty row as a line of separators.
            if fields.iter().all(|field| field.is_empty()) {
                return Ok(());
            }
        }
        if std::mem::take(&mut self.is_header_pending) {
            return Ok(());
        }
        syntax.verify_separator(&content)?;

        let items = self.items.values();
        let first_item_index = items.len();
        let mut append_item = |item: &str, is_quoted: bool| {
            if !item.is_empty() && (is_quoted || null_marker.as_deref() != Some(item)) {
                items.append_value(self.item_names.get_name(item));
            }
        };
        if is_plain {
            let words = content.split_ascii_whitespace().skip(*leading_field_count);
            words.for_each(|word| append_item(word, false));
        } else {
            let fields = fields.iter().skip(*leading_field_count);
            fields.for_each(|field| append_item(field, field.is_quoted()));
        }
        if let Some(utilities) = &mut self.utilities {
            let words = split_utilities(line).skip(*leading_field_count);
            utilities.append_list(words, items.len() - first_item_index)?;
        }
        self.items.append(true);
        self.basket_count += 1;
        self.ids.append_value(self.basket_count);
        Ok(())
    }

    fn row_count(&self) -> usize {
        self.ids.len()
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        let mut columns: Vec<ArrayRef> =
            vec![Arc::new(self.ids.finish()), Arc::new(self.items.finish())];
        columns.extend(self.utilities.as_mut().map(UtilityListBuilder::finish));
        columns
    }
}
