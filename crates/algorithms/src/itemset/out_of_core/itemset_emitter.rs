//! Emits itemsets that were mined without the threshold and the constraint of a search.

use crate::Item;
use crate::itemset::{ItemOutputMap, ItemsetBatch, ItemsetInterval, ItemsetSummary};
use crate::search::{PatternEmitter, PatternSink, SearchContext, SearchResult};

/// Sends the itemsets that a search selects to its sink.
pub struct ItemsetEmitter<'a> {
    emitter: PatternEmitter<'a, ItemsetBatch>,
    output_map: ItemOutputMap<'a>,
    summary: ItemsetSummary,
    no_candidates: ItemsetSummary,
}

impl<'a> ItemsetEmitter<'a> {
    pub fn new(
        output_map: ItemOutputMap<'a>,
        search: &'a SearchContext<'a>,
        sink: PatternSink<'a, ItemsetBatch>,
    ) -> Self {
        Self {
            emitter: PatternEmitter::new(search, sink),
            output_map,
            summary: ItemsetSummary::default(),
            no_candidates: ItemsetSummary::default(),
        }
    }

    /// Emits the ascending `items` if they reach the threshold of the search and satisfy its
    /// constraint.
    pub fn emit_if_selected(&mut self, items: &[Item], count: u64) -> SearchResult {
        let Self { emitter, output_map, summary, no_candidates } = self;
        let search = emitter.search;
        emitter.record_work(16 * items.len())?;
        summary.set_items(search.constraint, items.iter().copied());
        let interval = ItemsetInterval {
            search,
            prefix: summary,
            item: None,
            candidates: no_candidates,
            count,
        };
        if count >= emitter.min_count && interval.base_itemset_passes() {
            emitter
                .patterns
                .push(items.iter().map(|&item| output_map.get_output_value(item)), count);
        }
        emitter.flush_if_full()
    }

    pub fn finish(self) -> SearchResult {
        self.emitter.finish()
    }
}
