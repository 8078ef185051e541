//! Serializes the two operators that run on executors: `TaskExec` and `MineGroupsExec`.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, exec_err, internal_datafusion_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf;
use prost::Message;

use super::mining_call::MiningCallMessage;
use crate::cluster::task_exec::{InputDistribution, TaskExec, TaskSpec};
use crate::execution::Stage;
use crate::physical_plan::mine_groups_exec::MineGroupsExec;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const STAGES: [Stage; 5] = [
    Stage::Unpartitioned,
    Stage::CountItems,
    Stage::ProjectBaskets,
    Stage::MineItemsets,
    Stage::GenerateRules,
];

/// Composes the host's codec with the codec of the mining operators.
pub fn create_physical_codec(
    host: Arc<dyn PhysicalExtensionCodec>,
) -> Arc<dyn PhysicalExtensionCodec> {
    Arc::new(ComposedPhysicalExtensionCodec::new(vec![host, Arc::new(MiningPhysicalCodec)]))
}

#[derive(Message)]
struct OperatorMessage {
    #[prost(string, tag = "1")]
    version: String,
    #[prost(message, optional, tag = "2")]
    task: Option<TaskMessage>,
    #[prost(message, optional, tag = "3")]
    groups: Option<GroupsMessage>,
}

#[derive(Message)]
struct TaskMessage {
    #[prost(message, required, tag = "1")]
    call: MiningCallMessage,
    #[prost(uint64, repeated, tag = "2")]
    input_columns: Vec<u64>,
    /// `Some` only for `InputDistribution::Broadcast`.
    #[prost(bool, optional, tag = "3")]
    is_search_partitioned: Option<bool>,
    #[prost(uint64, repeated, tag = "4")]
    keys: Vec<u64>,
    #[prost(uint32, tag = "5")]
    stage: u32,
    #[prost(uint64, tag = "6")]
    partition_count: u64,
    #[prost(uint64, optional, tag = "7")]
    fetch: Option<u64>,
}

#[derive(Message)]
struct GroupsMessage {
    #[prost(message, repeated, tag = "1")]
    calls: Vec<MiningCallMessage>,
    #[prost(uint64, repeated, tag = "2")]
    column_indices: Vec<u64>,
    #[prost(message, required, tag = "3")]
    schema: protobuf::Schema,
}

#[derive(Debug)]
struct MiningPhysicalCodec;

impl PhysicalExtensionCodec for MiningPhysicalCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        buffer: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let task =
            node.downcast_ref::<TaskExec>().map(|exec| encode_task(&exec.task)).transpose()?;
        let groups = node.downcast_ref().map(encode_groups).transpose()?;
        if task.is_none() && groups.is_none() {
            return not_impl_err!(
                "{} cannot be sent to a cluster; the mining codec encodes only TaskExec and \
                 MineGroupsExec",
                node.name()
            );
        }
        *buffer = OperatorMessage { version: VERSION.into(), task, groups }.encode_to_vec();
        Ok(())
    }

    fn try_decode(
        &self,
        buffer: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let message = OperatorMessage::decode(buffer).map_err(|error| {
            internal_datafusion_err!("cannot decode a mining operator: {error}")
        })?;
        if message.version != VERSION {
            return exec_err!(
                "received a plan from datafusion-mining {}, expected version {VERSION}; run the same \
                 version on the client, the scheduler and the executors",
                message.version
            );
        }
        let to_indices = |values: Vec<u64>| values.into_iter().map(|value| value as usize);
        match (message.task, message.groups, inputs) {
            (
                Some(TaskMessage {
                    call,
                    input_columns,
                    is_search_partitioned,
                    keys,
                    stage,
                    partition_count,
                    fetch,
                }),
                _,
                [_, ..],
            ) => {
                let by_keys = InputDistribution::ByKeys(to_indices(keys).collect());
                let Some(&stage) = STAGES.get(stage as usize) else {
                    return Err(internal_datafusion_err!(
                        "cannot decode the stage {stage}; expected an index below {}",
                        STAGES.len()
                    ));
                };
                let task = TaskSpec {
                    call: call.try_into_call(context)?,
                    input_columns: to_indices(input_columns).collect(),
                    distribution: is_search_partitioned.map_or(by_keys, |is_search_partitioned| {
                        InputDistribution::Broadcast { is_search_partitioned }
                    }),
                    stage,
                    partition_count: partition_count as usize,
                    fetch: fetch.map(|rows| rows as usize),
                };
                TaskExec::with_inputs(task, inputs.to_vec())
            }
            (_, Some(GroupsMessage { calls, column_indices, schema }), [input]) => {
                let decode_call = |(index, call): (_, MiningCallMessage)| {
                    Ok((index, call.try_into_call(context)?))
                };
                let calls = to_indices(column_indices)
                    .zip(calls)
                    .map(decode_call)
                    .collect::<Result<_>>()?;
                let schema = Arc::new(Schema::try_from(&schema)?);
                // Use one thread, because an executor allocates one core per partition.
                Ok(Arc::new(MineGroupsExec::new(Arc::clone(input), calls, schema, Some(1))))
            }
            _ => Err(internal_datafusion_err!(
                "cannot decode a mining operator with {} inputs; expected a task message with at \
                 least 1 input, or a groups message with exactly 1 input",
                inputs.len()
            )),
        }
    }
}

fn encode_task(task: &TaskSpec) -> Result<TaskMessage> {
    let to_u64_values = |indices: &[usize]| indices.iter().map(|&index| index as u64).collect();
    let (is_search_partitioned, keys) = match &task.distribution {
        InputDistribution::Broadcast { is_search_partitioned } => {
            (Some(*is_search_partitioned), Vec::new())
        }
        InputDistribution::ByKeys(keys) => (None, to_u64_values(keys)),
    };
    let call = MiningCallMessage::try_from_call(&task.call)?;
    let input_columns = to_u64_values(&task.input_columns);
    Ok(TaskMessage {
        call,
        input_columns,
        is_search_partitioned,
        keys,
        stage: task.stage as u32,
        partition_count: task.partition_count as u64,
        fetch: task.fetch.map(|rows| rows as u64),
    })
}

fn encode_groups(exec: &MineGroupsExec) -> Result<GroupsMessage> {
    let calls = exec.calls.iter().map(|(_, call)| MiningCallMessage::try_from_call(call));
    Ok(GroupsMessage {
        calls: calls.collect::<Result<_>>()?,
        column_indices: exec.calls.iter().map(|&(index, _)| index as u64).collect(),
        schema: exec.schema().as_ref().try_into()?,
    })
}
