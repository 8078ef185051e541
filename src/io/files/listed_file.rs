//! Identifies and opens a file on disk or in an object store.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::path::Path as ObjectKey;
use datafusion::object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use futures::TryStreamExt;

use crate::common::blocking::block_on;

/// One version of one file. Two values are equal only if the file's content is unchanged.
#[derive(Clone, Debug)]
pub struct ListedFile {
    /// The path or URL, in the form that SQL accepts.
    pub name: String,
    pub size: u64,
    /// The names of the directories between the root of the table and the file.
    pub subdirectories: Vec<String>,
    version: FileVersion,
    source: FileSource,
}

/// The metadata that changes when the content of a file changes.
#[derive(Clone, Debug, Default, PartialEq)]
struct FileVersion {
    modified: Option<SystemTime>,
    /// Distinguishes versions that have the same size and modification time.
    e_tag: Option<String>,
}

/// The kind of storage from which a file is read.
#[derive(Clone, Debug)]
enum FileSource {
    Disk,
    Pipe,
    Store { bucket: Bucket, key: ObjectKey },
}

/// An object store, and the URL under which it is registered in the session.
#[derive(Clone, Debug)]
pub struct Bucket {
    pub url: ObjectStoreUrl,
    pub store: Arc<dyn ObjectStore>,
}

impl PartialEq for ListedFile {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.size == other.size && self.version == other.version
    }
}

impl ListedFile {
    /// Reads the metadata of a local file or pipe.
    pub fn from_path(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy().into_owned();
        let metadata =
            fs::metadata(path).map_err(|cause| plan_datafusion_err!("{name}: {cause}"))?;
        // Standard input can be read only once, so its version must never change.
        let version = if !metadata.is_file() && path.starts_with("/dev") {
            FileVersion::default()
        } else {
            FileVersion { modified: metadata.modified().ok(), e_tag: compute_e_tag(&metadata) }
        };
        let source = if metadata.is_file() { FileSource::Disk } else { FileSource::Pipe };
        let size = if metadata.is_file() { metadata.len() } else { 0 };
        Ok(Self { name, size, subdirectories: Vec::new(), version, source })
    }

    pub fn from_object(bucket: &Bucket, object: ObjectMeta) -> Self {
        Self {
            name: format!("{}{}", bucket.url, object.location),
            size: object.size,
            subdirectories: Vec::new(),
            version: FileVersion {
                modified: Some(object.last_modified.into()),
                e_tag: object.e_tag,
            },
            source: FileSource::Store { bucket: bucket.clone(), key: object.location },
        }
    }

    /// Whether this is a regular local file, which can be reopened by its name.
    pub fn is_on_disk(&self) -> bool {
        matches!(self.source, FileSource::Disk)
    }

    pub fn store_url(&self) -> ObjectStoreUrl {
        match &self.source {
            FileSource::Store { bucket, .. } => bucket.url.clone(),
            _ => ObjectStoreUrl::local_filesystem(),
        }
    }

    /// Returns the metadata that DataFusion's file scans require, or an error for a pipe.
    pub fn to_object_meta(&self) -> Result<ObjectMeta> {
        let location = match &self.source {
            FileSource::Store { key, .. } => key.clone(),
            FileSource::Disk => ObjectKey::from_filesystem_path(&self.name)?,
            FileSource::Pipe => {
                return plan_err!(
                    "{}: this format cannot be read from a pipe; expected a regular file",
                    self.name
                );
            }
        };
        // UPSTREAM(datafusion): the cache of Parquet footers compares only the size and the
        // modification time, which S3 rounds to seconds. The ETag's hash supplies the fraction.
        let mut hasher = DefaultHasher::new();
        self.version.e_tag.hash(&mut hasher);
        let modified = self.version.modified.unwrap_or(SystemTime::UNIX_EPOCH)
            + Duration::from_nanos(hasher.finish() % 1_000_000_000);
        Ok(ObjectMeta {
            location,
            last_modified: modified.into(),
            size: self.size,
            e_tag: None,
            version: None,
        })
    }

    /// Whether the content starts with `magic`. Always false for a pipe, which cannot be read
    /// twice.
    pub fn starts_with(&self, magic: &[u8]) -> Result<bool> {
        let length = magic.len() as u64;
        if self.size < length {
            return Ok(false);
        }
        if let FileSource::Store { bucket, key } = &self.source {
            return block_on(async { Ok(bucket.store.get_range(key, 0..length).await? == magic) });
        }
        let mut prefix = vec![0; magic.len()];
        self.open_local_file()?.read_exact(&mut prefix)?;
        Ok(prefix == magic)
    }

    /// Returns the content as a seekable file. A pipe or an object is copied to a temporary file.
    pub fn to_file(&self) -> Result<File> {
        if self.is_on_disk() {
            return self.open_local_file();
        }
        let mut copy = tempfile::tempfile()?;
        match &self.source {
            FileSource::Store { bucket, key } => block_on(async {
                let mut parts = bucket.store.get(key).await?.into_stream();
                while let Some(part) = parts.try_next().await? {
                    copy.write_all(&part)?;
                }
                Ok(())
            })?,
            _ => drop(io::copy(&mut self.open_local_file()?, &mut copy)?),
        }
        copy.rewind()?;
        Ok(copy)
    }

    fn open_local_file(&self) -> Result<File> {
        File::open(&self.name).map_err(|cause| plan_datafusion_err!("{}: {cause}", self.name))
    }
}

/// Derives an ETag from the inode and its change time, which differ even if a copy preserves the
/// modification time.
#[cfg(unix)]
fn compute_e_tag(metadata: &Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    Some(format!("{}-{}-{}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

#[cfg(not(unix))]
fn compute_e_tag(_: &Metadata) -> Option<String> {
    None
}
