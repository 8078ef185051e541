//! Distributes the batches of one input partition over multiple output partitions, without merging
//! batches.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use futures::StreamExt;
use futures::stream::Fuse;

type SharedStream = Arc<futures::lock::Mutex<Fuse<SendableRecordBatchStream>>>;

/// Replaces a round-robin `RepartitionExec`. Each output partition pulls the next batch from the
/// single input partition on demand.
pub struct SharedStreamExec {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    /// The input stream of the current execution, for each partition that has not started yet.
    unclaimed_streams: Mutex<Vec<Option<SharedStream>>>,
}

impl SharedStreamExec {
    /// Creates the operator. `properties` are those of the `RepartitionExec` that it replaces.
    pub fn new_plan(
        input: Arc<dyn ExecutionPlan>,
        properties: &Arc<PlanProperties>,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self {
            input,
            properties: Arc::clone(properties),
            unclaimed_streams: Mutex::default(),
        })
    }

    fn claim_input(&self, partition: usize, context: Arc<TaskContext>) -> Result<SharedStream> {
        let mut unclaimed_streams = lock_ignoring_poison(&self.unclaimed_streams);
        if let Some(stream) = unclaimed_streams.get_mut(partition).and_then(Option::take) {
            return Ok(stream);
        }
        let stream = SharedStream::new(self.input.execute(0, context)?.fuse().into());
        let partitions = 0..self.properties.partitioning.partition_count();
        *unclaimed_streams = partitions
            .map(|other_partition| (other_partition != partition).then(|| Arc::clone(&stream)))
            .collect();
        Ok(stream)
    }
}

impl fmt::Debug for SharedStreamExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct(self.name()).field("input", &self.input).finish_non_exhaustive()
    }
}

impl DisplayAs for SharedStreamExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "SharedStreamExec: partitions={}", self.properties.partitioning.partition_count())
    }
}

impl ExecutionPlan for SharedStreamExec {
    fn name(&self) -> &str {
        "SharedStreamExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::new_plan(inputs.remove(0), &self.properties))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.claim_input(partition, context)?;
        let batches = futures::stream::unfold(input, |input| async {
            let batch = input.lock().await.next().await?;
            Some((batch, input))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.fuse())))
    }
}
