//! Maps file names to file types.

use std::path::Path;

use datafusion::common::{Result, plan_err};

use super::listed_file::ListedFile;

/// The format of a file, which selects the reader for a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileType {
    Parquet,
    Json,
    Arrow,
    Workbook,
    Arff,
    Baskets,
    Text,
}

/// The extensions of one file type.
struct FormatExtensions {
    format: FileType,
    /// The extensions of the files that are read when the path names their directory.
    in_directory: &'static [&'static str],
    /// The extensions that are read only if a path or a glob names the file, because non-data
    /// files, such as `README.txt`, also have these extensions.
    named_only: &'static [&'static str],
}

const EXTENSIONS: &[FormatExtensions] = &[
    FormatExtensions {
        format: FileType::Parquet,
        in_directory: &["parquet", "parq", "pq"],
        named_only: &[],
    },
    FormatExtensions {
        format: FileType::Json,
        in_directory: &["json", "jsonl", "ndjson"],
        named_only: &[],
    },
    FormatExtensions {
        format: FileType::Arrow,
        in_directory: &["arrow", "arrows", "feather", "ipc"],
        named_only: &[],
    },
    FormatExtensions {
        format: FileType::Workbook,
        in_directory: &["xlsx", "xlsm"],
        named_only: &[],
    },
    FormatExtensions { format: FileType::Arff, in_directory: &[], named_only: &["arff"] },
    FormatExtensions {
        format: FileType::Baskets,
        in_directory: &[],
        named_only: &["dat", "basket"],
    },
    FormatExtensions {
        format: FileType::Text,
        in_directory: &["csv", "tsv", "tab", "psv"],
        named_only: &["txt", ""],
    },
];

/// Table formats that no reader supports. A directory listing includes these files, so that they
/// cause an error instead of being skipped silently.
const UNSUPPORTED_TABLE_EXTENSIONS: &[&str] = &["orc", "avro"];
const UNSUPPORTED_WORKBOOK_EXTENSIONS: &[&str] = &["xls", "xlsb", "ods"];

const GZIP_EXTENSIONS: &[&str] = &["gz", "gzip"];
const OTHER_COMPRESSION_EXTENSIONS: &[&str] =
    &["zst", "zstd", "bz2", "xz", "lz4", "snappy", "deflate"];

impl FileType {
    /// Returns the type that the extension of `name` implies.
    pub fn from_name(name: &str) -> Option<Self> {
        let extension = &*get_extension(name);
        let is_match = |entry: &&FormatExtensions| {
            entry.in_directory.contains(&extension) || entry.named_only.contains(&extension)
        };
        EXTENSIONS.iter().find(is_match).map(|entry| entry.format)
    }

    /// Returns the common type of `files`, which must not be empty.
    pub fn from_files(files: &[ListedFile]) -> Result<Self> {
        // Hive and Trino write Parquet files without an extension.
        let has_no_extension = |file: &ListedFile| get_extension(&file.name).is_empty();
        let is_unnamed_parquet = match files.iter().find(|file| has_no_extension(file)) {
            Some(file) => file.starts_with(b"PAR1")?,
            None => false,
        };
        let get_format = |file: &ListedFile| match is_unnamed_parquet && has_no_extension(file) {
            true => Ok(Self::Parquet),
            false => Self::try_from_name(&file.name),
        };
        let format = get_format(&files[0])?;
        for file in files {
            if get_format(file).ok() != Some(format) {
                return plan_err!(
                    "{} and {} differ in format; select one format with a glob, as in *.csv",
                    files[0].name,
                    file.name
                );
            }
        }
        Ok(format)
    }

    /// As [`Self::from_name`], with an error for an unknown extension or an unsupported
    /// compression.
    fn try_from_name(name: &str) -> Result<Self> {
        let extension = get_extension(name);
        let outer_extension = get_last_extension(name);
        match Self::from_name(name) {
            // In `sales.parquet.zstd`, the suffix names the codec of the pages.
            Some(Self::Parquet) => Ok(Self::Parquet),
            _ if OTHER_COMPRESSION_EXTENSIONS.contains(&&*outer_extension) => plan_err!(
                "{name}: .{outer_extension} compression is not supported, only gzip; \
                 decompress the file first"
            ),
            Some(format) => Ok(format),
            None if UNSUPPORTED_WORKBOOK_EXTENSIONS.contains(&&*extension) => {
                plan_err!(
                    "{name}: .{extension} workbooks are not supported; save the workbook as .xlsx \
                     or .csv"
                )
            }
            None => plan_err!(
                "{name}: .{extension} is not a known format. If the file is delimited text, use \
                 read_csv('{name}'). For a log, use read_lines('{name}'). There are also \
                 read_json, read_arff, read_baskets, read_sequences and read_graphs for their \
                 formats. Convert any other format to Parquet or CSV first"
            ),
        }
    }
}

/// Whether the file `file_name` is read when the path names its directory.
pub fn is_data_file_name(file_name: &str) -> bool {
    let extension = &*get_extension(file_name);
    if extension.is_empty() {
        return is_part_file(file_name);
    }
    EXTENSIONS.iter().any(|entry| entry.in_directory.contains(&extension))
        || UNSUPPORTED_TABLE_EXTENSIONS.contains(&extension)
}

/// Whether `file_name` is the output of a Hadoop or Spark task, such as `000000_0` or `part-00000`.
fn is_part_file(file_name: &str) -> bool {
    let is_numbered = file_name.starts_with(|first: char| first.is_ascii_digit());
    file_name.starts_with("part-") || (is_numbered && file_name.contains('_'))
}

/// Returns the extension of `name` in lower case, ignoring a compression suffix such as `.gz`.
pub fn get_extension(name: &str) -> String {
    let last = get_last_extension(name);
    if GZIP_EXTENSIONS.contains(&&*last) || OTHER_COMPRESSION_EXTENSIONS.contains(&&*last) {
        return get_last_extension(Path::new(name).file_stem().unwrap_or_default());
    }
    last
}

fn get_last_extension(name: impl AsRef<Path>) -> String {
    name.as_ref().extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
