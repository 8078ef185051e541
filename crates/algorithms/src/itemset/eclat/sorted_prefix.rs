//! The prefix of a node, kept sorted in SIMD vectors so that emitting an itemset requires no sort.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use crate::Item;
use crate::itemset::{ItemOutputMap, ItemsetBatch};
use crate::primitives::bit_extraction::extract_lanes;
use crate::primitives::simd::vectorized;
use crate::search::{PatternEmitter, SearchResult};

/// The number of output values in one vector.
const LANES: usize = 16;

/// The number of lanes that one call of [`extract_lanes`] processes.
const GROUP_LEN: usize = 8;

/// A set of itemsets, as masks of the lanes of a [`SortedPrefix`]: the required lanes with each
/// subset of the optional lanes.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaneSelection {
    pub required_mask: u32,
    pub optional_mask: u32,
}

/// One item of a prefix, in the order in which the search added it.
#[derive(Clone, Copy, Debug)]
pub struct PathItem {
    pub item: Item,
    /// Whether itemsets are emitted both with and without the item. Set only in a frequent search.
    pub is_perfect_extension: bool,
}

/// The output values of a prefix in ascending order, in two vectors. If `len` exceeds `CAPACITY`,
/// only `len` is valid, and each emitted itemset is sorted separately.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct SortedPrefix {
    low_lanes: [i32; LANES],
    high_lanes: [i32; LANES],
    /// A bit for each lane that contains a perfect extension.
    perfect_extension_mask: u64,
    pub len: usize,
}

impl SortedPrefix {
    pub const CAPACITY: usize = 2 * LANES;

    pub const EMPTY: Self = Self {
        low_lanes: [i32::MAX; LANES],
        high_lanes: [i32::MAX; LANES],
        perfect_extension_mask: 0,
        len: 0,
    };

    #[inline(always)]
    fn load_vectors<S: Simd>(&self, simd: S) -> [i32x16<S>; 2] {
        [
            i32x16::load_array_ref(simd, &self.low_lanes),
            i32x16::load_array_ref(simd, &self.high_lanes),
        ]
    }

    /// Returns the prefix with `value` inserted.
    #[inline(always)]
    pub fn with_value<S: Simd>(&self, simd: S, value: u32, is_perfect_extension: bool) -> Self {
        let has_perfect_extension = is_perfect_extension | (self.perfect_extension_mask != 0);
        let lower_lanes_mask =
            if has_perfect_extension { self.find_lane_mask(simd, value) - 1 } else { 0 };
        let value = i32x16::splat(simd, value as i32);
        let [low, high] = self.load_vectors(simd);
        let inserted_mask = if is_perfect_extension { lower_lanes_mask + 1 } else { 0 };
        Self {
            // Each lane keeps its value, takes the new value, or takes the value of the preceding
            // lane.
            low_lanes: low
                .min(value.max(i32x16::splat(simd, i32::MIN).slide::<15>(low)))
                .to_array(),
            high_lanes: high.min(value.max(low.slide::<15>(high))).to_array(),
            perfect_extension_mask: (self.perfect_extension_mask & lower_lanes_mask)
                | inserted_mask
                | ((self.perfect_extension_mask & !lower_lanes_mask) << 1),
            len: self.len + 1,
        }
    }

    /// Emits the prefix with every subset of its perfect extensions. `path` contains the same
    /// items.
    #[inline(always)]
    pub fn emit_itemsets<S: Simd>(
        &self,
        simd: S,
        count: u64,
        path: &[PathItem],
        output_map: ItemOutputMap,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        if self.len > Self::CAPACITY {
            return emit_long_itemsets(count, path, output_map, emitter);
        }

        // Not inlined in a debug build, where each copy would enlarge the recursion's stack frame.
        vectorized!(simd, self.emit_selection(simd, self.select_all_lanes(), count, emitter))
    }

    /// The itemsets of the prefix. `len` must not exceed [`Self::CAPACITY`].
    #[inline(always)]
    pub fn select_all_lanes(&self) -> LaneSelection {
        let optional_mask = self.perfect_extension_mask as u32;
        LaneSelection {
            required_mask: ((1u64 << self.len) - 1) as u32 ^ optional_mask,
            optional_mask,
        }
    }

    /// A mask with only the bit of the lane that contains `value`, or into which it would be
    /// inserted.
    #[inline(always)]
    pub fn find_lane_mask<S: Simd>(&self, simd: S, value: u32) -> u64 {
        let value = i32x16::splat(simd, value as i32);
        let [low, high] = self.load_vectors(simd);
        (low.simd_lt(value).to_bitmask() | high.simd_lt(value).to_bitmask() << LANES) + 1
    }

    /// Emits the nonempty itemsets of `selection`, which all have the given `count`.
    #[inline(always)]
    pub fn emit_selection<S: Simd>(
        &self,
        simd: S,
        selection: LaneSelection,
        count: u64,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        let LaneSelection { required_mask, optional_mask } = selection;
        let mut subset_mask = 0;
        let mut remaining_count = 1u64 << optional_mask.count_ones();
        if required_mask == 0 {
            subset_mask = advance_subset(subset_mask, optional_mask);
            remaining_count -= 1;
        }

        // Compare `count` in each iteration, because flushing a batch can raise the top-k
        // threshold.
        while remaining_count > 0 && count >= emitter.min_count {
            let limits = emitter.search.batch_limits;
            let batch = &mut emitter.patterns;
            let free_row_count = (limits.max_patterns.saturating_sub(batch.counts.len()))
                .min(limits.max_values.saturating_sub(batch.items.values.len()) / Self::CAPACITY);
            let row_count = remaining_count.min(free_row_count.max(1) as u64) as usize;
            self.append_rows(simd, selection, &mut subset_mask, row_count, count, batch);
            remaining_count -= row_count as u64;
            emitter.flush_if_full()?;
        }
        Ok(())
    }

    /// Appends `row_count` itemsets of `selection` to `batch`, starting with the optional lanes in
    /// `subset_mask`, which advances past them. Writing through pointers takes less than half the
    /// time of pushing to the vectors.
    #[inline(always)]
    fn append_rows<S: Simd>(
        &self,
        simd: S,
        LaneSelection { required_mask, optional_mask }: LaneSelection,
        subset_mask: &mut u32,
        row_count: usize,
        count: u64,
        ItemsetBatch { items, counts }: &mut ItemsetBatch,
    ) {
        let max_row_len = (required_mask | optional_mask).count_ones() as usize;
        items.values.reserve(row_count * max_row_len + GROUP_LEN);
        items.offsets.reserve(row_count);
        counts.reserve(row_count);
        let values = items.values.as_mut_ptr();
        let mut value_count = items.values.len();
        let new_offsets = &mut items.offsets.spare_capacity_mut()[..row_count];
        let new_counts = &mut counts.spare_capacity_mut()[..row_count];

        let low_groups = self.low_lanes.as_chunks::<GROUP_LEN>().0;
        let high_groups = self.high_lanes.as_chunks::<GROUP_LEN>().0;
        let groups = [low_groups[0], low_groups[1], high_groups[0], high_groups[1]];
        let len = self.len;
        for row in 0..row_count {
            let lane_mask = required_mask | (*subset_mask & optional_mask);
            for (group_index, group) in groups.iter().enumerate() {
                if group_index >= 2 && len <= group_index * GROUP_LEN {
                    break;
                }
                let group_mask = (lane_mask >> (group_index * GROUP_LEN)) as u8;
                let lanes = extract_lanes(simd, *group, group_mask);
                // SAFETY: each row advances `value_count` by at most `max_row_len`, and `GROUP_LEN`
                // more values are reserved.
                unsafe { values.add(value_count).cast::<[i32; GROUP_LEN]>().write(lanes) };
                value_count += group_mask.count_ones() as usize;
            }
            new_offsets[row].write(value_count as u32);
            new_counts[row].write(count);
            *subset_mask = advance_subset(*subset_mask, optional_mask);
        }

        // SAFETY: the loop has written every new element.
        unsafe {
            items.values.set_len(value_count);
            items.offsets.set_len(items.offsets.len() + row_count);
            counts.set_len(counts.len() + row_count);
        }
    }
}

/// The subset of `mask` that follows `subset_mask` in numerical order.
#[inline(always)]
fn advance_subset(subset_mask: u32, mask: u32) -> u32 {
    subset_mask.wrapping_sub(mask) & mask
}

/// The scalar version of [`SortedPrefix::emit_itemsets`], for a prefix of any length.
#[inline(never)]
fn emit_long_itemsets(
    count: u64,
    path: &[PathItem],
    output_map: ItemOutputMap,
    emitter: &mut PatternEmitter<ItemsetBatch>,
) -> SearchResult {
    let mut path_items: Vec<_> =
        path.iter().map(|&path_item| (path_item, !path_item.is_perfect_extension)).collect();
    path_items.sort_unstable_by_key(|(path_item, _)| path_item.item);
    while count >= emitter.min_count {
        let included = path_items.iter().filter(|(_, is_included)| *is_included);
        if included.clone().next().is_some() {
            emitter.patterns.push(
                included.map(|(path_item, _)| output_map.get_output_value(path_item.item)),
                count,
            );
            emitter.flush_if_full()?;
        }
        // Increment a binary counter with one bit for each perfect extension, and stop on overflow.
        let mut digits =
            path_items.iter_mut().filter(|(path_item, _)| path_item.is_perfect_extension);
        if digits.all(|(_, is_included)| std::mem::replace(is_included, !*is_included)) {
            break;
        }
    }
    Ok(())
}
