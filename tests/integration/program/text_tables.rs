//! The inference of a table's rows and types is verified against the data, or is an error.

use super::TestDirectory;

#[track_caller]
fn assert_reads(content: &str, options: &str, expected: &str) {
    let actual = TestDirectory::with_file("a.csv", content)
        .query_csv(&format!("FROM read_csv('a.csv'{options})"));
    assert_eq!(actual, expected, "{content:?}");
}

#[track_caller]
fn assert_rejects(content: &str, expected_fragments: &[&str]) {
    TestDirectory::with_file("a.csv", content).assert_fails("FROM 'a.csv'", expected_fragments);
}

#[test]
fn first_row_similar_to_later_rows_is_data() {
    for content in
        ["B7,saffron\nB8,salt\nB9,salt\n", "ann,tea\nann,jam\nbob,tea\n", "ash,elm\nelm,ash\n"]
    {
        assert_reads(content, "", &format!("column_1,column_2\n{content}"));
    }
}

#[test]
fn first_row_dissimilar_to_later_rows_is_the_header() {
    for content in [
        "501,502,503\n1,0,1\n0,1,1\n",
        "0,1,2\n1,0,1\n0,1,1\n",
        "0,1,2\nash,elm,oak\nelm,,\noak,ash,\n",
        "tree_a,tree_b,tree_c\nash,elm,oak\nelm,,\noak,ash,\n",
        "id,Y2023,Y2024\n1,7000,8000\n2,7100,8100\n",
        "child,parent\nelm,tree\ntree,plant\nplant,\n",
        "ash,elm,oak\nyes,yes,yes\nyes,,\nyes,yes,\n",
    ] {
        assert_reads(content, "", content);
    }
}

#[test]
fn first_row_with_conflicting_evidence_requires_header_option() {
    for content in [
        "R90417,salt\n90418,tea\n90419,jam\n",
        "ann,saffron\nann,salt\nbob,salt\n",
        "part1,part2\npart5,part7\npart6,part7\n",
        "0,1\n0,2\n3,4\n",
        "1,2,3\n1,0,1\n0,1,1\n",
    ] {
        assert_rejects(content, &["line 1", "header => true", "header => false"]);
        assert_reads(content, ", header => true", content);
    }
}

#[test]
fn short_rows_that_may_be_data_are_not_skipped_as_a_title() {
    assert_rejects("ash,elm\nfir,oak,yew,box\nfig,bay,gum,may\n", &["line 2", "skip => 1"]);
    assert_reads("Trees\nname,soil\nash,clay\n", "", "name,soil\nash,clay\n");
}

#[test]
fn additional_header_rows_are_not_data() {
    assert_reads("id,n\n1,5\nid,n\n2,6\n", "", "id,n\n1,5\n2,6\n");
    let content = "id,mass\n,kg\n1,5\n2,6\n";
    assert_rejects(content, &["line 2", "header_rows => 2"]);
    assert_reads(content, ", header_rows => 2", "id,mass\n1,5\n2,6\n");
    assert_reads(content, ", header_rows => 1", content);
}

#[test]
fn totals_row_is_verified_against_the_column_sum() {
    let rows = "maker,origin,sold\nAcme,US,1.5\nBolt,UK,2.25\n";
    for total in ["Total,,3.75\n", "Total sold,-,3.75\n", "All,,3.75\n"] {
        assert_reads(&format!("{rows}{total}"), "", rows);
    }
    assert_reads("maker,sold\nAcme,1\nBolt,2\nTotal,3\n", "", "maker,sold\nAcme,1\nBolt,2\n");
    let brand = format!("{rows}Total Care,,9.5\n");
    assert_reads(&brand, "", &brand);
    let ambiguous = format!("{rows}Total,,9.5\n");
    assert_rejects(&ambiguous, &["line 4", "keep_total"]);
    assert_reads(&ambiguous, ", keep_total => true", &ambiguous);
    assert_reads(&ambiguous, ", keep_total => false", rows);
}

#[test]
fn empty_row_is_data_only_without_a_key_column() {
    let one_hot = "ash,elm\n1,1\n,\n1,\n";
    // The output has a quoted field in each row of NULLs.
    assert_reads(one_hot, "", "ash,elm\n1,1\n\"\",\n1,\n");
    assert_reads("id,elm\n1,1\n,\n2,\n,\n", "", "id,elm\n1,1\n2,\n");
    assert_reads("n\n1\n\"\"\n\n2\n", "", "n\n1\n\"\"\n2\n");
    let trailing = format!("{one_hot},\n");
    assert_rejects(&trailing, &["line 5", "keep_empty_rows"]);
    assert_reads(&trailing, ", keep_empty_rows => true", "ash,elm\n1,1\n\"\",\n1,\n\"\",\n");
    assert_reads(&trailing, ", keep_empty_rows => false", "ash,elm\n1,1\n1,\n");
}

#[test]
fn backslash_escapes_are_detected() {
    let escaped = "id,part\n1,\"3\\\" bolt, zinc\"\n2,\"nut 5\\\"\"\n3,\"a\\\\b\"\n";
    assert_reads(escaped, "", "id,part\n1,\"3\"\" bolt, zinc\"\n2,\"nut 5\"\"\"\n3,a\\b\n");
    assert_reads("id,path\n1,\"C:\\\"\n2,\"D:\\\"\n", "", "id,path\n1,C:\\\n2,D:\\\n");
}

#[test]
fn quote_that_spans_complete_rows_requires_quote_option() {
    for content in
        ["id,part\n1,\"long\n2,nut\n3,bolt 5\"\n", "id\tpart\na\t\"long\nb\tnut\nc\t5\"\n"]
    {
        assert_rejects(content, &["line 2", "quote => ''"]);
        let directory = TestDirectory::with_file("a.csv", content);
        for (quote, count) in [("", 3), ("\"", 1)] {
            let sql = format!("SELECT count(*) AS n FROM read_csv('a.csv', quote => '{quote}')");
            assert_eq!(directory.query_csv(&sql), format!("n\n{count}\n"));
        }
    }
    let address = "id,address\n1,\"Mill Lane\nYork, UK\"\n";
    assert_reads(address, "", address);
}

#[test]
fn null_marker_in_text_column_requires_evidence_or_an_option() {
    assert_reads("\"id\",\"land\"\n1,\"NA\"\n2,NA\n", "", "id,land\n1,NA\n2,\n");
    assert_reads("V1,V2,V3\nash,elm,NA\noak,NA,NA\n", "", "V1,V2,V3\nash,elm,\noak,,\n");
    assert_reads("id,land\n1,NA\n2,\\N\n3,DE\n", "", "id,land\n1,NA\n2,\n3,DE\n");
    assert_reads("id,land\n1,NA\n2,DE\n", ", null_text => 'NA'", "id,land\n1,\n2,DE\n");
}

#[test]
fn distinct_codes_with_one_numeric_value_require_an_option() {
    let content = "id,section\n1,3.2\n2,3.20\n";
    assert_rejects(content, &["line 3", "3.20", "text => 'section'", "decimal => '.'"]);
    assert_rejects("t\n1700000000.123456781\n1700000000.123456782\n", &["text => 't'"]);
    assert_reads(content, ", text => 'section'", content);
    assert_reads(content, ", decimal => '.'", "id,section\n1,3.2\n2,3.2\n");
    assert_reads("price\n2.50\n3.1\n4\n2.50\n", "", "price\n2.5\n3.1\n4.0\n2.5\n");
}

#[test]
fn other_column_decides_the_decimal_mark_only_with_the_separator() {
    assert_rejects("mass,shelves\n2.125,\"4,5\"\n", &["2.125", "decimal =>"]);
    assert_reads("mass;price\n2.125;4,5\n", "", "mass,price\n2125,4.5\n");
    assert_reads("host;price\n172.116.254.101;4,5\n", "", "host,price\n172.116.254.101,4.5\n");
    assert_reads("id,phone\n1,555.867.530\n", "", "id,phone\n1,555.867.530\n");
    assert_reads("id;people\n1;3.850.809\n", "", "id,people\n1,3850809\n");
}

#[test]
fn date_order_is_verified_or_set_by_option() {
    assert_reads("day\n03.04.2021\n", "", "day\n2021-04-03\n");
    assert_reads("day\n03.04.2021\n", ", date_order => 'mdy'", "day\n2021-03-04\n");
    assert_reads("day\n30/03/21\n01/04/21\n", "", "day\n2021-03-30\n2021-04-01\n");
    let year_first = "day\n21/03/30\n21/04/01\n";
    assert_rejects(year_first, &["line 2", "date_order", "'ymd'"]);
    assert_reads(year_first, ", date_order => 'ymd'", "day\n2021-03-30\n2021-04-01\n");
}

#[test]
fn times_keep_their_precision_and_order() {
    let nanoseconds = "t\n2021-03-04T05:06:07.000000008\n2021-03-04T05:06:07.000000009\n";
    assert_reads(nanoseconds, "", nanoseconds);
    let out_of_range = "t\n2021-03-04 05:06:07.000000008\n9999-12-31 00:00:00\n";
    assert_reads(out_of_range, "", out_of_range);
    let directory = TestDirectory::with_file("a.csv", "t\n1:05 PM\n10:00:30\n9:58\n");
    assert_eq!(directory.query_csv("FROM 'a.csv' ORDER BY t"), "t\n09:58:00\n10:00:30\n13:05:00\n");
}

#[test]
fn full_width_digits_are_numbers() {
    assert_reads("n\n－１２．５\n3.5\n", "", "n\n-12.5\n3.5\n");
}

#[test]
fn nan_among_booleans_is_null() {
    assert_reads("id,sold\n1,True\n2,nan\n", "", "id,sold\n1,true\n2,\n");
}

#[test]
fn unnamed_first_column_is_marked_as_row_index() {
    let sql = "SELECT arrow_metadata(column_1, 'mining.row_index') AS marked FROM 'a.csv'";
    assert_eq!(
        TestDirectory::with_file("a.csv", ",ash\n0,True\n").query_csv(sql),
        "marked\ntrue\n"
    );
}

#[test]
fn legacy_encoding_requires_encoding_option() {
    let directory = TestDirectory::with_file("a.csv", b"id,item\n1,\xa35 cr\xeape\n");
    directory.assert_fails("FROM 'a.csv'", &["line 2", "encoding => 'windows-1252'"]);
    let sql = "FROM read_csv('a.csv', encoding => 'windows-1252')";
    assert_eq!(directory.query_csv(sql), "id,item\n1,£5 crêpe\n");
}
