//! Merges the transactions of all partitions, and orders them by group.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StructArray, UInt32Array};
use datafusion::arrow::compute::{SortColumn, lexsort_to_indices, take_arrays};
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::MAX_TOTAL_WEIGHT;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::PatternStatistics;
use rayon::prelude::*;

use super::groups::TransactionGroups;
use super::loader::TransactionLoader;
use super::values::NULL_CONTRAST;
use crate::encoding::contrast::Contrast;
use crate::encoding::index_maps::{IndexMaps, remap_indices};
use crate::encoding::interner::Interner;
use crate::encoding::value_dictionary::ValueDictionary;

/// All transactions of an input. The transactions of each group have consecutive indices.
#[derive(Debug)]
pub struct Transactions {
    pub transaction_count: usize,
    pub groups: TransactionGroups,
    /// The weight of each transaction. `None` if all weights are 1.
    pub weights: Option<Vec<u64>>,
    /// The id of each transaction, if `needs_ids` was set. Ids then ascend within each group.
    pub ids: Option<ValueDictionary>,
}

impl Transactions {
    /// Merges the `loaders` of all partitions, of which there must be at least one. Also returns,
    /// for each partition, a map from local to final transaction indices.
    pub fn merge_partitions(
        loaders: Vec<TransactionLoader>,
        needs_ids: bool,
    ) -> Result<(Self, IndexMaps)> {
        let (merged, mut index_maps) = merge_loaders(loaders)?;
        let TransactionLoader {
            columns,
            key_interner,
            mut group_codes,
            mut weights,
            mut contrast_values,
            transaction_count,
            ..
        } = merged;
        let is_grouped = !columns.groups.is_empty();

        // Split the keys into group columns, with a row per group, and id columns.
        let keys = key_interner
            .filter(|_| is_grouped || needs_ids)
            .map(Interner::into_keys)
            .transpose()?;
        let mut keys = keys.unwrap_or_default();
        let mut ids = keys.split_off(columns.groups.len());
        if is_grouped && !columns.id.is_empty() {
            let mut interner = Interner::new(keys.iter().map(|column| column.data_type()))?;
            group_codes = interner.intern_columns(&keys)?;
            keys = interner.into_keys()?;
        }

        // Order the transactions by group and, if ids are needed, by id within each group.
        let mut offsets = vec![0, transaction_count as u32];
        if is_grouped || needs_ids {
            let mut order: Vec<u32> = (0..transaction_count as u32).collect();
            if needs_ids {
                let columns =
                    ids.iter().map(|id| SortColumn { values: Arc::clone(id), options: None });
                order = lexsort_to_indices(&columns.collect::<Vec<_>>(), None)?.values().to_vec();
            }
            if is_grouped {
                let pairs = order
                    .iter()
                    .map(|&transaction| (group_codes[transaction as usize] as usize, transaction));
                FlatLists { values: order, offsets } = FlatLists::from_pairs(keys[0].len(), pairs);
            }

            let mut final_indices = vec![0; transaction_count];
            for (&transaction, final_index) in order.iter().zip(0..) {
                final_indices[transaction as usize] = final_index;
            }
            index_maps.iter_mut().for_each(|index_map| remap_indices(index_map, &final_indices));

            for values in
                [&mut weights, &mut contrast_values].into_iter().filter(|values| !values.is_empty())
            {
                *values = order.iter().map(|&transaction| values[transaction as usize]).collect();
            }
            if needs_ids {
                ids = take_arrays(&ids, &UInt32Array::from(order), None)?;
            }
        }

        let mut weights = columns.weight.is_some().then_some(weights);
        // A transaction whose contrast is NULL belongs to neither side, so its weight is zero.
        for (transaction, &contrast_value) in contrast_values.iter().enumerate() {
            if contrast_value == NULL_CONTRAST {
                weights.get_or_insert_with(|| vec![1; transaction_count])[transaction] = 0;
            }
        }
        let compute_group_weight = |bounds: &[u32]| match &weights {
            Some(weights) => sum_weights(&weights[bounds[0] as usize..bounds[1] as usize]),
            None => Ok(u64::from(bounds[1] - bounds[0])),
        };
        let total_weights = offsets.windows(2).map(compute_group_weight).collect::<Result<_>>()?;

        let ids = match (needs_ids, ids.len()) {
            (false, _) => None,
            (true, 1) => ids.pop(),
            _ => Some(Arc::new(StructArray::try_new(columns.id_fields(), ids, None)?) as ArrayRef),
        };
        let contrast =
            columns.contrast.map(|_| Contrast::new(&contrast_values, weights.as_deref(), &offsets));
        let groups =
            TransactionGroups { keys, total_weights, contrast: contrast.transpose()?, offsets };
        let ids = ids.map(ValueDictionary::new);
        Ok((Self { transaction_count, groups, weights, ids }, index_maps))
    }

    /// Describes one group whose transactions are on disk, so that only its keys and totals are in
    /// memory.
    pub fn from_group_totals(
        keys: Vec<ArrayRef>,
        total_counts: PatternStatistics,
        has_contrast: bool,
    ) -> Result<Self> {
        let total_weights = vec![sum_weights(&[total_counts.count])?];
        let side_weights = [total_counts.target_count, total_counts.other_count()];
        let contrast = has_contrast.then(|| Contrast::new(&[1, 0], Some(&side_weights), &[0, 2]));
        let groups = TransactionGroups {
            keys,
            total_weights,
            contrast: contrast.transpose()?,
            offsets: vec![0, 0],
        };
        Ok(Self { transaction_count: 0, groups, weights: None, ids: None })
    }

    /// Returns the weight of each transaction, overall and on the target side of the contrast.
    pub fn iter_contrast_weights(&self) -> impl Iterator<Item = PatternStatistics> {
        (0..self.transaction_count).map(|transaction| match &self.groups.contrast {
            Some(contrast) => contrast.transaction_counts[transaction],
            None => PatternStatistics::from_count(
                self.weights.as_ref().map_or(1, |weights| weights[transaction]),
            ),
        })
    }

    /// Returns the weights of the transactions of `group`, or `None` if all weights are 1.
    pub fn copy_group_weights(&self, group: usize) -> Option<Vec<u64>> {
        self.weights.as_ref().map(|weights| weights[self.groups.transaction_range(group)].to_vec())
    }

    pub fn memory_size(&self) -> usize {
        self.groups.keys.iter().map(|keys| keys.get_array_memory_size()).sum::<usize>()
            + self.groups.len() * (size_of::<u64>() + size_of::<u32>())
            + self.weights.as_ref().map_or(0, |weights| size_of_val(&weights[..]))
            + self.groups.contrast.as_ref().map_or(0, Contrast::memory_size)
            + self.ids.as_ref().map_or(0, ValueDictionary::memory_size)
    }
}

/// Merges the two halves of `loaders` in parallel, and then with each other. Also returns the index
/// in the result of each transaction of each loader.
fn merge_loaders(mut loaders: Vec<TransactionLoader>) -> Result<(TransactionLoader, IndexMaps)> {
    if loaders.len() == 1 {
        let index_map = (0..loaders[0].len() as u32).collect();
        return Ok((loaders.remove(0), vec![index_map]));
    }
    let right_loaders = loaders.split_off(loaders.len() / 2);
    let (left, right) = rayon::join(|| merge_loaders(loaders), || merge_loaders(right_loaders));
    let (mut merged, mut index_maps) = left?;
    let (other, mut other_maps) = right?;
    let merged_indices = merged.merge_partition(other)?;
    other_maps.par_iter_mut().for_each(|index_map| remap_indices(index_map, &merged_indices));
    index_maps.append(&mut other_maps);
    Ok((merged, index_maps))
}

/// Returns the sum of `weights`, or an error if it is not below `MAX_TOTAL_WEIGHT`.
fn sum_weights(weights: &[u64]) -> Result<u64> {
    match weights.iter().fold(0u64, |sum, &weight| sum.saturating_add(weight)) {
        sum @ ..MAX_TOTAL_WEIGHT => Ok(sum),
        sum => exec_err!(
            "the weights add up to 2^53 or more (at least {sum}); divide them by a common \
             divisor, or round them with weight => ceil(w / 1000.0)"
        ),
    }
}
