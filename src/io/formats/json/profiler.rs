//! The first pass over the files of a JSON table, which validates the rows and infers their type.

use std::borrow::Cow;

use datafusion::common::{Result, plan_err};

use super::RowLayout;
use super::inference::JsonType;
use super::members::{Member, parse_elements, parse_members};
use super::row_reader::JsonRowReader;
use super::surrogates::unescape_surrogates;
use crate::io::files::listed_file::ListedFile;
use crate::io::files::partitions::PartitionColumns;
use crate::io::reader::call::ReaderCall;
use crate::io::text::text_file::TextFile;

const PANDAS_ADVICE: &str = "write an object for each row, as pandas does with orient='records'";

/// The number of rows between two checks for an interrupt.
const INTERRUPT_CHECK_INTERVAL: u64 = 1024;

/// The result of the first pass.
pub struct TableProfile {
    pub files: Vec<FileProfile>,
    /// The common type of all rows.
    pub row_type: JsonType,
    pub layout: RowLayout,
}

/// The result of the first pass over one file.
pub struct FileProfile {
    pub file: TextFile,
    pub row_count: u64,
    /// Whether DataFusion's scan reads the file correctly.
    pub is_plain: bool,
    /// The partition columns that are not keys of any row in the file.
    absent_keys: Vec<String>,
}

/// Profiles all files of `call`. `layout` is the value of the option `layout`, if set.
pub fn profile_files(call: &ReaderCall, layout: Option<RowLayout>) -> Result<TableProfile> {
    let mut profiler = JsonProfiler {
        call,
        layout,
        is_layout_given: layout.is_some(),
        partition_columns: PartitionColumns::from_files(call.files)?,
        row_type: JsonType::Null,
        row_count: 0,
        common_length: None,
        is_rectangular: true,
    };
    let files = call.files.iter().map(|listed_file| profiler.profile_file(listed_file));
    let files = files.collect::<Result<Vec<_>>>()?;
    profiler.check_baskets()?;
    profiler.check_partition_keys(&files)?;

    let layout = profiler.layout.unwrap_or(RowLayout::Records);
    Ok(TableProfile { files, row_type: profiler.row_type, layout })
}

/// The state of the first pass, which is shared by all files.
struct JsonProfiler<'a> {
    call: &'a ReaderCall<'a>,
    /// The option `layout`, or else the layout of the first row.
    layout: Option<RowLayout>,
    is_layout_given: bool,
    partition_columns: PartitionColumns,
    row_type: JsonType,
    /// The number of rows in the files that have been profiled.
    row_count: u64,
    /// The length of the first array, if the rows are arrays.
    common_length: Option<usize>,
    /// Whether all arrays so far have `common_length` elements, and more than one.
    is_rectangular: bool,
}

impl JsonProfiler<'_> {
    fn profile_file(&mut self, listed_file: &ListedFile) -> Result<FileProfile> {
        let file = TextFile::try_new(listed_file, None)?;
        let mut rows = JsonRowReader::try_new(&file, &self.call.session.runtime_env().memory_pool)?;
        let mut row_count = 0;
        let mut is_plain = !rows.is_array();
        while rows.advance_row()? {
            if row_count % INTERRUPT_CHECK_INTERVAL == 0 {
                self.call.check_interrupted()?;
            }
            if row_count == 0 && !self.is_layout_given && is_table_document(&mut rows)? {
                return Err(file.create_error(format!(
                    "the file is one object that contains a whole table; {PANDAS_ADVICE}. To read \
                     the object as one row, use read_json('{}', layout => 'records')",
                    file.name
                )));
            }
            let row = rows.current_row();
            self.observe_row(row).map_err(|cause| rows.create_error(cause))?;
            is_plain = is_plain
                && !row.contains('\n')
                && matches!(unescape_surrogates(row), Cow::Borrowed(_));
            row_count += 1;
        }

        // The sizes differ for a byte-order mark, UTF-16, gzip or a pipe.
        is_plain &= rows.decoded_size() == listed_file.size;
        let names = self.partition_columns.fields().iter().map(|field| field.name().clone());
        let is_absent = |key: &String| self.row_type.find_last_object(key) <= Some(self.row_count);
        let absent_keys = names.filter(is_absent).collect();
        self.row_count += row_count;
        Ok(FileProfile { file, row_count, is_plain, absent_keys })
    }

    /// Rejects a partition column that is a JSON key in only some files, because a key takes
    /// precedence over a partition directory.
    fn check_partition_keys(&self, profiles: &[FileProfile]) -> Result<()> {
        for profile in profiles.iter().filter(|profile| profile.row_count > 0) {
            let mut keys = profile.absent_keys.iter();
            if let Some(key) = keys.find(|key| self.row_type.find_last_object(key).is_some()) {
                return Err(profile.file.create_error(format!(
                    "the file has no key {key}, which is both a partition column and a key in \
                     other files; read the two kinds of files separately"
                )));
            }
        }
        Ok(())
    }

    fn observe_row(&mut self, row: &str) -> Result<(), String> {
        let layout = match row.as_bytes()[0] {
            b'{' => RowLayout::Records,
            b'[' => RowLayout::Baskets,
            _ => {
                return Err(format!(
                    "expected an object or an array as a row, but found a scalar: {row:.60}"
                ));
            }
        };
        if *self.layout.get_or_insert(layout) != layout {
            return Err(match layout {
                RowLayout::Records => "expected an array as a row, but found an object".into(),
                RowLayout::Baskets => "expected an object as a row, but found an array".into(),
            });
        }
        if layout == RowLayout::Baskets && self.is_rectangular {
            let length = parse_elements(row)?.len();
            self.is_rectangular = length > 1 && *self.common_length.get_or_insert(length) == length;
        }
        self.row_type.observe_value(row, 0).map_err(|conflict| conflict.to_string())
    }

    /// Rejects arrays of equal length unless `layout` is given: they may be the rows of a table
    /// without column names.
    fn check_baskets(&self) -> Result<()> {
        match self.common_length {
            Some(length) if self.is_rectangular && self.row_count > 1 && !self.is_layout_given => {
                let path = &self.call.arguments.path;
                plan_err!(
                    "{path}: every array has {length} values, so each may be a basket or a row of \
                     a table. For baskets, use read_json('{path}', layout => 'baskets'); for a \
                     table, {PANDAS_ADVICE}"
                )
            }
            _ => Ok(()),
        }
    }
}

/// Whether the first row is the file's only value, and contains the rows of a table.
fn is_table_document(rows: &mut JsonRowReader) -> Result<bool> {
    if rows.is_array() || rows.has_line_extension() || !rows.current_row().starts_with('{') {
        return Ok(false);
    }
    let Some(trailing_text) = rows.read_trailing_whitespace()? else { return Ok(false) };
    let is_terminated_line = trailing_text.contains('\n') && !rows.current_row().contains('\n');
    let members = parse_members(rows.current_row()).map_err(|cause| rows.create_error(cause))?;
    let has_key = |key: &str| members.iter().any(|member| member.key == key);
    let all_start_with = |brackets: &[char]| {
        !members.is_empty() && members.iter().all(|member| member.value.starts_with(brackets))
    };
    let is_array_of_rows = |member: &Member| {
        let elements = member.value.strip_prefix('[');
        elements.is_some_and(|elements| elements.trim_start().starts_with(['{', '[']))
    };
    let is_from_pandas =
        all_start_with(&['{']) || (has_key("data") && (has_key("columns") || has_key("schema")));
    let contains_rows = all_start_with(&['{', '[']) || members.iter().any(is_array_of_rows);
    // A single line with a final newline is how newline-delimited JSON represents one row.
    Ok(is_from_pandas || (contains_rows && !is_terminated_line))
}
