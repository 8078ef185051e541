//! Multi-level mining over an item taxonomy. Baskets are extended with the ancestors of their
//! items, and searches exclude itemsets that contain both an item and its ancestor (see
//! `ItemConflicts`).

mod ancestor_predictor;
mod item_thresholds;

use std::cmp::Reverse;
use std::ops::Range;

pub use ancestor_predictor::{AncestorPredictor, RuleExpectation};
pub use item_thresholds::ItemThresholds;

use crate::Item;

/// A forest over all items.
#[derive(Debug)]
pub struct Taxonomy {
    /// The parent of each item, or `None` for a root.
    pub parents: Vec<Option<Item>>,
    /// The level of each item. A parent has a higher level than its children.
    pub levels: Vec<u32>,
}

impl Taxonomy {
    /// Returns the nested-set interval of each item. An item's interval contains the intervals of
    /// its descendants, and is disjoint from the intervals of unrelated items.
    pub fn compute_nested_sets(&self) -> Vec<Range<u32>> {
        let mut top_down_items: Vec<usize> = (0..self.parents.len()).collect();
        top_down_items.sort_by_key(|&item| Reverse(self.levels[item]));

        let mut subtree_sizes = vec![1; top_down_items.len()];
        for &item in top_down_items.iter().rev() {
            if let Some(parent) = self.parents[item] {
                subtree_sizes[parent as usize] += subtree_sizes[item];
            }
        }

        // The start of the interval for the next child of each item, and for the next root.
        let mut next_child_starts = vec![0; subtree_sizes.len()];
        let mut next_root_start = 0;
        let mut intervals = vec![0..0; subtree_sizes.len()];
        for item in top_down_items {
            let next_start = self.parents[item]
                .map_or(&mut next_root_start, |parent| &mut next_child_starts[parent as usize]);
            intervals[item] = *next_start..*next_start + subtree_sizes[item];
            *next_start = intervals[item].end;
            next_child_starts[item] = intervals[item].start;
        }
        intervals
    }
}
