//! Data-parallel counting: partitions the graphs into one shard per thread, and counts each pattern
//! in all shards.
//!
//! With a high threshold there are few patterns, each with many embeddings. Threads that searched
//! separate subtrees would all enumerate the embeddings of the same ancestors. A shard enumerates
//! only those in its own graphs.
//!
//! As in the Partition algorithm, a frequent extension reaches a proportional fraction of the
//! threshold in at least one shard. Each shard first finds its locally frequent extensions, and
//! then counts those that only other shards have found.

use super::early_termination::find_early_termination_edge;
use super::embedding_stack::Occurrence;
use super::{SupportBound, TransactionCounter, TransactionSnapshot, group_root_vertices_by_graph};
use crate::graph::GraphDatabase;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::graph_index::GraphIndex;
use crate::graph::gspan_node::GspanNode;
use crate::graph::support_counter::{Extension, SupportCounter};
use crate::search::{PatternEmitter, SearchContext, SearchResult};

/// With fewer host graphs per shard, the synchronization overhead makes sharding slower than
/// searching one subtree per thread.
const MIN_HOSTS_PER_SHARD: f64 = if cfg!(test) { 0.02 } else { 512.0 };

/// Counts patterns with one [`TransactionCounter`] per shard of the graphs.
pub struct ShardedCounter<'a> {
    shards: Vec<Shard<'a>>,
    /// The extensions at each depth, with their counts over all shards. Each shard has the same
    /// edges in the same order.
    extensions: Vec<Vec<Extension<()>>>,
}

/// The extensions of a node with their total counts, and the snapshot of each shard.
pub struct ShardedSnapshot {
    extensions: Vec<Extension<()>>,
    shards: Vec<TransactionSnapshot>,
}

/// The state of one thread. The alignment prevents false sharing.
#[repr(align(128))]
struct Shard<'a> {
    /// A replica of the worker's node.
    node: GspanNode<'a>,
    counter: TransactionCounter,
    /// The shard's current candidate in a closure check.
    candidate_edge: Option<DfsEdge>,
    /// The local count of the candidate that all shards are counting.
    candidate_count: u64,
}

impl Shard<'_> {
    /// The count of the current pattern in this shard.
    fn pattern_count(&self) -> u64 {
        self.counter.extensions[self.node.depth()].pattern_count
    }

    /// The shard's proportional part of `min_count`, where `total_count` is the pattern's count in
    /// all shards.
    fn compute_support_bound(&self, min_count: u64, total_count: u64) -> SupportBound {
        let local_min_count =
            (u128::from(min_count) * u128::from(self.pattern_count())).div_ceil(total_count.into());
        SupportBound {
            min_count: (local_min_count as u64).max(1),
            max_external_count: total_count - self.pattern_count(),
        }
    }

    fn get_extensions(&self) -> &[Extension<Vec<Occurrence>>] {
        self.counter.extensions[self.node.depth()].as_slice()
    }

    /// Counts the `extensions` that this shard has not found. Each `count` is an upper bound over
    /// all shards, to which this shard contributes `max_local_count`. Counting an extension stops
    /// as soon as its total cannot reach `min_count`.
    fn count_missing_extensions(
        &mut self,
        extensions: &[Extension<()>],
        max_local_count: u64,
        min_count: u64,
    ) -> SearchResult {
        let depth = self.node.depth();
        let pattern_count = self.pattern_count();
        let known_count = self.get_extensions().len();
        let host_count = self.counter.embeddings.levels[depth].host_graphs.len() as u32;
        for &Extension { dfs_edge, count: max_count, .. } in extensions {
            if find_extension_index(&self.get_extensions()[..known_count], dfs_edge).is_some() {
                continue;
            }
            let local_min_count = max_local_count.saturating_sub(max_count - min_count);
            let candidate = Extension::new(dfs_edge, pattern_count, ());
            let node = &mut self.node;
            self.counter.count_extension(depth, candidate, 0..host_count, local_min_count, node)?;
        }
        self.counter.extensions[depth].retain_and_sort(|_| true);
        Ok(())
    }

    /// Sets `candidate_edge` to the next locally frequent edge at any vertex of the pattern, if
    /// `candidate_edge` is in `rejected_edges`. If `rejected_edges` is empty, starts a new closure
    /// check.
    fn advance_candidate(&mut self, min_count: u64, rejected_edges: &[DfsEdge]) -> SearchResult {
        let is_first = rejected_edges.is_empty();
        let count = self.pattern_count();
        let node = &mut self.node;
        let TransactionCounter { embeddings, closure_checker, .. } = &mut self.counter;
        if is_first {
            closure_checker.start_check(node, count);
        }
        if is_first || self.candidate_edge.is_some_and(|edge| rejected_edges.contains(&edge)) {
            self.candidate_edge =
                closure_checker.find_next_frequent_edge(embeddings, node, min_count)?;
        }
        Ok(())
    }
}

/// The index of `dfs_edge` in the sorted `extensions`, or `None` if it is absent.
fn find_extension_index<E>(extensions: &[Extension<E>], dfs_edge: DfsEdge) -> Option<usize> {
    extensions
        .binary_search_by_key(&dfs_edge.sort_key(), |extension| extension.dfs_edge.sort_key())
        .ok()
}

impl<'a> ShardedCounter<'a> {
    /// The number of shards to use. Less than 2 means that sharding would be slower.
    pub fn choose_shard_count(graphs: &GraphDatabase, search: &SearchContext) -> usize {
        let min_host_count = search.current_min_count() as f64 / search.total_weight as f64
            * graphs.edges.len() as f64;
        search.query_context.thread_count.min((min_host_count / MIN_HOSTS_PER_SHARD) as usize)
    }

    pub fn new(shard_count: usize, index: &'a GraphIndex, search: &'a SearchContext<'a>) -> Self {
        let create_shard = |_| Shard {
            node: GspanNode::new(index, PatternEmitter::new(search, &|_| Ok(()))),
            counter: TransactionCounter::default(),
            candidate_edge: None,
            candidate_count: 0,
        };
        Self { shards: (0..shard_count).map(create_shard).collect(), extensions: Vec::new() }
    }

    /// Runs `operation` on all shards in parallel, and records the work of the first shard on
    /// `node`.
    fn for_each_shard(
        &mut self,
        node: &mut GspanNode,
        operation: impl Fn(usize, &mut Shard<'a>) -> SearchResult + Sync,
    ) -> SearchResult {
        let initial_work = self.shards[0].node.resources.emitter.work;
        let query_context = node.resources.emitter.search.query_context;
        query_context.for_each_parallel(&mut self.shards, operation)?;
        let work = self.shards[0].node.resources.emitter.work - initial_work;
        node.resources.record_work(work as usize)
    }

    /// The count of the current pattern in all shards.
    fn pattern_count(&self) -> u64 {
        self.shards.iter().map(Shard::pattern_count).sum()
    }

    /// The candidate edge of each shard that contains the pattern.
    fn iter_candidate_edges(&self) -> impl Iterator<Item = Option<DfsEdge>> {
        self.shards
            .iter()
            .filter(|shard| shard.pattern_count() > 0)
            .map(|shard| shard.candidate_edge)
    }

    /// Whether all shards that contain the pattern have the same candidate edge.
    fn has_common_candidate(&self) -> bool {
        self.iter_candidate_edges()
            .next()
            .flatten()
            .is_some_and(|first| self.iter_candidate_edges().all(|edge| edge == Some(first)))
    }

    /// The union of the extensions of all shards, with summed counts. `get_missing_count` gives the
    /// count for a shard that lacks an extension.
    fn merge_extensions(&self, get_missing_count: impl Fn(&Shard) -> u64) -> Vec<Extension<()>> {
        let dfs_edges =
            self.shards.iter().flat_map(Shard::get_extensions).map(|extension| extension.dfs_edge);
        let mut dfs_edges: Vec<DfsEdge> = dfs_edges.collect();
        dfs_edges.sort_unstable_by_key(|dfs_edge| dfs_edge.sort_key());
        dfs_edges.dedup();

        let create_extension = |dfs_edge| {
            let get_shard_count =
                |shard: &Shard| match find_extension_index(shard.get_extensions(), dfs_edge) {
                    Some(index) => shard.get_extensions()[index].count,
                    None => get_missing_count(shard),
                };
            let count = self.shards.iter().map(get_shard_count).sum();
            Extension::new(dfs_edge, count, ())
        };
        dfs_edges.into_iter().map(create_extension).collect()
    }

    fn set_extensions(&mut self, depth: usize, extensions: Vec<Extension<()>>) {
        self.extensions.resize_with(depth, Vec::new);
        self.extensions.push(extensions);
    }
}

impl SupportCounter for ShardedCounter<'_> {
    type Occurrences = ();
    type NodeSnapshot = ShardedSnapshot;

    fn thread_count(&self) -> usize {
        self.shards.len()
    }

    fn enter_root(&mut self, node: &mut GspanNode) -> SearchResult<u64> {
        let root_index = node.root_index;
        let shard_count = self.shards.len();
        // The graphs are sorted by size, so round-robin assignment balances the shards.
        self.for_each_shard(node, |shard_index, Shard { node, counter, .. }| {
            node.reset_to_root(root_index);
            let graphs = group_root_vertices_by_graph(node).skip(shard_index).step_by(shard_count);
            counter.enter_root_in_graphs(graphs, node).map(drop)
        })?;
        Ok(self.pattern_count())
    }

    fn enter_child(&mut self, node: &mut GspanNode, extension_index: usize) -> SearchResult {
        let parent_depth = node.depth() - 1;
        let dfs_edge = self.extensions[parent_depth][extension_index].dfs_edge;

        // Entering a child builds no embeddings, so it is faster than waking the other threads.
        for shard in &mut self.shards {
            // Move back to the parent, and apply the pruning that the worker has done there.
            (parent_depth..shard.node.depth()).for_each(|_| shard.node.leave_child());
            let local_extensions = shard.counter.extensions_mut(parent_depth);
            for (local, global) in local_extensions.iter_mut().zip(&self.extensions[parent_depth]) {
                if global.count == 0 {
                    local.count = 0;
                }
            }
            shard.node.enter_child(dfs_edge)?;
            shard.counter.enter_child(&mut shard.node, extension_index)?;
        }
        Ok(())
    }

    fn find_extensions(&mut self, node: &mut GspanNode) -> SearchResult {
        let min_count = node.min_count();
        let total_count = self.pattern_count();
        self.for_each_shard(node, |_, shard| {
            let bound = shard.compute_support_bound(min_count, total_count);
            shard.counter.find_extensions_with_bound(bound, &mut shard.node)
        })?;

        // If a shard lacks an extension, the extension's local count is below the shard's
        // `min_count`.
        let get_max_missing_count =
            |shard: &Shard| shard.compute_support_bound(min_count, total_count).min_count - 1;
        let mut extensions = self.merge_extensions(get_max_missing_count);
        if self.shards.iter().any(|shard| shard.get_extensions().len() < extensions.len()) {
            extensions.retain(|extension| extension.count >= min_count);
            self.for_each_shard(node, |_, shard| {
                shard.count_missing_extensions(&extensions, get_max_missing_count(shard), min_count)
            })?;
            extensions = self.merge_extensions(|_| 0);
        }

        extensions.retain(|extension| extension.count >= min_count);
        for shard in &mut self.shards {
            shard.counter.extensions[node.depth()].retain_and_sort(|extension| {
                find_extension_index(&extensions, extension.dfs_edge).is_some()
            });
        }
        self.set_extensions(node.depth(), extensions);
        Ok(())
    }

    fn extensions_mut(&mut self, depth: usize) -> &mut [Extension<()>] {
        &mut self.extensions[depth]
    }

    fn has_supergraph(&mut self, node: &mut GspanNode, min_count: u64) -> SearchResult<bool> {
        let total_count = self.pattern_count();
        let mut rejected_edges = Vec::new();
        loop {
            self.for_each_shard(node, |_, shard| {
                let bound = shard.compute_support_bound(min_count, total_count);
                shard.advance_candidate(bound.min_count, &rejected_edges)
            })?;
            let Some(dfs_edge) = self.iter_candidate_edges().flatten().next() else {
                return Ok(false);
            };
            if self.has_common_candidate() {
                return Ok(true);
            }
            if rejected_edges.contains(&dfs_edge) {
                continue;
            }

            // Count the candidate in all shards.
            self.for_each_shard(node, |_, shard| {
                let count = shard.pattern_count();
                let exact_range = min_count.saturating_sub(total_count - count)..min_count;
                let TransactionCounter { embeddings, closure_checker, .. } = &mut shard.counter;
                let node = &mut shard.node;
                shard.candidate_count =
                    closure_checker.count_edge(embeddings, node, dfs_edge, exact_range)?;
                Ok(())
            })?;
            if self.shards.iter().map(|shard| shard.candidate_count).sum::<u64>() >= min_count {
                return Ok(true);
            }
            rejected_edges.push(dfs_edge);
        }
    }

    fn is_never_closed(&mut self, node: &mut GspanNode) -> SearchResult<bool> {
        self.for_each_shard(node, |_, shard| {
            if shard.pattern_count() > 0 {
                shard.candidate_edge =
                    find_early_termination_edge(&mut shard.counter.embeddings, &mut shard.node)?;
            }
            Ok(())
        })?;
        Ok(self.has_common_candidate())
    }

    fn iter_graph_ids(&self, depth: usize) -> impl Iterator<Item = u32> {
        self.shards.iter().flat_map(move |shard| shard.counter.iter_graph_ids(depth))
    }

    fn create_snapshot(&self, node: &GspanNode) -> SearchResult<ShardedSnapshot> {
        let shards = self.shards.iter().map(|shard| shard.counter.create_snapshot(node));
        Ok(ShardedSnapshot {
            extensions: self.extensions[node.depth()].clone(),
            shards: shards.collect::<SearchResult<_>>()?,
        })
    }

    fn restore_snapshot(
        &mut self,
        node: &mut GspanNode,
        snapshot: &ShardedSnapshot,
    ) -> SearchResult {
        let root_index = node.root_index;
        let dfs_edges = node.pattern.dfs_edges.clone();
        self.set_extensions(node.depth(), snapshot.extensions.clone());
        self.for_each_shard(node, |shard_index, Shard { node, counter, .. }| {
            node.move_to(root_index, &dfs_edges)?;
            counter.restore_snapshot(node, &snapshot.shards[shard_index])
        })
    }
}
