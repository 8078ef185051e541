//! `demo_shop`: generated grocery orders, for examples that need no data file.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray,
};
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::table_call_planner::TableCallPlanner;
use crate::signature::NumberRange;

const MAX_ORDER_COUNT: usize = 1_000_000;
const REGIONS: [&str; 4] = ["north", "south", "east", "west"];

/// 2025-01-01T00:00:00, in seconds since the epoch.
const START_TIMESTAMP: i64 = 1_735_689_600;
const SECONDS_PER_YEAR: i64 = 365 * 24 * 3600;

struct Product {
    name: &'static str,
    category: &'static str,
    price: f64,
    /// The probability that an order contains this product if none of the order's bundles does.
    base_probability: f64,
}

impl Product {
    const fn new(
        name: &'static str,
        category: &'static str,
        price: f64,
        base_probability: f64,
    ) -> Self {
        Self { name, category, price, base_probability }
    }
}

/// Products that co-occur in orders, and so form the frequent patterns of the data.
struct ProductBundle {
    /// The probability that an order has this bundle, for each of the [`REGIONS`].
    probabilities: [f64; 4],
    /// The product names, in descending order of their probability within the bundle.
    products: &'static [&'static str],
}

struct OrderLine {
    order_id: i64,
    customer_id: i64,
    timestamp: i64,
    region: &'static str,
    product: &'static Product,
}

const PRODUCTS: [Product; 24] = [
    Product::new("milk", "dairy", 1.2, 0.22),
    Product::new("butter", "dairy", 2.6, 0.05),
    Product::new("eggs", "dairy", 3.1, 0.10),
    Product::new("parmesan", "dairy", 5.5, 0.01),
    Product::new("yogurt", "dairy", 0.9, 0.10),
    Product::new("bread", "bakery", 2.2, 0.16),
    Product::new("buns", "bakery", 1.8, 0.02),
    Product::new("flour", "pantry", 1.1, 0.02),
    Product::new("sugar", "pantry", 1.3, 0.03),
    Product::new("jam", "pantry", 2.9, 0.02),
    Product::new("pasta", "pantry", 1.4, 0.04),
    Product::new("tomato sauce", "pantry", 1.9, 0.02),
    Product::new("coffee", "drinks", 6.5, 0.08),
    Product::new("red wine", "drinks", 11.0, 0.04),
    Product::new("beer", "drinks", 7.5, 0.07),
    Product::new("apples", "produce", 2.4, 0.14),
    Product::new("bananas", "produce", 1.6, 0.15),
    Product::new("basil", "produce", 1.5, 0.01),
    Product::new("sausages", "meat", 4.8, 0.04),
    Product::new("chips", "snacks", 2.0, 0.07),
    Product::new("salsa", "snacks", 2.5, 0.01),
    Product::new("charcoal", "household", 9.0, 0.005),
    Product::new("diapers", "household", 14.0, 0.01),
    Product::new("baby wipes", "household", 3.0, 0.01),
];

const PRODUCT_BUNDLES: [ProductBundle; 6] = [
    ProductBundle {
        probabilities: [0.12, 0.12, 0.12, 0.12],
        products: &["bread", "butter", "jam", "coffee"],
    },
    ProductBundle {
        probabilities: [0.08, 0.16, 0.10, 0.08],
        products: &["pasta", "tomato sauce", "parmesan", "basil", "red wine"],
    },
    ProductBundle {
        probabilities: [0.14, 0.04, 0.06, 0.06],
        products: &["flour", "sugar", "eggs", "butter"],
    },
    ProductBundle {
        probabilities: [0.02, 0.08, 0.04, 0.14],
        products: &["sausages", "buns", "charcoal", "beer"],
    },
    ProductBundle {
        probabilities: [0.07, 0.07, 0.10, 0.07],
        products: &["chips", "salsa", "beer"],
    },
    ProductBundle {
        probabilities: [0.06, 0.06, 0.06, 0.06],
        products: &["diapers", "baby wipes", "milk"],
    },
];

/// Generates one year of order lines of a fictional grocery, with the columns `order_id`,
/// `customer_id`, `ordered_at`, `region`, `product`, `category` and `price`. The same `seed` gives
/// the same rows.
///
/// In SQL it is `demo_shop(orders)` or `demo_shop(orders, seed)`.
///
/// # Errors
///
/// Returns an error if `order_count` exceeds 1,000,000.
pub fn demo_shop(order_count: usize, seed: u64) -> Result<RecordBatch> {
    if order_count > MAX_ORDER_COUNT {
        return plan_err!(
            "demo_shop: the number of orders must be at most {MAX_ORDER_COUNT}, not {order_count}"
        );
    }
    let lines = generate_order_lines(order_count as i64, seed);

    let order_ids = Int64Array::from_iter_values(lines.iter().map(|line| line.order_id));
    let customer_ids = Int64Array::from_iter_values(lines.iter().map(|line| line.customer_id));
    let timestamps =
        TimestampSecondArray::from_iter_values(lines.iter().map(|line| line.timestamp));
    let regions = StringArray::from_iter_values(lines.iter().map(|line| line.region));
    let products = StringArray::from_iter_values(lines.iter().map(|line| line.product.name));
    let categories = StringArray::from_iter_values(lines.iter().map(|line| line.product.category));
    let prices = Float64Array::from_iter_values(lines.iter().map(|line| line.product.price));
    let columns: [(_, ArrayRef); 7] = [
        ("order_id", Arc::new(order_ids)),
        ("customer_id", Arc::new(customer_ids)),
        ("ordered_at", Arc::new(timestamps)),
        ("region", Arc::new(regions)),
        ("product", Arc::new(products)),
        ("category", Arc::new(categories)),
        ("price", Arc::new(prices)),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}

fn generate_order_lines(order_count: i64, seed: u64) -> Vec<OrderLine> {
    let mut rng = Rng::with_seed(seed);
    let mut lines = Vec::new();
    for order_index in 0..order_count {
        let customer_index = rng.i64(0..=order_count / 8);
        let region_index = customer_index as usize % REGIONS.len();
        let bundles: Vec<_> = PRODUCT_BUNDLES
            .iter()
            .filter(|bundle| rng.f64() < bundle.probabilities[region_index])
            .collect();

        for product in &PRODUCTS {
            let rank_in_bundle = bundles
                .iter()
                .find_map(|bundle| bundle.products.iter().position(|name| *name == product.name));
            let probability =
                rank_in_bundle.map_or(product.base_probability, |rank| 0.95 - 0.12 * rank as f64);
            if rng.f64() < probability {
                lines.push(OrderLine {
                    order_id: order_index + 1,
                    customer_id: customer_index + 1,
                    timestamp: START_TIMESTAMP + order_index * SECONDS_PER_YEAR / order_count,
                    region: REGIONS[region_index],
                    product,
                });
            }
        }
    }
    lines
}

pub(crate) fn register_demo_shop(ctx: &SessionContext) -> Result<()> {
    const NAME: &str = "demo_shop";
    ctx.register_udtf(NAME, Arc::new(DemoShopFunction));
    ctx.register_relation_planner(Arc::new(TableCallPlanner(vec![NAME])))
}

#[derive(Debug)]
struct DemoShopFunction;

impl TableFunctionImpl for DemoShopFunction {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let numbers =
            args.exprs().iter().map(|arg| NumberRange::Integer(0).parse_value(arg.as_literal()?));
        let batch = match numbers.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[order_count]) => demo_shop(order_count as usize, 1)?,
            Some(&[order_count, seed]) => demo_shop(order_count as usize, seed as u64)?,
            _ => {
                let arguments: Vec<_> =
                    args.exprs().iter().map(|arg| arg.human_display().to_string()).collect();
                return plan_err!(
                    "demo_shop: expected demo_shop(orders) or demo_shop(orders, seed), with \
                     non-negative integers, not demo_shop({})",
                    arguments.join(", ")
                );
            }
        };
        Ok(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?))
    }
}
