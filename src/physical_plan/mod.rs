//! The physical operators of mining calls, and the planner that creates them.
//!
//! `MiningExec` executes a table function and `MineGroupsExec` a mining aggregate. Both load their
//! input on the async runtime and then run the bound function on a thread pool of its own.

mod batch_boundaries;
mod execution_guard;
pub mod mine_groups_exec;
pub mod mining_exec;
pub mod planner;
mod shared_stream;
pub mod stage;
