//! Apriori with direct hashing of pairs (Park, Chen and Yu).
//!
//! Every pair of frequent items is a candidate, so Apriori's second pass is its largest. This
//! variant first adds the weight of every pair in every basket to a hash bucket. The count of a
//! bucket is an upper bound on the count of each pair in it, so the pairs of infrequent buckets are
//! pruned.

use super::candidate_trie::CandidateTrie;
use super::{ClassicContext, ItemRank, RankedDatabase, apriori};
use crate::search::SearchResult;

/// Limits the hash table to 32 MiB.
const MAX_BUCKET_COUNT: usize = if cfg!(test) { 1 << 12 } else { 1 << 22 };

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    context.run_first_pass()?;
    let pairs = generate_pairs(database, context)?;
    let rows = database.collect_rows(context)?;
    apriori::run_passes(pairs, rows, database, context, &mut apriori::emit_candidate)
}

/// Returns the pairs whose bucket is frequent.
fn generate_pairs(
    database: &RankedDatabase,
    context: &mut ClassicContext,
) -> SearchResult<CandidateTrie> {
    let bucket_count =
        database.item_count().saturating_pow(2).clamp(1, MAX_BUCKET_COUNT).next_power_of_two();
    let _reservation = context.query_context().try_reserve(bucket_count * size_of::<u64>())?;
    let mut buckets = vec![0u64; bucket_count];

    // The pairs of one `first` item have consecutive buckets, so they are read sequentially.
    let hash_pair = |first: ItemRank, second: ItemRank| {
        let hash = u64::from(first).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40;
        (hash as usize + second as usize) & (bucket_count - 1)
    };
    for (basket, weight) in database.as_baskets().iter() {
        for (index, &first) in basket.iter().enumerate() {
            context.record_work(4 * (basket.len() - index))?;
            for &second in &basket[index + 1..] {
                let count = &mut buckets[hash_pair(first, second)];
                *count = count.saturating_add(weight);
            }
        }
    }

    let min_count = context.min_count();
    let mut pairs = CandidateTrie::new(context);
    for first in database.rank_range() {
        let later_items = first + 1..database.rank_range().end;
        context.record_work(later_items.len())?;
        for second in later_items.filter(|&second| buckets[hash_pair(first, second)] >= min_count) {
            if context.may_pass_with_any_items(&[first, second]) {
                pairs.push(&[first, second], context)?;
            }
        }
    }
    Ok(pairs)
}
