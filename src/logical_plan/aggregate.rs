//! The aggregate form of a function.
//!
//! During physical planning, `closed_itemsets(items, 0.1)` is replaced by `array_agg(items)` below
//! a `MineGroupsExec`. DataFusion collects the rows of each group, with its usual partial
//! aggregation, memory accounting and spilling, and the operator runs the ordinary search on a
//! batch of groups.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, Aggregate, AggregateUDF, AggregateUDFImpl, DocSection, Documentation,
    EmptyRelation, Expr, ExprSchemable, LogicalPlan, Signature, Volatility, col, placeholder,
};

use crate::binding::{Argument, Function, MiningCall};
use crate::encoding::{build_list_type, get_element_type};
use crate::signature::build_schema;
use crate::signature::options::GROUP_BY;

/// The columns of the table in which the rows of all groups are mined: the index of the group, and
/// the first argument of the aggregate.
const GROUP_COLUMN: &str = "mining_group";
pub const ARGUMENT_COLUMN: &str = "argument";

/// Returns the aggregate of `function`, or `None` if it has no aggregate form.
pub fn create_aggregate_udf(function: &'static Function) -> Option<AggregateUDF> {
    let syntax = format!("{}({})", function.name, function.aggregate.join(", "));
    let section = DocSection { include: true, label: "Pattern mining", description: None };
    let documentation = Documentation::builder(section, function.summary, syntax).build();
    let signature = Signature::variadic_any(Volatility::Immutable);
    let aggregate =
        MiningAggregate { function: FunctionByName(function), signature, documentation };
    (!function.aggregate.is_empty()).then(|| aggregate.into())
}

/// Implements equality and hashing by name, as an `AggregateUDFImpl` requires.
#[derive(Debug, Clone, Copy)]
struct FunctionByName(&'static Function);

impl PartialEq for FunctionByName {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl Eq for FunctionByName {}

impl Hash for FunctionByName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name.hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct MiningAggregate {
    function: FunctionByName,
    signature: Signature,
    documentation: Documentation,
}

impl MiningAggregate {
    /// Binds the equivalent call of the table function, for a first argument of type `row_type`.
    fn bind_call(
        &self,
        row_type: &DataType,
        numeric_arguments: &[Expr],
        config: &Arc<ConfigOptions>,
    ) -> Result<MiningCall> {
        let FunctionByName(function) = self.function;
        let [input, options @ ..] = function.aggregate else {
            return Err(function.plan_error("this function has no aggregate form"));
        };
        if numeric_arguments.is_empty() || numeric_arguments.len() > options.len() {
            let syntax = function.aggregate.join(", ");
            return Err(function.plan_error(format!(
                "the aggregate must be called as {}({syntax}), but the argument count is {}",
                function.name,
                numeric_arguments.len() + 1
            )));
        }

        let schema = Arc::new(DFSchema::try_from(build_input_schema(row_type))?);
        let table = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
        let values = [col(GROUP_COLUMN), col(ARGUMENT_COLUMN)]
            .into_iter()
            .chain(numeric_arguments.iter().cloned());
        let names = [GROUP_BY.name, input].into_iter().chain(options.iter().copied());
        let to_argument =
            |(name, value)| Ok((function.find_parameter(name)?, Argument::Exprs(vec![value])));
        let arguments = names.zip(values).map(to_argument).collect::<Result<_>>()?;
        let call = function.bind_call(table, arguments, config).map(|(call, _inputs)| call);

        // An error about the input format would suggest options that only the table function has.
        call.map_err(|error| match get_element_type(row_type) {
            None if !row_type.is_null() && error.message().contains(ARGUMENT_COLUMN) => function
                .plan_error(format!(
                    "the first argument of the aggregate must be a list, not {row_type}; build \
                     one with array_agg, or call the table function in FROM"
                )),
            _ => error,
        })
    }
}

/// Returns the schema of the table in which the rows of all groups are mined.
pub fn build_input_schema(row_type: &DataType) -> Schema {
    Schema::new(vec![
        Field::new(GROUP_COLUMN, DataType::UInt32, false),
        Field::new(ARGUMENT_COLUMN, row_type.clone(), true),
    ])
}

/// Returns the output fields of `call` without its one group column.
fn build_pattern_fields(call: &MiningCall) -> Result<Fields> {
    Ok(build_schema(call.bound_call.columns[1..].iter())?.fields().clone())
}

impl AggregateUDFImpl for MiningAggregate {
    fn name(&self) -> &str {
        self.function.0.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let placeholders = vec![placeholder("$1"); types.len().saturating_sub(1)];
        // No expression is evaluated here, so the configuration has no effect.
        let call = self.bind_call(
            types.first().unwrap_or(&DataType::Null),
            &placeholders,
            &Arc::default(),
        )?;
        Ok(build_list_type(DataType::Struct(build_pattern_fields(&call)?)))
    }

    // UPSTREAM(datafusion): `Accumulator::evaluate` can neither be cancelled nor reserve memory, so
    // there is no accumulator. `extract_mining_aggregates` removes the aggregate before one is
    // needed.
    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Err(self.function.0.plan_error(
            "the aggregate cannot run as a window function, or in a session whose query planner \
             was replaced; call the table function with group_by => instead",
        ))
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.documentation)
    }
}

/// The calls in an aggregation, each with the index of its output column.
pub type AggregateCalls = Vec<(usize, MiningCall)>;

/// Returns a copy of the aggregation `plan` in which `array_agg` replaces each mining aggregate,
/// and the calls that were replaced. Returns `None` if there are none.
pub fn extract_mining_aggregates(
    plan: &LogicalPlan,
    session: &dyn Session,
) -> Result<Option<(LogicalPlan, AggregateCalls)>> {
    fn as_mining_aggregate(expr: &Expr) -> Option<(&MiningAggregate, &AggregateFunction)> {
        match expr {
            Expr::Alias(alias) => as_mining_aggregate(&alias.expr),
            Expr::AggregateFunction(call) => Some((call.func.inner().downcast_ref()?, call)),
            _ => None,
        }
    }
    let LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, schema, .. }) = plan
    else {
        return Ok(None);
    };

    let first_aggregate_index = schema.fields().len() - aggr_expr.len();
    let mut rewritten_exprs = aggr_expr.clone();
    let mut calls = Vec::new();
    for (index, expr) in aggr_expr.iter().enumerate() {
        let Some((aggregate, call)) = as_mining_aggregate(expr) else { continue };
        let mut params = call.params.clone();
        let numeric_arguments = params.args.split_off(1);
        params.null_treatment = Some(NullTreatment::IgnoreNulls);
        let row_type = params.args[0].get_type(input.schema())?;
        let mining_call =
            aggregate.bind_call(&row_type, &numeric_arguments, session.config().options())?;
        calls.push((first_aggregate_index + index, mining_call.finalize(session)?));
        rewritten_exprs[index] =
            Expr::AggregateFunction(AggregateFunction { func: array_agg_udaf(), params })
                .alias(format!("mining_rows_{index}"));
    }

    if calls.is_empty() {
        return Ok(None);
    }
    let rewritten = Aggregate::try_new(Arc::clone(input), group_expr.clone(), rewritten_exprs)?;
    Ok(Some((LogicalPlan::Aggregate(rewritten), calls)))
}
