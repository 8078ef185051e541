//! The scheduler's cluster state, wrapped to fail the mining jobs that lose an executor.
//!
//! UPSTREAM(ballista-scheduler): Ballista repairs a job that lost an executor by running some of
//! its tasks again, and that repair is unsound in three ways.
//!
//! - A stage that is rolled back has already published the outputs of its finished tasks. They
//!   stay registered, so its consumer reads those rows twice.
//! - The cores of the tasks that a rollback cancels are never released, so the job, and every
//!   later one, can wait forever.
//! - A re-executed task may produce rows (`random()`, `LIMIT`) that differ from the rows that other
//!   consumers have already read.
//!
//! Every task passes through [`ClusterState::bind_schedulable_tasks`] before it is launched. In
//! that method, [`FailFastState`] fails each mining job that Ballista has begun to repair, so no
//! result contains the output of a repair. The client then resubmits the job.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::{ExecutorHeartbeat, job_status, task_status};
use ballista_core::serde::scheduler::{ExecutorData, ExecutorMetadata};
use ballista_scheduler::cluster::{
    BallistaCluster, BoundTask, ClusterState, ClusterStateEventStream, ExecutorSlot, JobState,
};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::execution_graph::ExecutionGraphBox;
use ballista_scheduler::state::execution_stage::{ExecutionStage, TaskInfo};
use ballista_scheduler::state::task_manager::JobInfoCache;
use datafusion::common::exec_err;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// The error of a job that the client should submit again.
pub const EXECUTOR_LOST: &str = "an executor was lost";

/// The table name in the logical plan of a mining job. `FailFastState` does not fail other jobs.
pub const PLAN_TABLE_NAME: &str = "mining_plan";

/// Wraps Ballista's [`ClusterState`].
pub struct FailFastState {
    inner: Arc<dyn ClusterState>,
    job_state: Arc<dyn JobState>,
    /// For each executor, the number of cores that `inner` counts as in use.
    bound_core_counts: Mutex<HashMap<String, u32>>,
    has_lost_executor: AtomicBool,
    /// How long a new job waits for an executor after the last one was lost.
    no_executor_timeout: Duration,
}

impl FailFastState {
    pub fn new(cluster: &BallistaCluster, no_executor_timeout: Duration) -> Self {
        Self {
            inner: cluster.cluster_state(),
            job_state: cluster.job_state(),
            bound_core_counts: Mutex::default(),
            has_lost_executor: AtomicBool::new(false),
            no_executor_timeout,
        }
    }

    /// Returns the total core count of all executors, or 0 if no executor has registered yet.
    ///
    /// Ballista fails the running jobs when the last executor is lost, but a job submitted later
    /// would wait indefinitely. This function returns an error after `no_executor_timeout` instead.
    pub async fn wait_for_cores(&self) -> datafusion::common::Result<usize> {
        let deadline = Instant::now() + self.no_executor_timeout;
        loop {
            let executors = self.inner.registered_executor_metadata().await;
            if !executors.is_empty() || !self.has_lost_executor.load(Relaxed) {
                return Ok(executors
                    .iter()
                    .map(|executor| executor.specification.vcores as usize)
                    .sum());
            }
            if Instant::now() >= deadline {
                let seconds = self.no_executor_timeout.as_secs();
                return exec_err!("all executors were lost, and none joined in {seconds} seconds");
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    async fn fail_repaired_jobs(&self, jobs: &HashMap<JobId, JobInfoCache>) -> Result<()> {
        for (job_id, job) in jobs {
            let mut graph = job.execution_graph.write().await;
            if is_running_mining_job(&graph) && graph.stages().values().any(is_under_repair) {
                graph.fail_job(EXECUTOR_LOST.to_owned());
                // This notifies the client, whose cancellation then stops the remaining tasks.
                self.job_state.save_job(job_id, &graph).await?;
            }
        }
        Ok(())
    }
}

fn is_running_mining_job(graph: &ExecutionGraphBox) -> bool {
    matches!(graph.status().status, Some(job_status::Status::Running(_)))
        && graph.logical_plan().is_some_and(|plan| plan.contains(PLAN_TABLE_NAME))
}

/// Whether `stage` was rolled back or has a task whose output was lost. A retry after an I/O error
/// is not a repair, because the failed task published no output.
fn is_under_repair(stage: &ExecutionStage) -> bool {
    let is_lost = |task: &TaskInfo| {
        matches!(&task.task_status, task_status::Status::Failed(failure)
            if matches!(failure.failed_reason, Some(FailedReason::ResultLost(_))))
    };
    let attempt_number = match stage {
        ExecutionStage::UnResolved(stage) => stage.stage_attempt_num,
        ExecutionStage::Resolved(stage) => stage.stage_attempt_num,
        ExecutionStage::Running(stage) => stage.stage_attempt_num,
        ExecutionStage::Successful(stage) => stage.stage_attempt_num,
        ExecutionStage::Failed(stage) => stage.stage_attempt_num,
    };
    attempt_number > 0 || stage.task_infos().unwrap_or_default().iter().any(is_lost)
}

/// Returns, for each executor, the number of cores that the running tasks of `jobs` use.
async fn count_busy_cores(jobs: &HashMap<JobId, JobInfoCache>) -> HashMap<String, u32> {
    let mut core_counts = HashMap::new();
    for job in jobs.values() {
        let graph = job.execution_graph.read().await;
        for task in graph.running_tasks() {
            *core_counts.entry(task.executor_id).or_default() +=
                graph.task_vcores(task.stage_id, task.task_id).unwrap_or(0);
        }
    }
    core_counts
}

#[async_trait]
impl ClusterState for FailFastState {
    async fn bind_schedulable_tasks(
        &self,
        distribution: TaskDistributionPolicy,
        active_jobs: Arc<HashMap<JobId, JobInfoCache>>,
        executors: Option<HashSet<String>>,
    ) -> Result<Vec<BoundTask>> {
        self.fail_repaired_jobs(&active_jobs).await?;

        let mut bound_core_counts = self.bound_core_counts.lock().await;
        let busy_core_counts = count_busy_cores(&active_jobs).await;
        let mut released = Vec::new();
        for (executor_id, bound_count) in bound_core_counts.iter_mut() {
            let busy_count = busy_core_counts.get(executor_id).copied().unwrap_or(0);
            let released_count = bound_count.saturating_sub(busy_count);
            *bound_count -= released_count;
            released.push((executor_id.clone(), released_count));
        }
        self.inner.unbind_tasks(released).await?;

        let tasks = self.inner.bind_schedulable_tasks(distribution, active_jobs, executors).await?;
        for (executor_id, task) in &tasks {
            *bound_core_counts.entry(executor_id.clone()).or_default() += task.vcores_consumed;
        }
        Ok(tasks)
    }

    /// Does nothing: `bind_schedulable_tasks` releases every core that no running task uses.
    async fn unbind_tasks(&self, _: Vec<ExecutorSlot>) -> Result<()> {
        Ok(())
    }

    async fn remove_executor(&self, executor_id: &str) -> Result<()> {
        self.has_lost_executor.store(true, Relaxed);
        let mut bound_core_counts = self.bound_core_counts.lock().await;
        bound_core_counts.remove(executor_id);
        self.inner.remove_executor(executor_id).await
    }

    async fn init(&self) -> Result<()> {
        self.inner.init().await
    }

    async fn register_executor(
        &self,
        metadata: ExecutorMetadata,
        data: ExecutorData,
    ) -> Result<()> {
        self.inner.register_executor(metadata, data).await
    }

    async fn save_executor_metadata(&self, metadata: ExecutorMetadata) -> Result<()> {
        self.inner.save_executor_metadata(metadata).await
    }

    async fn get_executor_metadata(&self, executor_id: &str) -> Result<ExecutorMetadata> {
        self.inner.get_executor_metadata(executor_id).await
    }

    async fn registered_executor_metadata(&self) -> Vec<ExecutorMetadata> {
        self.inner.registered_executor_metadata().await
    }

    async fn save_executor_heartbeat(&self, heartbeat: ExecutorHeartbeat) -> Result<()> {
        self.inner.save_executor_heartbeat(heartbeat).await
    }

    fn executor_heartbeats(&self) -> HashMap<String, ExecutorHeartbeat> {
        self.inner.executor_heartbeats()
    }

    fn get_executor_heartbeat(&self, executor_id: &str) -> Option<ExecutorHeartbeat> {
        self.inner.get_executor_heartbeat(executor_id)
    }

    async fn cluster_state_events(&self) -> Result<ClusterStateEventStream> {
        self.inner.cluster_state_events().await
    }
}

impl fmt::Debug for FailFastState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("FailFastState").finish_non_exhaustive()
    }
}
