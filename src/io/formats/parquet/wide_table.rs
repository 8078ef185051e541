//! Reads a Parquet file that has thousands of columns and few rows.
//!
//! UPSTREAM(datafusion): its scan finds each column by a linear search on the name, which is
//! quadratic in the column count. Its row group pruning and parallel reads have no benefit for a
//! single batch.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use crate::io::files::listed_file::ListedFile;

const MIN_COLUMNS: usize = 2000;
const MAX_ROWS: usize = 8192;

/// The number of columns per read. It bounds memory, because each open column has its own buffers.
const COLUMNS_PER_READ: usize = 1024;

/// A table that reads one Parquet file as a single batch.
#[derive(Clone, Debug)]
pub struct WideParquetTable {
    file: ListedFile,
    /// The types in which the file is decoded.
    schema: SchemaRef,
}

impl WideParquetTable {
    /// Whether a file of this shape is read by this table instead of by DataFusion.
    pub fn is_wide_file(column_count: usize, row_count: usize) -> bool {
        column_count >= MIN_COLUMNS && (1..=MAX_ROWS).contains(&row_count)
    }

    pub fn new(file: &ListedFile, schema: Schema) -> Self {
        Self { file: file.clone(), schema: Arc::new(schema) }
    }
}

#[async_trait]
impl TableProvider for WideParquetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&projection)?);
        let scan = WideParquetScan { table: self.clone(), projection, schema: Arc::clone(&schema) };
        let scans = vec![Arc::new(scan) as _];
        Ok(Arc::new(StreamingTableExec::try_new(schema, scans, None, [], false, limit)?))
    }
}

/// The only partition of a scan.
#[derive(Clone, Debug)]
struct WideParquetScan {
    table: WideParquetTable,
    projection: Vec<usize>,
    schema: SchemaRef,
}

impl WideParquetScan {
    async fn read_batch(self) -> Result<RecordBatch> {
        let file = self.table.file.to_file()?;
        let options = ArrowReaderOptions::new().with_schema(self.table.schema);
        let footer = ArrowReaderMetadata::load(&file, options)?;
        let row_count = footer.metadata().file_metadata().num_rows() as usize;
        // The reader returns columns in the file's order.
        let mut sorted_projection = self.projection.clone();
        sorted_projection.sort_unstable();
        sorted_projection.dedup();
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for columns in sorted_projection.chunks(COLUMNS_PER_READ) {
            let mask = ProjectionMask::roots(footer.parquet_schema(), columns.iter().copied());
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
                file.try_clone()?,
                footer.clone(),
            );
            let mut batches = reader.with_projection(mask).with_batch_size(row_count).build()?;
            let Some(batch) = batches.next() else {
                return Ok(RecordBatch::new_empty(self.schema));
            };
            arrays.extend_from_slice(batch?.columns());
            // Yield so that a cancelled query can drop this future.
            tokio::task::yield_now().await;
        }
        let get_array = |column: &usize| {
            Arc::clone(&arrays[sorted_projection.partition_point(|other| other < column)])
        };
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        let arrays = self.projection.iter().map(get_array).collect();
        Ok(RecordBatch::try_new_with_options(self.schema, arrays, &options)?)
    }
}

impl PartitionStream for WideParquetScan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batch_stream = futures::stream::once(self.clone().read_batch());
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batch_stream))
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{AsArray, Int64Array};
    use datafusion::arrow::datatypes::Int64Type;
    use datafusion::common::TableReference;
    use datafusion::execution::SessionStateBuilder;
    use datafusion::parquet::arrow::ArrowWriter;

    use super::*;
    use crate::io::enable_path_tables;

    #[tokio::test]
    async fn wide_scan_returns_projected_columns_of_all_row_groups() -> Result<()> {
        let create_column = |index: i64| {
            (format!("c{index}"), Arc::new(Int64Array::from(vec![index, 1])) as ArrayRef)
        };
        let batch = RecordBatch::try_from_iter((0..2100).map(create_column))?;
        let file = tempfile::Builder::new().suffix(".parquet").tempfile()?;
        let mut writer = ArrowWriter::try_new(file.as_file(), batch.schema(), None)?;
        for _ in 0..3 {
            writer.write(&batch)?;
            writer.flush()?;
        }
        writer.close()?;

        let context = enable_path_tables(SessionStateBuilder::new().with_default_features());
        let table =
            context.table_provider(TableReference::bare(file.path().to_str().unwrap())).await?;
        let reversed_indices: Vec<usize> = (0..2100).rev().collect();
        for columns in [reversed_indices, vec![7, 2099, 7], Vec::new()] {
            let scan = table.scan(&context.state(), Some(&columns), &[], None).await?;
            assert!(scan.is::<StreamingTableExec>());
            let actual =
                datafusion::physical_plan::collect(scan, context.task_ctx()).await?.remove(0);
            assert_eq!(actual.num_rows(), 6);
            assert_eq!(actual.num_columns(), columns.len());
            for (array, &column) in actual.columns().iter().zip(&columns) {
                assert_eq!(
                    array.as_primitive::<Int64Type>().values()[..],
                    [column as i64, 1].repeat(3)
                );
            }
        }
        Ok(())
    }
}
