//! Converts between Arrow arrays and the memory of NumPy arrays, without linking NumPy.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayData, ArrayRef, BooleanArray, make_array};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::column::Column;
use crate::error::IntoPyResult;

/// Each name is `str(dtype)`, which differs for a type without the native byte order.
static TYPES_BY_NAME: [(&str, DataType); 20] = [
    ("bool", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::UInt8),
    ("uint16", DataType::UInt16),
    ("uint32", DataType::UInt32),
    ("uint64", DataType::UInt64),
    ("float16", DataType::Float16),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("datetime64[s]", DataType::Timestamp(TimeUnit::Second, None)),
    ("datetime64[ms]", DataType::Timestamp(TimeUnit::Millisecond, None)),
    ("datetime64[us]", DataType::Timestamp(TimeUnit::Microsecond, None)),
    ("datetime64[ns]", DataType::Timestamp(TimeUnit::Nanosecond, None)),
    ("timedelta64[s]", DataType::Duration(TimeUnit::Second)),
    ("timedelta64[ms]", DataType::Duration(TimeUnit::Millisecond)),
    ("timedelta64[us]", DataType::Duration(TimeUnit::Microsecond)),
    ("timedelta64[ns]", DataType::Duration(TimeUnit::Nanosecond)),
];

/// The entries of `__array_interface__` for a one-dimensional array.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ArrayInterface {
    /// The address of the first value, and whether the array is read-only.
    data: (usize, bool),
    shape: (usize,),
    /// `None` if the values are contiguous.
    strides: Option<(isize,)>,
}

pub fn find_type_name(data_type: &DataType) -> Option<&'static str> {
    let data_type = match data_type {
        DataType::Timestamp(unit, _) => &DataType::Timestamp(*unit, None),
        other => other,
    };
    TYPES_BY_NAME.iter().find(|(_, known_type)| known_type == data_type).map(|&(name, _)| name)
}

/// NumPy stores a Boolean in one byte.
fn get_value_width(data_type: &DataType) -> usize {
    data_type.primitive_width().unwrap_or(1)
}

pub fn import_array(array: &Bound<'_, PyAny>, owner: Py<PyAny>) -> PyResult<ArrayRef> {
    let type_name = array.getattr("dtype")?.to_string();
    let interface: ArrayInterface = array.getattr("__array_interface__")?.extract()?;
    let data_type = TYPES_BY_NAME.iter().find(|&&(name, _)| name == type_name);
    let address = NonNull::new(interface.data.0 as *mut u8);
    let (Some((_, data_type)), Some(address), None) = (data_type, address, interface.strides)
    else {
        let message = format!("expected a contiguous array of numbers, not one of {type_name}");
        return Err(PyTypeError::new_err(message));
    };

    let (length,) = interface.shape;
    let owners = Arc::new(AssertUnwindSafe([array.clone().unbind(), owner]));
    // SAFETY: the array has `length` contiguous values at `address`. NumPy neither frees nor moves
    // them while `owners` refers to it.
    let buffer = unsafe {
        Buffer::from_custom_allocation(address, length * get_value_width(data_type), owners)
    };
    if *data_type == DataType::Boolean {
        let values = BooleanBuffer::collect_bool(length, |index| buffer[index] != 0);
        return Ok(Arc::new(BooleanArray::new(values, None)));
    }
    let builder = ArrayData::builder(data_type.clone()).len(length).add_buffer(buffer);
    builder.align_buffers(true).build().map(make_array).into_py_result()
}

/// `column` must have one of `TYPES_BY_NAME`.
pub fn export_values<'py>(py: Python<'py>, column: &Column) -> PyResult<Bound<'py, PyByteArray>> {
    let width = get_value_width(&column.data_type);
    PyByteArray::new_with(py, column.row_count() * width, |bytes| {
        let mut start = 0;
        for chunk in &column.chunks {
            let data = match column.data_type {
                DataType::Boolean => cast(chunk, &DataType::UInt8).into_py_result()?.to_data(),
                _ => chunk.to_data(),
            };
            let values = &data.buffers()[0][data.offset() * width..][..data.len() * width];
            bytes[start..][..values.len()].copy_from_slice(values);
            start += values.len();
        }
        Ok(())
    })
}
