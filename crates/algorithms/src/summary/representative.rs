//! Representative itemsets: a δ-cover (Xin, Han, Yan and Cheng).
//!
//! An itemset *covers* a subset of itself if their tidsets are within Jaccard distance δ. Its
//! tidset is contained in that of the subset, so the distance follows from the two counts. An
//! itemset that covers a closed itemset covers all itemsets with the same tidset, so only closed
//! itemsets are examined.
//!
//! Finding a minimum cover is NP-hard, so the algorithm is greedy. Maximal itemsets are in every
//! cover. The other itemsets are visited by descending count, and for each uncovered itemset, the
//! longest itemset that covers it is added.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::superset_index::SupersetIndex;
use super::{collect_itemsets, run_summary};
use crate::constraint::Constraint;
use crate::itemset::classic::{ClassicContext, ItemRank};
use crate::itemset::{Baskets, CollectedItemsets, ItemOutputMap, ItemsetBatch, ItemsetKind};
use crate::search::{PatternSink, SearchContext, SearchResult};

/// An itemset and its count.
#[derive(Clone, Copy)]
struct CountedItemset<'a> {
    items: &'a [ItemRank],
    count: u64,
}

/// Sends to `sink` a small set of closed itemsets that covers every frequent itemset within
/// `delta`.
pub fn mine_representative_itemsets(
    baskets: Baskets,
    output_map: ItemOutputMap,
    delta: f64,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    run_summary(baskets, output_map, search, sink, |database, context| {
        let collect_all = |kind| {
            collect_itemsets(kind, Constraint::unconstrained(), usize::MAX, database, context)
        };
        let closed = collect_all(ItemsetKind::Closed)?;
        let maximal = collect_all(ItemsetKind::Maximal)?;
        let closed = sort_by_descending_count(&closed, context)?;
        let maximal = sort_by_descending_count(&maximal, context)?;

        // `eligible` and `representatives` contain only itemsets whose count is within `delta` of
        // `count` or greater. Counts descend, so this also holds for all later itemsets.
        let mut eligible = SupersetIndex::new(database.item_count());
        let mut representatives = SupersetIndex::new(database.item_count());
        let mut remaining_closed = closed.iter().peekable();
        let mut remaining_maximal = maximal.iter().peekable();
        for (index, &CountedItemset { items, count }) in closed.iter().enumerate() {
            context.record_node(16)?;
            let is_within_delta = |other: &&CountedItemset| {
                count.saturating_sub(other.count) as f64 / count as f64 <= delta
            };
            while let Some(other) = remaining_closed.next_if(is_within_delta) {
                eligible.push(other.items, context)?;
            }
            while let Some(other) = remaining_maximal.next_if(is_within_delta) {
                representatives.push(other.items, context)?;
                context.emit_itemset(other.items, other.count)?;
            }
            if representatives.visit_supersets_until(items, context, |_| true)? {
                continue;
            }

            // Add the longest itemset that covers `items`.
            let get_priority = |&index: &usize| (closed[index].items.len(), index);
            let mut best_index = index;
            eligible.visit_supersets_until(items, context, |other_index| {
                best_index = std::cmp::max_by_key(best_index, other_index, get_priority);
                false
            })?;
            let representative = closed[best_index];
            representatives.push(representative.items, context)?;
            context.emit_itemset(representative.items, representative.count)?;
        }
        Ok(())
    })
}

/// Returns `itemsets` sorted by descending count. Ties are broken by the items, so that the cover
/// does not depend on thread scheduling.
fn sort_by_descending_count<'a>(
    itemsets: &'a CollectedItemsets,
    context: &mut ClassicContext,
) -> SearchResult<Vec<CountedItemset<'a>>> {
    context.reserve_retained(3 * itemsets.itemset_count * size_of::<CountedItemset>())?;

    // Unlike a standard sort, a loop of tree insertions can check for cancellation.
    let mut sorted = BTreeSet::new();
    for (items, count) in itemsets.batches.iter().flat_map(ItemsetBatch::iter) {
        context.record_work(256)?;
        sorted.insert((Reverse(count), items));
    }
    Ok(sorted.into_iter().map(|(Reverse(count), items)| CountedItemset { items, count }).collect())
}
