//! Plans the calls of mining functions in a `FROM` clause, from the SQL syntax tree.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::common::{Column, DFSchema, DataFusionError, Result};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{
    FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, TableFactor,
    TableFunctionArgs,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::mining_node::MiningNode;
use crate::binding::{Argument, Function};
use crate::signature::{Parameter, ParameterKind};

/// Plans each call of one of `functions` as a [`MiningNode`].
// UPSTREAM(datafusion): table functions accept neither named arguments nor relations.
#[derive(Debug)]
pub struct MiningRelationPlanner {
    pub functions: &'static [&'static Function],
}

impl RelationPlanner for MiningRelationPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, alias, args: Some(args), .. } = &relation
            && let [part] = &name.0[..]
            && let Some(name) = part.as_ident().map(|name| context.normalize_ident(name.clone()))
            && let Some(function) = self.functions.iter().find(|function| function.name == name)
        {
            let plan = plan_call(function, &args.args, context)?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                plan,
                alias.clone(),
            ))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

fn plan_call(
    function: &'static Function,
    args: &[FunctionArg],
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let [FunctionArg::Unnamed(FunctionArgExpr::Expr(input)), options @ ..] = args else {
        let actual = args.first().map_or("but is missing".into(), |arg| format!("not {arg}"));
        return Err(function.plan_error(format!(
            "the first argument must be a table, a file name or a subquery, {actual}"
        )));
    };
    let input = plan_relation_argument(function, "the first argument", input, context)?;

    let config = Arc::new(context.context_provider().options().clone());
    let context = RefCell::new(context);
    let mut arguments = Vec::new();
    for option in options {
        let (name, value) = match option {
            FunctionArg::Named { name, arg, .. }
            | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg, .. } => (name, arg),
            _ => {
                return Err(function.plan_error(format!(
                    "options must be named, as in min_support => 0.01, but {option} has no name"
                )));
            }
        };
        let parameter = function.find_parameter(&name.value)?;
        let argument = match (value, parameter.kind) {
            (FunctionArgExpr::Expr(value), ParameterKind::Predicate | ParameterKind::Score) => {
                let plan_expr =
                    |schema: &DFSchema| context.borrow_mut().sql_to_expr(value.clone(), schema);
                Argument::Predicate(Box::new(plan_expr))
            }
            (FunctionArgExpr::Expr(value), _) => {
                plan_option(function, parameter, value, input.schema(), *context.borrow_mut())?
            }
            // An unquoted `*`.
            _ => Argument::Exprs(vec![lit("*")]),
        };
        arguments.push((parameter, argument));
    }

    let (call, inputs) = function.bind_call(input, arguments, &config)?;
    Ok(MiningNode { call, inputs }.into())
}

/// Plans the `value` of an option that is a relation, a constant, or refers to columns of `input`.
fn plan_option(
    function: &'static Function,
    parameter: &Parameter,
    value: &ast::Expr,
    input: &DFSchema,
    context: &mut dyn RelationPlannerContext,
) -> Result<Argument<'static>> {
    let values = match (parameter.kind, value) {
        (ParameterKind::Relation, _) => {
            return plan_relation_argument(function, parameter.name, value, context)
                .map(Argument::Relation);
        }
        // The elements are planned separately, because a list expression needs a common type.
        (ParameterKind::Columns | ParameterKind::AllColumns, ast::Expr::Array(list)) => {
            &list.elem[..]
        }
        _ => std::slice::from_ref(value),
    };
    let plan_expr = |value: &ast::Expr| match value {
        // The binder resolves the name, ignoring case.
        ast::Expr::Identifier(name) => {
            Ok(Expr::Column(Column::from_name(context.normalize_ident(name.clone()))))
        }
        _ => context.sql_to_expr(value.clone(), input).map_err(|error| match error.find_root() {
            // Preserve the `SchemaError` variant, so that callers can extract the missing column.
            DataFusionError::SchemaError(..) => {
                error.context(format!("{}: in {}", function.name, parameter.name))
            }
            _ => function.plan_error(format!("in {}: {}", parameter.name, error.message())),
        }),
    };
    values.iter().map(plan_expr).collect::<Result<_>>().map(Argument::Exprs)
}

/// Plans `value` as a table: a name, a file path, a subquery, a table function or `TABLE(...)`.
fn plan_relation_argument(
    function: &'static Function,
    argument_name: &str,
    value: &ast::Expr,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let to_derived_table =
        |subquery| TableFactor::Derived { lateral: false, subquery, alias: None, sample: None };
    // UPSTREAM(sqlparser): in an expression, `(VALUES (...))` is parsed as a function call, so its
    // text is parsed again as a query.
    if let ast::Expr::Tuple(_) | ast::Expr::Nested(_) = value
        && let text = value.to_string()
        && text.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("(values("))
    {
        let query = Parser::new(&GenericDialect).try_with_sql(&text)?.parse_query()?;
        return context.plan(to_derived_table(query));
    }
    let name = match value {
        ast::Expr::Nested(inner) => {
            return plan_relation_argument(function, argument_name, inner, context);
        }
        ast::Expr::Subquery(query) => {
            let Some((table, condition)) = as_filtered_table(query) else {
                return context.plan(to_derived_table(query.clone()));
            };
            let input = context.plan(table.clone())?;
            let condition = context.sql_to_expr(condition.clone(), input.schema())?;
            return LogicalPlanBuilder::from(input).filter(condition)?.build();
        }
        ast::Expr::Function(call) => {
            let is_table = call.name.to_string().eq_ignore_ascii_case("table");
            let args = match &call.args {
                FunctionArguments::Subquery(query) if is_table => {
                    return context.plan(to_derived_table(query.clone()));
                }
                FunctionArguments::List(list) => list.args.clone(),
                _ => Vec::new(),
            };
            return match &args[..] {
                [FunctionArg::Unnamed(FunctionArgExpr::Expr(inner))] if is_table => {
                    plan_relation_argument(function, argument_name, inner, context)
                }
                _ => context.plan(create_table_factor(
                    call.name.clone(),
                    Some(TableFunctionArgs { args, settings: None }),
                )),
            };
        }
        ast::Expr::Identifier(name) => Some(vec![name.clone()]),
        ast::Expr::CompoundIdentifier(parts) => Some(parts.clone()),
        ast::Expr::Value(text) => {
            text.clone().into_string().map(|path| vec![Ident::with_quote('\'', path)])
        }
        _ => None,
    };
    let Some(name) = name.map(ObjectName::from) else {
        return Err(function.plan_error(format!(
            "{argument_name} must be a table, a file name or a subquery, not {value}"
        )));
    };

    // `plan` finds CTEs, and tables that DataFusion has fetched because a `FROM` clause also names
    // them. `TableLookup` finds all other tables.
    context.plan(create_table_factor(name.clone(), None)).or_else(|_| {
        let reference = context.object_name_to_table_reference(name)?;
        let parts = reference.to_vec().into_iter().map(lit).collect();
        let source = context.context_provider().get_table_function_source(function.name, parts)?;
        LogicalPlanBuilder::scan(reference, source, None)?.build()
    })
}

/// Returns the table and the condition if `query` is exactly `SELECT * FROM table WHERE condition`,
/// the usual form of a training/test split of a wide table.
// UPSTREAM(datafusion): planning `SELECT *` takes time quadratic in the number of columns.
fn as_filtered_table(query: &ast::Query) -> Option<(&TableFactor, &ast::Expr)> {
    let select = query.body.as_select()?;
    let table = &select.from.first()?.relation;
    let condition = select.selection.as_ref()?;
    let has_nothing_else = query.to_string() == format!("SELECT * FROM {table} WHERE {condition}");
    has_nothing_else.then_some((table, condition))
}

fn create_table_factor(name: ObjectName, args: Option<TableFunctionArgs>) -> TableFactor {
    TableFactor::Table {
        name,
        args,
        alias: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_filtered_table(sql: &str) -> bool {
        let query = Parser::new(&GenericDialect).try_with_sql(sql).unwrap().parse_query().unwrap();
        as_filtered_table(&query).is_some()
    }

    #[test]
    fn wildcard_expansion_is_skipped_only_for_a_filtered_table() {
        assert!(is_filtered_table("select * from orders where id % 2 = 0"));
        for sql in [
            "SELECT id FROM orders WHERE id = 1",
            "SELECT DISTINCT * FROM orders WHERE id = 1",
            "SELECT * FROM orders WHERE id = 1 LIMIT 5",
            "SELECT * FROM orders, products WHERE id = 1",
            "SELECT * FROM orders JOIN products USING (item) WHERE id = 1",
        ] {
            assert!(!is_filtered_table(sql), "expected no filtered-table match for: {sql}");
        }
    }
}
