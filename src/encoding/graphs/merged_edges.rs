//! Remaps the edges of all partitions to final codes, and collects the edges of each graph.

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::QueryContext;

use super::format::GraphFormat;
use super::label_dictionary::LabelDictionary;
use super::loader::{EdgeRow, GraphLoader, NamedVertex};
use super::vertices::DeclaredVertices;
use crate::encoding::transactions::Transactions;
use crate::encoding::vocabulary::Vocabulary;

/// The edges of all partitions, with final codes. They still reference their vertices by name.
pub(super) struct MergedEdges {
    pub transactions: Transactions,
    /// The edges of each transaction.
    pub rows: FlatLists<EdgeRow>,
    /// Set if the call has the option `vertices`.
    pub declared_vertices: Option<DeclaredVertices>,
    pub vertex_names: Vocabulary,
    pub vertex_labels: LabelDictionary,
    pub edge_labels: LabelDictionary,
}

impl MergedEdges {
    pub fn new(
        format: &GraphFormat,
        loaders: Vec<GraphLoader>,
        vertex_relation: Option<&RecordBatch>,
        query_context: &QueryContext,
    ) -> Result<Self> {
        let mut transaction_loaders = Vec::new();
        let mut partitions = Vec::new();
        let mut vertex_names = Vec::new();
        let mut vertex_labels = Vec::new();
        let mut edge_labels = Vec::new();
        for loader in loaders {
            let mut loaded = loader.finish()?;
            // Without a label column, the label is NULL. NULL is added only if an edge uses it,
            // because a NULL label prevents the pushdown of label predicates.
            if !loaded.rows.is_empty() {
                add_null_if_empty(&mut loaded.edge_labels);
                if vertex_relation.is_none() {
                    add_null_if_empty(&mut loaded.vertex_labels);
                }
            }
            transaction_loaders.push(loaded.transactions);
            partitions.push(loaded.rows);
            vertex_names.push(loaded.vertex_names);
            vertex_labels.push(loaded.vertex_labels);
            edge_labels.push(loaded.edge_labels);
        }

        // The names and labels of `vertex_relation` are encoded as an additional partition.
        let relation_partition = partitions.len();
        let vertex_relation = format.vertex_columns.as_ref().zip(vertex_relation);
        if let Some((columns, relation)) = vertex_relation {
            vertex_names.push(columns.read_names(relation, &format.vertex_name_type)?);
            vertex_labels.push(columns.read_labels(relation, &format.vertex_label_type)?);
        }

        let needs_ids = !format.transaction_columns.id.is_empty();
        let (mut transactions, transaction_maps) =
            Transactions::merge_partitions(transaction_loaders, needs_ids)?;
        let (vertex_names, name_maps) = Vocabulary::merge_partitions(&vertex_names, query_context)?;
        let (vertex_labels, vertex_label_maps) =
            LabelDictionary::merge_partitions(&vertex_labels, query_context)?;
        let (edge_labels, edge_label_maps) =
            LabelDictionary::merge_partitions(&edge_labels, query_context)?;

        let mut declared_vertices = None;
        if let Some((columns, relation)) = vertex_relation {
            let name_codes = &name_maps[relation_partition];
            let label_codes = &vertex_label_maps[relation_partition];
            declared_vertices = Some(DeclaredVertices::new(
                columns,
                relation,
                name_codes,
                label_codes,
                format,
                &mut transactions,
            )?);
        }

        let remapped_rows = partitions.iter().enumerate().flat_map(|(partition, rows)| {
            let transaction_map = &transaction_maps[partition];
            let name_map = &name_maps[partition];
            let vertex_label_map = &vertex_label_maps[partition];
            let edge_label_map = &edge_label_maps[partition];
            let remap_vertex = move |vertex: NamedVertex| NamedVertex {
                name: name_map[vertex.name as usize],
                // The map is empty if the labels are in `vertex_relation`.
                label: vertex_label_map.get(vertex.label as usize).map_or(0, |&code| code),
            };
            let rows = rows.iter().take_while(|_| query_context.check_cancelled().is_ok());
            rows.map(move |&(transaction, row)| {
                let endpoints = row.endpoints.map(remap_vertex);
                let edge_label = edge_label_map[row.edge_label as usize];
                (transaction_map[transaction as usize] as usize, EdgeRow { endpoints, edge_label })
            })
        });
        let rows = FlatLists::from_pairs(transactions.transaction_count, remapped_rows);
        Ok(Self { transactions, rows, declared_vertices, vertex_names, vertex_labels, edge_labels })
    }
}

/// Makes NULL the value of code 0 if `labels` has no values.
fn add_null_if_empty(labels: &mut ArrayRef) {
    if labels.is_empty() {
        *labels = new_null_array(labels.data_type(), 1);
    }
}
