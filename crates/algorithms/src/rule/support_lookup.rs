//! Looks up the support count of an antecedent or a consequent.

use hashbrown::HashMap;

use super::itemset_key;
use super::support_table::SupportTable;
use crate::Item;
use crate::itemset::{IntersectionCache, TidsetIndex};
use crate::search::{MemoryReservation, SearchResult};

/// Maximum size of one thread's caches.
const MAX_CACHE_BYTES: usize = 256 << 20;

/// Resizes `reservation` for caches of `size` bytes. Returns false if they must be cleared, because
/// they exceed [`MAX_CACHE_BYTES`] or the memory pool rejects their size.
pub fn can_keep_cache(size: usize, reservation: &mut MemoryReservation) -> SearchResult<bool> {
    let can_keep =
        size <= MAX_CACHE_BYTES && reservation.try_grow_to(size.next_multiple_of(4096)).is_ok();
    if !can_keep {
        reservation.try_resize(0)?;
    }
    Ok(can_keep)
}

/// The source of the support counts of rule sides, shared by all threads.
#[derive(Debug)]
pub enum SupportLookup {
    /// Precomputed counts of all itemsets that can be looked up.
    Table(SupportTable),
    /// Counts computed on demand by intersecting tidsets.
    Index(TidsetIndex),
}

/// The result of a support lookup.
#[derive(Clone, Copy, Debug)]
pub struct ItemsetSupport {
    /// Unique among the itemsets that one [`SupportLookupCache`] has counted.
    pub id: u64,
    pub count: u64,
}

/// One thread's handle to a [`SupportLookup`]. Caches the counts that come from a tidset index.
pub struct SupportLookupCache<'a> {
    pub lookup: &'a SupportLookup,
    intersection_cache: IntersectionCache,
    cached_supports: HashMap<Vec<Item>, ItemsetSupport>,
    /// Total number of items in the keys of `cached_supports`.
    cached_item_count: usize,
    next_id: u64,
    /// The count of the empty itemset.
    total_weight: u64,
    /// Scratch buffer for `count_subset`.
    subset: Vec<Item>,
}

impl<'a> SupportLookupCache<'a> {
    pub fn new(lookup: &'a SupportLookup, total_weight: u64) -> Self {
        Self {
            lookup,
            intersection_cache: IntersectionCache::default(),
            cached_supports: HashMap::new(),
            cached_item_count: 0,
            next_id: 0,
            total_weight,
            subset: Vec::new(),
        }
    }

    /// Returns the support of `items`, in any order. Only lookups in the same order share a cache
    /// entry. `key` must be `hash_itemset(items)`.
    #[inline]
    pub fn get_support(&mut self, items: &[Item], key: u64) -> ItemsetSupport {
        debug_assert_eq!(key, itemset_key::hash_itemset(items));
        match self.lookup {
            SupportLookup::Table(table) => ItemsetSupport { id: key, count: table.get_count(key) },
            SupportLookup::Index(index) => {
                *self.cached_supports.entry_ref(items).or_insert_with(|| {
                    self.next_id += 1;
                    self.cached_item_count += items.len();
                    ItemsetSupport {
                        id: self.next_id,
                        count: index.count_itemset(items, &mut self.intersection_cache),
                    }
                })
            }
        }
    }

    /// Returns the count of the `items` whose index satisfies `is_included`.
    #[inline]
    pub fn count_subset(&mut self, items: &[Item], is_included: impl Fn(usize) -> bool) -> u64 {
        let mut subset = std::mem::take(&mut self.subset);
        subset.clear();
        subset
            .extend((0..items.len()).filter(|&index| is_included(index)).map(|index| items[index]));
        let count = match subset[..] {
            [] => self.total_weight,
            _ => self.get_support(&subset, itemset_key::hash_itemset(&subset)).count,
        };
        self.subset = subset;
        count
    }

    /// Returns only the id of `items`, which needs no lookup in a `SupportTable`.
    #[inline]
    pub fn get_id(&mut self, items: &[Item], key: u64) -> u64 {
        match self.lookup {
            SupportLookup::Table(_) => key,
            SupportLookup::Index(_) => self.get_support(items, key).id,
        }
    }

    pub fn memory_size(&self) -> usize {
        self.cached_supports.allocation_size() + self.cached_item_count * size_of::<Item>()
    }

    /// Frees the cached counts. Their ids are not reused.
    pub fn clear(&mut self) {
        self.cached_supports = HashMap::new();
        self.cached_item_count = 0;
    }
}
