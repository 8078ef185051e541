//! The variants of gSpan's format in `read_graphs`.

use super::TestDirectory;

const SQL: &str = "SELECT graph, label FROM read_graphs('in.lg') ORDER BY graph";
const VERTICES: &str = "v 0 C\nv 1 O\n";

#[test]
fn each_marker_variant_starts_a_graph() {
    for marker in ["t # ", "t ", "t #", "# t ", "#t "] {
        let content =
            format!("{marker}4\n{VERTICES}e 0 1 a\n{marker}7\n{VERTICES}u 0 1 b\n{marker}-1\n");
        let output = TestDirectory::with_file("in.lg", content).query_csv(SQL);
        assert_eq!(output, "graph,label\n4,a\n7,b\n", "{marker}");
    }
}

#[test]
fn commented_marker_is_a_comment_in_a_file_with_t_lines() {
    let content = format!("t # 4\n{VERTICES}e 0 1 a\n# t 5\n");
    assert_eq!(TestDirectory::with_file("in.lg", content).query_csv(SQL), "graph,label\n4,a\n");
}

#[test]
fn graphs_with_an_unknown_marker_are_rejected_instead_of_merged() {
    let content = format!("# graph 1\n{VERTICES}e 0 1 a\n# graph 2\n{VERTICES}e 0 1 a\n");
    TestDirectory::with_file("in.lg", content).assert_fails(SQL, &["line 6", "declared twice"]);
}
