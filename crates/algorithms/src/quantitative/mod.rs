//! Algorithms for numeric attributes: binning and Welch's test.

pub mod binning;
pub mod welch;
