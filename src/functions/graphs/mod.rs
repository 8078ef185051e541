//! The functions that mine subgraphs, and their common implementation.

pub mod closed_subgraphs;
pub mod input_format;
pub mod maximal_subgraphs;
pub mod subgraphs;

use std::sync::Arc;

use datafusion::arrow::array::{Array, Int64Array};
use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::graph;
use datafusion_mining_algorithms::graph::{
    GraphDatabase, SubgraphBatch, SubgraphKind, SubgraphTask, SupportMeasure,
};

use self::input_format::{GRAPH_FORMAT_OPTIONS, VERTICES};
use super::options::{
    CONTRAST_OPTIONS, EXPECTED_ALGORITHM, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS, bind_ids_column,
    build_contrast_columns,
};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder};
use crate::encoding::build_list_array;
use crate::encoding::graphs::{
    DfsCodeFormatter, GraphFormat, GraphLoader, GraphTable, build_edges_array, build_edges_type,
};
use crate::execution::{ExecutionContext, OutputBatchBuilder, PatternFilter, SearchJob};
use crate::signature::columns::{COUNT, IDS, LENGTH, SUPPORT};
use crate::signature::{
    Capabilities, Choice, ColumnRole, ColumnSpec, ColumnType, OptionKey, OutputColumn, Parameter,
};

const SUBGRAPH_OPTIONS: &[&[Parameter]] = &[
    THRESHOLD_OPTIONS,
    GRAPH_FORMAT_OPTIONS,
    TRANSACTION_OPTIONS,
    CONTRAST_OPTIONS,
    &[GRAPH_ALGORITHM.parameter],
];

/// The option `algorithm`. The value of each choice is the name that `EXPLAIN` shows.
const GRAPH_ALGORITHM: OptionKey<Choice<&str>> = OptionKey::choice(
    "algorithm",
    EXPECTED_ALGORITHM,
    &[("auto", "auto"), ("gspan", "gspan")],
    "The default, `'auto'`, and `'gspan'` both select an optimized gSpan.",
);

pub const VERTICES_COLUMN: ColumnSpec = ColumnSpec::new(
    "vertices",
    ColumnType::List,
    "The label of each vertex of the pattern. The vertices are numbered from 0.",
)
.with_role(ColumnRole::List(PatternPart::Vertices));

pub const EDGES_COLUMN: ColumnSpec = ColumnSpec::new(
    "edges",
    ColumnType::Value,
    "The edges of the pattern, as a list of structs `{source, target, label}`.",
)
.with_role(ColumnRole::List(PatternPart::Whole));

pub const DFS_CODE: ColumnSpec = ColumnSpec::new(
    "dfs_code",
    ColumnType::Utf8,
    "The minimum DFS code, a canonical text that is the same for the same pattern in any query.",
);

const EDGE_COUNT: ColumnSpec = LENGTH.with_meaning("The number of edges in the pattern.");

pub const SUBGRAPH_COLUMNS: &[ColumnSpec] =
    &[VERTICES_COLUMN, EDGES_COLUMN, DFS_CODE, EDGE_COUNT, COUNT, SUPPORT];

/// Expands to an example query that calls `$function` on three small molecules.
macro_rules! build_example {
    ($function:literal) => {
        concat!(
            "SELECT dfs_code, count\nFROM ",
            $function,
            "((SELECT * FROM (VALUES
    (1, 1, 2, 'C', 'C'), (1, 2, 3, 'C', 'O'),
    (2, 1, 2, 'C', 'C'), (2, 2, 3, 'C', 'O'), (2, 1, 4, 'C', 'N'),
    (3, 1, 2, 'C', 'O')
) AS bonds (graph, source, target, source_label, target_label)), min_count => 2)
ORDER BY dfs_code;"
        )
    };
}
pub(super) use build_example;

/// A bound call that mines subgraphs.
#[derive(Debug)]
pub struct MineSubgraphs {
    kind: SubgraphKind,
    algorithm: &'static str,
    format: Arc<GraphFormat>,
    ids_column: Option<OutputColumn>,
}

fn bind_subgraphs(binder: &mut CallBinder, kind: SubgraphKind) -> Result<BoundFunctionRef> {
    Ok(Arc::new(MineSubgraphs::bind(binder, kind)?))
}

impl BoundFunction for MineSubgraphs {
    type Loader = GraphLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let edges_type = build_edges_type(&self.format.edge_label_type, self.format.is_directed);
        let mut columns = vec![
            VERTICES_COLUMN.to_column_of(self.format.vertex_label_type.clone()),
            EDGES_COLUMN.to_column_of(edges_type),
        ];
        columns.extend([DFS_CODE, EDGE_COUNT, COUNT, SUPPORT].map(ColumnSpec::to_column));
        columns.extend(build_contrast_columns(&self.format.transaction_columns));
        columns.extend(self.ids_column.clone());
        columns
    }

    fn format_explain(&self) -> String {
        format!("{}, algorithm={}", input_format::format_explain(&self.format), self.algorithm)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            can_raise_threshold: self.kind != SubgraphKind::Maximal,
            can_partition_search: true,
            search_partitions_overlap: true,
            // If the edges of other groups were filtered out, their graphs in `vertices` would be
            // mined as graphs without edges.
            can_partition_by_group: self.format.vertex_columns.is_none(),
            ..Capabilities::SEARCH
        }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        GraphLoader::new(&self.format)
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let table = &self.load_table(loaders, context)?;

        // A NULL label makes some predicates on `vertices` NULL, which a constraint cannot express.
        let labels =
            Some(&table.vertex_labels.dictionary().array).filter(|labels| labels.null_count() == 0);
        let filter = &context.create_filter(Some(&|column| {
            labels.filter(|_| column.is_computed_as(&VERTICES_COLUMN)).cloned()
        }))?;
        let decoder = self.create_decoder(table, filter, context)?;
        let task = decoder.task;

        context.run_search(&SearchJob {
            source: table,
            filter,
            search_group: &|group, search, sink| {
                let graphs = &table.groups[group];
                let weights @ Some(_) = table.transactions.groups.contrast_weights(group) else {
                    return graph::mine_subgraphs(graphs, task, search, sink);
                };
                // A contrast replaces the weights, so the search runs on a copy of `graphs`.
                let _reservation = search.query_context.try_reserve(graphs.memory_size())?;
                graph::mine_subgraphs(
                    &GraphDatabase { weights, ..graphs.clone() },
                    task,
                    search,
                    sink,
                )
            },
            decode: &|patterns, columns| decoder.decode_subgraphs(patterns, columns),
            estimate_kth_count: None,
        })?;
        context.add_note_if_empty(|| {
            context.describe_unmet_conditions().or_else(|| self.describe_empty_result(table))
        });
        Ok(())
    }
}

impl MineSubgraphs {
    pub fn bind(binder: &mut CallBinder, kind: SubgraphKind) -> Result<Self> {
        let format = Arc::new(input_format::bind_format(binder)?);
        let algorithm = binder.get(&GRAPH_ALGORITHM)?;
        let ids_column = bind_ids_column(binder, &format.transaction_columns)?;
        Ok(Self { kind, algorithm, format, ids_column })
    }

    /// Merges the `loaders` of all partitions.
    pub fn load_table(
        &self,
        loaders: Vec<GraphLoader>,
        context: &ExecutionContext,
    ) -> Result<GraphTable> {
        context.run_with_load_timer(|context| {
            let vertices = context.get_relation(&VERTICES);
            GraphTable::new(&self.format, loaders, vertices, context.query_context)
        })
    }

    /// Returns the decoder of the columns that `filter` requires, with the task that mines them.
    pub fn create_decoder<'a>(
        &self,
        table: &'a GraphTable,
        filter: &PatternFilter,
        context: &ExecutionContext,
    ) -> Result<SubgraphDecoder<'a>> {
        let GraphTable { vertex_labels, edge_labels, .. } = table;
        let is_directed = self.format.is_directed;
        let formatter = filter
            .is_column_required(&DFS_CODE)
            .then(|| DfsCodeFormatter::new(vertex_labels, edge_labels, is_directed))
            .transpose()?;
        let columns = graph::SubgraphColumns {
            has_vertices: formatter.is_some() || filter.is_column_required(&VERTICES_COLUMN),
            has_edges: formatter.is_some()
                || filter.is_column_required(&EDGES_COLUMN)
                || context.has_top_k(),
            has_graph_ids: self.ids_column.is_some() && filter.is_column_required(&IDS),
        };
        let task =
            SubgraphTask { kind: self.kind, support_measure: self.format.support_measure, columns };
        Ok(SubgraphDecoder { task, table, is_directed, formatter })
    }

    fn describe_empty_result(&self, table: &GraphTable) -> Option<String> {
        let total_weight: u128 = table
            .transactions
            .groups
            .total_weights
            .iter()
            .map(|&total_weight| u128::from(total_weight))
            .sum();
        Some(match self.format.support_measure {
            SupportMeasure::GraphCount => format!("no patterns in {total_weight} graphs"),
            SupportMeasure::MinimumImage => format!(
                "no patterns; with no graph column, the input is one graph of {total_weight} \
                 vertices"
            ),
        })
    }
}

/// Computes the output columns from the batches of `task`.
pub struct SubgraphDecoder<'a> {
    pub task: SubgraphTask,
    table: &'a GraphTable,
    is_directed: bool,
    /// Present if the query uses `dfs_code`.
    formatter: Option<DfsCodeFormatter>,
}

impl SubgraphDecoder<'_> {
    pub fn decode_subgraphs(
        &self,
        patterns: SubgraphBatch,
        columns: &mut OutputBatchBuilder,
    ) -> Result<()> {
        let Self { table, is_directed, .. } = *self;
        if let Some(formatter) = &self.formatter {
            columns.compute_column(&DFS_CODE, |_| formatter.format_codes(&patterns))?;
        }
        let SubgraphBatch {
            counts,
            lengths,
            vertex_labels,
            edge_labels,
            sources,
            targets,
            graph_ids,
        } = patterns;
        columns.compute_ids_column(&table.transactions, graph_ids)?;
        columns.compute_column(&EDGE_COUNT, |_| {
            Ok(Arc::new(Int64Array::from_iter_values(lengths.into_iter().map(i64::from))))
        })?;
        columns.compute_column(&VERTICES_COLUMN, |_| {
            let labels = table.vertex_labels.decode_codes(vertex_labels.values)?;
            build_list_array(vertex_labels.offsets, labels)
        })?;
        columns.compute_column(&EDGES_COLUMN, |_| {
            build_edges_array([sources, targets], edge_labels, &table.edge_labels, is_directed)
        })?;
        columns.compute_count_columns(counts)
    }
}
