//! Plans a SQL expression outside of a statement.

use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;

use super::depth::check_depth;
use super::letter_case::quote_missing_column;

/// Plans `sql` over `schema`, and retries after correcting the letter case of each unknown column.
pub fn plan_expression(mut state: SessionState, sql: &str, schema: &DFSchema) -> Result<Expr> {
    check_depth(sql)?;
    state.config_mut().options_mut().sql_parser.collect_spans = true;
    let mut sql = sql.to_owned();
    loop {
        match state.create_logical_expr(&sql, schema) {
            Ok(expr) => return Ok(expr),
            Err(error) => sql = quote_missing_column(&sql, &error).ok_or(error)?,
        }
    }
}
