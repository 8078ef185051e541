//! Encodes a stream of batches into one local file.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::csv::WriterBuilder;
use datafusion::common::file_options::csv_writer::CsvWriterOptions;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, not_impl_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::file_format::write::ObjectWriterBuilder;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::{FileOutputMode, FileSinkConfig};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::io::writers::batch_slices::{estimate_batch_size, split_batch};
use crate::io::writers::csv::encode_csv;
use crate::io::writers::json::encode_json_lines;

const MAX_CONCURRENT_SLICES: usize = 8;
const COMPRESSED_BUFFER_BYTES: usize = 1 << 20;
/// The Parquet writer buffers a whole row group, which is limited to the memory limit divided by
/// this number.
const ROW_GROUP_MEMORY_DIVISOR: usize = 4;

/// A file format with its options. One encoder writes all files of a statement.
#[derive(Debug)]
pub struct FileEncoder {
    format: Arc<dyn FileFormat>,
    /// `None` for the binary formats, which DataFusion's own sinks write.
    text_format: Option<TextFormat>,
    compression_level: Option<u32>,
    state: SessionState,
}

/// The formats that this crate encodes itself, so that `COPY` and `render` write the same text.
#[derive(Clone, Debug)]
enum TextFormat {
    Csv(WriterBuilder),
    JsonLines,
}

impl FileEncoder {
    pub fn try_new(format: Arc<dyn FileFormat>, state: SessionState) -> Result<Self> {
        let mut text_format = None;
        let mut compression_level = None;
        if let Some(csv) = format.downcast_ref::<CsvFormat>() {
            let mut options = csv.options().clone();
            options.has_header.get_or_insert(state.config_options().catalog.has_header);
            text_format =
                Some(TextFormat::Csv(CsvWriterOptions::try_from(&options)?.writer_options));
            compression_level = options.compression_level;
        } else if let Some(json) = format.downcast_ref::<JsonFormat>() {
            if !json.options().newline_delimited {
                return not_impl_err!(
                    "format.newline_delimited cannot be false when writing; for a JSON array, send \
                     the query's result to a .json file with -o or .output"
                );
            }
            text_format = Some(TextFormat::JsonLines);
            compression_level = json.options().compression_level;
        }
        Ok(Self { format, text_format, compression_level, state })
    }

    /// The file extension without its first dot, such as `csv.gz`.
    pub(super) fn file_extension(&self) -> String {
        let compression = self.format.compression_type();
        compression
            .and_then(|compression| self.format.get_ext_with_compression(&compression).ok())
            .unwrap_or_else(|| self.format.get_ext())
    }

    /// Writes `batches` to a new file at `path`, even if they are empty. Returns the row count.
    pub(super) async fn write_file(
        &self,
        batches: SendableRecordBatchStream,
        path: &Path,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let url = Url::from_file_path(path).map_err(|()| {
            exec_datafusion_err!(
                "{} is not a valid path for a file URL; expected an absolute path",
                path.display()
            )
        })?;
        let url = ListingTableUrl::try_new(url, None)?;
        let Some(text_format) = &self.text_format else {
            return self.write_binary(batches, url, context).await;
        };
        let header = text_format.encode_batch(&RecordBatch::new_empty(batches.schema()), true)?;
        let mut row_count = 0;
        let chunks = split_batches(batches)
            .inspect_ok(|slice| row_count += slice.num_rows() as u64)
            .map_ok(|slice| {
                let text_format = text_format.clone();
                let task =
                    SpawnedTask::spawn(async move { text_format.encode_batch(&slice, false) });
                async { task.await.map_err(|cause| DataFusionError::ExecutionJoin(cause.into()))? }
            })
            .try_buffered(MAX_CONCURRENT_SLICES);
        let mut chunks = stream::iter([Ok(header)]).chain(chunks).boxed();
        if let Some(compression) =
            self.format.compression_type().filter(|compression| compression.is_compressed())
        {
            let store = context.runtime_env().object_store(&url)?;
            let mut writer = ObjectWriterBuilder::new(compression, url.prefix(), store)
                .with_buffer_size(Some(COMPRESSED_BUFFER_BYTES))
                .with_compression_level(self.compression_level)
                .build()?;
            while let Some(chunk) = chunks.try_next().await? {
                writer.write_all(&chunk).await?;
            }
            writer.shutdown().await?;
        } else {
            File::create(path)?;
            while let Some(chunk) = chunks.try_next().await? {
                // The file is opened for each chunk, so that thousands of partitions need no file
                // descriptor or buffer each.
                OpenOptions::new().append(true).open(path)?.write_all(&chunk)?;
            }
        }
        drop(chunks);
        Ok(row_count)
    }

    /// Writes Parquet or Arrow with the sink of the format, and returns the number of rows.
    async fn write_binary(
        &self,
        mut batches: SendableRecordBatchStream,
        url: ListingTableUrl,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let schema = batches.schema();
        let mut format = self.format.clone();
        if let Some(parquet) = self.format.downcast_ref::<ParquetFormat>() {
            let first_batch = batches.try_next().await?;
            let mut options = parquet.options().clone();
            let max_rows = first_batch.as_ref().and_then(|batch| compute_max_rows(batch, context));
            options.global.max_row_group_size =
                options.global.max_row_group_size.min(max_rows.unwrap_or(usize::MAX));
            format = Arc::new(ParquetFormat::new().with_options(options));
            let slices = split_batches(stream::iter(first_batch.map(Ok)).chain(batches));
            batches = Box::pin(RecordBatchStreamAdapter::new(schema.clone(), slices));
        }
        let config = FileSinkConfig {
            original_url: url.to_string(),
            object_store_url: url.object_store(),
            file_group: Default::default(),
            table_paths: vec![url],
            output_schema: schema.clone(),
            table_partition_cols: Vec::new(),
            insert_op: InsertOp::Append,
            keep_partition_by_columns: false,
            file_extension: self.file_extension(),
            file_output_mode: FileOutputMode::SingleFile,
        };
        // `FileFormat` exposes its sink only as part of a plan.
        let input = Arc::new(EmptyExec::new(schema));
        let plan = format.create_writer_physical_plan(input, &self.state, config, None).await?;
        match plan.downcast_ref::<DataSinkExec>() {
            Some(plan) => plan.sink().write_all(batches, context).await,
            None => not_impl_err!("the format {} cannot be written", self.file_extension()),
        }
    }
}

impl TextFormat {
    fn encode_batch(&self, batch: &RecordBatch, is_file_start: bool) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        match self {
            Self::Csv(builder) => {
                let has_header = builder.header() && is_file_start;
                encode_csv(batch, builder.clone().with_header(has_header), &mut text)?;
            }
            Self::JsonLines => encode_json_lines(batch, &mut text)?,
        }
        Ok(text)
    }
}

fn split_batches(
    batches: impl Stream<Item = Result<RecordBatch>>,
) -> impl Stream<Item = Result<RecordBatch>> {
    batches.map_ok(|batch| stream::iter(split_batch(batch).map(Ok))).try_flatten()
}

/// Returns the maximum row count of a Parquet row group under the memory limit, from the mean row
/// size of `sample`. Returns `None` if there is no limit or `sample` is empty.
fn compute_max_rows(sample: &RecordBatch, context: &TaskContext) -> Option<usize> {
    let MemoryLimit::Finite(memory_limit) = context.memory_pool().memory_limit() else {
        return None;
    };
    let row_size = estimate_batch_size(sample).checked_div(sample.num_rows())?;
    Some((memory_limit / ROW_GROUP_MEMORY_DIVISOR / row_size).max(1))
}
