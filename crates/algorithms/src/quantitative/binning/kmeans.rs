//! Exact one-dimensional k-means by dynamic programming.
//!
//! An optimal partition of the first n values into k clusters consists of a last cluster and an
//! optimal partition of the preceding values into k − 1 clusters. The start of the last cluster is
//! non-decreasing in n, so divide and conquer on n solves each k in O(n log n), and the whole
//! problem in O(k n log n).

use std::ops::Range;

use super::ValueCount;
use crate::search::{QueryContext, SearchResult};

/// The start index in the sorted `distinct_values` of each cluster except the first.
pub fn find_cluster_starts(
    distinct_values: &[ValueCount],
    cluster_count: usize,
    query_context: &QueryContext,
) -> SearchResult<Vec<usize>> {
    let len = distinct_values.len();
    if len <= cluster_count {
        return Ok((1..len).collect());
    }
    let bytes_per_value =
        size_of::<ClusterMoments>() + 2 * size_of::<f64>() + cluster_count * size_of::<u32>();
    let _reservation = query_context.try_reserve((len + 1) * bytes_per_value)?;

    let moments = compute_prefix_moments(distinct_values);
    let mut costs: Vec<_> = (0..=len).map(|end| compute_cost(&moments, 0, end)).collect();
    // For each round and each prefix length, the start of the last cluster.
    let mut last_starts = Vec::new();
    for previous_cluster_count in 1..cluster_count {
        let mut round = KmeansRound {
            moments: &moments,
            previous_costs: &costs,
            best_costs: vec![f64::INFINITY; len + 1],
            starts: vec![0; len + 1],
            query_context,
        };
        round.solve_range(previous_cluster_count + 1..len + 1, previous_cluster_count..len)?;
        last_starts.push(round.starts);
        costs = round.best_costs;
    }

    // Backtrack from the last cluster of all values.
    let mut starts = Vec::new();
    for round in last_starts.iter().rev() {
        starts.push(round[starts.last().copied().unwrap_or(len)] as usize);
    }
    starts.reverse();
    Ok(starts)
}

/// The count, sum and sum of squares of a range of the sorted values.
#[derive(Clone, Copy, Default)]
struct ClusterMoments {
    count: f64,
    sum: f64,
    sum_of_squares: f64,
}

/// Prefix sums of the moments, accumulated outwards from the median and scaled to about 1. The
/// squares then neither overflow nor lose precision to a large offset or a distant outlier.
fn compute_prefix_moments(distinct_values: &[ValueCount]) -> Vec<ClusterMoments> {
    let middle = distinct_values.len() / 2;
    let min_value = distinct_values[0].value;
    let max_value = distinct_values[distinct_values.len() - 1].value;
    let scale = min_value.abs().max(max_value.abs());
    let add_value = |moments: ClusterMoments, entry: ValueCount, sign: f64| {
        let offset = entry.value / scale - distinct_values[middle].value / scale;
        let count = sign * entry.count;
        ClusterMoments {
            count: moments.count + count,
            sum: moments.sum + count * offset,
            sum_of_squares: moments.sum_of_squares + count * offset * offset,
        }
    };

    let mut moments = vec![ClusterMoments::default(); distinct_values.len() + 1];
    for index in middle..distinct_values.len() {
        moments[index + 1] = add_value(moments[index], distinct_values[index], 1.0);
    }
    for index in (0..middle).rev() {
        moments[index] = add_value(moments[index + 1], distinct_values[index], -1.0);
    }
    moments
}

/// The sum of squared deviations of the values in `start..end` from their mean.
#[inline(always)]
fn compute_cost(moments: &[ClusterMoments], start: usize, end: usize) -> f64 {
    let count = moments[end].count - moments[start].count;
    let sum = moments[end].sum - moments[start].sum;
    let sum_of_squares = moments[end].sum_of_squares - moments[start].sum_of_squares;
    sum_of_squares - sum * sum / count.max(1.0)
}

/// One round of the dynamic program: adds one cluster to the optimal partition of each prefix.
struct KmeansRound<'a> {
    moments: &'a [ClusterMoments],
    /// The minimum cost of each prefix in the previous round.
    previous_costs: &'a [f64],
    /// The minimum cost of each prefix in this round.
    best_costs: Vec<f64>,
    /// For each prefix, the start of the last cluster of its optimal partition.
    starts: Vec<u32>,
    query_context: &'a QueryContext,
}

impl KmeansRound<'_> {
    /// Solves the prefixes with a length in `ends`, whose last clusters start within `starts`.
    fn solve_range(&mut self, ends: Range<usize>, starts: Range<usize>) -> SearchResult {
        if ends.is_empty() {
            return Ok(());
        }
        self.query_context.check_cancelled()?;

        let end = ends.start + ends.len() / 2;
        let mut best_start = starts.start;
        for start in starts.start..starts.end.min(end) {
            let total_cost = self.previous_costs[start] + compute_cost(self.moments, start, end);
            if total_cost < self.best_costs[end] {
                self.best_costs[end] = total_cost;
                best_start = start;
            }
        }
        self.starts[end] = best_start as u32;

        self.solve_range(ends.start..end, starts.start..best_start + 1)?;
        self.solve_range(end + 1..ends.end, best_start..starts.end)
    }
}
