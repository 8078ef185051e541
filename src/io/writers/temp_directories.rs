//! Tracks the temporary directories of the process, so that they can be removed at exit.
//! Destructors are not enough, because the threads of a cancelled or failed query may still be
//! running.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::{fs, io, mem};

use datafusion::execution::DiskManager;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use tempfile::TempDir;

const MAX_REMOVAL_ATTEMPTS: usize = 10;

/// Entries are never removed: a writer that outlives its statement can create its directory again.
static TEMP_DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Commits share this lock, and the exit takes it exclusively.
static EXIT_LOCK: RwLock<()> = RwLock::new(());

/// Creates a hidden directory in `parent` that only its owner can read. It is removed on drop or by
/// `remove_temp_directories_before_exit`, whichever comes first.
pub(super) fn create_temp_directory(parent: &Path) -> io::Result<TempDir> {
    let mut directories = lock_ignoring_poison(&TEMP_DIRECTORIES);
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let directory = builder.prefix(".dfmine-").tempdir_in(parent)?;
    directories.push(directory.path().to_owned());
    Ok(directory)
}

/// Delays the exit while the guard lives, so that a commit or its rollback runs to the end.
pub(super) fn delay_exit() -> RwLockReadGuard<'static, ()> {
    EXIT_LOCK.read().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for running commits, then removes the temporary directories and the spill files.
/// The caller must exit next: the locks are never released, so no commit can start afterwards.
pub fn remove_temp_directories_before_exit(disk_manager: &DiskManager) {
    mem::forget(EXIT_LOCK.write());
    let directories = lock_ignoring_poison(&TEMP_DIRECTORIES);
    for directory in directories.iter().chain(&disk_manager.temp_dir_paths()) {
        // A removal fails if a running thread adds a file at the same time.
        for _ in 0..MAX_REMOVAL_ATTEMPTS {
            if fs::remove_dir_all(directory).is_ok() || !directory.exists() {
                break;
            }
        }
    }
    mem::forget(directories);
}
