//! Encodes event times as integer ticks, and converts gap and span bounds to the same unit.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err};

use super::decimal::Decimal;
use super::float_times::{decode_float_time, encode_float_time};
use crate::encoding::{cast_strict, format_literal, normalize_type};

const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;

/// The unit of a time column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeScale {
    /// A number with the given count of fractional digits: 0 for integers and event positions.
    FixedPoint(i8),
    /// A floating-point number. `convert_float_times` chooses the tick after all times are loaded.
    Float { is_f32: bool },
    /// A date, time or duration with this many nanoseconds per tick.
    Temporal(i128),
}

impl TimeScale {
    /// The scale of sequences without times, in which the time of an event is its position.
    pub const POSITIONS: Self = Self::FixedPoint(0);

    /// Returns the scale of a time column of `data_type`, or `None` if that is not a valid time
    /// type.
    pub fn from_data_type(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match normalize_type(data_type) {
            normalized if normalized.is_integer() => Self::FixedPoint(0),
            normalized if normalized.is_floating() => Self::Float { is_f32: normalized == Float32 },
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
                Self::FixedPoint(scale)
            }
            Date32 => Self::Temporal(NANOSECONDS_PER_DAY),
            Date64 => Self::Temporal(get_nanoseconds_per_unit(TimeUnit::Millisecond)),
            Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => {
                Self::Temporal(get_nanoseconds_per_unit(unit))
            }
            _ => return None,
        })
    }

    /// Returns integers with the same order as `times`, which must not contain NULL.
    pub fn encode_times(self, times: &ArrayRef) -> Result<Vec<i64>> {
        let times = &cast_strict(times, &normalize_type(times.data_type()))?;
        match self {
            Self::Float { .. } => {
                let encode_time = |&time: &f64| match time.is_finite() {
                    true => Ok(encode_float_time(time)),
                    false => {
                        exec_err!("time must be finite, not {time}; exclude such rows with WHERE")
                    }
                };
                let times = cast_strict(times, &DataType::Float64)?;
                times.as_primitive::<Float64Type>().values().iter().map(encode_time).collect()
            }
            Self::FixedPoint(scale) if times.data_type().is_decimal() => {
                let times = cast_strict(times, &DataType::Decimal128(38, scale))?;
                let encode_time = |(row, &digits): (usize, &i128)| {
                    i64::try_from(digits).map_err(|_| {
                        exec_datafusion_err!(
                            "time {} has more than 18 digits; subtract the earliest time, or cast \
                             the column to a DECIMAL with a smaller scale if that changes no value",
                            format_literal(&times, row)
                        )
                    })
                };
                let digits = times.as_primitive::<Decimal128Type>().values();
                digits.iter().enumerate().map(encode_time).collect()
            }
            _ => {
                let is_time32 = matches!(times.data_type(), DataType::Time32(_));
                let times = if is_time32 { &cast_strict(times, &DataType::Int32)? } else { times };
                let ticks = cast_strict(times, &DataType::Int64)?;
                Ok(ticks.as_primitive::<Int64Type>().values().to_vec())
            }
        }
    }

    /// The inverse of [`Self::encode_times`], for times of the normalized `data_type`.
    pub(super) fn decode_times(self, times: Vec<i64>, data_type: &DataType) -> Result<ArrayRef> {
        let mut array: ArrayRef = match self {
            Self::Float { .. } => {
                Arc::new(Float64Array::from_iter_values(times.into_iter().map(decode_float_time)))
            }
            Self::FixedPoint(scale) if data_type.is_decimal() => {
                let digits = Decimal128Array::from_iter_values(times.into_iter().map(i128::from));
                Arc::new(digits.with_precision_and_scale(38, scale)?)
            }
            _ => Arc::new(Int64Array::from(times)),
        };
        if matches!(data_type, DataType::Time32(_)) {
            array = cast_strict(&array, &DataType::Int32)?;
        }
        cast_strict(&array, data_type)
    }

    /// Converts a bound on the time between events to the unit of [`Self::encode_times`]. For float
    /// times, returns the bits of the bound. The error describes the expected value.
    pub fn encode_time_bound(
        self,
        value: &ScalarValue,
        is_lower: bool,
    ) -> Result<u64, &'static str> {
        const EXPECTED_NON_NEGATIVE: &str = "zero or more";
        if let Self::Temporal(nanoseconds_per_tick) = self {
            let nanoseconds = u128::try_from(interval_to_nanoseconds(value)?)
                .map_err(|_| EXPECTED_NON_NEGATIVE)?;
            let tick_count = if is_lower {
                nanoseconds.div_ceil(nanoseconds_per_tick as u128)
            } else {
                nanoseconds / nanoseconds_per_tick as u128
            };
            return Ok(tick_count.try_into().unwrap_or(u64::MAX));
        }

        // Parse the shortest text of the value, so that the double 2.01 is exactly 2.01.
        let text = value.cast_to(&DataType::Utf8).ok().filter(|_| value.data_type().is_numeric());
        let text = text.ok_or("a number")?.to_string();
        let decimal = Decimal::parse(&text).ok_or("a finite number")?;
        match self {
            _ if decimal.is_negative() => Err(EXPECTED_NON_NEGATIVE),
            Self::FixedPoint(scale) => Ok(decimal.to_scaled_bound(scale.into(), is_lower)),
            _ => text.parse().map(|bound: f64| bound.abs().to_bits()).map_err(|_| "a number"),
        }
    }
}

fn get_nanoseconds_per_unit(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Converts an interval or duration to nanoseconds. The error describes the expected value.
fn interval_to_nanoseconds(value: &ScalarValue) -> Result<i128, &'static str> {
    use ScalarValue::*;
    let to_nanoseconds = |count: i64, unit| i128::from(count) * get_nanoseconds_per_unit(unit);
    match *value {
        IntervalMonthDayNano(Some(interval)) if interval.months == 0 => {
            Ok(i128::from(interval.days) * NANOSECONDS_PER_DAY + i128::from(interval.nanoseconds))
        }
        IntervalDayTime(Some(interval)) => Ok(i128::from(interval.days) * NANOSECONDS_PER_DAY
            + to_nanoseconds(interval.milliseconds.into(), TimeUnit::Millisecond)),
        IntervalMonthDayNano(_) | IntervalYearMonth(_) => {
            Err("an interval of fixed length, such as INTERVAL '30 days' for a month")
        }
        DurationSecond(Some(count)) => Ok(to_nanoseconds(count, TimeUnit::Second)),
        DurationMillisecond(Some(count)) => Ok(to_nanoseconds(count, TimeUnit::Millisecond)),
        DurationMicrosecond(Some(count)) => Ok(to_nanoseconds(count, TimeUnit::Microsecond)),
        DurationNanosecond(Some(count)) => Ok(count.into()),
        _ => Err("an interval such as INTERVAL '30 minutes'"),
    }
}
