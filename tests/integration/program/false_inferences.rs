//! Plain tables that resemble a special layout, and special layouts that resemble a plain table.

use super::TestDirectory;

#[track_caller]
fn assert_unchanged(content: &str) {
    assert_eq!(TestDirectory::with_file("a.csv", content).query_csv("FROM 'a.csv'"), content);
}

#[test]
fn region_codes_are_not_padding() {
    assert_unchanged("buyer,origin,target\nann,EU,NA\nbob,NA,NA\ncy,EU,EU\n");
}

#[test]
fn product_named_like_a_total_is_never_dropped() {
    assert_unchanged("item,price,discount\nsoap,2.5,5\nsalt,1.5,5\nAll Purpose Flour,3.5,10\n");
    let directory =
        TestDirectory::with_file("a.csv", "item,quantity\nsoap,1\nsalt,2\nAll Bran,3\n");
    directory.assert_fails("FROM 'a.csv'", &["All Bran", "keep_total"]);
}

#[test]
fn value_equal_to_its_column_name_does_not_hide_the_header() {
    let format_row = |index: usize| {
        format!("{},{}\n", ["ann", "bob", "cy"][index % 3], ["page", "cart"][index % 2])
    };
    assert_unchanged(&format!("user,page\n{}", (0..60).map(format_row).collect::<String>()));
}

#[test]
fn column_of_lists_without_a_header_keeps_its_first_basket() {
    let directory =
        TestDirectory::with_file("a.csv", "\"['ash', 'elm']\"\n['elm']\n\"['oak', 'elm']\"\n");
    let sql = "SELECT count FROM frequent_itemsets('a.csv', min_count => 2)";
    assert_eq!(directory.query_csv(sql), "count\n3\n");
}

#[test]
fn pandas_extension_arrays_are_lists() {
    let content = "order,item\n1,\"<StringArray>\n['ash', 'elm']\nLength: 2, dtype: str\"\n\
                   2,\"<StringArray>\n['elm']\nLength: 1, dtype: str\"\n";
    let sql =
        "SELECT items[1] AS item FROM frequent_itemsets('a.csv', items => item, min_count => 2)";
    assert_eq!(TestDirectory::with_file("a.csv", content).query_csv(sql), "item\nelm\n");
}

#[test]
fn header_above_a_skipped_index_is_not_a_basket() {
    let directory =
        TestDirectory::with_file("a.csv", ",0,1,2\n0,ash,elm,\n1,elm,,\n2,oak,elm,fir\n");
    let sql = "SELECT count(*) AS n FROM read_baskets('a.csv', skip_columns => 1)";
    assert_eq!(directory.query_csv(sql), "n\n3\n");
}

#[test]
fn integers_padded_as_floats_are_one_item() {
    let directory = TestDirectory::with_file("a.csv", "0,1,2\n7,8.0,\n8,,\n9,8.0,5.0\n");
    directory.assert_fails("FROM read_baskets('a.csv', header => true)", &["8.0", "items => '*'"]);
    let sql = "SELECT count FROM frequent_itemsets(read_csv('a.csv', header => true), \
               items => '*', min_count => 2)";
    assert_eq!(directory.query_csv(sql), "count\n3\n");
}

#[test]
fn index_name_row_of_a_pivot_table_is_not_a_basket() {
    let directory =
        TestDirectory::with_file("a.csv", "item,ash,elm\norder,,\nA-one,1,\nB-two,1,1\n");
    directory.assert_fails("FROM 'a.csv'", &["line 2", "header_rows => 2"]);

    directory.write_file("b.csv", ",sold,sold\nitem,ash,elm\norder,,\n100,1,\n101,1,2\n102,3,4\n");
    directory.assert_fails("FROM read_csv('b.csv', header_rows => 2)", &["header_rows => 3"]);
    let actual = directory.query_csv("FROM read_csv('b.csv', header_rows => 3) LIMIT 1");
    assert_eq!(actual, "item,ash,elm\n100,1,\n");
}

#[test]
fn row_names_without_a_header_field_are_the_first_column() {
    let content = "\"id\",\"item\"\n\"1\",7,\"ash\"\n\"2\",7,\"elm\"\n\"3\",8,\"ash\"\n";
    let actual =
        TestDirectory::with_file("a.csv", content).query_csv("SELECT id, item FROM 'a.csv'");
    assert_eq!(actual, "id,item\n7,ash\n7,elm\n8,ash\n");
}

#[test]
fn all_null_rows_round_trip() {
    let sql = "COPY (FROM (VALUES (1, 'x'), (NULL, NULL), (3, 'y'), (NULL, NULL)) AS t (id, code)) \
               TO 'a.csv'; SELECT count(*) AS row_count, count(id) AS id_count FROM 'a.csv'";
    assert_eq!(TestDirectory::new().query_csv(sql), "row_count,id_count\n4,2\n");
}

#[test]
fn misleading_names_do_not_reverse_clustered_ids() {
    let format_row =
        |index: usize| format!("{},{}\n", index / 2, ["adult", "child", "senior"][index % 3]);
    let content =
        format!("product_id,ticket type\n{}", (0..40).map(format_row).collect::<String>());
    TestDirectory::with_file("a.csv", content).assert_fails(
        "FROM frequent_itemsets('a.csv', min_count => 1)",
        &["id => product_id, item => \"ticket type\""],
    );
}
