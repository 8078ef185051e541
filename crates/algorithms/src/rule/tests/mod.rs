//! Compares rule generation with a brute-force enumeration.

mod bounded_measures;
mod long_itemsets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use fastrand::Rng;

use super::{RuleBatch, RuleColumns, RuleTask, mine_rules};
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::testing::{ItemsetTestCase, select_subset};
use crate::itemset::{AUTO, Baskets, ItemOutputMap, ItemsetSource};
use crate::primitives::FlatLists;
use crate::search::{QueryContext, SearchContext, SearchPartitions};
use crate::statistics::{ContingencyTable, RuleMeasure};

/// The two sides of a rule.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RuleSides {
    antecedent: Vec<Item>,
    consequent: Vec<Item>,
}

/// The numeric output columns of a rule.
#[derive(Clone, Debug, PartialEq)]
struct RuleStatistics {
    joint_count: u64,
    antecedent_count: u64,
    consequent_count: u64,
    improvement: f64,
}

impl RuleStatistics {
    fn to_table(&self, total_weight: u64) -> ContingencyTable {
        let Self { joint_count, antecedent_count, consequent_count, .. } = *self;
        ContingencyTable { joint_count, antecedent_count, consequent_count, total_weight }
    }
}

impl RuleSides {
    fn get_part(&self, part: PatternPart) -> &[Item] {
        if part == PatternPart::Antecedent { &self.antecedent } else { &self.consequent }
    }
}

type RuleMap = BTreeMap<RuleSides, RuleStatistics>;

/// Returns every rule of every frequent itemset of `case`.
fn mine_by_brute_force(case: &ItemsetTestCase) -> RuleMap {
    let mut counts = case.compute_frequent();
    counts.insert(Vec::new(), case.as_baskets().total_weight());
    let mut rules = RuleMap::new();
    for (items, &count) in &counts {
        let get_subset_count = |subset: u32| counts[&select_subset(items, subset)];
        let full_mask = (1u32 << items.len()) - 1;
        for consequent_mask in 1..full_mask {
            let compute_confidence = |antecedent_mask| {
                get_subset_count(antecedent_mask | consequent_mask) as f64
                    / get_subset_count(antecedent_mask) as f64
            };
            let antecedent_mask = full_mask & !consequent_mask;
            let proper_subsets =
                (0..antecedent_mask).filter(|subset| subset & !antecedent_mask == 0);
            let improvement = compute_confidence(antecedent_mask)
                - proper_subsets.map(compute_confidence).fold(0.0, f64::max);
            let sides = RuleSides {
                antecedent: select_subset(items, antecedent_mask),
                consequent: select_subset(items, consequent_mask),
            };
            let statistics = RuleStatistics {
                joint_count: count,
                antecedent_count: get_subset_count(antecedent_mask),
                consequent_count: get_subset_count(consequent_mask),
                improvement,
            };
            rules.insert(sides, statistics);
        }
    }
    rules
}

/// Whether [`mine_by_brute_force`] is too slow for `case`. An itemset with n items costs 3^n.
fn is_too_large(case: &ItemsetTestCase, max_cost: usize) -> bool {
    let costs = case.compute_frequent().into_keys().map(|items| 3usize.pow(items.len() as u32));
    costs.sum::<usize>() > max_cost
}

/// Creates a task that fills all columns.
fn create_task(case: &ItemsetTestCase) -> RuleTask<'_> {
    create_task_for_baskets(case.as_baskets())
}

fn create_task_for_baskets(baskets: Baskets) -> RuleTask {
    RuleTask {
        source: ItemsetSource::new(baskets, AUTO),
        output_map: ItemOutputMap::default(),
        columns: RuleColumns {
            has_sides: true,
            has_consequent_counts: true,
            has_improvements: true,
        },
        is_one_per_itemset: false,
        utility: None,
    }
}

/// Adds `rules` to `rule_map`, and asserts that none is already in it.
fn insert_rules(rule_map: &Mutex<RuleMap>, rules: &RuleBatch) {
    for row in 0..rules.counts.len() {
        let sides = RuleSides {
            antecedent: rules.antecedents[row].to_vec(),
            consequent: rules.consequents[row].to_vec(),
        };
        let statistics = RuleStatistics {
            joint_count: rules.counts[row],
            antecedent_count: rules.antecedent_counts[row],
            consequent_count: rules.consequent_counts[row],
            improvement: rules.improvements[row],
        };
        assert_eq!(rule_map.lock().unwrap().insert(sides, statistics), None);
    }
}

/// Runs [`mine_rules`] with random search settings.
fn mine_rule_map(case: &ItemsetTestCase, rng: &mut Rng, constraint: &Constraint) -> RuleMap {
    let task = create_task(case);
    let actual = Mutex::new(RuleMap::new());
    let sink = |rules: RuleBatch| {
        insert_rules(&actual, &rules);
        Ok(())
    };
    let partition_count = [1, 1, 1, 1, 1, 2, 3, 4][rng.usize(..8)];
    for partitions in SearchPartitions::iter_singletons(partition_count) {
        case.with_random_search(rng, constraint, |search| {
            let mut search = search.with_constraint(constraint);
            search.partitions =
                Some(&partitions).filter(|partitions| partitions.is_assigned.len() > 1);
            mine_rules(&task, &search, &sink).unwrap();
        });
    }
    actual.into_inner().unwrap()
}

#[test]
fn rules_match_brute_force() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let case = ItemsetTestCase::generate_random(rng);
        if is_too_large(&case, 30_000) {
            continue;
        }

        let all_rules = mine_by_brute_force(&case);
        let single_item_consequent = ConstraintExpr::InRange(
            PatternMetric::Length(PatternPart::Consequent),
            Interval::from_point(1.0),
        );
        let sides = [PatternPart::Antecedent, PatternPart::Consequent];
        for round in 0..4 {
            let mut constraint = if round < 2 {
                Constraint::default()
            } else {
                case.generate_constraint(rng, &sides)
            };
            if round % 2 == 1 {
                constraint.add_conjunct(single_item_consequent.clone());
            }
            let measure =
                [RuleMeasure::Confidence, RuleMeasure::Lift, RuleMeasure::Cosine][rng.usize(0..3)];
            let interval = Interval::at_least(f64::from(rng.u8(0..5)) / 4.0);

            let mut expected = all_rules.clone();
            expected.retain(|rule, statistics| {
                let table = statistics.to_table(case.as_baskets().total_weight());
                interval.contains(measure.compute_value(table))
                    && case.satisfies_constraint(&constraint, table.joint_count, |part| {
                        rule.get_part(part)
                    })
            });

            constraint
                .add_conjunct(ConstraintExpr::InRange(PatternMetric::Measure(measure), interval));
            let actual = mine_rule_map(&case, rng, &constraint);
            assert_eq!(actual, expected, "seed {seed}, constraint {:?}", constraint.expr);
        }
    }
}

/// Returns the rules of `case` that `partition_count` tasks find together.
fn mine_partitions(case: &ItemsetTestCase, partition_count: usize) -> RuleMap {
    let rules = Mutex::new(RuleMap::new());
    let sink = |batch| {
        insert_rules(&rules, &batch);
        Ok(())
    };
    let query_context = QueryContext::default();
    let total_weight = case.as_baskets().total_weight();
    for partitions in SearchPartitions::iter_singletons(partition_count) {
        let mut search = SearchContext::new(&query_context, total_weight, case.min_count);
        search.partitions = Some(&partitions).filter(|_| partition_count > 1);
        mine_rules(&create_task(case), &search, &sink).unwrap();
    }
    rules.into_inner().unwrap()
}

#[test]
fn partitions_of_sparse_baskets_give_every_rule_once() {
    // With this many equally frequent items, the rarest item alone determines the partition. The
    // longer baskets have a dominant itemset.
    for basket_length in [4, 6] {
        let rng = &mut Rng::with_seed(1);
        let mut draw_basket = |length| BTreeSet::from_iter((0..length).map(|_| rng.u32(..150)));
        let mut lists: FlatLists = (0..200).map(|_| draw_basket(4)).collect();
        lists.push(0..basket_length);
        let weights = Some(Vec::from_iter((0..lists.len() as u64).map(|row| 2 - row % 2)));
        let case =
            ItemsetTestCase { lists, weights, code_count: 150, min_count: 2, item_conflicts: None };
        assert_eq!(mine_partitions(&case, 7), mine_partitions(&case, 1));
    }
}

#[test]
fn progress_rises_until_the_last_rule() {
    // Every subset of the 15 items is frequent, which gives four batches of itemsets.
    let lists: FlatLists =
        (0..15).map(|omitted| (0..15).filter(move |&item| item != omitted)).collect();
    let mut task = create_task_for_baskets(Baskets::new(&lists, None, 15));
    task.columns =
        RuleColumns { has_sides: false, has_consequent_counts: false, has_improvements: false };
    let constraint = Constraint::unconstrained().with_expr(ConstraintExpr::InRange(
        PatternMetric::Length(PatternPart::Consequent),
        Interval::from_point(1.0),
    ));
    let query_context = QueryContext::default();
    let mut search = SearchContext::new(&query_context, 15, 1);
    search.constraint = &constraint;

    let fractions = Mutex::new(Vec::new());
    let record_fraction = |_| {
        fractions.lock().unwrap().push(query_context.progress.compute_fraction());
        Ok(())
    };
    mine_rules(&task, &search, &record_fraction).unwrap();
    let fractions = fractions.into_inner().unwrap();
    assert!(fractions.is_sorted() && fractions[0] < 0.5, "{fractions:?}");
    assert!((0.4..0.8).contains(&fractions[fractions.len() / 2]), "{fractions:?}");
    // Only the last batch, which is not full, is sent after all itemsets are processed.
    assert!(fractions[fractions.len() - 2] < 1.0, "{fractions:?}");
    assert_eq!(query_context.progress.compute_fraction(), 1.0);
}
