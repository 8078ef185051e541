//! The Python arguments that become expressions. None of them is ever inserted into SQL text.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, ParamValues, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Expr, lit};
use datafusion_mining::session::QueryState;
use pyo3::prelude::*;

use crate::column;

/// A constant, which Python passes as a column with one value.
#[derive(FromPyObject)]
pub struct Scalar(column::Column);

impl Scalar {
    fn to_scalar_value(&self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.0.concat_chunks()?, 0)
    }

    pub fn to_literal(&self) -> Result<Expr> {
        self.to_scalar_value().map(lit)
    }
}

/// The values of placeholders, by the text after `$`.
#[derive(FromPyObject)]
pub struct Parameters(HashMap<String, Scalar>);

impl Parameters {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_param_values(&self) -> Result<ParamValues> {
        let values =
            self.0.iter().map(|(name, value)| Ok((name.clone(), value.to_scalar_value()?)));
        Ok(values.collect::<Result<HashMap<_, _>>>()?.into())
    }
}

#[derive(FromPyObject)]
pub enum Operand {
    ColumnName(String),
    Constant(Scalar),
    /// An instance of `dfmine.Expression`.
    Sql {
        text: String,
        parameters: Parameters,
    },
}

impl Operand {
    /// Returns the operand as an expression over the columns of `schema`.
    pub fn to_expr(&self, query: &QueryState, schema: &DFSchema) -> Result<Expr> {
        match self {
            Self::ColumnName(name) => {
                let field = schema.qualified_field_with_unqualified_name(name)?;
                Ok(Expr::Column(Column::from(field)))
            }
            Self::Constant(value) => value.to_literal(),
            Self::Sql { text, parameters } => {
                let values = parameters.to_param_values()?;
                let bind_placeholder = |expr| match expr {
                    Expr::Placeholder(placeholder) => {
                        let value = values.get_placeholders_with_values(&placeholder.id)?;
                        Ok(Transformed::yes(lit(value.value)))
                    }
                    // DataFusion would reject it only when the query runs, with its `Debug` text.
                    Expr::AggregateFunction(_) => {
                        plan_err!(
                            "the expression {text} has an aggregate function; use execute_sql"
                        )
                    }
                    expr => Ok(Transformed::no(expr)),
                };
                query.plan_expression(text, schema)?.transform_up(bind_placeholder).data()
            }
        }
    }
}
