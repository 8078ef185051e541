//! Schedules the rounds of a top-k by utility.
//!
//! No threshold is known in advance, and the number of itemsets can grow exponentially as it falls.
//! The first round therefore finds its own threshold: it buffers the k best itemsets, and prunes by
//! the worst of them. Only those reach the sink, and not the many that they displaced. Further
//! rounds, with lower thresholds, follow only if the sink rejects itemsets, very many are tied,
//! or the initial threshold from `long_baskets` was too high.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::UtilityBatch;
use super::input::SearchInput;
use super::integer::UtilityInteger;
use super::long_baskets::estimate_kth_utility;
use super::worker::search_baskets;
use crate::search::{
    MemoryReservation, Objective, PatternBatch, PatternEmitter, PatternSink, SearchContext,
    SearchResult,
};

/// The ratio of the thresholds of two consecutive rounds.
const THRESHOLD_RATIO: f64 = 0.75;

const MAX_ROUND_COUNT: usize = 24;

/// Above this k, buffering takes more memory than it saves time.
const MAX_BUFFERED_K: usize = 1 << 20;

/// The number of itemsets beyond 2k that may be tied with the k-th before ties are discarded.
const MAX_EXTRA_TIES: usize = 1024;

/// The least batch size in a top-k. Small batches raise the threshold early.
const MIN_BATCH_LEN: usize = 64;

/// Searches `input`, in rounds if `search` is a top-k by utility.
pub fn search_in_rounds<U: UtilityInteger>(
    input: &SearchInput<U>,
    search: &SearchContext,
    sink: PatternSink<UtilityBatch>,
) -> SearchResult {
    let Some(heap) = search.top_k else { return search_baskets(input, search, sink, None) };
    let k = heap.spec.k;
    let mut limited_search = search.with_constraint(search.constraint);
    let max_patterns = &mut limited_search.batch_limits.max_patterns;
    *max_patterns = (k / 4).max(MIN_BATCH_LEN).min(*max_patterns);
    if heap.spec.objective != Objective::Utility || !(1..=MAX_BUFFERED_K).contains(&k) {
        return search_baskets(input, &limited_search, sink, None);
    }

    let estimate = estimate_kth_utility(input, search, k)?;
    let to_number = |utility: U| input.task.input.scale.to_f64(utility.into());
    let best_itemsets = BestItemsets::new(k, estimate.map_or(f64::NEG_INFINITY, to_number), search);
    let insert_batch = |batch: UtilityBatch| best_itemsets.lock().insert_batch(&batch);
    // This round usually finds the best itemsets, so it has most of the progress range.
    search.query_context.progress.run_phase(0.75, || {
        search_baskets(input, &limited_search, &insert_batch, Some(&best_itemsets))
    })?;
    let mut buffer = best_itemsets.0.into_inner().unwrap_or_else(PoisonError::into_inner);
    buffer.select_kth_utility();

    let first_threshold = buffer.threshold;
    let lower_thresholds = std::iter::successors(Some(buffer.kth_utility), |&threshold| {
        (threshold > 0.0).then_some(threshold * THRESHOLD_RATIO)
    });
    let thresholds = std::iter::once(first_threshold).chain(lower_thresholds).take(MAX_ROUND_COUNT);
    let mut buffer = Some(buffer);
    limited_search.search_in_rounds(Objective::Utility, thresholds, |round| match buffer.take() {
        Some(buffer) => buffer.emit_itemsets(search, sink),
        None => search_baskets(input, round, sink, None),
    })
}

/// The best itemsets that the threads of the first round have found.
pub struct BestItemsets(Mutex<ItemsetBuffer>);

impl BestItemsets {
    fn new(k: usize, threshold: f64, search: &SearchContext) -> Self {
        Self(Mutex::new(ItemsetBuffer {
            k,
            itemsets: UtilityBatch::default(),
            best_utilities: Vec::new(),
            kth_utility: threshold,
            threshold,
            reservation: search.query_context.new_reservation(),
        }))
    }

    /// The utility that a further itemset must reach.
    pub fn threshold(&self) -> f64 {
        self.lock().threshold
    }

    fn lock(&self) -> MutexGuard<'_, ItemsetBuffer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Utilities are floats here, like the thresholds of rounds. Rounding only adds ties.
struct ItemsetBuffer {
    k: usize,
    /// All itemsets so far that reach `threshold`, and some that do not.
    itemsets: UtilityBatch,
    /// The k best utilities so far, and some others.
    best_utilities: Vec<f64>,
    /// A utility that k itemsets reach, or until then an estimate of it.
    kth_utility: f64,
    /// `kth_utility`, or its successor if too many itemsets have that utility.
    threshold: f64,
    reservation: MemoryReservation,
}

impl ItemsetBuffer {
    fn insert_batch(&mut self, batch: &UtilityBatch) -> SearchResult {
        // A buffer that grows or is filtered exists twice.
        let size = self.itemsets.memory_size() + size_of_val(&*self.best_utilities);
        self.reservation.try_grow_to(2 * (size + batch.memory_size()))?;
        self.itemsets.append(batch);

        self.best_utilities
            .extend(batch.utilities.iter().map(|&utility| batch.scale.to_f64(utility)));
        if self.best_utilities.len() >= self.k + self.k / 8 {
            self.select_kth_utility();
        }

        let max_len = 2 * self.k + MAX_EXTRA_TIES;
        if self.itemsets.utilities.len() >= 2 * max_len {
            self.select_kth_utility();
            self.discard_below_threshold();
            if self.itemsets.utilities.len() > max_len {
                self.threshold = self.kth_utility.next_up();
                self.discard_below_threshold();
            }
        }
        Ok(())
    }

    fn select_kth_utility(&mut self) {
        if self.best_utilities.len() >= self.k {
            let compare_descending = |left: &f64, right: &f64| right.total_cmp(left);
            self.kth_utility =
                *self.best_utilities.select_nth_unstable_by(self.k - 1, compare_descending).1;
            self.best_utilities.truncate(self.k);
            self.threshold = self.threshold.max(self.kth_utility);
        }
    }

    fn discard_below_threshold(&mut self) {
        let mut kept = UtilityBatch::default();
        self.iter_best_rows().for_each(|row| kept.push_row(&self.itemsets, row));
        self.itemsets = kept;
    }

    fn iter_best_rows(&self) -> impl Iterator<Item = usize> {
        let UtilityBatch { utilities, scale, .. } = &self.itemsets;
        (0..utilities.len()).filter(|&row| scale.to_f64(utilities[row]) >= self.threshold)
    }

    fn emit_itemsets(
        self,
        search: &SearchContext,
        sink: PatternSink<UtilityBatch>,
    ) -> SearchResult {
        let mut emitter = PatternEmitter::new(search, sink);
        for row in self.iter_best_rows() {
            emitter.patterns.push_row(&self.itemsets, row);
            emitter.flush_if_full()?;
        }
        emitter.finish()
    }
}
