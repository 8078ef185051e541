//! Collects the complete result of a search in memory.

use std::sync::{Mutex, PoisonError};

use super::ItemsetBatch;
use crate::search::{
    MemoryReservation, PatternBatch, PatternSink, QueryContext, SearchError, SearchResult,
};

/// A representation in which [`CollectedItemsets`] can store an [`ItemsetBatch`].
pub trait StoredBatch: From<ItemsetBatch> + Send {
    /// The size of the batch in memory, in bytes.
    fn stored_size(&self) -> usize;
}

impl StoredBatch for ItemsetBatch {
    fn stored_size(&self) -> usize {
        self.memory_size()
    }
}

/// All itemsets of a search, as batches of type `C`, with the memory reservation for them.
#[derive(Debug)]
pub struct CollectedItemsets<C = ItemsetBatch> {
    pub batches: Vec<C>,
    pub itemset_count: usize,
    reservation: MemoryReservation,
}

impl<C: StoredBatch> CollectedItemsets<C> {
    /// Stores the batches that `produce` sends to its sink.
    ///
    /// # Errors
    ///
    /// Returns [`SearchError::LimitExceeded`] if there are more than `max_itemset_count` itemsets,
    /// and [`SearchError::OutOfMemory`] if the memory pool rejects the reservation for a batch.
    pub fn try_collect(
        query_context: &QueryContext,
        max_itemset_count: usize,
        produce: impl FnOnce(PatternSink<ItemsetBatch>) -> SearchResult,
    ) -> SearchResult<Self> {
        let collected = Mutex::new(Self {
            batches: Vec::new(),
            itemset_count: 0,
            reservation: query_context.new_reservation(),
        });
        produce(&|batch| {
            let batch_len = batch.counts.len();
            let batch = C::from(batch);
            let mut collected = collected.lock().unwrap_or_else(PoisonError::into_inner);
            collected.itemset_count += batch_len;
            if collected.itemset_count > max_itemset_count {
                return Err(SearchError::limit_exceeded(format!(
                    "the number of itemsets exceeds the limit of {max_itemset_count}; \
                     increase min_support or min_count"
                )));
            }

            collected.reservation.try_grow(batch.stored_size())?;
            collected.batches.push(batch);
            Ok(())
        })?;
        Ok(collected.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
