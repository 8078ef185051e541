//! The output columns of the functions that return association rules.

use std::cell::OnceCell;
use std::sync::Arc;

use datafusion::arrow::array::Int64Array;
use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::itemset::ItemOutputMap;
use datafusion_mining_algorithms::rule::RuleBatch;
use datafusion_mining_algorithms::statistics::{
    Alternative, ContingencyTable, RuleMeasure, compute_log_p_values,
};

use crate::encoding::{build_count_array, build_measure_array};
use crate::execution::{ExecutionContext, OutputBatchBuilder};
use crate::functions::baskets::loaded_baskets::LoadedBaskets;
use crate::functions::baskets::{BasketInput, ItemListColumn};
use crate::signature::columns::{COUNT, LOG_P_VALUE, P_VALUE, SUPPORT};
use crate::signature::{ColumnRole, ColumnSpec, ColumnType, OutputColumn};

pub const ANTECEDENT: ColumnSpec = ColumnSpec::new(
    "antecedent",
    ColumnType::List,
    "The items on the left side of the rule, in ascending order.",
)
.with_role(ColumnRole::Set(PatternPart::Antecedent));

pub const CONSEQUENT: ColumnSpec = ColumnSpec::new(
    "consequent",
    ColumnType::List,
    "The items on the right side of the rule, in ascending order.",
)
.with_role(ColumnRole::Set(PatternPart::Consequent));

const ANTECEDENT_LIST: ItemListColumn = ItemListColumn {
    spec: ANTECEDENT,
    part: PatternPart::Antecedent,
    attribute_prefix: "antecedent_",
};

const CONSEQUENT_LIST: ItemListColumn = ItemListColumn {
    spec: CONSEQUENT,
    part: PatternPart::Consequent,
    attribute_prefix: "consequent_",
};

pub const RULE_SIDES: &[ItemListColumn] = &[ANTECEDENT_LIST, CONSEQUENT_LIST];

pub const IMPROVEMENT: ColumnSpec = ColumnSpec::new(
    "improvement",
    ColumnType::Float64,
    "The confidence minus the highest confidence among the rules with the same consequent and a \
     proper subset of the antecedent, including the empty set.",
);

pub const ANTECEDENT_COUNT: ColumnSpec = ColumnSpec::new(
    "antecedent_count",
    ColumnType::Int64,
    "The number of baskets that contain the antecedent.",
);

pub const CONSEQUENT_COUNT: ColumnSpec = ColumnSpec::new(
    "consequent_count",
    ColumnType::Int64,
    "The number of baskets that contain the consequent.",
);

pub const TOTAL: ColumnSpec =
    ColumnSpec::new("total", ColumnType::Int64, "The number of baskets in the group.");

/// A column whose value is computed from the contingency table of a rule.
#[derive(Clone, Copy, Debug)]
pub struct RuleMeasureColumn {
    pub spec: ColumnSpec,
    pub measure: RuleMeasure,
}

impl RuleMeasureColumn {
    const fn new(name: &'static str, measure: RuleMeasure, meaning: &'static str) -> Self {
        let spec = ColumnSpec::new(name, ColumnType::Float64, meaning);
        // The search can prune by a non-increasing measure. Any other measure may evaluate 0 / 0,
        // which is returned as NULL.
        let spec = if measure.is_non_increasing_in_side_counts() {
            spec.with_role(ColumnRole::Measure(measure))
        } else {
            spec.into_nullable()
        };
        Self { spec, measure }
    }
}

pub const CONFIDENCE: RuleMeasureColumn = RuleMeasureColumn::new(
    "confidence",
    RuleMeasure::Confidence,
    "The fraction of the baskets with the antecedent that also contain the consequent: *n* / *a*.",
);

pub const LIFT: RuleMeasureColumn = RuleMeasureColumn::new(
    "lift",
    RuleMeasure::Lift,
    "The ratio of the support to its expected value for independent sides: *nN* / *ac*.",
);

pub const RULE_MEASURES: &[RuleMeasureColumn] = &[
    CONFIDENCE,
    LIFT,
    RuleMeasureColumn::new(
        "leverage",
        RuleMeasure::Leverage,
        "The support minus its expected value for independent sides: *n* / *N* − *ac* / *N*².",
    ),
    RuleMeasureColumn::new(
        "conviction",
        RuleMeasure::Conviction,
        "The ratio of the expected to the actual error rate of the rule: \
         (1 − *c* / *N*) / (1 − *n* / *a*).",
    ),
    RuleMeasureColumn::new(
        "chi_square",
        RuleMeasure::ChiSquare,
        "Pearson's chi-squared statistic of the 2×2 contingency table, without continuity \
         correction.",
    ),
    RuleMeasureColumn::new(
        "all_confidence",
        RuleMeasure::AllConfidence,
        "The lower of the confidences in the two directions: *n* / max(*a*, *c*).",
    ),
    RuleMeasureColumn::new(
        "max_confidence",
        RuleMeasure::MaxConfidence,
        "The higher of the confidences in the two directions: *n* / min(*a*, *c*).",
    ),
    RuleMeasureColumn::new(
        "kulczynski",
        RuleMeasure::Kulczynski,
        "The arithmetic mean of the confidences in the two directions: (*n* / *a* + *n* / *c*) / \
         2.",
    ),
    RuleMeasureColumn::new(
        "cosine",
        RuleMeasure::Cosine,
        "The geometric mean of the confidences in the two directions: *n* / √*ac*.",
    ),
    RuleMeasureColumn::new(
        "imbalance_ratio",
        RuleMeasure::ImbalanceRatio,
        "How much the counts of the sides differ: abs(*a* − *c*) / (*a* + *c* − *n*).",
    ),
    RuleMeasureColumn::new(
        "jaccard",
        RuleMeasure::Jaccard,
        "The fraction of the baskets with either side that contain both: *n* / (*a* + *c* − *n*).",
    ),
    RuleMeasureColumn::new(
        "odds_ratio",
        RuleMeasure::OddsRatio,
        "The odds of the consequent with the antecedent, divided by its odds without it: \
         *n* (*N* − *a* − *c* + *n*) / ((*a* − *n*) (*c* − *n*)).",
    ),
    RuleMeasureColumn::new(
        P_VALUE.name,
        RuleMeasure::PValue,
        "The p-value of a one-sided Fisher's exact test: the probability that independent sides \
         occur together at least this often.",
    ),
    RuleMeasureColumn::new(LOG_P_VALUE.name, RuleMeasure::LogPValue, LOG_P_VALUE.meaning),
];

/// The columns that precede the measures.
pub const RULE_COLUMNS: &[ColumnSpec] = &[
    ANTECEDENT,
    CONSEQUENT,
    COUNT.with_meaning("The number of baskets that contain both sides."),
    SUPPORT.with_meaning("The fraction of all baskets that contain both sides: *n* / *N*."),
];

/// The `ColumnSpec` of each entry of [`RULE_MEASURES`].
pub const MEASURE_COLUMNS: &[ColumnSpec] = &{
    let mut specs = [CONFIDENCE.spec; RULE_MEASURES.len()];
    let mut index = 0;
    while index < specs.len() {
        specs[index] = RULE_MEASURES[index].spec;
        index += 1;
    }
    specs
};

/// The columns that follow the measures.
pub const RULE_DETAIL_COLUMNS: &[ColumnSpec] =
    &[IMPROVEMENT, ANTECEDENT_COUNT, CONSEQUENT_COUNT, TOTAL];

/// Returns the output columns of a function that returns rules. `extra_columns` follow `total`.
pub fn build_rule_columns(input: &BasketInput, extra_columns: &[ColumnSpec]) -> Vec<OutputColumn> {
    let specs = [RULE_COLUMNS, MEASURE_COLUMNS, RULE_DETAIL_COLUMNS, extra_columns].concat();
    let mut columns = input.build_columns(&specs);
    columns.extend(RULE_SIDES.iter().flat_map(|&side| input.build_attribute_columns(side)));
    columns.extend(input.ids_column.clone());
    columns
}

/// Computes the columns of [`build_rule_columns`], except its `extra_columns`, for `rules` that
/// were written with `output_map`.
pub fn decode_rules(
    rules: RuleBatch,
    output_map: ItemOutputMap,
    input: &LoadedBaskets,
    context: &ExecutionContext,
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    let RuleBatch {
        antecedents,
        consequents,
        counts,
        antecedent_counts,
        consequent_counts,
        improvements,
        ..
    } = rules;
    input.compute_ids_column(columns, context, |row, items| {
        items.extend(antecedents[row].iter().chain(&consequents[row]))
    })?;

    // Confidence is computed separately, because `consequent_counts` is empty unless another
    // measure is required.
    columns.compute_column(&CONFIDENCE.spec, |_| {
        let compute_confidence = |(&joint_count, &antecedent_count)| {
            RuleMeasure::Confidence.compute_value(ContingencyTable {
                joint_count,
                antecedent_count,
                consequent_count: 0,
                total_weight: 0,
            })
        };
        Ok(build_measure_array(
            counts.iter().zip(&antecedent_counts).map(compute_confidence).collect(),
        ))
    })?;
    let build_table = |row: usize, total_weight| ContingencyTable {
        joint_count: counts[row],
        antecedent_count: antecedent_counts[row],
        consequent_count: consequent_counts[row],
        total_weight,
    };
    // Both p-value columns come from one test, which costs more than all other measures together.
    let log_p_values = OnceCell::new();
    let get_log_p_values = |columns: &OutputBatchBuilder| {
        let compute_values = || {
            compute_log_p_values(&columns.map_rows_with_total(build_table), Alternative::Greater)
        };
        log_p_values.get_or_init(compute_values).iter().copied()
    };
    for RuleMeasureColumn { spec, measure } in RULE_MEASURES {
        if *measure == RuleMeasure::Confidence {
            continue;
        }
        columns.compute_column(spec, |columns| {
            Ok(build_measure_array(match measure {
                RuleMeasure::PValue => get_log_p_values(columns).map(f64::exp).collect(),
                RuleMeasure::LogPValue => get_log_p_values(columns).collect(),
                _ => columns.map_rows_with_total(|row, total_weight| {
                    measure.compute_value(build_table(row, total_weight))
                }),
            }))
        })?;
    }
    columns.compute_column(&TOTAL, |columns| {
        let totals = columns.map_rows_with_total(|_, total_weight| total_weight as i64);
        Ok(Arc::new(Int64Array::from(totals)))
    })?;

    // The remaining columns take ownership of the batch's buffers, so they are computed last.
    columns.compute_column(&IMPROVEMENT, |_| Ok(build_measure_array(improvements)))?;
    columns.compute_column(&ANTECEDENT_COUNT, |_| Ok(build_count_array(antecedent_counts)))?;
    columns.compute_column(&CONSEQUENT_COUNT, |_| Ok(build_count_array(consequent_counts)))?;
    input.compute_item_columns(columns, ANTECEDENT_LIST, antecedents, output_map)?;
    input.compute_item_columns(columns, CONSEQUENT_LIST, consequents, output_map)?;
    columns.compute_count_columns(counts)
}
