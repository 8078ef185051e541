//! Serializes plans. The client, scheduler and executors must have the same version, so the format
//! is not stable.

mod mining_call;
mod operators;
mod physical_plan_table;
mod top_k;

pub use operators::create_physical_codec;
pub use physical_plan_table::{create_logical_codec, wrap_in_logical_plan};
