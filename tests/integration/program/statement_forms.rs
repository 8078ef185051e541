//! `EXPLAIN`, `PREPARE` and `EXECUTE` match the plain statement, or fail without side effects.

use super::{FAILING_QUERY, TestDirectory, assert_contains_all};

#[test]
fn explain_analyze_copy_matches_plain_copy() {
    let directory = TestDirectory::with_file("a.csv", "earlier");
    let copy = "COPY (SELECT [1, 2] AS a, '=1+1' AS b) TO 'a.csv'";
    directory
        .assert_fails(&format!("EXPLAIN ANALYZE COPY ({FAILING_QUERY}) TO 'a.csv'"), &["zero"]);
    assert_contains_all(&directory.query_csv(&format!("EXPLAIN {copy}")), &["path=a.csv"]);
    assert_eq!(directory.read_file("a.csv"), "earlier");
    assert_contains_all(
        &directory.query_csv(&format!("EXPLAIN ANALYZE {copy}")),
        &["output_rows=1"],
    );
    assert_eq!(directory.read_file("a.csv"), "a,b\n\"[1,2]\",'=1+1\n");
    assert_eq!(directory.list_entries(""), ["a.csv"]);
}

#[test]
fn execute_returns_the_rows_of_the_plain_statement() {
    let sql = "PREPARE p AS SELECT 1 AS a UNION ALL SELECT 2.5 ORDER BY a; EXECUTE p;
        CREATE TABLE t (a INT) AS VALUES (1), (2);
        PREPARE q AS FROM t WHERE a IN (1, 2) AND a IN ('1', '3'); EXECUTE q;
        PREPARE r(INT) AS CREATE TABLE u AS FROM t WHERE a = $1; EXECUTE r(2); FROM u";
    assert_eq!(TestDirectory::new().query_csv(sql), "a\n1.0\n2.5\na\n1\na\n2\n");
}

#[test]
fn execute_reduces_the_batch_size_for_wide_tables() {
    let columns: Vec<_> = (0..509).map(|index| format!("{index} AS c{index}")).collect();
    let query = format!(
        "SELECT value FROM information_schema.df_settings, (SELECT {})
         WHERE name = 'datafusion.execution.batch_size'",
        columns.join(", ")
    );
    // The join has 512 columns, and a batch may have 2^22 cells.
    let rows = TestDirectory::new().query_csv(&format!("{query}; PREPARE p AS {query}; EXECUTE p"));
    assert_eq!(rows, "value\n8192\n".repeat(2));
}

#[test]
fn explain_through_execute_never_deletes_rows() {
    for statements in [
        "PREPARE p AS DELETE FROM t; EXPLAIN ANALYZE EXECUTE p",
        "PREPARE p AS EXPLAIN DELETE FROM t; EXECUTE p",
    ] {
        let sql = format!("CREATE TABLE t AS SELECT 1 AS a; {statements}");
        TestDirectory::new().assert_fails(&sql, &["EXPLAIN supports no"]);
    }
}

#[test]
fn unenforced_primary_key_does_not_change_results() {
    let sql = "CREATE TABLE t (a INT PRIMARY KEY) AS VALUES (1), (1); SELECT DISTINCT a FROM t";
    assert_eq!(TestDirectory::new().query_csv(sql), "a\n1\n");
}

#[test]
fn syntax_without_effect_is_rejected() {
    let directory = TestDirectory::with_file("a.csv", "a\n1\n");
    for sql in [
        "START TRANSACTION",
        "ROLLBACK",
        "CREATE UNIQUE INDEX i ON t (a)",
        "DROP TABLE 'a.csv'",
        "PREPARE p AS EXECUTE p",
        "SELECT * FROM t TABLESAMPLE (10 PERCENT)",
        "COPY (SELECT * FROM (FROM t) TABLESAMPLE (1 ROWS)) TO 'b.csv'",
        "SELECT * FROM range(3) WITH ORDINALITY",
        "SELECT a FROM t GROUP BY a WITH ROLLUP",
        "EXPLAIN SELECT a FROM t PREWHERE a > 1",
        "SELECT a FROM t FORMAT JSON",
        "SELECT a INTO u FROM t UNION ALL SELECT 2",
    ] {
        let sql = format!("CREATE TABLE t AS SELECT 1 AS a; {sql}");
        directory.assert_fails(&sql, &["is not supported; "]);
    }
}
