//! A parallel sort that can be cancelled.

use std::cmp::Ordering;

use super::{QueryContext, SearchResult};

/// Slices up to this length are sorted on one thread, without cancellation checks.
const MAX_SEQUENTIAL_LEN: usize = 1 << 14;

/// Sorts `values` with `compare`; the sort is unstable. Long slices are split at the median
/// recursively, which allows cancellation checks and parallelism.
pub fn sort_by<T: Send>(
    values: &mut [T],
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
    query_context: &QueryContext,
) -> SearchResult {
    query_context.check_cancelled()?;
    if values.len() <= MAX_SEQUENTIAL_LEN {
        values.sort_unstable_by(compare);
        return Ok(());
    }

    let (low, _, high) = values.select_nth_unstable_by(values.len() / 2, compare);
    let (low_result, high_result) = rayon::join(
        || sort_by(low, compare, query_context),
        || sort_by(high, compare, query_context),
    );
    low_result.and(high_result)
}
