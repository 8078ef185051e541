//! Negative patterns: pairs of disjoint frequent itemsets, with no minimum on their joint count.

use super::{can_satisfy, collect_frequent_itemsets};
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, PatternMetric, PatternPart};
use crate::itemset::{Baskets, CollectedItemsets, IntersectionCache, ItemsetBatch, TidsetIndex};
use crate::primitives::FlatLists;
use crate::rule::{ImprovementCalculator, RuleBatch};
use crate::search::sort::sort_by;
use crate::search::{PatternEmitter, PatternSink, SearchContext, SearchResult, WorkerPool};
use crate::statistics::ContingencyTable;

/// The cost of indexing one item occurrence, in bitmap words intersected.
const WORDS_PER_VALUE: usize = if cfg!(test) { 0 } else { 16 };

/// An itemset and its count. Ordered lexicographically by items.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CountedItemset<'a> {
    items: &'a [Item],
    count: u64,
}

/// Sends each pair that satisfies the constraint to `sink` once, with the lexicographically smaller
/// itemset as its antecedent.
pub fn mine_negative_patterns(
    baskets: Baskets,
    has_improvements: bool,
    search: &SearchContext,
    sink: PatternSink<RuleBatch>,
) -> SearchResult {
    let mine_side = |part| {
        collect_frequent_itemsets(baskets, &project_constraint(search.constraint, part), search)
    };
    let antecedents = mine_side(PatternPart::Antecedent)?;
    let consequents = mine_side(PatternPart::Consequent)?;
    let _reservation = search.query_context.try_reserve(
        (antecedents.itemset_count + consequents.itemset_count) * size_of::<CountedItemset>(),
    )?;
    let antecedents = sort_itemsets(&antecedents, search)?;
    let consequents = sort_itemsets(&consequents, search)?;

    let index = TidsetIndex::new(baskets, search.current_min_count(), search.query_context)?;
    let improvement_calculator = has_improvements
        .then(|| ImprovementCalculator::new(baskets, search.query_context))
        .transpose()?;
    let sink = |mut rules: RuleBatch| {
        if let Some(calculator) = &improvement_calculator {
            rules.improvements = compute_improvements(&rules, calculator, search)?;
        }
        sink(rules)
    };

    let worker_pool = WorkerPool::new(search, || NegativePatternWorker {
        baskets,
        index: &index,
        consequents: &consequents,
        cache: IntersectionCache::default(),
        emitter: PatternEmitter::new(search, &sink),
    });
    let process_antecedent = |worker: &mut NegativePatternWorker, antecedent_index: usize| {
        worker.emit_pairs(antecedents[antecedent_index])
    };
    worker_pool.run_root_task(
        |worker| worker_pool.run_root_branches(worker, antecedents.len(), &process_antecedent),
        |worker| worker.emitter.finish(),
    )
}

/// The state of one thread, which pairs antecedents with all consequents.
struct NegativePatternWorker<'a> {
    baskets: Baskets<'a>,
    index: &'a TidsetIndex,
    /// The candidate consequents, sorted lexicographically by items.
    consequents: &'a [CountedItemset<'a>],
    cache: IntersectionCache,
    emitter: PatternEmitter<'a, RuleBatch>,
}

impl NegativePatternWorker<'_> {
    /// Emits the pairs of `antecedent` and a greater consequent that satisfy the constraint.
    fn emit_pairs(&mut self, antecedent: CountedItemset) -> SearchResult {
        let baskets = self.baskets;
        let search = self.emitter.search;
        let first_consequent =
            self.consequents.partition_point(|other| other.items[0] <= antecedent.items[0]);
        let consequents = &self.consequents[first_consequent..];

        let mut conditional_index = None;
        if self.should_index_baskets(antecedent.count, consequents.len()) {
            let rows = self.index.compute_tidset(antecedent.items, &mut self.cache);
            conditional_index = Some(build_conditional_index(rows, baskets, search)?);
        }
        let mut conditional_cache = IntersectionCache::default();
        let mut union = Vec::new();
        let is_conflicting = |&item: &Item| {
            antecedent.items.iter().any(|&other| other == item || baskets.has_conflict(other, item))
        };

        for consequent in consequents {
            self.emitter.record_node(32)?;
            let parts = [
                (PatternPart::Antecedent, antecedent.items),
                (PatternPart::Consequent, consequent.items),
            ];
            if consequent.items.iter().any(is_conflicting)
                || !can_satisfy(search.constraint, &parts, None)
            {
                continue;
            }

            let joint_count = if let Some(conditional_index) = &conditional_index {
                conditional_index.count_itemset(consequent.items, &mut conditional_cache)
            } else {
                union.clear();
                union.extend(antecedent.items.iter().chain(consequent.items));
                self.index.count_itemset(&union, &mut self.cache)
            };
            self.emitter.record_work(baskets.len() / 16)?;

            let counts = ContingencyTable {
                joint_count,
                antecedent_count: antecedent.count,
                consequent_count: consequent.count,
                total_weight: search.total_weight,
            };
            if can_satisfy(search.constraint, &parts, Some(counts)) {
                let rules = &mut self.emitter.patterns;
                rules.antecedents.push(antecedent.items.iter().copied());
                rules.consequents.push(consequent.items.iter().copied());
                rules.counts.push(joint_count);
                rules.antecedent_counts.push(antecedent.count);
                rules.consequent_counts.push(consequent.count);
                self.emitter.flush_if_full()?;
            }
        }
        Ok(())
    }

    /// Returns whether indexing the baskets of an antecedent with support count `antecedent_count`
    /// is cheaper than intersecting its tidset with the tidsets of `consequent_count` consequents.
    fn should_index_baskets(&self, antecedent_count: u64, consequent_count: usize) -> bool {
        let baskets = self.baskets;
        let support = antecedent_count as f64 / self.emitter.search.total_weight as f64;
        let basket_count = (support * baskets.len() as f64) as usize;
        let mean_basket_len = baskets.values().len() / baskets.len().max(1);
        let index_cost = WORDS_PER_VALUE * (baskets.code_count + mean_basket_len * basket_count);
        let intersection_cost = consequent_count * basket_count.min(baskets.len() / 64);
        index_cost < intersection_cost
    }
}

/// Returns the improvement of each rule in `rules`.
fn compute_improvements(
    rules: &RuleBatch,
    calculator: &ImprovementCalculator,
    search: &SearchContext,
) -> SearchResult<Vec<f64>> {
    let sides = rules.antecedents.iter().zip(rules.consequents.iter());
    let multi_item_rules = sides.filter(|(antecedent, _)| antecedent.len() > 1);
    let mut multi_item_improvements =
        calculator.compute_improvements(multi_item_rules, search)?.into_iter();
    let compute_improvement = |(row, antecedent): (usize, &[Item])| {
        if antecedent.len() != 1 {
            return multi_item_improvements.next();
        }
        // The only sub-rule of a rule with a single-item antecedent has the empty antecedent.
        let confidence = rules.counts[row] as f64 / rules.antecedent_counts[row] as f64;
        let consequent_support = rules.consequent_counts[row] as f64 / search.total_weight as f64;
        Some(confidence - consequent_support)
    };
    Ok(rules.antecedents.iter().enumerate().filter_map(compute_improvement).collect())
}

/// Builds a tidset index of the `rows` of `baskets`.
fn build_conditional_index(
    rows: impl Iterator<Item = usize>,
    baskets: Baskets,
    search: &SearchContext,
) -> SearchResult<TidsetIndex> {
    let mut lists = FlatLists::default();
    let mut weights = Vec::new();
    let mut reservation = search.query_context.new_reservation();
    for (items, weight) in rows.map(|row| baskets.get(row)) {
        lists.push(items.iter().copied());
        weights.push(weight);
        reservation.try_grow_to(lists.memory_size() + weights.capacity() * size_of::<u64>())?;
    }
    let weights = baskets.weights().map(|_| &weights[..]);
    TidsetIndex::new(Baskets::new(&lists, weights, baskets.code_count), 1, search.query_context)
}

/// Derives a constraint on itemsets from the predicates of `pair_constraint` that refer only to
/// `side`.
fn project_constraint(pair_constraint: &Constraint, side: PatternPart) -> Constraint {
    pair_constraint.with_expr(pair_constraint.expr.map_leaves(&mut |metric, interval| {
        let metric = match metric {
            PatternMetric::Length(part) if part == side => {
                PatternMetric::Length(PatternPart::Whole)
            }
            PatternMetric::Sum(part, values_id) if part == side => {
                PatternMetric::Sum(PatternPart::Whole, values_id)
            }
            PatternMetric::Range(part, values_id) if part == side => {
                PatternMetric::Range(PatternPart::Whole, values_id)
            }
            _ => return ConstraintExpr::TRUE,
        };
        ConstraintExpr::InRange(metric, interval)
    }))
}

/// Returns `itemsets` in lexicographic order, which orders disjoint itemsets by their first items.
fn sort_itemsets<'a>(
    itemsets: &'a CollectedItemsets,
    search: &SearchContext,
) -> SearchResult<Vec<CountedItemset<'a>>> {
    let entries = itemsets.batches.iter().flat_map(ItemsetBatch::iter);
    let mut sorted: Vec<_> =
        entries.map(|(items, count)| CountedItemset { items, count }).collect();
    sort_by(&mut sorted, &Ord::cmp, search.query_context)?;
    Ok(sorted)
}
