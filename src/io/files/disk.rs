//! Lists files on the local file system.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use datafusion::common::{Result, plan_datafusion_err, plan_err};

use super::home_directory::expand_home_directory;
use super::listed_file::ListedFile;
use super::partitions::is_partition_directory;
use super::selection::{FileSelection, MATCH_OPTIONS, WILDCARDS};
use super::table_formats::reject_table_formats;

/// Lists the files that `path` matches. An existing file or directory takes precedence over a glob.
pub fn list_files(path: &str) -> Result<Vec<ListedFile>> {
    let path = expand_home_directory(Path::new(path)).to_string_lossy().into_owned();
    let mut paths = Vec::new();
    let selection = match fs::metadata(&path) {
        Ok(metadata) if metadata.is_dir() => {
            let selection = FileSelection::from_directory(&path);
            walk_directory(Path::new(&path), &selection, &mut paths)?;
            selection
        }
        Ok(_) => return Ok(vec![ListedFile::from_path(Path::new(&path))?]),
        Err(_) if path.contains(WILDCARDS) => {
            let selection = FileSelection::from_glob(&path)?;
            expand_glob(&path, &selection, &mut paths)?;
            selection
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            return plan_err!(
                "there is no file '{path}' (the current directory is {})",
                env::current_dir()?.display()
            );
        }
        Err(cause) => return plan_err!("{path}: {cause}"),
    };
    let files = select_files(&paths, &selection)?;
    if !files.is_empty() {
        let root = fs::canonicalize(Path::new(".").join(&selection.root))?;
        reject_table_formats(&root, &files, has_file)?;
    }
    Ok(files)
}

fn expand_glob(pattern: &str, selection: &FileSelection, paths: &mut Vec<PathBuf>) -> Result<()> {
    let matches = glob::glob_with(pattern, MATCH_OPTIONS)
        .map_err(|cause| plan_datafusion_err!("{pattern}: {cause}"))?;
    for path in matches {
        let path = path.map_err(|cause| plan_datafusion_err!("{pattern}: {cause}"))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !path.is_dir() {
            paths.push(path);
        } else if selection.is_visible(&name) && selection.expands_directory(&name) {
            walk_directory(&path, selection, paths)?;
        }
    }
    Ok(())
}

fn walk_directory(
    directory: &Path,
    selection: &FileSelection,
    paths: &mut Vec<PathBuf>,
) -> Result<()> {
    let entries = fs::read_dir(directory)
        .map_err(|cause| plan_datafusion_err!("{}: {cause}", directory.display()))?;
    for entry in entries {
        let entry = entry?;
        let path = entry.path();
        if !path.is_dir() {
            paths.push(path);
        } else if selection.is_visible(&entry.file_name().to_string_lossy()) {
            walk_directory(&path, selection, paths)?;
        }
    }
    Ok(())
}

/// Keeps one path to each file in each partition, so that a symbolic link does not repeat rows.
fn select_files(paths: &[PathBuf], selection: &FileSelection) -> Result<Vec<ListedFile>> {
    let mut names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    names.retain(|name| selection.contains(name));
    names.sort();
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for name in names {
        let file = ListedFile::from_path(Path::new(&*name))?;
        let Some(file) = selection.annotate_file(&name, file) else { continue };
        let mut partitions = file.subdirectories.clone();
        partitions.retain(|name| is_partition_directory(name));
        if seen.insert((fs::canonicalize(&*name)?, partitions)) {
            files.push(file);
        }
    }
    Ok(files)
}

fn has_file(directory: &Path, infix: &str) -> bool {
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().contains(infix))
}
