//! `analyze_contributions` matches brute force, for sums and ratios, with and without pushdown.

use std::collections::BTreeMap;

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, format_cells, get_seed_count, query_metric, query_rows,
    try_query,
};
use crate::itemsets::{Basket, count_support, generate_baskets, iter_items, mine_brute_force};

/// A basket with its contrast value, and the `metric` and `per` of each of its rows.
struct Order {
    basket: Basket,
    is_target: Option<bool>,
    rows: Vec<OrderRow>,
}

struct OrderRow {
    item: Option<usize>,
    metric: Option<i64>,
    per: Option<i64>,
}

/// The numeric columns of a segment, in the order of `MEASURES`. NaN represents NULL.
type Measures = [f64; 7];

const MEASURES: &str = "count, target_value, other_value, difference, relative_difference, \
                        unexpected_difference, contribution";

/// The measures of each segment, keyed by its group and its items.
type SegmentMap = BTreeMap<String, Measures>;

/// A condition in SQL, and the same condition on a segment's length, count and contribution.
type Condition = (&'static str, fn(u32, u64, f64) -> bool);

const FILTERS: [Condition; 7] = [
    ("true", |_, _, _| true),
    ("contribution >= 4", |_, _, contribution| contribution >= 4.0),
    ("contribution < -2 AND count >= 3", |_, count, contribution| {
        contribution < -2.0 && count >= 3
    }),
    ("abs(contribution) > 6 AND length <= 3", |length, _, contribution| {
        contribution.abs() > 6.0 && length <= 3
    }),
    ("contribution BETWEEN -5 AND 0", |_, _, contribution| (-5.0..=0.0).contains(&contribution)),
    ("abs(contribution) >= 2 AND (count <= 2 OR length = 1)", |length, count, contribution| {
        contribution.abs() >= 2.0 && (count <= 2 || length == 1)
    }),
    ("length >= 2", |length, _, _| length >= 2),
];

/// A sort key in SQL, and the score of a contribution that is lowest in the first row.
type SortOrder = (&'static str, fn(f64) -> f64);

const SORT_ORDERS: [SortOrder; 3] = [
    ("contribution", |contribution| contribution),
    ("contribution DESC", |contribution| -contribution),
    ("abs(contribution) DESC", |contribution| -contribution.abs()),
];

const INPUTS: [&str; 2] = [
    "t, id => id, item => item",
    "(SELECT g, w, side, array_agg(item) AS basket, sum(m) AS m, sum(p) AS p FROM t \
     GROUP BY id, g, w, side), items => basket",
];

fn generate_orders(rng: &mut Rng) -> Vec<Order> {
    let baskets = generate_baskets(rng);
    let generate_order = |mut basket: Basket| {
        let is_target = (rng.u8(..8) > 0).then(|| rng.bool());
        basket.group = basket.group.or(Some(0));
        let generate_row = |item| OrderRow {
            item,
            metric: (rng.u8(..6) > 0).then(|| rng.i64(-2..6)),
            per: (rng.u8(..6) > 0).then(|| rng.i64(0..3)),
        };
        let rows = iter_items(basket.items).map(Some).chain([None]).map(generate_row).collect();
        Order { basket, is_target, rows }
    };
    baskets.into_iter().map(generate_order).collect()
}

async fn create_table(ctx: &SessionContext, orders: &[Order]) {
    fn format_value(value: Option<impl ToString>) -> String {
        value.map_or("NULL".into(), |value| value.to_string())
    }
    let mut rows = Vec::new();
    for (id, Order { basket, is_target, rows: order_rows }) in orders.iter().enumerate() {
        let keys =
            [format_value(basket.group), basket.weight.to_string(), format_value(*is_target)];
        for row in order_rows {
            let values = [format_value(row.item), format_value(row.metric), format_value(row.per)];
            rows.push(format!("({id}, {}, {})", keys.join(", "), values.join(", ")));
        }
    }
    let columns = "id INT, g INT, w INT, side BOOLEAN, item INT, m INT, p INT";
    query_rows(ctx, &format!("CREATE TABLE t ({columns}) AS VALUES {}", rows.join(", "))).await;
}

/// Returns the metric of the target side and of the other side of `orders`.
fn compute_values<'a>(orders: impl Iterator<Item = &'a Order> + Clone, is_ratio: bool) -> [f64; 2] {
    [true, false].map(|is_target| {
        let sum_column = |get_value: fn(&OrderRow) -> Option<i64>| {
            let sum_order = |order: &Order| {
                order.rows.iter().filter_map(get_value).sum::<i64>() * order.basket.weight as i64
            };
            let side = orders.clone().filter(|order| order.is_target == Some(is_target));
            side.map(sum_order).sum::<i64>() as f64
        };
        sum_column(|row| row.metric) / if is_ratio { sum_column(|row| row.per) } else { 1.0 }
    })
}

fn compute_segments(orders: &[Order], is_ratio: bool, (_, is_selected): Condition) -> SegmentMap {
    let mut segments = SegmentMap::new();
    for group in 0..2 {
        let is_in_group =
            |order: &&Order| order.basket.group == Some(group) && order.is_target.is_some();
        let orders = orders.iter().filter(is_in_group);
        let baskets: Vec<_> = orders.clone().map(|order| order.basket).collect();
        let [total_target, total_other] = compute_values(orders.clone(), is_ratio);
        for itemset in mine_brute_force("closed_itemsets", &baskets, 1, |_| true) {
            let is_inside = |order: &&Order| order.basket.items & itemset == itemset;
            let [target, other] = compute_values(orders.clone().filter(is_inside), is_ratio);
            let [rest_target, rest_other] =
                compute_values(orders.clone().filter(|order| !is_inside(order)), is_ratio);
            let count = count_support(&baskets, itemset);
            let contribution = (total_target - total_other) - (rest_target - rest_other);
            let measures = [
                count as f64,
                target,
                other,
                target - other,
                (target - other) / other,
                target - other * (rest_target / rest_other),
                contribution,
            ];
            if is_selected(itemset.count_ones(), count, contribution) {
                segments
                    .insert(format!("{group} {:?}", Vec::from_iter(iter_items(itemset))), measures);
            }
        }
    }
    segments
}

/// Runs `sql`, which selects the group, the items and `MEASURES`. Checks each row against
/// `expected`, and returns the contributions.
async fn check_rows(ctx: &SessionContext, sql: &str, expected: &SegmentMap) -> Vec<f64> {
    let batches = try_query(ctx, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    let mut remaining = expected.clone();
    let check_row = |row: Vec<String>| {
        let Some(measures) = remaining.remove(&row[..2].join(" ")) else {
            panic!("unexpected or repeated row {row:?}: {sql}");
        };
        for (cell, expected_value) in row[2..].iter().zip(measures) {
            let value = if cell == "NULL" { f64::NAN } else { cell.parse().unwrap() };
            let is_equal = value == expected_value || value.is_nan() && expected_value.is_nan();
            assert!(is_equal, "expected {measures:?}, got {row:?}: {sql}");
        }
        measures[6]
    };
    format_cells(&batches).into_iter().map(check_row).collect()
}

#[tokio::test]
async fn segments_equal_brute_force() {
    for seed in 0..get_seed_count(14) {
        let rng = &mut Rng::with_seed(seed);
        let orders = generate_orders(rng);
        let ctx = &create_random_session(rng).await;
        create_table(ctx, &orders).await;
        let has_pushdown = seed % 4 > 0;
        query_rows(ctx, &format!("SET mining.pushdown = {has_pushdown}")).await;

        let input = INPUTS[rng.usize(..2)];
        let metric_type = ["BIGINT", "DOUBLE", "DECIMAL(9, 2)"][rng.usize(..3)];
        let filter @ (condition, _) = FILTERS[seed as usize % FILTERS.len()];
        let build_query = |options: &str| {
            format!(
                "SELECT g, items, {MEASURES} FROM analyze_contributions({input}, group_by => g, \
                 weight => w, contrast => side, metric => m::{metric_type}{options}) \
                 WHERE {condition}"
            )
        };
        for per in ["", ", per => p"] {
            let expected = compute_segments(&orders, !per.is_empty(), filter);
            let sql = build_query(&format!(", min_count => 1{per}"));
            assert_eq!(
                check_rows(ctx, &sql, &expected).await.len(),
                expected.len(),
                "seed {seed}: {sql}"
            );
        }

        let expected = compute_segments(&orders, false, filter);
        let (sort_key, compute_score) = SORT_ORDERS[rng.usize(..3)];
        let k = rng.usize(1..8);
        let options = if has_pushdown { "" } else { ", min_count => 1" };
        let sql = format!("{} ORDER BY {sort_key} LIMIT {k}", build_query(options));
        let mut expected_scores: Vec<_> =
            expected.values().map(|row| compute_score(row[6])).collect();
        expected_scores.sort_by(f64::total_cmp);
        expected_scores.truncate(k);
        let scores = check_rows(ctx, &sql, &expected).await.into_iter().map(compute_score);
        assert_eq!(scores.collect::<Vec<_>>(), expected_scores, "seed {seed}: {sql}");
    }
}

#[tokio::test]
async fn floating_point_sums_are_rounded_once() {
    let sql = "SELECT items, target_value, contribution FROM analyze_contributions(
                   (SELECT * FROM (VALUES ('x', true, 1e16), ('x', true, 1.0), ('x', true, -1e16),
                                          ('x', false, 0.25)) AS v(a, side, m)),
                   columns => [a], contrast => side, metric => m)
               WHERE contribution > 0";
    assert_eq!(query_rows(&create_session(2, 1), sql).await, ["[a=x] 1.0 0.75"]);
}

/// In each side, row n has all 30 items except n, so all itemsets are closed. Only one more row,
/// with the items 1 and 2, changes the metric.
const DENSE_CALL: &str = "analyze_contributions(
    (SELECT array_remove(range(30), value / 2) AS basket, value % 2 = 0 AS side, 5 AS m
     FROM range(60)
     UNION ALL SELECT [1, 2], true, 9), items => basket, contrast => side, metric => m)";

#[tokio::test]
async fn contribution_bounds_the_search_without_a_threshold() {
    let ctx = create_session(2, 8192);
    for clause in ["WHERE contribution >= 1", "ORDER BY abs(contribution) DESC LIMIT 3"] {
        let sql = format!("SELECT items, contribution FROM {DENSE_CALL} {clause}");
        let mut rows = query_rows(&ctx, &sql).await;
        rows.sort();
        assert_eq!(rows, ["[1, 2] 9", "[1] 9", "[2] 9"], "{clause}");
        assert!(query_metric(&ctx, &sql, "nodes_visited").await < 100.0, "{clause}");
    }
}

#[tokio::test]
async fn each_group_has_its_own_top_k() {
    let sql = "SELECT g, items, contribution FROM analyze_contributions(
                   (SELECT value % 2 AS g, value % 3 AS a, value < 6 AS side,
                           value * value * (1 + 99 * (value % 2)) AS m FROM range(12)),
                   columns => [a], group_by => g, contrast => side, metric => m)
               QUALIFY row_number() OVER (PARTITION BY g ORDER BY contribution) = 1 ORDER BY g";
    // 4 * 4 - 10 * 10, and 100 * (5 * 5 - 11 * 11).
    assert_eq!(query_rows(&create_session(2, 8192), sql).await, ["0 [a=1] -84", "1 [a=2] -9600"]);
}

#[tokio::test]
async fn invalid_calls_and_values_are_rejected() {
    let ctx = create_session(2, 8192);
    for (options, expected_message) in [
        ("metric => a", "the option contrast is required"),
        ("contrast => a > 0", "the option metric is required"),
        ("contrast => a > 0, metric => a > 1", "metric must be numeric"),
        ("contrast => a > 0, metric => a / 0.0::DOUBLE", "metric must be a finite DOUBLE"),
        (
            "contrast => a > 0, metric => a, per => 'NaN'::DOUBLE, min_count => 1",
            "per must be a finite DOUBLE",
        ),
        ("contrast => a > 0, metric => 9000000000000000000", "more than the maximum of BIGINT"),
        ("contrast => a > 0, metric => a, per => 1", "min_count"),
    ] {
        let sql = format!(
            "SELECT * FROM analyze_contributions((SELECT value AS a FROM range(3)), \
             columns => [a], {options}) ORDER BY contribution LIMIT 1"
        );
        let error = try_query(&ctx, &sql).await.expect_err(&sql).to_string();
        assert!(error.contains(expected_message), "expected {expected_message:?}, got: {error}");
    }
}
