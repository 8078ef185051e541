//! Writes rows to files, for `COPY` and for `INSERT` into an external table.
//!
//! Both become an insert into a [`FileSink`], so `EXPLAIN` writes nothing and `EXPLAIN ANALYZE`
//! writes what the plain statement does. The sink encodes all rows into temporary files, and only
//! then commits them to the target.

mod file_encoder;
mod hive_partitioning;
mod staging_directory;
mod upload;
mod write_target;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_err};
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
pub use file_encoder::FileEncoder;
pub use hive_partitioning::HivePartitioning;
use staging_directory::StagingDirectory;
pub use staging_directory::WriteMode;
use upload::Upload;
use write_target::TargetLocation;
pub use write_target::WriteTarget;

use super::AtomicFile;
use super::temp_directories::create_temp_directory;
use crate::common::interrupt::Interrupt;

/// A `DataSink` that changes `target` only after all rows are encoded.
#[derive(Debug)]
pub struct FileSink {
    pub schema: SchemaRef,
    pub target: WriteTarget,
    pub mode: WriteMode,
    pub partitioning: HivePartitioning,
    pub encoder: Arc<FileEncoder>,
}

impl DisplayAs for FileSink {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "FileSink(path={}, format={})",
            self.target.name,
            self.encoder.file_extension()
        )
    }
}

#[async_trait]
impl DataSink for FileSink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        batches: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        if self.target.is_directory || !self.partitioning.columns.is_empty() {
            self.write_directory(batches, context).await
        } else {
            self.write_file(batches, context).await
        }
    }
}

impl FileSink {
    async fn write_file(
        &self,
        batches: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        match &self.target.location {
            TargetLocation::Local(path) => {
                path.parent().map(std::fs::create_dir_all).transpose()?;
                let file = AtomicFile::new(path)?;
                let row_count =
                    self.encoder.write_file(batches, &file.temp_path(), context).await?;
                check_cancelled(context)?;
                file.replace_target()?;
                Ok(row_count)
            }
            TargetLocation::Remote { store, key } => {
                let temp_directory = create_temp_directory(&std::env::temp_dir())?;
                let temp_path = temp_directory.path().join("output.tmp");
                let row_count = self.encoder.write_file(batches, &temp_path, context).await?;
                check_cancelled(context)?;
                upload::replace_object(store.clone(), Upload { temp_path, key: key.clone() })
                    .await?;
                Ok(row_count)
            }
        }
    }

    async fn write_directory(
        &self,
        batches: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let mut staging =
            StagingDirectory::create(&self.target, self.mode, self.encoder.file_extension())
                .await?;
        let row_count = if self.partitioning.columns.is_empty() {
            self.encoder.write_file(batches, &staging.add_file(""), context).await?
        } else {
            self.partitioning
                .write_partitions(batches, &mut staging, &self.encoder, context)
                .await?
        };
        check_cancelled(context)?;
        if row_count > 0 || self.mode == WriteMode::Replace {
            staging.commit().await?;
        }
        Ok(row_count)
    }
}

/// Called before a commit, because a cancelled query must leave its target unchanged.
fn check_cancelled(context: &TaskContext) -> Result<()> {
    match context.session_config().get_extension::<Interrupt>() {
        Some(interrupt) if interrupt.is_raised() => exec_err!("interrupted"),
        _ => Ok(()),
    }
}
