//! Expands `~` in paths.

use std::env;
use std::path::{Path, PathBuf, is_separator};

/// Replaces a leading `~` component of `path` with the user's home directory, and keeps a trailing
/// slash.
///
/// Returns `path` unchanged if it has no such component, or if the home directory is unknown.
pub fn expand_home_directory(path: &Path) -> PathBuf {
    let Some(home_directory) = env::home_dir().filter(|_| path.starts_with("~")) else {
        return path.to_owned();
    };
    home_directory.join(path.to_string_lossy()[1..].trim_start_matches(is_separator))
}
