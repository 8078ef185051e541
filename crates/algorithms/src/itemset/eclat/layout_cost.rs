//! The cost model that chooses the layout of a conditional database. Costs are estimates of the CPU
//! cycles for building a layout and counting all branches of its node.

use super::basket_projector::BitRow;
use super::bit_block::BitBlock;
use super::deferred_items::MAX_FILTERED_COUNT;
use super::horizontal_bitmap::{HorizontalBitmap, ITEMS_PER_TILE};
use super::node::EclatNode;
use super::node::ExtensionItem;
use super::row_enumeration_cost;
use super::tile_filter::MAX_FILTERED_ROW_COUNT;
use crate::itemset::{Baskets, ItemsetKind};

/// With fewer extensions, a vertical bitmap is faster than a horizontal one at every density.
const MIN_HORIZONTAL_EXTENSION_COUNT: usize = if cfg!(test) { 8 } else { 32 };

/// Above this density, the tidsets of the children are too long for compaction to be profitable.
const MAX_SPARSE_DENSITY: f64 = 0.25;

/// The minimum number of extensions of a wide table.
const MIN_WIDE_EXTENSION_COUNT: usize = if cfg!(test) { 40 } else { 2 * ITEMS_PER_TILE };

/// The size in bytes above which most reads from a bitmap miss the second-level cache.
const CACHE_SIZE: usize = 2 << 20;

/// The cost of compacting one source word of one tidset.
const SEGMENT_COST: f64 = 1.3;

/// Fewer excluded items take less time to count than to check for each itemset.
const MIN_DEFERRED_COUNT: usize = if cfg!(test) { 4 } else { 64 };

/// The maximum mean length, over all item occurrences, of baskets whose items are deferred.
const MAX_DEFERRED_BASKET_LEN: usize = 24;

/// With at most this many candidates, a subtree has too few itemsets for their checks to matter.
const MAX_FEW_CANDIDATE_COUNT: usize = 12;

/// Scales the fixed costs, which would hide the horizontal bitmap and compaction from small tests.
const OVERHEAD_FACTOR: f64 = if cfg!(test) { 0.05 } else { 1.0 };

/// The dimensions of a node's conditional database.
#[derive(Clone, Copy)]
pub struct DatabaseShape<'a> {
    pub node: &'a EclatNode,
    pub kind: ItemsetKind,
    pub min_count: u64,
    pub basket_count: usize,
    /// The shift of the baskets' `WordWeights`, or `None` if their weights are more general.
    pub shift: Option<u32>,
    pub has_fast_extraction: bool,
}

/// The size of a node's baskets as item lists.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListSize {
    pub value_count: usize,
    /// The number of values that are candidates.
    pub candidate_value_count: usize,
    /// The total number of values that all branches read, or zero if it is unknown.
    pub read_count: usize,
}

/// The extensions whose row counts have the same base-2 logarithm.
#[derive(Clone, Copy, Default)]
struct CountBucket {
    extension_count: u32,
    candidate_count: u32,
    value_count: usize,
}

/// The costs that apply to a sparse database.
#[derive(Clone, Copy)]
pub struct SparseCosts {
    /// The cost of a horizontal bitmap, without `compaction`.
    pub horizontal_bitmap: f64,
    /// The cost of compacting the tidsets of all children, from either bitmap layout.
    pub compaction: f64,
}

impl DatabaseShape<'_> {
    /// The number of baskets that an extension with `count` is in, given their `shift`.
    fn count_rows(self, count: u64) -> usize {
        (count >> self.shift.unwrap_or(0)).min(self.basket_count as u64) as usize
    }

    /// The number of occurrences of `extensions`, if the weights have a `shift`.
    pub fn count_values(self, extensions: &[ExtensionItem]) -> usize {
        extensions.iter().map(|extension| self.count_rows(extension.count)).sum()
    }

    /// The cost of item lists of the given `size`.
    pub fn estimate_list_cost(self, size: ListSize) -> f64 {
        let candidate_value_count = size.candidate_value_count as f64;
        // Reading a list is assumed to cost at least twice the mean length.
        let mean_len = size.value_count as f64 / self.basket_count as f64;
        let read_count = (2.0 * candidate_value_count * mean_len).max(size.read_count as f64);
        let scan_count = (self.node.candidates().len() * self.node.extensions.len()) as f64;
        4.0 * read_count + 50.0 * candidate_value_count + 0.75 * scan_count
    }

    /// The cost of vertical tidsets of `word_count` words, without compaction.
    pub fn estimate_vertical_cost(self, word_count: usize) -> f64 {
        let total_word_count = self.node.extensions.len() * word_count;
        let is_cached = total_word_count * size_of::<u64>() <= CACHE_SIZE;
        let word_cost = if is_cached { 0.4 } else { 0.9 };
        let intersection_cost =
            if word_count <= 1 { 0.4 } else { 8.0 + word_cost * word_count as f64 };
        (2 * total_word_count) as f64
            + count_intersections(self.node, self.kind) * intersection_cost
    }

    /// Returns `None` if the database is too small or too dense for a horizontal bitmap.
    pub fn estimate_sparse_costs(self) -> Option<SparseCosts> {
        let Self { node, basket_count, .. } = self;
        let extension_count = node.extensions.len();
        if extension_count < MIN_HORIZONTAL_EXTENSION_COUNT || basket_count <= 64 {
            return None;
        }
        if self.shift.is_none() || self.count_rows(self.min_count) > MAX_FILTERED_ROW_COUNT {
            return None;
        }
        let candidate_value_count = self.count_values(node.candidates());
        if candidate_value_count as f64
            > MAX_SPARSE_DENSITY * (basket_count * node.candidates().len()) as f64
        {
            return None;
        }

        let mut buckets = [CountBucket::default(); u32::BITS as usize + 1];
        for (position, extension) in node.extensions.iter().enumerate() {
            let row_count = self.count_rows(extension.count);
            let bucket = &mut buckets[(row_count | 1).ilog2() as usize];
            bucket.extension_count += 1;
            bucket.candidate_count += u32::from(position >= node.first_candidate);
            bucket.value_count += row_count;
        }
        let buckets = &buckets[..=basket_count.ilog2() as usize];
        let mut compaction = 0.0;
        for (index, branches) in
            buckets.iter().enumerate().filter(|(_, bucket)| bucket.candidate_count > 0)
        {
            let read_buckets =
                if self.kind == ItemsetKind::Frequent { &buckets[index..] } else { buckets };
            compaction += f64::from(branches.candidate_count)
                * self.estimate_compaction_cost(*branches, read_buckets);
        }

        let tile_count = extension_count.div_ceil(ITEMS_PER_TILE);
        let is_cached =
            HorizontalBitmap::estimate_memory_size(basket_count, extension_count) <= CACHE_SIZE;
        let counter_bits = (self.count_rows(self.min_count) | 1).ilog2() as usize + 1;
        let block_cost = (2 + counter_bits) * if is_cached { 1 } else { 2 };
        let build_cost = 2000 + 20 * basket_count * tile_count;
        let branch_cost = 200 + basket_count / 32;
        let row_cost = 5 + tile_count * block_cost;
        let cost =
            build_cost + node.candidates().len() * branch_cost + candidate_value_count * row_cost;
        Some(SparseCosts { horizontal_bitmap: OVERHEAD_FACTOR * cost as f64, compaction })
    }

    /// The cost of compacting the tidsets of one of `branches`, which counts `read_buckets`.
    fn estimate_compaction_cost(self, branches: CountBucket, read_buckets: &[CountBucket]) -> f64 {
        let row_count = branches.get_mean_row_count();
        let min_row_count = self.count_rows(self.min_count).max(1);
        let scale = row_count / (self.basket_count * min_row_count) as f64;
        // For independent items, `ratio` is the expected count relative to `min_count`. It bounds
        // the probability of being frequent, for which its square is an empirical estimate.
        let count_frequent = |bucket: &CountBucket| {
            let ratio = (scale * bucket.get_mean_row_count()).min(1.0);
            f64::from(bucket.extension_count) * ratio * ratio
        };
        let segment_count = match self.has_fast_extraction {
            true => row_count.min(self.basket_count.div_ceil(64) as f64),
            false => row_count,
        };
        SEGMENT_COST * segment_count * read_buckets.iter().map(count_frequent).sum::<f64>()
    }

    /// Whether to [defer](super::deferred_items) the excluded items of `baskets`, from which the
    /// node was counted.
    pub fn should_defer_excluded_items(self, baskets: Baskets) -> bool {
        let Self { node, basket_count, .. } = self;
        let candidate_count = node.candidates().len();
        let excluded = &node.extensions[..node.first_candidate];
        if self.shift.is_none()
            || basket_count <= 64
            || candidate_count > BitRow::BITS as usize
            || excluded.len() < MIN_DEFERRED_COUNT.max(2 * candidate_count)
        {
            return false;
        }

        // A closure check reads a tidset until it has found a few baskets. A maximality check
        // reads all of it, and the lists of its baskets.
        let block_count = basket_count.div_ceil(BitBlock::BIT_COUNT);
        let min_row_count = self.count_rows(self.min_count);
        let is_check_cheap = match self.kind {
            ItemsetKind::Maximal => {
                block_count <= 128 && min_row_count as u64 <= MAX_FILTERED_COUNT
            }
            _ => block_count <= 8 * min_row_count,
        };
        // Long baskets cause many itemsets, for each of which the check reads long lists.
        let square_sum: usize = baskets.iter().map(|(items, _)| items.len().pow(2)).sum();
        (is_check_cheap || candidate_count <= MAX_FEW_CANDIDATE_COUNT)
            && square_sum <= MAX_DEFERRED_BASKET_LEN * baskets.values().len()
    }

    /// Whether a horizontal bitmap with the given `costs` is cheaper than a vertical one.
    pub fn prefers_horizontal_bitmap(self, costs: SparseCosts) -> bool {
        costs.horizontal_bitmap < self.estimate_vertical_cost(self.basket_count.div_ceil(64))
    }

    /// Whether the database has far more items than baskets, for which a horizontal bitmap is the
    /// best layout at any density. `value_count` is the total length of the baskets.
    pub fn is_wide_table(self, value_count: usize) -> bool {
        let Self { node, kind, min_count, basket_count, .. } = self;
        let extension_count = node.extensions.len();
        let prefers_row_enumeration = |shift| {
            kind == ItemsetKind::Closed
                && basket_count <= 64
                && row_enumeration_cost::is_cheaper_for_closed(node, basket_count, min_count, shift)
        };
        // A tile filter processes the baskets of a branch one at a time, while a popcount processes
        // 64 baskets, so it is used only up to a mean of 128 baskets for each extension.
        extension_count >= MIN_WIDE_EXTENSION_COUNT.max(basket_count)
            && (1..=4 * ITEMS_PER_TILE).contains(&basket_count)
            && value_count <= 128 * extension_count
            && self.shift.is_some_and(|shift| !prefers_row_enumeration(shift))
    }
}

impl CountBucket {
    fn get_mean_row_count(self) -> f64 {
        self.value_count as f64 / f64::from(self.extension_count.max(1))
    }
}

/// The number of tidset intersections that counting all branches of `node` takes.
#[inline(always)]
fn count_intersections(node: &EclatNode, kind: ItemsetKind) -> f64 {
    let candidate_count = node.candidates().len() as f64;
    match kind {
        ItemsetKind::Frequent => candidate_count * candidate_count / 2.0,
        _ => candidate_count * node.extensions.len() as f64,
    }
}

/// Whether to compact the tidsets of `node`, which have `block_count` blocks in its parent's
/// vertical bitmap, to the `bit_count` bits of its own baskets.
#[inline(always)]
pub fn should_compact(
    node: &EclatNode,
    kind: ItemsetKind,
    block_count: usize,
    bit_count: usize,
    has_fast_extraction: bool,
) -> bool {
    const BLOCK_COST: f64 = 4.5;
    // The cost of an intersection is that of about one more block, except in a single word.
    let compacted_block_count = if bit_count <= 64 {
        0
    } else {
        1 + (bit_count + bit_count / 8).div_ceil(BitBlock::BIT_COUNT)
    };
    if 3 * bit_count > block_count * BitBlock::BIT_COUNT || compacted_block_count > block_count {
        return false;
    }
    // The deeper levels are assumed to save as much as the first.
    let saving = 2.0
        * BLOCK_COST
        * count_intersections(node, kind)
        * (block_count + 1 - compacted_block_count) as f64;

    let word_count = block_count * BitBlock::WORD_COUNT;
    let segment_count = if has_fast_extraction { word_count.min(bit_count) } else { bit_count };
    let overhead = 8 * word_count + if bit_count <= 64 { 100 } else { 500 };
    let cost = OVERHEAD_FACTOR * overhead as f64
        + node.extensions.len() as f64 * (5.0 + SEGMENT_COST * segment_count as f64);
    saving > cost
}
