//! Options that several pattern families share, and their validation.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::{ConstraintExpr, Interval, PatternMetric};
use datafusion_mining_algorithms::search::{ContrastMeasure, Objective};
use datafusion_mining_algorithms::statistics::{Alternative, RuleMeasure};

use super::inference::describe_type;
use crate::binding::CallBinder;
use crate::encoding::normalize_type;
use crate::encoding::transactions::{InputColumn, TransactionColumns};
use crate::execution::{ExecutionContext, PatternFilter};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS, LOG_P_VALUE, P_VALUE};
use crate::signature::options::{GROUP_BY, MIN_COUNT, MIN_SUPPORT, MIN_TARGET_SUPPORT};
use crate::signature::{
    Choice, ColumnList, ColumnRole, Flag, Number, NumberRange, OptionKey, OutputColumn, Parameter,
    SingleColumn, Text,
};

pub const THRESHOLD_OPTIONS: &[Parameter] = &[MIN_SUPPORT.parameter, MIN_COUNT.parameter];

/// The options that [`bind_transaction_columns`] and [`bind_ids_column`] read, except `contrast`.
pub const TRANSACTION_OPTIONS: &[Parameter] =
    &[GROUP_BY.parameter, WEIGHT.parameter, WITH_IDS.parameter];

pub const CONTRAST_OPTIONS: &[Parameter] =
    &[CONTRAST.parameter, ALTERNATIVE.parameter, MIN_TARGET_SUPPORT.parameter];

pub const MIN_CONFIDENCE: OptionKey<Number> = OptionKey::number(
    "min_confidence",
    NumberRange::Proportion,
    "The minimum confidence of a rule. By default, rules of any confidence are returned.",
)
.into_condition();

pub const ID: OptionKey<ColumnList> = OptionKey::column_list(
    "id",
    "Identifies the basket. Rows with the same id form one basket, and may come in any order.",
);

pub const ITEM: OptionKey<SingleColumn> = OptionKey::column(
    "item",
    "For an input with one row per item: the column that contains the item. It requires `id`.",
);

pub const SEPARATOR: OptionKey<Text> = OptionKey::text(
    "separator",
    "With `items`: splits a text column at this delimiter. Each part is trimmed and becomes an \
     item.",
);

pub const WEIGHT: OptionKey<SingleColumn> = OptionKey::column(
    "weight",
    "The number of times that the transaction counts. It must be a non-negative integer.",
);

pub const WITH_IDS: OptionKey<Flag> =
    OptionKey::flag("with_ids", "If true, the result has the column `ids`.");

pub const CONTRAST: OptionKey<SingleColumn> = OptionKey::column(
    "contrast",
    "A condition that divides the transactions into the target, where it is true, and the others, \
     where it is false. Each pattern is also counted in both parts. Transactions for which it is \
     NULL are ignored. See [contrast](contrast.md).",
);

pub const ALTERNATIVE: OptionKey<Choice<Alternative>> = OptionKey::choice(
    "alternative",
    "the alternative hypothesis of the test",
    &[
        ("greater", Alternative::Greater),
        ("less", Alternative::Less),
        ("two_sided", Alternative::TwoSided),
    ],
    "With `contrast`: whether `p_value` tests that a pattern is more frequent in the target \
     (`'greater'`, the default), less frequent (`'less'`), or either (`'two_sided'`).",
);

/// The description of a valid `algorithm` value, for error messages.
pub const EXPECTED_ALGORITHM: &str = "the name of an algorithm";

/// The option `algorithm` of a function that has only one algorithm.
pub const AUTO_ALGORITHM: OptionKey<Choice<()>> = OptionKey::choice(
    "algorithm",
    EXPECTED_ALGORITHM,
    &[("auto", ())],
    "This function has only one algorithm, `'auto'`.",
);

/// Binds `group_by`, `weight`, `contrast` and `alternative`, for transactions that `id_columns`
/// identify.
pub fn bind_transaction_columns(
    binder: &mut CallBinder,
    id_columns: Vec<InputColumn>,
) -> Result<TransactionColumns> {
    let weight = binder.bind_column(&WEIGHT)?;
    if let Some(weight) = &weight
        && !normalize_type(weight.data_type()).is_numeric()
    {
        let actual = describe_type(weight);
        return Err(binder.plan_error(format!("weight must be numeric, but {actual}")));
    }

    binder.check_dependency(&MIN_TARGET_SUPPORT, &CONTRAST)?;
    binder.check_dependency(&ALTERNATIVE, &CONTRAST)?;
    let alternative = binder.get(&ALTERNATIVE)?;
    let contrast = binder.bind_column(&CONTRAST)?;
    if let Some(contrast) = &contrast {
        let name = contrast.name();
        let data_type = normalize_type(contrast.data_type());
        if data_type != DataType::Boolean {
            return Err(binder.plan_error(format!(
                "contrast must be a Boolean condition, but {name} is {data_type}; write \
                 contrast => {name} = <value>"
            )));
        }
    }

    let groups = binder.bind_group_columns()?;
    Ok(TransactionColumns { id: id_columns, groups, weight, contrast, alternative })
}

/// Returns the columns that `contrast` adds, or none if the option is absent.
pub fn build_contrast_columns(
    transaction_columns: &TransactionColumns,
) -> impl Iterator<Item = OutputColumn> {
    let specs = if transaction_columns.contrast.is_some() { CONTRAST_COLUMNS } else { &[] };
    let alternative = transaction_columns.alternative;
    specs.iter().map(move |spec| {
        let measure = match spec.name {
            name if name == P_VALUE.name => ContrastMeasure::PValue(alternative),
            name if name == LOG_P_VALUE.name => ContrastMeasure::LogPValue(alternative),
            _ => return spec.to_column(),
        };
        spec.with_role(ColumnRole::Objective(Objective::Contrast(measure))).to_column()
    })
}

/// Returns the column `ids` if `with_ids` is true.
pub fn bind_ids_column(
    binder: &CallBinder,
    transaction_columns: &TransactionColumns,
) -> Result<Option<OutputColumn>> {
    if !binder.get(&WITH_IDS)? {
        return Ok(None);
    }
    if transaction_columns.id.is_empty() {
        return Err(binder
            .plan_error("with_ids requires the option id => <column>, which provides the ids"));
    }
    Ok(Some(IDS.to_column_of(transaction_columns.id_type())))
}

/// Adds `min_confidence`, if it is given, to the constraint of the search.
pub fn add_min_confidence(context: &ExecutionContext, filter: &mut PatternFilter) {
    if let Some(min_confidence) = context.get_number(&MIN_CONFIDENCE) {
        let confidence = PatternMetric::Measure(RuleMeasure::Confidence);
        filter
            .constraint
            .add_conjunct(ConstraintExpr::InRange(confidence, Interval::at_least(min_confidence)));
    }
}

/// Requires either `min_target_support` or `min_support`/`min_count`, but not both. Used by
/// functions whose patterns are defined by the threshold, which `WHERE` therefore cannot replace.
pub fn check_has_threshold(binder: &CallBinder) -> Result<()> {
    match (has_threshold(binder), binder.has_option(&MIN_TARGET_SUPPORT)) {
        (false, false) => Err(binder.plan_error(
            "a threshold option is required, because it defines the patterns; add min_support => \
             0.01 or min_count => 10",
        )),
        (true, true) => Err(binder.plan_error(
            "min_target_support cannot be combined with min_support or min_count, because a \
             single threshold defines the patterns; keep one as an option, and apply the other \
             in WHERE",
        )),
        _ => Ok(()),
    }
}

/// Whether `min_support` or `min_count` is given.
pub fn has_threshold(binder: &CallBinder) -> bool {
    binder.has_option(&MIN_SUPPORT) || binder.has_option(&MIN_COUNT)
}
