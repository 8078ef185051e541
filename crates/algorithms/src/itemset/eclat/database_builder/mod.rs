//! Counts branches in every database layout, and chooses the layout of each node.

mod from_bitmaps;
mod from_lists;

use fearless_simd::Simd;

use super::conditional_database::{ConditionalDatabase, ConditionalDatabaseRef};
use super::horizontal_bitmap::{HorizontalBitmap, HorizontalBitmapBuffers};
use super::item_counter::ItemCounter;
use super::layout_cost::{self, DatabaseShape};
use super::long_baskets::TrimBuffers;
use super::node::{Branch, CountedBranch, EclatNode, ExtensionItem, LookAhead};
use super::projected_baskets::ProjectedBaskets;
use super::repacker::Repacker;
use super::tidset_compactor::TidsetCompactor;
use super::vertical_bitmap::LookAheadBuffers;
use super::weighted_bit_layout::WeightedBitLayout;
use super::word_tidsets::{self, WordTidsets};
use crate::Item;
use crate::itemset::{Baskets, ItemConflicts, ItemsetKind, ItemsetTask};
use crate::primitives::bit_extraction::has_fast_extraction;
use crate::primitives::simd::vectorized;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// With fewer candidates, searching a subtree in the `WordTidsets` layout is faster than filtering
/// its baskets.
const MIN_CANDIDATES_TO_FILTER: usize = if cfg!(test) { 2 } else { 12 };

/// Returns whether a basket is still required, given the positions of its items in the node's
/// extensions.
pub type BasketFilter<'a> = Option<&'a mut dyn FnMut(&EclatNode, &[u32]) -> bool>;

/// Counts branches and builds conditional databases in every layout. Owns one thread's reusable
/// buffers and its memory reservation.
pub struct DatabaseBuilder<'a> {
    query_context: &'a QueryContext,
    kind: ItemsetKind,
    item_conflicts: Option<&'a ItemConflicts>,
    counter: ItemCounter,
    /// A contiguous copy of the baskets of the last branch counted in a `HorizontalDatabase`.
    gathered_baskets: ProjectedBaskets,
    /// Replaces `gathered_baskets` if `try_build_word_tidsets` succeeded for the last branch, which
    /// requires at most 64 baskets. Empty otherwise.
    word_tidsets: WordTidsets,
    trim_buffers: TrimBuffers,
    /// The output of the last projection, from which a layout is built.
    parts: Vec<ProjectedBaskets>,
    bit_layout: WeightedBitLayout,
    repacker: Repacker,
    horizontal_bitmap_buffers: HorizontalBitmapBuffers,
    compactor: TidsetCompactor,
    has_fast_extraction: bool,
    /// The estimated size in bytes of the root's item lists.
    root_size: usize,
    look_ahead_buffers: LookAheadBuffers,
    /// The number of blocks read from vertical bitmaps, which is compared with the cost of
    /// repacking.
    pub blocks_read: u64,
    /// The size in bytes of the nodes and databases on the current path.
    pub path_memory_size: usize,
    reservation: MemoryReservation,
}

impl<'a> DatabaseBuilder<'a> {
    pub fn new(task: &ItemsetTask<'a>, query_context: &'a QueryContext) -> Self {
        let ItemsetTask { kind, baskets, .. } = *task;
        let item_conflicts = baskets.item_conflicts;
        let root_size =
            ProjectedBaskets::estimate_memory_size(baskets.len(), baskets.values().len());
        Self {
            query_context,
            kind,
            item_conflicts,
            counter: ItemCounter::default(),
            gathered_baskets: ProjectedBaskets::default(),
            word_tidsets: WordTidsets::default(),
            trim_buffers: TrimBuffers::default(),
            parts: Vec::new(),
            bit_layout: WeightedBitLayout::default(),
            repacker: Repacker::default(),
            horizontal_bitmap_buffers: HorizontalBitmapBuffers::default(),
            compactor: TidsetCompactor::default(),
            has_fast_extraction: has_fast_extraction(query_context.simd_level),
            root_size,
            look_ahead_buffers: LookAheadBuffers::default(),
            blocks_read: 0,
            path_memory_size: 0,
            reservation: query_context.new_reservation(),
        }
    }

    /// Reserves `size` more bytes until the current branch ends.
    #[inline(always)]
    pub fn reserve_for_branch(&mut self, size: usize) -> SearchResult {
        self.path_memory_size += size;
        self.reservation.try_grow_to(self.path_memory_size)
    }

    /// Reserves `size` more bytes for a buffer that later branches reuse.
    #[inline(always)]
    pub fn reserve_for_buffer(&mut self, size: usize) -> SearchResult {
        self.reservation.try_grow_to(self.path_memory_size + size)
    }

    /// Builds the root node, whose extensions are the items that reach `min_count` in `baskets`.
    pub fn count_root(
        &mut self,
        baskets: Baskets,
        min_count: u64,
        get_code: &dyn Fn(u32) -> Item,
    ) -> SearchResult<EclatNode> {
        self.reserve_for_branch(
            baskets.code_count * (ItemCounter::BYTES_PER_ITEM + size_of::<ExtensionItem>()),
        )?;
        let mut root = EclatNode::default();
        self.counter.count_frequent_items(
            baskets,
            min_count,
            self.query_context,
            |column, count| {
                root.extensions.push(ExtensionItem { count, item: get_code(column), column });
            },
        )?;
        root.extensions.sort_unstable_by_key(|extension| std::cmp::Reverse(extension.item));
        Ok(root)
    }

    /// Fills `child` with the extensions that are frequent together with `branch`.
    #[inline(always)]
    pub fn count_branch<S: Simd>(
        &mut self,
        simd: S,
        database: ConditionalDatabaseRef,
        branch: Branch,
        child: &mut EclatNode,
    ) -> SearchResult<CountedBranch> {
        // A frequent search does not read the excluded items.
        let read_count = branch.node.extensions.len()
            - if self.kind == ItemsetKind::Frequent { branch.position } else { 0 };
        Ok(match database {
            ConditionalDatabaseRef::WordTidsets => {
                let tidsets = &branch.node.word_tidsets;
                let status = word_tidsets::count_branch(simd, tidsets, branch, child);
                CountedBranch { status, work: read_count / 4 }
            }
            ConditionalDatabaseRef::VerticalBitmap(bitmap) => {
                let block_count = bitmap.estimate_blocks_read(read_count);
                self.blocks_read += block_count as u64;
                let status = bitmap.count_branch(simd, branch, child);
                CountedBranch { status, work: block_count / 2 }
            }
            ConditionalDatabaseRef::HorizontalBitmap(bitmap) => {
                self.count_horizontal_bitmap_branch(simd, bitmap, branch, child)?
            }
            ConditionalDatabaseRef::Horizontal(horizontal)
                if horizontal.try_build_word_tidsets(branch, &mut self.word_tidsets) =>
            {
                let status = word_tidsets::count_branch(simd, &self.word_tidsets, branch, child);
                CountedBranch { status, work: self.word_tidsets.tidsets.len() }
            }
            ConditionalDatabaseRef::Horizontal(horizontal) => {
                let baskets = horizontal.gather_branch_baskets(
                    simd,
                    branch,
                    &mut self.gathered_baskets,
                    &mut self.trim_buffers,
                    self.query_context,
                )?;
                let status =
                    self.counter.count_branch(baskets, branch, child, self.query_context)?;
                CountedBranch { status, work: 2 * baskets.values().len() }
            }
        })
    }

    #[inline(never)]
    fn count_horizontal_bitmap_branch<S: Simd>(
        &mut self,
        simd: S,
        bitmap: &HorizontalBitmap,
        branch: Branch,
        child: &mut EclatNode,
    ) -> SearchResult<CountedBranch> {
        let extensions = &branch.node.extensions;
        self.reserve_for_buffer(
            bitmap.estimate_buffer_size(extensions.len(), extensions[branch.position].count),
        )?;
        let buffers = &mut self.horizontal_bitmap_buffers;
        Ok(vectorized!(
            simd,
            bitmap.count_branch(simd, branch, buffers, &mut self.compactor, child)
        ))
    }

    /// Builds the conditional database of `child`, which must be the node that was counted last.
    /// Returns `None` if `child` keeps the layout and the database of its parent.
    #[inline(always)]
    pub fn build_child_database<S: Simd>(
        &mut self,
        simd: S,
        database: ConditionalDatabaseRef,
        branch: Branch,
        child: &mut EclatNode,
        allows_closure_shortcuts: bool,
        filter: BasketFilter,
    ) -> SearchResult<Option<ConditionalDatabase>> {
        Ok(match database {
            ConditionalDatabaseRef::VerticalBitmap(bitmap) => {
                let count = branch.node.extensions[branch.position].count;
                let bit_count = bitmap.count_selected_bits(&child.prefix_tidset, count);
                let block_count = bitmap.blocks_per_column;
                if !layout_cost::should_compact(
                    child,
                    self.kind,
                    block_count,
                    bit_count,
                    self.has_fast_extraction,
                ) {
                    return Ok(None);
                }
                self.compact_vertical_bitmap(simd, bitmap, count, child)?;
                Some(self.build_compacted_database(simd, branch, child, filter)?)
            }
            ConditionalDatabaseRef::WordTidsets => {
                word_tidsets::build_child_tidsets(
                    &branch.node.word_tidsets,
                    branch.position,
                    child,
                );
                self.filter_word_tidsets(child, filter);
                None
            }
            ConditionalDatabaseRef::Horizontal(_) if !self.word_tidsets.tidsets.is_empty() => {
                word_tidsets::build_child_tidsets(&self.word_tidsets, branch.position, child);
                self.filter_word_tidsets(child, filter);
                Some(ConditionalDatabase::WordTidsets)
            }
            ConditionalDatabaseRef::Horizontal(_) => {
                let gathered_baskets = std::mem::take(&mut self.gathered_baskets);
                let baskets = gathered_baskets.as_baskets(branch.node.extensions.len());
                let database = self.build_gathered_database(
                    simd,
                    branch,
                    baskets,
                    child,
                    allows_closure_shortcuts,
                    filter,
                );
                self.gathered_baskets = gathered_baskets;
                Some(database?)
            }
            ConditionalDatabaseRef::HorizontalBitmap(_) => {
                Some(self.build_compacted_database(simd, branch, child, filter)?)
            }
        })
    }

    /// Whether a layout of `size` bytes may replace item lists of `list_size` bytes. The nodes of
    /// all threads together should not need more memory than the root.
    fn is_size_acceptable(&self, size: usize, list_size: usize) -> bool {
        // A row of a horizontal bitmap is larger than the short baskets of a test.
        let shared_size = if cfg!(test) { 2 * self.root_size } else { self.root_size / 2 };
        size <= shared_size / self.query_context.thread_count.max(1)
            || size <= (2 * list_size).min(self.root_size / 2)
    }

    fn build_shape<'n>(
        &self,
        node: &'n EclatNode,
        min_count: u64,
        basket_count: usize,
        shift: Option<u32>,
    ) -> DatabaseShape<'n> {
        let Self { kind, has_fast_extraction, .. } = *self;
        DatabaseShape { node, kind, min_count, basket_count, shift, has_fast_extraction }
    }

    #[inline(always)]
    fn filter_word_tidsets(&mut self, node: &mut EclatNode, filter: BasketFilter) {
        if let Some(filter) = filter.filter(|_| node.candidates().len() >= MIN_CANDIDATES_TO_FILTER)
        {
            word_tidsets::retain_baskets(node, &mut self.gathered_baskets.lists.values, filter);
        }
    }

    /// Runs the look-ahead of a maximal search. Returns `None` for other searches, and in the
    /// `Horizontal` and `HorizontalBitmap` layouts, where the look-ahead is expensive.
    #[inline(always)]
    pub fn run_look_ahead<S: Simd>(
        &mut self,
        simd: S,
        database: ConditionalDatabaseRef,
        node: &mut EclatNode,
        min_count: u64,
    ) -> Option<LookAhead> {
        match (self.kind, database) {
            (ItemsetKind::Maximal, ConditionalDatabaseRef::WordTidsets) => {
                Some(word_tidsets::run_look_ahead(simd, node, min_count))
            }
            (ItemsetKind::Maximal, ConditionalDatabaseRef::VerticalBitmap(bitmap)) => {
                Some(bitmap.run_look_ahead(simd, node, min_count, &mut self.look_ahead_buffers))
            }
            _ => None,
        }
    }
}
