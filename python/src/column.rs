//! A column in memory, and the constructors from which `dfmine._values` composes one.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, LargeBinaryArray,
    LargeListArray, LargeStringBuilder, NullArray, StructArray, make_array, new_empty_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options, concat, is_null, nullif};
use datafusion::arrow::datatypes::{DataType, Field, Int64Type};
use datafusion::arrow::error::ArrowError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList};

use crate::error::IntoPyResult;
use crate::numpy;
use crate::objects::ObjectConverter;

#[pyclass(frozen, from_py_object, module = "dfmine._native")]
#[derive(Clone)]
pub struct Column {
    pub data_type: DataType,
    pub chunks: Vec<ArrayRef>,
}

impl Column {
    fn new(array: ArrayRef) -> Self {
        Self { data_type: array.data_type().clone(), chunks: vec![array] }
    }

    /// Converts `array` to `small_type`, whose offsets have 32 bits, if they suffice.
    fn new_compact(array: impl Array + 'static, small_type: &DataType) -> Self {
        Self::new(cast(&array, small_type).unwrap_or_else(|_| Arc::new(array)))
    }

    pub fn concat_chunks(&self) -> Result<ArrayRef, ArrowError> {
        match &self.chunks[..] {
            [] => Ok(new_empty_array(&self.data_type)),
            chunks => concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>()),
        }
    }

    fn to_array(&self) -> PyResult<ArrayRef> {
        self.concat_chunks().into_py_result()
    }
}

/// In the arguments of the constructors, `None` is NULL.
#[pymethods]
impl Column {
    #[staticmethod]
    fn from_nulls(row_count: usize) -> Self {
        Self::new(Arc::new(NullArray::new(row_count)))
    }

    #[staticmethod]
    fn from_booleans(values: Vec<Option<bool>>) -> Self {
        Self::new(Arc::new(BooleanArray::from(values)))
    }

    #[staticmethod]
    fn from_integers(values: &Bound<'_, PyList>) -> PyResult<Self> {
        let values = values.iter().map(|value| value.extract::<Option<i64>>());
        Ok(Self::new(Arc::new(values.collect::<PyResult<Int64Array>>()?)))
    }

    #[staticmethod]
    fn from_floats(values: Vec<Option<f64>>) -> Self {
        Self::new(Arc::new(Float64Array::from(values)))
    }

    #[staticmethod]
    fn from_strings(values: &Bound<'_, PyList>) -> PyResult<Self> {
        let mut builder = LargeStringBuilder::with_capacity(values.len(), 0);
        for value in values {
            builder.append_option(value.extract::<Option<&str>>()?);
        }
        Ok(Self::new_compact(builder.finish(), &DataType::Utf8))
    }

    #[staticmethod]
    fn from_bytes(values: Vec<Option<Vec<u8>>>) -> Self {
        Self::new_compact(LargeBinaryArray::from_iter(values), &DataType::Binary)
    }

    /// Shares the memory of the NumPy array `array`, and keeps it and `owner` alive.
    #[staticmethod]
    fn from_numpy(array: &Bound<'_, PyAny>, owner: Py<PyAny>) -> PyResult<Self> {
        numpy::import_array(array, owner).map(Self::new)
    }

    /// Divides `elements` into lists. `lengths` are Int64 values whose sum is the element count.
    #[staticmethod]
    fn from_lists(lengths: &Self, elements: &Self) -> PyResult<Self> {
        let lengths = lengths.to_array()?;
        let lengths = lengths.as_primitive::<Int64Type>().values().iter();
        let offsets = OffsetBuffer::from_lengths(lengths.map(|&length| length as usize));
        let field = Arc::new(Field::new_list_field(elements.data_type.clone(), true));
        let lists = LargeListArray::try_new(field.clone(), offsets, elements.to_array()?, None);
        Ok(Self::new_compact(lists.into_py_result()?, &DataType::List(field)))
    }

    #[staticmethod]
    fn from_fields(fields: Vec<(String, Self)>) -> PyResult<Self> {
        let create_field =
            |(name, column): &(String, Self)| Field::new(name, column.data_type.clone(), true);
        let arrays = fields.iter().map(|(_, column)| column.to_array()).collect::<PyResult<_>>()?;
        let structs = StructArray::try_new(fields.iter().map(create_field).collect(), arrays, None);
        Ok(Self::new(Arc::new(structs.into_py_result()?)))
    }

    /// Creates a dictionary array, in which `keys` are indices into `values`.
    #[staticmethod]
    fn from_dictionary(keys: &Self, values: &Self) -> PyResult<Self> {
        let data_type =
            DataType::Dictionary(keys.data_type.clone().into(), values.data_type.clone().into());
        let builder = keys.to_array()?.to_data().into_builder().data_type(data_type);
        let data = builder.child_data(vec![values.to_array()?.to_data()]).build();
        Ok(Self::new(make_array(data.into_py_result()?)))
    }

    /// Casts to the Arrow type `type_name`, and fails if a value cannot be converted.
    fn cast(&self, type_name: &str) -> PyResult<Self> {
        let options = CastOptions { safe: false, ..CastOptions::default() };
        let data_type = type_name.parse().into_py_result()?;
        cast_with_options(&self.to_array()?, &data_type, &options).map(Self::new).into_py_result()
    }

    /// Replaces the values at which the Boolean column `mask` is true with NULL.
    fn set_nulls(&self, mask: &Self) -> PyResult<Self> {
        nullif(&self.to_array()?, mask.to_array()?.as_boolean()).map(Self::new).into_py_result()
    }

    /// Returns a Boolean column that is true at each NULL, or `None` if there is no NULL.
    fn find_nulls(&self) -> PyResult<Option<Self>> {
        if self.chunks.iter().all(|chunk| chunk.logical_null_count() == 0) {
            return Ok(None);
        }
        Ok(Some(Self::new(Arc::new(is_null(&self.to_array()?).into_py_result()?))))
    }

    #[getter]
    pub fn row_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }

    #[getter]
    fn type_name(&self) -> String {
        self.data_type.to_string()
    }

    #[getter]
    fn is_list(&self) -> bool {
        self.data_type.is_list()
    }

    /// The name of the equivalent NumPy type, if there is one.
    #[getter]
    fn numpy_type(&self) -> Option<&'static str> {
        numpy::find_type_name(&self.data_type)
    }

    #[getter]
    fn time_zone(&self) -> Option<&str> {
        match &self.data_type {
            DataType::Timestamp(_, time_zone) => time_zone.as_deref(),
            _ => None,
        }
    }

    /// Returns the values in the layout of `numpy_type`. The bytes of a NULL are arbitrary.
    fn to_bytearray<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        numpy::export_values(py, self)
    }

    fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut converter = ObjectConverter::new(py);
        let mut objects = Vec::with_capacity(self.row_count());
        for chunk in &self.chunks {
            py.check_signals()?;
            objects.extend(converter.convert_array(chunk)?);
        }
        Ok(objects)
    }
}
