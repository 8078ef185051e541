//! Baskets with a value for each item.

use super::UtilityTask;
use super::integer::UtilityInteger;
use crate::Item;
use crate::itemset::{Baskets, ItemsetKind};
use crate::search::{MemoryReservation, ObjectiveValue, SearchContext, SearchResult};

/// The baskets of one group, with the value of each of their items.
#[derive(Clone, Copy, Debug)]
pub struct UtilityBaskets<'a> {
    pub baskets: Baskets<'a>,
    pub values: UtilityValues<'a>,
    pub scale: UtilityScale,
}

/// One integer for each element of [`Baskets::values`], already multiplied by the basket's weight.
#[derive(Clone, Copy, Debug)]
pub enum UtilityValues<'a> {
    Int64(&'a [i64]),
    Int128(&'a [i128]),
}

impl UtilityValues<'_> {
    #[inline]
    pub(super) fn get(self, index: usize) -> i128 {
        match self {
            Self::Int64(values) => values[index].into(),
            Self::Int128(values) => values[index],
        }
    }

    /// Returns the sum of the absolute values, or `None` if it overflows.
    pub(super) fn sum_magnitudes(self) -> Option<i128> {
        match self {
            Self::Int64(values) => Some(values.iter().map(|v| i128::from(v.unsigned_abs())).sum()),
            Self::Int128(values) => {
                values.iter().try_fold(0i128, |sum, value| sum.checked_add(value.checked_abs()?))
            }
        }
    }

    pub(super) fn to_vec<U: UtilityInteger>(self) -> Vec<U> {
        match self {
            Self::Int64(values) => values.iter().map(|&value| U::saturate(value.into())).collect(),
            Self::Int128(values) => values.iter().map(|&value| U::saturate(value)).collect(),
        }
    }
}

/// The number that an integer utility represents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UtilityScale {
    #[default]
    Integer,
    /// The integer divided by `10^scale`.
    Decimal { scale: i8 },
    /// The integer multiplied by `2^exponent`, and rounded to a float.
    Float { exponent: i32 },
}

impl UtilityScale {
    /// Returns the value of the output column. `Integer` saturates at the limits of `i64`.
    #[inline]
    pub fn to_objective_value(self, utility: i128) -> ObjectiveValue {
        match self {
            Self::Integer => ObjectiveValue::Integer(i64::saturate(utility)),
            Self::Decimal { scale } => ObjectiveValue::Decimal { unscaled: utility, scale },
            Self::Float { exponent } => {
                ObjectiveValue::Float(libm::scalbn(utility as f64, exponent))
            }
        }
    }

    #[inline]
    pub fn to_f64(self, utility: i128) -> f64 {
        self.to_objective_value(utility).to_f64().expect("a utility is never NULL")
    }
}

/// What all threads and rounds of one search read.
pub(super) struct SearchInput<'a, U> {
    pub task: &'a UtilityTask<'a>,
    /// `task.input.values` in the integer type of the search.
    pub values: &'a [U],
    pub has_negative_values: bool,
    /// Shorter itemsets are not emitted. At least 1.
    pub min_length: usize,
    /// Every item code, in ascending order: the columns of the input.
    pub items: Vec<Item>,
    /// The number of leading items of a path that determine its search partition. Zero if the
    /// search is not partitioned.
    pub partition_depth: usize,
    /// The count of each item if the search is partitioned. It orders the candidates above
    /// `partition_depth`, because a local utility depends on the threshold of each task.
    pub item_counts: Vec<u64>,
    _reservation: MemoryReservation,
}

impl<'a, U: UtilityInteger> SearchInput<'a, U> {
    pub fn try_new(
        task: &'a UtilityTask<'a>,
        values: &'a [U],
        search: &SearchContext,
    ) -> SearchResult<Self> {
        let baskets = task.input.baskets;
        let bytes_per_item = size_of::<Item>() + size_of::<u64>();
        let reservation = search.query_context.try_reserve(baskets.code_count * bytes_per_item)?;
        let item_counts = search.partitions.map_or(Vec::new(), |_| baskets.count_items());
        let frequent_counts =
            item_counts.iter().copied().filter(|&count| count >= search.min_count);
        Ok(Self {
            task,
            values,
            has_negative_values: values.iter().any(|&value| value < U::ZERO),
            min_length: 1,
            items: (0..baskets.code_count as Item).collect(),
            partition_depth: search
                .partitions
                .map_or(0, |partitions| partitions.compute_prefix_length(frequent_counts)),
            item_counts,
            _reservation: reservation,
        })
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.task.kind == ItemsetKind::Closed
    }
}
