//! Assigns consecutive codes from zero to distinct keys, in order of first occurrence.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_empty_array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use super::dictionary_cache::DictionaryCache;
use super::integer_interner::IntegerInterner;
use super::text_interner::TextInterner;
use super::{cast_strict, normalize_type};

/// The maximum number of distinct items, ids or groups. Codes are compared both as `u32` and as
/// `i32`, so they must not exceed `i32::MAX`.
pub const MAX_KEY_COUNT: usize = i32::MAX as usize;

/// Maps keys of one or more columns to codes. NULL is an ordinary key.
pub struct Interner {
    /// One for each key column.
    columns: Vec<ColumnInterner>,
    /// Entry `n` interns pairs of two codes: that of the columns `..=n`, and that of column `n + 1`.
    pairs: Vec<IntegerInterner>,
}

impl Interner {
    /// Creates an interner for keys with one column of each of `key_types`, of which there must be
    /// at least one.
    pub fn new<'a>(key_types: impl IntoIterator<Item = &'a DataType>) -> Result<Self> {
        let columns = key_types.into_iter().map(ColumnInterner::new).collect::<Result<Vec<_>>>()?;
        let pairs = (1..columns.len()).map(|_| IntegerInterner::default()).collect();
        Ok(Self { columns, pairs })
    }

    /// Appends the code of each row's key to `codes`.
    pub fn intern_into(&mut self, columns: &[ArrayRef], codes: &mut Vec<u32>) -> Result<()> {
        if self.len() + columns[0].len() > MAX_KEY_COUNT {
            return exec_err!(
                "{} distinct items, ids or groups plus a batch of {} rows exceed the maximum of \
                 {MAX_KEY_COUNT} keys; filter or sample the input",
                self.len(),
                columns[0].len()
            );
        }
        let start = codes.len();
        self.columns[0].intern_into(&columns[0], codes)?;
        for (index, pair_interner) in (1..).zip(&mut self.pairs) {
            self.columns[index].intern_into(&columns[index], codes)?;
            let (prefix_codes, column_codes) = codes[start..].split_at(columns[0].len());
            let pack_pair =
                |(&prefix, &code): (&u32, &u32)| i64::from(prefix) << u32::BITS | i64::from(code);
            let pairs: Vec<_> = prefix_codes.iter().zip(column_codes).map(pack_pair).collect();
            codes.truncate(start);
            pair_interner.intern_into(&pairs, codes);
        }
        Ok(())
    }

    /// Returns the code of each row's key.
    pub fn intern_columns(&mut self, columns: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut codes = Vec::new();
        self.intern_into(columns, &mut codes)?;
        Ok(codes)
    }

    pub fn len(&self) -> usize {
        self.pairs.last().map_or_else(|| self.columns[0].table.len(), |pairs| pairs.values.len())
    }

    pub fn memory_size(&self) -> usize {
        self.columns.iter().map(ColumnInterner::memory_size).sum::<usize>()
            + self.pairs.iter().map(IntegerInterner::memory_size).sum::<usize>()
    }

    /// Returns the keys indexed by code: one array of [normalized type](normalize_type) per key
    /// column.
    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        let key_count = self.len() as u32;
        let keys = self.columns.into_iter().map(|column| column.table.into_keys(&column.key_type));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        if self.pairs.is_empty() {
            return Ok(keys);
        }

        let mut prefix_codes: Vec<_> = (0..key_count).collect();
        for (column, pair_interner) in keys[1..].iter_mut().zip(self.pairs).rev() {
            let column_codes = prefix_codes.iter_mut().map(|prefix_code| {
                let pair = pair_interner.values[*prefix_code as usize];
                *prefix_code = (pair >> u32::BITS) as u32;
                pair as u32
            });
            *column = take(column, &UInt32Array::from_iter_values(column_codes), None)?;
        }
        keys[0] = take(&keys[0], &UInt32Array::from(prefix_codes), None)?;
        Ok(keys)
    }

    /// As [`Self::into_keys`], for keys of a single column.
    pub fn into_key_array(self) -> Result<ArrayRef> {
        Ok(self.into_keys()?.remove(0))
    }
}

/// Interns the values of one key column.
struct ColumnInterner {
    /// The normalized type, in which the values are compared.
    key_type: DataType,
    table: KeyTable,
    dictionary_cache: DictionaryCache,
}

impl ColumnInterner {
    fn new(data_type: &DataType) -> Result<Self> {
        let key_type = normalize_type(data_type);
        let table = KeyTable::new(&key_type)?;
        Ok(Self { key_type, table, dictionary_cache: DictionaryCache::default() })
    }

    fn intern_into(&mut self, column: &ArrayRef, codes: &mut Vec<u32>) -> Result<()> {
        let Self { key_type, table, dictionary_cache } = self;
        match column.as_any_dictionary_opt().filter(|column| !column.values().is_empty()) {
            Some(column) => dictionary_cache.intern_into(column, codes, |values, value_codes| {
                table.intern_into(values, key_type, value_codes)
            }),
            None => table.intern_into(column, key_type, codes),
        }
    }

    fn memory_size(&self) -> usize {
        self.table.memory_size() + self.dictionary_cache.memory_size()
    }
}

/// The hash table of a [`ColumnInterner`].
enum KeyTable {
    Integers(IntegerInterner),
    Texts(TextInterner),
    /// DataFusion's hash aggregation table, so that key equality is that of `GROUP BY`.
    General {
        values: Box<dyn GroupValues>,
        group_indices: Vec<usize>,
    },
}

impl KeyTable {
    fn new(key_type: &DataType) -> Result<Self> {
        Ok(match key_type {
            _ if key_type.is_integer() => Self::Integers(IntegerInterner::default()),
            DataType::Utf8 => Self::Texts(TextInterner::default()),
            _ => {
                let schema = Arc::new(Schema::new(vec![Field::new("", key_type.clone(), true)]));
                let values = new_group_values(schema, &GroupOrdering::None)?;
                Self::General { values, group_indices: Vec::new() }
            }
        })
    }

    fn intern_into(
        &mut self,
        column: &ArrayRef,
        key_type: &DataType,
        codes: &mut Vec<u32>,
    ) -> Result<()> {
        match self {
            Self::Integers(integers) => integers.intern_column(column, key_type, codes),
            Self::Texts(texts) => texts.intern_into(column, codes),
            Self::General { values, group_indices } => {
                values.intern(&[cast_strict(column, key_type)?], group_indices)?;
                codes.extend(group_indices.iter().map(|&code| code as u32));
                Ok(())
            }
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.values.len(),
            Self::Texts(texts) => texts.len(),
            Self::General { values, .. } => values.len(),
        }
    }

    fn memory_size(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.memory_size(),
            Self::Texts(texts) => texts.memory_size(),
            Self::General { values, .. } => values.size(),
        }
    }

    fn into_keys(self, key_type: &DataType) -> Result<ArrayRef> {
        match self {
            Self::Integers(integers) => integers.into_keys(key_type),
            Self::Texts(texts) => texts.into_keys(),
            // UPSTREAM(datafusion): some `GroupValues` implementations panic in `emit` if no row
            // was interned.
            Self::General { values, .. } if values.is_empty() => Ok(new_empty_array(key_type)),
            Self::General { mut values, .. } => {
                cast_strict(&values.emit(EmitTo::All)?[0], key_type)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use datafusion::arrow::array::{Int64Array, StringArray, UInt64Array};
    use datafusion::arrow::compute::take_arrays;
    use fastrand::Rng;

    use super::*;
    use crate::encoding::{build_list_type, format_literal};

    /// Interns slices of `columns`, and checks that codes and distinct keys correspond one to one.
    fn assert_round_trip(columns: &[ArrayRef]) {
        let row_count = columns[0].len();
        let mut interner = Interner::new(columns.iter().map(Array::data_type)).unwrap();
        let mut codes = Vec::new();
        for start in (0..row_count).step_by(700) {
            let slice_column = |column: &ArrayRef| column.slice(start, 700.min(row_count - start));
            let slices: Vec<_> = columns.iter().map(slice_column).collect();
            interner.intern_into(&slices, &mut codes).unwrap();
        }

        let normalize =
            |column: &ArrayRef| cast_strict(column, &normalize_type(column.data_type()));
        let expected = columns.iter().map(normalize).collect::<Result<Vec<_>>>().unwrap();
        let format_row =
            |row| expected.iter().map(|column| format_literal(column, row)).collect::<Vec<_>>();
        assert_eq!(interner.len(), (0..row_count).map(format_row).collect::<HashSet<_>>().len());
        let keys = interner.into_keys().unwrap();
        assert_eq!(take_arrays(&keys, &UInt32Array::from(codes), None).unwrap(), expected);
    }

    /// Returns NULLs and texts of up to 16 characters, many of which differ only in their length or
    /// in their last byte.
    fn generate_texts(rng: &mut Rng, row_count: usize) -> ArrayRef {
        let generate_text = |_| {
            let characters = ['\0', 'a', '\u{ff}'];
            let alphabet_size = rng.usize(1..=characters.len());
            let text = (0..rng.usize(0..=16)).map(|_| characters[rng.usize(..alphabet_size)]);
            Some(text.collect::<String>()).filter(|_| rng.u8(..) > 4)
        };
        Arc::new((0..row_count).map(generate_text).collect::<StringArray>())
    }

    fn build_dictionary_type(value_type: DataType) -> DataType {
        DataType::Dictionary(Box::new(DataType::Int16), Box::new(value_type))
    }

    #[test]
    fn texts_of_every_type_round_trip() {
        let mut rng = Rng::with_seed(1);
        // The table becomes large enough to be prefetched.
        assert_round_trip(&[generate_texts(&mut rng, 20_000)]);
        let texts = generate_texts(&mut rng, 3000);
        for data_type in
            [DataType::LargeUtf8, DataType::Utf8View, build_dictionary_type(DataType::Utf8)]
        {
            assert_round_trip(&[cast_strict(&texts, &data_type).unwrap()]);
        }
    }

    #[test]
    fn integers_with_nulls_round_trip_when_they_become_sparse() {
        let generate_key = |row: u64| match row {
            _ if row.is_multiple_of(97) => None,
            ..1000 => Some(row % 300),
            _ => Some((row % 300).wrapping_mul(u64::MAX / 299 * (row % 2))),
        };
        assert_round_trip(&[Arc::new((0..3000).map(generate_key).collect::<UInt64Array>())]);
    }

    #[test]
    fn keys_of_several_columns_round_trip() {
        let mut rng = Rng::with_seed(2);
        let numbers = (0..3000).map(|_| Some(rng.i64(-2..3)).filter(|&number| number != 2));
        let numbers: ArrayRef = Arc::new(numbers.collect::<Int64Array>());
        assert_round_trip(&[
            cast_strict(&numbers, &build_dictionary_type(DataType::Int64)).unwrap(),
            generate_texts(&mut rng, 3000),
            cast_strict(&numbers, &DataType::Float64).unwrap(),
        ]);
    }

    #[test]
    fn dictionary_values_get_codes_only_when_they_occur() {
        let mut interner = Interner::new([&build_dictionary_type(DataType::Utf8)]).unwrap();
        let mut codes = Vec::new();
        for texts in [["unused", "b", "a"], ["unused", "a", "c"]] {
            let texts: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
            let column = cast_strict(&texts, &build_dictionary_type(DataType::Utf8)).unwrap();
            interner.intern_into(&[column.slice(1, 2)], &mut codes).unwrap();
        }
        assert_eq!(codes, [0, 1, 1, 2]);
        assert_eq!(interner.len(), 3);
    }

    #[test]
    fn empty_interner_returns_empty_key_arrays() {
        for key_types in [
            vec![DataType::Int32],
            vec![DataType::Utf8View],
            vec![DataType::Utf8, DataType::Float64],
            vec![build_list_type(DataType::Int32)],
        ] {
            let keys = Interner::new(&key_types).unwrap().into_keys().unwrap();
            let expected: Vec<_> = key_types
                .iter()
                .map(|key_type| new_empty_array(&normalize_type(key_type)))
                .collect();
            assert_eq!(keys, expected);
        }
    }
}
