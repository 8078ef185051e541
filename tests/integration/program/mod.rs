//! End-to-end tests of the `dfmine` binary and the file readers.

mod arff;
mod basket_files;
mod binary_files;
mod column_names;
mod copy;
mod directories;
mod external_tables;
mod false_inferences;
mod file_dialects;
mod fuzz;
mod graph_files;
mod html_output;
mod json_files;
mod limits;
mod line_files;
mod output;
mod paths;
mod pattern_files;
#[cfg(unix)]
mod repl;
mod s3;
mod scripts;
mod sequence_files;
#[cfg(unix)]
mod signals;
mod statement_forms;
mod text_tables;
mod workbooks;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A query that fails with "Divide by zero" after several batches.
pub const FAILING_QUERY: &str =
    "SELECT value % 2 AS part, 1 / (value - 50000) AS n FROM range(60000)";

/// A temporary directory that is both the working directory and `HOME` of `dfmine`.
pub struct TestDirectory(TempDir);

/// The result of one `dfmine` process.
pub struct ProcessOutput {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with_file(name: &str, content: impl AsRef<[u8]>) -> Self {
        let directory = Self::new();
        directory.write_file(name, content);
        directory
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(name), content).unwrap();
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }

    /// Returns the sorted names in the subdirectory `name`, including hidden ones.
    pub fn list_entries(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.resolve_path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Returns a `dfmine` command with a cleared environment, so that it inherits no S3 keys.
    pub fn create_command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dfmine"));
        command.current_dir(&self.0).env_clear().env("HOME", self.0.path());
        command
    }

    pub fn run_dfmine(&self, arguments: &[&str]) -> ProcessOutput {
        ProcessOutput::capture(self.create_command().args(arguments))
    }

    /// Runs `sql`, asserts that it succeeds, and returns its results as CSV.
    #[track_caller]
    pub fn query_csv(&self, sql: &str) -> String {
        self.run_dfmine(&["--format", "csv", "-c", sql]).expect_success()
    }

    /// Asserts that `sql` exits with code 1 and prints each of `expected_fragments` to stderr.
    #[track_caller]
    pub fn assert_fails(&self, sql: &str, expected_fragments: &[&str]) {
        let output = self.run_dfmine(&["-c", sql]);
        assert_eq!(
            output.exit_code,
            Some(1),
            "exit code of {sql}\nstdout: {}\nstderr: {}",
            output.stdout,
            output.stderr
        );
        assert_contains_all(&output.stderr, expected_fragments);
    }
}

impl ProcessOutput {
    pub fn capture(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let decode_utf8 = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            exit_code: output.status.code(),
            stdout: decode_utf8(&output.stdout),
            stderr: decode_utf8(&output.stderr),
        }
    }

    /// Asserts that the exit code is 0, and returns stdout.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.exit_code, Some(0), "unexpected exit code; stderr: {}", self.stderr);
        self.stdout
    }
}

#[track_caller]
pub fn assert_contains_all(text: &str, expected_fragments: &[&str]) {
    for fragment in expected_fragments {
        assert!(text.contains(fragment), "expected {fragment:?} in {text}");
    }
}
