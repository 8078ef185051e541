//! The *CFI-tree* of FPclose: a prefix tree of closed itemsets, in which the count of a node is the
//! maximum count of the itemsets whose path includes it.
//!
//! Paths start with the rarest item, which is also the order of the branches. When a branch ends,
//! its item is removed from all paths, so the itemsets of the next item form one subtree.

use super::{ClassicContext, ItemRank};
use crate::search::{MemoryReservation, SearchError, SearchResult};

/// The link to a missing node.
const NONE: u32 = u32::MAX;

/// The closed itemsets that contain one prefix, restricted to the items that may extend it.
pub struct CfiTree {
    /// Starts with one top-level node for each item, in ascending order.
    nodes: Vec<CfiNode>,
    item_count: usize,
    /// The number of items that have had a branch, including the current one.
    started_count: usize,
    /// The nodes of the itemset that was inserted last in the current branch.
    last_path: Vec<u32>,
    /// A stack for traversals, which may be deeper than the call stack allows.
    pending: Vec<PendingList>,
    reservation: MemoryReservation,
}

#[derive(Clone, Copy)]
struct CfiNode {
    count: u64,
    item: ItemRank,
    /// The head of the list of children, which is in ascending order of item.
    first_child: u32,
    next_sibling: u32,
}

/// A list of siblings that remains to be added to the children of `parent`. If `parent` is `NONE`,
/// they are added to the top-level nodes.
struct PendingList {
    first_node: u32,
    parent: u32,
}

/// A position in a list of children.
struct ChildCursor {
    parent: u32,
    /// The child before the position, or `NONE` at the head of the list.
    previous: u32,
}

impl CfiTree {
    pub fn new(context: &ClassicContext) -> Self {
        Self {
            nodes: Vec::new(),
            item_count: 0,
            started_count: 0,
            last_path: Vec::new(),
            pending: Vec::new(),
            reservation: context.query_context().new_reservation(),
        }
    }

    /// Replaces the tree by an empty one for the ascending `items`.
    pub fn reset(&mut self, items: impl Iterator<Item = ItemRank>) -> SearchResult {
        self.nodes.clear();
        self.nodes.extend(items.map(CfiNode::new));
        self.item_count = self.nodes.len();
        self.started_count = 0;
        self.update_reservation()
    }

    /// Removes the current item from all paths, and makes the next item the current one. Returns
    /// the maximum count of the itemsets that contain the new current item, or 0 if there are none.
    pub fn advance_to_next_item(&mut self, context: &mut ClassicContext) -> SearchResult<u64> {
        if let Some(previous_index) = self.started_count.checked_sub(1) {
            self.push_pending(self.nodes[previous_index].first_child, NONE);
        }
        self.started_count += 1;
        self.last_path.clear();

        while let Some(PendingList { first_node: mut index, parent }) = self.pending.pop() {
            let mut cursor = ChildCursor { parent, previous: NONE };
            while let Some(&node) = self.nodes.get(index as usize) {
                context.record_work(8)?;
                // A node whose item is missing moves together with its subtree.
                let target = self.find_or_link_child(&mut cursor, node.item, |_| index);
                if target != index {
                    self.raise_count(target, node.count);
                    self.push_pending(node.first_child, target);
                }
                index = node.next_sibling;
            }
        }
        Ok(self.nodes[self.started_count - 1].count)
    }

    /// Inserts the itemset of the ascending `items`, which must all be items of the tree.
    pub fn insert(&mut self, items: impl Iterator<Item = ItemRank>, count: u64) -> SearchResult {
        // Consecutive itemsets have similar paths, so the search starts at the previous one.
        let mut cursor = ChildCursor { parent: NONE, previous: NONE };
        for (depth, item) in items.enumerate() {
            if let Some(&index) = self.last_path.get(depth) {
                let node = &mut self.nodes[index as usize];
                if node.item == item {
                    node.count = node.count.max(count);
                    cursor.parent = index;
                    continue;
                }
                if node.item < item {
                    cursor.previous = index;
                }
                self.last_path.truncate(depth);
            }
            let child = self.add_child(&mut cursor, item, count);
            self.last_path.push(child);
            cursor = ChildCursor { parent: child, previous: NONE };
        }
        self.update_reservation()
    }

    /// Inserts the itemsets of `source` that contain its current item, restricted to the items of
    /// this tree.
    pub fn insert_projection(
        &mut self,
        source: &Self,
        context: &mut ClassicContext,
    ) -> SearchResult {
        self.push_pending(source.nodes[source.started_count - 1].first_child, NONE);
        while let Some(PendingList { first_node: mut index, parent }) = self.pending.pop() {
            let mut cursor = ChildCursor { parent, previous: NONE };
            while let Some(node) = source.nodes.get(index as usize) {
                context.record_work(16)?;
                let target = match self.find_top_level_node(node.item) {
                    NONE => parent,
                    _ => self.add_child(&mut cursor, node.item, node.count),
                };
                self.push_pending(node.first_child, target);
                index = node.next_sibling;
            }
            self.update_reservation()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn push_pending(&mut self, first_node: u32, parent: u32) {
        if first_node != NONE {
            self.pending.push(PendingList { first_node, parent });
        }
    }

    /// Raises the count of the child with `item` to `count`. Creates that child if necessary, and
    /// returns its index.
    #[inline(always)]
    fn add_child(&mut self, cursor: &mut ChildCursor, item: ItemRank, count: u64) -> u32 {
        let child = self.find_or_link_child(cursor, item, |nodes| {
            nodes.push(CfiNode::new(item));
            nodes.len() as u32 - 1
        });
        self.raise_count(child, count);
        child
    }

    /// Advances `cursor` to the child with `item`, and returns its index. If there is none, the
    /// node that `provide_node` returns becomes that child.
    #[inline(always)]
    fn find_or_link_child(
        &mut self,
        cursor: &mut ChildCursor,
        item: ItemRank,
        provide_node: impl FnOnce(&mut Vec<CfiNode>) -> u32,
    ) -> u32 {
        if cursor.parent == NONE {
            return self.find_top_level_node(item);
        }
        let mut next = *self.get_link_mut(cursor);
        while let Some(node) = self.nodes.get(next as usize).filter(|node| node.item <= item) {
            if node.item == item {
                return next;
            }
            cursor.previous = next;
            next = node.next_sibling;
        }

        let child = provide_node(&mut self.nodes);
        self.nodes[child as usize].next_sibling = next;
        *self.get_link_mut(cursor) = child;
        child
    }

    /// The link to the node after `cursor`.
    #[inline(always)]
    fn get_link_mut(&mut self, cursor: &ChildCursor) -> &mut u32 {
        match cursor.previous {
            NONE => &mut self.nodes[cursor.parent as usize].first_child,
            previous => &mut self.nodes[previous as usize].next_sibling,
        }
    }

    /// Returns `NONE` if `item` is not an item of the tree.
    #[inline(always)]
    fn find_top_level_node(&self, item: ItemRank) -> u32 {
        let top_level_nodes = &self.nodes[..self.item_count];
        top_level_nodes.binary_search_by_key(&item, |node| node.item).map_or(NONE, |i| i as u32)
    }

    #[inline(always)]
    fn raise_count(&mut self, node_index: u32, count: u64) {
        let node = &mut self.nodes[node_index as usize];
        node.count = node.count.max(count);
    }

    #[inline(always)]
    fn update_reservation(&mut self) -> SearchResult {
        // Between two calls, at most `item_count` nodes are added.
        if self.nodes.len() + self.item_count >= NONE as usize {
            return Err(SearchError::limit_exceeded(format!(
                "a CFI-tree of algorithm 'fp_close' exceeds {NONE} nodes; increase min_support or \
                 min_count, or use algorithm => 'auto'"
            )));
        }
        self.reservation.try_grow_to(self.nodes.capacity() * size_of::<CfiNode>())
    }
}

impl CfiNode {
    fn new(item: ItemRank) -> Self {
        Self { count: 0, item, first_child: NONE, next_sibling: NONE }
    }
}
