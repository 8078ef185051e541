//! Builds an Arrow batch from a batch of patterns.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, RecordBatch, RecordBatchOptions, UInt32Array,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion_mining_algorithms::primitives::FlatLists;

use super::batch_statistics::BatchStatistics;
use super::contrast::compute_contrast_columns;
use super::group_runs::GroupRuns;
use crate::encoding::build_count_array;
use crate::encoding::transactions::{TransactionGroups, Transactions};
use crate::signature::columns::{COUNT, IDS, SUPPORT};
use crate::signature::{ColumnId, OutputColumn};

/// Collects the columns of one output batch. It computes only the columns that the query selects or
/// that the residual predicate refers to.
pub struct OutputBatchBuilder<'a> {
    required_columns: &'a [OutputColumn],
    groups: &'a TransactionGroups,
    runs: &'a GroupRuns,
    /// The arrays computed so far, by column name.
    arrays: HashMap<&'a str, ArrayRef>,
    /// The rows to return. `None` means all.
    pub(super) mask: Option<BooleanBuffer>,
}

impl<'a> OutputBatchBuilder<'a> {
    pub(super) fn new(
        required_columns: &'a [OutputColumn],
        groups: &'a TransactionGroups,
        runs: &'a GroupRuns,
        mask: Option<BooleanBuffer>,
    ) -> Self {
        Self { required_columns, groups, runs, arrays: HashMap::new(), mask }
    }

    /// Whether [`Self::compute_column`] computes `column`.
    pub fn is_column_required(&self, column: &impl ColumnId) -> bool {
        self.find_required_column(column).is_some()
    }

    pub(super) fn find_required_column(&self, column: &impl ColumnId) -> Option<&'a OutputColumn> {
        self.required_columns.iter().find(|required| required.is_computed_as(column))
    }

    /// Calls `compute_array` and stores its result as `column`, if that column is required and
    /// has not been computed yet.
    pub fn compute_column(
        &mut self,
        column: &impl ColumnId,
        compute_array: impl FnOnce(&Self) -> Result<ArrayRef>,
    ) -> Result<()> {
        if let Some(required) = self.find_required_column(column)
            && !self.arrays.contains_key(column.column_name())
        {
            let array = compute_array(self)?;
            self.arrays.insert(required.field.name(), array);
        }
        Ok(())
    }

    /// Computes `count`, `support` and the columns of a contrast from the `counts` of a pattern
    /// batch.
    pub fn compute_count_columns(&mut self, counts: Vec<u64>) -> Result<()> {
        let Self { groups, runs, .. } = *self;
        if groups.contrast.is_some() {
            let statistics = BatchStatistics { groups, runs, packed_counts: &counts };
            return compute_contrast_columns(self, statistics);
        }
        self.compute_column(&SUPPORT, |builder| {
            let supports = builder.map_rows_with_total(|row, total_weight| {
                counts[row] as i64 as f64 / total_weight as f64
            });
            Ok(Arc::new(Float64Array::from(supports)))
        })?;
        self.compute_column(&COUNT, |_| Ok(build_count_array(counts)))
    }

    /// Computes `ids` from the tidset of each pattern. The indices in `tidsets` are relative to the
    /// first transaction of the pattern's group.
    pub fn compute_ids_column(
        &mut self,
        transactions: &Transactions,
        mut tidsets: FlatLists,
    ) -> Result<()> {
        let Some(ids) = &transactions.ids else { return Ok(()) };
        self.compute_column(&IDS, |builder| {
            for (row, group) in builder.iter_row_groups().enumerate() {
                let group_offset = transactions.groups.transaction_range(group).start as u32;
                let value_range = tidsets.get_range(row);
                let tidset = &mut tidsets.values[value_range];
                tidset.sort_unstable();
                tidset.iter_mut().for_each(|transaction| *transaction += group_offset);
            }
            ids.decode_lists(&tidsets)
        })
    }

    /// Calls `map_row` with the index of each row and the total weight of its group.
    #[inline(always)]
    pub fn map_rows_with_total<T>(&self, map_row: impl Fn(usize, u64) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.runs.row_count());
        for run in self.runs.iter() {
            let total_weight = self.groups.total_weights[run.group];
            values.extend(run.rows.clone().map(|row| map_row(row, total_weight)));
        }
        values
    }

    /// Returns the group index of each row.
    pub fn iter_row_groups(&self) -> impl Iterator<Item = usize> + use<'a> {
        self.runs.iter().flat_map(|run| std::iter::repeat_n(run.group, run.rows.len()))
    }

    /// Removes the rows for which `mask` is false from the result.
    pub fn retain_rows(&mut self, mask: BooleanBuffer) {
        self.mask = Some(match &self.mask {
            Some(previous_mask) => previous_mask & &mask,
            None => mask,
        });
    }

    /// Computes each of `group_columns` that is in `required_columns`.
    pub(super) fn compute_group_columns(&mut self, group_columns: &[OutputColumn]) -> Result<()> {
        for (column, keys) in group_columns.iter().zip(&self.groups.keys) {
            let mut required_columns = self.required_columns.iter();
            if let Some(required) = required_columns.find(|required| required.field == column.field)
            {
                let groups: Vec<u32> = self.iter_row_groups().map(|group| group as u32).collect();
                let array = take(keys, &UInt32Array::from(groups), None)?;
                self.arrays.insert(required.field.name(), array);
            }
        }
        Ok(())
    }

    /// Returns the columns of `schema`, without applying the mask.
    pub(super) fn build_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let get_array = |name: &str| {
            self.arrays.get(name).cloned().ok_or_else(|| {
                internal_datafusion_err!("the decoder did not compute the required column {name}")
            })
        };
        let arrays =
            schema.fields().iter().map(|field| get_array(field.name())).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.runs.row_count()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options)?)
    }
}
