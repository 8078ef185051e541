//! Processes a counted node: absorbs its perfect extensions, applies the constraint and emits its
//! itemsets.

use fearless_simd::Simd;

use super::super::node::{BranchEvaluation, EclatNode};
use super::super::sorted_prefix::SortedPrefix;
use super::{EclatWorker, LEAF_WORK};
use crate::itemset::{ItemsetKind, PrefixRange};
use crate::search::SearchResult;

/// Whether a processed node has a subtree that remains to be searched.
#[derive(Clone, Copy)]
pub(super) enum NodeStatus {
    Finished,
    HasBranches {
        /// False if every itemset of the subtree satisfies the constraint and there are no
        /// tie-breaking keys.
        should_check_constraint: bool,
    },
}

impl NodeStatus {
    #[inline(always)]
    fn from_candidates(node: &EclatNode, should_check_constraint: bool) -> Self {
        if node.has_candidates() {
            Self::HasBranches { should_check_constraint }
        } else {
            Self::Finished
        }
    }
}

impl EclatWorker<'_> {
    /// Emits the itemsets of `node`, whose prefix has the given `count`, and orders its candidates.
    /// Perfect extensions move from `node` into `prefix`.
    #[inline(always)]
    pub(super) fn process_node<S: Simd>(
        &mut self,
        simd: S,
        prefix: &mut SortedPrefix,
        count: u64,
        node: &mut EclatNode,
        mut should_check_constraint: bool,
    ) -> SearchResult<NodeStatus> {
        if prefix.len < self.min_shortcut_depth {
            return self.process_node_without_shortcuts(
                simd,
                prefix,
                count,
                node,
                should_check_constraint,
            );
        }

        node.sort_candidates();
        if self.kind != ItemsetKind::Frequent {
            self.absorb_perfect_extensions(simd, prefix, count, node);
        }

        let mut should_emit = self.kind != ItemsetKind::Maximal || node.extensions.is_empty();
        if should_check_constraint {
            let min_count = self.min_count();
            let BranchEvaluation { itemset_passes, superset_truth } = self.checker.check_node(
                &self.path,
                node,
                count,
                min_count,
                &mut self.emitter.metrics,
            );
            should_emit &= itemset_passes;
            should_check_constraint = !((itemset_passes || prefix.len == 0)
                && self.checker.can_skip_checks(superset_truth));
        }

        // A frequent search emits every subset of its perfect extensions without a test, so it can
        // absorb them only if the whole subtree satisfies the constraint.
        let emits_all_subsets = self.kind == ItemsetKind::Frequent && !should_check_constraint;
        if emits_all_subsets {
            self.absorb_perfect_extensions(simd, prefix, count, node);
        }
        if should_emit || emits_all_subsets {
            self.emit_itemsets(simd, prefix, count)?;
        }

        // The count of a single candidate is already known, so it requires no database.
        if emits_all_subsets && let [only_candidate] = node.extensions[..] {
            *prefix = self.push_item(simd, prefix, only_candidate.item, false);
            self.emitter.record_node(LEAF_WORK)?;
            self.emit_itemsets(simd, prefix, only_candidate.count)?;
            return Ok(NodeStatus::Finished);
        }
        Ok(NodeStatus::from_candidates(node, should_check_constraint))
    }

    /// Moves the candidates with the same `count` as the prefix from `node` into `prefix`.
    #[inline(always)]
    fn absorb_perfect_extensions<S: Simd>(
        &mut self,
        simd: S,
        prefix: &mut SortedPrefix,
        count: u64,
        node: &mut EclatNode,
    ) {
        while let Some(&last) = node.candidates().last().filter(|last| last.count == count) {
            if self
                .item_conflicts
                .is_some_and(|item_conflicts| node.last_candidate_has_conflict(item_conflicts))
            {
                break;
            }
            *prefix = self.push_item(simd, prefix, last.item, self.kind == ItemsetKind::Frequent);
            node.extensions.pop();
        }
    }

    /// Like [`Self::process_node`], but absorbs only perfect extensions without conflicts, and none
    /// in the first levels of a prefix range. Tests the definitions of closed and maximal directly.
    ///
    /// Applies to the first levels of a search for a [`PrefixRange`], and to every node of a closed
    /// or maximal search with item conflicts.
    #[inline(never)]
    fn process_node_without_shortcuts<S: Simd>(
        &mut self,
        simd: S,
        prefix: &mut SortedPrefix,
        count: u64,
        node: &mut EclatNode,
        should_check_constraint: bool,
    ) -> SearchResult<NodeStatus> {
        let prefix_range = self.prefix_range.filter(|_| prefix.len < self.fixed_order_depth);
        if let Some(item_conflicts) =
            self.item_conflicts.filter(|_| self.kind != ItemsetKind::Frequent)
        {
            let positions = node.find_perfect_extensions(count, item_conflicts);
            // An excluded perfect extension subsumes every itemset of the subtree.
            if positions.first().is_some_and(|&position| position < node.first_candidate) {
                return Ok(NodeStatus::Finished);
            }
            if prefix_range.is_none() && !positions.is_empty() {
                for &position in &positions {
                    *prefix = self.push_item(simd, prefix, node.extensions[position].item, false);
                }
                node.remove_candidates(&positions, item_conflicts);
            }
        }
        node.sort_candidates();

        let mut should_emit = prefix_range
            .is_none_or(|prefix_range| prefix_range.contains(self.iter_path_ranks(prefix_range)))
            && match self.kind {
                ItemsetKind::Frequent => true,
                ItemsetKind::Closed => {
                    node.extensions.iter().all(|extension| extension.count < count)
                }
                ItemsetKind::Maximal => node.extensions.is_empty(),
            };
        if should_check_constraint {
            let min_count = self.min_count();
            let metrics = &mut self.emitter.metrics;
            let evaluation = self.checker.check_node(&self.path, node, count, min_count, metrics);
            should_emit &= evaluation.itemset_passes;
        }
        if should_emit {
            self.emit_itemsets(simd, prefix, count)?;
        }

        if let Some(PrefixRange { order, .. }) = prefix_range {
            node.extensions[node.first_candidate..]
                .sort_unstable_by_key(|extension| order.get_rank(extension.item));
        }
        Ok(NodeStatus::from_candidates(node, should_check_constraint))
    }

    /// Whether an itemset that starts with `self.path` may be in `self.prefix_range`.
    #[inline(never)]
    pub(super) fn may_be_in_prefix_range(&self) -> bool {
        self.prefix_range.is_none_or(|prefix_range| {
            prefix_range.may_contain_extension(self.iter_path_ranks(prefix_range))
        })
    }

    fn iter_path_ranks(&self, prefix_range: &PrefixRange) -> impl Iterator<Item = u32> + Clone {
        self.path.iter().map(|path_item| prefix_range.order.get_rank(path_item.item))
    }
}
