//! Selects the rows of a branch, and computes the local utilities of their columns.

use std::ops::Range;

use super::{Entries, Occurrence, SMALL_REMAINDER_COUNT, SparseDatabase, SparseRow};
use crate::itemset::Baskets;
use crate::search::{QueryContext, SearchResult};
use crate::utility::bounds::{BoundOptions, BranchTotals, ColumnTotals, RowBound};
use crate::utility::buffers::BufferAllocator;
use crate::utility::integer::UtilityInteger;
use crate::utility::node::Branch;

/// Bounds are computed again if pruning leaves at most this fraction of the entries.
const MAX_KEPT_FRACTION: f64 = 0.75;

/// Below this number of entries, building the child is cheaper than pruning again.
const MIN_COMPACTED_ENTRIES: usize = 128;

/// A copy of the entries that remain after pruning.
#[derive(Default)]
pub struct CompactedEntries<U> {
    columns: Vec<u32>,
    values: Vec<U>,
}

impl<U> CompactedEntries<U> {
    pub fn entries(&self) -> Entries<'_, U> {
        Entries { columns: &self.columns, values: &self.values }
    }
}

#[derive(Clone, Copy, Default)]
struct ColumnSums<U> {
    local_utility: U,
    count: U,
}

/// The rows of one branch of a [`SparseDatabase`], or those of the input.
#[derive(Default)]
pub struct SparseSelection<U> {
    pub(super) rows: Vec<SparseRow<U>>,
    /// The number of entries in `rows`.
    pub(super) entry_count: usize,
    /// An exclusive upper bound on the columns in `rows`.
    pub(super) column_count: usize,
    /// Whether `rows` are ranges of `compacted`, instead of the parent's entries.
    pub(super) is_compacted: bool,
    pub(super) compacted: CompactedEntries<U>,
    spare: CompactedEntries<U>,
    /// The approximate time in nanoseconds that the selected branch has taken.
    pub work: usize,
    /// Indexed by column. All zero between two calls of [`Self::sum_columns`].
    column_sums: Vec<ColumnSums<U>>,
    /// Indexed by column. All false between two calls of [`Self::compact_rows`].
    is_kept: Vec<bool>,
    greatest_values: Vec<U>,
}

impl<U: UtilityInteger> SparseSelection<U> {
    /// Selects the baskets of positive weight, as ranges of [`Baskets::values`].
    pub fn select_baskets(
        &mut self,
        baskets: Baskets,
        allocator: &mut BufferAllocator,
    ) -> SearchResult {
        allocator.clear(&mut self.rows, baskets.len())?;
        let mut start = 0;
        for (items, weight) in baskets.iter() {
            let end = start + items.len() as u32;
            if weight > 0 {
                let weight = U::saturate(weight.into());
                self.rows.push(SparseRow { start, live_end: end, end, weight, utility: U::ZERO });
            }
            start = end;
        }
        self.entry_count = start as usize;
        self.column_count = baskets.code_count;
        Ok(())
    }

    pub fn select_branch(
        &mut self,
        parent: &SparseDatabase<U>,
        branch: Branch,
        includes_excluded_columns: bool,
        allocator: &mut BufferAllocator,
    ) -> SearchResult {
        let find_live_end = |row: &SparseRow<U>| {
            let columns = &parent.columns[row.range()];
            let columns = &columns[..columns.len().min(branch.live_count)];
            row.start
                + columns.partition_point(|&column| (column as usize) < branch.live_count) as u32
        };
        let restrict_row = |row: SparseRow<U>, live_end| SparseRow {
            live_end,
            end: if includes_excluded_columns { row.end } else { live_end },
            ..row
        };
        if let Some(column) = branch.column {
            let occurrences = parent.get_occurrences(column);
            allocator.clear(&mut self.rows, occurrences.len())?;
            self.rows.extend(occurrences.iter().map(|&Occurrence { row, entry }| {
                let mut row = parent.rows[row as usize];
                row.utility += parent.values[entry as usize];
                restrict_row(
                    row,
                    if branch.live_count == column { entry } else { find_live_end(&row) },
                )
            }));
        } else {
            allocator.clear(&mut self.rows, parent.rows.len())?;
            self.rows.extend(parent.rows.iter().map(|row| restrict_row(*row, find_live_end(row))));
        }
        self.entry_count = 0;
        for row in &self.rows {
            self.entry_count += row.range().len();
            // Without branches in this loop, the cache misses of many rows overlap.
            std::hint::black_box(parent.columns.get(row.start as usize).copied());
        }
        self.column_count = match includes_excluded_columns {
            true => parent.subtree_utilities.len(),
            false => branch.live_count,
        };
        Ok(())
    }

    /// Sums the selected rows, and fills `columns` with those that can reach the thresholds.
    /// Dropping a column lowers the bounds of the others, so this repeats while it drops many.
    pub fn prune_columns(
        &mut self,
        parent_entries: Entries<U>,
        options: BoundOptions<U>,
        columns: &mut Vec<ColumnTotals<U>>,
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult<BranchTotals<U>> {
        let mut compacted = std::mem::take(&mut self.compacted);
        self.is_compacted = false;
        self.work = 0;
        loop {
            let entries = if self.is_compacted { compacted.entries() } else { parent_entries };
            let totals = self.sum_columns(entries, options, columns, allocator, query_context)?;
            self.work += 16 * self.rows.len() + 2 * self.entry_count;
            if !totals.can_reach(options.thresholds) || !self.is_worth_compacting(columns) {
                self.compacted = compacted;
                return Ok(totals);
            }
            self.compact_rows(entries, columns, allocator, query_context)?;
            std::mem::swap(&mut compacted, &mut self.spare);
            self.is_compacted = true;
        }
    }

    fn is_worth_compacting(&self, columns: &[ColumnTotals<U>]) -> bool {
        if self.entry_count < MIN_COMPACTED_ENTRIES || columns.len() <= SMALL_REMAINDER_COUNT {
            return false;
        }
        let kept_weight: f64 = columns.iter().map(|column| column.count.to_count() as f64).sum();
        let weigh_row =
            |row: &SparseRow<U>| row.weight.to_count() as f64 * f64::from(row.end - row.start);
        kept_weight <= MAX_KEPT_FRACTION * self.rows.iter().map(weigh_row).sum::<f64>()
    }

    /// Copies the entries of `columns` to `spare`, and makes the selected rows ranges of it.
    fn compact_rows(
        &mut self,
        entries: Entries<U>,
        columns: &[ColumnTotals<U>],
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult {
        let is_kept = allocator.get_scratch(&mut self.is_kept, self.column_count)?;
        columns.iter().for_each(|column| is_kept[column.index as usize] = true);
        let kept_columns = allocator.get_scratch(&mut self.spare.columns, self.entry_count)?;
        let kept_values = allocator.get_scratch(&mut self.spare.values, self.entry_count)?;
        let mut copy_entries = |range: Range<usize>, mut len: usize| {
            for (&column, &value) in
                entries.columns[range.clone()].iter().zip(&entries.values[range])
            {
                kept_columns[len] = column;
                kept_values[len] = value;
                len += usize::from(is_kept[column as usize]);
            }
            len
        };

        let mut start = 0;
        for row in &mut self.rows {
            query_context.check_cancelled()?;
            let live_end = copy_entries(row.live_range(), start);
            let end = copy_entries(row.live_end as usize..row.end as usize, live_end);
            *row = SparseRow {
                start: start as u32,
                live_end: live_end as u32,
                end: end as u32,
                ..*row
            };
            start = end;
        }
        self.entry_count = start;
        columns.iter().for_each(|column| is_kept[column.index as usize] = false);
        Ok(())
    }

    fn sum_columns(
        &mut self,
        entries: Entries<U>,
        options: BoundOptions<U>,
        columns: &mut Vec<ColumnTotals<U>>,
        allocator: &mut BufferAllocator,
        query_context: &QueryContext,
    ) -> SearchResult<BranchTotals<U>> {
        allocator.clear(columns, self.column_count.min(self.entry_count))?;
        let column_sums = allocator.get_scratch(&mut self.column_sums, self.column_count)?;
        let mut totals = BranchTotals::EMPTY;
        for row in &self.rows {
            query_context.check_cancelled()?;
            let values = entries.values[row.live_range()].iter().copied();
            let bound = if let Some(max_length) = options.max_added_length {
                let buffer = &mut self.greatest_values;
                RowBound::from_greatest_values(row.utility, values.clone(), max_length, buffer)
            } else {
                let total = values.clone().fold(row.utility, |sum, value| sum + value.max(U::ZERO));
                RowBound { total, cutoff: U::ZERO }
            };
            totals.add_row(row.weight, row.utility, bound);

            let weight = row.weight;
            let mut add_entry = |column: u32, bound: U| {
                let sums = &mut column_sums[column as usize];
                sums.local_utility += bound.max(U::ZERO);
                sums.count += weight;
            };
            let row_columns = entries.columns[row.range()].iter().copied();
            if options.charges_items {
                row_columns
                    .zip(values)
                    .for_each(|(column, value)| add_entry(column, bound.with_item(value)));
            } else {
                row_columns.for_each(|column| add_entry(column, bound.total));
            }
        }

        let take_column = |index: u32| {
            let ColumnSums { local_utility, count } =
                std::mem::take(&mut column_sums[index as usize]);
            if options.thresholds.accept(local_utility, count) {
                columns.push(ColumnTotals { index, local_utility, count });
            }
        };
        // A scan of all columns for each branch would be quadratic in the number of items.
        if self.entry_count < self.column_count {
            let occurring_columns = self.rows.iter().flat_map(|row| &entries.columns[row.range()]);
            occurring_columns.copied().for_each(take_column);
        } else {
            (0..self.column_count as u32).for_each(take_column);
        }
        Ok(totals)
    }
}
