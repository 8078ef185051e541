//! The options that the binder and the execution layer read for every function.

use super::{ColumnList, Number, NumberRange, OptionKey};

pub const MIN_SUPPORT: OptionKey<Number> = OptionKey::number(
    "min_support",
    NumberRange::Fraction,
    "The minimum fraction of all transactions (baskets, sequences or graphs) that must contain a \
     pattern.",
)
.into_threshold();

pub const MIN_COUNT: OptionKey<Number> = OptionKey::number(
    "min_count",
    NumberRange::Integer(1),
    "The minimum number of transactions that must contain a pattern. If `min_support` is also \
     given, a pattern must reach both, which prevents huge results from very small groups.",
)
.into_threshold();

pub const MIN_TARGET_SUPPORT: OptionKey<Number> = OptionKey::number(
    "min_target_support",
    NumberRange::Fraction,
    "With `contrast`: the minimum fraction of the target transactions that must contain a pattern.",
)
.into_threshold();

pub const GROUP_BY: OptionKey<ColumnList> = OptionKey::column_list(
    "group_by",
    "Processes each group separately, so support is relative to the size of the group. NULL forms \
     a group of its own. These columns come first in the result.",
);
