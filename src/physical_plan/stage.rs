//! Executes a call, or one stage of its partitioned plan. No other module runs a bound function.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use crate::binding::{MiningCall, downcast_loaders};
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::baskets::exchange::{RangeLoader, build_counts_schema, build_ranges_schema};
use crate::encoding::baskets::{BasketTable, SpillingLoader, TableRequirements};
use crate::execution::{
    ExecutionContext, ExecutionSpec, ExecutionState, NumericOptions, Stage, Thresholds,
};

/// Returns the schema of the batches that `stage` of `call` produces.
pub fn get_stage_schema(call: &MiningCall, stage: Stage) -> SchemaRef {
    match (stage, call.bound_call.bound_function.staged_partitioning()) {
        (Stage::CountItems, Some(plan)) => build_counts_schema(&plan.item_type),
        (Stage::ProjectBaskets, _) => build_ranges_schema(),
        (Stage::MineItemsets, Some(plan)) if plan.has_rules => build_ranges_schema(),
        _ => Arc::clone(call.schema.inner()),
    }
}

/// Creates the loader for one partition of the first input of the assigned stage.
pub(super) fn create_loader(
    call: &MiningCall,
    state: &ExecutionState,
) -> Result<Box<dyn PartitionLoader>> {
    match state.assignment.stage {
        Stage::Unpartitioned | Stage::CountItems | Stage::ProjectBaskets => {
            call.bound_call.bound_function.create_loader()
        }
        Stage::MineItemsets | Stage::GenerateRules => {
            Ok(Box::new(RangeLoader::new(state.spill_manager.as_ref())?))
        }
    }
}

/// Executes the assigned stage on the loaders that [`create_loader`] returned. It blocks, and must
/// be called on the call's thread pool.
pub(super) fn execute_stage(
    call: &MiningCall,
    state: &ExecutionState,
    loaders: Vec<Box<dyn PartitionLoader>>,
    relations: Vec<RecordBatch>,
) -> Result<()> {
    let spec = create_execution_spec(call);
    let context = ExecutionContext::new(&spec, state, relations);
    let function = &call.bound_call.bound_function;
    match context.stage() {
        Stage::Unpartitioned => function.execute(loaders, &context),
        Stage::CountItems => for_each_table(loaders, &context, count_items),
        Stage::ProjectBaskets => for_each_table(loaders, &context, project_baskets),
        Stage::MineItemsets | Stage::GenerateRules => {
            // The function reads this input with `ExecutionContext::load_received_table`.
            let context = context.with_range_loaders(downcast_loaders(loaders)?);
            function.execute(Vec::new(), &context)
        }
    }
}

/// Builds the `ExecutionSpec` of `call`, whose numeric options must have been evaluated to
/// literals.
fn create_execution_spec(call: &MiningCall) -> ExecutionSpec {
    let bound_call = &call.bound_call;
    let numeric_options: NumericOptions = call
        .numeric_options
        .iter()
        .filter_map(|(parameter, value)| Some((*parameter, value.as_literal()?)))
        .collect();
    let given_options = bound_call.unbound_call.options.iter().map(|(parameter, _)| parameter);
    let condition_options = given_options.filter(|parameter| parameter.is_condition);
    ExecutionSpec {
        columns: bound_call.columns.clone(),
        schema: Arc::clone(&call.schema),
        thresholds: Thresholds::from_options(&numeric_options),
        numeric_options,
        relation_options: bound_call.relation_options.clone(),
        condition_options: condition_options.map(|parameter| parameter.name).collect(),
        pushed: call.pushed.clone(),
        capabilities: bound_call.capabilities,
        partitioned_plan: bound_call.bound_function.staged_partitioning(),
    }
}

/// Calls `process_table` for each table of the baskets in `loaders`. There are multiple tables if
/// the loaders have spilled.
fn for_each_table(
    loaders: Vec<Box<dyn PartitionLoader>>,
    context: &ExecutionContext,
    process_table: fn(&BasketTable, &ExecutionContext) -> Result<()>,
) -> Result<()> {
    SpillingLoader::for_each_table(
        downcast_loaders(loaders)?,
        TableRequirements { needs_ids: false, needs_groups_in_memory: false },
        context.spill_manager(),
        context.query_context,
        &mut |table, _| process_table(&table, context),
    )
}

fn count_items(table: &BasketTable, context: &ExecutionContext) -> Result<()> {
    for batch in table.count_items(context.query_context)? {
        context.send_to_next_stage(Ok(batch)).into_datafusion()?;
    }
    Ok(())
}

fn project_baskets(table: &BasketTable, context: &ExecutionContext) -> Result<()> {
    let (item_counts, partitioning) = context.load_item_counts()?;
    let send_batch = |batch| context.send_to_next_stage(batch);
    item_counts.project_baskets(table, partitioning, context.query_context, &send_batch)
}
