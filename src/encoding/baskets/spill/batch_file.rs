//! Spill files of record batches, in the Arrow IPC stream format.

use std::io::{BufWriter, IntoInnerError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use datafusion::common::Result;

use crate::encoding::spill_manager::{BlockingSpillManager, FinishedSpillFile, SpillWriter};

/// Writes a [`BatchFile`].
pub struct BatchFileWriter {
    writer: StreamWriter<BufWriter<SpillWriter>>,
    max_batch_size: usize,
}

impl BatchFileWriter {
    pub fn new(spill_manager: &BlockingSpillManager, schema: &Schema) -> Result<Self> {
        let options =
            IpcWriteOptions::default().try_with_compression(spill_manager.get_compression())?;
        let file = BufWriter::new(spill_manager.create_file()?);
        let writer = StreamWriter::try_new_with_options(file, schema, options)?;
        Ok(Self { writer, max_batch_size: 0 })
    }

    pub fn append_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.max_batch_size = self.max_batch_size.max(batch.get_array_memory_size());
        self.writer.get_ref().get_ref().record_rows(batch.num_rows());
        Ok(self.writer.write(batch)?)
    }

    pub fn finish(self) -> Result<BatchFile> {
        let writer = self.writer.into_inner()?.into_inner().map_err(IntoInnerError::into_error)?;
        Ok(BatchFile { file: writer.finish()?, max_batch_size: self.max_batch_size })
    }
}

/// A complete file of record batches.
pub struct BatchFile {
    file: FinishedSpillFile,
    /// The memory size of the largest batch, in bytes.
    pub max_batch_size: usize,
}

impl BatchFile {
    /// Returns an iterator that blocks while it reads. It must not run on a tokio worker thread.
    pub fn read_batches(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        Ok(StreamReader::try_new(self.file.open()?, None)?.map(|batch| Ok(batch?)))
    }
}
