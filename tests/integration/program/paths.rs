//! Files, directories and globs as tables.

use super::TestDirectory;

#[test]
fn directory_or_glob_of_text_files_is_one_table() {
    let directory = TestDirectory::with_file("sales [1]/a.csv", "id,item\n1,7\n");
    directory.write_file("sales [1]/old/b.CSV", "Item;ID\n007;2\n");
    directory.write_file("sales [1]/README.txt", "Not data");
    assert_eq!(directory.query_csv("FROM 'sales [1]/'"), "id,item\n1,7\n2,007\n");
    assert_eq!(directory.query_csv("FROM 'sales*/*.csv'"), "id,item\n1,7\n");
    directory.write_file("sales [1]/c.csv", "id,product\n3,tea\n");
    directory.assert_fails("FROM 'sales [1]/'", &["c.csv: the columns are id, product"]);
}

#[test]
fn directory_or_glob_of_parquet_files_is_one_table() {
    let directory = TestDirectory::new();
    directory.query_csv(
        "COPY (SELECT 1 AS n) TO 'a b/[1].parquet'; COPY (SELECT 2 AS n) TO 'a b/old/2.parquet';
         COPY (SELECT 4 AS n, 'x' AS part) TO 'parts/' STORED AS PARQUET PARTITIONED BY (part)",
    );
    for (path, sum) in
        [("a b/[1].parquet", 1), ("a b/*.parquet", 1), ("a b/", 3), ("**/*.parquet", 7)]
    {
        assert_eq!(
            directory.query_csv(&format!("SELECT sum(n) AS n FROM '{path}'")),
            format!("n\n{sum}\n")
        );
    }
    assert_eq!(directory.query_csv("FROM './parts'"), "n,part\n4,x\n");
    assert_eq!(
        directory.query_csv("CREATE TABLE parts AS SELECT n FROM 'parts/'; FROM parts"),
        "n\n4\n"
    );
}

#[test]
fn json_and_arrow_output_files_round_trip() {
    let directory = TestDirectory::new();
    for name in ["a.json", "a.ndjson", "a.arrow"] {
        directory.run_dfmine(&["-o", name, "-c", "SELECT 1 AS n"]).expect_success();
        assert_eq!(directory.query_csv(&format!("FROM '{name}'")), "n\n1\n");
    }
}

#[test]
fn path_argument_registers_a_table_that_reflects_file_changes() {
    let directory = TestDirectory::with_file("Sales 2024.csv", "n\n1\n");
    let sql = "COPY (SELECT 22 AS n) TO 'Sales 2024.csv'; FROM sales_2024";
    assert_eq!(
        directory.run_dfmine(&["Sales 2024.csv", "--format", "csv", "-c", sql]).expect_success(),
        "n\n22\n"
    );
}

#[test]
fn missing_file_error_includes_the_path() {
    let directory = TestDirectory::with_file("sales/a.csv", "n\n1\n");
    directory.assert_fails("FROM 'b.csv'", &["there is no file 'b.csv'"]);
    directory.assert_fails("FROM 'sales/*.parquet'", &["no data file matches"]);
    directory.assert_fails("FROM sales", &["write './sales'"]);
}

#[test]
fn column_names_are_case_insensitive_unless_ambiguous() {
    let directory = TestDirectory::with_file("a.csv", "OrderID,Product\n1,Tea\n1,tea\n2,TEA\n");
    let sql = "SELECT orderid, count(a.product) AS n FROM 'a.csv' a\n\
               WHERE 'é' <> PRODUCT GROUP BY orderid ORDER BY orderid";
    assert_eq!(directory.query_csv(sql), "OrderID,n\n1,2\n2,1\n");
    let sql = "SELECT count FROM frequent_itemsets('a.csv', id => orderid, item => product, min_count => 1) LIMIT 1";
    assert_eq!(directory.query_csv(sql), "count\n1\n");
    directory.assert_fails(
        r#"SELECT ab FROM (SELECT 1 AS "Ab", 2 AS "aB")"#,
        &["no column ab", "\"Ab\""],
    );
}
