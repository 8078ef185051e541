//! Ranks all candidates, which are pairs of a rule and an item of its consequent, and outputs the
//! highest-ranked applicable candidates for each basket.

use std::cmp::Reverse;
use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::rank;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::itemset::Baskets;
use datafusion_mining_algorithms::matching::{
    AntecedentTrie, KnownItemsets, Recommendation, RuleRecommender,
};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::sort::sort_by;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::{BASKET_ID, MAX_ITEMS, Recommend, RecommendColumn};
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::BasketLoader;
use crate::encoding::build_count_array;
use crate::encoding::pattern_encoder::PatternEncoder;
use crate::encoding::transactions::Transactions;
use crate::encoding::value_dictionary::ValueDictionary;
use crate::execution::ExecutionContext;
use crate::functions::matching::pattern_input::{
    LayoutWriter, PatternArrays, SourceRows, load_baskets,
};
use crate::signature::columns::COUNT;

/// One row of the result.
#[derive(Clone, Copy)]
struct RecommendationRow {
    group: u32,
    basket: u32,
    item: Item,
    rank: u32,
    /// `None` if no rule applies, and `item` is the most frequent value of the target.
    rule: Option<u32>,
}

/// Decodes [`RecommendationRow`]s and sends them to the output stream.
struct RecommendationWriter<'a> {
    writer: LayoutWriter<'a, RecommendColumn>,
    transactions: &'a Transactions,
    rules: &'a RecordBatch,
    /// The items of the input and of the rules.
    items: &'a ValueDictionary,
}

impl RecommendationWriter<'_> {
    fn send_rows(&self, rows: &[RecommendationRow]) -> Result<()> {
        let sources = SourceRows {
            groups: &self.transactions.groups,
            group_indices: UInt32Array::from_iter_values(rows.iter().map(|row| row.group)),
            patterns: self.rules,
            pattern_indices: rows.iter().map(|row| row.rule).collect(),
        };
        let basket_indices: Vec<_> = rows.iter().map(|row| row.basket).collect();
        let item_codes: Vec<_> = rows.iter().map(|row| row.item).collect();
        let ids = &self.transactions.ids;

        let estimate_size = |column, range: Range<usize>| match (column, ids) {
            (RecommendColumn::Id, Some(ids)) => ids.sizes.sum_sizes(&basket_indices[range]),
            (RecommendColumn::Item, _) => self.items.sizes.sum_sizes(&item_codes[range]),
            _ => range.len() * size_of::<u64>(),
        };
        self.writer.send_rows(&sources, estimate_size, |column, range| match (column, ids) {
            (RecommendColumn::Id, Some(ids)) => ids.decode_codes(&basket_indices[range]),
            (RecommendColumn::Id, None) => {
                Err(internal_datafusion_err!("the column id is required, but no ids were loaded"))
            }
            (RecommendColumn::Item, _) => self.items.decode_codes(&item_codes[range]),
            (RecommendColumn::Rank, _) => {
                Ok(build_count_array(rows[range].iter().map(|row| row.rank.into()).collect()))
            }
        })
    }
}

/// Computes and sends the result of `function`.
pub fn send_recommendations(
    function: &Recommend,
    loaders: Vec<BasketLoader>,
    context: &ExecutionContext,
) -> Result<()> {
    let query_context = context.query_context;
    let rule_rows = &function.rules.read_rows(context)?;

    let with_ids = context.is_column_referenced(&BASKET_ID);
    let sides = rule_rows.project(&function.side_columns)?;
    let patterns = PatternArrays { table: &function.rules, arrays: sides.columns() };
    let table = load_baskets(&function.input, loaders, patterns, with_ids, context)?;
    let groups = &table.transactions.groups;
    let baskets = table.all_baskets();

    // Encode the rules with the item codes of the input.
    let mut encoder =
        PatternEncoder::new(&table.vocabulary.values.array, &function.item_type, query_context)?;
    let rules = encoder.encode_itemsets(sides.columns())?;
    let items = ValueDictionary::new(encoder.into_values()?);
    let is_target: Vec<bool> = match &function.target_prefix {
        Some(prefix) => (items.array.as_string::<i32>().iter())
            .map(|item| item.is_some_and(|item| item.starts_with(prefix)))
            .collect(),
        None => vec![false; items.array.len()],
    };
    let candidate_size = size_of::<(Recommendation, u32, f64, f64)>();
    let candidates_size = rules.consequents.values.len() * candidate_size;
    let _reservation = query_context
        .try_reserve(rules.memory_size() + items.memory_size() + candidates_size)
        .into_datafusion()?;

    // Rank the candidates once, and index them by their antecedents.
    let is_eligible = |item: Item| function.target_prefix.is_none() || is_target[item as usize];
    let candidates = rank_candidates(function, &rules, &items.array, is_eligible, context)?;
    let join = function.rules.pair_with_groups(groups, context)?;
    let mut item_counts = vec![0; is_target.len()];
    baskets.values().iter().for_each(|&item| item_counts[item as usize] += 1);
    let rule_sets = group_candidates_by_rule_set(&candidates, &join.rows_by_key);
    let trie = AntecedentTrie::new(
        &rules.antecedents,
        &candidates,
        &rule_sets,
        &item_counts,
        query_context,
    )
    .into_datafusion()?;
    let find_fallback = |group| {
        function
            .target_prefix
            .as_ref()
            .and_then(|_| find_most_frequent_target(table.group_baskets(group), &is_target))
    };
    let fallbacks: Vec<_> = (0..groups.len()).map(find_fallback).collect();

    let writer = RecommendationWriter {
        writer: LayoutWriter::new(&function.layout, context)?,
        transactions: &table.transactions,
        rules: rule_rows,
        items: &items,
    };
    let k = context
        .get_number(&MAX_ITEMS)
        .map(|k| k as usize)
        .or(function.target_prefix.as_ref().map(|_| 1));
    let baskets_per_task = baskets.len().div_ceil(8 * query_context.thread_count).max(256);
    (0..baskets.len()).into_par_iter().step_by(baskets_per_task).try_for_each(|start| {
        let mut recommender = RuleRecommender::new(&trie, k.unwrap_or(usize::MAX), query_context)
            .into_datafusion()?;
        let mut output_rows = Vec::new();
        let mut visible_items = Vec::new();
        let mut group = 0;
        for basket in start..baskets.len().min(start + baskets_per_task) {
            query_context.check_cancelled().into_datafusion()?;
            while groups.transaction_range(group).end <= basket {
                group += 1;
            }

            // Exclude the target items, so that no antecedent matches the predicted value.
            visible_items.clear();
            visible_items
                .extend(baskets.get(basket).0.iter().filter(|&&item| !is_target[item as usize]));
            let best =
                recommender.recommend_items(join.group_key_codes[group] as usize, &visible_items);
            let mut best = best
                .map(|index| candidates[index as usize])
                .map(|candidate| (candidate.item, Some(candidate.rule)));
            let first = best.next().or(fallbacks[group].map(|item| (item, None)));
            for ((item, rule), rank) in first.into_iter().chain(best).zip(1..) {
                output_rows.push(RecommendationRow {
                    group: group as u32,
                    basket: basket as u32,
                    item,
                    rank,
                    rule,
                });
                if output_rows.len() >= context.batch_limits.max_patterns {
                    writer.send_rows(&output_rows)?;
                    output_rows.clear();
                }
            }
        }
        writer.send_rows(&output_rows)
    })
}

/// Returns the candidates whose item satisfies `is_eligible`, by descending score.
fn rank_candidates(
    function: &Recommend,
    rules: &KnownItemsets,
    items: &ArrayRef,
    is_eligible: impl Fn(Item) -> bool,
    context: &ExecutionContext,
) -> Result<Vec<Recommendation>> {
    let keys =
        std::iter::once(function.score.clone()).chain(function.rules.find_numeric_column(&COUNT));
    let mut keys = keys
        .map(|key| function.rules.evaluate_scores(&key, context))
        .collect::<Result<Vec<_>>>()?;
    // Maps NaN, which stands for NULL, to the lowest value, and -0.0 to 0.0.
    keys.iter_mut().flatten().for_each(|key| *key = key.max(f64::NEG_INFINITY) + 0.0);

    let item_ranks = rank(items, None)?;
    let get_tie_breaker = |&Recommendation { rule, item }: &Recommendation| {
        let antecedent = &rules.antecedents[rule as usize];
        let consequent = &rules.consequents[rule as usize];
        (
            item_ranks[item as usize],
            antecedent.len(),
            consequent.len(),
            antecedent,
            consequent,
            rule,
        )
    };
    let compare_candidates = |first: &Recommendation, second: &Recommendation| {
        let mut key_orderings =
            keys.iter().map(|key| key[second.rule as usize].total_cmp(&key[first.rule as usize]));
        key_orderings
            .find(|order| order.is_ne())
            .unwrap_or_else(|| get_tie_breaker(first).cmp(&get_tie_breaker(second)))
    };

    let candidates = rules.consequents.iter().zip(0..);
    let candidates = candidates
        .flat_map(|(items, rule)| items.iter().map(move |&item| Recommendation { rule, item }));
    let mut candidates: Vec<_> =
        candidates.filter(|candidate| is_eligible(candidate.item)).collect();
    sort_by(&mut candidates, &compare_candidates, context.query_context).into_datafusion()?;
    Ok(candidates)
}

/// Returns the indices in `candidates` for each rule set. `rules` lists the rule indices of each
/// set; the rules of a set apply to the same groups.
fn group_candidates_by_rule_set(candidates: &[Recommendation], rules: &FlatLists) -> FlatLists {
    let mut set_indices = vec![0; rules.values.len()];
    for (set, members) in rules.iter().enumerate() {
        members.iter().for_each(|&rule| set_indices[rule as usize] = set);
    }
    let ranks = candidates
        .iter()
        .zip(0..)
        .map(|(candidate, rank)| (set_indices[candidate.rule as usize], rank));
    FlatLists::from_pairs(rules.len(), ranks)
}

/// Returns the most frequent target item in `baskets`. Ties are broken by the lowest item code.
fn find_most_frequent_target(baskets: Baskets, is_target: &[bool]) -> Option<Item> {
    let mut counts = HashMap::<Item, u64>::new();
    for (items, weight) in baskets.iter() {
        let target_items = items.iter().filter(|&&item| is_target[item as usize]);
        target_items.for_each(|&item| *counts.entry(item).or_default() += weight);
    }
    counts.into_iter().max_by_key(|&(item, count)| (count, Reverse(item))).map(|(item, _)| item)
}
