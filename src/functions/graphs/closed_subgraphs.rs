//! The function `closed_subgraphs`.

use datafusion_mining_algorithms::graph::SubgraphKind;

use super::input_format::EDGES;
use super::{SUBGRAPH_COLUMNS, SUBGRAPH_OPTIONS, bind_subgraphs, build_example};
use crate::binding::Function;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "closed_subgraphs",
    summary: "Finds the frequent subgraphs that have no supergraph with the same count.",
    details: "The result is a lossless summary of the frequent subgraphs: the count of any \
              frequent subgraph is the largest count among its closed supergraphs.",
    example: build_example!("closed_subgraphs"),
    parameters: SUBGRAPH_OPTIONS,
    columns: &[SUBGRAPH_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[EDGES.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| bind_subgraphs(binder, SubgraphKind::Closed),
};
