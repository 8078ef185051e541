//! Frequent, closed and maximal itemsets.
//!
//! A *basket* is a set of item codes with a weight. The *count* of an itemset is the total weight
//! of the baskets that contain it, and the indices of those baskets are its *tidset*.
//!
//! [`ItemsetSource::mine_itemsets`] is the entry point. It passes baskets in memory to an
//! [`ItemsetAlgorithm`] as one [`ItemsetTask`], and splits baskets on disk into tasks that fit in
//! memory (`out_of_core`). The default algorithm is in `eclat`, and the textbook ones are in
//! `classic`. Each sends its results to a sink as [`ItemsetBatch`]es.

mod baskets;
pub(super) mod classic;
mod collected_itemsets;
mod constrained_closure;
mod data_reduction;
mod eclat;
mod item_conflicts;
mod item_counts;
mod itemset_batch;
mod itemset_interval;
mod out_of_core;
mod prefix_range;
mod renumbering;
mod source;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tidset_index;

pub use baskets::Baskets;
pub use collected_itemsets::{CollectedItemsets, StoredBatch};
pub use constrained_closure::{ResidualFilter, mine_closed_within_constraint};
pub use eclat::{ItemsetPredicate, estimate_search_memory, mine_filtered_itemsets};
pub use item_conflicts::ItemConflicts;
pub use item_counts::ItemCounts;
pub use itemset_batch::{ItemOutputMap, ItemsetBatch};
pub use itemset_interval::{ItemsetInterval, ItemsetSummary};
pub(crate) use out_of_core::{BasketDeduplicator, DistinctBaskets};
pub use out_of_core::{
    BasketFile, BasketFileWriter, EncodedBlock, ProjectionBuffers, RangeProjector,
};
pub use prefix_range::{ItemOrder, PrefixRange};
pub use renumbering::Renumbering;
pub use source::{BasketStorage, ItemsetSource};
pub use tidset_index::{IntersectionCache, TidsetIndex, TidsetWord};

use crate::search::{PatternSink, SearchContext, SearchResult};

/// Which of the frequent itemsets a search returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemsetKind {
    /// Every nonempty itemset whose count reaches `min_count`.
    Frequent,
    /// No superset has the same count.
    Closed,
    /// No superset is frequent.
    Maximal,
}

/// An itemset mining algorithm. All algorithms that support a kind return the same itemsets for it.
#[derive(Clone, Copy, Debug)]
pub struct ItemsetAlgorithm {
    /// The value of the SQL option `algorithm` that selects this algorithm.
    pub name: &'static str,
    /// The kinds of itemsets that `mine` supports.
    pub kinds: &'static [ItemsetKind],
    /// False if it generates candidates of many lengths before it returns the first itemset.
    pub is_streaming: bool,
    /// Runs a task, whose kind must be in `kinds`, and sends the itemsets to the sink.
    pub mine: fn(&ItemsetTask, &SearchContext, PatternSink<ItemsetBatch>) -> SearchResult,
}

impl ItemsetAlgorithm {
    /// The factor by which the algorithm's peak memory may exceed [`estimate_search_memory`].
    pub fn memory_factor(self) -> usize {
        if self.name == AUTO.name { 1 } else { 4 }
    }
}

/// The default algorithm, an optimized Eclat.
pub const AUTO: ItemsetAlgorithm = ItemsetAlgorithm {
    name: "auto",
    kinds: &[ItemsetKind::Frequent, ItemsetKind::Closed, ItemsetKind::Maximal],
    is_streaming: true,
    mine: |task, search, sink| {
        let mine_itemsets = |task: &ItemsetTask| eclat::mine_itemsets(task, search, sink);
        data_reduction::with_reduced_baskets(task, search, mine_itemsets)
    },
};

/// Returns only the *generators* among the frequent itemsets: those whose count is below that of
/// every proper subset, the empty set included. It requires [`BasketStorage::Memory`], because a
/// projected database does not have the counts of all subsets.
pub const GENERATORS: ItemsetAlgorithm =
    ItemsetAlgorithm { kinds: &[ItemsetKind::Frequent], mine: eclat::mine_generators, ..AUTO };

/// [`AUTO`], followed by the classic algorithms.
pub const ALGORITHMS: &[ItemsetAlgorithm] = &{
    let mut algorithms = [AUTO; 1 + classic::ALGORITHMS.len()];
    algorithms.split_at_mut(1).1.copy_from_slice(&classic::ALGORITHMS);
    algorithms
};

/// The input of an [`ItemsetAlgorithm`].
#[derive(Clone, Copy, Debug)]
pub struct ItemsetTask<'a> {
    pub kind: ItemsetKind,
    pub baskets: Baskets<'a>,
    pub output_map: ItemOutputMap<'a>,
    /// If set, only the itemsets in this range are emitted, and `baskets` may be its projected
    /// database.
    pub prefix_range: Option<&'a PrefixRange<'a>>,
}

impl<'a> ItemsetTask<'a> {
    /// Creates a task for all itemsets of `kind`, without a prefix range.
    pub fn new(kind: ItemsetKind, baskets: Baskets<'a>, output_map: ItemOutputMap<'a>) -> Self {
        Self { kind, baskets, output_map, prefix_range: None }
    }
}
