//! Lets a reader accept named options, as in `read_csv('a.csv', header => true)`.

use datafusion::common::Result;
use datafusion::logical_expr::planner::{
    RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};

use super::Reader;

/// Rewrites the argument `name => value` of a reader as the two arguments `'name', value`.
// UPSTREAM(datafusion): table functions do not accept named arguments.
#[derive(Debug)]
pub struct NamedOptionPlanner(pub &'static [&'static Reader]);

impl RelationPlanner for NamedOptionPlanner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, args: Some(call), .. } = &mut relation
            && let called_name = name.to_string()
            && let Some(reader) =
                self.0.iter().find(|reader| reader.name.eq_ignore_ascii_case(&called_name))
        {
            *name = ast::Ident::new(reader.name).into();
            call.args = call.args.drain(..).flat_map(expand_named_argument).collect();
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

/// Converts a named `argument` to two positional ones, and returns any other argument unchanged.
fn expand_named_argument(argument: FunctionArg) -> Vec<FunctionArg> {
    match argument {
        FunctionArg::Named { name, arg, .. }
        | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg, .. } => {
            let name = ast::Expr::value(ast::Value::SingleQuotedString(name.value.to_lowercase()));
            vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(name)), FunctionArg::Unnamed(arg)]
        }
        unnamed => vec![unnamed],
    }
}
