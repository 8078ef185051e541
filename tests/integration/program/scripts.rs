//! Statements from `-c`, `-f` and standard input, and the dot commands.

use std::fs::File;

use super::{ProcessOutput, TestDirectory, assert_contains_all};

#[test]
fn script_stops_at_its_first_error_and_reports_the_line() {
    let directory = TestDirectory::with_file(
        "a.sql",
        "\u{feff}CREATE TABLE t AS SELECT ';' AS a;\nFROM t;\nSELEC 2;\nSELECT 3;",
    );
    let stdin_output = ProcessOutput::capture(
        directory
            .create_command()
            .args(["--format", "csv"])
            .stdin(File::open(directory.resolve_path("a.sql")).unwrap()),
    );
    for output in [directory.run_dfmine(&["--format", "csv", "-f", "a.sql"]), stdin_output] {
        assert_eq!((output.exit_code, output.stdout.as_str()), (Some(1), "a\n;\n"));
        assert_contains_all(&output.stderr, &["SELEC", "line 3"]);
    }
}

#[test]
fn dot_commands_run_in_scripts() {
    let directory = TestDirectory::with_file(
        "a.sql",
        "CREATE TABLE t AS SELECT 1 AS a, 'x' AS b;\n.mode ndjson\n",
    );
    let output = directory.run_dfmine(&[
        "-c",
        ".read a.sql\n.timer on\nFROM t;\n.mode csv\n.tables\n.schema T\n.quit\nSELEC",
    ]);
    assert_contains_all(&output.stderr, &["Time: "]);
    assert_contains_all(
        &output.expect_success(),
        &["{\"a\":1,\"b\":\"x\"}\nname,columns\nt,2\n", "a,Int64"],
    );
    directory.assert_fails(".mode xml", &["the formats are table, csv"]);
    directory.assert_fails(".tabels", &[".help"]);
    TestDirectory::with_file("a.sql", ".read a.sql")
        .assert_fails(".read a.sql", &["a.sql exceeds the maximum .read nesting depth of 32"]);
}

#[test]
fn help_example_is_executable() {
    let directory = TestDirectory::new();
    let help = directory.query_csv(".help assoc_rules");
    assert_contains_all(&help, &["min_confidence", "kulczynski"]);
    assert_contains_all(
        &directory.query_csv(help.split_once("\nExample\n").unwrap().1),
        &["antecedent,consequent"],
    );
    assert_contains_all(&directory.query_csv(".demo"), &["diapers"]);
    directory.assert_fails(".help asoc_rules", &[".help assoc_rules"]);
}

#[test]
fn inferred_columns_and_empty_results_are_reported_on_stderr() {
    let directory = TestDirectory::with_file("a.csv", "basket,thing\n1,tea\n2,tea\n3,jam\n");
    let sql = "SELECT count FROM frequent_itemsets('a.csv', min_count => 3)";
    let output = directory.run_dfmine(&["--format", "csv", "-c", sql]);
    assert_contains_all(&output.stderr, &["id => basket", "item => thing", "tea"]);
    assert_eq!(output.expect_success(), "count\n");
}

#[test]
fn memory_limit_is_enforced() {
    let sql = "SELECT array_agg(value) FROM range(10000000)";
    let output =
        TestDirectory::new().run_dfmine(&["--memory-limit", "1m", "--threads", "1", "-c", sql]);
    assert_eq!(output.exit_code, Some(1));
    assert_contains_all(&output.stderr, &["--memory-limit"]);
}

#[test]
fn from_first_query_selects_all_columns_in_every_statement() {
    let sql = "COPY (FROM range(3) WHERE value > 1) TO 'a.parquet';
        CREATE TABLE t AS FROM 'a.parquet';
        INSERT INTO t FROM t;
        WITH u AS (FROM t) FROM u;";
    assert_eq!(TestDirectory::new().query_csv(sql), "value\n2\n2\n");
}

const TWO_TABLES: &str = "CREATE TABLE t (id INT NOT NULL) AS VALUES (1), (2), (3);
    CREATE TABLE u AS SELECT 2 AS \"ID\";";

#[test]
fn update_and_delete_never_drop_their_predicate() {
    let directory = TestDirectory::new();
    let statements = "DELETE FROM t WHERE id IS NULL; UPDATE t SET id = 9 WHERE id = 1 AND id = 2;
        DELETE FROM t WHERE id = 3; UPDATE t SET id = 5 WHERE id = 2;";
    assert_eq!(directory.query_csv(&format!("{TWO_TABLES} {statements} FROM t")), "id\n1\n5\n");
    for statement in [
        "DELETE FROM t WHERE id IN (SELECT 1)",
        "DELETE FROM t LIMIT 1",
        "UPDATE t SET id = 0 WHERE EXISTS (SELECT 1 FROM u WHERE \"ID\" = t.id)",
    ] {
        directory.assert_fails(&format!("{TWO_TABLES} {statement}"), &["no subquery"]);
        let prepared = format!("{TWO_TABLES} PREPARE p AS {statement}; EXECUTE p");
        directory.assert_fails(&prepared, &["no subquery"]);
    }
    let prepared = "PREPARE p(INT) AS DELETE FROM t WHERE id = $1; EXECUTE p(NULL); EXECUTE p(2);";
    assert_eq!(directory.query_csv(&format!("{TWO_TABLES} {prepared} FROM t")), "id\n1\n3\n");
    for explain in ["EXPLAIN", "EXPLAIN ANALYZE"] {
        directory.assert_fails(
            &format!("{TWO_TABLES} {explain} DELETE FROM t"),
            &["EXPLAIN supports no"],
        );
    }
}

#[test]
fn misspelled_name_error_includes_context_and_suggestion() {
    let directory = TestDirectory::new();
    directory.assert_fails("FROM frequent_itemset(t, min_count => 3)", &["are frequent_itemsets"]);
    directory.assert_fails(
        "FROM closed_itemsets(demo_shop(5), id => order_id, item => lower(prodcut))",
        &["closed_itemsets: in item", "most similar first, are: product"],
    );
}

#[test]
fn subquery_resolves_its_own_columns_case_insensitively() {
    for condition in
        ["NOT EXISTS (SELECT 1 FROM u WHERE id = t.id)", "id NOT IN (SELECT ID FROM u)"]
    {
        let sql = format!("{TWO_TABLES} SELECT id FROM t WHERE {condition} ORDER BY id");
        assert_eq!(TestDirectory::new().query_csv(&sql), "id\n1\n3\n");
    }
}
