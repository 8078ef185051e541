//! Graphs with a few vertices of very high degree.

use super::*;

/// Named edge lists with three hubs and `edge_count` edges to other vertices. Hubs have the highest
/// indices, so they come last in every adjacency list.
fn build_hub_graphs(edge_count: u32) -> Vec<(&'static str, EdgeList)> {
    let get_hub = |index: u32| 2 * edge_count + 1 + index % 3;
    let separate: Vec<_> = (0..edge_count).map(|leaf| (get_hub(leaf), leaf)).collect();
    let shared: Vec<_> =
        (0..edge_count).map(|edge| (get_hub(edge), edge_count + edge / 3)).collect();
    let hub_cycle: Vec<_> = (0..3).map(|hub| (get_hub(hub), get_hub(hub + 1))).collect();
    let pendants: Vec<_> = (0..edge_count).map(|leaf| (leaf, edge_count + leaf)).collect();
    let tail = [(2 * edge_count - 1, 2 * edge_count)];
    vec![
        ("connected hubs", [&separate[..], &hub_cycle[..2]].concat()),
        ("shared leaves", shared.clone()),
        ("two hubs", shared.iter().copied().filter(|&(hub, _)| hub != get_hub(0)).collect()),
        ("separate and shared leaves", [&separate[..], &shared, &hub_cycle].concat()),
        ("neighbors with leaves", [&separate[..], &pendants, &tail].concat()),
    ]
}

/// Returns the patterns of at most three edges, and the `work` metric of the search.
fn mine_short_patterns(
    graphs: &GraphDatabase,
    kind: SubgraphKind,
    support_measure: SupportMeasure,
) -> (Vec<MinedSubgraph>, u64) {
    let mut constraint = Constraint::default();
    constraint.add_conjunct(ConstraintExpr::InRange(
        PatternMetric::Length(PatternPart::Whole),
        Interval::at_most(3.0),
    ));
    let query_context =
        QueryContext::new(Arc::new(BoundedMemoryPool(AtomicUsize::new(16 << 20))), 1, Level::new());
    let search = SearchContext::new(&query_context, 2, 2);
    let patterns = try_mine(graphs, kind, support_measure, &search.with_constraint(&constraint));
    (patterns.unwrap(), query_context.get_metrics().work)
}

#[test]
fn work_is_linear_in_the_degree_of_hubs() {
    for ((name, small_edges), (_, large_edges)) in
        build_hub_graphs(1500).into_iter().zip(build_hub_graphs(6000))
    {
        for (support_measure, graph_count) in
            [(SupportMeasure::MinimumImage, 1), (SupportMeasure::GraphCount, 2)]
        {
            let measure_work = |edges: &EdgeList| {
                let graphs = build_unlabeled_graphs(&vec![edges.clone(); graph_count], false);
                let (_, work) = mine_short_patterns(&graphs, SubgraphKind::Closed, support_measure);
                work
            };
            let small_work = measure_work(&small_edges);
            let large_work = measure_work(&large_edges);
            assert!(
                large_work < 5 * small_work,
                "{name}, {support_measure:?}: expected work < 5 * {small_work}, got {large_work}"
            );
        }
    }
}

#[test]
fn hubs_with_shared_leaves_have_the_expected_counts() {
    let edges: Vec<_> = (0..3).flat_map(|hub| (3..1000).map(move |leaf| (hub, leaf))).collect();
    for (support_measure, graph_count, count) in
        [(SupportMeasure::MinimumImage, 1, 1000), (SupportMeasure::GraphCount, 2, 2)]
    {
        let graphs = build_unlabeled_graphs(&vec![edges.clone(); graph_count], false);
        let (patterns, _) = mine_short_patterns(&graphs, SubgraphKind::All, support_measure);
        // Three paths and a star. The graph is bipartite, so it has no triangle, and every vertex
        // has three neighbors, so it is an image of every pattern vertex.
        let mut lengths: Vec<_> = patterns.iter().map(|pattern| pattern.edges.len()).collect();
        lengths.sort_unstable();
        assert_eq!(lengths, [1, 2, 3, 3]);
        assert!(patterns.iter().all(|pattern| pattern.count == count));
    }
}

#[test]
fn hub_degree_does_not_change_the_result() {
    let query_context = QueryContext::default();
    for (mut rng, kind) in iter_seeded_rngs(60).zip(KINDS.into_iter().cycle()) {
        for (support_measure, graph_count) in
            [(SupportMeasure::GraphCount, 3), (SupportMeasure::MinimumImage, 1)]
        {
            let graphs = generate_graphs(&mut rng, graph_count, 8..12, 5);
            let search = SearchContext::new(&query_context, 100, 2);
            let patterns =
                try_mine_with_hub_degree(&graphs, kind, support_measure, rng.usize(..3), &search);
            assert_eq!(
                patterns,
                try_mine(&graphs, kind, support_measure, &search),
                "{kind:?} {graphs:?}"
            );
        }
    }
}
