//! Builds the output column `edges` of subgraph patterns.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int32Array, StructArray};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::FlatLists;

use super::label_dictionary::LabelDictionary;
use crate::encoding::{build_list_array, build_list_type};

/// Returns the fields of an edge. If `is_directed`, `source` has the metadata `directed`, from
/// which the HTML renderer draws arrows.
fn build_edge_fields(label_type: &DataType, is_directed: bool) -> Fields {
    let build_endpoint_field = |name| Field::new(name, DataType::Int32, true);
    let direction_metadata = is_directed.then(|| ("directed".to_owned(), "true".to_owned()));
    vec![
        build_endpoint_field("source").with_metadata(direction_metadata.into_iter().collect()),
        build_endpoint_field("target"),
        Field::new("label", label_type.clone(), true),
    ]
    .into()
}

/// Returns the type of the output column `edges`.
pub fn build_edges_type(label_type: &DataType, is_directed: bool) -> DataType {
    build_list_type(DataType::Struct(build_edge_fields(label_type, is_directed)))
}

/// Builds the output column `edges`, without copying the endpoints.
pub fn build_edges_array(
    endpoints: [Vec<u32>; 2],
    label_codes: FlatLists,
    labels: &LabelDictionary,
    is_directed: bool,
) -> Result<ArrayRef> {
    let [sources, targets] = endpoints.map(|endpoints| {
        Arc::new(Int32Array::new(Buffer::from_vec(endpoints).into(), None)) as ArrayRef
    });
    let labels = labels.decode_codes(label_codes.values)?;
    let fields = build_edge_fields(labels.data_type(), is_directed);
    let edges = StructArray::try_new(fields, vec![sources, targets, labels], None)?;
    build_list_array(label_codes.offsets, Arc::new(edges))
}
