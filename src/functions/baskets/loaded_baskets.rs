//! The baskets of a running call, and the output columns that are computed from them.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::itemset::{
    Baskets, IntersectionCache, ItemOutputMap, ItemsetAlgorithm, ItemsetSource, TidsetIndex,
};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{SearchContext, SearchResult};
use datafusion_mining_algorithms::statistics::support_to_min_count;
use datafusion_mining_algorithms::utility::UtilityIndex;

use super::levels::ItemLevels;
use super::{ATTRIBUTES, BasketInput, ItemListColumn};
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::BasketTable;
use crate::encoding::format_literal;
use crate::encoding::item_attributes::align_item_attributes;
use crate::encoding::value_dictionary::ValueDictionary;
use crate::execution::{ExecutionContext, OutputBatchBuilder, PatternFilter};
use crate::signature::OutputColumn;
use crate::signature::columns::IDS;

/// The encoded baskets of a running call, with their ancestors, ranges and attributes.
pub struct LoadedBaskets {
    pub table: BasketTable,
    pub levels: ItemLevels,
    lists: &'static [ItemListColumn],
    /// For each attribute, its value for each item code.
    attribute_values: Vec<ValueDictionary>,
    attribute_columns: Vec<AttributeColumn>,
    /// One index for each group, built on first use by `ids` or by the search for ancestor rules.
    tidset_indexes: Vec<OnceLock<SearchResult<TidsetIndex>>>,
    /// With `utility`, one index for each group, built on first use.
    pub(super) utility_indexes: Vec<OnceLock<SearchResult<UtilityIndex>>>,
}

/// An output column that lists one attribute's value for each item of the pattern part `part`.
struct AttributeColumn {
    column: OutputColumn,
    part: PatternPart,
    attribute_index: usize,
}

impl BasketInput {
    /// Adds ancestors, ranges and attributes to `table`, for a result that has the columns `lists`.
    pub fn prepare_table(
        &self,
        mut table: BasketTable,
        context: &ExecutionContext,
        lists: &'static [ItemListColumn],
    ) -> Result<LoadedBaskets> {
        let levels = context
            .run_with_load_timer(|context| self.levels.add_level_items(&mut table, context))?;

        let mut attribute_values = Vec::from_iter(levels.level_attribute());
        if let Some(rows) = context.get_relation(&ATTRIBUTES) {
            attribute_values.extend(align_item_attributes(
                ATTRIBUTES.name,
                rows,
                &table.vocabulary,
            )?);
        }
        let mut attribute_columns = Vec::new();
        for &list in lists {
            for (attribute_index, column) in self.build_attribute_columns(list).enumerate() {
                attribute_columns.push(AttributeColumn {
                    column,
                    part: list.part,
                    attribute_index,
                });
            }
        }

        let mut tidset_indexes = Vec::new();
        if self.needs_ids(context) || levels.taxonomy.is_some() {
            tidset_indexes.resize_with(table.transactions.groups.len(), OnceLock::new);
        }
        let mut utility_indexes = Vec::new();
        if table.utilities.is_some() {
            utility_indexes.resize_with(table.transactions.groups.len(), OnceLock::new);
        }
        Ok(LoadedBaskets {
            table,
            levels,
            lists,
            attribute_values,
            attribute_columns,
            tidset_indexes,
            utility_indexes,
        })
    }
}

impl LoadedBaskets {
    /// Returns the value that the list column `column` has for each item code.
    pub fn get_item_values(&self, column: &OutputColumn) -> Option<ArrayRef> {
        let values = if self.lists.iter().any(|list| column.is_computed_as(&list.spec)) {
            &self.table.vocabulary.values
        } else {
            let attribute = self
                .attribute_columns
                .iter()
                .find(|attribute| column.is_computed_as(&attribute.column))?;
            &self.attribute_values[attribute.attribute_index]
        };
        Some(Arc::clone(&values.array))
    }

    /// Returns each attribute column of `list`, with its value for each item code.
    fn iter_attributes(
        &self,
        list: ItemListColumn,
    ) -> impl Iterator<Item = (&OutputColumn, &ValueDictionary)> {
        self.attribute_columns
            .iter()
            .filter(move |attribute| attribute.part == list.part)
            .map(|attribute| (&attribute.column, &self.attribute_values[attribute.attribute_index]))
    }

    /// Whether the search must output item codes, because attributes, `ids` or per-item thresholds
    /// are looked up by code.
    pub fn needs_codes(&self, filter: &PatternFilter) -> bool {
        self.attribute_columns.iter().any(|attribute| filter.is_column_required(&attribute.column))
            || filter.is_column_required(&IDS)
            || self.levels.thresholds.is_some()
    }

    /// Calls `search` with the baskets of `group`, which may be in memory or in a spill file.
    pub fn with_itemset_source(
        &self,
        group: usize,
        algorithm: ItemsetAlgorithm,
        search: impl FnOnce(ItemsetSource) -> SearchResult,
    ) -> SearchResult {
        let conflicts = self.levels.conflicts.as_ref();
        self.table.with_source(group, algorithm, |source| {
            search(ItemsetSource { item_conflicts: conflicts, ..source })
        })
    }

    /// Calls `search` with the baskets of `group`. The table must come from
    /// [`BasketInput::load_baskets`], which keeps it in memory.
    pub fn with_baskets(
        &self,
        group: usize,
        search: impl FnOnce(Baskets) -> SearchResult,
    ) -> SearchResult {
        let weights = self.table.transactions.groups.contrast_weights(group);
        let mut baskets = self.table.group_baskets(group).with_weights(weights.as_deref());
        baskets.item_conflicts = self.levels.conflicts.as_ref();
        search(baskets)
    }

    /// Returns the lowest per-item minimum support, or `None` without per-item thresholds.
    pub fn min_item_support(&self) -> Option<f64> {
        self.levels.thresholds.as_ref()?.min_support()
    }

    /// Calls `mine` on the `source` of a group: once, or once for each class of per-item
    /// thresholds. In the second case, the decoder must call [`Self::apply_item_thresholds`].
    ///
    /// `mine` must use the source, output map and search context that it receives, because the
    /// items may have been renumbered.
    pub fn mine_by_threshold(
        &self,
        context: &ExecutionContext,
        source: ItemsetSource,
        output_map: ItemOutputMap,
        search: &SearchContext,
        mine: impl Fn(ItemsetSource, ItemOutputMap, &SearchContext) -> SearchResult,
    ) -> SearchResult {
        source.with_dense_codes(output_map, search, |source, output_map, search, renumbering| {
            let mine_source = |search: &SearchContext| mine(source, output_map, search);
            let Some(thresholds) = &self.levels.thresholds else { return mine_source(search) };
            let parts: Vec<_> = self.lists.iter().map(|list| list.part).collect();
            thresholds.search_each_class(
                context.compute_min_count(search.total_weight),
                &parts,
                search,
                renumbering,
                mine_source,
            )
        })
    }

    /// With per-item thresholds, keeps only the rows whose count reaches the threshold of an item
    /// in one of their `lists`.
    pub fn apply_item_thresholds(
        &self,
        columns: &mut OutputBatchBuilder,
        context: &ExecutionContext,
        lists: &[&FlatLists],
        counts: &[u64],
    ) {
        let Some(thresholds) = &self.levels.thresholds else { return };
        let mask = columns.map_rows_with_total(|row, total_weight| {
            let min_count = context.compute_min_count(total_weight);
            lists.iter().any(|items| {
                thresholds.is_frequent(&items[row], counts[row], total_weight, min_count)
            })
        });
        columns.retain_rows(mask.into());
    }

    /// Returns the map from item codes to search output. If the items are small integers and
    /// `needs_codes` is false, the search outputs item values, which avoids decoding; otherwise it
    /// outputs codes.
    pub fn create_output_map(&self, needs_codes: bool) -> ItemOutputMap<'_> {
        ItemOutputMap(self.table.vocabulary.integer_values().filter(|_| !needs_codes))
    }

    /// Computes the column `list` and its attribute columns from `items`, which were written with
    /// `output_map`.
    pub fn compute_item_columns(
        &self,
        columns: &mut OutputBatchBuilder,
        list: ItemListColumn,
        items: FlatLists,
        output_map: ItemOutputMap,
    ) -> Result<()> {
        for (column, values) in self.iter_attributes(list) {
            columns.compute_column(column, |_| values.decode_lists(&items))?;
        }
        columns.compute_column(&list.spec, |_| {
            self.table.vocabulary.decode_item_lists(items, output_map.0.is_some())
        })
    }

    /// Returns an upper bound in bytes on the columns of [`Self::compute_item_columns`]. `items`
    /// has one slice for each list column of the result.
    pub fn estimate_items_size(&self, items: &[&[Item]], filter: &PatternFilter) -> usize {
        let mut size = 0;
        for (list, items) in self.lists.iter().zip(items) {
            if filter.is_column_required(&list.spec) {
                size += self.table.vocabulary.values.sizes.sum_sizes(items);
            }
            for (column, values) in self.iter_attributes(*list) {
                if filter.is_column_required(column) {
                    size += values.sizes.sum_sizes(items);
                }
            }
        }
        size
    }

    /// Returns the tidsets of the items that can occur in the patterns of `group`.
    pub fn get_tidset_index(
        &self,
        group: usize,
        context: &ExecutionContext,
    ) -> SearchResult<&TidsetIndex> {
        let index = self.tidset_indexes[group].get_or_init(|| {
            let min_count = self.compute_min_item_count(group, context);
            TidsetIndex::new(self.table.group_baskets(group), min_count, context.query_context)
        });
        index.as_ref().map_err(Clone::clone)
    }

    /// Returns the count below which an item occurs in no pattern of `group`.
    pub(super) fn compute_min_item_count(&self, group: usize, context: &ExecutionContext) -> u64 {
        let total_weight = self.table.transactions.groups.total_weights[group];
        let min_count =
            if context.finds_rare_patterns() { 1 } else { context.compute_min_count(total_weight) };
        self.min_item_support()
            .map_or(min_count, |support| support_to_min_count(support, total_weight).min(min_count))
    }

    /// Computes the column `ids`. `append_items` appends the items of a row to a buffer.
    pub fn compute_ids_column(
        &self,
        columns: &mut OutputBatchBuilder,
        context: &ExecutionContext,
        append_items: impl Fn(usize, &mut Vec<Item>),
    ) -> Result<()> {
        let transactions = &self.table.transactions;
        let Some(ids) = &transactions.ids else { return Ok(()) };
        columns.compute_column(&IDS, |columns| {
            let mut tidsets = FlatLists::default();
            for_each_pattern(columns, append_items, |group, items, cache| {
                let index = self.get_tidset_index(group, context).into_datafusion()?;
                let first_transaction = transactions.groups.transaction_range(group).start;
                let has_weight = |transaction: &usize| {
                    transactions.weights.as_ref().is_none_or(|weights| weights[*transaction] > 0)
                };
                tidsets.push(
                    index
                        .compute_tidset(items, cache)
                        .map(|offset| first_transaction + offset)
                        .filter(has_weight)
                        .map(|transaction| transaction as u32),
                );
                Ok(())
            })?;
            ids.decode_lists(&tidsets)
        })
    }

    /// Estimates the count of the `k`-th most frequent pattern from the count of the `k`-th most
    /// frequent item.
    pub fn estimate_kth_count(&self, k: usize) -> u64 {
        if !self.table.is_in_memory() {
            return self.table.transactions.groups.total_weights[0].div_ceil(4);
        }
        let mut counts = self.table.all_baskets().count_items();
        let rank = (k - 1).min(counts.len() / 4);
        if counts.is_empty() {
            0
        } else {
            *counts.select_nth_unstable_by(rank, |left, right| right.cmp(left)).1
        }
    }

    /// If the result is empty, adds a note with the conditions that may have removed its rows, or
    /// else with the support of the most frequent item.
    pub fn add_empty_result_note(&self, context: &ExecutionContext) {
        context.add_note_if_empty(|| {
            let counts = self.table.all_baskets().count_items().into_iter().enumerate();
            let (item, count) = counts.max_by_key(|&(_, count)| count)?;
            let totals = self.table.transactions.groups.total_weights.iter();
            let is_frequent = totals
                .clone()
                .any(|&total_weight| count >= context.compute_min_count(total_weight))
                || self.levels.thresholds.is_some();
            if let Some(note) = context.describe_unmet_conditions().filter(|_| is_frequent) {
                return Some(note);
            }

            let item = format_literal(&self.table.vocabulary.values.array, item);
            let total_weight: f64 = totals.map(|&total_weight| total_weight as f64).sum();
            let support = count as f64 / total_weight;
            Some(format!(
                "no patterns; the most frequent item, {item}, is in {count} of {total_weight} \
                 baskets (support {support:.3})"
            ))
        });
    }
}

/// Calls `visit` with the group and the items of each row of `columns`, and with a cache for the
/// index of that group. `append_items` appends the items of a row to a buffer.
pub(super) fn for_each_pattern(
    columns: &OutputBatchBuilder,
    append_items: impl Fn(usize, &mut Vec<Item>),
    mut visit: impl FnMut(usize, &[Item], &mut IntersectionCache) -> Result<()>,
) -> Result<()> {
    let mut items = Vec::new();
    let mut cache = IntersectionCache::default();
    let mut last_group = 0;
    columns.iter_row_groups().enumerate().try_for_each(|(row, group)| {
        if std::mem::replace(&mut last_group, group) != group {
            cache = IntersectionCache::default();
        }
        items.clear();
        append_items(row, &mut items);
        visit(group, &items, &mut cache)
    })
}
