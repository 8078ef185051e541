//! A blocking interface to DataFusion's spill files, for search threads. A file is deleted when it
//! is dropped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};
use std::sync::Arc;

use datafusion::arrow::ipc::CompressionType;
use datafusion::common::Result;
use datafusion::execution::{self, SpillFile, TaskContext};
use datafusion::physical_plan::metrics::SpillMetrics;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;

/// Creates the spill files of one query.
#[derive(Clone)]
pub struct BlockingSpillManager {
    task_context: Arc<TaskContext>,
    metrics: SpillMetrics,
    runtime: Handle,
}

impl BlockingSpillManager {
    /// Returns `None` if the disk manager is disabled or the caller is outside a tokio runtime.
    pub fn new_if_enabled(task_context: &Arc<TaskContext>, metrics: &SpillMetrics) -> Option<Self> {
        let is_enabled = task_context.runtime_env().disk_manager.tmp_files_enabled();
        let runtime = Handle::try_current().ok().filter(|_| is_enabled)?;
        Some(Self { task_context: Arc::clone(task_context), metrics: metrics.clone(), runtime })
    }

    /// Creates an empty spill file.
    pub fn create_file(&self) -> Result<SpillWriter> {
        let file =
            self.task_context.runtime_env().disk_manager.create_tmp_file("spilling baskets")?;
        self.metrics.spill_file_count.add(1);
        Ok(SpillWriter {
            writer: file.open_writer()?,
            output: FinishedSpillFile { spill_manager: self.clone(), file, size: 0 },
        })
    }

    /// Returns the compression of `datafusion.execution.spill_compression`.
    pub fn get_compression(&self) -> Option<CompressionType> {
        self.task_context.session_config().spill_compression().into()
    }
}

/// A spill file that is open for writing. It has no buffer.
pub struct SpillWriter {
    writer: Box<dyn execution::SpillWriter>,
    output: FinishedSpillFile,
}

impl SpillWriter {
    /// Adds `row_count` to the metric `spilled_rows`.
    pub fn record_rows(&self, row_count: usize) {
        self.output.spill_manager.metrics.spilled_rows.add(row_count);
    }

    pub fn finish(mut self) -> Result<FinishedSpillFile> {
        self.writer.flush()?;
        self.writer.finish()?;
        Ok(self.output)
    }
}

impl Write for SpillWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = self.writer.write(bytes)?;
        self.output.size += size;
        self.output.spill_manager.metrics.spilled_bytes.add(size);
        Ok(size)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A complete spill file, which can be read any number of times.
pub struct FinishedSpillFile {
    /// Creates further files for the same query.
    pub spill_manager: BlockingSpillManager,
    file: Arc<dyn SpillFile>,
    /// The size in bytes.
    pub size: usize,
}

impl FinishedSpillFile {
    /// Returns a reader that blocks. It must not run on a tokio worker thread.
    pub fn open(&self) -> Result<Box<dyn BufRead + Send>> {
        // DataFusion's stream passes each chunk of a local file between two threads, which takes
        // longer than reading it.
        if let Some(path) = self.file.path() {
            return Ok(Box::new(BufReader::new(File::open(path)?)));
        }
        Ok(Box::new(BufReader::new(BlockingStreamReader {
            chunks: self.file.read_stream()?.map_ok(Vec::from).fuse().boxed(),
            current_chunk: Cursor::default(),
            runtime: self.spill_manager.runtime.clone(),
        })))
    }
}

/// Reads a spill file that the application stores outside the local file system.
struct BlockingStreamReader {
    chunks: BoxStream<'static, Result<Vec<u8>>>,
    current_chunk: Cursor<Vec<u8>>,
    runtime: Handle,
}

impl Read for BlockingStreamReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current_chunk.fill_buf()?.is_empty() {
            let Some(chunk) = self.runtime.block_on(self.chunks.try_next())? else { break };
            self.current_chunk = Cursor::new(chunk);
        }
        self.current_chunk.read(buffer)
    }
}
