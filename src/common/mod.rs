//! Utilities that every layer may use: errors, options, progress and expression helpers.

pub mod blocking;
pub mod error;
pub mod expression;
pub mod interrupt;
pub mod list_literal;
pub mod mining_options;
pub mod monitor;
pub mod session_state;
pub mod suggestion;
pub mod table_call_planner;
pub mod to_timestamp;

/// The field metadata key that marks a column of row numbers, such as a pandas index. File readers
/// set the key, and column inference skips marked columns.
pub const ROW_INDEX_KEY: &str = "mining.row_index";
