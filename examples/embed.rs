//! Adds the mining functions to an application's own `SessionContext`, and calls them from SQL and
//! from the `DataFrame` API. Run it with `cargo run --example embed`.

use datafusion::error::Result;
use datafusion::prelude::{SessionContext, col, lit};
use datafusion_mining::MiningExt;

#[tokio::main]
async fn main() -> Result<()> {
    let ctx = SessionContext::new();
    datafusion_mining::register(&ctx)?;
    ctx.register_batch("sales", datafusion_mining::demo_shop(5000, 1)?)?;

    // The five rules with the highest lift that predict beer.
    let sql = "SELECT antecedent, consequent, confidence, lift
               FROM assoc_rules(sales, id => order_id, item => product, min_support => 0.02)
               WHERE consequent = ['beer'] AND confidence >= 0.6
               ORDER BY lift DESC LIMIT 5";
    ctx.sql(sql).await?.show().await?;

    // The closed itemsets of each region, and of those the five most frequent with 3 or more items.
    let sales = ctx.table("sales").await?;
    let itemsets = sales
        .closed_itemsets()
        .id("order_id")
        .item("product")
        .group_by(["region"])
        .min_support(0.02)
        .build()?;
    itemsets
        .filter(col("length").gt_eq(lit(3)))?
        .sort(vec![col("support").sort(false, false)])?
        .limit(0, Some(5))?
        .show()
        .await
}
