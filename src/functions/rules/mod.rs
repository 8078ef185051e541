//! The functions that return rules.

pub mod assoc_rules;
pub mod metarule;
pub mod negative_patterns;
pub mod output;
pub mod quantitative_rules;
pub mod redundancy;
