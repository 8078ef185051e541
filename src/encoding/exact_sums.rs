//! Converts a numeric column to integers with a common scale, so that its sums are exact.
//!
//! Floating-point addition is not associative, so a sum would depend on the order of the rows and
//! on how threads divide them. Every finite double is an integer times a power of two, however.
//! With the lowest such power in a group as the unit, all values are integers, and a sum is rounded
//! only once, when it is converted back. If these integers would not fit in an `i128`, the unit is
//! raised until they do, which rounds the smallest values.
//!
//! Each group has its own [`SumScale`], because a filter on a group column removes the other groups
//! from the input and must not change the result.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Float64Type, Int64Type,
};
use datafusion::common::Result;
use datafusion_mining_algorithms::search::ObjectiveValue;
use datafusion_mining_algorithms::utility::UtilityScale;
use rayon::prelude::*;

use super::{format_literal, normalize_type};

/// The magnitudes of the scaled doubles of a group add up to at most 2 to this power. The other
/// bits of an `i128` let a taxonomy repeat each value at every level.
const FLOAT_SUM_BITS: i32 = 121;

/// The number of stored mantissa bits of a double.
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The exponent of the smallest positive double.
const MIN_EXPONENT: i32 = f64::MIN_EXP - f64::MANTISSA_DIGITS as i32;

/// The type of the sums of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SumType {
    Integer,
    Decimal { scale: i8 },
    Float,
}

impl SumType {
    /// Returns `None` if `data_type` is not numeric.
    pub fn from_input_type(data_type: &DataType) -> Option<Self> {
        match normalize_type(data_type) {
            DataType::Decimal32(_, scale)
            | DataType::Decimal64(_, scale)
            | DataType::Decimal128(_, scale)
            | DataType::Decimal256(_, scale) => {
                Some(Self::Decimal { scale: scale.min(DECIMAL128_MAX_PRECISION as i8) })
            }
            other if other.is_integer() => Some(Self::Integer),
            other => other.is_floating().then_some(Self::Float),
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Integer => DataType::Int64,
            Self::Decimal { scale } => DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale),
            Self::Float => DataType::Float64,
        }
    }

    /// Returns the name of [`Self::data_type`] in SQL, for error messages.
    pub fn format_sql(self) -> String {
        match self {
            Self::Integer => "BIGINT".into(),
            Self::Decimal { scale } => format!("DECIMAL({DECIMAL128_MAX_PRECISION}, {scale})"),
            Self::Float => "DOUBLE".into(),
        }
    }

    /// Builds an array of [`Self::data_type`] from results of [`SumScale::to_objective_value`].
    pub fn build_array(self, values: impl Iterator<Item = ObjectiveValue>) -> ArrayRef {
        match self {
            Self::Integer => Arc::new(Int64Array::from_iter(values.map(|value| match value {
                ObjectiveValue::Integer(integer) => Some(integer),
                _ => None,
            }))),
            Self::Decimal { .. } => {
                let values = values.map(|value| match value {
                    ObjectiveValue::Decimal { unscaled, .. } => Some(unscaled),
                    _ => None,
                });
                Arc::new(Decimal128Array::from_iter(values).with_data_type(self.data_type()))
            }
            Self::Float => Arc::new(Float64Array::from_iter(values.map(|value| match value {
                ObjectiveValue::Float(float) => Some(float),
                _ => None,
            }))),
        }
    }
}

/// The values of a numeric column in one partition, before they are scaled.
pub struct Summands {
    sum_type: SumType,
    values: SummandValues,
}

enum SummandValues {
    Integers(Vec<i64>),
    Decimals(Vec<i128>),
    Floats(Vec<f64>),
}

/// A value that is NULL, NaN, infinite, or outside the range of its [`SumType`].
pub struct InvalidSummand {
    /// The index in the appended array.
    pub index: usize,
    /// The value as a SQL literal.
    pub text: String,
}

impl Summands {
    pub fn new(sum_type: SumType) -> Self {
        let values = match sum_type {
            SumType::Integer => SummandValues::Integers(Vec::new()),
            SumType::Decimal { .. } => SummandValues::Decimals(Vec::new()),
            SumType::Float => SummandValues::Floats(Vec::new()),
        };
        Self { sum_type, values }
    }

    /// Appends the values of `array`, or returns one that cannot be added and appends nothing.
    pub fn try_append(&mut self, array: &ArrayRef) -> Result<Result<(), InvalidSummand>> {
        let reject = |index| Ok(Err(InvalidSummand { index, text: format_literal(array, index) }));
        // The cast replaces a value that is out of range by NULL.
        let numbers = cast(array, &self.sum_type.data_type())?;
        if numbers.null_count() > 0
            && let Some(index) = (0..numbers.len()).find(|&index| numbers.is_null(index))
        {
            return reject(index);
        }
        match &mut self.values {
            SummandValues::Integers(values) => {
                values.extend_from_slice(numbers.as_primitive::<Int64Type>().values());
            }
            SummandValues::Decimals(values) => {
                values.extend_from_slice(numbers.as_primitive::<Decimal128Type>().values());
            }
            SummandValues::Floats(values) => {
                let floats = numbers.as_primitive::<Float64Type>().values();
                if let Some(index) = floats.iter().position(|float| !float.is_finite()) {
                    return reject(index);
                }
                values.extend_from_slice(floats);
            }
        }
        Ok(Ok(()))
    }

    /// Concatenates `partitions`, of which there must be at least one, and which have one type.
    pub fn concat(mut partitions: Vec<Self>) -> Self {
        use SummandValues::{Decimals, Floats, Integers};
        let mut result = partitions.remove(0);
        for partition in partitions {
            match (&mut result.values, partition.values) {
                (Integers(values), Integers(other)) => values.extend(other),
                (Decimals(values), Decimals(other)) => values.extend(other),
                (Floats(values), Floats(other)) => values.extend(other),
                _ => unreachable!("the partitions of a column have one type"),
            }
        }
        result
    }

    /// Returns the values at `indices`.
    pub fn take(&self, indices: &[u32]) -> Self {
        fn take_values<T: Copy + Send + Sync>(values: &[T], indices: &[u32]) -> Vec<T> {
            indices.par_iter().map(|&index| values[index as usize]).collect()
        }
        let values = match &self.values {
            SummandValues::Integers(values) => {
                SummandValues::Integers(take_values(values, indices))
            }
            SummandValues::Decimals(values) => {
                SummandValues::Decimals(take_values(values, indices))
            }
            SummandValues::Floats(values) => SummandValues::Floats(take_values(values, indices)),
        };
        Self { sum_type: self.sum_type, values }
    }

    pub fn sum_type(&self) -> SumType {
        self.sum_type
    }

    /// Returns the approximate sum of the absolute values. Decimals count without their scale.
    pub fn estimate_magnitude(&self) -> f64 {
        match &self.values {
            SummandValues::Integers(values) => {
                values.iter().map(|&value| (value as f64).abs()).sum()
            }
            SummandValues::Decimals(values) => {
                values.iter().map(|&value| (value as f64).abs()).sum()
            }
            SummandValues::Floats(values) => values.iter().map(|value| value.abs()).sum(),
        }
    }

    pub fn len(&self) -> usize {
        match &self.values {
            SummandValues::Integers(values) => values.len(),
            SummandValues::Decimals(values) => values.len(),
            SummandValues::Floats(values) => values.len(),
        }
    }

    pub fn memory_size(&self) -> usize {
        match &self.values {
            SummandValues::Integers(values) => values.capacity() * size_of::<i64>(),
            SummandValues::Decimals(values) => values.capacity() * size_of::<i128>(),
            SummandValues::Floats(values) => values.capacity() * size_of::<f64>(),
        }
    }
}

/// The magnitude of a finite double, which is `mantissa * 2^exponent`.
#[derive(Clone, Copy)]
struct FloatParts {
    mantissa: u64,
    exponent: i32,
}

impl FloatParts {
    #[inline]
    fn new(float: f64) -> Self {
        let bits = float.abs().to_bits();
        let fraction = bits & ((1 << FRACTION_BITS) - 1);
        match (bits >> FRACTION_BITS) as i32 {
            0 => Self { mantissa: fraction, exponent: MIN_EXPONENT },
            biased_exponent => Self {
                mantissa: fraction | 1 << FRACTION_BITS,
                exponent: MIN_EXPONENT + biased_exponent - 1,
            },
        }
    }

    /// Returns the nearest multiple of `2^unit_exponent`, in these units. It must fit in an `i128`.
    #[inline]
    fn round_to_units(self, unit_exponent: i32) -> i128 {
        let mantissa = i128::from(self.mantissa);
        // The limit only affects results that are zero either way.
        let shift = self.exponent.abs_diff(unit_exponent).min(i128::BITS - 1);
        if self.exponent >= unit_exponent {
            mantissa << shift
        } else {
            ((mantissa >> (shift - 1)) + 1) >> 1
        }
    }
}

/// Derives the [`SumScale`] of a group from all its values, in any order.
#[derive(Clone, Copy)]
pub struct ScaleBuilder {
    sum_type: SumType,
    /// Every value is a multiple of 2 to this power.
    low_exponent: i32,
    /// Every magnitude is below 2 to this power.
    high_exponent: i32,
    /// The number of values, each multiplied by its weight.
    weighted_count: u128,
}

impl ScaleBuilder {
    pub fn new(sum_type: SumType) -> Self {
        Self { sum_type, low_exponent: 0, high_exponent: MIN_EXPONENT, weighted_count: 0 }
    }

    /// Adds the values in `range`, each of which occurs `weight` times.
    #[inline]
    pub fn add(&mut self, summands: &Summands, range: Range<usize>, weight: u64) {
        let SummandValues::Floats(values) = &summands.values else { return };
        self.weighted_count += range.len() as u128 * u128::from(weight);
        for &value in values[range].iter().filter(|&&value| value != 0.0) {
            let FloatParts { mantissa, exponent } = FloatParts::new(value);
            self.low_exponent = self.low_exponent.min(exponent + mantissa.trailing_zeros() as i32);
            self.high_exponent = self.high_exponent.max(exponent + mantissa.ilog2() as i32 + 1);
        }
    }

    pub fn finish(self) -> SumScale {
        let count_bits = self.weighted_count.next_power_of_two().ilog2() as i32;
        let exponent = self.low_exponent.max(self.high_exponent + count_bits - FLOAT_SUM_BITS);
        let unit = match self.sum_type {
            SumType::Integer => UtilityScale::Integer,
            SumType::Decimal { scale } => UtilityScale::Decimal { scale },
            SumType::Float => UtilityScale::Float { exponent },
        };
        let max_magnitude = match self.sum_type {
            SumType::Integer => i64::MAX as u128,
            SumType::Decimal { .. } => 10u128.pow(DECIMAL128_MAX_PRECISION.into()) - 1,
            SumType::Float => (f64::MAX / unit.to_f64(1)) as u128,
        };
        SumScale { unit, max_magnitude }
    }
}

/// Converts the values of one group to integers, and sums of these integers back.
#[derive(Clone, Copy, Debug)]
pub struct SumScale {
    /// The value that the integer 1 represents.
    pub unit: UtilityScale,
    /// The largest integer that the [`SumType`] can represent.
    max_magnitude: u128,
}

impl SumScale {
    /// Converts the value at `index`, which must have been added to the [`ScaleBuilder`].
    #[inline]
    pub fn to_integer(self, summands: &Summands, index: usize) -> i128 {
        match &summands.values {
            SummandValues::Integers(values) => values[index].into(),
            SummandValues::Decimals(values) => values[index],
            SummandValues::Floats(values) => {
                let exponent = match self.unit {
                    UtilityScale::Float { exponent } => exponent,
                    _ => 0,
                };
                let magnitude = FloatParts::new(values[index]).round_to_units(exponent);
                if values[index] < 0.0 { -magnitude } else { magnitude }
            }
        }
    }

    /// Adds the magnitude of each integer in `range`, times `weight`, to `total`. Returns `None` if
    /// the result overflows the [`SumType`]. If the total of a group does not, then no sum of its
    /// values does, whatever their signs.
    #[inline]
    pub fn add_magnitudes(
        self,
        total: u128,
        summands: &Summands,
        range: Range<usize>,
        weight: u64,
    ) -> Option<u128> {
        let magnitudes = range.map(|index| self.to_integer(summands, index).unsigned_abs());
        let magnitude = magnitudes.fold(0, u128::saturating_add).saturating_mul(weight.into());
        total.checked_add(magnitude).filter(|&total| total <= self.max_magnitude)
    }

    /// Returns the output value of `sum`.
    #[inline]
    pub fn to_objective_value(self, sum: i128) -> ObjectiveValue {
        self.unit.to_objective_value(sum)
    }

    #[inline]
    pub fn to_f64(self, sum: i128) -> f64 {
        self.unit.to_f64(sum)
    }
}
