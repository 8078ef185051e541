//! A hash table of itemsets, for the algorithms that look up their earlier results or candidates.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::subset_filter::hash_itemset;
use super::{ClassicContext, ItemRank};
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchError, SearchResult};

/// Itemsets indexed by a key that need not be unique. By default, it is the hash of the items.
pub struct ItemsetRepository<K = u64> {
    itemsets: FlatLists<ItemRank>,
    entries: HashTable<RepositoryEntry<K>>,
    reservation: MemoryReservation,
}

struct RepositoryEntry<K> {
    key: K,
    itemset_index: u32,
}

impl<K: Eq + Hash> ItemsetRepository<K> {
    pub fn new(context: &ClassicContext) -> Self {
        let reservation = context.query_context().new_reservation();
        Self { itemsets: FlatLists::default(), entries: HashTable::new(), reservation }
    }

    /// Whether an itemset that is stored under `key` satisfies `predicate`.
    pub fn has_match(&self, key: &K, predicate: impl Fn(&[ItemRank]) -> bool) -> bool {
        let is_match = |entry: &RepositoryEntry<K>| {
            entry.key == *key && predicate(&self.itemsets[entry.itemset_index as usize])
        };
        self.entries.find(hash_key(key), is_match).is_some()
    }

    /// Stores `items` under `key`.
    pub fn insert_with_key(&mut self, key: K, items: &[ItemRank]) -> SearchResult {
        if self.itemsets.values.len() + items.len() >= FlatLists::<ItemRank>::MAX_VALUES {
            return Err(SearchError::limit_exceeded(format!(
                "the itemsets that the algorithm stores exceed {} items in total; increase \
                 min_support or min_count, or use algorithm => 'auto'",
                FlatLists::<ItemRank>::MAX_VALUES
            )));
        }

        let entry = RepositoryEntry { key, itemset_index: self.itemsets.len() as u32 };
        self.entries.insert_unique(hash_key(&entry.key), entry, |entry| hash_key(&entry.key));
        self.itemsets.push(items.iter().copied());
        self.reservation.try_grow_to(self.itemsets.memory_size() + self.entries.allocation_size())
    }
}

impl ItemsetRepository {
    /// Whether the itemset of the distinct `items`, which may be in any order, is stored.
    pub fn contains(&self, items: &[ItemRank]) -> bool {
        self.has_match(&hash_itemset(items), |stored| is_permutation(items, stored))
    }

    /// Stores `items` unless the itemset is already stored. Returns whether it was new.
    pub fn insert(&mut self, items: &[ItemRank]) -> SearchResult<bool> {
        let hash = hash_itemset(items);
        if self.has_match(&hash, |stored| is_permutation(items, stored)) {
            return Ok(false);
        }
        self.insert_with_key(hash, items).map(|()| true)
    }
}

/// Whether two lists of distinct items have the same items.
fn is_permutation(left: &[ItemRank], right: &[ItemRank]) -> bool {
    left == right || (left.len() == right.len() && left.iter().all(|item| right.contains(item)))
}

fn hash_key(key: &impl Hash) -> u64 {
    FixedState::default().hash_one(key)
}
