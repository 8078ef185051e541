//! Compares the sequence miners with a brute-force oracle, and tests their resource handling.

pub(crate) mod cases;
mod long_sequences;
pub(crate) mod oracle;
mod pattern_trie;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cases::{ALGORITHMS, CaseSize, KINDS};
use fastrand::Rng;
use oracle::{EventList, ResultRow, SequenceCase};

use super::*;
use crate::constraint::{ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::primitives::simd::{Level, detect_simd_levels};
use crate::search::{MemoryPool, QueryContext, SearchError, UnboundedMemoryPool};

/// Asserts that each of `algorithms` returns the brute-force result. `seed` also selects the SIMD
/// backend and the thread count.
fn assert_matches_brute_force(
    case: &SequenceCase,
    kind: SequenceKind,
    algorithms: &[SequenceAlgorithm],
    seed: u64,
) {
    let backends = detect_simd_levels();
    let (backend_name, simd_level) = backends[seed as usize % backends.len()];
    let query_context =
        QueryContext::new(Arc::new(UnboundedMemoryPool), 1 + seed as usize % 3, simd_level);
    let expected = case.compute_expected_rows(kind);
    for &algorithm in algorithms {
        let actual = case.mine_patterns(kind, algorithm, &query_context).unwrap();
        assert_eq!(
            actual, expected,
            "seed {seed}, {kind:?} by {algorithm:?} on {backend_name}: {case:?}"
        );
        if algorithm.supports_partitions(kind, case.gap_constraints) && seed.is_multiple_of(2) {
            let actual = case.mine_in_partitions(kind, algorithm, &query_context, 3).unwrap();
            assert_eq!(actual, expected, "seed {seed}, {kind:?} by {algorithm:?} in 3 partitions");
        }
    }
    if kind.uses_closure_check(case.gap_constraints) {
        let actual = case.mine_without_ids(kind, &query_context).unwrap();
        assert_eq!(actual, remove_ids(expected), "seed {seed}, {kind:?} without ids: {case:?}");
    }
}

fn remove_ids(rows: Vec<ResultRow>) -> Vec<ResultRow> {
    rows.into_iter().map(|row| ResultRow { ids: Vec::new(), ..row }).collect()
}

fn build_single_item_events(items: impl IntoIterator<Item = u32>) -> EventList {
    items.into_iter().map(|item| vec![item]).collect()
}

#[test]
fn all_algorithms_match_brute_force_under_random_options() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let sequence_count = rng.usize(..7);
        let alphabet_size = rng.u32(1..6);
        let max_event_size = if rng.bool() { 1 } else { 3 };
        let mut case = SequenceCase::generate_random(
            rng,
            CaseSize { sequence_count, alphabet_size, max_length: 7, max_event_size },
        );
        let kind = KINDS[rng.usize(..KINDS.len())];
        if rng.u8(..3) == 0 {
            case.randomize_weights(rng);
        }
        if rng.bool() {
            case.randomize_gap_constraints(rng);
        }
        if rng.bool() {
            case.add_random_constraint(rng, kind, alphabet_size);
        }
        assert_matches_brute_force(&case, kind, &ALGORITHMS, seed);
    }
}

#[test]
fn many_items_and_rows_match_brute_force() {
    // Sizes around the limits of a mask plane, a bitmap projection and an 8-bit counter.
    let sizes = [
        CaseSize { sequence_count: 600, alphabet_size: 3, max_length: 5, max_event_size: 1 },
        CaseSize { sequence_count: 600, alphabet_size: 3, max_length: 5, max_event_size: 2 },
        CaseSize { sequence_count: 150, alphabet_size: 100, max_length: 5, max_event_size: 1 },
        CaseSize { sequence_count: 150, alphabet_size: 100, max_length: 5, max_event_size: 3 },
        CaseSize { sequence_count: 500, alphabet_size: 400, max_length: 5, max_event_size: 1 },
    ];
    for (seed, size) in (0..20).zip(sizes.into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let mut case = SequenceCase::generate_random(rng, size);
        if seed % 3 == 0 {
            case.randomize_weights(rng);
        }
        if size.alphabet_size < 10 && seed % 4 > 0 {
            case.min_count = 70;
        }
        let kind = KINDS[seed as usize % KINDS.len()];
        assert_matches_brute_force(&case, kind, &[SequenceAlgorithm::Auto], seed);
    }
}

#[test]
fn short_gaps_match_brute_force_for_small_and_large_alphabets() {
    for (seed, alphabet_size) in (0..12).zip([3, 64, 250].into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let mut case = SequenceCase::generate_random(
            rng,
            CaseSize { sequence_count: 300, alphabet_size, max_length: 6, max_event_size: 1 },
        );
        case.gap_constraints.min_gap = Some(1 + seed % 2);
        case.gap_constraints.max_gap = Some(2 + seed % 5);
        if seed % 4 == 0 {
            case.randomize_weights(rng);
        }
        let kind = if seed < 9 { SequenceKind::Frequent } else { SequenceKind::Rules };
        assert_matches_brute_force(&case, kind, &[SequenceAlgorithm::Auto], seed);
    }
}

#[test]
fn byte_projection_matches_spade_for_every_window_length() {
    for (seed, max_gap) in (0..).zip([1, 2, 3, 5, 8, 11, 17, 32, 33]) {
        let rng = &mut Rng::with_seed(seed);
        let mut case = SequenceCase::generate_random(
            rng,
            CaseSize { sequence_count: 12, alphabet_size: 5, max_length: 70, max_event_size: 1 },
        );
        case.gap_constraints.max_gap = Some(max_gap);
        if max_gap > 1 {
            case.set_max_length(3);
        }
        let mine_with = |algorithm| {
            case.mine_patterns(SequenceKind::Frequent, algorithm, &QueryContext::default()).unwrap()
        };
        assert_eq!(
            mine_with(SequenceAlgorithm::Auto),
            mine_with(SequenceAlgorithm::Spade),
            "max_gap {max_gap}"
        );
    }
}

#[test]
fn long_sequences_match_brute_force() {
    for (seed, (alphabet_size, max_event_size)) in
        (0..).zip([(40, 1), (130, 1), (30, 2), (400, 1), (90, 3)])
    {
        let rng = &mut Rng::with_seed(seed);
        let mut case = SequenceCase::generate_random(
            rng,
            CaseSize { sequence_count: 4, alphabet_size, max_length: 120, max_event_size },
        );
        case.set_max_length(2);
        assert_matches_brute_force(&case, SequenceKind::Frequent, &ALGORITHMS, seed);
    }
}

#[test]
fn closure_check_matches_subsumption_check_on_long_sequences() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let size = CaseSize {
            sequence_count: 1,
            alphabet_size: 40,
            max_length: 90,
            max_event_size: 1 + seed as usize % 2,
        };
        let rows =
            (0..16).map(|_| SequenceCase::generate_random(rng, size).sequences.remove(0).events);
        let case = SequenceCase::from_sequences(rows, 7);
        let kind = if seed < 4 { SequenceKind::Closed } else { SequenceKind::Maximal };
        let mine_with =
            |algorithm| case.mine_patterns(kind, algorithm, &QueryContext::default()).unwrap();
        assert_eq!(
            mine_with(SequenceAlgorithm::Auto),
            mine_with(SequenceAlgorithm::Gsp),
            "seed {seed}"
        );
    }
}

#[test]
fn two_equal_long_sequences_have_one_closed_pattern() {
    let rng = &mut Rng::with_seed(1);
    for (length, is_contiguous) in [(4000, true), (300, false)] {
        let sequence = build_single_item_events((0..length).map(|_| rng.u32(..4)));
        let mut case = SequenceCase::from_sequences([sequence.clone(), sequence.clone()], 2);
        case.gap_constraints.is_contiguous = is_contiguous;
        let actual = case
            .mine_patterns(SequenceKind::Closed, SequenceAlgorithm::Auto, &QueryContext::default())
            .unwrap();
        assert_eq!(actual.into_iter().map(|row| row.pattern).collect::<Vec<_>>(), [sequence]);
    }
}

#[test]
fn pattern_is_closed_if_insertion_increases_count_under_max_gap() {
    let mut case = SequenceCase::from_sequences(vec![build_single_item_events([0, 1, 2]); 2], 1);
    case.sequences[1].times = vec![0, 2, 4];
    case.gap_constraints.max_gap = Some(2);
    let actual = case
        .mine_patterns(SequenceKind::Closed, SequenceAlgorithm::Auto, &QueryContext::default())
        .unwrap();
    let actual: Vec<_> = actual.into_iter().map(|row| (row.pattern, row.count)).collect();
    assert_eq!(
        actual,
        [(build_single_item_events([0, 1, 2]), 2), (build_single_item_events([0, 2]), 1)]
    );
}

#[test]
fn single_large_event_has_one_closed_pattern() {
    for (event_size, max_span) in [(50, None), (100, None), (50, Some(1))] {
        let pattern: EventList = vec![(0..event_size).collect()];
        let mut case = SequenceCase::from_sequences([pattern.clone()], 1);
        case.gap_constraints.max_span = max_span;
        let actual = case
            .mine_patterns(SequenceKind::Closed, SequenceAlgorithm::Auto, &QueryContext::default())
            .unwrap();
        assert!(actual.iter().map(|row| &row.pattern).eq([&pattern]));
    }
}

#[test]
fn deep_recursion_on_a_million_events_does_not_overflow_stack() {
    let input =
        Sequences { items: vec![0; 1_000_000], offsets: vec![0, 1_000_000], ..Default::default() };
    let mut case = SequenceCase::from_sequences([vec![]], 1);
    case.constraint.add_conjunct(ConstraintExpr::InRange(
        PatternMetric::Length(PatternPart::Whole),
        Interval::from_point(20_000.0),
    ));
    let query_context = QueryContext::default();
    let item_count = AtomicUsize::new(0);
    let sink = |batch: SequenceBatch| {
        item_count.fetch_add(batch.items.values.len(), Relaxed);
        Ok(())
    };
    let task = case.build_task(SequenceKind::Frequent, SequenceAlgorithm::Auto);
    mine_sequences(&input, task, &case.build_search(&query_context), &sink).unwrap();
    assert_eq!(item_count.into_inner(), 20_000);
}

#[test]
fn first_item_constraint_prunes_exponential_search() {
    let mut case = SequenceCase::from_sequences(
        [build_single_item_events(0..60), build_single_item_events(0..60)],
        2,
    );
    let last_items_indicator =
        case.constraint.add_item_values((0..60).map(|item| f64::from(item >= 57)));
    case.constraint.add_conjunct(ConstraintExpr::InRange(
        PatternMetric::Sum(PatternPart::FirstItem, last_items_indicator),
        Interval::at_least(1.0),
    ));
    let actual = case
        .mine_patterns(SequenceKind::Frequent, SequenceAlgorithm::Auto, &QueryContext::default())
        .unwrap();
    assert_eq!(actual.len(), 7);
}

#[test]
fn search_without_output_can_be_cancelled() {
    let mut case = SequenceCase::from_sequences(
        [build_single_item_events(0..60), build_single_item_events(0..60)],
        2,
    );
    case.constraint
        .add_conjunct(ConstraintExpr::InRange(PatternMetric::Count, Interval::at_most(1.0)));
    for algorithm in ALGORITHMS {
        let query_context = QueryContext::default();
        std::thread::scope(|scope| {
            let search_thread = scope
                .spawn(|| case.mine_patterns(SequenceKind::Frequent, algorithm, &query_context));
            std::thread::sleep(std::time::Duration::from_millis(20));
            query_context.cancel();
            assert_eq!(search_thread.join().unwrap(), Err(SearchError::Cancelled));
        });
    }
}

/// A memory pool that rejects exactly one request and tracks the reserved bytes.
#[derive(Debug, Default)]
struct FailingPool {
    remaining_request_count: AtomicUsize,
    reserved_bytes: AtomicUsize,
}

impl MemoryPool for FailingPool {
    fn try_grow(&self, bytes: usize) -> Result<(), String> {
        if self.remaining_request_count.fetch_sub(1, Relaxed) == 0 {
            return Err(format!("injected failure to reserve {bytes} bytes"));
        }
        self.reserved_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn shrink(&self, bytes: usize) {
        self.reserved_bytes.fetch_sub(bytes, Relaxed);
    }
}

#[test]
fn reservation_failure_returns_error_and_releases_all_memory() {
    let rng = &mut Rng::with_seed(3);
    let case = SequenceCase::generate_random(
        rng,
        CaseSize { sequence_count: 6, alphabet_size: 4, max_length: 6, max_event_size: 2 },
    );
    for (kind, algorithm) in
        KINDS.into_iter().flat_map(|kind| ALGORITHMS.map(|algorithm| (kind, algorithm)))
    {
        for allowed_request_count in 0.. {
            let pool = Arc::new(FailingPool {
                remaining_request_count: allowed_request_count.into(),
                ..Default::default()
            });
            let actual = case.mine_patterns(
                kind,
                algorithm,
                &QueryContext::new(pool.clone(), 1, Level::new()),
            );
            assert_eq!(pool.reserved_bytes.load(Relaxed), 0);
            let was_rejected = pool.remaining_request_count.load(Relaxed) > allowed_request_count;
            if !was_rejected {
                assert_eq!(actual, Ok(case.compute_expected_rows(kind)));
                break;
            }
            assert!(matches!(actual, Err(SearchError::OutOfMemory(_))));
        }
    }
}

#[test]
fn every_algorithm_records_the_work_metric() {
    let case = SequenceCase::from_sequences(vec![vec![vec![0], vec![1]]; 2], 2);
    for algorithm in [SequenceAlgorithm::Auto, SequenceAlgorithm::Gsp, SequenceAlgorithm::Spade] {
        let query_context = QueryContext::default();
        case.mine_patterns(SequenceKind::Frequent, algorithm, &query_context).unwrap();
        assert!(query_context.get_metrics().work > 0, "{algorithm:?}: expected work > 0, got 0");
    }
}
