//! The functions that mine sequences, and their common implementation.

pub mod closed_seq_patterns;
pub mod input_format;
pub mod maximal_seq_patterns;
pub mod output;
pub mod seq_patterns;
pub mod seq_rules;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::sequence;
use datafusion_mining_algorithms::sequence::{
    GapConstraints, SequenceAlgorithm, SequenceColumns, SequenceKind, SequenceTask, Sequences,
};

use self::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use self::output::{
    PATTERN, SEQUENCE_ANTECEDENT, SEQUENCE_COLUMNS, SEQUENCE_ITEMS, SEQUENCE_RULE_COLUMNS,
    SequenceDecoder,
};
use super::options::{
    CONTRAST_OPTIONS, EXPECTED_ALGORITHM, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS,
    add_min_confidence, bind_ids_column, bind_transaction_columns, build_contrast_columns,
};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder};
use crate::encoding::sequences::{SequenceFormat, SequenceLoader, SequenceTable};
use crate::encoding::transactions::TransactionColumns;
use crate::execution::{ExecutionContext, PatternFilter, SearchJob};
use crate::signature::columns::{IDS, LENGTH};
use crate::signature::{BoundingClauses, Capabilities, Choice, OptionKey, OutputColumn, Parameter};

const SEQUENCE_PATTERN_OPTIONS: &[&[Parameter]] = &[
    THRESHOLD_OPTIONS,
    SEQUENCE_FORMAT_OPTIONS,
    GAP_OPTIONS,
    TRANSACTION_OPTIONS,
    CONTRAST_OPTIONS,
    &[SEQUENCE_ALGORITHM.parameter],
];

const SEQUENCE_ALGORITHM: OptionKey<Choice<SequenceAlgorithm>> = OptionKey::choice(
    "algorithm",
    EXPECTED_ALGORITHM,
    &[
        ("auto", SequenceAlgorithm::Auto),
        ("gsp", SequenceAlgorithm::Gsp),
        ("spade", SequenceAlgorithm::Spade),
    ],
    "The default, `'auto'`, is an optimized PrefixSpan. `'gsp'` and `'spade'` are the textbook \
     algorithms. All return the same rows.",
);

/// A bound call that mines sequential patterns or rules.
#[derive(Debug)]
pub struct MineSequences {
    kind: SequenceKind,
    algorithm: SequenceAlgorithm,
    pub format: SequenceFormat,
    gap_constraints: GapConstraints,
    pub transaction_columns: TransactionColumns,
    ids_column: Option<OutputColumn>,
    /// The text for `EXPLAIN`.
    description: String,
}

fn bind_sequences(binder: &mut CallBinder, kind: SequenceKind) -> Result<BoundFunctionRef> {
    Ok(Arc::new(MineSequences::bind(binder, kind)?))
}

impl MineSequences {
    pub fn bind(binder: &mut CallBinder, kind: SequenceKind) -> Result<Self> {
        let (format, id_columns) = input_format::bind_format(binder)?;
        let (gap_constraints, gap_description) =
            input_format::bind_gap_constraints(binder, &format)?;
        let algorithm = binder.get(&SEQUENCE_ALGORITHM)?;
        let description = format!(
            "{}{gap_description}, algorithm={}",
            input_format::format_explain(&format, &id_columns),
            SEQUENCE_ALGORITHM.find_choice_name(&algorithm).unwrap_or_default()
        );
        let transaction_columns = bind_transaction_columns(binder, id_columns)?;
        let ids_column = bind_ids_column(binder, &transaction_columns)?;
        Ok(Self {
            kind,
            algorithm,
            format,
            gap_constraints,
            transaction_columns,
            ids_column,
            description,
        })
    }

    /// Merges the `loaders` of all partitions.
    pub fn load_table(
        &self,
        loaders: Vec<SequenceLoader>,
        context: &ExecutionContext,
    ) -> Result<SequenceTable> {
        let with_ids = self.ids_column.is_some() && context.is_column_referenced(&IDS);
        context.run_with_load_timer(|context| {
            SequenceTable::new(loaders, with_ids, self.gap_constraints, context.query_context)
        })
    }

    /// Returns the task whose batches have the columns that `filter` requires.
    pub fn create_task<'a>(
        &self,
        table: &'a SequenceTable,
        filter: &PatternFilter,
        context: &ExecutionContext,
    ) -> SequenceTask<'a> {
        SequenceTask {
            algorithm: self.algorithm,
            ..create_default_task(self.kind, table, filter, context)
        }
    }
}

/// As [`MineSequences::create_task`], with the default algorithm.
pub(super) fn create_default_task<'a>(
    kind: SequenceKind,
    table: &'a SequenceTable,
    filter: &PatternFilter,
    context: &ExecutionContext,
) -> SequenceTask<'a> {
    let has_events =
        filter.is_column_required(&PATTERN) || filter.is_column_required(&SEQUENCE_ANTECEDENT);
    let has_items = has_events
        || filter.is_column_required(&SEQUENCE_ITEMS)
        || filter.is_column_required(&LENGTH)
        || context.has_top_k();
    SequenceTask {
        kind,
        algorithm: SequenceAlgorithm::Auto,
        gap_constraints: table.gap_constraints,
        columns: SequenceColumns {
            has_items,
            has_events,
            has_ids: filter.is_column_required(&IDS),
        },
        labels: table.vocabulary.integer_values().filter(|_| !context.has_top_k()),
    }
}

impl BoundFunction for MineSequences {
    type Loader = SequenceLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let specs =
            if self.kind == SequenceKind::Rules { SEQUENCE_RULE_COLUMNS } else { SEQUENCE_COLUMNS };
        let mut columns: Vec<_> =
            specs.iter().map(|spec| spec.to_column_of(self.format.item_type())).collect();
        columns.extend(build_contrast_columns(&self.transaction_columns));
        columns.extend(self.ids_column.clone());
        columns
    }

    fn format_explain(&self) -> String {
        self.description.clone()
    }

    fn capabilities(&self) -> Capabilities {
        // Without a closure test, closed patterns are found by comparing all candidates at the end.
        let has_closure_test =
            self.gap_constraints.is_unconstrained() && self.algorithm != SequenceAlgorithm::Gsp;
        let is_streaming = self.kind != SequenceKind::Closed || has_closure_test;
        Capabilities {
            bounding_clauses: BoundingClauses::from_streaming(is_streaming),
            can_raise_threshold: self.kind != SequenceKind::Maximal,
            can_partition_search: self
                .algorithm
                .supports_partitions(self.kind, self.gap_constraints),
            ..Capabilities::SEARCH
        }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        SequenceLoader::new(&self.format, &self.transaction_columns)
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let table = &self.load_table(loaders, context)?;
        let mut filter =
            context.create_filter(Some(&|_| Some(Arc::clone(&table.vocabulary.values.array))))?;
        add_min_confidence(context, &mut filter);

        let task = self.create_task(table, &filter, context);
        let decoder = SequenceDecoder { table, task };

        context.run_search(&SearchJob {
            source: table,
            filter: &filter,
            search_group: &|group, search, sink| {
                let sequences = &table.groups[group];
                let weights @ Some(_) = table.transactions.groups.contrast_weights(group) else {
                    return sequence::mine_sequences(sequences, task, search, sink);
                };
                // A contrast replaces the weights, so the search runs on a copy of `sequences`.
                let _reservation = search.query_context.try_reserve(sequences.memory_size())?;
                sequence::mine_sequences(
                    &Sequences { weights, ..sequences.clone() },
                    task,
                    search,
                    sink,
                )
            },
            decode: &|patterns, columns| decoder.decode_patterns(patterns, columns),
            estimate_kth_count: None,
        })
    }
}
