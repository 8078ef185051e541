//! Wraps a physical plan in a table scan, so that it can be submitted as a logical plan.
//!
//! UPSTREAM(ballista-core): its client exposes the job id, which cancellation needs, only for a
//! logical plan.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, TableReference};
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::datasource::provider_as_source;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{
    AggregateUDF, Expr, Extension, HigherOrderUDF, LogicalPlan, LogicalPlanBuilder, ScalarUDF,
    TableType, WindowUDF,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;

use crate::cluster::distribution::limit_search_partitions;
use crate::cluster::state::{FailFastState, PLAN_TABLE_NAME};
use crate::physical_plan::planner::rename_fields_by_index;

/// Distinguishes an encoded [`PhysicalPlanTable`] from a table of the host's codec.
const MAGIC_PREFIX: &[u8] = b"datafusion-mining plan\0";

pub fn wrap_in_logical_plan(plan: Arc<dyn ExecutionPlan>) -> Result<LogicalPlan> {
    let source = provider_as_source(Arc::new(PhysicalPlanTable { plan, cluster: None }));
    LogicalPlanBuilder::scan(PLAN_TABLE_NAME, source, None)?.build()
}

/// Extends `host_codec` with [`PhysicalPlanTable`]. The encoding of other nodes is unchanged, so
/// other clients of the scheduler stay compatible. `cluster` is `Some` only on the scheduler.
pub fn create_logical_codec(
    host_codec: Arc<dyn LogicalExtensionCodec>,
    physical_codec: Arc<dyn PhysicalExtensionCodec>,
    cluster: Option<Arc<FailFastState>>,
) -> Arc<dyn LogicalExtensionCodec> {
    Arc::new(MiningLogicalCodec { host_codec, physical_codec, cluster })
}

#[derive(Debug)]
struct PhysicalPlanTable {
    plan: Arc<dyn ExecutionPlan>,
    cluster: Option<Arc<FailFastState>>,
}

#[async_trait]
impl TableProvider for PhysicalPlanTable {
    fn schema(&self) -> SchemaRef {
        rename_fields_by_index(&self.plan.schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// The scan is the whole query, so it has no projection, filter or limit.
    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let core_count = match &self.cluster {
            Some(cluster) => cluster.wait_for_cores().await?,
            None => 0,
        };
        limit_search_partitions(Arc::clone(&self.plan), core_count)
    }
}

#[derive(Debug)]
struct MiningLogicalCodec {
    host_codec: Arc<dyn LogicalExtensionCodec>,
    physical_codec: Arc<dyn PhysicalExtensionCodec>,
    cluster: Option<Arc<FailFastState>>,
}

macro_rules! delegate_to_host_codec {
    ($($method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, $($name: $type),*) -> Result<$result> {
            self.host_codec.$method($($name),*)
        }
    )*};
}

impl LogicalExtensionCodec for MiningLogicalCodec {
    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        buffer: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(PhysicalPlanTable { plan, .. }) = table.downcast_ref() else {
            return self.host_codec.try_encode_table_provider(name, table, buffer);
        };
        buffer.extend(MAGIC_PREFIX);
        buffer.extend(physical_plan_to_bytes_with_extension_codec(
            Arc::clone(plan),
            &*self.physical_codec,
        )?);
        Ok(())
    }

    fn try_decode_table_provider(
        &self,
        buffer: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        let Some(plan) = buffer.strip_prefix(MAGIC_PREFIX) else {
            return self.host_codec.try_decode_table_provider(buffer, name, schema, context);
        };
        let plan =
            physical_plan_from_bytes_with_extension_codec(plan, context, &*self.physical_codec)?;
        Ok(Arc::new(PhysicalPlanTable { plan, cluster: self.cluster.clone() }))
    }

    delegate_to_host_codec! {
        try_encode(node: &Extension, buffer: &mut Vec<u8>) -> ();
        try_decode(buffer: &[u8], inputs: &[LogicalPlan], context: &TaskContext) -> Extension;
        try_encode_file_format(buffer: &mut Vec<u8>, node: Arc<dyn FileFormatFactory>) -> ();
        try_decode_file_format(buffer: &[u8], context: &TaskContext) -> Arc<dyn FileFormatFactory>;
        try_encode_udf(node: &ScalarUDF, buffer: &mut Vec<u8>) -> ();
        try_decode_udf(name: &str, buffer: &[u8]) -> Arc<ScalarUDF>;
        try_encode_udaf(node: &AggregateUDF, buffer: &mut Vec<u8>) -> ();
        try_decode_udaf(name: &str, buffer: &[u8]) -> Arc<AggregateUDF>;
        try_encode_udwf(node: &WindowUDF, buffer: &mut Vec<u8>) -> ();
        try_decode_udwf(name: &str, buffer: &[u8]) -> Arc<WindowUDF>;
        try_encode_higher_order_function(node: &HigherOrderUDF, buffer: &mut Vec<u8>) -> ();
        try_decode_higher_order_function(name: &str, buffer: &[u8]) -> Arc<HigherOrderUDF>;
    }
}
