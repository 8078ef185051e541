//! Converts Arrow arrays to Python objects. A list becomes a tuple, which can be a dictionary key
//! or a grouping key in pandas.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, FieldRef, Float64Type, Int64Type, TimeUnit, UInt64Type,
};
use datafusion::arrow::util::display::array_value_to_string;
use foldhash::HashMap;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDelta, PyDict, PyInt, PyString, PyTuple, PyTzInfo};

use crate::error::IntoPyResult;

const MICROSECONDS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 24 * 3600;

type Object<'py> = Bound<'py, PyAny>;

/// Creates one object for each distinct string and integer, because patterns repeat a few items.
pub struct ObjectConverter<'py> {
    py: Python<'py>,
    strings: HashMap<String, Object<'py>>,
    integers: HashMap<i64, Object<'py>>,
}

impl<'py> ObjectConverter<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, strings: HashMap::default(), integers: HashMap::default() }
    }

    pub fn convert_array(&mut self, array: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
        use DataType::*;
        let py = self.py;
        match array.data_type() {
            Boolean => convert_values(py, array.as_boolean()),
            UInt64 => convert_values(py, array.as_primitive::<UInt64Type>()),
            data_type if data_type.is_integer() => self.convert_integers(array),
            data_type if data_type.is_floating() => {
                convert_values(py, cast_array(array, &Float64)?.as_primitive::<Float64Type>())
            }
            data_type if data_type.is_decimal() => {
                let decimal_class = py.import("decimal")?.getattr("Decimal")?;
                convert_rows(py, array, |row| decimal_class.call1((format_value(array, row)?,)))
            }
            Utf8 | LargeUtf8 | Utf8View => {
                Ok(self.convert_strings(cast_array(array, &Utf8)?.as_string()))
            }
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
                convert_values(py, cast_array(array, &LargeBinary)?.as_binary::<i64>())
            }
            Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => {
                convert_temporal_values(py, array)
            }
            List(field)
            | LargeList(field)
            | ListView(field)
            | LargeListView(field)
            | FixedSizeList(field, _) => self.convert_lists(array, field),
            Struct(_) => self.convert_structs(array.as_struct()),
            Dictionary(_, value_type) => self.convert_array(&cast_array(array, value_type)?),
            RunEndEncoded(_, field) => self.convert_array(&cast_array(array, field.data_type())?),
            _ => convert_rows(py, array, |row| format_value(array, row)?.into_bound_py_any(py)),
        }
    }

    fn convert_integers(&mut self, array: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
        let py = self.py;
        let array = cast_array(array, &DataType::Int64)?;
        let values = array.as_primitive::<Int64Type>().values();
        convert_rows(py, &array, |row| {
            let create_object = || PyInt::new(py, values[row]).into_any();
            Ok(self.integers.entry(values[row]).or_insert_with(create_object).clone())
        })
    }

    fn convert_strings(&mut self, array: &StringArray) -> Vec<Object<'py>> {
        let convert_string = |text: Option<&str>| {
            let Some(text) = text else { return self.py.None().into_bound(self.py) };
            self.strings.get(text).cloned().unwrap_or_else(|| {
                let object = PyString::new(self.py, text).into_any();
                self.strings.insert(text.to_owned(), object.clone());
                object
            })
        };
        array.iter().map(convert_string).collect()
    }

    fn convert_lists(&mut self, array: &ArrayRef, field: &FieldRef) -> PyResult<Vec<Object<'py>>> {
        let array = cast_array(array, &DataType::LargeList(field.clone()))?;
        let lists = array.as_list::<i64>();
        // A slice of a list array keeps the elements of all rows.
        let offsets = lists.value_offsets();
        let get_offset = |row: usize| (offsets[row] - offsets[0]) as usize;
        let elements = lists.values().slice(offsets[0] as usize, get_offset(lists.len()));
        let elements = self.convert_array(&elements)?;
        convert_rows(self.py, lists, |row| {
            Ok(PyTuple::new(self.py, &elements[get_offset(row)..get_offset(row + 1)])?.into_any())
        })
    }

    fn convert_structs(&mut self, array: &StructArray) -> PyResult<Vec<Object<'py>>> {
        let py = self.py;
        let names: Vec<_> =
            array.column_names().iter().map(|name| PyString::new(py, name)).collect();
        let columns = array.columns().iter().map(|column| self.convert_array(column));
        let columns = columns.collect::<PyResult<Vec<_>>>()?;
        convert_rows(py, array, |row| {
            let dict = PyDict::new(py);
            for (name, column) in names.iter().zip(&columns) {
                dict.set_item(name, &column[row])?;
            }
            Ok(dict.into_any())
        })
    }
}

/// Returns `None` for each NULL of `array`, and calls `convert_row` for each other row.
fn convert_rows<'py>(
    py: Python<'py>,
    array: &dyn Array,
    mut convert_row: impl FnMut(usize) -> PyResult<Object<'py>>,
) -> PyResult<Vec<Object<'py>>> {
    let nulls = array.logical_nulls();
    let mut objects = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        objects.push(if is_null { py.None().into_bound(py) } else { convert_row(row)? });
    }
    Ok(objects)
}

fn convert_values<'py>(
    py: Python<'py>,
    values: impl IntoIterator<Item = impl IntoPyObject<'py>>,
) -> PyResult<Vec<Object<'py>>> {
    values.into_iter().map(|value| value.into_bound_py_any(py)).collect()
}

/// Python's types have a resolution of microseconds. A timestamp with a time zone is in UTC.
fn convert_temporal_values<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
    use DataType::{Date32, Date64, Duration, Int64, Time32, Time64, Timestamp};
    let microsecond_type = match array.data_type() {
        Duration(_) => Duration(TimeUnit::Microsecond),
        Time32(_) | Time64(_) => Time64(TimeUnit::Microsecond),
        Timestamp(_, time_zone) => Timestamp(TimeUnit::Microsecond, time_zone.clone()),
        _ => Timestamp(TimeUnit::Microsecond, None),
    };
    let microseconds = cast_array(&cast_array(array, &microsecond_type)?, &Int64)?;
    let microseconds = microseconds.as_primitive::<Int64Type>();
    let utc = PyTzInfo::utc(py)?;
    let time_zone = matches!(microsecond_type, Timestamp(_, Some(_))).then_some(&*utc);
    let epoch = PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, time_zone)?;

    convert_rows(py, array, |row| {
        let delta = create_timedelta(py, microseconds.value(row))?;
        match array.data_type() {
            Duration(_) => Ok(delta.into_any()),
            Date32 | Date64 => epoch.add(delta)?.call_method0("date"),
            Time32(_) | Time64(_) => epoch.add(delta)?.call_method0("time"),
            _ => epoch.add(delta),
        }
    })
}

fn create_timedelta(py: Python<'_>, microseconds: i64) -> PyResult<Bound<'_, PyDelta>> {
    let seconds = microseconds / MICROSECONDS_PER_SECOND;
    let days = (seconds / SECONDS_PER_DAY) as i32;
    let remaining_seconds = (seconds % SECONDS_PER_DAY) as i32;
    let remaining_microseconds = (microseconds % MICROSECONDS_PER_SECOND) as i32;
    PyDelta::new(py, days, remaining_seconds, remaining_microseconds, true)
}

fn cast_array(array: &ArrayRef, data_type: &DataType) -> PyResult<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, data_type, &options).into_py_result()
}

fn format_value(array: &ArrayRef, row: usize) -> PyResult<String> {
    array_value_to_string(array, row).into_py_result()
}
