//! Searches the subtree of a node with few candidates, without creating nodes.
//!
//! Most itemsets are in such subtrees, where the cost of a node exceeds that of its intersections.
//! Here a set of candidates is a bit mask, and the candidates keep the order of the subtree's root.
//! They are all inserted into the sorted prefix once, so an itemset is a mask of lanes.

use fearless_simd::Simd;

use super::basket_projector::BitRow;
use super::bit_block::BitBlock;
use super::deferred_items::{DeferredBuffers, DeferredCheck};
use super::node::EclatNode;
use super::sorted_prefix::{LaneSelection, SortedPrefix};
use super::subtree_tidsets::{BitmapSubtree, MAX_CANDIDATE_COUNT, SubtreeTidsets, WordSubtree};
use super::vertical_bitmap::VerticalBitmap;
use crate::itemset::{ItemOutputMap, ItemsetBatch, ItemsetKind};
use crate::primitives::bits::WordBitIter;
use crate::primitives::simd::vectorized;
use crate::search::{PatternEmitter, SearchResult};

/// The units of work recorded for each branch, in addition to the work of counting it.
const BRANCH_WORK: usize = 8;

/// The root of a small subtree of a frequent or closed search.
#[derive(Clone, Copy)]
pub struct Subtree<'a> {
    pub kind: ItemsetKind,
    pub prefix: &'a SortedPrefix,
    /// Has at least one candidate.
    pub node: &'a EclatNode,
    pub output_map: ItemOutputMap<'a>,
    pub deferred_check: Option<DeferredCheck<'a>>,
}

// A larger subtree gains more from sorting the candidates of each node, removing infrequent
// excluded items and shortening the tidsets. The limits are empirical.
impl Subtree<'_> {
    /// Whether the subtree is small, given that its root is in the `WordTidsets` layout.
    #[inline(always)]
    pub fn is_small_in_words(self) -> bool {
        self.has_at_most_candidates(match self.node.first_candidate {
            _ if cfg!(test) => 5,
            0..=128 => MAX_CANDIDATE_COUNT,
            _ => 8,
        })
    }

    /// Whether the subtree is small, given that its tidsets are in `bitmap`.
    #[inline(always)]
    pub fn is_small_in_bitmap(self, bitmap: &VerticalBitmap) -> bool {
        self.has_at_most_candidates(match bitmap.blocks_per_column {
            25.. => 0,
            _ if self.node.first_candidate > 32 || cfg!(test) => 4,
            0..=2 => 12,
            _ => 8,
        })
    }

    /// Whether there are at most `max_count` candidates, and they fit in the lanes of the prefix.
    #[inline(always)]
    fn has_at_most_candidates(self, max_count: usize) -> bool {
        let free_lane_count = SortedPrefix::CAPACITY.saturating_sub(self.prefix.len);
        self.node.candidates().len() <= max_count.min(free_lane_count)
    }
}

/// The state of one prefix on the current path.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    /// The candidates whose branches have not been searched.
    candidate_mask: u64,
    /// The candidates of the root that are now excluded.
    excluded_mask: u64,
    lanes: LaneSelection,
    /// The columns that the path adds to the `deferred_check` of the subtree.
    deferred_mask: BitRow,
    /// The count of each branch in `candidate_mask`.
    counts: [u64; MAX_CANDIDATE_COUNT],
}

/// One thread's stack of levels.
#[derive(Debug, Default)]
pub struct SubtreeSearch {
    levels: [Level; MAX_CANDIDATE_COUNT + 1],
    /// The bit of each candidate in a `deferred_mask`.
    deferred_masks: [BitRow; MAX_CANDIDATE_COUNT],
    /// The buffer of a [`BitmapSubtree`], which has at most a few hundred blocks.
    prefix_tidsets: Vec<BitBlock>,
}

impl SubtreeSearch {
    /// Runs [`Self::search_subtree`] in the `WordTidsets` layout.
    #[inline(never)]
    pub fn search_words<S: Simd>(
        &mut self,
        simd: S,
        subtree: Subtree,
        deferred_buffers: &mut DeferredBuffers,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult<usize> {
        vectorized!(simd, {
            let tidsets = WordSubtree::new(simd, subtree.node);
            self.search_subtree(simd, subtree, tidsets, deferred_buffers, emitter)
        })
    }

    /// Runs [`Self::search_subtree`] in the `VerticalBitmap` layout.
    #[inline(never)]
    pub fn search_bitmap<S: Simd>(
        &mut self,
        simd: S,
        subtree: Subtree,
        bitmap: &VerticalBitmap,
        deferred_buffers: &mut DeferredBuffers,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult<usize> {
        let mut prefix_tidsets = std::mem::take(&mut self.prefix_tidsets);
        let result = vectorized!(simd, {
            let tidsets = BitmapSubtree::new(simd, bitmap, subtree.node, &mut prefix_tidsets);
            self.search_subtree(simd, subtree, tidsets, deferred_buffers, emitter)
        });
        self.prefix_tidsets = prefix_tidsets;
        result
    }

    /// Emits the itemsets that extend the prefix of `subtree`. Returns the number of intersections.
    #[inline(always)]
    fn search_subtree<S: Simd>(
        &mut self,
        simd: S,
        Subtree { kind, prefix, node, output_map, deferred_check }: Subtree,
        mut tidsets: impl SubtreeTidsets,
        deferred_buffers: &mut DeferredBuffers,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult<usize> {
        let mut all_items = *prefix;
        for candidate in node.candidates() {
            all_items =
                all_items.with_value(simd, output_map.get_output_value(candidate.item), false);
        }
        let root = &mut self.levels[0];
        root.candidate_mask = (1 << node.candidates().len()) - 1;
        root.excluded_mask = 0;
        root.lanes = all_items.select_all_lanes();
        let mut lane_masks = [0; MAX_CANDIDATE_COUNT];
        for (index, candidate) in node.candidates().iter().enumerate() {
            let value = output_map.get_output_value(candidate.item);
            lane_masks[index] = all_items.find_lane_mask(simd, value) as u32;
            root.lanes.required_mask ^= lane_masks[index];
            // The database may omit baskets with only one candidate, so these are not recounted.
            root.counts[index] = candidate.count;
            if let Some(check) = deferred_check {
                self.deferred_masks[index] = check.get_column_mask(candidate.item);
            }
        }

        let is_closed = kind == ItemsetKind::Closed;
        let mut intersection_count = 0;
        let mut level_count = 1usize;
        while let Some(depth) = level_count.checked_sub(1) {
            let [level, child, ..] = &mut self.levels[depth..] else { break };
            let branch = level.candidate_mask.trailing_zeros() as usize % MAX_CANDIDATE_COUNT;
            let candidate_mask = level.candidate_mask & (level.candidate_mask - 1);
            let excluded_mask = level.excluded_mask;
            level.candidate_mask = candidate_mask;
            level.excluded_mask |= 1 << branch;
            // The last branch of a level has no candidates, so it never adds a level.
            level_count -= usize::from(candidate_mask == 0);

            let read_count = candidate_mask.count_ones() as usize + usize::from(is_closed);
            intersection_count += read_count;
            emitter.record_node(BRANCH_WORK + read_count * tidsets.get_intersection_work())?;
            if read_count > 0 {
                tidsets.extend_prefix(depth, branch);
            }
            if is_closed && tidsets.is_subsumed(depth + 1, excluded_mask) {
                continue;
            }

            let count = level.counts[branch];
            if let Some(check) = deferred_check {
                child.deferred_mask = level.deferred_mask | self.deferred_masks[branch];
                if check.with_columns(child.deferred_mask).is_subsumed(
                    simd,
                    count,
                    deferred_buffers,
                ) {
                    continue;
                }
            }

            let mut child_candidate_mask = 0;
            let mut perfect_lanes = 0;
            for candidate in WordBitIter(candidate_mask).map(|bit| bit % MAX_CANDIDATE_COUNT) {
                let extension_count = tidsets.count_extension(depth + 1, candidate);
                let is_perfect = extension_count == count;
                let is_branch = (extension_count >= emitter.min_count) & !is_perfect;
                child.counts[candidate] = extension_count;
                child_candidate_mask |= u64::from(is_branch) << candidate;
                perfect_lanes |= lane_masks[candidate] * u32::from(is_perfect);
            }

            let mut lanes = level.lanes;
            lanes.required_mask |= lane_masks[branch] | if is_closed { perfect_lanes } else { 0 };
            lanes.optional_mask |= if is_closed { 0 } else { perfect_lanes };
            child.lanes = lanes;
            child.candidate_mask = child_candidate_mask;
            child.excluded_mask = excluded_mask;
            level_count += usize::from(child_candidate_mask != 0);
            all_items.emit_selection(simd, lanes, count, emitter)?;
        }
        Ok(intersection_count)
    }
}
