//! Evaluates the search constraint on subgraph patterns and input graphs.

use crate::Item;
use crate::constraint::{Interval, PatternMetric, PatternPart, ValueSummary};
use crate::search::SearchContext;

/// The properties of a graph that a constraint can refer to.
#[derive(Clone, Copy)]
pub struct GraphSummary<'p> {
    pub vertex_labels: &'p [Item],
    /// The label of an additional vertex that is not in `vertex_labels`.
    pub added_label: Option<Item>,
    pub edge_count: usize,
}

impl GraphSummary<'_> {
    fn vertex_count(self) -> f64 {
        (self.vertex_labels.len() + usize::from(self.added_label.is_some())) as f64
    }

    fn summarize_values(self, item_values: &[f64]) -> ValueSummary {
        self.vertex_labels
            .iter()
            .chain(&self.added_label)
            .map(|&label| item_values[label as usize])
            .collect()
    }
}

/// The maximum vertex labels that have a negative and a positive item value.
#[derive(Clone, Copy)]
struct MaxSignedLabels {
    negative: Option<Item>,
    positive: Option<Item>,
}

/// Evaluates the constraint of a search on patterns and their descendants.
pub struct SubgraphConstraint<'a> {
    search: &'a SearchContext<'a>,
    is_unconstrained: bool,
    /// One entry for each vector of item values in `search.constraint`.
    max_signed_labels: Vec<MaxSignedLabels>,
}

impl<'a> SubgraphConstraint<'a> {
    /// Creates the constraint for patterns whose vertex labels are among the sorted `labels`.
    pub fn new(search: &'a SearchContext<'a>, labels: &[Item]) -> Self {
        let find_max_label = |item_values: &[f64], sign: f64| {
            labels.iter().copied().rfind(|&label| item_values[label as usize] * sign > 0.0)
        };
        let value_vectors = search.constraint.all_item_values().iter();
        let max_signed_labels = value_vectors.map(|item_values| MaxSignedLabels {
            negative: find_max_label(item_values, -1.0),
            positive: find_max_label(item_values, 1.0),
        });
        Self {
            search,
            is_unconstrained: search.constraint.is_unconstrained(),
            max_signed_labels: max_signed_labels.collect(),
        }
    }

    /// Whether `pattern`, which has `count`, satisfies the constraint.
    #[inline]
    pub fn is_satisfied(&self, pattern: GraphSummary, count: u64) -> bool {
        let constraint = self.search.constraint;
        let compute_interval = |metric| match metric {
            PatternMetric::Count => Interval::from_point(count as f64),
            PatternMetric::Support => {
                Interval::from_point(count as f64 / self.search.total_weight as f64)
            }
            PatternMetric::Length(PatternPart::Whole) => {
                Interval::from_point(pattern.edge_count as f64)
            }
            PatternMetric::Length(PatternPart::Vertices) => {
                Interval::from_point(pattern.vertex_count())
            }
            PatternMetric::Sum(PatternPart::Vertices, values_id) => Interval::from_point(
                pattern.summarize_values(constraint.item_values(values_id)).sum(),
            ),
            _ => Interval::ALL,
        };
        self.is_unconstrained || constraint.evaluate_bounds(compute_interval).is_possible()
    }

    /// Whether `pattern` or a descendant, with a count of at most `count`, can satisfy the
    /// constraint.
    #[inline]
    pub fn can_supergraph_satisfy(&self, pattern: GraphSummary, count: u64) -> bool {
        let constraint = self.search.constraint;
        let compute_interval = |metric| match metric {
            PatternMetric::Count => Interval::at_most(count as f64),
            PatternMetric::Support => {
                Interval::at_most(count as f64 / self.search.total_weight as f64)
            }
            PatternMetric::Length(PatternPart::Whole) => {
                Interval::at_least(pattern.edge_count as f64)
            }
            PatternMetric::Length(PatternPart::Vertices) => {
                Interval::at_least(pattern.vertex_count())
            }
            PatternMetric::Sum(PatternPart::Vertices, values_id) => {
                let sum = pattern.summarize_values(constraint.item_values(values_id)).sum();
                // In a minimum DFS code, no vertex has a smaller label than the root.
                let root_label = Some(pattern.vertex_labels[0]);
                let max_labels = self.max_signed_labels[values_id.0];
                let low = if max_labels.negative >= root_label { f64::NEG_INFINITY } else { sum };
                let high = if max_labels.positive >= root_label { f64::INFINITY } else { sum };
                Interval::new(low, high)
            }
            _ => Interval::ALL,
        };
        self.is_unconstrained || constraint.evaluate_bounds(compute_interval).is_possible()
    }
}

/// Whether a subgraph of the input `graph` can satisfy the constraint with any count. If not,
/// `graph` contributes to no reported count and can be skipped.
pub fn can_subgraph_satisfy(search: &SearchContext, graph: GraphSummary) -> bool {
    let compute_interval = |metric| match metric {
        PatternMetric::Length(PatternPart::Whole) => Interval::at_most(graph.edge_count as f64),
        PatternMetric::Length(PatternPart::Vertices) => Interval::at_most(graph.vertex_count()),
        PatternMetric::Sum(PatternPart::Vertices, values_id) => {
            let item_values = search.constraint.item_values(values_id);
            ValueSummary::EMPTY.compute_sum_bounds(graph.summarize_values(item_values))
        }
        _ => Interval::ALL,
    };
    search.constraint.evaluate_bounds(compute_interval).is_possible()
}
