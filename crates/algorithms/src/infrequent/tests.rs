use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;

use super::{mine_negative_patterns, mine_rare_itemsets};
use crate::Item;
use crate::constraint::{Constraint, PatternPart};
use crate::itemset::testing::{ItemsetMap, ItemsetTestCase, collect_itemsets, select_subset};
use crate::itemset::{AUTO, ItemOutputMap, ItemsetAlgorithm, ItemsetKind, ItemsetTask};
use crate::rule::RuleBatch;

/// Returns every itemset of `case` with a positive count.
fn collect_occurring_itemsets(case: &mut ItemsetTestCase) -> ItemsetMap {
    let min_count = std::mem::replace(&mut case.min_count, 1);
    let occurring = case.compute_frequent();
    case.min_count = min_count;
    occurring
}

#[test]
fn rare_itemsets_match_brute_force() {
    let algorithm = ItemsetAlgorithm {
        mine: |task, search, sink| mine_rare_itemsets(task.baskets, search, sink),
        ..AUTO
    };
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        case.maybe_add_conflicts(rng);
        let occurring = collect_occurring_itemsets(&mut case);
        let is_frequent = |items: &[Item]| items.is_empty() || occurring[items] >= case.min_count;
        for constraint in
            [Constraint::default(), case.generate_constraint(rng, &[PatternPart::Whole])]
        {
            let mut expected = occurring.clone();
            expected.retain(|items, count| {
                !is_frequent(items)
                    && (0..items.len())
                        .all(|position| is_frequent(&select_subset(items, !(1 << position))))
                    && case.satisfies_constraint(&constraint, *count, |_| items)
            });
            let task = ItemsetTask::new(
                ItemsetKind::Frequent,
                case.as_baskets(),
                ItemOutputMap::default(),
            );
            case.with_random_search(rng, &constraint, |search| {
                assert_eq!(collect_itemsets(&algorithm, &task, &search), expected, "seed {seed}");
            });
        }
    }
}

#[test]
fn negative_patterns_match_brute_force() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        case.maybe_add_conflicts(rng);
        let occurring = collect_occurring_itemsets(&mut case);
        let frequent = case.compute_frequent();
        if frequent.len() > 100 {
            continue;
        }
        let count_union = |left: &[Item], right: &[Item]| {
            let mut union = [left, right].concat();
            union.sort_unstable();
            if union.is_empty() {
                case.as_baskets().total_weight()
            } else {
                *occurring.get(&union).unwrap_or(&0)
            }
        };
        let compute_confidence =
            |left: &[Item], right| count_union(left, right) as f64 / count_union(left, &[]) as f64;
        let sides = [PatternPart::Antecedent, PatternPart::Consequent];
        for constraint in [Constraint::default(), case.generate_constraint(rng, &sides)] {
            let mut expected = BTreeMap::new();
            for (left, right) in frequent.keys().flat_map(|a| frequent.keys().map(move |b| (a, b)))
            {
                let get_side =
                    |part| if part == PatternPart::Antecedent { &left[..] } else { &right[..] };
                if left < right
                    && !left.iter().any(|item| right.contains(item))
                    && !left
                        .iter()
                        .any(|&a| right.iter().any(|&b| case.as_baskets().has_conflict(a, b)))
                    && case.satisfies_constraint(&constraint, count_union(left, right), get_side)
                {
                    let generalizations =
                        (0..(1 << left.len()) - 1).map(|subset| select_subset(left, subset));
                    let max_confidence = generalizations
                        .map(|items| compute_confidence(&items, right))
                        .fold(0.0, f64::max);
                    let counts = [count_union(left, right), frequent[left], frequent[right]];
                    let measures = (counts, compute_confidence(left, right) - max_confidence);
                    expected.insert((left.clone(), right.clone()), measures);
                }
            }
            let actual = Mutex::new(BTreeMap::new());
            let sink = |rules: RuleBatch| {
                for row in 0..rules.counts.len() {
                    let pair = (rules.antecedents[row].to_vec(), rules.consequents[row].to_vec());
                    let counts =
                        [&rules.counts, &rules.antecedent_counts, &rules.consequent_counts];
                    let measures = (counts.map(|counts| counts[row]), rules.improvements[row]);
                    assert_eq!(actual.lock().unwrap().insert(pair, measures), None);
                }
                Ok(())
            };
            case.with_random_search(rng, &constraint, |search| {
                mine_negative_patterns(case.as_baskets(), true, &search, &sink).unwrap();
            });
            assert_eq!(actual.into_inner().unwrap(), expected, "seed {seed}");
        }
    }
}
