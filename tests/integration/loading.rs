//! Inputs with a row per item, in random order, that are large enough to fill several chunks.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::Int32Type;
use datafusion::datasource::MemTable;

use crate::common::sql::{create_session, query_sorted_rows};

const ITEMS: [&str; 3] = ["a", "b", "c"];

#[tokio::test(flavor = "multi_thread")]
async fn shuffled_rows_give_exact_counts_and_utilities() {
    const ROW_COUNT: usize = 160_000;
    const BASKET_COUNT: usize = 40_000;
    let mut rng = fastrand::Rng::with_seed(1);
    let baskets: Vec<_> = (0..ROW_COUNT).map(|_| rng.usize(..BASKET_COUNT)).collect();
    let items: Vec<_> = (0..ROW_COUNT).map(|_| rng.usize(..ITEMS.len())).collect();
    let amounts: Vec<_> = (0..ROW_COUNT).map(|_| rng.i64(1..10)).collect();

    let mut utilities = vec![[0; ITEMS.len()]; BASKET_COUNT];
    for row in 0..ROW_COUNT {
        utilities[baskets[row]][items[row]] += amounts[row];
    }
    let get_weight = |basket: usize| basket as i64 % 3 + 1;
    let mut expected_count = 0;
    let mut expected_utility = 0;
    for (basket, utilities) in utilities.iter().enumerate() {
        if !utilities.contains(&0) {
            expected_count += get_weight(basket);
            expected_utility += get_weight(basket) * utilities.iter().sum::<i64>();
        }
    }

    let sparse_ids = baskets.iter().map(|&basket| basket as i64 * 1_000_003);
    let weights = baskets.iter().map(|&basket| get_weight(basket));
    let items: DictionaryArray<Int32Type> = items.iter().map(|&item| ITEMS[item]).collect();
    let batch = RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from_iter_values(sparse_ids)) as ArrayRef),
        ("item", Arc::new(items)),
        ("amount", Arc::new(Int64Array::from(amounts))),
        ("copies", Arc::new(Int64Array::from_iter_values(weights))),
    ])
    .unwrap();
    let bounds = [0, 150_000, 155_000, ROW_COUNT];
    let partitions =
        bounds.array_windows().map(|&[start, end]| vec![batch.slice(start, end - start)]);
    let ctx = create_session(3, 8192);
    let table = MemTable::try_new(batch.schema(), partitions.collect()).unwrap();
    ctx.register_table("sales", Arc::new(table)).unwrap();

    let input = "sales, id => id, item => item, weight => copies";
    let sql =
        format!("SELECT count FROM frequent_itemsets({input}, min_count => 1) WHERE length = 3");
    assert_eq!(query_sorted_rows(&ctx, &sql).await, [expected_count.to_string()]);
    let sql = format!(
        "SELECT utility FROM high_utility_itemsets({input}, utility => amount, min_utility => 1) \
         WHERE length = 3"
    );
    assert_eq!(query_sorted_rows(&ctx, &sql).await, [expected_utility.to_string()]);
}
