//! Computes the minimum-image support of one pattern, or the weight of the graphs that contain it.
//!
//! Each vertex starts with a superset of its images. Arc consistency first removes the images that
//! lack a required neighbor. Each remaining image needs one embedding as a witness, which also
//! proves one image of every other vertex.

use std::collections::VecDeque;

use super::embedding_matcher::EmbeddingMatcher;
use super::hub_cache::Assignment;
use super::image_sets::ImageSets;
use crate::graph::NONE;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::search::SearchResult;

/// The reusable buffers for counting one pattern at a time.
#[derive(Default)]
pub struct SupportVerifier {
    /// The sorted candidate images of each vertex. The caller fills them, and counting narrows
    /// them. Lists beyond the last vertex are kept for reuse.
    pub domains: Vec<Vec<u32>>,
    /// During counting, `domains` as bitmaps. Empty between calls.
    allowed: ImageSets,
    /// During counting, the images that have a witness. Otherwise empty.
    proven: ImageSets,
    /// The number of proven images of each vertex.
    proven_counts: Vec<usize>,
    matcher: EmbeddingMatcher,
}

impl SupportVerifier {
    /// The minimum-image support of `node.pattern`, capped at `max_support`, or 0 if it is below
    /// `min_support`.
    pub fn compute_min_image_support(
        &mut self,
        node: &mut GspanNode,
        min_support: usize,
        max_support: usize,
    ) -> SearchResult<usize> {
        self.narrow_and_verify(node, min_support, |verifier, node| {
            verifier.verify_images(node, min_support, max_support)
        })
    }

    /// The weight of the graphs that contain `node.pattern`, or 0 if it is below `min_count`. After
    /// a positive result, each domain has images in exactly those graphs.
    pub fn count_graphs(&mut self, node: &mut GspanNode, min_count: u64) -> SearchResult<u64> {
        self.narrow_and_verify(node, 1, |verifier, node| verifier.verify_graphs(node, min_count))
    }

    /// Returns the result of `verify` on the narrowed domains, or 0 if a domain has fewer than
    /// `min_domain_size` images.
    fn narrow_and_verify<T: Default>(
        &mut self,
        node: &mut GspanNode,
        min_domain_size: usize,
        verify: impl FnOnce(&mut Self, &mut GspanNode) -> SearchResult<T>,
    ) -> SearchResult<T> {
        let vertex_count = node.pattern.vertices.len();
        if self.domains[..vertex_count].iter().any(|domain| domain.len() < min_domain_size) {
            return Ok(T::default());
        }

        self.matcher.hub_cache.clear();
        self.proven_counts.clear();
        self.proven_counts.resize(vertex_count, 0);
        self.allowed.resize_for_pattern(node)?;
        self.proven.resize_for_pattern(node)?;
        for (vertex, domain) in (0..).zip(&self.domains[..vertex_count]) {
            node.resources.record_work(4 * domain.len())?;
            domain.iter().for_each(|&image| _ = self.allowed.insert(vertex, image));
        }

        let support = if self.narrow_domains(node, min_domain_size)? {
            verify(self, node)?
        } else {
            T::default()
        };

        // Clearing only the bits of the domains is cheaper than clearing the whole bitmaps.
        for (vertex, domain) in (0..).zip(&self.domains[..vertex_count]) {
            for &image in domain {
                self.allowed.remove(vertex, image);
                self.proven.remove(vertex, image);
            }
        }
        Ok(support)
    }

    /// Enforces arc consistency on the domains. Returns `false` as soon as a domain has fewer than
    /// `min_domain_size` images.
    fn narrow_domains(
        &mut self,
        node: &mut GspanNode,
        min_domain_size: usize,
    ) -> SearchResult<bool> {
        let GspanNode { pattern, resources, index, .. } = node;
        let mut queue: VecDeque<u32> = (0..pattern.vertex_count()).rev().collect();
        let mut is_queued = vec![true; queue.len()];
        let mut edges = Vec::new();
        while let Some(vertex) = queue.pop_front() {
            is_queued[vertex as usize] = false;
            edges.clear();
            edges.extend_from_slice(pattern.get_incident_edges(vertex));
            edges.sort_unstable_by_key(|edge| edge.edge_type);

            let domain = &mut self.domains[vertex as usize];
            let previous_len = domain.len();
            for &image in &*domain {
                resources.record_work(8 * edges.len())?;
                let has_neighbor = |edge: &DfsEdge| {
                    if edge.to == vertex {
                        return index.has_edge(image, edge.edge_type, image);
                    }
                    let mut adjacent_edges = index.iter_adjacent_edges(image, edge.edge_type);
                    adjacent_edges.any(|adjacent| {
                        adjacent.to != image && self.allowed.contains(edge.to, adjacent.to)
                    })
                };
                let has_sufficient_degree = |same_type_edges: &[DfsEdge]| {
                    same_type_edges.len() == 1
                        || index
                            .iter_adjacent_edges(image, same_type_edges[0].edge_type)
                            .nth(same_type_edges.len() - 1)
                            .is_some()
                };
                if !edges.chunk_by(|a, b| a.edge_type == b.edge_type).all(has_sufficient_degree)
                    || !edges.iter().all(has_neighbor)
                {
                    self.allowed.remove(vertex, image);
                }
            }

            domain.retain(|&image| self.allowed.contains(vertex, image));
            if domain.len() < min_domain_size {
                return Ok(false);
            }
            if domain.len() < previous_len {
                let neighbors = edges.iter().map(|edge| edge.to);
                let try_mark_queued =
                    |&to: &u32| !std::mem::replace(&mut is_queued[to as usize], true);
                queue.extend(neighbors.filter(try_mark_queued));
            }
        }
        Ok(true)
    }

    /// Returns the minimum-image support, capped at `max_support`, or 0 if it is below
    /// `min_support`. The witness search for a vertex stops when its number of proven images
    /// reaches the minimum over the previous vertices.
    fn verify_images(
        &mut self,
        node: &mut GspanNode,
        min_support: usize,
        max_support: usize,
    ) -> SearchResult<usize> {
        let mut vertices: Vec<u32> = (0..node.pattern.vertex_count()).collect();
        vertices.sort_by_key(|&vertex| self.domains[vertex as usize].len());
        let mut support = max_support;
        for vertex in vertices {
            if self.proven_counts[vertex as usize] >= support {
                continue;
            }

            self.plan_search(node, vertex)?;
            let mut candidate_count = self.domains[vertex as usize].len();
            for position in 0..self.domains[vertex as usize].len() {
                if self.proven_counts[vertex as usize] >= support || candidate_count < min_support {
                    break;
                }
                let image = self.domains[vertex as usize][position];
                candidate_count -=
                    usize::from(!self.verify_image(node, Assignment { vertex, image })?);
            }
            self.domains[vertex as usize].retain(|&image| self.allowed.contains(vertex, image));
            if candidate_count < min_support {
                return Ok(0);
            }
            support = support.min(candidate_count);
        }
        Ok(support)
    }

    /// Searches for one witness in each graph, and removes the graphs without a witness from all
    /// domains. Returns the weight of the remaining graphs, or 0 if it is below `min_count`.
    fn verify_graphs(&mut self, node: &mut GspanNode, min_count: u64) -> SearchResult<u64> {
        let index = node.index;
        let vertices = 0..node.pattern.vertex_count();
        let vertex =
            vertices.min_by_key(|&vertex| self.domains[vertex as usize].len()).unwrap_or(0);
        let max_count = index.sum_graph_weights(&self.domains[vertex as usize]);
        if max_count < min_count {
            return Ok(0);
        }

        self.plan_search(node, vertex)?;
        let mut count = 0;
        let mut last_counted_graph = NONE;
        for position in 0..self.domains[vertex as usize].len() {
            let image = self.domains[vertex as usize][position];
            let graph_id = index.get_graph_id(image);
            if graph_id != last_counted_graph
                && self.verify_image(node, Assignment { vertex, image })?
            {
                last_counted_graph = graph_id;
                count += index.weights[graph_id as usize];
            }
        }

        if count < min_count {
            return Ok(0);
        }
        if count < max_count {
            // The pattern is connected, so removing a graph from one domain removes it from all.
            self.narrow_domains(node, 1)?;
        }
        Ok(count)
    }

    /// Prepares the matcher for searches that start at `start_vertex`.
    fn plan_search(&mut self, node: &mut GspanNode, start_vertex: u32) -> SearchResult {
        self.matcher.plan_order(node, start_vertex, |vertex| self.domains[vertex as usize].len())
    }

    /// Whether an embedding contains `start`. The search must be planned for `start.vertex`. Also
    /// verifies the hubs that the search reaches, so that later searches skip the hubs that are in
    /// no embedding.
    #[inline(always)]
    fn verify_image(&mut self, node: &mut GspanNode, start: Assignment) -> SearchResult<bool> {
        if self.proven.contains(start.vertex, start.image) {
            return Ok(true);
        }
        let is_found = self.find_witness(node, start)?;
        if !self.matcher.hub_cache.unverified_hubs.is_empty() {
            self.verify_hubs(node)?;
            self.plan_search(node, start.vertex)?;
        }
        Ok(is_found)
    }

    /// Searches for a witness for each unverified hub. This replaces the matcher's plan.
    #[cold]
    fn verify_hubs(&mut self, node: &mut GspanNode) -> SearchResult {
        while let Some(hub) = self.matcher.hub_cache.unverified_hubs.pop() {
            if !self.proven.contains(hub.vertex, hub.image) {
                self.plan_search(node, hub.vertex)?;
                self.find_witness(node, hub)?;
            }
        }
        Ok(())
    }

    /// Marks the images of an embedding that contains `start` as proven. If there is none, removes
    /// `start` from `allowed`.
    #[inline(always)]
    fn find_witness(&mut self, node: &mut GspanNode, start: Assignment) -> SearchResult<bool> {
        let Self { allowed, proven, proven_counts, matcher, .. } = self;
        if !allowed.contains(start.vertex, start.image)
            || !matcher.find_embedding(node, allowed, start.image)?
        {
            allowed.remove(start.vertex, start.image);
            return Ok(false);
        }

        for ((vertex, &image), count) in (0..).zip(&matcher.images).zip(proven_counts) {
            *count += usize::from(proven.insert(vertex, image));
        }
        matcher.clear_embedding();
        Ok(true)
    }
}
