//! Writes result rows that include columns of their group and of their known pattern.

use std::ops::Range;
use std::sync::OnceLock;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::common::Result;

use super::output_layout::{ColumnOrigin, OutputLayout};
use crate::encoding::transactions::TransactionGroups;
use crate::encoding::value_sizes::ValueSizes;
use crate::execution::{ExecutionContext, RowWriter};

/// For each result row, its index in `groups` and in `patterns`. The index is NULL if the row has
/// no group or no pattern.
pub struct SourceRows<'a> {
    pub groups: &'a TransactionGroups,
    pub group_indices: UInt32Array,
    pub patterns: &'a RecordBatch,
    pub pattern_indices: UInt32Array,
}

enum ColumnSource<'a, T> {
    Computed(T),
    Taken { values: &'a ArrayRef, indices: UInt32Array },
}

/// Sends rows that have the columns of an [`OutputLayout`].
pub struct LayoutWriter<'a, T> {
    layout: &'a OutputLayout<T>,
    writer: RowWriter<'a>,
    /// For each column that is copied from the groups or the patterns, the sizes of its values.
    /// They are computed on first use.
    source_sizes: Vec<OnceLock<ValueSizes>>,
}

impl<'a, T: Copy> LayoutWriter<'a, T> {
    pub fn new(layout: &'a OutputLayout<T>, context: &ExecutionContext<'a>) -> Result<Self> {
        let source_sizes = layout.columns.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { layout, writer: RowWriter::new(context)?, source_sizes })
    }

    /// Sends one row for each entry of `sources`. The callbacks are those of
    /// [`RowWriter::send_rows`], but are called only for computed columns. Every call must have the
    /// same `groups` and `patterns` in `sources`.
    pub fn send_rows(
        &self,
        sources: &SourceRows,
        estimate_size: impl Fn(T, Range<usize>) -> usize,
        mut compute_column: impl FnMut(T, Range<usize>) -> Result<ArrayRef>,
    ) -> Result<()> {
        let find_source = |column: usize, rows: &Range<usize>| {
            let (values, indices) = match self.layout.columns[column].origin {
                ColumnOrigin::Group(key) => (&sources.groups.keys[key], &sources.group_indices),
                ColumnOrigin::Pattern(index) => {
                    (sources.patterns.column(index), &sources.pattern_indices)
                }
                ColumnOrigin::Computed(computed) => return ColumnSource::Computed(computed),
            };
            ColumnSource::Taken { values, indices: indices.slice(rows.start, rows.len()) }
        };
        self.writer.send_rows(
            sources.pattern_indices.len(),
            |column, rows| match find_source(column, &rows) {
                ColumnSource::Computed(computed) => estimate_size(computed, rows),
                ColumnSource::Taken { values, indices } => {
                    let sizes = self.source_sizes[column].get_or_init(|| ValueSizes::new(values));
                    sizes.sum_sizes_lazily(indices.len(), indices.iter().flatten())
                }
            },
            |column, rows| match find_source(column, &rows) {
                ColumnSource::Computed(computed) => compute_column(computed, rows),
                ColumnSource::Taken { values, indices } => Ok(take(values, &indices, None)?),
            },
        )
    }
}
