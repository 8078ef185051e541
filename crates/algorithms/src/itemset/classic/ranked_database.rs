//! The preprocessed input that all classic algorithms share.

use super::ClassicContext;
use crate::Item;
use crate::constraint::PatternPart;
use crate::itemset::{Baskets, ItemConflicts, ItemsetBatch, ItemsetKind, ItemsetTask};
use crate::primitives::FlatLists;
use crate::primitives::bits::WordBitIter;
use crate::search::{MemoryReservation, PatternEmitter, SearchResult};

/// The index of an item among the frequent items, in ascending order of count.
pub type ItemRank = u32;

/// The baskets that have a nonzero weight and a frequent item, each as ascending ranks.
#[derive(Debug)]
pub struct RankedDatabase {
    pub lists: FlatLists<ItemRank>,
    /// The weight of each basket.
    pub weights: Vec<u64>,
    /// Whether any weight is greater than 1.
    pub is_weighted: bool,
    /// The count of each rank.
    pub counts: Vec<u64>,
    /// The item code of each rank.
    pub item_codes: Vec<Item>,
    /// The item conflicts, indexed by rank.
    pub item_conflicts: Option<ItemConflicts>,
    _reservation: MemoryReservation,
}

/// The baskets whose weight has the bit `1 << shift`. A count is the sum, over all planes, of the
/// number of baskets shifted left by `shift`, so bitmaps can count weighted baskets.
pub struct WeightPlane {
    pub shift: u32,
    /// The ascending indices of the baskets in the rows that were divided into planes.
    pub indices: Vec<u32>,
}

impl RankedDatabase {
    /// Ranks the items of `task` that reach `min_count`, and rewrites its baskets as ranks.
    pub fn new(
        task: &ItemsetTask,
        min_count: u64,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult<Self> {
        let query_context = emitter.search.query_context;
        let constraint = emitter.search.constraint;
        task.baskets.with_dense_codes(|baskets, get_code| {
            let row_count = baskets.len();
            let value_count = baskets.values().len();
            let _reservation = query_context
                .try_reserve(12 * row_count + 4 * value_count + 32 * baskets.code_count)?;

            let mut counts = vec![0; baskets.code_count];
            for chunk in baskets.iter_chunks() {
                emitter.record_work(chunk.len() + chunk.values().len())?;
                chunk.add_item_counts(&mut counts);
            }

            let mut frequent_items: Vec<Item> = (0..baskets.code_count as Item).collect();
            frequent_items.retain(|&item| counts[item as usize] >= min_count);
            // Closed and maximal searches keep forbidden items, which can still subsume an itemset.
            if task.kind == ItemsetKind::Frequent {
                let frequent_count = frequent_items.len();
                let is_allowed = constraint.build_item_filter(PatternPart::Whole);
                frequent_items.retain(|&item| is_allowed(get_code(item)));
                emitter.metrics.items_pruned += (frequent_count - frequent_items.len()) as u64;
            }
            frequent_items.sort_by_key(|&item| counts[item as usize]);
            let mut ranks = vec![ItemRank::MAX; baskets.code_count];
            frequent_items.iter().zip(0..).for_each(|(&item, rank)| ranks[item as usize] = rank);

            let mut lists = FlatLists::with_capacity(row_count, value_count);
            let mut weights = Vec::with_capacity(row_count);
            let mut basket = Vec::new();
            for (items, weight) in baskets.iter().filter(|&(_, weight)| weight > 0) {
                emitter.record_work(1 + 8 * items.len())?;
                // Branchless: every item is written, but `len` advances only for a frequent one.
                basket.resize(basket.len().max(items.len()), 0);
                let mut len = 0;
                for &item in items {
                    basket[len] = ranks[item as usize];
                    len += usize::from(ranks[item as usize] != ItemRank::MAX);
                }
                if len > 0 {
                    basket[..len].sort_unstable();
                    lists.push(basket[..len].iter().copied());
                    weights.push(weight);
                }
            }

            Ok(Self {
                lists,
                is_weighted: weights.iter().any(|&weight| weight > 1),
                weights,
                counts: frequent_items.iter().map(|&item| counts[item as usize]).collect(),
                item_conflicts: task.baskets.item_conflicts.map(|ItemConflicts { intervals }| {
                    ItemConflicts {
                        intervals: frequent_items
                            .iter()
                            .map(|&item| intervals[get_code(item) as usize].clone())
                            .collect(),
                    }
                }),
                item_codes: frequent_items.into_iter().map(get_code).collect(),
                _reservation,
            })
        })
    }

    /// The number of frequent items.
    pub fn item_count(&self) -> usize {
        self.counts.len()
    }

    /// The ranks of all frequent items.
    pub fn rank_range(&self) -> std::ops::Range<ItemRank> {
        0..self.item_count() as ItemRank
    }

    /// Returns the indices of all baskets. Reserves memory for them and for one subset of them.
    pub fn collect_rows(&self, context: &mut ClassicContext) -> SearchResult<Vec<u32>> {
        context.reserve_scoped(2 * self.lists.len() * size_of::<u32>())?;
        Ok((0..self.lists.len() as u32).collect())
    }

    /// Returns the ascending indices of the baskets that contain each item.
    pub fn transpose(&self, context: &mut ClassicContext) -> SearchResult<FlatLists<u32>> {
        context.reserve_scoped((self.lists.values.len() + self.item_count()) * size_of::<u32>())?;
        let rows = self.lists.iter().zip(0..);
        let pairs = rows.flat_map(|(items, row)| items.iter().map(move |&i| (i as usize, row)));
        Ok(FlatLists::from_pairs(self.item_count(), pairs))
    }

    /// The total weight of the baskets at `rows`.
    pub fn sum_weights(&self, rows: &[u32]) -> u64 {
        rows.iter().map(|&row| self.weights[row as usize]).sum()
    }

    /// Iterates over the nonempty weight planes of the baskets at `rows`, lowest bit first.
    pub fn iter_weight_planes(&self, rows: &[u32]) -> impl Iterator<Item = WeightPlane> {
        let get_weight = |row: u32| if self.is_weighted { self.weights[row as usize] } else { 1 };
        let weight_union = rows.iter().fold(0, |union, &row| union | get_weight(row));
        WordBitIter(weight_union).map(move |shift| {
            let mut indices: Vec<u32> = (0..rows.len() as u32).collect();
            indices.retain(|&index| get_weight(rows[index as usize]) >> shift & 1 == 1);
            WeightPlane { shift: shift as u32, indices }
        })
    }

    /// Borrows the baskets, with ranks as their item codes.
    pub fn as_baskets(&self) -> Baskets<'_> {
        let weights = self.is_weighted.then_some(&self.weights[..]);
        let mut baskets = Baskets::new(&self.lists, weights, self.item_count());
        baskets.item_conflicts = self.item_conflicts.as_ref();
        baskets
    }
}
