//! Tests itemsets that are too long for a table of all their subsets.

use std::sync::{Arc, Mutex};

use super::super::compact_itemsets::StoredItemsets;
use super::super::generator::{RuleGenerator, RuleScope};
use super::super::measure_bounds::Association;
use super::super::support_lookup::SupportLookup;
use super::super::support_table::SupportTable;
use super::{RuleBatch, RuleSides, create_task_for_baskets};
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::{Baskets, ItemsetBatch};
use crate::primitives::{FlatLists, simd};
use crate::search::{QueryContext, SearchContext, UnboundedMemoryPool};

const TOTAL_WEIGHT: u64 = 10_000;

/// Returns the splits of `0..length` with one or two items in the consequent, and a distinct
/// antecedent count for each.
fn list_splits(length: Item) -> Vec<(RuleSides, u64)> {
    let pairs = (0..length).flat_map(|first| (first..length).map(move |last| [first, last]));
    let split_items = |pair: [Item; 2]| {
        let (consequent, antecedent) = (0..length).partition(|item| pair.contains(item));
        RuleSides { antecedent, consequent }
    };
    pairs.map(split_items).zip(2..).collect()
}

/// Generates the rules of the itemset `0..length` from a table of the antecedents of `splits`.
fn generate_rules(
    length: Item,
    splits: &[(RuleSides, u64)],
    search: &SearchContext,
) -> Vec<(RuleSides, u64)> {
    let mut antecedents = ItemsetBatch::default();
    splits.iter().for_each(|(sides, count)| antecedents.push(sides.antecedent.clone(), *count));
    let antecedents =
        StoredItemsets::try_collect(search.query_context, usize::MAX, |sink| sink(antecedents));
    let table = SupportTable::new(&[&antecedents.unwrap()], length as usize, search).unwrap();

    let lists = FlatLists::default();
    let mut task = create_task_for_baskets(Baskets::new(&lists, None, length as usize));
    task.columns.has_consequent_counts = false;
    task.columns.has_improvements = false;
    let rules = Mutex::new(Vec::new());
    let sink = &|batch: RuleBatch| {
        assert!(batch.counts.len() <= search.batch_limits.max_patterns);
        for (row, &count) in batch.antecedent_counts.iter().enumerate() {
            let antecedent = batch.antecedents[row].to_vec();
            let consequent = batch.consequents[row].to_vec();
            rules.lock().unwrap().push((RuleSides { antecedent, consequent }, count));
        }
        Ok(())
    };
    let association = Association::Any;
    let scope = RuleScope {
        task: &task,
        search,
        sink,
        fixed_consequent: None,
        association,
        partitions: None,
    };
    let lookup = SupportLookup::Table(table);
    let mut generator = RuleGenerator::new(&scope, &lookup);
    let mut itemsets = ItemsetBatch::default();
    itemsets.push(0..length, 1);
    generator.generate_rules(itemsets, 1..TOTAL_WEIGHT).unwrap();
    generator.finish().unwrap();
    rules.into_inner().unwrap()
}

#[test]
fn sides_are_exact_at_every_vector_boundary_and_simd_level() {
    let constraint = Constraint::unconstrained().with_expr(ConstraintExpr::InRange(
        PatternMetric::Length(PatternPart::Consequent),
        Interval::at_most(2.0),
    ));
    for (name, simd_level) in simd::detect_simd_levels() {
        let query_context = QueryContext::new(Arc::new(UnboundedMemoryPool), 1, simd_level);
        let mut search = SearchContext::new(&query_context, TOTAL_WEIGHT, 1);
        search.constraint = &constraint;
        search.batch_limits.max_patterns = 50;
        for length in [8, 9, 16, 17, 18, 25, 32, 33] {
            let expected = list_splits(length);
            let mut actual = generate_rules(length, &expected, &search);
            actual.sort_unstable_by_key(|(_, count)| *count);
            assert_eq!(actual, expected, "length {length}, SIMD level {name}");
        }
    }
}
