//! Sequence mining through SQL: every input format against brute force, and pushdown against a
//! filter over the complete result.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_metric, query_rows,
    query_sorted_rows, register_partitioned_table, try_query,
};

/// One row of an event log. Item 0 stands for NULL.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LogEntry {
    time: u64,
    item: u8,
}

/// One sequence. Its id is its index, its group is `id % 2`, and its weight is `id % 3`.
type EventLog = Vec<LogEntry>;

/// Registers random sequences as `log`, with a row per item, and as `lists`, with a row per id.
async fn register_random_logs(ctx: &SessionContext, rng: &mut Rng) -> Vec<EventLog> {
    let generate_log = |rng: &mut Rng| {
        (0..rng.usize(1..7)).map(|_| LogEntry { time: rng.u64(1..6), item: rng.u8(0..4) }).collect()
    };
    let logs: Vec<EventLog> = (0..rng.usize(3..9)).map(|_| generate_log(rng)).collect();
    let mut values: Vec<_> = (logs.iter().enumerate())
        .flat_map(|(id, log)| {
            log.iter().map(move |LogEntry { time, item }| format!("({id}, {time}, {item})"))
        })
        .collect();
    rng.shuffle(&mut values);
    let values = values.join(", ");
    let log_sql = format!("SELECT id, t, nullif(x, 0) AS x FROM (VALUES {values}) v(id, t, x)");
    let format_event = |time| format!("array_agg(x) FILTER (WHERE t = {time})");
    let events = (1..6).map(format_event).collect::<Vec<_>>().join(", ");
    let lists_sql = format!("SELECT id, [{events}] AS events FROM log GROUP BY id");
    for (name, sql) in [("log", log_sql), ("lists", lists_sql)] {
        let batches = try_query(ctx, &sql).await.unwrap();
        let table = concat_batches(&batches[0].schema(), &batches).unwrap();
        register_partitioned_table(ctx, name, &table, rng);
    }
    logs
}

/// Returns the expected rows, formatted as `group pattern count ids`.
fn mine_brute_force(logs: &[EventLog], max_gap: u64, min_count: usize) -> Vec<String> {
    let mut supporting_ids = BTreeMap::<_, BTreeSet<usize>>::new();
    for (id, log) in logs.iter().enumerate().filter(|(id, _)| id % 3 > 0) {
        let entries: BTreeSet<_> = log.iter().filter(|entry| entry.item > 0).collect();
        for subset_mask in 1..1u32 << entries.len() {
            let subset =
                entries.iter().enumerate().filter(|(index, _)| subset_mask >> index & 1 == 1);
            let subset: Vec<_> = subset.map(|(_, entry)| **entry).collect();
            if subset.windows(2).all(|pair| pair[1].time - pair[0].time <= max_gap) {
                let collect_items =
                    |event: &[LogEntry]| event.iter().map(|entry| entry.item).collect::<Vec<_>>();
                let pattern: Vec<_> =
                    subset.chunk_by(|a, b| a.time == b.time).map(collect_items).collect();
                supporting_ids.entry((id % 2, pattern)).or_default().insert(id);
            }
        }
    }
    let rows = supporting_ids.into_iter().filter_map(|((group, pattern), ids)| {
        let count: usize = ids.iter().map(|id| id % 3).sum();
        (count >= min_count)
            .then(|| format!("{group} {pattern:?} {count} {:?}", Vec::from_iter(ids)))
    });
    BTreeSet::from_iter(rows).into_iter().collect()
}

#[tokio::test]
async fn every_input_format_and_time_type_equals_brute_force() {
    for seed in 0..get_seed_count(12) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let logs = register_random_logs(&ctx, rng).await;
        let max_gap = rng.u64(1..5);
        let min_count = rng.usize(1..4);
        let format_input =
            |time: &str, max_gap| format!("log, item => x, time => {time}, max_gap => {max_gap}");
        let inputs = [
            format!("lists, sequence => events, max_gap => {max_gap}"),
            format_input("t", format!("{max_gap}.5")),
            format_input("t / 4.0 - 1", format!("{max_gap} / 4.0")),
            format_input("CAST(t / 10.0 AS DECIMAL(5, 1))", format!("0.{max_gap}")),
            format_input(
                "CAST(CAST(t AS INT) AS DATE)",
                format!("INTERVAL '{max_gap} days 1 hour'"),
            ),
            format_input("to_timestamp_millis(t * 60000)", format!("INTERVAL '{max_gap} minutes'")),
        ];
        for input in inputs {
            let algorithm = ["auto", "gsp", "spade"][rng.usize(..3)];
            let sql = format!(
                "SELECT * EXCEPT (items, length, support) FROM seq_patterns({input}, id => id,
                 group_by => id % 2, weight => id % 3, with_ids => true, min_count => {min_count},
                 algorithm => '{algorithm}')"
            );
            let expected = mine_brute_force(&logs, max_gap, min_count);
            assert_eq!(query_sorted_rows(&ctx, &sql).await, expected, "seed {seed}: {sql}");
        }
    }
}

#[tokio::test]
async fn pushdown_preserves_sequence_results() {
    const PATTERN_CLAUSES: [&str; 8] = [
        "WHERE items[1] = 2 AND length <= 3",
        "WHERE items[-1] IN (1, 3) OR count >= 3",
        "WHERE array_has(pattern[-1], 1) AND NOT array_has(pattern[1], 2)",
        "WHERE array_has_all(items, [1, 2]) AND NOT array_has(items, 3)",
        "WHERE items = [1, 1] OR cardinality(pattern) = 3",
        "WHERE array_length(pattern) = 2 AND array_sum(items) > 3",
        "ORDER BY count DESC, items DESC, pattern LIMIT 4",
        "WHERE length > 1 ORDER BY support DESC, length, pattern LIMIT 3",
    ];
    const RULE_CLAUSES: [&str; 3] = [
        "WHERE cardinality(antecedent) <= 2 AND confidence > 0.5",
        "WHERE array_has(consequent, 2) AND lift >= 1 AND array_length(antecedent) = 1",
        "ORDER BY count DESC, antecedent, consequent LIMIT 3",
    ];
    let functions = ["seq_patterns", "closed_seq_patterns", "maximal_seq_patterns", "seq_rules"];
    for seed in 0..get_seed_count(16) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        register_random_logs(&ctx, rng).await;
        let function = functions[seed as usize % 4];
        let time_constraint = ["", ", max_gap => 1", ", max_span => 2", ", contiguous => true"]
            [seed as usize / 4 % 4];
        let call = format!("{function}(log, min_count => 1{time_constraint})");
        query_rows(&ctx, &format!("CREATE TABLE unfiltered AS SELECT * FROM {call}")).await;
        for clauses in if function == "seq_rules" { &RULE_CLAUSES[..] } else { &PATTERN_CLAUSES } {
            let pushdown_sql = format!("SELECT * FROM {call} {clauses}");
            let reference_sql = format!("SELECT * FROM unfiltered {clauses}");
            assert_eq!(
                query_sorted_rows(&ctx, &pushdown_sql).await,
                query_sorted_rows(&ctx, &reference_sql).await,
                "{pushdown_sql}"
            );
        }
    }
}

#[tokio::test]
async fn rows_with_a_null_contrast_are_counted_in_the_metrics() {
    let input = "SELECT * FROM (VALUES (1, 1, 'a', true), (2, 1, 'b', NULL), (2, 2, 'a', NULL))";
    let ctx = create_session(2, 8192);
    let sql = format!("FROM seq_patterns(({input}), contrast => column4, min_count => 1)");
    assert_eq!(query_rows(&ctx, &format!("SELECT items, support {sql}")).await, ["[a] 1.0"]);
    assert_eq!(query_metric(&ctx, &format!("SELECT * {sql}"), "rows_skipped").await, 2.0);
}

#[tokio::test]
async fn read_sequences_parses_spmf_and_reports_error_lines() {
    let ctx = create_session(1, 2);
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("sequences.txt");
    let sql = format!("SELECT * FROM read_sequences('{}')", path.display());
    std::fs::write(&path, "@CONVERTED\r\n1 2 -1 3 -1 -2\r\n\r\n# none\r\n-2\r\n07\t-1  7 -2")
        .unwrap();
    assert_eq!(query_rows(&ctx, &sql).await, ["1 [[1, 2], [3]]", "2 []", "3 [[07], [7]]"]);
    for (line, expected_message) in
        [("1 -1 2", "end in -2"), ("1 -2 2 -2", "be last"), ("<0> 1 -2", "a timestamp")]
    {
        std::fs::write(&path, format!("1 -1 -2\n{line}\n")).unwrap();
        let error = try_query(&ctx, &sql).await.unwrap_err().to_string();
        assert!(
            error.contains("line 2") && error.contains(expected_message),
            "expected 'line 2' and {expected_message:?} in the error: {error}"
        );
    }
}
