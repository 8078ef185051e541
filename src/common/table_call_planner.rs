//! Assigns a distinct table name to each call of a DataFusion table function.
//!
//! UPSTREAM(datafusion): every such scan is named `function()`, and scans are compared by name. Two
//! subqueries that differ only in an argument are therefore merged, and return the same rows. This
//! planner uses the text of the whole call as the name.

use datafusion::common::{DFSchema, Result, TableReference};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{Expr as SqlExpr, FunctionArg, FunctionArgExpr, TableFactor};

/// Plans the calls of the table functions that are named in the wrapped list.
#[derive(Debug)]
pub struct TableCallPlanner(pub Vec<&'static str>);

impl TableCallPlanner {
    /// Returns the registered name that equals `called_name` in any letter case.
    fn find_function_name(&self, called_name: &str) -> Option<&'static str> {
        self.0.iter().copied().find(|name| name.eq_ignore_ascii_case(called_name))
    }
}

impl RelationPlanner for TableCallPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, alias, args: Some(call), .. } = &relation
            && let Some(function_name) = self.find_function_name(&name.to_string())
            && let Some(arguments) = collect_positional_arguments(&call.args)
        {
            let scan = plan_scan(function_name, arguments, context)?;
            let planned_relation = PlannedRelation::new(scan, alias.clone());
            return Ok(RelationPlanning::Planned(Box::new(planned_relation)));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

/// Returns the expressions of `arguments`, or `None` if any argument is named or a wildcard.
fn collect_positional_arguments(arguments: &[FunctionArg]) -> Option<Vec<SqlExpr>> {
    let get_expr = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr.clone()),
        _ => None,
    };
    arguments.iter().map(get_expr).collect()
}

/// Plans a scan of the table function, whose table name is the text of the call.
fn plan_scan(
    function_name: &str,
    arguments: Vec<SqlExpr>,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let argument_texts: Vec<_> = arguments.iter().map(ToString::to_string).collect();
    let table_name =
        TableReference::bare(format!("{function_name}({})", argument_texts.join(", ")));

    let exprs = arguments.into_iter().map(|expr| context.sql_to_expr(expr, &DFSchema::empty()));
    let exprs = exprs.collect::<Result<_>>()?;
    let source = context.context_provider().get_table_function_source(function_name, exprs)?;
    LogicalPlanBuilder::scan(table_name, source, None)?.build()
}
