//! The description of a call that execution needs, as plain data.

use datafusion::common::{DFSchemaRef, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion_mining_algorithms::search::TopKSpec;

use super::{PartitionedPlanSpec, Thresholds};
use crate::signature::{
    Capabilities, NumberType, OptionKey, OutputColumn, Parameter, scalar_to_f64,
};

/// The columns, option values and pushed operators of an optimized call.
#[derive(Debug)]
pub struct ExecutionSpec {
    /// All columns that the call can return, starting with the group columns.
    pub columns: Vec<OutputColumn>,
    /// The columns that the query selects.
    pub schema: DFSchemaRef,
    pub numeric_options: NumericOptions,
    pub thresholds: Thresholds,
    /// The option of each relation that the call receives, in the order of its inputs.
    pub relation_options: Vec<&'static str>,
    /// The names of the specified options that can remove patterns that reach the thresholds.
    pub condition_options: Vec<&'static str>,
    pub pushed: PushedOperators,
    pub capabilities: Capabilities,
    /// The properties of the partitioned plan, or `None` if a cluster cannot run the call in
    /// stages.
    pub partitioned_plan: Option<PartitionedPlanSpec>,
}

/// The operators that the optimizer has pushed into a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd)]
pub struct PushedOperators {
    /// The predicates that every returned row satisfies. They refer to the call's output columns,
    /// so they are not among the `expressions` of its plan node, which DataFusion resolves against
    /// the input.
    pub filters: Vec<Expr>,
    /// The pushed `ORDER BY ... LIMIT k` or `QUALIFY`. The call may omit rows that are not among
    /// the best k. The sort stays in the plan.
    pub top_k: Option<TopKSpec>,
    /// The reason why a sort or a ranking window is not a top-k, for the error message if nothing
    /// else bounds the search.
    pub ranking_rejection: Option<String>,
    /// The number of rows that a limit above the call reads.
    pub limit: Option<usize>,
}

/// The values of the numeric options that a call specifies.
#[derive(Debug)]
pub struct NumericOptions(Vec<NumericOption>);

#[derive(Debug)]
struct NumericOption {
    name: &'static str,
    literal: ScalarValue,
    number: Option<f64>,
}

impl NumericOptions {
    /// Returns the value of `option`, or its default if the call does not specify it.
    pub fn get<T: NumberType>(&self, option: &OptionKey<T>) -> T::Value {
        option.value_type.resolve(self.find_option(option).and_then(|found| found.number))
    }

    /// Returns the value of `option` as it was written, without the rounding of a float.
    pub fn get_literal(&self, option: &Parameter) -> Option<&ScalarValue> {
        self.find_option(option).map(|found| &found.literal)
    }

    fn find_option(&self, option: &Parameter) -> Option<&NumericOption> {
        self.0.iter().find(|found| found.name == option.name)
    }
}

impl<'a> FromIterator<(&'static Parameter, &'a ScalarValue)> for NumericOptions {
    fn from_iter<I: IntoIterator<Item = (&'static Parameter, &'a ScalarValue)>>(values: I) -> Self {
        let options = values.into_iter().map(|(parameter, literal)| NumericOption {
            name: parameter.name,
            literal: literal.clone(),
            number: scalar_to_f64(literal),
        });
        Self(options.collect())
    }
}
