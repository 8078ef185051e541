//! Closed and maximal patterns of sequences that are equal or nearly equal.

use super::*;

pub const CONDENSED_KINDS: [SequenceKind; 2] = [SequenceKind::Closed, SequenceKind::Maximal];

/// Returns a copy of `original` with up to two events inserted, removed, replaced or extended.
pub fn mutate_sequence(original: &EventList, alphabet_size: u32, rng: &mut Rng) -> EventList {
    let mut events = original.clone();
    let has_multi_item_events = events.iter().any(|event| event.len() > 1);
    for _ in 0..rng.u8(..3) {
        let index = rng.usize(..events.len());
        let item = rng.u32(..alphabet_size);
        match rng.u8(..3 + u8::from(has_multi_item_events)) {
            0 => events.insert(index, vec![item]),
            1 => drop(events.remove(index)),
            2 => events[index] = vec![item],
            _ => events[index].push(item),
        }
    }
    events
}

#[test]
fn nearly_equal_sequences_match_brute_force() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let alphabet_size = rng.u32(2..9);
        let event_size = rng.usize(1..3);
        let items: Vec<u32> = (0..rng.usize(6..8)).map(|_| rng.u32(..alphabet_size)).collect();
        let original: EventList = items.chunks(event_size).map(<[u32]>::to_vec).collect();
        let copies = (0..rng.usize(1..5)).map(|_| mutate_sequence(&original, alphabet_size, rng));
        let mut case = SequenceCase::from_sequences(copies.collect::<Vec<_>>(), rng.u64(1..3));
        let kind = CONDENSED_KINDS[rng.usize(..2)];
        if rng.u8(..3) == 0 {
            case.randomize_weights(rng);
        }
        if rng.u8(..3) == 0 {
            case.randomize_gap_constraints(rng);
        }
        if rng.u8(..3) == 0 {
            case.add_random_constraint(rng, kind, alphabet_size);
        }
        assert_matches_brute_force(&case, kind, &ALGORITHMS, seed);
    }
}

/// A test input and the patterns expected from it, in any order.
struct ExpectedPatterns {
    case: SequenceCase,
    expected: Vec<EventList>,
}

/// Checks the result of `build_case` for two lengths, and that work grows linearly with the length.
fn assert_linear_work(kind: SequenceKind, build_case: impl Fn(u32) -> ExpectedPatterns) {
    let measure_work = |length| {
        let ExpectedPatterns { case, mut expected } = build_case(length);
        let query_context = QueryContext::default();
        let actual = case.mine_patterns(kind, SequenceAlgorithm::Auto, &query_context).unwrap();
        expected.sort();
        assert!(
            actual.iter().map(|row| &row.pattern).eq(&expected),
            "{kind:?}, length {length}: {} actual patterns differ from {} expected patterns",
            actual.len(),
            expected.len()
        );
        query_context.get_metrics().work
    };
    let short_work = measure_work(900);
    let long_work = measure_work(3600);
    assert!(
        long_work < 6 * short_work,
        "{kind:?}: expected work below 6 * {short_work} for 4 times the length, got {long_work}"
    );
}

pub fn build_distinct_items(length: u32, event_size: usize) -> EventList {
    Vec::from_iter(0..length).chunks(event_size).map(<[u32]>::to_vec).collect()
}

pub fn build_repeated_items(length: u32, event_size: usize) -> EventList {
    let mut rng = Rng::with_seed(1);
    let mut build_event = || (0..event_size as u32).map(|slot| 4 * slot + rng.u32(..4)).collect();
    (0..length as usize / event_size).map(|_| build_event()).collect()
}

fn remove_event(sequence: &EventList, index: usize) -> EventList {
    [&sequence[..index], &sequence[index + 1..]].concat()
}

#[test]
fn work_is_linear_in_the_length_of_equal_sequences() {
    for build_sequence in [build_distinct_items, build_repeated_items] {
        for (kind, event_size) in
            CONDENSED_KINDS.into_iter().flat_map(|kind| [(kind, 1), (kind, 3)])
        {
            assert_linear_work(kind, |length| {
                let sequence = build_sequence(length, event_size);
                let case = SequenceCase::from_sequences(vec![sequence.clone(); 2], 2);
                ExpectedPatterns { case, expected: vec![sequence] }
            });
        }
    }
}

#[test]
fn equal_sequences_of_itemsets_visit_few_nodes_under_gap_constraints() {
    let contiguous = GapConstraints { is_contiguous: true, ..GapConstraints::default() };
    let max_gap = GapConstraints { max_gap: Some(2), ..GapConstraints::default() };
    let sequence = build_distinct_items(30, 3);
    for gap_constraints in [contiguous, max_gap] {
        let case = SequenceCase {
            gap_constraints,
            ..SequenceCase::from_sequences(vec![sequence.clone(); 2], 2)
        };
        let query_context = QueryContext::default();
        let actual = case
            .mine_patterns(SequenceKind::Closed, SequenceAlgorithm::Auto, &query_context)
            .unwrap();
        assert!(actual.iter().map(|row| &row.pattern).eq([&sequence]));
        // Each prefix has at most 8 children, and the root has 30.
        let node_count = query_context.get_metrics().nodes_visited;
        assert!(
            node_count <= 9 * 30,
            "{gap_constraints:?}: expected at most 270 visited nodes, got {node_count}"
        );
    }
}

#[test]
fn work_is_linear_when_one_sequence_contains_another() {
    for event_size in [1, 3] {
        assert_linear_work(SequenceKind::Closed, |length| {
            let long = build_repeated_items(length, event_size);
            let short: EventList =
                long.chunks(50).flat_map(|events| events[1..].to_vec()).collect();
            let case = SequenceCase::from_sequences([long.clone(), long.clone(), short.clone()], 2);
            ExpectedPatterns { case, expected: vec![long, short] }
        });
    }
}

#[test]
fn work_is_linear_when_one_event_differs_among_repeated_items() {
    for event_size in [1, 3] {
        assert_linear_work(SequenceKind::Maximal, |length| {
            let first = build_repeated_items(length, event_size);
            let index = first.len() / 2;
            // The third sequence makes the new item frequent, so that it stays in the database.
            let mut second = first.clone();
            second[index] = vec![100];
            let third = build_single_item_events([100]);
            let expected = vec![remove_event(&first, index), third.clone()];
            let case = SequenceCase::from_sequences([first, second, third], 2);
            ExpectedPatterns { case, expected }
        });
    }
}

#[test]
fn work_is_linear_when_sequences_diverge_among_short_ones() {
    for event_size in [1, 3] {
        assert_linear_work(SequenceKind::Closed, |length| {
            let original = build_distinct_items(length, event_size);
            let first = remove_event(&original, original.len() / 2);
            let second = remove_event(&original, original.len() / 3);
            let mut expected = vec![remove_event(&first, original.len() / 3), first, second];
            let mut sequences = [&expected[1..], &expected[1..]].concat();
            for item in 0..40 {
                sequences.push(build_single_item_events([item]));
                expected.push(build_single_item_events([item]));
            }
            let case = SequenceCase::from_sequences(sequences, 2);
            ExpectedPatterns { case, expected }
        });
    }
}

#[test]
fn work_is_linear_when_long_maximal_candidates_are_compared() {
    for event_size in [1, 3] {
        assert_linear_work(SequenceKind::Maximal, |length| {
            let original = build_distinct_items(length, event_size);
            let variants = [2, 3].map(|divisor| remove_event(&original, original.len() / divisor));
            let case = SequenceCase::from_sequences(variants.iter().cycle().take(128).cloned(), 64);
            ExpectedPatterns { case, expected: variants.to_vec() }
        });
    }
}
