//! Contingency tables, rule measures and statistical tests.

mod fisher;
mod measure;
mod support;

pub use fisher::{Alternative, compute_log_p_value, compute_log_p_values};
pub use measure::{ContingencyTable, RuleMeasure};
pub use support::support_to_min_count;
