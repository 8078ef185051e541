//! The function `significant_subgraphs`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::graph::SubgraphKind;
use datafusion_mining_algorithms::significance::SubgraphFamily;

use super::search::SignificanceJob;
use super::{
    SIGNIFICANCE_COLUMNS, SIGNIFICANCE_OPTIONS, SignificanceOptions, add_significance_columns,
};
use crate::binding::{BoundFunction, Function};
use crate::encoding::graphs::GraphLoader;
use crate::execution::ExecutionContext;
use crate::functions::graphs::input_format::GRAPH_FORMAT_OPTIONS;
use crate::functions::graphs::{MineSubgraphs, SUBGRAPH_COLUMNS};
use crate::functions::options::TRANSACTION_OPTIONS;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::{Capabilities, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "significant_subgraphs",
    summary: "Finds the closed subgraphs that are more common in the target than chance explains, \
              corrected for the number of subgraphs tested.",
    details: "It is `significant_itemsets` for a collection of graphs. `max_length` is a number of \
              edges. See [significance](significance.md).",
    example: "\
SELECT dfs_code, target_count, other_count, adjusted_p_value
FROM significant_subgraphs(
    (SELECT value AS graph, 1 AS source, 2 AS target, 'C' AS source_label,
            CASE WHEN value < 10 THEN 'N' ELSE 'O' END AS target_label, value < 9 AS is_toxic
     FROM range(20)),
    contrast => is_toxic);",
    parameters: &[SIGNIFICANCE_OPTIONS, GRAPH_FORMAT_OPTIONS, TRANSACTION_OPTIONS],
    columns: &[SUBGRAPH_COLUMNS, CONTRAST_COLUMNS, &[IDS], SIGNIFICANCE_COLUMNS],
    aggregate: &[],
    bind: |binder| {
        let options = SignificanceOptions::bind(binder)?;
        let closed_search = MineSubgraphs::bind(binder, SubgraphKind::Closed)?;
        Ok(Arc::new(SignificantSubgraphs { closed_search, options }))
    },
};

#[derive(Debug)]
struct SignificantSubgraphs {
    closed_search: MineSubgraphs,
    options: SignificanceOptions,
}

impl BoundFunction for SignificantSubgraphs {
    type Loader = GraphLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        add_significance_columns(self.closed_search.output_columns())
    }

    fn format_explain(&self) -> String {
        self.options.format_explain(&self.closed_search.format_explain())
    }

    fn capabilities(&self) -> Capabilities {
        let Capabilities { can_partition_by_group, .. } = self.closed_search.capabilities();
        Capabilities { needs_bound: false, can_partition_by_group, ..Capabilities::SEARCH }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.closed_search.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let task = self.options.create_task(context)?;
        let table = &self.closed_search.load_table(loaders, context)?;
        let filter = &context.create_filter(None)?;
        let decoder = self.closed_search.create_decoder(table, filter, context)?;
        let job = SignificanceJob {
            task,
            source: table,
            filter,
            create_family: &|group| SubgraphFamily {
                graphs: &table.groups[group],
                task: decoder.task,
                is_sorted_by_id: table.transactions.ids.is_some(),
            },
            decode: &|patterns, columns| decoder.decode_subgraphs(patterns, columns),
        };
        job.run(context)
    }
}
