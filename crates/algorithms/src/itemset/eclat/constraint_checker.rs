//! Applies the constraint, and the tie-breaking keys of a top-k, to the nodes of the search.

use super::node::{BranchEvaluation, EclatNode, ExtensionItem};
use super::sorted_prefix::PathItem;
use super::tie_breaker_bound::TieBreakerBound;
use crate::Item;
use crate::constraint::{
    Interval, ItemValuesId, MonotoneBound, PatternMetric, TruthValue, compute_branch_order_key,
};
use crate::itemset::itemset_interval::{ItemsetInterval, ItemsetSummary};
use crate::itemset::{ItemOutputMap, ItemsetKind};
use crate::search::{SearchContext, SearchMetrics};

/// The evaluation of a branch in which no itemset qualifies.
const REJECTED: BranchEvaluation =
    BranchEvaluation { itemset_passes: false, superset_truth: TruthValue::Never };

/// Evaluates the constraint of a search on one node at a time. Each thread owns one checker.
pub struct ConstraintChecker<'a> {
    search: &'a SearchContext<'a>,
    kind: ItemsetKind,
    /// Set if the top-k has tie-breaking keys. Every subtree must then be checked, because the k-th
    /// key can improve at any time.
    tie_breaker_bound: Option<TieBreakerBound<'a>>,
    /// A bound that the constraint implies. If it is selective, it rejects most nodes and branches,
    /// and several times faster than the constraint would.
    monotone_bound: Option<MonotoneBound<'a>>,
    /// The score that the prefix lacks to reach `monotone_bound`.
    missing_score: u64,
    /// Whether the mean basket of the node has at least `missing_score` in its candidates.
    is_bound_reached_on_average: bool,
    /// The prefix of the node that is being evaluated.
    prefix: ItemsetSummary,
    /// The items that may be added to `prefix`.
    candidates: ItemsetSummary,
}

impl<'a> ConstraintChecker<'a> {
    pub fn new(
        search: &'a SearchContext<'a>,
        kind: ItemsetKind,
        output_map: ItemOutputMap<'a>,
    ) -> Self {
        let tie_breaker_bound = TieBreakerBound::new(search, output_map);
        Self {
            search,
            kind,
            tie_breaker_bound,
            monotone_bound: MonotoneBound::iter_implied(search.constraint).next(),
            missing_score: 0,
            is_bound_reached_on_average: false,
            prefix: ItemsetSummary::default(),
            candidates: ItemsetSummary::default(),
        }
    }

    /// Whether the search has a constraint or tie-breaking keys.
    pub fn has_constraint_or_tie_breakers(&self) -> bool {
        self.tie_breaker_bound.is_some() || !self.search.constraint.is_unconstrained()
    }

    /// Whether a subtree on which the constraint evaluates to `truth` needs no further checks.
    pub fn can_skip_checks(&self, truth: TruthValue) -> bool {
        truth == TruthValue::Always && self.tie_breaker_bound.is_none()
    }

    /// Evaluates the constraint on the itemset `path` and on its supersets in `node`. Also prunes
    /// the candidates of `node`, and orders the remaining ones for early pruning.
    #[inline(never)]
    pub fn check_node(
        &mut self,
        path: &[PathItem],
        node: &mut EclatNode,
        count: u64,
        min_count: u64,
        metrics: &mut SearchMetrics,
    ) -> BranchEvaluation {
        if !self.can_reach_monotone_bound(path, node) {
            metrics.branches_pruned += u64::from(node.has_candidates());
            node.first_candidate = node.extensions.len();
            return REJECTED;
        }
        self.is_bound_reached_on_average = self.monotone_bound.is_some_and(|bound| {
            let weighted_scores = (node.candidates().iter())
                .map(|other| other.count as f64 * f64::from(bound.compute_score(other.item)));
            weighted_scores.sum::<f64>() >= self.missing_score as f64 * count as f64
        });
        self.set_prefix(path);
        let can_qualify = self.can_node_qualify(path, node, count, min_count);
        let superset_truth = if can_qualify {
            self.prune_candidates(node, min_count, metrics)
        } else {
            TruthValue::Never
        };

        if let Some(tie_breaker_bound) = &self.tie_breaker_bound {
            tie_breaker_bound.order_candidates(node);
        }
        match superset_truth {
            TruthValue::Never => node.first_candidate = node.extensions.len(),
            TruthValue::Maybe => self.order_by_unmet_bound(node, min_count),
            TruthValue::Always => {}
        }
        BranchEvaluation {
            itemset_passes: can_qualify && self.prefix_passes(count),
            superset_truth,
        }
    }

    /// Whether `path` and all candidates of `node` together reach `monotone_bound`. Sets
    /// `missing_score`.
    #[inline(always)]
    fn can_reach_monotone_bound(&mut self, path: &[PathItem], node: &EclatNode) -> bool {
        let Some(bound) = self.monotone_bound else { return true };
        let score = bound.sum_scores(path.iter().map(|path_item| path_item.item));
        self.missing_score = MonotoneBound::REQUIRED_SCORE.saturating_sub(score);
        let candidates = node.candidates().iter().map(|extension| extension.item);
        self.missing_score == 0 || bound.sum_scores(candidates) >= self.missing_score
    }

    /// Sets the prefix that the other methods evaluate to the items of `path`.
    pub fn set_prefix(&mut self, path: &[PathItem]) {
        self.prefix.set_items(self.search.constraint, path.iter().map(|path_item| path_item.item));
    }

    /// Whether the prefix, which has the given `count`, satisfies the constraint.
    pub fn prefix_passes(&self, count: u64) -> bool {
        self.build_interval(None, count).base_itemset_passes()
    }

    fn build_interval(&self, item: Option<Item>, count: u64) -> ItemsetInterval<'_> {
        ItemsetInterval {
            search: self.search,
            prefix: &self.prefix,
            item,
            candidates: &self.candidates,
            count,
        }
    }

    /// Excludes the candidates that no qualifying itemset can contain, and then evaluates the
    /// constraint on the proper supersets of the prefix.
    fn prune_candidates(
        &mut self,
        node: &mut EclatNode,
        min_count: u64,
        metrics: &mut SearchMetrics,
    ) -> TruthValue {
        let constraint = self.search.constraint;
        loop {
            self.candidates
                .set_items(constraint, node.candidates().iter().map(|extension| extension.item));
            let count =
                node.candidates().iter().map(|extension| extension.count).max().unwrap_or(0);
            let truth = self.build_interval(None, count).evaluate_supersets(min_count);
            if truth != TruthValue::Maybe {
                metrics.branches_pruned += u64::from(truth == TruthValue::Never && count > 0);
                return truth;
            }

            // Excluding candidates tightens the bounds, so repeat until none is excluded.
            let excluded_count: usize = constraint
                .iter_required_ranges()
                .map(|(metric, required)| {
                    self.exclude_infeasible_candidates(node, metric, required)
                })
                .sum();
            metrics.items_pruned += excluded_count as u64;
            if excluded_count == 0 {
                return truth;
            }
        }
    }

    /// Excludes the candidates with which `metric` cannot be in `required`. Returns the number of
    /// excluded candidates.
    fn exclude_infeasible_candidates(
        &self,
        node: &mut EclatNode,
        metric: PatternMetric,
        required: Interval,
    ) -> usize {
        let (PatternMetric::Sum(_, values_id) | PatternMetric::Range(_, values_id)) = metric else {
            return 0;
        };
        let values = self.search.constraint.item_values(values_id);
        let prefix_summary = self.prefix.value_summaries[values_id.0];
        let candidate_summary = self.candidates.value_summaries[values_id.0];
        let sum_bounds = prefix_summary.compute_sum_bounds(candidate_summary);
        let is_feasible = |value: f64| {
            let bounds = match metric {
                PatternMetric::Sum(..) => {
                    Interval::new(sum_bounds.low + value.max(0.0), sum_bounds.high + value.min(0.0))
                }
                _ => Interval::at_least(prefix_summary.with_value(value).value_range()),
            };
            required.evaluate_membership(bounds).is_possible()
        };

        // The feasible values form an interval, so testing the minimum and maximum covers all
        // candidates.
        if is_feasible(candidate_summary.min) && is_feasible(candidate_summary.max) {
            return 0;
        }
        node.exclude_candidates(self.kind, |extension| is_feasible(values[extension.item as usize]))
    }

    /// Moves the candidates that bring a sum closer to an unmet bound to the front. Their subtrees
    /// then satisfy the bound early, and the later branches, which exclude them, are pruned early.
    fn order_by_unmet_bound(&self, node: &mut EclatNode, min_count: u64) {
        let candidates = &mut node.extensions[node.first_candidate..];
        if let Some(bound) = self.monotone_bound {
            // If one candidate suffices, the bound prunes too little to justify another order.
            let get_score = |extension: &ExtensionItem| bound.compute_score(extension.item);
            if candidates.iter().all(|other| u64::from(get_score(other)) < self.missing_score) {
                return candidates.sort_by_cached_key(|extension| {
                    compute_branch_order_key(extension.count, get_score(extension))
                });
            }
        }

        let interval = self.build_interval(None, min_count);
        let unmet_bound =
            self.search.constraint.iter_required_ranges().find_map(|(metric, required)| {
                let PatternMetric::Sum(_, values_id) = metric else { return None };
                let bounds = interval.compute_superset_bounds(metric, min_count);
                let summary = self.candidates.value_summaries[values_id.0];
                if bounds.low < required.low && summary.max > 0.0 && summary.min <= 0.0 {
                    Some((values_id, 1.0))
                } else {
                    (bounds.high > required.high && summary.min < 0.0).then_some((values_id, -1.0))
                }
            });

        if let Some((ItemValuesId(values_index), sign)) = unmet_bound {
            let values = &self.search.constraint.all_item_values()[values_index];
            candidates.sort_by_key(|extension| values[extension.item as usize] * sign <= 0.0);
        }
    }

    /// Fills `node.branch_evaluations` in one pass, from the last branch to the first.
    pub fn evaluate_branches(&mut self, node: &mut EclatNode, min_count: u64) {
        let constraint = self.search.constraint;
        node.branch_evaluations.clear();
        node.branch_evaluations.resize(node.extensions.len(), REJECTED);
        self.candidates.set_items(constraint, std::iter::empty());

        let mut missing_score = self.missing_score;
        for position in (node.first_candidate..node.extensions.len()).rev() {
            let ExtensionItem { count, item, .. } = node.extensions[position];
            let score = self.monotone_bound.map_or(0, |bound| bound.compute_score(item));
            missing_score = missing_score.saturating_sub(score.into());
            if missing_score == 0 {
                let interval = self.build_interval(Some(item), count);
                node.branch_evaluations[position] = BranchEvaluation {
                    itemset_passes: interval.base_itemset_passes(),
                    superset_truth: interval.evaluate_supersets(min_count),
                };
            }
            self.candidates.add_item(constraint, item);
        }
    }

    /// Whether the constraint has a bound that the candidates of a single basket may be unable to
    /// reach.
    pub fn can_drop_baskets(&self, min_count: u64) -> bool {
        let interval = self.build_interval(None, min_count);
        // Testing every basket costs more than it saves if most of them pass.
        let ignored_bound = self.monotone_bound.filter(|_| self.is_bound_reached_on_average);
        self.search.constraint.expr.has_leaf(&|metric, required| match metric {
            _ if ignored_bound.is_some_and(|bound| bound.metric == metric) => false,
            PatternMetric::Length(_) => required.low > (self.prefix.len + 2) as f64,
            PatternMetric::Sum(_, values_id) => {
                let bounds = interval.compute_superset_bounds(metric, min_count);
                let summary = self.candidates.value_summaries[values_id.0];
                (bounds.low < required.low && summary.positive_sum > 0.0)
                    || (bounds.high > required.high && summary.negative_sum < 0.0)
            }
            PatternMetric::Range(_, values_id) => {
                self.prefix.value_summaries[values_id.0].value_range() < required.low
            }
            PatternMetric::Count
            | PatternMetric::Support
            | PatternMetric::Measure(_)
            | PatternMetric::Improvement => false,
        })
    }

    /// Whether `basket`, given as positions in `node.extensions`, may contain a qualifying superset
    /// of the prefix. If false, omitting `basket` does not change the count of any qualifying
    /// itemset.
    pub fn is_basket_required(&mut self, node: &EclatNode, basket: &[u32]) -> bool {
        let candidate_positions =
            basket.iter().filter(|&&position| position as usize >= node.first_candidate);
        self.candidates.set_items(
            self.search.constraint,
            candidate_positions.map(|&position| node.extensions[position as usize].item),
        );
        self.build_interval(None, self.search.total_weight).evaluate_supersets(0).is_possible()
    }

    /// Whether an itemset in the subtree of `node`, whose count is at most `count`, can enter the
    /// top k.
    fn can_node_qualify(
        &self,
        path: &[PathItem],
        node: &mut EclatNode,
        count: u64,
        min_count: u64,
    ) -> bool {
        self.tie_breaker_bound.as_ref().is_none_or(|tie_breaker_bound| {
            tie_breaker_bound.sort_output_values(node);
            let items = path.iter().map(|path_item| path_item.item);
            let added_lengths = 0..=node.candidates().len();
            tie_breaker_bound.can_qualify(items, node, added_lengths, count, min_count)
        })
    }

    /// Whether a proper superset of the branch at `position` can enter the top k. If not, a
    /// frequent search does not have to count the branch.
    #[inline(always)]
    pub fn can_supersets_qualify(
        &self,
        path: &[PathItem],
        node: &EclatNode,
        position: usize,
        min_count: u64,
    ) -> bool {
        let bound = self.tie_breaker_bound.as_ref().filter(|_| self.kind == ItemsetKind::Frequent);
        bound.is_none_or(|bound| {
            let ExtensionItem { count, item, .. } = node.extensions[position];
            let items = path.iter().map(|path_item| path_item.item).chain([item]);
            let added_lengths = 1..=node.extensions.len() - position - 1;
            count >= min_count && bound.can_qualify(items, node, added_lengths, count, min_count)
        })
    }
}
