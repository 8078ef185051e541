//! Mining with a taxonomy or with numeric ranges matches brute force.

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows,
};

/// The items, in result order. An itemset is a bitmask over their indices.
const ITEM_NAMES: [&str; 9] = ["0", "1", "2", "3", "4", "kind=0", "kind=1", "kind=2", "top=0"];
const ITEM_LEVELS: [usize; 9] = [0, 0, 0, 0, 0, 1, 1, 1, 2];
/// No ratio of small counts equals this value, so rounding cannot decide a comparison with it.
const TOLERANCE: f64 = 0.1234567;

fn iter_items(itemset: u32) -> impl Iterator<Item = usize> + Clone {
    (0..ITEM_NAMES.len()).filter(move |item| itemset >> item & 1 == 1)
}

fn format_itemset(itemset: u32) -> String {
    format!("[{}]", iter_items(itemset).map(|item| ITEM_NAMES[item]).collect::<Vec<_>>().join(", "))
}

struct TaxonomyDataset {
    parents: [Option<usize>; 9],
    /// Bitmasks that include the ancestors of each item.
    baskets: Vec<u32>,
}

impl TaxonomyDataset {
    /// Generates a dataset, and creates its tables `t` (baskets) and `tree` (taxonomy).
    async fn generate(ctx: &SessionContext, rng: &mut Rng) -> Self {
        let mut dataset = Self { parents: [None; 9], baskets: Vec::new() };
        let has_top_level = [(); 3].map(|()| rng.bool());
        let mut taxonomy_rows = vec!["(99, 0, 1)".to_owned()];
        let mut basket_rows = Vec::new();
        for item in 0..5 {
            // An item may be absent from the taxonomy, or have a NULL `kind`.
            let kind = match rng.usize(..5) {
                kind @ ..3 => Some(kind),
                3 => None,
                _ => continue,
            };
            let has_top = kind.is_none_or(|kind| has_top_level[kind]);
            let child = kind.map_or(item, |kind| 5 + kind);
            dataset.parents[item] = Some(child);
            dataset.parents[child] = has_top.then_some(8);
            let kind = kind.map_or("NULL".into(), |kind| kind.to_string());
            taxonomy_rows.push(format!("({item}, {kind}, {})", if has_top { "0" } else { "NULL" }));
        }
        let density = 0.2 + 0.6 * rng.f64();
        for _ in 0..rng.usize(1..20) {
            let items: Vec<usize> = (0..5).filter(|_| rng.f64() < density).collect();
            let bits = items
                .iter()
                .fold(0, |bits, &item| bits | 1 << item | dataset.compute_ancestors(item));
            dataset.baskets.push(bits);
            basket_rows.push(format!("({items:?})"));
        }
        let taxonomy_rows = taxonomy_rows.join(", ");
        let basket_rows = basket_rows.join(", ");
        query_rows(
            ctx,
            &format!("CREATE TABLE tree (item INT, kind INT, top INT) AS VALUES {taxonomy_rows}"),
        )
        .await;
        query_rows(ctx, &format!("CREATE TABLE t (items INT[]) AS VALUES {basket_rows}")).await;
        dataset
    }

    fn compute_ancestors(&self, item: usize) -> u32 {
        self.parents[item].map_or(0, |parent| 1 << parent | self.compute_ancestors(parent))
    }

    fn count_baskets(&self, itemset: u32) -> usize {
        self.baskets.iter().filter(|&&basket| basket & itemset == itemset).count()
    }

    fn compute_support(&self, itemset: u32) -> f64 {
        self.count_baskets(itemset) as f64 / self.baskets.len() as f64
    }

    /// Returns false if `itemset` contains both an item and one of its ancestors.
    fn is_valid(&self, itemset: u32) -> bool {
        iter_items(itemset).all(|item| self.compute_ancestors(item) & itemset == 0)
    }

    fn mine_frequent(&self, thresholds: [f64; 9]) -> Vec<u32> {
        let is_frequent = |itemset| {
            iter_items(itemset).any(|item| self.compute_support(itemset) >= thresholds[item])
        };
        (1..1 << ITEM_NAMES.len())
            .filter(|&itemset| self.is_valid(itemset) && is_frequent(itemset))
            .collect()
    }

    fn compute_confidence(&self, antecedent: u32, consequent: u32) -> f64 {
        self.compute_support(antecedent | consequent) / self.compute_support(antecedent)
    }

    /// Returns true if the rule's support and confidence are within [`TOLERANCE`] of the values
    /// that a rule with one item replaced by its parent predicts.
    fn is_redundant(&self, antecedent: u32, consequent: u32) -> bool {
        let is_within_tolerance =
            |actual: f64, expected: f64| (actual / expected - 1.0).abs() < TOLERANCE;
        let itemset = antecedent | consequent;
        iter_items(itemset).any(|item| {
            let Some(parent) = self.parents[item] else { return false };
            let generalize = |side: u32| {
                if side >> item & 1 == 1 { side ^ 1 << item | 1 << parent } else { side }
            };
            let item_fraction = self.compute_support(1 << item) / self.compute_support(1 << parent);
            let is_in_consequent = antecedent == generalize(antecedent);
            let parent_support =
                self.compute_support(generalize(antecedent) | generalize(consequent));
            let parent_confidence =
                self.compute_confidence(generalize(antecedent), generalize(consequent));
            let expected_confidence =
                parent_confidence * if is_in_consequent { item_fraction } else { 1.0 };
            self.is_valid(generalize(itemset))
                && is_within_tolerance(
                    self.compute_support(itemset),
                    parent_support * item_fraction,
                )
                && is_within_tolerance(
                    self.compute_confidence(antecedent, consequent),
                    expected_confidence,
                )
        })
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn itemsets_and_rules_equal_brute_force() {
    for seed in 0..get_seed_count(24) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let dataset = TaxonomyDataset::generate(&ctx, rng).await;
        let [min_support, level_support, item_support] =
            [(); 3].map(|()| rng.u8(1..14) as f64 / 20.0);
        let uniform_options = format!("t, taxonomy => tree, min_support => {min_support}");

        let frequent = dataset.mine_frequent([min_support; 9]);
        for function in ["closed_itemsets", "maximal_itemsets"] {
            let is_subsumed_by = |itemset: u32, other: u32| {
                let can_subsume = function == "maximal_itemsets"
                    || dataset.count_baskets(other) == dataset.count_baskets(itemset);
                other != itemset && other & itemset == itemset && can_subsume
            };
            let unsubsumed = frequent
                .iter()
                .filter(|&&itemset| !frequent.iter().any(|&other| is_subsumed_by(itemset, other)));
            let mut expected: Vec<_> = unsubsumed.map(|&itemset| format_itemset(itemset)).collect();
            expected.sort();
            let query = format!("SELECT items FROM {function}({uniform_options})");
            assert_eq!(query_sorted_rows(&ctx, &query).await, expected, "seed {seed}: {query}");
        }

        let mut options = uniform_options;
        let mut thresholds = [min_support; 9];
        if rng.bool() {
            // Levels whose thresholds are this close are mined in one search.
            let levels = [level_support, level_support * 1.09];
            options += &format!(", level_support => {levels:?}");
            thresholds = ITEM_LEVELS.map(|level| levels.get(level).copied().unwrap_or(min_support));
        }
        if rng.bool() {
            options += &format!(
                ", item_support => (SELECT * FROM (VALUES ('1', {item_support}), ('kind=0', 0.9)))"
            );
            thresholds[1] = item_support;
            thresholds[5] = 0.9;
        }
        let algorithms =
            ["apriori", "apriori_hash", "partition", "sampling", "dic", "fp_growth", "eclat"];
        let algorithm = if rng.bool() { "auto" } else { rng.choice(algorithms).unwrap() };
        options += &format!(", algorithm => '{algorithm}'");
        let frequent = dataset.mine_frequent(thresholds);

        let max_level = rng.usize(..4);
        let expected_itemsets = frequent
            .iter()
            .filter(|&&itemset| iter_items(itemset).all(|item| ITEM_LEVELS[item] <= max_level));
        let format_row = |&itemset: &u32| {
            let levels: Vec<_> = iter_items(itemset).map(|item| ITEM_LEVELS[item]).collect();
            format!("{} {levels:?} {}", format_itemset(itemset), dataset.count_baskets(itemset))
        };
        let mut expected_itemsets: Vec<_> = expected_itemsets.copied().collect();
        expected_itemsets.sort_by_key(|&itemset| {
            (std::cmp::Reverse(dataset.count_baskets(itemset)), Vec::from_iter(iter_items(itemset)))
        });
        let limit = [5, 1000][rng.usize(..2)];
        let query = format!(
            "SELECT items, levels, count FROM frequent_itemsets({options}) \
             WHERE array_max(levels) <= {max_level} ORDER BY count DESC, items LIMIT {limit}"
        );
        let expected: Vec<_> = expected_itemsets.iter().take(limit).map(format_row).collect();
        assert_eq!(query_rows(&ctx, &query).await, expected, "seed {seed}: {query}");

        let mut expected = Vec::new();
        for &itemset in &frequent {
            for (antecedent, consequent) in (1..itemset)
                .filter(|antecedent| antecedent & itemset == *antecedent)
                .map(|antecedent| (antecedent, itemset ^ antecedent))
            {
                let counts = [itemset, antecedent, consequent]
                    .map(|side| dataset.count_baskets(side).to_string())
                    .join(" ");
                let is_redundant = dataset.is_redundant(antecedent, consequent);
                expected.push(format!(
                    "{} {} {counts} {is_redundant}",
                    format_itemset(antecedent),
                    format_itemset(consequent)
                ));
            }
        }
        expected.sort();
        let query = format!(
            "SELECT antecedent, consequent, count, antecedent_count, consequent_count, redundant \
             FROM assoc_rules({options}, tolerance => {TOLERANCE})"
        );
        assert_eq!(query_sorted_rows(&ctx, &query).await, expected, "seed {seed}: {query}");
    }
}

#[tokio::test]
async fn search_never_combines_an_item_with_its_ancestors() {
    // An item with 40 ancestors has 2^41 subsets, of which only the 41 singletons are patterns.
    let ctx = create_session(1, 8192);
    let ancestor_columns: String = (0..40).map(|level| format!(", 1 AS level{level}")).collect();
    let query = format!(
        "SELECT items FROM frequent_itemsets(baskets('a'), min_count => 1, taxonomy => (SELECT 'a'{ancestor_columns}))"
    );
    assert_eq!(query_rows(&ctx, &query).await.len(), 41);
    assert!(query_metric(&ctx, &query, "nodes_visited").await < 100.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn ranges_equal_brute_force() {
    for seed in 0..get_seed_count(10) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        // Each column has the values 0 to 3, equally often, and so each value is a base interval.
        let mut columns = [(); 2].map(|()| (0..24).map(|row| row % 4).collect::<Vec<usize>>());
        columns.iter_mut().for_each(|column| rng.shuffle(column));
        let values: Vec<_> =
            (0..24).map(|row| format!("({}, {})", columns[0][row], columns[1][row])).collect();
        query_rows(
            &ctx,
            &format!("CREATE TABLE t (a INT, b DOUBLE) AS VALUES {}", values.join(", ")),
        )
        .await;
        let max_width = rng.usize(1..5);
        let min_count = rng.usize(1..9);
        let intervals = (0..4)
            .flat_map(|first| (first..4.min(first + max_width)).map(move |last| first..=last));
        let choices: Vec<_> = intervals.map(Some).chain([None]).collect();
        let mut expected = Vec::new();
        for pair in choices.iter().flat_map(|a| choices.iter().map(move |b| [a, b])) {
            let is_in_interval = |row: usize, column_index: usize| {
                pair[column_index]
                    .as_ref()
                    .is_none_or(|interval| interval.contains(&columns[column_index][row]))
            };
            let ids: Vec<_> =
                (0..24).filter(|&row| is_in_interval(row, 0) && is_in_interval(row, 1)).collect();
            let length = pair.into_iter().flatten().count();
            if length > 0 && ids.len() >= min_count {
                expected.push(format!("{length} {}", ids.len()));
            }
        }
        expected.sort();
        let query = format!(
            "SELECT length, count FROM frequent_itemsets(t, ranges => [a, b], range_bins => 4, \
             max_range_support => {}, min_count => {min_count})",
            max_width as f64 / 4.0
        );
        assert_eq!(query_sorted_rows(&ctx, &query).await, expected, "seed {seed}: {query}");
    }
}
