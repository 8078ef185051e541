//! `read_graphs`: the text format of gSpan and its successors.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, Int64Builder, StringBuilder};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use hashbrown::{HashMap, HashSet};

use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::text::line_table::{LineParser, create_line_table};
use crate::io::text::options::ENCODING;
use crate::io::text::text_file::TextFile;

pub static READ_GRAPHS: Reader = Reader {
    name: "read_graphs",
    summary: "Reads graphs in gSpan's text format, whose lines are `t # id`, `v vertex label` and \
              `e source target label`. It returns one row per edge with the columns `graph`, \
              `source`, `target`, `source_label`, `target_label` and `label`. An isolated vertex \
              has a row whose `target` is NULL.",
    options: &[ENCODING.to_documentation()],
    example: "SELECT * FROM read_graphs('molecules.lg')",
    open: open_table,
};

/// The graph id with which gSpan's files end.
const END_MARKER: i64 = -1;

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let schema = Schema::new(vec![
        Field::new("graph", DataType::Int64, false),
        Field::new("source", DataType::Int64, true),
        Field::new("target", DataType::Int64, true),
        Field::new("source_label", DataType::Utf8, true),
        Field::new("target_label", DataType::Utf8, true),
        Field::new("label", DataType::Utf8, true),
    ]);
    create_line_table(TextFile::from_call(call)?, Arc::new(schema), GraphParser::default)
}

/// A vertex of the current graph.
struct Vertex {
    id: i64,
    label: Option<String>,
    has_edge: bool,
}

/// Converts the lines of each graph to one row per edge.
#[derive(Default)]
struct GraphParser {
    /// The id of the current graph.
    graph_id: Option<i64>,
    /// The vertices of the current graph, by id.
    vertices: HashMap<i64, Vertex>,
    used_graph_ids: HashSet<i64>,
    /// Whether a `t` line was read, after which `# t 1` is a comment and starts no graph.
    has_t_lines: bool,
    builder: EdgeRowBuilder,
}

impl GraphParser {
    /// Starts a graph. Its id defaults to its index in the file.
    fn start_graph(&mut self, id: Option<i64>) -> Result<(), String> {
        self.finish_graph();
        if id == Some(END_MARKER) {
            return Ok(());
        }
        let id = id.unwrap_or(self.used_graph_ids.len() as i64);
        if !self.used_graph_ids.insert(id) {
            return Err(format!("there is already a graph {id}; graph ids must be unique"));
        }
        self.graph_id = Some(id);
        Ok(())
    }

    /// Adds rows for an empty graph and for isolated vertices, because both affect the total from
    /// which support is computed.
    fn finish_graph(&mut self) {
        if self.graph_id.is_some() && self.vertices.is_empty() {
            self.builder.append_row(self.graph_id, None, None, None);
        }
        let vertices = std::mem::take(&mut self.vertices).into_values();
        let mut isolated_vertices: Vec<_> = vertices.filter(|vertex| !vertex.has_edge).collect();
        isolated_vertices.sort_unstable_by_key(|vertex| vertex.id);
        for vertex in &isolated_vertices {
            self.builder.append_row(self.graph_id, Some(vertex), None, None);
        }
        self.graph_id = None;
    }

    fn add_vertex(&mut self, id: &str, label: Option<&str>) -> Result<(), String> {
        if self.graph_id.is_none() {
            self.start_graph(None)?;
        }
        let id = parse_vertex_id(id)?;
        let vertex = Vertex { id, label: label.map(str::to_owned), has_edge: false };
        // A repeated id is the only evidence of an unrecognized graph boundary.
        if self.vertices.insert(id, vertex).is_some() {
            return Err(format!(
                "vertex {id} is declared twice in one graph; start each graph with a line 't # id'"
            ));
        }
        Ok(())
    }

    fn add_edge(&mut self, source: &str, target: &str, label: Option<&str>) -> Result<(), String> {
        let source = parse_vertex_id(source)?;
        let target = parse_vertex_id(target)?;
        for id in [source, target] {
            let Some(vertex) = self.vertices.get_mut(&id) else {
                return Err(format!(
                    "the edge references vertex {id}, which has no preceding v line"
                ));
            };
            vertex.has_edge = true;
        }
        let source = self.vertices.get(&source);
        let target = self.vertices.get(&target);
        self.builder.append_row(self.graph_id, source, target, label);
        Ok(())
    }
}

fn parse_vertex_id(text: &str) -> Result<i64, String> {
    text.parse().map_err(|_| format!("a vertex id must be an integer, not '{text}'"))
}

impl LineParser for GraphParser {
    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["v", id, ref label @ ..] if label.len() < 2 => {
                self.add_vertex(id, label.first().copied())
            }
            // FSG writes `u`, for undirected.
            ["e" | "u", source, target, ref label @ ..] if label.len() < 2 => {
                self.add_edge(source, target, label.first().copied())
            }
            ["t", ref fields @ ..] => {
                self.has_t_lines = true;
                self.start_graph(match fields {
                    ["#", id, ..] | [id] => id.trim_start_matches('#').parse().ok(),
                    _ => None,
                })
            }
            // GraMi writes `# t 1`.
            ["#", "t", id] | ["#t", id] if !self.has_t_lines && id.parse::<i64>().is_ok() => {
                self.start_graph(id.parse().ok())
            }
            [first, ..] if first.starts_with(['#', '%']) => Ok(()),
            _ => Err(format!(
                "expected 't # id', 'v vertex label' or 'e source target label', not '{:.60}'",
                line.trim()
            )),
        }
    }

    fn finish_input(&mut self) -> Result<(), String> {
        self.finish_graph();
        Ok(())
    }

    fn row_count(&self) -> usize {
        self.builder.graphs.len()
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        self.builder.take_columns()
    }
}

/// Builds the output columns.
#[derive(Default)]
struct EdgeRowBuilder {
    graphs: Int64Builder,
    sources: Int64Builder,
    targets: Int64Builder,
    source_labels: StringBuilder,
    target_labels: StringBuilder,
    labels: StringBuilder,
}

impl EdgeRowBuilder {
    fn append_row(
        &mut self,
        graph_id: Option<i64>,
        source: Option<&Vertex>,
        target: Option<&Vertex>,
        label: Option<&str>,
    ) {
        self.graphs.append_option(graph_id);
        self.sources.append_option(source.map(|vertex| vertex.id));
        self.targets.append_option(target.map(|vertex| vertex.id));
        self.source_labels.append_option(source.and_then(|vertex| vertex.label.as_deref()));
        self.target_labels.append_option(target.and_then(|vertex| vertex.label.as_deref()));
        self.labels.append_option(label);
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        vec![
            Arc::new(self.graphs.finish()),
            Arc::new(self.sources.finish()),
            Arc::new(self.targets.finish()),
            Arc::new(self.source_labels.finish()),
            Arc::new(self.target_labels.finish()),
            Arc::new(self.labels.finish()),
        ]
    }
}
