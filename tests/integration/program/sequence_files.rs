//! The variants of SPMF's format in `read_sequences`.

use super::TestDirectory;

/// The sequences of a file, with `+` between the items of an event and a space between events.
#[track_caller]
fn read_sequences(content: &str, options: &str) -> Vec<String> {
    let sql = format!(
        "SELECT string_agg(array_to_string(event, '+'), ' ' ORDER BY index) \
         FROM (SELECT id, unnest(sequence) AS event, unnest(range(array_length(sequence)::BIGINT)) AS index \
               FROM read_sequences('in.txt'{options})) GROUP BY id ORDER BY id"
    );
    TestDirectory::with_file("in.txt", content)
        .query_csv(&sql)
        .lines()
        .skip(1)
        .map(String::from)
        .collect()
}

#[test]
fn gaps_are_measured_in_the_timestamps_of_the_file() {
    let content = "-2\n<0> a -1 <5> b -1 -2\n<1> a -1 <2> -1 <3> b c -1 -2\n<0> a -1 <9> b -2\n";
    let sql = "SELECT count, support FROM seq_patterns(read_sequences('in.txt'), max_gap => 5, \
               min_count => 1) WHERE items = ['a', 'b']";
    assert_eq!(
        TestDirectory::with_file("in.txt", content).query_csv(sql),
        "count,support\n2,0.5\n"
    );
}

#[test]
fn ignore_times_keeps_the_order_of_the_file() {
    let content = "<5> a -1 <5> b -1 <1> c -1 -2\n";
    assert_eq!(read_sequences(content, ", ignore_times => true"), ["a b c"]);
}

#[test]
fn utilities_and_values_are_not_part_of_an_item() {
    let content = "1[4] a[1] -1 3[-2] -1 -2  SUtility:3\n1(2.5) -1 argv[1] <unk> -1 -2\n";
    assert_eq!(read_sequences(content, ""), ["1+a 3", "1 argv[1]+<unk>"]);
}

#[test]
fn item_names_replace_codes_and_never_merge_items() {
    let content = "@CONVERTED_FROM_TEXT\n@ITEM=1=green tea\n@ITEM=-1=|\n1 -1 9 -1 -2\n\
                   @ITEM=2=size=XL\n@ITEM=3=green tea\n@ITEM=4=9\n2 3 -1 4 -1 -2\n";
    assert_eq!(read_sequences(content, ""), ["green tea 9", "size=XL+green tea (3) 9 (4)"]);
    assert_eq!(read_sequences("1 -1 -2\n@ITEM=1=tea\n1 -1 -2\n", ""), ["1", "1"]);
}

#[test]
fn sequence_terminator_may_be_missing_from_all_lines() {
    assert_eq!(read_sequences("1 2 -1 3 -1\n4 -1\n", ""), ["1+2 3", "4"]);
}

#[test]
fn ambiguous_and_unknown_layouts_are_rejected() {
    for (content, message) in [
        ("1 2 3\n", "line 1: a sequence must end in -2"),
        ("1 -1 2 -1 #SUP: 3\n", "line 1: a sequence must end in -2"),
        ("1 -1 -2\n1 -1\n", "line 2: a sequence must end in -2"),
        ("1 -1\n2 -1 -2\n", "line 2: this line ends in -2"),
        ("1 * -3 2 -1 -2\n", "multidimensional"),
        ("a -1 -2\n#tag -1 b -1 -2\n", "line 2: '#tag' may start a comment or a sequence"),
        ("<2> a -1 <2> b -1 -2\n", "<2> follows <2>"),
        ("<2> a -1 b -1 -2\n", "item b has no timestamp"),
        ("<2> a <3> b -1 -2\n", "start of an event"),
        ("<0.5> a -1 -2\n", "not an integer"),
        ("@ITEM=1=a\n2 -1 -2\n@ITEM=2=b\n", "line 3: item 2 is named 'b'"),
    ] {
        let directory = TestDirectory::with_file("in.txt", content);
        directory.assert_fails("FROM read_sequences('in.txt')", &[message]);
    }
}
