//! Candidate itemsets that are counted together in one pass over the baskets.
//!
//! A pass reads the baskets in blocks of 512. Each item has one bit for each basket of the block,
//! so one traversal of the trie tests the candidates against all those baskets. It skips the
//! subtrees whose prefix is in none of them.

use fearless_simd::dispatch;

use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::primitives::bits::iter_set_bits;
use crate::search::{MemoryReservation, SearchError, SearchResult};

const WORDS_PER_BLOCK: usize = if cfg!(test) { 2 } else { 8 };

/// One bit for each basket of a block.
type BlockMask = [u64; WORDS_PER_BLOCK];

/// The number of nodes that are traversed between two checks for cancellation.
const NODES_PER_POLL: usize = if cfg!(test) { 16 } else { 1 << 14 };

/// Candidate itemsets in a trie whose nodes are stored in preorder.
#[derive(Debug)]
pub struct CandidateTrie {
    nodes: Vec<TrieNode>,
    /// The indices of the nodes of the last candidate.
    last_path: Vec<u32>,
    max_length: usize,
    reservation: MemoryReservation,
}

/// A node of a [`CandidateTrie`], which represents the items on its path from the root.
#[derive(Debug)]
struct TrieNode {
    count: u64,
    item: ItemRank,
    /// The number of items before `item` on the path.
    depth: u32,
    /// The index of the first node after the subtree, or `u32::MAX` if there is none.
    subtree_end: u32,
    /// False if the path is only a prefix of candidates.
    is_candidate: bool,
    /// Whether [`CandidateTrie::visit_newly_frequent`] has visited the candidate.
    is_known_frequent: bool,
}

/// Baskets that each add `1 << shift` to the count of the candidates that they contain.
struct BasketBlock {
    /// For each item, the baskets that contain it.
    item_masks: Vec<BlockMask>,
    /// For each length, the baskets that contain that prefix of the current path.
    path_masks: Vec<BlockMask>,
    /// The baskets that contain a candidate.
    match_mask: BlockMask,
    shift: u32,
}

impl CandidateTrie {
    pub fn new(context: &ClassicContext) -> Self {
        let reservation = context.query_context().new_reservation();
        Self { nodes: Vec::new(), last_path: Vec::new(), max_length: 0, reservation }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Appends the nonempty candidate `items` with a count of zero. It shares nodes only with the
    /// previous candidate, so lexicographic order gives the smallest trie.
    pub fn push(&mut self, items: &[ItemRank], context: &mut ClassicContext) -> SearchResult {
        context.record_work(16 + 2 * items.len())?;
        let node_count = self.nodes.len() + items.len();
        if node_count >= u32::MAX as usize {
            return Err(SearchError::limit_exceeded(format!(
                "the candidate itemsets of a level-wise algorithm exceed {} items in total; \
                 increase min_support or min_count, or use algorithm => 'auto'",
                u32::MAX
            )));
        }

        let shared_len = (self.last_path.iter().zip(&items[..items.len() - 1]))
            .take_while(|&(&node_index, &item)| self.nodes[node_index as usize].item == item)
            .count();
        let subtree_end = self.nodes.len() as u32;
        for node_index in self.last_path.drain(shared_len..) {
            self.nodes[node_index as usize].subtree_end = subtree_end;
        }
        for (depth, &item) in items.iter().enumerate().skip(shared_len) {
            self.last_path.push(self.nodes.len() as u32);
            self.nodes.push(TrieNode {
                count: 0,
                item,
                depth: depth as u32,
                subtree_end: u32::MAX,
                is_candidate: depth + 1 == items.len(),
                is_known_frequent: false,
            });
        }
        self.max_length = self.max_length.max(items.len());
        self.reservation.try_grow_to(self.nodes.capacity() * size_of::<TrieNode>())
    }

    /// Calls `consume` with the items and the count of each candidate, in insertion order.
    pub fn visit_candidates(
        &mut self,
        context: &mut ClassicContext,
        mut consume: impl FnMut(&mut ClassicContext, &[ItemRank], u64) -> SearchResult,
    ) -> SearchResult {
        self.visit_nodes(context, |context, items, node| consume(context, items, node.count))
    }

    /// Calls `consume` with each candidate that has reached the threshold since the previous call.
    pub fn visit_newly_frequent(
        &mut self,
        context: &mut ClassicContext,
        mut consume: impl FnMut(&mut ClassicContext, &[ItemRank]) -> SearchResult,
    ) -> SearchResult {
        self.visit_nodes(context, |context, items, node| {
            if node.is_known_frequent || node.count < context.min_count() {
                return Ok(());
            }
            node.is_known_frequent = true;
            consume(context, items)
        })
    }

    fn visit_nodes(
        &mut self,
        context: &mut ClassicContext,
        mut consume: impl FnMut(&mut ClassicContext, &[ItemRank], &mut TrieNode) -> SearchResult,
    ) -> SearchResult {
        let mut items = vec![0; self.max_length];
        for node in &mut self.nodes {
            context.record_work(4)?;
            items[node.depth as usize] = node.item;
            if node.is_candidate {
                consume(context, &items[..=node.depth as usize], node)?;
            }
        }
        Ok(())
    }

    /// Counts the nodes from `index` on in `block`, and stops after `NODES_PER_POLL` of them.
    /// Returns the index of the next node.
    #[inline(always)]
    fn count_block(&mut self, block: &mut BasketBlock, mut index: usize) -> usize {
        let item_masks = &block.item_masks[..];
        let path_masks = &mut block.path_masks[..];
        let mut match_mask = block.match_mask;
        for _ in 0..NODES_PER_POLL {
            let Some(node) = self.nodes.get_mut(index) else { break };
            let prefix_mask = &path_masks[node.depth as usize];
            let item_mask = &item_masks[node.item as usize];
            let mask: BlockMask = std::array::from_fn(|word| prefix_mask[word] & item_mask[word]);
            if mask.iter().fold(0, |union, word| union | word) == 0 {
                index = node.subtree_end as usize;
                continue;
            }
            if node.is_candidate {
                let basket_count: u64 = mask.iter().map(|word| u64::from(word.count_ones())).sum();
                node.count += basket_count << block.shift;
                match_mask = std::array::from_fn(|word| match_mask[word] | mask[word]);
            }
            path_masks[node.depth as usize + 1] = mask;
            index += 1;
        }
        block.match_mask = match_mask;
        index
    }
}

/// Adds the baskets at `rows` to the counts of all `tries`. Calls `record_match` at least once with
/// each row that contains a candidate.
pub fn count_candidates(
    tries: &mut [CandidateTrie],
    rows: &[u32],
    database: &RankedDatabase,
    context: &mut ClassicContext,
    record_match: &mut dyn FnMut(u32),
) -> SearchResult {
    let max_length = tries.iter().map(|trie| trie.max_length).max().unwrap_or(0);
    let query_context = context.query_context();
    let masks_size = (database.item_count() + max_length + 1) * size_of::<BlockMask>();
    let _reservation = query_context.try_reserve(masks_size + size_of_val(rows))?;
    let mut block = BasketBlock {
        item_masks: vec![[0; _]; database.item_count()],
        path_masks: vec![[u64::MAX; _]; max_length + 1],
        match_mask: [0; _],
        shift: 0,
    };

    for plane in database.iter_weight_planes(rows) {
        block.shift = plane.shift;
        for indices in plane.indices.chunks(64 * WORDS_PER_BLOCK) {
            let get_row = |bit: usize| rows[indices[bit] as usize];
            let baskets = (0..indices.len()).map(|bit| &database.lists[get_row(bit) as usize]);
            for (bit, basket) in baskets.clone().enumerate() {
                context.record_work(8 + 2 * basket.len())?;
                for &item in basket {
                    block.item_masks[item as usize][bit / 64] |= 1 << (bit % 64);
                }
            }

            for trie in &mut *tries {
                let mut index = 0;
                while index < trie.nodes.len() {
                    context.record_work(4 * NODES_PER_POLL.min(trie.nodes.len()))?;
                    index = dispatch!(
                        query_context.simd_level,
                        _simd => trie.count_block(&mut block, index)
                    );
                }
            }
            iter_set_bits(&block.match_mask).for_each(|bit| record_match(get_row(bit)));

            block.match_mask = [0; _];
            if database.item_count() <= 4 * indices.len() {
                block.item_masks.fill([0; _]);
            } else {
                baskets.flatten().for_each(|&item| block.item_masks[item as usize] = [0; _]);
            }
        }
    }
    Ok(())
}
