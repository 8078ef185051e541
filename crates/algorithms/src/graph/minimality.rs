//! Incremental test of whether a DFS code is the minimum DFS code of its graph.
//!
//! An *equal-prefix traversal* is a partial depth-first traversal of the pattern whose code equals
//! a prefix of the pattern's code. The code is minimal unless such a traversal can continue with a
//! smaller edge than the code does.
//!
//! The textbook test enumerates these traversals again for each pattern. `MinimalityChecker` keeps
//! them as the pattern grows. Each traversal also records, at the vertex from which it must
//! continue, the minimum edge type that would not give it a smaller code. Most extensions are thus
//! rejected by one comparison, and a forward edge updates only the traversals in the waiting list
//! of its source vertex.

use std::cmp::Ordering;

use super::NONE;
use super::dfs_code::{DfsCode, DfsEdge, EdgeSortKey, TwinKind};
use super::resource_tracker::ResourceTracker;
use crate::search::{SearchError, SearchResult, ensure_stack};

/// The result of appending an edge to a minimum DFS code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinimalityResult {
    /// The extended code is a minimum DFS code.
    Minimal,
    /// An automorphism maps the edge to a smaller edge. The edge may still give a minimum code in a
    /// descendant.
    SymmetricDuplicate,
    /// With the edge, a traversal has a smaller code at an earlier position, so no descendant can
    /// contain the edge.
    Pruned,
}

/// The `min_edge_type` of a vertex from which a traversal has backtracked: any further edge at that
/// vertex makes the code non-minimal.
const NO_EDGE_ALLOWED: u32 = u32::MAX;

/// The condition that the equal-prefix traversals put on forward edges from one vertex.
#[derive(Clone, Copy)]
struct ForwardBound {
    /// A forward edge from this vertex with a smaller type would give some traversal a smaller
    /// code.
    min_edge_type: u32,
    /// The head of the linked list of traversals that a forward edge of exactly `min_edge_type`
    /// extends.
    first_waiting: u32,
}

/// The bound of a vertex that no traversal restricts.
const UNBOUNDED: ForwardBound = ForwardBound { min_edge_type: 0, first_waiting: NONE };

/// A node in the tree of equal-prefix traversals. Traversals are identified by their indices in
/// `MinimalityChecker::traversals`.
#[derive(Clone, Copy)]
struct EqualPrefixTraversal {
    /// The same traversal before it discovered `vertex`.
    parent: u32,
    /// The vertex that the traversal discovered last.
    vertex: u32,
    /// The maximum vertex index that the traversal has discovered.
    max_vertex: u32,
    /// The number of leading edges of the code that the traversal matches.
    matched_len: u32,
    /// The next traversal in the list of the same [`ForwardBound`].
    next_waiting: u32,
}

/// The offsets at which the entries for one code length start in the checker's stacks.
#[derive(Clone, Copy, Default)]
struct StackOffsets {
    bounds: usize,
    traversals: usize,
    automorphisms: usize,
}

/// The state of the test for every prefix of the current code. It is pushed and popped together
/// with the [`DfsCode`].
#[derive(Default)]
pub struct MinimalityChecker {
    /// The offsets for the current code.
    offsets: StackOffsets,
    /// The offsets for each proper prefix of the current code.
    ancestor_offsets: Vec<StackOffsets>,
    /// A stack with one bound for each vertex, for each code length.
    bounds: Vec<ForwardBound>,
    traversals: Vec<EqualPrefixTraversal>,
    /// A stack with the traversals that match the entire code, for each code length.
    automorphisms: Vec<u32>,
    /// The vertices of the loaded traversal, in discovery order. `discovery_indices` is the inverse
    /// mapping.
    visit_order: Vec<u32>,
    discovery_indices: Vec<u32>,
}

impl MinimalityChecker {
    /// Resets the checker to a pattern of one vertex.
    pub fn reset_to_root(&mut self) {
        self.offsets = StackOffsets::default();
        self.ancestor_offsets.clear();
        self.bounds.clear();
        self.bounds.push(UNBOUNDED);
        self.traversals.clear();
        self.traversals.push(EqualPrefixTraversal {
            parent: NONE,
            vertex: 0,
            max_vertex: 0,
            matched_len: 0,
            next_waiting: NONE,
        });
        self.automorphisms.clear();
        self.automorphisms.push(0);
    }

    /// Constant-time prefilter: `false` means that `dfs_edge` is [`MinimalityResult::Pruned`]. It
    /// also rejects edges that are not on the rightmost path.
    #[inline(always)]
    pub fn allows_edge(&self, dfs_edge: DfsEdge) -> bool {
        if dfs_edge.is_forward() {
            dfs_edge.edge_type >= self.get_bound(dfs_edge.from).min_edge_type
        } else {
            self.is_extensible(dfs_edge.from) && self.is_extensible(dfs_edge.to)
        }
    }

    /// Whether a minimum code can add further edges at `vertex`.
    #[inline(always)]
    pub fn is_extensible(&self, vertex: u32) -> bool {
        self.get_bound(vertex).min_edge_type != NO_EDGE_ALLOWED
    }

    /// Checks the last edge of `pattern`, which must have passed [`Self::allows_edge`]. For any
    /// result, [`Self::pop`] restores the previous state.
    pub fn push(
        &mut self,
        pattern: &DfsCode,
        resources: &mut ResourceTracker,
    ) -> SearchResult<MinimalityResult> {
        let parent_offsets = self.offsets;
        let vertex_count = pattern.vertices.len();
        self.ancestor_offsets.push(parent_offsets);
        self.offsets = StackOffsets {
            bounds: self.bounds.len(),
            traversals: self.traversals.len(),
            automorphisms: self.automorphisms.len(),
        };

        resources.try_reserve(&mut self.bounds, vertex_count)?;
        self.bounds.extend_from_within(parent_offsets.bounds..);
        self.bounds.resize(self.offsets.bounds + vertex_count, UNBOUNDED);
        self.visit_order.clear();
        self.discovery_indices.clear();
        self.discovery_indices.resize(vertex_count, NONE);

        let mut update = TraversalUpdate { checker: self, pattern, resources };
        let result = if pattern.has_new_vertex() {
            update.extend_traversals(parent_offsets)
        } else {
            update.recompute_traversals()
        };
        match result {
            Ok(()) => Ok(MinimalityResult::Minimal),
            Err(UpdateError::SmallerCode(edge_index))
                if edge_index + 1 == pattern.dfs_edges.len() =>
            {
                Ok(MinimalityResult::SymmetricDuplicate)
            }
            Err(UpdateError::SmallerCode(_)) => Ok(MinimalityResult::Pruned),
            Err(UpdateError::Search(error)) => Err(error),
        }
    }

    /// Reverts the last [`Self::push`].
    pub fn pop(&mut self) {
        self.bounds.truncate(self.offsets.bounds);
        self.traversals.truncate(self.offsets.traversals);
        self.automorphisms.truncate(self.offsets.automorphisms);
        self.offsets = self.ancestor_offsets.pop().unwrap_or_default();
    }

    #[inline(always)]
    fn get_bound(&self, vertex: u32) -> ForwardBound {
        self.bounds[self.offsets.bounds + vertex as usize]
    }

    #[inline(always)]
    fn get_bound_mut(&mut self, vertex: u32) -> &mut ForwardBound {
        &mut self.bounds[self.offsets.bounds + vertex as usize]
    }

    /// Records that `traversal` continues with a forward edge of `edge_type` from `vertex`.
    #[inline(always)]
    fn add_waiting_traversal(&mut self, traversal: u32, vertex: u32, edge_type: u32) {
        let bound = self.get_bound_mut(vertex);
        if edge_type >= bound.min_edge_type {
            let next_waiting =
                if edge_type == bound.min_edge_type { bound.first_waiting } else { NONE };
            *bound = ForwardBound { min_edge_type: edge_type, first_waiting: traversal };
            self.traversals[traversal as usize].next_waiting = next_waiting;
        }
    }

    /// Fills `visit_order` and `discovery_indices` from `traversal`, which has discovered
    /// `vertex_count` vertices.
    fn load_traversal(&mut self, mut traversal: u32, vertex_count: u32) {
        self.visit_order.resize(vertex_count as usize, 0);
        for (position, vertex) in self.visit_order.iter_mut().enumerate().rev() {
            let entry = self.traversals[traversal as usize];
            *vertex = entry.vertex;
            self.discovery_indices[entry.vertex as usize] = position as u32;
            traversal = entry.parent;
        }
    }

    fn unload_traversal(&mut self) {
        for vertex in self.visit_order.drain(..) {
            self.discovery_indices[vertex as usize] = NONE;
        }
    }

    /// Whether the loaded traversal has discovered `vertex`.
    #[inline(always)]
    fn is_discovered(&self, vertex: u32) -> bool {
        self.discovery_indices[vertex as usize] != NONE
    }
}

/// The reason why a [`TraversalUpdate`] ended early.
enum UpdateError {
    /// A traversal has a smaller edge than the code at this index.
    SmallerCode(usize),
    Search(SearchError),
}

impl From<SearchError> for UpdateError {
    fn from(error: SearchError) -> Self {
        Self::Search(error)
    }
}

/// Updates the equal-prefix traversals for the last edge of `pattern`.
struct TraversalUpdate<'r, 'a> {
    checker: &'r mut MinimalityChecker,
    pattern: &'r DfsCode,
    resources: &'r mut ResourceTracker<'a>,
}

impl TraversalUpdate<'_, '_> {
    /// Enumerates all traversals again. Required after a backward edge, which can affect any
    /// traversal.
    fn recompute_traversals(&mut self) -> Result<(), UpdateError> {
        for vertex in 0..self.pattern.vertex_count() {
            self.checker.get_bound_mut(vertex).first_waiting = NONE;
        }
        (0..self.pattern.vertex_count()).try_for_each(|vertex| self.start_traversal(vertex))
    }

    /// Extends the traversals that can use the last edge, which is a forward edge.
    fn extend_traversals(&mut self, parent_offsets: StackOffsets) -> Result<(), UpdateError> {
        let last_edge_index = self.pattern.dfs_edges.len() - 1;
        let dfs_edge = self.pattern.dfs_edges[last_edge_index];
        let bound = self.checker.get_bound(dfs_edge.from);
        let twin_kind = self.pattern.vertices[dfs_edge.to as usize].twin_kind;
        if twin_kind != TwinKind::NotTwin {
            self.checker.get_bound_mut(dfs_edge.to).min_edge_type = NO_EDGE_ALLOWED;
        }
        if twin_kind == TwinKind::OfPreviousAndRoot {
            self.checker.get_bound_mut(0).min_edge_type = NO_EDGE_ALLOWED;
        }

        self.start_traversal(dfs_edge.to)?;

        let mut traversal =
            if bound.min_edge_type == dfs_edge.edge_type { bound.first_waiting } else { NONE };
        while traversal != NONE {
            self.resources.record_work(4)?;
            let EqualPrefixTraversal { max_vertex, next_waiting, .. } =
                self.checker.traversals[traversal as usize];
            if twin_kind == TwinKind::NotTwin || max_vertex + 1 == dfs_edge.to {
                self.resume_traversal(traversal, dfs_edge.to, twin_kind)?;
            }
            traversal = next_waiting;
        }

        // The automorphisms of the parent code continue at the new edge.
        for automorphism_index in parent_offsets.automorphisms..self.checker.offsets.automorphisms {
            let traversal = self.checker.automorphisms[automorphism_index];
            self.checker.load_traversal(traversal, dfs_edge.to);
            self.compare_continuations(traversal, last_edge_index)?;
            self.checker.unload_traversal();
        }
        Ok(())
    }

    /// Starts a traversal at `vertex` if `vertex` has the same label as the root.
    fn start_traversal(&mut self, vertex: u32) -> Result<(), UpdateError> {
        let labels = &self.pattern.vertex_labels;
        if labels[vertex as usize] == labels[0] {
            self.discover_vertex(NONE, vertex, 0)
        } else {
            Ok(())
        }
    }

    /// Extends a waiting `traversal` to the pattern's new `leaf`.
    fn resume_traversal(
        &mut self,
        traversal: u32,
        leaf: u32,
        twin_kind: TwinKind,
    ) -> Result<(), UpdateError> {
        let edge_index = self.checker.traversals[traversal as usize].matched_len as usize;
        let dfs_edge = self.pattern.dfs_edges[edge_index];
        let next_edge = self.pattern.dfs_edges[edge_index + 1];
        if next_edge.from != dfs_edge.to {
            self.checker.load_traversal(traversal, dfs_edge.to);
            self.discover_vertex(traversal, leaf, edge_index + 1)?;
            self.checker.unload_traversal();
        } else if next_edge.is_forward() && twin_kind == TwinKind::NotTwin {
            // The code continues from the leaf, which has no other edge yet.
            let extended_traversal = self.add_traversal(traversal, leaf, edge_index + 1)?;
            self.checker.add_waiting_traversal(extended_traversal, leaf, next_edge.edge_type);
        }
        Ok(())
    }

    /// Stores the traversal that extends `parent` to `vertex`, and returns its index.
    #[inline(always)]
    fn add_traversal(&mut self, parent: u32, vertex: u32, matched_len: usize) -> SearchResult<u32> {
        let traversals = &mut self.checker.traversals;
        let max_vertex = traversals
            .get(parent as usize)
            .map_or(vertex, |traversal| traversal.max_vertex.max(vertex));
        let matched_len = matched_len as u32;
        let traversal =
            EqualPrefixTraversal { parent, vertex, max_vertex, matched_len, next_waiting: NONE };
        self.resources.try_push(traversals, traversal)?;
        Ok(traversals.len() as u32 - 1)
    }

    /// Extends the loaded traversal to `vertex`, unless an undiscovered earlier twin of `vertex` is
    /// equivalent.
    fn discover_vertex(
        &mut self,
        parent: u32,
        vertex: u32,
        matched_len: usize,
    ) -> Result<(), UpdateError> {
        let is_in_twin_order = match self.pattern.vertices[vertex as usize].twin_kind {
            TwinKind::NotTwin => true,
            TwinKind::OfPrevious => self.checker.is_discovered(vertex - 1),
            TwinKind::OfPreviousAndRoot => {
                self.checker.is_discovered(vertex - 1) && self.checker.is_discovered(0)
            }
        };
        if is_in_twin_order {
            let traversal = self.add_traversal(parent, vertex, matched_len)?;
            self.checker.discovery_indices[vertex as usize] = self.checker.visit_order.len() as u32;
            self.checker.visit_order.push(vertex);
            ensure_stack(self.checker.visit_order.len(), || {
                self.compare_continuations(traversal, matched_len)
            })?;
            self.checker.visit_order.pop();
            self.checker.discovery_indices[vertex as usize] = NONE;
        }
        Ok(())
    }

    /// Compares each continuation of the loaded traversal with the code, starting at `edge_index`.
    fn compare_continuations(
        &mut self,
        traversal: u32,
        mut edge_index: usize,
    ) -> Result<(), UpdateError> {
        let pattern = self.pattern;

        // Match the consecutive backward edges of the code from `edge_index` on.
        while let Some(dfs_edge) =
            pattern.dfs_edges.get(edge_index).filter(|dfs_edge| !dfs_edge.is_forward())
        {
            let min_key = self.find_min_backward_key(edge_index);
            match min_key.map(|min_key| min_key.cmp(&dfs_edge.sort_key())) {
                Some(Ordering::Less) => return Err(UpdateError::SmallerCode(edge_index)),
                Some(Ordering::Equal) => edge_index += 1,
                _ => return Ok(()),
            }
        }
        self.checker.traversals[traversal as usize].matched_len = edge_index as u32;
        let Some(&dfs_edge) = pattern.dfs_edges.get(edge_index) else {
            return Ok(self.resources.try_push(&mut self.checker.automorphisms, traversal)?);
        };

        // The code continues with a forward edge, and any unused backward edge is smaller.
        let is_tree = pattern.dfs_edges.len() < pattern.vertices.len();
        if dfs_edge.from + 1 == dfs_edge.to
            && !is_tree
            && self.find_min_backward_key(edge_index).is_some()
        {
            return Err(UpdateError::SmallerCode(edge_index));
        }

        // The code backtracks to `dfs_edge.from`, so the traversal must have no unused edge at the
        // vertices in between.
        let mut backtracked_vertex = dfs_edge.to - 1;
        while backtracked_vertex != dfs_edge.from {
            let vertex = self.checker.visit_order[backtracked_vertex as usize];
            if pattern.get_incident_edges(vertex).len()
                != pattern.get_incident_edges(backtracked_vertex).len()
            {
                return Err(UpdateError::SmallerCode(edge_index));
            }
            self.checker.get_bound_mut(vertex).min_edge_type = NO_EDGE_ALLOWED;
            backtracked_vertex = pattern.vertices[backtracked_vertex as usize].parent_edge.to;
        }

        let vertex = self.checker.visit_order[dfs_edge.from as usize];
        self.checker.add_waiting_traversal(traversal, vertex, dfs_edge.edge_type);
        self.resources.record_work(16 + pattern.get_incident_edges(vertex).len())?;
        for edge in pattern.get_incident_edges(vertex) {
            if edge.edge_type <= dfs_edge.edge_type && !self.checker.is_discovered(edge.to) {
                if edge.edge_type < dfs_edge.edge_type {
                    return Err(UpdateError::SmallerCode(edge_index));
                }
                self.discover_vertex(traversal, edge.to, edge_index + 1)?;
            }
        }
        Ok(())
    }

    /// The minimum sort key of the unused backward edges of the loaded traversal, which has matched
    /// `edge_index` edges.
    fn find_min_backward_key(&self, edge_index: usize) -> Option<EdgeSortKey> {
        let MinimalityChecker { visit_order, discovery_indices, .. } = &*self.checker;
        let parent_edge = self.pattern.vertices[visit_order.len() - 1].parent_edge;
        let parent_key = EdgeSortKey { position: parent_edge.to, edge_type: parent_edge.edge_type };
        let previous_edge =
            self.pattern.dfs_edges[..edge_index].last().filter(|dfs_edge| !dfs_edge.is_forward());
        let previous_key = previous_edge.map(|dfs_edge| dfs_edge.sort_key());

        let edges = self.pattern.get_incident_edges(visit_order[visit_order.len() - 1]).iter();
        edges
            .map(|edge| EdgeSortKey {
                position: discovery_indices[edge.to as usize],
                edge_type: edge.edge_type,
            })
            .filter(|&key| key.position != NONE && key != parent_key)
            .filter(|&key| Some(key) > previous_key)
            .min()
    }
}
