//! Tests on short baskets with a few common and many rare items, which reach the horizontal bitmap,
//! tidset compaction and deferred items.

use fastrand::Rng;

use crate::Item;
use crate::itemset::testing::{ItemsetTestCase, assert_auto_equals_brute_force};

/// Generates a table with one column for each of `cardinalities`, and one more column that the last
/// one determines, so that some itemsets are not closed.
fn generate_table(rng: &mut Rng, row_count: usize, cardinalities: &[Item]) -> ItemsetTestCase {
    let max_cardinality = cardinalities.iter().copied().max().unwrap_or(1);
    let generate_basket = |_| {
        let mut values: Vec<Item> =
            cardinalities.iter().map(|&cardinality| rng.u32(..cardinality)).collect();
        values.push(values[values.len() - 1] / 4);
        let items =
            values.into_iter().zip(0..).map(|(value, column)| column * max_cardinality + value);
        items.filter(|_| rng.u8(..10) > 0).collect::<Vec<_>>()
    };
    ItemsetTestCase {
        lists: (0..row_count).map(generate_basket).collect(),
        weights: None,
        code_count: (cardinalities.len() + 1) * max_cardinality as usize,
        min_count: rng.u64(2..6),
        item_conflicts: None,
    }
}

/// Checks tables without weights, with the weights of a contrast and with arbitrary weights.
fn assert_table_equals_brute_force(row_count: usize, cardinalities: &[Item]) {
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = generate_table(rng, row_count, cardinalities);
        match seed {
            0 | 3 => {}
            1 => case.add_contrast_weights(rng),
            _ => case.weights = Some((0..row_count).map(|_| rng.u64(0..4)).collect()),
        }
        assert_auto_equals_brute_force(&case, rng, seed);
    }
}

#[test]
fn table_with_common_and_rare_values_equals_brute_force() {
    assert_table_equals_brute_force(900, &[2, 3, 4, 200]);
}

#[test]
fn table_with_rare_values_equals_brute_force() {
    assert_table_equals_brute_force(700, &[6, 20, 24]);
}

#[test]
fn table_with_sparse_branches_equals_brute_force() {
    assert_table_equals_brute_force(1000, &[9, 10, 11, 300]);
}
