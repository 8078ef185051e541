//! Lists objects in a store such as S3. A key is taken literally: it is not percent-decoded.

use std::future;
use std::path::Path;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::path::Path as ObjectKey;
use datafusion::object_store::{self, ObjectMeta, ObjectStoreExt};
use futures::{StreamExt, TryStreamExt};

use super::listed_file::{Bucket, ListedFile};
use super::selection::{FileSelection, WILDCARDS};
use super::table_formats::reject_table_formats;
use crate::common::blocking::block_on;

/// Lists the objects that `path`, the part of the URL after `scheme://`, matches. As on disk, an
/// existing object or directory takes precedence over a glob with the same text.
pub fn list_files(scheme: &str, path: &str, session: &dyn Session) -> Result<Vec<ListedFile>> {
    let (bucket_name, key) = path.split_once('/').unwrap_or((path, ""));
    let url = ObjectStoreUrl::parse(format!("{scheme}://{bucket_name}"))?;
    let bucket = Bucket { store: session.runtime_env().object_store(&url)?, url };
    if let Some(object) = block_on(find_object(&bucket, key))? {
        return Ok(vec![ListedFile::from_object(&bucket, object)]);
    }
    let mut selection = FileSelection::from_directory(key);
    let mut objects = block_on(list_objects(&bucket, key))?;
    if objects.is_empty() && key.contains(WILDCARDS) {
        selection = FileSelection::from_glob(key)?;
        objects = block_on(list_objects(&bucket, &selection.root))?;
    }
    let files: Vec<_> = objects
        .iter()
        .filter(|object| selection.contains(object.location.as_ref()))
        .filter_map(|object| {
            let file = ListedFile::from_object(&bucket, object.clone());
            selection.annotate_file(object.location.as_ref(), file)
        })
        .collect();
    let root = Path::new(&selection.root);
    reject_table_formats(root, &files, |directory, infix| {
        let prefix = format!("{}/", directory.to_string_lossy().replace('\\', "/"));
        if directory.starts_with(root) {
            has_listed_object(&objects, &prefix, infix)
        } else {
            // The credentials may not permit listing above `root`, so an error counts as no match.
            block_on(has_object(&bucket, &prefix, infix)).unwrap_or(false)
        }
    })?;
    Ok(files)
}

async fn find_object(bucket: &Bucket, key: &str) -> Result<Option<ObjectMeta>> {
    if key.is_empty() || key.ends_with('/') {
        return Ok(None);
    }
    match bucket.store.head(&ObjectKey::parse(key)?).await {
        Ok(object) => Ok(Some(object)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        // Some stores reject a wildcard as an invalid key.
        Err(_) if key.contains('*') => Ok(None),
        Err(cause) => Err(cause.into()),
    }
}

/// Returns the objects below `directory`, sorted by key.
async fn list_objects(bucket: &Bucket, directory: &str) -> Result<Vec<ObjectMeta>> {
    let prefix = ObjectKey::parse(directory)?;
    let mut objects: Vec<_> = bucket.store.list(Some(&prefix)).try_collect().await?;
    objects.sort_by(|left, right| left.location.as_ref().cmp(right.location.as_ref()));
    Ok(objects)
}

fn has_listed_object(sorted_objects: &[ObjectMeta], prefix: &str, infix: &str) -> bool {
    let start = sorted_objects.partition_point(|object| object.location.as_ref() < prefix);
    let keys = sorted_objects[start..].iter().map(|object| object.location.as_ref());
    keys.map_while(|key| key.strip_prefix(prefix)).any(|name| name.contains(infix))
}

async fn has_object(bucket: &Bucket, prefix: &str, infix: &str) -> Result<bool> {
    let objects = bucket.store.list(Some(&ObjectKey::parse(prefix)?));
    let mut matches =
        objects.try_filter(|object| future::ready(object.location.as_ref().contains(infix)));
    Ok(matches.next().await.transpose()?.is_some())
}
