//! The output columns that all pattern families share. The execution layer computes most of them.

use datafusion_mining_algorithms::search::ContrastSide;

use super::ColumnType::{Float64, Int64, List};
use super::{ColumnRole, ColumnSpec};

pub const LENGTH: ColumnSpec =
    ColumnSpec::new("length", Int64, "The number of items in the pattern.")
        .with_role(ColumnRole::Length);

pub const COUNT: ColumnSpec = ColumnSpec::new(
    "count",
    Int64,
    "The number of transactions (baskets, sequences or graphs) that contain the pattern. With \
     `weight`, it is the sum of their weights.",
)
.with_role(ColumnRole::Count(ContrastSide::All));

pub const SUPPORT: ColumnSpec = ColumnSpec::new(
    "support",
    Float64,
    "The fraction of all transactions in the group that contain the pattern.",
)
.with_role(ColumnRole::Support(ContrastSide::All));

pub const IDS: ColumnSpec = ColumnSpec::new(
    "ids",
    List,
    "With `with_ids`: the ids of the transactions that contain the pattern, in ascending order.",
);

pub const TARGET_COUNT: ColumnSpec = ColumnSpec::new(
    "target_count",
    Int64,
    "With `contrast`: the count among the target transactions, for which the condition is true.",
)
.with_role(ColumnRole::Count(ContrastSide::Target));

pub const TARGET_SUPPORT: ColumnSpec = ColumnSpec::new(
    "target_support",
    Float64,
    "With `contrast`: the fraction of the target transactions that contain the pattern.",
)
.with_role(ColumnRole::Support(ContrastSide::Target))
.into_nullable();

pub const OTHER_COUNT: ColumnSpec = ColumnSpec::new(
    "other_count",
    Int64,
    "With `contrast`: the count among the other transactions, for which the condition is false.",
)
.with_role(ColumnRole::Count(ContrastSide::Other));

pub const OTHER_SUPPORT: ColumnSpec = ColumnSpec::new(
    "other_support",
    Float64,
    "With `contrast`: the fraction of the other transactions that contain the pattern.",
)
.with_role(ColumnRole::Support(ContrastSide::Other))
.into_nullable();

pub const GROWTH: ColumnSpec = ColumnSpec::new(
    "growth",
    Float64,
    "With `contrast`: the growth rate, which is `target_support` divided by `other_support`.",
)
.into_nullable();

pub const P_VALUE: ColumnSpec = ColumnSpec::new(
    "p_value",
    Float64,
    "With `contrast`: the p-value of Fisher's exact test that the pattern is more frequent in the \
     target, or of the test that `alternative` selects. It is not corrected for the number of \
     patterns tested.",
)
.into_nullable();

pub const LOG_P_VALUE: ColumnSpec = ColumnSpec::new(
    "log_p_value",
    Float64,
    "The natural logarithm of `p_value`. Use it to sort rows whose `p_value` underflows to 0.",
)
.into_nullable();

/// The columns that the option `contrast` adds to a result.
pub const CONTRAST_COLUMNS: &[ColumnSpec] =
    &[TARGET_COUNT, TARGET_SUPPORT, OTHER_COUNT, OTHER_SUPPORT, GROWTH, P_VALUE, LOG_P_VALUE];
