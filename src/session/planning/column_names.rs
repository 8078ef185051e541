//! Resolves the column names in `USING`, `NATURAL JOIN` and the options of `*`.
//!
//! Each `SELECT` that has such a clause is rewritten to plain SQL before it is planned:
//!
//! ```sql
//! SELECT * EXCLUDE (x) FROM a FULL JOIN b USING (id)
//! SELECT coalesce(a."ID", b.id) AS "ID", b.y FROM a FULL JOIN b ON a."ID" = b.id
//! ```

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr, VisitorMut,
};

use super::from_clause::{FromColumns, has_named_join, normalize_identifier};
use super::relation_probe::{ProbeResult, get_select_id, probe_relations};
use super::visit_statement;
use super::wildcard::{expand_wildcards, has_wildcard_options};

/// Rewrites one `SELECT` at a time, in planning order, then plans `statement`.
// UPSTREAM(datafusion-sql): it compares these names exactly, ignores a `REPLACE` that matches no
// column, and takes the key of an outer `USING` join from one side, where it may be NULL.
pub async fn plan_statement(state: &SessionState, mut statement: Statement) -> Result<LogicalPlan> {
    while let Some(probe) = probe_relations(state, &statement, needs_rewrite).await? {
        let mut rewriter = SelectRewriter { probe: Some(probe) };
        if let ControlFlow::Break(error) = visit_statement(&mut statement, &mut rewriter) {
            return Err(error);
        }
    }
    state.statement_to_plan(statement).await
}

fn needs_rewrite(select: &Select) -> bool {
    !select.from.is_empty()
        && (select.from.iter().any(has_named_join)
            || select.projection.iter().any(has_wildcard_options))
}

/// Rewrites the `SELECT` that `probe` describes.
struct SelectRewriter {
    /// `None` after the rewrite.
    probe: Option<ProbeResult>,
}

impl SelectRewriter {
    fn visit_select(
        &mut self,
        select: &mut Select,
        order_by: Option<&mut OrderBy>,
    ) -> ControlFlow<DataFusionError> {
        let probe = self.probe.take_if(|probe| probe.select_id == get_select_id(select));
        match probe.map(|probe| rewrite_select(select, order_by, probe)) {
            Some(Err(error)) => ControlFlow::Break(error),
            _ => ControlFlow::Continue(()),
        }
    }
}

impl VisitorMut for SelectRewriter {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        match &mut *query.body {
            SetExpr::Select(select) => self.visit_select(select, query.order_by.as_mut()),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        self.visit_select(select, None)
    }
}

fn rewrite_select(
    select: &mut Select,
    order_by: Option<&mut OrderBy>,
    probe: ProbeResult,
) -> Result<()> {
    let mut from = std::mem::take(&mut select.from);
    let columns = FromColumns::rewrite_joins(&mut from, &probe.relations)?;
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(expr) = item
            && let Some(key) = columns.find_key(expr)
        {
            *item = key.to_select_item();
        }
    }
    columns.replace_keys(select);
    expand_wildcards(&mut select.projection, &columns, &probe.relations)?;
    select.from = from;
    let aliases = rename_conflicting_columns(&mut select.projection);
    if let Some(OrderBy { kind: OrderByKind::Expressions(sort_keys), .. }) = order_by {
        for sort_key in sort_keys {
            // In `ORDER BY`, an alias hides an input column.
            let is_alias = match &sort_key.expr {
                Expr::Identifier(name) => aliases.contains(&normalize_identifier(name)),
                _ => false,
            };
            if !is_alias {
                columns.replace_keys(&mut sort_key.expr);
            }
        }
    }
    Ok(())
}

/// Adds an alias such as `id_2` to each qualified column, such as `b.id`, whose name equals an
/// alias in `projection`, because DataFusion rejects that conflict. Returns all aliases of
/// `projection`.
fn rename_conflicting_columns(projection: &mut [SelectItem]) -> Vec<String> {
    let get_alias = |item: &SelectItem| match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(normalize_identifier(alias)),
        _ => None,
    };
    let mut aliases: Vec<_> = projection.iter().filter_map(get_alias).collect();
    for item in projection {
        if let SelectItem::UnnamedExpr(expr) = item
            && let Expr::CompoundIdentifier(parts) = &*expr
            && let Some(name) =
                parts.last().map(normalize_identifier).filter(|name| aliases.contains(name))
            && let Some(alias) = (2..)
                .map(|number| format!("{name}_{number}"))
                .find(|candidate| !aliases.contains(candidate))
        {
            aliases.push(alias.clone());
            let alias = Ident::with_quote('"', alias);
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
    }
    aliases
}
