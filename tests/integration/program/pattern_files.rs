//! Patterns that were written to a file give the same counts when they are read back.

use super::TestDirectory;

/// Writes the result of `function` in each format, and measures it on the same input. `columns`
/// are the columns that define a pattern.
#[track_caller]
fn assert_round_trip(function: &str, input: &str, columns: &str) {
    let directory = TestDirectory::new();
    let patterns = format!("{function}({input}, min_count => 1)");
    let format_query =
        |from: &str| format!("SELECT {columns}, count FROM {from} ORDER BY {columns}");
    let expected = directory.query_csv(&format_query(&patterns));
    assert!(expected.lines().count() > 2, "expected more than 2 lines, got {expected:?}");
    for path in ["patterns.csv", "patterns.json", "patterns.parquet"] {
        directory.query_csv(&format!("COPY (FROM {patterns}) TO '{path}'"));
        let actual = directory
            .query_csv(&format_query(&format!("measure_patterns({input}, patterns => '{path}')")));
        assert_eq!(actual, expected, "{path}");
    }
}

#[test]
fn itemsets_and_rules_round_trip() {
    for items in [
        r#"['a, b', 'it''s "x"', 'NULL', '[c]', '', chr(92), chr(10), '007']"#,
        "[10, -2, 9000000000]",
        "[DATE '2024-02-29', DATE '1969-12-31']",
        "[CAST(0.1 AS REAL), CAST(2.7 AS REAL)]",
    ] {
        assert_round_trip("frequent_itemsets", &format!("(SELECT {items} AS x)"), "items");
    }
    assert_round_trip("assoc_rules", "(SELECT [1, 2, 3] AS x)", "antecedent, consequent");
}

#[test]
fn sequential_patterns_and_rules_round_trip() {
    let input = "(SELECT [[1, 20], [3], [1]] AS x)";
    assert_round_trip("seq_patterns", input, "pattern, items");
    assert_round_trip("seq_rules", input, "antecedent, consequent");
}

#[test]
fn subgraphs_round_trip() {
    let input = "(SELECT * FROM (VALUES (1, 1, 2, 'C', 'O', 2), (1, 1, 3, 'C', NULL, NULL)) \
                 t(graph, source, target, source_label, target_label, label))";
    assert_round_trip("subgraphs", input, "dfs_code, vertices");
}
