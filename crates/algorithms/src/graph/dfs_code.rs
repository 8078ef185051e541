//! The DFS code of a pattern: a root vertex and a list of edges in traversal order.

use std::ops::Range;

use super::NONE;
use super::edge_type::EdgeType;
use crate::Item;

/// One edge of a DFS code. Vertices are numbered in discovery order. A forward edge discovers the
/// vertex `to`. A backward edge leads to an already discovered vertex, or is a self-loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DfsEdge {
    pub from: u32,
    pub to: u32,
    /// The index of the edge's [`EdgeType`], as seen from `from`.
    pub edge_type: u32,
}

impl DfsEdge {
    /// Whether the edge discovers the vertex `to`.
    #[inline(always)]
    pub fn is_forward(self) -> bool {
        self.to > self.from
    }

    /// Orders the edges that can extend one code in DFS lexicographic order: backward edges first,
    /// by target; then forward edges, deepest source first; ties by edge type.
    #[inline(always)]
    pub fn sort_key(self) -> EdgeSortKey {
        let position = if self.is_forward() { !self.from } else { self.to };
        EdgeSortKey { position, edge_type: self.edge_type }
    }
}

/// The result of [`DfsEdge::sort_key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EdgeSortKey {
    /// The target of a backward edge, or the bitwise complement of the source of a forward edge.
    pub position: u32,
    pub edge_type: u32,
}

/// Whether a leaf is a *twin*: it has the same neighbor and edge type as an earlier leaf.
///
/// Twins can exchange their images, and no minimum code adds an edge to a twin, so it is sufficient
/// to consider one order of their images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TwinKind {
    NotTwin,
    /// The leaf is a twin of the previous vertex.
    OfPrevious,
    /// The leaf is a twin of both the previous vertex and the root.
    OfPreviousAndRoot,
}

/// A vertex of a [`DfsCode`].
#[derive(Clone, Copy, Debug)]
pub struct PatternVertex {
    /// The reverse of the edge that discovered this vertex. For the root, `to` is [`NONE`].
    pub parent_edge: DfsEdge,
    pub twin_kind: TwinKind,
}

/// A connected pattern graph as a stack of edges, which the search pushes and pops.
#[derive(Debug, Default)]
pub struct DfsCode {
    pub dfs_edges: Vec<DfsEdge>,
    pub vertices: Vec<PatternVertex>,
    /// The edges incident to each vertex, directed away from it. Lists beyond the last vertex are
    /// kept for reuse.
    incident_edges: Vec<Vec<DfsEdge>>,

    // The same graph in the layout of the output columns, so that emitting a pattern only copies
    // these vectors.
    pub vertex_labels: Vec<Item>,
    pub sources: Vec<u32>,
    pub targets: Vec<u32>,
    pub edge_labels: Vec<Item>,
}

impl DfsCode {
    /// Resets the code to a single vertex with `label`.
    pub fn reset_to_root(&mut self, label: Item) {
        while !self.dfs_edges.is_empty() {
            self.pop();
        }
        self.vertices.clear();
        self.vertex_labels.clear();
        self.add_vertex(label, DfsEdge { from: 0, to: NONE, edge_type: NONE }, TwinKind::NotTwin);
    }

    /// Appends `dfs_edge`, which need not start on the rightmost path.
    pub fn push(&mut self, dfs_edge: DfsEdge, edge_types: &[EdgeType]) {
        let edge_type = &edge_types[dfs_edge.edge_type as usize];
        let reversed =
            DfsEdge { from: dfs_edge.to, to: dfs_edge.from, edge_type: edge_type.reverse_type };
        if dfs_edge.is_forward() {
            self.add_vertex(edge_type.labels.target, reversed, self.classify_twin(dfs_edge));
        }

        self.incident_edges[dfs_edge.from as usize].push(dfs_edge);
        if dfs_edge.to != dfs_edge.from {
            self.incident_edges[dfs_edge.to as usize].push(reversed);
        }

        let directed_edge = if edge_type.labels.is_incoming { reversed } else { dfs_edge };
        self.sources.push(directed_edge.from);
        self.targets.push(directed_edge.to);
        self.edge_labels.push(edge_type.labels.label);
        self.dfs_edges.push(dfs_edge);
    }

    /// Removes the last edge, and the vertex that it discovered, if any.
    pub fn pop(&mut self) {
        let Some(dfs_edge) = self.dfs_edges.pop() else { return };
        self.sources.pop();
        self.targets.pop();
        self.edge_labels.pop();
        self.incident_edges[dfs_edge.from as usize].pop();
        if dfs_edge.to != dfs_edge.from {
            self.incident_edges[dfs_edge.to as usize].pop();
        }
        if dfs_edge.is_forward() {
            self.vertices.pop();
            self.vertex_labels.pop();
        }
    }

    /// The number of vertices, which is also the index of the next vertex to be discovered.
    #[inline(always)]
    pub fn vertex_count(&self) -> u32 {
        self.vertices.len() as u32
    }

    /// The edges at `vertex`, each with `from == vertex`.
    #[inline(always)]
    pub fn get_incident_edges(&self, vertex: u32) -> &[DfsEdge] {
        &self.incident_edges[vertex as usize]
    }

    pub fn has_edge(&self, dfs_edge: DfsEdge) -> bool {
        self.get_incident_edges(dfs_edge.from).contains(&dfs_edge)
    }

    /// The first of the consecutive vertices that are twins of `vertex`, or `vertex` itself.
    #[inline(always)]
    pub fn find_first_twin(&self, mut vertex: u32) -> u32 {
        while self.vertices[vertex as usize].twin_kind != TwinKind::NotTwin {
            vertex -= 1;
        }
        vertex
    }

    /// The consecutive vertices that are twins of `vertex`, including `vertex` itself.
    #[inline]
    pub fn get_twin_range(&self, vertex: u32) -> Range<u32> {
        let later_vertices = self.vertices[vertex as usize + 1..].iter();
        let later_twins = later_vertices.take_while(|later| later.twin_kind != TwinKind::NotTwin);
        self.find_first_twin(vertex)..vertex + 1 + later_twins.count() as u32
    }

    /// Whether `vertex` is on the path of forward edges from the root to the last vertex.
    pub fn is_on_rightmost_path(&self, vertex: u32) -> bool {
        let mut ancestor = self.vertex_count() - 1;
        while ancestor > vertex {
            ancestor = self.vertices[ancestor as usize].parent_edge.to;
        }
        ancestor == vertex
    }

    /// Whether the last edge is a forward edge, or the code consists of the root only.
    pub fn has_new_vertex(&self) -> bool {
        self.dfs_edges.last().is_none_or(|dfs_edge| dfs_edge.is_forward())
    }

    /// Converts an extension of the parent code to an extension of this code: a forward edge gets
    /// the next unused vertex index.
    #[inline(always)]
    pub fn renumber_edge(&self, dfs_edge: DfsEdge) -> DfsEdge {
        if dfs_edge.is_forward() {
            DfsEdge { to: self.vertex_count(), ..dfs_edge }
        } else {
            dfs_edge
        }
    }

    /// Classifies the vertex that the forward edge `dfs_edge` is about to discover.
    fn classify_twin(&self, dfs_edge: DfsEdge) -> TwinKind {
        let previous_vertex = dfs_edge.to - 1;
        let sibling_edge = DfsEdge { to: previous_vertex, ..dfs_edge };
        if self.dfs_edges.last() != Some(&sibling_edge) || previous_vertex == dfs_edge.from {
            TwinKind::NotTwin
        } else if dfs_edge.from == 1
            && self.get_incident_edges(0).len() == 1
            && self.vertices[1].parent_edge.edge_type == dfs_edge.edge_type
        {
            TwinKind::OfPreviousAndRoot
        } else {
            TwinKind::OfPrevious
        }
    }

    fn add_vertex(&mut self, label: Item, parent_edge: DfsEdge, twin_kind: TwinKind) {
        self.vertices.push(PatternVertex { parent_edge, twin_kind });
        self.vertex_labels.push(label);
        if self.incident_edges.len() < self.vertices.len() {
            self.incident_edges.push(Vec::new());
        }
    }
}
