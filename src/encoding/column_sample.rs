//! Samples the first rows of a column, for checks of inferred roles and formats.

use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::compute::{concat, take};
use datafusion::common::Result;

use super::{cast_strict, normalize_type};

pub(super) const MAX_SAMPLE_ROWS: usize = 4096;

/// The first values of a column in one partition.
#[derive(Default)]
pub struct ColumnSample {
    chunks: Vec<ArrayRef>,
    pub(super) row_count: usize,
}

impl ColumnSample {
    pub fn add_values(&mut self, column: &ArrayRef) -> Result<()> {
        let row_count = column.len().min(MAX_SAMPLE_ROWS - self.row_count);
        if row_count > 0 {
            // `take` copies the values, so that the sample does not keep the batch alive.
            let values = take(column, &UInt32Array::from_iter_values(0..row_count as u32), None)?;
            self.chunks.push(cast_strict(&values, &normalize_type(column.data_type()))?);
            self.row_count += row_count;
        }
        Ok(())
    }

    /// Returns the values of all `samples`, or `None` if they are empty.
    pub fn concat_partitions<'s>(
        samples: impl Iterator<Item = &'s Self>,
    ) -> Result<Option<ArrayRef>> {
        let chunks: Vec<_> = samples.flat_map(|sample| &sample.chunks).map(AsRef::as_ref).collect();
        Ok((!chunks.is_empty()).then(|| concat(&chunks)).transpose()?)
    }

    pub fn memory_size(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.get_array_memory_size()).sum()
    }
}
