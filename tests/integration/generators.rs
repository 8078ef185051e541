//! `generator_itemsets` matches its definition, with and without pushdown.

use std::cmp::Reverse;

use fastrand::Rng;

use crate::common::sql::{
    create_random_session, create_session, get_seed_count, query_rows, query_sorted_rows,
};
use crate::itemsets::{Basket, ITEM_COUNT, count_support, generate_baskets, iter_items};

/// A condition in SQL, and the same condition on an itemset and its count.
type Condition = (&'static str, fn(u32, u64) -> bool);

const FILTERS: [Condition; 4] = [
    ("true", |_, _| true),
    ("length >= 3", |itemset, _| itemset.count_ones() >= 3),
    ("array_has(items, 2) AND count <= 5", |itemset, count| itemset & 4 != 0 && count <= 5),
    ("count >= 4 OR length = 1", |itemset, count| count >= 4 || itemset.count_ones() == 1),
];

fn is_generator(baskets: &[Basket], itemset: u32) -> bool {
    let count = count_support(baskets, itemset);
    let mut proper_subsets = (0..itemset).filter(|subset| subset & itemset == *subset);
    count > 0 && proper_subsets.all(|subset| count_support(baskets, subset) > count)
}

fn format_basket(basket: &Basket) -> String {
    let items: Vec<_> = iter_items(basket.items).collect();
    format!("({items:?}::BIGINT[], {}, {})", basket.weight, basket.group.map_or(-1, i32::from))
}

#[tokio::test]
async fn generators_equal_brute_force() {
    for seed in 0..get_seed_count(8) {
        let rng = &mut Rng::with_seed(seed);
        let baskets = generate_baskets(rng);
        let (filter, is_selected) = FILTERS[seed as usize % FILTERS.len()];
        let mut expected = Vec::new();
        for group in [None, Some(0), Some(1)] {
            let baskets: Vec<_> =
                baskets.iter().copied().filter(|basket| basket.group == group).collect();
            for itemset in (1..1 << ITEM_COUNT).filter(|&itemset| is_generator(&baskets, itemset)) {
                let count = count_support(&baskets, itemset);
                let items: Vec<_> = iter_items(itemset).collect();
                expected.extend(is_selected(itemset, count).then_some((Reverse(count), items)));
            }
        }
        expected.sort();
        let expected: Vec<_> =
            expected.iter().map(|(Reverse(count), items)| format!("{items:?} {count}")).collect();

        let ctx = create_random_session(rng).await;
        let values = baskets.iter().map(format_basket).collect::<Vec<_>>().join(", ");
        query_rows(
            &ctx,
            &format!("CREATE TABLE t (basket BIGINT[], w INT, g INT) AS VALUES {values}"),
        )
        .await;
        query_rows(&ctx, &format!("SET mining.pushdown = {}", seed % 3 > 0)).await;
        let contrast = if rng.bool() { ", contrast => w % 2 = 0" } else { "" };
        for limit in [3, 1000] {
            let sql = format!(
                "SELECT items, count FROM generator_itemsets(t, items => basket, weight => w, \
                 group_by => g, min_count => 1{contrast}) WHERE {filter} \
                 ORDER BY count DESC, items LIMIT {limit}"
            );
            assert_eq!(
                query_rows(&ctx, &sql).await,
                expected[..limit.min(expected.len())],
                "seed {seed}: {sql}"
            );
        }
    }
}

#[tokio::test]
async fn item_in_every_basket_is_in_no_generator() {
    let sql =
        "SELECT items, count FROM generator_itemsets(baskets('abc, ab, ac, acd'), min_count => 1)";
    assert_eq!(
        query_sorted_rows(&create_session(2, 8192), sql).await,
        ["[b, c] 1", "[b] 2", "[c] 3", "[d] 1"]
    );
}
