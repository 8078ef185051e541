//! Rejects syntax that would otherwise have no effect.
// UPSTREAM(datafusion-sql): the planner accepts these clauses and statements, and ignores them.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    GroupByExpr, ObjectType, Query, Select, SetExpr, Statement, TableFactor, VisitorMut,
};

/// A visitor that breaks with an error message at the first unsupported construct.
#[derive(Default)]
pub struct UnsupportedSyntaxCheck {
    is_in_prepare: bool,
}

fn reject_if(is_present: bool, syntax: &str, advice: &str) -> ControlFlow<String> {
    if is_present {
        return ControlFlow::Break(format!("{syntax} is not supported; {advice}"));
    }
    ControlFlow::Continue(())
}

impl VisitorMut for UnsupportedSyntaxCheck {
    type Break = String;

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> ControlFlow<String> {
        match statement {
            Statement::StartTransaction { .. }
            | Statement::Commit { .. }
            | Statement::Rollback { .. } => {
                reject_if(true, "a transaction", "each statement takes effect when it succeeds")
            }
            Statement::CreateIndex(_) => reject_if(true, "CREATE INDEX", "remove the statement"),
            Statement::Drop { object_type: ObjectType::Table, names, .. } => {
                let mut parts = names.iter().flat_map(|name| &name.0);
                let is_path = parts.any(|part| {
                    part.as_ident().is_some_and(|name| {
                        name.quote_style == Some('\'') && name.value.contains(['.', '/'])
                    })
                });
                reject_if(is_path, "DROP TABLE of a path", "DROP TABLE does not delete files")
            }
            Statement::Prepare { .. } => {
                self.is_in_prepare = true;
                ControlFlow::Continue(())
            }
            // A prepared `EXECUTE` could refer to itself, and would recurse forever.
            Statement::Execute { .. } => {
                reject_if(self.is_in_prepare, "PREPARE of EXECUTE", "prepare the statement itself")
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<String> {
        reject_if(query.settings.is_some(), "SETTINGS", "use a SET statement")?;
        let has_format = query.format_clause.is_some() || query.for_clause.is_some();
        reject_if(has_format, "an output format in a query", "use --format, .mode or COPY")?;
        let mut operands = vec![&*query.body];
        while let Some(SetExpr::SetOperation { left, right, .. }) = operands.pop() {
            for operand in [right, left] {
                match &**operand {
                    SetExpr::Select(select) => reject_if(
                        select.into.is_some(),
                        "SELECT INTO in a set operation",
                        "use CREATE TABLE name AS query",
                    )?,
                    SetExpr::SetOperation { .. } => operands.push(operand),
                    _ => {}
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<String> {
        reject_if(select.prewhere.is_some(), "PREWHERE", "use WHERE")?;
        reject_if(!select.connect_by.is_empty(), "CONNECT BY", "use WITH RECURSIVE")?;
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) =
            &select.group_by;
        reject_if(
            !modifiers.is_empty(),
            "a modifier after the GROUP BY list",
            "write GROUP BY ROLLUP (a, b), CUBE (a, b) or GROUPING SETS (...)",
        )
    }

    fn pre_visit_table_factor(&mut self, relation: &mut TableFactor) -> ControlFlow<String> {
        if let TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } = relation {
            reject_if(
                sample.is_some(),
                "TABLESAMPLE",
                "filter the rows, as in WHERE random() < 0.1",
            )?;
        }
        if let TableFactor::Table { with_ordinality, partitions, version, .. } = relation {
            reject_if(*with_ordinality, "WITH ORDINALITY", "use row_number() OVER ()")?;
            reject_if(!partitions.is_empty(), "PARTITION after a table", "use WHERE")?;
            reject_if(version.is_some(), "a table version", "tables are not versioned")?;
        }
        ControlFlow::Continue(())
    }
}
