//! The permutation procedure of Westfall and Young (single-step minP).
//!
//! Each permutation of the labels has a minimum p-value over the family. A pattern is significant
//! if at most a fraction alpha of these minima are as low as its p-value, so the threshold is a low
//! quantile of the minima. As in Westfall-Young light (Llinares-López et al. 2015), the family is
//! mined only once, and each pattern is counted under all permutations. The quantile falls as
//! patterns arrive, and a pattern whose count allows no p-value below it cannot change it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Simd, dispatch};

use super::PatternFamily;
use super::bit_sliced_counter::{BitSlicedCounter, PermutationBits};
use super::contrast_test::ContrastTest;
use super::p_value_filter::PValueFilter;
use super::permutation_matrix::PermutationMatrix;
use super::rounds::FamilySearch;
use super::threshold::{Adjustment, SignificanceThreshold, convert_rank_to_p_value};
use super::transaction_classes::TransactionClasses;
use super::worker_states::WorkerStates;
use crate::primitives::bits::iter_set_bits;
use crate::search::{CountPacking, MemoryReservation, PatternStatistics, SearchResult};

/// The random permutations of the labels.
#[derive(Clone, Copy, Debug)]
pub struct Permutations {
    pub count: usize,
    pub seed: u64,
}

impl Permutations {
    /// Returns the greatest rank among the minimum p-values that is significant at `alpha`. If it
    /// is 0, the permutations are too few for anything to be significant.
    pub fn find_max_significant_rank(self, alpha: f64) -> usize {
        let upper_bound = (alpha * (self.count + 1) as f64) as usize + 1;
        let is_significant = |&rank: &usize| convert_rank_to_p_value(rank, self.count) <= alpha;
        (1..=upper_bound.min(self.count)).rfind(is_significant).unwrap_or(0)
    }
}

pub(super) fn find_threshold<F: PatternFamily>(
    family_search: &FamilySearch<F>,
    permutations: Permutations,
) -> SearchResult<SignificanceThreshold> {
    let FamilySearch { family, weights, test, alpha, query_context, .. } = *family_search;
    let threshold = family_search.create_threshold(CountPacking::IDENTITY);
    let max_rank = permutations.find_max_significant_rank(alpha);
    if max_rank == 0 || test.find_min_count(|_, log_p_value| log_p_value < 0.0).is_none() {
        return Ok(family_search.finish_threshold(&threshold, Adjustment::Bonferroni));
    }

    let classes = TransactionClasses::new(family, weights, query_context)?;
    let matrix =
        PermutationMatrix::new(&classes.weights, test.totals, permutations, query_context)?;
    let minima_size = permutations.count * size_of::<f64>();
    let _reservation = query_context.try_reserve(minima_size)?;
    let minima = PermutationMinima::new(permutations.count);
    let workers = WorkerStates::new(|| PermutationWorker {
        test,
        matrix: &matrix,
        minima: &minima,
        filter: PValueFilter::new(test, query_context),
        counters: Vec::new(),
        tidset: Vec::new(),
        log_threshold: 0.0,
        has_lowered_minimum: false,
        reservation: query_context.new_reservation(),
    });
    // Each worker selects the quantile in a copy of the minima.
    let worker_size = minima_size
        + matrix.block_count() * size_of::<BitSlicedCounter>()
        + weights.packed_weights.len() * size_of::<u32>();
    let log_threshold = AtomicLogMinimum::default();
    let update_threshold = || {
        log_threshold.lower_to(minima.select_lowest(max_rank)[max_rank - 1]);
        let log_threshold = log_threshold.get_value();
        threshold.raise_min_count(test.find_min_count(|_, minimum| minimum < log_threshold));
    };

    let simd_level = query_context.simd_level;
    family_search.search_in_rounds(&threshold, |search, round_counts| {
        family.mine_tidsets(&classes, search, &|counts, append_tidset| {
            let recorded_counts = threshold.record_patterns(counts, &round_counts)?;
            workers.with_state(|worker| {
                worker.reservation.try_grow_to(worker_size)?;
                worker.log_threshold = log_threshold.get_value();
                for (row, &count) in counts.iter().enumerate() {
                    if recorded_counts.contains(&count) {
                        search.check_cancelled()?;
                        worker.tidset.clear();
                        append_tidset(row, &mut worker.tidset);
                        dispatch!(simd_level, simd => worker.test_pattern(simd, count));
                    }
                }
                if std::mem::take(&mut worker.has_lowered_minimum) {
                    update_threshold();
                }
                worker.filter.reserve_memory()
            })
        })?;
        // Concurrent updates may each have missed a minimum of the other.
        update_threshold();
        Ok(())
    })?;

    let mut lowest_minima = minima.select_lowest(max_rank);
    lowest_minima.sort_unstable_by(f64::total_cmp);
    lowest_minima.shrink_to_fit();
    let adjustment = Adjustment::Rank { permutation_count: permutations.count, lowest_minima };
    Ok(family_search.finish_threshold(&threshold, adjustment))
}

/// A log p-value that starts at 0 and can only fall. It is stored as the bits of its magnitude,
/// which have the same order as the magnitude.
#[derive(Default)]
struct AtomicLogMinimum(AtomicU64);

impl AtomicLogMinimum {
    fn get_value(&self) -> f64 {
        -f64::from_bits(self.0.load(Relaxed))
    }

    /// Returns whether `log_p_value` is a new minimum.
    fn lower_to(&self, log_p_value: f64) -> bool {
        let bits = log_p_value.abs().to_bits();
        self.0.load(Relaxed) < bits && self.0.fetch_max(bits, Relaxed) < bits
    }
}

/// The minimum log p-value of each permutation. Only those below the threshold are exact.
struct PermutationMinima(Vec<AtomicLogMinimum>);

impl PermutationMinima {
    fn new(permutation_count: usize) -> Self {
        Self((0..permutation_count).map(|_| AtomicLogMinimum::default()).collect())
    }

    /// Returns the `count` lowest minima, of which the last is the highest.
    fn select_lowest(&self, count: usize) -> Vec<f64> {
        let mut minima: Vec<_> = self.0.iter().map(AtomicLogMinimum::get_value).collect();
        minima.select_nth_unstable_by(count - 1, f64::total_cmp);
        minima.truncate(count);
        minima
    }
}

/// The state of a thread that tests patterns under all permutations.
struct PermutationWorker<'a> {
    test: ContrastTest,
    matrix: &'a PermutationMatrix,
    minima: &'a PermutationMinima,
    filter: PValueFilter,
    /// The target counts of the current pattern, for each block of permutations.
    counters: Vec<BitSlicedCounter>,
    /// The transaction classes that contain the current pattern.
    tidset: Vec<u32>,
    log_threshold: f64,
    has_lowered_minimum: bool,
    reservation: MemoryReservation,
}

impl PermutationWorker<'_> {
    /// Lowers the minimum of each permutation under which the pattern with `self.tidset` has a
    /// p-value below the threshold.
    #[inline(always)]
    fn test_pattern<S: Simd>(&mut self, simd: S, count: u64) {
        self.matrix.count_targets(simd, &mut self.tidset, count, &mut self.counters);
        for (block, counter) in self.counters.iter().enumerate() {
            let block_minima = &self.minima.0[block * PermutationBits::LEN..];
            for &tail in self.test.tails() {
                // Visit the target counts from the most extreme on. Usually that one is rejected.
                let mut remaining = self.matrix.get_block_mask(block);
                while let Some(extreme) = counter.take_extreme(simd, tail, &mut remaining)
                    && let pattern = (PatternStatistics { count, target_count: extreme.value })
                    && let Some(log_p_value) =
                        self.filter.compute_if_below(pattern, self.log_threshold)
                {
                    for permutation in iter_set_bits(&extreme.permutations.0) {
                        self.has_lowered_minimum |= block_minima[permutation].lower_to(log_p_value);
                    }
                }
            }
        }
    }
}
