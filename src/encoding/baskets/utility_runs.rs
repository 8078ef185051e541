//! Merges the runs of all partitions into baskets whose items have utilities.
//!
//! Baskets without utilities drop repeated items in place. Here their values must be added, which
//! needs the scale of the group, so the runs are first gathered with their repeated items.

use std::ops::Range;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext, SearchResult};
use rayon::prelude::*;

use super::deduplicate::LISTS_PER_CANCELLATION_CHECK;
use super::gather::{gather_runs, take_ordered_runs};
use super::runs::RunChunk;
use super::utilities::{BasketUtilities, BuilderCapacity, UtilityBasketBuilder};
use super::utility_reader::describe_items;
use crate::common::error::IntoDataFusion;
use crate::encoding::exact_sums::{ScaleBuilder, SumScale, SumType, Summands};
use crate::encoding::index_maps::remap_indices;
use crate::encoding::transactions::{Transactions, describe_transaction};
use crate::encoding::vocabulary::Vocabulary;
use crate::encoding::{NO_CODE, format_literal};

/// The number of items that a thread looks up at a time.
const ITEMS_PER_TASK: usize = 1 << 16;

/// The concatenated runs of each basket, with the utility of each of their items.
pub(super) struct UtilityRuns<'a> {
    /// The final item codes, including `NO_CODE` and duplicates.
    items: FlatLists,
    summands: Summands,
    transactions: &'a Transactions,
    vocabulary: &'a Vocabulary,
    query_context: &'a QueryContext,
}

impl<'a> UtilityRuns<'a> {
    /// `chunks` have final indices and codes. `summands` has the utilities of each partition, of
    /// which there must be at least one, in the order of the items of `chunks`.
    pub fn new(
        mut chunks: Vec<RunChunk>,
        mut summands: Vec<Summands>,
        transactions: &'a Transactions,
        vocabulary: &'a Vocabulary,
        query_context: &'a QueryContext,
    ) -> SearchResult<Self> {
        let basket_count = transactions.transaction_count;
        if summands.len() == 1
            && let Some(items) = take_ordered_runs(&mut chunks, basket_count)
        {
            let summands = summands.remove(0);
            return Ok(Self { items, summands, transactions, vocabulary, query_context });
        }

        // Gather the input position of each item, and then look up both its code and its utility.
        let item_count = summands.iter().map(Summands::len).sum();
        let mut reservation = query_context.try_reserve(item_count * size_of::<u32>())?;
        let mut codes = Vec::with_capacity(item_count);
        for chunk in &mut chunks {
            query_context.check_cancelled()?;
            let first_position = codes.len() as u32;
            codes.extend_from_slice(&chunk.items);
            chunk
                .items
                .iter_mut()
                .zip(first_position..)
                .for_each(|(item, position)| *item = position);
        }
        let mut items = gather_runs(chunks, basket_count, None, query_context)?;

        reservation.try_grow(summands.iter().map(Summands::memory_size).sum())?;
        let summands = Summands::concat(summands).take(&items.values);
        query_context.check_cancelled()?;
        items.values.par_chunks_mut(ITEMS_PER_TASK).for_each(|items| remap_indices(items, &codes));
        Ok(Self { items, summands, transactions, vocabulary, query_context })
    }

    /// Returns the distinct items of each basket and their utilities, after adding their size to
    /// `reservation`.
    pub fn merge(
        self,
        reservation: &mut MemoryReservation,
    ) -> Result<(FlatLists, BasketUtilities)> {
        let sum_type = self.summands.sum_type();
        let groups = &self.transactions.groups;
        let capacity = BuilderCapacity {
            basket_count: self.items.len(),
            value_count: self.items.values.len(),
            code_count: self.vocabulary.len(),
        };
        let size = UtilityBasketBuilder::estimate_size(sum_type, capacity)
            + groups.len() * size_of::<SumScale>();
        reservation.try_grow(size).into_datafusion()?;

        let mut builder = UtilityBasketBuilder::new(sum_type, capacity);
        let mut scales = Vec::with_capacity(groups.len());
        for group in 0..groups.len() {
            let baskets = groups.transaction_range(group);
            let scale = self.compute_scale(baskets.clone())?;
            self.add_baskets(&mut builder, scale, baskets)?;
            scales.push(scale);
        }
        Ok(builder.finish(scales))
    }

    fn get_weight(&self, basket: usize) -> u64 {
        self.transactions.weights.as_ref().map_or(1, |weights| weights[basket])
    }

    fn poll_cancellation(&self, basket: usize) -> Result<()> {
        if basket.is_multiple_of(LISTS_PER_CANCELLATION_CHECK) {
            self.query_context.check_cancelled().into_datafusion()?;
        }
        Ok(())
    }

    /// Returns the scale of the group that consists of `baskets`.
    fn compute_scale(&self, baskets: Range<usize>) -> Result<SumScale> {
        let sum_type = self.summands.sum_type();
        let mut builder = ScaleBuilder::new(sum_type);
        // The scale of the other types does not depend on the values.
        if sum_type == SumType::Float {
            for basket in baskets {
                self.poll_cancellation(basket)?;
                builder.add(&self.summands, self.items.get_range(basket), self.get_weight(basket));
            }
        }
        Ok(builder.finish())
    }

    /// Adds the `baskets` of one group to `builder`.
    fn add_baskets(
        &self,
        builder: &mut UtilityBasketBuilder,
        scale: SumScale,
        baskets: Range<usize>,
    ) -> Result<()> {
        let mut total_magnitude = 0;
        for basket in baskets {
            self.poll_cancellation(basket)?;
            let weight = self.get_weight(basket);
            let range = self.items.get_range(basket);
            total_magnitude = scale
                .add_magnitudes(total_magnitude, &self.summands, range.clone(), weight)
                .ok_or_else(|| self.create_overflow_error(basket))?;
            for (&item, index) in self.items[basket].iter().zip(range) {
                builder
                    .add_item(item, scale.to_integer(&self.summands, index) * i128::from(weight));
            }
            builder.finish_basket();
        }
        Ok(())
    }

    #[cold]
    fn create_overflow_error(&self, basket: usize) -> DataFusionError {
        let basket = match &self.transactions.ids {
            Some(ids) => describe_transaction(std::slice::from_ref(&ids.array), basket),
            None => {
                let items = self.items[basket].iter().copied().filter(|&item| item != NO_CODE);
                let format_item =
                    |item| format_literal(&self.vocabulary.values.array, item as usize);
                describe_items(&format!(
                    "[{}]",
                    items.map(format_item).collect::<Vec<_>>().join(", ")
                ))
            }
        };
        let sum_type = self.summands.sum_type();
        let advice = match sum_type {
            SumType::Integer => "cast utility to DECIMAL(38, 0) or DOUBLE",
            SumType::Decimal { .. } => "cast utility to DOUBLE",
            SumType::Float => "divide utility by a constant",
        };
        exec_datafusion_err!(
            "utility overflows at {basket}: the sum of the absolute values, each times its weight, \
             exceeds the range of {}; {advice}",
            sum_type.format_sql()
        )
    }
}
