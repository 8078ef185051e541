//! `read_lines`.

use super::TestDirectory;

#[test]
fn lines_keep_their_text_and_number_and_blank_lines_are_skipped() {
    let directory = TestDirectory::with_file("app.log", "a, \"b\r\n\n  c\t1|2\n# d");
    let sql = "SELECT line_number, length(line) AS size FROM read_lines('app.log') ORDER BY 1";
    assert_eq!(directory.query_csv(sql), "line_number,size\n1,5\n3,7\n4,3\n");
    directory.assert_fails("SELECT * FROM 'app.log'", &["read_lines('app.log')"]);
}

#[test]
fn glob_numbers_the_lines_of_each_file() {
    let directory = TestDirectory::with_file("a.log", "x\n".repeat(20_000));
    directory.write_file("b.log", "y\nz\n");
    directory.write_file("c.log", "");
    let sql = "SELECT right(file, 5) AS name, count(*) AS n, max(line_number) AS last
               FROM read_lines('*.log') GROUP BY file ORDER BY name";
    assert_eq!(directory.query_csv(sql), "name,n,last\na.log,20000,20000\nb.log,2,2\n");
}
