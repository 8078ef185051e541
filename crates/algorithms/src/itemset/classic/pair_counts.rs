//! The second pass of the level-wise algorithms. Every pair of frequent items is a candidate, so
//! the counts are stored in a triangular array instead of a trie.

use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// The minimum number of pairs that one pass counts. The array is divided into several passes if it
/// is larger than both this and the database.
const MIN_PAIRS_PER_PASS: usize = if cfg!(test) { 16 } else { 1 << 19 };

/// Calls `consume`, in lexicographic order, with each pair that reaches `min_count` in the baskets
/// at `rows` and that the constraint allows. `min_count` must be positive.
pub fn find_frequent_pairs(
    rows: &[u32],
    min_count: u64,
    database: &RankedDatabase,
    context: &mut ClassicContext,
    mut consume: impl FnMut(&mut ClassicContext, &[ItemRank], u64) -> SearchResult,
) -> SearchResult {
    let item_count = database.item_count();
    // The index of the first pair of `first` in the whole array.
    let get_offset = |first: usize| first * (2 * item_count - first - 1) / 2;
    let pair_count = item_count * item_count.saturating_sub(1) / 2;
    let capacity = pair_count.min(MIN_PAIRS_PER_PASS.max(database.lists.values.len()));
    let memory_size = capacity * size_of::<u64>() + size_of_val(rows);
    let _reservation = context.query_context().try_reserve(memory_size)?;
    let mut counts = vec![0u64; capacity];
    // For each basket, the number of items whose pairs the previous passes have counted.
    let mut cursors = vec![0u32; rows.len()];

    let mut start = 0;
    while start + 1 < item_count {
        let base = get_offset(start);
        let get_range = |first: usize| get_offset(first) - base..get_offset(first + 1) - base;
        let fitting_items = (start..item_count - 1).take_while(|&i| get_range(i).end <= capacity);
        let end = start + fitting_items.count();

        for (&row, cursor) in rows.iter().zip(&mut cursors) {
            let weight = database.weights[row as usize];
            let mut items = &database.lists[row as usize][*cursor as usize..];
            context.record_work(4)?;
            while let [first, later_items @ ..] = items
                && (*first as usize) < end
            {
                context.record_work(8 + 2 * later_items.len())?;
                let first_counts = &mut counts[get_range(*first as usize)];
                for second in later_items {
                    first_counts[(second - first - 1) as usize] += weight;
                }
                items = later_items;
                *cursor += 1;
            }
        }

        for first in start..end {
            let first_counts = &mut counts[get_range(first)];
            context.record_work(first_counts.len())?;
            for (&count, second) in first_counts.iter().zip(first as ItemRank + 1..) {
                let pair = [first as ItemRank, second];
                if count >= min_count && context.may_pass_with_any_items(&pair) {
                    context.record_node(8)?;
                    consume(context, &pair, count)?;
                }
            }
            first_counts.fill(0);
        }
        start = end;
    }
    Ok(())
}
