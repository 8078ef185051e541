//! Encodes the table of the `patterns` option with the item codes of the input.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray, new_null_array};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::graph::{Edge, GraphDatabase};
use datafusion_mining_algorithms::matching::KnownItemsets;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::QueryContext;

use super::interner::Interner;
use super::lists::iter_list_ranges;
use super::{cast_strict, format_literal, to_list_array};
use crate::common::error::IntoDataFusion;

/// Encodes the values of known patterns. A value that occurs in the input keeps its input code, and
/// any other value gets a new code above the largest input code.
pub struct PatternEncoder<'a> {
    interner: Interner,
    data_type: DataType,
    query_context: &'a QueryContext,
}

impl<'a> PatternEncoder<'a> {
    /// `input_values` contains the value of each code of the input. Values are compared as
    /// `data_type`.
    pub fn new(
        input_values: &ArrayRef,
        data_type: &DataType,
        query_context: &'a QueryContext,
    ) -> Result<Self> {
        let interner = Interner::new([data_type])?;
        let mut encoder = Self { interner, data_type: data_type.clone(), query_context };
        if !encoder.encode_values(input_values)?.into_iter().eq(0..input_values.len() as u32) {
            let input_type = input_values.data_type();
            return exec_err!(
                "patterns has {data_type} values, and distinct {input_type} values of the input \
                 are equal in that type; cast the patterns to {input_type}"
            );
        }
        Ok(encoder)
    }

    /// Returns the code of each of `values`.
    fn encode_values(&mut self, values: &ArrayRef) -> Result<Vec<Item>> {
        const VALUES_PER_CANCELLATION_CHECK: usize = 1 << 16;
        let mut codes = Vec::with_capacity(values.len());
        for start in (0..values.len()).step_by(VALUES_PER_CANCELLATION_CHECK) {
            self.query_context.check_cancelled().into_datafusion()?;
            let slice =
                values.slice(start, VALUES_PER_CANCELLATION_CHECK.min(values.len() - start));
            self.interner.intern_into(&[cast_strict(&slice, &self.data_type)?], &mut codes)?;
        }
        Ok(codes)
    }

    /// Encodes each list of `column` as its distinct item codes in ascending order. NULL elements
    /// are skipped.
    pub fn encode_sets(&mut self, column: &ArrayRef) -> Result<FlatLists> {
        let lists = to_pattern_lists(column)?;
        let codes = self.encode_values(lists.values())?;
        let nulls = lists.values().logical_nulls();
        let is_item = |index: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*index));

        let mut sets = FlatLists::default();
        let mut set = Vec::new();
        for range in iter_list_ranges(&lists) {
            self.query_context.check_cancelled().into_datafusion()?;
            set.extend(range.filter(is_item).map(|index| codes[index]));
            set.sort_unstable();
            set.dedup();
            sets.push(set.drain(..));
        }
        Ok(sets)
    }

    /// Encodes itemsets from one column, or rules from an antecedent column and a consequent
    /// column.
    pub fn encode_itemsets(&mut self, columns: &[ArrayRef]) -> Result<KnownItemsets> {
        let [antecedents, consequents] = columns else {
            return Ok(KnownItemsets {
                itemsets: self.encode_sets(&columns[0])?,
                ..Default::default()
            });
        };
        let antecedents = self.encode_sets(antecedents)?;
        let consequents = self.encode_sets(consequents)?;

        let mut itemsets = FlatLists::default();
        for (antecedent, consequent) in antecedents.iter().zip(consequents.iter()) {
            if consequent.is_empty() {
                return exec_err!(
                    "patterns has a rule whose consequent is empty; exclude such rules with WHERE \
                     NOT empty(consequent)"
                );
            }
            if consequent.iter().any(|item| antecedent.binary_search(item).is_ok()) {
                return exec_err!(
                    "patterns has a rule whose consequent shares an item with its antecedent; \
                     exclude such rules with WHERE NOT array_has_any(antecedent, consequent)"
                );
            }
            itemsets.push(antecedent.iter().chain(consequent).copied());
        }
        Ok(KnownItemsets { itemsets, antecedents, consequents })
    }

    /// Returns the value of each code.
    pub fn into_values(self) -> Result<ArrayRef> {
        self.interner.into_key_array()
    }
}

/// Converts a pattern column to a `ListArray`. Returns an error if a pattern is NULL.
pub fn to_pattern_lists(column: &ArrayRef) -> Result<ListArray> {
    if column.null_count() > 0 {
        return exec_err!(
            "a pattern is NULL in {} of {} rows; exclude such rows from patterns with WHERE ... \
             IS NOT NULL",
            column.null_count(),
            column.len()
        );
    }
    to_list_array(column)
}

/// Encodes subgraphs from the columns `vertices` and `edges`.
pub fn encode_subgraphs(
    vertices: &ArrayRef,
    edges: &ArrayRef,
    vertex_label_encoder: &mut PatternEncoder,
    edge_label_encoder: &mut PatternEncoder,
) -> Result<GraphDatabase> {
    let vertices = to_pattern_lists(vertices)?;
    let edges = to_pattern_lists(edges)?;
    let get_edge_field = |name| {
        let field = edges.values().as_struct().column_by_name(name).map(Arc::clone);
        field.unwrap_or_else(|| new_null_array(&DataType::Null, edges.values().len()))
    };
    let vertex_labels = vertex_label_encoder.encode_values(vertices.values())?;
    let edge_labels = edge_label_encoder.encode_values(&get_edge_field("label"))?;
    let sources = cast_strict(&get_edge_field("source"), &DataType::Int64)?;
    let targets = cast_strict(&get_edge_field("target"), &DataType::Int64)?;

    let mut graphs = GraphDatabase::default();
    for (vertex_range, edge_range) in iter_list_ranges(&vertices).zip(iter_list_ranges(&edges)) {
        let vertex_count = vertex_range.len();
        for edge_index in edge_range {
            graphs.edges.values.push(Edge {
                source: read_vertex_index("source", &sources, edge_index, vertex_count)?,
                target: read_vertex_index("target", &targets, edge_index, vertex_count)?,
                label: edge_labels[edge_index],
            });
        }
        graphs.edges.finish_list();
        graphs.vertex_labels.push(vertex_labels[vertex_range].iter().copied());
    }
    Ok(graphs)
}

/// Returns the entry of `endpoints` at `edge_index`, which must be below `vertex_count`.
/// `field_name` names the field in the error.
fn read_vertex_index(
    field_name: &str,
    endpoints: &ArrayRef,
    edge_index: usize,
    vertex_count: usize,
) -> Result<u32> {
    let value = endpoints.as_primitive::<Int64Type>().value(edge_index);
    match u32::try_from(value) {
        Ok(index) if endpoints.is_valid(edge_index) && (index as usize) < vertex_count => Ok(index),
        _ => exec_err!(
            "patterns has an edge with {field_name} {}, but source and target must be zero-based \
             indices into the {vertex_count} vertices of the pattern",
            format_literal(endpoints, edge_index)
        ),
    }
}
