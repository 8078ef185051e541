use fastrand::Rng;

use super::*;
use crate::Item;
use crate::itemset::testing::ItemsetTestCase;
use crate::primitives::FlatLists;
use crate::search::QueryContext;

/// Generates `itemset_count` subsets of random baskets, with at most 3 items each. One in 9 has an
/// additional item that is in no basket.
fn generate_itemsets(case: &ItemsetTestCase, itemset_count: usize, rng: &mut Rng) -> FlatLists {
    let generate_itemset = |_| {
        let mut items = rng.choice(case.lists.iter()).unwrap_or_default().to_vec();
        items.retain(|_| rng.bool());
        items.truncate(3);
        items.extend((rng.u8(0..9) == 0).then_some(case.code_count as Item));
        items.sort_unstable();
        items
    };
    (0..itemset_count).map(generate_itemset).collect()
}

fn contains_all(basket: &[Item], items: &[Item]) -> bool {
    items.iter().all(|item| basket.contains(item))
}

#[test]
fn recommendations_match_brute_force() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let query_context = &QueryContext::default();
        let case = ItemsetTestCase::generate_random(rng);
        let antecedents = generate_itemsets(&case, 1 + rng.usize(0..300), rng);
        let generate_recommendation = |_| Recommendation {
            rule: rng.u32(0..antecedents.len() as u32),
            item: rng.u32(0..=case.code_count as u32),
        };
        let recommendations: Vec<_> = (0..antecedents.len()).map(generate_recommendation).collect();
        let ranks = (0..recommendations.len())
            .map(|rank| (recommendations[rank].rule as usize % 2, rank as u32));
        let rule_sets = FlatLists::from_pairs(3, ranks);
        let item_counts: Vec<_> = (0..=case.code_count).map(|_| rng.u64(0..9)).collect();
        let trie = AntecedentTrie::new(
            &antecedents,
            &recommendations,
            &rule_sets,
            &item_counts,
            query_context,
        )
        .unwrap();
        let k = [1, 2, 3, 5, 9, usize::MAX][rng.usize(0..6)];
        let mut recommender = RuleRecommender::new(&trie, k, query_context).unwrap();
        for (basket, rule_set) in case.lists.iter().take(60).zip((0..3).cycle()) {
            let mut expected = rule_sets[rule_set].to_vec();
            let mut seen = basket.to_vec();
            expected.retain(|&rank| {
                let Recommendation { rule, item } = recommendations[rank as usize];
                let is_new =
                    contains_all(basket, &antecedents[rule as usize]) && !seen.contains(&item);
                seen.extend(is_new.then_some(item));
                is_new
            });
            expected.truncate(k);
            assert_eq!(
                recommender.recommend_items(rule_set, basket).collect::<Vec<_>>(),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn lazy_greedy_selection_matches_naive_greedy() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let query_context = &QueryContext::default();
        let case = ItemsetTestCase::generate_random(rng);
        let baskets = case.as_baskets().slice_rows(0..case.lists.len().min(150));
        let k = rng.usize(1..7);
        let itemsets = generate_itemsets(&case, rng.usize(0..14), rng);
        let scores: Vec<_> = itemsets.iter().map(|_| f64::from(rng.i8(-2..5))).collect();
        let sum_weights = |predicate: &dyn Fn(&[Item]) -> bool| -> u64 {
            baskets.iter().filter(|(basket, _)| predicate(basket)).map(|(_, weight)| weight).sum()
        };
        let redundancy = [Redundancy::Jaccard, Redundancy::Overlap][seed as usize % 2];
        let total_weight = u128::from(baskets.total_weight());
        let count_all = |rows: &[usize]| {
            u128::from(sum_weights(&|basket| {
                rows.iter().all(|&row| contains_all(basket, &itemsets[row]))
            }))
        };
        let reduce_gain = |gain: f64, a: usize, b: usize| {
            let shared_count = count_all(&[a, b]);
            let smaller_count = count_all(&[a]).min(count_all(&[b]));
            let larger_count = count_all(&[a]).max(count_all(&[b]));
            let union_count = smaller_count + larger_count - shared_count;
            let outside_count = smaller_count - shared_count;
            let expected_product = smaller_count * (total_weight - larger_count);
            match redundancy {
                _ if scores[a] < 0.0 => gain,
                Redundancy::Jaccard => {
                    let jaccard = shared_count as f64 / union_count.max(1) as f64;
                    gain.min(scores[a] - jaccard * scores[a].min(scores[b]))
                }
                Redundancy::Overlap if shared_count == total_weight => 0.0,
                // `min` turns the NaN of 0 / 0 into 1.
                Redundancy::Overlap => {
                    let ratio = (outside_count * total_weight) as f64 / expected_product as f64;
                    gain * ratio.min(1.0)
                }
            }
        };
        let mut expected = Vec::new();
        let mut selected_rows = Vec::new();
        while selected_rows.len() < k.min(itemsets.len()) {
            let compute_gain = |row: usize| {
                selected_rows.iter().fold(scores[row], |gain, &other| reduce_gain(gain, row, other))
            };
            let remaining_rows =
                (0..itemsets.len()).rev().filter(|row| !selected_rows.contains(row));
            let (row, gain) = remaining_rows
                .map(|row| (row, compute_gain(row)))
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap();
            selected_rows.push(row);
            let covered_weight = sum_weights(&|basket| {
                selected_rows.iter().any(|&row| contains_all(basket, &itemsets[row]))
            });
            expected.push(SelectedPattern { row: row as u32, gain, covered_weight });
        }

        let rows: Vec<_> = (0..itemsets.len() as u32).collect();
        let patterns = KnownItemsets { itemsets, ..KnownItemsets::default() };
        let matcher = ItemsetMatcher::new(&patterns, baskets, query_context).unwrap();
        let search = SearchContext::new(query_context, baskets.total_weight(), 1);
        let actual = select_diverse_patterns(
            &matcher,
            baskets.len(),
            &rows,
            &scores,
            k,
            redundancy,
            &search,
        )
        .unwrap();
        assert_eq!(actual, expected, "seed {seed}");
    }
}
