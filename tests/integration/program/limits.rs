//! Limits on the nesting depth of statements, and on the memory of statements and their output.

use super::{TestDirectory, assert_contains_all};

#[test]
fn deep_statements_are_rejected() {
    let repeat_text = |text: &str| text.repeat(30_000);
    for sql in [
        format!("SELECT NULL::INT{}", repeat_text("[]")),
        format!("SELECT NULL::{}INT{}", repeat_text("ARRAY<"), repeat_text(">")),
        format!("SELECT arrow_cast(NULL, '{}Int8{}')", repeat_text("List("), repeat_text(")")),
        format!("SELECT 1{}", repeat_text("+1")),
        format!("SELECT 1{}", repeat_text("::INT")),
        format!("SELECT 1{}", repeat_text(" IS NULL")),
        format!("SELECT {}1{}", repeat_text("("), repeat_text(")")),
        format!("SELECT 1, 2{}", repeat_text(" UNION SELECT 1, 2")),
        format!("FROM t{}", repeat_text(", t")),
    ] {
        let output = TestDirectory::with_file("a.sql", &sql).run_dfmine(&["-f", "a.sql"]);
        assert_eq!(output.exit_code, Some(1), "exit code of {}...", &sql[..40]);
        assert_contains_all(&output.stderr, &["more than"]);
    }
}

#[test]
fn long_lists_and_ordinary_chains_are_accepted() {
    let join_terms = |count: usize, format_term: fn(usize) -> String, separator: &str| {
        (0..count).map(format_term).collect::<Vec<_>>().join(separator)
    };
    let list = join_terms(21_000, |index| index.to_string(), ",");
    let sum = join_terms(200, |_| "value".to_owned(), "+");
    let union = join_terms(100, |index| format!("SELECT {index}"), " UNION ALL ");
    let sql = format!(
        "SELECT count(*) AS n FROM range(3) WHERE array_has([{list}], value);
         SELECT {sum} AS n FROM range(2, 3); SELECT count(*) AS n FROM ({union})"
    );
    let output =
        TestDirectory::with_file("a.sql", sql).run_dfmine(&["--format", "csv", "-f", "a.sql"]);
    assert_eq!(output.expect_success(), "n\n3\nn\n400\nn\n100\n");
}

#[test]
fn new_table_rows_count_against_the_memory_limit() {
    for statement in ["CREATE TABLE u AS", "INSERT INTO t"] {
        let sql = format!("CREATE TABLE t (a BIGINT); {statement} FROM range(20000000)");
        let output = TestDirectory::new().run_dfmine(&["--memory-limit", "10m", "-c", &sql]);
        assert_contains_all(&output.stderr, &["do not fit in memory"]);
    }
}

#[cfg(target_os = "linux")]
mod peak_memory {
    use super::TestDirectory;

    /// Runs `sql`, and returns by how many bytes it raises the peak resident set size.
    fn measure_growth(directory: &TestDirectory, setup: &str, sql: &str) -> u64 {
        let save_status = |name: &str| {
            let lines = "read_csv('/proc/self/status', separator => '|', header => false)";
            format!("COPY (FROM {lines}) TO '{name}.json'")
        };
        let script =
            format!("{setup};\n{};\n{sql};\n{}", save_status("before"), save_status("after"));
        directory
            .run_dfmine(&["--memory-limit", "50m", "--threads", "2", "-c", &script])
            .expect_success();
        let read_peak = |name: &str| {
            let status = directory.read_file(name);
            let digits = status.split_once("VmHWM:").unwrap().1.split_once("kB").unwrap().0;
            digits.replace(|c: char| !c.is_ascii_digit(), "").parse::<u64>().unwrap() << 10
        };
        read_peak("after.json") - read_peak("before.json")
    }

    #[test]
    fn output_of_wide_rows_uses_bounded_memory() {
        // The rows share one string, so the batch is small and its text has 100 MB.
        let setup = "CREATE TABLE t AS SELECT arrow_cast(repeat('x', 100000), 'Utf8View') AS a";
        for sql in [
            ".output out.csv\nSELECT a FROM t, range(1000)",
            ".output out.html\nSELECT a FROM t, range(1000)",
            "COPY (SELECT a FROM t, range(1000)) TO 'out.csv'",
        ] {
            let growth = measure_growth(&TestDirectory::new(), setup, sql);
            assert!(
                growth < 150 << 20,
                "expected memory growth below 150 MiB, got {growth} bytes: {sql}"
            );
        }
    }
}
