//! File input and output: the reader table functions, paths as table names, and result writers.
//!
//! Reading `'sales/*.csv'` passes through these modules. Each imports only those listed before it.
//!
//! | Module | Role |
//! |---|---|
//! | `files` | Resolves a path to files, with their types and partition values |
//! | `reader` | Describes a reader function and its options, and binds the arguments of a call |
//! | `tables` | Caches opened tables, and combines the files of a path into one table |
//! | `text` | Decodes text, and splits it into blocks, lines, records and typed cells |
//! | `formats` | Infers the schema of each format and scans it |
//! | `path_tables` | Selects the reader for a quoted path in `FROM` |
//!
//! To add a format, define its [`Reader`] in `formats` and list it in [`READERS`]. A format with
//! one record per line only needs to implement `text::line_table::LineParser`.

mod files;
mod formats;
#[cfg(feature = "session")]
pub mod object_stores;
mod path_tables;
mod reader;
mod tables;
mod text;
#[cfg(feature = "render")]
pub mod writers;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::SessionContext;

#[cfg(feature = "session")]
pub use self::files::home_directory::expand_home_directory;
#[cfg(feature = "session")]
pub use self::files::is_data_file;
#[cfg(feature = "session")]
pub use self::path_tables::PathTables;
pub use self::path_tables::enable_path_tables;
pub use self::reader::Reader;
use self::reader::named_options::NamedOptionPlanner;
use self::tables::table_cache::TableCache;
use crate::common::table_call_planner::TableCallPlanner;

/// Every function that [`register_readers`] adds.
pub static READERS: &[&Reader] = &[
    &formats::delimited::READ_CSV,
    &formats::delimited::READ_XLSX,
    &formats::json::READ_JSON,
    &formats::arff::READ_ARFF,
    &formats::baskets::READ_BASKETS,
    &formats::sequences::READ_SEQUENCES,
    &formats::graphs::READ_GRAPHS,
    &formats::lines::READ_LINES,
];

/// Adds the functions that read files, such as `read_csv` and `read_baskets`.
///
/// They let SQL open any file that the process may read, so they are not part of `register`.
pub fn register_readers(context: &SessionContext) -> Result<()> {
    for reader in READERS {
        context.register_udtf(reader.name, Arc::new(TableCache::new(reader)));
    }
    // Relation planners run in reverse order of registration, so option names are rewritten first.
    let names = READERS.iter().map(|reader| reader.name).collect();
    context.register_relation_planner(Arc::new(TableCallPlanner(names)))?;
    context.register_relation_planner(Arc::new(NamedOptionPlanner(READERS)))
}
