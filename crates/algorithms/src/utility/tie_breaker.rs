//! Applies the tie-breaking keys of a top-k to optional items of utility zero. All their subsets
//! are tied, so no threshold on the utility prunes them.

use crate::search::{Objective, ObjectiveValue, SearchContext, TieBreaker, TopKHeap};

/// A top-k by utility that has tie-breaking keys.
#[derive(Clone, Copy)]
pub struct TieBreakerBound<'a> {
    heap: &'a TopKHeap,
    /// It determines the best itemset, so later keys need no bound.
    first_key: TieBreaker,
}

impl<'a> TieBreakerBound<'a> {
    pub fn new(search: &SearchContext<'a>) -> Option<Self> {
        let heap = search.top_k.filter(|heap| heap.spec.objective == Objective::Utility)?;
        Some(Self { heap, first_key: *heap.spec.tie_breakers.first()? })
    }

    /// Whether the itemsets with an item tend to sort before those without it.
    pub fn prefers_inclusion(self) -> bool {
        matches!(
            self.first_key,
            TieBreaker::Length { descending: true } | TieBreaker::Items { descending: false }
        )
    }

    /// Whether an itemset of `utility` that consists of the `required` output values and some of
    /// the `optional` ones can enter the top k.
    pub fn can_qualify(
        self,
        utility: ObjectiveValue,
        required: Vec<u32>,
        optional: &[u32],
    ) -> bool {
        let mut best_items = required;
        let max_required = best_items.iter().copied().max();
        let optional = optional.iter().copied();
        match self.first_key {
            TieBreaker::Length { descending: false } => {}
            TieBreaker::Length { descending: true } => best_items.extend(optional),
            TieBreaker::Items { descending: false } => {
                best_items.extend(optional.filter(|&value| Some(value) < max_required));
            }
            TieBreaker::Items { descending: true } => {
                best_items.extend(optional.max().filter(|&value| Some(value) > max_required));
            }
        }
        best_items.sort_unstable();
        let get_items = |_| best_items.iter().copied();
        self.heap.can_qualify(&self.heap.spec.compute_sort_key(
            utility,
            |_| best_items.len(),
            get_items,
        ))
    }
}
