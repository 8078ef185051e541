//! Reads the projected columns of profiled files, in file order, parsing blocks in parallel.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};

use super::column_builder::ColumnBuilder;
use super::column_type::ColumnType;
use super::layout::TableLayout;
use crate::common::ROW_INDEX_KEY;
use crate::io::text::block_reader::TextBlock;
use crate::io::text::cell::notation::Notation;

/// A column with its resolved type.
#[derive(Debug)]
pub struct TableColumn {
    pub name: String,
    pub column_type: ColumnType,
    /// The notation, or the error message if it is ambiguous. The error fails only the queries that
    /// read this column.
    pub notation: Result<Notation, String>,
    /// Whether this is the unnamed index column of a data frame.
    pub is_row_index: bool,
}

/// One file of a [`TextTable`].
#[derive(Debug)]
pub struct TableFile {
    pub layout: TableLayout,
    /// For each column of the table, the index of its field in this file.
    pub field_indices: Vec<usize>,
}

/// A table of delimited text files that have the same columns.
#[derive(Debug)]
pub struct TextTable {
    schema: SchemaRef,
    columns: Arc<[TableColumn]>,
    files: Vec<Arc<TableFile>>,
}

impl TextTable {
    pub fn new(columns: Vec<TableColumn>, files: Vec<TableFile>) -> Self {
        let create_field = |column: &TableColumn| {
            let data_type = ColumnBuilder::new(column.column_type, 0).finish().data_type().clone();
            let field = Field::new(&column.name, data_type, true);
            match column.is_row_index {
                true => field.with_metadata([(ROW_INDEX_KEY.to_owned(), "true".to_owned())].into()),
                false => field,
            }
        };
        let schema = Arc::new(Schema::new(columns.iter().map(create_field).collect::<Vec<_>>()));
        Self { schema, columns: columns.into(), files: files.into_iter().map(Arc::new).collect() }
    }

    /// Returns the table with only the rows of the file `file_name`.
    pub fn select_file(&self, file_name: &str) -> Arc<dyn TableProvider> {
        let files = self.files.iter().filter(|file| &*file.layout.data_section.name == file_name);
        let files = files.cloned().collect();
        Arc::new(Self { schema: self.schema.clone(), columns: self.columns.clone(), files })
    }
}

#[async_trait]
impl TableProvider for TextTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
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
        let indices = projection.cloned().unwrap_or_else(|| (0..self.columns.len()).collect());
        let schema = Arc::new(self.schema.project(&indices)?);
        let project_column = |index: usize| {
            let column = &self.columns[index];
            let notation = column.notation.clone().map_err(DataFusionError::Plan)?;
            Ok(ProjectedColumn { index, column_type: column.column_type, notation })
        };
        let columns = indices.into_iter().map(project_column).collect::<Result<_>>()?;
        let scan =
            TextScan { schema: schema.clone(), columns, files: self.files.as_slice().into() };
        let plan =
            StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, [], false, limit);
        Ok(Arc::new(plan?))
    }
}

/// A column that a scan reads, with its index in the table.
#[derive(Debug)]
struct ProjectedColumn {
    index: usize,
    column_type: ColumnType,
    notation: Notation,
}

/// The only partition of a scan. It parses each block in a separate task, and preserves their
/// order.
#[derive(Clone, Debug)]
struct TextScan {
    schema: SchemaRef,
    columns: Arc<[ProjectedColumn]>,
    files: Arc<[Arc<TableFile>]>,
}

impl PartitionStream for TextScan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let blocks = stream::iter(self.files.to_vec()).map(|file| {
            let blocks = stream::iter(file.layout.read_blocks()?);
            Ok::<_, DataFusionError>(blocks.map_ok(move |block| (file.clone(), block)))
        });
        let scan = self.clone();
        let batches = blocks.try_flatten().map_ok(move |(file, block)| {
            let scan = scan.clone();
            let task = SpawnedTask::spawn(async move { scan.parse_block(&file, &block) });
            async {
                task.join_unwind()
                    .await
                    .map_err(|cause| DataFusionError::ExecutionJoin(cause.into()))?
            }
        });
        let batches = batches.try_buffered(2 * context.session_config().target_partitions());
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// The builder of one projected column, for one block.
struct ColumnParser {
    field_index: usize,
    notation: Notation,
    builder: ColumnBuilder,
}

impl TextScan {
    fn parse_block(&self, file: &TableFile, block: &TextBlock) -> Result<RecordBatch> {
        let layout = &file.layout;
        // A full row has at least one byte per field. This bounds the capacity if most lines are
        // empty.
        let max_row_count = block.text.len() / file.field_indices.len();
        let capacity = max_row_count.min(block.line_count as usize + 1);
        let create_parser = |column: &ProjectedColumn| ColumnParser {
            field_index: file.field_indices[column.index],
            notation: column.notation,
            builder: ColumnBuilder::new(column.column_type, capacity),
        };
        let mut parsers: Vec<_> = self.columns.iter().map(create_parser).collect();
        let mut row_count = 0;
        layout.for_each_row(block, |row| {
            row_count += 1;
            let result = parsers.iter_mut().try_for_each(|parser| {
                parser.builder.append_field(
                    &row.fields[parser.field_index],
                    parser.notation,
                    layout,
                )
            });
            result.ok_or_else(|| {
                layout.data_section.create_line_error(
                    row.line,
                    "a value does not match the type of its column; the file changed while \
                     it was read",
                )
            })
        })?;
        let arrays = parsers.iter_mut().map(|parser| parser.builder.finish()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
    }
}
