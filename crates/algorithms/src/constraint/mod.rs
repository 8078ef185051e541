//! The constraint model that every algorithm uses.
//!
//! A constraint is an AND/OR tree whose leaves bound a [`PatternMetric`]. Most of SQL's list
//! predicates are a bound on the sum of a value that each item has ([`ItemValuesId`]):
//!
//! | SQL | Value of an item | Bound |
//! |---|---|---|
//! | `array_has(items, 'a')` | 1 for `a`, else 0 | sum ≥ 1 |
//! | `array_max(price) < 5` | 1 if the price is 5 or more, else 0 | sum ≤ 0 |
//! | `array_sum(price) <= 9` | the price | sum ≤ 9 |
//! | `array_avg(price) >= 3` | the price minus 3 | sum ≥ 0 |
//!
//! An algorithm describes a subtree of its search by the interval of each metric in that subtree.
//! [`Constraint::evaluate_bounds`] then returns `Never` (prune the subtree), `Always` (skip further
//! checks) or `Maybe`. With the items of a transaction as the subtree, the same call decides
//! whether the transaction can be dropped. This is sound for every [`ConstraintClass`].

mod class;
mod interval;
mod monotone_bound;
mod value_summary;

use std::sync::Arc;

pub use class::ConstraintClass;
pub use interval::{Interval, TruthValue};
pub use monotone_bound::{MonotoneBound, compute_branch_order_key};
pub use value_summary::ValueSummary;

use crate::Item;
use crate::statistics::{RuleMeasure, support_to_min_count};

/// The subset of a pattern's items that a metric is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PatternPart {
    /// All items, duplicates included. Its length is the `length` column, which for a subgraph is
    /// the edge count.
    Whole,
    Antecedent,
    Consequent,
    /// The first item of the flattened sequence.
    FirstItem,
    LastItem,
    FirstEvent,
    LastEvent,
    /// The vertex labels of a subgraph.
    Vertices,
}

/// The index of a vector in a [`Constraint`]. The vector has one finite value per item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemValuesId(pub usize);

/// A numeric property of a pattern that a constraint can bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatternMetric {
    /// The total weight of the transactions that contain the pattern.
    Count,
    /// The count divided by the total weight of the group.
    Support,
    /// The number of items in the part.
    Length(PatternPart),
    /// The sum of the values of the part's items.
    Sum(PatternPart, ItemValuesId),
    /// The maximum minus the minimum of the values of the part's items.
    Range(PatternPart, ItemValuesId),
    /// A measure of a rule.
    Measure(RuleMeasure),
    /// The confidence of a rule, minus the highest confidence of its more general rules. A search
    /// may only use it to prune, because the query checks it again on the results.
    Improvement,
}

/// An AND/OR tree, without negation, whose leaves require a metric to be in an interval.
#[derive(Clone, Debug, PartialEq)]
pub enum ConstraintExpr {
    And(Vec<ConstraintExpr>),
    Or(Vec<ConstraintExpr>),
    /// The value of the metric is in the interval.
    InRange(PatternMetric, Interval),
}

impl ConstraintExpr {
    pub const TRUE: Self = Self::And(Vec::new());
    pub const FALSE: Self = Self::Or(Vec::new());

    pub fn from_conjuncts(exprs: impl IntoIterator<Item = Self>) -> Self {
        let mut flattened = Vec::new();
        for expr in exprs {
            match expr {
                Self::And(operands) => flattened.extend(operands),
                expr if expr == Self::FALSE => return expr,
                expr => flattened.push(expr),
            }
        }
        if flattened.len() == 1 { flattened.remove(0) } else { Self::And(flattened) }
    }

    pub fn from_disjuncts(exprs: impl IntoIterator<Item = Self>) -> Self {
        let mut flattened = Vec::new();
        for expr in exprs {
            match expr {
                Self::Or(operands) => flattened.extend(operands),
                expr if expr == Self::TRUE => return expr,
                // Relaxing a constraint on both sides of a rule yields the same operand twice.
                expr if flattened.last() == Some(&expr) => {}
                expr => flattened.push(expr),
            }
        }
        if flattened.len() == 1 { flattened.remove(0) } else { Self::Or(flattened) }
    }

    /// Replaces each leaf by the result of `map_leaf`. As the tree has no negation, weaker leaves
    /// give a weaker expression.
    pub fn map_leaves(&self, map_leaf: &mut impl FnMut(PatternMetric, Interval) -> Self) -> Self {
        match self {
            Self::And(operands) => {
                Self::from_conjuncts(operands.iter().map(|operand| operand.map_leaves(map_leaf)))
            }
            Self::Or(operands) => {
                Self::from_disjuncts(operands.iter().map(|operand| operand.map_leaves(map_leaf)))
            }
            Self::InRange(metric, required) => map_leaf(*metric, *required),
        }
    }

    /// Whether any leaf, at any depth, satisfies `predicate`.
    pub fn has_leaf(&self, predicate: &impl Fn(PatternMetric, Interval) -> bool) -> bool {
        match self {
            Self::And(operands) | Self::Or(operands) => {
                operands.iter().any(|operand| operand.has_leaf(predicate))
            }
            Self::InRange(metric, required) => predicate(*metric, *required),
        }
    }

    #[inline]
    fn evaluate_bounds(&self, get_bounds: &impl Fn(PatternMetric) -> Interval) -> TruthValue {
        let (operands, identity, short_circuit) = match self {
            Self::InRange(metric, required) => {
                return required.evaluate_membership(get_bounds(*metric));
            }
            Self::And(operands) => (operands, TruthValue::Always, TruthValue::Never),
            Self::Or(operands) => (operands, TruthValue::Never, TruthValue::Always),
        };
        let mut truth_value = identity;
        for operand in operands {
            match operand.evaluate_bounds(get_bounds) {
                TruthValue::Maybe => truth_value = TruthValue::Maybe,
                operand_value if operand_value == short_circuit => return operand_value,
                _ => {}
            }
        }
        truth_value
    }

    /// Combines the intervals that `get_leaf_bounds` returns into one that the whole expression
    /// implies.
    fn compute_implied_bounds(
        &self,
        get_leaf_bounds: &impl Fn(PatternMetric, Interval) -> Interval,
    ) -> Interval {
        const EMPTY: Interval = Interval::new(f64::INFINITY, f64::NEG_INFINITY);
        match self {
            Self::And(operands) => operands
                .iter()
                .map(|operand| operand.compute_implied_bounds(get_leaf_bounds))
                .fold(Interval::ALL, Interval::intersection),
            Self::Or(operands) => operands
                .iter()
                .map(|operand| operand.compute_implied_bounds(get_leaf_bounds))
                .fold(EMPTY, Interval::convex_hull),
            Self::InRange(metric, required) => get_leaf_bounds(*metric, *required),
        }
    }
}

/// A constraint expression, with the item values that it refers to.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub expr: ConstraintExpr,
    item_values: Vec<Arc<[f64]>>,
    /// One entry for each vector of `item_values`, so that the search of a group need not scan the
    /// values of all items.
    value_statistics: Vec<ItemValueStatistics>,
}

/// Precomputed properties of one vector of item values.
#[derive(Clone, Copy, Debug)]
struct ItemValueStatistics {
    summary: ValueSummary,
    /// Whether every value is 0 or 1.
    is_indicator: bool,
}

impl Default for Constraint {
    fn default() -> Self {
        Self::unconstrained().clone()
    }
}

impl Constraint {
    /// The constraint that every pattern satisfies.
    pub fn unconstrained() -> &'static Self {
        static UNCONSTRAINED: Constraint = Constraint {
            expr: ConstraintExpr::TRUE,
            item_values: Vec::new(),
            value_statistics: Vec::new(),
        };
        &UNCONSTRAINED
    }

    pub fn is_unconstrained(&self) -> bool {
        self.expr == ConstraintExpr::TRUE
    }

    /// Registers a value for each item, indexed by item code. Equal vectors share an id.
    pub fn add_item_values(&mut self, values: impl IntoIterator<Item = f64>) -> ItemValuesId {
        let values: Arc<[f64]> = values.into_iter().collect();
        let index = self.item_values.iter().position(|existing| *existing == values);
        index.map_or_else(|| self.push_item_values(values), ItemValuesId)
    }

    fn push_item_values(&mut self, values: Arc<[f64]>) -> ItemValuesId {
        self.value_statistics.push(ItemValueStatistics {
            summary: values.iter().copied().collect(),
            is_indicator: values.iter().all(|&value| value == 0.0 || value == 1.0),
        });
        self.item_values.push(values);
        ItemValuesId(self.item_values.len() - 1)
    }

    /// The same constraint restricted to `items`. The new code of an item is its index in `items`.
    pub fn select_items(&self, items: &[Item]) -> Self {
        let mut selected = Self::unconstrained().with_expr(self.expr.clone());
        for values in &self.item_values {
            selected.push_item_values(items.iter().map(|&item| values[item as usize]).collect());
        }
        selected
    }

    #[inline(always)]
    pub fn item_values(&self, values_id: ItemValuesId) -> &[f64] {
        &self.item_values[values_id.0]
    }

    #[inline(always)]
    pub fn all_item_values(&self) -> &[Arc<[f64]>] {
        &self.item_values
    }

    /// Replaces the expression by its conjunction with `expr`.
    pub fn add_conjunct(&mut self, expr: ConstraintExpr) {
        self.expr = ConstraintExpr::from_conjuncts([
            std::mem::replace(&mut self.expr, ConstraintExpr::TRUE),
            expr,
        ]);
    }

    /// A constraint with another expression over the same item values.
    pub fn with_expr(&self, expr: ConstraintExpr) -> Self {
        Self {
            expr,
            item_values: self.item_values.clone(),
            value_statistics: self.value_statistics.clone(),
        }
    }

    /// Evaluates the constraint on a set of patterns. `get_bounds` returns the interval of each
    /// metric in that set.
    #[inline]
    pub fn evaluate_bounds(&self, get_bounds: impl Fn(PatternMetric) -> Interval) -> TruthValue {
        self.expr.evaluate_bounds(&get_bounds)
    }

    /// The operands of the top-level AND.
    #[inline]
    pub fn conjuncts(&self) -> &[ConstraintExpr] {
        match &self.expr {
            ConstraintExpr::And(operands) => operands,
            expr => std::slice::from_ref(expr),
        }
    }

    /// The leaves that are not under an OR, and so must all be true.
    #[inline]
    pub fn iter_required_ranges(&self) -> impl Iterator<Item = (PatternMetric, Interval)> {
        self.conjuncts().iter().filter_map(|operand| match operand {
            ConstraintExpr::InRange(metric, required) => Some((*metric, *required)),
            _ => None,
        })
    }

    /// The interval of `metric` in the patterns that satisfy the constraint.
    pub fn compute_bounds(&self, metric: PatternMetric) -> Interval {
        self.expr.compute_implied_bounds(&|leaf_metric, required| {
            if leaf_metric == metric { required } else { Interval::ALL }
        })
    }

    /// The minimum count of a pattern that satisfies the constraint, in a group of weight
    /// `total_weight`.
    pub fn min_count(&self, total_weight: u64) -> u64 {
        let counts = self.expr.compute_implied_bounds(&|metric, required| match metric {
            PatternMetric::Count => required,
            PatternMetric::Support => {
                Interval::at_least(support_to_min_count(required.low, total_weight) as f64)
            }
            _ => Interval::ALL,
        });
        counts.low.ceil() as u64
    }

    /// Returns a predicate that is false for an item if no pattern with that item in `part`
    /// satisfies the constraint, regardless of its other items.
    pub fn build_item_filter(&self, part: PatternPart) -> impl Fn(Item) -> bool {
        move |item| {
            let get_bounds = |metric| match metric {
                PatternMetric::Sum(summed_part, values_id) if summed_part == part => {
                    let value = self.item_values(values_id)[item as usize];
                    let summary = self.value_statistics[values_id.0].summary;
                    let low = if summary.negative_sum < 0.0 { f64::NEG_INFINITY } else { value };
                    let high = if summary.positive_sum > 0.0 { f64::INFINITY } else { value };
                    Interval::new(low, high)
                }
                _ => Interval::ALL,
            };
            self.evaluate_bounds(get_bounds).is_possible()
        }
    }
}
