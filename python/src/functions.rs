//! Describes the SQL functions to Python, and plans their calls.

use std::collections::HashSet;

use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr, lit};
use datafusion_mining::session::QueryState;
use datafusion_mining::{
    FUNCTIONS, Function, MiningExt, NumberRange, Parameter, ParameterKind, READERS,
};
use pyo3::prelude::*;

use crate::operand::{Operand, Scalar};
use crate::plan::Plan;

/// Becomes a `dict`.
#[derive(IntoPyObject)]
pub struct FunctionDescription {
    name: &'static str,
    summary: &'static str,
    details: &'static str,
    example: &'static str,
    options: Vec<OptionDescription>,
    /// The name and the meaning of each output column.
    columns: Vec<(&'static str, &'static str)>,
}

#[derive(IntoPyObject)]
struct OptionDescription {
    name: &'static str,
    kind: &'static str,
    meaning: &'static str,
}

#[pyfunction]
pub fn describe_mining_functions() -> Vec<FunctionDescription> {
    let describe_option = |parameter: &Parameter| OptionDescription {
        name: parameter.name,
        kind: get_kind_name(parameter.kind),
        meaning: parameter.meaning,
    };
    let descriptions = FUNCTIONS.iter().map(|function| FunctionDescription {
        name: function.name,
        summary: function.summary,
        details: function.details,
        example: function.example,
        options: list_distinct_parameters(function).map(describe_option).collect(),
        columns: function.columns().collect(),
    });
    descriptions.collect()
}

/// A function that accepts several kinds of input lists their common options once for each kind.
fn list_distinct_parameters(function: &Function) -> impl Iterator<Item = &'static Parameter> {
    let mut names = HashSet::new();
    function.parameters().filter(move |parameter| names.insert(parameter.name))
}

#[pyfunction]
pub fn describe_readers() -> Vec<FunctionDescription> {
    let describe_option = |&(name, meaning)| OptionDescription { name, kind: "constant", meaning };
    let descriptions = READERS.iter().map(|reader| FunctionDescription {
        name: reader.name,
        summary: reader.summary,
        details: "",
        example: reader.example,
        options: reader.options.iter().map(describe_option).collect(),
        columns: Vec::new(),
    });
    descriptions.collect()
}

fn get_kind_name(kind: ParameterKind) -> &'static str {
    match kind {
        ParameterKind::Column => "column",
        ParameterKind::Columns | ParameterKind::AllColumns => "columns",
        ParameterKind::Number(NumberRange::Integer(_)) => "integer",
        ParameterKind::Number(_) => "number",
        ParameterKind::Constant(_) => "constant",
        ParameterKind::Relation => "relation",
        ParameterKind::Predicate => "condition",
        ParameterKind::Score => "score",
    }
}

/// A call of a mining function. Each list has the names and the values of options.
#[derive(FromPyObject)]
pub struct MiningCall {
    function_name: String,
    input: Plan,
    relations: Vec<(String, Plan)>,
    /// The constants, and the operands over the columns of `input`.
    operands: Vec<(String, Vec<Operand>)>,
    /// The operands over the columns of the relation `patterns`.
    scores: Vec<(String, Operand)>,
    /// The operands over the columns of the result.
    conditions: Vec<(String, Operand)>,
}

impl MiningCall {
    pub fn create_plan(&self, query: &QueryState) -> Result<Plan> {
        let plan_operand = |operand: &Operand, schema: &DFSchema| match operand {
            // The function resolves the name, which may also be `*`.
            Operand::ColumnName(name) => Ok(lit(name)),
            _ => operand.to_expr(query, schema),
        };
        let input_schema = self.input.logical_plan().schema();
        let mut patterns_schema = DFSchema::empty();
        let mut call = self.input.to_dataframe(query)?.mine(&self.function_name);
        for (name, plan) in &self.relations {
            call = call.relation(name, plan.to_dataframe(query)?);
            if name == "patterns" {
                // The function binds a score to the unqualified names.
                patterns_schema = plan.logical_plan().schema().inner().clone().try_into()?;
            }
        }
        for (name, operands) in &self.operands {
            let exprs = operands.iter().map(|operand| plan_operand(operand, input_schema));
            call = call.list(name, exprs.collect::<Result<Vec<Expr>>>()?);
        }
        for (name, score) in &self.scores {
            call = call.option(name, plan_operand(score, &patterns_schema)?);
        }
        for (name, condition) in &self.conditions {
            let result = call.clone().build()?;
            call = call.option(name, plan_operand(condition, result.schema())?);
        }
        call.build().map(Plan::from)
    }
}

/// Plans a call of a reader or of `demo_shop`, whose arguments are constants.
pub fn plan_table_function(query: &QueryState, name: &str, arguments: &[Scalar]) -> Result<Plan> {
    let exprs = arguments.iter().map(Scalar::to_literal).collect::<Result<Vec<_>>>()?;
    let ctx = query.create_context();
    let state = ctx.state();
    let arguments = TableFunctionArgs::new(&exprs, &state);
    Plan::try_new_scan(ctx.table_function(name)?.create_table_provider_with_args(arguments)?)
}
