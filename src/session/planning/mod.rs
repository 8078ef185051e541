//! Converts SQL text to a logical plan. Nothing here changes a table or a file.
//!
//! | Step | Input | Module |
//! |---|---|---|
//! | Reject a statement that could overflow the stack | tokens | `depth` |
//! | Add `SELECT *` to a query that starts with `FROM` | tokens | `from_first` |
//! | Reject syntax that DataFusion would ignore | syntax tree | `unsupported` |
//! | Infer the format of `COPY` | syntax tree | `copy_format` |
//! | Expand `USING`, `NATURAL` and the options of `*` | syntax tree | `column_names` |
//! | Quote column names in another letter case, and plan again | error or plan | `letter_case` |

mod column_names;
mod copy_format;
mod depth;
mod expression;
mod from_clause;
mod from_first;
mod letter_case;
mod relation_probe;
mod statement_tables;
mod unknown_function;
mod unsupported;
mod wildcard;

use std::ops::ControlFlow;
use std::path::Path;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{VisitMut, VisitorMut};

pub(super) use expression::plan_expression;
pub use statement_tables::StatementTables;
pub(super) use unknown_function::UnknownFunctionPlanner;
use unsupported::UnsupportedSyntaxCheck;

/// A plan, and the rewritten text from which it was created.
struct PlannedSql {
    sql: String,
    plan: LogicalPlan,
}

pub(super) async fn plan_sql(
    mut state: SessionState,
    sql: &str,
    tables: StatementTables,
) -> Result<LogicalPlan> {
    depth::check_depth(sql)?;
    statement_tables::add_tables(&mut state, tables)?;
    let sql = from_first::insert_missing_selects(sql);
    let planned_sql = match create_plan(&state, &sql).await {
        Ok(plan) => PlannedSql { sql, plan },
        Err(error) if matches!(error.find_root(), DataFusionError::SchemaError(..)) => {
            // With spans, the error for an unknown column has its position in the text.
            state.config_mut().options_mut().sql_parser.collect_spans = true;
            letter_case::plan_case_insensitively(&state, sql).await?
        }
        Err(error) => return Err(add_missing_table_hint(error)),
    };
    letter_case::prefer_inner_columns(&state, planned_sql).await
}

/// Parses `sql`, applies the steps that work on the syntax tree, and plans the result.
async fn create_plan(state: &SessionState, sql: &str) -> Result<LogicalPlan> {
    let mut statement = state.sql_to_statement(sql, &state.config_options().sql_parser.dialect)?;
    let mut check = UnsupportedSyntaxCheck::default();
    if let ControlFlow::Break(message) = visit_statement(&mut statement, &mut check) {
        return Err(DataFusionError::NotImplemented(message));
    }

    let mut inner_statement = &mut statement;
    while let Statement::Explain(explain) = inner_statement {
        inner_statement = &mut explain.statement;
    }
    if let Statement::CopyTo(copy) = inner_statement {
        copy_format::infer_format(copy, state)?;
    }
    column_names::plan_statement(state, statement).await
}

/// Visits the parts of `statement` that can contain a query.
fn visit_statement<V: VisitorMut>(
    statement: &mut Statement,
    visitor: &mut V,
) -> ControlFlow<V::Break> {
    match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => visit_statement(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(visitor),
            CopyToSource::Relation(_) => ControlFlow::Continue(()),
        },
        Statement::CreateExternalTable(_) | Statement::Reset(_) => ControlFlow::Continue(()),
    }
}

/// Adds the syntax for paths to a "table not found" error, because a bare word is never a path.
fn add_missing_table_hint(error: DataFusionError) -> DataFusionError {
    let message = error.find_root().message();
    let missing_table = message
        .strip_prefix("table 'datafusion.public.")
        .and_then(|suffix| suffix.strip_suffix("' not found"));
    DataFusionError::Plan(match missing_table {
        Some(name) if Path::new(name).exists() => {
            format!("there is no table {name}; for the file or directory, write './{name}'")
        }
        Some(name) => format!(
            "there is no table {name}; SHOW TABLES lists the tables, and a path requires single \
             quotes"
        ),
        None => return error,
    })
}
