//! Reference implementation: enumerates every connected subset of edges, and finds its minimum DFS
//! code among all depth-first traversals.

use std::collections::{BTreeMap, BTreeSet};

use crate::Item;
use crate::graph::{Edge, GraphDatabase, SubgraphKind, SupportMeasure};

/// A pattern as the miner reports it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MinedSubgraph {
    pub vertices: Vec<Item>,
    pub edges: Vec<Edge>,
    pub count: u64,
    pub graph_ids: Vec<u32>,
}

/// An edge in DFS lexicographic order, which is the derived order of its fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NaiveSortKey {
    is_forward: bool,
    /// The target of a backward edge, or the negated source of a forward edge.
    position: i32,
    label: Item,
    is_incoming: bool,
    target_label: Item,
}

/// A DFS code, ordered lexicographically, and the graph that it describes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct NaiveDfsCode {
    root_label: Item,
    sort_keys: Vec<NaiveSortKey>,
    vertices: Vec<Item>,
    edges: Vec<Edge>,
}

#[derive(Default)]
struct PatternOccurrences {
    graph_ids: BTreeSet<u32>,
    /// Pairs of a pattern vertex and one of its images.
    images: BTreeSet<(usize, u32)>,
    supergraphs: BTreeSet<NaiveDfsCode>,
}

/// All connected subgraphs of a graph database.
pub struct BruteForceMiner<'g> {
    graphs: &'g GraphDatabase,
    patterns: BTreeMap<NaiveDfsCode, PatternOccurrences>,
}

impl<'g> BruteForceMiner<'g> {
    pub fn new(graphs: &'g GraphDatabase) -> Self {
        let mut patterns = BTreeMap::<NaiveDfsCode, PatternOccurrences>::new();
        for (graph_id, labels) in graphs.vertex_labels.iter().enumerate() {
            let edges = deduplicate_edges(&graphs.edges[graph_id], graphs.is_directed);
            // The minimum code of each subset of the edges, or `None` if it is not connected.
            let mut min_codes: Vec<Option<NaiveDfsCode>> = vec![None];
            for subset in 1..1usize << edges.len() {
                let edge_indices = (0..edges.len()).filter(|edge| subset >> edge & 1 == 1);
                let subset_edges: Vec<Edge> =
                    edge_indices.clone().map(|edge| edges[edge]).collect();
                let traversals = enumerate_traversals(labels, &subset_edges, graphs.is_directed);
                let min_code = traversals.iter().map(|traversal| &traversal.code).min();
                min_codes.push(min_code.cloned());
                let Some(min_code) = min_code else { continue };

                let occurrences = patterns.entry(min_code.clone()).or_default();
                occurrences.graph_ids.insert(graph_id as u32);
                for traversal in traversals.iter().filter(|other| other.code == *min_code) {
                    occurrences.images.extend(traversal.visit_order.iter().copied().enumerate());
                }
                for subgraph in
                    edge_indices.filter_map(|edge| min_codes[subset ^ 1 << edge].as_ref())
                {
                    patterns.get_mut(subgraph).unwrap().supergraphs.insert(min_code.clone());
                }
            }
        }
        Self { graphs, patterns }
    }

    /// The sorted patterns of `kind` that reach `min_count`.
    pub fn select_patterns(
        &self,
        kind: SubgraphKind,
        support_measure: SupportMeasure,
        min_count: u64,
    ) -> Vec<MinedSubgraph> {
        let compute_count = |pattern: &NaiveDfsCode| -> u64 {
            let PatternOccurrences { graph_ids, images, .. } = &self.patterns[pattern];
            let count_images =
                |vertex| images.iter().filter(|&&(other, _)| other == vertex).count() as u64;
            match support_measure {
                SupportMeasure::GraphCount => graph_ids
                    .iter()
                    .map(|&graph_id| self.graphs.get_weight(graph_id as usize))
                    .sum(),
                SupportMeasure::MinimumImage => {
                    (0..pattern.vertices.len()).map(count_images).min().unwrap()
                }
            }
        };

        let mut selected = Vec::new();
        for (pattern, occurrences) in &self.patterns {
            let count = compute_count(pattern);
            let max_supergraph_count = occurrences.supergraphs.iter().map(compute_count).max();
            let is_of_kind = match kind {
                SubgraphKind::All => true,
                SubgraphKind::Closed => max_supergraph_count < Some(count),
                SubgraphKind::Maximal => max_supergraph_count < Some(min_count),
            };
            if count >= min_count && is_of_kind {
                let NaiveDfsCode { vertices, edges, .. } = pattern.clone();
                let has_weight = |&graph_id: &u32| self.graphs.get_weight(graph_id as usize) > 0;
                let graph_ids = occurrences.graph_ids.iter().copied().filter(has_weight).collect();
                selected.push(MinedSubgraph { vertices, edges, count, graph_ids });
            }
        }
        selected.sort();
        selected
    }
}

fn deduplicate_edges(edges: &[Edge], is_directed: bool) -> Vec<Edge> {
    let reverse_edge = |edge: Edge| Edge { source: edge.target, target: edge.source, ..edge };
    let edges =
        edges.iter().map(|&edge| if is_directed { edge } else { edge.min(reverse_edge(edge)) });
    edges.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Every depth-first traversal that covers all `edges`. There is none if they are not connected.
fn enumerate_traversals(labels: &[Item], edges: &[Edge], is_directed: bool) -> Vec<Traversal> {
    let mut finished = Vec::new();
    let mut stack: Vec<Traversal> =
        (0..labels.len() as u32).map(|root| Traversal::new(root, labels, edges)).collect();
    while let Some(mut traversal) = stack.pop() {
        let Some(&current) = traversal.path.last() else { continue };
        let is_incident = |edge: &&Edge| edge.source == current || edge.target == current;
        let choices = traversal.remaining_edges.iter().filter(is_incident);
        let choices = choices.map(|&edge| traversal.follow_edge(edge, labels, is_directed));
        let (forward, backward): (Vec<_>, Vec<_>) =
            choices.partition(|next| next.visit_order.len() > traversal.visit_order.len());
        if let Some(min_traversal) = backward.into_iter().min_by_key(|next| next.code.clone()) {
            stack.push(min_traversal);
        } else if !forward.is_empty() {
            stack.extend(forward);
        } else if traversal.remaining_edges.is_empty() {
            finished.push(traversal);
        } else {
            traversal.path.pop();
            stack.push(traversal);
        }
    }
    finished
}

/// A depth-first traversal in progress.
#[derive(Clone)]
struct Traversal {
    code: NaiveDfsCode,
    /// The vertices in discovery order.
    visit_order: Vec<u32>,
    /// The vertices from the root to the current one.
    path: Vec<u32>,
    remaining_edges: Vec<Edge>,
}

impl Traversal {
    fn new(root: u32, labels: &[Item], edges: &[Edge]) -> Self {
        let root_label = labels[root as usize];
        let code = NaiveDfsCode {
            root_label,
            sort_keys: vec![],
            vertices: vec![root_label],
            edges: vec![],
        };
        Self { code, visit_order: vec![root], path: vec![root], remaining_edges: edges.to_vec() }
    }

    /// The traversal that continues from the current vertex along `edge`.
    fn follow_edge(&self, edge: Edge, labels: &[Item], is_directed: bool) -> Self {
        let mut next = self.clone();
        let current = self.path[self.path.len() - 1];
        let neighbor = edge.source + edge.target - current;
        let is_forward = !self.visit_order.contains(&neighbor);
        let target_label = labels[neighbor as usize];
        if is_forward {
            next.visit_order.push(neighbor);
            next.path.push(neighbor);
            next.code.vertices.push(target_label);
        }

        let find_dfs_index =
            |vertex| next.visit_order.iter().position(|&visited| visited == vertex).unwrap();
        let from = find_dfs_index(current);
        let to = find_dfs_index(neighbor);
        let is_incoming = is_directed && edge.source != current;
        let position = if is_forward { -(from as i32) } else { to as i32 };
        let key =
            NaiveSortKey { is_forward, position, label: edge.label, is_incoming, target_label };
        next.code.sort_keys.push(key);

        let (source, target) = if is_incoming { (to, from) } else { (from, to) };
        next.code.edges.push(Edge { source: source as u32, target: target as u32, ..edge });
        next.remaining_edges.retain(|&other| other != edge);
        next
    }
}
