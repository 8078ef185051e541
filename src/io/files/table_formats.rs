//! Rejects Delta Lake, Hudi and Iceberg tables. Their transaction log determines which Parquet
//! files are current, and their directories also contain replaced and deleted rows.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use datafusion::common::{Result, plan_err};

use super::file_type::FileType;
use super::listed_file::ListedFile;
use super::partitions::is_partition_directory;

/// A table format, and the files by which it is recognized.
struct TableFormat {
    name: &'static str,
    /// The subdirectory of the table that contains the log.
    log_directory: &'static str,
    /// A substring of the name of at least one file in `log_directory`.
    log_file_infix: &'static str,
}

const TABLE_FORMATS: [TableFormat; 3] = [
    TableFormat { name: "Delta Lake", log_directory: "_delta_log", log_file_infix: "" },
    TableFormat { name: "Hudi", log_directory: ".hoodie", log_file_infix: "" },
    TableFormat { name: "Iceberg", log_directory: "metadata", log_file_infix: ".metadata.json" },
];

/// Returns an error if a Parquet file among `files`, which are below `root`, belongs to one of
/// `TABLE_FORMATS`. `has_file(directory, infix)` returns whether `directory` contains a file with
/// `infix` in its name.
pub fn reject_table_formats(
    root: &Path,
    files: &[ListedFile],
    has_file: impl Fn(&Path, &str) -> bool,
) -> Result<()> {
    for directory in collect_table_directories(root, files) {
        for TableFormat { name, log_directory, log_file_infix } in TABLE_FORMATS {
            if has_file(&directory.join(log_directory), log_file_infix) {
                return plan_err!(
                    "{} is a table in {name} format (it has {log_directory}/), which is not \
                     supported: its files may include deleted and replaced rows. Export the table \
                     to plain Parquet files first",
                    directory.display()
                );
            }
        }
    }
    Ok(())
}

/// Returns the directories that could be the root of a table in one of `TABLE_FORMATS`.
fn collect_table_directories(root: &Path, files: &[ListedFile]) -> BTreeSet<PathBuf> {
    let get_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_string();
    let mut directories = BTreeSet::new();
    for file in
        files.iter().filter(|file| FileType::from_name(&file.name) == Some(FileType::Parquet))
    {
        let directory = root.join(file.subdirectories.join("/"));
        for ancestor in directory.ancestors() {
            let name = get_name(ancestor);
            if is_partition_directory(&name) {
                continue;
            }
            directories.insert(ancestor.to_owned());
            // Above `root`, only partitions and Iceberg's `data` are known to be inside a table.
            if root.starts_with(ancestor) && name != "data" {
                break;
            }
        }
    }
    directories
}
