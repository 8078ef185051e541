//! Loads a projected database into memory and merges its duplicate baskets, which are common
//! because projected baskets are short.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::Item;
use crate::itemset::{Baskets, estimate_search_memory};
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, QueryContext, SearchError, SearchResult};

/// The number of distinct baskets added between two updates of the memory reservation.
const BASKETS_PER_RESERVATION: usize = if cfg!(test) { 2 } else { 256 };

/// The result of a [`BasketDeduplicator`].
pub struct DistinctBaskets {
    pub lists: FlatLists,
    /// `None` if every weight is 1.
    pub weights: Option<Vec<u64>>,
    _reservation: MemoryReservation,
}

/// A hash table entry for one distinct basket.
#[derive(Clone, Copy)]
struct HashedRow {
    row: u32,
    hash: u32,
}

/// Merges equal baskets into one, with the sum of their weights. Fails with `OutOfMemory` as soon
/// as the memory pool rejects the reservation for the baskets and their search.
pub struct BasketDeduplicator {
    lists: FlatLists,
    weights: Vec<u64>,
    row_table: HashTable<HashedRow>,
    hasher: RandomState,
    reservation: MemoryReservation,
    max_value_count: usize,
    memory_factor: usize,
    /// The limit in bytes on `reservation`.
    memory_budget: usize,
    /// The number of baskets added, including duplicates.
    pub added_count: u64,
}

impl BasketDeduplicator {
    /// Creates an empty deduplicator. `max_value_count` limits the total length of the distinct
    /// baskets. `memory_factor` is the `ItemsetAlgorithm::memory_factor` of the later search.
    pub fn new(query_context: &QueryContext, max_value_count: usize, memory_factor: usize) -> Self {
        Self {
            lists: FlatLists::default(),
            weights: Vec::new(),
            row_table: HashTable::new(),
            hasher: RandomState::default(),
            reservation: query_context.new_reservation(),
            max_value_count,
            memory_factor,
            memory_budget: usize::MAX,
            added_count: 0,
        }
    }

    /// Makes the deduplicator fail before it reserves more than `memory_budget` bytes.
    pub fn with_memory_budget(self, memory_budget: usize) -> Self {
        Self { memory_budget, ..self }
    }

    /// Calls [`Self::add_basket`] for each of `baskets`.
    pub fn add_baskets(&mut self, baskets: Baskets) -> SearchResult {
        baskets.iter().try_for_each(|(items, weight)| self.add_basket(items, weight).map(drop))
    }

    /// Adds a basket, and returns its index among the distinct baskets. Duplicates are detected
    /// only if their `items` are in the same order.
    #[inline]
    pub fn add_basket(&mut self, items: &[Item], weight: u64) -> SearchResult<usize> {
        let widen_hash = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = self.hasher.hash_one(items) as u32;
        let is_duplicate =
            |stored: &HashedRow| stored.hash == hash && self.lists[stored.row as usize] == *items;
        self.added_count += 1;

        match self.row_table.entry(widen_hash(hash), is_duplicate, |stored| widen_hash(stored.hash))
        {
            Entry::Occupied(entry) => {
                let row = entry.get().row as usize;
                self.weights[row] += weight;
                Ok(row)
            }
            Entry::Vacant(entry) => {
                entry.insert(HashedRow { row: self.lists.len() as u32, hash });
                self.lists.push(items.iter().copied());
                self.weights.push(weight);
                if self.lists.len().is_multiple_of(BASKETS_PER_RESERVATION) {
                    self.reserve_search_memory()?;
                }
                Ok(self.lists.len() - 1)
            }
        }
    }

    /// Returns the distinct baskets, and releases the memory that was reserved for searching them.
    pub fn finish(mut self) -> SearchResult<DistinctBaskets> {
        self.reserve_search_memory()?;
        self.reservation.try_resize(self.memory_size())?;
        let weights =
            Some(self.weights).filter(|weights| weights.iter().any(|&weight| weight != 1));
        Ok(DistinctBaskets { lists: self.lists, weights, _reservation: self.reservation })
    }

    fn memory_size(&self) -> usize {
        self.lists.memory_size() + self.weights.capacity() * size_of::<u64>()
    }

    /// Reserves memory for the baskets and a search of them. That also covers `row_table`, which is
    /// smaller than the search estimate and is dropped before the search starts.
    fn reserve_search_memory(&mut self) -> SearchResult {
        let value_count = self.lists.values.len();
        if value_count > self.max_value_count {
            return Err(SearchError::OutOfMemory(Box::new(format!(
                "a projected database has {value_count} item occurrences, expected at most {}; \
                 increase min_support or min_count",
                self.max_value_count
            ))));
        }

        let search_size =
            self.memory_factor * estimate_search_memory(self.lists.len(), value_count);
        let size = self.memory_size() + search_size;
        if size > self.memory_budget {
            return Err(SearchError::OutOfMemory(Box::new(format!(
                "a projected database needs {size} bytes, expected at most {}",
                self.memory_budget
            ))));
        }
        self.reservation.try_grow_to(size)
    }
}
