//! Turns a call in SQL, as a table function or as an aggregate, into a logical plan.

pub mod aggregate;
pub mod itemset_comparisons;
pub mod mining_node;
pub mod relation_planner;
pub mod table_lookup;
