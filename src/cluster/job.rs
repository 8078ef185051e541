//! Runs a job from the client. Ballista's client submits it and downloads its result; this module
//! restarts it after the loss of an executor, and cancels it when its stream is dropped.
//!
//! UPSTREAM(ballista-core): a job keeps running after its client drops the result stream.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use ballista_core::execution_plans::DistributedQueryExec;
use ballista_core::serde::protobuf::job_status::Status;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion_proto::protobuf::LogicalPlanNode;
use futures::{Stream, StreamExt};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::time::{sleep, timeout};

use super::ExecutionPlanRef;
use super::download::{DownloadError, download_result};
use super::scheduler::{REQUEST_TIMEOUT, Request, Scheduler};
use super::state::EXECUTOR_LOST;
use super::task_error::decode_task_error;

/// How long `JobHandle::drop` blocks until the cancellation request is sent, because the process
/// may exit immediately afterwards.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);

/// The maximum number of submissions of a job. One lost executor can fail two attempts, because the
/// scheduler may assign the retry to that executor before removing it.
const MAX_ATTEMPTS: usize = 8;

pub type QueryExec = DistributedQueryExec<LogicalPlanNode>;

/// One submission of a job. It cannot be reused, because `query` keeps the first job id.
pub struct Attempt {
    pub query: Arc<QueryExec>,
    /// The plan to execute: `query`, or the `EXPLAIN ANALYZE` operator that wraps `query`.
    pub plan: ExecutionPlanRef,
}

pub struct Job {
    pub scheduler: Scheduler,
    pub context: Arc<TaskContext>,
    pub create_attempt: Box<dyn Fn() -> Attempt + Send>,
}

enum AttemptOutcome {
    Downloaded(SendableRecordBatchStream),
    ExecutorLost,
    /// The job succeeded, but an executor did not deliver its part of the result.
    ResultUnreachable(DataFusionError),
    /// The job's stream was dropped.
    Abandoned,
}

type BatchSender = Sender<Result<RecordBatch>>;

impl Job {
    /// Starts the job and returns its result stream. The job runs on a dedicated thread, so that it
    /// can be cancelled after the caller's runtime has shut down.
    pub fn start(self) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let (sender, batches) = channel(2);
        let (exit_sender, thread_exit) = mpsc::channel::<()>();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name("mining-job".into()).spawn(move || {
            runtime.block_on(async {
                if let Err(error) = self.send_result(&sender).await {
                    sender.send(Err(error)).await.ok();
                }
            });
            drop(exit_sender);
        })?;
        let receive_batch = |mut handle: JobHandle| async {
            handle.batches.recv().await.map(|batch| (batch, handle))
        };
        Ok(futures::stream::unfold(JobHandle { batches, thread_exit }, receive_batch))
    }

    async fn send_result(&self, sender: &BatchSender) -> Result<()> {
        let mut last_download_error = None;
        for _ in 0..MAX_ATTEMPTS {
            match self.run_attempt(sender).await? {
                AttemptOutcome::Downloaded(mut batches) => {
                    while let Some(batch) = batches.next().await
                        && sender.send(Ok(batch?)).await.is_ok()
                    {}
                    return Ok(());
                }
                AttemptOutcome::Abandoned => return Ok(()),
                AttemptOutcome::ExecutorLost => {}
                // A repeated error means that the executor is running but the client cannot reach
                // it.
                AttemptOutcome::ResultUnreachable(error) => {
                    let message = error.to_string();
                    if last_download_error.as_ref() == Some(&message) {
                        return exec_err!("cannot download the result from an executor: {message}");
                    }
                    last_download_error = Some(message);
                }
            }
        }
        exec_err!(
            "an executor of {} was lost in each of {MAX_ATTEMPTS} attempts to run the query; \
             check the logs and the memory limits of the executors",
            self.scheduler
        )
    }

    async fn run_attempt(&self, sender: &BatchSender) -> Result<AttemptOutcome> {
        let Attempt { query, plan } = (self.create_attempt)();
        let mut batches = plan.execute(0, Arc::clone(&self.context))?;
        let downloaded = tokio::select! {
            result = download_result(&mut batches, &self.context) => Some(result),
            () = sender.closed() => None,
        };
        let outcome = match downloaded {
            Some(Ok(result)) => Ok(AttemptOutcome::Downloaded(result)),
            Some(Err(DownloadError::Local(error))) => Err(error),
            Some(Err(DownloadError::Remote(error))) => self.classify_error(error, &query).await,
            None => {
                timeout(REQUEST_TIMEOUT, wait_for_job_id(&query, &mut batches)).await.ok();
                Ok(AttemptOutcome::Abandoned)
            }
        };
        if let Some(job_id) = query.job_id().map(String::from) {
            let request = match outcome {
                Ok(AttemptOutcome::Downloaded(_)) => Request::Clean(job_id),
                _ => Request::Cancel(job_id),
            };
            // A failure is ignored, because the scheduler also removes job files periodically.
            self.scheduler.send_request(request, self.context.session_config()).await.ok();
        }
        outcome
    }

    /// Returns the outcome of a failed attempt if a retry can succeed, and otherwise an error.
    async fn classify_error(
        &self,
        error: DataFusionError,
        query: &QueryExec,
    ) -> Result<AttemptOutcome> {
        let request = Request::GetStatus(query.job_id().map(String::from).unwrap_or_default());
        let job = self.scheduler.send_request(request, self.context.session_config()).await?;
        match job.and_then(|job| job.status) {
            Some(Status::Failed(job)) if is_executor_loss(&job.error) => {
                Ok(AttemptOutcome::ExecutorLost)
            }
            Some(Status::Successful(_)) => Ok(AttemptOutcome::ResultUnreachable(error)),
            _ => Err(decode_task_error(error)),
        }
    }
}

/// Whether `job_error` reports a lost executor, in which case the job can be retried.
// UPSTREAM(ballista-core): a connection that breaks before the first message of a shuffle file is
// reported as an ordinary task error, which has only the transport's text to identify it.
fn is_executor_loss(job_error: &str) -> bool {
    job_error == EXECUTOR_LOST
        || (job_error.contains("IpcError") && job_error.contains("h2 protocol error"))
}

/// Polls `batches` until `query` has a job id, which arrives with the first job status.
async fn wait_for_job_id(query: &QueryExec, batches: &mut SendableRecordBatchStream) {
    while query.job_id().is_none() {
        tokio::select! {
            _ = batches.next() => break,
            () = sleep(Duration::from_millis(5)) => {}
        }
    }
}

/// The receiver of a job's result. Dropping the handle cancels the job.
struct JobHandle {
    batches: Receiver<Result<RecordBatch>>,
    thread_exit: mpsc::Receiver<()>,
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.batches.close();
        self.thread_exit.recv_timeout(CANCEL_TIMEOUT).ok();
    }
}
