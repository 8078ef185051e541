//! `PARTITIONED BY`: one file for each distinct key, in directories such as `year=2024/`.
// UPSTREAM(datafusion-datasource): its demultiplexer writes a NULL key as 0, false or ''.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{CastOptions, cast_with_options, take_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::EmptyRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{TryStreamExt, stream};
use object_store::path::PathPart;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::file_encoder::FileEncoder;
use super::staging_directory::{StagingDirectory, WriteMode};

/// The directory name that Hive, Spark and pyarrow use for a NULL key.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug)]
pub struct HivePartitioning {
    /// Empty if the output is not partitioned.
    pub columns: Vec<String>,
    /// Whether the files contain the partition columns too.
    pub keeps_columns: bool,
}

impl HivePartitioning {
    /// Starts one writer task for each distinct key, and returns the number of rows written.
    pub(super) async fn write_partitions(
        &self,
        mut batches: SendableRecordBatchStream,
        staging: &mut StagingDirectory<'_>,
        encoder: &Arc<FileEncoder>,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let schema = batches.schema();
        let projection: Vec<_> = (0..schema.fields().len())
            .filter(|&index| {
                self.keeps_columns || !self.columns.contains(schema.field(index).name())
            })
            .collect();
        if projection.is_empty() {
            return exec_err!(
                "PARTITIONED BY lists every column ({}); expected at least one non-partition \
                 column",
                self.columns.join(", ")
            );
        }
        let file_schema = Arc::new(schema.project(&projection)?);
        let mut writers = JoinSet::new();
        let mut senders = HashMap::new();
        'input: while let Some(batch) = batches.try_next().await? {
            let file_columns = batch.project(&projection)?;
            for (subdirectory, row_indices) in self.group_rows(&batch)? {
                let sender = senders.entry(subdirectory).or_insert_with_key(|subdirectory| {
                    let (sender, mut receiver) = mpsc::channel(1);
                    let input = stream::poll_fn(move |context| receiver.poll_recv(context));
                    let input = Box::pin(RecordBatchStreamAdapter::new(file_schema.clone(), input));
                    let path = staging.add_file(subdirectory);
                    let encoder = encoder.clone();
                    let context = context.clone();
                    writers.spawn(async move { encoder.write_file(input, &path, &context).await });
                    sender
                });
                if sender.send(Ok(take_record_batch(&file_columns, &row_indices)?)).await.is_err() {
                    // The writer has failed, and joining it returns the error.
                    break 'input;
                }
            }
        }
        if senders.is_empty() && staging.mode == WriteMode::Replace {
            // One empty file records the columns, so that the directory reads as an empty table.
            let input = Box::pin(EmptyRecordBatchStream::new(schema));
            return encoder.write_file(input, &staging.add_file(""), context).await;
        }
        drop(senders);
        let mut row_count = 0;
        while let Some(result) = writers.join_next().await {
            row_count +=
                result.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))??;
        }
        Ok(row_count)
    }

    /// Maps each subdirectory to the indices of its rows in `batch`.
    fn group_rows(&self, batch: &RecordBatch) -> Result<HashMap<String, UInt32Array>> {
        let strict_options = CastOptions { safe: false, ..CastOptions::default() };
        let cast_to_text = |name: &String| {
            let column = batch.column(batch.schema_ref().index_of(name)?);
            Ok(cast_with_options(column, &DataType::Utf8, &strict_options)?
                .as_string::<i32>()
                .clone())
        };
        let key_columns = self.columns.iter().map(cast_to_text).collect::<Result<Vec<_>>>()?;
        let mut groups = hashbrown::HashMap::<Vec<Option<&str>>, Vec<u32>>::new();
        let mut key = Vec::new();
        for row_index in 0..batch.num_rows() {
            key.clear();
            key.extend(
                key_columns
                    .iter()
                    .map(|text| text.is_valid(row_index).then(|| text.value(row_index))),
            );
            groups.entry_ref(key.as_slice()).or_default().push(row_index as u32);
        }
        groups
            .into_iter()
            .map(|(key, row_indices)| Ok((self.format_key(&key)?, row_indices.into())))
            .collect()
    }

    /// Returns the subdirectory for `key`, such as `year=2024/month=1/`.
    fn format_key(&self, key: &[Option<&str>]) -> Result<String> {
        let format_directory = |(column, value): (&String, &Option<&str>)| {
            if *value == Some(NULL_PARTITION) {
                return exec_err!(
                    "the value '{NULL_PARTITION}' in {column} would read back as NULL"
                );
            }
            let column = percent_encode(column);
            Ok(format!("{column}={}/", percent_encode(value.unwrap_or(NULL_PARTITION))))
        };
        self.columns.iter().zip(key).map(format_directory).collect()
    }
}

fn percent_encode(text: &str) -> String {
    PathPart::from(text).as_ref().replace('=', "%3D")
}
