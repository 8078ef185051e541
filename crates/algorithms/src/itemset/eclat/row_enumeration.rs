//! Finds the closed or maximal itemsets of a subtree by enumerating sets of baskets (rows) instead
//! of sets of items.
//!
//! A closed itemset is the intersection of some baskets, so this tree is much smaller for a node
//! with thousands of items and few baskets. Each branch includes one more row and keeps the items
//! of that row. All other rows that contain those items are included immediately. If such a row
//! was skipped earlier on the path, an earlier branch has found the same itemsets, and the branch
//! is pruned. Itemsets shrink along a path, so only the first frequent itemset of a path can be
//! maximal.

use fearless_simd::prelude::*;
use fearless_simd::{i64x4, u64x4};

use super::node::EclatNode;
use super::word_weights::WordWeights;
use crate::Item;
use crate::itemset::{ItemOutputMap, ItemsetBatch, ItemsetKind};
use crate::primitives::simd::vectorized;
use crate::search::{PatternEmitter, SearchResult};

/// The number of tidsets in one vector. With eight, `compress` takes twice as long on AVX2.
const LANES: usize = 4;

/// The sort key of an excluded item. The key of a candidate is its output value with the sign bit
/// flipped, so that keys sort as signed values do.
const EXCLUDED_KEY: u64 = u64::MAX;

const SIGN_BIT: u32 = 1 << 31;

/// Items with their tidsets, in ascending order of sort key. Both vectors are padded with zeros to
/// a multiple of `LANES`.
#[derive(Debug, Default)]
struct TransposedTable {
    tidsets: Vec<u64>,
    sort_keys: Vec<u64>,
    /// The number of items, without the padding.
    len: usize,
    /// The number of candidates. The excluded items follow them.
    candidate_count: usize,
}

/// The root of one row enumeration, which is shared between threads.
#[derive(Debug)]
pub struct RowEnumeration {
    kind: ItemsetKind,
    root_table: TransposedTable,
    /// The sort keys of the node's prefix, in ascending order.
    prefix: Vec<u64>,
    /// A mask of the baskets that contain at least one candidate.
    remaining_rows: u64,
    word_weights: WordWeights,
}

/// One thread's reusable tables, one for each depth.
#[derive(Debug, Default)]
pub struct RowEnumerationBuffers(Vec<TransposedTable>);

/// The state of the rows in a branch, as bit masks. A row in neither mask was skipped.
#[derive(Clone, Copy)]
struct RowSelection {
    included_rows: u64,
    remaining_rows: u64,
}

/// Bit masks of the rows that contain the candidates of a [`TransposedTable`].
struct CandidateRows {
    /// The rows that contain every candidate.
    common_rows: u64,
    /// The rows that contain at least one candidate.
    union_rows: u64,
}

impl RowEnumeration {
    /// An upper bound in bytes on the root table and one thread's buffers.
    pub fn estimate_memory_size(node: &EclatNode) -> usize {
        let candidate_tidsets = node.word_tidsets.tidsets[node.first_candidate..].iter();
        let depth = candidate_tidsets.map(|tidset| tidset.count_ones()).max().unwrap_or(0) as usize;
        (depth + 3) * (node.extensions.len() + 2 * LANES) * 2 * size_of::<u64>()
    }

    /// Prepares the enumeration for the subtree of `node`, whose prefix has the items `prefix`.
    #[inline(never)]
    pub fn new(
        node: &EclatNode,
        kind: ItemsetKind,
        prefix: impl Iterator<Item = Item>,
        output_map: ItemOutputMap,
    ) -> Self {
        let compute_sort_key = |item| u64::from(output_map.get_output_value(item) ^ SIGN_BIT);
        let (excluded_tidsets, candidate_tidsets) =
            node.word_tidsets.tidsets.split_at(node.first_candidate);
        let sort_keys = node.candidates().iter().map(|extension| compute_sort_key(extension.item));
        let mut pairs: Vec<_> = sort_keys.zip(candidate_tidsets.iter().copied()).collect();
        pairs.sort_unstable_by_key(|&(sort_key, _)| sort_key);
        let remaining_rows = pairs.iter().fold(0, |union, (_, tidset)| union | tidset);
        pairs.extend(excluded_tidsets.iter().map(|&tidset| (EXCLUDED_KEY, tidset)));
        let len = pairs.len();
        pairs.extend([(0, 0); LANES]);
        let (sort_keys, tidsets) = pairs.into_iter().unzip();

        let mut prefix: Vec<_> = prefix.map(compute_sort_key).collect();
        prefix.sort_unstable();
        Self {
            kind,
            root_table: TransposedTable {
                tidsets,
                sort_keys,
                len,
                candidate_count: node.candidates().len(),
            },
            prefix,
            remaining_rows,
            word_weights: node.word_tidsets.word_weights,
        }
    }

    /// The number of branches at the root: one for each of `remaining_rows`.
    pub fn branch_count(&self) -> usize {
        self.remaining_rows.count_ones() as usize
    }

    /// Emits the itemsets whose first row is the `branch_index`-th of `remaining_rows`.
    pub fn search_branch<S: Simd>(
        &self,
        simd: S,
        branch_index: usize,
        RowEnumerationBuffers(tables): &mut RowEnumerationBuffers,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        tables.resize_with(u64::BITS as usize, TransposedTable::default);
        let remaining_rows = (0..branch_index)
            .fold(self.remaining_rows, |remaining_rows, _| remaining_rows & (remaining_rows - 1));
        self.include_first_row(
            simd,
            &self.root_table,
            RowSelection { included_rows: 0, remaining_rows },
            tables,
            emitter,
        )
    }

    /// Includes the first of `remaining_rows`, and searches the resulting subtree.
    fn include_first_row<S: Simd>(
        &self,
        simd: S,
        parent: &TransposedTable,
        rows: RowSelection,
        tables: &mut [TransposedTable],
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        vectorized!(simd, self.search_row_subtree(simd, parent, rows, tables, emitter))
    }

    /// The body of [`Self::include_first_row`], which requires the target features of `simd`.
    #[inline(always)]
    fn search_row_subtree<S: Simd>(
        &self,
        simd: S,
        parent: &TransposedTable,
        RowSelection { included_rows, remaining_rows }: RowSelection,
        tables: &mut [TransposedTable],
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        let Some((table, tables)) = tables.split_first_mut() else { return Ok(()) };
        let first_row = remaining_rows & remaining_rows.wrapping_neg();
        let required_rows = included_rows | first_row;
        let allowed_rows = included_rows | remaining_rows;
        emitter.record_node(parent.len / 4 + 16)?;

        let primary_rows = allowed_rows & self.word_weights.primary_mask;
        let min_primary_count = emitter.min_count >> self.word_weights.shift;
        let CandidateRows { common_rows, union_rows } =
            table.select_from(simd, parent, required_rows, primary_rows, min_primary_count);
        // Prune if no candidate remains, or if a skipped row contains all candidates.
        if union_rows == 0 || common_rows & !allowed_rows != 0 {
            return Ok(());
        }

        let count = self.word_weights.count_weighted(common_rows);
        if self.kind == ItemsetKind::Maximal && count >= emitter.min_count {
            // The itemset is maximal if no other item is frequent within its rows.
            emitter.record_work(self.root_table.len)?;
            let is_frequent = |&&tidset: &&u64| {
                self.word_weights.count_weighted(tidset & common_rows) >= emitter.min_count
            };
            let frequent_items =
                self.root_table.tidsets[..self.root_table.len].iter().filter(is_frequent);
            if frequent_items.count() == table.candidate_count {
                self.emit_itemset(&table.sort_keys[..table.candidate_count], count, emitter)?;
            }
            return Ok(());
        }

        // The itemset is closed if no excluded item occurs in all its rows.
        let excluded_tidsets = &table.tidsets[table.candidate_count..table.len];
        if count >= emitter.min_count
            && excluded_tidsets.iter().all(|tidset| tidset & common_rows != common_rows)
        {
            self.emit_itemset(&table.sort_keys[..table.candidate_count], count, emitter)?;
        }

        let mut remaining_rows = remaining_rows & union_rows & !common_rows;
        while remaining_rows != 0
            && self.word_weights.count_weighted(common_rows | remaining_rows) >= emitter.min_count
        {
            self.include_first_row(
                simd,
                table,
                RowSelection { included_rows: common_rows, remaining_rows },
                tables,
                emitter,
            )?;
            remaining_rows &= remaining_rows - 1;
        }
        Ok(())
    }

    /// Emits the union of the prefix and the items with the ascending `sort_keys`.
    fn emit_itemset(
        &self,
        mut sort_keys: &[u64],
        count: u64,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        let decode_sort_key = |&sort_key: &u64| sort_key as u32 ^ SIGN_BIT;
        let values = &mut emitter.patterns.items.values;
        for sort_key in &self.prefix {
            let smaller_keys;
            (smaller_keys, sort_keys) =
                sort_keys.split_at(sort_keys.partition_point(|other| other < sort_key));
            values.extend(smaller_keys.iter().map(decode_sort_key));
            values.push(decode_sort_key(sort_key));
        }
        emitter.patterns.push(sort_keys.iter().map(decode_sort_key), count);
        emitter.flush_if_full()
    }
}

impl TransposedTable {
    /// Sets `self` to the items of `parent` that occur in all `required_rows` and in at least
    /// `min_count` of `allowed_rows`.
    #[inline(always)]
    fn select_from<S: Simd>(
        &mut self,
        simd: S,
        parent: &Self,
        required_rows: u64,
        allowed_rows: u64,
        min_count: u64,
    ) -> CandidateRows {
        let padded_len = parent.len.next_multiple_of(LANES);
        if self.sort_keys.len() < padded_len + LANES {
            self.sort_keys.resize(padded_len + LANES, 0);
            self.tidsets.resize(padded_len + LANES, 0);
        }

        let required_rows = u64x4::splat(simd, required_rows);
        // AVX2 has only a signed comparison.
        let max_infrequent_count = i64x4::splat(simd, min_count as i64 - 1);
        let output_tidsets = &mut self.tidsets[..padded_len + LANES];
        let output_keys = &mut self.sort_keys[..padded_len + LANES];
        let mut len = 0;
        let vectors = parent.tidsets[..padded_len].as_chunks::<LANES>().0;
        for (tidsets, sort_keys) in vectors.iter().zip(parent.sort_keys.as_chunks::<LANES>().0) {
            let tidsets = u64x4::load_array(simd, *tidsets);
            let sort_keys = u64x4::load_array(simd, *sort_keys);
            let counts = (tidsets & allowed_rows).count_ones().cast_signed();
            let is_retained = (tidsets & required_rows).simd_eq(required_rows)
                & counts.simd_gt(max_infrequent_count);
            output_tidsets[len..][..LANES]
                .copy_from_slice(&tidsets.compress(is_retained).to_array());
            output_keys[len..][..LANES]
                .copy_from_slice(&sort_keys.compress(is_retained).to_array());
            len += is_retained.to_bitmask().count_ones() as usize;
        }
        output_tidsets[len..][..LANES].fill(0);
        self.len = len;
        self.candidate_count = output_keys[..len].partition_point(|&key| key != EXCLUDED_KEY);

        let mut rows = CandidateRows { common_rows: u64::MAX, union_rows: 0 };
        for tidset in &output_tidsets[..self.candidate_count] {
            rows.common_rows &= tidset;
            rows.union_rows |= tidset;
        }
        rows
    }
}
