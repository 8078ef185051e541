//! The distinct items of an input, which map item codes back to values.

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, AsArray, make_array};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::compute::{SortOptions, cast, sort_to_indices, take};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::QueryContext;

use super::index_maps::{IndexMaps, remap_indices};
use super::interner::Interner;
use super::value_dictionary::ValueDictionary;
use super::{NO_CODE, build_list_array};
use crate::common::error::IntoDataFusion;

/// The distinct items of an input, in ascending order.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    pub values: ValueDictionary,
    /// The value of each item, if all items are integers that fit in an `i32`.
    integer_values: Option<Vec<u32>>,
}

impl Vocabulary {
    /// Merges the distinct values of all `partitions`, of which there must be at least one. Also
    /// returns, for each partition, the final code of each of its values, which is [`NO_CODE`] for
    /// NULL.
    pub fn merge_partitions(
        partitions: &[ArrayRef],
        query_context: &QueryContext,
    ) -> Result<(Self, IndexMaps)> {
        // The values are copied twice: into the interner, and in sorted order.
        let input_size: usize =
            partitions.iter().map(|values| values.get_array_memory_size()).sum();
        let _reservation = query_context.try_reserve(2 * input_size).into_datafusion()?;

        let mut interner = Interner::new([partitions[0].data_type()])?;
        let mut code_maps = partitions
            .iter()
            .map(|values| interner.intern_columns(std::slice::from_ref(values)))
            .collect::<Result<IndexMaps>>()?;
        let unsorted = interner.into_key_array()?;

        // The final code of a value is its rank.
        let nulls_last = SortOptions { descending: false, nulls_first: false };
        let order = sort_to_indices(&unsorted, Some(nulls_last), None)?;
        let order = order.slice(0, unsorted.len() - unsorted.null_count());
        let mut ranks = vec![NO_CODE; unsorted.len()];
        order.values().iter().zip(0..).for_each(|(&code, rank)| ranks[code as usize] = rank);
        code_maps.iter_mut().for_each(|code_map| remap_indices(code_map, &ranks));

        let sorted = take(&unsorted, &order, None)?;
        let integer_values = convert_to_small_integers(&sorted);
        Ok((Self { values: ValueDictionary::new(sorted), integer_values }, code_maps))
    }

    pub fn len(&self) -> usize {
        self.values.array.len()
    }

    pub fn memory_size(&self) -> usize {
        self.values.memory_size() + self.len() * size_of::<u32>()
    }

    /// Returns the values that an algorithm can emit instead of codes, so that
    /// [`Self::decode_item_lists`] needs no lookup.
    pub fn integer_values(&self) -> Option<&[u32]> {
        self.integer_values.as_deref()
    }

    /// Builds an array from `items`, which are codes or, if `are_integer_values`, entries of
    /// [`Self::integer_values`].
    pub fn decode_items(&self, items: Vec<u32>, are_integer_values: bool) -> Result<ArrayRef> {
        if !are_integer_values {
            return self.values.decode_codes(&items);
        }
        let data_type = self.values.array.data_type();
        let item_count = items.len();
        let buffer = match data_type.primitive_width() {
            Some(4) => Buffer::from_vec(items),
            _ => Buffer::from_vec(items.iter().map(|&value| i64::from(value as i32)).collect()),
        };
        Ok(make_array(
            ArrayData::builder(data_type.clone()).len(item_count).add_buffer(buffer).build()?,
        ))
    }

    /// As [`Self::decode_items`], for a list array.
    pub fn decode_item_lists(
        &self,
        lists: FlatLists,
        are_integer_values: bool,
    ) -> Result<ArrayRef> {
        build_list_array(lists.offsets, self.decode_items(lists.values, are_integer_values)?)
    }
}

/// Returns the bits of each value as an `i32`, or `None` unless all values are integers in that
/// range.
fn convert_to_small_integers(values: &ArrayRef) -> Option<Vec<u32>> {
    use DataType::{Date32, Int32, Int64, UInt32, UInt64};
    if !matches!(values.data_type(), Int32 | Int64 | UInt32 | UInt64 | Date32) {
        return None;
    }
    let widened = cast(values, &Int64).ok()?;
    let narrow_value = |value: Option<i64>| Some(i32::try_from(value?).ok()? as u32);
    widened.as_primitive::<Int64Type>().iter().map(narrow_value).collect()
}
