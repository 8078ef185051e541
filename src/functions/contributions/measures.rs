//! The measures of a segment, which are computed from its sums and those of its group.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::contribution::{SegmentSums, SideSums};
use datafusion_mining_algorithms::search::{Direction, Objective};

use crate::encoding::build_measure_array;
use crate::encoding::exact_sums::{SumScale, SumType};
use crate::execution::OutputBatchBuilder;
use crate::signature::{ColumnRole, ColumnSpec, ColumnType, OutputColumn};

const TARGET_VALUE: ColumnSpec = ColumnSpec::new(
    "target_value",
    ColumnType::Value,
    "The metric of the segment's rows for which `contrast` is true. A sum is a `BIGINT`, a \
     `DECIMAL` or a `DOUBLE`, depending on the type of `metric`, and is 0 if there are no rows. A \
     ratio is a `DOUBLE`.",
);

const OTHER_VALUE: ColumnSpec = ColumnSpec::new(
    "other_value",
    ColumnType::Value,
    "The metric of the segment's rows for which `contrast` is false.",
);

const DIFFERENCE: ColumnSpec =
    ColumnSpec::new("difference", ColumnType::Value, "`target_value` minus `other_value`.");

const RELATIVE_DIFFERENCE: ColumnSpec = ColumnSpec::new(
    "relative_difference",
    ColumnType::Float64,
    "`difference` divided by `other_value`.",
)
.into_nullable();

const UNEXPECTED_DIFFERENCE: ColumnSpec = ColumnSpec::new(
    "unexpected_difference",
    ColumnType::Float64,
    "`target_value` minus the value that it would have if the segment had changed by the same \
     factor as the rows outside it.",
)
.into_nullable();

const CONTRIBUTION: ColumnSpec = ColumnSpec::new(
    "contribution",
    ColumnType::Value,
    "The difference over all rows of the group, minus the difference without the segment's rows. \
     Without `per`, it equals `difference`.",
);

pub const MEASURE_COLUMNS: &[ColumnSpec] = &[
    TARGET_VALUE,
    OTHER_VALUE,
    DIFFERENCE,
    RELATIVE_DIFFERENCE,
    UNEXPECTED_DIFFERENCE,
    CONTRIBUTION,
];

/// Returns the [`MEASURE_COLUMNS`] of a sum of `sum_type`, or of a ratio if that is `None`.
pub fn build_measure_columns(sum_type: Option<SumType>) -> impl Iterator<Item = OutputColumn> {
    const OBJECTIVE: ColumnRole =
        ColumnRole::Objective(Objective::Contribution(Direction::Maximize));
    MEASURE_COLUMNS.iter().map(move |&spec| match sum_type {
        None => spec.into_nullable().to_column_of(DataType::Float64),
        Some(sum_type) if [DIFFERENCE.name, CONTRIBUTION.name].contains(&spec.name) => {
            spec.with_role(OBJECTIVE).to_column_of(sum_type.data_type())
        }
        Some(sum_type) => spec.to_column_of(sum_type.data_type()),
    })
}

/// The totals and scales of one group. Its methods return NaN for an undefined measure.
pub struct GroupMetric {
    pub totals: SegmentSums,
    pub scale: SumScale,
    /// Set if the metric is a ratio.
    pub per_scale: Option<SumScale>,
}

impl GroupMetric {
    fn compute_value(&self, sums: SegmentSums, select_side: fn(SideSums) -> i128) -> f64 {
        let sum = self.scale.to_f64(select_side(sums.metric));
        self.per_scale.map_or(sum, |scale| sum / scale.to_f64(select_side(sums.per)))
    }

    fn compute_target_value(&self, sums: SegmentSums) -> f64 {
        self.compute_value(sums, |sums| sums.target)
    }

    fn compute_other_value(&self, sums: SegmentSums) -> f64 {
        self.compute_value(sums, |sums| sums.other)
    }

    fn compute_difference(&self, sums: SegmentSums) -> f64 {
        match self.per_scale {
            Some(_) => self.compute_target_value(sums) - self.compute_other_value(sums),
            None => self.scale.to_f64(sums.metric.net_change()),
        }
    }

    fn compute_relative_difference(&self, sums: SegmentSums) -> f64 {
        self.compute_difference(sums) / self.compute_other_value(sums)
    }

    fn compute_unexpected_difference(&self, sums: SegmentSums) -> f64 {
        let rest = self.subtract_from_totals(sums);
        let factor = self.compute_target_value(rest) / self.compute_other_value(rest);
        self.compute_target_value(sums) - self.compute_other_value(sums) * factor
    }

    fn compute_contribution(&self, sums: SegmentSums) -> f64 {
        self.compute_difference(self.totals)
            - self.compute_difference(self.subtract_from_totals(sums))
    }

    fn subtract_from_totals(&self, sums: SegmentSums) -> SegmentSums {
        SegmentSums { metric: self.totals.metric - sums.metric, per: self.totals.per - sums.per }
    }
}

/// Computes the columns of [`build_measure_columns`] from the sums of each row.
pub struct MeasureWriter<'a, 'b> {
    pub columns: &'a mut OutputBatchBuilder<'b>,
    pub row_sums: &'a [SegmentSums],
    pub group_metrics: &'a [GroupMetric],
}

impl MeasureWriter<'_, '_> {
    pub fn write_measures(mut self, sum_type: Option<SumType>) -> Result<()> {
        if let Some(sum_type) = sum_type {
            self.write_sum(&TARGET_VALUE, sum_type, |sums| sums.target)?;
            self.write_sum(&OTHER_VALUE, sum_type, |sums| sums.other)?;
            self.write_sum(&DIFFERENCE, sum_type, SideSums::net_change)?;
            self.write_sum(&CONTRIBUTION, sum_type, SideSums::net_change)?;
        } else {
            self.write_double(&TARGET_VALUE, GroupMetric::compute_target_value)?;
            self.write_double(&OTHER_VALUE, GroupMetric::compute_other_value)?;
            self.write_double(&DIFFERENCE, GroupMetric::compute_difference)?;
            self.write_double(&CONTRIBUTION, GroupMetric::compute_contribution)?;
        }
        self.write_double(&RELATIVE_DIFFERENCE, GroupMetric::compute_relative_difference)?;
        self.write_double(&UNEXPECTED_DIFFERENCE, GroupMetric::compute_unexpected_difference)
    }

    fn write_sum(
        &mut self,
        column: &ColumnSpec,
        sum_type: SumType,
        select_sum: fn(SideSums) -> i128,
    ) -> Result<()> {
        self.columns.compute_column(column, |columns| {
            let rows = columns.iter_row_groups().zip(self.row_sums);
            Ok(sum_type.build_array(rows.map(|(group, sums)| {
                self.group_metrics[group].scale.to_objective_value(select_sum(sums.metric))
            })))
        })
    }

    fn write_double(
        &mut self,
        column: &ColumnSpec,
        compute_measure: fn(&GroupMetric, SegmentSums) -> f64,
    ) -> Result<()> {
        self.columns.compute_column(column, |columns| {
            let rows = columns.iter_row_groups().zip(self.row_sums);
            // Adding 0 replaces a negative zero, which DataFusion sorts and compares as less than
            // 0.
            let values =
                rows.map(|(group, &sums)| compute_measure(&self.group_metrics[group], sums) + 0.0);
            Ok(build_measure_array(values.collect()))
        })
    }
}
