//! Reads the statistics of each pattern in a batch from its packed counts.

use datafusion_mining_algorithms::search::PatternStatistics;

use super::group_runs::GroupRuns;
use crate::encoding::transactions::TransactionGroups;

/// The counts of a batch of patterns, with the groups that determine how they are packed.
#[derive(Clone, Copy)]
pub(super) struct BatchStatistics<'a> {
    pub groups: &'a TransactionGroups,
    pub runs: &'a GroupRuns,
    pub packed_counts: &'a [u64],
}

impl BatchStatistics<'_> {
    /// Computes a value for each row. `create_mapper` is called with the totals of each run's
    /// group, and returns a function of a row's index and statistics.
    #[inline(always)]
    pub fn map_rows<T, F: Fn(usize, PatternStatistics) -> T>(
        self,
        create_mapper: impl Fn(PatternStatistics) -> F,
    ) -> Vec<T> {
        let mut values = Vec::with_capacity(self.packed_counts.len());
        for run in self.runs.iter() {
            let packing = self.groups.get_count_packing(run.group);
            let map_row = create_mapper(self.groups.get_totals(run.group));
            let rows = run.rows.clone().zip(&self.packed_counts[run.rows.clone()]);
            values.extend(rows.map(|(row, &count)| map_row(row, packing.unpack_counts(count))));
        }
        values
    }
}
