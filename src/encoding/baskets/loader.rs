//! Encodes the baskets of one input partition.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;

use super::format::BasketFormat;
use super::item_encoder::ItemEncoder;
use super::runs::BasketRuns;
use super::utility_reader::{UtilityColumn, UtilityReader};
use crate::encoding::PartitionLoader;
use crate::encoding::transactions::{TransactionColumns, TransactionLoader};

/// Encodes the baskets of one input partition.
pub struct BasketLoader {
    pub(super) transactions: TransactionLoader,
    pub(super) item_encoder: ItemEncoder,
    pub(super) runs: BasketRuns,
    pub(super) utility_reader: Option<UtilityReader>,
}

impl BasketLoader {
    pub fn new(
        format: &Arc<BasketFormat>,
        transaction_columns: &TransactionColumns,
        utility: Option<&UtilityColumn>,
    ) -> Result<Self> {
        let transactions = TransactionLoader::new(transaction_columns)?;
        let item_encoder = ItemEncoder::new(format)?;
        let utility_reader =
            utility.map(|utility| UtilityReader::new(utility, format, transaction_columns));
        Ok(Self { transactions, item_encoder, runs: BasketRuns::default(), utility_reader })
    }
}

impl PartitionLoader for BasketLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let basket_indices = self.transactions.load_batch(batch)?;
        let mut items = Vec::new();
        let end_offsets = self.item_encoder.encode_batch(batch, &mut items)?;
        if let Some(reader) = &mut self.utility_reader {
            reader.read_batch(batch, end_offsets.as_deref())?;
        }
        self.runs.append_rows(&basket_indices, &items, end_offsets.as_deref())
    }

    fn memory_size(&self) -> usize {
        self.transactions.memory_size()
            + self.item_encoder.memory_size()
            + self.runs.memory_size()
            + self.utility_reader.as_ref().map_or(0, |reader| reader.summands.memory_size())
    }

    fn skipped_row_count(&self) -> usize {
        self.transactions.skipped_row_count
    }
}
