//! Finds the highest confidence among a rule's sub-rules: the rules with the same consequent and a
//! proper subset of its antecedent.

use hashbrown::HashMap;

use super::itemset_key::{self, hash_item};
use super::support_lookup::{ItemsetSupport, SupportLookupCache};
use crate::Item;
use crate::search::{SearchContext, SearchResult, ensure_stack};

/// Memoizes, for each antecedent and consequent, the highest confidence over all subsets of the
/// antecedent, including itself. A rule then costs one lookup per item instead of one per subset.
#[derive(Default)]
pub struct SubruleConfidenceCache {
    best_confidences: HashMap<RuleId, f64>,
    /// Scratch buffer for the items of both sides.
    union_buffer: Vec<Item>,
}

/// Identifies a rule by the [`ItemsetSupport::id`] of each side.
#[derive(PartialEq, Eq, Hash)]
struct RuleId {
    antecedent_id: u64,
    consequent_id: u64,
}

/// The arguments that are constant during the recursion over one rule's antecedent.
struct SubruleQuery<'q, 'a> {
    consequent: &'q [Item],
    consequent_key: u64,
    consequent_support: ItemsetSupport,
    support_cache: &'q mut SupportLookupCache<'a>,
    search: &'q SearchContext<'q>,
}

impl SubruleConfidenceCache {
    /// Returns the highest confidence over the proper subsets of `antecedent`, including the empty
    /// set.
    pub fn find_best_subrule_confidence(
        &mut self,
        antecedent: &mut Vec<Item>,
        consequent: &[Item],
        support_cache: &mut SupportLookupCache,
        search: &SearchContext,
    ) -> SearchResult<f64> {
        let consequent_key = itemset_key::hash_itemset(consequent);
        let consequent_support = support_cache.get_support(consequent, consequent_key);
        let mut query =
            SubruleQuery { consequent, consequent_key, consequent_support, support_cache, search };
        self.search_proper_subsets(antecedent, itemset_key::hash_itemset(antecedent), &mut query)
    }

    /// Returns the highest confidence over the proper subsets of the antecedent `items`, whose hash
    /// is `key`. Restores `items` before it returns successfully.
    fn search_proper_subsets(
        &mut self,
        items: &mut Vec<Item>,
        key: u64,
        query: &mut SubruleQuery,
    ) -> SearchResult<f64> {
        let mut best_confidence =
            query.consequent_support.count as f64 / query.search.total_weight as f64;
        for index in 0..items.len() {
            if best_confidence >= 1.0 || items.len() == 1 {
                break;
            }
            let item = items.remove(index);
            let key = key.wrapping_sub(hash_item(item));
            best_confidence = best_confidence
                .max(ensure_stack(items.len() + 1, || self.search_subsets(items, key, query))?);
            items.insert(index, item);
        }
        Ok(best_confidence)
    }

    /// Like [`Self::search_proper_subsets`], but includes `items` itself and caches the result.
    fn search_subsets(
        &mut self,
        items: &mut Vec<Item>,
        key: u64,
        query: &mut SubruleQuery,
    ) -> SearchResult<f64> {
        let cache_key = RuleId {
            antecedent_id: query.support_cache.get_id(items, key),
            consequent_id: query.consequent_support.id,
        };
        if let Some(&best_confidence) = self.best_confidences.get(&cache_key) {
            return Ok(best_confidence);
        }

        query.search.check_cancelled()?;
        self.union_buffer.clear();
        self.union_buffer.extend(items.iter().chain(query.consequent));
        self.union_buffer.sort_unstable();
        let joint_support = query
            .support_cache
            .get_support(&self.union_buffer, key.wrapping_add(query.consequent_key));
        let confidence =
            joint_support.count as f64 / query.support_cache.get_support(items, key).count as f64;
        let best_confidence = if confidence >= 1.0 {
            confidence
        } else {
            confidence.max(self.search_proper_subsets(items, key, query)?)
        };

        if self.best_confidences.len() == self.best_confidences.capacity() {
            // The next insertion doubles the map, so check that the pool can reserve the new size.
            query
                .search
                .query_context
                .try_reserve(2 * self.memory_size() + query.support_cache.memory_size())?;
        }
        self.best_confidences.insert(cache_key, best_confidence);
        Ok(best_confidence)
    }

    pub fn memory_size(&self) -> usize {
        self.best_confidences.allocation_size()
    }
}
