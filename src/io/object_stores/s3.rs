//! Opens `s3://` URLs with the settings in the `AWS_*` environment variables.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::runtime::JoinSet;
use datafusion::common::{Result, plan_err};
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use tokio::runtime::Handle;
use url::Url;

use super::versioned_store::VersionedStore;
use crate::common::blocking::get_io_runtime;

/// An object store registry that creates the store of a bucket when a query first uses it.
#[derive(Debug, Default)]
pub struct S3StoreRegistry(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for S3StoreRegistry {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        self.0.get_store(url).or_else(|_| {
            if url.scheme() != "s3" {
                return plan_err!(
                    "{url}: only local paths and s3:// can be read; download the file first"
                );
            }
            let store: Arc<dyn ObjectStore> = Arc::new(VersionedStore(create_store(url)?));
            self.0.register_store(url, store.clone());
            Ok(store)
        })
    }
}

/// Creates the store for the bucket of `url`. Access keys are always set, because the builder would
/// otherwise request credentials from the instance metadata service.
fn create_store(url: &Url) -> Result<AmazonS3> {
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(url.host_str().unwrap_or_default())
        .with_http_connector(IoRuntimeConnector(get_io_runtime()?.clone()))
        .with_retry(RetryConfig { max_retries: 3, ..RetryConfig::default() });
    let get_setting = |key| builder.get_config_value(&key).unwrap_or_default();
    let endpoints = [Key::Endpoint, Key::S3Endpoint].map(get_setting);
    let is_plain_http = endpoints.iter().any(|endpoint| endpoint.starts_with("http://"));
    if get_setting(Key::SkipSignature) == "true" {
        builder = builder.with_access_key_id("unused").with_secret_access_key("unused");
    } else if [Key::AccessKeyId, Key::SecretAccessKey].map(get_setting).contains(&String::new()) {
        return plan_err!(
            "S3 is not configured: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             AWS_SKIP_SIGNATURE=true for a public bucket, and AWS_REGION or AWS_ENDPOINT_URL"
        );
    }
    Ok(builder.with_allow_http(is_plain_http).build()?)
}

/// Opens connections on the I/O runtime. A pooled connection fails when the runtime that opened it
/// is dropped, and hangs while that runtime is blocked; a query's runtime can do both.
// UPSTREAM(object_store): `SpawnedReqwestConnector` does the same, but reads each response body
// into an unbounded channel, so a slow consumer would hold a whole object in memory.
#[derive(Debug)]
struct IoRuntimeConnector(Handle);

impl HttpConnector for IoRuntimeConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(IoRuntimeService { client, runtime: self.0.clone() }))
    }
}

#[derive(Debug)]
struct IoRuntimeService {
    client: HttpClient,
    runtime: Handle,
}

#[async_trait]
impl HttpService for IoRuntimeService {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = self.client.clone();
        // Dropping the set aborts the request.
        let mut task = JoinSet::new();
        task.spawn_on(async move { client.execute(request).await }, &self.runtime);
        match task.join_next().await {
            Some(Ok(response)) => response,
            _ => Err(HttpError::new(
                HttpErrorKind::Interrupted,
                std::io::Error::other("the HTTP request task was aborted"),
            )),
        }
    }
}
