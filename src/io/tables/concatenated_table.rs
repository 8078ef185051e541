//! A table that concatenates one table per file, in order, and appends the partition columns.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};

use crate::io::files::partitions::PartitionColumns;
use crate::io::reader::call::ReaderCall;

/// Appends the partition columns of `call.files`, if any, to `table`, which reads all those files.
/// `select_file` restricts `table` to the file with a given name.
pub fn add_partition_columns<T: TableProvider + 'static>(
    call: &ReaderCall,
    table: Arc<T>,
    select_file: impl Fn(&T, &str) -> Arc<dyn TableProvider>,
) -> Result<Arc<dyn TableProvider>> {
    if PartitionColumns::from_files(call.files)?.fields().is_empty() {
        return Ok(table);
    }
    concatenate_tables(
        call,
        call.files.iter().map(|file| select_file(&table, &file.name)).collect(),
    )
}

/// Concatenates `tables`, which has one entry for each of `call.files`. All must have the same
/// schema.
pub fn concatenate_tables(
    call: &ReaderCall,
    tables: Vec<Arc<dyn TableProvider>>,
) -> Result<Arc<dyn TableProvider>> {
    let file_schema = tables[0].schema();
    let partition_columns =
        PartitionColumns::from_files(call.files)?.exclude_columns(&file_schema)?;
    let schema = Arc::new(partition_columns.append_to_schema(&file_schema));
    Ok(Arc::new(ConcatenatedTable { schema, tables, partition_columns }))
}

/// One table per file, and the partition values of each file.
#[derive(Debug)]
struct ConcatenatedTable {
    schema: SchemaRef,
    tables: Vec<Arc<dyn TableProvider>>,
    partition_columns: PartitionColumns,
}

impl ConcatenatedTable {
    async fn scan_file(
        &self,
        file_index: usize,
        projection: &[usize],
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let partition_values = self.partition_columns.get_values(file_index)?;
        let file_column_count = self.schema.fields().len() - partition_values.len();
        let mut file_projection = Vec::new();
        let mut expressions = Vec::new();
        for &index in projection {
            let name = self.schema.field(index).name();
            let expression = match index.checked_sub(file_column_count) {
                Some(partition_index) => lit(partition_values[partition_index].clone()),
                None => {
                    file_projection.push(index);
                    Arc::new(Column::new(name, file_projection.len() - 1))
                }
            };
            expressions.push((expression, name.clone()));
        }
        let input =
            self.tables[file_index].scan(session, Some(&file_projection), &[], None).await?;
        Ok(Arc::new(ProjectionExec::try_new(expressions, input)?))
    }
}

#[async_trait]
impl TableProvider for ConcatenatedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let is_required = self.partition_columns.prune_files(filters, session);
        let mut plans = Vec::new();
        for file_index in (0..self.tables.len()).filter(|&index| is_required[index]) {
            plans.push(self.scan_file(file_index, &projection, session).await?);
        }
        let schema = Arc::new(self.schema.project(&projection)?);
        let scan = Arc::new(ConcatenatedScan { schema: Arc::clone(&schema), plans });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![scan], None, [], false, limit)?))
    }
}

/// A single partition that executes `plans` one after another, which preserves the file order.
#[derive(Debug)]
struct ConcatenatedScan {
    schema: SchemaRef,
    plans: Vec<Arc<dyn ExecutionPlan>>,
}

impl PartitionStream for ConcatenatedScan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let batches = stream::iter(self.plans.clone())
            .map(move |plan| execute_stream(plan, Arc::clone(&context)))
            .try_flatten()
            // A literal is not nullable, while a partition column is.
            .map(move |batch| Ok(batch?.with_schema(Arc::clone(&schema))?));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
