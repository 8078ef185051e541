//! Dynamic itemset counting (Brin, Motwani, Ullman and Tsur).
//!
//! Apriori adds candidates only between passes. This algorithm divides the baskets into intervals
//! and reads them cyclically. It starts to count an itemset at the first interval boundary at which
//! all its subsets are known to be frequent, even if their counts are incomplete. The count of the
//! itemset is complete after one full cycle.
//!
//! Pairs are too many to be stored as candidates, so they are counted in a pass of their own.

use std::collections::VecDeque;

use super::candidate_trie::{CandidateTrie, count_candidates};
use super::negative_border::NegativeBorder;
use super::{ClassicContext, RankedDatabase};
use crate::search::SearchResult;

/// The number of intervals into which the baskets are divided.
const INTERVAL_COUNT: usize = 8;

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let rows = database.collect_rows(context)?;
    let mut triples = CandidateTrie::new(context);
    let mut border = NegativeBorder::from_frequent_pairs(&rows, &mut triples, database, context)?;

    // The candidates that started at each of the most recent interval boundaries, oldest first.
    let mut active_tries = VecDeque::from([triples]);
    for interval_index in (0..INTERVAL_COUNT).cycle() {
        if active_tries.iter().all(CandidateTrie::is_empty) {
            break;
        }

        let start = interval_index * rows.len() / INTERVAL_COUNT;
        let end = (interval_index + 1) * rows.len() / INTERVAL_COUNT;
        let tries = active_tries.make_contiguous();
        count_candidates(tries, &rows[start..end], database, context, &mut |_| ())?;
        let mut new_candidates = CandidateTrie::new(context);
        for trie in tries {
            trie.visit_newly_frequent(context, |context, items| {
                border.add_frequent(items, &mut new_candidates, context)
            })?;
        }

        // The oldest candidates have now been counted in every interval.
        if active_tries.len() == INTERVAL_COUNT
            && let Some(mut oldest) = active_tries.pop_front()
        {
            oldest.visit_candidates(context, |context, items, count| {
                context.record_node(8)?;
                context.emit_itemset(items, count)
            })?;
        }
        active_tries.push_back(new_candidates);
    }
    Ok(())
}
