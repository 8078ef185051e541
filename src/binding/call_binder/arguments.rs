//! Validates the syntax of a call's arguments, runs the function's `bind`, and assembles the
//! result.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use super::{CallBinder, PlanPredicate, is_wildcard_value};
use crate::binding::Function;
use crate::binding::mining_call::{BoundCall, MiningCall};
use crate::binding::unbound_call::UnboundCall;
use crate::common::expression::{is_deferred_constant, simplify_expr};
use crate::common::suggestion::format_suggestion;
use crate::signature::{ColumnRole, OutputColumn, Parameter, ParameterKind};

/// The value of an option, as the SQL planner or the `DataFrame` builder passes it.
pub enum Argument<'a> {
    /// One expression, or the elements of a list of columns.
    Exprs(Vec<Expr>),
    Relation(LogicalPlan),
    /// A condition or a score, whose columns are not known until the function is bound.
    Predicate(PlanPredicate<'a>),
}

impl Function {
    /// Binds a call. Returns it with the plans of its inputs: `input`, and then the relation
    /// options.
    pub(crate) fn bind_call(
        &'static self,
        input: LogicalPlan,
        arguments: Vec<(&'static Parameter, Argument)>,
        config: &Arc<ConfigOptions>,
    ) -> Result<(MiningCall, Vec<LogicalPlan>)> {
        CallBinder::new(self, coerce_types(input, config), Vec::new(), Arc::clone(config))
            .bind(arguments)
    }
}

/// Runs type coercion early. The output types of the call depend on the types of its inputs, and
/// those of a `UNION` or a `CASE` are final only after coercion. An error is ignored here, because
/// the analyzer reports it later.
fn coerce_types(plan: LogicalPlan, config: &ConfigOptions) -> LogicalPlan {
    match plan {
        LogicalPlan::TableScan(_) => plan,
        _ => TypeCoercion::new().analyze(plan.clone(), config).unwrap_or(plan),
    }
}

/// Returns a plan that provides `input_exprs` as columns, and those columns. It adds no projection
/// if all are already columns, because a very wide projection is slow to plan.
fn project_input_exprs(
    input: LogicalPlan,
    input_exprs: Vec<Expr>,
) -> Result<(LogicalPlan, Vec<Column>)> {
    if let Some(columns) = input_exprs.iter().map(|expr| expr.try_as_col().cloned()).collect() {
        return Ok((input, columns));
    }
    let format_name = |index: usize| format!("mining_input_{index}");
    let columns =
        (0..input_exprs.len()).map(|index| Column::from_name(format_name(index))).collect();
    let exprs = input_exprs
        .into_iter()
        .enumerate()
        .map(|(index, expr)| expr.unalias().alias(format_name(index)));
    Ok((LogicalPlan::Projection(Projection::try_new(exprs.collect(), Arc::new(input))?), columns))
}

impl<'a> CallBinder<'a> {
    /// Creates a binder without arguments. `referenced_columns` are input columns that `'*'` must
    /// exclude even if no argument refers to them.
    pub(in crate::binding) fn new(
        function: &'static Function,
        input: LogicalPlan,
        referenced_columns: Vec<Column>,
        config: Arc<ConfigOptions>,
    ) -> Self {
        let mut column_indices_by_name = HashMap::<_, Vec<_>>::new();
        for (index, field) in input.schema().fields().iter().enumerate() {
            column_indices_by_name.entry(field.name().to_lowercase()).or_default().push(index);
        }
        Self {
            function,
            input,
            config,
            values: BTreeMap::new(),
            relations: Vec::new(),
            predicates: HashMap::new(),
            column_indices_by_name,
            referenced_columns: referenced_columns.into_iter().collect(),
            input_exprs: Vec::new(),
            group_columns: Vec::new(),
            notes: Vec::new(),
            verifies_input: false,
        }
    }

    /// See [`Function::bind_call`].
    pub(in crate::binding) fn bind(
        mut self,
        arguments: Vec<(&'static Parameter, Argument<'a>)>,
    ) -> Result<(MiningCall, Vec<LogicalPlan>)> {
        let function = self.function;
        let mut parameters = Vec::new();
        for (parameter, argument) in arguments {
            if self.has_option(parameter) {
                return Err(function.plan_error(format!("{} is given twice", parameter.name)));
            }
            self.add_argument(parameter, argument)?;
            parameters.push(parameter);
        }

        let bound_function = (function.bind)(&mut self)?;
        let columns = self.build_output_columns(bound_function.output_columns())?;

        let options: Vec<_> = parameters
            .into_iter()
            .map(|parameter| (parameter, self.values[parameter.name].clone()))
            .collect();
        let numeric_options = options
            .iter()
            .filter(|(parameter, _)| matches!(parameter.kind, ParameterKind::Number(_)))
            .map(|(parameter, values)| (*parameter, values[0].clone()))
            .collect();
        let (relation_options, relation_plans): (Vec<_>, Vec<_>) =
            self.relations.into_iter().unzip();
        let unbound_call = UnboundCall {
            input_schema: Arc::clone(self.input.schema()),
            referenced_columns: self.referenced_columns.into_iter().collect(),
            options,
            relation_schemas: relation_plans.iter().map(|plan| Arc::clone(plan.schema())).collect(),
            config: self.config,
        };

        let (input, input_columns) = project_input_exprs(self.input, self.input_exprs)?;
        let group_columns =
            self.group_columns.iter().map(|column| input_columns[column.index].clone()).collect();
        let bound_call = BoundCall {
            function,
            capabilities: bound_function.capabilities(),
            bound_function,
            columns,
            input_columns,
            group_columns,
            relation_options,
            notes: self.notes,
            verifies_input: self.verifies_input,
            unbound_call,
        };
        let inputs = std::iter::once(input).chain(relation_plans).collect();
        Ok((MiningCall::new(bound_call, numeric_options)?, inputs))
    }

    /// Returns the group columns followed by `function_columns`, or an error if a column name is
    /// duplicated.
    fn build_output_columns(
        &self,
        function_columns: Vec<OutputColumn>,
    ) -> Result<Vec<OutputColumn>> {
        let group_columns = self.group_columns.iter().map(|column| OutputColumn {
            field: column.normalized_field(),
            role: ColumnRole::Group,
        });
        let columns: Vec<_> = group_columns.chain(function_columns).collect();

        let mut names = HashSet::new();
        for name in columns.iter().map(|column| column.field.name()) {
            if !names.insert(name) {
                return Err(self.plan_error(format!(
                    "the result would have two columns named {name}; rename the input column in \
                     a subquery, as in (SELECT * EXCEPT ({name}), {name} AS my_{name} FROM ...)"
                )));
            }
        }
        Ok(columns)
    }

    /// Checks that `argument` has the kind of value that `parameter` accepts, and stores it.
    fn add_argument(
        &mut self,
        parameter: &'static Parameter,
        argument: Argument<'a>,
    ) -> Result<()> {
        use ParameterKind::*;
        let name = parameter.name;
        let values = match (parameter.kind, argument) {
            (Relation, Argument::Relation(plan)) => {
                self.relations.push((name, coerce_types(plan, &self.config)));
                Vec::new()
            }
            (Predicate | Score, Argument::Predicate(plan)) => {
                self.predicates.insert(name, plan);
                Vec::new()
            }
            (AllColumns, Argument::Exprs(exprs)) if is_wildcard_value(&exprs) => exprs,
            (Column | Columns | AllColumns, Argument::Exprs(exprs))
                if exprs.len() == 1 || (parameter.kind != Column && !exprs.is_empty()) =>
            {
                let exprs = exprs.into_iter().map(|expr| self.resolve_column_name(name, expr));
                let exprs = exprs.collect::<Result<Vec<_>>>()?;
                self.referenced_columns.extend(exprs.iter().flat_map(Expr::column_refs).cloned());
                exprs
            }
            (Number(_) | Constant(_), Argument::Exprs(mut exprs)) if exprs.len() == 1 => {
                let value = exprs.remove(0);
                let value =
                    simplify_expr(value.clone(), &DFSchema::empty(), &self.config).unwrap_or(value);
                let is_deferred =
                    matches!(parameter.kind, Number(_)) && is_deferred_constant(&value);
                if !is_deferred && !parameter.accepts_value(&value) {
                    return Err(self.plan_error(parameter.describe_invalid_value(&value)));
                }
                vec![value]
            }
            (_, Argument::Exprs(exprs)) if exprs.len() == 1 => {
                return Err(self.plan_error(parameter.describe_invalid_value(&exprs[0])));
            }
            (_, Argument::Exprs(exprs)) => {
                let values: Vec<_> =
                    exprs.iter().map(|expr| expr.human_display().to_string()).collect();
                return Err(self.plan_error(format!(
                    "{name} must be {}, not [{}]",
                    parameter.expects(),
                    values.join(", ")
                )));
            }
            _ => return Err(self.plan_error(format!("{name} must be {}", parameter.expects()))),
        };
        self.values.insert(name, values);
        Ok(())
    }

    /// Replaces a string literal or an unqualified column with the input column of that name.
    /// Returns any other expression unchanged.
    fn resolve_column_name(&self, option: &str, expr: Expr) -> Result<Expr> {
        let name = match &expr {
            Expr::Literal(value, _) => value.try_as_str().flatten(),
            Expr::Column(Column { relation: None, name, .. }) => Some(name.as_str()),
            _ => None,
        };
        let Some(name) = name else { return Ok(expr) };
        self.find_input_column(name)?.ok_or_else(|| {
            let known_names =
                self.input.schema().fields().iter().map(|field| field.name().as_str());
            self.plan_error(format!(
                "{option} => {name}: the input has no such column{}",
                format_suggestion(name, known_names)
            ))
        })
    }
}
