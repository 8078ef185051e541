//! The interface through which a function reads the arguments of a call.

mod arguments;
mod constants;

pub use arguments::Argument;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Column, DFSchema, DataFusionError, Result};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use super::Function;
use super::itemset_comparisons::check_result_comparisons;
use crate::common::expression::{can_evaluate_on_batch, compute_expr_field, simplify_expr};
use crate::encoding::transactions::InputColumn;
use crate::signature::options::GROUP_BY;
use crate::signature::{
    ColumnList, Condition, OptionKey, OutputColumn, Parameter, Relation, Score, SingleColumn,
    build_schema,
};

/// Plans an expression against the schema of the columns that it may refer to.
pub type PlanPredicate<'a> = Box<dyn FnOnce(&DFSchema) -> Result<Expr> + 'a>;

/// The arguments of one call. A function's `bind` reads its options from the binder, and registers
/// the input columns that its loader needs.
pub struct CallBinder<'a> {
    pub function: &'static Function,
    /// The table to mine.
    pub input: LogicalPlan,
    config: Arc<ConfigOptions>,
    /// The expressions of each given option. The list is empty for a relation, and for a predicate
    /// that is not yet planned.
    values: BTreeMap<&'static str, Vec<Expr>>,
    relations: Vec<(&'static str, LogicalPlan)>,
    predicates: HashMap<&'static str, PlanPredicate<'a>>,
    /// The indices of the input columns by lowercase name. An input can have tens of thousands of
    /// columns, so a linear search for each would be too slow.
    column_indices_by_name: HashMap<String, Vec<usize>>,
    /// The input columns that an option refers to.
    referenced_columns: HashSet<Column>,
    /// The columns of the batches that the loader receives.
    input_exprs: Vec<Expr>,
    group_columns: Vec<InputColumn>,
    /// Messages about inferred options, which are passed to the `Monitor` when the call runs.
    pub notes: Vec<String>,
    /// Whether the loader validates the column roles by comparing rows with each other. That
    /// validation is complete only if a single task loads all rows.
    pub verifies_input: bool,
}

impl CallBinder<'_> {
    /// Returns the input column called `name`. An exact match is preferred to one that ignores
    /// case.
    ///
    /// # Errors
    ///
    /// Returns an error if `name` is ambiguous: several columns match it exactly, or none matches
    /// exactly and several match ignoring case.
    pub fn find_input_column(&self, name: &str) -> Result<Option<Expr>> {
        let schema = self.input.schema();
        let mut indices =
            self.column_indices_by_name.get(&name.to_lowercase()).cloned().unwrap_or_default();
        if indices.iter().any(|&index| schema.field(index).name() == name) {
            indices.retain(|&index| schema.field(index).name() == name);
        }
        let columns: Vec<_> =
            indices.into_iter().map(|index| Column::from(schema.qualified_field(index))).collect();
        match &columns[..] {
            [first, second, ..] => Err(self.plan_error(format!(
                "the column name {name} is ambiguous; write {} or {}",
                first.quoted_flat_name(),
                second.quoted_flat_name()
            ))),
            _ => Ok(columns.into_iter().next().map(Expr::Column)),
        }
    }

    /// Creates a planning error whose message starts with the name of the function.
    pub fn plan_error(&self, message: impl Display) -> DataFusionError {
        self.function.plan_error(message)
    }

    /// Whether the call has an argument for `option`.
    pub fn has_option(&self, option: &Parameter) -> bool {
        self.values.contains_key(option.name)
    }

    /// Returns an error if `option` is absent. The message suggests `example_value`.
    pub fn require_option(&self, option: &Parameter, example_value: &str) -> Result<()> {
        if self.has_option(option) {
            return Ok(());
        }
        let name = option.name;
        Err(self
            .plan_error(format!("the option {name} is required, as in {name} => {example_value}")))
    }

    /// Whether the value of `option` is `'*'`.
    pub fn is_wildcard(&self, option: &OptionKey<ColumnList>) -> bool {
        self.values.get(option.name).is_some_and(|exprs| is_wildcard_value(exprs))
    }

    /// Returns an error if `option` is given without `required`.
    pub fn check_dependency(&self, option: &Parameter, required: &Parameter) -> Result<()> {
        if self.has_option(option) && !self.has_option(required) {
            return Err(
                self.plan_error(format!("{} requires the option {}", option.name, required.name))
            );
        }
        Ok(())
    }

    /// Returns the input columns that no option refers to, with their types.
    pub fn unreferenced_columns(&self) -> Vec<(Column, DataType)> {
        let columns = self
            .input
            .schema()
            .iter()
            .map(|field| (Column::from(field), field.1.data_type().clone()));
        columns.filter(|(column, _)| !self.referenced_columns.contains(column)).collect()
    }

    /// Appends `expr`, an expression over the input, to the columns that the loader receives.
    pub fn add_input_expr(&mut self, expr: Expr) -> Result<InputColumn> {
        let schema = self.input.schema();
        let find_indices =
            |column: &Column| self.column_indices_by_name.get(&column.name.to_lowercase());
        let column_index = expr.try_as_col().and_then(|column| {
            find_indices(column)?
                .iter()
                .find(|&&index| Column::from(schema.qualified_field(index)) == *column)
        });
        let field = match column_index {
            Some(&index) => Arc::clone(schema.field(index)),
            None => compute_expr_field(&expr, schema, &self.config)?,
        };
        self.input_exprs.push(expr);
        Ok(InputColumn { index: self.input_exprs.len() - 1, field })
    }

    /// Calls [`Self::add_input_expr`] for each column of `option`. Returns an empty vector if
    /// `option` is absent.
    pub fn bind_columns(&mut self, option: &OptionKey<ColumnList>) -> Result<Vec<InputColumn>> {
        let mut exprs = self.values.get(option.name).cloned().unwrap_or_default();
        if is_wildcard_value(&exprs) {
            exprs = self
                .unreferenced_columns()
                .into_iter()
                .map(|(column, _)| Expr::Column(column))
                .collect();
            if exprs.is_empty() {
                return Err(self.plan_error(format!(
                    "{} => '*' selects no columns, because other options use all of them",
                    option.name
                )));
            }
        }
        exprs.into_iter().map(|expr| self.add_input_expr(expr)).collect()
    }

    /// Calls [`Self::add_input_expr`] for the column of `option`, if it is given.
    pub fn bind_column(&mut self, option: &OptionKey<SingleColumn>) -> Result<Option<InputColumn>> {
        let expr = self.values.get(option.name).and_then(|exprs| exprs.first().cloned());
        expr.map(|expr| self.add_input_expr(expr)).transpose()
    }

    /// Binds `group_by`. Its columns become the first columns of the result.
    pub fn bind_group_columns(&mut self) -> Result<Vec<InputColumn>> {
        self.group_columns = self.bind_columns(&GROUP_BY)?;
        Ok(self.group_columns.clone())
    }

    /// Returns the schema of `option`, if it is given. Its rows are available during execution.
    pub fn get_relation_schema(&self, option: &OptionKey<Relation>) -> Option<&DFSchema> {
        let (_, plan) = self.relations.iter().find(|(name, _)| *name == option.name)?;
        Some(plan.schema())
    }

    /// Plans `option`, if it is given, as a Boolean expression over the output `columns`.
    pub fn bind_predicate(
        &mut self,
        option: &OptionKey<Condition>,
        columns: &[OutputColumn],
    ) -> Result<Option<Expr>> {
        let Some(plan_expr) = self.predicates.remove(option.name) else { return Ok(None) };
        let schema = build_schema(columns.iter())?;
        let expr = plan_expr(&schema)?;
        check_result_comparisons(&expr, columns, &self.config)?;
        if expr.get_type(&schema)? != DataType::Boolean || !can_evaluate_on_batch(&expr) {
            let message = option.describe_invalid_value(&expr);
            return Err(self.plan_error(format!(
                "{message}; the condition cannot contain a subquery or a parameter such as $1"
            )));
        }
        self.record_planned_expr(option, expr, &schema).map(Some)
    }

    /// Plans `option`, if it is given, as a numeric expression over a relation with `schema`.
    pub fn bind_score(
        &mut self,
        option: &OptionKey<Score>,
        schema: &DFSchema,
    ) -> Result<Option<Expr>> {
        let Some(plan_expr) = self.predicates.remove(option.name) else { return Ok(None) };
        let add_option_context = |error: DataFusionError| {
            self.plan_error(format!("in {}: {}", option.name, error.message()))
        };
        let mut expr = plan_expr(schema).map_err(add_option_context)?;
        if let Some(name) = expr.as_literal().and_then(|value| value.try_as_str().flatten()) {
            expr = Expr::Column(Column::from_name(name));
        }
        if !expr.get_type(schema).map_err(add_option_context)?.is_numeric()
            || !can_evaluate_on_batch(&expr)
        {
            return Err(self.plan_error(option.describe_invalid_value(&expr)));
        }
        self.record_planned_expr(option, expr, schema).map(Some)
    }

    /// Simplifies `expr`, and stores it as the value of `option` for the `UnboundCall`.
    fn record_planned_expr(
        &mut self,
        option: &Parameter,
        expr: Expr,
        schema: &DFSchema,
    ) -> Result<Expr> {
        let expr = simplify_expr(expr, schema, &self.config)?;
        self.values.insert(option.name, vec![expr.clone()]);
        Ok(expr)
    }

    /// Removes the group columns from the result, so that the function can compute them itself.
    ///
    /// A function that returns rows even for groups that are absent from its input needs this,
    /// because a filter on a group column would otherwise be pushed into the input.
    pub fn take_group_columns(&mut self) -> Vec<InputColumn> {
        std::mem::take(&mut self.group_columns)
    }
}

pub(crate) fn is_wildcard_value(exprs: &[Expr]) -> bool {
    matches!(exprs, [Expr::Literal(value, _)] if value.try_as_str() == Some(Some("*")))
}
