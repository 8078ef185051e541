//! The arguments of a call in a form that can be serialized and bound again in another process.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::{Column, DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan};

use super::Function;
use super::call_binder::{Argument, CallBinder, is_wildcard_value};
use super::mining_call::MiningCall;
use crate::common::expression::compute_expr_field;
use crate::signature::{Parameter, ParameterKind};

/// The arguments of a call and the schemas of its inputs. Binding them again gives an equivalent
/// bound function, so no function needs its own serialization.
#[derive(Clone, Debug)]
pub struct UnboundCall {
    pub input_schema: DFSchemaRef,
    /// The input columns that the options refer to, including references within expressions.
    pub referenced_columns: Vec<Column>,
    /// The arguments, in the order of the call. A condition or a score has one planned expression,
    /// and a relation has none.
    pub options: Vec<(&'static Parameter, Vec<Expr>)>,
    /// The schemas of the relation options, in the same order.
    pub relation_schemas: Vec<DFSchemaRef>,
    /// The configuration of the session at the time of binding.
    pub config: Arc<ConfigOptions>,
}

impl UnboundCall {
    /// Replaces each expression over the input with a reference to a new column of `input_schema`.
    ///
    /// The plan below the call computes these expressions, so they need not be serialized. They may
    /// contain subqueries, or functions that the other process does not have.
    pub fn replace_expressions_with_columns(mut self) -> Result<Self> {
        let mut fields: Vec<_> = self
            .input_schema
            .iter()
            .map(|(qualifier, field)| (qualifier.cloned(), Arc::clone(field)))
            .collect();
        let column_options = self.options.iter_mut().filter(|(parameter, _)| {
            matches!(
                parameter.kind,
                ParameterKind::Column | ParameterKind::Columns | ParameterKind::AllColumns
            )
        });
        for expr in column_options.flat_map(|(_, exprs)| exprs) {
            if matches!(expr, Expr::Column(_)) || is_wildcard_value(std::slice::from_ref(expr)) {
                continue;
            }
            // A generated name avoids a collision: a cast has the same name as its input column.
            let name = format!("mining_computed_{}", fields.len());
            let field = compute_expr_field(expr, &self.input_schema, &self.config)?;
            *expr = Expr::Column(Column::from_name(&name)).alias(field.name());
            fields.push((None, Arc::new(Arc::unwrap_or_clone(field).with_name(name))));
        }

        let metadata = self.input_schema.metadata().clone();
        Ok(Self { input_schema: Arc::new(DFSchema::new_with_metadata(fields, metadata)?), ..self })
    }

    /// Binds the arguments to `function`, with empty relations as inputs.
    pub fn bind(self, function: &'static Function) -> Result<MiningCall> {
        let create_empty_relation =
            |schema| LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
        let mut relations = self.relation_schemas.into_iter().map(create_empty_relation);
        let to_argument = |(parameter, mut exprs): (&'static Parameter, Vec<Expr>)| {
            let argument = match parameter.kind {
                ParameterKind::Relation => Argument::Relation(relations.next()?),
                ParameterKind::Predicate | ParameterKind::Score => {
                    let expr = exprs.pop()?;
                    Argument::Predicate(Box::new(|_| Ok(expr)))
                }
                _ => Argument::Exprs(exprs),
            };
            Some((parameter, argument))
        };
        let arguments = self.options.into_iter().filter_map(to_argument).collect();

        let input = create_empty_relation(self.input_schema);
        let binder = CallBinder::new(function, input, self.referenced_columns, self.config);
        let (call, _inputs) = binder.bind(arguments)?;
        Ok(call)
    }
}
