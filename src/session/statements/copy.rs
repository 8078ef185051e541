//! Plans `COPY`.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::file_format::file_type_to_format;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::prelude::SessionContext;

use super::duplicate_columns::deduplicate_column_names;
use super::insert::plan_sink;
use crate::io::writers::file_sink::{
    FileEncoder, FileSink, HivePartitioning, WriteMode, WriteTarget,
};

const KEEP_PARTITION_COLUMNS: &str = "execution.keep_partition_by_columns";

/// Returns a plan that inserts the input of `copy` into a `FileSink`.
pub fn plan_copy(ctx: &SessionContext, copy: CopyTo) -> Result<LogicalPlan> {
    let state = ctx.state();
    let input = deduplicate_column_names(Arc::unwrap_or_clone(copy.input))?;
    let keeps_columns = match copy.options.get(KEEP_PARTITION_COLUMNS) {
        Some(value) => value.trim().parse().map_err(|_| {
            plan_datafusion_err!("{KEEP_PARTITION_COLUMNS} must be true or false, not '{value}'")
        })?,
        None => state.config_options().execution.keep_partition_by_columns,
    };
    let format = file_type_to_format(&copy.file_type)?.create(&state, &copy.options)?;
    // A file has no NOT NULL constraint to check.
    let fields = input.schema().fields().iter();
    let fields: Vec<_> = fields.map(|field| field.as_ref().clone().with_nullable(true)).collect();
    let sink = FileSink {
        schema: Arc::new(Schema::new(fields)),
        target: WriteTarget::parse(&copy.output_url, state.runtime_env())?,
        mode: WriteMode::Replace,
        partitioning: HivePartitioning { columns: copy.partition_by, keeps_columns },
        encoder: Arc::new(FileEncoder::try_new(format, state)?),
    };
    plan_sink(copy.output_url.as_str(), input, Arc::new(sink))
}
