//! The `significant_*` functions match their definition and control the error rate, and
//! `adjust_p_value` matches published values.

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_rows, query_sorted_rows, try_query,
};

const ITEM_COUNT: u32 = 5;
const GROUP_COUNT: u32 = 2;

/// A set of items, which is also read as an ascending sequence and as the leaves of a star graph.
/// The closed patterns of all three are the same.
#[derive(Clone, Copy)]
struct Transaction {
    id: u32,
    group: u32,
    item_mask: u32,
    weight: u64,
    label: Option<bool>,
}

/// A function with its input, and an expression for the ascending items of a result.
struct PatternKind {
    call: &'static str,
    items: &'static str,
}

const PATTERN_KINDS: [PatternKind; 3] = [
    PatternKind { call: "significant_itemsets(lines, id => id, item => item", items: "items" },
    PatternKind {
        call: "significant_seq_patterns(lines, id => id, time => item, item => item",
        items: "flatten(pattern)",
    },
    PatternKind {
        call: "significant_subgraphs((SELECT id AS graph, -1 AS source, item AS target, \
               -1 AS source_label, item AS target_label, g, w, is_target FROM lines)",
        items: "array_sort(array_remove(vertices, -1))",
    },
];

fn list_items(item_mask: u32) -> Vec<u32> {
    (0..ITEM_COUNT).filter(|item| item_mask >> item & 1 == 1).collect()
}

/// Item 0 is associated with the target, and item 1 with the other transactions.
fn generate_transactions(rng: &mut Rng) -> Vec<Transaction> {
    let generate_transaction = |id| {
        let is_target = rng.u8(..5) < 2;
        let signal = if is_target == (rng.u8(..10) > 0) { 1 } else { 2 };
        Transaction {
            id,
            group: rng.u32(..GROUP_COUNT),
            item_mask: (rng.u32(..1 << ITEM_COUNT) & !3) | signal,
            weight: rng.u64(..4),
            label: (rng.u8(..10) > 0).then_some(is_target),
        }
    };
    (0..36).map(generate_transaction).collect()
}

/// Creates the table `lines`, with one row for each item, in random order.
async fn create_lines(ctx: &SessionContext, transactions: &[Transaction], rng: &mut Rng) {
    let mut rows = Vec::new();
    for &Transaction { id, group, item_mask, weight, label } in transactions {
        let label = label.map_or("NULL".into(), |label| label.to_string());
        let items = list_items(item_mask).into_iter();
        rows.extend(items.map(|item| format!("({id}, {group}, {item}, {weight}, {label})")));
    }
    rng.shuffle(&mut rows);
    let rows = rows.join(", ");
    let columns = "id BIGINT, g BIGINT, item BIGINT, w BIGINT, is_target BOOLEAN";
    query_rows(ctx, &format!("CREATE TABLE lines ({columns}) AS VALUES {rows}")).await;
}

fn compute_binomial(n: u64, k: u64) -> u128 {
    let multiply = |product, i| product * u128::from(n - i) / u128::from(i + 1);
    if k > n { 0 } else { (0..k).fold(1, multiply) }
}

/// The weight of some transactions, and of the targets among them.
#[derive(Clone, Copy)]
struct Counts {
    all: u64,
    target: u64,
}

fn compute_p_value(pattern: Counts, totals: Counts, alternative: &str) -> f64 {
    let count_tables = |target| {
        compute_binomial(totals.target, target)
            * compute_binomial(totals.all - totals.target, pattern.all - target)
    };
    let is_as_extreme = |&target: &u64| match alternative {
        "greater" => target >= pattern.target,
        "less" => target <= pattern.target,
        _ => count_tables(target) <= count_tables(pattern.target),
    };
    let sum: u128 = (0..=pattern.all).filter(is_as_extreme).map(count_tables).sum();
    sum as f64 / compute_binomial(totals.all, pattern.all) as f64
}

/// Returns the rows of Tarone's method for one group, with p-values as rounded logarithms.
fn compute_expected_rows(
    transactions: &[Transaction],
    group: u32,
    alpha: f64,
    alternative: &str,
    max_length: u32,
) -> Vec<String> {
    let count_itemset = |item_mask: u32| {
        let sum_weights = |label| {
            let matches = transactions.iter().filter(|transaction| {
                transaction.group == group
                    && transaction.label == Some(label)
                    && transaction.item_mask & item_mask == item_mask
            });
            matches.map(|transaction| transaction.weight).sum::<u64>()
        };
        Counts { all: sum_weights(true) + sum_weights(false), target: sum_weights(true) }
    };
    let totals = count_itemset(0);
    let is_tested = |&item_mask: &u32| {
        let supersets = list_items(!item_mask).into_iter().map(|item| item_mask | 1 << item);
        let max_superset_count = supersets.map(|superset| count_itemset(superset).all).max();
        count_itemset(item_mask).all > max_superset_count.unwrap_or(0)
            && item_mask.count_ones() <= max_length
    };
    let family: Vec<_> = (1..1 << ITEM_COUNT).filter(is_tested).collect();
    let count_patterns =
        |min_count| family.iter().filter(|&&mask| count_itemset(mask).all >= min_count).count();

    let mut min_count = 1;
    let mut min_p_value = 1.0_f64;
    for all in 1..=totals.all {
        if count_patterns(all) as f64 * min_p_value > alpha {
            min_count = all;
        }
        for target in [all.saturating_sub(totals.all - totals.target), all.min(totals.target)] {
            min_p_value =
                min_p_value.min(compute_p_value(Counts { all, target }, totals, alternative));
        }
    }

    let test_count = count_patterns(min_count);
    let format_row = |&item_mask: &u32| {
        let counts = count_itemset(item_mask);
        let p_value = compute_p_value(counts, totals, alternative);
        let adjusted_p_value = p_value * test_count as f64;
        let [logarithm, adjusted_logarithm] =
            [p_value, adjusted_p_value].map(|value| (value.ln() * 1000.0).round() as i64);
        (counts.all >= min_count && adjusted_p_value <= alpha).then(|| {
            let items = list_items(item_mask);
            let Counts { all, target } = counts;
            format!(
                "{group} {items:?} {all} {target} {logarithm} {logarithm} {adjusted_logarithm} \
                 {test_count}"
            )
        })
    };
    family.iter().filter_map(format_row).collect()
}

#[tokio::test]
async fn tarone_matches_brute_force_and_filters_do_not_change_the_family() {
    for seed in 0..get_seed_count(6) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        query_rows(&ctx, &format!("SET mining.pushdown = {}", seed % 2 == 0)).await;
        let transactions = generate_transactions(rng);
        create_lines(&ctx, &transactions, rng).await;
        let alpha = [0.051, 0.31][rng.usize(..2)];
        let alternative = ["greater", "less", "two_sided"][seed as usize % 3];
        let max_length = rng.u32(2..=ITEM_COUNT);
        let mut expected: Vec<_> = (0..GROUP_COUNT)
            .flat_map(|group| {
                compute_expected_rows(&transactions, group, alpha, alternative, max_length)
            })
            .collect();
        expected.sort();
        assert!(!expected.is_empty(), "seed {seed}: expected some significant patterns");
        let mut expected_short = expected.clone();
        expected_short.retain(|row| row.matches(',').count() < 2);

        for (index, PatternKind { call, items }) in PATTERN_KINDS.iter().enumerate() {
            let has_filter = (seed / 2 + index as u64).is_multiple_of(2);
            let sql = format!(
                "SELECT g, {items}, count, target_count, round(ln(p_value) * 1000)::BIGINT AS a, \
                        round(log_p_value * 1000)::BIGINT AS b, \
                        round(ln(adjusted_p_value) * 1000)::BIGINT AS c, test_count \
                 FROM {call}, group_by => g, weight => w, contrast => is_target, alpha => {alpha}, \
                      alternative => '{alternative}', max_length => {max_length}) {}",
                if has_filter { "WHERE length <= 2 ORDER BY log_p_value LIMIT 100" } else { "" }
            );
            let expected = if has_filter { &expected_short } else { &expected };
            assert_eq!(&query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

#[tokio::test]
async fn westfall_young_depends_on_the_seed_but_not_on_row_order_or_threads() {
    let rng = &mut Rng::with_seed(1);
    let transactions = generate_transactions(rng);
    let mut duplicates = Vec::new();
    for transaction in &transactions {
        for _ in 0..transaction.weight {
            duplicates.push(Transaction { id: duplicates.len() as u32, weight: 1, ..*transaction });
        }
    }
    let first_ctx = create_session(1, 8192);
    create_lines(&first_ctx, &transactions, rng).await;
    let reordered_ctx = create_session(3, 7);
    create_lines(&reordered_ctx, &transactions, rng).await;
    let duplicates_ctx = create_session(2, 8192);
    create_lines(&duplicates_ctx, &duplicates, rng).await;

    for PatternKind { call, items } in PATTERN_KINDS {
        let query_patterns = async |ctx: &SessionContext, seed: u32| {
            let sql = format!(
                "SELECT g, {items}, adjusted_p_value, test_count \
                 FROM {call}, group_by => g, weight => w, contrast => is_target, alpha => 0.6, \
                      method => 'westfall_young', permutations => 200, seed => {seed})"
            );
            query_sorted_rows(ctx, &sql).await
        };
        let expected = query_patterns(&first_ctx, 1).await;
        assert_ne!(query_patterns(&first_ctx, 2).await, expected, "{call}");
        assert_eq!(query_patterns(&reordered_ctx, 1).await, expected, "{call}");
        // Graphs with an id are permuted in the order of their ids, so duplicates are not merged.
        if !call.contains("subgraphs") {
            assert_eq!(query_patterns(&duplicates_ctx, 1).await, expected, "{call}");
        }
    }
}

#[tokio::test]
async fn random_labels_give_discoveries_at_most_at_rate_alpha() {
    const TRIAL_COUNT: usize = 200;
    const ROWS_PER_TRIAL: usize = 24;
    let rng = &mut Rng::with_seed(1);
    let random_bits: Vec<_> =
        (0..TRIAL_COUNT * ROWS_PER_TRIAL).map(|_| rng.u8(..64).to_string()).collect();
    let ctx = create_session(2, 8192);
    let sql = format!(
        "CREATE TABLE trials AS \
         SELECT (row_number() OVER ()) % {TRIAL_COUNT} AS trial, (bits & 32) > 0 AS is_target, \
                (bits & 1) > 0 AS a, (bits & 2) > 0 AS b, (bits & 4) > 0 AS c, \
                (bits & 8) > 0 AS d, (bits & 16) > 0 AS e \
         FROM (SELECT arrow_cast(unnest(string_to_array('{}', ',')), 'Int64') AS bits)",
        random_bits.join(",")
    );
    query_rows(&ctx, &sql).await;
    let count_trials = async |function: &str, options: &str| {
        let sql = format!(
            "SELECT count(DISTINCT trial) FROM {function}(trials, flags => '*', \
             group_by => trial, contrast => is_target, {options}) WHERE p_value <= 0.2"
        );
        query_rows(&ctx, &sql).await[0].parse::<usize>().unwrap()
    };

    // At a rate of 0.2, the number of trials has a mean of 40 and a standard deviation of 5.7.
    let uncorrected = count_trials("closed_itemsets", "min_count => 1").await;
    assert!(uncorrected > 100, "uncorrected: {uncorrected} trials");
    let tarone = count_trials("significant_itemsets", "alpha => 0.2").await;
    assert!(tarone <= 40, "tarone: {tarone} trials");
    let options = "alpha => 0.2, method => 'westfall_young', permutations => 59";
    let westfall_young = count_trials("significant_itemsets", options).await;
    assert!((15..=55).contains(&westfall_young), "westfall_young: {westfall_young} trials");
}

#[tokio::test]
async fn empty_inputs_and_empty_sides_give_no_patterns() {
    let ctx = create_session(2, 8192);
    for method in ["tarone", "westfall_young"] {
        let sql = format!(
            "SELECT * FROM significant_itemsets(baskets('ab, a, b, ab'), items => items, \
                 group_by => id > 1, contrast => id > 1, method => '{method}') \
             UNION ALL \
             SELECT * FROM significant_itemsets((SELECT * FROM baskets('a') WHERE id > 1), \
                 items => items, group_by => id > 1, contrast => id > 1, method => '{method}')"
        );
        assert_eq!(query_rows(&ctx, &sql).await, [""; 0]);
    }
}

#[tokio::test]
async fn ids_are_those_of_the_significant_patterns() {
    let ctx = create_session(2, 8192);
    // Only `a` is testable, and its p-value is 1 / C(8, 4).
    let sql = "SELECT items, ids, round(1 / adjusted_p_value) \
               FROM significant_itemsets(baskets('a, a, a, a, b, c, d, e'), id => id, \
                   items => items, contrast => id <= 4, with_ids => true)";
    assert_eq!(query_rows(&ctx, sql).await, ["[a] [1, 2, 3, 4] 70.0"]);
}

#[tokio::test]
async fn invalid_arguments_are_errors() {
    let ctx = create_session(1, 8192);
    let format_call = |options: &str| {
        format!("SELECT * FROM significant_itemsets(baskets('a, b'), items => items{options})")
    };
    let format_permutations = |count: u32| {
        format_call(&format!(
            ", contrast => id = 1, method => 'westfall_young', permutations => {count}"
        ))
    };
    let format_window = |arguments: &str| format!("SELECT adjust_p_value({arguments}) OVER ()");
    let cases = [
        (format_call(""), "the option contrast is required"),
        (format_call(", contrast => id = 1, alpha => 1"), "alpha must be less than 1"),
        (format_call(", contrast => id = 1, seed => 1"), "seed requires method"),
        (format_permutations(18), "permutations must be at least 19 for alpha => 0.05, not 18"),
        (format_permutations(1_000_001), "permutations must be at most 1000000"),
        (format_window("1.5, 'holm'"), "p_value must be from 0 to 1, not 1.5"),
        (format_window("'NaN'::DOUBLE, 'holm'"), "p_value must be from 0 to 1, not NaN"),
        (format_window("true, 'holm'"), "p_value must be numeric"),
        (format_window("0.5"), "expected 2 arguments"),
        (format_window("0.5, NULL"), "method must be a constant string"),
        (format_window("0.5, 'bonferoni'"), "did you mean bonferroni?"),
    ];
    for (sql, expected) in cases {
        let error = try_query(&ctx, &sql).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{sql}: expected {expected:?}, got {error:?}");
    }
}

/// The values of the last two methods are those of SciPy's `false_discovery_control`.
#[tokio::test]
async fn adjusted_p_values_cover_the_whole_partition_without_nulls() {
    let ctx = create_session(2, 2);
    let methods = ["bonferroni", "holm", "benjamini_hochberg", "benjamini_yekutieli"];
    let columns = methods.map(|method| format!("round(adjust_p_value(p, '{method}') OVER w, 4)"));
    let sql = format!(
        "SELECT {} FROM (VALUES (1, 'a', 0.04), (2, 'a', 0.01), (3, 'a', NULL), (4, 'a', 0.5), \
             (5, 'a', 0.04), (6, 'a', 0.03), (7, 'b', 0.3), (8, 'c', NULL)) \
             AS tests (id, family, p) \
         WINDOW w AS (PARTITION BY family ORDER BY id ROWS 1 PRECEDING) ORDER BY id",
        columns.join(", ")
    );
    let expected = [
        "0.2 0.12 0.05 0.1142",
        "0.05 0.05 0.05 0.1142",
        "NULL NULL NULL NULL",
        "1.0 0.5 0.5 1.0",
        "0.2 0.12 0.05 0.1142",
        "0.15 0.12 0.05 0.1142",
        "0.3 0.3 0.3 0.3",
        "NULL NULL NULL NULL",
    ];
    assert_eq!(query_rows(&ctx, &sql).await, expected);

    let sql = "SELECT adjust_p_value(0.125, 'bonferroni') OVER (ORDER BY value ROWS CURRENT ROW) \
               FROM range(6) LIMIT 1";
    assert_eq!(query_rows(&ctx, sql).await, ["0.75"]);
}
