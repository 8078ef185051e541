//! Finds the best sub-rule of a rule among the counts of all subsets of its itemset.
//!
//! This takes time exponential in the length of the itemset, but needs no lookup for each rule. For
//! short itemsets it is much faster than the `SubruleConfidenceCache`.

use super::super::super::support_table::SupportTable;
use super::splits::Split;
use crate::Item;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// The maximum length of an itemset whose subsets are enumerated.
pub const MAX_ITEMSET_LENGTH: usize = if cfg!(test) { 5 } else { 11 };

/// The counts of all subsets of the itemsets of one chunk, which are looked up on first use.
pub struct SubsetCounts {
    /// The start in `counts` for each row of the batch, once its subsets are looked up.
    starts: Vec<Option<u32>>,
    counts: Vec<u64>,
    reservation: MemoryReservation,
}

impl SubsetCounts {
    pub fn new(query_context: &QueryContext) -> Self {
        Self {
            starts: Vec::new(),
            counts: Vec::new(),
            reservation: query_context.new_reservation(),
        }
    }

    /// Discards the counts. The rows so far must not be requested again.
    pub fn clear(&mut self) {
        self.counts.clear();
    }

    /// Returns the count of each subset of `items`, the itemset at `row`, indexed by its bit mask.
    #[inline]
    pub fn get_counts(
        &mut self,
        row: u32,
        items: &[Item],
        table: &SupportTable,
        total_weight: u64,
    ) -> SearchResult<&[u64]> {
        let subset_count = 1 << items.len();
        if let Some(&Some(start)) = self.starts.get(row as usize) {
            return Ok(&self.counts[start as usize..][..subset_count]);
        }
        let start = self.counts.len();
        self.starts.resize(self.starts.len().max(row as usize + 1), None);
        self.starts[row as usize] = Some(start as u32);
        self.counts.resize(start + subset_count, 0);
        self.reservation.try_grow_to(self.counts.capacity() * size_of::<u64>())?;

        let keys = &mut self.counts[start..];
        for (index, &item) in items.iter().enumerate() {
            let item_key = table.item_keys.get_key(item);
            let (without_item, with_item) = keys.split_at_mut(1 << index);
            for (key, smaller_key) in with_item.iter_mut().zip(without_item) {
                *key = smaller_key.wrapping_add(item_key);
            }
        }
        table.replace_by_counts(&mut keys[1..]);
        keys[0] = total_weight;
        Ok(keys)
    }
}

/// Returns the highest confidence over the proper subsets of the antecedent, including the empty
/// set. `counts` is the result of [`SubsetCounts::get_counts`].
#[inline]
pub fn find_best_subrule_confidence(counts: &[u64], rule: Split) -> f64 {
    let antecedent_mask = rule.get_antecedent_mask();
    let consequent_mask = rule.get_consequent_mask();
    let get_count = |mask: u32| counts[mask as usize] as i64 as f64;
    let mut best_confidence = 0.0;
    let mut subset_mask = antecedent_mask;
    while subset_mask != 0 && best_confidence < 1.0 {
        subset_mask = (subset_mask - 1) & antecedent_mask;
        let confidence = get_count(subset_mask | consequent_mask) / get_count(subset_mask);
        if confidence > best_confidence {
            best_confidence = confidence;
        }
    }
    best_confidence
}
