//! Runs one call on its loaded input and streams the result as Arrow batches.
//!
//! The physical plan describes the call in an [`ExecutionSpec`] and passes an [`ExecutionContext`]
//! to the bound function. A function that searches for patterns then submits a [`SearchJob`]:
//!
//! 1. `top_k_driver` repeats the search with falling thresholds if the query is a top-k.
//! 2. `group_search` searches each group, under the constraint of a [`PatternFilter`].
//! 3. [`BatchSplitter`] divides the patterns into batches of bounded size in bytes.
//! 4. [`OutputBatchBuilder`] decodes the required columns, and the filter evaluates its residual
//!    predicate on them.
//! 5. `batch_channel` passes each batch to the operator's async stream.
//!
//! A function whose rows do not come from a search uses a [`RowWriter`] instead.

mod batch_builder;
mod batch_channel;
mod batch_splitter;
mod batch_statistics;
mod context;
mod contrast;
mod contrast_pruning;
mod filter;
mod group_runs;
mod group_search;
mod memory_pool;
mod metrics;
mod row_writer;
mod search_job;
mod slice_rows;
mod spec;
mod state;
mod task_assignment;
mod thresholds;
mod top_k_driver;

pub use batch_builder::OutputBatchBuilder;
pub use batch_splitter::BatchSplitter;
pub use context::ExecutionContext;
pub use filter::{PatternFilter, is_search_bounded_by};
pub use metrics::MiningMetrics;
pub use row_writer::RowWriter;
pub use search_job::{PatternSource, SearchJob};
pub use slice_rows::{SliceRows, get_list_values};
pub use spec::{ExecutionSpec, NumericOptions, PushedOperators};
pub use state::ExecutionState;
pub use task_assignment::{PartitionedPlanSpec, Stage, TaskAssignment};
pub use thresholds::Thresholds;
