//! Gives an event log without `id` a constant id, which makes each of its groups one sequence.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::Result;

use crate::encoding::transactions::{InputColumn, TransactionColumns};

fn create_id_field() -> FieldRef {
    Arc::new(Field::new("id", DataType::Int32, false))
}

/// Returns `columns` as they are in the result of [`prepend_id_array`].
pub(super) fn prepend_id_column(columns: &TransactionColumns) -> TransactionColumns {
    let mut columns = columns.clone();
    for column in columns.groups.iter_mut().chain(&mut columns.weight).chain(&mut columns.contrast)
    {
        column.index += 1;
    }
    columns.id = vec![InputColumn { index: 0, field: create_id_field() }];
    columns
}

/// Returns `batch` with the constant id as its first column.
pub(super) fn prepend_id_array(batch: &RecordBatch) -> Result<RecordBatch> {
    let ids: ArrayRef = Arc::new(Int32Array::from_value(0, batch.num_rows()));
    let mut fields = vec![create_id_field()];
    fields.extend_from_slice(batch.schema_ref().fields());
    let arrays = [&[ids], batch.columns()].concat();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}
