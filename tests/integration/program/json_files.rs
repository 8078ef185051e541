//! JSON files: layouts, type inference and corrupt files.

use super::{TestDirectory, assert_contains_all};
use crate::common::files::compress_gzip;

/// Returns the rows of `json` as newline-delimited JSON.
#[track_caller]
fn read_as_json_lines(json: impl AsRef<[u8]>) -> String {
    let directory = TestDirectory::with_file("a.json", json);
    directory.run_dfmine(&["--format", "ndjson", "-c", "FROM 'a.json'"]).expect_success()
}

#[test]
fn every_object_layout_returns_the_same_rows() {
    let lines = "{\"z\":1,\"a\":\"é\"}\n{\"z\":2,\"a\":\"],\"}\n";
    let array =
        "[\r\n  {\r\n \"z\": 1, \"a\": \"\\u00e9\"},\r\n {\"a\": \"],\", \"z\": 2}\r\n]\r\n";
    let utf16 = format!("\u{feff}{array}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        lines.into(),
        array.into(),
        lines.replace('{', "{\n").into_bytes(),
        format!("\u{feff}{lines}").into_bytes(),
        utf16,
        compress_gzip(lines),
        compress_gzip(array),
    ] {
        assert_eq!(read_as_json_lines(content), lines);
    }
}

#[test]
fn schema_inference_covers_the_last_row() {
    let early_rows = "{\"price\":2}\n".repeat(1500);
    let directory =
        TestDirectory::with_file("a.json", early_rows + "{\"price\":2.5,\"tag\":\"x\"}\n");
    assert_eq!(directory.query_csv("FROM 'a.json' WHERE price > 2"), "price,tag\n2.5,x\n");
}

#[test]
fn large_files_are_read_completely_with_several_partitions() {
    let rows = (0..40_000).map(|index| format!("{{\n\"n\": {index},\n\"x\": -1.5e+0\n}}"));
    let rows: Vec<_> = rows.collect();
    let directory = TestDirectory::with_file("array.json", format!("[{}]", rows.join(",")));
    directory.write_file("pretty.json", rows.join("\n"));
    for name in ["array.json", "pretty.json"] {
        let sql = format!(
            "SET datafusion.execution.target_partitions = 4;
             SET datafusion.optimizer.repartition_file_min_size = 1;
             SELECT sum(n) AS n, sum(x)::INT AS x FROM '{name}'"
        );
        assert_eq!(directory.query_csv(&sql), "n,x\n799980000,-60000\n");
    }
}

#[test]
fn plain_json_lines_are_scanned_by_datafusion() {
    let directory = TestDirectory::with_file("a.json", "{\"n\":1}\n{\"n\":2}\n");
    assert_contains_all(
        &directory.query_csv("EXPLAIN FORMAT INDENT FROM 'a.json'"),
        &["file_type=json"],
    );
}

#[test]
fn type_inference_is_lossless() {
    for (values, expected) in [
        (["18446744073709551615", "1"], None),
        (["-18446744073709551617", "1"], None),
        ([r#""Infinity""#, "1.5"], None),
        ([r#"["-Infinity"]"#, r#"[0.5,"NaN"]"#], None),
        ([r#""NaN""#, r#""007""#], None),
        (["9007199254740993", "0.5"], Some([r#""9007199254740993""#, r#""0.5""#])),
        ([r#""007""#, "1.10"], Some([r#""007""#, r#""1.10""#])),
        (["true", "1"], Some([r#""true""#, r#""1""#])),
        ([r#""\ud842\udfb7""#, r#""\\ud842\\udfb7""#], Some([r#""𠮷""#, r#""\\ud842\\udfb7""#])),
    ] {
        let to_lines =
            |values: [&str; 2]| values.map(|value| format!("{{\"v\":{value}}}\n")).concat();
        assert_eq!(read_as_json_lines(to_lines(values)), to_lines(expected.unwrap_or(values)));
    }
}

#[test]
fn json_output_round_trips() {
    let directory = TestDirectory::new();
    let query = "SELECT ['a'] AS items, [['a'], ['b']] AS pattern, 1.0 / 0.0 AS conviction";
    directory.query_csv(&format!("COPY ({query}) TO 'lines.json'"));
    directory.run_dfmine(&["-o", "array.json", "-c", query]).expect_success();
    for name in ["lines.json", "array.json"] {
        let sql = format!("FROM '{name}' WHERE conviction + 1 > 2");
        assert_eq!(directory.query_csv(&sql), directory.query_csv(query));
    }
}

#[test]
fn arrays_are_baskets_with_distinct_ids() {
    let directory = TestDirectory::with_file("d/a.json", r#"[["x", "y"], [], ["y"]]"#);
    directory.write_file("d/b.jsonl", "[]\n[\"x\"]\n");
    let sql = "SELECT id, array_to_string(items, '+') AS s FROM 'd/'
               WHERE cardinality(items) > 0 ORDER BY id";
    assert_eq!(directory.query_csv(sql), "id,s\n1,x+y\n3,y\n5,x\n");
}

#[test]
fn arrays_of_equal_length_require_the_layout_option() {
    let directory = TestDirectory::with_file("a.json", r#"[["t1", "x"], ["t1", "y"]]"#);
    directory.assert_fails("FROM 'a.json'", &["layout => 'baskets'", "orient='records'"]);
    let sql = "SELECT items[2] AS item FROM read_json('a.json', layout => 'baskets')";
    assert_eq!(directory.query_csv(sql), "item\nx\ny\n");
}

#[test]
fn object_that_wraps_a_table_requires_the_layout_option() {
    for document in [
        r#"{"id":{"0":1,"1":2},"item":{"0":"x","1":"y"}}"#,
        "{\"0\":{\"id\":1},\"1\":{\"id\":2}}\n",
        "{\"columns\":[\"id\"],\"index\":[0,1],\"data\":[[1],[2]]}\n",
        r#"{"schema":{"fields":[]},"data":[{"id":1},{"id":2}]}"#,
        r#"{"id":[1,2],"item":["x","y"]}"#,
        r#"{"total":2,"orders":[{"id":1},{"id":2}]}"#,
    ] {
        let directory = TestDirectory::with_file("a.json", document);
        directory.assert_fails("FROM 'a.json'", &["orient='records'", "layout => 'records'"]);
        let sql = "SELECT count(*) AS n FROM read_json('a.json', layout => 'records')";
        assert_eq!(directory.query_csv(sql), "n\n1\n");
    }
}

#[test]
fn invalid_file_is_rejected_with_its_line() {
    for (json, expected) in [
        ("[{\"a\":1},\n{\"a\":2}", "line 2: the file ends before the closing ]"),
        ("{\"a\":1}\n{\"a\":", "line 2: invalid JSON"),
        ("[{\"a\":1}]\n[{\"a\":2}]", "line 2: more text follows"),
        ("{\"a\":1}\n{\"a\":1,\"a\":2}", "line 2: an object has the key a twice"),
        ("{\"a\":{\"b\":1}}\n{\"a\":{\"b\":[1]}}", "line 2: the key a.b: expected a scalar"),
        ("{\"a\":1,\n\"b\":NaN}", "line 2: invalid JSON at `NaN}`"),
        ("{\"a\":1}\n7", "line 2: expected an object or an array"),
        (&("[".repeat(30_000) + &"]".repeat(30_000)), "nested more than 32 levels"),
    ] {
        TestDirectory::with_file("a.json", json)
            .assert_fails("FROM 'a.json'", &["a.json", expected]);
    }
}

#[test]
fn truncated_gzip_file_is_rejected() {
    let compressed = compress_gzip("{\"a\":1}\n{\"a\":2}\n");
    for length in [1, 2, 12, compressed.len() - 8, compressed.len() - 1] {
        let directory = TestDirectory::with_file("a.json.gz", &compressed[..length]);
        directory.assert_fails("FROM 'a.json.gz'", &["a.json.gz"]);
    }
}
