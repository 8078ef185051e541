//! Times kernels and whole queries on generated data: `cargo bench --bench suite`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::prelude::SessionContext;
use datafusion_mining_algorithms::itemset::{
    AUTO, Baskets, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetTask,
};
use datafusion_mining_algorithms::primitives::{FlatLists, simd};
use datafusion_mining_algorithms::search::{QueryContext, SearchContext, UnboundedMemoryPool};
use divan::Bencher;
use futures::TryStreamExt;

fn main() {
    divan::main();
}

/// The data of each case makes one kernel dominate the search. Each runs at every SIMD level.
#[divan::bench_group(sample_count = 10)]
mod kernels {
    use super::*;

    #[derive(Clone, Copy)]
    struct DataShape {
        basket_count: usize,
        item_count: u32,
        /// The probability that a basket contains an item.
        density: f64,
    }

    fn list_simd_levels() -> Vec<&'static str> {
        simd::detect_simd_levels().into_iter().map(|(name, _)| name).collect()
    }

    fn time_kernel(
        bencher: Bencher,
        level_name: &str,
        kind: ItemsetKind,
        shape: DataShape,
        min_count: u64,
    ) {
        let DataShape { basket_count, item_count, density } = shape;
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate_basket =
            |_| (0..item_count).filter(|_| random.f64() < density).collect::<Vec<_>>();
        let lists: FlatLists = (0..basket_count).map(&mut generate_basket).collect();
        let task = ItemsetTask::new(
            kind,
            Baskets::new(&lists, None, item_count as usize),
            ItemOutputMap::default(),
        );
        let mine_at_level = |level| {
            let query_context = QueryContext::new(Arc::new(UnboundedMemoryPool), 1, level);
            let pattern_count = AtomicUsize::new(0);
            let count_patterns = |batch: ItemsetBatch| {
                pattern_count.fetch_add(batch.counts.len(), Relaxed);
                Ok(())
            };
            (AUTO.mine)(
                &task,
                &SearchContext::new(&query_context, basket_count as u64, min_count),
                &count_patterns,
            )
            .unwrap();
            pattern_count.into_inner()
        };
        let expected = mine_at_level(simd::Level::fallback());
        let (_, level) =
            simd::detect_simd_levels().into_iter().find(|(name, _)| *name == level_name).unwrap();
        bencher.bench(|| assert_eq!(mine_at_level(level), expected));
    }

    #[divan::bench(args = list_simd_levels())]
    fn count_bitsets(bencher: Bencher, level_name: &str) {
        let shape = DataShape { basket_count: 4000, item_count: 40, density: 0.6 };
        time_kernel(bencher, level_name, ItemsetKind::Closed, shape, 280);
    }

    #[divan::bench(args = list_simd_levels())]
    fn count_words(bencher: Bencher, level_name: &str) {
        let shape = DataShape { basket_count: 64, item_count: 200, density: 0.3 };
        time_kernel(bencher, level_name, ItemsetKind::Closed, shape, 6);
    }

    #[divan::bench(args = list_simd_levels())]
    fn count_lists(bencher: Bencher, level_name: &str) {
        let shape = DataShape { basket_count: 50_000, item_count: 1000, density: 0.01 };
        time_kernel(bencher, level_name, ItemsetKind::Closed, shape, 4);
    }

    #[divan::bench(args = list_simd_levels())]
    fn merge_baskets(bencher: Bencher, level_name: &str) {
        let shape = DataShape { basket_count: 100_000, item_count: 24, density: 0.97 };
        time_kernel(bencher, level_name, ItemsetKind::Closed, shape, 80_000);
    }

    #[divan::bench(args = list_simd_levels())]
    fn write_itemsets(bencher: Bencher, level_name: &str) {
        let shape = DataShape { basket_count: 2, item_count: 22, density: 1.0 };
        time_kernel(bencher, level_name, ItemsetKind::Frequent, shape, 1);
    }
}

#[divan::bench_group(sample_count = 10)]
mod queries {
    use super::*;

    const SALES: &str = "sales, id => order_id, item => product";

    fn time_query(bencher: Bencher, sql: &str) {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let ctx = SessionContext::new();
        datafusion_mining::register(&ctx).unwrap();
        let count_rows = async |sql: &str| {
            let batches = ctx.sql(sql).await.unwrap().execute_stream().await.unwrap();
            batches
                .try_fold(0, async |row_count, batch| Ok(row_count + batch.num_rows()))
                .await
                .unwrap()
        };
        for table in [
            "sales AS SELECT * FROM demo_shop(200000)",
            "products AS SELECT DISTINCT product, price FROM sales",
            "baskets AS SELECT region, array_agg(product) AS items FROM sales GROUP BY region, order_id",
        ] {
            runtime.block_on(count_rows(&format!("CREATE TABLE {table}")));
        }
        bencher.bench(|| assert!(runtime.block_on(count_rows(sql)) > 0));
    }

    #[divan::bench(args = ["frequent_itemsets", "closed_itemsets", "maximal_itemsets"])]
    fn mine_itemsets(bencher: Bencher, function: &str) {
        time_query(
            bencher,
            &format!("SELECT items, count FROM {function}({SALES}, min_count => 2)"),
        );
    }

    #[divan::bench(args = ["antecedent, consequent, confidence", "*"])]
    fn mine_rules(bencher: Bencher, columns: &str) {
        time_query(
            bencher,
            &format!(
                "SELECT {columns} FROM assoc_rules({SALES}, min_count => 10, min_confidence => 0.5)"
            ),
        );
    }

    #[divan::bench(args = ["WHERE array_sum(price) < 5", "WHERE array_avg(price) > 9", "ORDER BY count DESC LIMIT 1000"])]
    fn push_constraints(bencher: Bencher, clause: &str) {
        time_query(
            bencher,
            &format!(
                "SELECT items FROM frequent_itemsets({SALES}, min_count => 1, attributes => products) {clause}"
            ),
        );
    }

    #[divan::bench]
    fn mine_groups(bencher: Bencher) {
        time_query(
            bencher,
            &format!(
                "SELECT * FROM closed_itemsets({SALES}, min_count => 2, group_by => customer_id)"
            ),
        );
    }

    #[divan::bench]
    fn run_aggregate(bencher: Bencher) {
        time_query(bencher, "SELECT closed_itemsets(items, 0.0001) FROM baskets GROUP BY region");
    }
}
