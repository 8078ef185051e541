//! Compares the corrections with their definitions, on families that are enumerated by brute force.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::contrast_test::ContrastTest;
use super::permutation_matrix::PermutationMatrix;
use super::transaction_classes::TransactionClasses;
use super::*;
use crate::Item;
use crate::graph::{
    Edge, GraphDatabase, SubgraphBatch, SubgraphColumns, SubgraphKind, SubgraphTask, SupportMeasure,
};
use crate::itemset::testing::select_subset;
use crate::itemset::{Baskets, ItemOutputMap};
use crate::primitives::{FlatLists, simd};
use crate::search::{
    BoundedMemoryPool, CountPacking, PatternStatistics, SearchError, UnboundedMemoryPool,
};
use crate::sequence::{
    GapConstraints, SequenceAlgorithm, SequenceColumns, SequenceKind, SequenceTask, Sequences,
};

const ITEM_COUNT: Item = 6;

/// A returned pattern, without its items.
#[derive(Debug, PartialEq)]
struct Discovery {
    statistics: PatternStatistics,
    adjusted_p_value: f64,
    test_count: u64,
}

type Discoveries = BTreeMap<Vec<Item>, Discovery>;

/// A closed pattern.
struct Hypothesis {
    items: Vec<Item>,
    tidset: Vec<usize>,
    statistics: PatternStatistics,
}

#[derive(Debug)]
struct TestCase {
    /// Each list is also read as a sequence, and as the leaves of a star graph.
    lists: FlatLists,
    weights: Vec<u64>,
    packing: CountPacking,
    packed_weights: Vec<u64>,
    task: SignificanceTask,
    query_context: QueryContext,
}

impl TestCase {
    fn generate_random(rng: &mut Rng, is_sorted: bool) -> Self {
        let row_count = [rng.usize(..6), rng.usize(20..50), rng.usize(20..50)][rng.usize(..3)];
        let density = 0.2 + 0.6 * rng.f64();
        let target_fraction = [0.0, 0.1, 0.3, 0.5, 0.5, 0.7, 0.9, 1.0][rng.usize(..8)];
        let weight_range = [1..=1, 1..=1, 0..=3, 0..=40][rng.usize(..4)].clone();
        let packing = CountPacking::try_new(40 * row_count as u64).unwrap();
        let mut lists = FlatLists::default();
        let mut weights = Vec::new();
        let mut packed_weights = Vec::new();
        for _ in 0..row_count {
            let is_target = rng.f64() < target_fraction;
            // Item 0 is associated with the target, and item 1 with the other transactions.
            let get_probability = |item| match item {
                0 | 1 if is_target == (item == 0) => 0.9,
                0 | 1 => 0.1,
                _ => density,
            };
            let mut items: Vec<_> =
                (0..ITEM_COUNT).filter(|&item| rng.f64() < get_probability(item)).collect();
            if !is_sorted && items.len() > 1 {
                rng.shuffle(&mut items[1..]);
            }
            lists.push(items);
            let count = rng.u64(weight_range.clone());
            let target_count = count * u64::from(is_target);
            weights.push(count);
            packed_weights.push(packing.pack_counts(PatternStatistics { count, target_count }));
        }

        let permutations =
            Permutations { count: [19, 70, 70, 130, 520][rng.usize(..5)], seed: rng.u64(..) };
        let task = SignificanceTask {
            alpha: [0.051, 0.21, 0.7][rng.usize(..3)],
            alternative: [Alternative::Greater, Alternative::Less, Alternative::TwoSided]
                [rng.usize(..3)],
            method: [CorrectionMethod::Tarone, CorrectionMethod::WestfallYoung(permutations)]
                [rng.usize(..2)],
            max_length: rng.bool().then(|| rng.u64(1..4)),
        };
        let (_, simd_level) = rng.choice(simd::detect_simd_levels()).unwrap();
        let query_context =
            QueryContext::new(Arc::new(UnboundedMemoryPool), rng.usize(1..4), simd_level);
        Self { lists, weights, packing, packed_weights, task, query_context }
    }

    fn contrast_weights(&self) -> ContrastWeights<'_> {
        ContrastWeights { packing: self.packing, packed_weights: &self.packed_weights }
    }

    fn to_itemset_family(&self) -> ItemsetFamily<'_> {
        let baskets = Baskets::new(&self.lists, Some(&self.weights), ITEM_COUNT as usize);
        ItemsetFamily { baskets, output_map: ItemOutputMap::default() }
    }

    fn mine_discoveries<F: PatternFamily>(
        &self,
        family: &F,
        get_items: fn(&F::Batch, usize) -> Vec<Item>,
    ) -> SearchResult<Discoveries> {
        let weights = self.contrast_weights();
        let patterns =
            SignificantPatterns::find_threshold(family, weights, self.task, &self.query_context)?;
        let threshold = patterns.threshold.clone();
        let discoveries = Mutex::new(Discoveries::new());
        let mut search = SearchContext::new(&self.query_context, 1, 1);
        search.batch_limits.max_patterns = 3;
        patterns.emit_patterns(&search, &|batch| {
            let log_p_values = threshold.iter_log_p_values(batch.counts(), self.packing);
            for (row, log_p_value) in log_p_values.enumerate() {
                let discovery = Discovery {
                    statistics: self.packing.unpack_counts(batch.counts()[row]),
                    adjusted_p_value: threshold.adjust_p_value(log_p_value),
                    test_count: threshold.test_count,
                };
                let duplicate =
                    discoveries.lock().unwrap().insert(get_items(&batch, row), discovery);
                assert_eq!(duplicate, None);
            }
            Ok(())
        })?;
        Ok(discoveries.into_inner().unwrap())
    }

    /// Enumerates the closed subsequences of the lists. Those of sorted lists are the itemsets.
    fn list_hypotheses(&self, max_gap: Option<usize>) -> Vec<Hypothesis> {
        let mut tidsets = BTreeMap::<_, BTreeSet<_>>::new();
        for (row, list) in self.lists.iter().enumerate().filter(|&(row, _)| self.weights[row] > 0) {
            for mask in 1..1_u32 << list.len() {
                let positions: Vec<_> =
                    (0..list.len()).filter(|bit| mask >> bit & 1 == 1).collect();
                if positions
                    .windows(2)
                    .all(|pair| pair[1] - pair[0] <= max_gap.unwrap_or(usize::MAX))
                {
                    tidsets.entry(select_subset(list, mask)).or_default().insert(row);
                }
            }
        }
        let count_tidset = |tidset: &BTreeSet<usize>| {
            self.packing.unpack_counts(tidset.iter().map(|&row| self.packed_weights[row]).sum())
        };
        let mut non_closed = BTreeSet::new();
        for (items, tidset) in &tidsets {
            let count = count_tidset(tidset).count;
            let subpatterns = (1..(1 << items.len()) - 1).map(|mask| select_subset(items, mask));
            non_closed.extend(subpatterns.filter(|subpattern| {
                tidsets.get(subpattern).is_some_and(|tidset| count_tidset(tidset).count == count)
            }));
        }
        let max_length = self.task.max_length.unwrap_or(u64::MAX);
        tidsets.retain(|items, _| !non_closed.contains(items) && items.len() as u64 <= max_length);
        let create_hypothesis = |(items, tidset)| Hypothesis {
            items,
            statistics: count_tidset(&tidset),
            tidset: Vec::from_iter(tidset),
        };
        tidsets.into_iter().map(create_hypothesis).collect()
    }

    /// `family` only determines the permutations.
    fn compute_expected(&self, family: &impl PatternFamily, max_gap: Option<usize>) -> Discoveries {
        let hypotheses = self.list_hypotheses(max_gap);
        let alpha = self.task.alpha;
        let totals = self.contrast_weights().compute_totals();
        let test = ContrastTest { totals, alternative: self.task.alternative };
        let count_patterns = |min_count| {
            hypotheses.iter().filter(|pattern| pattern.statistics.count >= min_count).count() as u64
        };
        // The least log p-value of any table with at most each count.
        let mut minima = vec![0.0_f64];
        for count in 1..=totals.count {
            let extremes =
                [count.saturating_sub(totals.other_count()), count.min(totals.target_count)];
            let values = extremes.map(|target_count| {
                test.compute_log_p_value(PatternStatistics { count, target_count })
            });
            minima.push(values.into_iter().fold(minima[minima.len() - 1], f64::min));
        }

        let test_count;
        let adjust_p_value: Box<dyn Fn(f64) -> f64> = match self.task.method {
            CorrectionMethod::Tarone => {
                let exceeds_alpha = |&count: &u64| {
                    count_patterns(count) as f64 * minima[count as usize - 1].exp() > alpha
                };
                test_count = count_patterns((1..=totals.count).rfind(exceeds_alpha).unwrap_or(1));
                Box::new(move |log_p_value| log_p_value.exp() * test_count as f64)
            }
            CorrectionMethod::WestfallYoung(permutations) => {
                let null_minima = self.permute_labels(family, &hypotheses, test, permutations);
                let adjust = move |log_p_value: f64| {
                    let rank = 1 + null_minima.iter().filter(|&&min| min <= log_p_value).count();
                    rank as f64 / (permutations.count + 1) as f64
                };
                let min_count = minima.iter().position(|&minimum| adjust(minimum) <= alpha);
                test_count = min_count.map_or(0, |min_count| count_patterns(min_count as u64));
                Box::new(adjust)
            }
        };
        let test_hypothesis = |Hypothesis { items, statistics, .. }| {
            let adjusted_p_value = adjust_p_value(test.compute_log_p_value(statistics));
            let discovery = Discovery { statistics, adjusted_p_value, test_count };
            (adjusted_p_value <= alpha).then_some((items, discovery))
        };
        hypotheses.into_iter().filter_map(test_hypothesis).collect()
    }

    /// Returns the minimum log p-value of `hypotheses` under each permutation.
    fn permute_labels(
        &self,
        family: &impl PatternFamily,
        hypotheses: &[Hypothesis],
        test: ContrastTest,
        permutations: Permutations,
    ) -> Vec<f64> {
        let query_context = &self.query_context;
        let classes =
            TransactionClasses::new(family, self.contrast_weights(), query_context).unwrap();
        let matrix =
            PermutationMatrix::new(&classes.weights, test.totals, permutations, query_context)
                .unwrap();
        let compute_minimum = |permutation| {
            let mut target_counts = vec![0; self.lists.len()];
            for (class, &row) in classes.representatives.iter().enumerate() {
                target_counts[row as usize] = matrix.get_target_count(class, permutation);
            }
            assert_eq!(target_counts.iter().sum::<u64>(), test.totals.target_count);
            let values = hypotheses.iter().map(|pattern| {
                let target_count = pattern.tidset.iter().map(|&row| target_counts[row]).sum();
                test.compute_log_p_value(PatternStatistics { target_count, ..pattern.statistics })
            });
            values.fold(0.0, f64::min)
        };
        (0..permutations.count).map(compute_minimum).collect()
    }
}

/// Runs `check_case` on random cases. It returns the number of significant patterns.
fn check_random_cases(seed_count: u64, is_sorted: bool, check_case: fn(&TestCase) -> usize) {
    let create_case = |seed| TestCase::generate_random(&mut Rng::with_seed(seed), is_sorted);
    let nonempty_count = (0..seed_count).filter(|&seed| check_case(&create_case(seed)) > 0).count();
    assert!(nonempty_count as u64 > seed_count / 5, "only {nonempty_count} results have a pattern");
}

#[test]
fn significant_itemsets_match_brute_force() {
    check_random_cases(100, true, |case| {
        let family = case.to_itemset_family();
        let actual =
            case.mine_discoveries(&family, |batch, row| batch.items[row].to_vec()).unwrap();
        assert_eq!(actual, case.compute_expected(&family, None), "{case:?}");
        actual.len()
    });
}

#[test]
fn significant_sequences_match_brute_force() {
    check_random_cases(40, false, |case| {
        let max_gap = case.lists.len().is_multiple_of(2).then_some(2);
        let sequences = &Sequences {
            items: case.lists.values.clone(),
            offsets: case.lists.offsets.clone(),
            weights: Some(case.weights.clone()),
            ..Sequences::default()
        };
        let task = SequenceTask {
            kind: SequenceKind::Closed,
            algorithm: SequenceAlgorithm::Auto,
            gap_constraints: GapConstraints { max_gap, ..GapConstraints::default() },
            columns: SequenceColumns { has_items: true, has_events: true, has_ids: false },
            labels: None,
        };
        let family = SequenceFamily { sequences, task };
        let actual = case.mine_discoveries(&family, |batch, row| {
            batch.events[row].iter().map(|&start| batch.items.values[start as usize]).collect()
        });
        let expected = case.compute_expected(&family, max_gap.map(|gap| gap as usize));
        assert_eq!(actual.unwrap(), expected, "{case:?}");
        expected.len()
    });
}

#[test]
fn significant_stars_match_brute_force() {
    check_random_cases(30, true, |case| {
        let list_vertices = |items: &[Item]| [&[ITEM_COUNT], items].concat();
        let list_edges = |items: &[Item]| {
            (1..=items.len() as u32).map(|target| Edge { source: 0, target, label: 0 })
        };
        let graphs = &GraphDatabase {
            vertex_labels: case.lists.iter().map(list_vertices).collect(),
            edges: case.lists.iter().map(list_edges).collect(),
            weights: Some(case.weights.clone()),
            is_directed: false,
        };
        let task = SubgraphTask {
            kind: SubgraphKind::Closed,
            support_measure: SupportMeasure::GraphCount,
            columns: SubgraphColumns { has_vertices: true, has_edges: true, has_graph_ids: false },
        };
        let get_leaves = |batch: &SubgraphBatch, row: usize| {
            let edges = batch.edge_labels.get_range(row);
            let ends = batch.sources[edges.clone()].iter().chain(&batch.targets[edges]);
            let labels: BTreeSet<_> =
                ends.map(|&end| batch.vertex_labels[row][end as usize]).collect();
            labels.into_iter().filter(|&label| label != ITEM_COUNT).collect()
        };
        let family = SubgraphFamily { graphs, task, is_sorted_by_id: case.lists.len() % 2 == 1 };
        let actual = case.mine_discoveries(&family, get_leaves).unwrap();
        assert_eq!(actual, case.compute_expected(&family, None), "{case:?}");
        actual.len()
    });
}

#[test]
fn memory_limit_gives_the_exact_result_or_an_error() {
    for seed in 0..5 {
        let mut case = TestCase::generate_random(&mut Rng::with_seed(seed), true);
        let expected = case.compute_expected(&case.to_itemset_family(), None);
        for limit in (8..20).map(|exponent| 1 << exponent) {
            let pool = Arc::new(BoundedMemoryPool(limit.into()));
            case.query_context = QueryContext::new(pool, 1, case.query_context.simd_level);
            let family = case.to_itemset_family();
            match case.mine_discoveries(&family, |batch, row| batch.items[row].to_vec()) {
                Ok(actual) => assert_eq!(actual, expected, "seed {seed}, limit {limit}"),
                Err(error) => assert!(matches!(error, SearchError::OutOfMemory(_)), "{error:?}"),
            }
        }
    }
}

#[test]
fn permuted_target_counts_have_hypergeometric_moments() {
    let weights = [100_000, 3000, 70, 65, 40, 3, 1, 1];
    let totals = PatternStatistics { count: weights.iter().sum(), target_count: 30_000 };
    let permutations = Permutations { count: 4000, seed: 1 };
    let matrix =
        PermutationMatrix::new(&weights, totals, permutations, &QueryContext::default()).unwrap();
    let total = totals.count as f64;
    let target_fraction = totals.target_count as f64 / total;
    for (class, weight) in weights.into_iter().map(|weight| weight as f64).enumerate() {
        let mean = weight * target_fraction;
        let variance = mean * (1.0 - target_fraction) * (total - weight) / (total - 1.0);
        let z_scores = (0..permutations.count)
            .map(|index| (matrix.get_target_count(class, index) as f64 - mean) / variance.sqrt());
        let first_moment = z_scores.clone().sum::<f64>() / permutations.count as f64;
        let second_moment = z_scores.map(|z| z * z).sum::<f64>() / permutations.count as f64;
        // Each tolerance is about four standard errors.
        assert!(first_moment.abs() < 0.065, "weight {weight}: mean z-score {first_moment}");
        assert!((second_moment - 1.0).abs() < 0.09, "weight {weight}: variance {second_moment}");
    }
}
