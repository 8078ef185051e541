//! Matches the columns of a table's files by name, and builds the table.

use std::collections::{HashMap, HashSet};

use datafusion::common::{Result, plan_err};

use super::column_type::ColumnType;
use super::float_collisions::reject_float_collisions;
use super::inference::ProfiledFile;
use super::options::TableOptions;
use super::profile::{ColumnProfile, ExampleCell, MAX_REPORTED_TEXT_CELLS};
use super::scan::{TableColumn, TableFile, TextTable};
use super::type_resolver::TypeResolver;
use crate::io::reader::call::ReaderCall;
use crate::io::text::cell::notation::Notation;
use crate::io::text::strings::is_digits;

/// The name that pandas gives an unnamed first column when it reads a file.
const PANDAS_INDEX_NAME: &str = "Unnamed: 0";

/// The columns of one file.
struct FileColumns {
    names: Vec<String>,
    field_indices: Vec<usize>,
}

/// Builds the table of `files`, which must not be empty. All files must have the same columns, in
/// any order and letter case.
pub fn build_table(
    files: Vec<ProfiledFile>,
    options: &TableOptions,
    call: &ReaderCall,
) -> Result<TextTable> {
    let names = list_columns(&files[0]).names;
    let first_file = files[0].layout.data_section.clone();
    if names.is_empty() {
        return Err(first_file.create_error("expected at least one column with a name or a value"));
    }

    let mut profiles = vec![ColumnProfile::default(); names.len()];
    let mut table_files = Vec::new();
    for file in files {
        let file_columns = list_columns(&file);
        let indices: HashMap<_, _> = file_columns
            .names
            .iter()
            .map(|name| name.to_lowercase())
            .zip(file_columns.field_indices)
            .collect();
        let field_indices: Vec<_> =
            names.iter().filter_map(|name| indices.get(&name.to_lowercase()).copied()).collect();
        if field_indices.len() != names.len() || file_columns.names.len() != names.len() {
            return Err(file.layout.data_section.create_error(format!(
                "the columns are {}, but the columns of {} are {}; all files must have the same \
                 columns",
                file_columns.names.join(", "),
                first_file.name,
                names.join(", ")
            )));
        }
        for (profile, &index) in profiles.iter_mut().zip(&field_indices) {
            profile.merge(&file.profiles[index]);
        }
        table_files.push(TableFile { layout: file.layout, field_indices });
    }

    let matches_name =
        |pattern: &str, name: &str| pattern == "*" || pattern.to_lowercase() == name.to_lowercase();
    let is_unknown = |pattern: &&String| !names.iter().any(|name| matches_name(pattern, name));
    if let Some(unknown) = options.text_columns.iter().find(is_unknown) {
        let names = names.join(", ");
        return plan_err!(
            "{}: the option text refers to {unknown}, but the columns are {names}",
            call.function_name
        );
    }

    let layout = &table_files[0].layout;
    let resolver = TypeResolver::new(options, layout, &profiles);
    let resolve_column = |(name, profile): (String, &ColumnProfile)| {
        if options.text_columns.iter().any(|pattern| matches_name(pattern, &name)) {
            let notation = Ok(Notation::AMERICAN);
            return TableColumn {
                name,
                column_type: ColumnType::Text,
                notation,
                is_row_index: false,
            };
        }
        explain_text_column(&name, profile).into_iter().for_each(|note| call.add_note(note));
        resolver.resolve_column(name, profile)
    };
    let mut columns: Vec<_> = names.into_iter().zip(&profiles).map(resolve_column).collect();

    let first_name = layout.names[table_files[0].field_indices[0]].as_str();
    columns[0].is_row_index =
        layout.has_header && columns.len() > 1 && ["", PANDAS_INDEX_NAME].contains(&first_name);
    if options.decimal_mark.is_none() {
        reject_float_collisions(&mut columns, &profiles, &table_files, call)?;
    }
    Ok(TextTable::new(columns, table_files))
}

/// Returns the columns of `file`, with unique names. A field that has neither a name nor a value in
/// any row is omitted.
fn list_columns(file: &ProfiledFile) -> FileColumns {
    let mut used_names = HashSet::new();
    let mut columns = FileColumns { names: Vec::new(), field_indices: Vec::new() };
    for (index, (name, profile)) in file.layout.names.iter().zip(&file.profiles).enumerate() {
        let mut name = match name.as_str() {
            "" if profile.value_count + profile.text_cell_count == 0 => continue,
            "" => format!("column_{}", index + 1),
            name => name.to_owned(),
        };
        while !used_names.insert(name.to_lowercase()) {
            name = format!("{name}_{}", index + 1);
        }
        columns.names.push(name);
        columns.field_indices.push(index);
    }
    columns
}

/// Returns a note for a column that is typed as text because of at most `MAX_REPORTED_TEXT_CELLS`
/// text cells, or because its values differ in type.
fn explain_text_column(name: &str, profile: &ColumnProfile) -> Option<String> {
    let Some(ExampleCell { file, line, text }) = &profile.first_text_cell else {
        let cause = "its numbers or dates have inconsistent formats";
        return profile.has_mixed_values().then(|| format!("the column {name} is text: {cause}"));
    };
    let is_exception = profile.text_cell_count <= MAX_REPORTED_TEXT_CELLS
        && profile.value_count > profile.text_cell_count;
    (is_exception && !is_digits(text))
        .then(|| format!("{file}: the column {name} is text, because line {line} has '{text:.40}'"))
}
