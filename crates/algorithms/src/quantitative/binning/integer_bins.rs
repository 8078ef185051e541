//! Bins with integer breaks, for integers that an `f64` cannot represent exactly.

use super::{BinningMethod, Bins, ValueCount, compute_equal_frequency_breaks, format_interval};
use crate::search::sort::sort_by;
use crate::search::{QueryContext, SearchResult};

/// Like [`Bins`], but all comparisons are exact.
#[derive(Clone, Debug)]
pub struct IntegerBins {
    /// The boundaries between adjacent bins, in strictly ascending order.
    breaks: Vec<i128>,
}

impl IntegerBins {
    /// Creates the bins between `breaks`. Returns `None` unless they are strictly ascending.
    pub fn new(breaks: Vec<i128>) -> Option<Self> {
        breaks.is_sorted_by(|left, right| left < right).then_some(Self { breaks })
    }

    /// Computes at most `max_bins` bins for `values`.
    pub fn fit(
        mut values: Vec<i128>,
        method: BinningMethod,
        max_bins: usize,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let _reservation =
            query_context.try_reserve(values.len() * size_of::<ValueCount<i128>>())?;
        if method == BinningMethod::Frequency {
            sort_by(&mut values, &i128::cmp, query_context)?;
            let runs = values.chunk_by(|left, right| left == right);
            let distinct_values: Vec<_> = runs.map(ValueCount::from_run).collect();
            return Ok(Self { breaks: compute_equal_frequency_breaks(&distinct_values, max_bins) });
        }

        // The other methods depend only on distances, so they can run on offsets from the minimum.
        let origin = values.iter().copied().min().unwrap_or(0);
        let offsets = values.iter().map(|value| value.abs_diff(origin) as f64).collect();
        let offset_breaks = Bins::fit(offsets, method, max_bins, query_context)?.breaks;
        let add_origin = |offset: f64| origin.saturating_add_unsigned(offset.ceil() as u128);
        let mut breaks: Vec<_> = offset_breaks.into_iter().map(add_origin).collect();
        breaks.dedup();
        Ok(Self { breaks })
    }

    /// The index of the bin that contains `value`.
    #[inline]
    pub fn find_bin(&self, value: i128) -> usize {
        self.breaks.partition_point(|&bound| bound <= value)
    }

    /// The label of each bin, in order.
    pub fn labels(&self) -> impl Iterator<Item = String> {
        let format_break = |index: usize| self.breaks.get(index).map(i128::to_string);
        (0..=self.breaks.len()).map(move |bin| {
            format_interval(bin.checked_sub(1).and_then(format_break), format_break(bin))
        })
    }
}
