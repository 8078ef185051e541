//! The functions that return itemsets. This module declares their output columns, and implements
//! `frequent_itemsets`, `closed_itemsets`, `maximal_itemsets` and `high_utility_itemsets`.

pub mod closed_itemsets;
pub mod colossal_itemsets;
pub mod frequent_itemsets;
pub mod generator_itemsets;
pub mod high_utility_itemsets;
pub mod maximal_itemsets;
pub mod rare_itemsets;
pub mod representative_itemsets;
pub mod summaries;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::itemset::{
    AUTO, ItemOutputMap, ItemsetAlgorithm, ItemsetBatch, ItemsetKind, ResidualFilter,
    mine_closed_within_constraint,
};
use datafusion_mining_algorithms::search::{PatternBatch, PatternSink, SearchContext};

use self::high_utility_itemsets::{benefits_from_utility_search, search_by_utility};
use super::baskets::loaded_baskets::LoadedBaskets;
use super::baskets::utility::UTILITY_COLUMN;
use super::baskets::{BasketInput, ItemListColumn, bind_algorithm};
use super::options::build_contrast_columns;
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder};
use crate::encoding::baskets::SpillingLoader;
use crate::encoding::build_length_array;
use crate::execution::{
    BatchSplitter, ExecutionContext, OutputBatchBuilder, PartitionedPlanSpec, SearchJob,
    is_search_bounded_by,
};
use crate::signature::columns::{COUNT, LENGTH, SUPPORT};
use crate::signature::{
    BoundingClauses, Capabilities, ColumnRole, ColumnSpec, ColumnType, Condition, OptionKey,
    OutputColumn,
};

pub const AMONG: OptionKey<Condition> = OptionKey::condition(
    "among",
    "Compares only the frequent itemsets that satisfy this condition with each other. A `WHERE` \
     clause, in contrast, filters the finished result.",
);

pub const ITEMS_COLUMN: ColumnSpec = ColumnSpec::new(
    "items",
    ColumnType::List,
    "The items of the itemset, in ascending order. They have the same type as in the input.",
)
.with_role(ColumnRole::Set(PatternPart::Whole));

pub const ITEMSET_COLUMNS: &[ColumnSpec] = &[ITEMS_COLUMN, LENGTH, COUNT, SUPPORT];

pub const ITEM_LIST: ItemListColumn =
    ItemListColumn { spec: ITEMS_COLUMN, part: PatternPart::Whole, attribute_prefix: "" };

#[derive(Debug)]
struct MineItemsets {
    kind: ItemsetKind,
    algorithm: ItemsetAlgorithm,
    input: BasketInput,
    among: Option<Expr>,
}

fn bind_itemsets(binder: &mut CallBinder, kind: ItemsetKind) -> Result<BoundFunctionRef> {
    let input = BasketInput::bind(binder)?;
    let mut algorithm = bind_algorithm(binder, kind)?;
    let among = binder.bind_predicate(&AMONG, &build_itemset_columns(&input))?;

    // The textbook closed and maximal algorithms do not exclude itemsets that contain an item and
    // its ancestor, so they would compare an itemset with invalid supersets.
    if kind != ItemsetKind::Frequent && input.levels.has_conflicts() {
        algorithm = AUTO;
    }
    Ok(Arc::new(MineItemsets { kind, algorithm, input, among }))
}

/// Returns the clauses that can bound a search with `algorithm`.
pub fn get_bounding_clauses(algorithm: ItemsetAlgorithm) -> BoundingClauses {
    BoundingClauses::from_streaming(algorithm.is_streaming)
}

/// Returns the output columns of a function that returns itemsets.
pub fn build_itemset_columns(input: &BasketInput) -> Vec<OutputColumn> {
    build_columns_with_utility(input, false)
}

/// As [`build_itemset_columns`]. If `is_utility_objective` is true, `utility` can bound the search.
fn build_columns_with_utility(
    input: &BasketInput,
    is_utility_objective: bool,
) -> Vec<OutputColumn> {
    let mut columns = input.build_columns(ITEMSET_COLUMNS);
    columns.extend(input.build_utility_column(is_utility_objective));
    columns.extend(build_contrast_columns(&input.transaction_columns));
    columns.extend(input.build_attribute_columns(ITEM_LIST));
    columns.extend(input.ids_column.clone());
    columns
}

/// Computes the columns of [`build_itemset_columns`] for a batch that was written with
/// `output_map`.
pub fn decode_itemsets(
    itemsets: ItemsetBatch,
    output_map: ItemOutputMap,
    input: &LoadedBaskets,
    context: &ExecutionContext,
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    input.apply_item_thresholds(columns, context, &[&itemsets.items], &itemsets.counts);
    input.compute_ids_column(columns, context, |row, items| items.extend(&itemsets.items[row]))?;
    columns.compute_column(&LENGTH, |_| Ok(build_length_array(&itemsets.items.offsets)))?;
    input.compute_item_columns(columns, ITEM_LIST, itemsets.items, output_map)?;
    columns.compute_count_columns(itemsets.counts)
}

/// As [`decode_itemsets`], but also looks up the column `utility`, which needs item codes.
fn decode_with_utility(
    itemsets: ItemsetBatch,
    output_map: ItemOutputMap,
    input: &LoadedBaskets,
    context: &ExecutionContext,
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    input.look_up_utility_column(columns, context, |row, items| {
        items.extend(&itemsets.items[row])
    })?;
    decode_itemsets(itemsets, output_map, input, context, columns)
}

impl BoundFunction for MineItemsets {
    type Loader = SpillingLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        build_columns_with_utility(&self.input, self.can_search_by_utility())
    }

    fn format_explain(&self) -> String {
        let among = self.among.as_ref().map(|among| format!(", among={}", among.human_display()));
        format!(
            "{}, algorithm={}{}",
            self.input.format_explain(),
            self.algorithm.name,
            among.unwrap_or_default()
        )
    }

    fn capabilities(&self) -> Capabilities {
        let is_bounded_by_among = self
            .among
            .as_ref()
            .is_some_and(|among| is_search_bounded_by(among, &self.output_columns()));
        let bounding_clauses = match self.among {
            Some(_) => BoundingClauses::None,
            None => get_bounding_clauses(self.algorithm),
        };
        Capabilities {
            needs_bound: !self.input.levels.has_thresholds && !is_bounded_by_among,
            bounding_clauses,
            can_raise_threshold: self.kind != ItemsetKind::Maximal && self.among.is_none(),
            can_partition_search: self.algorithm.name == AUTO.name && self.among.is_none(),
            ..Capabilities::SEARCH
        }
    }

    fn staged_partitioning(&self) -> Option<PartitionedPlanSpec> {
        self.input.staged_partitioning(self.kind, false).filter(|_| self.among.is_none())
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_spilling_loader(self.algorithm)
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let needs_whole_groups = false;
        self.input.for_each_table(loaders, context, &[ITEM_LIST], needs_whole_groups, |input| {
            match &self.among {
                None => self.search_table(input, context),
                Some(among) => self.search_table_among(among, input, context),
            }
        })
    }
}

impl MineItemsets {
    /// Whether the search can compute the utilities and prune by them. Otherwise they are looked up
    /// for the itemsets that it returns.
    fn can_search_by_utility(&self) -> bool {
        self.input.utility.is_some()
            && self.kind != ItemsetKind::Maximal
            && self.algorithm.name == AUTO.name
            && self.among.is_none()
            && !self.input.levels.has_thresholds
    }

    /// Searches with the `WHERE` clause as the constraint.
    fn search_table(&self, input: &LoadedBaskets, context: &ExecutionContext) -> Result<()> {
        let mut filter = context.create_filter(Some(&|column| input.get_item_values(column)))?;
        if self.can_search_by_utility() && benefits_from_utility_search(&filter, context) {
            return search_by_utility(self.kind, input, &filter, context);
        }
        filter.min_support_override = input.min_item_support();
        let needs_codes = context.has_top_k()
            || input.needs_codes(&filter)
            || filter.is_column_required(&UTILITY_COLUMN);
        let output_map = input.create_output_map(needs_codes);
        context.run_search(&SearchJob {
            source: input,
            filter: &filter,
            search_group: &|group, search, sink| {
                input.with_itemset_source(group, self.algorithm, |source| {
                    input.mine_by_threshold(
                        context,
                        source,
                        output_map,
                        search,
                        |source, output_map, search| {
                            source.mine_itemsets(self.kind, output_map, search, sink)
                        },
                    )
                })
            },
            decode: &|itemsets, columns| {
                decode_with_utility(itemsets, output_map, input, context, columns)
            },
            estimate_kth_count: Some(&|k| input.estimate_kth_count(k)),
        })
    }

    /// Searches with `among` as the constraint. `WHERE` then only filters the result.
    fn search_table_among(
        &self,
        among: &Expr,
        input: &LoadedBaskets,
        context: &ExecutionContext,
    ) -> Result<()> {
        let among_filter =
            context.create_filter_for(among, &|column| input.get_item_values(column))?;
        let splitter = BatchSplitter::new(context, input, &among_filter);
        let decode = &|itemsets, columns: &mut OutputBatchBuilder| {
            decode_with_utility(itemsets, ItemOutputMap::default(), input, context, columns)
        };

        let search_group = &|group, search: &SearchContext, sink: PatternSink<ItemsetBatch>| {
            // Retains the itemsets that satisfy the residual predicate: the part of `among` that
            // the constraint cannot express.
            let apply_residual = |batch: ItemsetBatch| {
                let mut copy = ItemsetBatch::default();
                copy.append(&batch);
                let mask = splitter.evaluate_residual(copy, group, decode);
                let mask = mask.map_err(|error| context.record_error(error))?;

                let mut retained = ItemsetBatch::default();
                for ((items, count), is_retained) in batch.iter().zip(mask) {
                    if is_retained {
                        retained.push(items.iter().copied(), count);
                    }
                }
                Ok(retained)
            };
            let residual = (!among_filter.is_exact()).then_some(&apply_residual as ResidualFilter);
            let constraint =
                among_filter.get_group_constraint(&input.table.transactions.groups, group);
            let search = search.with_constraint(&constraint);
            input.with_itemset_source(group, self.algorithm, |source| {
                mine_closed_within_constraint(source, self.kind, residual, &search, sink)
            })
        };

        context.run_search(&SearchJob {
            source: input,
            filter: &context.create_filter(None)?,
            search_group,
            decode,
            estimate_kth_count: None,
        })
    }
}
