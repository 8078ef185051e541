//! Interns a dictionary array by its keys, so that each dictionary value is hashed only once.

use datafusion::arrow::array::{AnyDictionaryArray, ArrayData, ArrayRef, UInt64Array};
use datafusion::arrow::compute::take;
use datafusion::common::Result;

use super::NO_CODE;

/// Marks an entry that occurs in the current batch and has no code yet.
const PENDING_CODE: u32 = NO_CODE - 1;

/// The codes of the most recent dictionary, which consecutive batches usually share.
#[derive(Default)]
pub(super) struct DictionaryCache {
    /// Keeps the buffers of the dictionary alive, so that equal addresses imply equal values.
    dictionary: Option<ArrayData>,
    /// The code of each dictionary value, followed by the code of a NULL key. An entry is `NO_CODE`
    /// until a row references it, because a value that no row has must not get a code.
    entry_codes: Vec<u32>,
}

impl DictionaryCache {
    /// Appends the code of each row of `column`, whose dictionary must not be empty, to `codes`.
    /// `intern_values` appends the codes of the values that are not cached.
    pub fn intern_into(
        &mut self,
        column: &dyn AnyDictionaryArray,
        codes: &mut Vec<u32>,
        intern_values: impl FnOnce(&ArrayRef, &mut Vec<u32>) -> Result<()>,
    ) -> Result<()> {
        let dictionary = column.values().to_data();
        let null_entry = dictionary.len();
        if !self.dictionary.as_ref().is_some_and(|cached| cached.ptr_eq(&dictionary)) {
            self.entry_codes = vec![NO_CODE; null_entry + 1];
            self.dictionary = Some(dictionary);
        }

        let mut entries = column.normalized_keys();
        if let Some(nulls) = column.keys().nulls() {
            (!nulls.inner()).set_indices().for_each(|row| entries[row] = null_entry);
        }
        let start = codes.len();
        codes.extend(entries.iter().map(|&entry| self.entry_codes[entry]));

        let uncached_rows: Vec<_> =
            (0..entries.len()).filter(|&row| codes[start + row] == NO_CODE).collect();
        if uncached_rows.is_empty() {
            return Ok(());
        }
        let mut new_entries: Vec<_> = uncached_rows.iter().map(|&row| entries[row]).collect();
        new_entries.retain(|&entry| {
            std::mem::replace(&mut self.entry_codes[entry], PENDING_CODE) == NO_CODE
        });
        let indices =
            new_entries.iter().map(|&entry| (entry != null_entry).then_some(entry as u64));
        let new_values = take(column.values(), &UInt64Array::from_iter(indices), None)?;
        let mut new_codes = Vec::new();
        intern_values(&new_values, &mut new_codes)?;
        for (entry, code) in new_entries.into_iter().zip(new_codes) {
            self.entry_codes[entry] = code;
        }
        for row in uncached_rows {
            codes[start + row] = self.entry_codes[entries[row]];
        }
        Ok(())
    }

    /// Excludes the dictionary, which is shared with the input.
    pub fn memory_size(&self) -> usize {
        self.entry_codes.capacity() * size_of::<u32>()
    }
}
