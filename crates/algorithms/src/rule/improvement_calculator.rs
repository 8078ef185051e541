//! Computes the improvement of known rules, which were not generated from frequent itemsets.

use super::subrule_cache::SubruleConfidenceCache;
use super::support_lookup::{SupportLookup, SupportLookupCache};
use crate::Item;
use crate::itemset::{Baskets, TidsetIndex};
use crate::search::{QueryContext, SearchContext, SearchResult};

/// Computes the improvement of arbitrary rules from a tidset index of the baskets.
pub struct ImprovementCalculator {
    lookup: SupportLookup,
}

impl ImprovementCalculator {
    /// Indexes all items of `baskets`.
    ///
    /// # Errors
    ///
    /// Returns an error if the query is cancelled or the memory pool rejects the index.
    pub fn new(baskets: Baskets, query_context: &QueryContext) -> SearchResult<Self> {
        let index = TidsetIndex::new(baskets, 1, query_context)?;
        Ok(Self { lookup: SupportLookup::Index(index) })
    }

    /// Returns the confidence of each rule minus the highest confidence of its sub-rules, or NaN if
    /// no basket contains the antecedent. Each rule is `(antecedent, consequent)`; the sides must
    /// be disjoint and the consequent non-empty.
    pub fn compute_improvements<'a>(
        &self,
        rules: impl Iterator<Item = (&'a [Item], &'a [Item])>,
        search: &SearchContext,
    ) -> SearchResult<Vec<f64>> {
        let mut support_cache = SupportLookupCache::new(&self.lookup, search.total_weight);
        let mut confidence_cache = SubruleConfidenceCache::default();
        let mut reservation = search.query_context.new_reservation();
        let compute_improvement = |(antecedent, consequent): (&[Item], &[Item])| {
            search.check_cancelled()?;
            reservation
                .try_grow_to(support_cache.memory_size() + confidence_cache.memory_size())?;

            let mut all_items = [antecedent, consequent].concat();
            all_items.sort_unstable();
            let mut get_count = |items: &[Item]| support_cache.count_subset(items, |_| true) as f64;
            let confidence = get_count(&all_items) / get_count(antecedent);
            if confidence.is_nan() {
                return Ok(confidence);
            }

            let best_confidence = confidence_cache.find_best_subrule_confidence(
                &mut antecedent.to_vec(),
                consequent,
                &mut support_cache,
                search,
            )?;
            Ok(confidence - best_confidence)
        };
        rules.map(compute_improvement).collect()
    }
}
