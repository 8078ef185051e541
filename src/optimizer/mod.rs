//! Optimizer rules that push filters, limits, top-k sorts and projections into a mining call.

mod filter_pushdown;
mod limit_pushdown;
pub mod prune_columns;
pub mod pushdown;
mod rank_filter;
mod ranking;
