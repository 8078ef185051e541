//! Iterates over the branches of a node, and decides when to repack its database and when to share
//! its branches with other threads.

use fearless_simd::Simd;

use super::super::conditional_database::ConditionalDatabaseRef;
use super::super::node::EclatNode;
use super::super::repacker;
use super::super::vertical_bitmap::VerticalBitmap;
use super::{EclatWorker, SearchFrame};
use crate::primitives::simd::vectorized;
use crate::search::SearchResult;

/// The units of work on a node after which its remaining branches are shared with idle threads.
const MIN_WORK_TO_PARALLELIZE: u64 = if cfg!(test) { 100 } else { 100_000 };

impl<'a> EclatWorker<'a> {
    /// Searches the branches before `end`, smallest subtree first. That order raises a top-k
    /// threshold earliest, and makes the work so far a predictor of the remaining work.
    #[inline(always)]
    pub(super) fn search_branches<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame<'_, 'a>,
        node: &EclatNode,
        end: usize,
    ) -> SearchResult {
        let initial_work = self.emitter.work;
        let initial_blocks_read = self.database_builder.blocks_read;
        let max_sequential_work = match frame.database {
            _ if self.emitter.search.query_context.thread_count == 1 => u64::MAX,
            // Parallel branches cannot repack their node, so stay sequential until the work reaches
            // the cost of repacking.
            ConditionalDatabaseRef::VerticalBitmap(bitmap) if !node.is_repacked => {
                MIN_WORK_TO_PARALLELIZE.max(repacker::estimate_cost(bitmap, node))
            }
            _ => MIN_WORK_TO_PARALLELIZE,
        };

        for position in (node.first_candidate..end).rev() {
            if let ConditionalDatabaseRef::VerticalBitmap(bitmap) = frame.database
                && repacker::should_repack(
                    bitmap,
                    node,
                    position,
                    self.database_builder.blocks_read - initial_blocks_read,
                )
            {
                self.search_repacked_branches(simd, frame, bitmap, node, position + 1)?;
                // Reset `blocks_read`, but add half of the repacking cost, so that the parent node
                // reaches its own repacking threshold earlier.
                self.database_builder.blocks_read =
                    initial_blocks_read + repacker::estimate_cost(bitmap, node) / 2;
                return Ok(());
            }
            if self.emitter.work - initial_work > max_sequential_work
                && position > node.first_candidate
            {
                return self.search_branches_in_parallel(simd, frame, node, position + 1);
            }
            self.search_branch(simd, frame, node, position)?;
            self.record_progress(frame);
        }
        Ok(())
    }

    /// Records that a branch of the node of `frame` has been searched.
    #[inline(always)]
    fn record_progress(&self, frame: &SearchFrame) {
        if frame.depth == 0 {
            self.emitter.search.query_context.record_finished_branch();
        }
    }

    /// Repacks `bitmap` into a smaller database, and searches the branches before `end` in it.
    #[inline(never)]
    fn search_repacked_branches<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame<'_, 'a>,
        bitmap: &VerticalBitmap,
        node: &EclatNode,
        end: usize,
    ) -> SearchResult {
        self.emitter.record_work(repacker::estimate_cost(bitmap, node) as usize / 2)?;

        let mut repacked_node = self.node_pool.pop().unwrap_or_default();
        repacked_node.extensions.clone_from(&node.extensions);
        repacked_node.branch_evaluations.clone_from(&node.branch_evaluations);
        repacked_node.sorted_output_values.clone_from(&node.sorted_output_values);
        repacked_node.first_candidate = node.first_candidate;
        repacked_node.is_repacked = true;

        let owned_database = vectorized!(
            simd,
            self.database_builder.repack_bitmap(simd, bitmap, node, end, &mut repacked_node)
        )?;
        let frame = SearchFrame { database: owned_database.as_database_ref(), ..*frame };
        vectorized!(simd, self.search_branches(simd, &frame, &repacked_node, end))?;

        repacked_node.is_repacked = false;
        self.node_pool.push(repacked_node);
        Ok(())
    }

    /// Searches the branches before `end` on the current thread and all idle threads.
    #[inline(never)]
    fn search_branches_in_parallel<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame<'_, 'a>,
        node: &EclatNode,
        end: usize,
    ) -> SearchResult {
        let path = self.path[..frame.prefix.len].to_vec();
        let run_task = |worker: &mut Self, task_index| {
            vectorized!(simd, worker.search_branch(simd, frame, node, end - 1 - task_index))?;
            worker.record_progress(frame);
            Ok(())
        };
        frame.worker_pool.run_parallel(
            self,
            end - node.first_candidate,
            &|worker| worker.path.clone_from(&path),
            &run_task,
        )
    }
}
