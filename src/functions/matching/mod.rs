//! The functions that apply known patterns to an input.

pub mod diverse_patterns;
pub mod match_patterns;
pub mod measure_patterns;
pub mod pattern_input;
pub mod recommend;
