//! Stores all itemsets of a search in a compact form that is fast to decode. A smaller size saves
//! time: the page faults of new memory cost about as much as mining the itemsets that fill it.

use std::ops::BitOr;

use crate::itemset::{CollectedItemsets, ItemsetBatch, StoredBatch};
use crate::search::{QueryContext, SearchResult};

/// Unsigned integers, stored in the narrowest type that can represent all of them.
#[derive(Debug)]
enum CompactIntegers {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

impl CompactIntegers {
    fn new<T: Copy + Default + BitOr<Output = T> + Into<u64>>(values: &[T]) -> Self {
        let used_bits = values.iter().fold(T::default(), |used_bits, &value| used_bits | value);
        let values = values.iter().map(|&value| value.into());
        match used_bits.into() {
            0..=0xff => Self::U8(values.map(|value| value as u8).collect()),
            0x100..=0xffff => Self::U16(values.map(|value| value as u16).collect()),
            0x1_0000..=0xffff_ffff => Self::U32(values.map(|value| value as u32).collect()),
            _ => Self::U64(values.collect()),
        }
    }

    /// Appends `convert(value)` to `output` for each stored value.
    fn append_to<T>(&self, output: &mut Vec<T>, mut convert: impl FnMut(u64) -> T) {
        match self {
            Self::U8(values) => output.extend(values.iter().map(|&n| convert(n.into()))),
            Self::U16(values) => output.extend(values.iter().map(|&n| convert(n.into()))),
            Self::U32(values) => output.extend(values.iter().map(|&n| convert(n.into()))),
            Self::U64(values) => output.extend(values.iter().map(|&n| convert(n))),
        }
    }

    fn memory_size(&self) -> usize {
        match self {
            Self::U8(values) => size_of_val(&values[..]),
            Self::U16(values) => size_of_val(&values[..]),
            Self::U32(values) => size_of_val(&values[..]),
            Self::U64(values) => size_of_val(&values[..]),
        }
    }
}

/// All itemsets of a search, as compact batches.
pub type StoredItemsets = CollectedItemsets<CompactItemsets>;

/// Decodes the batches of `parts` in parallel, and calls `process_batch` for each.
pub fn for_each_batch(
    parts: &[&StoredItemsets],
    query_context: &QueryContext,
    process_batch: impl Fn(ItemsetBatch) -> SearchResult + Sync,
) -> SearchResult {
    let mut batches: Vec<_> = parts.iter().flat_map(|itemsets| &itemsets.batches).collect();
    query_context.for_each_parallel(&mut batches, |_, batch| process_batch(batch.decode_batch()))
}

/// The least count among some itemsets, and the number of itemsets that have it.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeastCount {
    pub count: u64,
    pub itemset_count: usize,
}

/// Returns `None` if `parts` have no batch.
pub fn find_least_count(parts: &[&StoredItemsets]) -> Option<LeastCount> {
    let minima = parts.iter().flat_map(|itemsets| &itemsets.batches).map(|batch| batch.least);
    let count = minima.clone().map(|least| least.count).min()?;
    let tied_minima = minima.filter(|least| least.count == count);
    Some(LeastCount { count, itemset_count: tied_minima.map(|least| least.itemset_count).sum() })
}

/// The items, lengths and counts of a batch of itemsets.
#[derive(Debug)]
pub struct CompactItemsets {
    items: CompactIntegers,
    lengths: CompactIntegers,
    counts: CompactIntegers,
    least: LeastCount,
}

impl From<ItemsetBatch> for CompactItemsets {
    fn from(ItemsetBatch { items, counts }: ItemsetBatch) -> Self {
        let bounds = items.offsets.iter().zip(&items.offsets[1..]);
        let count = counts.iter().copied().min().unwrap_or(u64::MAX);
        let itemset_count = counts.iter().filter(|&&other| other == count).count();
        Self {
            least: LeastCount { count, itemset_count },
            items: CompactIntegers::new(&items.values),
            lengths: CompactIntegers::new(&Vec::from_iter(bounds.map(|(start, end)| end - start))),
            counts: CompactIntegers::new(&counts),
        }
    }
}

impl StoredBatch for CompactItemsets {
    fn stored_size(&self) -> usize {
        self.items.memory_size() + self.lengths.memory_size() + self.counts.memory_size()
    }
}

impl CompactItemsets {
    /// Returns the batch from which `self` was created.
    pub fn decode_batch(&self) -> ItemsetBatch {
        let Self { items, lengths, counts, .. } = self;
        let mut batch = ItemsetBatch::default();
        items.append_to(&mut batch.items.values, |item| item as u32);
        counts.append_to(&mut batch.counts, |count| count);
        let mut end = 0;
        lengths.append_to(&mut batch.items.offsets, |length| {
            end += length as u32;
            end
        });
        batch
    }
}
