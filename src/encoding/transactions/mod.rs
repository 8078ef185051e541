//! Assigns each input row to a transaction, and stores the id, group, weight and contrast value of
//! each transaction. A transaction is the unit of support: a basket, a sequence or a graph.

mod columns;
mod groups;
mod loader;
mod merged;
mod values;

pub use columns::{InputColumn, TransactionColumns};
pub use groups::TransactionGroups;
pub use loader::TransactionLoader;
pub use merged::Transactions;
pub use values::{describe_transaction, reject_missing_values};
