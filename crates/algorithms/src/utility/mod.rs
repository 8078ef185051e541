//! High-utility itemsets.
//!
//! Each item of each basket has a value. The *utility* of an itemset is the sum of the values of
//! its items over the baskets that contain it. A superset can have a higher or a lower utility, so
//! the search prunes by upper bounds.
//!
//! The textbook algorithm is EFIM, a depth-first search over conditional databases. Each row of a
//! conditional database has the utility of the prefix and the values of the candidate items. The
//! *row bound* is that utility plus all positive values. The sum of the positive row bounds limits
//! the utility in the subtree, and its part in the rows that contain an item, the *local utility*,
//! limits that of the itemsets with the item. This implementation adds the following.
//!
//! 1. Each node orders its candidates again, by local utility (`classifier`).
//! 2. A candidate that occurs in all rows, a perfect extension, is not branched on. Its column is
//!    summed along with the prefix, and subsets of these columns are enumerated from the sums alone
//!    (`writer`).
//! 3. A database is a list of sparse rows (`sparse`) until its candidates fit into a 64-bit mask.
//!    Then it is a matrix, in which rows with equal masks are merged by vector addition (`dense`).
//! 4. The first candidates of a node are not branched on either. They form one child, the
//!    *remainder*, whose database is pruned and merged again (`node`).
//! 5. With only a few candidates left, a superset-sum transform evaluates all their subsets at once
//!    (`subset_table`).
//! 6. With a few long rows left, sets of rows are enumerated instead of sets of items
//!    (`row_enumeration`).
//! 7. A top-k prunes by the best itemsets so far before they reach the sink (`top_k`).
//!
//! All arithmetic is exact, in the narrowest integer type that holds every sum (`integer`).

mod batch;
mod bounds;
mod buffers;
mod classifier;
mod dense;
mod index;
mod input;
mod integer;
mod long_baskets;
mod node;
mod row_enumeration;
mod sorted_items;
mod sparse;
mod subset_table;
#[cfg(test)]
mod tests;
mod threshold_tracker;
mod tie_breaker;
mod top_k;
mod worker;
mod writer;

pub use batch::UtilityBatch;
pub use index::UtilityIndex;
pub use input::{UtilityBaskets, UtilityScale, UtilityValues};

use crate::constraint::{ConstraintExpr, Interval, PatternMetric};
use crate::itemset::{AUTO, ItemOutputMap, ItemsetKind, ItemsetSource};
use crate::search::{PatternSink, SearchContext, SearchError, SearchResult};
use input::SearchInput;
use integer::UtilityInteger;

/// The greatest minimum length that is applied by discarding the shorter itemsets.
const MAX_FILTERED_LENGTH: f64 = 3.0;

/// The input of [`mine_high_utility_itemsets`].
#[derive(Clone, Copy, Debug)]
pub struct UtilityTask<'a> {
    /// `Frequent` or `Closed`. An itemset is closed if no superset has the same count.
    pub kind: ItemsetKind,
    pub input: UtilityBaskets<'a>,
    pub output_map: ItemOutputMap<'a>,
    /// The minimum utility of a result, or `i128::MIN` if there is none.
    pub min_utility: i128,
}

/// Sends to `sink` the itemsets that reach `task.min_utility` and that `search` selects.
///
/// Runs the rounds of a top-k by utility. `sink` may filter the itemsets or turn them into other
/// patterns of the same utility before it inserts them into the heap.
///
/// # Errors
///
/// Returns `SearchError::LimitExceeded` if the absolute values sum to more than `i128::MAX`.
pub fn mine_high_utility_itemsets(
    task: &UtilityTask,
    search: &SearchContext,
    sink: PatternSink<UtilityBatch>,
) -> SearchResult {
    debug_assert_ne!(task.kind, ItemsetKind::Maximal);
    let magnitude = task.input.values.sum_magnitudes().ok_or_else(|| {
        SearchError::limit_exceeded("the sum of the absolute utility values exceeds 2^127 - 1")
    })?;
    // Counts are summed in the same vectors as utilities, so they must fit too.
    let max_sum = magnitude.max(task.input.baskets.total_weight().into());

    let source = ItemsetSource::new(task.input.baskets, AUTO);
    source.with_dense_codes(task.output_map, search, |source, output_map, search, _| {
        let baskets = source.in_memory_baskets().expect("the source was created in memory");
        let task =
            &UtilityTask { input: UtilityBaskets { baskets, ..task.input }, output_map, ..*task };
        match task.input.values {
            _ if max_sum < i32::MAX.into() => convert_and_mine::<i32>(task, search, sink),
            UtilityValues::Int64(values) if max_sum < i64::MAX.into() => {
                mine_values(task, values, search, sink)
            }
            _ if max_sum < i64::MAX.into() => convert_and_mine::<i64>(task, search, sink),
            UtilityValues::Int128(values) => mine_values(task, values, search, sink),
            UtilityValues::Int64(_) => convert_and_mine::<i128>(task, search, sink),
        }
    })
}

fn convert_and_mine<U: UtilityInteger>(
    task: &UtilityTask,
    search: &SearchContext,
    sink: PatternSink<UtilityBatch>,
) -> SearchResult {
    let value_count = task.input.baskets.values().len();
    let _reservation = search.query_context.try_reserve(value_count * size_of::<U>())?;
    mine_values(task, &task.input.values.to_vec::<U>(), search, sink)
}

fn mine_values<U: UtilityInteger>(
    task: &UtilityTask,
    values: &[U],
    search: &SearchContext,
    sink: PatternSink<UtilityBatch>,
) -> SearchResult {
    let mut input = SearchInput::try_new(task, values, search)?;
    // Shortcuts apply only where the constraint always holds. A small minimum length would disable
    // them near the root, so the writer applies it instead.
    let mut conjuncts = search.constraint.conjuncts().to_vec();
    conjuncts.retain(|conjunct| match *conjunct {
        ConstraintExpr::InRange(PatternMetric::Length(_), Interval { low, high })
            if low <= MAX_FILTERED_LENGTH && high == f64::INFINITY =>
        {
            input.min_length = input.min_length.max(low.ceil() as usize);
            false
        }
        _ => true,
    });
    let constraint = search.constraint.with_expr(ConstraintExpr::from_conjuncts(conjuncts));
    top_k::search_in_rounds(&input, &search.with_constraint(&constraint), sink)
}
