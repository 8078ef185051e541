//! Builds the database of a node from baskets that are stored as item lists.

use fearless_simd::Simd;

use super::super::basket_projector::BitRow;
use super::super::conditional_database::ConditionalDatabase;
use super::super::deferred_items::{DeferredBaskets, DeferredItems};
use super::super::horizontal_bitmap::HorizontalBitmap;
use super::super::horizontal_database::HorizontalDatabase;
use super::super::layout_cost::{DatabaseShape, ListSize, SparseCosts};
use super::super::long_baskets::{
    BasketLocation, DOMINANT_SAVING, LongBaskets, MIN_LENGTH, MIN_SAVING, estimate_saving,
    select_long_baskets,
};
use super::super::node::{Branch, EclatNode};
use super::super::projected_baskets::{self, ProjectedBaskets};
use super::super::vertical_bitmap::VerticalBitmap;
use super::super::word_weights::WordWeights;
use super::super::{repacker, row_enumeration_cost};
use super::{BasketFilter, DatabaseBuilder};
use crate::itemset::Baskets;
use crate::primitives::simd::vectorized;
use crate::search::SearchResult;

impl DatabaseBuilder<'_> {
    /// Builds the database of `node` from the gathered `baskets` of its branch. A bitmap is built
    /// from them directly, if it is the cheapest layout by the counts of `node` alone.
    #[inline(never)]
    pub(super) fn build_gathered_database<S: Simd>(
        &mut self,
        simd: S,
        branch: Branch,
        baskets: Baskets,
        node: &mut EclatNode,
        allows_closure_shortcuts: bool,
        filter: BasketFilter,
    ) -> SearchResult<ConditionalDatabase> {
        let min_count = branch.min_count;
        let shift = WordWeights::find_shift(baskets.weights().unwrap_or(&[]).iter().copied());
        let (Some(shift), None) = (shift, &filter) else {
            return self.build_database(baskets, node, min_count, allows_closure_shortcuts, filter);
        };
        let shape = self.build_shape(node, min_count, baskets.len(), Some(shift));
        let list_size =
            ProjectedBaskets::estimate_memory_size(baskets.len(), baskets.values().len());
        let deferred_size = DeferredItems::estimate_memory_size(baskets)
            + repacker::estimate_memory_size(baskets.len(), node.candidates().len());
        if allows_closure_shortcuts
            && shape.should_defer_excluded_items(baskets)
            && self.is_size_acceptable(deferred_size, list_size)
        {
            self.reserve_for_branch(deferred_size)?;
            return self.defer_excluded_items(simd, branch, baskets, node);
        }

        let size = ListSize {
            value_count: shape.count_values(&node.extensions),
            candidate_value_count: shape.count_values(node.candidates()),
            read_count: 0,
        };
        // Long baskets may require trimming, which only `build_database` evaluates.
        if self.is_horizontal_bitmap_cheapest(shape, shape.estimate_sparse_costs(), size)
            && baskets.iter().all(|(items, _)| items.len() < MIN_LENGTH)
        {
            let size = HorizontalBitmap::estimate_memory_size(baskets.len(), node.extensions.len());
            self.reserve_for_branch(size)?;
            let bitmap = self.counter.with_projector(node, self.kind, |projector| {
                let get_position = |item| projector.get_position(item);
                HorizontalBitmap::from_baskets(
                    &[baskets],
                    get_position,
                    node,
                    shift,
                    self.query_context,
                )
            });
            return bitmap.map(ConditionalDatabase::HorizontalBitmap);
        }

        // With so few extensions and at most two bits for a weight, a bitmap is cheap to search.
        let row_size = repacker::estimate_memory_size(baskets.len(), node.extensions.len());
        if node.extensions.len() <= BitRow::BITS as usize && row_size <= list_size {
            self.reserve_for_branch(row_size)?;
            return self.transpose_baskets(simd, baskets, node);
        }
        self.build_database(baskets, node, min_count, allows_closure_shortcuts, None)
    }

    /// Whether a horizontal bitmap with `costs` is cheaper than both a vertical one and item lists
    /// of the given `size`, and is small enough.
    fn is_horizontal_bitmap_cheapest(
        &self,
        shape: DatabaseShape,
        costs: Option<SparseCosts>,
        size: ListSize,
    ) -> bool {
        let DatabaseShape { node, basket_count, .. } = shape;
        let is_cheapest = |costs: SparseCosts| {
            costs.horizontal_bitmap + costs.compaction < shape.estimate_list_cost(size)
                && shape.prefers_horizontal_bitmap(costs)
        };
        let bitmap_size =
            HorizontalBitmap::estimate_memory_size(basket_count, node.extensions.len());
        let list_size = ProjectedBaskets::estimate_memory_size(basket_count, size.value_count);
        costs.is_some_and(is_cheapest) && self.is_size_acceptable(bitmap_size, list_size)
    }

    /// Builds the tidsets of `node` from one row of bits for each of `baskets`, which is faster
    /// than projecting the baskets to item lists and setting their bits one at a time.
    #[inline(never)]
    fn transpose_baskets<S: Simd>(
        &mut self,
        simd: S,
        baskets: Baskets,
        node: &mut EclatNode,
    ) -> SearchResult<ConditionalDatabase> {
        let Self { counter, repacker, query_context, kind, .. } = self;
        counter.with_projector(node, *kind, |projector| {
            vectorized!(simd, repacker.load_baskets(baskets, node, projector, query_context))
        })?;
        self.transpose_rows(simd, node).map(ConditionalDatabase::from_vertical_bitmap)
    }

    /// Builds the tidsets of `node` from the rows in `self.repacker`.
    #[inline(never)]
    pub(super) fn transpose_rows<S: Simd>(
        &mut self,
        simd: S,
        node: &mut EclatNode,
    ) -> SearchResult<Option<VerticalBitmap>> {
        vectorized!(
            simd,
            self.repacker.build_tidsets(simd, &mut self.bit_layout, node, self.query_context)
        )
    }

    /// Moves the excluded items of `node` into its database. There must be more than 64 `baskets`.
    #[inline(never)]
    fn defer_excluded_items<S: Simd>(
        &mut self,
        simd: S,
        branch: Branch,
        baskets: Baskets,
        node: &mut EclatNode,
    ) -> SearchResult<ConditionalDatabase> {
        let Self { counter, repacker, query_context, kind, .. } = self;
        repacker.reset(node.candidates().len());
        let lists = counter.with_projector(node, *kind, |projector| {
            let push_row = |row, weight| repacker.push_row(row, weight);
            vectorized!(
                simd,
                DeferredBaskets::split_baskets(
                    baskets,
                    branch.position,
                    node,
                    projector,
                    query_context,
                    push_row
                )
            )
        })?;

        node.extensions.drain(..std::mem::take(&mut node.first_candidate));
        let bitmap =
            self.transpose_rows(simd, node)?.expect("more than 64 baskets require a bitmap");
        let items = DeferredItems::new(lists, bitmap, &self.bit_layout, node);
        Ok(ConditionalDatabase::Deferred(Box::new(items)))
    }

    /// Projects `baskets`, from which `node` was counted, into the cheapest layout for `node`.
    #[inline(never)]
    pub fn build_database(
        &mut self,
        baskets: Baskets,
        node: &mut EclatNode,
        min_count: u64,
        allows_closure_shortcuts: bool,
        filter: BasketFilter,
    ) -> SearchResult<ConditionalDatabase> {
        // The count of an item is an upper bound on the number of baskets that contain it.
        let max_value_count = node
            .extensions
            .iter()
            .map(|extension| extension.count.min(baskets.len() as u64) as usize)
            .sum();
        let max_value_count = baskets.values().len().min(max_value_count);
        let max_basket_count = baskets.len().min(max_value_count);
        let size = ProjectedBaskets::estimate_memory_size(max_basket_count, max_value_count);
        self.reserve_for_branch(size)?;
        self.project_baskets(baskets, node, filter)?;

        // Row enumeration handles long baskets without trimming, but requires word tidsets.
        let locations = select_long_baskets(&self.parts, node, min_count);
        if !locations.is_empty()
            && allows_closure_shortcuts
            && let [only_part] = &mut self.parts[..]
            && row_enumeration_cost::is_preferred_for_lists(only_part, node, self.kind, min_count)
        {
            return Ok(ConditionalDatabase::from_vertical_bitmap(only_part.convert_to_bits(node)));
        }

        // In order of preference: item lists if trimming saves `DOMINANT_SAVING` of the reads, a
        // bitmap, and item lists with or without trimming.
        let max_saving = estimate_saving(&locations, &self.parts);
        let mut long_baskets = None;
        if max_saving >= DOMINANT_SAVING {
            long_baskets = Some(self.index_long_baskets(&locations, node, min_count)?);
        }
        if !long_baskets.as_ref().is_some_and(|baskets| baskets.is_dominant)
            && let Some(database) = self.try_build_bitmap(node, min_count)?
        {
            return Ok(database);
        }
        if long_baskets.is_none() && max_saving >= MIN_SAVING {
            long_baskets = Some(self.index_long_baskets(&locations, node, min_count)?);
        }
        HorizontalDatabase::new(&mut self.parts, long_baskets, node, self.query_context)
            .map(ConditionalDatabase::Horizontal)
    }

    fn index_long_baskets(
        &mut self,
        locations: &[BasketLocation],
        node: &EclatNode,
        min_count: u64,
    ) -> SearchResult<LongBaskets> {
        self.reserve_for_branch(LongBaskets::estimate_memory_size(locations, node))?;
        Ok(LongBaskets::new(
            locations,
            &self.parts,
            node,
            self.kind,
            self.item_conflicts,
            min_count,
        ))
    }

    /// Converts `self.parts` to a bitmap layout, if one is cheaper to search than item lists.
    fn try_build_bitmap(
        &mut self,
        node: &mut EclatNode,
        min_count: u64,
    ) -> SearchResult<Option<ConditionalDatabase>> {
        let basket_count = self.parts.iter().map(|part| part.lists.len()).sum();
        let value_count = self.parts.iter().map(|part| part.lists.values.len()).sum();
        let shift =
            WordWeights::find_shift(self.parts.iter().flat_map(|part| &part.weights).copied());
        let shape = self.build_shape(node, min_count, basket_count, shift);
        let sparse_costs = shape.estimate_sparse_costs();
        let list_size = ListSize {
            value_count,
            candidate_value_count: self.parts.iter().map(|part| part.candidate_value_count).sum(),
            read_count: self.parts.iter().map(|part| part.read_count).sum(),
        };
        let max_cost = shape.estimate_list_cost(list_size)
            - sparse_costs.map_or(0.0, |costs| costs.compaction);
        if let Some(shift) = shift
            && (shape.is_wide_table(value_count)
                || self.is_horizontal_bitmap_cheapest(shape, sparse_costs, list_size))
        {
            self.reserve_for_branch(HorizontalBitmap::estimate_memory_size(
                basket_count,
                node.extensions.len(),
            ))?;
            let parts: Vec<_> =
                self.parts.iter().map(|part| part.as_baskets(node.extensions.len())).collect();
            let bitmap = HorizontalBitmap::from_baskets(
                &parts,
                |position| position,
                node,
                shift,
                self.query_context,
            )?;
            return Ok(Some(ConditionalDatabase::HorizontalBitmap(bitmap)));
        }

        let Some(size) = projected_baskets::plan_vertical_bitmap(
            &mut self.parts,
            shape,
            max_cost,
            self.query_context,
        )?
        else {
            return Ok(None);
        };
        self.reserve_for_branch(size)?;
        let bitmap =
            projected_baskets::build_vertical_bitmap(&self.parts, node, self.query_context)?;
        Ok(Some(ConditionalDatabase::from_vertical_bitmap(bitmap)))
    }

    /// Projects `baskets` onto the extensions of `node`, into `self.parts`.
    fn project_baskets(
        &mut self,
        baskets: Baskets,
        node: &EclatNode,
        filter: BasketFilter,
    ) -> SearchResult {
        let Self { counter, parts, query_context, .. } = self;
        let part_len = projected_baskets::compute_part_len(baskets, node);
        let get_part = |part_index: usize| {
            let start = part_index * part_len;
            baskets.slice_rows(start..baskets.len().min(start + part_len))
        };
        parts.resize_with(baskets.len().div_ceil(part_len).max(1), ProjectedBaskets::default);

        // The filter has mutable state, so filtered parts are projected on one thread.
        counter.with_projector(node, self.kind, |projector| match filter {
            Some(filter) => parts.iter_mut().enumerate().try_for_each(|(part_index, part)| {
                projector.project_baskets(get_part(part_index), part, |positions| {
                    filter(node, positions)
                });
                query_context.check_cancelled()
            }),
            None => query_context.for_each_parallel(parts, |part_index, part| {
                projector.project_baskets(get_part(part_index), part, |_| true);
                Ok(())
            }),
        })
    }
}
