//! Gives the columns of a result distinct names.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

/// Renames the second column called `id` to `id_2`, and so on. A join can return columns that
/// differ only in their qualifier, and JSON objects, files and tables do not store qualifiers.
pub(super) fn deduplicate_column_names(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fields = plan.schema().fields();
    let mut used_names: HashSet<_> = fields.iter().map(|field| field.name().clone()).collect();
    if used_names.len() == fields.len() {
        return Ok(plan);
    }
    let mut seen_names = HashSet::new();
    let rename_column = |column: Column| {
        let is_first_occurrence = seen_names.insert(column.name.clone());
        let name = if is_first_occurrence {
            column.name.clone()
        } else {
            let mut numbered_names = (2..).map(|number| format!("{}_{number}", column.name));
            numbered_names.find(|name| used_names.insert(name.clone())).unwrap_or_default()
        };
        Expr::Column(column).alias(name)
    };
    let columns = plan.schema().columns().into_iter().map(rename_column).collect();
    Projection::try_new(columns, Arc::new(plan)).map(LogicalPlan::Projection)
}
