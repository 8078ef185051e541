//! A hash table from keys to codes, which looks up a block of keys at a time.
//!
//! The table uses linear probing. A slot has a code and a *tag*, which is the key itself or, for a
//! long key, its hash. A lookup in a large table waits for a cache miss, and a mispredicted branch
//! on the loaded slot prevents the processor from starting the next lookup. Each step is therefore
//! a separate loop over a block of rows, in which the cache misses overlap.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use foldhash::quality::RandomState;

use super::NO_CODE;

/// The number of rows that are looked up together.
const BLOCK_SIZE: usize = 256;

/// A table with fewer slots is assumed to be cached, and is not prefetched.
const MIN_PREFETCH_SLOT_COUNT: usize = 1 << 14;

/// The keys of the rows of a batch, and the interned keys that they are compared with.
pub(super) trait KeyBatch {
    type Tag;

    fn row_count(&self) -> usize;

    /// Returns the tag of the key of `row`. Equal keys must have equal tags.
    fn compute_tag(&self, row: usize, hasher: &RandomState) -> Self::Tag;

    /// Loads what [`Self::has_code`] reads for each of `codes`, which may be `NO_CODE`, into the
    /// cache.
    fn prefetch_keys(&self, _tags: &[Self::Tag], _codes: &[u32]) {}

    /// Whether the key of `row` is that of `code`, given that both have `tag`.
    fn has_code(&self, _row: usize, _tag: Self::Tag, _code: u32) -> bool {
        true
    }

    /// Appends the key of `row` to the interned keys, and returns its code.
    fn push_key(&mut self, row: usize) -> u32;
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot<T> {
    tag: T,
    /// `NO_CODE` if the slot is empty.
    code: u32,
}

pub(super) struct CodeTable<T> {
    /// The length is a power of two, and at most 5/8 of the slots are occupied.
    slots: Vec<Slot<T>>,
    key_count: usize,
    hasher: RandomState,
}

impl<T: Copy + Default> Default for CodeTable<T> {
    fn default() -> Self {
        Self { slots: create_slots(2), key_count: 0, hasher: RandomState::default() }
    }
}

fn create_slots<T: Copy + Default>(slot_count: usize) -> Vec<Slot<T>> {
    vec![Slot { tag: T::default(), code: NO_CODE }; slot_count]
}

impl<T: Copy + Default + Eq + Hash> CodeTable<T> {
    /// Appends the code of each row of `keys` to `codes`.
    pub fn intern_into(&mut self, keys: &mut impl KeyBatch<Tag = T>, codes: &mut Vec<u32>) {
        let mut tags = [T::default(); BLOCK_SIZE];
        let mut indices = [0; BLOCK_SIZE];
        codes.reserve(keys.row_count());
        for start in (0..keys.row_count()).step_by(BLOCK_SIZE) {
            let row_count = BLOCK_SIZE.min(keys.row_count() - start);
            let tags = &mut tags[..row_count];
            let indices = &mut indices[..row_count];
            for ((tag, index), row) in tags.iter_mut().zip(&mut *indices).zip(start..) {
                *tag = keys.compute_tag(row, &self.hasher);
                *index = self.compute_first_index(*tag);
            }

            let needs_prefetch = self.slots.len() >= MIN_PREFETCH_SLOT_COUNT;
            if needs_prefetch {
                black_box(indices.iter().fold(0, |bits, &index| bits ^ self.slots[index].code));
            }
            let first_code = codes.len();
            let find_candidate = |(&index, &tag)| self.slots[self.probe(index, tag, |_| true)].code;
            codes.extend(indices.iter().zip(&*tags).map(find_candidate));
            let candidates = &mut codes[first_code..];
            if needs_prefetch {
                keys.prefetch_keys(tags, candidates);
            }

            for ((code, &tag), row) in candidates.iter_mut().zip(&*tags).zip(start..) {
                if *code == NO_CODE || !keys.has_code(row, tag, *code) {
                    *code = self.find_or_insert(keys, row, tag);
                }
            }
        }
    }

    /// Uses the high bits of the hash, so that [`Self::grow`] writes the slots sequentially.
    #[inline]
    fn compute_first_index(&self, tag: T) -> usize {
        (self.hasher.hash_one(tag) >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    /// Returns the index of the first slot from `index` that is empty, or has `tag` and a code for
    /// which `is_match` is true.
    #[inline]
    fn probe(&self, mut index: usize, tag: T, is_match: impl Fn(u32) -> bool) -> usize {
        loop {
            let Slot { tag: slot_tag, code } = self.slots[index];
            if code == NO_CODE || (slot_tag == tag && is_match(code)) {
                return index;
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    fn find_or_insert(&mut self, keys: &mut impl KeyBatch<Tag = T>, row: usize, tag: T) -> u32 {
        let is_match = |code| keys.has_code(row, tag, code);
        let index = self.probe(self.compute_first_index(tag), tag, is_match);
        if self.slots[index].code != NO_CODE {
            return self.slots[index].code;
        }
        let code = keys.push_key(row);
        self.slots[index] = Slot { tag, code };
        self.key_count += 1;
        if 8 * self.key_count > 5 * self.slots.len() {
            self.grow();
        }
        code
    }

    #[cold]
    fn grow(&mut self) {
        let slots = create_slots(2 * self.slots.len());
        for slot in std::mem::replace(&mut self.slots, slots) {
            if slot.code != NO_CODE {
                let index = self.probe(self.compute_first_index(slot.tag), slot.tag, |_| false);
                self.slots[index] = slot;
            }
        }
    }

    pub fn memory_size(&self) -> usize {
        self.slots.capacity() * size_of::<Slot<T>>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keys with only three distinct tags.
    struct CollidingKeys {
        rows: Vec<u32>,
        interned: Vec<u32>,
    }

    impl KeyBatch for CollidingKeys {
        type Tag = u32;

        fn row_count(&self) -> usize {
            self.rows.len()
        }

        fn compute_tag(&self, row: usize, _: &RandomState) -> u32 {
            self.rows[row] % 3
        }

        fn has_code(&self, row: usize, _: u32, code: u32) -> bool {
            self.interned[code as usize] == self.rows[row]
        }

        fn push_key(&mut self, row: usize) -> u32 {
            self.interned.push(self.rows[row]);
            self.interned.len() as u32 - 1
        }
    }

    #[test]
    fn keys_with_equal_tags_get_distinct_codes() {
        let rows: Vec<_> = (0..3 * BLOCK_SIZE as u32).map(|row| row % 100).collect();
        let mut keys = CollidingKeys { rows, interned: Vec::new() };
        let mut codes = Vec::new();
        CodeTable::default().intern_into(&mut keys, &mut codes);
        assert_eq!(codes, keys.rows);
    }
}
