//! Basket weights with which a count bounds the net change of a segment in one direction.
//!
//! The high bits of a weight are the basket's *gain*, its change in that direction, rounded up. A
//! minimum count therefore prunes by the gain of a segment, which no subsegment's net change
//! exceeds. The low bits are the basket's *loss*, its change in the opposite direction, rounded
//! down, so that the gain minus the loss bounds the net change of the segment itself.
//!
//! Every weight is at least 1. Two itemsets then have equal counts only if they have equal tidsets,
//! so the closed itemsets are the same as with any other positive weights.

use super::segment_table::SegmentTable;
use crate::search::{Direction, MemoryReservation, QueryContext, SearchResult};

/// The total gain and the total loss are scaled to at most this many bits before rounding, so that
/// both fit in one `u64` afterwards.
const TOTAL_BITS: u32 = if cfg!(test) { 8 } else { 29 };

/// The number of leading bits that rounding keeps. A vertical bitmap has a copy of a basket for
/// each set bit of its weight, so more bits would make the search slower.
const SIGNIFICANT_BITS: u32 = 4;

/// The weights of the distinct baskets for one direction.
pub(super) struct BoundWeights {
    pub weights: Vec<u64>,
    total_gain: i128,
    /// Gains and losses are in units of 2 to this power.
    unit_shift: u32,
    /// The position of the gain in a weight.
    gain_shift: u32,
    /// The number of baskets whose loss was raised from 0 to 1 to give them a weight.
    raised_basket_count: u64,
    _reservation: MemoryReservation,
}

impl BoundWeights {
    pub fn new(
        table: &SegmentTable,
        direction: Direction,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let changes = table.iter_net_changes().map(|change| apply_direction(change, direction));
        let reservation = query_context.try_reserve(changes.len() * size_of::<u64>())?;
        let total_increase = table.get_total_change(Direction::Maximize);
        let total_decrease = table.get_total_change(Direction::Minimize);
        let total_bits = i128::BITS - total_increase.max(total_decrease).leading_zeros();
        let unit_shift = total_bits.saturating_sub(TOTAL_BITS);

        let total_loss =
            if direction == Direction::Maximize { total_decrease } else { total_increase };
        let max_loss = (total_loss >> unit_shift) as u64 + changes.len() as u64;
        let gain_shift = u64::BITS - max_loss.leading_zeros();
        let mut raised_basket_count = 0;
        let compute_weight = |change: i128| {
            if change > 0 {
                return round_up(divide_rounding_up(change, unit_shift)) << gain_shift;
            }
            let loss = round_down((-change >> unit_shift) as u64);
            raised_basket_count += u64::from(loss == 0);
            loss.max(1)
        };
        let weights = changes.map(compute_weight).collect();
        Ok(Self {
            weights,
            total_gain: table.get_total_change(direction),
            unit_shift,
            gain_shift,
            raised_basket_count,
            _reservation: reservation,
        })
    }

    /// Returns the count that a segment needs for a net change of `min_change`, which must be
    /// positive.
    pub fn compute_min_count(&self, min_change: i128) -> u64 {
        divide_rounding_up(min_change.min(self.total_gain + 1), self.unit_shift) << self.gain_shift
    }

    /// Whether a segment with `count` may have the net change for which `min_count` was computed.
    #[inline]
    pub fn may_reach(&self, count: u64, min_count: u64) -> bool {
        let loss = count & ((1 << self.gain_shift) - 1);
        count >> self.gain_shift
            >= (min_count >> self.gain_shift) + loss.saturating_sub(self.raised_basket_count)
    }
}

/// Negates `change` if `direction` is `Minimize`, so that a greater result is better.
#[inline]
pub(super) fn apply_direction(change: i128, direction: Direction) -> i128 {
    if direction == Direction::Maximize { change } else { -change }
}

/// Divides the positive `change` by `1 << shift`.
#[inline]
fn divide_rounding_up(change: i128, shift: u32) -> u64 {
    ((change - 1) >> shift) as u64 + 1
}

/// A mask of the bits of `value` after its first `SIGNIFICANT_BITS`.
#[inline]
fn compute_rounding_mask(value: u64) -> u64 {
    u64::MAX.unbounded_shr(value.leading_zeros() + SIGNIFICANT_BITS)
}

#[inline]
fn round_down(value: u64) -> u64 {
    value & !compute_rounding_mask(value)
}

#[inline]
fn round_up(value: u64) -> u64 {
    let mask = compute_rounding_mask(value);
    (value + mask) & !mask
}
