//! `read_json`: objects as rows, or arrays as baskets.
//!
//! The `profiler` first reads all rows for type `inference`, so that a value or key that first
//! occurs late in the file is neither truncated nor dropped. If all files are plain
//! newline-delimited JSON, DataFusion scans them. Otherwise this module's `scan` does.

mod inference;
mod members;
mod profiler;
mod row_reader;
mod scan;
mod surrogates;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::datasource::file_format::json::JsonFormat;

use self::inference::JsonType;
use self::profiler::{FileProfile, TableProfile, profile_files};
use self::scan::JsonTable;
use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::reader::option::ReaderOption;
use crate::io::tables::concatenated_table::concatenate_tables;
use crate::io::tables::file_scan_table::{FileLayout, FileScanTable};

const LAYOUT: ReaderOption<RowLayout> = ReaderOption {
    name: "layout",
    description: "The structure of the file: 'records' if each object is a row, or 'baskets' if \
                  each array is a basket. By default it is detected, and a file that may contain a \
                  table in another layout is an error.",
    expected: "'records' or 'baskets'",
    parse: |text| match text {
        "records" => Some(RowLayout::Records),
        "baskets" => Some(RowLayout::Baskets),
        _ => None,
    },
};

pub static READ_JSON: Reader = Reader {
    name: "read_json",
    summary: "Reads a JSON array or newline-delimited JSON. Each object becomes a row. If the \
              values are arrays, each becomes a basket, with the columns `id` and `items`.",
    options: &[LAYOUT.to_documentation()],
    example: "SELECT * FROM read_json('pairs.json', layout => 'baskets')",
    open: open_table,
};

/// The maximum number of distinct keys for DataFusion's scan. Its batches have a fixed row count,
/// so their memory grows with the number of keys.
const MAX_KEYS_IN_FULL_BATCH: usize = 1000;

/// The kind of JSON value that represents a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowLayout {
    /// Each row is an object, whose keys are the columns.
    Records,
    /// Each row is an array of items.
    Baskets,
}

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let TableProfile { files: profiles, row_type, layout } =
        profile_files(call, call.parse_option(&LAYOUT)?)?;
    let schema = Arc::new(match row_type.to_data_type() {
        DataType::Struct(fields) => Schema::new(fields),
        items @ DataType::List(_) => Schema::new(vec![
            Field::new("id", DataType::Int64, false),
            Field::new("items", items, true),
        ]),
        _ => Schema::empty(),
    });

    let key_count = row_type.count_keys();
    if profiles.iter().all(|profile| profile.is_plain)
        && matches!(row_type, JsonType::Object(_))
        && !row_type.is_coercion_required()
        && key_count <= MAX_KEYS_IN_FULL_BATCH
    {
        let file_layout = FileLayout::new(schema);
        let layouts =
            profiles.iter().map(|profile| (profile.row_count > 0).then(|| file_layout.clone()));
        let format = Arc::new(JsonFormat::default());
        return Ok(Arc::new(FileScanTable::try_new(call, format, layouts.collect())?));
    }

    let mut first_id = 1;
    let mut tables = Vec::new();
    for FileProfile { file, row_count, .. } in profiles {
        let table = JsonTable { file, schema: Arc::clone(&schema), layout, first_id, key_count };
        tables.push(Arc::new(table) as _);
        first_id += row_count as i64;
    }
    concatenate_tables(call, tables)
}
