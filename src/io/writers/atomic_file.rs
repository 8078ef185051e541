//! A temporary file that replaces its target only when it is complete.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::temp_directories::{create_temp_directory, delay_exit};

/// A temporary file that atomically replaces its target. `COPY` writes its output this way.
///
/// If it is dropped before `replace_target` or `append_to_target`, the target is unchanged.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let target = directory.path().join("rules.csv");
/// let file = datafusion_mining::session::AtomicFile::new(&target)?;
/// std::fs::write(file.temp_path(), "antecedent,consequent\n")?;
/// assert!(!target.exists());
/// file.replace_target()?;
/// assert!(target.exists());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    temp_directory: TempDir,
    target: PathBuf,
    /// Whether the target is a device or a pipe, which can be written to but must not be replaced.
    is_special: bool,
}

impl AtomicFile {
    /// Creates a temporary directory on the file system of `target`.
    ///
    /// # Errors
    ///
    /// Fails if `target` is a directory or read-only, or if its parent cannot be written.
    pub fn new(target: &Path) -> io::Result<Self> {
        Self::create_in_temp_directory(target).map_err(|cause| describe_write_error(target, &cause))
    }

    fn create_in_temp_directory(target: &Path) -> io::Result<Self> {
        let is_special = match fs::metadata(target) {
            Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(metadata) if metadata.permissions().readonly() => {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            // `/dev/stdout` may resolve to a regular file, which the shell has opened.
            metadata => metadata.is_ok_and(|metadata| {
                !metadata.is_file()
                    || target.starts_with("/dev/fd")
                    || target.parent() == Some(Path::new("/dev"))
            }),
        };
        // For a symbolic link, the file that it points to is replaced.
        let resolved_target = fs::canonicalize(target).ok().filter(|_| !is_special);
        let target = resolved_target.map_or_else(|| std::path::absolute(target), Ok)?;
        // A rename requires both paths to be on one file system.
        let parent =
            target.parent().filter(|_| !is_special).map_or_else(std::env::temp_dir, Path::to_owned);
        Ok(Self { temp_directory: create_temp_directory(&parent)?, target, is_special })
    }

    /// The path at which the caller creates the new content.
    pub fn temp_path(&self) -> PathBuf {
        self.temp_directory.path().join("output.tmp")
    }

    /// Renames the temporary file to the target, whose permissions it keeps. A device or a pipe
    /// receives a copy of the content instead.
    ///
    /// # Errors
    ///
    /// Fails if there is no file at [`temp_path`](Self::temp_path), or if the rename fails.
    pub fn replace_target(self) -> io::Result<()> {
        if self.is_special {
            return self.append_to_target();
        }
        if let Ok(metadata) = fs::metadata(&self.target) {
            fs::set_permissions(self.temp_path(), metadata.permissions())?;
        }
        fs::rename(self.temp_path(), &self.target)
    }

    /// Appends the content of the temporary file to the target.
    ///
    /// # Errors
    ///
    /// Fails if the copy fails. A regular file is then truncated to its previous size.
    pub fn append_to_target(self) -> io::Result<()> {
        // A write to a pipe can block forever, so it must not delay the exit.
        let _exit_guard = (!self.is_special).then(delay_exit);
        let mut target = OpenOptions::new().create(true).append(true).open(&self.target)?;
        let previous_size = target.metadata()?.len();
        let result = io::copy(&mut File::open(self.temp_path())?, &mut target);
        if result.is_err() && !self.is_special {
            target.set_len(previous_size)?;
        }
        result.map(drop)
    }
}

/// Returns an error that names `target`, and not the temporary path that `cause` may contain.
pub(super) fn describe_write_error(target: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot write {}: {}", target.display(), cause.kind()))
}
