//! Mutually exclusive items, such as a product and its category, or two overlapping ranges of one
//! column. No itemset contains two conflicting items.

use std::cmp::Reverse;
use std::ops::Range;

use crate::Item;

/// Nested-set interval of each item, indexed by item code. Two items conflict, and cannot occur in
/// one itemset, if their intervals overlap. A category's interval contains those of its
/// descendants.
#[derive(Debug)]
pub struct ItemConflicts {
    pub intervals: Vec<Range<u32>>,
}

/// Describes which candidates, other than the item itself, conflict with an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConflictClass {
    /// The item conflicts with no candidate.
    None,
    /// The item conflicts only with its ancestors. The field is the index of the nearest ancestor.
    /// Items with equal indices conflict with the same candidates, and not with each other.
    Ancestors(u32),
    /// Any other set of candidates, such as one that includes a descendant.
    Other,
}

impl ItemConflicts {
    /// Classifies the conflicts of each of the distinct `items` with the candidates, which are the
    /// items from index `first_candidate` on. Takes one sort and two sweeps over the intervals.
    pub fn classify_conflicts(
        &self,
        items: impl Iterator<Item = Item>,
        first_candidate: usize,
    ) -> Vec<ConflictClass> {
        /// A candidate whose interval has started.
        struct OpenInterval {
            index: u32,
            end: u32,
            /// The minimum of `end` over this and all earlier open intervals.
            min_end: u32,
        }

        let is_candidate = |index: u32| index as usize >= first_candidate;
        let mut intervals: Vec<_> =
            items.map(|item| self.intervals[item as usize].clone()).zip(0u32..).collect();
        intervals.sort_unstable_by_key(|(interval, _)| (interval.start, Reverse(interval.end)));

        // Forward sweep: find the conflicts with candidates that start earlier.
        let mut classes = vec![ConflictClass::None; intervals.len()];
        let mut stack: Vec<OpenInterval> = Vec::new();
        for &(Range { start, end }, index) in &intervals {
            while stack.pop_if(|open| open.end <= start).is_some() {}
            classes[index as usize] = match stack.last() {
                None => ConflictClass::None,
                Some(open) if end <= open.min_end => ConflictClass::Ancestors(open.index),
                Some(_) => ConflictClass::Other,
            };
            if is_candidate(index) {
                let min_end = stack.last().map_or(end, |open| open.min_end.min(end));
                stack.push(OpenInterval { index, end, min_end });
            }
        }

        // Backward sweep: find the conflicts with candidates that start later.
        let mut next_candidate_start = u32::MAX;
        for &(Range { start, end }, index) in intervals.iter().rev() {
            if next_candidate_start < end {
                classes[index as usize] = ConflictClass::Other;
            }
            if is_candidate(index) {
                next_candidate_start = start;
            }
        }
        classes
    }

    /// Whether the intervals of `left` and `right` overlap.
    #[inline(always)]
    pub fn has_conflict(&self, left: Item, right: Item) -> bool {
        let left = &self.intervals[left as usize];
        let right = &self.intervals[right as usize];
        (left.start < right.end) & (right.start < left.end)
    }

    /// Whether any two of the distinct `items` conflict.
    pub fn has_conflicting_pair(&self, mut items: impl Iterator<Item = Item> + Clone) -> bool {
        while let Some(item) = items.next() {
            if items.clone().any(|other| self.has_conflict(item, other)) {
                return true;
            }
        }
        false
    }
}
