//! The finished fraction of a query's search, which a user interface shows.
//!
//! A search of one phase reports its first-level branches. A search of several phases or rounds
//! gives each a share of the range that remains, within which the phase reports its own branches or
//! phases. The fraction therefore never falls, and reaches 1 only in the last phase.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::primitives::lock_ignoring_poison;

/// The share of a round after which more rounds may follow. It is small, because a round usually
/// takes longer than all rounds before it.
const ROUND_SHARE: f64 = 1.0 / 16.0;

/// The share of a phase that collects the patterns which the later phases process.
const COLLECTION_SHARE: f64 = 0.25;

/// The progress of all searches of one query.
#[derive(Debug)]
pub struct SearchProgress {
    /// The fractions that the current phase covers.
    range: Mutex<Range<f64>>,
    pub(super) branches: StepCounter,
    /// Replaces `branches` while `has_concurrent_searches` is set.
    concurrent_searches: StepCounter,
    has_concurrent_searches: AtomicBool,
}

/// The finished and the total weight of the steps of a phase.
#[derive(Debug, Default)]
pub struct StepCounter {
    finished_weight: AtomicU64,
    total_weight: AtomicU64,
}

impl StepCounter {
    pub(super) fn add_total(&self, weight: usize) {
        self.total_weight.fetch_add(weight as u64, Relaxed);
    }

    /// Records that a step of this `weight` is finished.
    pub fn add_finished(&self, weight: usize) {
        self.finished_weight.fetch_add(weight as u64, Relaxed);
    }

    fn reset(&self) {
        self.finished_weight.store(0, Relaxed);
        self.total_weight.store(0, Relaxed);
    }

    /// Maps the finished part of the steps to `range`.
    fn interpolate(&self, range: &Range<f64>) -> f64 {
        let finished_weight = self.finished_weight.load(Relaxed);
        let total_weight = self.total_weight.load(Relaxed).max(finished_weight).max(1);
        interpolate(range, finished_weight as f64 / total_weight as f64)
    }
}

fn interpolate(range: &Range<f64>, share: f64) -> f64 {
    (range.start + share * (range.end - range.start)).min(range.end)
}

impl Default for SearchProgress {
    fn default() -> Self {
        Self {
            range: Mutex::new(0.0..1.0),
            branches: StepCounter::default(),
            concurrent_searches: StepCounter::default(),
            has_concurrent_searches: AtomicBool::new(false),
        }
    }
}

impl SearchProgress {
    /// Returns the finished fraction, from 0 to 1.
    pub fn compute_fraction(&self) -> f64 {
        let range = lock_ignoring_poison(&self.range);
        match self.has_concurrent_searches.load(Relaxed) {
            true => self.concurrent_searches.interpolate(&range),
            false => self.branches.interpolate(&range),
        }
    }

    /// Calls `run` as a phase that covers `share` of the rest of the current phase. Phases may
    /// nest, but may overlap in time only within [`Self::run_concurrent_searches`].
    pub fn run_phase<T>(&self, share: f64, run: impl FnOnce() -> T) -> T {
        if self.has_concurrent_searches.load(Relaxed) {
            return run();
        }
        let mut range = lock_ignoring_poison(&self.range);
        let remaining = self.branches.interpolate(&range)..range.end;
        let phase_end = interpolate(&remaining, share);
        *range = remaining.start..phase_end;
        self.branches.reset();
        drop(range);

        let result = run();
        let mut range = lock_ignoring_poison(&self.range);
        *range = phase_end..remaining.end;
        self.branches.reset();
        result
    }

    /// Calls `run` as a round after which more rounds or phases may follow.
    pub fn run_round<T>(&self, run: impl FnOnce() -> T) -> T {
        self.run_phase(ROUND_SHARE, run)
    }

    /// Calls `run` as a phase that collects the patterns which the later phases process.
    pub fn run_collection<T>(&self, run: impl FnOnce() -> T) -> T {
        self.run_phase(COLLECTION_SHARE, run)
    }

    /// Calls `run` for each of `parts` in order, as phases that share the rest of the current phase
    /// equally. Stops at the first error.
    pub fn run_phases<T, E>(
        &self,
        parts: impl IntoIterator<Item = T>,
        mut run: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let parts = Vec::from_iter(parts);
        let remaining_counts = (1..=parts.len()).rev();
        parts.into_iter().zip(remaining_counts).try_for_each(|(part, remaining_count)| {
            self.run_phase(1.0 / remaining_count as f64, || run(part))
        })
    }

    /// Calls `run` as the rest of the current phase, for searches that overlap in time. Their
    /// branches and phases are ignored. Instead, `run` adds the weight of each finished search to
    /// the counter that it receives, up to `total_weight`.
    pub fn run_concurrent_searches<T>(
        &self,
        total_weight: usize,
        run: impl FnOnce(&StepCounter) -> T,
    ) -> T {
        if self.has_concurrent_searches.load(Relaxed) {
            return run(&StepCounter::default());
        }
        self.run_phase(1.0, || {
            self.concurrent_searches.reset();
            self.concurrent_searches.add_total(total_weight);
            self.has_concurrent_searches.store(true, Relaxed);
            let result = run(&self.concurrent_searches);

            let mut range = lock_ignoring_poison(&self.range);
            range.start = range.end;
            self.has_concurrent_searches.store(false, Relaxed);
            result
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish_branches(progress: &SearchProgress, finished_count: usize, total_count: usize) {
        progress.branches.add_total(total_count);
        progress.branches.add_finished(finished_count);
    }

    #[test]
    fn nested_phases_divide_the_remaining_range() {
        let progress = &SearchProgress::default();
        progress.run_phase(0.5, || {
            progress.run_phase(0.5, || finish_branches(progress, 1, 3));
            assert_eq!(progress.compute_fraction(), 0.25);
            finish_branches(progress, 1, 2);
            assert_eq!(progress.compute_fraction(), 0.375);
        });
        let result = progress.run_phases([0.5, 0.75], |expected| {
            assert_eq!(progress.compute_fraction(), expected);
            Ok::<_, ()>(())
        });
        assert_eq!((result, progress.compute_fraction()), (Ok(()), 1.0));
    }

    #[test]
    fn concurrent_searches_count_only_when_they_finish() {
        let progress = &SearchProgress::default();
        progress.run_phase(0.5, || {
            progress.run_concurrent_searches(4, |searches| {
                progress.run_phase(1.0, || finish_branches(progress, 9, 9));
                progress.run_concurrent_searches(1, |nested| nested.add_finished(1));
                assert_eq!(progress.compute_fraction(), 0.0);
                searches.add_finished(1);
                assert_eq!(progress.compute_fraction(), 0.125);
            })
        });
        assert_eq!(progress.compute_fraction(), 0.5);
    }
}
