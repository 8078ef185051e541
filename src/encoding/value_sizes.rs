//! Computes the sizes of Arrow values, to bound the size of a batch before it is built.

use std::ops::Range;

use datafusion::arrow::array::{
    Array, AsArray, OffsetSizeTrait, RecordBatch, downcast_dictionary_array,
};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};

/// If no value exceeds this many bytes, the maximum size is used for every value, which avoids a
/// lookup per value.
const MAX_UNIFORM_SIZE: usize = 64;

/// The size in bytes of each value of an array from which output values are copied.
#[derive(Clone, Debug)]
pub struct ValueSizes {
    /// The size of the largest value.
    max_size: usize,
    /// The size of the whole array.
    total_size: usize,
    /// Empty if `max_size` is at most [`MAX_UNIFORM_SIZE`].
    sizes: Vec<u32>,
}

impl ValueSizes {
    pub fn new(array: &dyn Array) -> Self {
        let total_size = compute_slice_size(array, 0..array.len());
        // Numbers and short strings are the common case, and need no size for each value.
        let strings = array.as_string_opt::<i32>();
        let max_length = strings.and_then(|strings| strings.offsets().lengths().max());
        let max_size = max_length.map(|length| length + size_of::<i32>());
        let max_size = max_size.or(array.data_type().primitive_width());
        if let Some(max_size) = max_size.filter(|&size| size <= MAX_UNIFORM_SIZE) {
            return Self { max_size, total_size, sizes: Vec::new() };
        }
        let sizes = (0..array.len()).map(|row| compute_slice_size(array, row..row + 1));
        let sizes: Vec<_> = sizes.map(|size| u32::try_from(size).unwrap_or(u32::MAX)).collect();
        let max_size = sizes.iter().max().map_or(0, |&size| size as usize);
        let sizes = if max_size > MAX_UNIFORM_SIZE { sizes } else { Vec::new() };
        Self { max_size, total_size, sizes }
    }

    /// Returns an upper bound on the total bytes of the values at `indices`, which may repeat.
    pub fn sum_sizes(&self, indices: &[u32]) -> usize {
        self.sum_sizes_lazily(indices.len(), indices.iter().copied())
    }

    /// As [`Self::sum_sizes`], for `index_count` indices that are computed only if sizes differ.
    pub fn sum_sizes_lazily(
        &self,
        index_count: usize,
        indices: impl Iterator<Item = u32>,
    ) -> usize {
        if self.sizes.is_empty() {
            return index_count * self.max_size;
        }
        indices.map(|index| self.sizes[index as usize] as usize).sum()
    }

    /// An upper bound on the size of a list of `value_count` distinct values, and of their indices.
    pub fn bound_distinct_size(&self, value_count: usize) -> usize {
        value_count.saturating_mul(self.max_size).min(self.total_size)
            + value_count * size_of::<u32>()
    }

    pub fn memory_size(&self) -> usize {
        size_of_val(&self.sizes[..])
    }
}

/// Returns the bytes that a copy of `rows` needs, with views and dictionaries unpacked, and without
/// null bitmaps. For list views, unions and run-end encoding it assumes rows of equal size.
pub fn compute_slice_size(array: &dyn Array, rows: Range<usize>) -> usize {
    let compute_view_size = |views: &[u128]| -> usize {
        views[rows.clone()].iter().map(|&view| size_of::<u128>() + view as u32 as usize).sum()
    };
    match array.data_type() {
        DataType::Null | DataType::Boolean => rows.len(),
        DataType::Utf8 => compute_offset_size(array.as_string::<i32>().offsets(), rows, None),
        DataType::LargeUtf8 => compute_offset_size(array.as_string::<i64>().offsets(), rows, None),
        DataType::Binary => compute_offset_size(array.as_binary::<i32>().offsets(), rows, None),
        DataType::LargeBinary => {
            compute_offset_size(array.as_binary::<i64>().offsets(), rows, None)
        }
        DataType::Utf8View => compute_view_size(array.as_string_view().views()),
        DataType::BinaryView => compute_view_size(array.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => rows.len() * width.as_usize(),
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            compute_offset_size(lists.offsets(), rows, Some(lists.values()))
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            compute_offset_size(lists.offsets(), rows, Some(lists.values()))
        }
        DataType::Map(..) => {
            compute_offset_size(array.as_map().offsets(), rows, Some(array.as_map().entries()))
        }
        DataType::FixedSizeList(_, length) => {
            let elements = rows.start * length.as_usize()..rows.end * length.as_usize();
            compute_slice_size(array.as_fixed_size_list().values(), elements)
        }
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter();
            fields.map(|field| compute_slice_size(field, rows.clone())).sum()
        }
        data_type => downcast_dictionary_array! {
            array => {
                let keys = rows.clone().filter_map(|row| array.key(row));
                let sizes = keys.map(|key| compute_slice_size(array.values(), key..key + 1));
                compute_slice_size(array.keys(), rows) + sizes.sum::<usize>()
            },
            _ => {
                let mean_size = || array.get_buffer_memory_size().div_ceil(array.len().max(1));
                rows.len() * data_type.primitive_width().unwrap_or_else(mean_size)
            }
        },
    }
}

/// Returns the bytes of `rows`, including their offsets. `offsets` index `elements`, or a byte
/// buffer if `elements` is `None`.
fn compute_offset_size<O: OffsetSizeTrait>(
    offsets: &[O],
    rows: Range<usize>,
    elements: Option<&dyn Array>,
) -> usize {
    let range = offsets[rows.start].as_usize()..offsets[rows.end].as_usize();
    rows.len() * size_of::<O>()
        + elements.map_or(range.len(), |elements| compute_slice_size(elements, range))
}

/// Returns the bytes to reserve while `batch` is retained. Of a buffer that is shared with other
/// batches, only the part that its rows use is counted.
pub fn compute_retained_size(batch: &RecordBatch) -> usize {
    let sizes = batch.columns().iter().map(|column| {
        column.get_buffer_memory_size().min(compute_slice_size(column, 0..column.len()))
    });
    sizes.sum()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{ArrayRef, StringArray};
    use datafusion::arrow::compute::cast;

    use super::*;
    use crate::encoding::build_list_array;

    #[test]
    fn sizes_are_payload_plus_offsets_in_every_string_layout() {
        let strings: ArrayRef = Arc::new(StringArray::from(vec!["ab".into(), "x".repeat(1000)]));
        let dictionary = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
        for (data_type, overhead) in [
            (DataType::Utf8, 4),
            (DataType::LargeBinary, 8),
            (DataType::Utf8View, 16),
            (dictionary, 1 + 4),
        ] {
            let array = cast(&strings, &data_type).unwrap();
            assert_eq!(ValueSizes::new(&array).sum_sizes(&[1, 0, 1]), 2002 + 3 * overhead);
            let lists = build_list_array(vec![0, 1, 2], array).unwrap().slice(1, 1);
            assert_eq!(ValueSizes::new(&lists).sum_sizes(&[0]), 4 + 1000 + overhead);
        }
    }
}
