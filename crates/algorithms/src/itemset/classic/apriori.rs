//! Apriori (Agrawal and Srikant): one pass over the baskets for each length.
//!
//! Every subset of a frequent itemset is frequent. So the candidates of one length are made by
//! joining the frequent itemsets of the length before, and only those are counted whose subsets
//! are all frequent.
//!
//! *Transaction reduction*: an itemset of length k + 1 has k + 1 subsets of length k. A basket
//! that holds fewer candidates than that is of no use in any later pass.

use hashbrown::HashSet;

use super::candidate_trie::CandidateTrie;
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    mine_with_candidate_filter(database, context, |_| true)
}

/// Apriori, counting only the candidates that a further test `admits`.
pub fn mine_with_candidate_filter(
    database: &RankedDatabase,
    context: &mut ClassicContext,
    accepts_candidate: impl Fn(&[ItemRank]) -> bool,
) -> SearchResult {
    run_passes(
        database,
        (0..database.lists.len()).collect(),
        context,
        accepts_candidate,
        |context, items, count| {
            context.emit_itemset(items, count)?;
            Ok(count >= context.min_count())
        },
    )
}

/// Makes the passes over some `rows`. `is_frequent` is told of every candidate and its count.
pub fn run_passes(
    database: &RankedDatabase,
    mut rows: Vec<usize>,
    context: &mut ClassicContext,
    accepts_candidate: impl Fn(&[ItemRank]) -> bool,
    mut is_frequent: impl FnMut(&mut ClassicContext, &[ItemRank], u64) -> SearchResult<bool>,
) -> SearchResult {
    let _reservation = context.query_context().try_reserve(2 * size_of_val(&rows[..]))?;
    let mut candidates = CandidateTrie::from_single_items(database, context)?;
    while !candidates.is_empty() {
        let length = candidates.itemsets[0].len();
        let mut remaining_rows = Vec::new();
        for row in rows {
            if candidates.count_basket(database.as_baskets().get(row), context)? > length {
                remaining_rows.push(row);
            }
        }
        rows = remaining_rows;

        let mut frequent = Vec::new();
        for (items, count) in candidates.iter() {
            context.record_node(8)?;
            if is_frequent(context, items, count)? {
                frequent.push(items);
            }
        }
        let mut next_candidates = CandidateTrie::new(database, context);
        generate_candidates(&frequent, context, &accepts_candidate, &mut next_candidates)?;
        candidates = next_candidates;
    }
    Ok(())
}

/// Adds to `next` the itemsets, one item longer, all of whose subsets are `frequent`.
/// Those are of one length and in lexicographic order, and so are the new ones.
pub fn generate_candidates(
    frequent: &[&[ItemRank]],
    context: &mut ClassicContext,
    accepts_candidate: impl Fn(&[ItemRank]) -> bool,
    next_candidates: &mut CandidateTrie,
) -> SearchResult {
    let _reservation = context.query_context().try_reserve(4 * size_of_val(frequent))?;
    let mut frequent_set = HashSet::with_capacity(frequent.len());
    for &items in frequent {
        context.record_work(32)?;
        frequent_set.insert(items);
    }
    let mut joined = Vec::new();
    let mut subset = Vec::new();
    for (index, first) in frequent.iter().enumerate() {
        let prefix_len = first.len() - 1;
        for second in frequent[index + 1..]
            .iter()
            .take_while(|itemset| itemset[..prefix_len] == first[..prefix_len])
        {
            context.record_work(32 * first.len())?;
            joined.clear();
            joined.extend(first.iter().chain(&second[prefix_len..]));
            let is_frequent_without = |skipped_index: usize| {
                subset.clear();
                subset.extend(joined[..skipped_index].iter().chain(&joined[skipped_index + 1..]));
                frequent_set.contains(&subset[..])
            };
            if accepts_candidate(&joined)
                && (0..prefix_len).all(is_frequent_without)
                && context.may_pass_with_any_items(&joined)
            {
                next_candidates.insert(&joined, context)?;
            }
        }
    }
    Ok(())
}
