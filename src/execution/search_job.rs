//! The input and the callbacks that a bound function passes to `ExecutionContext::run_search`.

use std::ops::Range;

use datafusion::common::Result;
use datafusion_mining_algorithms::search::{PatternSink, SearchContext, SearchResult};

use super::{OutputBatchBuilder, PatternFilter};
use crate::encoding::transactions::{TransactionGroups, Transactions};

/// Searches the group with the given index, and sends its patterns to the sink.
pub type SearchFn<'a, P> =
    &'a (dyn Fn(usize, &SearchContext, PatternSink<P>) -> SearchResult + Sync);

/// Computes the output columns of a batch of patterns. The callback owns the batch, so it can move
/// a buffer into an output column without a copy.
pub type DecodeFn<'a, P> = &'a (dyn Fn(P, &mut OutputBatchBuilder) -> Result<()> + Sync);

/// The input and the callbacks of a search whose pattern batches have type `P`.
pub struct SearchJob<'a, P> {
    pub source: &'a dyn PatternSource<P>,
    pub filter: &'a PatternFilter,
    pub search_group: SearchFn<'a, P>,
    pub decode: DecodeFn<'a, P>,
    /// Given k, estimates the count of the k-th most frequent pattern. A top-k starts its first
    /// round from that count.
    pub estimate_kth_count: Option<&'a (dyn Fn(usize) -> u64 + Sync)>,
}

impl<'a, P> SearchJob<'a, P> {
    pub(super) fn get_groups(&self) -> &'a TransactionGroups {
        &self.source.get_transactions().groups
    }
}

/// The loaded input of a search, which has the values that patterns of type `P` decode to.
pub trait PatternSource<P>: Sync {
    fn get_transactions(&self) -> &Transactions;

    /// Returns an upper bound in bytes on the items, labels and attributes of `rows`, in the
    /// columns that `filter` requires. It excludes the group columns and `ids`.
    fn estimate_size(&self, patterns: &P, rows: Range<usize>, filter: &PatternFilter) -> usize;
}
