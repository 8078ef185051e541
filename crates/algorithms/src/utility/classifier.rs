//! Assigns the roles of a node's columns and lists its branches. This is where the closure check,
//! item conflicts and the constraint apply.

use std::cmp::Reverse;

use super::bounds::{BranchTotals, ColumnTotals};
use super::input::SearchInput;
use super::integer::UtilityInteger;
use super::node::{Branch, ColumnLayout, Node, Projection};
use crate::Item;
use crate::constraint::{PatternMetric, TruthValue};
use crate::itemset::{ItemsetInterval, ItemsetSummary};
use crate::search::{SearchContext, SearchMetrics};

/// A branch whose rows have been summed.
#[derive(Clone, Copy)]
pub struct SummedBranch<'a, U> {
    pub branch: Branch,
    /// The item of each of the parent's columns.
    pub items: &'a [Item],
    pub totals: BranchTotals<U>,
    /// The count below which no itemset of the branch is emitted.
    pub min_count: u64,
    /// Whether an itemset of the parent's subtree may violate the constraint.
    pub is_constrained: bool,
}

impl<U> SummedBranch<'_, U> {
    #[inline(always)]
    fn get_item(&self, column: &ColumnTotals<U>) -> Item {
        self.items[column.index as usize]
    }
}

/// Whether the subtree of a branch contains results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SubtreeClass {
    Pruned,
    /// Some itemsets may violate the constraint.
    Constrained,
    Unconstrained,
}

pub struct ColumnClassifier<'a, U> {
    input: &'a SearchInput<'a, U>,
    search: &'a SearchContext<'a>,
    excluded_columns: Vec<ColumnTotals<U>>,
    prefix: ItemsetSummary,
    candidates: ItemsetSummary,
}

impl<'a, U: UtilityInteger> ColumnClassifier<'a, U> {
    pub fn new(input: &'a SearchInput<'a, U>, search: &'a SearchContext<'a>) -> Self {
        let summary = ItemsetSummary::default;
        Self {
            input,
            search,
            excluded_columns: Vec::new(),
            prefix: summary(),
            candidates: summary(),
        }
    }

    /// Whether the itemsets below `path` may be found in any way other than one item at a time.
    pub fn allows_shortcuts(&self, path: &[Item]) -> bool {
        path.len() >= self.input.partition_depth
            && self.input.task.input.baskets.item_conflicts.is_none()
    }

    /// Completes `projection`, whose columns are those of `summed` that reach the thresholds. Adds
    /// the closure to `path` in a search for closed itemsets.
    pub fn classify_columns(
        &mut self,
        summed: &SummedBranch<U>,
        path: &mut Vec<Item>,
        projection: &mut Projection<U>,
        metrics: &mut SearchMetrics,
    ) -> SubtreeClass {
        let Projection { columns, layout, closure_columns } = projection;
        let baskets = self.input.task.input.baskets;
        let allows_shortcuts = self.allows_shortcuts(path);
        let is_perfect = |column: &ColumnTotals<U>| column.count == summed.totals.count;
        if let Some(index) = summed.branch.column.filter(|_| baskets.item_conflicts.is_some()) {
            columns.retain(|column| {
                !baskets.has_conflict(summed.items[index], summed.get_item(column))
            });
        }

        self.excluded_columns.clear();
        closure_columns.clear();
        if self.input.is_closed() {
            columns.retain(|column| {
                let index = column.index as usize;
                let is_live = index < summed.branch.live_count;
                let is_in_closure = is_live && allows_shortcuts && is_perfect(column);
                if is_in_closure {
                    closure_columns.push(column.index);
                    path.push(summed.get_item(column));
                } else if !is_live && Some(index) != summed.branch.column {
                    self.excluded_columns.push(*column);
                }
                is_live && !is_in_closure
            });
        }

        let class = match summed.is_constrained {
            true => self.apply_constraint(summed, path, columns, metrics),
            false => SubtreeClass::Unconstrained,
        };
        // An excluded perfect extension can be added to every itemset, unless it has a conflict.
        let extends_every_itemset = |excluded: &ColumnTotals<U>| {
            let has_conflict =
                |column| baskets.has_conflict(summed.get_item(excluded), summed.get_item(column));
            is_perfect(excluded) && !columns.iter().any(has_conflict)
        };
        if class == SubtreeClass::Pruned || self.excluded_columns.iter().any(extends_every_itemset)
        {
            return SubtreeClass::Pruned;
        }

        let mut first_candidate = 0;
        if allows_shortcuts && class == SubtreeClass::Unconstrained {
            for index in 0..columns.len() {
                if is_perfect(&columns[index]) {
                    columns.swap(first_candidate, index);
                    first_candidate += 1;
                }
            }
        }
        self.order_candidates(summed, path, class, &mut columns[first_candidate..]);
        let live_count = columns.len();
        if first_candidate < live_count {
            columns.extend_from_slice(&self.excluded_columns);
        }
        *layout = ColumnLayout { first_candidate, live_count, column_count: columns.len() };
        class
    }

    /// Excludes the `columns` that are in no itemset that satisfies the constraint.
    fn apply_constraint(
        &mut self,
        summed: &SummedBranch<U>,
        path: &[Item],
        columns: &mut Vec<ColumnTotals<U>>,
        metrics: &mut SearchMetrics,
    ) -> SubtreeClass {
        let constraint = self.search.constraint;
        self.prefix.set_items(constraint, path.iter().copied());
        self.candidates.set_items(constraint, columns.iter().map(|column| summed.get_item(column)));

        let interval = ItemsetInterval {
            search: self.search,
            prefix: &self.prefix,
            item: None,
            candidates: &self.candidates,
            count: summed.totals.count.to_count(),
        };
        let prefix_passes = interval.base_itemset_passes();
        let superset_truth = interval.evaluate_supersets(summed.min_count);
        if prefix_passes && superset_truth == TruthValue::Always {
            return SubtreeClass::Unconstrained;
        }

        columns.retain(|column| {
            let item = Some(summed.get_item(column));
            let interval = ItemsetInterval { item, count: column.count.to_count(), ..interval };
            let is_feasible = superset_truth.is_possible()
                && (interval.base_itemset_passes()
                    || interval
                        .evaluate_supersets(summed.min_count.min(interval.count))
                        .is_possible());
            if !is_feasible && self.input.is_closed() {
                self.excluded_columns.push(*column);
            }
            metrics.items_pruned += u64::from(!is_feasible);
            is_feasible
        });
        match (columns.is_empty(), prefix_passes) {
            (false, _) => SubtreeClass::Constrained,
            (true, true) => SubtreeClass::Unconstrained,
            (true, false) => {
                metrics.branches_pruned += 1;
                SubtreeClass::Pruned
            }
        }
    }

    /// Orders by descending local utility, so that the branches with many candidates have low
    /// bounds.
    fn order_candidates(
        &self,
        summed: &SummedBranch<U>,
        path: &[Item],
        class: SubtreeClass,
        candidates: &mut [ColumnTotals<U>],
    ) {
        if path.len() < self.input.partition_depth {
            return candidates.sort_unstable_by_key(|column| {
                let item = summed.get_item(column);
                (Reverse(self.input.item_counts[item as usize]), item)
            });
        }
        candidates.sort_unstable_by_key(|column| Reverse(column.local_utility));
        if class == SubtreeClass::Unconstrained {
            return;
        }
        // With the items that a sum still requires at the end, all earlier branches are pruned.
        let constraint = self.search.constraint;
        let unmet_sum = constraint.iter_required_ranges().find_map(|(metric, required)| {
            let PatternMetric::Sum(_, values_id) = metric else { return None };
            (self.prefix.value_summaries[values_id.0].sum() < required.low).then_some(values_id)
        });
        if let Some(values) = unmet_sum.map(|values_id| constraint.item_values(values_id)) {
            candidates.sort_by_key(|column| values[summed.get_item(column) as usize] > 0.0);
        }
    }

    /// Fills `node.branches`, for the node of the last call of [`Self::classify_columns`]. The
    /// remainder has the first `remainder_count` candidates.
    ///
    /// The branches with few candidates come first. They are small and contain the items of high
    /// local utility, so they raise a top-k threshold before the large ones start.
    pub fn list_branches(
        &mut self,
        projection: &Projection<U>,
        remainder_count: usize,
        node: &mut Node<U>,
    ) {
        let Projection { columns, layout, .. } = projection;
        let first_column = layout.first_candidate + remainder_count;
        node.branches.push(Branch { column: None, live_count: first_column });
        let create_branch = |column| Branch { column: Some(column), live_count: column };
        if node.is_constrained {
            let constraint = self.search.constraint;
            self.candidates.set_items(constraint, node.items[..first_column].iter().copied());
            for (column, totals) in
                columns[..layout.live_count].iter().enumerate().skip(first_column)
            {
                let interval = ItemsetInterval {
                    search: self.search,
                    prefix: &self.prefix,
                    item: Some(node.items[column]),
                    candidates: &self.candidates,
                    count: totals.count.to_count(),
                };
                if interval.evaluate_supersets(1).is_possible() {
                    node.branches.push(create_branch(column));
                } else if interval.base_itemset_passes() {
                    node.branches.push(Branch { live_count: 0, ..create_branch(column) });
                }
                self.candidates.add_item(constraint, node.items[column]);
            }
        } else {
            node.branches.extend((first_column..layout.live_count).map(create_branch));
        }

        // Columns with equal totals usually have the same rows. The branch of the last one then has
        // the best itemsets, and each earlier one would replace the whole top-k in turn.
        let get_totals = |branch: &Branch| {
            branch.column.map(|column| (columns[column].local_utility, columns[column].count))
        };
        let runs = node.branches.chunk_by_mut(|left, right| get_totals(left) == get_totals(right));
        runs.for_each(<[Branch]>::reverse);
    }
}
