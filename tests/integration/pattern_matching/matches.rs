//! `match_patterns` for every kind of pattern, and `measure_patterns` for episodes.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use super::{create_session_with_inputs, register_random_table};
use crate::common::sql::{
    create_random_session, create_session, format_cells, get_seed_count, query_metric, query_rows,
    query_sorted_rows, try_query,
};

#[tokio::test]
async fn basket_matches_equal_a_join_of_every_basket_with_every_pattern() {
    for seed in 0..get_seed_count(8) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_session_with_inputs(rng).await;
        query_rows(&ctx, &format!("SET mining.pushdown = {}", rng.bool())).await;
        let (function, columns, items) = [
            ("frequent_itemsets", "items", "items"),
            ("assoc_rules", "antecedent, consequent", "array_concat(antecedent, consequent)"),
        ][seed as usize % 2];
        let is_grouped = seed % 4 < 2;
        let group_option = if is_grouped { "group_by => g," } else { "" };
        let group_condition = if is_grouped { "AND (b.g IS NOT DISTINCT FROM p.g)" } else { "" };
        let patterns =
            format!("{function}(old, id => id, item => x, {group_option} min_count => 1)");
        let filter = "(id <> 2 OR count > 1)";

        let reference_sql = format!(
            "SELECT b.g, id, {columns}, count
             FROM (SELECT g, id, array_agg(x) AS basket FROM new WHERE w > 0 GROUP BY g, id) AS b,
                  {patterns} AS p
             WHERE array_has_all(basket, {items}) AND {filter} {group_condition}"
        );
        let sql = format!(
            "SELECT g, id, {columns}, count FROM match_patterns(
                 new, id => id, item => x, group_by => g, weight => w, patterns => {patterns})
             WHERE {filter}"
        );
        let expected = query_sorted_rows(&ctx, &reference_sql).await;
        assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
    }
}

#[tokio::test]
async fn subgraph_matches_equal_the_ids_of_the_miner() {
    for seed in 0..get_seed_count(4) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        register_random_table(&ctx, "lines", rng).await;
        let input = format!(
            "(SELECT g, w, id AS graph, t AS source, y AS target, x % 2 AS label FROM lines),
             group_by => g, weight => w, directed => {}",
            rng.bool()
        );
        let patterns = format!("subgraphs({input}, min_count => 1, with_ids => true)");
        let reference_sql = format!("SELECT g, unnest(ids), dfs_code FROM {patterns}");
        let sql =
            format!("SELECT g, id, dfs_code FROM match_patterns({input}, patterns => {patterns})");
        let expected = query_sorted_rows(&ctx, &reference_sql).await;
        assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
    }
}

#[tokio::test]
async fn limit_stops_the_matching() {
    // All 10^10 pairs match.
    let sql = "SELECT id, items FROM match_patterns(
                   (SELECT value AS id, [1, 2] AS items FROM range(100000)), id => id, items => items,
                   patterns => (SELECT [1 + value % 2] AS items FROM range(100000)))
               LIMIT 5";
    let ctx = create_session(2, 8192);
    assert!(query_metric(&ctx, sql, "output_rows").await < 1e7);
}

/// The items of each event of a pattern.
type Pattern = Vec<Vec<i64>>;

struct Stream {
    group: i64,
    id: i64,
    weight: i64,
    /// The items at each time.
    events: BTreeMap<i64, Vec<i64>>,
}

#[derive(Clone, Copy)]
struct TimeBounds {
    min_gap: i64,
    max_gap: i64,
    max_span: i64,
}

impl Stream {
    fn event_contains(&self, time: i64, items: &[i64]) -> bool {
        items.iter().all(|item| self.events[&time].contains(item))
    }

    /// Returns the earliest end time for each start time, by enumerating all matches.
    fn find_occurrences(&self, pattern: &[Vec<i64>], bounds: TimeBounds) -> BTreeMap<i64, i64> {
        let find_times = |items: &[i64]| -> Vec<i64> {
            self.events.keys().copied().filter(|&time| self.event_contains(time, items)).collect()
        };
        let mut occurrences = BTreeMap::new();
        for start_time in find_times(&pattern[0]) {
            let mut end_times = vec![start_time];
            for items in &pattern[1..] {
                let mut next_times = find_times(items);
                next_times.retain(|time| {
                    let gaps = bounds.min_gap..=bounds.max_gap;
                    time - start_time <= bounds.max_span
                        && end_times.iter().any(|previous| gaps.contains(&(time - previous)))
                });
                end_times = next_times;
            }
            occurrences.extend(end_times.first().map(|&end_time| (start_time, end_time)));
        }
        occurrences
    }

    /// Returns the number of events that `items` follow within `max_span`.
    fn count_preceding_events(&self, items: &[i64], max_span: i64) -> usize {
        let is_followed = |time: &&i64| {
            let mut later_events = self.events.range(**time + 1..=**time + max_span);
            later_events.any(|(&later_time, _)| self.event_contains(later_time, items))
        };
        self.events.keys().filter(is_followed).count()
    }
}

/// Reads the table `lines`. `id` and `weight` are expressions over its columns.
async fn read_streams(ctx: &SessionContext, id: &str, weight: &str) -> Vec<Stream> {
    let sql = format!("SELECT coalesce(g, 0), {id} AS id, {weight} AS w, t, x FROM lines");
    let mut streams = BTreeMap::new();
    for row in format_cells(&try_query(ctx, &sql).await.unwrap()) {
        let values: Vec<i64> = row.iter().map(|cell| cell.parse().unwrap()).collect();
        let [group, id, weight, time, item] = values[..] else { unreachable!() };
        let stream = Stream { group, id, weight, events: BTreeMap::new() };
        streams.entry((group, id)).or_insert(stream).events.entry(time).or_default().push(item);
    }
    streams.into_values().collect()
}

/// Generates distinct patterns of `min_length` to 3 events. The item 5 is in no input.
fn generate_patterns(min_length: usize, rng: &mut Rng) -> BTreeSet<Pattern> {
    let generate_event = |rng: &mut Rng| {
        let items: BTreeSet<_> = (0..1 + rng.u8(0..5) / 4).map(|_| rng.i64(0..6)).collect();
        items.into_iter().collect()
    };
    (0..40).map(|_| (0..rng.usize(min_length..4)).map(|_| generate_event(rng)).collect()).collect()
}

/// Formats `patterns` as a relation with the column `number`, and either `pattern` or the sides of
/// a rule.
fn format_patterns(patterns: &BTreeSet<Pattern>, are_rules: bool) -> String {
    let format_row = |(number, pattern): (usize, &Pattern)| match pattern.split_last() {
        Some((consequent, antecedent)) if are_rules => {
            format!("({number}, '{antecedent:?}', '{consequent:?}')")
        }
        _ => format!("({number}, '{pattern:?}')"),
    };
    let rows: Vec<_> = patterns.iter().enumerate().map(format_row).collect();
    let columns = if are_rules { "antecedent, consequent" } else { "pattern" };
    format!("(SELECT * FROM (VALUES {}) p(number, {columns}))", rows.join(", "))
}

#[tokio::test]
async fn sequence_and_episode_matches_equal_brute_force() {
    for seed in 0..get_seed_count(12) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        register_random_table(&ctx, "lines", rng).await;
        let are_rules = seed % 2 == 1;
        let patterns = generate_patterns(1 + usize::from(are_rules), rng);
        let bounds = TimeBounds {
            min_gap: 1 + rng.i64(0..4) / 3,
            max_gap: rng.i64(2..5),
            max_span: rng.i64(2..5),
        };
        let stream_options =
            ["", "id => id, weight => w,", "id => id, weight => w, episodes => true,"]
                [seed as usize % 3];
        let (id, weight) = if stream_options.is_empty() { ("0", "1") } else { ("id", "w") };

        let mut expected_matches = BTreeSet::new();
        let mut expected_occurrences = BTreeSet::new();
        for stream in read_streams(&ctx, id, weight).await.iter().filter(|stream| stream.weight > 0)
        {
            for (number, pattern) in patterns.iter().enumerate() {
                let key = format!("{} {} {number}", stream.group, stream.id);
                for (start_time, end_time) in stream.find_occurrences(pattern, bounds) {
                    expected_occurrences.insert(format!("{key} {start_time} {end_time}"));
                    expected_matches.insert(key.clone());
                }
            }
        }

        let TimeBounds { min_gap, max_gap, max_span } = bounds;
        for (time_columns, expected) in
            [("", expected_matches), (", start_time, end_time", expected_occurrences)]
        {
            let sql = format!(
                "SELECT coalesce(g, 0), {id} AS id, number{time_columns} FROM match_patterns(
                     lines, time => t, item => x, group_by => g, {stream_options}
                     min_gap => {min_gap}, max_gap => {max_gap}, max_span => {max_span},
                     occurrences => {}, patterns => {})",
                !time_columns.is_empty(),
                format_patterns(&patterns, are_rules)
            );
            let expected = Vec::from_iter(expected);
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

#[tokio::test]
async fn episode_rule_measures_equal_brute_force() {
    for seed in 0..get_seed_count(8) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        register_random_table(&ctx, "lines", rng).await;
        let patterns = generate_patterns(2, rng);
        let max_span = rng.i64(1..5);
        let bounds = TimeBounds { min_gap: 1, max_gap: max_span, max_span };
        let stream_options = ["", "id => id, weight => w, episodes => true,"][seed as usize % 2];
        let (id, weight) = if stream_options.is_empty() { ("0", "1") } else { ("id", "w") };

        let mut expected = Vec::new();
        for streams in read_streams(&ctx, id, weight).await.chunk_by(|a, b| a.group == b.group) {
            let sum_weighted = |count: &dyn Fn(&Stream) -> usize| {
                streams.iter().map(|stream| stream.weight * count(stream) as i64).sum::<i64>()
                    as f64
            };
            let count_heads = |pattern: &[Vec<i64>]| {
                sum_weighted(&|stream| stream.find_occurrences(pattern, bounds).len())
            };
            let event_count = sum_weighted(&|stream| stream.events.len());
            for pattern in &patterns {
                let (consequent, antecedent) = pattern.split_last().unwrap();
                let count = count_heads(pattern);
                let confidence = count / count_heads(antecedent);
                let preceding_count =
                    sum_weighted(&|stream| stream.count_preceding_events(consequent, max_span));
                let lift = confidence / (preceding_count / event_count);
                expected.extend([count, count / event_count, confidence, lift]);
            }
        }

        let sql = format!(
            "SELECT count, support, confidence, lift FROM measure_patterns(
                 lines, time => t, item => x, group_by => g, {stream_options}
                 max_span => {max_span}, patterns => {})
             ORDER BY g NULLS FIRST, old_number",
            format_patterns(&patterns, true)
        );
        let cells = format_cells(&try_query(&ctx, &sql).await.unwrap()).concat();
        let actual: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect();
        let is_approx_equal =
            |(a, b): (&f64, &f64)| (a - b).abs() < 1e-9 || (a.is_nan() && b.is_nan());
        assert!(
            actual.len() == expected.len() && actual.iter().zip(&expected).all(is_approx_equal),
            "seed {seed}: expected {expected:?}, got {actual:?} from {sql}"
        );
    }
}
