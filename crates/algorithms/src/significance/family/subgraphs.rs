//! The closed subgraphs of a group.

use super::{ContrastWeights, PatternFamily, TidsetSink, TransactionClasses, append_list};
use crate::graph::{GraphDatabase, SubgraphBatch, SubgraphColumns, SubgraphTask, mine_subgraphs};
use crate::search::{PatternSink, SearchContext, SearchResult};

/// The patterns of `task`, which must be closed, in `graphs`, whose weights are not packed.
pub struct SubgraphFamily<'a> {
    pub graphs: &'a GraphDatabase,
    pub task: SubgraphTask,
    /// Whether the graphs are sorted by an id. Otherwise each must come from one input row, so that
    /// the numbers of its vertices do not depend on the order of the rows.
    pub is_sorted_by_id: bool,
}

impl PatternFamily for SubgraphFamily<'_> {
    type Batch = SubgraphBatch;

    fn mine_patterns(
        &self,
        weights: ContrastWeights,
        search: &SearchContext,
        sink: PatternSink<SubgraphBatch>,
    ) -> SearchResult {
        let _reservation = search.query_context.try_reserve(self.graphs.memory_size())?;
        let weights = Some(weights.packed_weights.to_vec());
        mine_subgraphs(&GraphDatabase { weights, ..self.graphs.clone() }, self.task, search, sink)
    }

    fn mine_tidsets(
        &self,
        classes: &TransactionClasses,
        search: &SearchContext,
        sink: TidsetSink,
    ) -> SearchResult {
        let columns =
            SubgraphColumns { has_vertices: false, has_edges: false, has_graph_ids: true };
        mine_subgraphs(self.graphs, SubgraphTask { columns, ..self.task }, search, &|batch| {
            sink(&batch.counts, &mut |row, tidset| {
                classes.append_classes(&batch.graph_ids[row], tidset);
            })
        })
    }

    fn append_transaction_key(&self, transaction: usize, keys: &mut Vec<u32>) {
        if self.is_sorted_by_id {
            return keys.push(transaction as u32);
        }
        let vertex_labels = &self.graphs.vertex_labels[transaction];
        keys.push(vertex_labels.len() as u32);
        keys.extend_from_slice(vertex_labels);
        let edges = self.graphs.edges[transaction].iter();
        keys.extend(edges.flat_map(|edge| [edge.source, edge.target, edge.label]));
    }

    fn append_row(source: &SubgraphBatch, row: usize, destination: &mut SubgraphBatch) {
        if !source.edge_labels.is_empty() {
            let edges = source.edge_labels.get_range(row);
            destination.sources.extend_from_slice(&source.sources[edges.clone()]);
            destination.targets.extend_from_slice(&source.targets[edges]);
        }
        append_list(&source.edge_labels, row, &mut destination.edge_labels);
        append_list(&source.vertex_labels, row, &mut destination.vertex_labels);
        append_list(&source.graph_ids, row, &mut destination.graph_ids);
        destination.counts.push(source.counts[row]);
        destination.lengths.push(source.lengths[row]);
    }
}
