//! Resolves a path to files. The path names a file, a directory or a glob.
//!
//! `disk` and `store` list the candidates, and apply the same `selection` rules. Each result is a
//! `listed_file`, whose name determines its `file_type` and whose directories determine its
//! `partitions`.
//!
//! UPSTREAM(datafusion): `ListingTable` reads hidden files, skips subdirectories that are not Hive
//! partitions, and drops the files that lack a partition directory.

mod disk;
pub mod file_type;
pub mod home_directory;
pub mod listed_file;
pub mod partitions;
mod selection;
mod store;
mod table_formats;

use datafusion::catalog::Session;
use datafusion::common::{Result, plan_err};

use self::listed_file::ListedFile;
#[cfg(feature = "session")]
use self::selection::FileSelection;

/// Whether a table that is defined by a directory includes the file at `relative_path` below it.
#[cfg(feature = "session")]
pub fn is_data_file(relative_path: &str) -> bool {
    FileSelection::from_directory("").contains(relative_path)
}

/// Lists the files that `path` matches, sorted by name. Returns an error if no file matches.
pub fn list_files(path: &str, session: &dyn Session) -> Result<Vec<ListedFile>> {
    let files = match path.split_once("://") {
        Some(("file", path)) => disk::list_files(path)?,
        Some((scheme, rest)) => store::list_files(scheme, rest, session)?,
        None => disk::list_files(path)?,
    };
    if files.is_empty() {
        return plan_err!("no data file matches '{path}'");
    }
    Ok(files)
}
