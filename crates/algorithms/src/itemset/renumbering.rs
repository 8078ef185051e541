//! Dense codes for the items of a group that is small relative to the vocabulary, so that the work
//! for each group does not depend on the items of other groups.

use super::{Baskets, ItemConflicts, ItemOutputMap, ItemsetSource};
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{SearchContext, SearchResult};

/// A group's baskets with its distinct items numbered from zero, in ascending order.
#[derive(Debug)]
pub struct Renumbering {
    lists: FlatLists,
    /// The original code of each item.
    pub original_codes: Vec<Item>,
}

impl Renumbering {
    /// Renumbers the items of `baskets`. Returns `None` if `code_count` is at most 16 times the
    /// number of item occurrences plus 64, so that tables indexed by code are already small.
    pub fn new(baskets: Baskets) -> Option<Self> {
        if baskets.code_count <= 16 * baskets.values().len() + 64 {
            return None;
        }
        let mut original_codes = baskets.values().to_vec();
        original_codes.sort_unstable();
        original_codes.dedup();
        let find_index = |item: &Item| original_codes.partition_point(|code| code < item) as Item;
        let lists = baskets.iter().map(|(items, _)| items.iter().map(find_index)).collect();
        Some(Self { lists, original_codes })
    }

    /// The renumbered baskets, with the weights of `original` and without item conflicts.
    pub fn to_baskets<'a>(&'a self, original: Baskets<'a>) -> Baskets<'a> {
        Baskets::new(&self.lists, original.weights(), self.original_codes.len())
    }

    /// Reindexes a table from the original codes to the new ones.
    pub fn reindex_table<T: Clone>(&self, table: &[T]) -> Vec<T> {
        self.original_codes.iter().map(|&code| table[code as usize].clone()).collect()
    }
}

impl ItemsetSource<'_> {
    /// Calls `mine` with an equivalent source, output map and search context, which are renumbered
    /// if `Renumbering::new` applies. Renumbering does not change the output values.
    pub fn with_dense_codes(
        self,
        output_map: ItemOutputMap,
        search: &SearchContext,
        mine: impl FnOnce(
            ItemsetSource,
            ItemOutputMap,
            &SearchContext,
            Option<&Renumbering>,
        ) -> SearchResult,
    ) -> SearchResult {
        // Search partitions hash the original codes, which are the same in all tasks.
        let original = self.in_memory_baskets().filter(|_| search.partitions.is_none());
        let Some((original, renumbering)) = original.zip(original.and_then(Renumbering::new))
        else {
            return mine(self, output_map, search, None);
        };

        let item_conflicts = self.item_conflicts.map(|conflicts| ItemConflicts {
            intervals: renumbering.reindex_table(&conflicts.intervals),
        });
        let mut baskets = renumbering.to_baskets(original);
        baskets.item_conflicts = item_conflicts.as_ref();
        let output_values: Vec<u32> = renumbering
            .original_codes
            .iter()
            .map(|&code| output_map.get_output_value(code))
            .collect();
        let constraint = search.constraint.select_items(&renumbering.original_codes);
        let source = ItemsetSource::new(baskets, self.algorithm);

        mine(
            source,
            ItemOutputMap(Some(&output_values)),
            &search.with_constraint(&constraint),
            Some(&renumbering),
        )
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::constraint::PatternPart;
    use crate::itemset::testing::{ItemsetTestCase, collect_itemsets};
    use crate::itemset::{AUTO, ItemOutputMap, ItemsetSource, ItemsetTask};

    #[test]
    fn renumbering_shrinks_item_tables_and_preserves_itemsets() {
        const CODE_STEP: u32 = 200;
        for seed in 0..100 {
            let rng = &mut Rng::with_seed(seed);
            let mut case = ItemsetTestCase::generate_random(rng);
            if case.lists.len() > 10 {
                continue;
            }
            case.lists.values.iter_mut().for_each(|item| *item *= CODE_STEP);
            case.code_count *= CODE_STEP as usize;
            case.maybe_add_conflicts(rng);
            let constraint = case.generate_constraint(rng, &[PatternPart::Whole]);
            let kind = AUTO.kinds[rng.usize(..3)];
            let mut expected = case.compute_expected(kind);
            expected
                .retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));
            case.with_random_search(rng, &constraint, |search| {
                let source = ItemsetSource::new(case.as_baskets(), AUTO);
                let result = source.with_dense_codes(
                    ItemOutputMap::default(),
                    &search,
                    |source, output_map, search, _| {
                        let max_code_count = case.lists.values.len();
                        assert!(
                            source.code_count <= max_code_count,
                            "seed {seed}: expected at most {max_code_count} codes, got {}",
                            source.code_count
                        );
                        let item_values = search.constraint.all_item_values();
                        assert!(item_values.iter().all(|values| values.len() == source.code_count));
                        let task =
                            ItemsetTask::new(kind, source.in_memory_baskets().unwrap(), output_map);
                        assert_eq!(collect_itemsets(&AUTO, &task, search), expected, "seed {seed}");
                        Ok(())
                    },
                );
                result.unwrap();
            });
        }
    }
}
