//! Normalizes and flattens list columns.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, ListArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::common::{Result, exec_err};

use super::{build_list_type, cast_strict, get_element_type};

/// The result of [`flatten_lists`].
pub struct FlattenedLists {
    /// The concatenated elements of all lists.
    pub values: ArrayRef,
    /// The number of elements of each list.
    pub lengths: Vec<u32>,
}

/// Concatenates the elements of `lists`. A NULL list is empty.
pub fn flatten_lists(lists: &ArrayRef) -> Result<FlattenedLists> {
    let mut lists = to_list_array(lists)?;
    let is_null_with_elements = |(index, length)| length > 0 && lists.is_null(index);
    if lists.null_count() > 0 && lists.offsets().lengths().enumerate().any(is_null_with_elements) {
        // Arrow allows a NULL list to have elements. `take` does not copy them.
        let indices = UInt32Array::from_iter_values(0..lists.len() as u32);
        lists = to_list_array(&take(&lists, &indices, None)?)?;
    }
    let start = lists.value_offsets()[0] as usize;
    let end = lists.value_offsets()[lists.len()] as usize;
    let lengths = lists.offsets().lengths().map(|length| length as u32).collect();
    Ok(FlattenedLists { values: lists.values().slice(start, end - start), lengths })
}

/// Returns the index range of each list in `lists.values()`.
pub fn iter_list_ranges(lists: &ListArray) -> impl Iterator<Item = Range<usize>> {
    lists.value_offsets().windows(2).map(|bounds| bounds[0] as usize..bounds[1] as usize)
}

/// Converts an array of any list type to a `ListArray`.
pub fn to_list_array(array: &ArrayRef) -> Result<ListArray> {
    match (array.as_any().downcast_ref::<ListArray>(), get_element_type(array.data_type())) {
        (Some(list), _) => Ok(list.clone()),
        (None, Some(element)) => {
            to_list_array(&cast_strict(array, &build_list_type(element.clone()))?)
        }
        (None, None) => exec_err!("expected a list, not {}", array.data_type()),
    }
}
