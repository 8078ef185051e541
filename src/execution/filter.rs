//! Splits a condition into a constraint, which the search applies, and a residual predicate, which
//! is evaluated on the search results.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::PhysicalExpr;
use datafusion_mining_algorithms::constraint::{
    Constraint, ConstraintClass, ConstraintExpr, Interval, PatternMetric,
};
use datafusion_mining_algorithms::search::{ContrastSide, ObjectiveBound};
use datafusion_mining_algorithms::statistics::support_to_min_count;

use super::OutputBatchBuilder;
use super::group_runs::GroupRuns;
use super::search_job::DecodeFn;
use crate::common::expression::plan_physical_expr;
use crate::encoding::cast_strict;
use crate::encoding::transactions::TransactionGroups;
use crate::predicate::{ItemValues, Predicate};
use crate::signature::{ColumnId, ColumnRole, OutputColumn, build_schema};

/// Whether `condition` implies a minimum count, a minimum support or a maximum length.
pub fn is_search_bounded_by(condition: &Expr, columns: &[OutputColumn]) -> bool {
    Predicate::new(condition, columns).is_search_bounded()
}

/// A conjunction of filters on the output columns, compiled for one loaded input.
pub struct PatternFilter {
    /// The part that the search applies. A function may add conjuncts for its own options.
    pub constraint: Constraint,
    /// The thresholds on measures with an optimistic bound. They only prune the search.
    pub objective_bounds: Vec<ObjectiveBound>,
    /// If set, the search uses this minimum support when it is lower than the threshold options. A
    /// function sets it if some patterns have a lower threshold.
    pub min_support_override: Option<f64>,
    /// For each filter, the class of its constraint, or `None` if it is only a residual predicate.
    pub(super) constraint_classes: Vec<Option<ConstraintClass>>,
    contrast_constraints: ContrastConstraints,
    residual: Option<ResidualPredicate>,
    /// The columns that are selected, or that the residual predicate refers to.
    required_columns: Vec<OutputColumn>,
    group_columns: Vec<OutputColumn>,
}

/// With a contrast, the filters that refer to a count or a support. They are not part of
/// `PatternFilter::constraint`, because a search can apply only the bounds on its pruning side.
#[derive(Default)]
struct ContrastConstraints {
    /// For each `ContrastSide`, the filters, relaxed for a search that prunes by that side.
    by_side: [Vec<ConstraintExpr>; 3],
}

/// The filters that the constraint does not fully enforce.
struct ResidualPredicate {
    expr: Arc<dyn PhysicalExpr>,
    /// The columns that `expr` refers to.
    schema: SchemaRef,
}

impl PatternFilter {
    /// Compiles `filters` on `columns`, of which the query selects those in `selected_schema`.
    /// Without `item_values`, all filters are residual.
    pub(super) fn new(
        filters: &[Expr],
        columns: &[OutputColumn],
        selected_schema: &DFSchema,
        item_values: Option<ItemValues>,
        config: &Arc<ConfigOptions>,
    ) -> Result<Self> {
        let group_columns = columns.iter().filter(|column| column.role == ColumnRole::Group);
        let mut pattern_filter = Self {
            constraint: Constraint::default(),
            objective_bounds: Predicate::from_conjuncts(filters.iter(), columns)
                .collect_objective_bounds(),
            min_support_override: None,
            constraint_classes: Vec::new(),
            contrast_constraints: ContrastConstraints::default(),
            residual: None,
            required_columns: Vec::new(),
            group_columns: group_columns.cloned().collect(),
        };

        let mut residual_filters = Vec::new();
        for filter in filters {
            let is_exact = match item_values {
                Some(item_values) => {
                    pattern_filter.add_constraint(filter, columns, item_values, config)
                }
                None => {
                    pattern_filter.constraint_classes.push(None);
                    false
                }
            };
            if !is_exact {
                residual_filters.push(filter);
            }
        }

        let residual_columns: Vec<_> =
            residual_filters.iter().flat_map(|filter| filter.column_refs()).collect();
        let is_in_residual = |column: &&OutputColumn| {
            residual_columns.iter().any(|reference| reference.name == *column.field.name())
        };
        if let Some(predicate) = conjunction(residual_filters.iter().copied().cloned()) {
            let schema = build_schema(columns.iter().filter(is_in_residual))?;
            let expr = plan_physical_expr(&predicate, &schema, config)?;
            pattern_filter.residual =
                Some(ResidualPredicate { expr, schema: Arc::clone(schema.inner()) });
        }

        let is_required = |column: &&OutputColumn| {
            is_in_residual(column)
                || selected_schema.has_column_with_unqualified_name(column.field.name())
        };
        pattern_filter.required_columns = columns.iter().filter(is_required).cloned().collect();
        Ok(pattern_filter)
    }

    /// Adds the constraint that `filter` implies. Returns whether it is equivalent to `filter`.
    fn add_constraint(
        &mut self,
        filter: &Expr,
        columns: &[OutputColumn],
        item_values: ItemValues,
        config: &Arc<ConfigOptions>,
    ) -> bool {
        let mut is_exact = true;
        let mut compile_filter = |columns: &[OutputColumn]| {
            let predicate = Predicate::new(filter, columns);
            predicate.compile_constraint(item_values, config, &mut self.constraint, &mut is_exact)
        };
        let expr = compile_filter(columns);

        let has_contrast = columns.iter().any(OutputColumn::is_of_target);
        let is_side_dependent = has_contrast
            && expr.has_leaf(&|metric, _| {
                matches!(metric, PatternMetric::Count | PatternMetric::Support)
            });
        if is_side_dependent {
            for side in ContrastSide::VARIANTS {
                let side_expr = compile_filter(&restrict_to_side(columns, side));
                self.contrast_constraints.by_side[side as usize].push(side_expr);
            }
            is_exact = false;
        }

        let has_constraint = is_exact || expr != ConstraintExpr::TRUE;
        let has_bound = !Predicate::new(filter, columns).collect_objective_bounds().is_empty();
        let class = has_constraint.then(|| self.constraint.classify_expr(&expr));
        self.constraint_classes.push(class.or(has_bound.then_some(ConstraintClass::Measure)));
        if !is_side_dependent {
            self.constraint.add_conjunct(expr);
        }
        is_exact
    }

    /// Lowers the `min_count` of a group to the count that `min_support_override` requires.
    pub(super) fn apply_support_override(&self, min_count: u64, total_weight: u64) -> u64 {
        self.min_support_override
            .map_or(min_count, |support| support_to_min_count(support, total_weight).min(min_count))
    }

    /// Returns the minimum count on `side` that the filters imply. `total_weight` is the total
    /// weight of the transactions on `side`.
    pub(super) fn compute_min_count(&self, side: ContrastSide, total_weight: u64) -> u64 {
        let side_expr = ConstraintExpr::And(self.contrast_constraints.select_side(side).to_vec());
        let side_constraint = Constraint::unconstrained().with_expr(side_expr);
        side_constraint.min_count(total_weight).max(self.constraint.min_count(total_weight))
    }

    /// Returns the constraint for the next search of `group`. With a contrast, its bounds on counts
    /// are packed like the weights of that search.
    pub fn get_group_constraint(
        &self,
        groups: &TransactionGroups,
        group: usize,
    ) -> Cow<'_, Constraint> {
        if groups.contrast.is_none() {
            return Cow::Borrowed(&self.constraint);
        }
        let packing = groups.get_count_packing(group);
        let side = packing.pruning_side();
        let totals = groups.get_totals(group);
        let mut pack_bound = |metric, interval: Interval| {
            let total_weight = totals.select_count(side);
            let min_count = match metric {
                PatternMetric::Count => interval.low.ceil() as u64,
                PatternMetric::Support => support_to_min_count(interval.low, total_weight),
                _ => return ConstraintExpr::InRange(metric, interval),
            };
            // A higher count is also unreachable, and could overflow when packed.
            let min_count = min_count.min(total_weight + 1);
            let packed_interval = Interval::at_least(packing.pack_min_count(min_count) as f64);
            ConstraintExpr::InRange(PatternMetric::Count, packed_interval)
        };

        let mut constraint = self.constraint.clone();
        for expr in self.contrast_constraints.select_side(side) {
            constraint.add_conjunct(expr.map_leaves(&mut pack_bound));
        }
        Cow::Owned(constraint)
    }

    /// Whether the query selects `column` or the residual predicate refers to it.
    pub fn is_column_required(&self, column: &impl ColumnId) -> bool {
        self.required_columns.iter().any(|required| required.is_computed_as(column))
    }

    pub(super) fn required_columns(&self) -> &[OutputColumn] {
        &self.required_columns
    }

    /// Whether the constraint enforces all filters, so that there is no residual predicate.
    pub fn is_exact(&self) -> bool {
        self.residual.is_none()
    }

    /// Computes the required columns of `patterns`. The mask of the returned builder selects the
    /// rows that are in `mask` and satisfy the residual predicate.
    pub(super) fn decode_and_filter<'a, P>(
        &'a self,
        patterns: P,
        groups: &'a TransactionGroups,
        runs: &'a GroupRuns,
        decode: DecodeFn<P>,
        mask: Option<BooleanBuffer>,
    ) -> Result<OutputBatchBuilder<'a>> {
        let mut builder = OutputBatchBuilder::new(&self.required_columns, groups, runs, mask);
        builder.compute_group_columns(&self.group_columns)?;
        decode(patterns, &mut builder)?;
        if let Some(residual) = &self.residual {
            residual.apply_to(&mut builder)?;
        }
        Ok(builder)
    }
}

impl ContrastConstraints {
    fn select_side(&self, side: ContrastSide) -> &[ConstraintExpr] {
        &self.by_side[side as usize]
    }
}

impl ResidualPredicate {
    /// Masks the rows of `builder` for which the predicate is false or NULL.
    fn apply_to(&self, builder: &mut OutputBatchBuilder) -> Result<()> {
        let batch = builder.build_batch(&self.schema)?;
        // A masked row is not part of the result, so it must not cause an evaluation error.
        let result = match &builder.mask {
            Some(mask) => self.expr.evaluate_selection(&batch, &mask.clone().into())?,
            None => self.expr.evaluate(&batch)?,
        };
        let result = cast_strict(&result.into_array(batch.num_rows())?, &DataType::Boolean)?;
        builder.retain_rows(result.as_boolean().values().clone());
        if let Some(validity) = result.nulls() {
            builder.retain_rows(validity.inner().clone());
        }
        Ok(())
    }
}

/// Returns a copy of `columns` in which the count and support columns that do not belong to `side`
/// have the role `Other`, so that bounds on these columns do not become constraints.
fn restrict_to_side(columns: &[OutputColumn], side: ContrastSide) -> Vec<OutputColumn> {
    let restrict_column = |column: &OutputColumn| match column.role {
        ColumnRole::Count(column_side) | ColumnRole::Support(column_side)
            if column_side != side =>
        {
            OutputColumn { role: ColumnRole::Other, ..column.clone() }
        }
        _ => column.clone(),
    };
    columns.iter().map(restrict_column).collect()
}
