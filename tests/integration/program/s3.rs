//! S3, against a server on loopback that stores its objects in a temporary directory.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use async_trait::async_trait;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder as ConnectionBuilder;
use s3s::access::{S3Access, S3AccessContext};
use s3s::auth::SimpleAuth;
use s3s::service::S3ServiceBuilder;
use s3s::{S3Result, s3_error};
use tokio::runtime::Runtime;

use super::{FAILING_QUERY, ProcessOutput, TestDirectory, assert_contains_all};

const ACCESS_KEY: &str = "test-key";
const SECRET_KEY: &str = "test-secret";
/// Produces 10 MB of CSV, which is uploaded in two parts.
const MULTIPART_QUERY: &str = "SELECT repeat('x', 100000) AS a FROM range(100)";

#[derive(Clone)]
struct Request {
    operation: String,
    is_signed: bool,
}

/// How the server handles the requests whose URI contains the given text.
#[derive(Clone, Copy)]
enum Fault {
    Deny(&'static str),
    Stall(&'static str),
}

#[derive(Default)]
struct ServerState {
    requests: Vec<Request>,
    fault: Option<Fault>,
    /// A file whose modification time is reset before each request.
    frozen_file: Option<PathBuf>,
}

struct RequestHook {
    state: Arc<Mutex<ServerState>>,
    storage_root: PathBuf,
}

#[async_trait]
impl S3Access for RequestHook {
    async fn check(&self, context: &mut S3AccessContext<'_>) -> S3Result<()> {
        let fault = {
            let mut state = self.state.lock().unwrap();
            let is_signed = context.credentials().is_some();
            state
                .requests
                .push(Request { operation: context.s3_op().name().to_owned(), is_signed });
            if let Some(file) = state.frozen_file.as_ref().and_then(|path| File::open(path).ok()) {
                file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
            state.fault
        };
        // UPSTREAM(s3s-fs): it reports an internal error for a key that is a prefix of others.
        let key = context.s3_path().as_object();
        if key.is_some_and(|(bucket, key)| self.storage_root.join(bucket).join(key).is_dir()) {
            return Err(s3_error!(NoSuchKey));
        }
        let uri = context.uri().to_string();
        match fault {
            Some(Fault::Deny(text)) if uri.contains(text) => Err(s3_error!(AccessDenied)),
            Some(Fault::Stall(text)) if uri.contains(text) => std::future::pending().await,
            _ => Ok(()),
        }
    }
}

/// Serves the bucket `shop` until it is dropped.
struct S3Server {
    runtime: Runtime,
    endpoint: String,
    state: Arc<Mutex<ServerState>>,
    storage: TestDirectory,
    client_directory: TestDirectory,
}

impl S3Server {
    fn start() -> Self {
        let storage = TestDirectory::new();
        fs::create_dir(storage.resolve_path("shop")).unwrap();
        let state = Arc::<Mutex<ServerState>>::default();
        let mut service =
            S3ServiceBuilder::new(s3s_fs::FileSystem::new(storage.resolve_path("")).unwrap());
        service.set_auth(SimpleAuth::from_single(ACCESS_KEY, SECRET_KEY));
        service.set_access(RequestHook {
            state: state.clone(),
            storage_root: storage.resolve_path(""),
        });
        let service = service.build();
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let service = service.clone();
                tokio::spawn(async move {
                    let builder = ConnectionBuilder::new(TokioExecutor::new());
                    builder.serve_connection(TokioIo::new(socket), service).await
                });
            }
        });
        Self { runtime, endpoint, state, storage, client_directory: TestDirectory::new() }
    }

    /// Points both the S3 endpoint and the metadata endpoint at this server.
    fn create_anonymous_command(&self, sql: &str) -> Command {
        let mut command = self.client_directory.create_command();
        command
            .env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_METADATA_ENDPOINT", &self.endpoint);
        command
            .env("TMPDIR", self.client_directory.resolve_path(""))
            .args(["--format", "csv", "-c", sql]);
        command
    }

    fn create_command(&self, sql: &str) -> Command {
        let mut command = self.create_anonymous_command(sql);
        command.env("AWS_ACCESS_KEY_ID", ACCESS_KEY).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
        command
    }

    fn run_sql(&self, sql: &str) -> ProcessOutput {
        ProcessOutput::capture(&mut self.create_command(sql))
    }

    fn set_fault(&self, fault: Fault) {
        self.state.lock().unwrap().fault = Some(fault);
    }

    fn get_requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    fn count_requests(&self, operation: &str) -> usize {
        self.get_requests().iter().filter(|request| request.operation == operation).count()
    }
}

#[test]
fn files_directories_and_globs_are_read_and_written() {
    let server = S3Server::start();
    server.storage.write_file("shop/in/a.csv", "Sales\nid;item\n1;007\n2;7\n");
    let sql = "COPY (SELECT * FROM 's3://shop/in/*.csv') TO 's3://shop/out/a.parquet';
               FROM 's3://shop/out/a.parquet'; FROM 's3://shop/out/'; FROM 's3://shop/in'";
    assert_eq!(server.run_sql(sql).expect_success(), "id,item\n1,007\n2,7\n".repeat(3));

    let failing_copy = format!("COPY ({FAILING_QUERY}) TO 's3://shop/in/a.csv'");
    assert_contains_all(&server.run_sql(&failing_copy).stderr, &["Divide by zero"]);
    assert!(server.storage.read_file("shop/in/a.csv").starts_with("Sales"));
    assert!(server.get_requests().iter().all(|request| request.is_signed));
}

#[test]
fn no_request_is_sent_without_keys_unless_the_bucket_is_public() {
    let server = S3Server::start();
    server.storage.write_file("shop/a.csv", "n\n1\n");
    let mut command = server.create_anonymous_command("FROM 's3://shop/a.csv'");
    assert_contains_all(
        &ProcessOutput::capture(&mut command).stderr,
        &["S3 is not configured", "AWS_ACCESS_KEY_ID"],
    );
    assert!(server.get_requests().is_empty());
    assert_eq!(
        ProcessOutput::capture(command.env("AWS_SKIP_SIGNATURE", "true")).expect_success(),
        "n\n1\n"
    );
    assert!(server.get_requests().iter().all(|request| !request.is_signed));
}

#[test]
fn replaced_object_with_equal_size_and_time_is_read_again() {
    for name in ["a.csv", "a.parquet"] {
        let server = S3Server::start();
        server.state.lock().unwrap().frozen_file =
            Some(server.storage.resolve_path("shop").join(name));
        let format_round = |value: u32| {
            let url = format!("'s3://shop/{name}'");
            format!(
                "COPY (SELECT {value} AS n) TO {url}; SELECT max(n) AS n FROM {url} WHERE n = {value};"
            )
        };
        let sql = format_round(1) + &format_round(2);
        assert_eq!(server.run_sql(&sql).expect_success(), "n\n1\nn\n2\n", "{name}");
    }
}

#[test]
fn connections_outlive_the_statement_that_opens_them() {
    let server = S3Server::start();
    let statements = "COPY (SELECT 1 AS n) TO 's3://shop/a.parquet'; FROM 's3://shop/a.parquet';";
    for thread_count in ["1", "2"] {
        let mut command = server.create_command(&statements.repeat(20));
        assert_eq!(
            ProcessOutput::capture(command.args(["--threads", thread_count])).expect_success(),
            "n\n1\n".repeat(20)
        );
    }
    assert_eq!(server.count_requests("PutObject"), 40);
}

#[test]
fn multipart_upload_is_completed_or_aborted() {
    let server = S3Server::start();
    let copy = format!("COPY ({MULTIPART_QUERY}) TO 's3://shop/a.csv'");
    server.run_sql(&copy).expect_success();
    let expected = format!("a\n{}", ("x".repeat(100_000) + "\n").repeat(100));
    assert!(server.storage.read_file("shop/a.csv") == expected);

    server.storage.write_file("shop/a.csv", "earlier");
    server.set_fault(Fault::Deny("partNumber=2"));
    assert_eq!(server.run_sql(&copy).exit_code, Some(1));
    assert_eq!(server.count_requests("AbortMultipartUpload"), 1);
    assert_eq!(server.storage.read_file("shop/a.csv"), "earlier");
}

#[cfg(unix)]
#[test]
fn signal_aborts_an_upload() {
    for signal in ["INT", "TERM"] {
        let server = S3Server::start();
        server.set_fault(Fault::Stall("partNumber="));
        let mut command =
            server.create_command(&format!("COPY ({MULTIPART_QUERY}) TO 's3://shop/a.csv'"));
        let child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        server
            .runtime
            .block_on(crate::common::wait_until(|| server.count_requests("UploadPart") > 0));
        super::signals::stop_with_signal(child, signal);
        assert_eq!(server.count_requests("AbortMultipartUpload"), 1);
        assert!(server.storage.list_entries("shop").is_empty());
        assert!(server.client_directory.list_entries("").is_empty());
    }
}

#[test]
fn directory_is_replaced_or_left_unchanged() {
    let server = S3Server::start();
    let copy_rows = |rows: &str| {
        let query = format!("SELECT value AS part, value AS n FROM range({rows})");
        server.run_sql(&format!(
            "COPY ({query}) TO 's3://shop/d#1/' STORED AS PARQUET PARTITIONED BY (part)"
        ))
    };
    let read_rows = || server.run_sql("SELECT n FROM 's3://shop/d#1/' ORDER BY n").expect_success();
    server.storage.write_file("shop/d#10/other.csv", "n\n1\n");
    copy_rows("0, 3").expect_success();
    copy_rows("2, 4").expect_success();
    assert_eq!(read_rows(), "n\n2\n3\n");

    server.set_fault(Fault::Deny("19/dfmine-"));
    assert_contains_all(&copy_rows("10, 20").stderr, &["AccessDenied"]);
    assert_eq!(read_rows(), "n\n2\n3\n");

    server.storage.write_file("shop/d#1/mine.parquet", "mine");
    assert_contains_all(&copy_rows("1").stderr, &["cannot replace the directory", "mine.parquet"]);
}

#[test]
fn keys_with_url_syntax_are_read_literally() {
    let server = S3Server::start();
    for extension in ["csv", "parquet", "json", "json.gz", "arrow"] {
        let directory = format!("s3://shop/{extension}-#?%41 x");
        let sql = format!(
            "COPY (SELECT 1 AS n) TO '{directory}/a?.{extension}';
             COPY (SELECT 2 AS n) TO '{directory}/ab.{extension}';
             FROM '{directory}/a?.{extension}'; SELECT sum(n) AS n FROM '{directory}/'"
        );
        assert_eq!(server.run_sql(&sql).expect_success(), "n\n1\nn\n3\n", "{extension}");
    }
}

#[test]
fn json_arrays_and_partitions_are_read() {
    let server = S3Server::start();
    server.storage.write_file("shop/p/year=2024/a.json", r#"[{"n": 1}, {"n": 2}]"#);
    server.storage.write_file("shop/p/_SUCCESS", "");
    for path in ["p/", "p/*/*.json", "p/*"] {
        let output = server.run_sql(&format!("FROM 's3://shop/{path}'"));
        assert_eq!(output.expect_success(), "n,year\n1,2024\n2,2024\n", "{path}");
    }
}

#[test]
fn delta_table_is_rejected() {
    let server = S3Server::start();
    server.run_sql("COPY (SELECT 1 AS n) TO 's3://shop/t/year=2024/a.parquet'").expect_success();
    server.storage.write_file("shop/t/_delta_log/0.json", "{}");
    for path in ["", "t/", "t/year=2024/"] {
        assert_contains_all(
            &server.run_sql(&format!("FROM 's3://shop/{path}'")).stderr,
            &["Delta Lake"],
        );
    }
}
