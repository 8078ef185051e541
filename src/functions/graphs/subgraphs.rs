//! The function `subgraphs`.

use datafusion_mining_algorithms::graph::SubgraphKind;

use super::input_format::EDGES;
use super::{SUBGRAPH_COLUMNS, SUBGRAPH_OPTIONS, bind_subgraphs, build_example};
use crate::binding::Function;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "subgraphs",
    summary: "Finds the frequent connected subgraphs of a collection of graphs, or of one large \
              graph.",
    details: "A pattern has at least one edge, and need not be an induced subgraph. If the input \
              has no `graph` column, it is one large graph: `count` is then the minimum \
              image-based support, and `support` is relative to the number of vertices. The \
              algorithm is gSpan.",
    example: build_example!("subgraphs"),
    parameters: SUBGRAPH_OPTIONS,
    columns: &[SUBGRAPH_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[EDGES.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| bind_subgraphs(binder, SubgraphKind::All),
};
