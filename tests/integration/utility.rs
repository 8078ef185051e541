//! The option `utility` matches brute force, its sums are exact, and invalid values are errors.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::memory_pool::create_limited_session;
use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_rows, query_sorted_rows,
    register_partitioned_table, try_query,
};

const ITEM_COUNT: u32 = 6;

/// One row of a table with a row per item.
#[derive(Clone, Copy)]
struct Sale {
    store: i64,
    id: i64,
    weight: i64,
    item: u32,
    amount: i64,
}

/// An itemset of one store. Bit `n` of `itemset` is item `n`.
#[derive(Clone, Copy)]
struct Pattern {
    store: i64,
    itemset: u32,
    count: i64,
    utility: i64,
}

impl Pattern {
    fn format_items(self) -> String {
        let items = (0..ITEM_COUNT).filter(|item| self.itemset >> item & 1 == 1);
        format!("[{}]", items.map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
    }

    fn format_row(self) -> String {
        format!("{} {} {} {}", self.store, self.format_items(), self.count, self.utility)
    }

    fn is_proper_subset_of(self, other: Self) -> bool {
        self.store == other.store
            && self.itemset != other.itemset
            && self.itemset & other.itemset == self.itemset
    }
}

/// Returns shuffled rows with repeated items, zero weights and, for some seeds, negative amounts.
fn generate_sales(rng: &mut Rng) -> Vec<Sale> {
    let min_amount = [0, -4, -15][rng.usize(..3)];
    let mut sales = Vec::new();
    for id in 0..rng.i64(1..25) {
        let store = rng.i64(0..2);
        let weight = rng.i64(0..4);
        for _ in 0..rng.usize(1..8) {
            let item = rng.u32(..ITEM_COUNT);
            sales.push(Sale { store, id, weight, item, amount: rng.i64(min_amount..20) });
        }
    }
    rng.shuffle(&mut sales);
    sales
}

fn register_sales(ctx: &SessionContext, sales: &[Sale], rng: &mut Rng) {
    let build_column = |get_value: fn(&Sale) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(sales.iter().map(get_value)))
    };
    let table = RecordBatch::try_from_iter([
        ("store", build_column(|sale| sale.store)),
        ("id", build_column(|sale| sale.id)),
        ("w", build_column(|sale| sale.weight)),
        ("item", build_column(|sale| sale.item.into())),
        ("amount", build_column(|sale| sale.amount)),
    ]);
    register_partitioned_table(ctx, "sales", &table.unwrap(), rng);
}

/// Returns every itemset that occurs in a store.
fn mine_brute_force(sales: &[Sale]) -> Vec<Pattern> {
    let mut baskets = BTreeMap::<_, Vec<_>>::new();
    sales.iter().for_each(|&sale| baskets.entry(sale.id).or_default().push(sale));

    let mut patterns = Vec::new();
    for store in 0..2 {
        for itemset in 1..1 << ITEM_COUNT {
            let mut pattern = Pattern { store, itemset, count: 0, utility: 0 };
            for basket in baskets.values().filter(|basket| basket[0].store == store) {
                let matches = basket.iter().filter(|sale| itemset >> sale.item & 1 == 1);
                if matches.clone().fold(0, |items, sale| items | 1 << sale.item) == itemset {
                    pattern.count += basket[0].weight;
                    pattern.utility += matches.map(|sale| sale.amount * sale.weight).sum::<i64>();
                }
            }
            patterns.extend((pattern.count > 0).then_some(pattern));
        }
    }
    patterns
}

/// Selects the patterns of `function` among the `frequent` ones.
fn select_kind(function: &str, frequent: &[Pattern]) -> Vec<Pattern> {
    let is_subsumed = |pattern: Pattern| {
        let mut supersets = frequent.iter().filter(|&&other| pattern.is_proper_subset_of(other));
        match function {
            "closed_itemsets" => supersets.any(|other| other.count == pattern.count),
            "maximal_itemsets" => supersets.next().is_some(),
            _ => false,
        }
    };
    frequent.iter().copied().filter(|&pattern| !is_subsumed(pattern)).collect()
}

/// Returns the input and the options of a call on `sales`, in a random format and numeric type.
fn generate_arguments(rng: &mut Rng) -> String {
    let amount =
        ["amount", "amount::INT", "amount::DECIMAL(9, 2)", "amount::DOUBLE"][rng.usize(..4)];
    let input = if rng.bool() {
        format!("sales, id => id, item => item, utility => {amount}")
    } else {
        format!(
            "(SELECT store, w, array_agg(item) AS items, array_agg({amount}) AS amounts FROM sales \
             GROUP BY store, id, w), utility => amounts"
        )
    };
    // A contrast packs two counts into each weight, which must not affect the utilities.
    let contrast = if rng.bool() { ", contrast => w > 1" } else { "" };
    format!("{input}, group_by => store, weight => w{contrast}")
}

const COLUMNS: &str = "store, items, count, utility::BIGINT AS total";

/// A condition in SQL, and the same condition in Rust.
type Condition = (&'static str, fn(&Pattern) -> bool);

const FILTERS: [Condition; 6] = [
    ("true", |_| true),
    ("utility >= 60", |pattern| pattern.utility >= 60),
    ("utility > -3 AND length >= 2", |pattern| {
        pattern.utility > -3 && pattern.itemset.count_ones() >= 2
    }),
    ("utility < 30", |pattern| pattern.utility < 30),
    ("array_has(items, 2) AND store = 1", |pattern| pattern.itemset & 4 != 0 && pattern.store == 1),
    ("utility >= 90 OR count = 2", |pattern| pattern.utility >= 90 || pattern.count == 2),
];

#[tokio::test(flavor = "multi_thread")]
async fn filtered_itemsets_equal_brute_force() {
    for seed in 0..get_seed_count(12) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let sales = generate_sales(rng);
        register_sales(&ctx, &sales, rng);
        query_rows(&ctx, &format!("SET mining.pushdown = {}", seed % 3 > 0)).await;

        let min_count = rng.i64(1..4);
        let min_utility = rng.i64(-10..80);
        let mut frequent = mine_brute_force(&sales);
        frequent.retain(|pattern| pattern.count >= min_count);
        for (function, option, min_utility) in [
            ("high_utility_itemsets", format!(", min_utility => {min_utility}"), min_utility),
            (
                "frequent_itemsets",
                ["", ", algorithm => 'apriori'"][rng.usize(..2)].into(),
                i64::MIN,
            ),
            ("closed_itemsets", ["", ", among => true"][rng.usize(..2)].into(), i64::MIN),
            ("maximal_itemsets", String::new(), i64::MIN),
        ] {
            let (filter, is_selected) = FILTERS[rng.usize(..FILTERS.len())];
            let sql = format!(
                "SELECT {COLUMNS} FROM {function}({}, min_count => {min_count}{option}) \
                 WHERE {filter}",
                generate_arguments(rng)
            );
            let patterns = select_kind(function, &frequent).into_iter().filter(is_selected);
            let mut expected: Vec<_> = patterns
                .filter(|pattern| pattern.utility >= min_utility)
                .map(Pattern::format_row)
                .collect();
            expected.sort();
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn top_k_without_a_threshold_equals_brute_force() {
    for seed in 0..get_seed_count(10) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let sales = generate_sales(rng);
        register_sales(&ctx, &sales, rng);

        for function in ["high_utility_itemsets", "closed_itemsets"] {
            let (filter, is_selected) = FILTERS[rng.usize(..FILTERS.len())];
            let mut patterns = select_kind(function, &mine_brute_force(&sales));
            patterns.retain(is_selected);
            let key = ["utility", "utility", "count"][rng.usize(..3)];
            // The text of the items sorts like the list, once the closing bracket sorts first.
            patterns.sort_by_key(|pattern| {
                let value = if key == "count" { pattern.count } else { pattern.utility };
                (-value, pattern.format_items().replace(']', ""), pattern.store)
            });

            let k = rng.usize(1..12);
            let call = format!("{function}({}) WHERE {filter}", generate_arguments(rng));
            let order = format!("ORDER BY {key} DESC, items, store");
            let sql = if rng.bool() {
                patterns.truncate(k);
                format!("SELECT {COLUMNS} FROM {call} {order} LIMIT {k}")
            } else {
                let mut row_counts = [0; 2];
                patterns.retain(|pattern| {
                    row_counts[pattern.store as usize] += 1;
                    row_counts[pattern.store as usize] <= k
                });
                format!(
                    "SELECT {COLUMNS} FROM {call} \
                     QUALIFY row_number() OVER (PARTITION BY store {order}) <= {k} {order}"
                )
            };
            let expected: Vec<_> = patterns.into_iter().map(Pattern::format_row).collect();
            assert_eq!(query_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

/// Returns a call on `rows` of `(id, item, amount)`, with further `options`.
fn format_call(rows: &str, options: &str) -> String {
    format!(
        "high_utility_itemsets((SELECT * FROM (VALUES {rows}) AS t(id, item, amount)), id => id, \
         item => item, {options})"
    )
}

async fn query_utilities(ctx: &SessionContext, call: &str) -> Vec<String> {
    query_rows(ctx, &format!("SELECT items, utility FROM {call} ORDER BY items")).await
}

#[tokio::test(flavor = "multi_thread")]
async fn float_sums_are_rounded_once_in_any_row_order() {
    // The expected sums are those of Python's `math.fsum`. Store 2 must not affect the others.
    let mut rows = vec![(0, "a", 0.1); 10];
    rows.extend([
        (0, "b", 1e9),
        (0, "b", 0.001),
        (0, "b", -1e9),
        (1, "a", 5e-324),
        (1, "a", 5e-324),
    ]);
    rows.extend([(2, "a", 1e300), (2, "a", 1e-300)]);
    let expected = ["0 [a] 1.0", "0 [b] 0.001", "1 [a] 1e-323", "2 [a] 1e300"];
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        rng.shuffle(&mut rows);
        let columns: [(_, ArrayRef); 4] = [
            ("id", Arc::new(Int64Array::from_iter_values(0..rows.len() as i64))),
            ("store", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))),
            ("item", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.1)))),
            ("amount", Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.2)))),
        ];
        register_partitioned_table(
            &ctx,
            "sales",
            &RecordBatch::try_from_iter(columns).unwrap(),
            rng,
        );
        let sql = "SELECT store, items, utility FROM high_utility_itemsets(sales, id => id, \
                   item => item, utility => amount, group_by => store, min_utility => 0)";
        assert_eq!(query_sorted_rows(&ctx, sql).await, expected, "seed {seed}");
    }
}

#[tokio::test]
async fn min_utility_is_compared_exactly() {
    let ctx = create_session(1, 8192);
    let large_rows = "(1, 'a', 9007199254740992), (2, 'b', 9007199254740992), (3, 'b', 1)";
    let decimal_rows = "(1, 'a', '10.1'), (2, 'b', '10.099999999999999999')";
    for (rows, options, expected) in [
        (large_rows, "utility => amount, min_utility => 9007199254740993", "[b] 9007199254740993"),
        ("(1, 'a', -2), (2, 'b', -3)", "utility => amount, min_utility => -2.5", "[a] -2"),
        (
            decimal_rows,
            "utility => amount::DECIMAL(38, 18), min_utility => 10.1",
            "[a] 10.100000000000000000",
        ),
        // The exact sum is below the threshold, and is rounded up to it.
        (
            "(1, 'a', 0.1), (2, 'a', 0.2), (3, 'b', 0.3)",
            "utility => amount, min_utility => 0.30000000000000004",
            "[a] 0.30000000000000004",
        ),
    ] {
        assert_eq!(query_utilities(&ctx, &format_call(rows, options)).await, [expected]);
    }
}

#[tokio::test]
async fn ancestors_sum_their_descendants_and_record_items_add_nothing() {
    let ctx = create_session(2, 2);
    let rows = "(1, 'a', 1), (1, 'b', 10), (2, 'a', 100), (2, 'c', 1000), (2, NULL, 10000)";
    let taxonomy = "taxonomy => (SELECT * FROM (VALUES ('a', 'x'), ('b', 'x')) AS t(item, kind))";
    let call = format_call(rows, &format!("utility => amount, min_utility => 101, {taxonomy}"));
    let expected = ["[a] 101", "[a, c] 1100", "[c] 1000", "[c, kind=x] 1100", "[kind=x] 111"];
    assert_eq!(query_utilities(&ctx, &call).await, expected);

    let sql = "high_utility_itemsets((SELECT * FROM (VALUES (['a', 'b'], [1, 10], 'x'), (['a'], \
               [100], 'y')) AS t(item, amounts, store)), items => item, columns => [store], \
               utility => amounts, min_utility => 11)";
    let expected = [
        "[item=a] 101",
        "[item=a, item=b] 11",
        "[item=a, item=b, store=x] 11",
        "[item=a, store=y] 100",
    ];
    assert_eq!(query_utilities(&ctx, sql).await, expected);
}

#[tokio::test]
async fn ids_attributes_and_item_thresholds_combine_with_utility() {
    let ctx = create_session(2, 2);
    let rows = "(7, 1, 1), (7, 2, 10), (5, 1, 100)";
    let attributes = "attributes => (VALUES (1, 30), (2, 40))";
    let call = format_call(rows, &format!("utility => amount, with_ids => true, {attributes}"));
    let sql = format!("SELECT items, ids, column2, utility FROM {call} WHERE utility > 10");
    let expected = ["[1, 2] [7] [30, 40] 11", "[1] [5, 7] [30] 101"];
    assert_eq!(query_sorted_rows(&ctx, &sql).await, expected);

    let options = "utility => amount, min_count => 2, item_support => (VALUES (2, 0.5))";
    let call = format_call(rows, options).replace("high_utility", "frequent");
    assert_eq!(query_utilities(&ctx, &call).await, ["[1] 101", "[1, 2] 11", "[2] 10"]);

    let call = format_call(rows, "utility => amount, min_count => 1, among => utility != 11");
    let call = call.replace("high_utility", "maximal");
    assert_eq!(query_utilities(&ctx, &call).await, ["[1] 101", "[2] 10"]);
}

#[tokio::test]
async fn top_k_by_count_prunes_ties_if_utility_is_selected() {
    let sql = "SELECT items, utility \
               FROM frequent_itemsets((SELECT range(60) AS items, range(1, 61) AS amounts), \
               utility => amounts) ORDER BY count DESC, items LIMIT 2";
    assert_eq!(query_rows(&create_session(1, 8192), sql).await, ["[0] 1", "[0, 1] 3"]);
}

async fn assert_fails(ctx: &SessionContext, call: &str, expected_fragment: &str) {
    let result = try_query(ctx, &format!("SELECT items FROM {call}")).await;
    let message = result.expect_err(call).to_string();
    assert!(message.contains(expected_fragment), "expected {expected_fragment:?} in {message}");
}

#[tokio::test]
async fn invalid_values_are_errors_that_name_the_basket() {
    let ctx = create_session(2, 8192);
    for (amount, options, expected_fragment) in [
        ("NULL", "utility => amount", "utility is NULL for id 7"),
        ("'NaN'::DOUBLE", "utility => amount", "utility is NaN for id 7"),
        ("'-inf'::DOUBLE", "utility => amount", "utility is -inf for id 7"),
        ("18446744073709551615", "utility => amount::BIGINT UNSIGNED", "615 for id 7"),
        ("9223372036854775807", "utility => amount", "overflows at id 7"),
        ("4611686018427387904", "utility => amount, weight => id", "overflows at id 7"),
        ("1e308", "utility => amount, weight => id", "overflows at id 7"),
        ("9e37", "utility => amount::DECIMAL(38, 0), weight => id", "overflows at id 7"),
    ] {
        let rows = format!("(1, 'a', 1), (7, 'a', {amount})");
        let call = format_call(&rows, &format!("{options}, min_count => 1"));
        assert_fails(&ctx, &call, expected_fragment).await;
    }
    for (amounts, expected_fragment) in [
        ("[1]", "the basket [b, c] has the item count 2 and the value count 1"),
        ("[1, NULL]", "utility is NULL for the basket [b, c]"),
        ("NULL", "utility is NULL for the basket [b, c]"),
        ("[9223372036854775807, 1]", "overflows at the basket ['b', 'c']"),
    ] {
        let call = format!(
            "high_utility_itemsets((VALUES (['a'], [1]), (['b', 'c'], {amounts})), \
             utility => column2, min_utility => 1)"
        );
        assert_fails(&ctx, &call, expected_fragment).await;
    }
}

#[tokio::test]
async fn invalid_calls_are_rejected_at_planning() {
    let ctx = create_session(1, 8192);
    let input = "(SELECT 1 AS id, 'a' AS item, ['a'] AS items, 2 AS amount, [2] AS amounts)";
    for (options, expected_fragment) in [
        ("items => items, min_utility => 1", "the option utility is required"),
        ("items => items, utility => amounts", "the search is unbounded"),
        ("items => items, utility => amount", "utility must be a list"),
        ("items => items, utility => items", "utility must be a number or a list of numbers"),
        ("id => id, item => item, utility => amounts", "utility must be a number, but"),
        ("columns => [item], utility => amount", "utility requires a row per item"),
    ] {
        let call = format!("high_utility_itemsets({input}, {options})");
        assert_fails(&ctx, &call, expected_fragment).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn input_that_exceeds_the_memory_pool_is_an_error() {
    let ctx = create_limited_session(1 << 19, RuntimeEnvBuilder::new());
    let call = "frequent_itemsets(range(100000), id => value / 10, item => value % 7, \
                utility => value, min_support => 0.5)";
    assert_fails(&ctx, call, "Resources exhausted").await;
}
