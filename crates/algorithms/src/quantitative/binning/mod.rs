//! Discretization: partitions a numeric range into intervals.

mod bin_ranges;
mod integer_bins;
mod kmeans;
#[cfg(test)]
mod tests;

pub use bin_ranges::{BinRanges, MAX_RANGE_BINS};
pub use integer_bins::IntegerBins;

use crate::search::sort::sort_by;
use crate::search::{QueryContext, SearchResult};

/// The maximum number of bins that a caller can request.
pub const MAX_BINS: usize = 10_000;

/// The criterion that determines the breaks between bins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinningMethod {
    /// Bins of equal width between the minimum and the maximum value.
    Width,
    /// Bins with about the same number of values. Equal values are always in the same bin.
    Frequency,
    /// Bins that minimize the sum of squared deviations from the bin means (k-means).
    Cluster,
}

/// Half-open intervals `[low, high)` that cover all numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bins {
    /// The boundaries between adjacent bins: finite and strictly ascending.
    breaks: Vec<f64>,
}

/// A distinct value and its number of occurrences.
#[derive(Clone, Copy)]
struct ValueCount<T = f64> {
    value: T,
    count: f64,
}

impl<T: Copy> ValueCount<T> {
    /// Summarizes a non-empty `run` of equal values.
    fn from_run(run: &[T]) -> Self {
        Self { value: run[0], count: run.len() as f64 }
    }
}

impl Bins {
    /// Creates the bins between `breaks`. Returns `None` unless they are finite and strictly
    /// ascending.
    pub fn new(breaks: Vec<f64>) -> Option<Self> {
        let is_valid =
            breaks.iter().all(|bound| bound.is_finite()) && breaks.is_sorted_by(|a, b| a < b);
        is_valid.then_some(Self { breaks })
    }

    /// Computes at most `max_bins` bins for `values`. Non-finite values are ignored.
    pub fn fit(
        mut values: Vec<f64>,
        method: BinningMethod,
        max_bins: usize,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        values.retain(|value| value.is_finite());
        let _reservation = query_context.try_reserve(values.len() * size_of::<ValueCount>())?;
        let mut breaks = match method {
            BinningMethod::Width => compute_equal_width_breaks(&values, max_bins),
            BinningMethod::Frequency => {
                let distinct_values = count_distinct_values(&mut values, query_context)?;
                compute_equal_frequency_breaks(&distinct_values, max_bins)
            }
            BinningMethod::Cluster => {
                let distinct_values = count_distinct_values(&mut values, query_context)?;
                let starts =
                    kmeans::find_cluster_starts(&distinct_values, max_bins, query_context)?;
                let choose_break = |start: usize| {
                    let low = distinct_values[start - 1].value;
                    choose_break_in_gap(low, distinct_values[start].value)
                };
                starts.into_iter().map(choose_break).collect()
            }
        };
        breaks.dedup();
        Ok(Self { breaks })
    }

    /// The index of the bin that contains `value`, or `None` for NaN.
    #[inline]
    pub fn find_bin(&self, value: f64) -> Option<usize> {
        (!value.is_nan()).then(|| self.breaks.partition_point(|&bound| bound <= value))
    }

    /// The label of each bin, in order.
    pub fn labels(&self) -> impl Iterator<Item = String> {
        (0..=self.breaks.len()).map(|bin| self.format_label(bin, bin))
    }

    /// The label of the interval from `first_bin` to `last_bin` inclusive, such as `[18, 65)`.
    pub fn format_label(&self, first_bin: usize, last_bin: usize) -> String {
        // Adding zero turns -0 into 0.
        let format_bound =
            |bound: &f64| format!("{:?}", bound + 0.0).trim_end_matches(".0").to_owned();
        let low = first_bin.checked_sub(1).map(|index| format_bound(&self.breaks[index]));
        format_interval(low, self.breaks.get(last_bin).map(format_bound))
    }
}

/// The label of an interval. A missing bound is infinite.
fn format_interval(low: Option<String>, high: Option<String>) -> String {
    let low = low.map_or("(-inf".into(), |low| format!("[{low}"));
    format!("{low}, {})", high.as_deref().unwrap_or("inf"))
}

/// Sorts `values`, and returns each distinct value with its count.
fn count_distinct_values(
    values: &mut [f64],
    query_context: &QueryContext,
) -> SearchResult<Vec<ValueCount>> {
    sort_by(values, &f64::total_cmp, query_context)?;
    Ok(values.chunk_by(|a, b| a == b).map(ValueCount::from_run).collect())
}

fn compute_equal_width_breaks(values: &[f64], max_bins: usize) -> Vec<f64> {
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);

    // Dividing first prevents overflow for ranges wider than `f64::MAX`.
    let scaled_low = low / max_bins as f64;
    let scaled_high = high / max_bins as f64;
    let compute_break =
        |bin: usize| scaled_low * (max_bins - bin) as f64 + scaled_high * bin as f64;
    let mut breaks: Vec<_> = (1..max_bins)
        .map(|bin| round_to_fewest_digits(compute_break(bin), (scaled_high - scaled_low) * 1e-9))
        .filter(|&bound| low < bound && bound <= high)
        .collect();
    breaks.sort_unstable_by(f64::total_cmp);
    breaks
}

/// Returns the breaks of at most `max_bins` bins. Each bin targets an equal fraction of the values
/// that remain after the earlier bins, so a value with a high count occupies only one bin.
fn compute_equal_frequency_breaks<T: Copy>(
    distinct_values: &[ValueCount<T>],
    max_bins: usize,
) -> Vec<T> {
    let mut remaining_count: f64 = distinct_values.iter().map(|entry| entry.count).sum();
    let mut breaks = Vec::new();
    let mut bin_size = 0.0;
    for (index, &ValueCount { value, count }) in distinct_values.iter().enumerate() {
        let remaining_bins = max_bins - breaks.len();
        let is_full = bin_size + count / 2.0 > remaining_count / remaining_bins as f64;
        let has_spare_bins = distinct_values.len() - index < remaining_bins;
        if bin_size > 0.0 && remaining_bins > 1 && (is_full || has_spare_bins) {
            breaks.push(value);
            remaining_count -= std::mem::take(&mut bin_size);
        }
        bin_size += count;
    }
    breaks
}

/// Returns a break in `(low, high]`: the midpoint, rounded to the fewest significant digits within
/// 1/8 of the interval's width.
fn choose_break_in_gap(low: f64, high: f64) -> f64 {
    let middle = round_to_fewest_digits(low / 2.0 + high / 2.0, high / 8.0 - low / 8.0);
    if low < middle && middle <= high { middle } else { high }
}

/// The number with the fewest significant digits within `tolerance` of `value`. Breaks are rounded
/// instead of their labels, so that a label states the exact bounds of its bin.
fn round_to_fewest_digits(value: f64, tolerance: f64) -> f64 {
    let rounded = (0..17).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    let mut candidates = std::iter::once(0.0).chain(rounded);
    candidates.find(|candidate: &f64| (candidate - value).abs() <= tolerance).unwrap_or(value)
}
