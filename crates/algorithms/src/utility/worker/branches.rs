//! Runs the branches of a node, on one thread or on several.

use super::Worker;
use crate::search::{SearchResult, WorkerPool, ensure_stack};
use crate::utility::integer::UtilityInteger;
use crate::utility::node::Node;
use crate::utility::row_enumeration::{RowEnumeration, RowNode};

/// A dense node branches on one in this many candidates. The others form its remainder, which is
/// merged again so that their branches scan fewer rows.
const DENSE_BRANCH_DIVISOR: usize = 4;

/// The branches of a node with this many candidates, entries or remaining rows are
/// offered to other threads.
const MIN_PARALLEL_CANDIDATES: usize = 20;
const MIN_PARALLEL_ENTRIES: usize = 1 << 14;
const MIN_PARALLEL_ROWS: usize = 12;

impl<U: UtilityInteger> Worker<'_, U> {
    pub(super) fn search_branches(
        &mut self,
        node: &mut Node<U>,
        depth: usize,
        pool: &WorkerPool<Self>,
    ) -> SearchResult {
        let layout = self.projection.layout;
        let candidate_count = layout.candidate_count();
        let remainder_count = match node.is_dense {
            true => candidate_count - candidate_count.div_ceil(DENSE_BRANCH_DIVISOR),
            false => {
                node.sparse.choose_remainder_count(layout, self.writer.thresholds().min_utility)
            }
        };
        self.allocator.clear(&mut node.branches, candidate_count + 1)?;
        self.classifier.list_branches(&self.projection, remainder_count, node);

        let query_context = self.search.query_context;
        let reports_progress = depth == 0;
        if reports_progress {
            query_context.add_total_branches(node.branches.len());
        }
        let node = &*node;
        let path_len = self.path.len();
        let visit_branch = |worker: &mut Self, index: usize| {
            worker.visit_branch(node, node.branches[index], depth + 1, pool)?;
            worker.path.truncate(path_len);
            if reports_progress {
                query_context.record_finished_branch();
            }
            Ok(())
        };

        let entry_count = match node.is_dense {
            true => node.dense.masks.len() * layout.live_count,
            false => node.sparse.entry_count(),
        };
        let is_large =
            candidate_count >= MIN_PARALLEL_CANDIDATES || entry_count >= MIN_PARALLEL_ENTRIES;
        self.run_branches(node.branches.len(), is_large, &visit_branch, pool)
    }

    pub(super) fn search_row_sets(
        &mut self,
        enumeration: &RowEnumeration<U>,
        node: &RowNode<U>,
        depth: usize,
        pool: &WorkerPool<Self>,
    ) -> SearchResult {
        let visit_branch = |worker: &mut Self, index: usize| {
            let child =
                enumeration.visit_branch(node, index, &mut worker.path, &mut worker.writer)?;
            child.map_or(Ok(()), |child| {
                ensure_stack(depth + 1, || {
                    worker.search_row_sets(enumeration, &child, depth + 1, pool)
                })
            })
        };
        self.run_branches(
            node.branch_count(),
            node.branch_count() >= MIN_PARALLEL_ROWS,
            &visit_branch,
            pool,
        )
    }

    /// Calls `visit_branch` with each index and a worker whose path is `self.path`.
    fn run_branches(
        &mut self,
        branch_count: usize,
        is_large: bool,
        visit_branch: &(impl Fn(&mut Self, usize) -> SearchResult + Sync),
        pool: &WorkerPool<Self>,
    ) -> SearchResult {
        if is_large && self.search.query_context.thread_count > 1 {
            let path = self.path.clone();
            let copy_path = |worker: &mut Self| worker.path.clone_from(&path);
            pool.run_parallel(self, branch_count, &copy_path, visit_branch)
        } else {
            (0..branch_count).try_for_each(|index| visit_branch(self, index))
        }
    }
}
