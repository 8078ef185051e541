//! Reduces the batch size of a query over a table with thousands of columns.
// UPSTREAM(datafusion-physical-plan): a filter preallocates `batch_size` rows for every column,
// which takes gigabytes for such a table.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionConfig;

/// The maximum product of a batch's row count and column count.
const MAX_BATCH_CELLS: usize = 1 << 22;

/// Lowers the batch size in `config` if the widest node of `plan` would exceed `MAX_BATCH_CELLS`.
pub fn limit_batch_size(config: &mut SessionConfig, plan: &LogicalPlan) -> Result<()> {
    let mut max_column_count = 1;
    plan.apply_with_subqueries(|plan| {
        max_column_count = plan.schema().fields().len().max(max_column_count);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let max_batch_size = MAX_BATCH_CELLS.div_ceil(max_column_count);
    if max_batch_size < config.batch_size() {
        *config = config.clone().with_batch_size(max_batch_size);
    }
    Ok(())
}
