//! Rule searches that a measure bounds, compared with the same clauses on a table of all rules,
//! which are enumerated by brute force.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch,
};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use fastrand::Rng;

use crate::common::memory_pool::create_limited_session;
use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows, register_partitioned_table,
};

const ITEM_COUNT: u32 = 6;

/// A set of items, with one bit for each.
type ItemMask = u32;

struct Basket {
    store: i64,
    weight: i64,
    items: ItemMask,
    /// The value of each item, whether or not the basket has it.
    values: Vec<i64>,
}

/// A rule among the `baskets` of one store.
struct Rule<'a> {
    baskets: &'a [Basket],
    antecedent: ItemMask,
    consequent: ItemMask,
}

fn iter_items(items: ItemMask) -> impl Iterator<Item = usize> {
    (0..ITEM_COUNT as usize).filter(move |item| items >> item & 1 == 1)
}

fn compute_binomial(n: i64, k: i64) -> f64 {
    if k > n { 0.0 } else { (0..k).map(|index| (n - index) as f64 / (index + 1) as f64).product() }
}

impl Rule<'_> {
    fn iter_baskets(&self, items: ItemMask) -> impl Iterator<Item = &Basket> {
        self.baskets.iter().filter(move |basket| basket.items & items == items)
    }

    fn count_itemset(&self, items: ItemMask) -> i64 {
        self.iter_baskets(items).map(|basket| basket.weight).sum()
    }

    fn count_both_sides(&self) -> i64 {
        self.count_itemset(self.antecedent | self.consequent)
    }

    /// Returns the joint count minus its expected value, multiplied by the total.
    fn compute_determinant(&self) -> f64 {
        let product = self.count_itemset(self.antecedent) * self.count_itemset(self.consequent);
        (self.count_both_sides() * self.count_itemset(0) - product) as f64
    }

    fn compute_chi_square(&self) -> Option<f64> {
        let total = self.count_itemset(0);
        let compute_variance = |side| self.count_itemset(side) * (total - self.count_itemset(side));
        let variance = compute_variance(self.antecedent) * compute_variance(self.consequent);
        (variance > 0).then(|| total as f64 * self.compute_determinant().powi(2) / variance as f64)
    }

    fn compute_p_value(&self) -> f64 {
        let total = self.count_itemset(0);
        let drawn_count = self.count_itemset(self.antecedent);
        let success_count = self.count_itemset(self.consequent);
        let count_draws = |count| {
            compute_binomial(success_count, count)
                * compute_binomial(total - success_count, drawn_count - count)
        };
        (self.count_both_sides()..=drawn_count).map(count_draws).sum::<f64>()
            / compute_binomial(total, drawn_count)
    }

    fn compute_improvement(&self) -> f64 {
        let compute_confidence = |antecedent| {
            self.count_itemset(antecedent | self.consequent) as f64
                / self.count_itemset(antecedent) as f64
        };
        let proper_subsets = (0..self.antecedent).filter(|subset| subset & !self.antecedent == 0);
        compute_confidence(self.antecedent)
            - proper_subsets.map(compute_confidence).fold(0.0, f64::max)
    }

    fn compute_utility(&self) -> i64 {
        let items = self.antecedent | self.consequent;
        let sum_values =
            |basket: &Basket| iter_items(items).map(|item| basket.values[item]).sum::<i64>();
        self.iter_baskets(items).map(|basket| basket.weight * sum_values(basket)).sum()
    }

    fn is_most_confident(&self) -> bool {
        let items = self.antecedent | self.consequent;
        let best_item =
            iter_items(items).min_by_key(|item| self.count_itemset(items ^ (1 << item)));
        best_item.is_some_and(|item| self.consequent == 1 << item)
    }
}

fn build_list_array<L: Iterator<Item = i64>>(lists: impl Iterator<Item = L>) -> ArrayRef {
    let lists = lists.map(|list| Some(list.map(Some)));
    Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))
}

fn build_itemset_array(itemsets: impl Iterator<Item = ItemMask>) -> ArrayRef {
    build_list_array(itemsets.map(|items| iter_items(items).map(|item| item as i64)))
}

fn build_basket_table(baskets: &[Basket]) -> RecordBatch {
    let build_integers = |get_value: fn(&Basket) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(baskets.iter().map(get_value)))
    };
    let values =
        baskets.iter().map(|basket| iter_items(basket.items).map(|item| basket.values[item]));
    RecordBatch::try_from_iter([
        ("store", build_integers(|basket| basket.store)),
        ("copies", build_integers(|basket| basket.weight)),
        ("products", build_itemset_array(baskets.iter().map(|basket| basket.items))),
        ("amounts", build_list_array(values)),
    ])
    .unwrap()
}

/// Returns every rule of every store. `baskets` must be sorted by store.
fn build_rule_table(baskets: &[Basket]) -> RecordBatch {
    let mut rules = Vec::new();
    for baskets in baskets.chunk_by(|left, right| left.store == right.store) {
        for antecedent in 1..1 << ITEM_COUNT {
            let consequents =
                (1..1 << ITEM_COUNT).filter(|consequent| consequent & antecedent == 0);
            rules.extend(consequents.map(|consequent| Rule { baskets, antecedent, consequent }));
        }
    }
    rules.retain(|rule| rule.count_both_sides() > 0);

    let build_integers = |get_value: fn(&Rule) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(rules.iter().map(get_value)))
    };
    let build_floats = |get_value: fn(&Rule) -> Option<f64>| -> ArrayRef {
        Arc::new(rules.iter().map(get_value).collect::<Float64Array>())
    };
    let is_most_confident: Vec<bool> = rules.iter().map(Rule::is_most_confident).collect();
    RecordBatch::try_from_iter([
        ("store", build_integers(|rule| rule.baskets[0].store)),
        ("antecedent", build_itemset_array(rules.iter().map(|rule| rule.antecedent))),
        ("consequent", build_itemset_array(rules.iter().map(|rule| rule.consequent))),
        ("count", build_integers(|rule| rule.count_both_sides())),
        ("utility", build_integers(|rule| rule.compute_utility())),
        (
            "leverage",
            build_floats(|rule| {
                Some(rule.compute_determinant() / rule.count_itemset(0).pow(2) as f64)
            }),
        ),
        ("chi_square", build_floats(|rule| rule.compute_chi_square())),
        ("p_value", build_floats(|rule| Some(rule.compute_p_value()))),
        ("log_p_value", build_floats(|rule| Some(rule.compute_p_value().ln()))),
        ("improvement", build_floats(|rule| Some(rule.compute_improvement()))),
        ("is_most_confident", Arc::new(BooleanArray::from(is_most_confident))),
    ])
    .unwrap()
}

/// Returns queries on the table `rules`, each of which bounds its search. A top-k selects only its
/// sort key, because ties are broken arbitrarily.
fn list_queries() -> Vec<String> {
    let filters = [
        "leverage >= 0.0731",
        "p_value < 0.0731 AND improvement > 0",
        "log_p_value <= -1.5 AND array_has(antecedent, 2)",
        "chi_square > 1.731 AND consequent = [1]",
        "chi_square > 2.731 AND (consequent = [0] OR consequent = [2, 3])",
        "utility >= 40",
        "chi_square > 1.731 AND consequent = [2] AND utility > 5",
        "utility > 10 AND leverage > 0.0317",
        "count >= 2 AND improvement > 0.0731 AND cardinality(consequent) = 1",
    ];
    let columns = "store, antecedent, consequent, count, utility";
    let mut queries =
        Vec::from(filters.map(|filter| format!("SELECT {columns} FROM rules WHERE {filter}")));
    for (measure, clauses) in [
        ("leverage", "ORDER BY leverage DESC"),
        ("leverage", "WHERE utility > 20 ORDER BY leverage DESC"),
        ("p_value", "WHERE count % 2 = 0 ORDER BY p_value"),
        ("log_p_value", "WHERE improvement > 0 ORDER BY log_p_value, antecedent"),
        ("chi_square", "WHERE consequent = [4] ORDER BY chi_square DESC"),
        ("chi_square", "WHERE consequent = [0, 1] ORDER BY chi_square DESC NULLS LAST"),
        ("utility", "WHERE improvement > 0 ORDER BY utility DESC"),
        ("count", "WHERE leverage > 0.0317 ORDER BY count DESC"),
    ] {
        queries
            .push(format!("SELECT round({measure} * 1e6 + 0.1234) FROM rules {clauses} LIMIT 7"));
    }
    for measure in ["leverage", "count", "utility"] {
        queries.push(format!(
            "SELECT store, round({measure} * 1e6 + 0.1234) FROM rules \
             QUALIFY rank() OVER (PARTITION BY store ORDER BY {measure} DESC) <= 3"
        ));
    }
    queries
}

#[tokio::test(flavor = "multi_thread")]
async fn bounded_searches_match_brute_force() {
    for seed in 0..get_seed_count(3) {
        let rng = &mut Rng::with_seed(seed);
        let store_count = rng.i64(1..4);
        let generate_basket = |_| Basket {
            store: rng.i64(0..store_count),
            weight: rng.i64(1..4),
            items: rng.u32(..1 << ITEM_COUNT) | (rng.u32(..1 << ITEM_COUNT) & 0b11),
            values: (0..ITEM_COUNT).map(|_| rng.i64(-3..8)).collect(),
        };
        let mut baskets: Vec<_> = (0..8 * store_count).map(generate_basket).collect();
        baskets.sort_by_key(|basket| basket.store);

        let ctx = create_random_session(rng).await;
        register_partitioned_table(&ctx, "input", &build_basket_table(&baskets), rng);
        ctx.register_batch("all_rules", build_rule_table(&baskets)).unwrap();
        for query in list_queries() {
            let is_one_per_itemset = rng.u8(..3) == 0;
            let expected_rules = format!(
                "(SELECT * FROM all_rules WHERE is_most_confident OR NOT {is_one_per_itemset})"
            );
            let expected = query_sorted_rows(&ctx, &query.replace("rules", &expected_rules)).await;

            let has_pushdown = rng.u8(..4) > 0;
            query_rows(&ctx, &format!("SET mining.pushdown = {has_pushdown}")).await;
            let call = format!(
                "assoc_rules(input, items => products, utility => amounts, weight => copies, \
                 group_by => store, one_per_itemset => {is_one_per_itemset}{})",
                if has_pushdown { "" } else { ", min_count => 1" }
            );
            let sql = query.replace("rules", &call);
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

/// The expected rows come from a session without a memory limit and without pushdown.
#[tokio::test(flavor = "multi_thread")]
async fn bounded_searches_accept_spilled_input() {
    let limited_ctx = create_limited_session(900 << 10, RuntimeEnvBuilder::new());
    let unlimited_ctx = create_session(2, 512);
    query_rows(&unlimited_ctx, "SET mining.pushdown = false").await;
    // Items 0 and 1 nearly exclude each other, and the other items depend on them.
    let input = "(SELECT [value % 2, CASE WHEN value % 99 = 0 THEN 0 END, 2 + value % 4, \
                 6 + value % 3] AS items FROM range(40000))";
    for (measure, clauses) in [
        ("leverage", "ORDER BY leverage DESC LIMIT 9"),
        ("count", "ORDER BY count DESC LIMIT 9"),
        ("chi_square, improvement", "WHERE consequent = [0] AND chi_square > 5000"),
    ] {
        let sql = format!("SELECT {measure} FROM assoc_rules({input}, min_count => 1) {clauses}");
        let expected = query_sorted_rows(&unlimited_ctx, &sql).await;
        assert_eq!(query_sorted_rows(&limited_ctx, &sql).await, expected, "{sql}");
    }
    let sql = format!("SELECT count FROM assoc_rules({input}) WHERE leverage > 0.2");
    assert!(query_metric(&limited_ctx, &sql, "spill_count").await > 0.0);
}
