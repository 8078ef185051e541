//! Compares the searches that a measure bounds with a brute-force enumeration.

use std::sync::Mutex;

use fastrand::Rng;

use super::super::consequents::restrict_consequent;
use super::super::{RuleBatch, RuleTask, mine_rules};
use super::{
    RuleMap, RuleSides, RuleStatistics, create_task, insert_rules, is_too_large,
    mine_by_brute_force,
};
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::testing::ItemsetTestCase;
use crate::primitives::FlatLists;
use crate::search::{
    Objective, ObjectiveBound, ObjectiveThreshold, ObjectiveValue, SearchPartitions, SortKey,
    TopKHeap, TopKSpec, ValueOrder,
};
use crate::statistics::RuleMeasure::{ChiSquare, Leverage, LogPValue, PValue};
use crate::utility::{UtilityBaskets, UtilityScale, UtilityValues};

const MEASURES: [Objective; 4] = [
    Objective::Rule(Leverage),
    Objective::Rule(ChiSquare),
    Objective::Rule(PValue),
    Objective::Rule(LogPValue),
];

/// The clauses of a query on rules.
#[derive(Debug, Default)]
struct RuleQuery {
    /// The conditions other than `bounds` and `min_improvement`.
    constraint: Constraint,
    bounds: Vec<ObjectiveBound>,
    min_improvement: Option<f64>,
    is_one_per_itemset: bool,
    top_k: Option<TopKSpec>,
}

fn evaluate_objective(
    objective: Objective,
    rule: &RuleStatistics,
    total_weight: u64,
) -> ObjectiveValue {
    match objective {
        Objective::Rule(measure) => {
            ObjectiveValue::from_float(measure.compute_value(rule.to_table(total_weight)))
        }
        _ => ObjectiveValue::Integer(rule.joint_count as i64),
    }
}

fn compute_sort_key(spec: &TopKSpec, rule: &RuleStatistics, total_weight: u64) -> SortKey {
    spec.compute_sort_key(evaluate_objective(spec.objective, rule, total_weight), |_| 0, |_| [])
}

impl RuleQuery {
    /// Generates a query whose thresholds and consequents are those of some of `rules`.
    fn generate(case: &ItemsetTestCase, rules: &RuleMap, rng: &mut Rng) -> Self {
        let total_weight = case.as_baskets().total_weight();
        let mut query = Self { is_one_per_itemset: rng.u8(..5) == 0, ..Self::default() };
        if rng.u8(..4) == 0 {
            let sides = [PatternPart::Antecedent, PatternPart::Consequent];
            query.constraint = case.generate_constraint(rng, &sides);
        }
        let restrict = |constraint: &Constraint, rng: &mut Rng| {
            let rule = rng.choice(rules.keys()).unwrap();
            restrict_consequent(constraint, &rule.consequent, case.code_count)
        };
        match rng.u8(..6) {
            0 | 1 => query.constraint = restrict(&query.constraint, rng),
            2 => {
                let first = restrict(&query.constraint, rng);
                let second = restrict(&first.with_expr(query.constraint.expr.clone()), rng);
                query.constraint = second
                    .with_expr(ConstraintExpr::from_disjuncts([first.expr, second.expr.clone()]));
            }
            3 => query.constraint.add_conjunct(ConstraintExpr::InRange(
                PatternMetric::Length(PatternPart::Consequent),
                Interval::at_most(f64::from(rng.u8(1..3))),
            )),
            _ => {}
        }

        query.min_improvement =
            [0.0, 0f64.next_up(), 0f64.next_up(), 0.1].get(rng.usize(..10)).copied();
        for _ in 0..[0, 0, 1, 1, 2][rng.usize(..5)] {
            let objective = MEASURES[rng.usize(..4)];
            let rule = rng.choice(rules.values()).unwrap();
            let number = evaluate_objective(objective, rule, total_weight).to_f64();
            query.bounds.extend(number.map(|number| ObjectiveBound { objective, number }));
        }
        if rng.u8(..3) > 0 {
            let objective = MEASURES.get(rng.usize(..5)).copied().unwrap_or(Objective::Count);
            let spec = TopKSpec::new(1 << rng.usize(..7), objective);
            query.top_k =
                Some(TopKSpec { nulls_first: rng.bool(), is_complete: rng.bool(), ..spec });
        }
        query
    }

    /// Whether `rule` satisfies the conditions that a query checks again on the results.
    fn passes_residual_filter(&self, rule: &RuleStatistics, total_weight: u64) -> bool {
        self.min_improvement.is_none_or(|min_improvement| rule.improvement >= min_improvement)
            && self.bounds.iter().all(|&ObjectiveBound { objective, .. }| {
                ObjectiveThreshold::new(ValueOrder::from_direction(objective.direction()))
                    .with_bounds(objective, &self.bounds)
                    .accepts(evaluate_objective(objective, rule, total_weight))
            })
    }

    /// Returns the rules that satisfy all conditions, among `all_rules`.
    fn filter_rules(&self, case: &ItemsetTestCase, all_rules: &RuleMap) -> RuleMap {
        let is_most_confident = |sides: &RuleSides, rule: &RuleStatistics| {
            let [consequent] = sides.consequent[..] else { return false };
            sides.antecedent.iter().all(|&item| {
                let swap_item = |&other: &Item| if other == item { consequent } else { other };
                let mut antecedent: Vec<Item> = sides.antecedent.iter().map(swap_item).collect();
                antecedent.sort_unstable();
                let other = &all_rules[&RuleSides { antecedent, consequent: vec![item] }];
                (rule.antecedent_count, consequent) < (other.antecedent_count, item)
            })
        };
        let total_weight = case.as_baskets().total_weight();
        let mut rules = all_rules.clone();
        rules.retain(|sides, rule| {
            (!self.is_one_per_itemset || is_most_confident(sides, rule))
                && case.satisfies_constraint(&self.constraint, rule.joint_count, |part| {
                    sides.get_part(part)
                })
                && self.passes_residual_filter(rule, total_weight)
        });
        rules
    }

    /// Runs the query as the execution layer does, with a heap for each search partition.
    fn run(&self, case: &ItemsetTestCase, rng: &mut Rng, partition_count: usize) -> RuleMap {
        let total_weight = case.as_baskets().total_weight();
        let task = RuleTask { is_one_per_itemset: self.is_one_per_itemset, ..create_task(case) };
        let mut constraint = self.constraint.clone();
        if let Some(min_improvement) = self.min_improvement {
            let interval = Interval::at_least(min_improvement);
            constraint.add_conjunct(ConstraintExpr::InRange(PatternMetric::Improvement, interval));
        }

        let actual = Mutex::new(RuleMap::new());
        for partitions in SearchPartitions::iter_singletons(partition_count) {
            let heap = self.top_k.clone().map(TopKHeap::new);
            let sink = |rules: RuleBatch| {
                insert_rules(&actual, &rules);
                let batch = Mutex::new(RuleMap::new());
                insert_rules(&batch, &rules);
                for rule in batch.into_inner().unwrap().values() {
                    if let Some(heap) = &heap
                        && self.passes_residual_filter(rule, total_weight)
                    {
                        heap.try_insert(compute_sort_key(&heap.spec, rule, total_weight));
                    }
                }
                Ok(())
            };
            case.with_random_search(rng, &constraint, |search| {
                let mut search = search.with_constraint(&constraint);
                search.partitions = Some(&partitions).filter(|_| partition_count > 1);
                search.objective_bounds = &self.bounds;
                search.top_k = heap.as_ref();
                mine_rules(&task, &search, &sink).unwrap();
            });
        }
        let mut actual = actual.into_inner().unwrap();
        actual.retain(|_, rule| self.passes_residual_filter(rule, total_weight));
        actual
    }

    /// Returns the sort keys of the best k `rules`, with all ties if the order is not complete.
    fn select_best_keys(&self, rules: &RuleMap, total_weight: u64) -> Option<Vec<SortKey>> {
        let spec = self.top_k.as_ref()?;
        let mut keys: Vec<_> =
            rules.values().map(|rule| compute_sort_key(spec, rule, total_weight)).collect();
        keys.sort_unstable();
        let tie_end =
            keys.get(spec.k - 1).map(|kth_key| keys.partition_point(|key| key <= kth_key));
        keys.truncate(tie_end.filter(|_| !spec.is_complete).unwrap_or(spec.k));
        Some(keys)
    }
}

#[test]
fn bounded_searches_match_brute_force() {
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        if case.lists.len() > 300 {
            continue;
        }
        // Fisher's test takes time proportional to the square root of the total weight.
        case.weights.iter_mut().flatten().for_each(|weight| *weight %= 7);
        case.min_count = rng.u64(1..4);
        case.maybe_add_conflicts(rng);
        if is_too_large(&case, 6000) {
            continue;
        }
        let total_weight = case.as_baskets().total_weight();
        let all_rules = mine_by_brute_force(&case);
        for _ in (0..8).filter(|_| !all_rules.is_empty()) {
            let query = RuleQuery::generate(&case, &all_rules, rng);
            let expected = query.filter_rules(&case, &all_rules);
            let partition_count = 1 + rng.usize(..4) / 3;
            let actual = query.run(&case, rng, partition_count);

            for (sides, rule) in &actual {
                assert_eq!(Some(rule), expected.get(sides), "seed {seed}, {sides:?}, {query:?}");
            }
            match query.select_best_keys(&expected, total_weight) {
                None => assert_eq!(actual, expected, "seed {seed}, {query:?}"),
                keys => assert_eq!(
                    query.select_best_keys(&actual, total_weight),
                    keys,
                    "seed {seed}, {query:?}"
                ),
            }
        }
    }
}

/// Returns 10 baskets. The items from 2 to 61 are in the first 8, item 0 in 4 of these, and item 1
/// in 3 of those and in one other.
fn create_case_with_equivalent_items() -> ItemsetTestCase {
    let has_item = |row: u32, item: Item| match item {
        0 => row < 4,
        1 => (1..5).contains(&row),
        _ => row < 8,
    };
    let lists: FlatLists =
        (0..10).map(|row| (0..62).filter(move |&item| has_item(row, item))).collect();
    ItemsetTestCase { lists, weights: None, code_count: 62, min_count: 1, item_conflicts: None }
}

#[test]
fn top_k_ends_despite_exponentially_many_ties() {
    let case = create_case_with_equivalent_items();
    let rng = &mut Rng::with_seed(0);
    for objective in [Objective::Rule(Leverage), Objective::Rule(LogPValue), Objective::Count] {
        let query = RuleQuery { top_k: Some(TopKSpec::new(5, objective)), ..RuleQuery::default() };
        // The best rules are those among the equivalent items.
        let best_rule = RuleStatistics {
            joint_count: 8,
            antecedent_count: 8,
            consequent_count: 8,
            improvement: 0.0,
        };
        let best_key = compute_sort_key(query.top_k.as_ref().unwrap(), &best_rule, 10);
        let actual = query.select_best_keys(&query.run(&case, rng, 1), 10);
        assert_eq!(actual, Some(vec![best_key; 5]), "{objective:?}");
    }
}

#[test]
fn positive_improvement_prunes_antecedents_with_redundant_items() {
    let case = create_case_with_equivalent_items();
    let constraint = restrict_consequent(&Constraint::default(), &[0], case.code_count);
    let query =
        RuleQuery { constraint, min_improvement: Some(0f64.next_up()), ..RuleQuery::default() };
    let actual = query.run(&case, &mut Rng::with_seed(0), 1);
    let antecedents: Vec<_> = actual.into_keys().map(|sides| sides.antecedent).collect();
    assert_eq!(antecedents, Vec::from_iter((1..62).map(|item| vec![item])));
}

#[test]
fn top_k_ends_if_no_rule_of_a_long_basket_is_productive() {
    let lists = FlatLists::from_iter([Vec::from_iter(0..60)]);
    let case = ItemsetTestCase { lists, ..create_case_with_equivalent_items() };
    for objective in [Objective::Rule(Leverage), Objective::Count] {
        let query = RuleQuery {
            min_improvement: Some(0f64.next_up()),
            top_k: Some(TopKSpec::new(5, objective)),
            ..RuleQuery::default()
        };
        assert_eq!(query.run(&case, &mut Rng::with_seed(0), 1), RuleMap::new(), "{objective:?}");
    }
}

#[test]
fn negative_associations_have_utilities() {
    // Items 0 and 1 are each in 5 of 9 baskets, and together only in the first.
    let get_items = |row| [(row < 5).then_some(0), (row == 0 || row >= 5).then_some(1)];
    let lists: FlatLists = (0..9).map(|row| get_items(row).into_iter().flatten()).collect();
    let case =
        ItemsetTestCase { lists, weights: None, code_count: 2, min_count: 1, item_conflicts: None };
    let values = UtilityValues::Int64(&[7; 10]);
    let utility =
        UtilityBaskets { baskets: case.as_baskets(), values, scale: UtilityScale::Integer };
    let task = RuleTask { utility: Some(utility), ..create_task(&case) };
    let constraint = restrict_consequent(&Constraint::default(), &[1], case.code_count);

    for (min_utility, expected) in [(14.0, vec![14]), (15.0, vec![])] {
        let bounds = [
            ObjectiveBound { objective: Objective::Rule(ChiSquare), number: 5.0 },
            ObjectiveBound { objective: Objective::Utility, number: min_utility },
        ];
        let actual = Mutex::new(Vec::new());
        let sink = |rules: RuleBatch| {
            assert_eq!(rules.utilities.len(), rules.counts.len());
            actual.lock().unwrap().extend(rules.utilities);
            Ok(())
        };
        case.with_random_search(&mut Rng::with_seed(0), &constraint, |search| {
            let mut search = search.with_constraint(&constraint);
            search.objective_bounds = &bounds;
            mine_rules(&task, &search, &sink).unwrap();
        });
        assert_eq!(actual.into_inner().unwrap(), expected);
    }
}
