//! Subgraph mining through SQL. Unit tests compare the search itself with brute force.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch};
use datafusion::error::Result;
use datafusion::prelude::{SessionContext, col, lit};
use datafusion_mining::MiningExt;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, format_cells, query_metric, query_rows,
    query_sorted_rows, register_partitioned_table, try_query,
};

const FUNCTIONS: [&str; 3] = ["subgraphs", "closed_subgraphs", "maximal_subgraphs"];
const VERTEX_COUNT: usize = 6;

struct Edge {
    graph: i32,
    source: i32,
    target: i32,
    source_label: i32,
    target_label: i32,
    label: i32,
}

fn generate_edges(rng: &mut Rng) -> Vec<Edge> {
    let mut edges = Vec::new();
    for graph in 0..8 {
        let labels = [(); VERTEX_COUNT].map(|()| rng.i32(8..11));
        for _ in 0..rng.usize(1..8) {
            let source = rng.usize(..VERTEX_COUNT);
            let target = rng.usize(..VERTEX_COUNT);
            edges.push(Edge {
                graph,
                source: source as i32,
                target: target as i32,
                source_label: labels[source],
                target_label: labels[target],
                label: rng.i32(0..2),
            });
        }
    }
    edges
}

/// Registers the table `edges`.
fn register_edges(ctx: &SessionContext, edges: &[Edge], rng: &mut Rng) {
    let build_column = |get_field: fn(&Edge) -> i32| {
        Arc::new(edges.iter().map(get_field).collect::<Int32Array>()) as ArrayRef
    };
    let table = RecordBatch::try_from_iter([
        ("graph", build_column(|edge| edge.graph)),
        ("source", build_column(|edge| edge.source)),
        ("target", build_column(|edge| edge.target)),
        ("source_label", build_column(|edge| edge.source_label)),
        ("target_label", build_column(|edge| edge.target_label)),
        ("label", build_column(|edge| edge.label)),
    ])
    .unwrap();
    register_partitioned_table(ctx, "edges", &table, rng);
}

#[tokio::test]
async fn result_is_invariant_under_vertex_renumbering_and_row_order() {
    for seed in 0..18 {
        let mut rng = Rng::with_seed(seed);
        let function = FUNCTIONS[seed as usize % 3];
        let directed = rng.bool();
        let sql = format!(
            "SELECT * FROM {function}(edges, min_count => 2, with_ids => true, directed => {directed})"
        );
        let ctx = create_random_session(&mut rng).await;
        let mut edges = generate_edges(&mut rng);
        register_edges(&ctx, &edges, &mut rng);
        let expected = query_sorted_rows(&ctx, &sql).await;
        assert!(!expected.is_empty());

        let mut vertex_ids: Vec<i32> =
            (0..VERTEX_COUNT as i32).map(|vertex| vertex * 1_000_000).collect();
        rng.shuffle(&mut vertex_ids);
        for Edge { source, target, source_label, target_label, .. } in &mut edges {
            *source = vertex_ids[*source as usize];
            *target = vertex_ids[*target as usize];
            if !directed && rng.bool() {
                std::mem::swap(source, target);
                std::mem::swap(source_label, target_label);
            }
        }
        rng.shuffle(&mut edges);
        register_edges(&ctx, &edges, &mut rng);
        assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}");
    }
}

#[tokio::test]
async fn pushdown_preserves_subgraph_results() {
    let conditions = [
        "count >= 3",
        "support < 0.3",
        "length BETWEEN 2 AND 3",
        "cardinality(vertices) <= 2",
        "cardinality(edges) > 1",
        "array_has(vertices, 10)",
        "NOT array_has(vertices, 8)",
        "array_has_all(vertices, [8, 9])",
        "array_sum(vertices) <= 26",
        "array_max(vertices) - array_min(vertices) >= 2",
        "vertices[2] = 9",
        "edges[1]['label'] = 1",
        "dfs_code LIKE '%(1,0,%'",
    ];
    let inputs = [
        "edges",
        "edges, group_by => graph % 2, weight => graph % 3",
        "edges, source_label => nullif(source_label, 9), target_label => nullif(target_label, 9)",
        "(SELECT * EXCLUDE (graph) FROM edges WHERE graph < 2), \
         source => source + 10 * source_label, target => target + 10 * target_label",
    ];
    let mut rng = Rng::with_seed(1);
    for _ in 0..40 {
        let ctx = create_random_session(&mut rng).await;
        register_edges(&ctx, &generate_edges(&mut rng), &mut rng);
        let function = rng.choice(FUNCTIONS).unwrap();
        let input = rng.choice(inputs).unwrap();
        let first = rng.choice(conditions).unwrap();
        let connective = rng.choice(["AND", "OR", "AND NOT"]).unwrap();
        let second = rng.choice(conditions).unwrap();
        let from_clause =
            format!("FROM {function}({input}, min_count => 1) WHERE {first} {connective} {second}");
        let sql = match rng.bool() {
            true => format!("SELECT * {from_clause}"),
            false => {
                format!(
                    "SELECT count, length {from_clause} ORDER BY count DESC, length DESC LIMIT 5"
                )
            }
        };
        let with_pushdown = query_sorted_rows(&ctx, &sql).await;
        query_rows(&ctx, "SET mining.pushdown = false").await;
        assert_eq!(with_pushdown, query_sorted_rows(&ctx, &sql).await, "{sql}");
    }
}

#[tokio::test]
async fn pushdown_reduces_visited_nodes() {
    let ctx = create_session(1, 8192);
    let mut rng = Rng::with_seed(2);
    register_edges(&ctx, &generate_edges(&mut rng), &mut rng);
    let unfiltered_sql = "SELECT * FROM subgraphs(edges, min_count => 1)";
    let unpruned_count = query_metric(&ctx, unfiltered_sql, "nodes_visited").await;
    for clause in [
        "WHERE count >= 2",
        "WHERE length <= 2",
        "WHERE cardinality(vertices) <= 2",
        "WHERE NOT array_has(vertices, 9)",
        "WHERE array_has(vertices, 8)",
        "ORDER BY count DESC LIMIT 1",
    ] {
        let visited_count =
            query_metric(&ctx, &format!("{unfiltered_sql} {clause}"), "nodes_visited").await;
        assert!(
            visited_count < unpruned_count,
            "{clause}: expected fewer than {unpruned_count} visited nodes, got {visited_count}"
        );
    }
}

#[tokio::test]
async fn dataframe_api_matches_sql() -> Result<()> {
    let ctx = create_session(2, 8192);
    let mut rng = Rng::with_seed(3);
    register_edges(&ctx, &generate_edges(&mut rng), &mut rng);
    let subgraphs =
        ctx.table("edges").await?.closed_subgraphs().directed(true).min_count(2).build()?;
    let subgraphs = subgraphs.filter(col("length").eq(lit(1)))?.sort_by(vec![col("dfs_code")])?;
    let sql = "SELECT * FROM closed_subgraphs(edges, directed => true, min_count => 2)
               WHERE length = 1 ORDER BY dfs_code";
    assert_eq!(
        format_cells(&subgraphs.collect().await?),
        format_cells(&try_query(&ctx, sql).await?)
    );
    Ok(())
}

async fn read_graph_text(text: &str) -> Result<Vec<String>> {
    let path = std::env::temp_dir().join(format!("graphs-{}.lg", fastrand::u64(..)));
    std::fs::write(&path, text)?;
    let sql = format!("SELECT * FROM read_graphs('{}')", path.display());
    let batches = try_query(&create_session(1, 2), &sql).await;
    std::fs::remove_file(path)?;
    Ok(format_cells(&batches?).iter().map(|row| row.join(" ")).collect())
}

#[tokio::test]
async fn read_graphs_keeps_isolated_vertices_and_empty_graphs() {
    let text = "# two molecules\r\nt # 7\nv 0 C\nv\t1  O\nv 2 007\ne 1 0 =\n\nt # 9\nt # -1\n";
    let expected = ["7 1 0 O C =", "7 2 NULL 007 NULL NULL", "9 NULL NULL NULL NULL NULL"];
    assert_eq!(read_graph_text(text).await.unwrap(), expected);
    assert_eq!(read_graph_text("v 1\rv 2\re 1 2").await.unwrap(), ["0 1 2 NULL NULL NULL"]);
}

#[tokio::test]
async fn read_graphs_errors_include_the_line_number() {
    for (text, message) in [
        ("t # 0\nv 0 C\nt # 1\nv 1 C\ne 1 0 -", "line 5: the edge references vertex 0"),
        ("t # 0\nv 0 C\nv 0 N", "line 3: vertex 0 is declared twice"),
        ("t # 0\nt # 0", "line 2: there is already a graph 0"),
        ("v x C", "line 1: a vertex id must be an integer"),
        ("0,1,C", "line 1: expected 't # id'"),
    ] {
        let error = read_graph_text(text).await.unwrap_err().to_string();
        assert!(error.contains(message), "expected {message:?} in the error: {error}");
    }
}
