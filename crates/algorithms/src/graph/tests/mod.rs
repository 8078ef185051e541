mod brute_force;
mod hubs;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use brute_force::{BruteForceMiner, MinedSubgraph};
use fastrand::Rng;

use super::{
    Edge, GraphDatabase, HUB_DEGREE, SubgraphBatch, SubgraphColumns, SubgraphKind, SubgraphTask,
    SupportMeasure, mine_with_hub_degree,
};
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::primitives::simd::Level;
use crate::search::{
    BoundedMemoryPool, QueryContext, SearchContext, SearchError, SearchPartitions, SearchResult,
    UnboundedMemoryPool,
};

const KINDS: [SubgraphKind; 3] = [SubgraphKind::All, SubgraphKind::Closed, SubgraphKind::Maximal];
const COLUMNS: SubgraphColumns =
    SubgraphColumns { has_vertices: true, has_edges: true, has_graph_ids: true };

/// The `(source, target)` pairs of an unlabeled graph.
type EdgeList = Vec<(u32, u32)>;

fn try_mine(
    graphs: &GraphDatabase,
    kind: SubgraphKind,
    support_measure: SupportMeasure,
    search: &SearchContext,
) -> SearchResult<Vec<MinedSubgraph>> {
    try_mine_with_hub_degree(graphs, kind, support_measure, HUB_DEGREE, search)
}

fn try_mine_with_hub_degree(
    graphs: &GraphDatabase,
    kind: SubgraphKind,
    support_measure: SupportMeasure,
    hub_degree: usize,
    search: &SearchContext,
) -> SearchResult<Vec<MinedSubgraph>> {
    let patterns = Mutex::new(Vec::new());
    let sink = |batch: SubgraphBatch| {
        patterns.lock().unwrap().extend((0..batch.counts.len()).map(|row| {
            let get_edge = |index: usize| Edge {
                source: batch.sources[index],
                target: batch.targets[index],
                label: batch.edge_labels.values[index],
            };
            let edges: Vec<Edge> = batch.edge_labels.get_range(row).map(get_edge).collect();
            assert_eq!(edges.len(), batch.lengths[row] as usize);
            let vertices = batch.vertex_labels[row].to_vec();
            let mut graph_ids = batch.graph_ids[row].to_vec();
            graph_ids.sort_unstable();
            MinedSubgraph { vertices, edges, count: batch.counts[row], graph_ids }
        }));
        Ok(())
    };
    let task = SubgraphTask { kind, support_measure, columns: COLUMNS };
    mine_with_hub_degree(graphs, task, hub_degree, search, &sink)?;
    let mut patterns = patterns.into_inner().unwrap();
    patterns.sort();
    Ok(patterns)
}

fn mine_patterns(
    graphs: &GraphDatabase,
    kind: SubgraphKind,
    support_measure: SupportMeasure,
    min_count: u64,
    thread_count: usize,
) -> Vec<MinedSubgraph> {
    let query_context =
        QueryContext::new(Arc::new(UnboundedMemoryPool), thread_count, Level::new());
    try_mine(graphs, kind, support_measure, &SearchContext::new(&query_context, 100, min_count))
        .unwrap()
}

/// Generates `graph_count` variations of one random tree. The graphs have at most 3 distinct vertex
/// labels, and therefore many automorphisms.
fn generate_graphs(
    rng: &mut Rng,
    graph_count: usize,
    vertex_counts: Range<u32>,
    max_extra_edges: u32,
) -> GraphDatabase {
    let vertex_label_count = rng.u32(1..4);
    let edge_label_count = rng.u32(1..3);
    let has_loops = rng.u8(..4) == 0;
    let has_hub = rng.u8(..3) == 0;
    let mut graphs = GraphDatabase { is_directed: rng.u8(..3) == 0, ..GraphDatabase::default() };
    let shared_rng = rng.fork();

    for _ in 0..graph_count {
        let vertex_count = rng.u32(vertex_counts.clone());
        let mut tree_rng = shared_rng.clone();
        let mut labels = vec![0];
        let mut edges = Vec::new();
        for target in 1..vertex_count {
            let mut vertex_rng = tree_rng.fork();
            let rng = if rng.u8(..4) == 0 { &mut *rng } else { &mut vertex_rng };
            let source = rng.u32(..if has_hub { target.min(2) } else { target });
            labels.push(rng.u32(..vertex_label_count));
            edges.push(Edge { source, target, label: rng.u32(..edge_label_count) });
        }
        for _ in 0..rng.u32(..=max_extra_edges) {
            let source = rng.u32(..vertex_count);
            let target = rng.u32(..vertex_count);
            let label = rng.u32(..edge_label_count);
            edges.extend((has_loops || source != target).then_some(Edge { source, target, label }));
        }
        labels[0] = tree_rng.u32(..vertex_label_count);
        graphs.vertex_labels.push(labels);
        graphs.edges.push(edges);
    }
    graphs
}

fn build_unlabeled_graphs(graphs: &[EdgeList], is_directed: bool) -> GraphDatabase {
    let count_vertices = |edges: &EdgeList| {
        edges.iter().map(|&(source, target)| source.max(target) as usize + 1).max()
    };
    let build_edge = |&(source, target): &(u32, u32)| Edge { source, target, label: 0 };
    GraphDatabase {
        vertex_labels: graphs.iter().map(|edges| vec![0; count_vertices(edges).unwrap()]).collect(),
        edges: graphs.iter().map(|edges| edges.iter().map(build_edge)).collect(),
        weights: None,
        is_directed,
    }
}

fn build_clique(vertex_count: u32) -> EdgeList {
    (0..vertex_count).flat_map(|a| (0..a).map(move |b| (a, b))).collect()
}

fn build_star(leaf_count: u32) -> EdgeList {
    (1..=leaf_count).map(|leaf| (0, leaf)).collect()
}

/// A hub with `branch_count` neighbors. Each neighbor has a leaf, so no two neighbors are twins.
fn build_spider(branch_count: u32) -> EdgeList {
    (1..=branch_count).flat_map(|branch| [(0, branch), (branch, branch_count + branch)]).collect()
}

/// Checks every kind of result with several thread counts, hub degrees and search partitions.
fn assert_matches_brute_force(
    graphs: &GraphDatabase,
    support_measure: SupportMeasure,
    min_counts: &[u64],
) {
    let brute_force = BruteForceMiner::new(graphs);
    for (&min_count, kind) in min_counts.iter().flat_map(|count| KINDS.map(|kind| (count, kind))) {
        let expected = brute_force.select_patterns(kind, support_measure, min_count);
        for thread_count in [1, 3] {
            let actual = mine_patterns(graphs, kind, support_measure, min_count, thread_count);
            assert_eq!(
                actual, expected,
                "{kind:?}, min_count {min_count}, thread_count {thread_count}: {graphs:?}"
            );
        }

        for hub_degree in 0..3 {
            let query_context =
                QueryContext::new(Arc::new(UnboundedMemoryPool), 1 + hub_degree, Level::new());
            let search = SearchContext::new(&query_context, 100, min_count);
            let actual =
                try_mine_with_hub_degree(graphs, kind, support_measure, hub_degree, &search)
                    .unwrap();
            assert_eq!(
                actual, expected,
                "{kind:?}, min_count {min_count}, hub_degree {hub_degree}: {graphs:?}"
            );
        }

        let mut actual = Vec::new();
        for (index, partitions) in SearchPartitions::iter_singletons(3).enumerate() {
            // Tasks must agree on the division even if their thread counts differ.
            let query_context =
                QueryContext::new(Arc::new(UnboundedMemoryPool), 1 + index, Level::new());
            let mut search = SearchContext::new(&query_context, 100, min_count);
            search.partitions = Some(&partitions);
            actual.extend(try_mine(graphs, kind, support_measure, &search).unwrap());
        }
        actual.sort();
        assert_eq!(actual, expected, "{kind:?}, min_count {min_count}, partitioned: {graphs:?}");
    }
}

fn iter_seeded_rngs(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::with_seed)
}

#[test]
fn graph_count_support_matches_brute_force() {
    for mut rng in iter_seeded_rngs(60) {
        let graph_count = rng.usize(1..6);
        let mut graphs = generate_graphs(&mut rng, graph_count, 2..7, 3);
        graphs.weights = rng.bool().then(|| (0..graph_count).map(|_| rng.u64(..4)).collect());
        assert_matches_brute_force(&graphs, SupportMeasure::GraphCount, &[1, rng.u64(2..5)]);
    }
}

#[test]
fn sharded_counting_matches_brute_force() {
    for mut rng in iter_seeded_rngs(20) {
        let graphs = generate_graphs(&mut rng, 15, 3..7, 2);
        assert_matches_brute_force(
            &graphs,
            SupportMeasure::GraphCount,
            &[rng.u64(2..6), rng.u64(6..12)],
        );
    }
}

#[test]
fn minimum_image_support_matches_brute_force() {
    for mut rng in iter_seeded_rngs(40) {
        assert_matches_brute_force(
            &generate_graphs(&mut rng, 1, 4..8, 3),
            SupportMeasure::MinimumImage,
            &[1, 2, 3],
        );
    }
}

#[test]
fn symmetric_graphs_match_brute_force() {
    let ring = (0..7).map(|vertex| (vertex, (vertex + 1) % 7)).collect();
    let bipartite = (0..2).flat_map(|a| (2..6).map(move |b| (a, b))).collect();
    let shapes = [build_clique(4), build_star(5), build_spider(3), ring, bipartite];
    for is_directed in [false, true] {
        assert_matches_brute_force(
            &build_unlabeled_graphs(&shapes, is_directed),
            SupportMeasure::GraphCount,
            &[1, 2],
        );
        for shape in shapes.chunks(1) {
            assert_matches_brute_force(
                &build_unlabeled_graphs(shape, is_directed),
                SupportMeasure::MinimumImage,
                &[1, 3],
            );
        }
    }
}

#[test]
fn clique_contains_every_connected_graph() {
    // OEIS A001349: there are 1, 2, 6, 21 and 112 connected graphs on 2 to 6 vertices.
    let graphs = build_unlabeled_graphs(&[build_clique(6)], false);
    for support_measure in [SupportMeasure::GraphCount, SupportMeasure::MinimumImage] {
        assert_eq!(mine_patterns(&graphs, SubgraphKind::All, support_measure, 1, 2).len(), 142);
    }
}

/// Maps the vertices of each graph to random indices that collide modulo 64, and shuffles its
/// edges.
fn permute_graphs(graphs: &GraphDatabase, rng: &mut Rng) -> GraphDatabase {
    let mut permuted =
        GraphDatabase { is_directed: graphs.is_directed, ..GraphDatabase::default() };
    for (labels, edges) in graphs.vertex_labels.iter().zip(graphs.edges.iter()) {
        let mut new_indices: Vec<u32> = (0..200).filter(|new_index| new_index % 64 < 5).collect();
        rng.shuffle(&mut new_indices);
        let mut new_labels = vec![0; 200];
        for (&new_index, &label) in new_indices.iter().zip(labels) {
            new_labels[new_index as usize] = label;
        }
        let mut edges = edges.to_vec();
        for Edge { source, target, .. } in &mut edges {
            *source = new_indices[*source as usize];
            *target = new_indices[*target as usize];
        }
        rng.shuffle(&mut edges);
        permuted.vertex_labels.push(new_labels);
        permuted.edges.push(edges);
    }
    permuted
}

/// Joins `graphs` into one connected graph, and appends it to `database`.
fn append_joined_graph(database: &mut GraphDatabase, graphs: &GraphDatabase, rng: &mut Rng) {
    let mut labels = Vec::new();
    let mut edges = Vec::new();
    for (graph_labels, graph_edges) in graphs.vertex_labels.iter().zip(graphs.edges.iter()) {
        let first = labels.len() as u32;
        labels.extend_from_slice(graph_labels);
        edges.extend(graph_edges.iter().map(|edge| Edge {
            source: first + edge.source,
            target: first + edge.target,
            label: edge.label,
        }));
        if first > 0 {
            edges.push(Edge { source: first - rng.u32(1..4), target: first, label: 0 });
        }
    }
    database.vertex_labels.push(labels);
    database.edges.push(edges);
}

#[test]
fn large_components_give_the_result_of_counting_without_embeddings() {
    let query_context = QueryContext::default();
    for (mut rng, kind) in iter_seeded_rngs(12).zip(KINDS.into_iter().cycle()) {
        let mut graphs = generate_graphs(&mut rng.clone(), 1, 7..9, 3);
        for _ in 0..2 {
            let parts = generate_graphs(&mut rng.clone(), 25, 6..9, 3);
            // With more than 128 vertices, image masks are inexact.
            append_joined_graph(&mut graphs, &parts, &mut rng);
        }
        let search = SearchContext::new(&query_context, 3, 3);
        let [expected, actual] = [0, HUB_DEGREE].map(|hub_degree| {
            try_mine_with_hub_degree(&graphs, kind, SupportMeasure::GraphCount, hub_degree, &search)
        });
        assert_eq!(actual, expected, "{kind:?} {graphs:?}");
    }
}

#[test]
fn result_is_invariant_under_vertex_and_edge_permutation() {
    for mut rng in iter_seeded_rngs(20) {
        for (support_measure, graph_count) in
            [(SupportMeasure::GraphCount, 4), (SupportMeasure::MinimumImage, 1)]
        {
            let graphs = generate_graphs(&mut rng, graph_count, 9..13, 3);
            let permuted = permute_graphs(&graphs, &mut rng);
            for kind in KINDS {
                assert_eq!(
                    mine_patterns(&graphs, kind, support_measure, 2, 1),
                    mine_patterns(&permuted, kind, support_measure, 2, 3)
                );
            }
        }
    }
}

fn generate_constraint_expr(
    rng: &mut Rng,
    constraint: &mut Constraint,
    depth: u32,
) -> ConstraintExpr {
    if depth > 0 && rng.bool() {
        let operands = [(); 2].map(|()| generate_constraint_expr(rng, constraint, depth - 1));
        return if rng.bool() {
            ConstraintExpr::from_conjuncts(operands)
        } else {
            ConstraintExpr::from_disjuncts(operands)
        };
    }
    let values_id = constraint.add_item_values([(); 3].map(|()| f64::from(rng.i8(-1..3) % 2)));
    let (metric, bound) = match rng.u8(..6) {
        0 => (PatternMetric::Count, f64::from(rng.u8(1..4))),
        1 => (PatternMetric::Support, f64::from(rng.u8(1..4)) / 4.0),
        2 => (PatternMetric::Length(PatternPart::Whole), f64::from(rng.u8(1..6))),
        3 => (PatternMetric::Length(PatternPart::Vertices), f64::from(rng.u8(2..6))),
        _ => (PatternMetric::Sum(PatternPart::Vertices, values_id), f64::from(rng.u8(..3))),
    };
    ConstraintExpr::InRange(
        metric,
        if rng.bool() { Interval::at_least(bound) } else { Interval::at_most(bound) },
    )
}

#[test]
fn constrained_search_equals_filtered_result() {
    for (mut rng, kind) in iter_seeded_rngs(300).zip(KINDS.into_iter().cycle()) {
        let query_context =
            QueryContext::new(Arc::new(UnboundedMemoryPool), rng.usize(1..4), Level::new());
        let (support_measure, graph_count) = if rng.u8(..3) == 0 {
            (SupportMeasure::MinimumImage, 1)
        } else {
            (SupportMeasure::GraphCount, 4)
        };
        let graphs = generate_graphs(&mut rng, graph_count, 3..8, 2);
        let min_count = rng.u64(1..3);
        let mut constraint = Constraint::default();
        constraint.expr = generate_constraint_expr(&mut rng, &mut constraint, 2);
        let compute_metric = |pattern: &MinedSubgraph, metric| match metric {
            PatternMetric::Support => pattern.count as f64 / 4.0,
            PatternMetric::Length(PatternPart::Whole) => pattern.edges.len() as f64,
            PatternMetric::Length(_) => pattern.vertices.len() as f64,
            PatternMetric::Sum(_, values_id) => pattern
                .vertices
                .iter()
                .map(|&label| constraint.item_values(values_id)[label as usize])
                .sum(),
            _ => pattern.count as f64,
        };
        let mut expected = mine_patterns(&graphs, kind, support_measure, min_count, 1);
        expected.retain(|pattern| {
            constraint
                .evaluate_bounds(|metric| Interval::from_point(compute_metric(pattern, metric)))
                .is_possible()
        });
        let search = SearchContext::new(&query_context, 4, min_count);
        for hub_degree in [0, HUB_DEGREE] {
            let search = search.with_constraint(&constraint);
            let actual =
                try_mine_with_hub_degree(&graphs, kind, support_measure, hub_degree, &search);
            assert_eq!(actual.as_ref(), Ok(&expected), "{kind:?} {constraint:?} {graphs:?}");
        }
    }
}

/// Mines with a pool of `memory_limit` bytes, and asserts that all reservations are released.
fn mine_with_memory_limit(
    memory_limit: usize,
    graphs: &GraphDatabase,
    kind: SubgraphKind,
) -> SearchResult<Vec<MinedSubgraph>> {
    let pool = Arc::new(BoundedMemoryPool(AtomicUsize::new(memory_limit)));
    let query_context = QueryContext::new(pool.clone(), 1, Level::new());
    let actual = try_mine(
        graphs,
        kind,
        SupportMeasure::GraphCount,
        &SearchContext::new(&query_context, 2, 2),
    );
    assert_eq!(pool.0.load(Ordering::Relaxed), memory_limit);
    actual
}

#[test]
fn equivalent_leaves_of_a_hub_fit_in_16_mib() {
    let graphs = build_unlabeled_graphs(&[build_star(2000), build_star(300)], false);
    let stars = mine_with_memory_limit(16 << 20, &graphs, SubgraphKind::All).unwrap();
    assert!(stars.iter().map(|star| star.edges.len()).eq(1..=300));
    assert_eq!(
        mine_with_memory_limit(16 << 20, &graphs, SubgraphKind::Closed).unwrap(),
        stars[299..]
    );
}

#[test]
fn exponential_embedding_count_returns_out_of_memory() {
    let graphs = build_unlabeled_graphs(&[build_spider(60), build_spider(60)], false);
    assert!(matches!(
        mine_with_memory_limit(2 << 20, &graphs, SubgraphKind::All),
        Err(SearchError::OutOfMemory(_))
    ));
}

#[test]
fn search_without_output_can_be_cancelled() {
    let mut constraint = Constraint::default();
    constraint.add_conjunct(ConstraintExpr::InRange(PatternMetric::Count, Interval::at_most(0.0)));
    for support_measure in [SupportMeasure::GraphCount, SupportMeasure::MinimumImage] {
        let graphs = build_unlabeled_graphs(&[build_clique(30)], false);
        let query_context = QueryContext::default();
        let search = SearchContext::new(&query_context, 30, 1);
        let actual = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(20));
                query_context.cancel();
            });
            try_mine(
                &graphs,
                SubgraphKind::All,
                support_measure,
                &search.with_constraint(&constraint),
            )
        });
        assert_eq!(actual, Err(SearchError::Cancelled));
    }
}
