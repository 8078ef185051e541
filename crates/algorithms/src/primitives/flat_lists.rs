//! A list of lists in two flat buffers (compressed sparse row layout).

use std::ops::{Index, Range};

use crate::Item;

/// A list of lists with the layout of an Arrow list array, so that results convert without a copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlatLists<T = Item> {
    /// The concatenated elements. Those after the last offset form the unfinished list.
    pub values: Vec<T>,
    /// The start of each list in `values`, followed by the end of the last list.
    pub offsets: Vec<u32>,
}

impl<T> Default for FlatLists<T> {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl<T> FlatLists<T> {
    /// The maximum number of elements in all lists together. Loaders reject larger inputs.
    pub const MAX_VALUES: usize = u32::MAX as usize;

    /// Creates an empty instance with capacity for `list_count` lists of `value_count` elements in
    /// total.
    pub fn with_capacity(list_count: usize, value_count: usize) -> Self {
        let mut offsets = Vec::with_capacity(list_count + 1);
        offsets.push(0);
        Self { values: Vec::with_capacity(value_count), offsets }
    }

    /// Creates an empty instance with the same capacity as `self`.
    pub fn new_with_same_capacity(&self) -> Self {
        Self::with_capacity(self.offsets.capacity() - 1, self.values.capacity())
    }

    /// The number of finished lists.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The range of the list `list_index` in `values`.
    #[inline(always)]
    pub fn get_range(&self, list_index: usize) -> Range<usize> {
        self.offsets[list_index] as usize..self.offsets[list_index + 1] as usize
    }

    /// Iterates over the finished lists.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + DoubleEndedIterator + Clone {
        self.offsets.windows(2).map(|bounds| &self.values[bounds[0] as usize..bounds[1] as usize])
    }

    /// Makes the elements appended to `values` since the last list a new list.
    #[inline(always)]
    pub fn finish_list(&mut self) {
        self.offsets.push(self.values.len() as u32);
    }

    /// Appends the elements of `list` to the unfinished list, and finishes it.
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.values.extend(list);
        self.finish_list();
    }

    /// Removes all lists and keeps the capacity.
    pub fn clear(&mut self) {
        self.values.clear();
        self.offsets.truncate(1);
    }

    /// The allocated heap size in bytes.
    pub fn memory_size(&self) -> usize {
        self.values.capacity() * size_of::<T>() + self.offsets.capacity() * size_of::<u32>()
    }
}

impl<T: Copy> FlatLists<T> {
    /// Appends all lists of `other`. `self` must have no unfinished list.
    pub fn append(&mut self, other: &Self) {
        let base = self.values.len() as u32;
        self.values.extend_from_slice(&other.values);
        self.offsets.extend(other.offsets[1..].iter().map(|end| base + end));
    }
}

impl<T: Copy + Default> FlatLists<T> {
    /// Groups `(list_index, value)` pairs into `list_count` lists with a stable counting sort.
    pub fn from_pairs(list_count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        // `offsets[i + 1]` starts as the start of list `i`, serves as its write cursor, and
        // finishes as its end.
        let mut offsets = vec![0u32; list_count + 1];
        pairs.clone().for_each(|(list_index, _)| offsets[list_index + 1] += 1);
        let mut start = 0;
        for offset in &mut offsets[1..] {
            start += std::mem::replace(offset, start);
        }

        let mut values = vec![T::default(); start as usize];
        pairs.for_each(|(list_index, value)| {
            values[offsets[list_index + 1] as usize] = value;
            offsets[list_index + 1] += 1;
        });
        Self { values, offsets }
    }
}

impl<T> Index<usize> for FlatLists<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, list_index: usize) -> &[T] {
        &self.values[self.get_range(list_index)]
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for FlatLists<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let mut result = Self::default();
        lists.into_iter().for_each(|list| result.push(list));
        result
    }
}

/// Copies the first `len` elements of `source` to `destination`. Both must have at least `STRIDE`
/// elements, and the first `STRIDE` are overwritten even if `len` is smaller.
///
/// A fixed-size copy is much faster than a short variable-size one. It must be unconditional: as
/// the other branch of a variable-size copy, the compiler would merge both into one `memcpy` call.
#[inline(always)]
pub fn copy_padded<T: Copy, const STRIDE: usize>(source: &[T], destination: &mut [T], len: usize) {
    destination[..STRIDE].copy_from_slice(&source[..STRIDE]);
    if len > STRIDE {
        destination[STRIDE..len].copy_from_slice(&source[STRIDE..len]);
    }
}
