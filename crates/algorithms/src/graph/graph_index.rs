//! Adjacency lists of the input graphs, restricted to the edges that can be frequent.

use super::adjacency_lists::{
    AdjacentEdge, count_hub_paths, select_edge_type, sort_and_deduplicate,
};
use super::dfs_code::DfsEdge;
use super::edge_statistics::{EdgeStatistics, SearchedGraph};
use super::edge_type::{EdgeLabels, EdgeType};
use super::index_part::IndexPart;
use super::neighbor_masks::NeighborMasks;
use super::subgraph_constraint::{GraphSummary, can_subgraph_satisfy};
use super::{GraphDatabase, SubgraphKind, SubgraphTask, SupportMeasure, bridges};
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchContext, SearchMetrics, SearchResult};

/// A vertex with more than this number of adjacent edges of one type is a *hub*.
pub const HUB_DEGREE: usize = 64;

/// Adjacency lists up to this length are scanned instead of binary searched.
const MAX_LINEAR_SCAN_LEN: usize = 16;

/// The number of vertices whose neighbor masks one thread computes at a time.
const VERTICES_PER_TASK: usize = if cfg!(test) { 1 << 4 } else { 1 << 12 };

/// A vertex of the index and the position of its graph in the input.
#[derive(Clone, Copy, Debug, Default)]
pub struct VertexRef {
    pub graph_id: u32,
    pub vertex: u32,
}

/// The input graphs in the form that the search reads. It is shared by all threads.
pub struct GraphIndex {
    /// The edge types that can be frequent, sorted by `labels`.
    pub edge_types: Vec<EdgeType>,
    /// The adjacent edges of each vertex, sorted by edge type and then by target. Vertices are
    /// numbered consecutively across graphs, smallest graph first, because small graphs are the
    /// cheapest to search when proving a pattern infrequent.
    pub adjacency_lists: FlatLists<AdjacentEdge>,
    /// The distinct labels of the vertices that have adjacent edges, in ascending order.
    pub root_labels: Vec<Item>,
    /// For each of `root_labels`, the vertices with that label, in ascending order.
    pub vertices_by_label: FlatLists<VertexRef>,
    /// The weight of each input graph.
    pub weights: Vec<u64>,
    /// Whether patterns are counted by enumerating embeddings. Equivalent leaves are then merged.
    pub enumerates_embeddings: bool,
    /// The adjacency list of each vertex as masks, if `enumerates_embeddings`.
    pub neighbor_masks: Vec<NeighborMasks>,
    /// For each of `neighbor_masks`, the neighbors that a bridge leads to. Computed only for closed
    /// and maximal patterns.
    pub bridge_masks: Vec<u32>,
    /// The graph of each vertex.
    vertex_graph_ids: Vec<u32>,
    hub_degree: usize,
    reservation: MemoryReservation,
}

impl GraphIndex {
    /// Indexes the edges of `graphs` that can be in a pattern that `task` and `search` require.
    pub fn new(
        graphs: &GraphDatabase,
        task: SubgraphTask,
        hub_degree: usize,
        search: &SearchContext,
    ) -> SearchResult<Self> {
        let vertex_count = graphs.vertex_labels.values.len();
        let edge_count = graphs.edges.values.len();
        let query_context = search.query_context;
        let lists_size =
            2 * vertex_count * size_of::<u32>() + 2 * edge_count * size_of::<AdjacentEdge>();
        let mut reservation = query_context.try_reserve(
            graphs.edges.len() * (size_of::<SearchedGraph>() + size_of::<u64>())
                + vertex_count * size_of::<VertexRef>()
                + edge_count * size_of::<u32>()
                + lists_size,
        )?;

        let searched_graphs = select_searched_graphs(graphs, search);
        let statistics =
            EdgeStatistics::new(graphs, &searched_graphs, task.support_measure, search)?;
        let min_count = if task.kind == SubgraphKind::Maximal {
            search.min_count
        } else {
            search.current_min_count()
        };
        let edge_types = statistics.collect_edge_types(min_count, graphs.is_directed);
        reservation.try_grow(size_of_val(edge_types.as_slice()))?;

        let oriented_types = statistics.find_oriented_types(&edge_types);
        let mut parts = IndexPart::split_graphs(&searched_graphs);
        query_context.for_each_parallel(&mut parts, |_, part| {
            statistics.build_adjacency_lists(graphs, &oriented_types, part, search)?;
            sort_and_deduplicate(&mut part.adjacency_lists, search)
        })?;
        drop(statistics);

        let enumerates_embeddings = task.support_measure == SupportMeasure::GraphCount
            && !is_dominated_by_hubs(&parts, hub_degree);
        let needs_bridges = enumerates_embeddings && task.kind != SubgraphKind::All;
        // Renumbering and concatenating the parts both copy the lists.
        let is_copied = enumerates_embeddings || parts.len() > 1;
        let copy_reservation = query_context.try_reserve(usize::from(is_copied) * lists_size)?;
        if enumerates_embeddings {
            query_context.for_each_parallel(&mut parts, |_, part| {
                if needs_bridges {
                    bridges::mark_bridges(&mut part.adjacency_lists, &edge_types, search)?;
                }
                part.renumber_vertices(search)
            })?;
        }
        let IndexPart { adjacency_lists, graph_ids, .. } = IndexPart::concatenate(parts, search)?;
        drop(copy_reservation);

        let mut index = Self {
            edge_types,
            adjacency_lists,
            root_labels: Vec::new(),
            vertices_by_label: FlatLists::default(),
            weights: (0..graphs.edges.len()).map(|graph_id| graphs.get_weight(graph_id)).collect(),
            enumerates_embeddings,
            neighbor_masks: Vec::new(),
            bridge_masks: Vec::new(),
            vertex_graph_ids: graph_ids,
            hub_degree,
            reservation,
        };
        index.group_vertices_by_label();
        if enumerates_embeddings {
            index.compute_neighbor_masks(search)?;
        }
        if needs_bridges {
            index.compute_bridge_masks()?;
        }
        Ok(index)
    }

    /// Fills `root_labels` and `vertices_by_label`.
    fn group_vertices_by_label(&mut self) {
        let root_labels = &mut self.root_labels;
        root_labels.extend(self.edge_types.iter().map(|edge_type| edge_type.labels.source));
        root_labels.dedup();
        let find_root_index = |edge_type: &EdgeType| {
            root_labels.partition_point(|&label| label < edge_type.labels.source)
        };
        let root_indices: Vec<usize> = self.edge_types.iter().map(find_root_index).collect();
        let vertices = (0..).zip(&self.vertex_graph_ids).filter_map(|(vertex, &graph_id)| {
            let first_edge = self.adjacency_lists[vertex as usize].first()?;
            Some((root_indices[first_edge.edge_type as usize], VertexRef { graph_id, vertex }))
        });
        self.vertices_by_label = FlatLists::from_pairs(root_labels.len(), vertices);
    }

    fn compute_neighbor_masks(&mut self, search: &SearchContext) -> SearchResult {
        let vertex_count = self.adjacency_lists.len();
        self.reservation.try_grow(vertex_count * size_of::<NeighborMasks>())?;
        self.neighbor_masks = vec![NeighborMasks::default(); vertex_count];
        let mut chunks: Vec<_> = self.neighbor_masks.chunks_mut(VERTICES_PER_TASK).collect();
        search.query_context.for_each_parallel(&mut chunks, |chunk_index, chunk| {
            for (masks, vertex) in chunk.iter_mut().zip(chunk_index * VERTICES_PER_TASK..) {
                *masks = NeighborMasks::new(vertex as u32, &self.adjacency_lists[vertex]);
            }
            Ok(())
        })
    }

    fn compute_bridge_masks(&mut self) -> SearchResult {
        self.reservation.try_grow(self.neighbor_masks.len() * size_of::<u32>())?;
        let vertices = self.neighbor_masks.iter().zip(self.adjacency_lists.iter());
        self.bridge_masks =
            vertices.map(|(masks, edges)| masks.compute_bridge_mask(edges)).collect();
        Ok(())
    }

    /// The index of the edge type with `labels`, or `None` if it cannot be frequent.
    pub fn find_edge_type(&self, labels: EdgeLabels) -> Option<u32> {
        let result = self.edge_types.binary_search_by_key(&labels, |edge_type| edge_type.labels);
        result.ok().map(|index| index as u32)
    }

    /// The graph that contains `vertex`.
    #[inline(always)]
    pub fn get_graph_id(&self, vertex: u32) -> u32 {
        self.vertex_graph_ids[vertex as usize]
    }

    /// The distinct graphs that contain `vertices`, which must be sorted.
    pub fn iter_graph_ids(&self, vertices: &[u32]) -> impl Iterator<Item = u32> {
        let groups = vertices.chunk_by(|&a, &b| self.get_graph_id(a) == self.get_graph_id(b));
        groups.map(|group| self.get_graph_id(group[0]))
    }

    /// The total weight of the graphs that contain `vertices`, which must be sorted.
    pub fn sum_graph_weights(&self, vertices: &[u32]) -> u64 {
        self.iter_graph_ids(vertices).map(|graph_id| self.weights[graph_id as usize]).sum()
    }

    /// Whether `vertex` has more than `hub_degree` adjacent edges of `edge_type`.
    #[inline(always)]
    pub fn is_hub(&self, vertex: u32, edge_type: u32) -> bool {
        self.adjacency_lists[vertex as usize].len() > self.hub_degree
            && self.count_adjacent_edges(vertex, edge_type) > self.hub_degree
    }

    /// The same pattern edge, as seen from its other endpoint.
    #[inline(always)]
    pub fn reverse_edge(&self, dfs_edge: DfsEdge) -> DfsEdge {
        DfsEdge {
            from: dfs_edge.to,
            to: dfs_edge.from,
            edge_type: self.edge_types[dfs_edge.edge_type as usize].reverse_type,
        }
    }

    /// The number of adjacent edges of `vertex` that have `edge_type`.
    pub fn count_adjacent_edges(&self, vertex: u32, edge_type: u32) -> usize {
        select_edge_type(&self.adjacency_lists[vertex as usize], edge_type).len()
    }

    /// The adjacent edges of `vertex` that have `edge_type`.
    #[inline(always)]
    pub fn iter_adjacent_edges(
        &self,
        vertex: u32,
        edge_type: u32,
    ) -> impl Iterator<Item = &AdjacentEdge> {
        let mut adjacent_edges = &self.adjacency_lists[vertex as usize];
        if adjacent_edges.len() > MAX_LINEAR_SCAN_LEN {
            adjacent_edges = select_edge_type(adjacent_edges, edge_type);
        }
        adjacent_edges.iter().filter(move |edge| edge.edge_type == edge_type)
    }

    /// Whether there is an edge of `edge_type` from `vertex` to `to`.
    #[inline(always)]
    pub fn has_edge(&self, vertex: u32, edge_type: u32, to: u32) -> bool {
        let edges = &self.adjacency_lists[vertex as usize];
        edges.binary_search_by_key(&(edge_type, to), |edge| (edge.edge_type, edge.to)).is_ok()
    }
}

/// Whether two-edge paths through hubs have more than `hub_degree` embeddings per adjacency list
/// entry.
fn is_dominated_by_hubs(parts: &[IndexPart], hub_degree: usize) -> bool {
    let lists = parts.iter().map(|part| &part.adjacency_lists);
    let path_count: u64 = lists.clone().map(|lists| count_hub_paths(lists, hub_degree)).sum();
    let entry_count: usize = lists.map(|lists| lists.values.len()).sum();
    path_count > hub_degree as u64 * entry_count as u64
}

/// The graphs with a positive weight that can contain a pattern that satisfies the constraint,
/// smallest first.
fn select_searched_graphs(graphs: &GraphDatabase, search: &SearchContext) -> Vec<SearchedGraph> {
    let summarize_graph = |graph_id: usize| GraphSummary {
        vertex_labels: &graphs.vertex_labels[graph_id],
        added_label: None,
        edge_count: graphs.edges[graph_id].len(),
    };
    let mut searched_graphs: Vec<SearchedGraph> = (0..graphs.edges.len())
        .filter(|&graph_id| {
            graphs.get_weight(graph_id) > 0
                && can_subgraph_satisfy(search, summarize_graph(graph_id))
        })
        .map(|graph_id| SearchedGraph { graph_id, first_edge: 0 })
        .collect();
    let rows_pruned = (graphs.edges.len() - searched_graphs.len()) as u64;
    search.query_context.add_metrics(SearchMetrics { rows_pruned, ..SearchMetrics::default() });

    searched_graphs.sort_by_key(|searched_graph| graphs.edges[searched_graph.graph_id].len());
    let mut first_edge = 0;
    for searched_graph in &mut searched_graphs {
        searched_graph.first_edge = first_edge;
        first_edge += graphs.edges[searched_graph.graph_id].len() as u32;
    }
    searched_graphs
}
