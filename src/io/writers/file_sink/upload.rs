//! Uploads complete files to an object store, and rolls back a failed or cancelled upload.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as ObjectPath;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt};
use tokio::sync::watch;

use crate::common::blocking::get_io_runtime;
use crate::io::writers::temp_directories::delay_exit;

const MIN_PART_BYTES: u64 = 8 << 20;
/// S3's limit on the number of parts in a multipart upload.
const MAX_PART_COUNT: u64 = 10_000;
const MAX_CONCURRENT_REQUESTS: usize = 4;
/// The maximum duration of a rollback after cancellation.
const ROLLBACK_TIMEOUT: Duration = Duration::from_secs(10);

/// A complete local file, and the key of the object that it becomes.
pub(super) struct Upload {
    pub temp_path: PathBuf,
    pub key: ObjectPath,
}

/// Uploads one object. It needs no rollback, because the store replaces an object atomically.
pub(super) async fn replace_object(store: Arc<dyn ObjectStore>, upload: Upload) -> Result<()> {
    run_uploader(store, async move |uploader| {
        uploader.upload_file(&upload, MAX_CONCURRENT_REQUESTS).await
    })
    .await
}

/// Adds `uploads`, whose keys must be new, and then deletes `stale_keys`. If an upload fails, the
/// new objects are deleted instead.
pub(super) async fn replace_objects(
    store: Arc<dyn ObjectStore>,
    uploads: Vec<Upload>,
    stale_keys: Vec<ObjectPath>,
) -> Result<()> {
    run_uploader(store, async move |uploader| {
        if let Err(error) = uploader.upload_files(&uploads).await {
            // Return the upload error and ignore a rollback error, which most likely has the same
            // cause.
            let _ =
                uploader.delete_objects(uploads.into_iter().map(|file| file.key).collect()).await;
            return Err(error);
        }
        uploader.delete_objects(stale_keys).await.map_err(|cause| {
            exec_datafusion_err!(
                "the new objects are written, but the previous ones could not be deleted; run the \
                 statement again when they can be deleted: {cause}"
            )
        })
    })
    .await
}

/// Runs `task` on a blocking thread. Dropping the returned future only signals cancellation, so the
/// task can still send the requests of its rollback.
async fn run_uploader(
    store: Arc<dyn ObjectStore>,
    task: impl AsyncFnOnce(&Uploader) -> Result<()> + Send + 'static,
) -> Result<()> {
    let (_cancel_on_drop, cancellation) = watch::channel(());
    let uploader = Uploader { store, cancellation };
    let thread = tokio::task::spawn_blocking(move || {
        let _exit_guard = delay_exit();
        let timeout = async {
            uploader.wait_until_cancelled().await;
            tokio::time::sleep(ROLLBACK_TIMEOUT).await;
        };
        get_io_runtime()?.block_on(async {
            tokio::select! {
                result = task(&uploader) => result,
                () = timeout => exec_err!(
                    "the rollback of the upload timed out after {ROLLBACK_TIMEOUT:?}"
                ),
            }
        })
    });
    thread.await.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))?
}

struct Uploader {
    store: Arc<dyn ObjectStore>,
    /// Closed when the statement is cancelled.
    cancellation: watch::Receiver<()>,
}

impl Uploader {
    /// Uploads `uploads` in concurrent groups. After an error, the current group is still awaited,
    /// because a dropped request could create its object after the rollback.
    async fn upload_files(&self, uploads: &[Upload]) -> Result<()> {
        let part_concurrency = (MAX_CONCURRENT_REQUESTS / uploads.len().max(1)).max(1);
        for group in uploads.chunks(MAX_CONCURRENT_REQUESTS) {
            let requests = group.iter().map(|upload| self.upload_file(upload, part_concurrency));
            futures::future::join_all(requests).await.into_iter().collect::<Result<()>>()?;
        }
        self.check_cancelled()
    }

    async fn upload_file(&self, upload: &Upload, part_concurrency: usize) -> Result<()> {
        self.check_cancelled()?;
        let file = File::open(&upload.temp_path)?;
        if file.metadata()?.len() <= MIN_PART_BYTES {
            self.store.put(&upload.key, fs::read(&upload.temp_path)?.into()).await?;
            return Ok(());
        }
        let mut multipart = self.store.put_multipart(&upload.key).await?;
        let result = async {
            tokio::select! {
                result = upload_parts(&file, multipart.as_mut(), part_concurrency) => result?,
                () = self.wait_until_cancelled() => {}
            }
            self.check_cancelled()?;
            multipart.complete().await?;
            Ok(())
        }
        .await;
        if result.is_err() {
            // The store keeps the parts of an upload until it is aborted.
            let _ = multipart.abort().await;
        }
        result
    }

    async fn delete_objects(&self, keys: Vec<ObjectPath>) -> object_store::Result<()> {
        let results = self.store.delete_stream(stream::iter(keys).map(Ok).boxed());
        results.collect::<Vec<_>>().await.into_iter().try_for_each(|result| result.map(drop))
    }

    fn check_cancelled(&self) -> Result<()> {
        self.cancellation.has_changed().map(drop).map_err(|_| exec_datafusion_err!("interrupted"))
    }

    async fn wait_until_cancelled(&self) {
        let _ = self.cancellation.clone().changed().await;
    }
}

/// Uploads `file` in parts of equal size, with at most `concurrency` concurrent requests.
async fn upload_parts(
    file: &File,
    multipart: &mut dyn MultipartUpload,
    concurrency: usize,
) -> Result<()> {
    let file_size = file.metadata()?.len();
    let part_size = file_size.div_ceil(MAX_PART_COUNT).max(MIN_PART_BYTES);
    let requests = stream::iter(0..file_size.div_ceil(part_size)).map(|_| {
        let mut part = Vec::with_capacity(part_size as usize);
        file.take(part_size).read_to_end(&mut part)?;
        let request = multipart.put_part(part.into());
        Ok::<_, DataFusionError>(async { Ok(request.await?) })
    });
    requests.try_buffer_unordered(concurrency).try_collect().await
}
