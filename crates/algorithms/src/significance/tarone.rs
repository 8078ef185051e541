//! Tarone's correction, as in LAMP (Terada et al. 2013; Minato et al. 2014).
//!
//! Let κ(s) be the number of closed patterns with a count of at least s, and ψ(s) the least p-value
//! that a count of s allows. For the greatest s with κ(s) ψ(s - 1) > alpha, no pattern with a lower
//! count can reach alpha / κ(s), so Bonferroni's correction for κ(s) tests suffices.
//!
//! The same inequality shows that every significant p-value is below ψ(s - 1), for the current s as
//! for the final one. The search keeps those patterns as candidates, which avoids a second search
//! unless they are too many.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::PatternFamily;
use super::p_value_filter::PValueFilter;
use super::rounds::{FamilySearch, RisingThreshold};
use super::threshold::{Adjustment, SignificanceThreshold};
use super::worker_states::WorkerStates;
use crate::primitives::lock_ignoring_poison;
use crate::search::{BatchLimits, MemoryReservation, PatternBatch, SearchError, SearchResult};

/// The size in bytes above which the candidates are discarded.
const MAX_CANDIDATES_SIZE: usize = if cfg!(test) { 1 << 10 } else { 1 << 28 };

/// The minimum count is recomputed whenever the patterns have grown by this fraction.
const UPDATE_INTERVAL_DIVISOR: u64 = 32;

/// A superset of the significant patterns.
pub(super) struct Candidates<P> {
    pub batches: Vec<P>,
    size: usize,
    reservation: MemoryReservation,
}

/// Returns the threshold, and the candidates if they fit in memory.
pub(super) fn find_threshold<F: PatternFamily>(
    family_search: &FamilySearch<F>,
) -> SearchResult<(SignificanceThreshold, Option<Candidates<F::Batch>>)> {
    match TaroneSearch::new(family_search, true).run() {
        // The candidates may have taken the memory that the miner needs.
        Err(SearchError::OutOfMemory(_)) => TaroneSearch::new(family_search, false).run(),
        result => result,
    }
}

struct TaroneSearch<'a, F: PatternFamily> {
    family_search: &'a FamilySearch<'a, F>,
    threshold: RisingThreshold,
    /// The number of recorded patterns at which the minimum count is next recomputed.
    next_update: AtomicU64,
    keeps_candidates: AtomicBool,
    candidates: Mutex<Candidates<F::Batch>>,
}

/// The state of a thread that selects candidates.
struct CandidateWorker<P> {
    filter: PValueFilter,
    /// The minimum count from which `log_threshold` was computed.
    min_count: u64,
    log_threshold: f64,
    batch: P,
    batch_reservation: MemoryReservation,
}

impl<'a, F: PatternFamily> TaroneSearch<'a, F> {
    fn new(family_search: &'a FamilySearch<'a, F>, keeps_candidates: bool) -> Self {
        Self {
            family_search,
            threshold: family_search.create_threshold(family_search.weights.packing),
            next_update: AtomicU64::new(0),
            keeps_candidates: AtomicBool::new(keeps_candidates),
            candidates: Mutex::new(Candidates {
                batches: Vec::new(),
                size: 0,
                reservation: family_search.query_context.new_reservation(),
            }),
        }
    }

    fn run(self) -> SearchResult<(SignificanceThreshold, Option<Candidates<F::Batch>>)> {
        let FamilySearch { family, weights, test, alpha, query_context, .. } = *self.family_search;
        self.threshold.raise_min_count(test.find_testable_count(1.0, alpha));
        let workers = WorkerStates::new(|| CandidateWorker {
            filter: PValueFilter::new(test, query_context),
            min_count: 1,
            log_threshold: 0.0,
            batch: F::Batch::default(),
            batch_reservation: query_context.new_reservation(),
        });
        self.family_search.search_in_rounds(&self.threshold, |search, round_counts| {
            family.mine_patterns(weights, search, &|batch| {
                let counts = self.threshold.record_patterns(batch.counts(), &round_counts)?;
                self.update_min_count(false);
                if !self.keeps_candidates.load(Relaxed) {
                    return Ok(());
                }
                workers.with_state(|worker| self.select_candidates(worker, &batch, counts))
            })?;
            self.update_min_count(true);
            Ok(())
        })?;
        workers.into_states().try_for_each(|worker| self.store_candidates(worker.batch))?;

        let threshold =
            self.family_search.finish_threshold(&self.threshold, Adjustment::Bonferroni);
        let mut candidates = self.candidates.into_inner().ok();
        if let Some(candidates) = &mut candidates {
            candidates.reservation.try_resize(candidates.size)?;
        }
        Ok((threshold, candidates.filter(|_| self.keeps_candidates.into_inner())))
    }

    fn update_min_count(&self, is_round_complete: bool) {
        let FamilySearch { test, alpha, .. } = *self.family_search;
        self.threshold.with_histogram(|histogram| {
            let pattern_count = histogram.pattern_count;
            if is_round_complete || pattern_count >= self.next_update.load(Relaxed) {
                let interval = pattern_count / UPDATE_INTERVAL_DIVISOR;
                self.next_update.store(pattern_count + interval, Relaxed);
                self.threshold.raise_min_count(histogram.find_tarone_count(test, alpha));
            }
        });
    }

    /// Keeps the patterns of `batch` whose count is in `counts` and that may be significant.
    fn select_candidates(
        &self,
        worker: &mut CandidateWorker<F::Batch>,
        batch: &F::Batch,
        counts: Range<u64>,
    ) -> SearchResult {
        let FamilySearch { weights, test, .. } = *self.family_search;
        let min_count = self.threshold.get_min_count();
        if worker.min_count < min_count {
            worker.min_count = min_count;
            worker.log_threshold = test.compute_min_log_p_value(min_count - 1);
            worker.filter.invalidate_accepted();
        }

        for (row, &packed_count) in batch.counts().iter().enumerate() {
            let pattern = weights.packing.unpack_counts(packed_count);
            if counts.contains(&pattern.count)
                && worker.filter.accepts(pattern, |log_p_value| log_p_value < worker.log_threshold)
            {
                F::append_row(batch, row, &mut worker.batch);
            }
        }
        if BatchLimits::default().is_reached_by(&worker.batch) {
            let next_batch = worker.batch.new_with_same_capacity();
            self.store_candidates(std::mem::replace(&mut worker.batch, next_batch))?;
        }
        worker.batch_reservation.try_grow_to(worker.batch.memory_size())?;
        worker.filter.reserve_memory()
    }

    /// Adds `batch` to the candidates, or discards all of them if they become too large.
    fn store_candidates(&self, batch: F::Batch) -> SearchResult {
        let Candidates { batches, size, reservation } =
            &mut *lock_ignoring_poison(&self.candidates);
        *size += batch.memory_size();
        // Twice the size is reserved during the search, which leaves memory for the output later.
        if self.keeps_candidates.load(Relaxed)
            && *size <= MAX_CANDIDATES_SIZE
            && reservation.try_grow_to(2 * *size).is_ok()
        {
            batches.push(batch);
            return Ok(());
        }
        self.keeps_candidates.store(false, Relaxed);
        *batches = Vec::new();
        *size = 0;
        reservation.try_resize(0)
    }
}
