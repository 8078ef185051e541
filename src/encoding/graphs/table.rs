//! Merges the edges of all partitions into one graph database per group.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::graph::{GraphDatabase, SupportMeasure};
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext};

use super::builder::GraphBuilder;
use super::format::GraphFormat;
use super::label_dictionary::LabelDictionary;
use super::loader::{EdgeRow, GraphLoader};
use super::merged_edges::MergedEdges;
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::transactions::Transactions;

const MAX_EDGE_COUNT: usize = GraphDatabase::MAX_SIZE / 2;

/// All graphs of an input.
pub struct GraphTable {
    /// The graphs of each group.
    pub groups: Vec<GraphDatabase>,
    pub transactions: Transactions,
    pub vertex_labels: LabelDictionary,
    pub edge_labels: LabelDictionary,
    _reservation: MemoryReservation,
}

impl GraphTable {
    /// Merges the `loaders` of all partitions. `vertex_relation` contains the rows of the option
    /// `vertices`.
    pub fn new(
        format: &GraphFormat,
        loaders: Vec<GraphLoader>,
        vertex_relation: Option<&RecordBatch>,
        query_context: &QueryContext,
    ) -> Result<Self> {
        let row_count: usize = loaders.iter().map(GraphLoader::row_count).sum();
        if row_count > MAX_EDGE_COUNT {
            return exec_err!(
                "the input has {row_count} edges, and the maximum is {MAX_EDGE_COUNT}; filter or \
                 sample the input"
            );
        }
        let loaded_size: usize = loaders.iter().map(GraphLoader::memory_size).sum();
        let declared_vertex_count = vertex_relation.map_or(0, RecordBatch::num_rows);
        let merged_size = (row_count + declared_vertex_count) * size_of::<EdgeRow>();
        let mut reservation =
            query_context.try_reserve(loaded_size + merged_size).into_datafusion()?;

        let mut edges = MergedEdges::new(format, loaders, vertex_relation, query_context)?;
        reservation
            .try_grow(edges.vertex_names.len() * GraphBuilder::BYTES_PER_VERTEX_NAME)
            .into_datafusion()?;

        let mut builder = GraphBuilder::new(format, &edges, query_context);
        let mut groups = Vec::new();
        let mut vertex_counts = Vec::new();
        for group in 0..edges.transactions.groups.len() {
            let mut graphs = GraphDatabase {
                weights: edges.transactions.copy_group_weights(group),
                is_directed: format.is_directed,
                ..GraphDatabase::default()
            };
            let mut vertex_count = 0;
            for transaction in edges.transactions.groups.transaction_range(group) {
                vertex_count += builder.add_graph(transaction, &mut graphs)?;
            }
            groups.push(graphs);
            vertex_counts.push(vertex_count);
        }

        // Minimum image support is a fraction of the vertices, not of the graphs.
        if format.support_measure == SupportMeasure::MinimumImage {
            edges.transactions.groups.total_weights = vertex_counts;
        }

        let MergedEdges { transactions, vertex_labels, edge_labels, .. } = edges;
        let graphs_size: usize =
            groups.iter().map(|graphs| size_of::<GraphDatabase>() + graphs.memory_size()).sum();
        let labels_size = vertex_labels.memory_size() + edge_labels.memory_size();
        reservation
            .try_resize(graphs_size + transactions.memory_size() + labels_size)
            .into_datafusion()?;
        Ok(Self { groups, transactions, vertex_labels, edge_labels, _reservation: reservation })
    }
}
