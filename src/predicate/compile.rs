//! Compiles a [`Predicate`] into a constraint on item codes, after the items and their attributes
//! are loaded.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion_mining_algorithms::constraint::{
    Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart, ValueSummary,
};

use super::{ItemExpr, ItemStatistic, Predicate};
use crate::common::expression::plan_physical_expr;
use crate::encoding::{build_list_array, cast_strict};
use crate::signature::{ColumnRole, OutputColumn, build_schema};

/// For a list column, returns its element value for each item code.
pub type ItemValues<'a> = &'a dyn Fn(&OutputColumn) -> Option<ArrayRef>;

/// SQL and the search add values in different orders, so a bound on a sum is relaxed by this
/// fraction of the values' magnitude. That covers the rounding error of sums of millions of values.
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// Values from this magnitude on are not used in a bound, because their sums could overflow.
const MAX_BOUNDED_MAGNITUDE: f64 = 1e30;

impl Predicate {
    /// Returns an expression that is true for every pattern that satisfies the predicate, and adds
    /// the item values that it references to `constraint`. Sets `is_exact` to false if the
    /// expression may also be true for other patterns.
    pub fn compile_constraint(
        &self,
        item_values: ItemValues,
        config: &Arc<ConfigOptions>,
        constraint: &mut Constraint,
        is_exact: &mut bool,
    ) -> ConstraintExpr {
        let mut compile_all = |operands: &[Self]| -> Vec<ConstraintExpr> {
            operands
                .iter()
                .map(|operand| {
                    operand.compile_constraint(item_values, config, constraint, is_exact)
                })
                .collect()
        };
        let relaxed_expr = match self {
            Self::And(operands) => return ConstraintExpr::from_conjuncts(compile_all(operands)),
            Self::Or(operands) => return ConstraintExpr::from_disjuncts(compile_all(operands)),
            Self::InRange(metric, interval) => {
                *is_exact &= *metric != PatternMetric::Improvement;
                return ConstraintExpr::InRange(*metric, *interval);
            }
            Self::Quantified { item_expr, expected, is_universal } => {
                if let Some(results) = item_expr
                    .evaluate_per_item(item_values, config)
                    .filter(|results| *results.data_type() == DataType::Boolean)
                {
                    // A universal condition forbids the items that violate it. An existential
                    // condition requires one of the items that satisfy it.
                    let flags = results
                        .as_boolean()
                        .values()
                        .iter()
                        .map(|result| (result == *expected) != *is_universal);
                    return constrain_flagged_items(
                        item_expr.part,
                        flags,
                        *is_universal,
                        constraint,
                    );
                }
                None
            }
            Self::StatisticInRange { item_expr, statistic, interval } => {
                item_expr.evaluate_per_item(item_values, config).and_then(|numbers| {
                    constrain_statistic(item_expr.part, &numbers, *statistic, *interval, constraint)
                })
            }
            Self::Unknown | Self::Reaches(_) => None,
        };
        *is_exact = false;
        relaxed_expr.unwrap_or(ConstraintExpr::TRUE)
    }
}

impl ItemExpr {
    /// Evaluates the expression for each item. Returns `None` if any result is NULL or an error,
    /// because an item that occurs in no pattern must not fail the query.
    fn evaluate_per_item(
        &self,
        item_values: ItemValues,
        config: &Arc<ConfigOptions>,
    ) -> Option<ArrayRef> {
        let evaluate_items = |items: ArrayRef| -> Result<ArrayRef> {
            let wrap_in_lists =
                |values: ArrayRef| build_list_array((0..=values.len() as u32).collect(), values);
            let mut lists = wrap_in_lists(items)?;
            if matches!(self.column.role, ColumnRole::Events | ColumnRole::Nested(_)) {
                lists = wrap_in_lists(lists)?;
            }
            let schema = build_schema(std::iter::once(&self.column))?;
            let batch = RecordBatch::try_new(schema.inner().clone(), vec![lists])?;
            plan_physical_expr(&self.expr, &schema, config)?
                .evaluate(&batch)?
                .into_array(batch.num_rows())
        };
        evaluate_items(item_values(&self.column)?)
            .ok()
            .filter(|results| results.logical_null_count() == 0)
    }
}

/// Returns the constraint that `part` contains no flagged item if `is_forbidden`, and otherwise at
/// least one. `flags` is indexed by item code.
fn constrain_flagged_items(
    part: PatternPart,
    flags: impl Iterator<Item = bool>,
    is_forbidden: bool,
    constraint: &mut Constraint,
) -> ConstraintExpr {
    let flags: Vec<f64> = flags.map(f64::from).collect();
    if flags.windows(2).all(|pair| pair[0] == pair[1]) {
        return if flags.contains(&1.0) == is_forbidden {
            ConstraintExpr::FALSE
        } else {
            ConstraintExpr::TRUE
        };
    }
    let interval = if is_forbidden { Interval::at_most(0.0) } else { Interval::at_least(1.0) };
    ConstraintExpr::InRange(PatternMetric::Sum(part, constraint.add_item_values(flags)), interval)
}

/// Returns a relaxed constraint that `statistic` of `numbers` over `part` is in `interval`, which
/// must have exactly one finite endpoint. `numbers` is indexed by item code.
fn constrain_statistic(
    part: PatternPart,
    numbers: &ArrayRef,
    statistic: ItemStatistic,
    interval: Interval,
    constraint: &mut Constraint,
) -> Option<ConstraintExpr> {
    let data_type = Some(numbers.data_type()).filter(|data_type| data_type.is_numeric())?;
    let doubles = cast_strict(numbers, &DataType::Float64).ok()?;
    let doubles = doubles.as_primitive::<Float64Type>().values();
    // NaN and magnitudes of at least `MAX_BOUNDED_MAGNITUDE` give no bound, so only the residual
    // predicate checks a pattern that contains such a value.
    let is_extreme = |value: &f64| value.is_nan() || value.abs() >= MAX_BOUNDED_MAGNITUDE;
    let has_extreme_value =
        constrain_flagged_items(part, doubles.iter().map(is_extreme), false, constraint);
    let is_lower_bound = interval.low.is_finite();
    let endpoint = if is_lower_bound { interval.low } else { interval.high };
    // Tolerances are multiplied by `sign`, so that they always relax the bound.
    let sign = if is_lower_bound { 1.0 } else { -1.0 };
    let create_interval = |endpoint: f64| {
        if is_lower_bound { Interval::at_least(endpoint) } else { Interval::at_most(endpoint) }
    };
    let map_values = |transform: &dyn Fn(f64) -> f64| -> Vec<f64> {
        doubles
            .iter()
            .map(|value| transform(if is_extreme(value) { 0.0 } else { *value }))
            .collect()
    };
    if is_extreme(&endpoint) {
        return None;
    }
    let statistic_expr = match statistic {
        ItemStatistic::Sum => {
            let values_id = constraint.add_item_values(map_values(&|value| {
                value + sign * RELATIVE_TOLERANCE * value.abs()
            }));
            ConstraintExpr::InRange(
                PatternMetric::Sum(part, values_id),
                create_interval(endpoint - sign * RELATIVE_TOLERANCE * endpoint.abs()),
            )
        }
        ItemStatistic::Average => {
            // The average is compared by the sign of the sum of `value - endpoint`.
            let compute_excess = |value: f64| {
                value - endpoint + sign * RELATIVE_TOLERANCE * (value.abs() + endpoint.abs())
            };
            ConstraintExpr::InRange(
                PatternMetric::Sum(part, constraint.add_item_values(map_values(&compute_excess))),
                create_interval(0.0),
            )
        }
        ItemStatistic::Range => {
            let values = map_values(&|value| value);
            let summary: ValueSummary = values.iter().copied().collect();
            let bit_width = 8 * data_type.primitive_width()? as i32;
            if (data_type.is_signed_integer() && summary.value_range() >= 2f64.powi(bit_width - 1))
                || bit_width == 16 && data_type.is_floating()
            {
                // The subtraction in SQL would overflow, or round by more than the tolerance.
                return None;
            }
            let tolerance = 1e-6 * endpoint.abs() + 1e-15 * summary.max.max(-summary.min).max(0.0);
            ConstraintExpr::InRange(
                PatternMetric::Range(part, constraint.add_item_values(values)),
                create_interval(endpoint - sign * tolerance),
            )
        }
    };
    Some(ConstraintExpr::from_disjuncts([has_extreme_value, statistic_expr]))
}
