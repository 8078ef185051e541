//! Encodes the edges of one input partition.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::Item;

use super::format::GraphFormat;
use crate::encoding::interner::Interner;
use crate::encoding::lists::iter_list_ranges;
use crate::encoding::text_list::ListParser;
use crate::encoding::transactions::{InputColumn, TransactionLoader};
use crate::encoding::{PartitionLoader, get_element_type, to_list_array};

/// An edge or, if the name of one endpoint is NULL, a vertex without an edge. All fields are codes.
#[derive(Clone, Copy, Default)]
pub(super) struct EdgeRow {
    /// The source and the target.
    pub endpoints: [NamedVertex; 2],
    pub edge_label: Item,
}

/// The codes of the name and the label of a vertex.
#[derive(Clone, Copy, Default)]
pub(super) struct NamedVertex {
    pub name: u32,
    pub label: Item,
}

/// The encoded edges of one partition, with the values of their partition-local codes.
///
/// A label without a column has the code 0, and its array is empty.
pub(super) struct LoadedGraphs {
    pub transactions: TransactionLoader,
    /// Pairs of a transaction index and an edge.
    pub rows: Vec<(u32, EdgeRow)>,
    pub vertex_names: ArrayRef,
    pub vertex_labels: ArrayRef,
    pub edge_labels: ArrayRef,
}

/// Encodes the graphs of one input partition.
pub struct GraphLoader {
    format: Arc<GraphFormat>,
    transactions: TransactionLoader,
    vertex_name_interner: Interner,
    vertex_label_interner: Interner,
    edge_label_interner: Interner,
    /// Pairs of a transaction index and an edge.
    rows: Vec<(u32, EdgeRow)>,
    /// Parses `edge_list_column` if that is a text column.
    edge_parser: ListParser,
}

impl GraphLoader {
    pub fn new(format: &Arc<GraphFormat>) -> Result<Self> {
        let list_column_name = format.edge_list_column.as_ref().map_or("edges", InputColumn::name);
        Ok(Self {
            format: Arc::clone(format),
            transactions: TransactionLoader::new(&format.transaction_columns)?,
            vertex_name_interner: Interner::new([&format.vertex_name_type])?,
            vertex_label_interner: Interner::new([&format.vertex_label_type])?,
            edge_label_interner: Interner::new([&format.edge_label_type])?,
            rows: Vec::new(),
            edge_parser: ListParser::new(list_column_name, None),
        })
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn finish(self) -> Result<LoadedGraphs> {
        Ok(LoadedGraphs {
            transactions: self.transactions,
            rows: self.rows,
            vertex_names: self.vertex_name_interner.into_key_array()?,
            vertex_labels: self.vertex_label_interner.into_key_array()?,
            edge_labels: self.edge_label_interner.into_key_array()?,
        })
    }

    /// Returns the edges of `batch` with one row per edge.
    fn read_edges(&mut self, batch: &RecordBatch) -> Result<EdgeColumns> {
        let transaction_indices = self.transactions.load_batch(batch)?;
        let Some(list_column) = &self.format.edge_list_column else {
            return Ok(EdgeColumns { columns: batch.columns().to_vec(), transaction_indices });
        };

        let lists = list_column.get_array(batch);
        if get_element_type(lists.data_type()).is_some() {
            return unnest_edges(lists, &transaction_indices);
        }
        let edge_type = get_element_type(list_column.data_type()).unwrap_or(&DataType::Null);
        unnest_edges(&self.edge_parser.parse_column(lists, edge_type)?, &transaction_indices)
    }
}

impl PartitionLoader for GraphLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let edges = self.read_edges(batch)?;

        let [source_column, target_column] = self.format.endpoint_columns;
        let sources = edges.intern_column(&mut self.vertex_name_interner, Some(source_column))?;
        let targets = edges.intern_column(&mut self.vertex_name_interner, Some(target_column))?;

        let [source_label_column, target_label_column] =
            self.format.endpoint_label_columns.map_or([None; 2], |columns| columns.map(Some));
        let source_labels =
            edges.intern_column(&mut self.vertex_label_interner, source_label_column)?;
        let target_labels =
            edges.intern_column(&mut self.vertex_label_interner, target_label_column)?;
        let edge_labels =
            edges.intern_column(&mut self.edge_label_interner, self.format.edge_label_column)?;

        self.rows.extend(edges.transaction_indices.iter().enumerate().map(
            |(row, &transaction)| {
                let source = NamedVertex { name: sources[row], label: source_labels[row] };
                let target = NamedVertex { name: targets[row], label: target_labels[row] };
                (transaction, EdgeRow { endpoints: [source, target], edge_label: edge_labels[row] })
            },
        ));
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.transactions.memory_size()
            + self.vertex_name_interner.memory_size()
            + self.vertex_label_interner.memory_size()
            + self.edge_label_interner.memory_size()
            + self.rows.capacity() * size_of::<(u32, EdgeRow)>()
    }

    fn skipped_row_count(&self) -> usize {
        self.transactions.skipped_row_count
    }
}

/// The edges of one batch, with one row per edge.
struct EdgeColumns {
    /// The arrays that the column indices of [`GraphFormat`] refer to.
    columns: Vec<ArrayRef>,
    transaction_indices: Vec<u32>,
}

impl EdgeColumns {
    /// Returns the codes of a column, or zeros if `column_index` is `None`.
    fn intern_column(
        &self,
        interner: &mut Interner,
        column_index: Option<usize>,
    ) -> Result<Vec<u32>> {
        match column_index {
            Some(index) => interner.intern_columns(&self.columns[index..=index]),
            None => Ok(vec![0; self.transaction_indices.len()]),
        }
    }
}

/// Flattens `lists` of edge structs. `list_transactions` contains the transaction index of each
/// list. NULL lists and NULL edges are skipped.
fn unnest_edges(lists: &ArrayRef, list_transactions: &[u32]) -> Result<EdgeColumns> {
    let lists = to_list_array(lists)?;
    let edges = lists.values().as_struct();

    let mut edge_indices = Vec::new();
    let mut transaction_indices = Vec::new();
    for (row, (edge_range, &transaction)) in
        iter_list_ranges(&lists).zip(list_transactions).enumerate()
    {
        if lists.is_null(row) {
            continue;
        }
        for edge_index in edge_range.filter(|&edge_index| edges.is_valid(edge_index)) {
            edge_indices.push(edge_index as u32);
            transaction_indices.push(transaction);
        }
    }

    let columns = take_arrays(edges.columns(), &UInt32Array::from(edge_indices), None)?;
    Ok(EdgeColumns { columns, transaction_indices })
}
