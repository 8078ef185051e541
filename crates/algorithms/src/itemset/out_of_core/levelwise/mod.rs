//! Mines a file of dense baskets with one pass for each itemset length, as Apriori does.
//!
//! Projection hardly shrinks dense baskets: each range receives most of them, with most of their
//! items. Here the baskets stay on disk, and the frequent itemsets are in memory instead. If they
//! turn out to be too many, the search gives up before it has emitted any.

mod tile;
mod trie;

use tile::{CountingPass, TileCounter};
use trie::{ItemsetTrie, TrieNode};

use super::OutOfCoreMiner;
use super::basket_file::{BasketFile, ScanWorkers};
use super::itemset_emitter::ItemsetEmitter;
use crate::Item;
use crate::itemset::prefix_range::GlobalRank;
use crate::itemset::{ItemCounts, ItemsetKind, PrefixRange};
use crate::search::{MemoryReservation, SearchError, SearchMetrics, SearchResult};

/// Projection takes time proportional to the square of the mean basket length. For each unit of
/// that square, this many candidates can be counted in the time of one projection with a pair
/// filter. With more candidate pairs, the baskets are sparse.
const MAX_PAIRS_PER_SQUARED_LENGTH: f64 = 512.0;

/// The corresponding limit for the candidates of all levels. It is higher, because dense baskets
/// would be projected many times.
const MAX_CANDIDATES_PER_SQUARED_LENGTH: f64 = 16384.0;

/// The bytes for each node: the node, its count in one thread, and whether it is subsumed.
const BYTES_PER_NODE: usize = size_of::<TrieNode>() + size_of::<u64>() + size_of::<bool>();

/// A level-wise search for one [`PrefixRange`]. The itemsets of the trie omit the prefix.
pub(super) struct LevelwiseSearch<'a> {
    miner: &'a OutOfCoreMiner<'a>,
    prefix_range: &'a PrefixRange<'a>,
    /// The item of each column: first the `root_count` items of `next_ranks`, with one of which
    /// every itemset starts, and then the other items that can affect the result.
    items: Vec<Item>,
    root_count: usize,
    trie: ItemsetTrie,
    reservation: MemoryReservation,
}

impl<'a> LevelwiseSearch<'a> {
    /// Mines `prefix_range` if its projected database, which has `item_counts`, is dense and has
    /// few enough itemsets. Returns `false` if it has emitted nothing because that is not so.
    pub fn try_mine(
        miner: &'a OutOfCoreMiner<'a>,
        file: &dyn BasketFile,
        prefix_range: &'a PrefixRange<'a>,
        item_counts: &ItemCounts,
    ) -> SearchResult<bool> {
        let mut search = Self::new(miner, prefix_range, item_counts);
        let occurrence_counts = &item_counts.occurrence_counts;
        let value_count: u64 =
            search.items.iter().map(|&item| occurrence_counts[item as usize]).sum();
        let squared_length = (value_count as f64 / item_counts.basket_count.max(1) as f64).powi(2);
        let pair_count = search.root_count * (search.items.len() - search.root_count / 2);
        if pair_count as f64 > MAX_PAIRS_PER_SQUARED_LENGTH * squared_length {
            return Ok(false);
        }

        let max_candidate_count = (MAX_CANDIDATES_PER_SQUARED_LENGTH * squared_length) as usize;
        match search.count_levels(file, max_candidate_count.min(miner.max_candidate_count)) {
            Ok(true) => search.emit_itemsets().map(|()| true),
            Err(SearchError::OutOfMemory(_)) => Ok(false),
            result => result,
        }
    }

    fn new(
        miner: &'a OutOfCoreMiner<'a>,
        prefix_range: &'a PrefixRange<'a>,
        item_counts: &ItemCounts,
    ) -> Self {
        let PrefixRange { order, prefix, next_ranks, .. } = prefix_range;
        let get_count = |item: Item| item_counts.weighted_counts[item as usize];
        let select_items = |ranks: std::ops::Range<GlobalRank>| {
            ranks.map(|rank| order.items[rank as usize]).filter(|&item| {
                get_count(item) >= miner.search.min_count
                    && prefix
                        .iter()
                        .all(|&rank| miner.can_combine(order.items[rank as usize], item))
            })
        };
        let mut items: Vec<_> = select_items(next_ranks.clone()).collect();
        let root_count = items.len();
        // A rarer item is in no itemset of the range, but can subsume one.
        if miner.kind != ItemsetKind::Frequent {
            items.extend(select_items(0..next_ranks.start));
        }
        items.extend(select_items(next_ranks.end..order.items.len() as GlobalRank));

        let to_node = |(&item, column)| TrieNode { count: get_count(item), column, parent: 0 };
        let trie = ItemsetTrie { levels: vec![items.iter().zip(0..).map(to_node).collect()] };
        let reservation = miner.search.query_context.new_reservation();
        Self { miner, prefix_range, items, root_count, trie, reservation }
    }

    /// Adds all further levels to the trie. Returns `false` if they have more than
    /// `max_candidate_count` candidates, or exceed the memory budget.
    fn count_levels(
        &mut self,
        file: &dyn BasketFile,
        mut max_candidate_count: usize,
    ) -> SearchResult<bool> {
        let OutOfCoreMiner { kind, search, .. } = *self.miner;
        let max_node_count = search.query_context.compute_memory_budget() / BYTES_PER_NODE;
        // An itemset that is too long can still subsume one of the maximum length.
        let max_length = self.miner.compute_max_length() + f64::from(kind != ItemsetKind::Frequent);
        while ((self.prefix_range.prefix.len() + self.trie.levels.len()) as f64) < max_length {
            let parent_count =
                if self.trie.levels.len() == 1 { self.root_count } else { usize::MAX };
            let sibling_ranges = self.trie.iter_later_siblings().take(parent_count);
            let candidate_count: usize = sibling_ranges.clone().map(|range| range.len()).sum();
            let node_count = self.trie.node_count() + candidate_count;
            if candidate_count > max_candidate_count || node_count > max_node_count {
                return Ok(false);
            }
            max_candidate_count -= candidate_count;
            self.reservation.try_resize(node_count * size_of::<TrieNode>())?;

            let nodes = &self.trie.levels[self.trie.levels.len() - 1];
            let mut candidates = Vec::with_capacity(candidate_count);
            for ((siblings, node), parent) in sibling_ranges.zip(nodes).zip(0..) {
                let item = self.items[node.column as usize];
                let columns = nodes[siblings].iter().map(|sibling| sibling.column);
                let columns = columns
                    .filter(|&column| self.miner.can_combine(item, self.items[column as usize]));
                candidates.extend(columns.map(|column| TrieNode { count: 0, column, parent }));
            }
            if candidates.is_empty() {
                break;
            }

            self.count_candidates(file, &mut candidates)?;
            let nodes_visited = candidates.len() as u64;
            search.query_context.add_metrics(SearchMetrics { nodes_visited, ..Default::default() });
            candidates.retain(|candidate| candidate.count >= search.min_count);
            candidates.shrink_to_fit();
            self.trie.levels.push(candidates);
        }
        let size_per_node = size_of::<TrieNode>() + size_of::<bool>();
        self.reservation.try_resize(self.trie.node_count() * size_per_node).map(|()| true)
    }

    /// Sets the counts of `candidates`, with one pass over `file` on all threads.
    fn count_candidates(&self, file: &dyn BasketFile, candidates: &mut [TrieNode]) -> SearchResult {
        let PrefixRange { order, prefix, .. } = self.prefix_range;
        let query_context = self.miner.search.query_context;
        let unused_column = (self.items.len() + prefix.len()) as u32;
        let mut column_by_item = vec![unused_column; self.miner.code_count];
        let prefix_items = prefix.iter().map(|&rank| &order.items[rank as usize]);
        for (&item, column) in self.items.iter().chain(prefix_items).zip(0..) {
            column_by_item[item as usize] = column;
        }

        let pass = &CountingPass {
            trie: &self.trie,
            candidates,
            column_by_item: &column_by_item,
            prefix_length: prefix.len(),
            query_context,
        };
        let counter_size = pass.estimate_counter_size();
        let mut workers = ScanWorkers::new(query_context, counter_size, || TileCounter::new(pass))?;
        workers.scan_file(file, |counter, baskets| {
            baskets.iter().try_for_each(|(items, weight)| counter.add_basket(items, weight))
        })?;
        query_context.for_each_parallel(&mut workers.states, |_, counter| counter.flush())?;

        let all_counts: Vec<_> = workers.states.drain(..).map(|counter| counter.counts).collect();
        drop(workers);
        for (index, candidate) in candidates.iter_mut().enumerate() {
            candidate.count = all_counts.iter().map(|counts| counts[index]).sum();
        }
        Ok(())
    }

    /// Returns whether each node of level `depth` has a superset that keeps it out of the result.
    fn find_subsumed_nodes(&self, depth: usize) -> SearchResult<Vec<bool>> {
        let OutOfCoreMiner { kind, search, .. } = *self.miner;
        let nodes = &self.trie.levels[depth];
        let mut is_subsumed = vec![false; nodes.len()];
        let supersets = self.trie.levels.get(depth + 1).filter(|_| kind != ItemsetKind::Frequent);
        let mut columns = Vec::new();
        for (superset_index, superset) in supersets.into_iter().flatten().enumerate() {
            search.check_cancelled()?;
            self.trie.read_columns(depth + 1, superset_index, &mut columns);
            for omitted in 0..columns.len() {
                let subset = columns[..omitted].iter().chain(&columns[omitted + 1..]);
                if let Some(index) = self.trie.find_node(subset) {
                    is_subsumed[index] |=
                        kind == ItemsetKind::Maximal || nodes[index].count == superset.count;
                }
            }
        }
        Ok(is_subsumed)
    }

    fn emit_itemsets(&self) -> SearchResult {
        let OutOfCoreMiner { output_map, search, sink, .. } = *self.miner;
        let PrefixRange { order, prefix, .. } = self.prefix_range;
        let mut is_subsumed = vec![Vec::new(); self.trie.levels.len()];
        search.query_context.for_each_parallel(&mut is_subsumed, |depth, is_subsumed| {
            self.find_subsumed_nodes(depth).map(|flags| *is_subsumed = flags)
        })?;

        let mut emitter = ItemsetEmitter::new(output_map, search, sink);
        let mut columns = Vec::new();
        let mut ranks = Vec::new();
        let mut items = Vec::new();
        for (depth, nodes) in self.trie.levels.iter().enumerate() {
            for index in (0..nodes.len()).filter(|&index| !is_subsumed[depth][index]) {
                self.trie.read_columns(depth, index, &mut columns);
                ranks.clear();
                ranks.extend_from_slice(prefix);
                ranks.extend(
                    columns.iter().map(|&column| order.get_rank(self.items[column as usize])),
                );
                ranks.sort_unstable();
                if self.prefix_range.contains(ranks.iter().copied()) {
                    items.clear();
                    items.extend(ranks.iter().map(|&rank| order.items[rank as usize]));
                    items.sort_unstable();
                    emitter.emit_if_selected(&items, nodes[index].count)?;
                }
            }
        }
        emitter.finish()
    }
}
