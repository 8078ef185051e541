//! Counts patterns without enumerating embeddings: by minimum-image support in one large graph, or
//! by the containing graphs in a database with hubs.
//!
//! As in GraMi, counting is a constraint satisfaction problem. A pattern stores only a *domain* for
//! each vertex: a superset of the vertex's images, which is also valid for every descendant.

mod embedding_matcher;
pub mod graph_matcher;
mod hub_cache;
mod image_sets;
mod support_verifier;

use std::sync::Arc;

use support_verifier::SupportVerifier;

use super::dfs_code::DfsEdge;
use super::graph_index::GraphIndex;
use super::gspan_node::GspanNode;
use super::support_counter::{Extension, SupportCounter};
use super::{NONE, SupportMeasure};
use crate::search::{MemoryReservation, SearchResult};

/// The candidate images of a pattern vertex, in ascending order. A child pattern shares the domain
/// of its parent unless it removes an image.
pub struct Domain {
    images: Vec<u32>,
    _reservation: MemoryReservation,
}

impl Domain {
    fn new(
        images: impl ExactSizeIterator<Item = u32>,
        node: &GspanNode,
    ) -> SearchResult<Arc<Self>> {
        let bytes = size_of::<Self>() + images.len() * size_of::<u32>();
        let _reservation = node.resources.emitter.search.query_context.try_reserve(bytes)?;
        Ok(Arc::new(Self { images: images.collect(), _reservation }))
    }
}

/// The domain of each vertex of a pattern.
type Domains = Vec<Arc<Domain>>;

/// An edge that may extend a pattern, and an upper bound on the resulting count.
struct CandidateEdge {
    dfs_edge: DfsEdge,
    max_count: u64,
}

/// The domains and extensions of one pattern on the search path.
#[derive(Clone, Default)]
pub struct PatternState {
    domains: Domains,
    extensions: Vec<Extension<Domains>>,
    /// The index of the parent's extension that produced this pattern.
    parent_extension_index: usize,
}

/// Counts patterns on one thread by narrowing their domains.
pub struct MinImageCounter<'a> {
    index: &'a GraphIndex,
    support_measure: SupportMeasure,
    /// One state for each code length.
    states: Vec<PatternState>,
    verifier: SupportVerifier,
}

impl<'a> MinImageCounter<'a> {
    pub fn new(index: &'a GraphIndex, support_measure: SupportMeasure) -> Self {
        Self { index, support_measure, states: Vec::new(), verifier: SupportVerifier::default() }
    }

    /// An upper bound on the count of a pattern in which one vertex has these `images`.
    fn compute_max_count(&self, images: &[u32]) -> u64 {
        match self.support_measure {
            SupportMeasure::GraphCount => self.index.sum_graph_weights(images),
            SupportMeasure::MinimumImage => images.len() as u64,
        }
    }

    /// The edges at the vertex `from` whose edge type has a count of at least `min_count`, each
    /// with an upper bound on the count of the extended pattern.
    fn collect_candidate_edges(
        &self,
        from: u32,
        min_count: u64,
        node: &mut GspanNode,
    ) -> SearchResult<Vec<CandidateEdge>> {
        let GspanNode { pattern, resources, index, .. } = node;
        let label = pattern.vertex_labels[from as usize];
        let first_type =
            index.edge_types.partition_point(|edge_type| edge_type.labels.source < label);
        let type_count = index.edge_types[first_type..]
            .partition_point(|edge_type| edge_type.labels.source == label);

        let mut counts = vec![0; type_count];
        let mut last_keys = vec![NONE; type_count];
        for &image in &self.states[pattern.dfs_edges.len()].domains[from as usize].images {
            // Each edge type is counted once per graph or once per image, depending on the measure.
            let (distinct_key, weight) = match self.support_measure {
                SupportMeasure::GraphCount => {
                    (index.get_graph_id(image), self.compute_max_count(&[image]))
                }
                SupportMeasure::MinimumImage => (image, 1),
            };
            let adjacent_edges = &index.adjacency_lists[image as usize];
            resources.record_work(4 + adjacent_edges.len())?;
            for same_type_edges in adjacent_edges.chunk_by(|a, b| a.edge_type == b.edge_type) {
                let type_offset = same_type_edges[0].edge_type as usize - first_type;
                if std::mem::replace(&mut last_keys[type_offset], distinct_key) != distinct_key {
                    counts[type_offset] += weight;
                }
            }
        }

        let mut candidates = Vec::new();
        for (edge_type, max_count) in (first_type as u32..).zip(counts) {
            if max_count < min_count {
                continue;
            }
            let target_label = index.edge_types[edge_type as usize].labels.target;
            let backward_targets =
                (0..=from).filter(|&to| pattern.vertex_labels[to as usize] == target_label);
            for to in backward_targets.chain([pattern.vertex_count()]) {
                let dfs_edge = DfsEdge { from, to, edge_type };
                if !pattern.has_edge(dfs_edge) {
                    candidates.push(CandidateEdge { dfs_edge, max_count });
                }
            }
        }
        Ok(candidates)
    }

    /// The support of the pattern extended by `dfs_edge`, or 0 if it is below `min_count`. A
    /// minimum-image support is capped at `max_count`. `parent_domains` are the domains of the
    /// parent extended by the same edge, if known.
    fn compute_support(
        &mut self,
        dfs_edge: DfsEdge,
        parent_domains: Option<&Domains>,
        min_count: u64,
        max_count: u64,
        node: &mut GspanNode,
    ) -> SearchResult<u64> {
        self.initialize_domains(dfs_edge, parent_domains, node)?;
        node.pattern.push(dfs_edge, &node.index.edge_types);
        let support = match self.support_measure {
            SupportMeasure::GraphCount => self.verifier.count_graphs(node, min_count)?,
            SupportMeasure::MinimumImage => {
                let min_support = min_count as usize;
                let max_support = max_count as usize;
                self.verifier.compute_min_image_support(node, min_support, max_support)? as u64
            }
        };
        node.pattern.pop();
        Ok(support)
    }

    /// Fills the verifier's domains for the pattern extended by `dfs_edge`: the intersection of
    /// the current domains with `parent_domains`, and a domain for the new vertex.
    #[inline]
    fn initialize_domains(
        &mut self,
        dfs_edge: DfsEdge,
        parent_domains: Option<&Domains>,
        node: &mut GspanNode,
    ) -> SearchResult {
        let current_domains = &self.states[node.depth()].domains;
        let domains = &mut self.verifier.domains;
        node.resources.try_ensure_len(domains, current_domains.len() + 1, Vec::new())?;
        let (parent_domains, parent_new_domain) = match parent_domains.map(Vec::as_slice) {
            Some([existing @ .., new_domain]) if dfs_edge.is_forward() => {
                (existing, Some(new_domain))
            }
            existing => (existing.unwrap_or_default(), None),
        };

        for (vertex, (domain, current_domain)) in
            domains.iter_mut().zip(current_domains).enumerate()
        {
            domain.clear();
            node.resources.try_reserve(domain, current_domain.images.len())?;
            node.resources.record_work(4 + current_domain.images.len())?;
            domain.extend_from_slice(&current_domain.images);
            if let Some(parent_domain) = parent_domains
                .get(vertex)
                .filter(|parent_domain| !Arc::ptr_eq(parent_domain, current_domain))
            {
                intersect_sorted(domain, &parent_domain.images);
            }
        }

        let new_domain = &mut domains[current_domains.len()];
        new_domain.clear();
        if let Some(parent_domain) = parent_new_domain {
            node.resources.try_reserve(new_domain, parent_domain.images.len())?;
            new_domain.extend_from_slice(&parent_domain.images);
        } else if dfs_edge.is_forward() {
            for &image in &current_domains[dfs_edge.from as usize].images {
                node.resources.record_work(16)?;
                let mut edges = node.index.iter_adjacent_edges(image, dfs_edge.edge_type);
                edges.try_for_each(|edge| node.resources.try_push(new_domain, edge.to))?;
            }
            new_domain.sort_unstable();
            new_domain.dedup();
        }
        Ok(())
    }

    /// Counts `dfs_edge`, whose count is at most `max_count`, and adds it to the extensions if it
    /// is frequent and not pruned.
    fn count_extension(
        &mut self,
        dfs_edge: DfsEdge,
        max_count: u64,
        parent_domains: Option<&Domains>,
        node: &mut GspanNode,
    ) -> SearchResult {
        if !node.can_extend_with(dfs_edge, max_count) || node.is_pruned_by_full_check(dfs_edge)? {
            return Ok(());
        }
        let count =
            self.compute_support(dfs_edge, parent_domains, node.min_count(), max_count, node)?;
        if count > 0 {
            let state = &mut self.states[node.depth()];
            let vertex_count = state.domains.len() + usize::from(dfs_edge.is_forward());
            let share_or_copy_domain =
                |(vertex, images): (usize, &Vec<u32>)| match state.domains.get(vertex) {
                    Some(unchanged) if unchanged.images.len() == images.len() => {
                        Ok(Arc::clone(unchanged))
                    }
                    _ => Domain::new(images.iter().copied(), node),
                };
            let domains =
                self.verifier.domains[..vertex_count].iter().enumerate().map(share_or_copy_domain);
            let occurrences = domains.collect::<SearchResult<_>>()?;
            state.extensions.push(Extension::new(dfs_edge, count, occurrences));
        }
        Ok(())
    }
}

/// Retains the `values` that are also in `others`. Both slices must be sorted.
fn intersect_sorted(values: &mut Vec<u32>, others: &[u32]) {
    let mut position = 0;
    values.retain(|value| {
        while others.get(position).is_some_and(|other| other < value) {
            position += 1;
        }
        others.get(position) == Some(value)
    });
}

impl SupportCounter for MinImageCounter<'_> {
    type Occurrences = Domains;
    type NodeSnapshot = PatternState;

    fn enter_root(&mut self, node: &mut GspanNode) -> SearchResult<u64> {
        let root_vertices = &node.index.vertices_by_label[node.root_index];
        let domains =
            vec![Domain::new(root_vertices.iter().map(|root_vertex| root_vertex.vertex), node)?];
        let count = self.compute_max_count(&domains[0].images);
        self.states = vec![PatternState { domains, ..PatternState::default() }];
        Ok(count)
    }

    fn enter_child(&mut self, node: &mut GspanNode, parent_extension_index: usize) -> SearchResult {
        self.states.truncate(node.depth());
        let domains =
            self.states[node.depth() - 1].extensions[parent_extension_index].occurrences.clone();
        self.states.push(PatternState { domains, extensions: Vec::new(), parent_extension_index });
        Ok(())
    }

    fn find_extensions(&mut self, node: &mut GspanNode) -> SearchResult {
        let depth = node.depth();
        let siblings = depth.checked_sub(1).map(|parent| &self.states[parent].extensions[..]);
        let parent_extensions =
            siblings.unwrap_or_default()[self.states[depth].parent_extension_index..].to_vec();
        // Support is anti-monotone, so the pattern's count bounds that of its extensions.
        let count =
            parent_extensions.first().map_or(u64::MAX, |applied_extension| applied_extension.count);

        if let Some(vertex) = node.get_extensible_new_vertex() {
            let candidates = self.collect_candidate_edges(vertex, node.min_count(), node)?;
            for CandidateEdge { dfs_edge, max_count } in candidates {
                self.count_extension(dfs_edge, max_count.min(count), None, node)?;
            }
        }
        for inherited in &parent_extensions {
            let dfs_edge = node.pattern.renumber_edge(inherited.dfs_edge);
            if !node.pattern.has_edge(dfs_edge) {
                let max_count = inherited.count.min(count);
                self.count_extension(dfs_edge, max_count, Some(&inherited.occurrences), node)?;
            }
        }

        let extensions = &mut self.states[depth].extensions;
        extensions.sort_unstable_by_key(|extension| extension.dfs_edge.sort_key());
        Ok(())
    }

    fn extensions_mut(&mut self, depth: usize) -> &mut [Extension<Domains>] {
        &mut self.states[depth].extensions
    }

    fn has_supergraph(&mut self, node: &mut GspanNode, min_count: u64) -> SearchResult<bool> {
        for from in 0..node.pattern.vertex_count() {
            for candidate in self.collect_candidate_edges(from, min_count, node)? {
                if self.compute_support(candidate.dfs_edge, None, min_count, min_count, node)? > 0 {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn iter_graph_ids(&self, depth: usize) -> impl Iterator<Item = u32> {
        self.index.iter_graph_ids(&self.states[depth].domains[0].images)
    }

    fn create_snapshot(&self, node: &GspanNode) -> SearchResult<PatternState> {
        Ok(self.states[node.depth()].clone())
    }

    fn restore_snapshot(&mut self, node: &mut GspanNode, state: &PatternState) -> SearchResult {
        self.states = vec![PatternState::default(); node.depth()];
        self.states.push(state.clone());
        Ok(())
    }
}
