//! Makes a replaced object visible to caches that ignore its ETag.
// UPSTREAM(datafusion-execution): the caches of Parquet metadata and of statistics compare only
// size and modification time, and S3 reports that time in whole seconds.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use async_trait::async_trait;
use chrono::Timelike;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

/// Reports a hash of each object's ETag as the nanoseconds of its modification time. Serialized
/// plans include that time, so a new ETag also invalidates the caches of a cluster's executors.
#[derive(Debug)]
pub struct VersionedStore<S>(pub S);

fn encode_version(mut object: ObjectMeta) -> ObjectMeta {
    if let Some(e_tag) = &object.e_tag {
        let mut hasher = DefaultHasher::new();
        e_tag.trim_matches('"').hash(&mut hasher);
        let nanoseconds = (hasher.finish() % NANOSECONDS_PER_SECOND) as u32;
        let time = object.last_modified;
        object.last_modified = time.with_nanosecond(nanoseconds).unwrap_or(time);
    }
    object
}

impl<S: fmt::Display> fmt::Display for VersionedStore<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[async_trait]
impl<S: ObjectStore> ObjectStore for VersionedStore<S> {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let result = self.0.get_opts(location, options).await?;
        Ok(GetResult { meta: encode_version(result.meta), ..result })
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix).map_ok(encode_version).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let result = self.0.list_with_delimiter(prefix).await?;
        Ok(ListResult {
            objects: result.objects.into_iter().map(encode_version).collect(),
            ..result
        })
    }

    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.0.put_opts(location, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(location, options).await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(locations)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}
