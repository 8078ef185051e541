//! Runs the same SQL on a [Ballista](https://datafusion.apache.org/ballista/) cluster.
//!
//! A client calls [`connect`] on its session. The scheduler and the executors are Ballista's own,
//! started with a configuration from [`scheduler_config`] or [`executor_config`].
//!
//! The client creates the physical plan, because binding a call requires the client's catalog. The
//! client distributes each call over tasks and submits the plan. The scheduler optimizes the plan
//! and splits it into stages.

mod client_leaves;
mod cluster_exec;
mod codec;
mod distribution;
mod download;
mod job;
mod limits;
mod planner;
mod scalar_subqueries;
mod scheduler;
mod state;
mod task_error;
mod task_exec;
mod union_leaves;

use std::sync::Arc;
use std::time::Duration;

use ballista_core::ConfigProducer;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::SessionConfigExt;
use ballista_core::optimizer::with_ballista_optimizer_rules;
use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use ballista_core::utils::{default_config_producer, default_session_builder};
pub use ballista_executor::executor_process::ExecutorProcessConfig;
pub use ballista_scheduler::cluster::BallistaCluster;
pub use ballista_scheduler::config::SchedulerConfig;
use datafusion::common::{DataFusionError, Result, config_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
pub use scheduler::Scheduler;
use state::FailFastState;

use crate::common::mining_options::MiningOptions;
use crate::common::session_state::{set_optimizer_rules, set_query_planner};
use crate::functions::significance::adjust_p_value::create_window_udf;

type ExecutionPlanRef = Arc<dyn ExecutionPlan>;

/// The maximum size of a gRPC message. A plan embeds the rows of tables that only the client can
/// read.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// The timeout of connection attempts and keep-alive pings to a scheduler or an executor.
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(20);

/// Makes the session run its queries on the cluster of `scheduler`, and
/// [registers](fn@crate::register) the mining functions.
///
/// A host with its own operators must first add their codec to the session's configuration, with
/// Ballista's `with_ballista_physical_extension_codec`.
///
/// # Errors
///
/// Returns an error if the scheduler does not respond within 5 seconds.
pub async fn connect(ctx: &SessionContext, scheduler: Scheduler) -> Result<()> {
    crate::register(ctx)?;
    let config = with_keep_alive(ctx.copied_config().upgrade_for_ballista())
        .with_ballista_grpc_client_max_message_size(MAX_MESSAGE_BYTES)
        // UPSTREAM(ballista-core): its default rewrites a scalar subquery to a join, which
        // multiplies the result if the subquery has several rows.
        .set_bool("datafusion.optimizer.enable_physical_uncorrelated_scalar_subquery", true)
        // The stages of a mining plan are fixed before it is submitted.
        .with_ballista_adaptive_query_planner(false);
    scheduler.ping(&config).await?;
    let state = ctx.state_ref();
    let mut state = state.write();
    let planner =
        planner::ClusterPlanner { local_planner: Arc::clone(state.query_planner()), scheduler };
    let optimizer_rules = with_ballista_optimizer_rules(state.optimizers());
    *state.config_mut() = config;
    set_optimizer_rules(&mut state, optimizer_rules)?;
    set_query_planner(&mut state, Arc::new(planner))
}

/// Enables keep-alive on the client's gRPC connections.
// UPSTREAM(ballista-core): the download of a result has no timeout, so it would wait forever for
// an executor whose machine has stopped without closing its connections.
fn with_keep_alive(config: SessionConfig) -> SessionConfig {
    let host_override = config.ballista_override_create_grpc_client_endpoint();
    config.with_ballista_override_create_grpc_client_endpoint(Arc::new(move |endpoint| {
        let endpoint = endpoint
            .connect_timeout(KEEP_ALIVE_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE_TIMEOUT / 4)
            .keep_alive_timeout(KEEP_ALIVE_TIMEOUT);
        match &host_override {
            Some(host_override) => host_override.configure_endpoint(endpoint),
            None => Ok(endpoint),
        }
    }))
}

/// Adds the mining codecs and options to a scheduler's configuration. Also returns the cluster
/// state to start the scheduler with, which keeps results exact when an executor is lost.
///
/// # Errors
///
/// Fails if `config.scheduling_policy` is not `PushStaged`, Ballista's default.
pub async fn scheduler_config(
    mut config: SchedulerConfig,
) -> Result<(SchedulerConfig, BallistaCluster)> {
    if !matches!(config.scheduling_policy, TaskSchedulingPolicy::PushStaged) {
        return config_err!(
            "scheduling_policy is PullStaged, under which a lost executor can duplicate rows; \
             expected PushStaged"
        );
    }
    config.override_config_producer = Some(add_mining_options(config.override_config_producer));
    let host_builder =
        config.override_session_builder.unwrap_or_else(|| Arc::new(default_session_builder));
    config.override_session_builder = Some(Arc::new(move |config| {
        let mut state = SessionStateBuilder::new_from_existing(host_builder(config)?);
        state.window_functions().get_or_insert_default().push(Arc::new(create_window_udf()));
        let state = state.with_physical_optimizer_rule(Arc::new(limits::LimitTasks));
        Ok(state.with_physical_optimizer_rule(Arc::new(union_leaves::NormalizeUnionLeaves)).build())
    }));
    let cluster = BallistaCluster::new_from_config(&config).await;
    let cluster = cluster.map_err(|error| DataFusionError::External(error.into()))?;
    let no_executor_timeout = Duration::from_secs(config.no_executors_grace_period_seconds);
    let state = Arc::new(FailFastState::new(&cluster, no_executor_timeout));
    let cluster = BallistaCluster::new(Arc::clone(&state) as _, cluster.job_state());
    let physical_codec = add_mining_codec(config.override_physical_codec);
    let logical_codec = config.override_logical_codec;
    let logical_codec =
        logical_codec.unwrap_or_else(|| Arc::new(BallistaLogicalExtensionCodec::default()));
    let logical_codec =
        codec::create_logical_codec(logical_codec, Arc::clone(&physical_codec), Some(state));
    let config = SchedulerConfig {
        override_logical_codec: Some(logical_codec),
        override_physical_codec: Some(physical_codec),
        grpc_server_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
        grpc_server_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
        grpc_client_max_message_size: MAX_MESSAGE_BYTES as u32,
        ..config
    };
    Ok((config, cluster))
}

/// Adds the mining codecs and options to an executor's configuration.
pub fn executor_config(config: ExecutorProcessConfig) -> ExecutorProcessConfig {
    // UPSTREAM(ballista-executor): its default function registry lacks the list functions.
    let create_function_registry = || {
        let ctx = SessionContext::new();
        crate::common::to_timestamp::register_zoned_to_timestamp(&ctx);
        ctx.register_udwf(create_window_udf());
        Arc::new((&ctx.state()).into())
    };
    ExecutorProcessConfig {
        override_function_registry: config
            .override_function_registry
            .or_else(|| Some(create_function_registry())),
        override_physical_codec: Some(add_mining_codec(config.override_physical_codec)),
        override_config_producer: Some(add_mining_options(config.override_config_producer)),
        grpc_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
        grpc_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
        ..config
    }
}

fn add_mining_codec(
    host_codec: Option<Arc<dyn PhysicalExtensionCodec>>,
) -> Arc<dyn PhysicalExtensionCodec> {
    codec::create_physical_codec(
        host_codec.unwrap_or_else(|| Arc::new(BallistaPhysicalExtensionCodec::default())),
    )
}

/// Adds `MiningOptions` to the configurations from `host_producer`. Without that extension, a
/// client's `SET mining.…` has no effect.
fn add_mining_options(host_producer: Option<ConfigProducer>) -> ConfigProducer {
    let host_producer = host_producer.unwrap_or_else(|| Arc::new(default_config_producer));
    Arc::new(move || host_producer().with_option_extension(MiningOptions::default()))
}
