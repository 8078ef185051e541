//! The function `maximal_subgraphs`.

use datafusion_mining_algorithms::graph::SubgraphKind;

use super::input_format::EDGES;
use super::{SUBGRAPH_COLUMNS, SUBGRAPH_OPTIONS, bind_subgraphs, build_example};
use crate::binding::Function;
use crate::functions::options::check_has_threshold;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "maximal_subgraphs",
    summary: "Finds the frequent subgraphs that have no frequent supergraph.",
    details: "The threshold must be given as an option, because it defines which subgraphs are \
              maximal. `WHERE` only removes rows from the result.",
    example: build_example!("maximal_subgraphs"),
    parameters: SUBGRAPH_OPTIONS,
    columns: &[SUBGRAPH_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[EDGES.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| {
        check_has_threshold(binder)?;
        bind_subgraphs(binder, SubgraphKind::Maximal)
    },
};
