//! Assigns the rows of one input partition to transactions.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use super::columns::{InputColumn, TransactionColumns};
use super::values::{
    NULL_CONTRAST, TransactionOption, assign_values, describe_transaction, read_weights,
    reject_missing_values,
};
use crate::encoding::interner::{Interner, MAX_KEY_COUNT};
use crate::encoding::{build_count_array, cast_strict};

/// Assigns consecutive indices from zero to the transactions of one partition.
pub struct TransactionLoader {
    pub columns: TransactionColumns,
    /// Interns the group and id columns as one key. `None` if there are no such columns.
    pub(super) key_interner: Option<Interner>,
    /// The key code of each transaction, if there is no id column. Otherwise it is empty, because
    /// the key code is the transaction index.
    pub(super) group_codes: Vec<u32>,
    /// The `weight` of each transaction. Empty without that option.
    pub(super) weights: Vec<u64>,
    /// The `contrast` of each transaction: 0 for false, 1 for true, or `NULL_CONTRAST`.
    pub(super) contrast_values: Vec<u64>,
    /// The `f64` bits of each transaction's `target`. Filled by [`Self::assign_targets`].
    target_bits: Vec<u64>,
    pub(super) transaction_count: usize,
    /// The number of rows whose contrast is NULL.
    pub skipped_row_count: usize,
    /// Whether a repeated id is an error, because each row is a whole sequence.
    pub requires_unique_ids: bool,
}

impl TransactionLoader {
    pub fn new(columns: &TransactionColumns) -> Result<Self> {
        let has_keys = columns.key_columns().next().is_some();
        let key_interner = has_keys
            .then(|| Interner::new(columns.key_columns().map(InputColumn::data_type)))
            .transpose()?;
        Ok(Self {
            columns: columns.clone(),
            key_interner,
            group_codes: Vec::new(),
            weights: Vec::new(),
            contrast_values: Vec::new(),
            target_bits: Vec::new(),
            transaction_count: 0,
            skipped_row_count: 0,
            requires_unique_ids: false,
        })
    }

    /// Returns the transaction index of each row of `batch`.
    pub fn load_batch(&mut self, batch: &RecordBatch) -> Result<Vec<u32>> {
        self.columns.id.iter().try_for_each(|id| reject_missing_values(id, "id", batch))?;
        let keys: Vec<_> =
            self.columns.key_columns().map(|column| Arc::clone(column.get_array(batch))).collect();
        let mut transaction_indices = match &mut self.key_interner {
            Some(interner) => interner.intern_columns(&keys)?,
            None => Vec::new(),
        };
        if self.columns.id.is_empty() {
            self.group_codes.append(&mut transaction_indices);
            transaction_indices = self.append_transactions(batch.num_rows())?;
        } else {
            self.register_ids(&keys, &transaction_indices)?;
        }

        let describe_row = |row| describe_transaction(&keys[self.columns.groups.len()..], row);
        if let Some(column) = &self.columns.contrast {
            let contrast = cast_strict(column.get_array(batch), &DataType::Boolean)?;
            self.skipped_row_count += contrast.null_count();
            let values: Vec<_> = contrast
                .as_boolean()
                .iter()
                .map(|value| value.map_or(NULL_CONTRAST, u64::from))
                .collect();
            assign_values(
                TransactionOption::Contrast,
                &mut self.contrast_values,
                &transaction_indices,
                &values,
                describe_row,
            )?;
        }
        if let Some(column) = &self.columns.weight {
            let weights = read_weights(column, batch, describe_row)?;
            assign_values(
                TransactionOption::Weight,
                &mut self.weights,
                &transaction_indices,
                &weights,
                describe_row,
            )?;
        }
        Ok(transaction_indices)
    }

    /// Records the `target` of each row of `batch` for its transaction. NaN represents NULL.
    pub fn assign_targets(
        &mut self,
        batch: &RecordBatch,
        transaction_indices: &[u32],
        targets: &[f64],
    ) -> Result<()> {
        let id_arrays: Vec<_> =
            self.columns.id.iter().map(|column| Arc::clone(column.get_array(batch))).collect();
        // Canonicalize NaN and negative zero, because the values are compared by their bits.
        let to_bits =
            |&target: &f64| if target.is_nan() { f64::NAN } else { target + 0.0 }.to_bits();
        let bits: Vec<_> = targets.iter().map(to_bits).collect();
        assign_values(
            TransactionOption::Target,
            &mut self.target_bits,
            transaction_indices,
            &bits,
            |row| describe_transaction(&id_arrays, row),
        )
    }

    /// Returns the target of each transaction.
    pub fn collect_targets(&self) -> Vec<f64> {
        self.target_bits.iter().map(|&bits| f64::from_bits(bits)).collect()
    }

    /// Adds `count` transactions without ids, and returns their indices.
    fn append_transactions(&mut self, count: usize) -> Result<Vec<u32>> {
        let start = self.transaction_count;
        if start + count > MAX_KEY_COUNT {
            return exec_err!(
                "the input has at least {} rows, and the maximum is {MAX_KEY_COUNT}; merge equal \
                 rows and pass their count as weight =>",
                start + count
            );
        }
        self.transaction_count += count;
        Ok((start as u32..self.transaction_count as u32).collect())
    }

    /// Updates `transaction_count` after the rows of `keys` were interned as `transaction_indices`.
    fn register_ids(&mut self, keys: &[ArrayRef], transaction_indices: &[u32]) -> Result<()> {
        if self.requires_unique_ids
            && let Some(row) = (0..transaction_indices.len())
                .find(|&row| transaction_indices[row] as usize != self.transaction_count + row)
        {
            return exec_err!(
                "two rows have the same {}, but with sequence => each row is a separate sequence; \
                 use a unique id, or a row per event with id =>, time => and item =>",
                describe_transaction(&keys[self.columns.groups.len()..], row)
            );
        }
        self.transaction_count = self.key_interner.as_ref().map_or(0, Interner::len);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.transaction_count
    }

    /// Removes all transactions and returns their columns, for spilling. Keeps `skipped_row_count`.
    pub fn drain_columns(&mut self) -> Result<TransactionArrays> {
        let empty = Self { skipped_row_count: self.skipped_row_count, ..Self::new(&self.columns)? };
        let Self { columns, key_interner, group_codes, weights, contrast_values, .. } =
            std::mem::replace(self, empty);
        let mut arrays = key_interner.map(Interner::into_keys).transpose()?.unwrap_or_default();
        if columns.id.is_empty() {
            arrays = take_arrays(&arrays, &UInt32Array::from(group_codes), None)?;
        }

        arrays.extend(columns.weight.map(|_| build_count_array(weights)));
        let contrast_values = contrast_values.iter().map(|&contrast_value| {
            (contrast_value != NULL_CONTRAST).then_some(contrast_value == 1)
        });
        arrays.extend(
            columns.contrast.map(|_| Arc::new(BooleanArray::from_iter(contrast_values)) as _),
        );
        Ok(TransactionArrays(arrays))
    }

    pub fn memory_size(&self) -> usize {
        self.key_interner.as_ref().map_or(0, Interner::memory_size)
            + self.group_codes.capacity() * size_of::<u32>()
            + (self.weights.capacity()
                + self.contrast_values.capacity()
                + self.target_bits.capacity())
                * size_of::<u64>()
    }

    /// Adds the transactions of `other`. Returns the index in `self` of each transaction of
    /// `other`.
    pub(super) fn merge_partition(&mut self, other: Self) -> Result<Vec<u32>> {
        let mut keys = Vec::new();
        let mut key_codes = Vec::new();
        if let (Some(interner), Some(other_interner)) = (&mut self.key_interner, other.key_interner)
        {
            keys = other_interner.into_keys()?;
            key_codes = interner.intern_columns(&keys)?;
        }
        let indices = if self.columns.id.is_empty() {
            self.group_codes.extend(other.group_codes.iter().map(|&code| key_codes[code as usize]));
            self.append_transactions(other.transaction_count)?
        } else {
            self.register_ids(&keys, &key_codes)?;
            key_codes
        };

        let describe_row = |row| describe_transaction(&keys[self.columns.groups.len()..], row);
        for (option, stored_values, other_values) in [
            (TransactionOption::Weight, &mut self.weights, &other.weights),
            (TransactionOption::Contrast, &mut self.contrast_values, &other.contrast_values),
            (TransactionOption::Target, &mut self.target_bits, &other.target_bits),
        ] {
            assign_values(option, stored_values, &indices, other_values, describe_row)?;
        }
        Ok(indices)
    }
}

/// The key, weight and contrast columns, with one row per transaction.
pub struct TransactionArrays(Vec<ArrayRef>);

impl TransactionArrays {
    pub fn take_rows(&self, transaction_indices: &[u32]) -> Result<Vec<ArrayRef>> {
        Ok(take_arrays(&self.0, &UInt32Array::from(transaction_indices.to_vec()), None)?)
    }
}
