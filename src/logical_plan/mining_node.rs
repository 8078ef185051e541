//! The logical plan node of a call.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::common::{Column, DFSchemaRef, Result, internal_datafusion_err};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::binding::MiningCall;

/// A call of a mining function. The first input is the table to mine, and the others are the values
/// of relation options.
#[derive(Clone, Debug)]
pub struct MiningNode {
    pub call: MiningCall,
    pub inputs: Vec<LogicalPlan>,
}

impl MiningNode {
    /// Returns the root of `plan`, if it is a `MiningNode`.
    pub fn from_plan(plan: &LogicalPlan) -> Option<&Self> {
        match plan {
            LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
            _ => None,
        }
    }

    /// Returns the index in the first input of each column that the loader reads. The optimizer can
    /// change these indices.
    pub fn input_column_indices(&self) -> Result<Vec<usize>> {
        let schema = self.inputs[0].schema();
        let indices: HashMap<_, _> = schema.iter().map(Column::from).zip(0..).collect();
        let find_index = |column: &Column| {
            let index =
                indices.get(column).copied().or_else(|| schema.maybe_index_of_column(column));
            index.ok_or_else(|| {
                internal_datafusion_err!(
                    "the input of a mining node no longer has the column {column}"
                )
            })
        };
        self.call.bound_call.input_columns.iter().map(find_index).collect()
    }

    /// The key for equality, ordering and hashing. Bound calls are compared by address, since a
    /// bound function cannot be compared by value.
    fn comparison_key(&self) -> impl PartialOrd + Eq + Hash {
        let MiningCall { bound_call, numeric_options, pushed, schema } = &self.call;
        let numeric_options: Vec<_> = numeric_options.iter().map(|(_, value)| value).collect();
        (Arc::as_ptr(bound_call), numeric_options, pushed, schema.fields().len(), &self.inputs)
    }
}

impl From<MiningNode> for LogicalPlan {
    fn from(node: MiningNode) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl UserDefinedLogicalNodeCore for MiningNode {
    fn name(&self) -> &str {
        "Mining"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.call.schema
    }

    /// Returns the numeric options that are not yet literals, so that DataFusion replaces the
    /// placeholders in them.
    fn expressions(&self) -> Vec<Expr> {
        let values = self.call.numeric_options.iter().map(|(_, value)| value);
        values.filter(|value| value.as_literal().is_none()).cloned().collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Mining: {}", self.call.format_explain(&[]).join(", "))
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut node = Self { call: self.call.clone(), inputs };
        let unevaluated =
            node.call.numeric_options.iter_mut().filter(|(_, value)| value.as_literal().is_none());
        unevaluated.zip(exprs).for_each(|((_, value), expr)| *value = expr.unalias());

        // UPSTREAM(datafusion): a filter without column references is pushed into the inputs of any
        // extension node, even if it is volatile. `random() < 0.1` would then sample baskets
        // instead of patterns, so the filter is moved back into this node.
        if let LogicalPlan::Filter(filter) = &node.inputs[0]
            && filter.predicate.is_volatile()
            && filter.predicate.column_refs().is_empty()
            && *filter.input == self.inputs[0]
        {
            node.call
                .pushed
                .filters
                .extend(split_conjunction(&filter.predicate).into_iter().cloned());
            node.inputs.clone_from(&self.inputs);
        }
        Ok(node)
    }

    fn necessary_children_exprs(&self, _: &[usize]) -> Option<Vec<Vec<usize>>> {
        let mut indices = self.input_column_indices().ok()?;
        indices.sort_unstable();
        indices.dedup();
        let relation_indices =
            self.inputs[1..].iter().map(|input| (0..input.schema().fields().len()).collect());
        Some(std::iter::once(indices).chain(relation_indices).collect())
    }
}

impl PartialEq for MiningNode {
    fn eq(&self, other: &Self) -> bool {
        self.comparison_key() == other.comparison_key() && self.call.schema == other.call.schema
    }
}

impl Eq for MiningNode {}

impl PartialOrd for MiningNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.comparison_key()
            .partial_cmp(&other.comparison_key())
            .filter(|order| order.is_ne() || self == other)
    }
}

impl Hash for MiningNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.comparison_key().hash(state);
    }
}
