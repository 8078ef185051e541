//! Overlapping intervals of every width, formed by merging adjacent bins.

use super::{Bins, ValueCount, compute_equal_frequency_breaks};

/// The maximum number of base bins. With n bins, one value can be in about n² / 4 ranges.
pub const MAX_RANGE_BINS: usize = 100;

/// A set of bins, and the runs of adjacent bins that are used as items.
#[derive(Debug)]
pub struct BinRanges {
    pub bins: Bins,
    /// The first and last bin of each range.
    pub spans: Vec<(usize, usize)>,
    /// The label of each range.
    pub labels: Vec<String>,
}

impl BinRanges {
    /// Computes at most `max_bins` bins of about equal weight. The ranges are the single bins and
    /// each run of bins whose weight satisfies `is_weight_allowed`. `values` contains `(value,
    /// weight)` pairs, and no NaN.
    pub fn new(
        mut values: Vec<(f64, u64)>,
        max_bins: usize,
        is_weight_allowed: impl Fn(u64) -> bool,
    ) -> Self {
        values.sort_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
        let sum_run = |run: &[(f64, u64)]| {
            let (value, _) = run[0];
            ValueCount { value, count: run.iter().map(|&(_, weight)| weight as f64).sum() }
        };
        let distinct_values: Vec<ValueCount> = values
            .chunk_by(|(a, _), (b, _)| a == b)
            .map(sum_run)
            .filter(|entry| entry.value.is_finite() && entry.count > 0.0)
            .collect();
        let mut breaks = compute_equal_frequency_breaks(&distinct_values, max_bins);
        breaks.dedup();

        let mut weights = vec![0u64; breaks.len() + 1];
        let bins = Bins { breaks };
        for &(value, weight) in &values {
            if let Some(bin) = bins.find_bin(value) {
                weights[bin] = weights[bin].saturating_add(weight);
            }
        }

        let mut spans = Vec::new();
        for first_bin in 0..weights.len() {
            let mut weight = 0u64;
            let try_include_bin = |&last_bin: &usize| {
                weight = weight.saturating_add(weights[last_bin]);
                last_bin == first_bin || is_weight_allowed(weight)
            };
            spans.extend(
                (first_bin..weights.len())
                    .take_while(try_include_bin)
                    .map(|last_bin| (first_bin, last_bin)),
            );
        }
        let labels = spans
            .iter()
            .map(|&(first_bin, last_bin)| bins.format_label(first_bin, last_bin))
            .collect();
        Self { bins, spans, labels }
    }

    /// Parses ranges from `labels` in the format of [`Bins::format_label`]. Labels in any other
    /// format are skipped.
    pub fn from_labels<'a>(labels: impl Iterator<Item = &'a str>) -> Self {
        let parse_bounds = |label: &str| {
            let inner = label.strip_prefix(if label.starts_with("(-inf") { '(' } else { '[' })?;
            let (low, high) = inner.strip_suffix(')')?.split_once(',')?;
            let [low, high] = [low, high].map(|end| end.trim().parse::<f64>().ok());
            Some([low?, high?]).filter(|[low, high]| low < high)
        };
        let parsed = labels.filter_map(|label| Some((label.to_owned(), parse_bounds(label)?)));
        let (labels, intervals): (Vec<_>, Vec<_>) = parsed.unzip();

        let mut breaks = intervals.concat();
        breaks.retain(|bound| bound.is_finite());
        breaks.sort_unstable_by(f64::total_cmp);
        breaks.dedup();

        let find_span = |&[low, high]: &[f64; 2]| {
            let first_bin = breaks.partition_point(|&bound| bound <= low);
            let last_bin = breaks.partition_point(|&bound| bound < high);
            (first_bin, last_bin)
        };
        Self { spans: intervals.iter().map(find_span).collect(), bins: Bins { breaks }, labels }
    }
}
