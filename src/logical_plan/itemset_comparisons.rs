//! The analyzer rule that finds the itemset columns of a plan, and rejects their comparison with a
//! constant that no itemset can equal. See [`check_comparisons`].

use std::mem::discriminant;

use datafusion::common::config::ConfigOptions;
use datafusion::common::{Column, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;

use super::mining_node::MiningNode;
use crate::binding::{as_column, check_comparisons, check_result_comparisons, find_column};
use crate::encoding::get_element_type;
use crate::signature::OutputColumn;

/// An analyzer rule that must run before type coercion, whose error for `items = 'tea'` would not
/// suggest a correction.
#[derive(Debug)]
pub struct CheckItemsetComparisons;

impl AnalyzerRule for CheckItemsetComparisons {
    fn name(&self) -> &str {
        "mining_check_comparisons"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        plan.apply_with_subqueries(|plan| {
            // `PREPARE` pushes filters without running the analyzer.
            if let Some(MiningNode { call: query, .. }) = MiningNode::from_plan(plan) {
                for filter in &query.pushed.filters {
                    check_result_comparisons(filter, &query.bound_call.columns, config)?;
                }
            }
            let find_source = |column: &Column| trace_input_column(plan, column);
            plan.apply_expressions(|expr| check_comparisons(expr, &find_source, config))
        })?;
        Ok(plan)
    }
}

fn trace_input_column<'a>(plan: &'a LogicalPlan, column: &Column) -> Option<&'a OutputColumn> {
    plan.inputs().into_iter().find_map(|input| trace_column(input, column))
}

/// Returns the output column of a call that `plan` passes through unchanged as `column`, if there
/// is one.
fn trace_column<'a>(plan: &'a LogicalPlan, column: &Column) -> Option<&'a OutputColumn> {
    let index = plan.schema().maybe_index_of_column(column)?;
    let data_type = plan.schema().field(index).data_type();
    get_element_type(data_type)?;
    if let Some(node) = MiningNode::from_plan(plan) {
        return find_column(&node.call.bound_call.columns, column);
    }
    let trace_by_index =
        |input: &'a LogicalPlan| trace_column(input, &input.schema().qualified_field(index).into());
    match plan {
        LogicalPlan::Projection(projection) => {
            trace_column(&projection.input, as_column(&projection.expr[index])?)
        }
        LogicalPlan::SubqueryAlias(alias) => trace_by_index(&alias.input),
        LogicalPlan::Union(union) => {
            let sources = union.inputs.iter().map(|input| trace_by_index(input));
            let get_kind =
                |source: Option<&OutputColumn>| source.map(|column| discriminant(&column.role));
            sources.reduce(|first, other| first.filter(|_| get_kind(first) == get_kind(other)))?
        }
        LogicalPlan::Aggregate(_)
        | LogicalPlan::Distinct(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Unnest(_)
        | LogicalPlan::Window(_) => {
            trace_input_column(plan, column).filter(|source| source.field.data_type() == data_type)
        }
        _ => None,
    }
}
