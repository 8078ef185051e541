//! Builds the database of a child, in either layout, from selected sparse rows.

use std::ops::Range;

use super::selection::SparseSelection;
use super::{Entries, Occurrence, SparseDatabase, SparseRow};
use crate::search::{QueryContext, SearchResult};
use crate::utility::buffers::BufferAllocator;
use crate::utility::dense::{
    DenseDatabase, FIRST_COLUMN_LANE, PREFIX_LANE, RowMerger, WEIGHT_LANE,
};
use crate::utility::integer::{UtilityInteger, Vector, get_lane_mut};
use crate::utility::node::{ColumnLayout, Node, Projection};

/// A child is dense if its rows take at most this many bytes for each entry, besides the first
/// vector of each.
const MAX_DENSE_BYTES_PER_ENTRY: usize = 32;

/// The number of entries that are sorted at a time, so that the random accesses hit the cache.
const MIN_BLOCK_LEN: usize = 1 << 14;

/// The role of a parent's column that the child does not have.
const DROPPED: u32 = 0;

/// The role of a parent's column that joins the prefix.
const IN_CLOSURE: u32 = 1;

/// The role of a parent's column that is the first column of the child. The others follow.
const FIRST_COLUMN: u32 = 2;

/// An entry of the parent that the child keeps.
#[derive(Clone, Copy, Default)]
struct KeptEntry {
    /// The column in the child.
    column: u32,
    /// The index of the entry in the parent.
    source: u32,
}

/// Selects the rows of one branch of a [`SparseDatabase`], and builds the child's database.
#[derive(Default)]
pub struct SparseProjector<U> {
    pub selection: SparseSelection<U>,
    /// The role of each of the parent's columns. All `DROPPED` between two children.
    roles: Vec<u32>,
    kept_entries: Vec<KeptEntry>,
    /// The bound of each row of the current block, over the columns so far.
    row_bounds: Vec<U>,
    /// For each column, the first occurrence in the current block.
    block_offsets: Vec<u32>,
    merger: RowMerger,
}

impl<U: UtilityInteger> SparseProjector<U> {
    /// Fills one of the databases of `child` with the `projection` of the selected rows.
    pub fn build_child(
        &mut self,
        parent_entries: Entries<U>,
        projection: &Projection<U>,
        child: &mut Node<U>,
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult {
        let compacted = std::mem::take(&mut self.selection.compacted);
        let entries =
            if self.selection.is_compacted { compacted.entries() } else { parent_entries };
        let layout = projection.layout;
        let entry_count = self.filter_entries(entries, projection, allocator, query_context)?;
        let rows = &self.selection.rows;
        let row_count = rows.iter().filter(|row| row.end > row.start).count();
        let row_size = (layout.compute_stride() - 1) * size_of::<Vector<U>>();
        child.is_dense = layout.fits_into_mask()
            && (layout.candidate_count() == 0
                || row_count * row_size <= MAX_DENSE_BYTES_PER_ENTRY * entry_count);
        if child.is_dense {
            self.build_dense(entries.values, layout, &mut child.dense, allocator, query_context)?;
        } else {
            self.build_sparse(entries.values, layout, &mut child.sparse, allocator, query_context)?;
        }
        self.selection.compacted = compacted;
        Ok(())
    }

    /// Fills `kept_entries`, makes the selected rows ranges of it, and returns its length.
    fn filter_entries(
        &mut self,
        entries: Entries<U>,
        projection: &Projection<U>,
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult<usize> {
        let roles = allocator.get_scratch(&mut self.roles, self.selection.column_count)?;
        for (column, role) in projection.columns.iter().zip(FIRST_COLUMN..) {
            roles[column.index as usize] = role;
        }
        projection.closure_columns.iter().for_each(|&column| roles[column as usize] = IN_CLOSURE);

        let kept_entries =
            allocator.get_scratch(&mut self.kept_entries, self.selection.entry_count)?;
        let mut entry_count = 0;
        for row in &mut self.selection.rows {
            query_context.check_cancelled()?;
            let start = entry_count as u32;
            for (&column, source) in entries.columns[row.range()].iter().zip(row.start..) {
                let role = roles[column as usize];
                if role == IN_CLOSURE {
                    row.utility += entries.values[source as usize];
                }
                kept_entries[entry_count] =
                    KeptEntry { column: role.wrapping_sub(FIRST_COLUMN), source };
                entry_count += usize::from(role >= FIRST_COLUMN);
            }
            row.start = start;
            row.end = entry_count as u32;
        }

        projection.columns.iter().for_each(|column| roles[column.index as usize] = DROPPED);
        projection.closure_columns.iter().for_each(|&column| roles[column as usize] = DROPPED);
        Ok(entry_count)
    }

    fn build_dense(
        &mut self,
        values: &[U],
        layout: ColumnLayout,
        child: &mut DenseDatabase<U>,
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult {
        let optional_bits = layout.get_bits_below(layout.first_candidate);
        let candidate_bits = layout.get_bits_below(layout.live_count) & !optional_bits;
        let max_row_count =
            self.merger.reset(self.selection.rows.len(), candidate_bits, allocator)?;
        let stride = layout.compute_stride();
        child.layout = layout;
        child.stride = stride;
        allocator.clear(&mut child.masks, max_row_count)?;
        allocator.clear(&mut child.vectors, max_row_count * stride)?;

        for row in &self.selection.rows {
            query_context.check_cancelled()?;
            let kept_entries = &self.kept_entries[row.range()];
            let mask = kept_entries.iter().fold(optional_bits, |mask, entry| {
                let column = entry.column as usize;
                let is_masked = column >= layout.first_candidate;
                let bit_index = layout.get_bit_index(column.max(layout.first_candidate));
                mask | (u64::from(is_masked) << bit_index)
            });
            let merged_row = self.merger.insert_mask(mask, &mut child.masks);
            child.vectors.resize(child.masks.len() * stride, Vector::default());
            let vectors = &mut child.vectors[merged_row * stride..][..stride];
            *get_lane_mut(vectors, WEIGHT_LANE) += row.weight;
            *get_lane_mut(vectors, PREFIX_LANE) += row.utility;
            for entry in
                kept_entries.iter().filter(|entry| (entry.column as usize) < layout.live_count)
            {
                *get_lane_mut(vectors, FIRST_COLUMN_LANE + entry.column as usize) +=
                    values[entry.source as usize];
            }
        }
        Ok(())
    }

    /// Groups the entries by column and then by row again, which sorts each row in linear time.
    fn build_sparse(
        &mut self,
        values: &[U],
        layout: ColumnLayout,
        child: &mut SparseDatabase<U>,
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult {
        let selected_rows = &self.selection.rows;
        let entry_count = selected_rows.last().map_or(0, |row| row.end as usize);

        // `offsets[column + 1]` starts as the start of a column, and finishes as its end.
        allocator.fill(&mut child.occurrence_offsets, layout.column_count + 1, 0)?;
        let offsets = &mut child.occurrence_offsets[1..];
        self.kept_entries[..entry_count]
            .iter()
            .for_each(|entry| offsets[entry.column as usize] += 1);
        let mut start = 0;
        offsets.iter_mut().for_each(|offset| start += std::mem::replace(offset, start));

        allocator.get_scratch(&mut child.occurrences, entry_count)?;
        allocator.get_scratch(&mut child.columns, entry_count)?;
        allocator.get_scratch(&mut child.values, entry_count)?;
        allocator.fill(&mut child.subtree_utilities, layout.column_count, U::ZERO)?;
        allocator.clear(&mut self.block_offsets, layout.column_count)?;
        self.block_offsets.extend_from_slice(&child.occurrence_offsets[1..]);
        copy_rows(selected_rows, &mut child.rows, allocator)?;

        let block_len = MIN_BLOCK_LEN.max(4 * layout.column_count);
        let mut first_row = 0;
        while let Some(row) = child.rows.get(first_row) {
            query_context.check_cancelled()?;
            let block_end = row.start as usize + block_len;
            let row_count =
                child.rows[first_row..].partition_point(|row| (row.start as usize) < block_end);
            allocator.clear(&mut self.row_bounds, row_count)?;
            self.transpose_block(values, first_row..first_row + row_count, child);
            first_row += row_count;
        }
        Ok(())
    }

    /// Appends the entries of `rows` to the occurrences of their columns, and then writes them to
    /// their rows in the order of the columns.
    fn transpose_block(&mut self, values: &[U], rows: Range<usize>, child: &mut SparseDatabase<U>) {
        let first_row = rows.start;
        let occurrences = &mut child.occurrences[..];
        let offsets = &mut child.occurrence_offsets[1..];
        let block = &mut child.rows[rows];
        for (row, index) in block.iter_mut().zip(first_row as u32..) {
            for entry in &self.kept_entries[row.range()] {
                let offset = &mut offsets[entry.column as usize];
                occurrences[*offset as usize] = Occurrence { row: index, entry: entry.source };
                *offset += 1;
            }
            row.end = row.start;
            self.row_bounds.push(row.utility);
        }

        let child_columns = &mut child.columns[..];
        let child_values = &mut child.values[..];
        let row_bounds = &mut self.row_bounds[..];
        for (column, (start, &end)) in self.block_offsets.iter_mut().zip(&*offsets).enumerate() {
            let mut subtree_utility = U::ZERO;
            for occurrence in &mut occurrences[*start as usize..end as usize] {
                let value = values[occurrence.entry as usize];
                let row = occurrence.row as usize - first_row;
                let entry = block[row].end;
                block[row].end += 1;
                occurrence.entry = entry;
                child_columns[entry as usize] = column as u32;
                child_values[entry as usize] = value;
                subtree_utility += (row_bounds[row] + value).max(U::ZERO);
                row_bounds[row] += value.max(U::ZERO);
            }
            child.subtree_utilities[column] += subtree_utility;
            *start = end;
        }
    }
}

/// Copies `rows` to `copies`. Those without entries matter only to the prefix, and are merged.
fn copy_rows<U: UtilityInteger>(
    rows: &[SparseRow<U>],
    copies: &mut Vec<SparseRow<U>>,
    allocator: &mut BufferAllocator,
) -> SearchResult {
    allocator.clear(copies, rows.len())?;
    let end = rows.last().map_or(0, |row| row.end);
    let mut empty_row = SparseRow { start: end, end, ..SparseRow::default() };
    for row in rows {
        if row.start < row.end {
            copies.push(*row);
        } else {
            empty_row.weight += row.weight;
            empty_row.utility += row.utility;
        }
    }
    if empty_row.weight > U::ZERO {
        copies.push(empty_row);
    }
    Ok(())
}
