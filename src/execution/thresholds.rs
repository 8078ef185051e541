//! Converts the threshold options of a call to minimum counts.

use datafusion_mining_algorithms::search::{ContrastSide, PatternStatistics};
use datafusion_mining_algorithms::statistics::support_to_min_count;

use super::NumericOptions;
use crate::signature::options::{MIN_COUNT, MIN_SUPPORT, MIN_TARGET_SUPPORT};

/// The thresholds that the options of a call set. A pattern must reach all of them.
#[derive(Debug)]
pub struct Thresholds {
    min_count: Option<f64>,
    min_support: Option<f64>,
    min_target_support: Option<f64>,
}

impl Thresholds {
    pub fn from_options(options: &NumericOptions) -> Self {
        Self {
            min_count: options.get(&MIN_COUNT),
            min_support: options.get(&MIN_SUPPORT),
            min_target_support: options.get(&MIN_TARGET_SUPPORT),
        }
    }

    /// Returns the minimum count on `side` for a group with these `totals`. The minimum among all
    /// transactions is at least 1.
    pub(super) fn compute_min_count(&self, side: ContrastSide, totals: PatternStatistics) -> u64 {
        let convert_support = |support: Option<f64>| {
            support.map_or(0, |support| support_to_min_count(support, totals.select_count(side)))
        };
        match side {
            ContrastSide::All => {
                let min_count = self.min_count.map_or(0, |count| count.ceil() as u64);
                min_count.max(convert_support(self.min_support)).max(1)
            }
            ContrastSide::Target => convert_support(self.min_target_support),
            ContrastSide::Other => 0,
        }
    }
}
