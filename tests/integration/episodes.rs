//! Episode mining through SQL: every input format against brute force, pushdown against a filter
//! over the complete result, and invalid calls.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows, register_partitioned_table, try_query,
};

/// One row of a log. Item 0 stands for NULL.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LogEntry {
    time: u64,
    item: u8,
}

struct Stream {
    entries: BTreeSet<LogEntry>,
    weight: u64,
}

#[derive(Clone, Copy)]
struct TimeBounds {
    min_gap: u64,
    max_gap: u64,
    max_span: u64,
}

type Episode = Vec<Vec<u8>>;

impl Stream {
    fn collect_times(&self) -> BTreeSet<u64> {
        self.entries.iter().map(|entry| entry.time).collect()
    }

    /// Returns the episodes that have a match whose first event is at `start_time`.
    fn enumerate_episodes(&self, start_time: u64, bounds: TimeBounds) -> BTreeSet<Episode> {
        let span = start_time..=start_time + bounds.max_span;
        let window: Vec<_> = self
            .entries
            .iter()
            .filter(|entry| entry.item > 0 && span.contains(&entry.time))
            .collect();
        let to_episode = |subset_mask: u32| {
            let indices = (0..window.len()).filter(|index| subset_mask >> index & 1 == 1);
            let subset: Vec<_> = indices.map(|index| window[index]).collect();
            let events: Vec<_> = subset.chunk_by(|a, b| a.time == b.time).collect();
            let mut gaps = events.windows(2).map(|pair| pair[1][0].time - pair[0][0].time);
            let is_match = subset[0].time == start_time
                && gaps.all(|gap| (bounds.min_gap..=bounds.max_gap).contains(&gap));
            let collect_items =
                |event: &&[&LogEntry]| event.iter().map(|entry| entry.item).collect();
            is_match.then(|| events.iter().map(collect_items).collect())
        };
        (1..1 << window.len()).filter_map(to_episode).collect()
    }

    /// Returns the number of events that an event with `items` follows within `max_span`.
    fn count_preceding_events(&self, items: &[u8], max_span: u64) -> u64 {
        let has_items =
            |time| items.iter().all(|&item| self.entries.contains(&LogEntry { time, item }));
        let times = self.collect_times().into_iter();
        times.filter(|time| (time + 1..=time + max_span).any(has_items)).count() as u64
    }
}

/// Returns whether `inner` is a subsequence of `outer`.
fn contains_episode(outer: &Episode, inner: &Episode) -> bool {
    let mut events = outer.iter();
    inner.iter().all(|items| events.any(|event| items.iter().all(|item| event.contains(item))))
}

/// The select list that [`mine_brute_force`] formats for `function`.
fn get_select_list(function: &str) -> &'static str {
    match function {
        "episode_rules" => "antecedent, consequent, count, confidence, lift",
        _ => "pattern, count, support",
    }
}

/// Returns the expected rows of `function` for one group.
fn mine_brute_force(
    function: &str,
    streams: &[Stream],
    bounds: TimeBounds,
    min_count: u64,
) -> Vec<String> {
    let mut counts = BTreeMap::<Episode, u64>::new();
    let mut total_weight = 0;
    for stream in streams {
        for time in stream.collect_times() {
            total_weight += stream.weight;
            for episode in stream.enumerate_episodes(time, bounds) {
                *counts.entry(episode).or_default() += stream.weight;
            }
        }
    }
    counts.retain(|_, count| *count >= min_count);

    let format_row = |(episode, &count): (&Episode, &u64)| {
        if function == "episode_rules" {
            let (consequent, antecedent) = episode.split_last()?;
            let antecedent_count = *counts.get(antecedent)?;
            let count_preceding = |stream: &Stream| {
                stream.weight * stream.count_preceding_events(consequent, bounds.max_span)
            };
            let consequent_count: u64 = streams.iter().map(count_preceding).sum();
            let confidence = count as f64 / antecedent_count as f64;
            let lift = (count * total_weight) as f64 / (antecedent_count * consequent_count) as f64;
            return Some(format!("{antecedent:?} {consequent:?} {count} {confidence:?} {lift:?}"));
        }
        let is_subsumed = function == "maximal_episodes"
            && counts.keys().any(|other| other != episode && contains_episode(other, episode));
        (!is_subsumed)
            .then(|| format!("{episode:?} {count} {:?}", count as f64 / total_weight as f64))
    };
    let mut rows: Vec<_> = counts.iter().filter_map(format_row).collect();
    rows.sort();
    rows
}

/// Registers three random streams as `log`, whose rows are shuffled unless `is_sorted`.
async fn register_random_log(ctx: &SessionContext, rng: &mut Rng, is_sorted: bool) -> Vec<Stream> {
    let mut rows = Vec::new();
    let mut streams = Vec::new();
    for id in 0..3 {
        let generate_entry = |_| LogEntry { time: rng.u64(1..16), item: rng.u8(0..4) };
        let entries: Vec<_> = (0..12).map(generate_entry).collect();
        rows.extend(entries.iter().map(|&entry| (entry, id)));
        streams.push(Stream { entries: entries.into_iter().collect(), weight: 1 });
    }
    if is_sorted {
        rows.sort()
    } else {
        rng.shuffle(&mut rows)
    }
    let format_row =
        |(entry, id): &(LogEntry, u8)| format!("({id}, {}, {})", entry.time, entry.item);
    let values = rows.iter().map(format_row).collect::<Vec<_>>().join(", ");
    let sql = format!("SELECT id, t, nullif(x, 0) AS x FROM (VALUES {values}) v(id, t, x)");
    let batches = try_query(ctx, &sql).await.unwrap();
    let table = concat_batches(&batches[0].schema(), &batches).unwrap();
    register_partitioned_table(ctx, "log", &table, rng);
    streams
}

const FUNCTIONS: [&str; 3] = ["frequent_episodes", "maximal_episodes", "episode_rules"];

/// Returns the options for one of five time types, in which `bounds` have the same meaning.
fn format_time_options(type_index: u64, bounds: TimeBounds) -> String {
    let (time, format_bound): (_, fn(u64) -> String) = match type_index % 5 {
        0 => ("t", |bound| bound.to_string()),
        1 => ("t / 4.0 - 1", |bound| format!("{bound} / 4.0")),
        2 => ("CAST(t / 10.0 AS DECIMAL(5, 1))", |bound| format!("0.{bound}")),
        3 => ("CAST(CAST(t AS INT) AS DATE)", |bound| format!("INTERVAL '{bound} days'")),
        _ => ("to_timestamp_millis(t * 60000)", |bound| format!("INTERVAL '{bound} minutes'")),
    };
    let mut options =
        format!("item => x, time => {time}, max_span => {}", format_bound(bounds.max_span));
    if bounds.min_gap > 0 {
        options += &format!(", min_gap => {}", format_bound(bounds.min_gap));
    }
    if bounds.max_gap < bounds.max_span {
        options += &format!(", max_gap => {}", format_bound(bounds.max_gap));
    }
    options
}

#[tokio::test]
async fn streams_groups_weights_and_time_types_equal_brute_force() {
    for seed in 0..get_seed_count(15) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let mut streams = register_random_log(&ctx, rng, seed % 2 == 0).await;
        let bounds = TimeBounds {
            min_gap: 2 * (rng.u64(..3) / 2),
            max_gap: rng.u64(2..7),
            max_span: rng.u64(2..5),
        };
        let min_count = rng.u64(1..4);
        let function = FUNCTIONS[seed as usize % 3];
        let columns = get_select_list(function);
        let options = format_time_options(seed, bounds);
        let call = format!("{function}(log, {options}, min_count => {min_count}");
        let assert_rows = async |sql: String, streams: &[Stream]| {
            let expected = mine_brute_force(function, streams, bounds, min_count);
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        };

        let entries = streams.iter().flat_map(|stream| stream.entries.clone()).collect();
        let merged_stream = Stream { entries, weight: 1 };
        let single_call = call.replacen("log", "(SELECT * FROM log WHERE id = 0)", 1);
        assert_rows(format!("SELECT {columns} FROM {single_call})"), &streams[..1]).await;
        if bounds.max_span == 2 {
            assert_rows(format!("SELECT {columns} FROM {call})"), &[merged_stream]).await;
        }
        assert_rows(format!("SELECT {columns} FROM {call}, id => id)"), &streams).await;
        // The group of stream 1 is NULL.
        let grouped_call = call.replacen("log", "(SELECT *, nullif(id, 1) AS g FROM log)", 1);
        let sql = format!(
            "SELECT {columns} FROM {grouped_call}, group_by => g) WHERE coalesce(g, 1) = 1"
        );
        assert_rows(sql, &streams[1..2]).await;
        streams.iter_mut().zip(0..).for_each(|(stream, id)| stream.weight = id);
        assert_rows(format!("SELECT {columns} FROM {call}, id => id, weight => id)"), &streams)
            .await;
    }
}

#[tokio::test]
async fn pushdown_preserves_episode_results() {
    const EPISODE_CLAUSES: [&str; 5] = [
        "WHERE items[-1] = 2 AND length <= 3",
        "WHERE array_has(pattern[-1], 1) OR count >= 6",
        "WHERE array_has_all(items, [1, 2]) AND NOT array_has(items, 3)",
        "ORDER BY count DESC, items DESC, pattern LIMIT 6",
        "WHERE array_has(items, 3) AND length > 1 ORDER BY support DESC, length, pattern LIMIT 3",
    ];
    const RULE_CLAUSES: [&str; 5] = [
        "WHERE cardinality(antecedent) <= 2 AND confidence > 0.5",
        "WHERE consequent = [2] AND lift >= 1",
        "WHERE array_has(consequent, 1) AND NOT array_has(flatten(antecedent), 1)",
        "WHERE array_has(flatten(antecedent), 3)",
        "WHERE consequent = [3] ORDER BY count DESC, antecedent LIMIT 3",
    ];
    for seed in 0..get_seed_count(6) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        register_random_log(&ctx, rng, false).await;
        let function = FUNCTIONS[seed as usize % 3];
        let max_gap = if seed % 2 == 0 { "" } else { ", max_gap => 2" };
        let call = format!(
            "{function}(log, id => id, time => t, item => x, max_span => 4, min_count => 2{max_gap})"
        );
        query_rows(&ctx, &format!("CREATE TABLE unfiltered AS SELECT * FROM {call}")).await;
        for clauses in if function == "episode_rules" { RULE_CLAUSES } else { EPISODE_CLAUSES } {
            let sql = format!("SELECT * FROM {call} {clauses}");
            let expected =
                query_sorted_rows(&ctx, &format!("SELECT * FROM unfiltered {clauses}")).await;
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

#[tokio::test]
async fn positions_are_the_times_of_a_sequence() {
    let sql = "SELECT items, count, support
               FROM frequent_episodes((SELECT 'aaab' AS s), sequence => s, max_span => 2, min_count => 2)";
    let rows = query_sorted_rows(&create_session(1, 8192), sql).await;
    assert_eq!(rows, ["[a, a] 2 0.5", "[a, b] 2 0.5", "[a] 3 0.75"]);
}

#[tokio::test]
async fn time_and_item_are_inferred_and_an_empty_log_has_no_episodes() {
    let ctx = create_session(2, 8192);
    query_rows(&ctx, "CREATE TABLE log (message TEXT, day DATE) AS VALUES ('a', '2025-01-01')")
        .await;
    for (input, expected) in
        [("log", &["[a]"][..]), ("(SELECT * FROM log WHERE message = 'b')", &[])]
    {
        let sql = format!(
            "SELECT items FROM frequent_episodes({input}, max_span => INTERVAL '1 day', min_count => 1)"
        );
        assert_eq!(query_rows(&ctx, &sql).await, expected);
    }
}

#[tokio::test]
async fn length_bound_and_top_k_end_the_search_in_a_burst() {
    let ctx = create_session(1, 8192);
    let call = "frequent_episodes((SELECT value AS t, 'retry' AS x FROM range(10000)), time => t,
                                  item => x, max_span => 10000)";
    for clauses in ["WHERE length <= 3", "ORDER BY count DESC LIMIT 3"] {
        let sql = format!("SELECT length, count FROM {call} {clauses}");
        assert_eq!(query_sorted_rows(&ctx, &sql).await, ["1 10000", "2 9999", "3 9998"]);
        assert!(query_metric(&ctx, &sql, "nodes_visited").await < 100.0, "{sql}");
    }
}

#[tokio::test]
async fn invalid_calls_name_the_option() {
    let ctx = create_session(1, 8192);
    let sql =
        "CREATE TABLE log (t BIGINT, at TIMESTAMP, x TEXT) AS VALUES (NULL, '2025-01-01', 'a')";
    query_rows(&ctx, sql).await;
    for (options, expected) in [
        ("time => at, item => x", "the option max_span is required"),
        ("time => at, item => x, max_span => 5", "max_span must be an interval"),
        ("time => t, item => x, max_span => INTERVAL '1 day'", "max_span must be a number"),
        ("time => t, item => x, max_span => -1", "max_span must be zero or more"),
        ("time => t, item => x, max_span => 5", "t is NULL in some rows"),
        ("time => x, item => t, max_span => 5", "time must be a number, date or timestamp"),
        ("time => t, max_span => 5", "missing: item"),
        ("time => t, item => x, max_span => 5, weight => t", "weight requires id"),
        ("max_span => 5", "cannot infer"),
    ] {
        let sql = format!("SELECT * FROM episode_rules(log, {options}, min_count => 1)");
        let message = try_query(&ctx, &sql).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{sql}: {message}");
    }
}
