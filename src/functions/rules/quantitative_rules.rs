//! The function `quantitative_rules`.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion_mining_algorithms::itemset::{
    IntersectionCache, ItemOutputMap, ItemsetAlgorithm, ItemsetBatch, ItemsetKind,
};
use datafusion_mining_algorithms::quantitative::welch::{MeanComparison, Population};
use datafusion_mining_algorithms::search::SearchResult;

use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::BasketLoader;
use crate::encoding::numbers::is_numeric;
use crate::encoding::target_loader::TargetLoader;
use crate::encoding::transactions::InputColumn;
use crate::encoding::{PartitionLoader, build_measure_array};
use crate::execution::{ExecutionContext, OutputBatchBuilder, SearchJob};
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::{ATTRIBUTES, BasketInput, ITEMSET_ALGORITHM, bind_algorithm};
use crate::functions::itemsets::{
    ITEM_LIST, ITEMSET_COLUMNS, build_itemset_columns, decode_itemsets, get_bounding_clauses,
};
use crate::functions::options::{THRESHOLD_OPTIONS, TRANSACTION_OPTIONS};
use crate::signature::columns::{IDS, LOG_P_VALUE, P_VALUE};
use crate::signature::{
    Capabilities, ColumnSpec, ColumnType, OptionKey, OutputColumn, SingleColumn,
};

pub static FUNCTION: Function = Function {
    name: "quantitative_rules",
    summary: "Finds frequent itemsets, each with the mean of a numeric column over its baskets.",
    details: "P-values are not corrected for the number of itemsets tested. See \
              [numbers](numbers.md).",
    example: "\
SELECT items, count, mean, overall_mean
FROM quantitative_rules(demo_shop(2000), columns => [region, category], target => price,
                        min_support => 0.02)
ORDER BY log_p_value LIMIT 5;",
    parameters: &[
        &[NUMERIC_TARGET.parameter],
        THRESHOLD_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        &[ITEMSET_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, STATISTICS_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: bind_quantitative_rules,
};

const NUMERIC_TARGET: OptionKey<SingleColumn> = OptionKey::column(
    "target",
    "The numeric column to average, which must have one value for each basket. Baskets in which it \
     is NULL or NaN are ignored. This option is required.",
);

const MEAN: ColumnSpec = ColumnSpec::new(
    "mean",
    ColumnType::Float64,
    "The mean of `target` over the baskets that contain the itemset.",
)
.into_nullable();

const OVERALL_MEAN: ColumnSpec = ColumnSpec::new(
    "overall_mean",
    ColumnType::Float64,
    "The mean of `target` over all baskets of the group.",
)
.into_nullable();

const WELCH_P_VALUE: ColumnSpec = P_VALUE.with_meaning(
    "The p-value of a two-sided Welch's t-test that compares the baskets with the itemset to all \
     other baskets. It is NULL if either side has fewer than two baskets, or if `target` is \
     constant.",
);

const STATISTICS_COLUMNS: &[ColumnSpec] = &[MEAN, OVERALL_MEAN, WELCH_P_VALUE, LOG_P_VALUE];

#[derive(Debug)]
struct QuantitativeRules {
    input: BasketInput,
    target: InputColumn,
    algorithm: ItemsetAlgorithm,
}

fn bind_quantitative_rules(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    let Some(target) = binder.bind_column(&NUMERIC_TARGET)? else {
        return Err(
            binder.plan_error("the option target is required, as in target => <numeric column>")
        );
    };
    if !is_numeric(target.data_type()) {
        let name = target.name();
        let data_type = target.data_type();
        return Err(binder.plan_error(format!(
            "target must be numeric, but {name} is {data_type}; cast it, or use \
             frequent_itemsets with contrast => <condition>"
        )));
    }
    let input = BasketInput::bind(binder)?;
    let algorithm = bind_algorithm(binder, ItemsetKind::Frequent)?;
    Ok(Arc::new(QuantitativeRules { input, target, algorithm }))
}

impl BoundFunction for QuantitativeRules {
    type Loader = BasketTargetLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let mut columns = build_itemset_columns(&self.input);
        columns.extend(STATISTICS_COLUMNS.iter().map(|spec| spec.to_column()));
        columns
    }

    fn format_explain(&self) -> String {
        let input = self.input.format_explain();
        let target = self.target.name();
        format!("{input}, target={target}, algorithm={}", self.algorithm.name)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            bounding_clauses: get_bounding_clauses(self.algorithm),
            can_raise_threshold: true,
            ..Capabilities::SEARCH
        }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        let targets = TargetLoader::new(&self.target, &self.input.transaction_columns)?;
        Ok(BasketTargetLoader { baskets: self.input.create_loader()?, targets })
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let (basket_loaders, target_loaders): (Vec<_>, Vec<_>) =
            loaders.into_iter().map(|loader| (loader.baskets, loader.targets)).unzip();
        let target_size: usize = target_loaders.iter().map(TargetLoader::memory_size).sum();
        let mut reservation =
            context.query_context.try_reserve(2 * target_size).into_datafusion()?;

        let with_ids = self.input.needs_ids(context);
        let mut table = BasketInput::merge_loaders(basket_loaders, with_ids, context)?;
        let targets = TargetLoader::merge_partitions(target_loaders, &mut table.transactions)?;
        let input = &self.input.prepare_table(table, context, &[ITEM_LIST])?;
        reservation.try_resize(2 * size_of_val(&targets[..])).into_datafusion()?;

        // The population of a group is created when its first itemset is decoded.
        let groups = &input.table.transactions.groups;
        let populations: Vec<OnceLock<SearchResult<_>>> =
            (0..groups.len()).map(|_| OnceLock::new()).collect();
        let get_population = |group: usize| {
            let create_population = || {
                let group_targets = &targets[groups.transaction_range(group)];
                let min_count = context.compute_min_count(groups.total_weights[group]);
                Population::new(
                    input.table.group_baskets(group),
                    group_targets,
                    min_count,
                    context.query_context,
                )
            };
            populations[group].get_or_init(create_population).as_ref().map_err(Clone::clone)
        };

        let filter = &context.create_filter(Some(&|column| input.get_item_values(column)))?;
        let decode = |itemsets: ItemsetBatch, columns: &mut OutputBatchBuilder| {
            if STATISTICS_COLUMNS.iter().any(|column| filter.is_column_required(column)) {
                compute_statistics(&itemsets, get_population, context, columns)?;
            }
            decode_itemsets(itemsets, ItemOutputMap::default(), input, context, columns)
        };
        context.run_search(&SearchJob {
            source: input,
            filter,
            search_group: &|group, search, sink| {
                input.with_itemset_source(group, self.algorithm, |source| {
                    source.mine_itemsets(
                        ItemsetKind::Frequent,
                        ItemOutputMap::default(),
                        search,
                        sink,
                    )
                })
            },
            decode: &decode,
            estimate_kth_count: None,
        })?;
        input.add_empty_result_note(context);
        Ok(())
    }
}

/// Computes the [`STATISTICS_COLUMNS`]. `get_population` returns the target values of a group.
fn compute_statistics<'a>(
    itemsets: &ItemsetBatch,
    get_population: impl Fn(usize) -> SearchResult<&'a Population<'a>>,
    context: &ExecutionContext,
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    let mut comparisons = Vec::new();
    let mut cache = IntersectionCache::default();
    let mut last_group = 0;
    for (items, group) in itemsets.items.iter().zip(columns.iter_row_groups()) {
        context.query_context.check_cancelled().into_datafusion()?;
        if std::mem::replace(&mut last_group, group) != group {
            cache = IntersectionCache::default();
        }
        comparisons
            .push(get_population(group).into_datafusion()?.compare_itemset(items, &mut cache));
    }

    let compute_log_p_values = || comparisons.iter().map(MeanComparison::compute_log_p_value);
    columns.compute_column(&MEAN, |_| {
        Ok(build_measure_array(comparisons.iter().map(|comparison| comparison.mean).collect()))
    })?;
    columns.compute_column(&OVERALL_MEAN, |_| {
        Ok(build_measure_array(
            comparisons.iter().map(|comparison| comparison.overall_mean).collect(),
        ))
    })?;
    columns.compute_column(&WELCH_P_VALUE, |_| {
        Ok(build_measure_array(compute_log_p_values().map(f64::exp).collect()))
    })?;
    columns
        .compute_column(&LOG_P_VALUE, |_| Ok(build_measure_array(compute_log_p_values().collect())))
}

/// Loads the baskets and the column `target` from the same batches.
struct BasketTargetLoader {
    baskets: BasketLoader,
    targets: TargetLoader,
}

impl PartitionLoader for BasketTargetLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.baskets.load_batch(batch).and_then(|()| self.targets.load_batch(batch))
    }

    fn memory_size(&self) -> usize {
        self.baskets.memory_size() + self.targets.memory_size()
    }

    fn skipped_row_count(&self) -> usize {
        self.baskets.skipped_row_count()
    }
}
