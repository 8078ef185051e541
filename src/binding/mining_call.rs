//! A bound call, as stored in the logical and the physical plan.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{Column, DFSchemaRef, Result};
use datafusion::logical_expr::Expr;
use datafusion_mining_algorithms::search::Objective;

use super::Function;
use super::bound_function::BoundFunctionRef;
use super::unbound_call::UnboundCall;
use crate::common::expression::evaluate_constant;
use crate::execution::PushedOperators;
use crate::predicate::Predicate;
use crate::signature::options::GROUP_BY;
use crate::signature::{Capabilities, OutputColumn, Parameter, build_schema};

/// The properties of a call that do not change after binding.
#[derive(Debug)]
pub struct BoundCall {
    pub function: &'static Function,
    pub bound_function: BoundFunctionRef,
    pub capabilities: Capabilities,
    /// All columns that the call can return, starting with the group columns.
    pub columns: Vec<OutputColumn>,
    /// The columns of the first input that are passed to the loader, in order.
    pub input_columns: Vec<Column>,
    /// For each group column of the result, its column in the first input.
    pub group_columns: Vec<Column>,
    /// For each input after the first, the name of its option.
    pub relation_options: Vec<&'static str>,
    /// See [`CallBinder::notes`](super::CallBinder::notes).
    pub notes: Vec<String>,
    /// See [`CallBinder::verifies_input`](super::CallBinder::verifies_input).
    pub verifies_input: bool,
    pub unbound_call: UnboundCall,
}

/// A call without its inputs, including the parts that the optimizer can change.
#[derive(Clone, Debug)]
pub struct MiningCall {
    pub bound_call: Arc<BoundCall>,
    /// The values of the numeric options. They may contain placeholders until [`Self::finalize`].
    pub numeric_options: Vec<(&'static Parameter, Expr)>,
    pub pushed: PushedOperators,
    /// The columns that the call returns, after column pruning.
    pub schema: DFSchemaRef,
}

impl MiningCall {
    pub(super) fn new(
        bound_call: BoundCall,
        numeric_options: Vec<(&'static Parameter, Expr)>,
    ) -> Result<Self> {
        let schema = build_schema(bound_call.columns.iter())?;
        Ok(Self {
            bound_call: Arc::new(bound_call),
            numeric_options,
            pushed: PushedOperators::default(),
            schema,
        })
    }

    /// Evaluates the numeric options, and runs the checks that are possible only after placeholders
    /// are replaced and filters are pushed down.
    pub fn finalize(mut self, session: &dyn Session) -> Result<Self> {
        let function = self.bound_call.function;
        for (parameter, value) in &mut self.numeric_options {
            *value = evaluate_constant(value.clone(), session)?;
            if !parameter.accepts_value(value) {
                return Err(function.plan_error(parameter.describe_invalid_value(value)));
            }
        }
        self.check_bounded()?;
        Ok(self)
    }

    /// Returns the `name=value` parts of the call's line in `EXPLAIN`.
    ///
    /// After execution, `filter_classes` has the constraint class of each pushed filter, which can
    /// depend on the data. Before execution it is empty.
    pub fn format_explain(&self, filter_classes: &[String]) -> Vec<String> {
        let BoundCall { function, bound_function, capabilities, columns, group_columns, .. } =
            &*self.bound_call;
        let mut parts =
            vec![format!("function={}", function.name), bound_function.format_explain()];

        let group_names =
            columns[..group_columns.len()].iter().map(|column| column.field.name().clone());
        parts.extend(format_list(GROUP_BY.name, group_names));
        for (parameter, value) in &self.numeric_options {
            parts.push(format!("{}={}", parameter.name, value.human_display()));
        }

        let constraints = self.pushed.filters.iter().enumerate().map(|(index, filter)| {
            let predicate = Predicate::new(filter, columns);
            let class = match predicate {
                Predicate::Reaches(_) if !capabilities.can_raise_threshold => {
                    Predicate::format_class(None)
                }
                _ => {
                    filter_classes.get(index).cloned().unwrap_or_else(|| predicate.describe_class())
                }
            };
            format!("{} ({class})", filter.human_display())
        });
        parts.extend(format_list("constraints", constraints));
        let describe_objective =
            |objective: Objective| format!("{objective} (bound: {})", objective.describe_bound());
        parts.extend(format_list(
            "objectives",
            self.list_objectives().into_iter().map(describe_objective),
        ));
        parts.extend(self.pushed.top_k.as_ref().map(|top_k| {
            format!("top_k={}{}", top_k.k, if top_k.is_per_group { " per group" } else { "" })
        }));
        parts.extend(self.pushed.limit.map(|limit| format!("limit={limit}")));

        let column_names = self.schema.fields().iter().map(|field| field.name().clone());
        parts.extend(format_list("columns", column_names));
        parts
    }
}

/// Returns `name=[a, b]`, or `None` if there are no elements.
fn format_list(name: &str, elements: impl Iterator<Item = String>) -> Option<String> {
    let elements: Vec<_> = elements.collect();
    (!elements.is_empty()).then(|| format!("{name}=[{}]", elements.join(", ")))
}
