//! Shortcuts that produce the itemsets of a subtree without searching each of its branches.

use fearless_simd::Simd;

use super::super::conditional_database::ConditionalDatabaseRef;
use super::super::deferred_items::DeferredCheck;
use super::super::node::{EclatNode, ExtensionItem};
use super::super::row_enumeration::RowEnumeration;
use super::super::small_subtree::Subtree;
use super::{EclatWorker, SearchFrame};
use crate::itemset::ItemsetKind;
use crate::search::SearchResult;

impl<'a> EclatWorker<'a> {
    /// Searches the subtree of `node` if it is [small](super::super::small_subtree), and returns
    /// whether it is.
    #[inline(always)]
    pub(super) fn try_search_small_subtree<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame,
        node: &EclatNode,
    ) -> SearchResult<bool> {
        let Self { kind, output_map, .. } = *self;
        let SearchFrame { prefix, deferred_check, .. } = *frame;
        let subtree = Subtree { kind, prefix, node, output_map, deferred_check };
        let Self { subtree_search: search, emitter, deferred_buffers, .. } = self;
        match frame.database {
            ConditionalDatabaseRef::WordTidsets if subtree.is_small_in_words() => {
                search.search_words(simd, subtree, deferred_buffers, emitter)?;
            }
            ConditionalDatabaseRef::VerticalBitmap(bitmap)
                if subtree.is_small_in_bitmap(bitmap) =>
            {
                let intersection_count =
                    search.search_bitmap(simd, subtree, bitmap, deferred_buffers, emitter)?;
                self.database_builder.blocks_read +=
                    bitmap.estimate_blocks_read(intersection_count) as u64;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether a deferred item proves that the subtree of `node`, whose prefix has the given
    /// `count`, contains no result.
    #[inline(always)]
    pub(super) fn is_subsumed_by_deferred_item<S: Simd>(
        &mut self,
        simd: S,
        check: DeferredCheck,
        count: u64,
        node: &EclatNode,
    ) -> bool {
        if self.kind == ItemsetKind::Maximal
            && node.extensions.iter().all(|item| item.count == count)
        {
            check.has_frequent_extension(simd, self.min_count(), &mut self.deferred_buffers)
        } else {
            check.is_subsumed(simd, count, &mut self.deferred_buffers)
        }
    }

    /// Searches the subtree of `node`, which must be in the `WordTidsets` layout, by row
    /// enumeration.
    #[inline(never)]
    pub(super) fn enumerate_rows<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame<'_, 'a>,
        node: &EclatNode,
    ) -> SearchResult {
        let size = RowEnumeration::estimate_memory_size(node);
        let enumeration = RowEnumeration::new(
            node,
            self.kind,
            self.path.iter().map(|path_item| path_item.item),
            self.output_map,
        );
        frame.worker_pool.run_parallel(
            self,
            enumeration.branch_count(),
            &|_| (),
            &|worker, branch_index| {
                worker.database_builder.reserve_for_buffer(size)?;
                enumeration.search_branch(
                    simd,
                    branch_index,
                    &mut worker.row_enumeration_buffers,
                    &mut worker.emitter,
                )
            },
        )
    }

    /// Emits the maximal itemset that the look-ahead found, the prefix of `frame` extended by
    /// `added_items`, if it satisfies the constraint and no deferred item extends it.
    #[inline(always)]
    pub(super) fn emit_look_ahead_itemset<S: Simd>(
        &mut self,
        simd: S,
        frame: &SearchFrame,
        added_items: &[ExtensionItem],
        count: u64,
    ) -> SearchResult {
        if let Some(check) = frame.deferred_check {
            let check = added_items.iter().fold(check, |check, added| check.with_item(added.item));
            if check.has_frequent_extension(simd, self.min_count(), &mut self.deferred_buffers) {
                return Ok(());
            }
        }
        let mut prefix = *frame.prefix;
        for extension in added_items {
            prefix = self.push_item(simd, &prefix, extension.item, false);
        }
        if frame.should_check_constraint {
            self.checker.set_prefix(&self.path);
            if !self.checker.prefix_passes(count) {
                return Ok(());
            }
        }
        self.emit_itemsets(simd, &prefix, count)
    }
}
