//! Orders and merges transactions by their content.
//!
//! The order in which transactions are loaded depends on partitions and threads. Permutations are
//! assigned in the order of the content instead, so a seed always gives the same result.

use std::cmp::Reverse;

use super::{ContrastWeights, PatternFamily};
use crate::search::sort::sort_by;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// The classes of the transactions with equal keys and positive weights, in descending order of the
/// bit length of their weight, and then in ascending order of their key.
pub struct TransactionClasses {
    /// The total weight of each class.
    pub(super) weights: Vec<u64>,
    /// One transaction of each class.
    pub(super) representatives: Vec<u32>,
    /// For each transaction, the class that it represents, or `u32::MAX`.
    class_indices: Vec<u32>,
    _reservation: MemoryReservation,
}

struct TransactionClass {
    representative: u32,
    weight: u64,
}

impl TransactionClasses {
    pub(super) fn new(
        family: &impl PatternFamily,
        weights: ContrastWeights,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let transaction_count = weights.packed_weights.len();
        let class_size = size_of::<u64>() + 2 * size_of::<u32>();
        let reservation = query_context.try_reserve(transaction_count * class_size)?;
        let buffers_size = transaction_count
            * (size_of::<usize>() + size_of::<u32>() + 2 * size_of::<TransactionClass>());
        let mut buffers_reservation = query_context.try_reserve(buffers_size)?;

        let mut keys = Vec::new();
        let mut key_offsets = vec![0];
        for transaction in 0..transaction_count {
            query_context.check_cancelled()?;
            family.append_transaction_key(transaction, &mut keys);
            key_offsets.push(keys.len());
            buffers_reservation.try_grow_to(buffers_size + keys.capacity() * size_of::<u32>())?;
        }
        let get_key = |&transaction: &u32| {
            &keys[key_offsets[transaction as usize]..key_offsets[transaction as usize + 1]]
        };
        let get_weight = |&transaction: &u32| weights.get_weight(transaction as usize);

        let mut order: Vec<_> = (0..transaction_count as u32).collect();
        order.retain(|transaction| get_weight(transaction) > 0);
        sort_by(&mut order, &|left, right| get_key(left).cmp(get_key(right)), query_context)?;
        let mut classes: Vec<_> = order
            .chunk_by(|left, right| get_key(left) == get_key(right))
            .map(|transactions| TransactionClass {
                representative: transactions[0],
                weight: transactions.iter().map(get_weight).sum(),
            })
            .collect();
        classes.sort_by_key(|class| Reverse(class.weight.ilog2()));

        let mut class_indices = vec![u32::MAX; transaction_count];
        for (class, index) in classes.iter().zip(0..) {
            class_indices[class.representative as usize] = index;
        }
        Ok(Self {
            weights: classes.iter().map(|class| class.weight).collect(),
            representatives: classes.iter().map(|class| class.representative).collect(),
            class_indices,
            _reservation: reservation,
        })
    }

    /// Appends the classes of the transactions in `tidset` to `classes`, and `u32::MAX` for each
    /// transaction that is not a representative.
    pub(super) fn append_classes(&self, tidset: &[u32], classes: &mut Vec<u32>) {
        classes.extend(tidset.iter().map(|&transaction| self.class_indices[transaction as usize]));
    }
}
