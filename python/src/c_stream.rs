//! The Arrow PyCapsule interface, through which libraries exchange batches without a copy.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use datafusion_mining::render::text::escape_multiline_text;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator};

use crate::error::IntoPyResult;
use crate::rows::Rows;

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

pub fn import_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<Rows> {
    let py = capsule.py();
    let pointer = capsule.pointer_checked(Some(CAPSULE_NAME))?;
    // SAFETY: a capsule of this name points to an `ArrowArrayStream`. `from_raw` leaves a released
    // stream in its place, which the capsule's destructor ignores.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    // The producer may run a query on threads that need the GIL.
    let mut reader = py.detach(|| ArrowArrayStreamReader::try_new(stream)).into_py_result()?;

    // The metadata describes the input, for example its pandas index, and not the results.
    let schema = Arc::new(Schema::new(reader.schema().fields().clone()));
    let mut batches = Vec::new();
    while let Some(batch) = py.detach(|| read_batch(&mut reader)) {
        py.check_signals()?;
        batches.push(batch.and_then(|batch| replace_schema(&batch, &schema)).into_py_result()?);
    }
    Ok(Rows { schema, batches })
}

/// arrow-array 59 applies the offset of a sliced struct twice to the structs within it, and panics.
fn read_batch(reader: &mut ArrowArrayStreamReader) -> Option<Result<RecordBatch, ArrowError>> {
    catch_unwind(AssertUnwindSafe(|| reader.next())).unwrap_or_else(|_| {
        let message =
            "cannot import a batch; if it is a slice of nested structs, pass a copy of it";
        Some(Err(ArrowError::CDataInterface(message.into())))
    })
}

/// Returns a capsule with the batches of `iterator`, which yields `Rows` with the column types of
/// `template`. The iterator advances only when the consumer requests a batch.
#[pyfunction]
pub fn export_stream<'py>(
    template: &Rows,
    iterator: Bound<'py, PyIterator>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let py = iterator.py();
    let reader = IteratorReader {
        schema: template.schema.clone(),
        iterator: Some(iterator.unbind()),
        pending_batches: VecDeque::new(),
    };
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE_NAME)
}

/// Fails if the column types differ. The C interface does not check them.
fn replace_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)
}

/// The consumer calls it on any thread, with or without the GIL.
struct IteratorReader {
    schema: SchemaRef,
    /// `None` after an error or the last item.
    iterator: Option<Py<PyIterator>>,
    pending_batches: VecDeque<RecordBatch>,
}

impl IteratorReader {
    /// Advances the iterator until a batch is pending or the iterator is exhausted.
    fn read_batches(&mut self, py: Python<'_>) -> PyResult<()> {
        let Some(iterator) = self.iterator.take() else { return Ok(()) };
        for rows in iterator.bind(py).clone() {
            self.pending_batches.extend(rows?.cast::<Rows>()?.get().batches.iter().cloned());
            if !self.pending_batches.is_empty() {
                self.iterator = Some(iterator);
                break;
            }
        }
        Ok(())
    }
}

impl Iterator for IteratorReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.pending_batches.is_empty() {
            let result = Python::try_attach(|py| {
                self.read_batches(py).map_err(|error| describe_exception(py, &error))
            });
            if let Err(message) = result.unwrap_or_else(|| Err("Python is exiting".into())) {
                return Some(Err(ArrowError::ExternalError(message.into())));
            }
        }
        self.pending_batches.pop_front().map(|batch| replace_schema(&batch, &self.schema))
    }
}

impl RecordBatchReader for IteratorReader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Drop for IteratorReader {
    /// Closes the iterator, which cancels its query. Without the GIL, PyO3 would defer that.
    fn drop(&mut self) {
        Python::try_attach(|_| self.iterator = None);
    }
}

/// Returns the text of `error`, which is all that the C interface can pass to the consumer.
fn describe_exception(py: Python<'_>, error: &PyErr) -> String {
    // Arrow aborts the process if the text contains a NUL character.
    let message = escape_multiline_text(&error.to_string()).into_owned();
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        // SAFETY: this function has no precondition. It makes the interpreter raise the exception
        // again when the consumer returns.
        unsafe { pyo3::ffi::PyErr_SetInterrupt() };
    }
    message
}
