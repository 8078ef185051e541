//! A conditional database as lists of entries, with the occurrences of each column.

use std::ops::Range;

use super::integer::UtilityInteger;
use super::node::ColumnLayout;

mod builder;
mod selection;

pub use builder::SparseProjector;

/// The number of candidates in a remainder: few enough that most rows merge, or as many as a mask
/// holds if the rows contain `LARGE_REMAINDER_MIN_LENGTH` of them on average.
const SMALL_REMAINDER_COUNT: usize = 16;
const LARGE_REMAINDER_COUNT: usize = 46;
const LARGE_REMAINDER_MIN_LENGTH: usize = 8;

/// The column and the value of each entry of some rows.
#[derive(Clone, Copy)]
pub struct Entries<'a, U> {
    pub columns: &'a [u32],
    pub values: &'a [U],
}

/// A range of [`Entries`]. Those from `live_end` on belong to excluded columns.
#[derive(Clone, Copy, Default)]
struct SparseRow<U> {
    start: u32,
    live_end: u32,
    end: u32,
    weight: U,
    /// The utility of the prefix.
    utility: U,
}

impl<U> SparseRow<U> {
    #[inline(always)]
    fn live_range(&self) -> Range<usize> {
        self.start as usize..self.live_end as usize
    }

    #[inline(always)]
    fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Default)]
struct Occurrence {
    row: u32,
    entry: u32,
}

/// The value of a column in one row.
pub struct ColumnEntry<U> {
    pub row: usize,
    pub value: U,
}

/// The entries of each row are ordered by column, so the live entries of a branch are those before
/// the entry of its column. The buffers may be longer than their contents.
#[derive(Default)]
pub struct SparseDatabase<U> {
    rows: Vec<SparseRow<U>>,
    columns: Vec<u32>,
    values: Vec<U>,
    occurrences: Vec<Occurrence>,
    /// The start of each column in `occurrences`, followed by the end of the last.
    occurrence_offsets: Vec<u32>,
    /// For each column, the sum of the positive row bounds of its branch: EFIM's subtree utility.
    pub subtree_utilities: Vec<U>,
}

impl<U: UtilityInteger> SparseDatabase<U> {
    pub fn entries(&self) -> Entries<'_, U> {
        Entries { columns: &self.columns, values: &self.values }
    }

    pub fn entry_count(&self) -> usize {
        self.occurrence_offsets.last().map_or(0, |&end| end as usize)
    }

    /// Returns the number of candidates that are not branched on.
    pub fn choose_remainder_count(&self, layout: ColumnLayout, min_utility: U) -> usize {
        let candidates = layout.first_candidate..layout.live_count;
        let offsets = &self.occurrence_offsets[candidates.clone()];
        let is_dense = |&end: &u32| {
            (end - offsets[0]) as usize >= LARGE_REMAINDER_MIN_LENGTH * self.rows.len()
        };
        let max_count = if offsets.get(LARGE_REMAINDER_COUNT).is_some_and(is_dense) {
            LARGE_REMAINDER_COUNT
        } else if offsets.len() > SMALL_REMAINDER_COUNT {
            SMALL_REMAINDER_COUNT
        } else {
            0
        };
        // A pruned branch costs nothing, whereas it would enlarge the remainder.
        let subtree_utilities = &self.subtree_utilities[candidates][..max_count];
        subtree_utilities
            .iter()
            .rposition(|&utility| utility >= min_utility)
            .map_or(0, |index| index + 1)
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn get_weight(&self, row: usize) -> U {
        self.rows[row].weight
    }

    #[inline]
    pub fn get_prefix_utility(&self, row: usize) -> U {
        self.rows[row].utility
    }

    #[inline]
    pub fn iter_column(&self, column: usize) -> impl Iterator<Item = ColumnEntry<U>> {
        self.get_occurrences(column).iter().map(|occurrence| ColumnEntry {
            row: occurrence.row as usize,
            value: self.values[occurrence.entry as usize],
        })
    }

    #[inline]
    fn get_occurrences(&self, column: usize) -> &[Occurrence] {
        let offsets = &self.occurrence_offsets;
        &self.occurrences[offsets[column] as usize..offsets[column + 1] as usize]
    }
}
