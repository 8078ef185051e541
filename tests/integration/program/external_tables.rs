//! `CREATE EXTERNAL TABLE`, and `INSERT` into one.

use super::{FAILING_QUERY, TestDirectory};

#[test]
fn external_csv_table_uses_the_path_reader() {
    let directory = TestDirectory::with_file("a.csv", "id;code;note\n1;007;'=1+1\n2;7;x\n");
    for definition in [
        "STORED AS CSV LOCATION 'a.csv'",
        "STORED AS CSV LOCATION '*.csv' OPTIONS ('format.delimiter' ';', 'has_header' 'true')",
        "(id INT, code TEXT, note TEXT) STORED AS CSV LOCATION 'a.csv'",
    ] {
        let sql =
            format!("CREATE EXTERNAL TABLE t {definition}; SELECT code FROM t WHERE note = '=1+1'");
        assert_eq!(directory.query_csv(&sql), "code\n007\n", "{definition}");
    }
}

#[test]
fn declared_columns_are_cast_by_position() {
    let directory = TestDirectory::with_file("a.csv", "1,1.10\n2,2.5\n");
    let format_query = |columns: &str| {
        format!(
            "CREATE EXTERNAL TABLE t ({columns}) STORED AS CSV LOCATION 'a.csv'
             OPTIONS ('format.has_header' 'false'); SELECT * FROM t"
        )
    };
    assert_eq!(directory.query_csv(&format_query("a DOUBLE, b TEXT")), "a,b\n1.0,1.10\n2.0,2.5\n");
    directory.assert_fails(&format_query("a INT, b INT"), &["'1.10'"]);
    directory.assert_fails(&format_query("a INT"), &["declares 1 columns", "have 2"]);
}

#[test]
fn options_unsupported_by_read_csv_require_declared_columns() {
    let directory = TestDirectory::with_file("a.csv", "code\n!note\n007\n");
    let source = "STORED AS CSV LOCATION 'a.csv' OPTIONS ('format.comment' '!'); FROM t";
    directory.assert_fails(&format!("CREATE EXTERNAL TABLE t {source}"), &["format.comment"]);
    assert_eq!(
        directory.query_csv(&format!("CREATE EXTERNAL TABLE t (c TEXT) {source}")),
        "c\n007\n"
    );
}

#[test]
fn insert_appends_whole_files_with_the_escaping_of_copy() {
    for format in ["CSV", "JSON", "PARQUET"] {
        let directory = TestDirectory::new();
        let create_sql =
            format!("CREATE EXTERNAL TABLE t (a TEXT, b DOUBLE) STORED AS {format} LOCATION 'd/';");
        let inserts = "INSERT INTO t VALUES ('=1+1', 1.0 / 0); INSERT INTO t VALUES ('007', 1);";
        assert_eq!(directory.query_csv(&format!("{create_sql} FROM t; {inserts}")), "a,b\n");
        directory.assert_fails(&format!("{create_sql} INSERT INTO t {FAILING_QUERY}"), &["zero"]);
        let rows = directory.query_csv(&format!("{create_sql} FROM t ORDER BY b"));
        assert_eq!(rows, "a,b\n007,1.0\n'=1+1,inf\n", "{format}");
        let names = directory.list_entries("d");
        assert_eq!(names.len(), 2);
        if format == "CSV" {
            assert!(
                names
                    .iter()
                    .any(|name| directory.read_file(&format!("d/{name}")).contains("'=1+1"))
            );
        }
    }
}

#[test]
fn external_json_table_uses_the_path_reader() {
    let directory =
        TestDirectory::with_file("a.json", "{\"n\":2}\n".repeat(1500) + "{\"n\":2.5}\n");
    let sql = "CREATE EXTERNAL TABLE t STORED AS JSON LOCATION 'a.json'; SELECT max(n) AS n FROM t";
    assert_eq!(directory.query_csv(sql), "n\n2.5\n");
}

#[test]
fn external_parquet_table_uses_the_path_reader() {
    let directory = TestDirectory::new();
    directory.query_csv(
        "COPY (SELECT 1 AS a) TO 'd/1.parquet'; COPY (SELECT 2 AS a) TO 'd/_old.parquet'",
    );
    let sql = "CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION 'd'; FROM t";
    assert_eq!(directory.query_csv(sql), "a\n1\n");
    directory.write_file("d/_delta_log/00000000000000000000.json", "{}");
    directory.assert_fails(sql, &["Delta"]);
}
