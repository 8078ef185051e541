//! Embedding in a host application: its query planner, file access and the DataFrame builder.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::*;
use datafusion_mining::{MiningExt, MiningPlanner, Monitor, demo_shop, register};

use crate::common::sql::{create_session, format_cells, query_sorted_rows, try_query};

pub const RULES_QUERY: &str = "SELECT antecedent, consequent, lift \
                     FROM assoc_rules(demo_shop(300), id => order_id, item => product, min_count => 9)";

/// Counts the plans that it creates. It includes `MiningPlanner` if `has_mining_planner` is set.
#[derive(Debug, Default)]
struct HostPlanner {
    plan_count: AtomicUsize,
    has_mining_planner: bool,
}

#[async_trait]
impl QueryPlanner for HostPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.plan_count.fetch_add(1, Relaxed);
        let extensions = self.has_mining_planner.then(|| Arc::new(MiningPlanner) as _);
        DefaultPhysicalPlanner::with_extension_planners(extensions.into_iter().collect())
            .create_physical_plan(plan, session)
            .await
    }
}

#[tokio::test]
async fn host_planner_can_be_installed_before_or_after_register() {
    let expected = query_sorted_rows(&create_session(1, 8192), RULES_QUERY).await;
    let earlier_planner = Arc::new(HostPlanner::default());
    let state = SessionStateBuilder::new_with_default_features()
        .with_query_planner(earlier_planner.clone());
    let ctx = SessionContext::new_with_state(state.build());
    register(&ctx).unwrap();
    register(&ctx).unwrap();
    assert_eq!(query_sorted_rows(&ctx, RULES_QUERY).await, expected);
    assert!(earlier_planner.plan_count.load(Relaxed) > 0);

    let later_planner = Arc::new(HostPlanner { has_mining_planner: true, ..Default::default() });
    let ctx = SessionContext::new_with_state(
        ctx.into_state_builder().with_query_planner(later_planner).build(),
    );
    assert_eq!(query_sorted_rows(&ctx, RULES_QUERY).await, expected);
}

#[tokio::test]
async fn register_does_not_enable_file_access() {
    let directory = tempfile::tempdir().unwrap();
    let ctx = SessionContext::new();
    register(&ctx).unwrap();
    let file = directory.path().join("baskets.csv");
    std::fs::write(&file, "id,item\n1,a\n").unwrap();
    for input in [format!("'{}'", file.display()), format!("read_baskets('{}')", file.display())] {
        let error =
            try_query(&ctx, &format!("SELECT * FROM closed_itemsets({input}, min_count => 1)"))
                .await;
        assert!(error.unwrap_err().to_string().contains("not found"));
    }
}

#[tokio::test]
async fn builder_matches_sql_and_pushes_down_filters() -> Result<()> {
    let ctx = create_session(2, 8192);
    let sales = ctx.read_batch(demo_shop(300, 1)?)?;
    let prices = sales.clone().select_columns(&["product", "price"])?.distinct()?;
    let call =
        sales.closed_itemsets().id("order_id").item(upper(col("product"))).group_by(["region"]);
    let prices = prices.select([upper(col("product")), col("price")])?;
    let actual =
        call.clone().attributes(prices).among(col("length").lt(lit(3))).min_count(4).build()?;
    let actual =
        actual.filter(col("count").gt(lit(5)))?.select_columns(&["region", "items", "price"])?;
    assert!(
        format_cells(&actual.clone().explain(false, false)?.collect().await?)
            .concat()
            .concat()
            .contains("constraints=[count > 5")
    );
    let mut actual: Vec<_> =
        format_cells(&actual.collect().await?).iter().map(|row| row.join(" ")).collect();
    actual.sort();
    let sql = "SELECT region, items, price FROM closed_itemsets(demo_shop(300), id => order_id, \
               item => upper(product), group_by => region, min_count => 4, among => length < 3, \
               attributes => (SELECT upper(product), price FROM demo_shop(300))) WHERE count > 5";
    assert_eq!(actual, query_sorted_rows(&ctx, sql).await);
    assert!(call.min_support(5.0).build().unwrap_err().to_string().contains("min_support must be"));
    Ok(())
}

#[tokio::test]
async fn register_keeps_prepared_statements() {
    let ctx = SessionContext::new();
    try_query(&ctx, "PREPARE increment(BIGINT) AS SELECT $1 + 1").await.unwrap();
    register(&ctx).unwrap();
    datafusion_mining::register_readers(&ctx).unwrap();
    assert_eq!(query_sorted_rows(&ctx, "EXECUTE increment(41)").await, ["42"]);
    assert_eq!(
        query_sorted_rows(&ctx, RULES_QUERY).await,
        query_sorted_rows(&create_session(1, 8192), RULES_QUERY).await
    );
}

#[tokio::test]
async fn note_for_empty_result_mentions_support_only_if_no_condition_removed_rows() {
    let ctx = create_session(1, 8192);
    let monitor = Arc::new(Monitor::default());
    ctx.state_ref().write().config_mut().set_extension(Arc::clone(&monitor));
    for (call, expected) in [
        (
            "frequent_itemsets(baskets('ab, a'), min_count => 1) WHERE length > 2",
            "the WHERE clause",
        ),
        (
            "assoc_rules(baskets('ab, a, b'), min_count => 1, min_confidence => 0.9)",
            "min_confidence",
        ),
        ("frequent_itemsets(baskets('ab, a'), min_count => 3) WHERE length > 1", "is in 2 of 2"),
    ] {
        assert!(query_sorted_rows(&ctx, &format!("SELECT * FROM {call}")).await.is_empty());
        let note = monitor.take_notes().pop().unwrap();
        assert!(note.contains(expected), "expected {expected:?} in the note {note:?}");
        assert_eq!(note.contains("support"), expected.starts_with("is in"), "note: {note}");
    }
}
