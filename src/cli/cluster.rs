//! `dfmine scheduler` and `dfmine executor`: Ballista's processes, with the library's codecs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use ballista_core::error::BallistaError;
use ballista_core::utils::default_session_builder;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionConfig;
use datafusion_mining_servers::{run_executor, run_scheduler};

use crate::cli::arguments::ResourceArguments;
use crate::cli::exit_reason::ExitReason;
use crate::cli::output::print_stderr;
use crate::cluster::{
    ExecutorProcessConfig, Scheduler, SchedulerConfig, executor_config, scheduler_config,
};
use crate::session::{STACK_BYTES, create_runtime_env_builder};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// How long the executors keep the result files of a client that has disconnected.
const RESULT_RETENTION_SECONDS: u64 = 3600;

#[derive(clap::Subcommand)]
pub enum ClusterCommand {
    /// Run the scheduler of a cluster
    Scheduler(SchedulerArguments),
    /// Run an executor, which runs the tasks of a cluster
    Executor(ExecutorArguments),
}

#[derive(clap::Args)]
pub struct SchedulerArguments {
    /// The port to listen on, or 0 for any free port
    #[arg(long, default_value_t = Scheduler::DEFAULT_PORT)]
    port: u16,

    /// The address to listen on. Any client can read every file that the executors can read
    #[arg(long, value_name = "IP", default_value_t = LOOPBACK)]
    bind: IpAddr,

    /// The host name that executors connect to [default: the address of --bind]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,

    /// The time without a heartbeat after which the scheduler removes an executor
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u64).range(2..=86_400))]
    executor_timeout: u64,
}

#[derive(clap::Args)]
pub struct ExecutorArguments {
    /// The scheduler to register with
    #[arg(long, value_name = "df://HOST:PORT", default_value = "df://127.0.0.1:50050")]
    scheduler: Scheduler,

    /// The address to listen on
    #[arg(long, value_name = "IP", default_value_t = LOOPBACK)]
    bind: IpAddr,

    /// The host name that other processes connect to [default: the address of --bind]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,

    /// Listen on this port and the next [default: any two free ports]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..65_535))]
    port: Option<u16>,

    #[command(flatten)]
    resources: ResourceArguments,
}

impl ClusterCommand {
    pub fn run_process(&self) -> Result<(), ExitReason> {
        env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("warn")).init();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        match self {
            Self::Scheduler(arguments) => runtime.block_on(arguments.run_scheduler()),
            Self::Executor(arguments) => runtime.block_on(arguments.run_executor()),
        }
    }
}

impl SchedulerArguments {
    async fn run_scheduler(&self) -> Result<(), ExitReason> {
        let host = resolve_external_host(self.bind, self.host.as_deref())?;
        let listener = bind_listener(self.bind, self.port)?;
        let address = Scheduler { host, port: listener.local_addr()?.port() };

        let runtime_env = create_runtime_env_builder().build_arc()?;
        let build_session = move |config| {
            let state = SessionStateBuilder::new_from_existing(default_session_builder(config)?);
            Ok(state.with_runtime_env(Arc::clone(&runtime_env)).build())
        };
        let config = SchedulerConfig {
            external_host: address.host.clone(),
            bind_host: self.bind.to_string(),
            bind_port: address.port,
            executor_timeout_seconds: self.executor_timeout,
            expire_dead_executor_interval_seconds: 1,
            no_executors_grace_period_seconds: 3 * self.executor_timeout,
            finished_job_data_clean_up_interval_seconds: RESULT_RETENTION_SECONDS,
            override_session_builder: Some(Arc::new(build_session)),
            ..SchedulerConfig::default()
        };
        let (config, cluster) = scheduler_config(config).await?;
        print_stderr(&format!("The scheduler listens at {address}"));
        Ok(run_scheduler(config, cluster, listener).await?)
    }
}

impl ExecutorArguments {
    async fn run_executor(&self) -> Result<(), ExitReason> {
        let host = resolve_external_host(self.bind, self.host.as_deref())?;
        self.scheduler.ping(&SessionConfig::new()).await?;

        // Ballista binds the ports itself, so these listeners only find two free port numbers.
        let flight_listener = bind_listener(self.bind, self.port.unwrap_or(0))?;
        let grpc_listener = bind_listener(self.bind, self.port.map_or(0, |port| port + 1))?;
        let flight_port = flight_listener.local_addr()?.port();
        let grpc_port = grpc_listener.local_addr()?.port();
        drop(flight_listener);
        drop(grpc_listener);

        let work_directory = tempfile::tempdir()?;
        let thread_count = self.resources.thread_count();
        let runtime_env =
            create_runtime_env_builder().with_temp_file_path(work_directory.path()).build_arc()?;
        let config = executor_config(ExecutorProcessConfig {
            bind_host: format_host(self.bind),
            external_host: Some(host),
            port: flight_port,
            grpc_port,
            scheduler_host: self.scheduler.host.clone(),
            scheduler_port: self.scheduler.port,
            vcores: thread_count,
            memory_pool_size: Some(self.resources.memory_limit() as u64),
            work_dir: Some(work_directory.path().to_string_lossy().into_owned()),
            executor_heartbeat_interval_seconds: 1,
            override_runtime_producer: Some(Arc::new(move |_| Ok(Arc::clone(&runtime_env)))),
            ..ExecutorProcessConfig::default()
        });
        let scheduler = &self.scheduler;
        print_stderr(&format!("The executor works for {scheduler} (threads: {thread_count})"));
        Ok(run_executor(config).await?)
    }
}

fn bind_listener(address: IpAddr, port: u16) -> Result<TcpListener, String> {
    let address = SocketAddr::new(address, port);
    TcpListener::bind(address).map_err(|cause| {
        format!("cannot listen on {address}: {cause}; choose another --port or --bind")
    })
}

/// Returns the host that other processes connect to: `--host`, or else the address of `--bind`.
fn resolve_external_host(bind_address: IpAddr, host: Option<&str>) -> Result<String, String> {
    match host {
        Some(host) => Ok(host.to_owned()),
        None if bind_address.is_unspecified() => Err(format!(
            "--bind {bind_address} requires --host, the name that other processes connect to"
        )),
        None => Ok(format_host(bind_address)),
    }
}

/// Formats `address` as the host in `host:port`, where an IPv6 address needs brackets.
fn format_host(address: IpAddr) -> String {
    if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
}

impl From<BallistaError> for ExitReason {
    fn from(error: BallistaError) -> Self {
        error.to_string().into()
    }
}
