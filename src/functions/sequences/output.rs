//! The output columns of sequential patterns and sequential rules.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::sequence::{SequenceBatch, SequenceKind, SequenceTask};
use datafusion_mining_algorithms::statistics::ContingencyTable;

use crate::encoding::sequences::SequenceTable;
use crate::encoding::{build_length_array, build_list_array, build_measure_array};
use crate::execution::OutputBatchBuilder;
use crate::functions::rules::output::{
    ANTECEDENT, CONFIDENCE, CONSEQUENT, LIFT, RuleMeasureColumn,
};
use crate::signature::columns::{COUNT, LENGTH, SUPPORT};
use crate::signature::{ColumnRole, ColumnSpec, ColumnType};

pub const PATTERN: ColumnSpec = ColumnSpec::new(
    "pattern",
    ColumnType::NestedList,
    "The events of the pattern, in order. Each event is a list of items in ascending order.",
)
.with_role(ColumnRole::Events);

pub const SEQUENCE_ITEMS: ColumnSpec = ColumnSpec::new(
    "items",
    ColumnType::List,
    "The items of all events, in order, as one flat list.",
)
.with_role(ColumnRole::Sequence);

pub const SEQUENCE_COLUMNS: &[ColumnSpec] = &[PATTERN, SEQUENCE_ITEMS, LENGTH, COUNT, SUPPORT];

pub const SEQUENCE_ANTECEDENT: ColumnSpec = ColumnSpec::new(
    ANTECEDENT.name,
    ColumnType::NestedList,
    "All events of the pattern except the last. Each event is a list of items.",
)
.with_role(ColumnRole::Nested(PatternPart::Antecedent));

pub const SEQUENCE_CONSEQUENT: ColumnSpec =
    CONSEQUENT.with_meaning("The items of the last event, in ascending order.");

pub const SEQUENCE_RULE_COLUMNS: &[ColumnSpec] = &[
    SEQUENCE_ANTECEDENT,
    SEQUENCE_CONSEQUENT,
    COUNT,
    SUPPORT,
    CONFIDENCE
        .spec
        .with_meaning("`count` divided by the number of sequences that contain the antecedent."),
    LIFT.spec.with_meaning(
        "`confidence` divided by the fraction of the sequences that contain the consequent at any \
         position.",
    ),
];

pub const SEQUENCE_RULE_MEASURES: &[RuleMeasureColumn] = &[CONFIDENCE, LIFT];

/// Computes the output columns from the batches of one search.
pub struct SequenceDecoder<'a> {
    pub table: &'a SequenceTable,
    pub task: SequenceTask<'a>,
}

impl SequenceDecoder<'_> {
    pub fn decode_patterns(
        &self,
        batch: SequenceBatch,
        columns: &mut OutputBatchBuilder,
    ) -> Result<()> {
        let SequenceBatch { items, mut events, counts, ids, consequents, .. } = batch;
        let vocabulary = &self.table.vocabulary;
        let are_item_values = self.task.labels.is_some();
        for RuleMeasureColumn { spec, measure } in SEQUENCE_RULE_MEASURES {
            columns.compute_column(spec, |columns| {
                Ok(build_measure_array(columns.map_rows_with_total(|row, total_weight| {
                    let antecedent_count = batch.antecedent_counts[row];
                    let consequent_count = batch.consequent_counts[row];
                    measure.compute_value(ContingencyTable {
                        joint_count: counts[row],
                        antecedent_count,
                        consequent_count,
                        total_weight,
                    })
                })))
            })?;
        }
        columns.compute_column(&SEQUENCE_CONSEQUENT, |_| {
            vocabulary.decode_item_lists(consequents, are_item_values)
        })?;
        columns.compute_column(&LENGTH, |_| Ok(build_length_array(&items.offsets)))?;
        columns.compute_ids_column(&self.table.transactions, ids)?;

        let nested_column =
            if self.task.kind == SequenceKind::Rules { &SEQUENCE_ANTECEDENT } else { &PATTERN };
        if columns.is_column_required(nested_column) || columns.is_column_required(&SEQUENCE_ITEMS)
        {
            // The flat list and the nested list share one array of values.
            events.values.push(items.values.len() as u32);
            let values = vocabulary.decode_items(items.values, are_item_values)?;
            columns.compute_column(nested_column, |_| {
                build_list_array(
                    events.offsets,
                    build_list_array(events.values, Arc::clone(&values))?,
                )
            })?;
            columns.compute_column(&SEQUENCE_ITEMS, |_| build_list_array(items.offsets, values))?;
        }
        columns.compute_count_columns(counts)
    }
}
