//! A hash table from itemsets to their support counts.
//!
//! A slot stores only the low bits of an itemset's [key](super::itemset_key), next to the count.
//! Lookups are still exact: only the itemsets from which the table was built are looked up, and
//! construction fails if the probe sequence of one of them would stop at another.
//!
//! The high bits of the key select a bucket, which is one cache line of slots. A lookup compares
//! all of them at once, and continues in the next bucket only if this one is full.
//!
//! On sparse data at a low threshold, most itemsets have the least count. They are then omitted,
//! and a key that is not found has that count.

use std::hint::select_unpredictable;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u64x8};
use rayon::prelude::*;

use super::compact_itemsets::{LeastCount, StoredItemsets, find_least_count, for_each_batch};
use super::itemset_key::ItemKeys;
use crate::itemset::ItemsetBatch;
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchContext, SearchError, SearchResult};

const SLOTS_PER_BUCKET: usize = 8;

/// The mean number of itemsets in a bucket. About 2% of the itemsets then overflow.
const ITEMSETS_PER_BUCKET: usize = 5;

/// The number of keys by which the prefetches run ahead of the accesses.
const PREFETCH_DISTANCE: usize = 40;

/// The minimum number of buckets that one thread initializes: a huge page.
const MIN_BUCKETS_PER_THREAD: usize = 1 << 15;

/// Each slot is `key << count_bits | count`, or 0 if empty. The empty slots come last.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Bucket<T>([T; SLOTS_PER_BUCKET]);

/// An immutable map from itemsets to support counts. Its slots are atomic while it is built.
#[derive(Debug)]
pub struct SupportTable<T = u64> {
    buckets: Vec<Bucket<T>>,
    count_bits: u32,
    /// The count of the itemsets that have no slot.
    omitted_count: u64,
    pub item_keys: ItemKeys,
    simd_level: Level,
    _reservation: MemoryReservation,
}

impl SupportTable {
    /// Builds the table of the distinct itemsets in `parts`, whose codes are below `code_count`.
    ///
    /// # Errors
    ///
    /// Returns `SearchError::LimitExceeded` if two keys collide. Also fails if the query is
    /// cancelled or the memory pool rejects the table.
    pub fn new(
        parts: &[&StoredItemsets],
        code_count: usize,
        search: &SearchContext,
    ) -> SearchResult<Self> {
        let query_context = search.query_context;
        let itemset_count: usize = parts.iter().map(|itemsets| itemsets.itemset_count).sum();
        // `omitted_count` is 0 by default, so itemsets with that count are always omitted.
        let should_omit =
            |least: &LeastCount| least.count == 0 || 2 * least.itemset_count > itemset_count;
        let omitted = find_least_count(parts).filter(should_omit).unwrap_or_default();
        // A lookup of an omitted itemset is slow if its bucket is full, so it adds a little space.
        let load = itemset_count - omitted.itemset_count + omitted.itemset_count / 4;
        let bucket_count = load / ITEMSETS_PER_BUCKET + 1;
        let size = bucket_count * size_of::<Bucket<u64>>() + code_count * ItemKeys::BYTES_PER_ITEM;
        let table = SupportTable::<AtomicU64> {
            _reservation: query_context.try_reserve(size)?,
            // The page faults take about as long as the insertions, so all threads share them.
            buckets: (0..bucket_count)
                .into_par_iter()
                .with_min_len(MIN_BUCKETS_PER_THREAD)
                .map(|_| Bucket::default())
                .collect(),
            count_bits: search.total_weight.ilog2() + 1,
            omitted_count: omitted.count,
            item_keys: ItemKeys::new(code_count),
            simd_level: query_context.simd_level,
        };
        for_each_batch(parts, query_context, |batch| table.insert_batch(batch))?;
        let table = table.into_immutable();
        if omitted.itemset_count > 0 {
            for_each_batch(parts, query_context, |batch| table.verify_batch(&batch))?;
        }
        Ok(table)
    }

    /// Returns an error if an omitted itemset of `batch` has the key of a stored one.
    fn verify_batch(&self, batch: &ItemsetBatch) -> SearchResult {
        let mut counts = self.item_keys.compute_keys(&batch.items);
        self.replace_by_counts(&mut counts);
        if counts == batch.counts { Ok(()) } else { Err(self.create_collision_error()) }
    }

    /// Returns the count of the itemset with this `key`.
    pub fn get_count(&self, key: u64) -> u64 {
        let mut bucket_index = self.get_home_index(key);
        loop {
            for &slot in &self.buckets[bucket_index].0 {
                if slot == 0 {
                    return self.omitted_count;
                } else if self.has_key(slot, key) {
                    return slot & self.get_count_mask();
                }
            }
            bucket_index = self.get_next_index(bucket_index);
        }
    }

    /// Replaces each of `keys` by the result of [`Self::get_count`].
    pub fn replace_by_counts(&self, keys: &mut [u64]) {
        dispatch!(self.simd_level, simd => self.replace_by_counts_with_simd(simd, keys))
    }

    #[inline(always)]
    fn replace_by_counts_with_simd<S: Simd>(&self, simd: S, keys: &mut [u64]) {
        keys.iter().take(PREFETCH_DISTANCE).for_each(|key| self.prefetch_bucket(Some(key)));
        let count_mask = self.get_count_mask();
        let omitted_count = self.omitted_count;
        let key_mask = u64x8::splat(simd, !count_mask);
        for index in 0..keys.len() {
            self.prefetch_bucket(keys.get(index + PREFETCH_DISTANCE));
            let key = keys[index];
            let mut bucket_index = self.get_home_index(key);
            let slot = loop {
                let slots = &self.buckets[bucket_index].0;
                let stored = u64x8::load_array_ref(simd, slots);
                // The probe sequence ends at the key or at an empty slot.
                let is_last =
                    (stored & key_mask).simd_eq(key << self.count_bits) | stored.simd_eq(0);
                match slots.get(is_last.to_bitmask().trailing_zeros() as usize) {
                    Some(&slot) => break slot,
                    None => bucket_index = self.get_next_index(bucket_index),
                }
            };
            keys[index] = select_unpredictable(slot == 0, omitted_count, slot & count_mask);
        }
    }

    /// Returns, for each element of `lists.values`, the count of its itemset without that item.
    pub fn get_subset_counts(&self, lists: &FlatLists) -> Vec<u64> {
        let mut keys = Vec::with_capacity(lists.values.len());
        for (items, key) in lists.iter().zip(self.item_keys.compute_keys(lists)) {
            keys.extend(items.iter().map(|&item| key.wrapping_sub(self.item_keys.get_key(item))));
        }
        self.replace_by_counts(&mut keys);
        keys
    }
}

impl SupportTable<AtomicU64> {
    fn insert_batch(&self, batch: ItemsetBatch) -> SearchResult {
        let mut keys = self.item_keys.compute_keys(&batch.items);
        let mut counts = batch.counts;
        let mut stored_count = 0;
        for row in 0..counts.len() {
            let count = counts[row];
            keys[stored_count] = keys[row];
            counts[stored_count] = count;
            stored_count += usize::from(count != self.omitted_count);
        }
        keys.truncate(stored_count);
        (0..stored_count).try_for_each(|row| {
            self.prefetch_bucket(keys.get(row + PREFETCH_DISTANCE));
            self.insert_count(keys[row], counts[row])
        })
    }

    fn into_immutable(self) -> SupportTable {
        let Self { buckets, count_bits, omitted_count, item_keys, simd_level, _reservation } = self;
        // The conversion reuses the allocation.
        let buckets =
            buckets.into_iter().map(|bucket| Bucket(bucket.0.map(AtomicU64::into_inner))).collect();
        SupportTable { buckets, count_bits, omitted_count, item_keys, simd_level, _reservation }
    }

    /// Stores `count` in the first empty slot of the probe sequence of `key`.
    #[inline(always)]
    fn insert_count(&self, key: u64, count: u64) -> SearchResult {
        let new_slot = key << self.count_bits | count;
        let mut bucket_index = self.get_home_index(key);
        loop {
            // Reading all slots avoids a mispredicted branch at the first empty one.
            let slots = &self.buckets[bucket_index].0;
            let mut used_count = 0;
            let mut has_collision = false;
            for slot in slots {
                let slot = slot.load(Relaxed);
                used_count += usize::from(slot != 0);
                has_collision |= self.has_key(slot, key);
            }
            if has_collision {
                return Err(self.create_collision_error());
            }
            match slots.get(used_count) {
                Some(slot) if slot.compare_exchange(0, new_slot, Relaxed, Relaxed).is_ok() => {
                    return Ok(());
                }
                // Another thread filled the slot, so read the bucket again.
                Some(_) => {}
                None => bucket_index = self.get_next_index(bucket_index),
            }
        }
    }
}

impl<T> SupportTable<T> {
    #[cold]
    fn create_collision_error(&self) -> SearchError {
        SearchError::limit_exceeded(format!(
            "two itemsets have the same {}-bit hash in one bucket of the support table",
            u64::BITS - self.count_bits
        ))
    }

    #[inline(always)]
    fn get_count_mask(&self) -> u64 {
        u64::MAX >> (u64::BITS - self.count_bits)
    }

    #[inline(always)]
    fn has_key(&self, slot: u64, key: u64) -> bool {
        slot ^ (key << self.count_bits) <= self.get_count_mask()
    }

    /// Returns the first bucket of the probe sequence of `key`.
    #[inline(always)]
    fn get_home_index(&self, key: u64) -> usize {
        ((u128::from(key) * self.buckets.len() as u128) >> u64::BITS) as usize
    }

    #[inline(always)]
    fn get_next_index(&self, bucket_index: usize) -> usize {
        if bucket_index + 1 < self.buckets.len() { bucket_index + 1 } else { 0 }
    }

    /// Starts to load the home bucket of `key` into the cache.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn prefetch_bucket(&self, key: Option<&u64>) {
        #[cfg(target_arch = "x86_64")]
        if let Some(&key) = key {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let bucket = self.buckets.as_ptr().wrapping_add(self.get_home_index(key));
            // SAFETY: every x86-64 CPU has SSE, and a prefetch has no effect on any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(bucket.cast()) };
        }
    }
}
