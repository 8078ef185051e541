//! Matches the rows of the `patterns` option with the groups of the input.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::FlatLists;

use super::cast_strict;
use super::interner::Interner;
use super::transactions::TransactionGroups;

/// A `group_by` column that the pattern table also has.
#[derive(Debug)]
pub struct SharedGroupKey {
    /// The index of the column in `TransactionGroups::keys`.
    pub group_key_index: usize,
    /// The index of the column in the pattern table.
    pub pattern_column_index: usize,
    /// The type in which the two columns are compared.
    pub data_type: DataType,
}

/// An equi-join of pattern rows with input groups on their shared group keys.
pub struct PatternGroupJoin {
    /// The row indices of the patterns, indexed by the code of their shared key.
    pub rows_by_key: FlatLists,
    /// The code of the shared key of each group.
    pub group_key_codes: Vec<u32>,
}

impl PatternGroupJoin {
    pub fn new(
        groups: &TransactionGroups,
        patterns: &RecordBatch,
        shared_keys: &[SharedGroupKey],
    ) -> Result<Self> {
        if shared_keys.is_empty() {
            let rows_by_key = std::iter::once(0..patterns.num_rows() as u32).collect();
            return Ok(Self { rows_by_key, group_key_codes: vec![0; groups.len()] });
        }

        let mut interner = Interner::new(shared_keys.iter().map(|key| &key.data_type))?;
        let mut intern_keys = |get_column: &dyn Fn(&SharedGroupKey) -> Result<ArrayRef>| {
            interner
                .intern_columns(&shared_keys.iter().map(get_column).collect::<Result<Vec<_>>>()?)
        };
        let group_key_codes =
            intern_keys(&|key| cast_strict(&groups.keys[key.group_key_index], &key.data_type))?;
        let row_key_codes = intern_keys(&|key| {
            cast_strict(patterns.column(key.pattern_column_index), &key.data_type)
        })?;

        let rows = row_key_codes.iter().zip(0..).map(|(&key_code, row)| (key_code as usize, row));
        Ok(Self { rows_by_key: FlatLists::from_pairs(interner.len(), rows), group_key_codes })
    }

    /// Returns each group index with its pattern rows, followed by `None` with the rows of each key
    /// that matches no group. Entries without rows are omitted.
    pub fn list_group_patterns(&self) -> Vec<(Option<usize>, &[u32])> {
        let mut is_matched = vec![false; self.rows_by_key.len()];
        self.group_key_codes.iter().for_each(|&key_code| is_matched[key_code as usize] = true);

        let matched = self.group_key_codes.iter().enumerate();
        let matched =
            matched.map(|(group, &key_code)| (Some(group), &self.rows_by_key[key_code as usize]));
        let unmatched =
            self.rows_by_key.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched);
        let entries = matched.chain(unmatched.map(|(rows, _)| (None, rows)));
        entries.filter(|(_, rows)| !rows.is_empty()).collect()
    }
}
