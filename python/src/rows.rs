//! A table in memory: an input that Python has converted, or the rows that a query has returned.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::datasource::MemTable;
use datafusion_mining::ROW_INDEX_KEY;
use datafusion_mining::render::{OutputFormat, RenderOptions, ScreenSize, render_batches};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::c_stream;
use crate::column::Column;
use crate::error::IntoPyResult;
use crate::plan::Plan;

/// DataFusion distributes whole batches to its threads, and a data frame is often one batch.
const MAX_SCAN_BATCH_ROWS: usize = 1 << 17;

#[pyclass(frozen, module = "dfmine._native")]
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Rows {
    fn render_bytes(&self, options: &RenderOptions) -> PyResult<Vec<u8>> {
        let mut output = Vec::new();
        render_batches(self.schema.clone(), &self.batches, &mut output, options)
            .into_py_result()?;
        Ok(output)
    }

    pub fn render(&self, options: &RenderOptions) -> PyResult<String> {
        Ok(String::from_utf8_lossy(&self.render_bytes(options)?).trim_end().to_owned())
    }
}

#[pymethods]
impl Rows {
    /// Creates a table from names and columns of equal length. The first `index_count` columns are
    /// the index of a data frame, which `'*'` does not select.
    #[new]
    fn new(columns: Vec<(String, Column)>, index_count: usize) -> PyResult<Self> {
        let Some((first_name, first_column)) = columns.first() else {
            return Err(PyValueError::new_err("the input has no columns"));
        };
        let row_count = first_column.row_count();
        let mut fields = Vec::new();
        let mut batch_ends = BTreeSet::new();
        for (index, (name, column)) in columns.iter().enumerate() {
            if column.row_count() != row_count {
                return Err(PyValueError::new_err(format!(
                    "the column {name:?} has {} values, but {first_name:?} has {row_count}",
                    column.row_count()
                )));
            }
            let metadata = (index < index_count).then(|| (ROW_INDEX_KEY.into(), "true".into()));
            let field = Field::new(name, column.data_type.clone(), true);
            fields.push(field.with_metadata(HashMap::from_iter(metadata)));
            batch_ends.extend(column.chunks.iter().scan(0, |end, chunk| {
                *end += chunk.len();
                Some(*end)
            }));
        }
        batch_ends.remove(&0);

        let mut batch_columns = vec![Vec::new(); batch_ends.len()];
        for (_, column) in &columns {
            let slices = split_chunks(&column.chunks, &batch_ends);
            batch_columns.iter_mut().zip(slices).for_each(|(arrays, slice)| arrays.push(slice));
        }
        let schema = Arc::new(Schema::new(fields));
        let batches = (batch_columns.into_iter())
            .map(|arrays| RecordBatch::try_new(schema.clone(), arrays).into_py_result())
            .collect::<PyResult<_>>()?;
        Ok(Self { schema, batches })
    }

    /// Reads all batches of an `arrow_array_stream` capsule.
    #[staticmethod]
    fn from_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        c_stream::import_stream(capsule)
    }

    /// Reads the result of `to_ipc`.
    #[staticmethod]
    fn from_ipc(data: &[u8]) -> PyResult<Self> {
        let reader = StreamReader::try_new(data, None).into_py_result()?;
        Ok(Self {
            schema: reader.schema(),
            batches: reader.collect::<Result<_, _>>().into_py_result()?,
        })
    }

    fn to_ipc(&self) -> PyResult<Vec<u8>> {
        self.render_bytes(&RenderOptions::new(OutputFormat::Arrow))
    }

    /// Returns these rows followed by those of `others`, which have the same columns.
    fn concat(&self, others: Vec<PyRef<'_, Self>>) -> Self {
        let other_batches = others.iter().flat_map(|rows| &rows.batches);
        let batches = self.batches.iter().chain(other_batches).cloned().collect();
        Self { schema: self.schema.clone(), batches }
    }

    #[getter]
    fn column_names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    #[getter]
    fn row_count(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    #[getter]
    fn memory_size(&self) -> usize {
        self.batches.iter().map(RecordBatch::get_array_memory_size).sum()
    }

    fn get_column(&self, index: usize) -> PyResult<Column> {
        let field = self.schema.fields().get(index).ok_or_else(|| PyIndexError::new_err(index))?;
        let chunks = self.batches.iter().map(|batch| batch.column(index).clone()).collect();
        Ok(Column { data_type: field.data_type().clone(), chunks })
    }

    /// Formats up to `max_rows` rows as a text table with lines of `width` columns.
    fn render_text(&self, py: Python<'_>, max_rows: usize, width: usize) -> PyResult<String> {
        let mut options = RenderOptions::new(OutputFormat::Table);
        options.screen_size = Some(ScreenSize { width, max_rows });
        py.detach(|| self.render(&options))
    }

    fn to_plan(&self) -> PyResult<Plan> {
        let slices = self.batches.iter().flat_map(|batch| {
            let offsets = (0..batch.num_rows()).step_by(MAX_SCAN_BATCH_ROWS);
            offsets.map(|offset| {
                batch.slice(offset, MAX_SCAN_BATCH_ROWS.min(batch.num_rows() - offset))
            })
        });
        let table = MemTable::try_new(self.schema.clone(), vec![slices.collect()]);
        table.and_then(|table| Plan::try_new_scan(Arc::new(table))).into_py_result()
    }
}

/// Slices `chunks` at each of the row numbers `ends`, which include the end of every chunk.
fn split_chunks(chunks: &[ArrayRef], ends: &BTreeSet<usize>) -> Vec<ArrayRef> {
    let mut slices = Vec::new();
    let mut start = 0;
    for chunk in chunks.iter().filter(|chunk| !chunk.is_empty()) {
        let chunk_start = start;
        for &end in ends.range(chunk_start + 1..=chunk_start + chunk.len()) {
            slices.push(chunk.slice(start - chunk_start, end - start));
            start = end;
        }
    }
    slices
}
