//! Compares p-values with a threshold, and computes few of them.
//!
//! For a fixed count, the p-value falls as the target count moves into a tail. Each p-value that is
//! computed therefore narrows an interval around the critical target count, and only the patterns
//! within that interval need another one.

use hashbrown::HashMap;

use super::contrast_test::{ContrastTest, Tail};
use crate::search::{MemoryReservation, PatternStatistics, QueryContext, SearchResult};

/// Bounds on the critical value of one count and tail. They refer to the count on the side that the
/// tail favors: the target count for the upper tail, and the other count for the lower tail.
#[derive(Clone, Copy)]
struct CriticalInterval {
    /// All lower values are rejected.
    start: u32,
    /// This value and all higher values are accepted.
    end: u32,
}

/// Caches the results of a predicate on log p-values that is true up to some threshold. The
/// threshold may fall between calls.
pub(super) struct PValueFilter {
    test: ContrastTest,
    /// The key is twice the count, plus 1 for the upper tail.
    intervals: HashMap<u64, CriticalInterval>,
    reservation: MemoryReservation,
}

impl PValueFilter {
    pub fn new(test: ContrastTest, query_context: &QueryContext) -> Self {
        Self { test, intervals: HashMap::new(), reservation: query_context.new_reservation() }
    }

    /// Whether the log p-value of `pattern` satisfies `predicate`. After the threshold has fallen,
    /// the result can be a false positive until [`Self::invalidate_accepted`] is called.
    #[inline]
    pub fn accepts(&mut self, pattern: PatternStatistics, predicate: impl Fn(f64) -> bool) -> bool {
        let test = self.test;
        let (interval, value) = self.find_interval(pattern);
        if (interval.start..interval.end).contains(&value) {
            if predicate(test.compute_log_p_value(pattern)) {
                interval.end = value;
            } else {
                interval.start = value + 1;
            }
        }
        value >= interval.end
    }

    /// Returns the log p-value of `pattern` if it is below `log_threshold`.
    #[inline]
    pub fn compute_if_below(
        &mut self,
        pattern: PatternStatistics,
        log_threshold: f64,
    ) -> Option<f64> {
        let test = self.test;
        let (interval, value) = self.find_interval(pattern);
        if value < interval.start {
            return None;
        }
        let log_p_value = test.compute_log_p_value(pattern);
        if log_p_value >= log_threshold {
            interval.start = value + 1;
            return None;
        }
        Some(log_p_value)
    }

    pub fn invalidate_accepted(&mut self) {
        self.intervals.values_mut().for_each(|interval| interval.end = u32::MAX);
    }

    /// Grows the reservation to the size of the cache.
    pub fn reserve_memory(&mut self) -> SearchResult {
        self.reservation.try_grow_to(self.intervals.allocation_size())
    }

    /// Returns the interval that applies to `pattern`, and the value to compare with it.
    #[inline(always)]
    fn find_interval(&mut self, pattern: PatternStatistics) -> (&mut CriticalInterval, u32) {
        let is_upper = self.test.select_tail(pattern) == Tail::Upper;
        let value = if is_upper { pattern.target_count } else { pattern.other_count() };
        let entry = self.intervals.entry(2 * pattern.count + u64::from(is_upper));
        (entry.or_insert(CriticalInterval { start: 0, end: u32::MAX }), value as u32)
    }
}
