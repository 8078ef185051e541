//! Removes repeated and NULL items from lists of item codes.

use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{QueryContext, SearchResult};

/// The number of lists that are processed between two cancellation checks.
pub(super) const LISTS_PER_CANCELLATION_CHECK: usize = 1 << 12;

/// Replaces each item by `map_item(item)`, and removes `NO_CODE` and duplicates from each list.
pub(super) fn remap_and_deduplicate(
    lists: &mut FlatLists,
    map_item: impl Fn(u32) -> u32,
    code_count: usize,
    query_context: &QueryContext,
) -> SearchResult {
    lists.values.iter_mut().for_each(|item| *item = map_item(*item));
    let FlatLists { values, offsets } = lists;
    let length =
        ItemDeduplicator::new(code_count).compact(values, 0, &mut offsets[1..], query_context)?;
    values.truncate(length);
    Ok(())
}

pub(super) struct ItemDeduplicator {
    /// For each code, the 1-based number of the last list that contained it. The last entry is for
    /// `NO_CODE`, and is set before each list so that `NO_CODE` is dropped.
    last_seen: Vec<u32>,
    list_count: u32,
}

impl ItemDeduplicator {
    pub fn new(code_count: usize) -> Self {
        Self { last_seen: vec![0; code_count + 1], list_count: 0 }
    }

    /// Removes `NO_CODE` and duplicates from the consecutive lists that begin at `values[start]`,
    /// and updates their `end_offsets`. Returns the new end of the last list.
    pub fn compact(
        &mut self,
        values: &mut [u32],
        mut start: usize,
        end_offsets: &mut [u32],
        query_context: &QueryContext,
    ) -> SearchResult<usize> {
        let last_seen = &mut self.last_seen[..];
        let null_index = last_seen.len() - 1;
        let mut output_end = start;
        for end in end_offsets {
            self.list_count += 1;
            let list_number = self.list_count;
            if (list_number as usize).is_multiple_of(LISTS_PER_CANCELLATION_CHECK) {
                query_context.check_cancelled()?;
            }
            last_seen[null_index] = list_number;
            for index in start..*end as usize {
                let item = values[index];
                values[output_end] = item;
                let last_list = &mut last_seen[null_index.min(item as usize)];
                output_end += usize::from(std::mem::replace(last_list, list_number) != list_number);
            }
            start = std::mem::replace(end, output_end as u32) as usize;
        }
        Ok(output_end)
    }
}
