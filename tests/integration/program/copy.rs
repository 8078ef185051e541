//! `COPY`: formats, paths and directories.

use std::io::Read;

use flate2::read::MultiGzDecoder;

use super::{FAILING_QUERY, TestDirectory};

fn read_gzip(directory: &TestDirectory, name: &str) -> String {
    let mut text = String::new();
    let file = std::fs::File::open(directory.resolve_path(name)).unwrap();
    MultiGzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn copy_replaces_the_files_of_a_directory() {
    for format in ["PARQUET", "CSV", "JSON", "ARROW"] {
        let directory = TestDirectory::with_file("d/README.md", "notes");
        let sql = format!(
            "COPY (FROM range(40000)) TO 'd/' STORED AS {format};
             COPY (FROM 'd/' WHERE value < 2) TO 'd' STORED AS {format};
             FROM 'd/' ORDER BY value"
        );
        assert_eq!(directory.query_csv(&sql), "value\n0\n1\n", "{format}");
        assert_eq!(directory.list_entries("d").len(), 2);
        assert_eq!(directory.read_file("d/README.md"), "notes");
    }
}

#[test]
fn copy_removes_stale_partitions() {
    let directory = TestDirectory::new();
    let copy_and_read = |rows: &str| {
        let query = format!("SELECT value AS part, value * 10 AS n FROM range({rows})");
        directory
            .query_csv(&format!("COPY ({query}) TO 'd/' STORED AS PARQUET PARTITIONED BY (part)"));
        directory.query_csv("SELECT part, n FROM 'd/' ORDER BY n")
    };
    assert_eq!(copy_and_read("0, 3"), "part,n\n0,0\n1,10\n2,20\n");
    assert_eq!(copy_and_read("2, 4"), "part,n\n2,20\n3,30\n");
    assert_eq!(directory.list_entries("d"), ["part=2", "part=3"]);
    assert_eq!(copy_and_read("0"), "part,n\n");
}

#[test]
fn failed_copy_leaves_the_directory_unchanged() {
    for clauses in ["STORED AS CSV", "STORED AS PARQUET PARTITIONED BY (part)"] {
        let directory = TestDirectory::new();
        let failing_copy = format!("COPY ({FAILING_QUERY}) TO 'd/' {clauses}");
        directory.assert_fails(&failing_copy, &["Divide by zero"]);
        assert!(directory.list_entries("").is_empty());

        directory.query_csv(&format!("COPY (SELECT 7 AS part, 8 AS n) TO 'd/' {clauses}"));
        directory.assert_fails(&failing_copy, &["Divide by zero"]);
        assert_eq!(directory.query_csv("SELECT part, n FROM 'd/'"), "part,n\n7,8\n");
        assert_eq!(directory.list_entries("d").len(), 1);
    }
}

#[test]
fn failed_commit_is_rolled_back() {
    let directory = TestDirectory::new();
    let format_copy = |rows: &str| {
        let query = format!("SELECT value AS part, 0 AS n FROM range({rows})");
        format!("COPY ({query}) TO 'd/' STORED AS CSV PARTITIONED BY (part)")
    };
    directory.query_csv(&format_copy("1"));
    directory.write_file("d/part=5", "a file where a partition directory must be created");
    directory.assert_fails(&format_copy("20"), &["cannot write"]);
    assert_eq!(directory.list_entries("d"), ["part=0", "part=5"]);
    assert_eq!(directory.list_entries("d/part=0").len(), 1);
}

#[test]
fn copy_rejects_a_directory_with_other_data() {
    let other_output = "out/dfmine-0123456789abcdef-0.csv";
    for name in ["sales.csv", "part=1/customerorders01_1.parquet", other_output] {
        for target in ["./", "~/", "~"] {
            let directory = TestDirectory::with_file(name, "mine");
            let sql = format!("COPY (SELECT 1 AS a) TO '{target}' STORED AS CSV");
            directory.assert_fails(&sql, &["cannot replace the directory", name]);
            assert_eq!(directory.read_file(name), "mine");
            assert_eq!(directory.list_entries("").len(), 1);
        }
    }
}

#[test]
fn partition_values_keep_null_and_special_characters() {
    let directory = TestDirectory::new();
    directory.query_csv(
        "COPY (FROM (VALUES (NULL, 1), ('', 2), ('=a/..', 3)) AS t (k, n)) TO 'text/' STORED AS CSV PARTITIONED BY (k);
         COPY (FROM (VALUES (NULL, 1), (0, 2)) AS t (k, n)) TO 'numbers/' STORED AS CSV PARTITIONED BY (k)",
    );
    assert_eq!(
        directory.list_entries("text"),
        ["k=", "k=%3Da%2F..", "k=__HIVE_DEFAULT_PARTITION__"]
    );
    assert_eq!(directory.list_entries("numbers"), ["k=0", "k=__HIVE_DEFAULT_PARTITION__"]);
}

#[test]
fn every_json_target_keeps_non_finite_numbers() {
    let directory = TestDirectory::new();
    let copy = "COPY (SELECT 1 AS k, [-1.0 / 0] AS x) TO";
    directory.query_csv(&format!(
        "{copy} 'plain/' STORED AS JSON;
         {copy} 'parts/' STORED AS JSON PARTITIONED BY (k);
         {copy} 'compressed/' STORED AS JSON OPTIONS ('format.compression' 'gzip');
         {copy} 'a.jsonl.gz'"
    ));
    let find_file = |name: &str| format!("{name}/{}", directory.list_entries(name)[0]);
    let expected = "{\"k\":1,\"x\":[\"-Infinity\"]}\n";
    assert_eq!(directory.read_file(&find_file("plain")), expected);
    assert_eq!(directory.read_file(&find_file("parts/k=1")), "{\"x\":[\"-Infinity\"]}\n");
    assert_eq!(read_gzip(&directory, &find_file("compressed")), expected);
    assert_eq!(read_gzip(&directory, "a.jsonl.gz"), expected);
}

#[test]
fn file_name_selects_format_and_compression() {
    let directory = TestDirectory::new();
    let query = "SELECT 1 AS a, 2 AS b";
    directory.query_csv(&format!(
        "COPY ({query}) TO 'a.csv.gz' STORED AS CSV; COPY ({query}) TO 'a.tsv'"
    ));
    assert_eq!(read_gzip(&directory, "a.csv.gz"), "a,b\n1,2\n");
    assert_eq!(directory.read_file("a.tsv"), "a\tb\n1\t2\n");
    directory.run_dfmine(&["-o", "b.tsv", "-c", query]).expect_success();
    assert_eq!(directory.read_file("b.tsv"), "a\tb\n1\t2\n");
    directory.assert_fails(&format!("COPY ({query}) TO 'a.csv' STORED AS XLSX"), &["not XLSX"]);
}

#[test]
fn copy_preserves_ordering_by_unprojected_columns() {
    let directory = TestDirectory::new();
    let query = "SELECT value % 2 AS a, -value AS b FROM range(40000) ORDER BY a, value DESC";
    directory.query_csv(&format!("COPY ({query}) TO 'a.csv'"));
    let format_rows = |parity: i32| {
        (0..20000).rev().map(move |half| format!("{parity},{}\n", -(2 * half + parity)))
    };
    let rows: String = (0..2).flat_map(format_rows).collect();
    assert!(directory.read_file("a.csv") == format!("a,b\n{rows}"));
}

#[test]
fn tilde_is_the_home_directory_in_every_path() {
    let directory = TestDirectory::with_file(
        "home/a.sql",
        "COPY (SELECT 1 AS n) TO '~/d/' STORED AS PARQUET;
         CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '~/d/';
         COPY t TO '~/copy.csv';
         FROM t;
         .plot ~/plot.html
         .output ~/second.csv
         .read ~/b.sql",
    );
    directory.write_file("home/b.sql", ".open ~/copy.csv\nFROM \"copy\"");
    let mut command = directory.create_command();
    command.env("HOME", directory.resolve_path("home")).args([
        "-f",
        "~/a.sql",
        "-o",
        "~/first.csv",
    ]);
    super::ProcessOutput::capture(&mut command).expect_success();
    for name in ["copy", "first", "second"] {
        assert_eq!(directory.read_file(&format!("home/{name}.csv")), "n\n1\n");
    }
    assert!(directory.resolve_path("home/plot.html").exists());
    assert_eq!(directory.list_entries(""), ["home"]);
}
