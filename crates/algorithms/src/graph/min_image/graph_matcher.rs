//! Matches known subgraph patterns. A graph contains a pattern if and only if the pattern's
//! minimum-image support in it is positive, so the same code handles one large graph and, one graph
//! at a time, a database.

use super::support_verifier::SupportVerifier;
use crate::constraint::PatternPart;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::edge_type::EdgeLabels;
use crate::graph::graph_index::{GraphIndex, HUB_DEGREE, VertexRef};
use crate::graph::gspan_node::GspanNode;
use crate::graph::{
    Edge, GraphDatabase, NONE, SubgraphColumns, SubgraphKind, SubgraphTask, SupportMeasure,
};
use crate::matching::{PatternMatcher, TidsetVisitor, push_transaction, sum_tidset_weights};
use crate::primitives::FlatLists;
use crate::search::sort::sort_by;
use crate::search::{
    MemoryReservation, PatternEmitter, QueryContext, SearchContext, SearchError, SearchResult,
};

/// The minimum-image support of a pattern in one graph.
struct GraphSupport {
    graph_id: usize,
    support: usize,
}

/// Finds known subgraph patterns in the graphs of one group.
pub struct GraphMatcher<'a> {
    patterns: &'a GraphDatabase,
    graphs: &'a GraphDatabase,
    support_measure: SupportMeasure,
    index: GraphIndex,
    /// For each edge type, the vertices with an adjacent edge of that type, sorted by graph and
    /// then by vertex.
    vertices_by_edge_type: FlatLists<VertexRef>,
    _reservation: MemoryReservation,
}

impl<'a> GraphMatcher<'a> {
    /// Indexes `graphs`. Each graph of `patterns` is one pattern.
    pub fn new(
        patterns: &'a GraphDatabase,
        graphs: &'a GraphDatabase,
        support_measure: SupportMeasure,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        // With this `task` and a `min_count` of 1, the index contains every edge and merges no
        // leaves.
        let columns =
            SubgraphColumns { has_vertices: false, has_edges: false, has_graph_ids: false };
        let task = SubgraphTask {
            kind: SubgraphKind::All,
            support_measure: SupportMeasure::MinimumImage,
            columns,
        };
        let index =
            GraphIndex::new(graphs, task, HUB_DEGREE, &SearchContext::new(query_context, 1, 1))?;

        let _reservation = query_context
            .try_reserve(2 * index.adjacency_lists.values.len() * size_of::<VertexRef>())?;
        let mut all_vertices = index.vertices_by_label.values.clone();
        sort_by(
            &mut all_vertices,
            &|a, b| (a.graph_id, a.vertex).cmp(&(b.graph_id, b.vertex)),
            query_context,
        )?;
        let typed_vertices = all_vertices.iter().flat_map(|&vertex_ref| {
            let same_type_runs = index.adjacency_lists[vertex_ref.vertex as usize]
                .chunk_by(|a, b| a.edge_type == b.edge_type);
            same_type_runs
                .map(move |same_type_edges| (same_type_edges[0].edge_type as usize, vertex_ref))
        });
        let vertices_by_edge_type = FlatLists::from_pairs(index.edge_types.len(), typed_vertices);
        Ok(Self { patterns, graphs, support_measure, index, vertices_by_edge_type, _reservation })
    }

    /// Loads the pattern in `row` into `node`, and returns the candidate images of each pattern
    /// vertex. Returns `None` if an edge type of the pattern does not occur in `graphs`.
    fn load_pattern(
        &self,
        row: usize,
        node: &mut GspanNode,
    ) -> SearchResult<Option<Vec<&[VertexRef]>>> {
        let Some(dfs_edges) = self.order_edges(row, node)? else { return Ok(None) };
        node.pattern.reset_to_root(self.patterns.vertex_labels[row][0]);
        for dfs_edge in dfs_edges {
            if !node.pattern.has_edge(dfs_edge) {
                node.pattern.push(dfs_edge, &self.index.edge_types);
            }
        }

        let get_smallest_domain = |vertex| {
            let edges = node.pattern.get_incident_edges(vertex).iter();
            let domains = edges.map(|edge| &self.vertices_by_edge_type[edge.edge_type as usize]);
            domains.min_by_key(|domain| domain.len())
        };
        Ok((0..node.pattern.vertex_count()).map(get_smallest_domain).collect())
    }

    /// Orders the edges of the pattern in `row` so that each starts at a vertex that an earlier
    /// edge has reached, and renumbers the vertices in that order. Returns `None` if an edge type
    /// does not occur in `graphs`, and an error if the pattern is not connected or has no edge.
    fn order_edges(&self, row: usize, node: &mut GspanNode) -> SearchResult<Option<Vec<DfsEdge>>> {
        let labels = &self.patterns.vertex_labels[row];
        let mut remaining_edges = self.patterns.edges[row].to_vec();
        let mut dfs_indices = vec![NONE; labels.len()];
        let mut vertex_count = 1;
        let mut dfs_edges = Vec::new();
        if let Some(root_index) = dfs_indices.first_mut() {
            *root_index = 0;
        }

        while let Some(edge_index) = remaining_edges.iter().position(|edge| {
            dfs_indices[edge.source as usize].min(dfs_indices[edge.target as usize]) != NONE
        }) {
            node.resources.record_work(remaining_edges.len())?;
            let Edge { source, target, label } = remaining_edges.remove(edge_index);
            let mut from = source as usize;
            let mut to = target as usize;
            // Orient the edge so that it leads to a new vertex or back to an earlier one. Adding 1
            // makes `NONE` the smallest index.
            let is_reversed = dfs_indices[from].wrapping_add(1) < dfs_indices[to].wrapping_add(1);
            if is_reversed {
                (from, to) = (to, from);
            }
            if dfs_indices[to] == NONE {
                dfs_indices[to] = vertex_count;
                vertex_count += 1;
            }

            let is_incoming = is_reversed && self.graphs.is_directed;
            let edge_labels =
                EdgeLabels { source: labels[from], label, is_incoming, target: labels[to] };
            let edge_type = self.index.find_edge_type(edge_labels);
            let from = dfs_indices[from];
            let to = dfs_indices[to];
            dfs_edges.push(edge_type.map(|edge_type| DfsEdge { from, to, edge_type }));
        }

        if dfs_edges.is_empty() || dfs_indices.contains(&NONE) {
            let message = if self.patterns.edges[row].is_empty() {
                format!(
                    "a subgraph must have at least 1 edge, but the subgraph at row index {row} of \
                     patterns has 0 edges"
                )
            } else {
                format!(
                    "a subgraph must be connected, but only {vertex_count} of the {} vertices of \
                     the subgraph at row index {row} of patterns are reachable from the first \
                     vertex",
                    labels.len()
                )
            };
            return Err(SearchError::limit_exceeded(message));
        }
        Ok(dfs_edges.into_iter().collect())
    }

    /// For each pattern in `rows`, calls `visit` with the graphs that contain it and its
    /// minimum-image support in each, capped at `max_support`.
    fn compute_graph_supports(
        &self,
        rows: &[u32],
        max_support: usize,
        search: &SearchContext,
        mut visit: impl FnMut(&[GraphSupport]) -> SearchResult,
    ) -> SearchResult {
        let mut node = GspanNode::new(&self.index, PatternEmitter::new(search, &|_| Ok(())));
        let mut verifier = SupportVerifier::default();
        for &row in rows {
            let domains = self.load_pattern(row as usize, &mut node)?.unwrap_or_default();
            verifier.domains.resize(domains.len(), Vec::new());

            // Only the graphs that occur in the smallest domain can contain the pattern.
            let smallest_domain = domains.iter().copied().min_by_key(|domain| domain.len());
            let graphs =
                smallest_domain.unwrap_or_default().chunk_by(|a, b| a.graph_id == b.graph_id);
            let mut graph_supports = Vec::new();
            for graph_id in graphs.map(|vertices| vertices[0].graph_id) {
                node.resources.record_work(32 * domains.len())?;
                for (graph_domain, domain) in verifier.domains.iter_mut().zip(&domains) {
                    let start = domain.partition_point(|entry| entry.graph_id < graph_id);
                    let entries =
                        domain[start..].iter().take_while(|entry| entry.graph_id == graph_id);
                    graph_domain.clear();
                    graph_domain.extend(entries.map(|entry| entry.vertex));
                }
                let support = verifier.compute_min_image_support(&mut node, 1, max_support)?;
                if support > 0 {
                    graph_supports.push(GraphSupport { graph_id: graph_id as usize, support });
                }
            }
            visit(&graph_supports)?;
        }
        Ok(())
    }
}

impl PatternMatcher for GraphMatcher<'_> {
    fn find_tidsets(
        &self,
        rows: &[u32],
        _: PatternPart,
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        self.compute_graph_supports(rows, 1, search, |graph_supports| {
            let mut tidset = Vec::new();
            for graph in graph_supports {
                push_transaction(&mut tidset, graph.graph_id);
            }
            visit(&tidset)
        })
    }

    fn weights(&self) -> Option<&[u64]> {
        self.graphs.weights.as_deref()
    }

    fn count_patterns(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
    ) -> SearchResult<Vec<u64>> {
        if self.support_measure == SupportMeasure::GraphCount {
            return sum_tidset_weights(self, rows, part, search);
        }

        let mut counts = Vec::new();
        self.compute_graph_supports(rows, usize::MAX, search, |graph_supports| {
            counts.push(graph_supports.first().map_or(0, |graph| graph.support as u64));
            Ok(())
        })?;
        Ok(counts)
    }
}
