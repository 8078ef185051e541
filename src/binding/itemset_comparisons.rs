//! Rejects the comparison of an itemset with a constant that no itemset can equal.
//!
//! An itemset is a list of distinct items in ascending order, so `items = ['tea', 'rye']` is false
//! for every row, and `items <> ['tea', 'rye']` is true. Sorting the constant instead would give
//! `=` another meaning on a call than on a table that stores the call's rows.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::kernels::partition::partition;
use datafusion::arrow::compute::sort;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result, plan_err};
use datafusion::logical_expr::expr::{BinaryExpr, Cast, InList};
use datafusion::logical_expr::{Expr, Operator};

use crate::common::expression::simplify_expr;
use crate::encoding::{cast_strict, format_literal, get_element_type, to_list_array};
use crate::signature::{ColumnRole, OutputColumn};

/// Calls [`check_comparisons`] for a condition on the output `columns` of a call.
pub fn check_result_comparisons(
    condition: &Expr,
    columns: &[OutputColumn],
    config: &ConfigOptions,
) -> Result<()> {
    check_comparisons(condition, &|column| find_column(columns, column), config).map(drop)
}

pub fn find_column<'a>(columns: &'a [OutputColumn], column: &Column) -> Option<&'a OutputColumn> {
    columns.iter().find(|output| *output.field.name() == column.name)
}

/// Returns the column that `expr` refers to, ignoring aliases and casts between list types.
pub fn as_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Alias(alias) => as_column(&alias.expr),
        // A cast keeps the order of a list's elements.
        Expr::Cast(Cast { expr, field }) => {
            get_element_type(field.data_type()).and(as_column(expr))
        }
        _ => expr.try_as_col(),
    }
}

/// Checks each equality test and `IN` list in `expr`. `find_source` maps a column of `expr` to the
/// mining output column from which it originates, if any.
pub fn check_comparisons<'a>(
    expr: &Expr,
    find_source: &dyn Fn(&Column) -> Option<&'a OutputColumn>,
    config: &ConfigOptions,
) -> Result<TreeNodeRecursion> {
    use Operator::{Eq, IsDistinctFrom, IsNotDistinctFrom, NotEq};
    let check_operands = |operand: &Expr, others: &[Expr]| -> Result<()> {
        let Some(column) = as_column(operand) else { return Ok(()) };
        let Some(source) = find_source(column) else { return Ok(()) };
        let config = Arc::new(config.clone());
        for other in others.iter().filter(|other| !other.any_column_refs()) {
            let constant = simplify_expr(other.clone(), &DFSchema::empty(), &config);
            if let Ok(Expr::Literal(value, _)) = constant {
                check_constant(&column.name, source, &value.to_array()?)?;
            }
        }
        Ok(())
    };
    expr.apply(|expr| {
        match expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom,
                right,
            }) => {
                check_operands(left, std::slice::from_ref(right))?;
                check_operands(right, std::slice::from_ref(left))?;
            }
            Expr::InList(InList { expr, list, .. }) => check_operands(expr, list)?,
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })
}

/// Returns an error if no value of `source` can equal `constant`, which has one row. `name` is the
/// name of `source` in the query.
fn check_constant(name: &str, source: &OutputColumn, constant: &ArrayRef) -> Result<()> {
    let subject = match source.role {
        _ if constant.logical_null_count() > 0 => return Ok(()),
        ColumnRole::Set(_) if !constant.data_type().is_nested() => {
            let item = format_literal(constant, 0);
            return plan_err!(
                "{name} is a list, and {item} is one item; compare it with [{item}], or write \
                 array_has({name}, {item}) for the lists that contain the item"
            );
        }
        ColumnRole::Set(_) => name.to_owned(),
        ColumnRole::Events | ColumnRole::Nested(_) => format!("each event of {name}"),
        _ => return Ok(()),
    };

    // Items are ordered by the column's type, so the check is skipped if `constant` cannot be cast
    // to that type losslessly.
    let Ok(converted) = cast_strict(constant, source.field.data_type()) else { return Ok(()) };
    if cast_strict(&converted, constant.data_type()).ok().as_ref() != Some(constant) {
        return Ok(());
    }
    let elements = to_list_array(&converted)?.value(0);
    let actual = format_list(&elements, false)?;
    let expected = format_list(&elements, true)?;
    if actual == expected {
        return Ok(());
    }
    plan_err!(
        "{subject} has distinct items in ascending order, so {name} never equals {actual}; \
         write {expected}"
    )
}

/// Formats a list as SQL. With `is_normalized`, each innermost list is sorted and deduplicated.
fn format_list(elements: &ArrayRef, is_normalized: bool) -> Result<String> {
    let texts: Vec<String> = if get_element_type(elements.data_type()).is_some() {
        let lists = to_list_array(elements)?;
        let format_inner = |index| format_list(&lists.value(index), is_normalized);
        (0..lists.len()).map(format_inner).collect::<Result<_>>()?
    } else if is_normalized {
        let sorted = sort(elements, None)?;
        let runs = partition(std::slice::from_ref(&sorted))?.ranges();
        runs.iter().map(|run| format_literal(&sorted, run.start)).collect()
    } else {
        (0..elements.len()).map(|index| format_literal(elements, index)).collect()
    };
    Ok(format!("[{}]", texts.join(", ")))
}
