//! `read_arff` and `.arff` paths.

use super::TestDirectory;

#[track_caller]
fn assert_rows(content: &str, expected_rows: &[&str]) {
    let output = TestDirectory::with_file("in.arff", content).query_csv("FROM 'in.arff'");
    assert_eq!(output.lines().collect::<Vec<_>>(), expected_rows);
}

#[test]
fn dense_instances_follow_the_quoting_and_comment_rules() {
    let content = r#"% A comment, with a ' and a {
@RELATION "two words"

@Attribute 'unit price' REAL [0, 10] % a comment
@attribute size{small,'very large', "?"}
@attribute	note	String
@DATA
% 1,small,skipped
1.5, 'very large', 'it\'s 5\% {off}\tnow' % a comment
?,'?',?
2	small	50%
"#;
    let expected_rows =
        ["unit price,size,note", "1.5,very large,it's 5% {off}\tnow", ",?,", "2.0,small,50%"];
    assert_rows(content, &expected_rows);
}

#[test]
fn integers_are_exact_and_a_late_fraction_makes_a_float_column() {
    let header = "@relation r\n@attribute id numeric\n@attribute x integer\n@data\n";
    let content = format!("{header}{}1,0.5\n", "9007199254740993,1\n".repeat(20_000));
    let sql = "SELECT max(id) AS id, sum(x) AS x FROM 'in.arff'";
    assert_eq!(
        TestDirectory::with_file("in.arff", content).query_csv(sql),
        "id,x\n9007199254740993,20000.5\n"
    );
}

#[test]
fn sparse_instances_omit_zero_and_the_first_nominal_value() {
    let content = "@relation r\n@attribute n numeric\n@attribute c {b, a}\n@attribute u {t}\n\
                   @data\n{0 3, 1 a}\n{}\n{2 ?, 0 ?}\n7,a,t\n";
    assert_rows(content, &["n,c,u", "3,a,t", "0,b,t", ",b,", "7,a,t"]);
}

#[test]
fn declared_question_mark_is_the_missing_value() {
    let content = "@relation r\n@attribute n real\n@attribute c {?,t}\n@data\n1,?\n{1 t}\n{0 2}\n";
    assert_rows(content, &["n,c", "1,", "0,t", "2,"]);
}

#[test]
fn dates_follow_their_declared_pattern() {
    for (pattern, value, expected) in [
        ("", "2024-02-03T16:05:06", "2024-02-03T16:05:06"),
        ("dd/MM/yyyy", "01/02/1960", "1960-02-01"),
        ("yyyyMM", "202402", "2024-02-01"),
        ("'d MMM yy h:mm a'", "'3 Feb 24 4:05 PM'", "2024-02-03T16:05:00"),
        ("'yyyy-MM-dd HH'", "'2024-02-03 12'", "2024-02-03T12:00:00"),
        ("HH:mm:ss.SSS", "04:05:06.250", "1970-01-01T04:05:06.250"),
        ("\"yyyy-MM-dd'T'HH:mmXXX\"", "2024-02-03T04:05+01:00", "2024-02-03T03:05:00Z"),
    ] {
        let content = format!("@relation r\n@attribute d date {pattern}\n@data\n{value}\n");
        assert_rows(&content, &["d", expected]);
    }
}

#[test]
fn instance_weights_are_never_dropped() {
    let content = "@relation r\n@attribute c {a, b}\n@data\na\na, {3}\n{0 b}, {2}\n";
    let directory = TestDirectory::with_file("in.arff", content);
    directory.assert_fails("FROM 'in.arff'", &["line 5", "weight_column =>"]);
    let sql = "SELECT items[1] AS item, count \
               FROM frequent_itemsets(read_arff('in.arff', weight_column => 'w'), columns => '*', \
               weight => w, min_count => 1) ORDER BY item";
    assert_eq!(directory.query_csv(sql), "item,count\nc=a,4\nc=b,2\n");
}

#[test]
fn malformed_and_unsupported_files_are_rejected() {
    let header =
        "@relation r\n@attribute n numeric\n@attribute c {t}\n@attribute s string\n@data\n";
    let data_errors = [
        ("1,t", "line 6: expected a value for attribute s"),
        ("1,t,two words", "3 attributes"),
        ("1,,t,x", "a value is empty"),
        ("one,t,x", "n must be a number"),
        ("1,T,x", "c must be one of its declared values"),
        ("1,t,'x", "not closed"),
        ("{3 x}", "from 0 to 2"),
        ("{2 x, 2 y}", "listed twice"),
        ("{2 x", "index or }"),
        ("{0 1}", "s is omitted"),
        ("{1 t, 2 x}\n{2 y}", "both list and omit 't'"),
    ];
    let header_errors = [
        ("a,b\n1,2", "line 1: expected @relation"),
        ("@attribute a real", "needs a @data line"),
        ("@attribute a real\n@attribute a real", "declared twice"),
        ("@attribute bag relational", "relational is not supported"),
        ("@attribute d date yyyy-ww", "ww in the date format"),
        ("@attribute d date yyyy-MM-dd\n@data\n2023-02-29", "d must be a date"),
    ];
    let assert_rejected = |content: &str, message: &str| {
        TestDirectory::with_file("in.arff", content).assert_fails("FROM 'in.arff'", &[message]);
    };
    for (data, message) in data_errors {
        assert_rejected(&format!("{header}{data}\n"), message);
    }
    for (content, message) in header_errors {
        assert_rejected(content, message);
    }
}
