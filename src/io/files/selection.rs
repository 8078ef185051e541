//! The rules by which a directory or a glob selects files, on disk and in object stores alike.

use std::path::is_separator;

use datafusion::common::{Result, plan_datafusion_err};
use glob::{MatchOptions, Pattern};

use super::file_type::{get_extension, is_data_file_name};
use super::listed_file::ListedFile;
use super::partitions::is_partition_directory;

pub const WILDCARDS: [char; 3] = ['*', '?', '['];
pub const MATCH_OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// The files that a directory or a glob selects.
pub struct FileSelection {
    /// The directory, or the part of the glob before the first component with a wildcard.
    pub root: String,
    /// The whole glob, normalized. `None` for a directory.
    glob: Option<Pattern>,
    /// The components of the glob that explicitly name hidden files, such as `_*.csv`.
    hidden_patterns: Vec<Pattern>,
    /// Whether the glob ends with a slash, and so matches only directories.
    matches_only_directories: bool,
}

impl FileSelection {
    /// Selects the data files at any depth below `directory`.
    pub fn from_directory(directory: &str) -> Self {
        Self {
            root: directory.to_owned(),
            glob: None,
            hidden_patterns: Vec::new(),
            matches_only_directories: false,
        }
    }

    /// Selects the files that match `glob`. Returns an error if its syntax is invalid.
    pub fn from_glob(glob: &str) -> Result<Self> {
        let parse_pattern = |pattern: &str| {
            Pattern::new(pattern).map_err(|cause| plan_datafusion_err!("{glob}: {cause}"))
        };
        let literal_prefix = glob.split(WILDCARDS).next().unwrap_or_default();
        let root = literal_prefix.trim_end_matches(|character| !is_separator(character));
        let components = split_path(&glob[root.len()..]);
        let hidden_components = components.iter().copied().filter(|name| is_hidden(name));
        Ok(Self {
            root: root.to_owned(),
            glob: Some(parse_pattern(&components.join("/"))?),
            hidden_patterns: hidden_components.map(parse_pattern).collect::<Result<_>>()?,
            matches_only_directories: glob.ends_with(is_separator),
        })
    }

    /// Whether the file at `path`, which is below the root, belongs to the table.
    pub fn contains(&self, path: &str) -> bool {
        let components = self.strip_root(path);
        let Some((file_name, directories)) = components.split_last() else { return false };
        if !components.iter().all(|name| self.is_visible(name)) {
            return false;
        }
        let Some(glob) = &self.glob else { return is_data_file_name(file_name) };
        let is_match = |depth| glob.matches_with(&components[..depth].join("/"), MATCH_OPTIONS);
        let is_in_matched_directory = || {
            let mut directories = directories.iter().zip(1..);
            directories.any(|(name, depth)| self.expands_directory(name) && is_match(depth))
        };
        (!self.matches_only_directories && is_match(components.len()))
            || (is_data_file_name(file_name) && is_in_matched_directory())
    }

    /// Whether a directory that the glob matches contributes its files: `year=2024` and
    /// `sales.parquet` do, while `archive` does not.
    pub fn expands_directory(&self, name: &str) -> bool {
        self.matches_only_directories || is_partition_directory(name) || is_data_file_name(name)
    }

    /// Whether the path component `name` is not hidden, or is named explicitly by the glob.
    pub fn is_visible(&self, name: &str) -> bool {
        !is_hidden(name) || self.hidden_patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// Sets the `subdirectories` of `file`, whose path or key is `path`. Returns `None` for a
    /// marker file, which is empty and has no extension.
    pub fn annotate_file(&self, path: &str, mut file: ListedFile) -> Option<ListedFile> {
        let mut components = self.strip_root(path);
        components.pop();
        file.subdirectories = components.into_iter().map(String::from).collect();
        (file.size > 0 || !get_extension(path).is_empty()).then_some(file)
    }

    fn strip_root<'a>(&self, path: &'a str) -> Vec<&'a str> {
        split_path(path).into_iter().skip(split_path(&self.root).len()).collect()
    }
}

/// Hadoop hides names that start with `_` or `.`, and Excel's lock files start with `~`.
fn is_hidden(name: &str) -> bool {
    let is_partition = name.starts_with('_') && is_partition_directory(name);
    name.starts_with(['.', '_', '~']) && !is_partition
}

fn split_path(path: &str) -> Vec<&str> {
    path.split(is_separator).filter(|name| !["", "."].contains(name)).collect()
}
