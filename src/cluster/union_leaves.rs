//! Replaces `EmptyExec` and `PlaceholderRowExec` by in-memory sources in plans that have a union.
//!
//! UPSTREAM(ballista-scheduler): in a task that does not execute a union branch, the scheduler
//! replaces such a leaf by an operator with metrics. The scheduler then drops the output of any
//! task whose metrics differ from those of the other tasks.

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::union::UnionExec;

use super::ExecutionPlanRef;

/// Must be the scheduler's last rule, because earlier rules create `EmptyExec` and
/// `PlaceholderRowExec` leaves.
#[derive(Debug)]
pub struct NormalizeUnionLeaves;

impl PhysicalOptimizerRule for NormalizeUnionLeaves {
    fn name(&self) -> &str {
        "mining_even_leaves"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: ExecutionPlanRef, _: &ConfigOptions) -> Result<ExecutionPlanRef> {
        if has_union(&plan)? {
            plan.transform_up(replace_with_memory_source).data()
        } else {
            Ok(plan)
        }
    }
}

pub fn has_union(plan: &ExecutionPlanRef) -> Result<bool> {
    plan.exists(|node| Ok(node.is::<UnionExec>()))
}

fn replace_with_memory_source(leaf: ExecutionPlanRef) -> Result<Transformed<ExecutionPlanRef>> {
    let batch = if leaf.is::<EmptyExec>() {
        RecordBatch::new_empty(leaf.schema())
    } else if leaf.is::<PlaceholderRowExec>() {
        // No operator reads the values of a placeholder row.
        let schema = leaf.schema();
        let fields = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let schema = Schema::new(Vec::from_iter(fields));
        RecordBatch::try_new_with_options(schema.into(), nulls.collect(), &one_row)?
    } else {
        return Ok(Transformed::no(leaf));
    };
    let schema = batch.schema();
    let partitions = vec![vec![batch]; leaf.output_partitioning().partition_count()];
    Ok(Transformed::yes(MemorySourceConfig::try_new_exec(&partitions, schema, None)?))
}
