//! The columns of bit masks that `mask_projection` counts in, and the loops that compare them.

use std::ops::{BitAnd, BitOr, Range, Shl};
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i8x64};

use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// The number of heads in a column is padded to a multiple of this, so that the counting loop has
/// no scalar remainder.
const HEADS_PER_BLOCK: usize = 64;

/// An unsigned integer with one bit for each event of a window.
pub trait Mask:
    Copy
    + Default
    + PartialEq
    + Send
    + Sync
    + From<bool>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + 'static
{
    /// Returns the bits above the lowest set bit, or 0 if no bit is set.
    fn select_later_events(self) -> Self;

    /// Returns the number of bits above the lowest set bit, or 0 if no bit is set.
    fn count_bits_after_first(self) -> i8;

    /// Returns the number of bits above the highest set bit, or of all bits if none is set.
    fn count_bits_after_last(self) -> i8;
}

macro_rules! impl_mask {
    ($($integer:ty),*) => {$(
        impl Mask for $integer {
            #[inline(always)]
            fn select_later_events(self) -> Self {
                self ^ self.wrapping_neg()
            }

            #[inline(always)]
            fn count_bits_after_first(self) -> i8 {
                self.select_later_events().count_ones() as i8
            }

            #[inline(always)]
            fn count_bits_after_last(self) -> i8 {
                self.leading_zeros() as i8
            }
        }
    )*};
}
impl_mask!(u16, u32, u64);

/// Columns of masks, all of the same length.
pub struct MaskMatrix<T> {
    pub masks: Vec<T>,
    /// [`Mask::count_bits_after_last`] of each of `masks`.
    last_offsets: Vec<i8>,
    pub column_length: usize,
    _reservation: MemoryReservation,
}

/// Returns the length of a column for `head_count` heads.
pub fn pad_length(head_count: usize) -> usize {
    head_count.next_multiple_of(HEADS_PER_BLOCK)
}

impl<T: Mask> MaskMatrix<T> {
    /// Allocates `column_count` columns of zeros.
    pub fn try_new(
        column_count: usize,
        head_count: usize,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let column_length = pad_length(head_count);
        let mask_count = column_count * column_length;
        let reservation = query_context.try_reserve(mask_count * (size_of::<T>() + 1))?;
        Ok(Self {
            masks: vec![T::default(); mask_count],
            last_offsets: Vec::new(),
            column_length,
            _reservation: reservation,
        })
    }

    /// Computes `last_offsets`, after `masks` is filled.
    pub fn finish(mut self, query_context: &QueryContext) -> Arc<Self> {
        self.last_offsets = vec![0; self.masks.len()];
        dispatch!(query_context.simd_level, _ => {
            for (offset, mask) in self.last_offsets.iter_mut().zip(&self.masks) {
                *offset = mask.count_bits_after_last();
            }
        });
        Arc::new(self)
    }

    #[inline(always)]
    fn get_range(&self, column: u32) -> Range<usize> {
        column as usize * self.column_length..(column as usize + 1) * self.column_length
    }

    #[inline(always)]
    pub fn get_column(&self, column: u32) -> &[T] {
        &self.masks[self.get_range(column)]
    }

    #[inline(always)]
    pub fn get_last_offsets(&self, column: u32) -> &[i8] {
        &self.last_offsets[self.get_range(column)]
    }
}

/// Returns the number of indices at which `left` is less than `right`.
#[inline(always)]
pub fn count_less<S: Simd>(simd: S, left: &[i8], right: &[i8]) -> u64 {
    let mut count = 0;
    for (left, right) in left.chunks_exact(HEADS_PER_BLOCK).zip(right.chunks_exact(HEADS_PER_BLOCK))
    {
        let is_less = i8x64::from_slice(simd, left).simd_lt(i8x64::from_slice(simd, right));
        count += u64::from(is_less.to_bitmask().count_ones());
    }
    count
}

/// Returns the number of indices at which `left` and `right` have a common bit.
#[inline(always)]
pub fn count_intersections<T: Mask>(left: &[T], right: &[T]) -> u64 {
    let mut count = 0;
    for (&left, &right) in left.iter().zip(right) {
        count += u32::from(left & right != T::default());
    }
    count.into()
}
