//! Pattern mining in DataFusion's SQL: itemsets, association rules, sequences and subgraphs.
//!
//! ```
//! # #[tokio::main] async fn main() -> datafusion::error::Result<()> {
//! let ctx = datafusion::prelude::SessionContext::new();
//! datafusion_mining::register(&ctx)?;
//! let sql = "SELECT antecedent, consequent, confidence
//!            FROM assoc_rules(demo_shop(1000), id => order_id, item => product, min_support => 0.02)
//!            WHERE array_has(consequent, 'beer') AND confidence >= 0.5";
//! ctx.sql(sql).await?.show().await?;
//! # Ok(()) }
//! ```
//!
//! [`FUNCTIONS`] describes every function, and [`MiningExt`] adds them as methods of a `DataFrame`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sql` | [`register()`] and [`register_readers`], for a `SessionContext` of the host |
//! | `render` | The module `render`: results as a text table, Markdown, HTML, CSV or JSON |
//! | `session` | The module `session`: SQL as the program runs it, with paths and S3 |
//! | `cluster` | The module `cluster`: execution on Ballista |
//! | `cli` | The `dfmine` program, and the module `cli` that contains its code |

#![cfg(feature = "sql")]
#![warn(missing_docs)]

mod binding;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cluster")]
pub mod cluster;
mod common;
mod dataframe;
mod encoding;
mod execution;
mod functions;
mod io;
mod logical_plan;
mod optimizer;
mod physical_plan;
mod predicate;
mod register;
#[cfg(feature = "render")]
pub mod render;
#[cfg(feature = "session")]
pub mod session;
mod signature;

pub use binding::Function;
pub use common::ROW_INDEX_KEY;
pub use common::interrupt::Interrupt;
pub use common::monitor::Monitor;
pub use dataframe::{IntoColumn, Mining, MiningExt};
pub use functions::FUNCTIONS;
pub use functions::demo_shop::demo_shop;
pub use io::{READERS, Reader, enable_path_tables, register_readers};
pub use physical_plan::planner::MiningPlanner;
pub use register::register;
pub use signature::{NumberRange, Parameter, ParameterKind};

/// Compiles and runs the code in docs/embedding.md.
#[cfg(all(doctest, feature = "session"))]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingGuide;
