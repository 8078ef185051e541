//! The FP-tree of the pattern-growth algorithms.
//!
//! As in Rácz's nonordfp, the nodes of each item are contiguous and link only to their parents. A
//! tree is built one item at a time, from the root down, so inserting a node searches no children.

use std::ops::Range;

use super::projected_database::CountedItem;
use super::{ClassicContext, ItemRank};
use crate::search::{MemoryReservation, SearchResult};

/// The index of the root in the nodes of a tree.
pub const ROOT: u32 = 0;

/// Baskets as paths from the root, most frequent item first. Equal prefixes share their nodes.
pub struct FpTree {
    /// The header table, in descending order of rank.
    pub headers: Vec<FpHeader>,
    /// The root, the nodes of each header, and unused nodes.
    pub nodes: Vec<FpNode>,
    reservation: MemoryReservation,
}

/// An item of a tree.
pub struct FpHeader {
    pub item: ItemRank,
    /// The total count of the item's nodes.
    pub count: u64,
    pub node_range: Range<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct FpNode {
    /// The total weight of the baskets whose path includes this node.
    pub count: u64,
    pub parent: u32,
    /// The child that was added last, or `ROOT` if there is none.
    last_child: u32,
    /// The header of the parent, plus one. Zero if the parent is the root.
    pub parent_level: u32,
    /// The header of this node, plus one. Zero for the root.
    level: u32,
}

impl FpTree {
    pub fn new(context: &ClassicContext) -> Self {
        let reservation = context.query_context().new_reservation();
        Self { headers: Vec::new(), nodes: Vec::new(), reservation }
    }

    /// Appends the header of `item`, and extends the path of each basket at `rows` by it.
    /// `path_ends` has the node at which the path of each basket ends so far.
    pub fn extend_paths(
        &mut self,
        CountedItem { item, count }: CountedItem,
        rows: &[u32],
        get_weight: impl Fn(usize) -> u64,
        path_ends: &mut [u32],
    ) -> SearchResult {
        self.push_header(item, count, rows.len())?;
        for row in rows.iter().map(|&row| row as usize) {
            path_ends[row] = self.add_node(path_ends[row], get_weight(row));
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.headers.clear();
        if let Some(root) = self.nodes.first_mut() {
            root.last_child = ROOT;
        }
    }

    /// The number of used nodes, including the root.
    pub fn node_count(&self) -> usize {
        self.headers.last().map_or(1, |header| header.node_range.end)
    }

    /// Appends the header of `item`, which then receives at most `max_node_count` nodes.
    #[inline]
    pub fn push_header(
        &mut self,
        item: ItemRank,
        count: u64,
        max_node_count: usize,
    ) -> SearchResult {
        let start = self.node_count();
        self.headers.push(FpHeader { item, count, node_range: start..start });
        if self.nodes.len() < start + max_node_count {
            self.nodes.resize(start + max_node_count, FpNode::default());
        }
        let headers_size = self.headers.capacity() * size_of::<FpHeader>();
        self.reservation.try_grow_to(self.nodes.capacity() * size_of::<FpNode>() + headers_size)
    }

    /// Adds `count` to the child of `parent` that has the item of the last header. Creates that
    /// child if necessary, and returns its index.
    #[inline(always)]
    pub fn add_node(&mut self, parent: u32, count: u64) -> u32 {
        let level = self.headers.len();
        let node_range = &mut self.headers[level - 1].node_range;
        let FpNode { last_child, level: parent_level, .. } = self.nodes[parent as usize];

        // Branchless: a new node is always written, but it is kept only if the child is missing.
        let new_child = node_range.end as u32;
        self.nodes[node_range.end] =
            FpNode { count: 0, parent, last_child: ROOT, parent_level, level: level as u32 };
        let is_missing = (last_child as usize) < node_range.start;
        let child = std::hint::select_unpredictable(is_missing, new_child, last_child);
        node_range.end += usize::from(is_missing);
        self.nodes[parent as usize].last_child = child;
        self.nodes[child as usize].count += count;
        child
    }
}
