//! The columns that compare a rule with its ancestor rules in a taxonomy.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, Float64Array};
use datafusion::common::Result;
use datafusion_mining_algorithms::hierarchy::{AncestorPredictor, RuleExpectation};
use datafusion_mining_algorithms::rule::RuleBatch;

use crate::common::error::IntoDataFusion;
use crate::execution::{ExecutionContext, OutputBatchBuilder};
use crate::functions::baskets::loaded_baskets::LoadedBaskets;
use crate::signature::{ColumnSpec, ColumnType, NumberRange, NumberWithDefault, OptionKey};

pub const TOLERANCE: OptionKey<NumberWithDefault> = OptionKey::number(
    "tolerance",
    NumberRange::Proportion,
    "With `taxonomy`: the maximum relative deviation from the expected support and confidence at \
     which a rule is `redundant`. The default is 0.1.",
)
.with_default(0.1);

const EXPECTED_SUPPORT: ColumnSpec = ColumnSpec::new(
    "expected_support",
    ColumnType::Float64,
    "With `taxonomy`: the support that a closest ancestor rule predicts. It is NULL if the rule \
     has no ancestor rule.",
)
.into_nullable();

const EXPECTED_CONFIDENCE: ColumnSpec = ColumnSpec::new(
    "expected_confidence",
    ColumnType::Float64,
    "With `taxonomy`: the confidence that the same ancestor rule predicts.",
)
.into_nullable();

const REDUNDANT: ColumnSpec = ColumnSpec::new(
    "redundant",
    ColumnType::Boolean,
    "With `taxonomy`: true if the support and the confidence are both within `tolerance` of their \
     expected values.",
);

pub const REDUNDANCY_COLUMNS: &[ColumnSpec] = &[EXPECTED_SUPPORT, EXPECTED_CONFIDENCE, REDUNDANT];

/// Computes the [`REDUNDANCY_COLUMNS`]. The items of `rules` must be codes.
pub fn decode_redundancy(
    rules: &RuleBatch,
    input: &LoadedBaskets,
    context: &ExecutionContext,
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    let levels = &input.levels;
    let Some((taxonomy, conflicts)) = levels.taxonomy.as_ref().zip(levels.conflicts.as_ref())
    else {
        return Ok(());
    };

    let mut expectations: Vec<Option<RuleExpectation>> = Vec::new();
    let row_groups: Vec<_> = columns.iter_row_groups().collect();
    for group_run in row_groups.chunk_by(|left, right| left == right) {
        let mut predictor = AncestorPredictor::new(
            taxonomy,
            conflicts,
            input.get_tidset_index(group_run[0], context).into_datafusion()?,
        );
        for row in expectations.len()..expectations.len() + group_run.len() {
            context.query_context.check_cancelled().into_datafusion()?;

            expectations.push(predictor.predict_rule(
                &rules.antecedents[row],
                &rules.consequents[row],
                rules.counts[row],
                rules.antecedent_counts[row],
            ));
        }
    }

    columns.compute_column(&EXPECTED_SUPPORT, |columns| {
        let supports = columns.map_rows_with_total(|row, total_weight| {
            Some(expectations[row]?.count / total_weight as f64)
        });
        Ok(Arc::new(Float64Array::from(supports)))
    })?;
    columns.compute_column(&EXPECTED_CONFIDENCE, |_| {
        let confidences = expectations.iter().map(|row| row.map(|row| row.confidence));
        Ok(Arc::new(confidences.collect::<Float64Array>()))
    })?;
    let tolerance = context.get_number(&TOLERANCE);
    columns.compute_column(&REDUNDANT, |_| {
        let is_redundant =
            expectations.iter().map(|row| row.is_some_and(|row| row.deviation <= tolerance));
        Ok(Arc::new(BooleanArray::from(is_redundant.collect::<Vec<_>>())))
    })
}
