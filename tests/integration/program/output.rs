//! Output formats, output files and pipes.

use std::io::Read;
use std::process::Stdio;

use super::{FAILING_QUERY, TestDirectory, assert_contains_all};

const SPECIAL_VALUES_QUERY: &str =
    "SELECT ['a,b', 'c\"'] AS items, '=1+1' AS \"@name\", -2 AS n, 1.0 / 0 AS x";
const EXPECTED_CSV: &str = "items,'@name,n,x\n\"[\"\"a,b\"\",\"\"c\\\"\"\"\"]\",'=1+1,-2,inf\n";
const EXPECTED_JSON: &str = r#"{"items":["a,b","c\""],"@name":"=1+1","n":-2,"x":"Infinity"}"#;

#[test]
fn each_format_escapes_special_values() {
    let directory = TestDirectory::new();
    let render_as = |format| {
        directory.run_dfmine(&["--format", format, "-c", SPECIAL_VALUES_QUERY]).expect_success()
    };
    assert_eq!(render_as("csv"), EXPECTED_CSV);
    assert_eq!(render_as("ndjson"), format!("{EXPECTED_JSON}\n"));
    assert_eq!(render_as("json"), format!("[{EXPECTED_JSON}]\n"));
    let markdown = directory
        .run_dfmine(&["--format", "markdown", "-c", "SELECT '<b>|*' AS a_b"])
        .expect_success();
    assert_eq!(markdown, "| a_b |\n| --- |\n| \\<b\\>\\|\\* |\n");
}

#[test]
fn copy_escapes_special_values_and_round_trips() {
    let directory = TestDirectory::new();
    assert_eq!(
        directory.query_csv(&format!(
            "COPY ({SPECIAL_VALUES_QUERY}) TO 'a.csv'; COPY ({SPECIAL_VALUES_QUERY}) TO 'a.json'"
        )),
        ""
    );
    assert_eq!(directory.read_file("a.csv"), EXPECTED_CSV);
    assert_eq!(directory.read_file("a.json"), format!("{EXPECTED_JSON}\n"));
    assert_eq!(
        directory.query_csv("SELECT \"@name\" = '=1+1' AS same FROM 'a.csv'"),
        "same\ntrue\n"
    );
}

#[test]
fn copy_preserves_order_and_applies_options() {
    let directory = TestDirectory::new();
    directory.query_csv(
        "COPY (SELECT [value] AS a, 0 AS b FROM range(30000) ORDER BY value DESC) TO 'a.csv'
         OPTIONS ('format.delimiter' ';')",
    );
    let rows: String = (0..30000).rev().map(|value| format!("[{value}];0\n")).collect();
    assert!(directory.read_file("a.csv") == format!("a;b\n{rows}"));
}

#[test]
fn duplicate_column_names_get_a_suffix() {
    let directory = TestDirectory::new();
    let join = "SELECT * FROM (SELECT 1 AS a) x, (SELECT 2 AS a) y";
    let sql = format!("COPY ({join}) TO 'a.csv'; FROM 'a.csv'; {join}");
    let rows = directory.run_dfmine(&["--format", "ndjson", "-c", &sql]).expect_success();
    assert_eq!(rows, "{\"a\":1,\"a_2\":2}\n".repeat(2));
}

#[cfg(unix)]
#[test]
fn copy_can_write_to_standard_output() {
    assert_eq!(
        TestDirectory::new().query_csv("COPY (SELECT 1 AS a) TO '/dev/stdout' STORED AS CSV"),
        "a\n1\n"
    );
}

#[test]
fn table_format_rounds_numbers_and_renders_patterns() {
    let sql = "SELECT ['a', 'b,c'] AS antecedent, [['x'], ['y', 'z']] AS consequent, \
               0.0123456 AS support, 1e-30 AS p, chr(27) AS c";
    let table = TestDirectory::new().run_dfmine(&["-c", sql]).expect_success();
    assert_contains_all(
        &table,
        &["│ [a, 'b,c'] ⇒ x → [y, z] │  0.0123 │ 1.00e-30 │ \\u001b │\n", "1 row\n"],
    );
}

#[test]
fn table_format_is_not_truncated_without_a_terminal() {
    let table = TestDirectory::new().run_dfmine(&["-c", "FROM range(2500)"]).expect_success();
    assert_eq!(table.lines().filter(|line| line.starts_with('│')).count(), 2501);
}

#[test]
fn failed_query_preserves_the_existing_output_file() {
    for (name, sql) in [
        ("a.csv", format!("COPY ({FAILING_QUERY}) TO 'a.csv'")),
        ("a.json", format!("COPY ({FAILING_QUERY}) TO 'a.json'")),
        ("a.parquet", format!("COPY ({FAILING_QUERY}) TO 'a.parquet'")),
        ("a.csv", format!(".output a.csv\n{FAILING_QUERY}")),
    ] {
        let directory = TestDirectory::with_file(name, "earlier");
        directory.assert_fails(&sql, &["Divide by zero"]);
        assert_eq!(directory.read_file(name), "earlier");
        assert_eq!(directory.resolve_path("").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn consecutive_results_are_appended_to_the_output_file() {
    let directory = TestDirectory::with_file("a.csv", "earlier");
    let output = directory.run_dfmine(&[
        "-c",
        ".output a.csv\nSELECT 1 AS a; SELECT 2 AS b;\n.output\nSELECT 3 AS c",
    ]);
    assert_contains_all(&output.expect_success(), &["│ 3 │"]);
    assert_eq!(directory.read_file("a.csv"), "a\n1\nb\n2\n");
}

#[cfg(unix)]
#[test]
fn replaced_file_keeps_its_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let directory = TestDirectory::with_file("a.csv", "earlier");
    std::fs::set_permissions(directory.resolve_path("a.csv"), PermissionsExt::from_mode(0o600))
        .unwrap();
    directory.query_csv("COPY (SELECT 1) TO 'a.csv'");
    assert_eq!(
        directory.resolve_path("a.csv").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn broken_pipe_exits_with_code_0_and_empty_stderr() {
    let directory = TestDirectory::new();
    for format in ["table", "csv", "json", "markdown", "arrow"] {
        let mut command = directory.create_command();
        command.args(["--format", format, "-c", "FROM range(1000000000000)"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{format}");
    }
}
