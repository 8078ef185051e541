//! Divides the patterns that a search emits into batches of bounded size in bytes.

use std::cell::RefCell;
use std::ops::Range;

use datafusion::common::Result;

use super::batch_channel::BatchPermit;
use super::group_runs::{GroupRun, GroupRuns};
use super::search_job::DecodeFn;
use super::slice_rows::SliceRows;
use super::{ExecutionContext, ExecutionState, PatternFilter, PatternSource};
use crate::encoding::transactions::Transactions;
use crate::encoding::value_sizes::ValueSizes;
use crate::signature::columns::IDS;

/// The bytes that every column needs for each row: a number or a list offset.
const FIXED_COLUMN_SIZE: usize = size_of::<u64>();

/// Splits batches of patterns by the decoded size of the columns that `filter` requires.
pub struct BatchSplitter<'a, P> {
    state: &'a ExecutionState,
    source: &'a dyn PatternSource<P>,
    filter: &'a PatternFilter,
    /// The size of each group's key, for each required group column.
    key_sizes: Vec<ValueSizes>,
}

impl<'a, P: SliceRows> BatchSplitter<'a, P> {
    pub fn new(
        context: &ExecutionContext<'a>,
        source: &'a dyn PatternSource<P>,
        filter: &'a PatternFilter,
    ) -> Self {
        let group_columns = context.spec.columns.iter().zip(&source.get_transactions().groups.keys);
        let key_sizes = group_columns
            .filter(|(column, _)| {
                filter.required_columns().iter().any(|required| required.field == column.field)
            })
            .map(|(_, keys)| ValueSizes::new(keys))
            .collect();
        Self { state: context.state, source, filter, key_sizes }
    }

    /// Splits `patterns` by decoded size, and calls `build_batch` with each part, its group runs,
    /// and a permit that reserves the memory of its columns.
    pub(super) fn for_each_batch(
        &self,
        patterns: P,
        runs: &GroupRuns,
        mut build_batch: impl FnMut(P, &GroupRuns, BatchPermit) -> Result<()>,
    ) -> Result<()> {
        let row_count = patterns.counts().len();
        let patterns = RefCell::new(patterns);
        let estimate_size = |rows| self.estimate_size(&patterns.borrow(), runs, rows);
        self.state.for_each_batch(0..row_count, &estimate_size, &mut |rows, permit| {
            if rows.len() == row_count {
                return build_batch(patterns.take(), runs, permit);
            }
            let part = patterns.borrow().slice_rows(rows.clone());
            build_batch(part, &runs.slice_rows(rows), permit)
        })
    }

    /// Returns whether each of the `patterns` of `group` satisfies the filter's residual predicate.
    pub fn evaluate_residual(
        &self,
        patterns: P,
        group: usize,
        decode: DecodeFn<P>,
    ) -> Result<Vec<bool>> {
        let groups = &self.source.get_transactions().groups;
        let runs = GroupRuns::from_group(group, patterns.counts().len());
        let mut is_satisfied = Vec::new();
        self.for_each_batch(patterns, &runs, |part, runs, _permit| {
            match self.filter.decode_and_filter(part, groups, runs, decode, None)?.mask {
                Some(mask) => is_satisfied.extend(&mask),
                None => is_satisfied.resize(is_satisfied.len() + runs.row_count(), true),
            }
            Ok(())
        })?;
        Ok(is_satisfied)
    }

    /// Returns an upper bound in bytes on the required columns of `rows`.
    fn estimate_size(&self, patterns: &P, runs: &GroupRuns, rows: Range<usize>) -> usize {
        let mut size = rows.len() * self.filter.required_columns().len() * FIXED_COLUMN_SIZE
            + self.source.estimate_size(patterns, rows.clone(), self.filter);
        let Transactions { groups, ids, .. } = self.source.get_transactions();
        let ids = ids.as_ref().filter(|_| self.filter.is_column_required(&IDS));
        for GroupRun { group, rows } in runs.intersect(rows) {
            let key_sizes = self.key_sizes.iter().map(|sizes| sizes.sum_sizes(&[group as u32]));
            size += rows.len() * key_sizes.sum::<usize>();

            let Some(ids) = ids else { continue };
            let packing = groups.get_count_packing(group);
            let transaction_count = groups.transaction_range(group).len();
            for &packed_count in &patterns.counts()[rows] {
                // Each transaction in `ids` adds a weight of at least 1 to the count.
                let count = packing.unpack_counts(packed_count).count;
                size += ids.sizes.bound_distinct_size(transaction_count.min(count as usize));
            }
        }
        size
    }
}
