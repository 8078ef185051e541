//! Replaces the items of loaded baskets, to add taxonomy ancestors or to turn numbers into ranges.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::itemset::Baskets;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::QueryContext;

use super::deduplicate::remap_and_deduplicate;
use super::runs::check_item_count;
use super::table::{BasketTable, SpilledData};
use super::utilities::{BasketUtilities, BuilderCapacity, UtilityBasketBuilder};
use crate::common::error::IntoDataFusion;
use crate::encoding::cast_strict;
use crate::encoding::vocabulary::Vocabulary;

impl BasketTable {
    /// Returns the text of each item, indexed by code.
    pub fn format_items(&self) -> Result<StringArray> {
        Ok(cast_strict(&self.vocabulary.values.array, &DataType::Utf8)?.as_string().clone())
    }

    /// Replaces each item by the indices into `labels` that `get_replacement(group, item)` returns,
    /// and makes `labels` the vocabulary. Returns the new code of each label.
    pub(super) fn replace_items<'a>(
        &mut self,
        labels: StringArray,
        get_replacement: impl Fn(usize, Item) -> &'a [u32],
        query_context: &QueryContext,
    ) -> Result<Vec<Item>> {
        let (vocabulary, mut codes) =
            Vocabulary::merge_partitions(&[Arc::new(labels)], query_context)?;
        let codes = codes.remove(0);
        let groups = &self.transactions.groups;

        let append_replacements = |group, baskets: Baskets, lists: &mut FlatLists| {
            for (items, _) in baskets.iter() {
                items.iter().for_each(|&item| lists.values.extend(get_replacement(group, item)));
                lists.finish_list();
            }
        };
        let encode_labels = |mut lists: FlatLists| {
            remap_and_deduplicate(
                &mut lists,
                |label| codes[label as usize],
                vocabulary.len(),
                query_context,
            )
            .into_datafusion()?;
            Ok(lists)
        };

        if let Some(SpilledData::Baskets(spilled_baskets)) = &mut self.spilled {
            *spilled_baskets = spilled_baskets.rewrite_items(|baskets| {
                let mut lists = FlatLists::default();
                query_context.check_cancelled().into_datafusion()?;
                append_replacements(0, baskets, &mut lists);
                encode_labels(lists)
            })?;
        } else if let Some(utilities) = self.utilities.take() {
            let capacity = BuilderCapacity {
                basket_count: self.transactions.transaction_count,
                value_count: self.count_replacements(&get_replacement, query_context)?,
                code_count: vocabulary.len(),
            };
            self.reservation.try_grow(vocabulary.memory_size()).into_datafusion()?;
            let iter_new_items = |group, item| {
                get_replacement(group, item).iter().map(|&label| codes[label as usize])
            };
            self.replace_utility_items(utilities, capacity, iter_new_items, query_context)?;
        } else {
            let value_count = self.count_replacements(&get_replacement, query_context)?;
            let basket_count = self.transactions.transaction_count;
            let lists_size = (value_count + basket_count) * size_of::<u32>();
            self.reservation.try_grow(lists_size + vocabulary.memory_size()).into_datafusion()?;

            let mut lists = FlatLists::with_capacity(basket_count, value_count);
            for group in 0..groups.len() {
                self.scan_group(group, query_context, &mut |baskets| {
                    append_replacements(group, baskets, &mut lists);
                    Ok(())
                })
                .into_datafusion()?;
            }
            self.basket_items = encode_labels(lists)?;
        }

        self.vocabulary = vocabulary;
        self.resize_reservation()?;
        Ok(codes)
    }

    /// Returns the number of items that all baskets have after a replacement, with duplicates.
    fn count_replacements<'a>(
        &self,
        get_replacement: impl Fn(usize, Item) -> &'a [u32],
        query_context: &QueryContext,
    ) -> Result<usize> {
        let mut value_count = 0;
        for group in 0..self.transactions.groups.len() {
            self.scan_group(group, query_context, &mut |baskets| {
                let lengths =
                    baskets.values().iter().map(|&item| get_replacement(group, item).len());
                value_count += lengths.sum::<usize>();
                Ok(())
            })
            .into_datafusion()?;
        }
        check_item_count(value_count)?;
        Ok(value_count)
    }

    /// Replaces each item by `iter_new_items(group, item)`. Every new item receives the utility of
    /// the item that it replaces, so an ancestor has the sum of its descendants in the basket.
    fn replace_utility_items<I: Iterator<Item = Item>>(
        &mut self,
        utilities: BasketUtilities,
        capacity: BuilderCapacity,
        iter_new_items: impl Fn(usize, Item) -> I,
        query_context: &QueryContext,
    ) -> Result<()> {
        let size = UtilityBasketBuilder::estimate_size(utilities.sum_type, capacity);
        self.reservation.try_grow(size).into_datafusion()?;
        let mut builder = UtilityBasketBuilder::new(utilities.sum_type, capacity);
        let mut value_index = 0;
        for group in 0..self.transactions.groups.len() {
            self.scan_group(group, query_context, &mut |baskets| {
                for (items, _) in baskets.iter() {
                    for &item in items {
                        let utility = utilities.get_value(value_index);
                        iter_new_items(group, item)
                            .for_each(|item| builder.add_item(item, utility));
                        value_index += 1;
                    }
                    builder.finish_basket();
                }
                Ok(())
            })
            .into_datafusion()?;
        }
        let (basket_items, utilities) = builder.finish(utilities.scales);
        self.basket_items = basket_items;
        self.utilities = Some(utilities);
        Ok(())
    }
}
