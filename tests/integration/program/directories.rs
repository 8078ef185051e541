//! Directories and globs in the layouts of Spark, Hive and pyarrow.

use std::fs;

use super::{TestDirectory, assert_contains_all};

const EXTENSIONS: [&str; 4] = ["parquet", "arrow", "json", "csv"];

/// A file to create, and the select list of its only row.
type FileSpec<'a> = (&'a str, &'a str);

/// Creates `files`, each with `extension` appended. `COPY` writes to a temporary name, so that it
/// does not interpret the final path.
fn create_directory(extension: &str, files: &[FileSpec]) -> TestDirectory {
    let directory = TestDirectory::new();
    let copies = files.iter().enumerate();
    let copies =
        copies.map(|(index, (_, row))| format!("COPY (SELECT {row}) TO 't{index}.{extension}';"));
    directory.query_csv(&copies.collect::<String>());
    for (index, (name, _)) in files.iter().enumerate() {
        let content = fs::read(directory.resolve_path(&format!("t{index}.{extension}"))).unwrap();
        directory.write_file(&format!("{name}.{extension}"), content);
    }
    directory
}

#[test]
fn partition_columns_are_typed_without_changing_a_value() {
    let files = [
        ("d/n=9/code=007/day=2024-01-31/rate=2/version=1.1/a", "1 AS id"),
        ("d/n=10/code=7/day=2024-02-01/rate=10.5/version=1.10/a", "2 AS id"),
    ];
    for extension in EXTENSIONS {
        let sql = "SELECT max(n) AS n, min(code) AS code, max(day) - INTERVAL '1 day' AS day,
                          max(rate) AS rate, count(DISTINCT version) AS versions FROM 'd/'";
        let expected = "n,code,day,rate,versions\n10,007,2024-01-31,10.5,2\n";
        assert_eq!(create_directory(extension, &files).query_csv(sql), expected, "{extension}");
    }
}

#[test]
fn partition_values_are_decoded_and_may_be_null() {
    let files = [
        ("d/shop%20name=A%2FB%3D100%25+/a", "1 AS id"),
        ("d/shop%20name=__HIVE_DEFAULT_PARTITION__/a", "2 AS id"),
        ("d/unpartitioned", "3 AS id"),
    ];
    for extension in EXTENSIONS {
        let directory = create_directory(extension, &files);
        let sql =
            r#"FROM 'd/' ORDER BY id; SELECT count(*) AS n FROM 'd/' WHERE "shop name" IS NULL"#;
        assert_eq!(
            directory.query_csv(sql),
            "id,shop name\n1,A/B=100%+\n2,\n3,\nn\n2\n",
            "{extension}"
        );
    }
}

#[test]
fn glob_partition_columns_start_at_the_first_wildcard() {
    let files = [("d/y=1/_m=5/a", "1 AS id"), ("d/y=2/_m=6/a", "2 AS id")];
    let directory = create_directory("parquet", &files);
    for glob in ["d/*/*/*.parquet", "./d/**/*.parquet", "d/y=*", "d/*/", "d/*"] {
        let rows = directory.query_csv(&format!("FROM '{glob}' ORDER BY id"));
        assert_eq!(rows, "id,y,_m\n1,1,5\n2,2,6\n", "{glob}");
    }
    assert_eq!(directory.query_csv("FROM 'd/y=2/*/a.parquet'"), "id,_m\n2,6\n");
}

#[test]
fn column_in_a_file_takes_precedence_over_its_directory() {
    let files = [("d/y=1/a", "1 AS id, 11 AS y"), ("d/y=2/a", "2 AS id")];
    for extension in ["parquet", "arrow"] {
        let sql = "FROM 'd/' ORDER BY id; SELECT id FROM 'd/' WHERE y = 11";
        assert_eq!(create_directory(extension, &files).query_csv(sql), "id,y\n1,11\n2,2\nid\n1\n");
    }
    create_directory("json", &files).assert_fails("FROM 'd/'", &["y=2/a.json", "no key y"]);
}

#[test]
fn scan_skips_partitions_and_receives_filters_and_projections() {
    let files = [("d/y=1/kept", "1 AS id, 2 AS other"), ("d/y=2/pruned", "3 AS id, 4 AS other")];
    let sql = "EXPLAIN FORMAT INDENT SELECT id FROM 'd/' WHERE y < 2 AND id > 0";
    let plan = create_directory("parquet", &files).query_csv(sql);
    assert_contains_all(&plan, &["kept.parquet", "pruning_predicate"]);
    assert!(
        !plan.contains("pruned.parquet") && !plan.contains("other"),
        "expected no pruned file in the plan: {plan}"
    );
}

#[test]
fn hidden_files_and_markers_are_not_data() {
    let names = ["d/a", "d/_old", "d/.tmp", "d/_temporary/0/b"];
    let directory = create_directory("parquet", &names.map(|name| (name, "1 AS id")));
    for name in ["d/_SUCCESS", "d/_metadata", "d/.a.parquet.crc", "d/._a.parquet"] {
        directory.write_file(name, "not Parquet");
    }
    directory.write_file("d/SUCCESS", "");
    for path in ["d/", "d/*", "d/*.parquet", "d/**/*.parquet", "d/_*.parquet", "d/_temporary/"] {
        assert_eq!(
            directory.query_csv(&format!("SELECT count(*) AS n FROM '{path}'")),
            "n\n1\n",
            "{path}"
        );
    }
}

#[test]
fn data_files_with_unknown_extensions_are_not_skipped() {
    let directory = create_directory("parquet", &[("d/a", "1 AS id")]);
    for name in ["d/000000_0", "d/b.parq", "d/c.parquet.gzip"] {
        fs::copy(directory.resolve_path("d/a.parquet"), directory.resolve_path(name)).unwrap();
    }
    directory.write_file("d/README", "Not data");
    assert_eq!(directory.query_csv("SELECT count(*) AS n FROM 'd/'"), "n\n4\n");
    directory.write_file("e/a.csv", "id\n1\n");
    directory.write_file("e/b.csv.zst", "compressed");
    directory.assert_fails("FROM 'e/'", &["b.csv.zst"]);
}

#[test]
fn schemas_are_merged_by_name_with_wider_types() {
    let files = [
        ("d/1", "1::INT AS n, 'a' AS s, 5 AS x, [1::INT] AS l, {p: 1} AS o, NULL AS e"),
        (
            "d/2",
            r#"arrow_cast('b', 'Dictionary(Int8, LargeUtf8)') AS "S", 1099511627776 AS n, 0.5 AS x,
               [2] AS l, {q: 3, p: 2} AS o, true AS e, 'z' AS late"#,
        ),
    ];
    for extension in ["parquet", "arrow"] {
        let sql = "SELECT n, s, x * 2 = 1 AS x, l[1] AS l, o['p'] AS p, o['q'] AS q, e, late
                   FROM 'd/' WHERE n > 0 ORDER BY n";
        let expected = "n,s,x,l,p,q,e,late\n1,a,false,1,1,,,\n1099511627776,b,true,2,2,3,true,z\n";
        assert_eq!(create_directory(extension, &files).query_csv(sql), expected, "{extension}");
    }
}

#[test]
fn timestamps_are_merged_to_the_finer_unit() {
    let files = [
        ("d/1", "arrow_cast('2024-01-01T00:00:00', 'Timestamp(ms)') AS t"),
        ("d/2", "arrow_cast('2024-01-01T00:00:00.000000001', 'Timestamp(ns)') AS t"),
    ];
    let sql = "SELECT count(DISTINCT t) AS n FROM 'd/' WHERE t >= '2024-01-01'";
    assert_eq!(create_directory("parquet", &files).query_csv(sql), "n\n2\n");
}

#[test]
fn merge_that_would_change_a_value_is_rejected() {
    let directory = create_directory("parquet", &[("d/1", "7 AS code"), ("d/2", "'007' AS code")]);
    directory.assert_fails("FROM 'd/'", &["column code is Int64", "1.parquet", "2.parquet"]);
    let files = [("d/1", "9007199254740993 AS id"), ("d/2", "1.0 AS id")];
    create_directory("parquet", &files).assert_fails("FROM 'd/'", &["a double would round"]);
}

#[test]
fn tables_with_a_transaction_log_are_rejected() {
    for (format, log_file) in [
        ("Delta Lake", "lake/t/_delta_log/0.json"),
        ("Hudi", "lake/t/.hoodie/hoodie.properties"),
        ("Iceberg", "lake/t/metadata/v1.metadata.json"),
    ] {
        let directory = create_directory("parquet", &[("lake/t/data/y=1/a", "1 AS id")]);
        directory.write_file(log_file, "{}");
        for path in ["lake/", "lake/t", "lake/t/data/y=1/", "lake/t/data/*/*.parquet"] {
            directory.assert_fails(&format!("FROM '{path}'"), &[format]);
        }
        assert_eq!(directory.query_csv("FROM 'lake/t/data/y=1/a.parquet'"), "id\n1\n");
    }
}

#[test]
fn view_reflects_added_and_replaced_files() {
    for extension in EXTENSIONS {
        let directory = create_directory(extension, &[("d/1", "1 AS n")]);
        let sql = format!(
            "CREATE VIEW v AS SELECT sum(n) AS n FROM 'd/*.{extension}'; FROM v;
             COPY (SELECT 2 AS n) TO 'd/2.{extension}'; FROM v;
             COPY (SELECT 5 AS n) TO 'd/1.{extension}'; FROM v"
        );
        assert_eq!(directory.query_csv(&sql), "n\n1\nn\n3\nn\n7\n", "{extension}");
    }
}

#[cfg(unix)]
#[test]
fn symbolic_link_does_not_duplicate_rows() {
    let directory = TestDirectory::with_file("d/2024.csv", "id\n1\n");
    std::os::unix::fs::symlink("2024.csv", directory.resolve_path("d/latest.csv")).unwrap();
    assert_eq!(directory.query_csv("FROM 'd/'"), "id\n1\n");
}
