//! Frequent connected subgraph mining with gSpan (Yan and Han).
//!
//! gSpan represents a pattern as a DFS code: its edges in the order of a depth-first traversal
//! (`dfs_code`). The search appends one edge at a time along the rightmost path (`gspan_worker`)
//! and prunes every code that is not the minimum DFS code of its graph (`minimality`), so it visits
//! each pattern once. Label codes are ordered like the label values, so the minimum code is also
//! the canonical form in the output.
//!
//! Support counting is separate from the search. `transaction` counts the graphs of a database that
//! contain a pattern by enumerating embeddings. `min_image` computes minimum-image support in one
//! large graph without enumerating them. It also counts the graphs of a database whose high-degree
//! vertices (hubs) cause too many embeddings.

mod adjacency_lists;
mod bridges;
mod child_bounds;
mod dfs_code;
mod edge_statistics;
mod edge_type;
mod graph_database;
mod graph_index;
mod gspan_node;
mod gspan_worker;
mod index_part;
mod min_image;
mod minimality;
mod neighbor_masks;
mod resource_tracker;
mod subgraph_batch;
mod subgraph_constraint;
mod support_counter;
#[cfg(test)]
mod tests;
mod transaction;

pub use graph_database::{Edge, GraphDatabase};
use graph_index::{GraphIndex, HUB_DEGREE};
use gspan_worker::run_gspan;
use min_image::MinImageCounter;
pub use min_image::graph_matcher::GraphMatcher;
pub use subgraph_batch::{SubgraphBatch, SubgraphColumns};
use transaction::{ShardedCounter, TransactionCounter};

use crate::search::{PatternSink, SearchContext, SearchResult};

/// Sentinel for an absent vertex, offset or index.
const NONE: u32 = u32::MAX;

/// The subset of the frequent subgraphs to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubgraphKind {
    /// Every frequent subgraph.
    All,
    /// No supergraph has the same count.
    Closed,
    /// No supergraph is frequent.
    Maximal,
}

/// The definition of a pattern's count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SupportMeasure {
    /// The total weight of the graphs that contain the pattern.
    GraphCount,
    /// The minimum, over the pattern's vertices, of the number of distinct input vertices that
    /// embeddings map the vertex to. The input must be one graph.
    MinimumImage,
}

/// The parameters of a subgraph search that are not in its [`SearchContext`].
#[derive(Clone, Copy, Debug)]
pub struct SubgraphTask {
    pub kind: SubgraphKind,
    pub support_measure: SupportMeasure,
    pub columns: SubgraphColumns,
}

/// Sends to `sink` the connected subgraphs with at least one edge that are of `task.kind` and
/// satisfy the threshold and constraint of `search`.
pub fn mine_subgraphs(
    graphs: &GraphDatabase,
    task: SubgraphTask,
    search: &SearchContext,
    sink: PatternSink<SubgraphBatch>,
) -> SearchResult {
    mine_with_hub_degree(graphs, task, HUB_DEGREE, search, sink)
}

/// Like [`mine_subgraphs`]. `hub_degree` selects code paths and does not affect the result.
fn mine_with_hub_degree(
    graphs: &GraphDatabase,
    task: SubgraphTask,
    hub_degree: usize,
    search: &SearchContext,
    sink: PatternSink<SubgraphBatch>,
) -> SearchResult {
    let index = &GraphIndex::new(graphs, task, hub_degree, search)?;
    let shard_count = ShardedCounter::choose_shard_count(graphs, search);
    if !index.enumerates_embeddings {
        let create_counter = || MinImageCounter::new(index, task.support_measure);
        run_gspan(index, task, search, sink, create_counter)
    } else if shard_count > 1 {
        let create_counter = || ShardedCounter::new(shard_count, index, search);
        run_gspan(index, task, search, sink, create_counter)
    } else {
        run_gspan(index, task, search, sink, TransactionCounter::default)
    }
}
