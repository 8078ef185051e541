//! Formats subgraph patterns as the text of their DFS codes.

use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StringBuilder};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use datafusion_mining_algorithms::graph::SubgraphBatch;

use super::label_dictionary::LabelDictionary;

/// Formats DFS codes as text: `(from,to,from_label,edge_label,to_label)` for each edge. A directed
/// edge has `>` or `<` instead of the first comma.
pub struct DfsCodeFormatter {
    vertex_labels: Vec<String>,
    edge_labels: Vec<String>,
    is_directed: bool,
}

impl DfsCodeFormatter {
    pub fn new(
        vertices: &LabelDictionary,
        edges: &LabelDictionary,
        is_directed: bool,
    ) -> Result<Self> {
        Ok(Self {
            vertex_labels: format_labels(vertices)?,
            edge_labels: format_labels(edges)?,
            is_directed,
        })
    }

    /// Builds a text array with the DFS code of each of `patterns`.
    pub fn format_codes(&self, patterns: &SubgraphBatch) -> Result<ArrayRef> {
        let mut builder = StringBuilder::new();
        for (row, vertices) in patterns.vertex_labels.iter().enumerate() {
            let get_vertex_label =
                |vertex: u32| &self.vertex_labels[vertices[vertex as usize] as usize];
            let mut max_visited_vertex = 0;
            for edge_index in patterns.edge_labels.get_range(row) {
                let source = patterns.sources[edge_index];
                let target = patterns.targets[edge_index];
                let min_vertex = source.min(target);
                let max_vertex = source.max(target);
                // A forward edge ends at a new vertex. A backward edge starts at the higher index.
                let (from, to) = if max_vertex > max_visited_vertex {
                    (min_vertex, max_vertex)
                } else {
                    (max_vertex, min_vertex)
                };
                max_visited_vertex = max_visited_vertex.max(max_vertex);
                let separator = match self.is_directed {
                    false => ',',
                    true if from == source => '>',
                    true => '<',
                };
                let label = &self.edge_labels[patterns.edge_labels.values[edge_index] as usize];
                write!(
                    builder,
                    "({from}{separator}{to},{},{label},{})",
                    get_vertex_label(from),
                    get_vertex_label(to)
                )?;
            }
            // Ends the value that `write!` has appended to.
            builder.append_value("");
        }
        Ok(Arc::new(builder.finish()))
    }
}

/// Formats each label. NULL is the empty string. A label that is empty or contains a delimiter is
/// quoted, so that different DFS codes have different text.
fn format_labels(labels: &LabelDictionary) -> Result<Vec<String>> {
    let array = &labels.dictionary().array;
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
    let format_label = |code| {
        let text = formatter.value(code).try_to_string()?;
        let is_unambiguous =
            array.is_null(code) || !(text.is_empty() || text.contains(['(', ')', ',', '\'']));
        Ok(if is_unambiguous { text } else { format!("'{}'", text.replace('\'', "''")) })
    };
    (0..array.len()).map(format_label).collect()
}
