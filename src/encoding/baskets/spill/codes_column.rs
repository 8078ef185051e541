//! The column of item codes in spilled and exchanged batches.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, UInt32Array};
use datafusion::arrow::datatypes::{DataType, Field, UInt32Type};
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::FlatLists;

use crate::encoding::{build_list_array, build_list_type};

pub fn build_codes_field() -> Field {
    Field::new("codes", build_list_type(DataType::UInt32), false)
}

/// Converts lists of item codes to a list array, without copying them.
pub fn build_codes_array(lists: FlatLists) -> Result<ArrayRef> {
    build_list_array(lists.offsets, Arc::new(UInt32Array::from(lists.values)))
}

/// The inverse of [`build_codes_array`].
pub fn read_codes_array(codes: &ArrayRef) -> FlatLists {
    let lists = codes.as_list::<i32>();
    let offsets = lists.value_offsets();
    let values = lists.values().as_primitive::<UInt32Type>().values();
    FlatLists {
        values: values[offsets[0] as usize..offsets[offsets.len() - 1] as usize].to_vec(),
        offsets: offsets.iter().map(|end| (end - offsets[0]) as u32).collect(),
    }
}
