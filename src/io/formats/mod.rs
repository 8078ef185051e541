//! One module per file format. Each defines a `Reader`.

pub mod arff;
pub mod arrow_ipc;
pub mod baskets;
pub mod delimited;
pub mod graphs;
pub mod json;
pub mod lines;
pub mod parquet;
pub mod sequences;
mod spmf;

use self::arff::READ_ARFF;
use self::arrow_ipc::ARROW_FILE;
use self::baskets::READ_BASKETS;
use self::delimited::{READ_XLSX, TEXT_FILE};
use self::json::READ_JSON;
use self::parquet::PARQUET_FILE;
use super::files::file_type::FileType;
use super::reader::Reader;

/// Returns the reader that opens a path to files of `file_type`.
pub fn get_path_reader(file_type: FileType) -> &'static Reader {
    match file_type {
        FileType::Parquet => &PARQUET_FILE,
        FileType::Json => &READ_JSON,
        FileType::Arrow => &ARROW_FILE,
        FileType::Workbook => &READ_XLSX,
        FileType::Arff => &READ_ARFF,
        FileType::Baskets => &READ_BASKETS,
        FileType::Text => &TEXT_FILE,
    }
}
