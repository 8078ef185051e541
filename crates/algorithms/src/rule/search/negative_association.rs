//! Finds the rules with a fixed consequent whose chi-square statistic is high because their sides
//! rarely occur together. Their joint count can be as low as 1, but their antecedent is frequent,
//! so the itemset search mines antecedents.

use std::ops::Range;

use super::super::compact_itemsets::StoredItemsets;
use super::super::generator::RuleScope;
use super::super::measure_bounds::Association;
use super::super::relax;
use super::super::support_lookup::SupportLookup;
use super::super::support_table::SupportTable;
use super::RuleSearch;
use super::streaming::GeneratorPool;
use crate::Item;
use crate::itemset::{
    BasketFile, BasketStorage, IntersectionCache, ItemsetBatch, ItemsetKind, TidsetIndex,
};
use crate::search::{PatternBatch, SearchResult};
use crate::utility::UtilityIndex;

impl<'a> RuleSearch<'a> {
    /// Returns the minimum antecedent count of the rules that
    /// [`Self::search_negative_associations`] must emit. It exceeds the total weight if there are
    /// none.
    pub(super) fn compute_min_antecedent_count(&self) -> u64 {
        if self.scope.association == Association::Any {
            return u64::MAX;
        }
        let bounds = self.create_negative_scope().create_bounds();
        bounds.compute_min_antecedent_count(self.scope.search.current_min_count())
    }

    /// Emits the rules of `Association::Negative` whose antecedent count is in `counts`.
    pub(super) fn search_negative_associations(&self, counts: Range<u64>) -> SearchResult {
        let scope = &self.create_negative_scope();
        let source = scope.task.source;
        let consequent = scope.fixed_consequent.as_ref();
        let Some(consequent) = consequent.filter(|_| counts.start <= scope.search.total_weight)
        else {
            return Ok(());
        };
        let constraint =
            relax::relax_to_antecedents(scope.search.constraint, &consequent.items, source);

        let BasketStorage::Disk(basket_file) = source.storage else {
            let min_count = scope.search.current_min_count();
            let create_index =
                |input| UtilityIndex::new(input, min_count, scope.search.query_context);
            let utility_index = self.get_bounded_utilities().map(create_index).transpose()?;
            let compute_min_count = || self.compute_min_antecedent_count();
            let generators = GeneratorPool::new(scope, self.get_index()?, &compute_min_count);
            let mut search = self.create_itemset_search(&constraint, counts.start);
            generators.attach_search(&mut search);
            return self.mine_itemsets(ItemsetKind::Frequent, &search, &|batch| {
                generators.run_generator(|generator| {
                    generator.generate_antecedent_rules(
                        &batch,
                        counts.clone(),
                        utility_index.as_ref(),
                    )
                })
            });
        };

        let constraint = relax::relax_to_subsets(&constraint);
        let search = self.create_itemset_search(&constraint, counts.start);
        let antecedents = self.collect_itemsets(usize::MAX, |sink| {
            self.mine_itemsets(ItemsetKind::Frequent, &search, sink)
        })?;
        let table = self.build_antecedent_table(&antecedents, &consequent.items, basket_file)?;
        let table = &SupportLookup::Table(table);
        self.for_each_stored_batch(scope, table, &antecedents, |generator, batch| {
            generator.generate_antecedent_rules(&batch, counts.clone(), None)
        })
    }

    fn create_negative_scope(&self) -> RuleScope<'a> {
        RuleScope { association: Association::Negative, ..self.scope.clone() }
    }

    /// Builds the support table of `consequent`, and of `antecedents` with and without it.
    fn build_antecedent_table(
        &self,
        antecedents: &StoredItemsets,
        consequent: &[Item],
        basket_file: &dyn BasketFile,
    ) -> SearchResult<SupportTable> {
        let search = self.scope.search;
        let mut reservation = search.query_context.new_reservation();
        let mut unions = vec![ItemsetBatch::default()];
        unions[0].push(consequent.iter().copied(), 0);
        for antecedents in &antecedents.batches {
            let mut batch = ItemsetBatch::default();
            for items in antecedents.decode_batch().items.iter() {
                batch.push(items.iter().chain(consequent).copied(), 0);
            }
            reservation.try_grow(batch.memory_size())?;
            unions.push(batch);
        }

        basket_file.read_batches(&mut |mut baskets| {
            baskets.code_count = self.scope.task.source.code_count;
            let index = TidsetIndex::new(baskets, 1, search.query_context)?;
            search.query_context.for_each_parallel(&mut unions, |_, batch| {
                let cache = &mut IntersectionCache::default();
                for (items, count) in batch.items.iter().zip(&mut batch.counts) {
                    *count += index.count_itemset(items, cache);
                }
                Ok(())
            })
        })?;

        let itemsets = self.collect_itemsets(usize::MAX, |sink| {
            let antecedents = antecedents.batches.iter().map(|batch| batch.decode_batch());
            antecedents.chain(unions).try_for_each(sink)
        })?;
        SupportTable::new(&[&itemsets], self.scope.task.source.code_count, search)
    }
}
