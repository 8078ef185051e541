//! Searches one branch of a node.

use fearless_simd::Simd;

use super::super::conditional_database::ConditionalDatabase;
use super::super::node::{Branch, BranchStatus, CountedBranch, EclatNode, ExtensionItem};
use super::super::sorted_prefix::PathItem;
use super::node_processing::NodeStatus;
use super::{EclatWorker, LEAF_WORK, SearchFrame};
use crate::constraint::TruthValue;
use crate::itemset::ItemsetKind;
use crate::search::SearchResult;

/// The units of work recorded for each counted branch, in addition to the work of counting it.
const BRANCH_OVERHEAD_WORK: usize = 16;

impl<'a> EclatWorker<'a> {
    /// Counts the branch at `position` of `node`, emits its itemsets and searches its subtree.
    #[inline(always)]
    pub(super) fn search_branch<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame<'_, 'a>,
        node: &EclatNode,
        position: usize,
    ) -> SearchResult {
        // Prune by the constraint and the threshold before any basket is read.
        let ExtensionItem { count, item, .. } = node.extensions[position];
        let mut should_check_constraint = frame.should_check_constraint;
        let mut is_leaf = position + 1 == node.extensions.len();
        if should_check_constraint {
            let evaluation = node.branch_evaluations[position];
            let path = &self.path[..frame.prefix.len];
            let are_supersets_pruned = evaluation.superset_truth == TruthValue::Never
                || !self.checker.can_supersets_qualify(
                    path,
                    node,
                    position,
                    self.emitter.min_count,
                );
            self.emitter.metrics.branches_pruned += u64::from(are_supersets_pruned && !is_leaf);
            if are_supersets_pruned && !evaluation.itemset_passes {
                return Ok(());
            }
            is_leaf = are_supersets_pruned;
            should_check_constraint = !(evaluation.itemset_passes
                && self.checker.can_skip_checks(evaluation.superset_truth));
        }
        if count < self.emitter.min_count {
            return Ok(());
        }

        self.path.truncate(frame.prefix.len);
        self.path.push(PathItem { item, is_perfect_extension: false });
        let output_value = self.output_map.get_output_value(item);
        if frame.depth < self.fixed_order_depth {
            if !self.may_be_in_prefix_range() {
                return Ok(());
            }
            is_leaf = false;
        }
        if is_leaf && self.kind == ItemsetKind::Frequent {
            self.emitter.record_node(LEAF_WORK)?;
            return self.emit_itemsets(
                simd,
                &frame.prefix.with_value(simd, output_value, false),
                count,
            );
        }

        // Count the extensions of the new prefix.
        let mut child = self.node_pool.pop().unwrap_or_default();
        child.extensions.clear();
        child.first_candidate = 0;
        let branch = Branch {
            node,
            position,
            kind: self.kind,
            min_count: self.min_count(),
            can_prune_subsumed: self.item_conflicts.is_none(),
        };
        let CountedBranch { status, work } =
            self.database_builder.count_branch(simd, frame.database, branch, &mut child)?;
        self.emitter.record_node(work + BRANCH_OVERHEAD_WORK)?;
        if let Some(item_conflicts) = self.item_conflicts {
            child.remove_conflicting(item, item_conflicts);
        }
        if let Some(filter) = &mut self.extension_filter {
            filter.filter_extensions(&self.path, branch, &mut child, &mut self.emitter)?;
        }

        // Emit the itemsets of the child, then build its conditional database and recurse.
        let mut deferred_check = frame.deferred_check.map(|check| check.with_item(item));
        if status == BranchStatus::Open
            && !deferred_check
                .is_some_and(|check| self.is_subsumed_by_deferred_item(simd, check, count, &child))
            && let prefix = &mut frame.prefix.with_value(simd, output_value, false)
            && let NodeStatus::HasBranches { should_check_constraint } =
                self.process_node(simd, prefix, count, &mut child, should_check_constraint)?
        {
            let parent_memory_size = self.database_builder.path_memory_size;
            let depth = frame.depth + 1;
            let allows_closure_shortcuts =
                self.allows_closure_shortcuts(depth, should_check_constraint);
            let owned_database = self.with_basket_filter(
                should_check_constraint,
                #[inline(always)]
                |database_builder, filter| {
                    database_builder.build_child_database(
                        simd,
                        frame.database,
                        branch,
                        &mut child,
                        allows_closure_shortcuts,
                        filter,
                    )
                },
            )?;
            let database = owned_database
                .as_ref()
                .map_or(frame.database, ConditionalDatabase::as_database_ref);
            if let Some(ConditionalDatabase::Deferred(items)) = &owned_database {
                deferred_check = Some(items.start_check());
            }
            let worker_pool = frame.worker_pool;
            let child_frame = SearchFrame {
                worker_pool,
                prefix,
                database,
                depth,
                should_check_constraint,
                deferred_check,
            };
            let blocks_read = self.database_builder.blocks_read;
            self.recurse_into_node(simd, child_frame, &mut child)?;
            if owned_database.is_some() {
                // Repacking the parent's database would not speed up this subtree.
                self.database_builder.blocks_read = blocks_read;
            }
            self.database_builder.path_memory_size = parent_memory_size;
        }
        self.node_pool.push(child);
        Ok(())
    }
}
