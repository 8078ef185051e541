//! `measure_patterns`, `recommend` and `quantitative_rules` on random input. Expected rows come
//! from plain SQL, from brute force, or from functions that other tests compare with brute force.

mod matches;

use std::collections::HashSet;
use std::f64::consts::FRAC_PI_2;

use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, format_cells, get_seed_count, query_rows, query_sorted_rows,
    register_partitioned_table, try_query,
};

/// Registers a table that is valid as baskets, as sequences and as graphs. Each id has a group `g`,
/// a weight `w` and a target value `v`. Each row has a time `t`, an item `x` and a vertex `y`.
async fn register_random_table(ctx: &SessionContext, name: &str, rng: &mut Rng) {
    let mut values = Vec::new();
    let group_count = rng.u8(1..4);
    let min_item = rng.u8(0..2);
    for id in 0..rng.u8(4..14) {
        let group = rng.u8(0..group_count);
        let weight = rng.u8(0..4);
        let target_value = rng.i8(-9..30);
        for _ in 0..rng.usize(1..6) {
            let time = rng.u8(0..5);
            let item = min_item + rng.u8(0..4);
            let vertex = rng.u8(0..4);
            values.push(format!("({id}, nullif({group}, 0), {weight}, nullif({target_value}, 0), {time}, {item}, {vertex})"));
        }
    }
    rng.shuffle(&mut values);
    let sql = format!("SELECT * FROM (VALUES {}) r(id, g, w, v, t, x, y)", values.join(", "));
    let batches = try_query(ctx, &sql).await.unwrap();
    register_partitioned_table(
        ctx,
        name,
        &concat_batches(&batches[0].schema(), &batches).unwrap(),
        rng,
    );
}

/// Creates a session with two random tables, `old` and `new`.
async fn create_session_with_inputs(rng: &mut Rng) -> SessionContext {
    let ctx = create_random_session(rng).await;
    register_random_table(&ctx, "old", rng).await;
    register_random_table(&ctx, "new", rng).await;
    ctx
}

/// A mining call whose patterns are passed to `measure_patterns`.
struct MiningCase {
    function: &'static str,
    input_columns: String,
    options: String,
    /// The output columns that identify a pattern.
    pattern_columns: &'static str,
    /// The output columns to compare, besides `count` and `support`.
    measure_columns: &'static str,
}

#[tokio::test]
async fn measure_patterns_matches_mining_the_new_input() {
    const RULE_MEASURES: &str = "confidence, lift, conviction, log_p_value, improvement, \
                                 antecedent_count, consequent_count, total, ids";
    for seed in 0..get_seed_count(36) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_session_with_inputs(rng).await;
        let time_constraints =
            ["", ", max_gap => 1", ", min_gap => 2", ", max_span => 2", ", contiguous => true"];
        let transaction_options = "weight => w, with_ids => true";
        let basket_options = format!("id => id, item => x, {transaction_options}");
        let sequence_options =
            format!("{basket_options}, time => t{}", time_constraints[seed as usize / 6 % 5]);
        let graph_options = format!("directed => {}", rng.bool());
        let edge_columns =
            "g, t AS source, y AS target, t % 2 AS source_label, y % 2 AS target_label";
        let case = match seed % 6 {
            0 => MiningCase {
                function: "frequent_itemsets",
                input_columns: "*".into(),
                options: basket_options,
                pattern_columns: "items",
                measure_columns: "ids",
            },
            1 => MiningCase {
                function: "assoc_rules",
                input_columns: "*".into(),
                options: basket_options,
                pattern_columns: "antecedent, consequent",
                measure_columns: RULE_MEASURES,
            },
            2 => MiningCase {
                function: "seq_patterns",
                input_columns: "*".into(),
                options: sequence_options,
                pattern_columns: "pattern",
                measure_columns: "items, ids",
            },
            3 => MiningCase {
                function: "seq_rules",
                input_columns: "*".into(),
                options: sequence_options,
                pattern_columns: "antecedent, consequent",
                measure_columns: "confidence, lift",
            },
            4 => MiningCase {
                function: "subgraphs",
                input_columns: format!("{edge_columns}, id AS graph, w, x % 2 AS label"),
                options: format!("{graph_options}, {transaction_options}"),
                pattern_columns: "dfs_code",
                measure_columns: "ids",
            },
            _ => MiningCase {
                function: "subgraphs",
                input_columns: edge_columns.into(),
                options: graph_options,
                pattern_columns: "dfs_code",
                measure_columns: "length",
            },
        };
        let MiningCase { function, input_columns, options, pattern_columns, measure_columns } =
            case;

        let format_input =
            |table| format!("(SELECT {input_columns} FROM {table}), group_by => g, {options}");
        let length_filter = if function == "subgraphs" { "WHERE length <= 4" } else { "" };
        let format_mining_call =
            |table| format!("{function}({}, min_count => 1) {length_filter}", format_input(table));
        let select =
            format!("SELECT g, {pattern_columns}, '|', count, support, {measure_columns} FROM");
        let extract_pattern_key = |row: &String| row.split('|').next().unwrap().to_owned();

        let old_patterns: HashSet<_> =
            query_rows(&ctx, &format!("{select} {}", format_mining_call("old")))
                .await
                .iter()
                .map(extract_pattern_key)
                .collect();
        let mut expected =
            query_sorted_rows(&ctx, &format!("{select} {}", format_mining_call("new"))).await;
        expected.retain(|row| old_patterns.contains(&extract_pattern_key(row)));
        let patterns = format!("patterns => (SELECT * FROM {})", format_mining_call("old"));
        let sql = format!("{select} measure_patterns({}, {patterns})", format_input("new"));
        let mut actual = query_sorted_rows(&ctx, &sql).await;
        assert_eq!(actual.len(), old_patterns.len(), "seed {seed}: {sql}");
        // Mining does not return the patterns that have a count of 0 in `new`.
        actual.retain(|row| !row.contains("| 0 "));
        assert_eq!(actual, expected, "seed {seed}: {sql}");
    }
}

#[tokio::test]
async fn recommendations_equal_a_join_of_every_basket_with_every_rule() {
    for seed in 0..get_seed_count(10) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_session_with_inputs(rng).await;
        let k = rng.u8(1..4);
        let score_expr = ["confidence", "lift", "-count"][rng.usize(0..3)];
        let is_grouped = rng.bool();
        let group_option = if is_grouped { "group_by => g," } else { "" };
        let group_condition = if is_grouped { "AND (b.g IS NOT DISTINCT FROM r.g)" } else { "" };
        let rules = format!("assoc_rules(old, id => id, item => x, {group_option} min_count => 1)");
        let reference_sql = format!(
            "WITH b AS (SELECT g, id, array_agg(x) AS items FROM new GROUP BY g, id),
             r AS (SELECT *, unnest(consequent) AS item, CAST({score_expr} AS DOUBLE) AS score FROM {rules}),
             best AS (
                 SELECT DISTINCT ON (id, item) b.g, id, item, score, count FROM b, r
                 WHERE array_has_all(items, antecedent) AND NOT array_has(items, item) {group_condition}
                 ORDER BY id, item, score DESC, count DESC),
             ranked AS (
                 SELECT *, row_number() OVER (PARTITION BY id ORDER BY score DESC, count DESC, item)
                 AS rank FROM best)
             SELECT g, id, item, rank, score, count FROM ranked WHERE rank <= {k}"
        );
        let sql = format!(
            "SELECT g, id, item, rank, CAST({score_expr} AS DOUBLE) AS score, count FROM recommend(
                 new, id => id, item => x, group_by => g, rules => {rules}, k => {k}, by => {score_expr})"
        );
        assert_eq!(
            query_sorted_rows(&ctx, &sql).await,
            query_sorted_rows(&ctx, &reference_sql).await,
            "seed {seed}"
        );
    }
}

fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

struct SampleMoments {
    mean: f64,
    variance_of_mean: f64,
    degrees_of_freedom: f64,
}

impl SampleMoments {
    fn from_values(values: &[f64]) -> Self {
        let size = values.len() as f64;
        let mean = compute_mean(values);
        let squared_deviations: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            variance_of_mean: squared_deviations / (size - 1.0) / size,
            degrees_of_freedom: size - 1.0,
        }
    }
}

/// Returns the two-sided p-value of Welch's t-test. It integrates Student's density numerically,
/// over the angle `atan(t / sqrt(degrees_of_freedom))`.
fn compute_welch_p_value(first_values: &[f64], second_values: &[f64]) -> f64 {
    const STEP_COUNT: u32 = 2000;
    let first = SampleMoments::from_values(first_values);
    let second = SampleMoments::from_values(second_values);
    let variance = first.variance_of_mean + second.variance_of_mean;
    if variance == 0.0 {
        return if first.mean == second.mean { f64::NAN } else { 0.0 };
    }

    let degrees_of_freedom = variance.powi(2)
        / (first.variance_of_mean.powi(2) / first.degrees_of_freedom
            + second.variance_of_mean.powi(2) / second.degrees_of_freedom);
    let integrate_tail = |start_angle: f64| {
        let step = (FRAC_PI_2 - start_angle) / f64::from(STEP_COUNT);
        let compute_density = |step_index: u32| {
            let angle = start_angle + (f64::from(step_index) + 0.5) * step;
            angle.cos().powf(degrees_of_freedom - 1.0)
        };
        (0..STEP_COUNT).map(compute_density).sum::<f64>() * step
    };
    let angle = ((first.mean - second.mean).abs() / (variance * degrees_of_freedom).sqrt()).atan();
    integrate_tail(angle) / integrate_tail(0.0)
}

struct TargetBasket {
    group: f64,
    /// A bitmask.
    items: u32,
    target_value: f64,
}

#[tokio::test]
async fn quantitative_rules_equal_brute_force() {
    for seed in 0..get_seed_count(15) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        register_random_table(&ctx, "lines", rng).await;
        let query_numbers = async |sql: &str| -> Vec<Vec<f64>> {
            let parse_number = |cell: &String| cell.parse().unwrap_or(f64::NAN);
            let rows = format_cells(&try_query(&ctx, sql).await.unwrap());
            rows.iter().map(|row| row.iter().map(parse_number).collect()).collect()
        };
        // A basket of weight `w` is repeated `w` times.
        let basket_rows = query_numbers(
            "SELECT coalesce(g, 0), bit_or(1 << x), v FROM (SELECT *, unnest(range(w)) FROM lines)
             AS l(id, g, w, v, t, x, y, nth) WHERE v IS NOT NULL GROUP BY id, nth, g, v",
        )
        .await;
        let baskets: Vec<_> = basket_rows
            .iter()
            .map(|row| TargetBasket { group: row[0], items: row[1] as u32, target_value: row[2] })
            .collect();

        let mut expected = Vec::new();
        for (group, items) in (0..3).flat_map(|group| (1..32).map(move |items| (group, items))) {
            let select_targets = |contains_items: bool| -> Vec<f64> {
                baskets
                    .iter()
                    .filter(|basket| basket.group == f64::from(group))
                    .filter(|basket| (basket.items & items == items) == contains_items)
                    .map(|basket| basket.target_value)
                    .collect()
            };
            let covered = select_targets(true);
            let uncovered = select_targets(false);
            let count = covered.len() as f64;
            let all_targets = [&covered[..], &uncovered].concat();
            if covered.len() >= 2 {
                let support = count / all_targets.len() as f64;
                let p_value = compute_welch_p_value(&covered, &uncovered);
                expected.extend([f64::from(group), f64::from(items), count, support]);
                expected.extend([compute_mean(&covered), compute_mean(&all_targets)]);
                expected.push(if uncovered.len() < 2 { f64::NAN } else { p_value });
            }
        }
        let actual = query_numbers(
            "SELECT coalesce(g, 0), array_sum(items), count, support, mean, overall_mean, p_value
             FROM quantitative_rules(lines, id => id, item => 1 << x, target => v, weight => w,
                                     group_by => g, min_count => 2) ORDER BY 1, 2",
        )
        .await
        .concat();
        let is_approx_equal =
            |(a, b): (&f64, &f64)| (a - b).abs() < 1e-4 || (a.is_nan() && b.is_nan());
        assert_eq!(actual.len(), expected.len(), "seed {seed}");
        assert!(
            actual.iter().zip(&expected).all(is_approx_equal),
            "seed {seed}: expected {expected:?} within 1e-4, got {actual:?}"
        );
    }
}
