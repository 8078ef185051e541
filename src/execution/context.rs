//! The interface between a bound function and the execution layer.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, DataFusionError, Result, ScalarValue, internal_err};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::physical_plan::metrics::ScopedTimerGuard;
use datafusion_mining_algorithms::itemset::ItemsetBatch;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::{
    BatchLimits, ContrastSide, Objective, PatternStatistics, QueryContext, SearchError,
    SearchResult,
};

use super::group_search::GroupSearch;
use super::slice_rows::SliceRows;
use super::top_k_driver::search_top_k;
use super::{ExecutionSpec, ExecutionState, PatternFilter, SearchJob, Stage};
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::BasketTable;
use crate::encoding::baskets::exchange::{
    GlobalItemCounts, RangeLoader, RangePartitioning, build_ranges_batch,
};
use crate::encoding::spill_manager::BlockingSpillManager;
use crate::predicate::ItemValues;
use crate::signature::{ColumnId, NumberType, OptionKey, Parameter, Relation};

/// The limit on the items or labels in a batch of patterns, for each row of the batch size.
const VALUES_PER_ROW: usize = 32;

/// The lower bound on the batch size that is multiplied by `VALUES_PER_ROW`.
const MIN_ROWS_FOR_VALUE_LIMIT: usize = 1024;

/// The interface through which a bound function reads its numeric options and relation inputs, and
/// runs a `SearchJob`.
pub struct ExecutionContext<'a> {
    pub query_context: &'a QueryContext,
    /// The limits on a batch of encoded patterns. `BatchSplitter` splits each batch further by
    /// decoded size.
    pub batch_limits: BatchLimits,
    pub(super) spec: &'a ExecutionSpec,
    pub(super) state: &'a ExecutionState,
    /// The rows of each input after the first.
    relations: Vec<RecordBatch>,
    /// The output of the previous stage of the partitioned plan, until it is loaded.
    range_loaders: Mutex<Vec<RangeLoader>>,
}

impl<'a> ExecutionContext<'a> {
    pub fn new(
        spec: &'a ExecutionSpec,
        state: &'a ExecutionState,
        relations: Vec<RecordBatch>,
    ) -> Self {
        Self {
            query_context: &state.query_context,
            batch_limits: BatchLimits {
                max_patterns: state.batch_size,
                max_values: VALUES_PER_ROW * state.batch_size.max(MIN_ROWS_FOR_VALUE_LIMIT),
            },
            spec,
            state,
            relations,
            range_loaders: Mutex::default(),
        }
    }

    /// Sets the input of [`Self::load_received_table`].
    pub fn with_range_loaders(self, range_loaders: Vec<RangeLoader>) -> Self {
        Self { range_loaders: Mutex::new(range_loaders), ..self }
    }

    /// The session's configuration, with which expressions are evaluated.
    pub fn config(&self) -> &Arc<ConfigOptions> {
        &self.state.config
    }

    /// Returns the spill manager, or `None` if the host has disabled spilling.
    pub fn spill_manager(&self) -> Option<&'a BlockingSpillManager> {
        self.state.spill_manager.as_ref()
    }

    /// Calls `load`, and adds its duration to the metric `load_time`.
    pub fn run_with_load_timer<T>(&self, load: impl FnOnce(&Self) -> T) -> T {
        let _timer = self.start_load_timer();
        load(self)
    }

    /// Adds the time until the returned guard is dropped to the metric `load_time`.
    pub fn start_load_timer(&self) -> ScopedTimerGuard<'a> {
        self.state.metrics.load_time.timer()
    }

    /// Returns the rows of `option`, or `None` if the call does not specify it.
    pub fn get_relation(&self, option: &OptionKey<Relation>) -> Option<&RecordBatch> {
        let index = self.spec.relation_options.iter().position(|&name| name == option.name)?;
        Some(&self.relations[index])
    }

    /// Returns the value of `option`, or its default if the call does not specify it.
    pub fn get_number<T: NumberType>(&self, option: &OptionKey<T>) -> T::Value {
        self.spec.numeric_options.get(option)
    }

    /// Returns the value of `option` as it was written, without the rounding of a float.
    pub fn get_literal(&self, option: &Parameter) -> Option<&'a ScalarValue> {
        self.spec.numeric_options.get_literal(option)
    }

    /// Returns the count that `min_count` and `min_support` require in a group of `total_weight`.
    pub fn compute_min_count(&self, total_weight: u64) -> u64 {
        let totals = PatternStatistics::from_count(total_weight);
        self.spec.thresholds.compute_min_count(ContrastSide::All, totals)
    }

    /// Whether the result consists of the patterns whose count is below the threshold.
    pub fn finds_rare_patterns(&self) -> bool {
        self.spec.capabilities.finds_rare
    }

    /// Whether the query selects `column` or filters on it.
    pub fn is_column_referenced(&self, column: &impl ColumnId) -> bool {
        let name = column.column_name();
        let mut filter_columns = self.spec.pushed.filters.iter().flat_map(Expr::column_refs);
        self.spec.schema.has_column_with_unqualified_name(name)
            || filter_columns.any(|filter_column| filter_column.name == name)
    }

    /// Whether the query is a top-k. The search must then emit item codes, since ties are broken by
    /// comparing them.
    pub fn has_top_k(&self) -> bool {
        self.spec.pushed.top_k.is_some()
    }

    /// Returns the first sort key of the top-k, if the query is one.
    pub fn get_top_k_objective(&self) -> Option<Objective> {
        self.spec.pushed.top_k.as_ref().map(|top_k| top_k.objective)
    }

    /// Creates the filter for the pushed `WHERE` clause. A function whose algorithm cannot apply a
    /// constraint passes `None` for `item_values`.
    pub fn create_filter(&self, item_values: Option<ItemValues>) -> Result<PatternFilter> {
        let ExecutionSpec { columns, schema, pushed, .. } = self.spec;
        let filter =
            PatternFilter::new(&pushed.filters, columns, schema, item_values, self.config())?;
        self.state.metrics.set_filter_classes(&filter.constraint_classes);
        Ok(filter)
    }

    /// Creates a filter for `condition` on the output columns, instead of the pushed `WHERE`
    /// clause. The filter requires only the columns of its residual predicate.
    pub fn create_filter_for(
        &self,
        condition: &Expr,
        item_values: ItemValues,
    ) -> Result<PatternFilter> {
        let conjuncts: Vec<_> = split_conjunction(condition).into_iter().cloned().collect();
        let columns = &self.spec.columns;
        let no_selected_columns = DFSchema::empty();
        PatternFilter::new(
            &conjuncts,
            columns,
            &no_selected_columns,
            Some(item_values),
            self.config(),
        )
    }

    /// Searches every group and sends the resulting batches.
    pub fn run_search<P: SliceRows>(&self, job: &SearchJob<P>) -> Result<()> {
        let _timer = self.state.metrics.search_time.timer();
        let search = GroupSearch::new(self, job);
        let result = match &self.spec.pushed.top_k {
            Some(top_k_spec) => search_top_k(&search, top_k_spec),
            None => search.search_all_groups(),
        };
        result.into_datafusion()
    }

    /// Fails the query with `error`, and returns the error that stops the search.
    pub fn record_error(&self, error: DataFusionError) -> SearchError {
        self.state.record_error(error)
    }

    /// Adds the note that `create_note` returns to the query's monitor, if there is a monitor and
    /// no row has been sent.
    pub fn add_note_if_empty(&self, create_note: impl FnOnce() -> Option<String>) {
        if let Some(monitor) = &self.state.monitor
            && !self.state.has_sent_rows()
            && let Some(note) = create_note()
        {
            monitor.add_note(note);
        }
    }

    /// Returns the note for an empty result, if a condition other than the threshold may have
    /// removed rows.
    pub fn describe_unmet_conditions(&self) -> Option<String> {
        let mut conditions = self.spec.condition_options.clone();
        if !self.spec.pushed.filters.is_empty() {
            conditions.push("the WHERE clause");
        }
        (!conditions.is_empty())
            .then(|| format!("no patterns satisfy {}", conditions.join(" and ")))
    }

    /// The stage of the partitioned plan that this task executes.
    pub fn stage(&self) -> Stage {
        self.state.assignment.stage
    }

    /// Returns the projected databases or the itemsets that the previous stage of the partitioned
    /// plan produced, or `None` outside that plan.
    pub fn load_received_table(&self) -> Result<Option<BasketTable>> {
        if self.stage() == Stage::Unpartitioned {
            return Ok(None);
        }
        let (item_counts, partitioning) = self.load_item_counts()?;
        let partitioning = (self.stage() == Stage::MineItemsets).then_some(partitioning);
        let loaders = std::mem::take(&mut *lock_ignoring_poison(&self.range_loaders));
        item_counts.into_table(loaders, partitioning, self.query_context).map(Some)
    }

    /// Returns the output of [`Stage::CountItems`], and the parameters that divide its items into
    /// ranges.
    pub fn load_item_counts(&self) -> Result<(GlobalItemCounts, RangePartitioning)> {
        let (Some(counts), Some(plan)) = (self.relations.last(), &self.spec.partitioned_plan)
        else {
            return internal_err!(
                "stage {} requires a partitioned plan with item counts as its last input",
                self.stage()
            );
        };
        let item_counts = GlobalItemCounts::new(counts, self.query_context)?;
        let partitioning = RangePartitioning {
            kind: plan.kind,
            min_count: self.compute_min_count(item_counts.total_weight()),
            range_count: self.state.assignment.range_count,
        };
        Ok((item_counts, partitioning))
    }

    /// Sends itemsets to [`Stage::GenerateRules`].
    pub fn send_itemsets(&self, ItemsetBatch { items, counts }: ItemsetBatch) -> SearchResult {
        let range_indices = vec![0; counts.len()];
        self.send_to_next_stage(build_ranges_batch(range_indices, items, counts))
    }

    /// Sends `batch` to the next stage of the partitioned plan. If `batch` is an error, fails the
    /// query.
    pub fn send_to_next_stage(&self, batch: Result<RecordBatch>) -> SearchResult {
        self.state.send_batch(batch.map_err(|error| self.record_error(error))?)
    }
}
