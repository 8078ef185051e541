//! Recommends the top k items for a basket from association rules.
//!
//! The antecedents form a trie, rarest item first, so that a basket matches few branches. Each node
//! stores the best rank in its subtree. Once k items are found, subtrees that cannot improve on the
//! k-th rank are pruned.

use std::ops::Range;

use crate::Item;
use crate::primitives::FlatLists;
use crate::search::sort::sort_by;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// An item in the consequent of a rule. The *rank* of a recommendation is its index in a list that
/// is sorted best first.
#[derive(Clone, Copy, Debug)]
pub struct Recommendation {
    pub rule: u32,
    pub item: Item,
}

/// Sentinel that is greater than every valid rank.
const NO_RANK: u32 = u32::MAX;

/// A recommended item with the rank of its recommendation. Ordered by rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RankedItem {
    rank: u32,
    item: Item,
}

/// A node of an [`AntecedentTrie`], with the rules whose antecedent is the path to it.
#[derive(Debug)]
struct AntecedentNode {
    /// The minimum rank in the subtree of this node.
    min_rank: u32,
    children: Range<u32>,
    /// The range of this node in `AntecedentTrie::entries`.
    entry_range: Range<u32>,
}

/// The recommendations of a set of rules, indexed by the antecedents of the rules.
#[derive(Debug)]
pub struct AntecedentTrie {
    /// The nodes in breadth-first order, starting with one root for each rule set.
    nodes: Vec<AntecedentNode>,
    /// The item on the edge into each node. The items of siblings are sorted.
    node_items: Vec<Item>,
    /// The recommendations of all nodes, sorted by rank within each node.
    entries: Vec<RankedItem>,
    item_count: usize,
    _reservation: MemoryReservation,
}

impl AntecedentTrie {
    /// Builds one trie for each list of `rule_sets`, which contains ranks: indices into
    /// `recommendations`. `item_counts` is the number of baskets that contain each item, and may be
    /// 0 for an item of a rule.
    pub fn new(
        antecedents: &FlatLists,
        recommendations: &[Recommendation],
        rule_sets: &FlatLists,
        item_counts: &[u64],
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let max_node_count = rule_sets.len() + antecedents.values.len();
        let bytes = max_node_count * (size_of::<AntecedentNode>() + size_of::<Item>())
            + size_of_val(recommendations);
        let reservation = query_context.try_reserve(bytes)?;
        let _build_reservation = query_context
            .try_reserve(antecedents.memory_size() + max_node_count * size_of::<u32>())?;

        let mut paths = antecedents.clone();
        for rule in 0..paths.len() {
            query_context.check_cancelled()?;
            let path_range = paths.get_range(rule);
            paths.values[path_range]
                .sort_unstable_by_key(|&item| (item_counts[item as usize], item));
        }

        // Sort the entries of each rule set by path, which makes each subtree a contiguous range.
        let get_path =
            |entry: &RankedItem| &paths[recommendations[entry.rank as usize].rule as usize];
        let compare_entries =
            |a: &RankedItem, b: &RankedItem| (get_path(a), a.rank).cmp(&(get_path(b), b.rank));
        let create_entry =
            |&rank: &u32| RankedItem { rank, item: recommendations[rank as usize].item };
        let mut entries: Vec<_> = rule_sets.values.iter().map(create_entry).collect();
        for rule_set in 0..rule_sets.len() {
            sort_by(&mut entries[rule_sets.get_range(rule_set)], &compare_entries, query_context)?;
        }

        // A node starts with all entries of its subtree. Entries whose path is longer than the
        // node's depth are assigned to its children.
        let create_node = |entry_range: Range<u32>| AntecedentNode {
            min_rank: NO_RANK,
            children: 0..0,
            entry_range,
        };
        let mut nodes: Vec<_> =
            rule_sets.offsets.windows(2).map(|bounds| create_node(bounds[0]..bounds[1])).collect();
        let mut node_items = vec![0; nodes.len()];
        let mut depths = vec![0u32; nodes.len()];
        let mut node_index = 0;
        while let Some(node) = nodes.get(node_index) {
            query_context.check_cancelled()?;
            let subtree_entries = &entries[to_usize_range(&node.entry_range)];
            let depth = depths[node_index] as usize;
            let own_entry_count =
                subtree_entries.partition_point(|entry| get_path(entry).len() == depth);
            let entry_range =
                node.entry_range.start..node.entry_range.start + own_entry_count as u32;

            let first_child = nodes.len() as u32;
            let mut start = entry_range.end;
            for branch in subtree_entries[own_entry_count..]
                .chunk_by(|a, b| get_path(a)[depth] == get_path(b)[depth])
            {
                nodes.push(create_node(start..start + branch.len() as u32));
                node_items.push(get_path(&branch[0])[depth]);
                depths.push(depth as u32 + 1);
                start += branch.len() as u32;
            }

            let min_rank = subtree_entries.iter().map(|entry| entry.rank).min().unwrap_or(NO_RANK);
            nodes[node_index] =
                AntecedentNode { min_rank, children: first_child..nodes.len() as u32, entry_range };
            node_index += 1;
        }
        Ok(Self {
            nodes,
            node_items,
            entries,
            item_count: item_counts.len(),
            _reservation: reservation,
        })
    }
}

fn to_usize_range(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Per-thread state for applying an [`AntecedentTrie`] to many baskets.
pub struct RuleRecommender<'a> {
    trie: &'a AntecedentTrie,
    k: usize,
    is_in_basket: Vec<bool>,
    /// The best rank found so far for each item in `candidates`, indexed by item.
    best_ranks: Vec<u32>,
    candidates: Vec<RankedItem>,
    node_stack: Vec<u32>,
    _reservation: MemoryReservation,
}

impl<'a> RuleRecommender<'a> {
    /// Creates a recommender that returns up to `k` items per basket. `k` must be positive.
    pub fn new(
        trie: &'a AntecedentTrie,
        k: usize,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let bytes_per_item = size_of::<(bool, u32, RankedItem)>();
        let _reservation = query_context.try_reserve(trie.item_count * bytes_per_item)?;
        let is_in_basket = vec![false; trie.item_count];
        let best_ranks = vec![NO_RANK; trie.item_count];
        Ok(Self {
            trie,
            k,
            is_in_basket,
            best_ranks,
            candidates: Vec::new(),
            node_stack: Vec::new(),
            _reservation,
        })
    }

    /// For each of the k best items that are not in `basket`, the rank of its best recommendation
    /// in `rule_set`, in ascending order.
    pub fn recommend_items(
        &mut self,
        rule_set: usize,
        basket: &[Item],
    ) -> impl Iterator<Item = u32> {
        let AntecedentTrie { nodes, node_items, entries, .. } = self.trie;
        self.candidates.drain(..).for_each(|entry| self.best_ranks[entry.item as usize] = NO_RANK);
        basket.iter().for_each(|&item| self.is_in_basket[item as usize] = true);

        let mut rank_threshold = NO_RANK;
        self.node_stack.push(rule_set as u32);
        while let Some(node) = self.node_stack.pop().map(|node_index| &nodes[node_index as usize]) {
            if node.min_rank >= rank_threshold {
                continue;
            }
            for &RankedItem { rank, item } in &entries[to_usize_range(&node.entry_range)] {
                if rank >= rank_threshold {
                    break;
                }
                if !self.is_in_basket[item as usize] && rank < self.best_ranks[item as usize] {
                    rank_threshold = self.add_candidate(rank, item).unwrap_or(rank_threshold);
                }
            }

            // Scan the children, unless a binary search for each basket item is cheaper.
            let first_child = node.children.start;
            let child_items = &node_items[to_usize_range(&node.children)];
            if child_items.len() <= 8 * basket.len() {
                let matching_children = child_items
                    .iter()
                    .zip(first_child..)
                    .filter(|(item, _)| self.is_in_basket[**item as usize]);
                self.node_stack.extend(matching_children.map(|(_, child)| child));
            } else {
                let matching_children =
                    basket.iter().filter_map(|item| child_items.binary_search(item).ok());
                self.node_stack.extend(
                    matching_children.map(|child_offset| first_child + child_offset as u32),
                );
            }
        }

        basket.iter().for_each(|&item| self.is_in_basket[item as usize] = false);
        self.truncate_to_top_k();
        self.candidates.iter().map(|entry| entry.rank)
    }

    /// Records a better `rank` for `item`. Returns the new top-k threshold, if it was recomputed.
    fn add_candidate(&mut self, rank: u32, item: Item) -> Option<u32> {
        self.best_ranks[item as usize] = rank;
        self.candidates.push(RankedItem { rank, item });
        // Allowing k / 4 extra candidates avoids a sort on every insertion when k is large.
        let max_candidates = self.k.saturating_add(self.k / 4);
        if self.candidates.len() >= max_candidates { self.truncate_to_top_k() } else { None }
    }

    /// Retains the best entry of each of the `k` best items. Returns the k-th rank, or `None` if
    /// there are fewer than `k` candidates.
    fn truncate_to_top_k(&mut self) -> Option<u32> {
        self.candidates.retain(|entry| self.best_ranks[entry.item as usize] == entry.rank);
        self.candidates.sort_unstable();
        let discarded = self.candidates.drain(self.k.min(self.candidates.len())..);
        discarded.for_each(|entry| self.best_ranks[entry.item as usize] = NO_RANK);
        self.candidates.get(self.k - 1).map(|entry| entry.rank)
    }
}
