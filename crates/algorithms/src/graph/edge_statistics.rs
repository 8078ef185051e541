//! Counts the edge labels of the input, to drop infrequent edges before the search.

use std::iter::repeat_n;

use hashbrown::HashMap;

use super::adjacency_lists::AdjacentEdge;
use super::edge_type::{EdgeLabels, EdgeType};
use super::index_part::IndexPart;
use super::{Edge, GraphDatabase, NONE, SupportMeasure};
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchContext, SearchResult};

/// An input graph that is searched.
#[derive(Clone, Copy)]
pub struct SearchedGraph {
    pub graph_id: usize,
    /// The number of edges in the searched graphs before this one.
    pub first_edge: u32,
}

/// One combination of edge labels. Both directions of an edge have the same entry.
struct LabelEntry {
    /// The minimum of the edge's labels as seen from its source and from its target.
    labels: EdgeLabels,
    /// An upper bound on the count of a pattern that contains an edge with `labels`.
    max_count: u64,
    /// The last graph that contributed to `max_count`.
    last_graph_id: usize,
}

/// An input edge as seen from one endpoint, with vertex indices local to its graph.
#[derive(Clone, Copy)]
struct HalfEdge {
    from: u32,
    to: u32,
    /// The index of the edge's `LabelEntry` and its orientation, encoded as in
    /// `EdgeStatistics::oriented_entries`.
    oriented_entry: u32,
}

/// The distinct edge label combinations of the input, with an upper bound on the count of each.
pub struct EdgeStatistics {
    entries: Vec<LabelEntry>,
    /// For each edge of each searched graph, twice its index in `entries`, plus 1 if the labels as
    /// seen from its source are the reverse of the entry's.
    oriented_entries: Vec<u32>,
    _reservation: MemoryReservation,
}

impl EdgeStatistics {
    /// Scans the edges of `searched_graphs`.
    pub fn new(
        graphs: &GraphDatabase,
        searched_graphs: &[SearchedGraph],
        support_measure: SupportMeasure,
        search: &SearchContext,
    ) -> SearchResult<Self> {
        // An upper bound that includes the entry's slot in `entry_indices`.
        const BYTES_PER_ENTRY: usize = 128;

        let mut reservation = search.query_context.new_reservation();
        let mut entry_indices = HashMap::new();
        let mut entries = Vec::new();
        let mut oriented_entries = Vec::with_capacity(graphs.edges.values.len());

        for &SearchedGraph { graph_id, .. } in searched_graphs {
            let labels = &graphs.vertex_labels[graph_id];
            for edge in &graphs.edges[graph_id] {
                search.query_context.check_cancelled()?;
                let source = labels[edge.source as usize];
                let target = labels[edge.target as usize];
                let source_view =
                    EdgeLabels { source, label: edge.label, is_incoming: false, target };
                let canonical_labels =
                    source_view.min(source_view.reverse_direction(graphs.is_directed));
                let entry_index = *entry_indices.entry(canonical_labels).or_insert_with(|| {
                    let labels = canonical_labels;
                    entries.push(LabelEntry { labels, max_count: 0, last_graph_id: usize::MAX });
                    entries.len() - 1
                });
                reservation.try_grow_to(entries.capacity() * BYTES_PER_ENTRY)?;

                let entry = &mut entries[entry_index];
                entry.max_count += match support_measure {
                    SupportMeasure::GraphCount if entry.last_graph_id == graph_id => 0,
                    SupportMeasure::GraphCount => graphs.get_weight(graph_id),
                    SupportMeasure::MinimumImage => 1 + u64::from(source == target),
                };
                entry.last_graph_id = graph_id;
                let is_reversed = canonical_labels != source_view;
                oriented_entries.push(2 * entry_index as u32 + u32::from(is_reversed));
            }
        }
        Ok(Self { entries, oriented_entries, _reservation: reservation })
    }

    /// The sorted edge types for both directions of the entries that can reach `min_count`.
    pub fn collect_edge_types(&self, min_count: u64, is_directed: bool) -> Vec<EdgeType> {
        let frequent = self.entries.iter().filter(|entry| entry.max_count >= min_count);
        let mut edge_labels: Vec<EdgeLabels> = frequent
            .flat_map(|entry| [entry.labels, entry.labels.reverse_direction(is_directed)])
            .collect();
        edge_labels.sort_unstable();
        edge_labels.dedup();

        let create_edge_type = |&labels: &EdgeLabels| {
            let reversed = labels.reverse_direction(is_directed);
            let reverse_type = edge_labels.partition_point(|&other| other < reversed) as u32;
            EdgeType { labels, reverse_type }
        };
        edge_labels.iter().map(create_edge_type).collect()
    }

    /// The index in `edge_types` of each orientation of each entry, or [`NONE`].
    pub fn find_oriented_types(&self, edge_types: &[EdgeType]) -> Vec<u32> {
        let find_edge_types = |entry: &LabelEntry| match edge_types
            .binary_search_by_key(&entry.labels, |edge_type| edge_type.labels)
        {
            Ok(index) => [index as u32, edge_types[index].reverse_type],
            Err(_) => [NONE; 2],
        };
        self.entries.iter().flat_map(find_edge_types).collect()
    }

    /// Builds the unsorted adjacency list of each vertex of `part` from the edges that have a type
    /// in `oriented_types`, the result of [`Self::find_oriented_types`].
    pub fn build_adjacency_lists(
        &self,
        graphs: &GraphDatabase,
        oriented_types: &[u32],
        part: &mut IndexPart,
        search: &SearchContext,
    ) -> SearchResult {
        let mut first_vertices = Vec::with_capacity(part.graphs.len());
        for &SearchedGraph { graph_id, .. } in part.graphs {
            first_vertices.push(part.graph_ids.len() as u32);
            part.graph_ids.extend(repeat_n(graph_id as u32, graphs.vertex_labels[graph_id].len()));
        }

        let keyed_edges = part.graphs.iter().zip(&first_vertices).flat_map(|(graph, &first)| {
            let entries = &self.oriented_entries[graph.first_edge as usize..];
            let edges = graphs.edges[graph.graph_id].iter().zip(entries);

            // After a cancellation the remaining edges are skipped, and the check below fails.
            let edges = edges.filter(|_| search.query_context.check_cancelled().is_ok());
            let half_edges = edges.flat_map(|(&edge, &entry)| iter_half_edges(edge, entry));
            half_edges.filter_map(move |HalfEdge { from, to, oriented_entry }| {
                let edge_type = oriented_types[oriented_entry as usize];
                let adjacent_edge = AdjacentEdge {
                    edge_type,
                    to: first + to,
                    multiplicity: 1,
                    ..AdjacentEdge::default()
                };
                (edge_type != NONE).then_some(((first + from) as usize, adjacent_edge))
            })
        });
        part.adjacency_lists = FlatLists::from_pairs(part.graph_ids.len(), keyed_edges);
        search.check_cancelled()
    }
}

/// `edge` as seen from its source and, unless it is a self-loop, from its target.
fn iter_half_edges(edge: Edge, oriented_entry: u32) -> impl Iterator<Item = HalfEdge> + Clone {
    let Edge { source, target, .. } = edge;
    let forward = HalfEdge { from: source, to: target, oriented_entry };
    let reverse = HalfEdge { from: target, to: source, oriented_entry: oriented_entry ^ 1 };
    [forward, reverse].into_iter().take(1 + usize::from(source != target))
}
