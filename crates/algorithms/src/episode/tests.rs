//! Compares the episode search and the matcher with brute force, and tests their resource handling.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::*;
use crate::Item;
use crate::constraint::{ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::primitives::simd::{Level, detect_simd_levels};
use crate::search::{
    BoundedMemoryPool, PatternBatch, QueryContext, SearchError, SearchPartitions,
    UnboundedMemoryPool,
};
use crate::sequence::tests::cases::{CaseSize, read_result_row};
use crate::sequence::tests::oracle::{
    EventList, ResultRow, SequenceCase, SideCounts, TestSequence,
};
use crate::sequence::{GapConstraints, SequenceKind};

const KINDS: [EpisodeKind; 3] = [EpisodeKind::Frequent, EpisodeKind::Maximal, EpisodeKind::Rules];

/// The matches of one episode.
#[derive(Default)]
struct ExpectedMatches {
    count: u64,
    /// The earliest end of each head.
    end_events: BTreeMap<u32, u32>,
}

fn to_sequence_kind(kind: EpisodeKind) -> SequenceKind {
    if kind == EpisodeKind::Rules { SequenceKind::Rules } else { SequenceKind::Frequent }
}

/// Enumerates all matches of at most `max_length` items.
fn enumerate_episodes(
    case: &SequenceCase,
    max_length: usize,
) -> BTreeMap<EventList, ExpectedMatches> {
    let mut episodes = BTreeMap::<EventList, ExpectedMatches>::new();
    let mut offset = 0;
    for sequence in &case.sequences {
        let max_length = if sequence.weight == 0 { 0 } else { max_length };
        sequence.for_each_match(case.gap_constraints, max_length, |episode, events| {
            let ExpectedMatches { count, end_events } =
                episodes.entry(episode.clone()).or_default();
            let end_event = end_events.entry(offset + events[0] as u32).or_insert_with(|| {
                *count += sequence.weight;
                u32::MAX
            });
            *end_event = (*end_event).min(offset + events[events.len() - 1] as u32);
        });
        offset += sequence.events.len() as u32;
    }
    episodes
}

/// Returns the total weight of the events that an event with `items` follows within the span.
fn count_preceding_events(case: &SequenceCase, items: &[Item]) -> u64 {
    let max_span = case.gap_constraints.max_span.unwrap_or(u64::MAX);
    let count_in_sequence = |TestSequence { events, times, weight }: &TestSequence| {
        let is_followed = |&event: &usize| {
            (event + 1..events.len())
                .take_while(|&later| times[later].abs_diff(times[event]) <= max_span)
                .any(|later| items.iter().all(|item| events[later].contains(item)))
        };
        weight * (0..events.len()).filter(is_followed).count() as u64
    };
    case.sequences.iter().map(count_in_sequence).sum()
}

fn compute_expected_rows(case: &SequenceCase, kind: EpisodeKind) -> Vec<ResultRow> {
    let length_bound = case.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole));
    let is_maximal = kind == EpisodeKind::Maximal;
    let max_length = if is_maximal { usize::MAX } else { length_bound.high as usize };
    let mut episodes = enumerate_episodes(case, max_length);
    episodes.retain(|_, matches| matches.count >= case.min_count);

    let is_contiguous = case.gap_constraints.is_contiguous;
    let containment = GapConstraints { is_contiguous, ..GapConstraints::default() };
    let mut subsumed = BTreeSet::new();
    for episode in episodes.keys().filter(|_| is_maximal) {
        let sequence = TestSequence::new(episode.clone());
        subsumed.extend(sequence.enumerate_patterns(containment, episode.concat().len() - 1));
    }

    let rows = episodes.iter().filter_map(|(episode, matches)| {
        let (consequent, antecedent) = episode.split_last()?;
        let side_counts = match kind {
            EpisodeKind::Rules => Some(SideCounts {
                antecedent_count: episodes.get(antecedent)?.count,
                consequent_count: count_preceding_events(case, consequent),
            }),
            _ => None,
        };
        Some(ResultRow { pattern: episode.clone(), count: matches.count, ids: vec![], side_counts })
    });
    let count_events = |sequence: &TestSequence| sequence.weight * sequence.events.len() as u64;
    let total_weight = case.sequences.iter().map(count_events).sum();
    rows.filter(|row| !subsumed.contains(&row.pattern))
        .filter(|row| case.satisfies_constraint(row, total_weight))
        .collect()
}

/// Runs one search per search partition, and passes the batches to `sink`.
fn run_search(
    case: &SequenceCase,
    kind: EpisodeKind,
    query_context: &QueryContext,
    partition_count: usize,
    sink: PatternSink<SequenceBatch>,
) -> SearchResult {
    let input = case.build_input();
    let stream = EventStream::try_new(&input, case.gap_constraints, query_context)?;
    let columns = SequenceColumns { has_items: true, has_events: true, has_ids: false };
    let task = EpisodeTask { kind, columns, has_side_counts: true, labels: None };
    SearchPartitions::iter_singletons(partition_count).try_for_each(|partitions| {
        let mut search = case.build_search(query_context);
        search.total_weight = input.total_event_weight();
        search.partitions = (partition_count > 1).then_some(&partitions);
        mine_episodes(&stream, task, &search, sink)
    })
}

/// Returns the result, sorted by episode.
fn mine_rows(
    case: &SequenceCase,
    kind: EpisodeKind,
    query_context: &QueryContext,
    partition_count: usize,
) -> SearchResult<Vec<ResultRow>> {
    let rows = Mutex::new(Vec::new());
    run_search(case, kind, query_context, partition_count, &|batch| {
        let read_row = |row| read_result_row(&batch, row, to_sequence_kind(kind));
        rows.lock().unwrap().extend((0..batch.counts.len()).map(read_row));
        Ok(())
    })?;
    let mut rows = rows.into_inner().unwrap();
    rows.sort();
    Ok(rows)
}

/// `seed` selects the SIMD backend, the thread count and the number of search partitions.
fn assert_matches_brute_force(case: &SequenceCase, kind: EpisodeKind, seed: u64) {
    let backends = detect_simd_levels();
    let (backend_name, simd_level) = backends[seed as usize % backends.len()];
    let thread_count = 1 + seed as usize % 3;
    let query_context = QueryContext::new(Arc::new(UnboundedMemoryPool), thread_count, simd_level);
    let partition_count =
        if kind != EpisodeKind::Maximal && seed.is_multiple_of(5) { 3 } else { 1 };
    assert_eq!(
        mine_rows(case, kind, &query_context, partition_count).unwrap(),
        compute_expected_rows(case, kind),
        "seed {seed}, {kind:?} on {backend_name}: {case:?}"
    );
}

/// Generates short streams with random weights and gap constraints.
fn generate_short_streams(rng: &mut Rng, alphabet_size: u32) -> SequenceCase {
    let sequence_count = rng.usize(..4);
    let max_event_size = if rng.bool() { 1 } else { 3 };
    let size = CaseSize { sequence_count, alphabet_size, max_length: 8, max_event_size };
    let mut case = SequenceCase::generate_random(rng, size);
    if rng.u8(..3) == 0 {
        case.randomize_weights(rng);
    }
    if rng.u8(..4) > 0 {
        case.randomize_gap_constraints(rng);
    }
    case
}

fn build_stream(
    items: impl IntoIterator<Item = Item>,
    max_span: u64,
    min_count: u64,
) -> SequenceCase {
    let events = items.into_iter().map(|item| vec![item]).collect();
    let mut case = SequenceCase::from_sequences([events], min_count);
    case.gap_constraints.max_span = Some(max_span);
    case
}

fn require_consequent(case: &mut SequenceCase, consequent: Item) {
    let flags = (0..=consequent).map(|item| f64::from(item == consequent));
    let metric =
        PatternMetric::Sum(PatternPart::Consequent, case.constraint.add_item_values(flags));
    case.constraint.add_conjunct(ConstraintExpr::InRange(metric, Interval::at_least(1.0)));
}

#[test]
fn search_matches_brute_force_under_random_options() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let alphabet_size = rng.u32(1..5);
        let mut case = generate_short_streams(rng, alphabet_size);
        let kind = KINDS[rng.usize(..KINDS.len())];
        if rng.bool() {
            case.add_random_constraint(rng, to_sequence_kind(kind), alphabet_size);
        }
        assert_matches_brute_force(&case, kind, seed);
    }
}

#[test]
fn long_streams_match_brute_force() {
    for seed in 0..36 {
        let rng = &mut Rng::with_seed(seed);
        let items: Vec<_> = (0..100).map(|_| rng.u32(..4).min(rng.u32(..4))).collect();
        let mut case = build_stream(items, 5, rng.u64(2..8));
        if seed % 2 == 1 {
            case.gap_constraints.min_gap = Some(rng.u64(..3));
            case.gap_constraints.max_gap = Some(rng.u64(2..5));
            case.gap_constraints.max_span = Some(7);
            case.set_max_length(5);
        }
        // Masks support no weights, so these cases use the other projections.
        if seed % 2 == 0 && rng.bool() {
            case.sequences[0].weight = 2;
            case.min_count *= 2;
        }
        if seed % 4 >= 2 {
            let events = case.sequences[0].events.iter_mut().step_by(5);
            events.for_each(|event| event.push(rng.u32(..4)));
        }
        let kind = KINDS[seed as usize % KINDS.len()];
        if kind == EpisodeKind::Rules && rng.bool() {
            require_consequent(&mut case, 3);
        }
        assert_matches_brute_force(&case, kind, seed);
    }
}

#[test]
fn spans_at_the_limit_of_each_mask_type_match_brute_force() {
    for max_span in [15, 16, 31, 32, 63, 64, 100] {
        // Most events are empty, which keeps the number of matches small.
        let rng = &mut Rng::with_seed(max_span);
        let mut case = build_stream((0..12 * max_span).map(|_| rng.u32(..2)), max_span, 3);
        for (index, event) in case.sequences[0].events.iter_mut().enumerate() {
            event.retain(|_| (index as u64).is_multiple_of(max_span) || rng.u64(..max_span) < 3);
        }
        case.set_max_length(4);
        assert_matches_brute_force(&case, EpisodeKind::Frequent, max_span);
    }
}

#[test]
fn matcher_finds_each_head_with_its_earliest_end() {
    let query_context = QueryContext::default();
    let buffer = &mut OccurrenceBuffer::new(&query_context);
    for seed in 0..150 {
        let case = generate_short_streams(&mut Rng::with_seed(seed), 3);
        let input = case.build_input();
        let stream = EventStream::try_new(&input, case.gap_constraints, &query_context).unwrap();
        let search = case.build_search(&query_context);
        let episodes = enumerate_episodes(&case, 5);
        for prefix in episodes.keys().filter(|episode| episode.concat().len() < 5) {
            // Item 3 is not in the input.
            let extensions = (0..4).map(|item| [&prefix[..], &[vec![item]]].concat());
            for episode in extensions.chain([prefix.clone()]) {
                let events: Vec<&[Item]> = episode.iter().map(Vec::as_slice).collect();
                let occurrences = stream.find_occurrences(&events, buffer, &search).unwrap();
                let no_matches = ExpectedMatches::default();
                let expected = episodes.get(&episode).unwrap_or(&no_matches);
                let actual = occurrences.iter().map(|found| (&found.start_event, &found.end_event));
                assert!(actual.eq(&expected.end_events), "seed {seed}, {episode:?}: {case:?}");
                assert_eq!(stream.sum_occurrence_weights(occurrences), expected.count);
            }
        }
    }
}

#[test]
fn rare_item_can_end_a_frequent_episode() {
    let case = build_stream([0, 0, 0, 1], 3, 3);
    let rows = mine_rows(&case, EpisodeKind::Maximal, &QueryContext::default(), 1).unwrap();
    assert_eq!(rows.len(), 1);
    assert_eq!(rows[0].pattern, [[0], [1]]);
    assert_eq!(rows[0].count, 3);
}

#[test]
fn work_is_linear_in_the_length_of_a_burst() {
    const BURST_LENGTH: u64 = 10_000;
    for max_gap in [None, Some(BURST_LENGTH / 2)] {
        let mut case = build_stream((0..BURST_LENGTH).map(|_| 0), BURST_LENGTH, 2);
        case.gap_constraints.max_gap = max_gap;
        case.set_max_length(3);
        let query_context = QueryContext::default();
        let rows = mine_rows(&case, EpisodeKind::Frequent, &query_context, 1).unwrap();
        let counts: Vec<_> = rows.iter().map(|row| row.count).collect();
        assert_eq!(counts, [BURST_LENGTH, BURST_LENGTH - 1, BURST_LENGTH - 2]);
        assert!(query_context.get_metrics().work < 50 * BURST_LENGTH);
    }
}

#[test]
fn long_episode_needs_memory_linear_in_its_length() {
    const BURST_LENGTH: usize = 1000;
    let case = build_stream([0; BURST_LENGTH], BURST_LENGTH as u64, 1);
    let memory_pool = Arc::new(BoundedMemoryPool(AtomicUsize::new(300 * BURST_LENGTH)));
    let query_context = QueryContext::new(memory_pool, 1, Level::new());
    let rows = mine_rows(&case, EpisodeKind::Maximal, &query_context, 1).unwrap();
    assert_eq!(rows.len(), 1);
    assert_eq!(rows[0].pattern.len(), BURST_LENGTH);
}

#[test]
fn rare_consequent_restricts_the_search_to_the_preceding_events() {
    const EVENT_COUNT: u64 = 20_000;
    // Items 10 and 11 precede each of five occurrences of item 12.
    let rng = &mut Rng::with_seed(1);
    let items = (0..EVENT_COUNT).map(|event| match event % 4000 {
        offset @ 100..=102 => offset as Item - 90,
        _ => rng.u32(..10),
    });
    let mut case = build_stream(items, 2, 5);
    require_consequent(&mut case, 12);
    let query_context = QueryContext::default();
    let rows = mine_rows(&case, EpisodeKind::Rules, &query_context, 1).unwrap();
    let episodes: Vec<_> = rows.iter().map(|row| row.pattern.concat()).collect();
    assert_eq!(episodes, [vec![10, 11, 12], vec![10, 12], vec![11, 12]]);
    assert!(query_context.get_metrics().work < EVENT_COUNT / 10);
}

#[test]
fn search_stops_on_cancellation_and_on_a_full_memory_pool() {
    let rng = &mut Rng::with_seed(1);
    let case = build_stream((0..500).map(|_| rng.u32(..5)), 100, 1);
    let query_context = QueryContext::default();
    let cancel_query = |batch: SequenceBatch| {
        assert!(!batch.counts().is_empty());
        query_context.cancel();
        Ok(())
    };
    let result = run_search(&case, EpisodeKind::Frequent, &query_context, 1, &cancel_query);
    assert_eq!(result, Err(SearchError::Cancelled));

    let memory_pool = Arc::new(BoundedMemoryPool(AtomicUsize::new(1 << 18)));
    let query_context = QueryContext::new(memory_pool, 1, Level::new());
    let result = run_search(&case, EpisodeKind::Maximal, &query_context, 1, &|_| Ok(()));
    assert!(matches!(result, Err(SearchError::OutOfMemory(_))));
}
