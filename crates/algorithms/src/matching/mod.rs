//! Applies known patterns to an input: matching, diverse top-k selection and recommendation.

mod diverse;
mod itemset_matcher;
mod occurrences;
mod rule_recommender;
#[cfg(test)]
mod tests;

pub use diverse::{Redundancy, SelectedPattern, select_diverse_patterns};
pub use itemset_matcher::{ItemsetMatcher, KnownItemsets};
pub use occurrences::{EpisodeOccurrence, OccurrenceMatcher, OccurrenceVisitor};
pub use rule_recommender::{AntecedentTrie, Recommendation, RuleRecommender};

use crate::constraint::PatternPart;
use crate::itemset::TidsetWord;
use crate::primitives::bits::iter_set_bits;
use crate::search::{SearchContext, SearchResult};

/// A callback that receives the tidset of each pattern in turn.
pub type TidsetVisitor<'a> = &'a mut dyn FnMut(&[TidsetWord]) -> SearchResult;

/// Finds known patterns in the transactions of one group. A pattern is identified by its row index,
/// and `part` selects the whole pattern or one side of a rule.
pub trait PatternMatcher: Sync {
    /// Calls `visit` with the tidset of each pattern in `rows`, in order. Its members are what
    /// `count` counts: events for episodes, and transactions otherwise.
    fn find_tidsets(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult;

    /// The weight of each tidset member, or `None` if all weights are 1.
    fn weights(&self) -> Option<&[u64]>;

    /// Calls `visit` with the set of transactions that contain each pattern in `rows`, in order.
    fn find_containing_transactions(
        &self,
        rows: &[u32],
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        self.find_tidsets(rows, PatternPart::Whole, search, visit)
    }

    /// The count of each pattern in `rows`.
    fn count_patterns(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
    ) -> SearchResult<Vec<u64>> {
        sum_tidset_weights(self, rows, part, search)
    }

    /// The improvement of each rule in `rows`, or NaN where it is undefined.
    fn compute_improvements(&self, rows: &[u32], _: &SearchContext) -> SearchResult<Vec<f64>> {
        Ok(vec![f64::NAN; rows.len()])
    }

    /// Returns this matcher if it locates each occurrence within a sequence.
    fn as_occurrence_matcher(&self) -> Option<&dyn OccurrenceMatcher> {
        None
    }
}

/// The matcher for a group without transactions.
pub struct EmptyMatcher;

impl PatternMatcher for EmptyMatcher {
    fn find_tidsets(
        &self,
        rows: &[u32],
        _: PatternPart,
        _: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        rows.iter().try_for_each(|_| visit(&[]))
    }

    fn weights(&self) -> Option<&[u64]> {
        None
    }
}

/// The total weight of the transactions that contain each pattern. This is its count for every
/// measure except minimum-image support.
pub(super) fn sum_tidset_weights(
    matcher: &(impl PatternMatcher + ?Sized),
    rows: &[u32],
    part: PatternPart,
    search: &SearchContext,
) -> SearchResult<Vec<u64>> {
    let mut counts = Vec::with_capacity(rows.len());
    matcher.find_tidsets(rows, part, search, &mut |tidset| {
        counts.push(sum_weights(tidset.iter().copied(), matcher.weights()));
        Ok(())
    })?;
    Ok(counts)
}

/// The total weight of the transactions in a tidset.
#[inline]
fn sum_weights(words: impl Iterator<Item = TidsetWord>, weights: Option<&[u64]>) -> u64 {
    match weights {
        None => words.map(|word| u64::from(word.bits.count_ones())).sum(),
        Some(weights) => words
            .map(|word| {
                iter_transactions(&[word]).map(|transaction| weights[transaction]).sum::<u64>()
            })
            .sum(),
    }
}

/// The transaction indices in a tidset, in ascending order.
#[inline]
pub fn iter_transactions(words: &[TidsetWord]) -> impl Iterator<Item = usize> {
    words.iter().flat_map(|word| {
        iter_set_bits(std::slice::from_ref(&word.bits))
            .map(|bit| 64 * word.word_index as usize + bit)
    })
}

/// Appends `transaction` to a tidset that has no greater member.
pub(super) fn push_transaction(words: &mut Vec<TidsetWord>, transaction: usize) {
    let word_index = (transaction / 64) as u32;
    let bits = 1 << (transaction % 64);
    match words.last_mut() {
        Some(last) if last.word_index == word_index => last.bits |= bits,
        _ => words.push(TidsetWord { word_index, bits }),
    }
}
