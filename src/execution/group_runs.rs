//! The run-length encoded group of each row in a batch of patterns.

use std::ops::Range;

/// Consecutive rows that belong to one group.
pub(super) struct GroupRun {
    pub group: usize,
    pub rows: Range<usize>,
}

/// The runs of a batch, in row order and without gaps.
#[derive(Default)]
pub(super) struct GroupRuns(Vec<GroupRun>);

impl GroupRuns {
    /// Creates the runs of a batch whose rows all belong to `group`.
    pub fn from_group(group: usize, row_count: usize) -> Self {
        Self(vec![GroupRun { group, rows: 0..row_count }])
    }

    /// Appends `row_count` rows of `group`.
    pub fn push(&mut self, group: usize, row_count: usize) {
        let start = self.row_count();
        self.0.push(GroupRun { group, rows: start..start + row_count });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn row_count(&self) -> usize {
        self.0.last().map_or(0, |run| run.rows.end)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, GroupRun> {
        self.0.iter()
    }

    /// Returns the runs that overlap `rows`, each truncated to that range.
    pub fn intersect(&self, rows: Range<usize>) -> impl Iterator<Item = GroupRun> {
        let first_index = self.0.partition_point(|run| run.rows.end <= rows.start);
        let runs = self.0[first_index..].iter().take_while(move |run| run.rows.start < rows.end);
        runs.map(move |run| GroupRun {
            group: run.group,
            rows: run.rows.start.max(rows.start)..run.rows.end.min(rows.end),
        })
    }

    /// Returns the runs of a batch that consists of `rows`.
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        let mut runs = Self::default();
        for run in self.intersect(rows) {
            runs.push(run.group, run.rows.len());
        }
        runs
    }
}
