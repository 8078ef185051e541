//! Each encoding and dialect of a file produces the rows of the canonical file, or an error that
//! names the cause.

use super::{TestDirectory, assert_contains_all};
use crate::common::files::compress_gzip;

pub const CLEAN_CSV: &str = "\
id,day,product,price,code
1,2024-01-15,crème fraîche,2.5,007
1,2024-01-15,whole milk,1234.25,7
2,2024-02-03,Müsli,-0.75,012
";
pub const CLEAN_CSV_SCHEMA: &str = "column_name,data_type,is_nullable\n\
    id,Int64,YES\nday,Date32,YES\nproduct,Utf8,YES\nprice,Float64,YES\ncode,Utf8,YES\n";

/// Returns `text` in each encoding and line-ending style, with the name of the variant.
fn generate_encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let with_bom = format!("\u{feff}{text}");
    vec![
        ("plain", text.into()),
        ("crlf", text.replace('\n', "\r\n").into()),
        ("cr", text.replace('\n', "\r").into()),
        ("no final newline", text.trim_end().into()),
        ("empty rows", text.replace('\n', "\n\n  \n").into()),
        ("byte order mark", with_bom.clone().into()),
        ("utf-16le", with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be", with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("decomposed", text.replace('è', "e\u{300}").into()),
        ("gzip", compress_gzip(text)),
    ]
}

/// Returns [`CLEAN_CSV`] in each CSV dialect, with the name of the variant.
fn generate_dialects() -> Vec<(&'static str, String)> {
    let semicolons = CLEAN_CSV.replace(',', ";");
    let replace_dates =
        |first, second| CLEAN_CSV.replace("2024-01-15", first).replace("2024-02-03", second);
    let quoted = CLEAN_CSV.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\", \"")));
    vec![
        ("semicolons", semicolons.clone()),
        ("tabs", CLEAN_CSV.replace(',', "\t")),
        ("declared", format!("sep=|\n{}", CLEAN_CSV.replace(',', "|"))),
        ("quoted", quoted.collect()),
        ("title", format!("Sales, by day\n\n{CLEAN_CSV}")),
        ("padded title", format!("Sales;;;;\n;;;;\n{semicolons};;;;\n")),
        ("comments", format!("# Exported: today\n# By: the till\n{CLEAN_CSV}")),
        ("total", format!("{CLEAN_CSV}Total,,,1236,\n")),
        ("trailing separator", CLEAN_CSV.replace('\n', ",\n")),
        ("decimal commas", semicolons.replace('.', ",").replace("1234", "1.234")),
        ("accounts", CLEAN_CSV.replace("1234.25", "\"$1,234.25\"").replace("-0.75", "($0.75)")),
        ("day first", replace_dates("15/01/2024", "03/02/2024")),
        ("month first", replace_dates("1/15/24", "2/3/24")),
        ("dots", replace_dates("15.01.2024", "3.2.2024")),
        ("month names", replace_dates("15-Jan-2024", "\"February 3, 2024\"")),
    ]
}

#[test]
fn every_table_encoding_and_dialect_returns_the_same_rows() {
    let dialects = generate_dialects().into_iter().map(|(name, text)| (name, text.into_bytes()));
    for (variant, content) in generate_encodings(CLEAN_CSV).into_iter().chain(dialects) {
        let result =
            TestDirectory::with_file("a.csv", content).query_csv("FROM 'a.csv'; DESCRIBE 'a.csv'");
        assert_eq!(result, [CLEAN_CSV, CLEAN_CSV_SCHEMA].concat(), "{variant}");
    }
}

#[test]
fn every_basket_file_encoding_returns_the_same_rows() {
    let clean = "crème,whole milk\nwhole milk\ntea,crème,007\ntea,007\n";
    let padded = "crème;whole milk;\nwhole milk;;\n;;\ntea;crème;007\ntea;007;\n";
    let rows = "1,crème|whole milk\n2,whole milk\n3,tea|crème|007\n4,tea|007\n";
    let select = "SELECT id, array_to_string(items, '|') AS items FROM";
    for (variant, content) in
        generate_encodings(clean).into_iter().chain([("padded", padded.into())])
    {
        let sql = format!("{select} read_baskets('a.csv'); {select} 'a.csv'");
        let result = TestDirectory::with_file("a.csv", content).query_csv(&sql);
        assert_eq!(result, format!("id,items\n{rows}").repeat(2), "{variant}");
    }
    let directory = TestDirectory::with_file("a.dat", "Week 7, by till\n1 2  3 \n2\n4\t1\n");
    assert_eq!(
        directory.query_csv(&format!("{select} 'a.dat'")),
        "id,items\n1,1|2|3\n2,2\n3,4|1\n"
    );
}

#[test]
fn first_line_of_a_short_basket_file_is_not_a_header() {
    let numbers = "1 2 3\n4 5\n1\n";
    for (name, content) in
        [("a.csv", "milk,bread\nmilk\neggs,jam,milk\n"), ("a.txt", numbers), ("a.csv", numbers)]
    {
        let sql = format!("SELECT count(*) AS n, sum(cardinality(items)) AS items FROM '{name}'");
        assert_eq!(TestDirectory::with_file(name, content).query_csv(&sql), "n,items\n3,6\n");
    }
    TestDirectory::with_file("a.csv", "\" \"\n\n")
        .assert_fails("FROM 'a.csv'", &["expected at least one column"]);
    TestDirectory::with_file("a.dat", b"caf\xe9,th\xe9\nth\xe9\n")
        .assert_fails("FROM 'a.dat'", &["line 1", "encoding =>"]);
}

#[test]
fn json_array_is_detected_after_blank_lines_and_in_gzip() {
    let array = "\n [{\"n\": 1}, {\"n\": 2}]";
    for (name, content) in [("a.json", array.into()), ("A.JSON.GZ", compress_gzip(array))] {
        assert_eq!(
            TestDirectory::with_file(name, content).query_csv(&format!("FROM '{name}'")),
            "n\n1\n2\n"
        );
    }
}

#[test]
fn header_is_distinguished_from_titles_and_data() {
    for (content, expected) in [
        ("who,what\nann,tea\nbob,tea\n", "who,what\nann,tea\nbob,tea\n"),
        ("what\nwhole milk\nrye bread\n", "what\nwhole milk\nrye bread\n"),
        ("1,tea\n2,jam\n", "column_1,column_2\n1,tea\n2,jam\n"),
        (",what\n0,tea\n1,jam\n", "column_1,what\n0,tea\n1,jam\n"),
        ("#,a,A\n1,x,y\n", "#,a,A_3\n1,x,y\n"),
        ("what,2023,2024\ntea,1,2\n", "what,2023,2024\ntea,1,2\n"),
        ("Till,North\n\nid,what\n1,tea\n2,jam\n", "id,what\n1,tea\n2,jam\n"),
        ("what,sold\ntea,1\nTotal,2\n", "what,sold\ntea,1\nTotal,2\n"),
        ("id,what\n", "id,what\n"),
    ] {
        assert_eq!(TestDirectory::with_file("a.csv", content).query_csv("FROM 'a.csv'"), expected);
    }
}

#[test]
fn identifier_like_values_are_inferred_as_text() {
    let codes = "zip,phone,part,serial,land,cost\n\
                 01234,+4912,12E3,12345678901234567890,NA,$1\n1234,+4913,1E4,12345678901234567891,DE,€1\n";
    let actual = TestDirectory::with_file("a.csv", codes).query_csv("FROM 'a.csv'");
    assert_eq!(actual, codes.replace('+', "'+"));
}

#[test]
fn timestamps_and_null_markers_are_parsed() {
    let content = "seen,sent,n\n1/31/2024 1:05 PM,2024-01-31T12:00:00.5+01:00,n/a\n2/1/2024,2024-01-31 12:00Z,2\n";
    assert_eq!(
        TestDirectory::with_file("a.csv", content)
            .query_csv("SELECT seen, sent, n + 1 AS n FROM 'a.csv'"),
        "seen,sent,n\n2024-01-31T13:05:00,2024-01-31T11:00:00.500Z,\n2024-02-01T00:00:00,2024-01-31T12:00:00Z,3\n"
    );
}

/// Creates a file of over 1 MB, which is read in several blocks by several threads. Quoted line
/// breaks occur at the block boundaries.
fn create_large_file(last_row: &[u8]) -> TestDirectory {
    let rows = (0..40_000).map(|row| format!("{row},7,\"say \"\"a,\r\nb\"\"\",5\" nail\r\n"));
    TestDirectory::with_file(
        "a.csv",
        [b"n,code,words,part\r\n", rows.collect::<String>().as_bytes(), last_row].concat(),
    )
}

#[test]
fn last_row_can_change_the_types() {
    let sql = "SELECT sum(n) AS n, count(DISTINCT code) AS codes, count(DISTINCT words) AS words, \
               max(part) AS part FROM read_csv('a.csv', encoding => 'windows-1252')";
    let result = create_large_file(b"0.5,007,x,caf\xe9 cr\xe8me\n").query_csv(sql);
    assert_eq!(result, "n,codes,words,part\n799980000.5,2,2,café crème\n");
}

#[test]
fn malformed_file_is_rejected_with_its_line() {
    create_large_file(b"1,2,3,4,5\n").assert_fails("FROM 'a.csv'", &["line 80002", "5 fields"]);
    for (content, expected_fragments) in [
        (&b"id,what\n1,tea\n2\n"[..], ["line 3", "null_padding"]),
        (b"id,what\n1,\"tea\n2,jam\n3,\"egg\"\n", ["line 2", "quote"]),
        (b"\xef\xbb\xbfid,what\n1,tea\n2,caf\xe9\n", ["line 3", "encoding =>"]),
        (b"i\0d\0\n\0", ["not a text file", "utf-16"]),
        (&compress_gzip(CLEAN_CSV)[..40], ["a.csv", "incomplete"]),
        (b"", ["a.csv", "empty"]),
    ] {
        TestDirectory::with_file("a.csv", content)
            .assert_fails("FROM 'a.csv'", &expected_fragments);
    }
    TestDirectory::with_file("a.txt", "a,b\nc,\"d\n")
        .assert_fails("FROM read_baskets('a.txt')", &["line 2"]);
}

#[test]
fn ambiguous_column_error_names_the_required_option() {
    let directory = TestDirectory::with_file("a.csv", "id;day;n\n1;01/02/2024;1.234\n");
    assert_eq!(directory.query_csv("SELECT id FROM 'a.csv'"), "id\n1\n");
    directory
        .assert_fails("SELECT day FROM 'a.csv'", &["line 2", "01/02/2024", "date_order => 'dmy'"]);
    directory.assert_fails("SELECT n FROM 'a.csv'", &["line 2", "1.234", "decimal => ','"]);
    for (options, row) in [
        ("date_order => 'dmy', decimal => ','", "1,2024-02-01,1234"),
        ("date_order => 'mdy', decimal => '.'", "1,2024-01-02,1.234"),
        ("text => 'DAY, n'", "1,01/02/2024,1.234"),
    ] {
        let result = directory.query_csv(&format!("FROM read_csv('a.csv', {options})"));
        assert_eq!(result, format!("id,day,n\n{row}\n"));
    }
    directory.assert_fails(
        "FROM read_csv('a.csv', seperator => ';')",
        &["no option", "expected one of separator"],
    );
    directory.assert_fails("FROM read_csv('a.csv', skip => 'x')", &["skip must be a number"]);
}

#[test]
fn options_override_detection() {
    let directory = TestDirectory::with_file("a.csv", "it's \"odd\nx:y:z\n1:2\nTotal::3\n");
    let options =
        "skip => 1, separator => ':', header => false, null_padding => true, keep_total => true";
    let result = directory.query_csv(&format!("FROM read_csv('a.csv', {options})"));
    assert_eq!(result, "column_1,column_2,column_3\nx,y,z\n1,2,\nTotal,,3\n");
}

#[test]
fn inferred_layout_is_reported_on_stderr() {
    let directory = TestDirectory::with_file("a.csv", "Sales\nid,n\n1,1\n2,2\n3,about 3\nTotal,\n");
    let output = directory.run_dfmine(&["-c", "FROM 'a.csv'"]);
    assert_contains_all(
        &output.stderr,
        &["header is on line 2", "line 5 has 'about 3'", "line 6 is a row of totals"],
    );
}
