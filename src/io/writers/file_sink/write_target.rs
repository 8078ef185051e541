//! The file or directory that a statement writes to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use object_store::ObjectStore;
use object_store::path::Path as ObjectPath;

use crate::io::expand_home_directory;

#[derive(Debug)]
pub struct WriteTarget {
    /// The path or URL as the user wrote it.
    pub name: String,
    pub is_directory: bool,
    pub(super) location: TargetLocation,
}

#[derive(Debug)]
pub(super) enum TargetLocation {
    Local(PathBuf),
    Remote { store: Arc<dyn ObjectStore>, key: ObjectPath },
}

impl WriteTarget {
    /// Parses `name` literally: `#`, `?`, `%` and `*` are ordinary characters. The target is a
    /// directory if `name` ends with a slash, is an existing directory, or is new and has no
    /// extension.
    pub fn parse(name: &str, runtime: &RuntimeEnv) -> Result<Self> {
        let path = name.strip_prefix("file://").unwrap_or(name);
        if path.is_empty() {
            return plan_err!("the target path is empty");
        }
        let location = match path.split_once("://") {
            Some((scheme, bucket_and_key)) => {
                let (bucket, key) = bucket_and_key.split_once('/').unwrap_or((bucket_and_key, ""));
                let store_url = ObjectStoreUrl::parse(format!("{scheme}://{bucket}"))?;
                let store = runtime.object_store(store_url)?;
                TargetLocation::Remote { store, key: ObjectPath::parse(key)? }
            }
            None => {
                TargetLocation::Local(std::path::absolute(expand_home_directory(Path::new(path)))?)
            }
        };
        let is_directory = name.ends_with(std::path::is_separator)
            || match &location {
                TargetLocation::Local(path) if path.exists() => path.is_dir(),
                TargetLocation::Local(path) => path.extension().is_none(),
                TargetLocation::Remote { key, .. } => key.extension().is_none(),
            };
        Ok(Self { name: name.to_owned(), is_directory, location })
    }
}
