//! Searches all groups in parallel, and turns their patterns into filtered output batches.

use std::ops::Range;
use std::sync::Mutex;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::common::Result;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::{
    BatchLimits, ContrastSide, SearchContext, SearchProgress, SearchResult,
};
use rayon::prelude::*;

use super::batch_statistics::BatchStatistics;
use super::contrast_pruning::{ContrastPruning, list_enriched_sides};
use super::group_runs::GroupRuns;
use super::slice_rows::SliceRows;
use super::top_k_driver::TopKRound;
use super::{BatchSplitter, ExecutionContext, SearchJob};
use crate::common::error::IntoDataFusion;

/// The lower bound on the batch size of a top-k, which uses batches of k / 2 patterns so that its
/// threshold rises early.
const MIN_TOP_K_BATCH_PATTERNS: usize = 64;

/// The lower bound on the batch size of a `LIMIT n`, which uses batches of n patterns so that the
/// search stops early.
const MIN_LIMIT_BATCH_PATTERNS: usize = 16;

/// Searches the groups of one job, in one or more passes.
pub(super) struct GroupSearch<'a, P> {
    context: &'a ExecutionContext<'a>,
    pub job: &'a SearchJob<'a, P>,
    /// The `enriched_side` of each pass of a round.
    enriched_sides: &'static [Option<ContrastSide>],
    batch_limits: BatchLimits,
    splitter: BatchSplitter<'a, P>,
    /// The patterns of small groups, which are combined into one batch.
    pending: Mutex<PendingBatch<P>>,
}

#[derive(Default)]
struct PendingBatch<P> {
    patterns: P,
    runs: GroupRuns,
}

/// One search of each group: the whole query, or one side or round of it.
#[derive(Clone, Copy)]
pub(super) struct SearchPass<'a> {
    pub pruning: ContrastPruning<'a>,
    pub round: Option<TopKRound<'a>>,
}

impl<'a, P: SliceRows> GroupSearch<'a, P> {
    pub fn new(context: &'a ExecutionContext<'a>, job: &'a SearchJob<'a, P>) -> Self {
        let pushed = &context.spec.pushed;
        let max_patterns = match (&pushed.top_k, pushed.limit) {
            (Some(top_k), _) => (top_k.k / 2).max(MIN_TOP_K_BATCH_PATTERNS),
            (None, Some(limit)) => limit.max(MIN_LIMIT_BATCH_PATTERNS),
            (None, None) => usize::MAX,
        };
        let mut batch_limits = context.batch_limits;
        batch_limits.max_patterns = batch_limits.max_patterns.min(max_patterns);
        Self {
            context,
            job,
            enriched_sides: list_enriched_sides(context.spec, job.filter, job.get_groups()),
            batch_limits,
            splitter: BatchSplitter::new(context, job.source, job.filter),
            pending: Mutex::default(),
        }
    }

    /// Returns the passes that together find the patterns of a round, or of the whole query.
    pub fn iter_passes(&self) -> impl Iterator<Item = ContrastPruning<'a>> + use<'a, P> {
        let spec = self.context.spec;
        let filter = self.job.filter;
        self.enriched_sides.iter().map(move |&enriched_side| ContrastPruning {
            spec,
            filter,
            enriched_side,
        })
    }

    /// Returns the number of nodes that the query's finished searches have visited.
    pub fn count_visited_nodes(&self) -> u64 {
        self.context.query_context.get_metrics().nodes_visited
    }

    /// Runs a query that is not a top-k.
    pub fn search_all_groups(&self) -> SearchResult {
        self.get_progress().run_phases(self.iter_passes(), |pruning| {
            let pass = SearchPass { pruning, round: None };
            self.search_groups(0..self.job.get_groups().len(), pass)?;

            let PendingBatch { patterns, runs } =
                std::mem::take(&mut *lock_ignoring_poison(&self.pending));
            if runs.is_empty() { Ok(()) } else { self.send_patterns(pass, patterns, &runs) }
        })
    }

    pub fn search_groups(&self, groups: Range<usize>, pass: SearchPass) -> SearchResult {
        self.for_each_group(groups, |group| self.search_group(group, pass))
    }

    /// Calls `search_group` for each of `groups` in parallel. With several groups, the progress is
    /// the share of the transactions that are in finished groups.
    pub fn for_each_group(
        &self,
        groups: Range<usize>,
        search_group: impl Fn(usize) -> SearchResult + Sync,
    ) -> SearchResult {
        if groups.len() == 1 {
            return search_group(groups.start);
        }
        let count_transactions = |group| self.job.get_groups().transaction_range(group).len();
        let transaction_count = groups.clone().map(count_transactions).sum();
        self.get_progress().run_concurrent_searches(transaction_count, |searches| {
            groups.into_par_iter().try_for_each(|group| {
                search_group(group).map(|()| searches.add_finished(count_transactions(group)))
            })
        })
    }

    pub fn get_progress(&self) -> &'a SearchProgress {
        &self.context.query_context.progress
    }

    fn search_group(&self, group: usize, pass: SearchPass) -> SearchResult {
        let Self { context, job, .. } = self;
        context.query_context.check_cancelled()?;
        let groups = job.get_groups();
        let totals = groups.get_totals(group);
        let mut top_k_minimum = None;
        if let Some(TopKRound { heap, count_window: Some(window) }) = pass.round {
            let Some(minimum) = window.compute_min_count(heap, totals) else { return Ok(()) };
            top_k_minimum = Some(minimum);
        }
        let min_count = match &groups.contrast {
            Some(contrast) => pass.pruning.select_pruning_count(contrast, group, top_k_minimum),
            None => {
                let min_count = context.compute_min_count(totals.count);
                Some(job.filter.apply_support_override(min_count, totals.count))
            }
        };
        let Some(min_count) = min_count else { return Ok(()) };

        let packing = groups.get_count_packing(group);
        let total_weight = packing.pack_counts(totals);
        let constraint = job.filter.get_group_constraint(groups, group);
        let mut search = SearchContext::new(context.query_context, total_weight, min_count);
        search.count_packing = packing;
        search.constraint = &constraint;
        if top_k_minimum.is_none_or(|minimum| minimum.side == packing.pruning_side()) {
            search.top_k = pass.round.map(|round| round.heap);
            search.round_min_count =
                top_k_minimum.map_or(0, |minimum| packing.pack_min_count(minimum.min_count));
        }
        if context.spec.capabilities.can_raise_threshold {
            search.objective_bounds = &job.filter.objective_bounds;
        }
        search.limit = context.spec.pushed.limit;
        search.batch_limits = self.batch_limits;
        search.partitions = context.state.assignment.partitions.as_ref();
        if search.current_min_count() > total_weight && !context.finds_rare_patterns() {
            return Ok(());
        }

        let sink = |patterns| self.send_or_buffer(pass, group, patterns);
        // Recording the error also cancels the searches of the other groups.
        (job.search_group)(group, &search, &sink)
            .map_err(|error| context.record_error(error.into_datafusion()))
    }

    /// Sends the `patterns` of `group`, or buffers them in `pending` if they are fewer than a
    /// quarter of `max_patterns`. A search with one group does not buffer, nor does a top-k, whose
    /// threshold would rise later.
    fn send_or_buffer(&self, pass: SearchPass, group: usize, patterns: P) -> SearchResult {
        let row_count = patterns.counts().len();
        let is_large = 4 * row_count >= self.batch_limits.max_patterns;
        if is_large || pass.round.is_some() || self.job.get_groups().len() == 1 {
            return self.send_patterns(pass, patterns, &GroupRuns::from_group(group, row_count));
        }

        let mut pending = lock_ignoring_poison(&self.pending);
        pending.patterns.append(&patterns);
        pending.runs.push(group, row_count);
        if !self.batch_limits.is_reached_by(&pending.patterns) {
            return Ok(());
        }
        let PendingBatch { patterns, runs } = std::mem::take(&mut *pending);
        drop(pending);
        self.send_patterns(pass, patterns, &runs)
    }

    fn send_patterns(&self, pass: SearchPass, patterns: P, runs: &GroupRuns) -> SearchResult {
        let result = self.splitter.for_each_batch(patterns, runs, |patterns, runs, permit| {
            let Some(batch) = self.build_batch(pass, patterns, runs)? else { return Ok(()) };
            self.context.state.send_reserved_batch(batch, permit).into_datafusion()
        });
        result.map_err(|error| self.context.record_error(error))
    }

    /// Decodes `patterns`, and removes the rows that are below a threshold, fail the residual
    /// predicate, or cannot be in the top k. Returns `None` if no row needs to be decoded.
    fn build_batch(
        &self,
        pass: SearchPass,
        patterns: P,
        runs: &GroupRuns,
    ) -> Result<Option<RecordBatch>> {
        let ExecutionContext { spec, state, .. } = self.context;
        let _timer = state.metrics.write_time.timer();
        let groups = self.job.get_groups();

        // Decoding consumes `patterns`, so compute the sort keys and the threshold mask first.
        let statistics = BatchStatistics { groups, runs, packed_counts: patterns.counts() };
        let sort_keys = pass.round.map(|round| round.compute_sort_keys(&patterns, statistics));
        if sort_keys.as_ref().is_some_and(|keys| keys.iter().all(Option::is_none)) {
            state.metrics.rows_filtered.add(runs.row_count());
            return Ok(None);
        }
        let threshold_mask = pass.pruning.evaluate_thresholds(statistics);
        let mut builder = self.job.filter.decode_and_filter(
            patterns,
            groups,
            runs,
            self.job.decode,
            threshold_mask,
        )?;
        if let Some((round, sort_keys)) = pass.round.zip(sort_keys) {
            builder.retain_rows(round.insert_sort_keys(sort_keys, builder.mask.as_ref()));
        }

        let batch = builder.build_batch(spec.schema.inner())?;
        let Some(mask) = builder.mask else { return Ok(Some(batch)) };
        state.metrics.rows_filtered.add(mask.len() - mask.count_set_bits());
        Ok(Some(filter_record_batch(&batch, &mask.into())?))
    }
}
