//! Decodes the rows of one JSON file that DataFusion's scan cannot read.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::arrow::json::reader::Decoder;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream;

use super::RowLayout;
use super::row_reader::JsonRowReader;
use super::surrogates::unescape_surrogates;
use crate::io::text::text_file::TextFile;

const MAX_BATCH_TEXT_BYTES: usize = 4 << 20;
/// The maximum of rows times keys in a batch. A row has a cell even for the keys that it omits.
const MAX_BATCH_CELLS: usize = 1 << 20;

/// A table of one JSON file, in any layout and encoding.
#[derive(Clone, Debug)]
pub struct JsonTable {
    pub file: TextFile,
    pub schema: SchemaRef,
    pub layout: RowLayout,
    /// The id of the file's first basket.
    pub first_id: i64,
    /// The number of distinct keys in the table, at all depths.
    pub key_count: usize,
}

#[async_trait]
impl TableProvider for JsonTable {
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
        let mut table = self.clone();
        let mut projection = projection;
        // The decoder skips the keys that its schema lacks.
        if let Some(indices) = projection.take_if(|_| self.layout == RowLayout::Records) {
            table.schema = Arc::new(self.schema.project(indices)?);
        }
        let schema = Arc::clone(&table.schema);
        let scans = vec![Arc::new(table) as _];
        Ok(Arc::new(StreamingTableExec::try_new(schema, scans, projection, [], false, limit)?))
    }
}

impl PartitionStream for JsonTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches =
            stream::try_unfold(JsonBatchReader::try_new(self, &context), |reader| async {
                let mut reader = reader?;
                Ok(reader.read_batch()?.map(|batch| (batch, Ok(reader))))
            });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

/// Passes the rows of a file to Arrow's decoder, and returns its batches.
struct JsonBatchReader {
    table: JsonTable,
    rows: JsonRowReader,
    decoder: Decoder,
    batch_size: usize,
    next_id: i64,
    has_more_rows: bool,
}

impl JsonBatchReader {
    fn try_new(table: &JsonTable, context: &TaskContext) -> Result<Self> {
        let max_rows = MAX_BATCH_CELLS.div_ceil(table.key_count.max(1));
        let batch_size = context.session_config().batch_size().min(max_rows);
        let builder = match table.layout {
            RowLayout::Records => ReaderBuilder::new(Arc::clone(&table.schema)),
            RowLayout::Baskets => {
                ReaderBuilder::new_with_field(table.schema.field_with_name("items")?.clone())
            }
        };
        Ok(Self {
            table: table.clone(),
            rows: JsonRowReader::try_new(&table.file, context.memory_pool())?,
            decoder: builder
                .with_batch_size(batch_size)
                .with_coerce_primitive(true)
                .build_decoder()?,
            batch_size,
            next_id: table.first_id,
            has_more_rows: true,
        })
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut text_bytes = 0;
        while self.has_more_rows
            && self.decoder.len() < self.batch_size
            && text_bytes < MAX_BATCH_TEXT_BYTES
        {
            self.has_more_rows = self.rows.advance_row()?;
            let row = unescape_surrogates(self.rows.current_row());
            text_bytes += self
                .decoder
                .decode(row.as_bytes())
                .map_err(|cause| self.rows.create_error(cause))?;
        }
        let batch = self.decoder.flush().map_err(|cause| self.table.file.create_error(cause))?;
        match batch {
            Some(batch) if self.table.layout == RowLayout::Baskets => {
                self.add_ids(&batch).map(Some)
            }
            batch => Ok(batch),
        }
    }

    /// Prepends the column `id` to a batch of baskets.
    fn add_ids(&mut self, baskets: &RecordBatch) -> Result<RecordBatch> {
        let first_id = self.next_id;
        self.next_id += baskets.num_rows() as i64;
        let ids = Arc::new(Int64Array::from_iter_values(first_id..self.next_id));
        let columns = vec![ids as _, Arc::clone(baskets.column(0))];
        Ok(RecordBatch::try_new(Arc::clone(&self.table.schema), columns)?)
    }
}
