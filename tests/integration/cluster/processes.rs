//! A scheduler and its executors, as processes on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use datafusion::prelude::SessionContext;
use datafusion_mining::cluster::connect;

use crate::common::files::list_file_sizes;
use crate::common::sql::create_session;
use crate::program::TestDirectory;

/// A running `dfmine`, which is killed when it is dropped.
pub struct DfmineProcess {
    child: Child,
    temp_directory: TestDirectory,
}

impl DfmineProcess {
    /// Starts `dfmine`, and returns it with the first line of its standard error.
    fn start(arguments: &[&str]) -> (Self, String) {
        let temp_directory = TestDirectory::new();
        let mut command = temp_directory.create_command();
        command
            .args(arguments)
            .env("TMPDIR", temp_directory.resolve_path(""))
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let mut first_line = String::new();
        stderr.read_line(&mut first_line).unwrap();
        // Drains the pipe, so that the process never blocks on it.
        std::thread::spawn(move || stderr.lines().count());
        (Self { child, temp_directory }, first_line)
    }

    pub fn list_file_sizes(&self) -> Vec<u64> {
        list_file_sizes(&self.temp_directory.resolve_path(""))
    }

    pub fn count_files(&self) -> usize {
        self.list_file_sizes().len()
    }

    pub fn send_signal(&self, signal_name: &str) {
        let command = format!("kill -s {signal_name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }
}

impl Drop for DfmineProcess {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

pub struct TestCluster {
    pub address: String,
    pub executors: Vec<DfmineProcess>,
    _scheduler: DfmineProcess,
}

impl TestCluster {
    /// Starts an executor for each of `thread_counts`.
    pub fn start<const N: usize>(
        thread_counts: [usize; N],
        memory_limit: &str,
        executor_timeout_seconds: u64,
    ) -> Self {
        let timeout = executor_timeout_seconds.to_string();
        let (_scheduler, first_line) =
            DfmineProcess::start(&["scheduler", "--port", "0", "--executor-timeout", &timeout]);
        let address = first_line.split_whitespace().last().unwrap().to_owned();
        assert!(
            address.starts_with("df://127.0.0.1:"),
            "expected a loopback scheduler address in {first_line:?}"
        );
        let start_executor = |thread_count: usize| {
            let threads = format!("--threads={thread_count}");
            let memory_limit = format!("--memory-limit={memory_limit}");
            let arguments = ["executor", "--scheduler", &address, &threads, &memory_limit];
            let (executor, _) = DfmineProcess::start(&arguments);
            executor
        };
        Self { executors: thread_counts.map(start_executor).into(), address, _scheduler }
    }

    pub fn start_default() -> Self {
        Self::start([1, 2], "1g", 120)
    }

    pub async fn create_session(&self, task_count: usize) -> SessionContext {
        let ctx = create_session(task_count, 1024);
        connect(&ctx, self.address.parse().unwrap()).await.unwrap();
        ctx
    }
}
