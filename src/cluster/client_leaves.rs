//! Executes on the client the leaves that executors cannot run, and embeds their rows in the plan.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, resources_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::execution::TaskContext;
use datafusion::object_store::ObjectStoreExt;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use futures::TryStreamExt;

use super::cluster_exec::ClusterExec;
use super::distribution::as_file_scan;
use super::{ExecutionPlanRef, MAX_MESSAGE_BYTES, union_leaves};

const MAX_INLINED_BYTES: usize = MAX_MESSAGE_BYTES / 2;

/// The length of the file prefix that `is_json_array` reads to find the first JSON token.
const JSON_PREFIX_BYTES: u64 = 4096;

/// Replaces each leaf that must run on the client with its rows. A leaf that occurs twice in `plan`
/// runs once.
pub async fn inline_client_leaves(
    mut plan: ExecutionPlanRef,
    context: &Arc<TaskContext>,
) -> Result<ExecutionPlanRef> {
    let has_union = union_leaves::has_union(&plan)?;
    let mut inlined_bytes = 0;
    for leaf in list_distinct_leaves(&plan)? {
        if !must_run_on_client(&leaf, has_union, context).await? {
            continue;
        }
        let mut stream = execute_stream(Arc::clone(&leaf), Arc::clone(context))?;
        let mut batches = Vec::new();
        while let Some(batch) = stream.try_next().await? {
            inlined_bytes += batch.get_array_memory_size();
            if inlined_bytes > MAX_INLINED_BYTES {
                return resources_err!(
                    "the tables that only the client can read have at least {inlined_bytes} bytes \
                     and exceed the limit of {} MB for sending them to the cluster; COPY them to \
                     Parquet files that the executors can read",
                    MAX_INLINED_BYTES >> 20
                );
            }
            batches.push(batch);
        }
        let rows = MemorySourceConfig::try_new_exec(&[batches], leaf.schema(), None)?;
        let replace_leaf = |node: ExecutionPlanRef| match Arc::ptr_eq(&node, &leaf) {
            true => Ok(Transformed::yes(Arc::clone(&rows) as _)),
            false => Ok(Transformed::no(node)),
        };
        plan = plan.transform_up(replace_leaf).data()?;
    }
    Ok(plan)
}

fn list_distinct_leaves(plan: &ExecutionPlanRef) -> Result<Vec<ExecutionPlanRef>> {
    let mut leaves = Vec::new();
    plan.apply(|node| {
        if node.children().is_empty() && !leaves.iter().any(|leaf| Arc::ptr_eq(leaf, node)) {
            leaves.push(Arc::clone(node));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(leaves)
}

/// Whether `leaf` is a file reader of this crate, a preceding cluster job, or an operator that
/// DataFusion does not serialize losslessly.
async fn must_run_on_client(
    leaf: &ExecutionPlanRef,
    has_union: bool,
    context: &TaskContext,
) -> Result<bool> {
    if let Some(scan) = as_file_scan(leaf) {
        return has_unserialized_settings(scan, context).await;
    }
    // UPSTREAM(datafusion-proto): a `range` scan with an empty projection cannot be serialized.
    // UPSTREAM(ballista-scheduler): under a union, every task executes the whole `range` scan.
    let is_unsupported_range =
        leaf.is::<LazyMemoryExec>() && (has_union || leaf.schema().fields().is_empty());
    Ok(leaf.is::<StreamingTableExec>() || leaf.is::<ClusterExec>() || is_unsupported_range)
}

/// Whether `scan` has a setting that serialization drops, so that an executor would decode its
/// files incorrectly. For a JSON scan, this reads the start of one file.
// UPSTREAM(datafusion-proto): a serialized scan loses its compression and its expression adapter,
// an Arrow stream becomes an Arrow file, and a JSON array becomes newline-delimited JSON.
async fn has_unserialized_settings(scan: &FileScanConfig, context: &TaskContext) -> Result<bool> {
    if scan.file_compression_type.is_compressed() || scan.expr_adapter_factory.is_some() {
        return Ok(true);
    }
    match scan.file_source.file_type() {
        "arrow_stream" => Ok(true),
        "json" => is_json_array(scan, context).await,
        _ => Ok(false),
    }
}

/// Whether `scan` reads JSON arrays. `JsonSource` has no getter for this setting, so it is inferred
/// from the first file that is not empty.
async fn is_json_array(scan: &FileScanConfig, context: &TaskContext) -> Result<bool> {
    let mut files = scan.file_groups.iter().flat_map(FileGroup::iter).map(|file| &file.object_meta);
    let Some(file) = files.find(|file| file.size > 0) else { return Ok(false) };
    let store = context.runtime_env().object_store(&scan.object_store_url)?;
    let prefix = store.get_range(&file.location, 0..file.size.min(JSON_PREFIX_BYTES)).await?;
    Ok(prefix.trim_ascii_start().starts_with(b"["))
}
