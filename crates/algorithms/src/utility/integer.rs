//! The integer types in which the search sums utilities and counts, and vectors of them.
//!
//! Every value that the search computes is a sum of distinct input values, so it cannot overflow a
//! type that holds the sum of all absolute values.

use std::array;
use std::ops::{Add, AddAssign, BitAnd, Sub, SubAssign};

/// `i32`, `i64` or `i128`.
pub trait UtilityInteger:
    Copy
    + Default
    + Ord
    + Send
    + Sync
    + Add<Output = Self>
    + AddAssign
    + Sub<Output = Self>
    + SubAssign
    + BitAnd<Output = Self>
    + From<i8>
    + Into<i128>
{
    const ZERO: Self;
    const MIN: Self;
    const MAX: Self;

    /// Returns the value of this type that is nearest to `value`.
    fn saturate(value: i128) -> Self;

    /// Converts a sum of weights.
    #[inline(always)]
    fn to_count(self) -> u64 {
        self.into() as u64
    }
}

macro_rules! impl_utility_integer {
    ($($integer:ty),*) => {$(
        impl UtilityInteger for $integer {
            const ZERO: Self = 0;
            const MIN: Self = <$integer>::MIN;
            const MAX: Self = <$integer>::MAX;

            #[inline(always)]
            fn saturate(value: i128) -> Self {
                value.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}
impl_utility_integer!(i32, i64, i128);

pub const LANE_COUNT: usize = 8;

/// For each byte, -1 in the lanes of its set bits and 0 in the others.
static LANE_MASKS: [[i8; LANE_COUNT]; 256] = {
    let mut masks = [[0; LANE_COUNT]; 256];
    let mut index = 0;
    while index < 256 * LANE_COUNT {
        let bits = index / LANE_COUNT;
        let lane = index % LANE_COUNT;
        masks[bits][lane] = -(((bits >> lane) & 1) as i8);
        index += 1;
    }
    masks
};

/// A vector of integers. It is an array because `fearless_simd` has no 128-bit lanes. Inside
/// `dispatch!`, the compiler turns each operation on a narrower type into SIMD instructions.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Vector<U>(pub [U; LANE_COUNT]);

impl<U: UtilityInteger> Vector<U> {
    #[inline(always)]
    pub fn splat(value: U) -> Self {
        Self([value; LANE_COUNT])
    }

    /// Returns all ones in the lanes of the set `bits`, and zero in the others.
    #[inline(always)]
    pub fn from_bits(bits: u8) -> Self {
        let mask = &LANE_MASKS[usize::from(bits)];
        Self(array::from_fn(|lane| mask[lane].into()))
    }

    #[inline(always)]
    pub fn positive_part(self) -> Self {
        self.combine(Self::default(), U::max)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.combine(other, U::min)
    }

    #[inline(always)]
    pub fn sum_lanes(self) -> U {
        self.0.into_iter().fold(U::ZERO, U::add)
    }

    #[inline(always)]
    fn combine(mut self, other: Self, operation: impl Fn(U, U) -> U) -> Self {
        for lane in 0..LANE_COUNT {
            self.0[lane] = operation(self.0[lane], other.0[lane]);
        }
        self
    }
}

impl<U: UtilityInteger> Add for Vector<U> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.combine(other, U::add)
    }
}

impl<U: UtilityInteger> BitAnd for Vector<U> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.combine(other, U::bitand)
    }
}

/// Adds each of `summands` to the vector at the same index of `sums`.
#[inline(always)]
pub fn add_vectors<U: UtilityInteger>(sums: &mut [Vector<U>], summands: &[Vector<U>]) {
    for (sum, &summand) in sums.iter_mut().zip(summands) {
        *sum = *sum + summand;
    }
}

/// Returns the integer at index `lane` of the concatenated `vectors`.
#[inline(always)]
pub fn get_lane<U: Copy>(vectors: &[Vector<U>], lane: usize) -> U {
    vectors[lane / LANE_COUNT].0[lane % LANE_COUNT]
}

#[inline(always)]
pub fn get_lane_mut<U>(vectors: &mut [Vector<U>], lane: usize) -> &mut U {
    &mut vectors[lane / LANE_COUNT].0[lane % LANE_COUNT]
}
