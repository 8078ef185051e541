//! Converts a sheet of a workbook to CSV, so that the detection of titles, types and totals is
//! shared with `read_csv`.
//!
//! Line numbers equal row numbers. Text cells are quoted, and all other cells are not.

use std::collections::HashMap;
use std::error::Error;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use datafusion::common::{Result, plan_datafusion_err, plan_err};

use super::options::SHEET;
use crate::io::files::listed_file::ListedFile;
use crate::io::reader::call::ReaderCall;

/// Excel's limits on the size of a sheet.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// The number of rows that are searched for a sheet's header.
const MAX_HEADER_ROW: u32 = 100;

type Workbook = Xlsx<BufReader<File>>;
type SheetResult<T> = Result<T, Box<dyn Error>>;

/// A sheet as CSV text.
pub struct ConvertedSheet {
    /// A temporary file.
    pub text: File,
    pub column_count: usize,
}

/// Converts the sheet that the option `sheet` names, or else the first that contains a table.
pub fn convert_workbook(listed_file: &ListedFile, call: &ReaderCall) -> Result<ConvertedSheet> {
    let name = &listed_file.name;
    let mut workbook = Xlsx::new(BufReader::new(listed_file.to_file()?)).map_err(|cause| {
        plan_datafusion_err!("{name} cannot be read as an .xlsx workbook: {cause}")
    })?;

    let requested_name = call.parse_option(&SHEET)?;
    let candidates = workbook.sheets_metadata().iter().filter(|sheet| match &requested_name {
        Some(requested_name) => sheet.name.to_lowercase() == *requested_name,
        None => sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
    });
    let candidates: Vec<_> = candidates.map(|sheet| sheet.name.clone()).collect();
    let all_names = workbook.sheet_names().join(", ");
    let add_file_name = |cause| plan_datafusion_err!("{name}: {cause}");
    let Some(sheet) = select_sheet(&mut workbook, &candidates).map_err(add_file_name)? else {
        let actual =
            requested_name.map(|sheet| format!("; '{sheet}' was not found")).unwrap_or_default();
        return plan_err!(
            "{name}: sheet => '...' must name one of its sheets: {all_names}{actual}"
        );
    };

    let converted_sheet = convert_sheet(&mut workbook, sheet).map_err(add_file_name)?;
    if candidates.len() > 1 {
        call.add_note(format!(
            "{name}: read the sheet {sheet}; sheet => '...' selects one of {all_names}"
        ));
    }
    Ok(converted_sheet)
}

/// Returns the first of `sheets` that has several rows and columns, which skips a cover sheet. If
/// there is none, returns the first with any cell.
///
/// # Errors
///
/// If a later sheet has the same header, and so may continue the table.
fn select_sheet<'a>(workbook: &mut Workbook, sheets: &'a [String]) -> SheetResult<Option<&'a str>> {
    let mut first_table: Option<SheetHeader> = None;
    let mut first_nonempty = None;
    for sheet in sheets {
        let mut rows: Vec<Vec<String>> = Vec::new();
        visit_rows(workbook, sheet, MAX_HEADER_ROW, |_, cells| {
            rows.push(cells.into_iter().map(|cell| cell.field).collect());
            Ok(())
        })?;
        first_nonempty = first_nonempty.or((!rows.is_empty()).then_some(sheet.as_str()));
        rows.retain(|row| row.len() > 1);
        match &first_table {
            Some(SheetHeader { sheet: first, fields })
                if rows.len() > 1 && rows.contains(fields) =>
            {
                return Err(format!(
                    "the sheets {first} and {sheet} have the same columns. Choose one with \
                     read_xlsx(path, sheet => '{first}'), or combine such calls with UNION ALL"
                )
                .into());
            }
            None if rows.len() > 1 => {
                let fields = rows.into_iter().rev().max_by_key(Vec::len).unwrap_or_default();
                first_table = Some(SheetHeader { sheet, fields });
            }
            _ => {}
        }
    }
    Ok(first_table
        .map(|header| header.sheet)
        .or(first_nonempty)
        .or(sheets.first().map(String::as_str)))
}

/// The widest of the first rows of a sheet, which is presumably its header.
struct SheetHeader<'a> {
    sheet: &'a str,
    fields: Vec<String>,
}

/// A non-empty cell in a row.
#[derive(Clone)]
struct SheetCell {
    column: u32,
    /// The value, formatted as a CSV field.
    field: String,
}

/// Calls `visit` with the index and the cells of each non-empty row whose index is less than
/// `row_limit`. The cells are streamed, because calamine's `Range` also allocates empty cells.
fn visit_rows(
    workbook: &mut Workbook,
    sheet: &str,
    row_limit: u32,
    mut visit: impl FnMut(u32, Vec<SheetCell>) -> SheetResult<()>,
) -> SheetResult<()> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let mut cells = Vec::new();
    let mut previous: Option<(u32, u32)> = None;
    while let Some(cell) = reader.next_cell()? {
        let (row, column) = cell.get_position();
        let Some(field) = format_field(cell.get_value()) else { continue };
        if row >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(format!(
                "the sheet {sheet} is corrupt: the cell at row index {row}, column index {column} \
                 is out of range; a sheet has at most {MAX_ROWS} rows and {MAX_COLUMNS} columns"
            )
            .into());
        }
        if let Some((previous_row, previous_column)) = previous
            && (previous_row, previous_column) >= (row, column)
        {
            return Err(format!(
                "the sheet {sheet} is corrupt: the cell at row index {row}, column index {column} \
                 is out of order; it follows row index {previous_row}, column index \
                 {previous_column}"
            )
            .into());
        }
        if let Some((previous_row, _)) = previous.filter(|&(previous_row, _)| previous_row < row) {
            visit(previous_row, std::mem::take(&mut cells))?;
            if row >= row_limit {
                return Ok(());
            }
        }
        cells.push(SheetCell { column, field });
        previous = Some((row, column));
    }
    previous.map_or(Ok(()), |(row, _)| visit(row, cells))
}

/// A cell that is merged with cells below it.
struct MergedCell {
    cell: SheetCell,
    last_row: u32,
}

/// Writes `sheet` to a temporary file, with one line per row.
fn convert_sheet(workbook: &mut Workbook, sheet: &str) -> SheetResult<ConvertedSheet> {
    let ranges = workbook.merge_cells_by_sheet_name(sheet)?;
    let last_rows: HashMap<_, _> = ranges.iter().map(|range| (range.start, range.end.0)).collect();
    let mut merged_cells: Vec<MergedCell> = Vec::new();
    let mut output = BufWriter::new(tempfile::tempfile()?);
    let mut next_row = 0;
    let mut column_count = 0;
    visit_rows(workbook, sheet, MAX_ROWS, |row, mut cells| {
        // A merged cell has its value in every row that it spans.
        merged_cells.retain(|merged| merged.last_row >= row);
        let unmerged_count = cells.len();
        cells.extend(merged_cells.iter().map(|merged| merged.cell.clone()));
        for cell in &cells[..unmerged_count] {
            let last_row = last_rows.get(&(row, cell.column));
            merged_cells
                .extend(last_row.map(|&last_row| MergedCell { cell: cell.clone(), last_row }));
        }
        cells.sort_by_key(|cell| cell.column);
        cells.dedup_by_key(|cell| cell.column);

        output.write_all(",\n".repeat((row - next_row) as usize).as_bytes())?;
        let mut column = 0;
        for cell in cells {
            write!(output, "{}{}", ",".repeat((cell.column - column) as usize), cell.field)?;
            column = cell.column;
        }
        next_row = row + 1;
        column_count = column_count.max(column as usize + 1);
        Ok(writeln!(output)?)
    })?;
    Ok(ConvertedSheet { text: output.into_inner()?, column_count })
}

/// Formats `value` as a CSV field. Returns `None` for an empty cell.
fn format_field(value: &DataRef) -> Option<String> {
    let quote_text = |text: &str| {
        let text = text.trim();
        (!text.is_empty()).then(|| format!("\"{}\"", text.replace('"', "\"\"")))
    };
    match value {
        DataRef::Empty => None,
        DataRef::Int(number) => Some(number.to_string()),
        DataRef::Float(number) => Some(number.to_string()),
        DataRef::Bool(boolean) => Some(boolean.to_string()),
        DataRef::Error(error) => Some(error.to_string()),
        DataRef::DateTime(serial) => Some(format_date_or_time(serial)),
        DataRef::SharedString(text) => quote_text(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quote_text(text)
        }
    }
}

/// Formats an Excel serial date in ISO 8601, or as a number if it is a duration or out of range.
fn format_date_or_time(serial: &ExcelDateTime) -> String {
    /// The serial number of the day after 9999-12-31.
    const MAX_DAYS: f64 = 2_958_466.0;
    let days = serial.as_f64();
    let is_valid = serial.is_datetime() && (0.0..MAX_DAYS).contains(&days);
    match is_valid.then(|| serial.as_datetime()).flatten() {
        Some(timestamp) if days < 1.0 => timestamp.time().to_string(),
        Some(timestamp) if days.fract() == 0.0 => timestamp.date().to_string(),
        Some(timestamp) => timestamp.to_string(),
        None => days.to_string(),
    }
}
