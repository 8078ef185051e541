//! Suggests similar functions for a call that has named options and an unknown name. DataFusion
//! would report only that the first named option is unsupported.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::planner::{
    RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::sqlparser::ast::{FunctionArg, TableFactor};

use crate::functions::FUNCTIONS;
use crate::io::READERS;
use crate::session::sql_text::sort_by_similarity;

const SUGGESTION_COUNT: usize = 3;

/// Rejects every call with named options, so it must run after all other relation planners.
/// DataFusion runs relation planners in reverse order of registration.
#[derive(Debug)]
pub struct UnknownFunctionPlanner;

impl RelationPlanner for UnknownFunctionPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let TableFactor::Table { name, args: Some(call), .. } = &relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        if call.args.iter().all(|argument| matches!(argument, FunctionArg::Unnamed(_))) {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let function_names = FUNCTIONS.iter().map(|function| function.name);
        let known_names = function_names.chain(READERS.iter().map(|reader| reader.name));
        let suggestions =
            sort_by_similarity(&name.to_string(), known_names)[..SUGGESTION_COUNT].join(", ");
        plan_err!(
            "{name} is not a function that takes named options; the most similar names are \
             {suggestions}"
        )
    }
}
