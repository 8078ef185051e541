//! Loads the numeric `target` of each basket.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, exec_err};

use super::numbers::cast_to_doubles;
use super::transactions::{InputColumn, TransactionColumns, TransactionLoader, Transactions};

/// Loads the targets of one partition. This loader receives the same rows as `BasketLoader`, and
/// therefore assigns the same transaction indices.
pub struct TargetLoader {
    target: InputColumn,
    transactions: TransactionLoader,
}

impl TargetLoader {
    pub fn new(target: &InputColumn, transaction_columns: &TransactionColumns) -> Result<Self> {
        Ok(Self {
            target: target.clone(),
            transactions: TransactionLoader::new(transaction_columns)?,
        })
    }

    pub fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let transaction_indices = self.transactions.load_batch(batch)?;
        let values = cast_to_doubles(self.target.get_array(batch))?;
        let values: Vec<_> = values.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        if let Some(value) = values.iter().find(|value| value.is_infinite()) {
            let name = self.target.name();
            return exec_err!(
                "target must be finite, but {name} is {value} in a row; exclude such rows with \
                 WHERE"
            );
        }
        self.transactions.assign_targets(batch, &transaction_indices, &values)
    }

    pub fn memory_size(&self) -> usize {
        self.transactions.memory_size()
    }

    /// Returns the target of each of `transactions`. A transaction whose target is NULL or NaN gets
    /// weight zero, which excludes it from all counts and totals.
    pub fn merge_partitions(
        loaders: Vec<Self>,
        transactions: &mut Transactions,
    ) -> Result<Vec<f64>> {
        let partitions: Vec<_> =
            loaders.iter().map(|loader| loader.transactions.collect_targets()).collect();
        let transaction_loaders = loaders.into_iter().map(|loader| loader.transactions).collect();
        let (_, index_maps) =
            Transactions::merge_partitions(transaction_loaders, transactions.ids.is_some())?;

        let mut values = vec![f64::NAN; transactions.transaction_count];
        for (&transaction, &value) in index_maps.iter().flatten().zip(partitions.iter().flatten()) {
            values[transaction as usize] = value;
        }

        for group in 0..transactions.groups.len() {
            for transaction in transactions.groups.transaction_range(group) {
                if values[transaction].is_nan() {
                    let weights = transactions.weights.get_or_insert_with(|| vec![1; values.len()]);
                    transactions.groups.total_weights[group] -=
                        std::mem::take(&mut weights[transaction]);
                    values[transaction] = 0.0;
                }
            }
        }
        Ok(values)
    }
}
