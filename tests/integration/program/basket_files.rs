//! Only the items of a basket file become items, and a file in another format is an error.

use super::TestDirectory;
use crate::common::files::compress_gzip;

const BASKETS: &str = "ash,elm,oak\nelm\noak,ash\nelm,oak\n";
const EXPECTED: &str = "ash+elm+oak\nelm\noak+ash\nelm+oak\n";

/// Returns the baskets of `table`, one per line, with `+` between the items.
#[track_caller]
pub fn read_items(directory: &TestDirectory, table: &str) -> String {
    let output =
        directory.query_csv(&format!("SELECT array_to_string(items, '+') AS items FROM {table}"));
    output.strip_prefix("items\n").unwrap().to_owned()
}

#[track_caller]
fn assert_reads(name: &str, content: &str, options: &str, expected: &str) {
    let table = format!("read_baskets('{name}'{options})");
    assert_eq!(
        read_items(&TestDirectory::with_file(name, content), &table),
        expected,
        "{content:?}"
    );
}

#[track_caller]
fn assert_rejects(name: &str, content: &str, expected_fragments: &[&str]) {
    let sql = format!("FROM read_baskets('{name}')");
    TestDirectory::with_file(name, content).assert_fails(&sql, expected_fragments);
}

#[test]
fn headers_counts_row_numbers_and_padding_are_not_items() {
    for content in [
        BASKETS,
        &format!("0,1,2\n{BASKETS}"),
        &format!("Tree 1,Tree 2,Tree 3\n{BASKETS}"),
        "size,a,b,c\n3,ash,elm,oak\n1,elm,,\n2,oak,ash,\n2,elm,oak,\n",
        ",trees\n1,ash,elm,oak\n2,elm\n3,oak,ash\n4,elm,oak\n",
        "ash,elm,oak\nelm,NA,NA\noak,ash,NA\nelm,oak,NA\n",
        "\"ash,elm,oak\"\nelm\n\"oak,ash\"\n\"elm,oak\"\n",
    ] {
        assert_reads("a.csv", content, "", EXPECTED);
    }
}

#[test]
fn first_line_that_does_not_recur_requires_header_option() {
    for first_line in ["trees", "yew,fir,box"] {
        let content = format!("{first_line}\n{BASKETS}");
        assert_rejects("a.csv", &content, &["line 1", "header => true"]);
        TestDirectory::with_file("a.csv", &content).assert_fails("FROM 'a.csv'", &["read_baskets"]);
        assert_reads("a.csv", &content, ", header => true", EXPECTED);
        let expected = format!("{}\n{EXPECTED}", first_line.replace(',', "+"));
        assert_reads("a.csv", &content, ", header => false", &expected);
    }
    assert_reads("a.csv", "yew\nash,elm\nfir\nelm\n", "", "yew\nash+elm\nfir\nelm\n");
    for title in ["Products", "Survey\n", "Survey,,"] {
        assert_rejects("a.csv", &format!("{title}\nash,elm\nfir\nelm\n"), &["header => true"]);
    }
}

#[test]
fn id_like_first_field_requires_skip_columns() {
    for ids in [
        ["T7", "T9", "T12", "T3"],
        ["904", "77", "310", "5"],
        ["2021-03-04", "2021-03-04", "2021-03-05", "2021-03-05"],
    ] {
        let lines = ids.iter().zip(BASKETS.lines()).map(|(id, items)| format!("{id},{items}\n"));
        let content: String = lines.collect();
        assert_rejects("a.csv", &content, &["first field", "skip_columns => 1"]);
        assert_reads("a.csv", &content, ", skip_columns => 1", EXPECTED);
    }
    let numbered = "1 8 9\n2 8\n3 9 7\n4 7\n5 8 7\n";
    assert_rejects("a.dat", numbered, &["row number"]);
    assert_reads("a.dat", numbered, ", skip_columns => 1", "8+9\n8\n9+7\n7\n8+7\n");
    assert_reads("a.dat", numbered, ", skip_columns => 0", &numbered.replace(' ', "+"));
}

#[test]
fn rare_separator_is_verified_by_recurring_items() {
    let single_item_lines = "Red Oak\nElm\nAsh\nYew\nFir\n";
    let expected = format!("{single_item_lines}Elm+Red Oak\n");
    assert_reads("a.csv", &format!("{single_item_lines}Elm|Red Oak\n"), "", &expected);
    assert_rejects("a.csv", &format!("{single_item_lines}Box; dwarf\n"), &["separator => ';'"]);
    assert_rejects("a.csv", &format!("{}Elm;Ash\n", "Elm\n".repeat(1000)), &["line 1001"]);
}

#[test]
fn space_separated_words_are_separate_items() {
    let content = BASKETS.replace(',', " ");
    assert_reads("a.txt", &content, "", EXPECTED);
    assert_rejects("a.csv", &content, &["separator => ' '"]);
    let directory = TestDirectory::with_file("a.txt", &content);
    directory.assert_fails("FROM 'a.txt'", &["read_baskets('a.txt', separator => ' ')"]);
}

#[test]
fn spmf_metadata_and_utilities_are_not_items() {
    for (content, expected) in [
        ("%about\n4 5\n#more\n@KEY=x\n5\n", "4+5\n5\n"),
        ("@CONVERTED_FROM_TEXT\n@ITEM=4=red oak\n@ITEM=5=elm\n4 5\n5\n", "red oak+elm\nelm\n"),
        ("4 5:30:10 20\n5:7:7\n", "4+5\n5\n"),
    ] {
        let directory = TestDirectory::with_file("a.txt", content);
        assert_eq!(read_items(&directory, "'a.txt'"), expected);
    }
    assert_reads("a.txt", "#oak @ann\nelm #oak\n", "", "#oak+@ann\nelm+#oak\n");
}

#[test]
fn spmf_utilities_are_aligned_with_the_items() {
    // The first items are consecutive, like row numbers, and the only fraction is past the sample.
    let lines: String = (1..2000).map(|item| format!("{item} 5000:1:-2 3\n")).collect();
    let sql = "SELECT sum(cardinality(items)) AS items, sum(utilities[1]) AS first \
               FROM read_baskets('a.txt')";
    for (last_line, expected) in [("7:4:4", "3999,-3994\n"), ("7:0.5:0.5", "3999,-3997.5\n")] {
        let directory = TestDirectory::with_file("a.txt", format!("{lines}{last_line}"));
        assert_eq!(directory.query_csv(sql), format!("items,first\n{expected}"));
    }
    assert_rejects("a.txt", &format!("{lines}7 8:4:4"), &["2000", "one utility for each item"]);
    for last_line in ["4 5", "4 5:7:3"] {
        let content = format!("4 5:3:1 2\n5:7:7\n{last_line}\n");
        assert_rejects("a.txt", &content, &["one utility for each item", last_line]);
    }
}

#[test]
fn other_formats_are_rejected() {
    for (content, expected_fragment) in [
        ("4 -1 5 6 -1 -2\n5 -1 -2\n", "read_sequences"),
        ("t # 0\nv 0 C\nv 1 N\ne 0 1 2\n", "read_graphs"),
        ("@RELATION trees\n@attribute a {t}\n@data\nt\n", "read_arff"),
        ("7::31::4::97830\n7::45::5::97831\n", "'::'"),
        ("['ash', 'elm']\n['elm']\n", "brackets"),
        ("4 5 #SUP: 3\n5 #SUP: 4\n", "annotations"),
        ("ash,elm,oak\n1,0,1\n0,1,1\n1,1,0\n", "flags => '*'"),
    ] {
        assert_rejects("a.dat", content, &[expected_fragment]);
    }
}

#[test]
fn gzip_truncated_anywhere_is_an_error() {
    let compressed = compress_gzip("4 5\n5\n");
    let directory = TestDirectory::new();
    for length in [0, 1, 2, 9, 10, 12, compressed.len() - 8, compressed.len() - 1] {
        directory.write_file("a.dat.gz", &compressed[..length]);
        directory.assert_fails("FROM 'a.dat.gz'", &["a.dat.gz"]);
    }
}
