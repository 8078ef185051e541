//! The interface between a correction and the closed miner of a pattern kind.

mod itemsets;
mod sequences;
mod subgraphs;

pub use itemsets::ItemsetFamily;
pub use sequences::SequenceFamily;
pub use subgraphs::SubgraphFamily;

use super::transaction_classes::TransactionClasses;
use crate::primitives::FlatLists;
use crate::search::{
    CountPacking, PatternBatch, PatternSink, PatternStatistics, QueryContext, SearchContext,
    SearchResult,
};

/// The weight and the label of each transaction of a group.
#[derive(Clone, Copy, Debug)]
pub struct ContrastWeights<'a> {
    /// The layout of the weights. It must prune by the count of all transactions.
    pub packing: CountPacking,
    pub packed_weights: &'a [u64],
}

impl ContrastWeights<'_> {
    pub(super) fn compute_totals(self) -> PatternStatistics {
        self.packing.unpack_counts(self.packed_weights.iter().sum())
    }

    pub(super) fn get_weight(self, transaction: usize) -> u64 {
        self.packing.unpack_pruning_count(self.packed_weights[transaction])
    }
}

/// Receives the counts of a batch of patterns, and a function that appends the transaction classes
/// that contain the pattern in a row to a vector.
pub type TidsetSink<'a> =
    &'a (dyn Fn(&[u64], &mut dyn FnMut(usize, &mut Vec<u32>)) -> SearchResult + Sync);

/// The closed patterns of one group: the hypotheses to test. They must not depend on the labels.
pub trait PatternFamily: Sync {
    type Batch: PatternBatch;

    /// Mines the patterns of `search`, whose counts are packed like `weights`.
    fn mine_patterns(
        &self,
        weights: ContrastWeights,
        search: &SearchContext,
        sink: PatternSink<Self::Batch>,
    ) -> SearchResult;

    /// Mines the tidsets of the patterns of `search`, whose counts are not packed.
    fn mine_tidsets(
        &self,
        classes: &TransactionClasses,
        search: &SearchContext,
        sink: TidsetSink,
    ) -> SearchResult;

    /// Appends a key that does not depend on the order of the input rows. Transactions with equal
    /// keys must contain the same patterns.
    fn append_transaction_key(&self, transaction: usize, keys: &mut Vec<u32>);

    /// Copies one pattern of `source` to the end of `destination`.
    fn append_row(source: &Self::Batch, row: usize, destination: &mut Self::Batch);

    /// Whether the miner emits patterns as it finds them, and so follows a rising minimum count.
    fn is_streaming(&self) -> bool {
        true
    }

    /// Returns the counts of some patterns that require no search, from which the first round takes
    /// a low minimum count. A miner returns `None` if its time between two results is unbounded.
    fn count_seed_patterns(&self, _: &QueryContext) -> SearchResult<Option<Vec<u64>>> {
        Ok(None)
    }
}

/// Copies the list at `row`, unless the miner has not filled the column `source`.
fn append_list(source: &FlatLists, row: usize, destination: &mut FlatLists) {
    if !source.is_empty() {
        destination.push(source[row].iter().copied());
    }
}
