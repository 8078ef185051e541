//! A borrowed view of a group's baskets: the input of the itemset algorithms.

use std::ops::Range;

use super::{ItemConflicts, Renumbering};
use crate::Item;
use crate::primitives::FlatLists;

/// The baskets of one group. The items of each basket are distinct and in any order.
#[derive(Clone, Copy, Debug)]
pub struct Baskets<'a> {
    values: &'a [Item],
    offsets: &'a [u32],
    weights: Option<&'a [u64]>,
    /// Exclusive upper bound on the item codes. A group may use only a few of the codes.
    pub code_count: usize,
    /// If set, a search omits the itemsets that contain two conflicting items. Among the classic
    /// algorithms, only those for frequent itemsets support this.
    pub item_conflicts: Option<&'a ItemConflicts>,
}

impl<'a> Baskets<'a> {
    /// Borrows `lists` as baskets without item conflicts. Without `weights`, every weight is 1.
    #[inline]
    pub fn new(lists: &'a FlatLists, weights: Option<&'a [u64]>, code_count: usize) -> Self {
        Self {
            values: &lists.values,
            offsets: &lists.offsets,
            weights,
            code_count,
            item_conflicts: None,
        }
    }

    /// Replaces the weights if `weights` is `Some`, and keeps the current ones otherwise.
    #[inline]
    pub fn with_weights(self, weights: Option<&'a [u64]>) -> Self {
        Self { weights: weights.or(self.weights), ..self }
    }

    /// The baskets at the indices `rows`.
    #[inline]
    pub fn slice_rows(self, rows: Range<usize>) -> Self {
        let offsets = &self.offsets[rows.start..=rows.end];
        Self { offsets, weights: self.weights.map(|weights| &weights[rows]), ..self }
    }

    /// Splits the baskets into chunks of about `CHUNK_VALUE_COUNT` item occurrences, so that the
    /// caller can check for cancellation between chunks.
    pub fn iter_chunks(self) -> impl Iterator<Item = Self> {
        const CHUNK_VALUE_COUNT: usize = 1 << 16;
        let rows_per_chunk = match self.values().len() {
            0..=CHUNK_VALUE_COUNT => CHUNK_VALUE_COUNT,
            value_count => {
                (self.len() * CHUNK_VALUE_COUNT / value_count).clamp(1, CHUNK_VALUE_COUNT)
            }
        };
        (0..self.len()).step_by(rows_per_chunk).map(move |first_row| {
            self.slice_rows(first_row..self.len().min(first_row + rows_per_chunk))
        })
    }

    /// Copies the items of the baskets.
    pub fn to_lists(self) -> FlatLists {
        let offsets = self.offsets.iter().map(|end| end - self.offsets[0]).collect();
        FlatLists { values: self.values().to_vec(), offsets }
    }

    /// Whether no itemset may contain both `left` and `right`.
    #[inline(always)]
    pub fn has_conflict(self, left: Item, right: Item) -> bool {
        self.item_conflicts.is_some_and(|item_conflicts| item_conflicts.has_conflict(left, right))
    }

    /// The number of baskets.
    #[inline]
    pub fn len(self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The concatenated items of all baskets.
    #[inline]
    pub fn values(self) -> &'a [Item] {
        &self.values[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }

    /// The weight of each basket, or `None` if every weight is 1.
    #[inline]
    pub fn weights(self) -> Option<&'a [u64]> {
        self.weights
    }

    /// The sum of the weights of all baskets.
    pub fn total_weight(self) -> u64 {
        self.weights.map_or(self.len() as u64, |weights| weights.iter().sum())
    }

    /// For each item code, the total weight of the baskets that contain the item.
    pub fn count_items(self) -> Vec<u64> {
        let mut counts = vec![0; self.code_count];
        self.add_item_counts(&mut counts);
        counts
    }

    /// Adds the weight of each basket to `counts[item]` for each of its items.
    #[inline(always)]
    pub fn add_item_counts(self, counts: &mut [u64]) {
        if self.weights.is_none() {
            return self.values().iter().for_each(|&item| counts[item as usize] += 1);
        }
        for (items, weight) in self.iter() {
            // Saturate, because only the weights of a single group are guaranteed to sum without
            // overflow.
            let add_weight =
                |&item: &Item| counts[item as usize] = counts[item as usize].saturating_add(weight);
            items.iter().for_each(add_weight);
        }
    }

    /// The items and the weight of the basket at index `row`.
    #[inline(always)]
    pub fn get(self, row: usize) -> (&'a [Item], u64) {
        let items = &self.values[self.offsets[row] as usize..self.offsets[row + 1] as usize];
        (items, self.weights.map_or(1, |weights| weights[row]))
    }

    /// Iterates over the items and the weight of each basket.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a [Item], u64)> + Clone {
        (0..self.len()).map(move |row| self.get(row))
    }

    /// Calls `callback` with equivalent baskets and a function that maps their items back to the
    /// original codes. A group that is small relative to `code_count` is renumbered first, so that
    /// tables indexed by item stay small.
    pub fn with_dense_codes<R>(
        self,
        callback: impl FnOnce(Baskets, &dyn Fn(u32) -> Item) -> R,
    ) -> R {
        match Renumbering::new(self) {
            None => callback(self, &|item| item),
            Some(renumbering) => callback(renumbering.to_baskets(self), &|item| {
                renumbering.original_codes[item as usize]
            }),
        }
    }
}
