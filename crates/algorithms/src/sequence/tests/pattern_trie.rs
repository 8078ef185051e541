//! Closed and maximal patterns from a trie, on inputs that are too large for brute force, and the
//! search that replaces a trie that is too large.

use super::long_sequences::{
    CONDENSED_KINDS, build_distinct_items, build_repeated_items, mutate_sequence,
};
use super::*;

/// Asserts that the trie gives the result of the closure check, which a query with `ids` uses.
fn assert_matches_closure_check(case: &SequenceCase, seed: u64) {
    let kind = CONDENSED_KINDS[seed as usize / 2 % 2];
    let query_context =
        QueryContext::new(Arc::new(UnboundedMemoryPool), 1 + seed as usize % 3, Level::new());
    let expected = case.mine_patterns(kind, SequenceAlgorithm::Auto, &query_context).unwrap();
    let actual = case.mine_without_ids(kind, &query_context).unwrap();
    assert_eq!(actual, remove_ids(expected), "seed {seed}, {kind:?}");
}

/// Returns `count` variants of a random sequence of `length` items.
fn generate_variants(seed: u64, length: usize, count: usize) -> Vec<EventList> {
    let rng = &mut Rng::with_seed(seed);
    let alphabet_size = rng.u32(3..10);
    let items: Vec<u32> = (0..length).map(|_| rng.u32(..alphabet_size)).collect();
    let original: EventList = items.chunks(1 + seed as usize % 2).map(<[u32]>::to_vec).collect();
    (0..count).map(|_| mutate_sequence(&original, alphabet_size, rng)).collect()
}

#[test]
fn aliases_of_a_bitmap_projection_match_closure_check() {
    for seed in 0..40 {
        let case = SequenceCase::from_sequences(generate_variants(seed, 12, 6), 2);
        assert_matches_closure_check(&case, seed);
    }
}

#[test]
fn aliases_of_a_pseudo_projection_match_closure_check() {
    for seed in (0..40).filter(|seed| seed % 2 == 1 || *seed < 6) {
        // Every node has too many children for a bitmap projection.
        let last_item_count = if seed % 2 == 0 { 256 } else { 64 };
        let variants = generate_variants(seed, 6, 3);
        let sequences = (100..100 + last_item_count).flat_map(|last_item| {
            variants.iter().map(move |events| [events.clone(), vec![vec![last_item]]].concat())
        });
        assert_matches_closure_check(&SequenceCase::from_sequences(sequences, 1), seed);
    }
}

#[test]
fn equal_sequences_need_little_work_within_and_beyond_the_maximum_depth() {
    for build_sequence in [build_distinct_items, build_repeated_items] {
        for length in [60, 1000] {
            let sequence = build_sequence(length, 1);
            let case = SequenceCase::from_sequences(vec![sequence.clone(); 2], 2);
            let query_context = QueryContext::default();
            let actual = case.mine_without_ids(SequenceKind::Closed, &query_context).unwrap();
            assert!(actual.iter().map(|row| &row.pattern).eq([&sequence]));
            let work = query_context.get_metrics().work;
            assert!(work < 500_000, "length {length}: expected work below 500000, got {work}");
        }
    }
}

#[test]
fn rejected_trie_is_replaced_by_closure_check() {
    let case = SequenceCase::from_sequences(generate_variants(0, 7, 4), 2);
    let expected = remove_ids(case.compute_expected_rows(SequenceKind::Closed));
    let mut recovery_count = 0;
    for allowed_request_count in 0.. {
        let pool = Arc::new(FailingPool {
            remaining_request_count: allowed_request_count.into(),
            ..Default::default()
        });
        let query_context = QueryContext::new(pool.clone(), 1, Level::new());
        let actual = case.mine_without_ids(SequenceKind::Closed, &query_context);
        assert_eq!(pool.reserved_bytes.load(Relaxed), 0);
        let was_rejected = pool.remaining_request_count.load(Relaxed) > allowed_request_count;
        if was_rejected && matches!(actual, Err(SearchError::OutOfMemory(_))) {
            continue;
        }
        assert_eq!(actual.unwrap(), expected);
        if !was_rejected {
            break;
        }
        recovery_count += 1;
    }
    assert!(recovery_count > 0, "expected a result after a rejected reservation, got none");
}
