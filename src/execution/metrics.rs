//! The metrics of one call.

use std::sync::Mutex;

use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType, SpillMetrics, Time,
};
use datafusion_mining_algorithms::constraint::ConstraintClass;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::SearchMetrics;

use crate::predicate::Predicate;

/// The metrics and constraint classes that `EXPLAIN ANALYZE` shows for a mining operator.
#[derive(Debug)]
pub struct MiningMetrics {
    /// The DataFusion metrics set in which the timers and counters below are registered.
    pub metrics_set: ExecutionPlanMetricsSet,
    /// The time for reading and encoding the input.
    pub load_time: Time,
    /// The elapsed time of the search, including the time for building batches.
    pub(super) search_time: Time,
    /// The time for building batches, summed over all threads.
    pub(super) write_time: Time,
    /// Input rows that were ignored because their `contrast` is NULL.
    pub(super) rows_skipped: Count,
    /// Result rows that were removed after the search had emitted them.
    pub(super) rows_filtered: Count,
    nodes_visited: Count,
    branches_pruned: Count,
    items_pruned: Count,
    rows_pruned: Count,
    pub(super) output_rows: Count,
    pub(super) spills: SpillMetrics,
    filter_classes: Mutex<Vec<String>>,
}

impl Default for MiningMetrics {
    fn default() -> Self {
        let metrics_set = ExecutionPlanMetricsSet::new();
        let create_builder = || MetricBuilder::new(&metrics_set).with_type(MetricType::Summary);
        let create_time = |name: &'static str| create_builder().subset_time(name, 0);
        let create_count = |name: &'static str| create_builder().counter(name, 0);
        Self {
            load_time: create_time("load_time"),
            search_time: create_time("search_time"),
            write_time: create_time("write_time"),
            rows_skipped: create_count("rows_skipped"),
            rows_filtered: create_count("rows_filtered"),
            nodes_visited: create_count("nodes_visited"),
            branches_pruned: create_count("branches_pruned"),
            items_pruned: create_count("items_pruned"),
            rows_pruned: create_count("rows_pruned"),
            output_rows: create_builder().output_rows(0),
            spills: SpillMetrics::new(&metrics_set, 0),
            filter_classes: Mutex::default(),
            metrics_set,
        }
    }
}

impl MiningMetrics {
    /// Returns the constraint class of each pushed filter. It is empty until the search starts.
    pub fn get_filter_classes(&self) -> Vec<String> {
        lock_ignoring_poison(&self.filter_classes).clone()
    }

    pub(super) fn set_filter_classes(&self, classes: &[Option<ConstraintClass>]) {
        *lock_ignoring_poison(&self.filter_classes) =
            classes.iter().copied().map(Predicate::format_class).collect();
    }

    /// Adds the increase of a search's metrics from `previous` to `current`.
    pub(super) fn add_search_metrics(&self, previous: SearchMetrics, current: SearchMetrics) {
        self.nodes_visited.add((current.nodes_visited - previous.nodes_visited) as usize);
        self.branches_pruned.add((current.branches_pruned - previous.branches_pruned) as usize);
        self.items_pruned.add((current.items_pruned - previous.items_pruned) as usize);
        self.rows_pruned.add((current.rows_pruned - previous.rows_pruned) as usize);
    }
}
