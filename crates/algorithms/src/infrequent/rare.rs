//! Minimal rare itemsets: the itemsets of the negative border that occur in at least one basket.
//!
//! Single items and pairs are counted by scanning baskets, because most pairs of frequent items
//! never occur together. Longer candidates come from the Apriori join of two frequent itemsets that
//! differ only in their last items.

use hashbrown::{HashMap, HashSet};

use super::{can_satisfy, collect_frequent_itemsets};
use crate::Item;
use crate::constraint::{PatternMetric, PatternPart};
use crate::itemset::{Baskets, IntersectionCache, ItemsetBatch, TidsetIndex};
use crate::rule::relax;
use crate::search::sort::sort_by;
use crate::search::{
    MemoryReservation, PatternEmitter, PatternSink, SearchContext, SearchResult, WorkerPool,
};
use crate::statistics::ContingencyTable;

/// Sends to `sink` the itemsets with a count in `1..min_count` whose proper subsets are all
/// frequent.
pub fn mine_rare_itemsets(
    baskets: Baskets,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let collected =
        collect_frequent_itemsets(baskets, &relax::relax_to_subsets(search.constraint), search)?;
    let _reservation =
        search.query_context.try_reserve(4 * collected.itemset_count * size_of::<&[Item]>())?;
    let mut sorted_itemsets = Vec::new();
    let mut frequent_itemsets = HashSet::with_capacity(collected.itemset_count);
    for batch in &collected.batches {
        search.check_cancelled()?;
        sorted_itemsets.extend(batch.items.iter());
        frequent_itemsets.extend(batch.items.iter());
    }

    // Sorting by length and then by items makes the itemsets with a common prefix adjacent.
    sort_by(&mut sorted_itemsets, &|a, b| (a.len(), a).cmp(&(b.len(), b)), search.query_context)?;
    let max_length =
        search.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole)).high;
    sorted_itemsets
        .truncate(sorted_itemsets.partition_point(|items| (items.len() as f64) < max_length));

    let index = &TidsetIndex::new(baskets, search.min_count, search.query_context)?;
    let worker_pool = WorkerPool::new(search, || RareItemsetWorker {
        baskets,
        index,
        frequent_itemsets: &frequent_itemsets,
        cache: IntersectionCache::default(),
        reservation: search.query_context.new_reservation(),
        emitter: PatternEmitter::new(search, sink),
    });
    let extend_itemset = |worker: &mut RareItemsetWorker, itemset_index: usize| {
        let later_itemsets = &sorted_itemsets[itemset_index + 1..];
        match sorted_itemsets[itemset_index] {
            &[item] => worker.emit_rare_pairs(item),
            items => worker.join_siblings(items, later_itemsets),
        }
    };
    worker_pool.run_root_task(
        |worker| {
            worker.emit_rare_items()?;
            worker_pool.run_root_branches(worker, sorted_itemsets.len(), &extend_itemset)
        },
        |worker| worker.emitter.finish(),
    )
}

/// The state of one thread, which extends frequent itemsets by one item.
struct RareItemsetWorker<'a> {
    baskets: Baskets<'a>,
    index: &'a TidsetIndex,
    /// The frequent itemsets that can be subsets of an itemset that satisfies the constraint.
    frequent_itemsets: &'a HashSet<&'a [Item]>,
    cache: IntersectionCache,
    reservation: MemoryReservation,
    emitter: PatternEmitter<'a, ItemsetBatch>,
}

impl RareItemsetWorker<'_> {
    fn emit_rare_items(&mut self) -> SearchResult {
        let counts = self.count_items(0..self.baskets.len(), 0)?;
        counts.into_iter().try_for_each(|(item, count)| self.emit_if_rare(&[item], count))
    }

    /// Emits the minimal rare pairs whose smaller item is the frequent `first_item`.
    fn emit_rare_pairs(&mut self, first_item: Item) -> SearchResult {
        let mut cache = IntersectionCache::default();
        let prefix = [first_item];
        let rows = self.index.compute_tidset(&prefix, &mut cache);
        for (item, count) in self.count_items(rows, first_item + 1)? {
            if self.frequent_itemsets.contains(&[item][..])
                && !self.baskets.has_conflict(first_item, item)
            {
                self.emit_if_rare(&[first_item, item], count)?;
            }
        }
        Ok(())
    }

    /// Returns the weighted count of each item `>= min_item` in the baskets at the indices `rows`.
    fn count_items(
        &mut self,
        rows: impl Iterator<Item = usize>,
        min_item: Item,
    ) -> SearchResult<HashMap<Item, u64>> {
        let mut counts = HashMap::new();
        for (items, weight) in rows.map(|row| self.baskets.get(row)) {
            for &item in items.iter().filter(|&&item| item >= min_item) {
                *counts.entry(item).or_default() += weight;
            }
            self.emitter.record_work(8 + 4 * items.len())?;
            self.reservation.try_grow_to(counts.allocation_size())?;
        }
        Ok(counts)
    }

    /// Joins `items` with each of `later_itemsets` that differs from it only in the last item, and
    /// emits the unions that are minimal rare itemsets.
    fn join_siblings(&mut self, items: &[Item], later_itemsets: &[&[Item]]) -> SearchResult {
        let last = items.len() - 1;
        let is_sibling =
            |other: &&&[Item]| other.len() == last + 1 && other[..last] == items[..last];
        let mut union = items.to_vec();
        let mut subset = Vec::new();
        for sibling in later_itemsets.iter().take_while(is_sibling) {
            self.emitter.record_node(32 * items.len())?;
            union.truncate(items.len());
            union.push(sibling[last]);
            let mut is_frequent_without = |position: usize| {
                subset.clone_from(&union);
                subset.remove(position);
                self.frequent_itemsets.contains(&subset[..])
            };
            if !self.baskets.has_conflict(items[last], sibling[last])
                && (0..last).all(&mut is_frequent_without)
                && !self.frequent_itemsets.contains(&union[..])
            {
                let count = self.index.count_itemset(&union, &mut self.cache);
                self.emitter.record_work(self.baskets.len() / 16)?;
                self.emit_if_rare(&union, count)?;
            }
        }
        Ok(())
    }

    /// Emits `items` if `count` is in `1..min_count` and the itemset satisfies the constraint.
    fn emit_if_rare(&mut self, items: &[Item], count: u64) -> SearchResult {
        let &SearchContext { constraint, min_count, total_weight, .. } = self.emitter.search;
        let counts = ContingencyTable {
            joint_count: count,
            antecedent_count: count,
            consequent_count: count,
            total_weight,
        };
        if (1..min_count).contains(&count)
            && can_satisfy(constraint, &[(PatternPart::Whole, items)], Some(counts))
        {
            self.emitter.patterns.push(items.iter().copied(), count);
            self.emitter.flush_if_full()?;
        }
        self.emitter.record_node(16)
    }
}
