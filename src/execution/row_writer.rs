//! Sends the result of a function that computes its rows from a table instead of a search.
//!
//! The result can have thousands of columns, so every operation takes time linear in the column
//! count.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::filter::batch_filter;

use super::{ExecutionContext, ExecutionSpec, ExecutionState};
use crate::common::error::IntoDataFusion;
use crate::common::expression::plan_physical_expr;
use crate::signature::build_schema;

/// Computes the required columns, applies the pushed `WHERE` clause, and sends the rows.
pub struct RowWriter<'a> {
    state: &'a ExecutionState,
    /// The columns that are selected or filtered on, as ascending indices into all output columns.
    required_indices: Vec<usize>,
    required_schema: SchemaRef,
    filter: Option<Arc<dyn PhysicalExpr>>,
    /// The selected columns, as indices into `required_schema`.
    selected_indices: Vec<usize>,
}

impl<'a> RowWriter<'a> {
    pub fn new(context: &ExecutionContext<'a>) -> Result<Self> {
        let ExecutionSpec { columns, schema, pushed, .. } = context.spec;
        let selected_names: HashSet<_> = schema.fields().iter().map(|field| field.name()).collect();
        let filtered_names: HashSet<_> =
            pushed.filters.iter().flat_map(Expr::column_refs).map(|column| &column.name).collect();

        let mut required_indices = Vec::new();
        let mut selected_indices = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let is_selected = selected_names.contains(column.field.name());
            if is_selected {
                selected_indices.push(required_indices.len());
            }
            if is_selected || filtered_names.contains(column.field.name()) {
                required_indices.push(index);
            }
        }

        let required_schema = build_schema(required_indices.iter().map(|&index| &columns[index]))?;
        let filter = conjunction(pushed.filters.iter().cloned())
            .map(|predicate| plan_physical_expr(&predicate, &required_schema, context.config()))
            .transpose()?;
        Ok(Self {
            state: context.state,
            required_indices,
            required_schema: Arc::clone(required_schema.inner()),
            filter,
            selected_indices,
        })
    }

    /// Whether [`Self::send_rows`] computes the output column at `column_index`.
    pub fn is_column_required(&self, column_index: usize) -> bool {
        self.required_indices.binary_search(&column_index).is_ok()
    }

    /// Sends `row_count` rows, in batches of bounded size. Both callbacks take the index of an
    /// output column and a range of rows. `estimate_size` returns an upper bound in bytes on the
    /// array that `compute_column` returns.
    pub fn send_rows(
        &self,
        row_count: usize,
        estimate_size: impl Fn(usize, Range<usize>) -> usize,
        mut compute_column: impl FnMut(usize, Range<usize>) -> Result<ArrayRef>,
    ) -> Result<()> {
        let estimate_batch_size = |rows: Range<usize>| {
            self.required_indices.iter().map(|&index| estimate_size(index, rows.clone())).sum()
        };
        self.state.for_each_batch(0..row_count, &estimate_batch_size, &mut |rows, permit| {
            let timer = self.state.metrics.write_time.timer();
            let arrays = self
                .required_indices
                .iter()
                .map(|&index| compute_column(index, rows.clone()))
                .collect::<Result<_>>()?;
            let schema = Arc::clone(&self.required_schema);
            let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
            let mut batch = RecordBatch::try_new_with_options(schema, arrays, &options)?;

            if let Some(filter) = &self.filter {
                batch = batch_filter(&batch, filter)?;
                self.state.metrics.rows_filtered.add(rows.len() - batch.num_rows());
            }
            batch = batch.project(&self.selected_indices)?;
            timer.done();
            self.state.send_reserved_batch(batch, permit).into_datafusion()
        })
    }
}
