//! Compresses file content and inspects temporary directories.

use std::fs::{self, DirEntry};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

pub fn compress_gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Counts the files under `directory`, recursively.
pub fn count_files(directory: &Path) -> usize {
    list_file_sizes(directory).len()
}

/// Returns the size of each file under `directory`, recursively. Skips entries that are deleted
/// concurrently.
pub fn list_file_sizes(directory: &Path) -> Vec<u64> {
    let list_entry_sizes = |entry: DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => list_file_sizes(&entry.path()),
        Ok(metadata) => vec![metadata.len()],
        Err(_) => Vec::new(),
    };
    fs::read_dir(directory).into_iter().flatten().flatten().flat_map(list_entry_sizes).collect()
}
