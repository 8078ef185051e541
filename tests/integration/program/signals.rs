//! Ctrl-C and SIGTERM leave no temporary files.

use std::process::{Child, Command, Stdio};

use super::TestDirectory;
use crate::common::files::count_files;
use crate::common::wait_until;

/// Sends the signal `name` to `child`, and checks that it exits with the status for that signal.
pub fn stop_with_signal(mut child: Child, name: &str) {
    Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(if name == "INT" { 130 } else { 143 }));
}

fn spawn_program(directory: &TestDirectory, sql: &str) -> Child {
    std::fs::create_dir_all(directory.resolve_path("tmp")).unwrap();
    let mut command = directory.create_command();
    command.args(["--memory-limit", "8m", "-c", sql]).env("TMPDIR", directory.resolve_path("tmp"));
    command.stderr(Stdio::null()).spawn().unwrap()
}

#[tokio::test]
async fn signal_removes_spill_files_and_temporary_output() {
    let rows = "SELECT value / 5, value % 40 FROM range(2000000000)";
    let query = format!("FROM frequent_itemsets(({rows}), min_support => 0.01)");
    for signal in ["INT", "TERM"] {
        let directory = TestDirectory::new();
        let format_copy = |query: &str| format!("COPY ({query}) TO 'd/' STORED AS JSON");
        directory.query_csv(&format_copy("SELECT 1 AS a"));
        let old_files = directory.list_entries("d");
        let child = spawn_program(&directory, &format_copy(&query));
        wait_until(|| count_files(&directory.resolve_path("tmp")) > 0).await;
        stop_with_signal(child, signal);
        assert!(directory.list_entries("tmp").is_empty());
        assert_eq!(directory.list_entries("d"), old_files);
    }
}

#[tokio::test]
async fn signal_removes_the_temporary_output_of_a_blocked_statement() {
    let directory = TestDirectory::new();
    Command::new("mkfifo").arg(directory.resolve_path("pipe")).status().unwrap();
    let child = spawn_program(&directory, "COPY (SELECT 1 AS a) TO 'pipe' STORED AS CSV");
    // Nothing reads the pipe, so the statement blocks when it opens it.
    wait_until(|| count_files(&directory.resolve_path("tmp")) > 0).await;
    stop_with_signal(child, "INT");
    assert!(directory.list_entries("tmp").is_empty());
}
