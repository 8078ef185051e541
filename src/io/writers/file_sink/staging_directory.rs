//! Replaces or extends the files of a directory, on disk or in an object store.
//!
//! New files get unique names, and the previous files are deleted only after all new ones have been
//! added. Only files with such names are ever deleted.

use std::path::{Path, PathBuf};
use std::{fs, io};

use datafusion::common::{Result, exec_err};
use futures::TryStreamExt;
use object_store::path::Path as ObjectPath;
use tempfile::TempDir;

use super::upload::{self, Upload};
use super::write_target::{TargetLocation, WriteTarget};
use crate::io::is_data_file;
use crate::io::writers::atomic_file::describe_write_error;
use crate::io::writers::temp_directories::{create_temp_directory, delay_exit};

const FILE_PREFIX: &str = "dfmine-";
const WRITE_ID_DIGITS: usize = 16;

/// Whether a write deletes or keeps the existing files of the target directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    /// `COPY` deletes the files of earlier writes.
    Replace,
    /// `INSERT` keeps all files.
    Append,
}

/// Stores the new files until `commit`. If it is dropped before that, the target is unchanged.
pub(super) struct StagingDirectory<'a> {
    target: &'a WriteTarget,
    pub mode: WriteMode,
    extension: String,
    /// A random number in the name of each new file.
    write_id: u64,
    temp_directory: TempDir,
    files: Vec<StagedFile>,
}

struct StagedFile {
    temp_path: PathBuf,
    /// Relative to the target, with `/` between components.
    relative_path: String,
}

impl<'a> StagingDirectory<'a> {
    /// Creates the temporary directory for `target`. Returns an error, before any row is written,
    /// if `target` cannot be replaced.
    pub async fn create(
        target: &'a WriteTarget,
        mode: WriteMode,
        extension: String,
    ) -> Result<Self> {
        let temp_directory = match &target.location {
            TargetLocation::Local(path) => {
                // A rename requires both paths to be on one file system.
                let parent = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path);
                create_temp_directory(parent).map_err(|cause| describe_write_error(path, &cause))?
            }
            TargetLocation::Remote { .. } => create_temp_directory(&std::env::temp_dir())?,
        };
        let write_id = fastrand::u64(..);
        let staging = Self { target, mode, extension, write_id, temp_directory, files: Vec::new() };
        staging.list_stale_files().await?;
        Ok(staging)
    }

    /// Returns the temporary path of a new file. `subdirectory` is empty or ends with `/`.
    pub fn add_file(&mut self, subdirectory: &str) -> PathBuf {
        let Self { write_id, extension, .. } = &*self;
        let index = self.files.len();
        let temp_path = self.temp_directory.path().join(format!("{index}.tmp"));
        let relative_path =
            format!("{subdirectory}{FILE_PREFIX}{write_id:0WRITE_ID_DIGITS$x}-{index}.{extension}");
        self.files.push(StagedFile { temp_path: temp_path.clone(), relative_path });
        temp_path
    }

    /// Moves or uploads the new files to the target, then deletes the stale ones.
    pub async fn commit(self) -> Result<()> {
        let stale_files = self.list_stale_files().await?;
        match &self.target.location {
            TargetLocation::Local(root) => self
                .commit_local(root, &stale_files)
                .map_err(|cause| describe_write_error(root, &cause).into()),
            TargetLocation::Remote { store, key } => {
                let get_key = |path: &str| ObjectPath::parse(format!("{key}/{path}"));
                let uploads = self.files.into_iter().map(|file| {
                    Ok(Upload { key: get_key(&file.relative_path)?, temp_path: file.temp_path })
                });
                let uploads = uploads.collect::<Result<_>>()?;
                let stale_keys = stale_files.iter().map(|path| get_key(path));
                let stale_keys = stale_keys.collect::<Result<_, _>>()?;
                upload::replace_objects(store.clone(), uploads, stale_keys).await
            }
        }
    }

    /// Renames the new files into `root`, and the stale files out of it. If a rename fails, the
    /// completed ones are reverted.
    fn commit_local(&self, root: &Path, stale_files: &[String]) -> io::Result<()> {
        let additions = self.files.iter().map(|file| Rename {
            source: file.temp_path.clone(),
            destination: root.join(&file.relative_path),
        });
        let removals = stale_files.iter().enumerate().map(|(index, path)| Rename {
            source: root.join(path),
            destination: self.temp_directory.path().join(format!("{index}.stale")),
        });
        let renames: Vec<_> = additions.chain(removals).collect();
        let _exit_guard = delay_exit();
        for (index, rename) in renames.iter().enumerate() {
            if let Err(error) = move_file(&rename.source, &rename.destination, root) {
                for completed in renames[..index].iter().rev() {
                    move_file(&completed.destination, &completed.source, root)?;
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Returns the relative paths of the files that the commit deletes.
    async fn list_stale_files(&self) -> Result<Vec<String>> {
        let mut stale_files = Vec::new();
        let mut visit_file = |path: String| {
            if is_output_file(&path) {
                stale_files.push(path);
            } else if is_data_file(&path) {
                return exec_err!(
                    "cannot replace the directory '{}': it contains '{path}', which would be read \
                     together with the new files, and COPY deletes only its own files \
                     ({FILE_PREFIX}*). Write to a new directory, or to a file name",
                    self.target.name
                );
            }
            Ok(())
        };
        match &self.target.location {
            _ if self.mode == WriteMode::Append => {}
            TargetLocation::Local(root) if !root.exists() => {}
            TargetLocation::Local(root) => visit_local_files(root, "", &mut visit_file)?,
            TargetLocation::Remote { store, key } => {
                let mut objects = store.list(Some(key));
                while let Some(object) = objects.try_next().await? {
                    let path = &object.location.as_ref()[key.as_ref().len()..];
                    if !path.is_empty() {
                        visit_file(path.trim_start_matches('/').to_owned())?;
                    }
                }
            }
        }
        Ok(stale_files)
    }
}

struct Rename {
    source: PathBuf,
    destination: PathBuf,
}

/// Renames a file. Also creates the parents of `destination`, and removes the partition directories
/// below `root` that the rename leaves empty.
fn move_file(source: &Path, destination: &Path, root: &Path) -> io::Result<()> {
    destination.parent().map(fs::create_dir_all).transpose()?;
    fs::rename(source, destination)?;
    for directory in source.ancestors().skip(1).take_while(|&directory| directory != root) {
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        if !is_partition_directory(&name) || fs::remove_dir(directory).is_err() {
            break;
        }
    }
    Ok(())
}

/// Calls `visit_file` with the relative path of each file in `root/subdirectory` and below.
fn visit_local_files(
    root: &Path,
    subdirectory: &str,
    visit_file: &mut impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let directory = root.join(subdirectory);
    for entry in
        fs::read_dir(&directory).map_err(|cause| describe_write_error(&directory, &cause))?
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = format!("{subdirectory}{name}");
        if name.starts_with('.') && !is_partition_directory(&name) {
            continue;
        } else if entry.file_type()?.is_dir() {
            visit_local_files(root, &format!("{path}/"), visit_file)?;
        } else if entry.path().is_dir() {
            return exec_err!(
                "cannot replace the directory '{}': '{path}' is a symbolic link to another \
                 directory. Write to a new directory, or to a file name",
                root.display()
            );
        } else {
            visit_file(path)?;
        }
    }
    Ok(())
}

/// Whether a write to the same directory could have created the file at `relative_path`.
fn is_output_file(relative_path: &str) -> bool {
    let mut components = relative_path.rsplit('/');
    let suffix = components.next().and_then(|name| name.strip_prefix(FILE_PREFIX));
    let has_write_id = suffix.and_then(|suffix| suffix.split_once('-')).is_some_and(|(id, _)| {
        id.len() == WRITE_ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit())
    });
    has_write_id && components.all(is_partition_directory)
}

fn is_partition_directory(name: &str) -> bool {
    name.contains('=')
}
