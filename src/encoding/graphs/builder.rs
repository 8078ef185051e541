//! Builds graphs with indexed vertices from edges that reference vertices by name.

use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::graph::{Edge, GraphDatabase, SupportMeasure};
use datafusion_mining_algorithms::search::QueryContext;

use super::format::GraphFormat;
use super::loader::NamedVertex;
use super::merged_edges::MergedEdges;
use crate::common::error::IntoDataFusion;
use crate::encoding::{NO_CODE, format_literal};

/// The state of a vertex name in the most recent graph that contained it.
#[derive(Clone, Copy)]
struct VertexSlot {
    transaction: usize,
    label: Item,
    /// The index of the vertex in that graph, or `NO_CODE` until an edge references it.
    vertex_index: u32,
}

/// Converts the edge rows of one graph at a time to indexed vertices and edges.
pub(super) struct GraphBuilder<'a> {
    format: &'a GraphFormat,
    edges: &'a MergedEdges,
    /// Indexed by the code of the vertex name.
    slots: Vec<VertexSlot>,
    query_context: &'a QueryContext,
}

impl<'a> GraphBuilder<'a> {
    pub const BYTES_PER_VERTEX_NAME: usize = size_of::<VertexSlot>();

    pub fn new(
        format: &'a GraphFormat,
        edges: &'a MergedEdges,
        query_context: &'a QueryContext,
    ) -> Self {
        let unused_slot = VertexSlot { transaction: usize::MAX, label: 0, vertex_index: NO_CODE };
        Self { format, edges, slots: vec![unused_slot; edges.vertex_names.len()], query_context }
    }

    /// Appends the graph of `transaction` to `graphs`, without its isolated vertices. Returns the
    /// vertex count of the graph, including isolated vertices.
    pub fn add_graph(&mut self, transaction: usize, graphs: &mut GraphDatabase) -> Result<u64> {
        let edges = self.edges;
        let first_vertex_offset = graphs.vertex_labels.values.len();
        let mut vertex_count = 0;
        if let Some(declared_vertices) = &edges.declared_vertices {
            for &vertex in declared_vertices.get_vertices(transaction) {
                vertex_count += u64::from(self.declare_vertex(transaction, vertex)?);
            }
        }

        for row in &edges.rows[transaction] {
            self.query_context.check_cancelled().into_datafusion()?;
            for vertex in row.endpoints.into_iter().filter(|vertex| vertex.name != NO_CODE) {
                if edges.declared_vertices.is_none() {
                    vertex_count += u64::from(self.declare_vertex(transaction, vertex)?);
                } else if self.slots[vertex.name as usize].transaction != transaction {
                    let vertex = self.describe_vertex(transaction, vertex.name);
                    return exec_err!("an edge references {vertex}, which has no row in vertices");
                }
            }

            if row.endpoints.iter().all(|vertex| vertex.name != NO_CODE) {
                let [source, target] = row.endpoints.map(|vertex| {
                    let slot = &mut self.slots[vertex.name as usize];
                    if slot.vertex_index == NO_CODE {
                        let labels = &mut graphs.vertex_labels.values;
                        slot.vertex_index = (labels.len() - first_vertex_offset) as u32;
                        labels.push(slot.label);
                    }
                    slot.vertex_index
                });
                graphs.edges.values.push(Edge { source, target, label: row.edge_label });
            }
        }

        graphs.vertex_labels.finish_list();
        graphs.edges.finish_list();
        Ok(vertex_count)
    }

    /// Records a vertex, and returns whether it is new to the graph.
    #[inline]
    fn declare_vertex(&mut self, transaction: usize, vertex: NamedVertex) -> Result<bool> {
        let NamedVertex { name, label } = vertex;
        let slot = self.slots[name as usize];
        if slot.transaction != transaction {
            self.slots[name as usize] = VertexSlot { transaction, label, vertex_index: NO_CODE };
        } else if slot.label != label {
            let labels = &self.edges.vertex_labels.dictionary().array;
            return exec_err!(
                "{} has two labels, {} and {}; expected one label per vertex",
                self.describe_vertex(transaction, name),
                format_literal(labels, slot.label.min(label) as usize),
                format_literal(labels, slot.label.max(label) as usize)
            );
        }
        Ok(slot.transaction != transaction)
    }

    /// Describes the vertex with the name code `name` for an error message.
    fn describe_vertex(&self, transaction: usize, name: u32) -> String {
        let vertex = format_literal(&self.edges.vertex_names.values.array, name as usize);
        match (&self.edges.transactions.ids, self.format.support_measure) {
            (Some(ids), SupportMeasure::GraphCount) => {
                format!("vertex {vertex} of graph {}", format_literal(&ids.array, transaction))
            }
            _ => format!("vertex {vertex}"),
        }
    }
}
