//! Builds the database of a node from the bitmap of its parent.

use fearless_simd::Simd;

use super::super::conditional_database::ConditionalDatabase;
use super::super::horizontal_bitmap::HorizontalBitmap;
use super::super::node::{Branch, EclatNode};
use super::super::vertical_bitmap::VerticalBitmap;
use super::{BasketFilter, DatabaseBuilder};
use crate::primitives::simd::vectorized;
use crate::search::SearchResult;

impl DatabaseBuilder<'_> {
    /// Compacts the tidsets of `child`, whose prefix has the given `count`, into `self.compactor`.
    #[inline(never)]
    pub(super) fn compact_vertical_bitmap<S: Simd>(
        &mut self,
        simd: S,
        bitmap: &VerticalBitmap,
        count: u64,
        child: &EclatNode,
    ) -> SearchResult {
        vectorized!(simd, bitmap.select_baskets(&child.prefix_tidset, count, &mut self.compactor));
        self.reserve_for_buffer(
            bitmap.column_count() * self.compactor.word_count() * size_of::<u64>(),
        )?;
        vectorized!(simd, bitmap.compact_tidsets(simd, child, &mut self.compactor));
        Ok(())
    }

    /// Builds the conditional database of `child` from the tidsets in `self.compactor`.
    #[inline(never)]
    pub(super) fn build_compacted_database<S: Simd>(
        &mut self,
        simd: S,
        branch: Branch,
        child: &mut EclatNode,
        filter: BasketFilter,
    ) -> SearchResult<ConditionalDatabase> {
        if self.compactor.is_single_word() {
            let database = self.compactor.build_vertical_database(child);
            self.filter_word_tidsets(child, filter);
            return Ok(database);
        }

        let word_count = self.compactor.word_count();
        let shift = self.compactor.is_unweighted().then_some(0);
        let shape = self.build_shape(child, branch.min_count, 64 * word_count, shift);
        if shape.estimate_sparse_costs().is_some_and(|costs| shape.prefers_horizontal_bitmap(costs))
        {
            let size =
                HorizontalBitmap::estimate_memory_size(shape.basket_count, child.extensions.len());
            self.reserve_for_branch(size)?;
            let bitmap = self.compactor.build_horizontal_bitmap(simd, child);
            return Ok(ConditionalDatabase::HorizontalBitmap(bitmap));
        }
        self.reserve_for_branch(VerticalBitmap::estimate_memory_size(
            child.extensions.len(),
            word_count,
        ))?;
        Ok(self.compactor.build_vertical_database(child))
    }

    /// Builds a smaller database for `repacked_node`, a copy of `node`, from the baskets that the
    /// branches before `end` require.
    #[inline(always)]
    pub fn repack_bitmap<S: Simd>(
        &mut self,
        simd: S,
        bitmap: &VerticalBitmap,
        node: &EclatNode,
        end: usize,
        repacked_node: &mut EclatNode,
    ) -> SearchResult<ConditionalDatabase> {
        let size = self.repacker.select_rows(bitmap, node, node.first_candidate..end);
        self.reserve_for_branch(size + node.memory_size())?;
        self.repacker.load_rows(simd, bitmap, node, self.query_context)?;
        self.repacker.merge_rows(self.kind, node, self.query_context)?;
        self.transpose_rows(simd, repacked_node).map(ConditionalDatabase::from_vertical_bitmap)
    }
}
