//! Sampling (Toivonen): mine a random sample, then verify the result on all baskets.
//!
//! The sample is mined with a lowered threshold. Its frequent itemsets are counted in all baskets,
//! together with their *negative border*: the infrequent itemsets whose subsets are all frequent.
//! If no itemset of the border is globally frequent, the result is complete. Otherwise the border
//! is extended and counted again. The sample affects only the running time, not the result.
//!
//! The border contains nearly all pairs of frequent items, so those are counted in an array first.

use fastrand::Rng;

use super::candidate_trie::{CandidateTrie, count_candidates};
use super::negative_border::NegativeBorder;
use super::{ClassicContext, RankedDatabase, apriori};
use crate::search::SearchResult;

/// The target number of sampled baskets that contain an itemset whose support equals the threshold.
const TARGET_SAMPLE_COUNT: f64 = if cfg!(test) { 3.0 } else { 400.0 };

/// The threshold is lowered by this many standard errors.
const STANDARD_ERROR_MARGIN: f64 = if cfg!(test) { 0.0 } else { 2.0 };

/// Random baskets, and the lowered threshold at which they are mined.
struct Sample {
    rows: Vec<u32>,
    min_count: u64,
}

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let Some(Sample { rows, min_count }) = draw_sample(database, context.min_count()) else {
        return apriori::mine_itemsets(database, context);
    };
    let all_rows = database.collect_rows(context)?;
    let mut candidates = CandidateTrie::new(context);
    let mut border =
        NegativeBorder::from_frequent_pairs(&all_rows, &mut candidates, database, context)?;

    // The frequent itemsets of the sample and their negative border are exactly the candidates that
    // Apriori counts in the sample.
    apriori::mine_rows(rows, min_count, database, context, &mut |context, items, count| {
        if items.len() > 2 {
            border.add_candidate(items, &mut candidates, context)?;
        }
        Ok(count >= min_count)
    })?;

    while !candidates.is_empty() {
        let mut counted = std::mem::replace(&mut candidates, CandidateTrie::new(context));
        let tries = std::slice::from_mut(&mut counted);
        count_candidates(tries, &all_rows, database, context, &mut |_| ())?;
        counted.visit_candidates(context, |context, items, count| {
            context.record_node(8)?;
            if apriori::emit_candidate(context, items, count)? {
                border.add_frequent(items, &mut candidates, context)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Returns `None` if a sample that is large enough for `min_count` would have all baskets.
fn draw_sample(database: &RankedDatabase, min_count: u64) -> Option<Sample> {
    let basket_count = database.lists.len() as f64;
    let support = min_count as f64 / database.as_baskets().total_weight() as f64;
    let sample_fraction = TARGET_SAMPLE_COUNT / (support * basket_count);
    if database.lists.is_empty() || sample_fraction >= 1.0 {
        return None;
    }
    let mut rng = Rng::with_seed(0);
    let rows: Vec<u32> =
        (0..database.lists.len() as u32).filter(|_| rng.f64() < sample_fraction).collect();

    let standard_error = (support * (1.0 - support) * (1.0 - sample_fraction)
        / (sample_fraction * basket_count))
        .sqrt();
    let lowered_support = support - STANDARD_ERROR_MARGIN * standard_error;
    let min_count = (lowered_support * database.sum_weights(&rows) as f64).round() as u64;
    Some(Sample { rows, min_count: min_count.max(1) })
}
