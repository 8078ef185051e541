//! Selects the rows of a branch of a dense database, and builds the database of the child.

use fearless_simd::dispatch;

use super::{
    DenseDatabase, FIRST_COLUMN_LANE, PREFIX_LANE, RowMerger, WEIGHT_LANE, count_vectors,
    select_column_lanes,
};
use crate::primitives::simd::Level;
use crate::search::SearchResult;
use crate::utility::bounds::{BoundOptions, BranchTotals, ColumnTotals, RowBound};
use crate::utility::buffers::BufferAllocator;
use crate::utility::integer::{
    LANE_COUNT, UtilityInteger, Vector, add_vectors, get_lane, get_lane_mut,
};
use crate::utility::node::{Branch, ColumnLayout, Projection};

#[derive(Clone, Copy, Default)]
struct SelectedRow<U> {
    mask: u64,
    index: u32,
    weight: U,
    bound: RowBound<U>,
}

/// Selects the rows of one branch of a [`DenseDatabase`], and builds the child's database.
#[derive(Default)]
pub struct DenseProjector<U> {
    /// The first `row_count` elements are the selected rows.
    rows: Vec<SelectedRow<U>>,
    row_count: usize,
    /// For each vector of a row, the lanes of the branch's live columns.
    live_lanes: Vec<Vector<U>>,
    greatest_values: Vec<U>,
    merger: RowMerger,
    /// The merged rows, with the lanes of the parent.
    merged_vectors: Vec<Vector<U>>,
    merged_masks: Vec<u64>,
}

impl<U: UtilityInteger> DenseProjector<U> {
    /// Selects the rows of `branch`. If it can reach the thresholds, fills `columns` with those
    /// that can too.
    pub fn select_branch(
        &mut self,
        simd_level: Level,
        parent: &DenseDatabase<U>,
        branch: Branch,
        options: BoundOptions<U>,
        columns: &mut Vec<ColumnTotals<U>>,
        allocator: &mut BufferAllocator,
    ) -> SearchResult<BranchTotals<U>> {
        let required_bit =
            branch.column.map_or(0, |column| 1 << parent.layout.get_bit_index(column));
        let rows = allocator.get_scratch(&mut self.rows, parent.masks.len())?;
        let mut row_count = 0;
        for (&mask, index) in parent.masks.iter().zip(0..) {
            rows[row_count].mask = mask;
            rows[row_count].index = index;
            row_count += usize::from(mask & required_bit == required_bit);
        }
        self.row_count = row_count;

        let column_count = match options.counts_excluded_columns {
            true => parent.layout.column_count,
            false => branch.live_count,
        };
        allocator.clear(columns, column_count)?;
        allocator.clear(&mut self.live_lanes, count_vectors(branch.live_count))?;
        Ok(dispatch!(simd_level, _simd => {
            let totals = self.compute_row_bounds(parent, branch, options);
            if totals.can_reach(options.thresholds) {
                self.sum_columns(parent, column_count, options, columns);
            }
            totals
        }))
    }

    /// The approximate time in nanoseconds that the last branch of `parent` took.
    pub fn estimate_work(&self, parent: &DenseDatabase<U>) -> usize {
        parent.masks.len() + self.row_count * (8 + 4 * parent.stride)
    }

    #[inline(always)]
    fn compute_row_bounds(
        &mut self,
        parent: &DenseDatabase<U>,
        branch: Branch,
        options: BoundOptions<U>,
    ) -> BranchTotals<U> {
        for vector_index in 0..count_vectors(branch.live_count) {
            self.live_lanes.push(select_column_lanes(vector_index, branch.live_count));
        }
        let mut totals = BranchTotals::EMPTY;
        for row in &mut self.rows[..self.row_count] {
            let vectors = parent.get_row(row.index as usize);
            let get_value = |column| get_lane(vectors, FIRST_COLUMN_LANE + column);
            let utility = get_lane(vectors, PREFIX_LANE) + branch.column.map_or(U::ZERO, get_value);
            row.weight = get_lane(vectors, WEIGHT_LANE);
            row.bound = if let Some(max_length) = options.max_added_length {
                let values = (0..branch.live_count).map(get_value);
                RowBound::from_greatest_values(
                    utility,
                    values,
                    max_length,
                    &mut self.greatest_values,
                )
            } else {
                let mut sums = Vector::default();
                for (&vector, &live_lanes) in vectors.iter().zip(&self.live_lanes) {
                    sums = sums + (vector & live_lanes).positive_part();
                }
                RowBound { total: utility + sums.sum_lanes(), cutoff: U::ZERO }
            };
            totals.add_row(row.weight, utility, row.bound);
        }
        totals
    }

    #[inline(always)]
    fn sum_columns(
        &self,
        parent: &DenseDatabase<U>,
        column_count: usize,
        options: BoundOptions<U>,
        columns: &mut Vec<ColumnTotals<U>>,
    ) {
        for vector_index in 0..count_vectors(column_count) {
            let byte_index = vector_index.checked_sub(parent.layout.first_masked_vector());
            let mut local_utilities = Vector::default();
            let mut counts = Vector::default();
            for row in &self.rows[..self.row_count] {
                let bits = byte_index.map_or(u8::MAX, |index| (row.mask >> (8 * index)) as u8);
                let row_lanes = Vector::from_bits(bits);
                let RowBound { total, cutoff } = row.bound;
                let bounds = if options.charges_items {
                    // `RowBound::with_item` in each lane.
                    let values = parent.get_row(row.index as usize)[vector_index];
                    let charges = values.min(Vector::splat(cutoff)) & self.live_lanes[vector_index];
                    (Vector::splat(total - cutoff) + charges).positive_part()
                } else {
                    Vector::splat(total.max(U::ZERO))
                };
                local_utilities = local_utilities + (bounds & row_lanes);
                counts = counts + (Vector::splat(row.weight) & row_lanes);
            }

            for lane in 0..LANE_COUNT {
                let index = (vector_index * LANE_COUNT + lane).wrapping_sub(FIRST_COLUMN_LANE);
                let local_utility = local_utilities.0[lane];
                let count = counts.0[lane];
                if index < column_count && options.thresholds.accept(local_utility, count) {
                    columns.push(ColumnTotals { index: index as u32, local_utility, count });
                }
            }
        }
    }

    /// Merges the selected rows, and then moves their lanes to the columns of `projection`.
    pub fn build_child(
        &mut self,
        simd_level: Level,
        parent: &DenseDatabase<U>,
        branch: Branch,
        projection: &Projection<U>,
        child: &mut DenseDatabase<U>,
        allocator: &mut BufferAllocator,
    ) -> SearchResult {
        let layout = projection.layout;
        let candidate_bits = projection.columns[layout.first_candidate..layout.live_count]
            .iter()
            .fold(0, |bits, column| {
                bits | (1 << parent.layout.get_bit_index(column.index as usize))
            });
        let max_row_count = self.merger.reset(self.row_count, candidate_bits, allocator)?;
        let merged_stride =
            count_vectors(branch.column.map_or(branch.live_count, |column| column + 1));
        allocator.clear(&mut child.masks, max_row_count)?;
        allocator.fill(
            &mut self.merged_vectors,
            max_row_count * merged_stride,
            Vector::default(),
        )?;
        dispatch!(simd_level, _simd => for row in &self.rows[..self.row_count] {
            let merged_row = self.merger.insert_mask(row.mask, &mut child.masks);
            let sums = &mut self.merged_vectors[merged_row * merged_stride..][..merged_stride];
            add_vectors(sums, parent.get_row(row.index as usize));
        });

        child.layout = layout;
        child.stride = layout.compute_stride();
        allocator.get_scratch(&mut child.vectors, child.masks.len() * child.stride)?;
        dispatch!(simd_level, _simd => {
            self.move_lanes(merged_stride, branch, projection, child);
            self.move_bits(parent.layout, projection, &mut child.masks, allocator)
        })
    }

    /// Fills `child.vectors` from `merged_vectors`.
    #[inline(always)]
    fn move_lanes(
        &self,
        merged_stride: usize,
        branch: Branch,
        projection: &Projection<U>,
        child: &mut DenseDatabase<U>,
    ) {
        let live_columns = &projection.columns[..child.layout.live_count];
        let merged_rows = self.merged_vectors.chunks_exact(merged_stride);
        let child_vectors = &mut child.vectors[..child.masks.len() * child.stride];
        for vector_index in 0..child.stride {
            // The lanes after the last column copy the weight, and are then cleared.
            let mut source_lanes = [WEIGHT_LANE; LANE_COUNT];
            let mut used_bits = 0;
            for (index, source_lane) in source_lanes.iter_mut().enumerate() {
                let lane = vector_index * LANE_COUNT + index;
                *source_lane = match lane.checked_sub(FIRST_COLUMN_LANE) {
                    None => lane,
                    Some(column) if column < live_columns.len() => {
                        FIRST_COLUMN_LANE + live_columns[column].index as usize
                    }
                    Some(_) => break,
                };
                used_bits |= 1 << index;
            }
            let used_lanes = Vector::from_bits(used_bits);
            for (target, source) in
                child_vectors.chunks_exact_mut(child.stride).zip(merged_rows.clone())
            {
                let mut vector = Vector::default();
                for (value, &source_lane) in vector.0.iter_mut().zip(&source_lanes) {
                    *value = get_lane(source, source_lane);
                }
                target[vector_index] = vector & used_lanes;
            }
        }
        for column in
            projection.closure_columns.iter().map(|&column| column as usize).chain(branch.column)
        {
            for (target, source) in
                child_vectors.chunks_exact_mut(child.stride).zip(merged_rows.clone())
            {
                *get_lane_mut(target, PREFIX_LANE) += get_lane(source, FIRST_COLUMN_LANE + column);
            }
        }
    }

    /// Converts `masks` from `parent_layout` to that of `projection`.
    #[inline(always)]
    fn move_bits(
        &mut self,
        parent_layout: ColumnLayout,
        projection: &Projection<U>,
        masks: &mut [u64],
        allocator: &mut BufferAllocator,
    ) -> SearchResult {
        let layout = projection.layout;
        let parent_masks = allocator.get_scratch(&mut self.merged_masks, masks.len())?;
        parent_masks.copy_from_slice(masks);
        masks.fill(layout.get_bits_below(layout.first_candidate));
        for column in layout.first_candidate..layout.column_count {
            let source_bit = parent_layout.get_bit_index(projection.columns[column].index as usize);
            let target_bit = layout.get_bit_index(column);
            for (mask, parent_mask) in masks.iter_mut().zip(&*parent_masks) {
                *mask |= ((parent_mask >> source_bit) & 1) << target_bit;
            }
        }
        Ok(())
    }
}
