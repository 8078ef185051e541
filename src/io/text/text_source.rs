//! Delimited text, from either a text file or a sheet of a workbook.

use datafusion::common::Result;

use super::sheet::convert_workbook;
use super::text_file::TextFile;
use crate::io::files::listed_file::ListedFile;
use crate::io::reader::call::ReaderCall;

/// The input of `read_csv`, `read_xlsx` and `read_baskets`.
pub struct TextSource {
    pub file: TextFile,
    /// The number of columns, if `file` was converted from a sheet.
    pub sheet_width: Option<usize>,
}

impl TextSource {
    /// Opens a text file.
    pub fn from_text(listed_file: &ListedFile, call: &ReaderCall) -> Result<Self> {
        Ok(Self { file: TextFile::from_listed_file(listed_file, call)?, sheet_width: None })
    }

    /// Converts one sheet of a workbook to CSV.
    pub fn from_workbook(listed_file: &ListedFile, call: &ReaderCall) -> Result<Self> {
        let sheet = convert_workbook(listed_file, call)?;
        let file = TextFile::from_converted_text(&listed_file.name, sheet.text);
        Ok(Self { file, sheet_width: Some(sheet.column_count) })
    }

    /// Whether the text was converted from a sheet.
    pub fn is_sheet(&self) -> bool {
        self.sheet_width.is_some()
    }
}
