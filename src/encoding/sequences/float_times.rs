//! Converts floating-point times to integer ticks.
//!
//! Subtracting doubles would make `0.4 - 0.1` exceed a `max_gap` of 0.3. While the input is loaded,
//! each time is therefore only encoded as an integer with the same order. Once the largest time is
//! known, all times and bounds become multiples of one power of ten, as they are in decimal text.

use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::search::QueryContext;
use datafusion_mining_algorithms::sequence::{EventTimes, GapConstraints, Sequences};
use rayon::prelude::*;

use super::decimal::Decimal;
use crate::common::error::IntoDataFusion;

/// Float times are converted to integers of at most this many digits.
const MAX_DIGITS: i32 = 18;
/// Two decimals of at most this many digits never convert to the same `f64`.
const F64_DIGITS: i32 = 15;
/// The largest power of ten that an `f64` represents exactly.
const MAX_EXACT_POWER_OF_TEN: i32 = 22;
/// If times must be rounded, each bound must be at least this many ticks, so that the rounding
/// error is negligible.
const MIN_ROUNDED_BOUND: u64 = 1_000_000;
/// The number of times that are converted between two cancellation checks.
const TIMES_PER_CHUNK: usize = 1 << 14;

/// Returns an integer with the same order as the finite `time`.
pub(super) fn encode_float_time(time: f64) -> i64 {
    // Adding zero converts -0.0 to 0.0.
    flip_negative_bits((time + 0.0).to_bits() as i64)
}

pub(super) fn decode_float_time(encoded_time: i64) -> f64 {
    f64::from_bits(flip_negative_bits(encoded_time) as u64)
}

/// Maps the bits of a double to an integer with the same order. The function is its own inverse.
fn flip_negative_bits(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// Replaces the encoded times of `groups` by ticks, and returns `gap_constraints` in ticks. The
/// bounds of `gap_constraints` are the bits of doubles. Without bounds only the order of the times
/// matters, so nothing is converted.
pub(super) fn convert_float_times(
    groups: &mut [Sequences],
    gap_constraints: GapConstraints,
    is_f32: bool,
    query_context: &QueryContext,
) -> Result<GapConstraints> {
    let GapConstraints { min_gap, max_gap, max_span, is_contiguous } = gap_constraints;
    if min_gap.or(max_gap).or(max_span).is_none() {
        return Ok(gap_constraints);
    }

    let mut chunks = Vec::new();
    for group in groups {
        if let EventTimes::Explicit(times) = &mut group.times {
            chunks.extend(times.chunks_mut(TIMES_PER_CHUNK));
        }
    }
    let times = chunks.iter().flat_map(|chunk| chunk.iter());
    let max_time =
        times.fold(f64::MIN_POSITIVE, |max, &time| max.max(decode_float_time(time).abs()));
    // A tick is `10^-scale`.
    let scale = MAX_DIGITS - (max_time.log10().floor() as i32 + 1);

    let convert_chunk = |chunk: &mut [i64]| -> Result<bool> {
        query_context.check_cancelled().into_datafusion()?;
        Ok(convert_to_ticks(chunk, scale, is_f32))
    };
    let is_rounded = chunks
        .into_par_iter()
        .map(convert_chunk)
        .try_reduce(|| false, |left, right| Ok(left || right))?;

    let convert_bound = |option_name: &str, bits: Option<u64>, is_lower| {
        let Some(bound) = bits.map(f64::from_bits) else { return Ok(None) };
        let tick_count = Decimal::from_float(bound, false)
            .map(|decimal| decimal.to_scaled_bound(scale, is_lower));
        if is_rounded && bound > 0.0 && tick_count < Some(MIN_ROUNDED_BOUND) {
            return exec_err!(
                "time has values up to {max_time:e}, which need more than {MAX_DIGITS} digits to \
                 be compared with {option_name} => {bound}; exclude extreme times, or cast time to \
                 a DECIMAL with the required precision"
            );
        }
        Ok(tick_count)
    };
    Ok(GapConstraints {
        min_gap: convert_bound("min_gap", min_gap, true)?,
        max_gap: convert_bound("max_gap", max_gap, false)?,
        max_span: convert_bound("max_span", max_span, false)?,
        is_contiguous,
    })
}

/// Replaces each of the encoded `times` by its number of ticks of `10^-scale`. Returns whether any
/// time was rounded.
fn convert_to_ticks(times: &mut [i64], scale: i32, is_f32: bool) -> bool {
    // Fast path for times of at most `F64_DIGITS` digits. The factor is exact, so the round trip
    // below is correctly rounded.
    let short_scale = scale - (MAX_DIGITS - F64_DIGITS);
    let short_factor = (!is_f32 && (0..=MAX_EXACT_POWER_OF_TEN).contains(&short_scale))
        .then(|| 10i128.pow(short_scale as u32) as f64);

    let mut is_rounded = false;
    for entry in times {
        let time = decode_float_time(*entry);
        if let Some(factor) = short_factor
            && (time * factor).round() / factor == time
        {
            *entry = (time * factor).round() as i64 * 10i64.pow((scale - short_scale) as u32);
        } else if let Some(decimal) = Decimal::from_float(time, is_f32) {
            let ticks = decimal.to_scaled_integer(scale);
            *entry = ticks.value as i64;
            is_rounded |= !ticks.is_exact;
        }
    }
    is_rounded
}
