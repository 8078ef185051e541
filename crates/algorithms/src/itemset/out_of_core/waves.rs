//! Mines the projected databases of several ranges at the same time.
//!
//! Loading a database is sequential, and so is much of the search of a small one. The ranges are
//! therefore processed in *waves*: all databases of a wave are loaded in parallel, and then all are
//! searched in parallel. A search cannot be repeated once it has emitted itemsets, so no database
//! is loaded while one is searched: it could take the memory that the search is going to need.

use std::collections::VecDeque;
use std::ops::Range;

use super::OutOfCoreMiner;
use super::basket_deduplicator::DistinctBaskets;
use super::basket_file::BasketFile;
use crate::itemset::prefix_range::GlobalRank;
use crate::itemset::{ItemCounts, PrefixRange};
use crate::search::{SearchError, SearchResult, StepCounter, WorkerPool};

/// With more ranges than threads in a wave, differences between their sizes matter less.
const RANGES_PER_THREAD: usize = 2;

/// The bytes that even the search of a small database may need for its output batches.
const MIN_SEARCH_SIZE: usize = 1 << 17;

/// The ranks that follow the prefix in a subrange, and the file of its projected database.
pub struct RangeFile<'a> {
    pub next_ranks: Range<GlobalRank>,
    pub file: &'a dyn BasketFile,
}

/// A range of the current wave.
struct WaveEntry<'a> {
    range: RangeFile<'a>,
    /// `None` until the database is loaded, and if it does not fit.
    baskets: Option<DistinctBaskets>,
}

impl OutOfCoreMiner<'_> {
    /// Mines the subranges `ranges` of `parent`. A file must contain only baskets that a
    /// `RangeProjector` has produced for its range.
    pub fn mine_ranges(
        &self,
        parent: &PrefixRange,
        mut ranges: VecDeque<RangeFile>,
    ) -> SearchResult {
        // Duplicates make the memory for a file unpredictable, so this limit on the total size of
        // the files in a wave is learned from the waves that do not fit.
        let mut max_wave_size = usize::MAX;
        let progress = &self.search.query_context.progress;
        while !ranges.is_empty() {
            let remaining_size = sum_file_sizes(&ranges);
            let to_share = |size: usize| size as f64 / remaining_size.max(1) as f64;
            let range_count = self.count_wave_ranges(&ranges, max_wave_size);
            let wave_size = sum_file_sizes(ranges.range(..range_count));
            let to_entry = |range| WaveEntry { range, baskets: None };
            let mut wave: Vec<_> = ranges.drain(..range_count).map(to_entry).collect();
            if let [WaveEntry { range, .. }] = &wave[..] {
                let subrange = &parent.with_next_ranks(&range.next_ranks);
                let mine_range = || self.mine_prefix_range(range.file, subrange);
                progress.run_phase(to_share(wave_size), mine_range)?;
                continue;
            }

            self.load_wave(&mut wave, wave_size)?;
            let loaded_entries = wave.iter().filter(|entry| entry.baskets.is_some());
            let loaded_size = sum_file_sizes(loaded_entries.map(|entry| &entry.range));
            progress.run_phase(to_share(loaded_size), || {
                progress.run_concurrent_searches(loaded_size, |finished_searches| {
                    self.search_wave(parent, &wave, finished_searches)
                })
            })?;
            for entry in wave.into_iter().rev().filter(|entry| entry.baskets.is_none()) {
                ranges.push_front(entry.range);
                max_wave_size = wave_size / 3 * 2;
            }
        }
        Ok(())
    }

    /// The bytes that a search needs regardless of the size of its database.
    fn estimate_search_overhead(&self) -> usize {
        MIN_SEARCH_SIZE + 2 * self.code_count * ItemCounts::BYTES_PER_ITEM
    }

    /// Returns the number of leading `ranges` that form the next wave, which is at least 1.
    fn count_wave_ranges(&self, ranges: &VecDeque<RangeFile>, max_wave_size: usize) -> usize {
        let query_context = self.search.query_context;
        let max_count = query_context.compute_memory_budget() / 2 / self.estimate_search_overhead();
        let mut wave_size = 0;
        let ranges =
            ranges.iter().take(max_count.min(RANGES_PER_THREAD * query_context.thread_count));
        let fitting_ranges = ranges.take_while(|range| {
            wave_size += range.file.size();
            wave_size < max_wave_size
        });
        fitting_ranges.count().max(1)
    }

    /// Loads each database of `wave` that fits in its share of the memory budget. `wave_size` is
    /// the total size of the files.
    fn load_wave(&self, wave: &mut [WaveEntry], wave_size: usize) -> SearchResult {
        let query_context = self.search.query_context;
        let overhead = wave.len() * self.estimate_search_overhead();
        let budget = query_context.compute_memory_budget().saturating_sub(overhead);
        query_context.for_each_parallel(wave, |_, WaveEntry { range, baskets }| {
            let share = range.file.size() as f64 / wave_size.max(1) as f64;
            let mut deduplicator = self.create_deduplicator((budget as f64 * share) as usize);
            let result = range.file.read_batches(&mut |batch| {
                query_context.check_cancelled()?;
                deduplicator.add_baskets(batch)
            });
            match result.and_then(|()| deduplicator.finish()) {
                Ok(distinct_baskets) => *baskets = Some(distinct_baskets),
                Err(SearchError::OutOfMemory(_)) => {}
                Err(error) => return Err(error),
            }
            Ok(())
        })
    }

    /// Mines the loaded databases of `wave`, and adds the size of each file to `finished_searches`.
    fn search_wave(
        &self,
        parent: &PrefixRange,
        wave: &[WaveEntry],
        finished_searches: &StepCounter,
    ) -> SearchResult {
        let search_range = |_: &mut (), index: usize| {
            let WaveEntry { range, baskets } = &wave[index];
            let Some(DistinctBaskets { lists, weights, .. }) = baskets else { return Ok(()) };
            let subrange = &parent.with_next_ranks(&range.next_ranks);
            self.mine_in_memory(lists, weights.as_deref(), subrange)?;
            finished_searches.add_finished(range.file.size());
            Ok(())
        };
        WorkerPool::new(self.search, || ()).run_parallel(
            &mut (),
            wave.len(),
            &|_| {},
            &search_range,
        )
    }
}

fn sum_file_sizes<'a, 'f: 'a>(ranges: impl IntoIterator<Item = &'a RangeFile<'f>>) -> usize {
    ranges.into_iter().map(|range| range.file.size()).sum()
}
