//! Bounds the tie-breaking keys of a top-k over all itemsets of a subtree.

use std::ops::RangeInclusive;

use super::node::EclatNode;
use crate::Item;
use crate::constraint::{PatternMetric, PatternPart};
use crate::itemset::ItemOutputMap;
use crate::search::{CountTopK, SearchContext, TieBreaker};

/// Tests whether the best possible sort key of a subtree can enter the top k.
pub struct TieBreakerBound<'a> {
    top_k: CountTopK<'a>,
    /// The top-k compares output values, not item codes.
    output_map: ItemOutputMap<'a>,
    /// The minimum length that the constraint allows.
    min_length: usize,
}

impl<'a> TieBreakerBound<'a> {
    /// Returns `None` unless `search` has a top-k with tie-breaking keys.
    pub fn new(search: &SearchContext<'a>, output_map: ItemOutputMap<'a>) -> Option<Self> {
        let top_k =
            search.get_count_top_k().filter(|top_k| !top_k.heap.spec.tie_breakers.is_empty())?;
        let min_length =
            search.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole)).low
                as usize;
        Some(Self { top_k, output_map, min_length })
    }

    /// Fills `node.sorted_output_values`, which [`Self::can_qualify`] reads.
    pub fn sort_output_values(&self, node: &mut EclatNode) {
        let output_values = node.extensions[node.first_candidate..]
            .iter()
            .map(|extension| self.output_map.get_output_value(extension.item));
        node.sorted_output_values.clear();
        node.sorted_output_values.extend(output_values);
        node.sorted_output_values.sort_unstable();
    }

    /// Reverses the order of candidates with equal counts if the top-k sorts items descending.
    /// Branches are searched from last to first, and the smallest item is normally last, so every
    /// branch would otherwise improve on the k-th row and none could be pruned.
    pub fn order_candidates(&self, node: &mut EclatNode) {
        if self.top_k.heap.spec.tie_breakers.contains(&TieBreaker::Items { descending: true }) {
            node.extensions[node.first_candidate..]
                .sort_unstable_by_key(|extension| (extension.count, extension.item));
        }
    }

    /// Whether the top k can include an itemset of at most `count` that consists of `prefix` and a
    /// number in `added_lengths` of the candidates of `node`. The time taken depends on k and on
    /// the length of `prefix`, but not on the number of candidates.
    #[inline(never)]
    pub fn can_qualify(
        &self,
        prefix: impl DoubleEndedIterator<Item = Item> + Clone,
        node: &EclatNode,
        added_lengths: RangeInclusive<usize>,
        count: u64,
        min_count: u64,
    ) -> bool {
        if self.top_k.is_count_greater(count, min_count) {
            return true;
        }

        let spec = &self.top_k.heap.spec;
        let prefix_length = prefix.clone().count();
        let min_added = self.min_length.saturating_sub(prefix_length).max(*added_lengths.start());
        let prefix = prefix.map(|item| self.output_map.get_output_value(item));
        let max_value = prefix.clone().max();
        // The item of a branch is both the last in `prefix` and a candidate of `node`.
        let branch_value = prefix.clone().next_back();
        let candidates =
            node.sorted_output_values.iter().copied().filter(|&value| Some(value) != branch_value);

        let compute_best_items = |descending: bool| {
            let mut items: Vec<u32> = prefix.clone().collect();
            let mut candidates = candidates.clone();
            let mut max_length = usize::MAX;
            if descending {
                items.extend(candidates.next_back().filter(|&value| Some(value) > max_value));
            } else if spec.tie_breakers[0] == (TieBreaker::Length { descending: false }) {
                // The items break ties only among the itemsets of the best length.
                items.extend(candidates.take(min_added));
            } else {
                // A truncated list never sorts after the full list, so it is still a lower bound.
                max_length = spec.k.saturating_add(prefix_length).saturating_add(min_added);
                items.extend(
                    candidates.take(max_length).take_while(|&value| Some(value) < max_value),
                );
            }
            items.sort_unstable();
            items.truncate(max_length);
            items
        };
        let compute_best_length = |descending: bool| {
            prefix_length.saturating_add(if descending { *added_lengths.end() } else { min_added })
        };
        let best_value = self.top_k.compute_optimistic_bound(count);
        self.top_k.heap.can_qualify(&spec.compute_sort_key(
            best_value,
            compute_best_length,
            compute_best_items,
        ))
    }
}
