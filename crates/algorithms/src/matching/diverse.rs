//! Redundancy-aware top-k selection. Each step greedily selects the pattern with the highest
//! *gain*: its score, reduced by its [`Redundancy`] with the selected patterns.
//!
//! Gains never increase as patterns are selected, so a stale gain is an upper bound. A gain is
//! recomputed only when its pattern reaches the top of the heap (lazy greedy evaluation), so most
//! gains are never recomputed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{PatternMatcher, sum_weights};
use crate::constraint::PatternPart;
use crate::itemset::TidsetWord;
use crate::search::{SearchContext, SearchResult};

/// How the selected patterns reduce the gain of a candidate. A negative score is never reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redundancy {
    /// The gain is the score minus the maximum, over the selected patterns, of the Jaccard
    /// similarity times the lower of the two scores.
    Jaccard,
    /// Each selected pattern multiplies the gain by 1 minus the chance-corrected overlap
    /// coefficient. Unlike the Jaccard similarity, that is 1 for nested tidsets of any sizes, and
    /// the product also penalizes a family of patterns that overlap only partly.
    Overlap,
}

/// A pattern that [`select_diverse_patterns`] has selected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelectedPattern {
    pub row: u32,
    /// The gain of the pattern at the time of its selection.
    pub gain: f64,
    /// The total weight of the transactions that contain this pattern or an earlier selected one.
    pub covered_weight: u64,
}

/// A heap entry, ordered by gain and then by earliest position in `rows`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GainCandidate {
    gain: OrderedGain,
    position: Reverse<usize>,
    /// The number of selected patterns that the gain accounts for.
    compared_count: usize,
}

/// An `f64`, encoded as an integer that has the order of [`f64::total_cmp`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OrderedGain(i64);

impl OrderedGain {
    fn new(gain: f64) -> Self {
        Self(Self::invert_if_negative(gain.to_bits().cast_signed()))
    }

    fn to_f64(self) -> f64 {
        f64::from_bits(Self::invert_if_negative(self.0).cast_unsigned())
    }

    fn invert_if_negative(bits: i64) -> i64 {
        if bits < 0 { bits ^ i64::MAX } else { bits }
    }
}

/// The data of a selected pattern that is needed to compute its redundancy with later ones.
struct SelectedTidset {
    score: f64,
    count: u64,
    bitmap: Vec<u64>,
}

/// Selects up to `k` of `rows` in a group of `transaction_count` transactions. Ties in gain are
/// broken by position in `rows`. `scores` is indexed by row, and must be finite and not `-0.0`.
pub fn select_diverse_patterns(
    matcher: &dyn PatternMatcher,
    transaction_count: usize,
    rows: &[u32],
    scores: &[f64],
    k: usize,
    redundancy: Redundancy,
    search: &SearchContext,
) -> SearchResult<Vec<SelectedPattern>> {
    let word_count = transaction_count.div_ceil(64);
    let mut reservation = search
        .query_context
        .try_reserve(rows.len() * size_of::<GainCandidate>() + 8 * word_count)?;
    let create_candidate = |(position, &row): (usize, &u32)| GainCandidate {
        gain: OrderedGain::new(scores[row as usize]),
        position: Reverse(position),
        compared_count: 0,
    };
    let mut heap: BinaryHeap<_> = rows.iter().enumerate().map(create_candidate).collect();
    let mut selected_patterns = Vec::new();
    let mut selected_tidsets = Vec::<SelectedTidset>::new();
    let mut covered_bitmap = vec![0; word_count];

    while selected_patterns.len() < k
        && let Some(mut candidate) = heap.pop()
    {
        let row = rows[candidate.position.0];
        let score = scores[row as usize];
        let mut gain = candidate.gain.to_f64();
        matcher.find_tidsets(&[row], PatternPart::Whole, search, &mut |tidset| {
            let count_shared = |bitmap: &[u64]| {
                let intersect_word = |&TidsetWord { word_index, bits }: &TidsetWord| TidsetWord {
                    word_index,
                    bits: bits & bitmap[word_index as usize],
                };
                sum_weights(tidset.iter().map(intersect_word), matcher.weights())
            };

            // Update the gain for the patterns that were selected since it was last computed.
            let count = sum_weights(tidset.iter().copied(), matcher.weights());
            for other in &selected_tidsets[candidate.compared_count..] {
                search.check_cancelled()?;
                if gain <= 0.0 {
                    break;
                }
                let shared_count = count_shared(&other.bitmap);
                gain = match redundancy {
                    Redundancy::Jaccard => {
                        let union_count = (count - shared_count + other.count).max(1);
                        let jaccard = shared_count as f64 / union_count as f64;
                        gain.min(score - jaccard * score.min(other.score))
                    }
                    Redundancy::Overlap => {
                        let counts = [count, other.count];
                        gain * compute_novelty(counts, shared_count, search.total_weight)
                    }
                };
            }
            candidate.gain = OrderedGain::new(gain);
            candidate.compared_count = selected_tidsets.len();
            if heap.peek().is_some_and(|runner_up| *runner_up > candidate) {
                return Ok(());
            }

            reservation
                .try_grow(8 * word_count + size_of::<(SelectedTidset, SelectedPattern)>())?;
            let previous_weight =
                selected_patterns.last().map_or(0, |last: &SelectedPattern| last.covered_weight);
            let covered_weight = previous_weight + count - count_shared(&covered_bitmap);
            let mut bitmap = vec![0; word_count];
            for word in tidset {
                bitmap[word.word_index as usize] = word.bits;
                covered_bitmap[word.word_index as usize] |= word.bits;
            }
            selected_patterns.push(SelectedPattern { row, gain, covered_weight });
            selected_tidsets.push(SelectedTidset { score, count, bitmap });
            Ok(())
        })?;

        // If the candidate was selected, `selected_tidsets` has grown.
        if candidate.compared_count == selected_tidsets.len() {
            heap.push(candidate);
        }
    }
    Ok(selected_patterns)
}

/// Returns 1 minus the chance-corrected overlap coefficient of two tidsets: the weight of the
/// smaller one outside the larger one, divided by its expected value under independence, and
/// limited to 1.
fn compute_novelty(counts: [u64; 2], shared_count: u64, total_weight: u64) -> f64 {
    let smaller_count = counts[0].min(counts[1]);
    let larger_count = counts[0].max(counts[1]);
    let actual = u128::from(smaller_count - shared_count) * u128::from(total_weight);
    let expected = u128::from(smaller_count) * u128::from(total_weight - larger_count);
    match expected {
        0 if smaller_count == total_weight => 0.0,
        // An empty or a full tidset is independent of every other one.
        0 => 1.0,
        _ => (actual as f64 / expected as f64).min(1.0),
    }
}
