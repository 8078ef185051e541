//! The output columns of a search with the option `contrast`.

use std::sync::Arc;

use datafusion::arrow::array::Int64Array;
use datafusion::common::Result;
use datafusion_mining_algorithms::search::{ContrastSide, Objective, PatternStatistics};

use super::OutputBatchBuilder;
use super::batch_statistics::BatchStatistics;
use crate::encoding::build_measure_array;
use crate::signature::columns::{
    COUNT, GROWTH, LOG_P_VALUE, OTHER_COUNT, OTHER_SUPPORT, P_VALUE, SUPPORT, TARGET_COUNT,
    TARGET_SUPPORT,
};
use crate::signature::{ColumnRole, ColumnSpec};

/// Computes `count`, `support` and the columns that a contrast adds.
pub(super) fn compute_contrast_columns(
    builder: &mut OutputBatchBuilder,
    statistics: BatchStatistics,
) -> Result<()> {
    let mut writer = ContrastColumnWriter { builder, statistics };
    writer.write_count(&COUNT, |pattern| pattern.count)?;
    writer.write_count(&TARGET_COUNT, |pattern| pattern.target_count)?;
    writer.write_count(&OTHER_COUNT, PatternStatistics::other_count)?;
    for (column, side) in
        [SUPPORT, TARGET_SUPPORT, OTHER_SUPPORT].iter().zip(ContrastSide::VARIANTS)
    {
        writer.write_measure(column, |pattern, totals| pattern.compute_support(side, totals))?;
    }
    writer.write_measure(&GROWTH, |pattern, totals| {
        // Signed integers convert to `f64` faster than unsigned ones.
        (pattern.target_count * totals.other_count()) as i64 as f64
            / (pattern.other_count() * totals.target_count) as i64 as f64
    })?;
    for column in [P_VALUE, LOG_P_VALUE] {
        // The role of the column has the alternative hypothesis of the call.
        if let Some(ColumnRole::Objective(Objective::Contrast(measure))) =
            writer.builder.find_required_column(&column).map(|column| column.role)
        {
            writer
                .write_measure(&column, |pattern, totals| measure.compute_value(pattern, totals))?;
        }
    }
    Ok(())
}

/// Computes columns from the statistics of each pattern.
struct ContrastColumnWriter<'a, 'b> {
    builder: &'a mut OutputBatchBuilder<'b>,
    statistics: BatchStatistics<'a>,
}

impl ContrastColumnWriter<'_, '_> {
    fn write_count(
        &mut self,
        column: &ColumnSpec,
        get_count: impl Fn(PatternStatistics) -> u64,
    ) -> Result<()> {
        self.builder.compute_column(column, |_| {
            let counts = self.statistics.map_rows(|_| |_, pattern| get_count(pattern) as i64);
            Ok(Arc::new(Int64Array::from(counts)))
        })
    }

    /// Computes `column` by calling `compute_measure` with the statistics of each pattern and the
    /// totals of its group.
    fn write_measure(
        &mut self,
        column: &ColumnSpec,
        compute_measure: impl Fn(PatternStatistics, PatternStatistics) -> f64 + Copy,
    ) -> Result<()> {
        self.builder.compute_column(column, |_| {
            let values = self
                .statistics
                .map_rows(|totals| move |_, pattern| compute_measure(pattern, totals));
            Ok(build_measure_array(values))
        })
    }
}
