//! The first pass of `gather`: sorts each chunk of runs by bucket.

use datafusion_mining_algorithms::primitives::FlatLists;

use super::runs::RunChunk;

/// The targeted number of items plus baskets in a bucket.
const BUCKET_SIZE: usize = 1 << 16;

/// Limits the write positions of the sort, and the offsets that it stores for each chunk.
const MAX_BUCKET_COUNT: usize = 1024;

/// The division of the baskets into buckets.
#[derive(Clone, Copy)]
pub(super) struct Buckets {
    pub count: usize,
    /// Each bucket but the last has 2 to this power of baskets.
    index_bits: u32,
}

impl Buckets {
    pub fn new(basket_count: usize, item_count: usize) -> Self {
        let max_count =
            (basket_count + item_count).div_ceil(BUCKET_SIZE).clamp(1, MAX_BUCKET_COUNT);
        let width = basket_count.div_ceil(max_count).next_power_of_two();
        Self { count: basket_count.div_ceil(width), index_bits: width.ilog2() }
    }

    pub fn get_width(self) -> usize {
        1 << self.index_bits
    }

    /// Returns the bucket of `basket`.
    #[inline]
    fn get_bucket(self, basket: u32) -> usize {
        (basket >> self.index_bits) as usize
    }

    /// Returns the index of `basket` within its bucket.
    #[inline]
    fn get_index(self, basket: u32) -> u32 {
        basket & ((1 << self.index_bits) - 1)
    }
}

/// A run of one item.
#[derive(Clone, Copy, Default)]
pub(super) struct SingleItem {
    /// The index of the basket within its bucket.
    basket: u32,
    item: u32,
}

/// A run whose items are `start..end` of its chunk.
#[derive(Clone, Copy, Default)]
pub(super) struct ItemRange {
    /// The index of the basket within its bucket.
    basket: u32,
    start: u32,
    end: u32,
}

/// The runs of a chunk, as one list for each bucket.
pub(super) enum SortedChunk {
    SingleItems(FlatLists<SingleItem>),
    ItemRanges { ranges: FlatLists<ItemRange>, items: Vec<u32> },
}

impl SortedChunk {
    pub fn new(chunk: RunChunk, buckets: Buckets) -> Self {
        let RunChunk { basket_indices, items, offsets } = chunk;
        let Some(offsets) = offsets else {
            let runs = basket_indices.iter().zip(&items).map(|(&basket, &item)| {
                (buckets.get_bucket(basket), SingleItem { basket: buckets.get_index(basket), item })
            });
            return Self::SingleItems(FlatLists::from_pairs(buckets.count, runs));
        };
        let runs =
            basket_indices.iter().zip(offsets.array_windows()).map(|(&basket, &[start, end])| {
                (
                    buckets.get_bucket(basket),
                    ItemRange { basket: buckets.get_index(basket), start, end },
                )
            });
        Self::ItemRanges { ranges: FlatLists::from_pairs(buckets.count, runs), items }
    }

    /// Returns the bytes by which the sorted chunk is larger than `chunk`.
    pub fn estimate_growth(chunk: &RunChunk, buckets: Buckets) -> usize {
        (chunk.offsets.as_ref().map_or(0, Vec::len) + buckets.count + 1) * size_of::<u32>()
    }

    pub fn count_items(&self, bucket: usize) -> usize {
        match self {
            Self::SingleItems(runs) => runs[bucket].len(),
            Self::ItemRanges { ranges, .. } => {
                ranges[bucket].iter().map(|run| (run.end - run.start) as usize).sum()
            }
        }
    }

    /// Calls `visit_run` with the basket index within `bucket`, and the items, of each of its runs.
    #[inline(always)]
    pub fn for_each_run(&self, bucket: usize, mut visit_run: impl FnMut(usize, &[u32])) {
        match self {
            Self::SingleItems(runs) => {
                runs[bucket].iter().for_each(|run| visit_run(run.basket as usize, &[run.item]));
            }
            Self::ItemRanges { ranges, items } => {
                for run in &ranges[bucket] {
                    visit_run(run.basket as usize, &items[run.start as usize..run.end as usize]);
                }
            }
        }
    }
}
