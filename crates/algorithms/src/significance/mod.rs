//! Statistically significant patterns: the closed patterns whose association with the target of a
//! contrast survives a correction for multiple testing.
//!
//! The textbook correction is Bonferroni's: multiply each p-value by the number of patterns. That
//! number is too large to enumerate, and would leave nothing significant. The following refinements
//! are added to it, one at a time:
//!
//! - A pattern with a low count cannot have a low p-value, whichever transactions are targets
//!   (`contrast_test`). It cannot be a false discovery, so it need not be counted. The p-value
//!   threshold therefore implies a minimum count, and the number of patterns with that count
//!   determines the threshold. `tarone` finds this fixed point in one search of an ordinary closed
//!   miner (`family`), whose minimum count it raises as patterns arrive.
//! - Similar patterns are almost the same test, so their number overstates the risk.
//!   `westfall_young` measures it instead, from the least p-value under random permutations of the
//!   labels (`permutation_matrix`). `bit_sliced_counter` counts 512 permutations at once.
//! - A search that starts at a minimum count of 1 can explode before the threshold rises, so it
//!   runs in `rounds` of falling minimum counts.
//! - Most patterns are accepted or rejected without computing a p-value (`p_value_filter`).
//!
//! [`AdjustmentMethod`] has the textbook corrections, for p-values that are already known.

mod adjustment_method;
mod bit_sliced_counter;
mod contrast_test;
mod count_histogram;
mod family;
mod p_value_filter;
mod permutation_matrix;
mod rounds;
mod tarone;
#[cfg(test)]
mod tests;
mod threshold;
mod transaction_classes;
mod westfall_young;
mod worker_states;

pub use adjustment_method::AdjustmentMethod;
pub use family::{ContrastWeights, ItemsetFamily, PatternFamily, SequenceFamily, SubgraphFamily};
pub use threshold::SignificanceThreshold;
pub use westfall_young::Permutations;

use self::p_value_filter::PValueFilter;
use self::rounds::FamilySearch;
use self::tarone::Candidates;
use self::worker_states::WorkerStates;
use crate::search::{
    PatternBatch, PatternEmitter, PatternSink, QueryContext, SearchContext, SearchResult,
};
use crate::statistics::Alternative;

/// The approximate work of testing and copying one pattern.
const WORK_PER_PATTERN: usize = 16;

/// A procedure that controls the family-wise error rate.
#[derive(Clone, Copy, Debug)]
pub enum CorrectionMethod {
    Tarone,
    WestfallYoung(Permutations),
}

/// The parameters of a search for significant patterns.
#[derive(Clone, Copy, Debug)]
pub struct SignificanceTask {
    /// The maximum family-wise error rate. It must be above 0 and below 1.
    pub alpha: f64,
    pub alternative: Alternative,
    pub method: CorrectionMethod,
    /// If set, only the closed patterns up to this length are tested.
    pub max_length: Option<u64>,
}

/// The significant patterns of one group, whose threshold is known.
pub struct SignificantPatterns<'a, F: PatternFamily> {
    pub threshold: SignificanceThreshold,
    family_search: FamilySearch<'a, F>,
    /// A superset of the significant patterns. If it is `None`, they are mined again.
    candidates: Option<Candidates<F::Batch>>,
}

impl<'a, F: PatternFamily> SignificantPatterns<'a, F> {
    /// Searches `family` for the threshold of `task`.
    ///
    /// # Errors
    ///
    /// Returns an error if the query is cancelled, the memory pool rejects a reservation, or the
    /// miner fails.
    pub fn find_threshold(
        family: &'a F,
        weights: ContrastWeights<'a>,
        task: SignificanceTask,
        query_context: &'a QueryContext,
    ) -> SearchResult<Self> {
        let family_search = FamilySearch::new(family, weights, task, query_context);
        let (threshold, candidates) = match task.method {
            CorrectionMethod::Tarone => tarone::find_threshold(&family_search)?,
            CorrectionMethod::WestfallYoung(permutations) => {
                (westfall_young::find_threshold(&family_search, permutations)?, None)
            }
        };
        Ok(Self { threshold, family_search, candidates })
    }

    /// Sends the patterns to `sink`, with packed counts, in batches of the size that `search` sets.
    pub fn emit_patterns(
        self,
        search: &SearchContext,
        sink: PatternSink<F::Batch>,
    ) -> SearchResult {
        let Self { threshold, family_search, candidates } = self;
        let FamilySearch { family, weights, test, query_context, .. } = family_search;
        if threshold.test_count == 0 {
            return Ok(());
        }

        let workers = WorkerStates::new(|| OutputWorker {
            filter: PValueFilter::new(test, query_context),
            emitter: PatternEmitter::new(search, sink),
        });
        let emit_significant_rows = |batch: &F::Batch| {
            workers.with_state(|OutputWorker { filter, emitter }| {
                for (row, &packed_count) in batch.counts().iter().enumerate() {
                    let pattern = weights.packing.unpack_counts(packed_count);
                    if filter.accepts(pattern, |log_p_value| threshold.accepts(log_p_value)) {
                        F::append_row(batch, row, &mut emitter.patterns);
                        emitter.flush_if_full()?;
                    }
                }
                filter.reserve_memory()?;
                emitter.record_work(batch.counts().len() * WORK_PER_PATTERN)
            })
        };
        match candidates {
            Some(mut candidates) => query_context
                .for_each_parallel(&mut candidates.batches, |_, batch| {
                    emit_significant_rows(&std::mem::take(batch))
                })?,
            None => {
                let search = family_search.create_context(weights.packing, threshold.min_count);
                family.mine_patterns(weights, &search, &|batch| emit_significant_rows(&batch))?;
            }
        }
        workers.into_states().try_for_each(|worker| worker.emitter.finish())
    }
}

/// The state of a thread that emits significant patterns.
struct OutputWorker<'a, P> {
    filter: PValueFilter,
    emitter: PatternEmitter<'a, P>,
}
