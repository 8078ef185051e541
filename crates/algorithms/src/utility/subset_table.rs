//! Evaluates all subsets of a few candidates at once.
//!
//! The table has one row for each subset. It starts with the database row that has exactly these
//! candidates. The superset-sum (zeta) transform then adds the rows of all supersets, after which
//! it holds the count of the subset and the utility of each item in the subset's rows.

use fearless_simd::dispatch;

use super::bounds::Thresholds;
use super::buffers::BufferAllocator;
use super::dense::{
    DenseDatabase, FIRST_COLUMN_LANE, PREFIX_LANE, WEIGHT_LANE, select_column_lanes,
};
use super::integer::{LANE_COUNT, UtilityInteger, Vector, add_vectors, get_lane};
use super::node::Node;
use super::sorted_items::WORD_LEN;
use super::writer::{ItemsetWriter, PendingItemset};
use crate::Item;
use crate::search::SearchResult;

/// The size limit of a table. A larger one evaluates too many subsets that bounds would prune.
const MAX_TABLE_VECTORS: usize = 1024;

/// The limit on subsets for each database row, above which most subsets do not occur.
const MAX_SUBSETS_PER_ROW: usize = 32;

#[derive(Default)]
pub struct SubsetTable<U> {
    /// A row of the database's stride for each subset.
    vectors: Vec<Vector<U>>,
    /// For each subset, the intersection of the masks of its rows. Only for closed itemsets.
    closures: Vec<u64>,
    /// For each vector of a row, the lanes of the optional columns.
    optional_lanes: Vec<Vector<U>>,
    /// The subsets that reach the thresholds, followed by unused elements.
    results: Vec<SubsetResult<U>>,
    /// For each subset, the bits of its items in the writer's bitmap.
    item_bits: Vec<u64>,
}

#[derive(Clone, Copy, Default)]
struct SubsetResult<U> {
    subset: u32,
    /// The utility with all positive optional items.
    best_utility: U,
}

impl<U: UtilityInteger> SubsetTable<U> {
    /// Whether a table is faster than branching on the candidates of `database`.
    pub fn is_profitable(database: &DenseDatabase<U>, prefix_len: usize) -> bool {
        let max_subset_count =
            (MAX_TABLE_VECTORS / database.stride).min(MAX_SUBSETS_PER_ROW * database.masks.len());
        1 << database.layout.candidate_count() <= max_subset_count as u64
            && prefix_len + database.layout.live_count <= WORD_LEN
    }

    /// Emits all results in the subtree of the dense `node`, whose prefix is `path`.
    pub fn emit_subtree(
        &mut self,
        node: &Node<U>,
        path: &[Item],
        is_closed: bool,
        writer: &mut ItemsetWriter<U>,
        allocator: &mut BufferAllocator,
    ) -> SearchResult {
        let database = &node.dense;
        let subset_count = 1 << database.layout.candidate_count();
        allocator.clear(&mut self.vectors, subset_count * database.stride)?;
        allocator.fill(&mut self.closures, if is_closed { subset_count } else { 0 }, u64::MAX)?;
        allocator.clear(&mut self.optional_lanes, database.stride)?;
        allocator.get_scratch(&mut self.results, subset_count)?;
        allocator.get_scratch(&mut self.item_bits, subset_count)?;
        let simd_level = writer.emitter.search.query_context.simd_level;
        let result_count = dispatch!(simd_level, _simd => {
            self.sum_supersets(database);
            let result_count = self.evaluate_subsets(database, writer.thresholds());
            if result_count > 0 {
                writer.set_items(path, &node.items[..database.layout.live_count]);
            }
            result_count
        });
        if result_count > 0 {
            self.emit_results(database, result_count, writer)?;
        }
        writer.record_work(4 * self.vectors.len())
    }

    #[inline(always)]
    fn sum_supersets(&mut self, database: &DenseDatabase<U>) {
        let DenseDatabase { layout, stride, .. } = *database;
        let first_bit = layout.get_bit_index(layout.first_candidate);
        self.vectors.resize(stride << layout.candidate_count(), Vector::default());
        for (row, &mask) in database.masks.iter().enumerate() {
            let subset = ((mask & layout.get_bits_below(layout.live_count)) >> first_bit) as usize;
            add_vectors(&mut self.vectors[subset * stride..], database.get_row(row));
            if let Some(closure) = self.closures.get_mut(subset) {
                *closure = mask;
            }
        }
        for bit in 0..layout.candidate_count() {
            for block in self.closures.chunks_exact_mut(2 << bit) {
                let (without_item, with_item) = block.split_at_mut(1 << bit);
                without_item.iter_mut().zip(with_item).for_each(|(left, right)| *left &= *right);
            }
        }

        // Each pass transforms two candidates, which halves the loads and stores.
        let mut len = stride;
        while 4 * len <= self.vectors.len() {
            for block in self.vectors.chunks_exact_mut(4 * len) {
                let (with_neither, rest) = block.split_at_mut(len);
                let (with_first, rest) = rest.split_at_mut(len);
                let (with_second, with_both) = rest.split_at_mut(len);
                for index in 0..len {
                    let first_sum = with_first[index] + with_both[index];
                    with_neither[index] = with_neither[index] + first_sum + with_second[index];
                    with_first[index] = first_sum;
                    with_second[index] = with_second[index] + with_both[index];
                }
            }
            len *= 4;
        }
        let (without_last, with_last) = self.vectors.split_at_mut(len);
        add_vectors(without_last, with_last);
    }

    /// Fills `results`, and returns their number.
    #[inline(always)]
    fn evaluate_subsets(
        &mut self,
        database: &DenseDatabase<U>,
        thresholds: Thresholds<U>,
    ) -> usize {
        let DenseDatabase { layout, stride, .. } = *database;
        let first_bit = layout.get_bit_index(layout.first_candidate);
        for vector_index in 0..stride {
            self.optional_lanes.push(select_column_lanes(vector_index, layout.first_candidate));
        }
        let optional_lanes = &self.optional_lanes[..stride.min(layout.first_masked_vector() + 1)];
        let closures = &self.closures[..];
        let results = &mut self.results[..];

        let mut result_count = 0;
        for (row, subset) in self.vectors.chunks_exact(stride).zip(0u32..) {
            let mut sums = Vector::default();
            for (&vector, &optional_lanes) in row.iter().zip(optional_lanes) {
                sums = sums + (vector & optional_lanes).positive_part();
            }
            let mut bits = subset << first_bit;
            for &vector in &row[layout.first_masked_vector()..] {
                sums = sums + (vector & Vector::from_bits(bits as u8));
                bits >>= LANE_COUNT;
            }
            let best_utility = get_lane(row, PREFIX_LANE) + sums.sum_lanes();
            let is_closed =
                closures.get(subset as usize).is_none_or(|mask| mask >> first_bit == subset.into());
            results[result_count] = SubsetResult { subset, best_utility };
            result_count += usize::from(
                is_closed & thresholds.accept(best_utility, get_lane(row, WEIGHT_LANE)),
            );
        }
        result_count
    }

    fn emit_results(
        &mut self,
        database: &DenseDatabase<U>,
        result_count: usize,
        writer: &mut ItemsetWriter<U>,
    ) -> SearchResult {
        let DenseDatabase { layout, stride, .. } = *database;
        for bit in 0..layout.candidate_count() {
            let item_bit = 1 << writer.sorted_items.get_position(layout.first_candidate + bit);
            let (without_item, with_item) = self.item_bits.split_at_mut(1 << bit);
            with_item
                .iter_mut()
                .zip(without_item)
                .for_each(|(bits, other_bits)| *bits = *other_bits | item_bit);
        }
        for &SubsetResult { subset, best_utility } in &self.results[..result_count] {
            let row = &self.vectors[subset as usize * stride..][..stride];
            let best = PendingItemset {
                first_word: self.item_bits[subset as usize],
                utility: best_utility,
                count: get_lane(row, WEIGHT_LANE),
            };
            let get_utility = |column| get_lane(row, FIRST_COLUMN_LANE + column);
            writer.emit_subsets(best, (0..layout.first_candidate).map(get_utility))?;
        }
        writer.write_pending()
    }
}
