//! Matches known subgraphs in graphs.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::graph::{GraphMatcher, SupportMeasure};

use super::{InputCallback, MatchInput, NestedItemColumn, PatternArrays, PatternTable};
use crate::binding::{CallBinder, downcast_loaders};
use crate::common::error::IntoDataFusion;
use crate::encoding::graphs::{GraphFormat, GraphLoader, GraphTable, build_edges_type};
use crate::encoding::pattern_encoder::{PatternEncoder, encode_subgraphs};
use crate::encoding::transactions::TransactionColumns;
use crate::encoding::{PartitionLoader, get_element_type};
use crate::execution::ExecutionContext;
use crate::functions::graphs::input_format;
use crate::functions::graphs::input_format::{LABEL, VERTICES};

#[derive(Debug)]
struct GraphMatchInput {
    format: Arc<GraphFormat>,
    vertex_label_type: DataType,
    edge_label_type: DataType,
}

/// Binds a graph input. `columns` are the indices in `table` of `vertices` and `edges`.
pub fn bind_match_input(
    binder: &mut CallBinder,
    table: &mut PatternTable,
    columns: &[usize],
) -> Result<Box<dyn MatchInput>> {
    let format = Arc::new(input_format::bind_format(binder)?);
    let vertices = columns[0];
    let edges = columns[1];
    if table.is_text(edges) {
        table.set_type(edges, build_edges_type(&format.edge_label_type, format.is_directed))?;
    }
    let Some(DataType::Struct(fields)) = get_element_type(table.column_type(edges)).cloned() else {
        return Err(binder.plan_error(format!(
            "edges in patterns must be a list of {{source, target, label}}, not {}",
            table.column_type(edges)
        )));
    };
    let label = fields.find(LABEL.name).map_or(&DataType::Null, |(_, label)| label.data_type());
    Ok(Box::new(GraphMatchInput {
        vertex_label_type: table.bind_item_type(
            binder,
            &format.vertex_label_type,
            [NestedItemColumn { index: vertices, depth: 1 }],
        )?,
        edge_label_type: table.find_common_type(binder, &format.edge_label_type, edges, label)?,
        format,
    }))
}

impl MatchInput for GraphMatchInput {
    fn transaction_columns(&self) -> &TransactionColumns {
        &self.format.transaction_columns
    }

    fn format_explain(&self) -> String {
        input_format::format_explain(&self.format)
    }

    fn create_loader(&self) -> Result<Box<dyn PartitionLoader>> {
        Ok(Box::new(GraphLoader::new(&self.format)?))
    }

    fn with_matchers(
        &self,
        loaders: Vec<Box<dyn PartitionLoader>>,
        patterns: PatternArrays,
        _with_ids: bool,
        context: &ExecutionContext,
        callback: InputCallback,
    ) -> Result<()> {
        let query_context = context.query_context;
        let loaders = downcast_loaders(loaders)?;
        let table = context.run_with_load_timer(|context| {
            GraphTable::new(&self.format, loaders, context.get_relation(&VERTICES), query_context)
        })?;

        let vertex_labels = &table.vertex_labels.dictionary().array;
        let edge_labels = &table.edge_labels.dictionary().array;
        let encoded = encode_subgraphs(
            &patterns.arrays[0],
            &patterns.arrays[1],
            &mut PatternEncoder::new(vertex_labels, &self.vertex_label_type, query_context)?,
            &mut PatternEncoder::new(edge_labels, &self.edge_label_type, query_context)?,
        )?;
        let _reservation = query_context.try_reserve(encoded.memory_size()).into_datafusion()?;
        callback(&table.transactions, None, &|group| {
            let support_measure = self.format.support_measure;
            Ok(Box::new(GraphMatcher::new(
                &encoded,
                &table.groups[group],
                support_measure,
                query_context,
            )?))
        })
    }

    fn counts_transactions(&self) -> bool {
        self.format.support_measure == SupportMeasure::GraphCount
    }
}
