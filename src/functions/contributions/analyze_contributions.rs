//! The function `analyze_contributions`.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::contribution::{
    ContributionBatch, ContributionInput, SegmentSums, SideSums, mine_contributions,
};
use datafusion_mining_algorithms::itemset::{AUTO, ItemOutputMap, ItemsetKind, ItemsetSource};
use datafusion_mining_algorithms::search::{PatternSink, SearchContext, SearchResult};

use super::measures::{GroupMetric, MEASURE_COLUMNS, MeasureWriter, build_measure_columns};
use super::metric_loader::{BasketSums, MetricLoader, MetricRows, SummedColumn};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::common::error::IntoDataFusion;
use crate::encoding::exact_sums::SumType;
use crate::encoding::transactions::Transactions;
use crate::execution::{ExecutionContext, PatternFilter, PatternSource, SearchJob, SliceRows};
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::loaded_baskets::LoadedBaskets;
use crate::functions::baskets::{ATTRIBUTES, BasketInput};
use crate::functions::inference::describe_type;
use crate::functions::itemsets::{ITEM_LIST, ITEMSET_COLUMNS, decode_itemsets};
use crate::functions::options::{CONTRAST, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS};
use crate::signature::columns::IDS;
use crate::signature::{Capabilities, OptionKey, OutputColumn, Parameter, SingleColumn};

pub static FUNCTION: Function = Function {
    name: "analyze_contributions",
    summary: "Finds the segments that explain how a metric differs between two periods or groups.",
    details: "A segment is a closed itemset over the rows of both sides. Without `per`, a top-k or \
              a `WHERE` bound on `contribution` or its absolute value replaces the threshold. A \
              division by zero gives an infinity, or NULL if the result is undefined. See \
              [contributions](contributions.md).",
    example: "\
SELECT items, target_value, other_value, contribution
FROM analyze_contributions(demo_shop(2000), columns => [region, category], metric => price,
                           contrast => order_id > 1000)
ORDER BY abs(contribution) DESC, items LIMIT 5;",
    parameters: &[
        &[REQUIRED_CONTRAST, METRIC.parameter, PER.parameter],
        THRESHOLD_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
    ],
    columns: &[ITEMSET_COLUMNS, MEASURE_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: bind_analyze_contributions,
};

const REQUIRED_CONTRAST: Parameter = CONTRAST.parameter.with_meaning(
    "A condition that is true in the target, such as the new period, and false in the rows to \
     compare it with. Rows for which it is NULL are ignored. This option is required.",
);

pub const METRIC: OptionKey<SingleColumn> = OptionKey::column(
    "metric",
    "The numeric value to add up over the rows of a segment. `weight` multiplies it, and NULL \
     values are ignored. This option is required.",
);

pub const PER: OptionKey<SingleColumn> = OptionKey::column(
    "per",
    "A numeric value that turns the metric into the ratio `sum(metric) / sum(per)`.",
);

#[derive(Debug)]
struct AnalyzeContributions {
    input: BasketInput,
    metric: SummedColumn,
    per: Option<SummedColumn>,
}

fn bind_analyze_contributions(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    if !binder.has_option(&CONTRAST) {
        return Err(
            binder.plan_error("the option contrast is required, as in contrast => year = 2026")
        );
    }
    let Some(metric) = bind_summed_column(binder, &METRIC)? else {
        return Err(binder.plan_error(
            "the option metric is required, as in metric => revenue, or metric => 1 to count rows",
        ));
    };
    let per = bind_summed_column(binder, &PER)?;
    Ok(Arc::new(AnalyzeContributions { input: BasketInput::bind(binder)?, metric, per }))
}

fn bind_summed_column(
    binder: &mut CallBinder,
    option: &OptionKey<SingleColumn>,
) -> Result<Option<SummedColumn>> {
    let Some(column) = binder.bind_column(option)? else { return Ok(None) };
    let option_name = option.name;
    let Some(sum_type) = SumType::from_input_type(column.data_type()) else {
        let actual = describe_type(&column);
        return Err(binder.plan_error(format!(
            "{option_name} must be numeric, but {actual}; cast it, as in CAST(<value> AS BIGINT)"
        )));
    };
    Ok(Some(SummedColumn { option_name, column, sum_type }))
}

impl AnalyzeContributions {
    /// The type of the metric, or `None` if it is a ratio.
    fn get_sum_type(&self) -> Option<SumType> {
        self.per.is_none().then_some(self.metric.sum_type)
    }

    fn iter_summed_columns(&self) -> impl Iterator<Item = &SummedColumn> {
        std::iter::once(&self.metric).chain(&self.per)
    }

    fn load_input(
        &self,
        loaders: Vec<MetricLoader>,
        context: &ExecutionContext,
    ) -> Result<LoadedMetric> {
        let (basket_loaders, rows): (Vec<_>, Vec<_>) =
            loaders.into_iter().map(|loader| (loader.baskets, loader.rows)).unzip();
        let rows_size = rows.iter().map(MetricRows::memory_size).sum();
        let _reservation = context.query_context.try_reserve(rows_size).into_datafusion()?;
        let mut baskets = self.input.load_baskets(basket_loaders, context, &[ITEM_LIST])?;

        let _timer = context.start_load_timer();
        let transactions = &mut baskets.table.transactions;
        let mut sums = MetricRows::merge_partitions(rows, transactions, context.query_context)?;
        let weights = transactions.iter_contrast_weights();
        let is_target = weights.map(|weights| weights.target_count > 0).collect();
        // The result has no count for each side, so the search needs no packed weights.
        transactions.groups.contrast = None;
        Ok(LoadedMetric { baskets, is_target, metric: sums.remove(0), per: sums.pop() })
    }
}

impl BoundFunction for AnalyzeContributions {
    type Loader = MetricLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let mut columns = self.input.build_columns(ITEMSET_COLUMNS);
        columns.extend(build_measure_columns(self.get_sum_type()));
        columns.extend(self.input.build_attribute_columns(ITEM_LIST));
        columns.extend(self.input.ids_column.clone());
        columns
    }

    fn format_explain(&self) -> String {
        let options = self
            .iter_summed_columns()
            .map(|summed| format!("{}={}", summed.option_name, summed.column.name()));
        std::iter::once(self.input.format_explain()).chain(options).collect::<Vec<_>>().join(", ")
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            missing_bound_cause: self.per.as_ref().map(|_| "contribution has no bound with per"),
            can_raise_threshold: true,
            can_partition_search: true,
            // Every partition merges and indexes all baskets.
            search_partitions_overlap: true,
            ..Capabilities::SEARCH
        }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        MetricLoader::new(&self.input, self.iter_summed_columns())
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let input = &self.load_input(loaders, context)?;
        let baskets = &input.baskets;
        let groups = 0..baskets.table.transactions.groups.len();
        let group_metrics = &Vec::from_iter(groups.map(|group| input.compute_group_metric(group)));
        let filter = &context.create_filter(Some(&|column| baskets.get_item_values(column)))?;
        let needs_sums = MEASURE_COLUMNS.iter().any(|column| context.is_column_referenced(column));

        context.run_search(&SearchJob {
            source: baskets,
            filter,
            search_group: &|group, search, sink| {
                input.search_group(group, needs_sums, search, sink)
            },
            decode: &|segments: ContributionBatch, columns| {
                let writer = MeasureWriter { columns, row_sums: &segments.sums, group_metrics };
                writer.write_measures(self.get_sum_type())?;
                decode_itemsets(
                    segments.itemsets,
                    ItemOutputMap::default(),
                    baskets,
                    context,
                    columns,
                )
            },
            estimate_kth_count: Some(&|k| baskets.estimate_kth_count(k)),
        })?;
        baskets.add_empty_result_note(context);
        Ok(())
    }
}

/// The baskets of a running call, with the side and the sums of each.
struct LoadedMetric {
    baskets: LoadedBaskets,
    is_target: Vec<bool>,
    metric: BasketSums,
    per: Option<BasketSums>,
}

impl LoadedMetric {
    fn compute_group_metric(&self, group: usize) -> GroupMetric {
        let compute_totals = |sums: &BasketSums| {
            let mut totals = SideSums::default();
            for transaction in self.baskets.table.transactions.groups.transaction_range(group) {
                totals +=
                    SideSums::from_value(sums.values[transaction], self.is_target[transaction]);
            }
            totals
        };
        let per_totals = self.per.as_ref().map(compute_totals).unwrap_or_default();
        GroupMetric {
            totals: SegmentSums { metric: compute_totals(&self.metric), per: per_totals },
            scale: self.metric.scales[group],
            per_scale: self.per.as_ref().map(|per| per.scales[group]),
        }
    }

    fn search_group(
        &self,
        group: usize,
        needs_sums: bool,
        search: &SearchContext,
        sink: PatternSink<ContributionBatch>,
    ) -> SearchResult {
        self.baskets.with_baskets(group, |baskets| {
            if !needs_sums {
                let sink = &|itemsets| sink(ContributionBatch { itemsets, ..Default::default() });
                let source = ItemsetSource::new(baskets, AUTO);
                return source.mine_itemsets(
                    ItemsetKind::Closed,
                    ItemOutputMap::default(),
                    search,
                    sink,
                );
            }
            let range = self.baskets.table.transactions.groups.transaction_range(group);
            let input = ContributionInput {
                baskets,
                is_target: &self.is_target[range.clone()],
                metric_values: &self.metric.values[range.clone()],
                per_values: self.per.as_ref().map(|per| &per.values[range]),
                to_objective_value: &|sum| self.metric.scales[group].to_objective_value(sum),
            };
            mine_contributions(&input, search, sink)
        })
    }
}

impl PatternSource<ContributionBatch> for LoadedBaskets {
    fn get_transactions(&self) -> &Transactions {
        &self.table.transactions
    }

    fn estimate_size(
        &self,
        segments: &ContributionBatch,
        rows: Range<usize>,
        filter: &PatternFilter,
    ) -> usize {
        self.estimate_size(&segments.itemsets, rows, filter)
    }
}

impl SliceRows for ContributionBatch {
    fn slice_rows(&self, rows: Range<usize>) -> Self {
        Self {
            itemsets: self.itemsets.slice_rows(rows.clone()),
            sums: self.sums.get(rows.clone()).unwrap_or_default().to_vec(),
            net_changes: self.net_changes.get(rows).unwrap_or_default().to_vec(),
        }
    }
}
