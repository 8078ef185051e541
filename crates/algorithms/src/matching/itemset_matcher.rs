//! Matches known itemsets and rules against baskets.

use std::sync::OnceLock;

use super::{PatternMatcher, TidsetVisitor, push_transaction};
use crate::constraint::PatternPart;
use crate::itemset::{Baskets, IntersectionCache, TidsetIndex};
use crate::primitives::FlatLists;
use crate::rule::ImprovementCalculator;
use crate::search::{QueryContext, SearchContext, SearchResult};

/// Itemsets or rules, each as a sorted list of items. An item need not occur in any basket.
#[derive(Debug, Default)]
pub struct KnownItemsets {
    pub itemsets: FlatLists,
    /// The antecedent of each rule. Like `consequents`, it is empty if the patterns are itemsets.
    pub antecedents: FlatLists,
    pub consequents: FlatLists,
}

impl KnownItemsets {
    /// The allocated heap size in bytes.
    pub fn memory_size(&self) -> usize {
        self.itemsets.memory_size()
            + self.antecedents.memory_size()
            + self.consequents.memory_size()
    }
}

/// Finds [`KnownItemsets`] in the baskets of one group by intersecting tidsets.
pub struct ItemsetMatcher<'a> {
    patterns: &'a KnownItemsets,
    baskets: Baskets<'a>,
    index: TidsetIndex,
    /// Initialized by the first call of `compute_improvements`.
    improvement_calculator: OnceLock<SearchResult<ImprovementCalculator>>,
}

impl<'a> ItemsetMatcher<'a> {
    /// Builds the tidset index of `baskets`.
    pub fn new(
        patterns: &'a KnownItemsets,
        baskets: Baskets<'a>,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let index = TidsetIndex::new(baskets, 1, query_context)?;
        Ok(Self { patterns, baskets, index, improvement_calculator: OnceLock::new() })
    }
}

impl PatternMatcher for ItemsetMatcher<'_> {
    fn find_tidsets(
        &self,
        rows: &[u32],
        part: PatternPart,
        search: &SearchContext,
        visit: TidsetVisitor,
    ) -> SearchResult {
        let itemsets = match part {
            PatternPart::Antecedent => &self.patterns.antecedents,
            PatternPart::Consequent => &self.patterns.consequents,
            _ => &self.patterns.itemsets,
        };
        let mut cache = IntersectionCache::default();
        let mut full_tidset = Vec::new();
        for items in rows.iter().map(|&row| &itemsets[row as usize]) {
            search.check_cancelled()?;
            if !items.is_empty() {
                visit(self.index.intersect_tidsets(items, &mut cache))?;
                continue;
            }

            // Every basket contains the empty itemset.
            if full_tidset.is_empty() {
                for basket in 0..self.baskets.len() {
                    push_transaction(&mut full_tidset, basket);
                }
            }
            visit(&full_tidset)?;
        }
        Ok(())
    }

    fn weights(&self) -> Option<&[u64]> {
        self.baskets.weights()
    }

    fn compute_improvements(&self, rows: &[u32], search: &SearchContext) -> SearchResult<Vec<f64>> {
        let improvement_calculator = self
            .improvement_calculator
            .get_or_init(|| ImprovementCalculator::new(self.baskets, search.query_context));
        let KnownItemsets { antecedents, consequents, .. } = self.patterns;
        let rules =
            rows.iter().map(|&row| (&antecedents[row as usize], &consequents[row as usize]));
        improvement_calculator.as_ref().map_err(Clone::clone)?.compute_improvements(rules, search)
    }
}
