//! Partition (Savasere, Omiecinski and Navathe): two scans of the database.
//!
//! A globally frequent itemset reaches the same relative support in at least one partition. Each
//! partition is therefore mined separately, and the union of the results is counted in all baskets.

use super::candidate_trie::{CandidateTrie, count_candidates};
use super::{ClassicContext, ItemRank, RankedDatabase, apriori};
use crate::search::{MemoryReservation, SearchResult};

/// The maximum number of partitions that are mined separately.
const MAX_PARTITION_COUNT: usize = 4;

/// The minimum local threshold, in baskets. Below it, many itemsets are locally frequent by chance.
const MIN_LOCAL_BASKET_COUNT: usize = if cfg!(test) { 1 } else { 16 };

/// Itemsets in the order in which Apriori finds them: by length, and then lexicographically.
struct SortedItemsets {
    /// The length of each itemset, followed by its items.
    values: Vec<u32>,
    reservation: MemoryReservation,
}

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let min_count = context.min_count();
    let total_weight = database.as_baskets().total_weight().max(1);
    let min_basket_count = min_count as f64 / total_weight as f64 * database.lists.len() as f64;
    let partition_count =
        (min_basket_count as usize / MIN_LOCAL_BASKET_COUNT).clamp(1, MAX_PARTITION_COUNT);
    if partition_count == 1 {
        return apriori::mine_itemsets(database, context);
    }

    context.run_first_pass()?;
    let all_rows = database.collect_rows(context)?;
    let mut union = SortedItemsets::new(context);
    for partition_index in 0..partition_count {
        // Round-robin assignment keeps the partitions similar, even if the input is sorted.
        let rows: Vec<u32> =
            all_rows.iter().copied().skip(partition_index).step_by(partition_count).collect();
        let weight = u128::from(database.sum_weights(&rows));
        let local_min_count = (u128::from(min_count) * weight).div_ceil(total_weight.into());
        union = union.merge_partition(rows, (local_min_count as u64).max(1), database, context)?;
    }

    let mut candidates = CandidateTrie::new(context);
    union.iter().try_for_each(|items| candidates.push(items, context))?;
    drop(union);
    let tries = std::slice::from_mut(&mut candidates);
    count_candidates(tries, &all_rows, database, context, &mut |_| ())?;
    candidates.visit_candidates(context, |context, items, count| context.emit_itemset(items, count))
}

impl SortedItemsets {
    fn new(context: &ClassicContext) -> Self {
        Self { values: Vec::new(), reservation: context.query_context().new_reservation() }
    }

    fn iter(&self) -> impl Iterator<Item = &[ItemRank]> {
        let mut values = &self.values[..];
        std::iter::from_fn(move || {
            let length = *values.split_off_first()?;
            values.split_off(..length as usize)
        })
    }

    fn push(&mut self, items: &[ItemRank], context: &mut ClassicContext) -> SearchResult {
        context.record_work(8 + items.len())?;
        self.values.push(items.len() as u32);
        self.values.extend_from_slice(items);
        self.reservation.try_grow_to(self.values.capacity() * size_of::<u32>())
    }

    /// Returns the union with the itemsets of two or more items that reach `min_count` in the
    /// baskets at `rows`.
    fn merge_partition(
        self,
        rows: Vec<u32>,
        min_count: u64,
        database: &RankedDatabase,
        context: &mut ClassicContext,
    ) -> SearchResult<Self> {
        let mut union = Self::new(context);
        let mut previous = self.iter().peekable();
        apriori::mine_rows(rows, min_count, database, context, &mut |context, items, count| {
            if count < min_count {
                return Ok(false);
            }
            let is_earlier = |other: &&[ItemRank]| (other.len(), *other) < (items.len(), items);
            while let Some(other) = previous.next_if(is_earlier) {
                union.push(other, context)?;
            }
            previous.next_if_eq(&items);
            union.push(items, context).map(|()| true)
        })?;
        previous.try_for_each(|items| union.push(items, context))?;
        Ok(union)
    }
}
