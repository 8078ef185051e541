//! Lets an unquoted name match a column in any letter case.
//!
//! Exported files have headers such as `OrderID`, which DataFusion matches only in double quotes.
//! When planning fails on an unknown column, the identifier at the error's position is replaced
//! with the quoted name of the column, and the statement is planned again:
//!
//! ```sql
//! SELECT orderid FROM 'orders.csv'
//! SELECT "OrderID" FROM 'orders.csv'
//! ```

use std::collections::BTreeSet;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Location, Result, SchemaError};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery};

use super::{PlannedSql, create_plan};
use crate::session::sql_text::{Token, TokenKind, quote_identifier, tokenize_sql};

/// Plans `sql`, and retries after correcting the letter case of each unknown column. The loop
/// terminates because each iteration quotes one more identifier.
pub(super) async fn plan_case_insensitively(
    state: &SessionState,
    mut sql: String,
) -> Result<PlannedSql> {
    loop {
        let error = match create_plan(state, &sql).await {
            Ok(plan) => return Ok(PlannedSql { sql, plan }),
            Err(error) => error,
        };
        let corrected_sql = error.iter().find_map(|error| quote_missing_column(&sql, error));
        sql = corrected_sql.ok_or(error)?;
    }
}

/// Returns `sql` with the unknown column of `error` corrected. Returns `None` for any other error,
/// or if the column's name or its position in `sql` is ambiguous.
pub(super) fn quote_missing_column(sql: &str, error: &DataFusionError) -> Option<String> {
    let span = error.diagnostic().and_then(|diagnostic| diagnostic.span);
    let DataFusionError::SchemaError(error, _) = error.find_root() else { return None };
    let SchemaError::FieldNotFound { field, valid_fields } = error.as_ref() else { return None };

    let matches_field = |name: &str| name.to_lowercase() == field.name.to_lowercase();
    let mut matching_names = (valid_fields.iter())
        .filter(|column| field.relation.is_none() || column.relation == field.relation)
        .map(|column| &column.name)
        .filter(|name| matches_field(name));
    let column_name =
        matching_names.next().filter(|first| matching_names.all(|other| other == *first))?;

    let is_missing_column = |token: &Token| {
        let is_option_name = sql[token.end()..].trim_start().starts_with("=>");
        token.kind == TokenKind::Word && matches_field(token.text) && !is_option_name
    };
    let token = match span.or(field.spans().first()) {
        Some(span) => {
            let start = compute_byte_offset(sql, span.start)?;
            // In `table.name`, the name is the third token.
            let mut tokens = tokenize_sql(sql).filter(|token| token.start >= start).take(3);
            tokens.find(is_missing_column)?
        }
        None => {
            let mut tokens = tokenize_sql(sql).filter(is_missing_column);
            tokens.next().filter(|_| tokens.next().is_none())?
        }
    };
    Some(replace_with_quoted_name(sql, &token, column_name))
}

fn replace_with_quoted_name(sql: &str, token: &Token, name: &str) -> String {
    format!("{}{}{}", &sql[..token.start], quote_identifier(name), &sql[token.end()..])
}

/// Converts `location`, whose line and column are 1-based, to a byte offset in `sql`.
fn compute_byte_offset(sql: &str, location: Location) -> Option<usize> {
    let preceding_lines = sql.split_inclusive('\n').take(location.line.checked_sub(1)? as usize);
    let line_offset: usize = preceding_lines.map(str::len).sum();
    let character_index = location.column.checked_sub(1)? as usize;
    let (offset_in_line, _) = sql[line_offset..].char_indices().nth(character_index)?;
    Some(line_offset + offset_in_line)
}

/// Makes a name in a subquery refer to the subquery's own column.
///
/// If a subquery has the column `ID` and the outer query has `id`, DataFusion resolves the unquoted
/// name to the outer column without an error. So each occurrence of the name is replaced with
/// `"ID"`, and the replacement is kept if the statement can still be planned.
pub(super) async fn prefer_inner_columns(
    state: &SessionState,
    mut planned_sql: PlannedSql,
) -> Result<LogicalPlan> {
    for column_name in find_shadowed_columns(&planned_sql.plan)? {
        let original_sql = planned_sql.sql.clone();
        // In reverse order, so that a replacement does not move the remaining tokens.
        for token in find_unqualified_references(&original_sql, &column_name).iter().rev() {
            let sql = replace_with_quoted_name(&planned_sql.sql, token, &column_name);
            if let Ok(plan) = create_plan(state, &sql).await {
                planned_sql = PlannedSql { sql, plan };
            }
        }
    }
    Ok(planned_sql.plan)
}

/// Returns the tokens that equal `name` in any letter case, except in qualified names, aliases and
/// function calls.
fn find_unqualified_references<'a>(sql: &'a str, name: &str) -> Vec<Token<'a>> {
    let tokens: Vec<_> =
        tokenize_sql(sql).filter(|token| !token.is_whitespace_or_comment()).collect();
    let lowercase_name = name.to_lowercase();
    let references = tokens.array_windows().filter_map(|[previous, token, next]| {
        let is_reference = token.text.to_lowercase() == lowercase_name
            && !previous.is_any_of(&[".", "as"])
            && !next.is_any_of(&[".", "("]);
        is_reference.then_some(*token)
    });
    references.collect()
}

/// Returns the columns within subqueries whose lowercase name is an outer reference of the
/// subquery.
fn find_shadowed_columns(plan: &LogicalPlan) -> Result<BTreeSet<String>> {
    let mut shadowed_columns = BTreeSet::new();
    plan.apply_with_subqueries(|plan| {
        let LogicalPlan::Subquery(Subquery { subquery, outer_ref_columns, .. }) = plan else {
            return Ok(TreeNodeRecursion::Continue);
        };
        let is_shadowed = |name: &str| {
            let lowercase_name = name.to_lowercase();
            let is_match = |expr: &Expr| match expr {
                Expr::OuterReferenceColumn(_, column) => column.name == lowercase_name,
                _ => false,
            };
            lowercase_name != name && outer_ref_columns.iter().any(is_match)
        };
        subquery.apply(|inner_plan| {
            let names = inner_plan.schema().fields().iter().map(|field| field.name());
            shadowed_columns.extend(names.filter(|name| is_shadowed(name)).cloned());
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(shadowed_columns)
}
