//! The utility of each item of each basket, as exact integers.

use std::ops::Range;

use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::utility::UtilityValues;

use crate::encoding::exact_sums::{SumScale, SumType};

/// The utilities of a `BasketTable`.
pub struct BasketUtilities {
    pub sum_type: SumType,
    /// The scale of each group.
    pub scales: Vec<SumScale>,
    /// For each item of each basket, the sum of its values times the weight of the basket.
    values: UtilityVector,
}

enum UtilityVector {
    Int64(Vec<i64>),
    Int128(Vec<i128>),
}

impl BasketUtilities {
    pub(super) fn get_value(&self, index: usize) -> i128 {
        match &self.values {
            UtilityVector::Int64(values) => values[index].into(),
            UtilityVector::Int128(values) => values[index],
        }
    }

    pub(super) fn slice_values(&self, range: Range<usize>) -> UtilityValues<'_> {
        match &self.values {
            UtilityVector::Int64(values) => UtilityValues::Int64(&values[range]),
            UtilityVector::Int128(values) => UtilityValues::Int128(&values[range]),
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        let values_size = match &self.values {
            UtilityVector::Int64(values) => values.capacity() * size_of::<i64>(),
            UtilityVector::Int128(values) => values.capacity() * size_of::<i128>(),
        };
        values_size + self.scales.capacity() * size_of::<SumScale>()
    }
}

/// Upper bounds on the contents of a [`UtilityBasketBuilder`].
#[derive(Clone, Copy)]
pub(super) struct BuilderCapacity {
    pub basket_count: usize,
    /// The number of items in all baskets.
    pub value_count: usize,
    pub code_count: usize,
}

/// Builds baskets of distinct items, and adds up the utilities of a repeated item.
pub(super) struct UtilityBasketBuilder {
    sum_type: SumType,
    items: FlatLists,
    values: UtilityVector,
    /// The utilities of the current basket.
    pending_values: Vec<i128>,
    /// For each item, the 1-based index of its last occurrence in `items.values`, or 0.
    last_occurrences: Vec<u32>,
}

impl UtilityBasketBuilder {
    pub fn new(sum_type: SumType, capacity: BuilderCapacity) -> Self {
        let BuilderCapacity { basket_count, value_count, code_count } = capacity;
        let values = match sum_type {
            SumType::Integer => UtilityVector::Int64(Vec::with_capacity(value_count)),
            _ => UtilityVector::Int128(Vec::with_capacity(value_count)),
        };
        Self {
            sum_type,
            items: FlatLists::with_capacity(basket_count, value_count),
            values,
            pending_values: Vec::new(),
            last_occurrences: vec![0; code_count],
        }
    }

    /// Returns the bytes that [`Self::new`] allocates.
    pub fn estimate_size(sum_type: SumType, capacity: BuilderCapacity) -> usize {
        let BuilderCapacity { basket_count, value_count, code_count } = capacity;
        let value_size =
            if sum_type == SumType::Integer { size_of::<i64>() } else { size_of::<i128>() };
        (basket_count + value_count + code_count) * size_of::<u32>() + value_count * value_size
    }

    /// Adds `item` to the current basket, unless it is `NO_CODE`. The caller has checked that no
    /// sum overflows.
    #[inline]
    pub fn add_item(&mut self, item: Item, utility: i128) {
        let Some(occurrence) = self.last_occurrences.get_mut(item as usize) else { return };
        let basket_start = self.items.values.len() - self.pending_values.len();
        if *occurrence as usize > basket_start {
            self.pending_values[*occurrence as usize - basket_start - 1] += utility;
        } else {
            self.items.values.push(item);
            self.pending_values.push(utility);
            *occurrence = self.items.values.len() as u32;
        }
    }

    #[inline]
    pub fn finish_basket(&mut self) {
        self.items.finish_list();
        match &mut self.values {
            UtilityVector::Int64(values) => {
                values.extend(self.pending_values.drain(..).map(|utility| utility as i64));
            }
            UtilityVector::Int128(values) => values.append(&mut self.pending_values),
        }
    }

    /// Returns the items and the utilities of all baskets, whose groups have these `scales`.
    pub fn finish(self, scales: Vec<SumScale>) -> (FlatLists, BasketUtilities) {
        (self.items, BasketUtilities { sum_type: self.sum_type, scales, values: self.values })
    }
}
