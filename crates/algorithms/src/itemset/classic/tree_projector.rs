//! Builds the conditional FP-trees of the pattern-growth algorithms.
//!
//! The FP-tree of sparse data is as large as the baskets and slower to read, so it is not built.
//! The tree of each item is then built from its [`ProjectedDatabase`], as Han, Pei, Yin and Mao do
//! for a tree that exceeds memory.

use std::ops::Range;

use super::fp_tree::{FpNode, FpTree, ROOT};
use super::projected_database::{CountedItem, ProjectedDatabase};
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchResult};

/// The data is sparse if a basket has less than this fraction of the frequent items on average.
const MIN_DENSITY: f64 = 0.2;

/// An item that is frequent together with the prefix and the item of a header.
pub struct FpExtension {
    pub item: ItemRank,
    pub count: u64,
    /// The index in `TreeProjector::ancestor_ranges`.
    range_index: usize,
}

/// A node of the *conditional pattern base* of an item: an ancestor of one of the item's nodes.
#[derive(Clone, Copy, Default)]
struct Ancestor {
    /// The total count of the item's nodes below this one.
    count: u64,
    node: u32,
    parent: u32,
}

/// Builds conditional trees in two steps, and owns the buffers for it.
pub struct TreeProjector<'a> {
    database: &'a RankedDatabase,
    /// Set if the root tree has only headers.
    projected_database: Option<ProjectedDatabase<'a>>,
    /// Whether `extensions` were counted in `projected_database`.
    is_from_baskets: bool,
    /// The result of [`Self::count_extensions`], in ascending order of rank.
    pub extensions: Vec<FpExtension>,
    /// The ancestors of each level start at the index of its first node plus the level.
    ancestors: Vec<Ancestor>,
    /// The nonempty ranges of `ancestors`, deepest level first.
    ancestor_ranges: Vec<Range<usize>>,
    /// For each node, its count as an ancestor. All zero between calls.
    node_counts: Vec<u64>,
    /// For each level, the number of its ancestors. All zero between calls.
    level_lens: Vec<u32>,
    /// One bit for each level that has ancestors. All zero between calls.
    level_mask: Vec<u64>,
    /// For each ancestor, the node of the conditional tree at which its path ends.
    path_ends: Vec<u32>,
    /// For each item, its index in `extensions` plus one while a tree is built from baskets, and
    /// zero otherwise.
    extension_numbers: Vec<u32>,
    unused_trees: Vec<FpTree>,
    reservation: MemoryReservation,
}

impl<'a> TreeProjector<'a> {
    pub fn new(database: &'a RankedDatabase, context: &mut ClassicContext) -> SearchResult<Self> {
        let level_count = database.item_count() + 1;
        context.reserve_scoped(level_count * 2 * size_of::<FpExtension>())?;
        let cell_count = database.lists.len() as f64 * database.item_count() as f64;
        let is_sparse = (database.lists.values.len() as f64) < MIN_DENSITY * cell_count;
        Ok(Self {
            database,
            projected_database: is_sparse
                .then(|| ProjectedDatabase::new(database, context))
                .transpose()?,
            is_from_baskets: false,
            extensions: Vec::new(),
            ancestors: Vec::new(),
            ancestor_ranges: Vec::new(),
            node_counts: Vec::new(),
            level_lens: vec![0; level_count],
            level_mask: vec![0; level_count.div_ceil(64)],
            path_ends: Vec::new(),
            extension_numbers: vec![0; level_count],
            unused_trees: Vec::new(),
            reservation: context.query_context().new_reservation(),
        })
    }

    /// Builds the tree of the empty prefix.
    pub fn build_root_tree(&mut self, context: &mut ClassicContext) -> SearchResult<FpTree> {
        let RankedDatabase { lists, weights, counts, .. } = self.database;
        let mut tree = FpTree::new(context);
        let mut items = (self.database.rank_range().rev())
            .map(|item| CountedItem { item, count: counts[item as usize] });
        if self.projected_database.is_some() {
            items.try_for_each(|CountedItem { item, count }| tree.push_header(item, count, 0))?;
            return Ok(tree);
        }

        context.with_nested_scope(|context| {
            let rows_by_item = self.database.transpose(context)?;
            context.reserve_scoped(lists.len() * size_of::<u32>())?;
            let mut path_ends = vec![ROOT; lists.len()];
            items.zip(rows_by_item.iter().rev()).try_for_each(|(item, rows)| {
                context.record_work(8 * rows.len())?;
                tree.extend_paths(item, rows, |row| weights[row], &mut path_ends)
            })
        })?;
        self.allocate_buffers(&tree)?;
        Ok(tree)
    }

    /// Makes the buffers large enough for `tree` and its conditional trees, which are all smaller.
    fn allocate_buffers(&mut self, tree: &FpTree) -> SearchResult {
        let len = tree.node_count() + tree.headers.len() + 1;
        if len > self.ancestors.len() {
            let node_size = size_of::<Ancestor>() + size_of::<u64>() + size_of::<u32>();
            self.reservation.try_grow_to(len * node_size)?;
            self.ancestors.resize(len, Ancestor::default());
            self.node_counts.resize(len, 0);
            self.path_ends.resize(len, ROOT);
        }
        Ok(())
    }

    /// Returns a tree to pass to [`Self::build_conditional_tree`].
    pub fn take_tree(&mut self, context: &ClassicContext) -> FpTree {
        self.unused_trees.pop().unwrap_or_else(|| FpTree::new(context))
    }

    /// Keeps the allocations of `tree` for a later branch.
    pub fn recycle_tree(&mut self, tree: FpTree) {
        self.unused_trees.push(tree);
    }

    /// The items of `extensions`.
    pub fn iter_items(&self) -> impl Iterator<Item = ItemRank> + Clone {
        self.extensions.iter().map(|extension| extension.item)
    }

    /// Sets `extensions` to the items that are frequent together with the one at `header_index`.
    #[inline]
    pub fn count_extensions(
        &mut self,
        tree: &FpTree,
        header_index: usize,
        context: &mut ClassicContext,
    ) -> SearchResult {
        self.extensions.clear();
        context.record_node(16 + header_index / 64)?;
        if header_index == 0 {
            return Ok(());
        }
        self.is_from_baskets = tree.node_count() == 1;
        let Some(projected) = self.projected_database.as_mut().filter(|_| self.is_from_baskets)
        else {
            return self.count_ancestors(tree, header_index, context);
        };
        projected.select_item(tree.headers[header_index].item, context)?;
        let to_extension =
            |&CountedItem { item, count }| FpExtension { item, count, range_index: 0 };
        self.extensions.extend(projected.frequent_items.iter().map(to_extension));
        Ok(())
    }

    /// Passes the counts of the nodes of a header up the tree one level at a time, so that each
    /// ancestor is read once.
    fn count_ancestors(
        &mut self,
        tree: &FpTree,
        header_index: usize,
        context: &mut ClassicContext,
    ) -> SearchResult {
        self.ancestor_ranges.clear();
        let min_count = context.min_count();
        for node in &tree.nodes[tree.headers[header_index].node_range.clone()] {
            self.add_to_parent(tree, node, node.count);
        }
        for word_index in (0..=header_index / 64).rev() {
            while let Some(bit) = self.level_mask[word_index].checked_ilog2() {
                self.level_mask[word_index] ^= 1 << bit;
                let level = 64 * word_index + bit as usize;
                let len = std::mem::take(&mut self.level_lens[level]) as usize;
                let Some(header) = tree.headers.get(level.wrapping_sub(1)) else { continue };
                context.record_work(8 * len)?;

                let start = header.node_range.start + level;
                let mut count = 0;
                for index in start..start + len {
                    let node_index = self.ancestors[index].node;
                    let node = &tree.nodes[node_index as usize];
                    let node_count = std::mem::take(&mut self.node_counts[node_index as usize]);
                    self.ancestors[index] =
                        Ancestor { count: node_count, node: node_index, parent: node.parent };
                    self.add_to_parent(tree, node, node_count);
                    count += node_count;
                }
                if count >= min_count {
                    let range_index = self.ancestor_ranges.len();
                    self.extensions.push(FpExtension { item: header.item, count, range_index });
                }
                self.ancestor_ranges.push(start..start + len);
            }
        }
        self.node_counts[ROOT as usize] = 0;
        Ok(())
    }

    /// Adds `count` to the parent of `node`, and appends the parent to its level if it is new.
    #[inline(always)]
    fn add_to_parent(&mut self, tree: &FpTree, node: &FpNode, count: u64) {
        let level = node.parent_level as usize;
        let header = tree.headers.get(level.wrapping_sub(1));
        let start = header.map_or(0, |header| header.node_range.start) + level;
        let parent_count = &mut self.node_counts[node.parent as usize];

        // Branchless: each level has one spare slot, which receives the parents that are not new.
        self.ancestors[start + self.level_lens[level] as usize].node = node.parent;
        self.level_lens[level] += u32::from(*parent_count == 0);
        self.level_mask[level / 64] |= 1 << (level % 64);
        *parent_count += count;
    }

    /// Replaces `tree` by the *conditional tree* of the header that was counted last, restricted to
    /// the items that remain in `extensions`.
    pub fn build_conditional_tree(
        &mut self,
        tree: &mut FpTree,
        context: &mut ClassicContext,
    ) -> SearchResult {
        tree.clear();
        // The nodes of a single item would never be read.
        if let [extension] = &self.extensions[..] {
            return tree.push_header(extension.item, extension.count, 0);
        }
        if self.is_from_baskets {
            return self.insert_projected_baskets(tree, context);
        }

        let path_ends = &mut self.path_ends[..];
        let mut end = self.ancestor_ranges.len();
        for extension in self.extensions.iter().rev() {
            for range in self.ancestor_ranges[extension.range_index + 1..end].iter().rev() {
                for ancestor in &self.ancestors[range.clone()] {
                    path_ends[ancestor.node as usize] = path_ends[ancestor.parent as usize];
                }
            }
            end = extension.range_index;

            let ancestors = &self.ancestors[self.ancestor_ranges[end].clone()];
            context.record_work(8 * ancestors.len())?;
            tree.push_header(extension.item, extension.count, ancestors.len())?;
            for ancestor in ancestors {
                let parent = path_ends[ancestor.parent as usize];
                path_ends[ancestor.node as usize] = tree.add_node(parent, ancestor.count);
            }
        }
        Ok(())
    }

    /// Inserts the baskets of `projected_database` into the empty `tree`.
    fn insert_projected_baskets(
        &mut self,
        tree: &mut FpTree,
        context: &mut ClassicContext,
    ) -> SearchResult {
        let Some(ProjectedDatabase { lists, rows, .. }) = &self.projected_database else {
            return Ok(());
        };
        let memory_size = (lists.values.len() + lists.len()) * size_of::<u32>();
        let _reservation = context.query_context().try_reserve(memory_size)?;
        let numbers = &mut self.extension_numbers[..];
        self.extensions.iter().zip(1..).for_each(|(extension, number)| {
            numbers[extension.item as usize] = number;
        });
        // List 0 receives all other items, which is faster than a test.
        let get_number = |item: ItemRank| numbers[item as usize] as usize;
        let pairs = (lists.iter().zip(0..))
            .flat_map(|(items, index)| items.iter().map(move |&item| (get_number(item), index)));
        let baskets_by_number = FlatLists::from_pairs(self.extensions.len() + 1, pairs);

        let mut path_ends = vec![ROOT; lists.len()];
        let get_weight = |index: usize| self.database.weights[rows[index] as usize];
        for (extension, indices) in self.extensions.iter().rev().zip(baskets_by_number.iter().rev())
        {
            let FpExtension { item, count, .. } = *extension;
            context.record_work(8 * indices.len())?;
            numbers[item as usize] = 0;
            tree.extend_paths(CountedItem { item, count }, indices, get_weight, &mut path_ends)?;
        }
        self.allocate_buffers(tree)
    }
}
