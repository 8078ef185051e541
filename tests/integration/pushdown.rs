//! Pushing a filter or a top-k into the search reduces the work and does not change the result.
//!
//! The expected rows come from the same SQL over a table of patterns computed by brute force.

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows,
};
use crate::itemsets::{
    Basket, ITEM_COUNT, count_support, generate_baskets, iter_items, mine_brute_force,
    mine_rules_brute_force,
};

const PRICE_DOMAINS: [&[&str]; 4] = [
    &["0", "1", "2", "3", "5"],
    &["-3", "-1", "0", "2", "4"],
    &["0.1", "0.2", "0.3", "0.6", "-0.0"],
    &["'NaN'", "'inf'", "'-inf'", "1", "2", "3", "1e300"],
];

/// Random baskets in the table `t`, and a price and an aisle for each item in the table `a`.
struct PricedDataset {
    baskets: Vec<Basket>,
    price_domain: &'static [&'static str],
    price_type: &'static str,
    item_prices: Vec<&'static str>,
}

impl PricedDataset {
    async fn new(ctx: &SessionContext, rng: &mut Rng) -> Self {
        let domain_index = rng.usize(..PRICE_DOMAINS.len());
        let price_domain = PRICE_DOMAINS[domain_index];
        let price_type = if domain_index < 2 {
            ["INT", "DECIMAL(6, 2)", "REAL"][rng.usize(..3)]
        } else {
            "DOUBLE"
        };
        let item_prices =
            (0..ITEM_COUNT).map(|_| price_domain[rng.usize(..price_domain.len())]).collect();
        let mut dataset =
            Self { baskets: generate_baskets(rng), price_domain, price_type, item_prices };
        dataset.baskets.push(Basket { items: 0b111, weight: 2, group: None });
        let baskets = dataset.baskets.iter().filter(|basket| basket.items > 0);
        let baskets = baskets
            .map(|basket| format!("{}, {}", format_list(basket.items, format_item), basket.weight));
        create_table(ctx, "t(x, w)", baskets.collect()).await;
        dataset.baskets.retain(|basket| basket.items > 0);
        let attributes = (0..ITEM_COUNT).map(|item| {
            format!("{}, {}, {}", format_item(item), dataset.format_price(item), format_aisle(item))
        });
        create_table(ctx, "a(item, price, aisle)", attributes.collect()).await;
        dataset
    }

    fn format_price(&self, item: usize) -> String {
        format!("CAST({} AS {})", self.item_prices[item], self.price_type)
    }

    /// Formats the SQL lists of the items, prices and aisles of `itemset`.
    fn format_lists(&self, itemset: u32) -> String {
        [
            format_list(itemset, format_item),
            format_list(itemset, |item| self.format_price(item)),
            format_list(itemset, format_aisle),
        ]
        .join(", ")
    }

    fn format_counts(&self, itemset: u32) -> String {
        let count = count_support(&self.baskets, itemset);
        let total = count_support(&self.baskets, 0);
        format!("{count}, CAST({count} AS DOUBLE) / {total}")
    }

    async fn create_expected_table(&self, ctx: &SessionContext, itemsets: Vec<u32>) {
        let format_row = |itemset: u32| {
            format!(
                "{itemset}, {}, {}, {}",
                self.format_lists(itemset),
                itemset.count_ones(),
                self.format_counts(itemset)
            )
        };
        create_table(
            ctx,
            "expected(bits, items, price, aisle, length, count, support)",
            itemsets.into_iter().map(format_row).collect(),
        )
        .await;
    }

    /// Generates a predicate tree of at most `depth` levels. Each of `lists` is the name of a list
    /// column and the prefix of its attribute columns.
    fn generate_predicate(&self, rng: &mut Rng, lists: &[(&str, &str)], depth: u8) -> String {
        if depth > 0 && rng.u8(..3) > 0 {
            let left = self.generate_predicate(rng, lists, depth - 1);
            let right = self.generate_predicate(rng, lists, depth - 1);
            return match rng.u8(..7) {
                0..3 => format!("({left} AND {right})"),
                3..5 => format!("({left} OR {right})"),
                5 => format!("NOT ({left})"),
                _ => format!("(({left}) IS NOT TRUE)"),
            };
        }
        let (items, prefix) = lists[rng.usize(..lists.len())];
        let operator = ["<", "<=", ">", ">=", "=", "<>"][rng.usize(..6)];
        let item = format_item(rng.usize(..=ITEM_COUNT));
        let itemset =
            format_list(rng.u32(1..1 << ITEM_COUNT) & rng.u32(..) | 1 << rng.u32(..3), format_item);
        let price =
            format!("CAST({} AS DOUBLE)", self.price_domain[rng.usize(..self.price_domain.len())]);
        let small_integer = rng.u8(1..5);
        let fraction = f64::from(rng.u8(1..10)) / 10.0;
        match rng.u8(..22) {
            0 => format!("count {operator} {}", rng.u8(1..12)),
            1 => format!("count {operator} {}.5", rng.u8(1..12)),
            2 => format!("support {operator} {fraction}"),
            3 => format!("cardinality({items}) {operator} {small_integer}"),
            4 => format!("array_length({items}) BETWEEN 2 AND {small_integer}"),
            5 => format!("array_has({items}, {item})"),
            6 => format!("{item} {operator} ANY({items})"),
            7 => format!("{item} {operator} ALL({items})"),
            8 => format!("{items} @> {itemset}"),
            9 => format!("{items} <@ {itemset}"),
            10 => format!("array_has_any({items}, {itemset})"),
            11 => format!("{items} {} {itemset}", ["=", "<>"][rng.usize(..2)]),
            12 => format!("array_has({prefix}aisle, {})", format_aisle(rng.usize(..3))),
            13 | 14 => format!("array_sum({prefix}price) {operator} {price}"),
            15 => format!("array_avg({prefix}price) {operator} {price}"),
            16 => format!("array_min({prefix}price) {operator} {price}"),
            17 => format!("array_max({prefix}price) {operator} {small_integer}"),
            18 => format!(
                "array_max({prefix}price) - array_min({prefix}price) {operator} {small_integer}"
            ),
            19 if lists.len() > 1 => format!("confidence {operator} {fraction}"),
            20 if lists.len() > 1 => format!("lift {operator} {}", fraction + 0.55),
            19 => format!("length IN (1, {small_integer})"),
            20 => format!("array_has({items}, NULL)"),
            _ => "count % 2 = 0".into(),
        }
    }
}

fn format_item(item: usize) -> String {
    format!("'i{item}'")
}

fn format_aisle(item: usize) -> String {
    format!("'a{}'", item % 3)
}

fn format_list(itemset: u32, format_value: impl Fn(usize) -> String) -> String {
    format!("[{}]", iter_items(itemset).map(format_value).collect::<Vec<_>>().join(", "))
}

async fn create_table(ctx: &SessionContext, table: &str, values: Vec<String>) {
    let name = table.split('(').next().unwrap();
    query_rows(
        ctx,
        &format!(
            "CREATE OR REPLACE TABLE {name} AS SELECT * FROM (VALUES ({})) AS {table}",
            values.join("), (")
        ),
    )
    .await;
}

/// Asserts that `query` returns the same rows with `$` replaced by the table `expected` and by
/// `call`, with pushdown on and off.
async fn assert_matches_expected_table(ctx: &SessionContext, query: &str, call: &str) {
    let expected = query_sorted_rows(ctx, &query.replace('$', "expected")).await;
    for pushdown in [false, true] {
        query_rows(ctx, &format!("SET mining.pushdown = {pushdown}")).await;
        let sql = query.replace('$', call);
        assert_eq!(query_sorted_rows(ctx, &sql).await, expected, "pushdown {pushdown}: {sql}");
    }
}

const OPTIONS: &str = "items => x, weight => w, attributes => a, min_count => 2";

#[tokio::test(flavor = "multi_thread")]
async fn filters_and_top_k_on_itemsets_equal_brute_force() {
    for seed in 0..get_seed_count(9) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let dataset = PricedDataset::new(&ctx, rng).await;
        let function =
            ["frequent_itemsets", "closed_itemsets", "maximal_itemsets"][seed as usize % 3];
        dataset
            .create_expected_table(&ctx, mine_brute_force(function, &dataset.baskets, 2, |_| true))
            .await;
        for round in 0..6 {
            let predicate = dataset.generate_predicate(rng, &[("items", "")], round % 3);
            let (order, columns) = [
                ("count DESC", "count"),
                ("support DESC, items", "items"),
                ("count DESC, length DESC, items DESC", "items"),
                ("count DESC, length", "count, length"),
                ("count DESC, aisle, items", "items"),
            ][rng.usize(..5)];
            let query = match round {
                0..4 => format!("SELECT items, count FROM $ WHERE {predicate}"),
                _ => format!(
                    "SELECT {columns} FROM $ WHERE {predicate} ORDER BY {order} LIMIT {} OFFSET {}",
                    rng.u8(1..9),
                    rng.u8(..3)
                ),
            };
            assert_matches_expected_table(&ctx, &query, &format!("{function}(t, {OPTIONS})")).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_and_top_k_on_rules_equal_brute_force() {
    for seed in 0..get_seed_count(3) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let mut dataset = PricedDataset::new(&ctx, rng).await;
        // Shorter rules reduce the planning time of the table of expected rows.
        query_rows(
            &ctx,
            "CREATE OR REPLACE TABLE t AS SELECT array_remove(x, 'i5') AS x, w FROM t",
        )
        .await;
        dataset.baskets.iter_mut().for_each(|basket| basket.items &= 0b11111);
        let count_itemset = |itemset| count_support(&dataset.baskets, itemset) as f64;
        let format_row = |(antecedent, consequent): (u32, u32)| {
            let confidence = count_itemset(antecedent | consequent) / count_itemset(antecedent);
            let lift = count_itemset(antecedent | consequent) * count_itemset(0)
                / (count_itemset(antecedent) * count_itemset(consequent));
            format!(
                "{}, {}, {}, {confidence:?}, {lift:?}",
                dataset.format_lists(antecedent),
                dataset.format_lists(consequent),
                dataset.format_counts(antecedent | consequent)
            )
        };
        let table = "expected(antecedent, antecedent_price, antecedent_aisle, consequent, \
                     consequent_price, consequent_aisle, count, support, confidence, lift)";
        create_table(
            &ctx,
            table,
            mine_rules_brute_force(&dataset.baskets, 2).into_iter().map(format_row).collect(),
        )
        .await;
        for round in 0..12 {
            let predicate = dataset.generate_predicate(
                rng,
                &[("antecedent", "antecedent_"), ("consequent", "consequent_")],
                round % 3,
            );
            let order =
                if round < 9 { "" } else { "ORDER BY count DESC, antecedent, consequent LIMIT 7" };
            let query = format!(
                "SELECT antecedent, consequent, count, lift FROM $ WHERE {predicate} {order}"
            );
            assert_matches_expected_table(&ctx, &query, &format!("assoc_rules(t, {OPTIONS})"))
                .await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn among_equals_brute_force() {
    for seed in 0..get_seed_count(5) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let dataset = PricedDataset::new(&ctx, rng).await;
        dataset
            .create_expected_table(
                &ctx,
                mine_brute_force("frequent_itemsets", &dataset.baskets, 2, |_| true),
            )
            .await;
        for round in 0..6 {
            let function = ["closed_itemsets", "maximal_itemsets"][round % 2];
            let predicate = dataset.generate_predicate(rng, &[("items", "")], round as u8 / 2);
            let matching_itemsets =
                query_rows(&ctx, &format!("SELECT bits FROM expected WHERE {predicate}")).await;
            let itemsets = mine_brute_force(function, &dataset.baskets, 2, |itemset| {
                matching_itemsets.contains(&itemset.to_string())
            });
            let mut expected: Vec<_> = itemsets
                .into_iter()
                .map(|itemset| format_list(itemset, format_item).replace('\'', ""))
                .collect();
            expected.sort();
            let sql = format!("SELECT items FROM {function}(t, {OPTIONS}, among => {predicate})");
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "{sql}");
        }
    }
}

#[tokio::test]
async fn each_constraint_class_reduces_visited_nodes() {
    let ctx = create_session(1, 8192);
    // A hash of the basket id and the item puts each of 16 items in about 80% of the baskets.
    query_rows(&ctx, "CREATE TABLE t AS SELECT b.value AS id, i.value AS item FROM range(400) b, range(16) i \
                WHERE (b.value * 7919 + i.value * 104729) * (b.value + i.value * 31 + 17) % 1009 < 800").await;
    query_rows(
        &ctx,
        "CREATE TABLE a AS SELECT value, value + 1 AS price, value - 2 AS profit FROM range(16)",
    )
    .await;
    let format_query =
        |function| format!("SELECT count FROM {function}(t, min_count => 60, attributes => a)");
    for (function, clauses, expected_label) in [
        ("frequent_itemsets", "WHERE count >= 200", "(anti-monotone)"),
        ("frequent_itemsets", "WHERE length <= 2", "(anti-monotone)"),
        ("frequent_itemsets", "WHERE array_sum(price) <= 15", "(anti-monotone)"),
        ("frequent_itemsets", "WHERE array_max(price) - array_min(price) <= 4", "(anti-monotone)"),
        ("frequent_itemsets", "WHERE array_sum(price) >= 115", "(monotone, data-anti-monotone)"),
        ("frequent_itemsets", "WHERE array_max(price) <= 7", "(succinct, anti-monotone)"),
        (
            "frequent_itemsets",
            "WHERE items @> [1, 5, 9, 12]",
            "(succinct, monotone, data-succinct)",
        ),
        ("frequent_itemsets", "WHERE array_avg(price) >= 14", "(convertible)"),
        ("frequent_itemsets", "WHERE array_sum(profit) <= 3", "(convertible)"),
        ("frequent_itemsets", "WHERE length <= 2 OR items @> [1, 2, 3, 4]", "(compound)"),
        ("frequent_itemsets", "ORDER BY count DESC LIMIT 20", "top_k=20"),
        ("closed_itemsets", "WHERE array_sum(price) <= 15", "(anti-monotone)"),
        ("closed_itemsets", "ORDER BY support DESC LIMIT 10 OFFSET 10", "top_k=20"),
        ("maximal_itemsets", "WHERE items @> [1, 5, 9, 12]", "(succinct, monotone, data-succinct)"),
        (
            "assoc_rules",
            "WHERE cardinality(antecedent) <= 2 AND consequent = [3]",
            "(anti-monotone)",
        ),
        ("assoc_rules", "ORDER BY count DESC LIMIT 20", "top_k=20"),
    ] {
        let unfiltered_sql =
            format_query(if function == "assoc_rules" { "frequent_itemsets" } else { function });
        let unpruned_count = query_metric(&ctx, &unfiltered_sql, "nodes_visited").await;
        let sql = format!("{} {clauses}", format_query(function));
        let pruned_count = query_metric(&ctx, &sql, "nodes_visited").await;
        assert!(
            5.0 * pruned_count < unpruned_count,
            "expected under 20% of {unpruned_count} nodes visited, got {pruned_count}: {sql}"
        );
        let plan = query_rows(&ctx, &format!("EXPLAIN ANALYZE {sql}")).await.concat();
        assert!(plan.contains(expected_label), "expected {expected_label} in {plan}");
    }
    let sql = format_query("frequent_itemsets") + " WHERE array_sum(price) >= 115";
    assert!(
        query_metric(&ctx, &sql, "rows_pruned").await > 100.0,
        "expected rows_pruned above 100, for the baskets whose total price is below 115"
    );
}

#[tokio::test]
async fn filters_and_projections_are_pushed_into_search_and_scan() {
    let ctx = create_session(2, 8192);
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("sales.parquet").display().to_string();
    query_rows(&ctx, &format!("COPY (SELECT * FROM demo_shop(100)) TO '{file}'")).await;
    let call =
        format!("closed_itemsets('{file}', id => order_id, item => product, group_by => region)");
    query_rows(
        &ctx,
        &format!(
            "CREATE VIEW v AS SELECT region AS area, items AS set, count AS n, support FROM {call}"
        ),
    )
    .await;
    query_rows(&ctx, "PREPARE p(TEXT, INT) AS WITH c AS (SELECT * FROM v) \
        SELECT set FROM c WHERE area = $1 AND array_has(set, 'jam') AND n >= $2 ORDER BY n DESC LIMIT 3").await;
    let plan =
        ctx.sql("EXECUTE p('north', 2)").await.unwrap().create_physical_plan().await.unwrap();
    let plan = datafusion::physical_plan::displayable(plan.as_ref()).indent(false).to_string();
    for fragment in [
        "array_has(items, Utf8(\"jam\")) (succinct, monotone, data-succinct)",
        "count >= 2 (anti-monotone)",
        "top_k=3, columns=[items, count]",
        "projection=[order_id, region, product]",
        "predicate=region@3 = north",
    ] {
        assert!(plan.contains(fragment), "expected {fragment} in {plan}");
    }
}
