//! Runs the search for significant patterns in each group, and computes their p-value columns.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::Float64Array;
use datafusion::common::{Result, internal_err};
use datafusion_mining_algorithms::search::PatternBatch;
use datafusion_mining_algorithms::significance::{
    ContrastWeights, PatternFamily, SignificanceTask, SignificanceThreshold, SignificantPatterns,
};

use super::{ADJUSTED_P_VALUE, TEST_COUNT};
use crate::encoding::build_count_array;
use crate::encoding::transactions::TransactionGroups;
use crate::execution::{
    ExecutionContext, OutputBatchBuilder, PatternFilter, PatternSource, SearchJob, SliceRows,
};
use crate::signature::columns::{LOG_P_VALUE, P_VALUE};

/// The input and the callbacks of one `significant_*` call.
pub(super) struct SignificanceJob<'a, F: PatternFamily> {
    pub task: SignificanceTask,
    pub source: &'a dyn PatternSource<F::Batch>,
    /// A filter without a constraint, because `WHERE` must not change the family.
    pub filter: &'a PatternFilter,
    /// Returns the closed patterns of the group with the given index.
    pub create_family: &'a (dyn Fn(usize) -> F + Sync),
    /// Computes the columns that the closed patterns of this kind have.
    pub decode: &'a (dyn Fn(F::Batch, &mut OutputBatchBuilder) -> Result<()> + Sync),
}

impl<F: PatternFamily<Batch: SliceRows>> SignificanceJob<'_, F> {
    pub fn run(&self, context: &ExecutionContext) -> Result<()> {
        let groups = &self.source.get_transactions().groups;
        let thresholds = vec![OnceLock::new(); groups.len()];
        context.run_search(&SearchJob {
            source: self.source,
            filter: self.filter,
            search_group: &|group, search, sink| {
                let family = (self.create_family)(group);
                let packed_weights = &groups.contrast_weights(group).unwrap_or_default();
                let weights =
                    ContrastWeights { packing: groups.get_count_packing(group), packed_weights };
                let patterns = SignificantPatterns::find_threshold(
                    &family,
                    weights,
                    self.task,
                    search.query_context,
                )?;
                thresholds[group].get_or_init(|| patterns.threshold.clone());
                patterns.emit_patterns(search, sink)
            },
            decode: &|patterns, columns| {
                compute_test_columns(patterns.counts(), groups, &thresholds, columns)?;
                (self.decode)(patterns, columns)
            },
            estimate_kth_count: None,
        })?;
        context.add_note_if_empty(|| Some(self.describe_empty_result(context)));
        Ok(())
    }

    fn describe_empty_result(&self, context: &ExecutionContext) -> String {
        let groups = &self.source.get_transactions().groups;
        let has_both_sides = (0..groups.len())
            .map(|group| groups.get_totals(group))
            .any(|totals| totals.target_count > 0 && totals.other_count() > 0);
        if !has_both_sides {
            return "no patterns; contrast must be true for some transactions of a group and false \
                    for others"
                .into();
        }
        let conditions = context.describe_unmet_conditions();
        let prefix = conditions.map_or("no patterns".into(), |conditions| conditions + " and");
        format!("{prefix} are significant at alpha {}", self.task.alpha)
    }
}

/// Computes `test_count` and the p-value columns, which share one test for each pattern.
fn compute_test_columns(
    packed_counts: &[u64],
    groups: &TransactionGroups,
    thresholds: &[OnceLock<SignificanceThreshold>],
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    let needs_adjustment = columns.is_column_required(&ADJUSTED_P_VALUE);
    let needs_test = needs_adjustment
        || columns.is_column_required(&P_VALUE)
        || columns.is_column_required(&LOG_P_VALUE);
    let needs_test_counts = columns.is_column_required(&TEST_COUNT);
    let mut log_p_values: Vec<f64> = Vec::new();
    let mut adjusted_p_values: Vec<f64> = Vec::new();
    let mut test_counts = Vec::new();
    let row_groups: Vec<_> = columns.iter_row_groups().collect();
    let mut rows = 0..0;
    for run in row_groups.chunk_by(usize::eq) {
        let group = run[0];
        rows = rows.end..rows.end + run.len();
        let Some(threshold) = thresholds[group].get() else {
            return internal_err!("group {group} has patterns but no significance threshold");
        };
        if needs_test {
            let packing = groups.get_count_packing(group);
            log_p_values.extend(threshold.iter_log_p_values(&packed_counts[rows.clone()], packing));
        }
        if needs_adjustment {
            let values = log_p_values[rows.clone()].iter();
            adjusted_p_values.extend(values.map(|&value| threshold.adjust_p_value(value)));
        }
        if needs_test_counts {
            test_counts.resize(rows.end, threshold.test_count);
        }
    }

    columns.compute_column(&P_VALUE, |_| {
        Ok(Arc::new(Float64Array::from_iter_values(log_p_values.iter().map(|value| value.exp()))))
    })?;
    columns.compute_column(&LOG_P_VALUE, |_| Ok(Arc::new(Float64Array::from(log_p_values))))?;
    columns.compute_column(&ADJUSTED_P_VALUE, |_| {
        Ok(Arc::new(Float64Array::from(adjusted_p_values)))
    })?;
    columns.compute_column(&TEST_COUNT, |_| Ok(build_count_array(test_counts)))
}
