//! The table of an `Interner` for a single integer column.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt64Array};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type, UInt64Type};
use datafusion::common::Result;
use foldhash::quality::RandomState;

use super::code_table::{CodeTable, KeyBatch};
use super::{NO_CODE, cast_strict};

/// The key span up to which the direct-address table is used regardless of the key count.
const MIN_DIRECT_SPAN: usize = 4096;

/// Interns integer keys. Uses a direct-address table while the key range is dense, and otherwise a
/// hash table.
#[derive(Default)]
pub struct IntegerInterner {
    /// The keys, indexed by code.
    pub values: Vec<i64>,
    /// The code of NULL, once it has occurred. Its entry in `values` is 0.
    null_code: Option<u32>,
    /// The smallest range that contains all keys. Updated only while the hash table is in use.
    key_range: Option<RangeInclusive<i64>>,
    /// The code of the key `direct_base + n` is at index `n`. Empty while the hash table is in use.
    direct_codes: Vec<u32>,
    direct_base: i64,
    hashed_codes: CodeTable<i64>,
}

impl IntegerInterner {
    /// Appends the code of each of `keys` to `codes`.
    pub fn intern_into<T: Copy + Into<i64>>(&mut self, keys: &[T], codes: &mut Vec<u32>) {
        if self.direct_codes.is_empty() {
            self.select_table(keys);
        }
        if self.direct_codes.is_empty() {
            return self.intern_hashed(keys, codes);
        }

        // This loop has no branch on a loaded value, so its cache misses overlap.
        let start = codes.len();
        let direct_codes = &self.direct_codes[..];
        let direct_base = self.direct_base;
        let mut is_in_range = true;
        codes.extend(keys.iter().map(|&key| {
            let index = key.into().wrapping_sub(direct_base) as u64;
            let code = usize::try_from(index).ok().and_then(|index| direct_codes.get(index));
            code.copied().unwrap_or_else(|| {
                is_in_range = false;
                NO_CODE
            })
        }));
        if is_in_range {
            self.assign_direct_codes(keys, &mut codes[start..]);
        } else {
            codes.truncate(start);
            self.select_table(keys);
            self.intern_into(keys, codes);
        }
    }

    /// Replaces each `NO_CODE` in `codes` by the code of its key, which is in the range of the
    /// direct-address table.
    fn assign_direct_codes<T: Copy + Into<i64>>(&mut self, keys: &[T], codes: &mut [u32]) {
        for (&key, code) in keys.iter().zip(codes).filter(|(_, code)| **code == NO_CODE) {
            let entry = &mut self.direct_codes[key.into().wrapping_sub(self.direct_base) as usize];
            if *entry == NO_CODE {
                *entry = self.values.len() as u32;
                self.values.push(key.into());
            }
            *code = *entry;
        }
    }

    /// Appends the code of each value of `column`, which is compared as `key_type`, to `codes`.
    pub(super) fn intern_column(
        &mut self,
        column: &ArrayRef,
        key_type: &DataType,
        codes: &mut Vec<u32>,
    ) -> Result<()> {
        if *key_type == DataType::UInt64 {
            // A key is stored as the `i64` with the same bits.
            let keys = cast_strict(column, key_type)?;
            let keys = keys.as_primitive::<UInt64Type>().unary(u64::cast_signed);
            self.intern_nullable(&keys, codes);
        } else if column.null_count() == 0 && *column.data_type() == DataType::Int32 {
            self.intern_into(column.as_primitive::<Int32Type>().values(), codes);
        } else {
            let keys = cast_strict(column, &DataType::Int64)?;
            self.intern_nullable(keys.as_primitive::<Int64Type>(), codes);
        }
        Ok(())
    }

    /// Returns the key of each code, as an array of `key_type`.
    pub(super) fn into_keys(self, key_type: &DataType) -> Result<ArrayRef> {
        let Self { values, null_code, .. } = self;
        let nulls = null_code
            .map(|null_code| (0..values.len()).map(|index| index != null_code as usize).collect());
        let values = Buffer::from_vec(values);
        match key_type {
            DataType::UInt64 => Ok(Arc::new(UInt64Array::new(values.into(), nulls))),
            _ => cast_strict(&(Arc::new(Int64Array::new(values.into(), nulls)) as _), key_type),
        }
    }

    /// As [`Self::intern_into`], for keys that may be NULL.
    fn intern_nullable(&mut self, keys: &Int64Array, codes: &mut Vec<u32>) {
        if keys.null_count() == 0 {
            return self.intern_into(keys.values(), codes);
        }
        let mut non_null_codes = Vec::new();
        self.intern_into(&keys.iter().flatten().collect::<Vec<_>>(), &mut non_null_codes);
        let null_code = *self.null_code.get_or_insert_with(|| {
            self.values.push(0);
            self.values.len() as u32 - 1
        });
        let mut non_null_codes = non_null_codes.into_iter();
        codes.extend(
            keys.iter().map(|key| key.and_then(|_| non_null_codes.next()).unwrap_or(null_code)),
        );
    }

    /// Selects, and if necessary rebuilds, the table before `keys` are interned.
    fn select_table<T: Copy + Into<i64>>(&mut self, keys: &[T]) {
        let is_direct = !self.direct_codes.is_empty();
        if is_direct {
            self.key_range = compute_range(self.iter_entries().map(|(key, _)| key));
        }
        let previous_bounds =
            self.key_range.iter().flat_map(|range| [*range.start(), *range.end()]);
        self.key_range = compute_range(keys.iter().map(|&key| key.into()).chain(previous_bounds));
        let Some((min_key, max_key)) = self.key_range.clone().map(RangeInclusive::into_inner)
        else {
            return;
        };

        // Hysteresis: separate limits for enabling and disabling the direct-address table prevent
        // repeated rebuilds when the key density is near a limit.
        let slots_per_key = if is_direct { 6 } else { 4 };
        let span = max_key.abs_diff(min_key);
        let max_span = slots_per_key * (self.values.len() + keys.len()) + MIN_DIRECT_SPAN;
        if span < max_span as u64 {
            // The table extends beyond the key range on both sides, so that it is rebuilt rarely.
            let margin = span as i64 / 4;
            self.build_direct_table(
                min_key.saturating_sub(margin),
                max_key.saturating_add(2 * margin),
            );
        } else if is_direct {
            self.build_hash_table();
        }
    }

    /// Returns each key that is not NULL, with its code.
    fn iter_entries(&self) -> impl Iterator<Item = (i64, u32)> {
        self.values.iter().copied().zip(0..).filter(|&(_, code)| Some(code) != self.null_code)
    }

    fn build_direct_table(&mut self, min_key: i64, max_key: i64) {
        self.hashed_codes = CodeTable::default();
        self.direct_codes = Vec::new();
        let mut direct_codes = vec![NO_CODE; max_key.abs_diff(min_key) as usize + 1];
        for (key, code) in self.iter_entries() {
            direct_codes[key.abs_diff(min_key) as usize] = code;
        }
        self.direct_codes = direct_codes;
        self.direct_base = min_key;
    }

    /// Interns all keys again in the order of their codes, which therefore do not change.
    fn build_hash_table(&mut self) {
        self.direct_codes = Vec::new();
        let keys = std::mem::take(&mut self.values);
        let null_index = self.null_code.map_or(keys.len(), |code| code as usize);
        self.intern_hashed(&keys[..null_index], &mut Vec::new());
        if self.null_code.is_some() {
            self.values.push(0);
            self.intern_hashed(&keys[null_index + 1..], &mut Vec::new());
        }
    }

    fn intern_hashed<T: Copy + Into<i64>>(&mut self, keys: &[T], codes: &mut Vec<u32>) {
        self.hashed_codes
            .intern_into(&mut IntegerBatch { keys, interned: &mut self.values }, codes);
    }

    pub fn memory_size(&self) -> usize {
        self.values.capacity() * size_of::<i64>()
            + self.direct_codes.capacity() * size_of::<u32>()
            + self.hashed_codes.memory_size()
    }
}

/// Returns the smallest range that contains all `keys`, or `None` if there are none.
fn compute_range(mut keys: impl Iterator<Item = i64>) -> Option<RangeInclusive<i64>> {
    let first = keys.next()?;
    let (min_key, max_key) =
        keys.fold((first, first), |(min_key, max_key), key| (min_key.min(key), max_key.max(key)));
    Some(min_key..=max_key)
}

struct IntegerBatch<'a, T> {
    keys: &'a [T],
    interned: &'a mut Vec<i64>,
}

impl<T: Copy + Into<i64>> KeyBatch for IntegerBatch<'_, T> {
    type Tag = i64;

    fn row_count(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    fn compute_tag(&self, row: usize, _: &RandomState) -> i64 {
        self.keys[row].into()
    }

    fn push_key(&mut self, row: usize) -> u32 {
        self.interned.push(self.keys[row].into());
        self.interned.len() as u32 - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_codes_are_stable_when_the_table_is_rebuilt() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut interner = IntegerInterner::default();
            let mut keys = Vec::new();
            let mut codes = Vec::new();
            let center = [0, i64::MIN, i64::MAX, 1 << 40][rng.usize(0..4)];
            for _ in 0..8 {
                let radius = 1 << rng.u32(1..16);
                let mut generate_key = || center.saturating_add(rng.i64(-radius..radius));
                let batch: Vec<_> = (0..2000).map(|_| generate_key()).collect();
                interner.intern_into(&batch, &mut codes);
                keys.extend(batch);
            }
            assert!(
                codes.iter().zip(&keys).all(|(&code, &key)| interner.values[code as usize] == key)
            );
            keys.sort_unstable();
            keys.dedup();
            assert_eq!(interner.values.len(), keys.len());
        }
    }
}
