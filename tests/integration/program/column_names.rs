//! Column names in `USING`, `NATURAL JOIN` and the options of `*`.

use super::TestDirectory;

/// The left table's name sorts last, because DataFusion takes a key from the name that sorts first.
const TABLES: &str = r#"CREATE TABLE z ("ID" INT, x TEXT) AS VALUES (1, 'a'), (2, 'b');
    CREATE TABLE b (id INT, y TEXT) AS VALUES (2, 'p'), (3, 'q');
    CREATE TABLE c (id INT, w TEXT) AS VALUES (3, 'r'), (4, 's');"#;

#[track_caller]
fn assert_rows(query: &str, expected: &str) {
    let actual = TestDirectory::new().query_csv(&format!("{TABLES} {query}"));
    assert_eq!(actual.trim_end().replace('\n', " "), expected, "{query}");
}

#[test]
fn join_keys_are_case_insensitive() {
    assert_rows("FROM z NATURAL JOIN b", "ID,x,y 2,b,p");
    assert_rows("FROM b JOIN z USING (Id)", "id,y,x 2,p,b");
    assert_rows("SELECT id, b.* FROM z NATURAL JOIN b WHERE ID > 1 GROUP BY ALL", "ID,id,y 2,2,p");
    assert_rows("WITH u AS (FROM z NATURAL JOIN b) FROM u NATURAL JOIN (FROM b)", "ID,x,y 2,b,p");
    assert_rows("FROM z LEFT ANTI JOIN b USING (id)", "ID,x 1,a");
    assert_rows(
        "SELECT n FROM z JOIN b USING (id), LATERAL (SELECT id + 1 AS n FROM c LIMIT 0)",
        "n",
    );
    assert_rows(
        "SELECT items FROM frequent_itemsets((SELECT id, y FROM z NATURAL JOIN b), id => id, item => y, min_count => 1)",
        r#"items "[""p""]""#,
    );
}

#[test]
fn outer_join_key_is_coalesced() {
    assert_rows("FROM c LEFT JOIN b USING (id) ORDER BY id", "id,w,y 3,r,q 4,s,");
    assert_rows("SELECT id FROM b RIGHT JOIN c USING (id) ORDER BY id", "id 3 4");
    assert_rows("SELECT id, c.id FROM b FULL JOIN c USING (id) ORDER BY id", "id,id_2 2, 3,3 4,4");
    assert_rows(
        "FROM z NATURAL FULL JOIN b FULL JOIN c USING (id) ORDER BY id",
        "ID,x,y,w 1,a,, 2,b,p, 3,,q,r 4,,,s",
    );
    assert_rows(
        "SELECT id, count(*) AS n FROM b FULL JOIN (c JOIN b AS d USING (id)) USING (id)
         WHERE id > 0 GROUP BY id ORDER BY id DESC",
        "id,n 3,1 2,1",
    );
    assert_rows("SELECT -id AS id FROM b FULL JOIN c USING (id) ORDER BY id", "id -4 -3 -2");
}

#[test]
fn wildcard_options_are_case_insensitive() {
    assert_rows("SELECT * REPLACE (id + 10 AS id) FROM z", "ID,x 11,a 12,b");
    assert_rows("SELECT * REPLACE (upper(Y) AS Y) FROM b", "id,y 2,P 3,Q");
    assert_rows("SELECT * EXCLUDE (id) FROM z", "x a b");
    assert_rows("SELECT t.* EXCEPT (ID) FROM b AS t, z WHERE x = 'a'", "y p q");
    assert_rows("SELECT * EXCLUDE (id) FROM z JOIN b USING (id)", "x,y b,p");
    assert_rows("SELECT * RENAME (id AS x, x AS id) FROM z", "x,id 1,a 2,b");
    assert_rows("SELECT * ILIKE 'i%' FROM z", "ID 1 2");
}

#[test]
fn unknown_and_ambiguous_names_are_rejected() {
    let assert_query_fails = |query: &str, expected_fragment: &str| {
        TestDirectory::new().assert_fails(&format!("{TABLES} {query}"), &[expected_fragment]);
    };
    assert_query_fails("SELECT * REPLACE (1 AS q) FROM z", "there is no column q");
    assert_query_fails(r#"FROM z JOIN b USING ("id")"#, "in the left side of the join");
    assert_query_fails("FROM b CROSS JOIN c JOIN z USING (id)", "ambiguous");
    assert_query_fails("FROM z NATURAL JOIN range(2)", "CROSS JOIN");
}
