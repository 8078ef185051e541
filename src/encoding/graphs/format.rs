//! The input formats of graphs.

use datafusion::arrow::datatypes::DataType;
use datafusion_mining_algorithms::graph::SupportMeasure;

use super::vertices::VertexColumns;
use crate::encoding::transactions::{InputColumn, TransactionColumns};

/// How the input columns represent graphs.
#[derive(Debug)]
pub struct GraphFormat {
    /// For a single large graph, the id is a constant.
    pub transaction_columns: TransactionColumns,
    /// A column of lists of edges. If it is set, the column indices below refer to the fields of an
    /// edge. For a text column, it has the type to which the text is parsed.
    pub edge_list_column: Option<InputColumn>,
    /// The column indices of the source and the target.
    pub endpoint_columns: [usize; 2],
    /// The column indices of the labels of the source and the target.
    pub endpoint_label_columns: Option<[usize; 2]>,
    pub edge_label_column: Option<usize>,
    /// Set if the call has the option `vertices`.
    pub vertex_columns: Option<VertexColumns>,
    pub vertex_name_type: DataType,
    pub vertex_label_type: DataType,
    pub edge_label_type: DataType,
    pub is_directed: bool,
    /// Whether support counts graphs, or the embeddings in a single graph by minimum image.
    pub support_measure: SupportMeasure,
}
