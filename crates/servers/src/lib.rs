//! Starts Ballista's scheduler and executor for the `dfmine` program.
//!
//! This crate exists to shorten the release build. A crate at `opt-level` 2 or 3 compiles its own
//! copy of every generic or async function that it uses, which here is both gRPC servers. This
//! crate has a lower level in the root Cargo.toml, so it links to Ballista's compiled copies.

#![cfg(feature = "ballista")]

use std::net::TcpListener;
use std::pin::Pin;

use ballista_core::error::Result;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};

/// Runs a server until it stops. It must be polled in a tokio runtime.
pub type ServerFuture = Pin<Box<dyn Future<Output = Result<()>>>>;

/// Runs a scheduler that accepts its connections from `listener`.
pub fn run_scheduler(
    config: SchedulerConfig,
    cluster: BallistaCluster,
    listener: TcpListener,
) -> ServerFuture {
    Box::pin(async move {
        let scheduler =
            create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.into()).await?;
        listener.set_nonblocking(true)?;
        start_grpc_service_with_listener(listener.try_into()?, scheduler).await
    })
}

/// Runs an executor, which binds the ports in `config`.
pub fn run_executor(config: ExecutorProcessConfig) -> ServerFuture {
    Box::pin(start_executor_process(config.into()))
}
