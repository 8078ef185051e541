//! The interface that a function implements, and the adapter that erases its loader type.

use std::any::{Any, type_name};
use std::fmt::Debug;
use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};

use crate::encoding::PartitionLoader;
use crate::execution::{ExecutionContext, PartitionedPlanSpec};
use crate::signature::{Capabilities, OutputColumn};

/// A function whose options are validated, so that it is ready to run.
///
/// The operator creates one loader for each partition of the input and passes it the batches of
/// that partition. It then calls [`Self::execute`] with all loaders.
pub trait BoundFunction: Debug + Send + Sync {
    type Loader: PartitionLoader;

    /// Returns the columns of the result that follow the group columns.
    fn output_columns(&self) -> Vec<OutputColumn>;

    /// Describes the input format and the algorithm, for `EXPLAIN`.
    fn format_explain(&self) -> String;

    fn capabilities(&self) -> Capabilities;

    /// Returns the specification of a staged cluster plan, for baskets that are too large to
    /// broadcast to every task, or `None` if the function does not support that plan.
    fn staged_partitioning(&self) -> Option<PartitionedPlanSpec> {
        None
    }

    /// Creates a loader for one partition. Its batches have the columns that were added with
    /// [`CallBinder::add_input_expr`](super::CallBinder::add_input_expr), in that order.
    fn create_loader(&self) -> Result<Self::Loader>;

    /// Computes the result and sends it through `context`. It runs on the thread pool of the call.
    ///
    /// `loaders` is empty only in those stages of [`Self::staged_partitioning`] that receive their
    /// baskets from other tasks.
    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()>;
}

/// A shared, type-erased bound function, as stored in a plan.
pub type BoundFunctionRef = Arc<dyn DynBoundFunction>;

/// A [`BoundFunction`] of any loader type. It is implemented for every
/// `BoundFunction`, and has the same methods.
pub trait DynBoundFunction: Debug + Send + Sync {
    fn output_columns(&self) -> Vec<OutputColumn>;

    fn format_explain(&self) -> String;

    fn capabilities(&self) -> Capabilities;

    fn staged_partitioning(&self) -> Option<PartitionedPlanSpec>;

    fn create_loader(&self) -> Result<Box<dyn PartitionLoader>>;

    /// # Errors
    ///
    /// Returns an internal error if a loader does not come from [`Self::create_loader`].
    fn execute(
        &self,
        loaders: Vec<Box<dyn PartitionLoader>>,
        context: &ExecutionContext,
    ) -> Result<()>;
}

impl<F: BoundFunction> DynBoundFunction for F {
    fn output_columns(&self) -> Vec<OutputColumn> {
        BoundFunction::output_columns(self)
    }

    fn format_explain(&self) -> String {
        BoundFunction::format_explain(self)
    }

    fn capabilities(&self) -> Capabilities {
        BoundFunction::capabilities(self)
    }

    fn staged_partitioning(&self) -> Option<PartitionedPlanSpec> {
        BoundFunction::staged_partitioning(self)
    }

    fn create_loader(&self) -> Result<Box<dyn PartitionLoader>> {
        Ok(Box::new(BoundFunction::create_loader(self)?))
    }

    fn execute(
        &self,
        loaders: Vec<Box<dyn PartitionLoader>>,
        context: &ExecutionContext,
    ) -> Result<()> {
        BoundFunction::execute(self, downcast_loaders(loaders)?, context)
    }
}

/// Converts `loaders` back to their concrete type.
///
/// # Errors
///
/// Returns an internal error if a loader is not an `L`.
pub fn downcast_loaders<L: PartitionLoader>(
    loaders: Vec<Box<dyn PartitionLoader>>,
) -> Result<Vec<L>> {
    let downcast_loader = |(index, loader): (usize, Box<dyn PartitionLoader>)| {
        let loader = (loader as Box<dyn Any>).downcast::<L>().map_err(|_| {
            let expected = type_name::<L>();
            internal_datafusion_err!("expected the loader of partition {index} to be a {expected}")
        })?;
        Ok(*loader)
    };
    loaders.into_iter().enumerate().map(downcast_loader).collect()
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::RecordBatch;
    use datafusion::common::DataFusionError;

    use super::*;

    /// Each `ID` gives a distinct loader type.
    #[derive(Debug)]
    struct EmptyLoader<const ID: u8>;

    impl<const ID: u8> PartitionLoader for EmptyLoader<ID> {
        fn load_batch(&mut self, _: &RecordBatch) -> Result<()> {
            Ok(())
        }

        fn memory_size(&self) -> usize {
            0
        }
    }

    #[test]
    fn loader_of_another_type_is_an_internal_error() {
        let loaders: Vec<Box<dyn PartitionLoader>> =
            vec![Box::new(EmptyLoader::<0>), Box::new(EmptyLoader::<1>)];
        let error = downcast_loaders::<EmptyLoader<0>>(loaders).unwrap_err();
        assert!(
            matches!(error, DataFusionError::Internal(_)),
            "expected an internal error, got: {error}"
        );
        assert!(
            error.message().contains("partition 1"),
            "expected partition 1 in the error, got: {error}"
        );
    }
}
