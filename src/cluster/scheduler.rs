//! The address of a scheduler, and the requests that a client sends to it directly.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, GetJobStatusParams, JobStatus,
};
use ballista_core::utils::{GrpcClientConfig, create_grpc_client_endpoint};
use datafusion::common::{DataFusionError, Result, config_datafusion_err, exec_datafusion_err};
use datafusion::prelude::SessionConfig;
use tokio::time::timeout;
use url::Url;

/// The timeout of a [`Request`].
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The address of a scheduler, parsed from `df://HOST:PORT`.
#[derive(Clone, Debug)]
pub struct Scheduler {
    /// A host name or an IP address.
    pub host: String,
    /// The port on which the scheduler accepts jobs and executor registrations.
    pub port: u16,
}

impl Scheduler {
    /// Ballista's default port.
    pub const DEFAULT_PORT: u16 = 50050;
}

impl FromStr for Scheduler {
    type Err = DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "df");
        let parsed = url.and_then(|url| {
            let port = url.port().unwrap_or(Self::DEFAULT_PORT);
            Some(Self { host: url.host_str()?.to_owned(), port })
        });
        parsed.ok_or_else(|| {
            config_datafusion_err!(
                "expected a scheduler address of the form df://HOST:PORT, got {text}"
            )
        })
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "df://{}:{}", self.host, self.port)
    }
}

/// A request about the job with the given id.
pub(super) enum Request {
    GetStatus(String),
    /// Stops the job's tasks, and removes its files from the executors.
    Cancel(String),
    /// Removes the result of a finished job from the executors.
    Clean(String),
}

impl Scheduler {
    pub(super) fn to_http_url(&self) -> String {
        format!("http://{}:{}", self.host, self.port)
    }

    /// Checks that the scheduler is reachable.
    ///
    /// # Errors
    ///
    /// Returns an error if the connection fails or the scheduler does not respond within 5 seconds.
    pub async fn ping(&self, config: &SessionConfig) -> Result<()> {
        self.send_request(Request::GetStatus(String::new()), config).await.map(drop)
    }

    /// Sends `request`. Returns `Some` only for a [`Request::GetStatus`] of an existing job.
    pub(super) async fn send_request(
        &self,
        request: Request,
        config: &SessionConfig,
    ) -> Result<Option<JobStatus>> {
        let response = async {
            let grpc_config = GrpcClientConfig::from(&config.ballista_config());
            let mut endpoint = create_grpc_client_endpoint(self.to_http_url(), Some(&grpc_config))?;
            if let Some(custom) = config.ballista_override_create_grpc_client_endpoint() {
                endpoint = custom.configure_endpoint(endpoint)?;
            }
            let headers = config.ballista_grpc_interceptor().as_ref().clone();
            let mut client =
                SchedulerGrpcClient::with_interceptor(endpoint.connect().await?, headers)
                    .max_decoding_message_size(super::MAX_MESSAGE_BYTES);
            Ok::<_, Box<dyn Error + Send + Sync>>(match request {
                Request::GetStatus(job_id) => {
                    client.get_job_status(GetJobStatusParams { job_id }).await?.into_inner().status
                }
                Request::Cancel(job_id) => {
                    client.cancel_job(CancelJobParams { job_id }).await?;
                    None
                }
                Request::Clean(job_id) => {
                    let all_stages = CleanJobDataParams { job_id, ..Default::default() };
                    client.clean_job_data(all_stages).await?;
                    None
                }
            })
        };
        let cause = match timeout(REQUEST_TIMEOUT, response).await {
            Ok(Ok(status)) => return Ok(status),
            Ok(Err(error)) => {
                let causes = std::iter::successors(error.source(), |&cause| cause.source());
                causes.last().map_or_else(|| error.to_string(), ToString::to_string)
            }
            Err(_) => format!("no response in {} seconds", REQUEST_TIMEOUT.as_secs()),
        };
        Err(exec_datafusion_err!("cannot reach a scheduler at {self}: {cause}"))
    }
}
