//! Generates candidates one frequent itemset at a time, for the algorithms that count several
//! lengths together.

use super::candidate_trie::CandidateTrie;
use super::itemset_repository::ItemsetRepository;
use super::pair_counts::find_frequent_pairs;
use super::subset_filter::{SubsetFilter, extend_hash, hash_itemset};
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::primitives::FlatLists;
use crate::search::SearchResult;

/// Finds the itemsets whose subsets are all known to be frequent, and returns each only once.
pub struct NegativeBorder {
    frequent: SubsetFilter,
    /// For each item, the items with which it forms a frequent pair.
    partners: FlatLists<ItemRank>,
    /// All candidates so far.
    generated: ItemsetRepository,
    superset: Vec<ItemRank>,
}

impl NegativeBorder {
    /// Emits the frequent items and pairs of the baskets at `all_rows`, and adds the triples of
    /// their border to `candidates`.
    pub fn from_frequent_pairs(
        all_rows: &[u32],
        candidates: &mut CandidateTrie,
        database: &RankedDatabase,
        context: &mut ClassicContext,
    ) -> SearchResult<Self> {
        context.run_first_pass()?;
        let mut pairs = Vec::new();
        let min_count = context.min_count();
        find_frequent_pairs(all_rows, min_count, database, context, |context, pair, count| {
            // `pairs` may have twice the capacity that it uses, and `partners` has a copy.
            context.reserve_retained(3 * size_of_val(pair))?;
            pairs.push([pair[0], pair[1]]);
            context.emit_itemset(pair, count)
        })?;

        let directed_pairs = pairs
            .iter()
            .flat_map(|&[first, second]| [(first as usize, second), (second as usize, first)]);
        let mut border = Self {
            frequent: SubsetFilter::new(context),
            partners: FlatLists::from_pairs(database.item_count(), directed_pairs),
            generated: ItemsetRepository::new(context),
            superset: Vec::new(),
        };
        pairs.iter().try_for_each(|pair| border.add_frequent(pair, candidates, context))?;
        Ok(border)
    }

    /// Adds `items` to `candidates`, unless the itemset has been a candidate before.
    pub fn add_candidate(
        &mut self,
        items: &[ItemRank],
        candidates: &mut CandidateTrie,
        context: &mut ClassicContext,
    ) -> SearchResult {
        context.record_work(32 + 4 * items.len())?;
        if self.generated.insert(items)? { candidates.push(items, context) } else { Ok(()) }
    }

    /// Records that `items` is frequent, and adds to `candidates` the supersets whose other subsets
    /// are already recorded.
    pub fn add_frequent(
        &mut self,
        items: &[ItemRank],
        candidates: &mut CandidateTrie,
        context: &mut ClassicContext,
    ) -> SearchResult {
        let hash = hash_itemset(items);
        self.frequent.insert(hash)?;

        // An added item must form a frequent pair with each of `items`, so any of the lists has it.
        let partner_ranges = items.iter().map(|&item| self.partners.get_range(item as usize));
        let partner_range = partner_ranges.min_by_key(ExactSizeIterator::len).unwrap_or_default();
        context.record_work(8 * partner_range.len())?;
        let mut superset = std::mem::take(&mut self.superset);
        for partner_index in partner_range {
            let item = self.partners.values[partner_index];
            if self.frequent.contains_subsets(extend_hash(hash, item), items)
                && !items.contains(&item)
            {
                superset.clear();
                superset.extend(items.iter().chain([&item]));
                if context.may_pass_with_any_items(&superset) {
                    self.add_candidate(&superset, candidates, context)?;
                }
            }
        }
        self.superset = superset;
        Ok(())
    }
}
