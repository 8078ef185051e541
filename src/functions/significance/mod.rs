//! The functions that correct for multiple testing. This module declares the options and columns
//! that the three `significant_*` functions share.

pub mod adjust_p_value;
mod search;
pub mod significant_itemsets;
pub mod significant_seq_patterns;
pub mod significant_subgraphs;

use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::significance::{
    CorrectionMethod, Permutations, SignificanceTask,
};
use datafusion_mining_algorithms::statistics::Alternative;

use super::itemsets::colossal_itemsets::SEED;
use super::options::{ALTERNATIVE, CONTRAST};
use crate::binding::CallBinder;
use crate::execution::ExecutionContext;
use crate::signature::{
    Choice, ColumnSpec, ColumnType, Number, NumberRange, NumberWithDefault, OptionKey,
    OutputColumn, Parameter,
};

const SIGNIFICANCE_OPTIONS: &[Parameter] = &[
    CONTRAST.parameter.with_meaning(
        "A condition that divides the transactions into the target, where it is true, and the \
         others, where it is false. Transactions for which it is NULL are ignored. This option is \
         required.",
    ),
    ALPHA.parameter,
    METHOD.parameter,
    PERMUTATIONS.parameter,
    SEED.parameter.with_meaning(
        "With `method => 'westfall_young'`: the seed of the random permutations. The default is 0.",
    ),
    ALTERNATIVE.parameter,
    MAX_LENGTH.parameter,
];

pub const ALPHA: OptionKey<NumberWithDefault> = OptionKey::number(
    "alpha",
    NumberRange::Fraction,
    "The maximum probability that the result of a group contains any pattern that is independent \
     of the target: the family-wise error rate. It must be less than 1. The default is 0.05.",
)
.with_default(0.05);

const METHOD: OptionKey<Choice<MethodName>> = OptionKey::choice(
    "method",
    "the name of a correction method",
    &[("tarone", MethodName::Tarone), ("westfall_young", MethodName::WestfallYoung)],
    "The correction for multiple testing. The default, `'tarone'`, multiplies each p-value by the \
     number of patterns that are frequent enough to be significant. `'westfall_young'` permutes \
     the labels, which takes longer and finds more patterns.",
);

pub const PERMUTATIONS: OptionKey<NumberWithDefault> = OptionKey::number(
    "permutations",
    NumberRange::Integer(1),
    "With `method => 'westfall_young'`: the number of permutations, up to 1,000,000. The default \
     is 1,000.",
)
.with_default(1000.0);

const MAX_PERMUTATION_COUNT: f64 = 1e6;

pub const MAX_LENGTH: OptionKey<Number> = OptionKey::number(
    "max_length",
    NumberRange::Integer(1),
    "Tests only the closed patterns whose `length` is at most this value, which makes the \
     correction smaller. `WHERE length <= n`, in contrast, filters the finished result.",
);

const ADJUSTED_P_VALUE: ColumnSpec = ColumnSpec::new(
    "adjusted_p_value",
    ColumnType::Float64,
    "The p-value after the correction for multiple testing. It is at most `alpha`.",
);

const TEST_COUNT: ColumnSpec = ColumnSpec::new(
    "test_count",
    ColumnType::Int64,
    "The number of closed patterns in the group that are frequent enough to be significant.",
);

const SIGNIFICANCE_COLUMNS: &[ColumnSpec] = &[ADJUSTED_P_VALUE, TEST_COUNT];

/// The values of the option `method`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum MethodName {
    Tarone,
    WestfallYoung,
}

/// The options of a `significant_*` call that are known at planning time.
#[derive(Debug)]
struct SignificanceOptions {
    method: MethodName,
    alternative: Alternative,
}

impl SignificanceOptions {
    fn bind(binder: &CallBinder) -> Result<Self> {
        binder.require_option(&CONTRAST, "status = 'failed'")?;
        let method = binder.get(&METHOD)?;
        for option in [PERMUTATIONS, SEED] {
            if method != MethodName::WestfallYoung && binder.has_option(&option) {
                let name = option.name;
                return Err(
                    binder.plan_error(format!("{name} requires method => 'westfall_young'"))
                );
            }
        }
        Ok(Self { method, alternative: binder.get(&ALTERNATIVE)? })
    }

    /// Appends the method to the `EXPLAIN` text of the input.
    fn format_explain(&self, input_description: &str) -> String {
        let method = METHOD.find_choice_name(&self.method).unwrap_or_default();
        format!("{input_description}, method={method}")
    }

    /// Reads and validates the numeric options, which may be parameters of a prepared statement.
    fn create_task(&self, context: &ExecutionContext) -> Result<SignificanceTask> {
        let alpha = context.get_number(&ALPHA);
        if alpha >= 1.0 {
            return exec_err!("alpha must be less than 1, not {alpha}");
        }
        let method = match self.method {
            MethodName::Tarone => CorrectionMethod::Tarone,
            MethodName::WestfallYoung => {
                CorrectionMethod::WestfallYoung(read_permutations(context, alpha)?)
            }
        };
        let max_length = context.get_number(&MAX_LENGTH).map(|max_length| max_length as u64);
        Ok(SignificanceTask { alpha, alternative: self.alternative, method, max_length })
    }
}

fn read_permutations(context: &ExecutionContext, alpha: f64) -> Result<Permutations> {
    let count = context.get_number(&PERMUTATIONS);
    if count > MAX_PERMUTATION_COUNT {
        return exec_err!("permutations must be at most {MAX_PERMUTATION_COUNT}, not {count}");
    }
    let permutations =
        Permutations { count: count as usize, seed: context.get_number(&SEED) as u64 };
    if permutations.find_max_significant_rank(alpha) == 0 {
        return exec_err!(
            "permutations must be at least {} for alpha => {alpha}, not {count}, because the \
             least adjusted p-value is 1 / (permutations + 1)",
            (1.0 / alpha).ceil() - 1.0
        );
    }
    Ok(permutations)
}

/// Appends the [`SIGNIFICANCE_COLUMNS`] to the `columns` of a closed search with a contrast.
fn add_significance_columns(mut columns: Vec<OutputColumn>) -> Vec<OutputColumn> {
    columns.extend(SIGNIFICANCE_COLUMNS.iter().map(|spec| spec.to_column()));
    columns
}
