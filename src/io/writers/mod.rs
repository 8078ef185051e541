//! Writes record batches to byte streams and files.
//!
//! `render` and `COPY` share the CSV and JSON encoders, so both write a value in the same way.

#[cfg(feature = "session")]
mod atomic_file;
mod batch_slices;
mod csv;
#[cfg(feature = "session")]
pub mod file_sink;
mod json;
#[cfg(feature = "session")]
pub mod temp_directories;

use std::io::Write;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::error::Result;

#[cfg(feature = "session")]
pub use atomic_file::AtomicFile;
pub use batch_slices::split_batch;
pub use csv::CsvWriter;
pub use json::JsonWriter;

pub type BoxedOutput<'a> = Box<dyn Write + Send + 'a>;

/// Writes the batches of one result in one format.
pub trait ResultWriter: Send {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Writes the buffered rows and the footer, and flushes the output. It is called once.
    fn finish(&mut self) -> Result<()>;
}

impl ResultWriter for StreamWriter<BoxedOutput<'_>> {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.write(batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(StreamWriter::finish(self)?)
    }
}
