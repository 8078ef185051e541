//! The option `vertices`: a relation that lists the vertices of each graph.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, new_null_array};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::primitives::FlatLists;

use super::format::GraphFormat;
use super::loader::NamedVertex;
use crate::encoding::interner::Interner;
use crate::encoding::transactions::Transactions;
use crate::encoding::{NO_CODE, cast_strict, format_literal};

/// The column indices of the `vertices` relation.
#[derive(Debug)]
pub struct VertexColumns {
    /// For each `group_by` column of the input, the column with the same name, if any.
    pub groups: Vec<Option<usize>>,
    /// The index of the graph id column. If `None`, the vertices belong to every graph.
    pub graph: Option<usize>,
    /// The index of the column of vertex names, which the edges reference.
    pub name: usize,
    pub label: Option<usize>,
}

impl VertexColumns {
    pub(super) fn read_names(&self, rows: &RecordBatch, data_type: &DataType) -> Result<ArrayRef> {
        cast_strict(rows.column(self.name), data_type)
    }

    /// Returns the label of each row, which is NULL if there is no label column.
    pub(super) fn read_labels(&self, rows: &RecordBatch, data_type: &DataType) -> Result<ArrayRef> {
        match self.label {
            Some(label) => cast_strict(rows.column(label), data_type),
            None => Ok(new_null_array(data_type, rows.num_rows())),
        }
    }
}

/// The vertices that the relation declares for each graph. A row applies to every graph that
/// matches its group and graph columns, so groups can share one list of vertices.
pub(super) struct DeclaredVertices {
    /// The vertices of each key, where a key is a value of the group and graph columns.
    vertices: FlatLists<NamedVertex>,
    /// The code of the key of each transaction.
    transaction_key_codes: Vec<u32>,
}

impl DeclaredVertices {
    /// Joins `relation` to `transactions`. `name_codes` and `label_codes` have an entry for each
    /// row of `relation`. Also adds the graphs without edges to the total weights of
    /// `transactions`.
    pub fn new(
        columns: &VertexColumns,
        relation: &RecordBatch,
        name_codes: &[u32],
        label_codes: &[Item],
        format: &GraphFormat,
        transactions: &mut Transactions,
    ) -> Result<Self> {
        // The key consists of the group and graph columns that the relation has.
        let mut transaction_keys = Vec::new();
        let mut row_keys = Vec::new();
        let key_columns = columns.groups.iter().chain([&columns.graph]);
        for (keys, column_index) in collect_key_arrays(transactions)?.into_iter().zip(key_columns) {
            if let Some(column_index) = *column_index {
                transaction_keys.push(keys);
                row_keys.push(Arc::clone(relation.column(column_index)));
            }
        }

        let row_count = relation.num_rows();
        let mut transaction_key_codes = vec![0; transactions.transaction_count];
        let mut row_key_codes = vec![0; row_count];
        let mut key_count = 1;
        if !transaction_keys.is_empty() {
            let mut interner = Interner::new(transaction_keys.iter().map(Array::data_type))?;
            transaction_key_codes = interner.intern_columns(&transaction_keys)?;
            row_key_codes = interner.intern_columns(&row_keys)?;
            key_count = interner.len();
        }

        if let Some(graph_column) = columns.graph {
            // Find the first row of each graph that has no edge.
            let mut is_counted = vec![false; key_count];
            transaction_key_codes.iter().for_each(|&key| is_counted[key as usize] = true);
            let nulls = relation.column(graph_column).logical_nulls();
            let edgeless_rows = (0..row_count).filter(|&row| {
                nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
                    && !std::mem::replace(&mut is_counted[row_key_codes[row] as usize], true)
            });
            let edgeless_rows = UInt32Array::from_iter_values(edgeless_rows.map(|row| row as u32));
            let edgeless_keys = take_arrays(&row_keys, &edgeless_rows, None)?;
            count_edgeless_graphs(&edgeless_keys, format, transactions)?;
        }

        let keyed_vertices = (0..row_count).filter(|&row| name_codes[row] != NO_CODE).map(|row| {
            let vertex = NamedVertex { name: name_codes[row], label: label_codes[row] };
            (row_key_codes[row] as usize, vertex)
        });
        let vertices = FlatLists::from_pairs(key_count, keyed_vertices);
        Ok(Self { vertices, transaction_key_codes })
    }

    pub fn get_vertices(&self, transaction: usize) -> &[NamedVertex] {
        &self.vertices[self.transaction_key_codes[transaction] as usize]
    }
}

/// Returns the group columns followed by the id column, with one row per transaction.
fn collect_key_arrays(transactions: &Transactions) -> Result<Vec<ArrayRef>> {
    let groups = &transactions.groups;
    let group_indices = (0..groups.len())
        .flat_map(|group| groups.transaction_range(group).map(move |_| group as u32));
    let mut arrays =
        take_arrays(&groups.keys, &UInt32Array::from_iter_values(group_indices), None)?;
    arrays.extend(transactions.ids.as_ref().map(|ids| Arc::clone(&ids.array)));
    Ok(arrays)
}

/// Adds graphs without edges to the total weights of their groups. `keys` contains their group
/// columns followed by their ids.
fn count_edgeless_graphs(
    keys: &[ArrayRef],
    format: &GraphFormat,
    transactions: &mut Transactions,
) -> Result<()> {
    let Some((ids, groups)) = keys.split_last().filter(|(ids, _)| !ids.is_empty()) else {
        return Ok(());
    };

    let required_options = [
        ("weight", format.transaction_columns.weight.is_some()),
        ("contrast", format.transaction_columns.contrast.is_some()),
        ("group", groups.len() < format.transaction_columns.groups.len()),
    ];
    if let Some((option_name, _)) =
        required_options.into_iter().find(|&(_, is_required)| is_required)
    {
        return exec_err!(
            "graph {} is in vertices but has no edge, so its {option_name} is unknown; remove it \
             from vertices, or add a row to the input with NULL for source and target",
            format_literal(ids, 0)
        );
    }

    let total_weights = &mut transactions.groups.total_weights;
    if groups.is_empty() {
        total_weights[0] += ids.len() as u64;
        return Ok(());
    }
    // The existing groups are interned first, so their codes equal their indices. Any other group
    // has no edges and therefore no patterns.
    let mut interner = Interner::new(transactions.groups.keys.iter().map(Array::data_type))?;
    interner.intern_columns(&transactions.groups.keys)?;
    for group in interner.intern_columns(groups)? {
        if let Some(total_weight) = total_weights.get_mut(group as usize) {
            *total_weight += 1;
        }
    }
    Ok(())
}
