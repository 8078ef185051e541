//! A streaming table that passes each line of a text file to a [`LineParser`].

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::stream;

use super::block_reader::BlockReader;
use super::strings::{normalize_text, split_line};
use super::text_file::TextFile;

/// Converts lines to rows. The caller adds the file name and line number to an error.
pub trait LineParser: Send + 'static {
    /// Called before [`Self::parse_line`] with the number of that line in the file, from 1.
    fn set_line_number(&mut self, _line_number: u64) {}

    /// Parses the next line, which is not blank and has no line terminator.
    fn parse_line(&mut self, line: &str) -> Result<(), String>;

    /// Called after the last line.
    fn finish_input(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// An upper bound on the session's batch size, for parsers whose rows are very wide.
    fn max_batch_rows(&self) -> usize {
        usize::MAX
    }

    /// Whether the finished rows must be returned although they are fewer than the batch size.
    fn is_batch_full(&self) -> bool {
        false
    }

    /// The number of finished rows.
    fn row_count(&self) -> usize;

    /// Returns the finished rows as columns, and clears them.
    fn take_columns(&mut self) -> Vec<ArrayRef>;
}

/// Creates a table that reads `file`. Each scan uses a new parser from `create_parser`.
pub fn create_line_table<P: LineParser>(
    file: TextFile,
    schema: SchemaRef,
    create_parser: impl Fn() -> P + Send + Sync + 'static,
) -> Result<Arc<dyn TableProvider>> {
    let create_parser = Box::new(move || Box::new(create_parser()) as _);
    let partition = LinePartition { file, schema: schema.clone(), create_parser };
    Ok(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(partition)])?))
}

/// The only partition of a line table.
struct LinePartition {
    file: TextFile,
    schema: SchemaRef,
    create_parser: Box<dyn Fn() -> Box<dyn LineParser> + Send + Sync>,
}

impl Debug for LinePartition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.file.fmt(formatter)
    }
}

impl PartitionStream for LinePartition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let reader = self.file.read_blocks(None).map(|blocks| LineBatchReader {
            file: self.file.clone(),
            schema: self.schema.clone(),
            parser: (self.create_parser)(),
            batch_size: context.session_config().batch_size(),
            blocks,
            block_text: String::new(),
            block_offset: 0,
            line_number: 0,
            is_finished: false,
        });
        let batches = stream::try_unfold(reader, |reader| async {
            let mut reader = reader?;
            Ok(reader.next_batch()?.map(|batch| (batch, Ok(reader))))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// The state of one scan.
struct LineBatchReader {
    file: TextFile,
    schema: SchemaRef,
    parser: Box<dyn LineParser>,
    batch_size: usize,
    blocks: BlockReader,
    /// The current block. The parser has consumed it up to `block_offset`.
    block_text: String,
    block_offset: usize,
    line_number: u64,
    is_finished: bool,
}

impl LineBatchReader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch_size = self.batch_size.min(self.parser.max_batch_rows());
        while !self.is_finished
            && self.parser.row_count() < batch_size
            && !self.parser.is_batch_full()
        {
            let result = if self.block_offset < self.block_text.len() {
                self.parse_next_line()
            } else if let Some(block) = self.blocks.next().transpose()? {
                self.block_text = block.text;
                self.block_offset = 0;
                self.line_number = block.first_line - 1;
                Ok(())
            } else {
                self.is_finished = true;
                self.parser.finish_input()
            };
            result.map_err(|cause| self.file.create_line_error(self.line_number, cause))?;
        }
        if self.parser.row_count() == 0 {
            return Ok(None);
        }
        Ok(Some(RecordBatch::try_new(self.schema.clone(), self.parser.take_columns())?))
    }

    fn parse_next_line(&mut self) -> Result<(), String> {
        let (line, rest) = split_line(&self.block_text[self.block_offset..]);
        self.block_offset = self.block_text.len() - rest.len();
        self.line_number += 1;
        if line.trim_start().is_empty() {
            Ok(())
        } else {
            self.parser.set_line_number(self.line_number);
            self.parser.parse_line(&normalize_text(line))
        }
    }
}
