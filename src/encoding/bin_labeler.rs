//! Replaces numbers by the labels of their bins.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StringArray};
use datafusion::common::Result;
use datafusion_mining_algorithms::quantitative::binning::{BinningMethod, Bins, IntegerBins};
use datafusion_mining_algorithms::search::QueryContext;

use super::numbers::{
    cast_to_doubles, cast_to_wide_integers, exceeds_integer_precision, is_numeric,
};
use crate::common::error::IntoDataFusion;

/// The bin boundaries. `Integer` is used only for values that `f64` cannot represent exactly.
#[derive(Clone, Debug)]
enum BinBreaks {
    Float(Bins),
    Integer(IntegerBins),
}

/// Maps numbers to the labels of their bins.
#[derive(Clone, Debug)]
pub struct BinLabeler {
    breaks: BinBreaks,
    labels: Vec<String>,
}

impl BinLabeler {
    fn new(breaks: BinBreaks) -> Self {
        let labels = match &breaks {
            BinBreaks::Float(bins) => bins.labels().collect(),
            BinBreaks::Integer(bins) => bins.labels().collect(),
        };
        Self { breaks, labels }
    }

    /// Creates the bins between `breaks`. Returns `None` unless `breaks` contains finite numbers in
    /// strictly ascending order.
    pub fn from_breaks(breaks: &ArrayRef) -> Option<Self> {
        if !is_numeric(breaks.data_type()) || breaks.logical_null_count() > 0 {
            return None;
        }
        let wide_integers = cast_to_wide_integers(breaks).ok()?.filter(|integers| {
            integers.iter().flatten().any(|value| exceeds_integer_precision(value as f64))
        });
        Some(Self::new(match wide_integers {
            Some(integers) => BinBreaks::Integer(IntegerBins::new(integers.values().to_vec())?),
            None => BinBreaks::Float(Bins::new(cast_to_doubles(breaks).ok()?.values().to_vec())?),
        }))
    }

    /// Computes at most `max_bins` bins for the values of `arrays`, which have one numeric type.
    pub fn fit(
        arrays: &[&ArrayRef],
        method: BinningMethod,
        max_bins: usize,
        query_context: &QueryContext,
    ) -> Result<Self> {
        let row_count = arrays.iter().map(|array| array.len()).sum();
        let mut reservation =
            query_context.try_reserve(row_count * size_of::<f64>()).into_datafusion()?;
        let mut values = Vec::with_capacity(row_count);
        let mut has_wide_integers = false;
        for array in arrays {
            query_context.check_cancelled().into_datafusion()?;
            let start = values.len();
            values.extend(cast_to_doubles(array)?.iter().flatten());
            has_wide_integers |=
                values[start..].iter().any(|&value| exceeds_integer_precision(value))
                    && cast_to_wide_integers(array)?.is_some();
        }
        if !has_wide_integers {
            let bins = Bins::fit(values, method, max_bins, query_context).into_datafusion()?;
            return Ok(Self::new(BinBreaks::Float(bins)));
        }

        // Doubles would round some values, so read all of them again as integers.
        drop(values);
        reservation.try_resize(row_count * size_of::<i128>()).into_datafusion()?;
        let mut integers = Vec::with_capacity(row_count);
        for array in arrays {
            query_context.check_cancelled().into_datafusion()?;
            integers.extend(cast_to_wide_integers(array)?.iter().flatten().flatten());
        }
        let bins = IntegerBins::fit(integers, method, max_bins, query_context).into_datafusion()?;
        Ok(Self::new(BinBreaks::Integer(bins)))
    }

    pub fn memory_size(&self) -> usize {
        self.labels.iter().map(|label| size_of::<(i128, String)>() + label.capacity()).sum()
    }

    /// Returns the bin label of each value of `column`, and NULL for NULL and NaN.
    pub fn label_column(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let floats = cast_to_doubles(column)?;
        let needs_integers = floats.values().iter().any(|&value| exceeds_integer_precision(value));
        let integers = if needs_integers { cast_to_wide_integers(column)? } else { None };
        let get_label = |(row, float): (usize, Option<f64>)| {
            let float = float.filter(|float| !float.is_nan())?;
            let integer = integers.as_ref().map(|integers| integers.value(row));
            // Rounding a value down to the type of the breaks does not change its bin.
            let bin = match &self.breaks {
                BinBreaks::Integer(bins) => bins.find_bin(integer.unwrap_or(float.floor() as i128)),
                BinBreaks::Float(bins)
                    if integer.is_some_and(|integer| integer < float as i128) =>
                {
                    bins.find_bin(float.next_down())?
                }
                BinBreaks::Float(bins) => bins.find_bin(float)?,
            };
            Some(&self.labels[bin])
        };
        Ok(Arc::new(floats.iter().enumerate().map(get_label).collect::<StringArray>()))
    }
}
