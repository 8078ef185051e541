//! Every file that can be read locally gives the same rows on a cluster.

use super::processes::TestCluster;
use crate::common::files::compress_gzip;
use crate::program::TestDirectory;

const JSON_LINES: &str =
    "{\"id\":1,\"item\":\"a\"}\n{\"id\":1,\"item\":\"b\"}\n{\"id\":2,\"item\":\"a\"}\n";
const ROWS: &str = "FROM 'lines.json'";

#[test]
fn every_file_format_is_mined_on_a_cluster() {
    let directory = TestDirectory::with_file("lines.json", JSON_LINES);
    let json_array = format!("[{}]", JSON_LINES.trim_end().replace('\n', ",\n"));
    directory.write_file("array.json", &json_array);
    directory.write_file("array.json.gz", compress_gzip(&json_array));
    directory.write_file("lines.json.gz", compress_gzip(JSON_LINES));
    directory.write_file("rows.csv.gz", compress_gzip("id,item\n1,a\n1,b\n2,a\n"));
    directory
        .run_dfmine(&["--format", "arrow", "-o", "stream.arrows", "-c", ROWS])
        .expect_success();
    directory.query_csv(&format!(
        "COPY ({ROWS}) TO 'file.arrow';
         COPY ({ROWS}) TO 'partitioned/' STORED AS PARQUET PARTITIONED BY (item);
         COPY (SELECT id::INT AS id, item {ROWS} WHERE id = 1) TO 'mixed/1.parquet';
         COPY (SELECT item, id {ROWS} WHERE id = 2) TO 'mixed/2.parquet'"
    ));
    let paths = [
        "'lines.json'",
        "'array.json'",
        "'array.json.gz'",
        "'lines.json.gz'",
        "'rows.csv.gz'",
        "'stream.arrows'",
        "'file.arrow'",
        "'partitioned/'",
        "'mixed/'",
    ];
    let external_tables = [
        "JSON LOCATION 'array.json' OPTIONS ('format.newline_delimited' 'false')",
        "JSON LOCATION 'lines.json.gz' OPTIONS ('format.compression' 'gzip')",
    ];
    let views = paths.map(|path| format!("CREATE VIEW t AS FROM {path}"));
    let tables = external_tables.map(|table| format!("CREATE EXTERNAL TABLE t STORED AS {table}"));

    let cluster = TestCluster::start_default();
    for definition in views.iter().chain(&tables) {
        let sql = format!(
            "{definition}; SET datafusion.execution.target_partitions = 3;
             SELECT array_to_string(items, '+') AS itemset, count
             FROM frequent_itemsets(t, id => id, item => item, min_count => 1) ORDER BY 1"
        );
        let output =
            directory.run_dfmine(&["--cluster", &cluster.address, "--format", "csv", "-c", &sql]);
        assert_eq!(output.expect_success(), "itemset,count\na,2\na+b,1\nb,1\n", "{definition}");
    }
}
