//! `match_patterns`: the transactions, or the events, at which known patterns occur.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::{Result, internal_err};
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::matching::EpisodeOccurrence;
use datafusion_mining_algorithms::search::SearchResult;
use rayon::prelude::*;

use super::pattern_input::{
    EPISODE_OPTIONS, GroupMatcher, LayoutWriter, MatchInputLoader, OCCURRENCES, OutputLayout,
    PATTERNS, PatternInput, PatternKind,
};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::common::error::IntoDataFusion;
use crate::encoding::sequences::SequenceFormat;
use crate::execution::ExecutionContext;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::MATCHING_LEVEL_OPTIONS;
use crate::functions::graphs::input_format::GRAPH_FORMAT_OPTIONS;
use crate::functions::options::WEIGHT;
use crate::functions::sequences::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use crate::signature::options::GROUP_BY;
use crate::signature::{Capabilities, ColumnSpec, ColumnType, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "match_patterns",
    summary: "Finds the baskets, sequences or graphs that contain known patterns, or the times at \
              which they occur.",
    details: "The result has a row for each pattern and each transaction that contains it, with \
              the columns of `patterns`. A transaction contains a rule if it contains both sides. \
              Transactions of weight 0 are omitted. The option `id`, or `graph`, is required \
              unless the patterns are episodes. See [applying patterns](applying.md).",
    example: "\
SELECT id, items
FROM match_patterns(demo_shop(20, 2), id => order_id, item => product, patterns => (
    SELECT items FROM closed_itemsets(demo_shop(2000), id => order_id, item => product, min_count => 50)
    WHERE length >= 3))
ORDER BY id, items LIMIT 5;",
    parameters: &[
        &[PATTERNS.parameter, OCCURRENCES.parameter],
        EPISODE_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        MATCHING_LEVEL_OPTIONS,
        SEQUENCE_FORMAT_OPTIONS,
        GAP_OPTIONS,
        GRAPH_FORMAT_OPTIONS,
        &[GROUP_BY.parameter, WEIGHT.parameter],
    ],
    columns: &[&[TRANSACTION_ID, START_TIME, END_TIME]],
    aggregate: &[],
    bind: bind_match_patterns,
};

const TRANSACTION_ID: ColumnSpec = ColumnSpec::new(
    "id",
    ColumnType::Value,
    "The id of the basket, sequence or graph. It is a struct if the option `id` lists several \
     columns, and absent for episodes without that option.",
);

const START_TIME: ColumnSpec = ColumnSpec::new(
    "start_time",
    ColumnType::Value,
    "With `occurrences`: the time of the first event of the match. With `sequence`, it is the \
     position of that event, starting at 1.",
);

const END_TIME: ColumnSpec = ColumnSpec::new(
    "end_time",
    ColumnType::Value,
    "With `occurrences`: the earliest time at which a match that starts at `start_time` ends.",
);

/// A task sends its last batch when it ends, so this bounds the delay of rare matches.
const MAX_PATTERNS_PER_TASK: usize = 256;

/// A column that the function computes.
#[derive(Clone, Copy, Debug)]
enum MatchColumn {
    Id,
    StartTime,
    EndTime,
}

#[derive(Debug)]
struct MatchPatterns {
    pattern_input: PatternInput,
    has_id: bool,
    /// With `occurrences`: the format of the input, which decodes its times.
    occurrence_format: Option<SequenceFormat>,
    layout: OutputLayout<MatchColumn>,
}

fn bind_match_patterns(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    let pattern_input = PatternInput::bind(binder)?;
    let transaction_columns = pattern_input.transaction_columns();
    let has_id = !transaction_columns.id.is_empty() && pattern_input.counts_transactions();
    if !has_id && pattern_input.kind == PatternKind::Subgraphs {
        return Err(binder
            .plan_error("the input requires a graph column, to identify the graph of each match"));
    }
    if !has_id && !pattern_input.has_episodes {
        return Err(binder.plan_error(
            "the option id is required, to identify the basket or sequence of each match; if the \
             input has no id column, create one with row_number() OVER ()",
        ));
    }

    let mut layout = OutputLayout::from_input_groups(&pattern_input.table);
    let mut computed_columns = Vec::new();
    let mut add_column = |spec: ColumnSpec, data_type, column| {
        layout.add_computed_column(spec.to_column_of(data_type), column);
        computed_columns.push(spec);
    };
    if has_id {
        add_column(TRANSACTION_ID, transaction_columns.id_type(), MatchColumn::Id);
    }
    let has_occurrences = binder.get(&OCCURRENCES)?;
    let occurrence_format = pattern_input.sequence_format().filter(|_| has_occurrences).cloned();
    if let Some(format) = &occurrence_format {
        add_column(START_TIME, format.time_type(), MatchColumn::StartTime);
        add_column(END_TIME, format.time_type(), MatchColumn::EndTime);
    }
    layout.add_non_key_columns(&pattern_input.table, &computed_columns);
    Ok(Arc::new(MatchPatterns { pattern_input, has_id, occurrence_format, layout }))
}

impl BoundFunction for MatchPatterns {
    type Loader = MatchInputLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        self.layout.output_columns()
    }

    fn format_explain(&self) -> String {
        self.pattern_input.format_explain()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::TRANSFORM
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.pattern_input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let writer = LayoutWriter::new(&self.layout, context)?;
        let with_ids = self.has_id && context.is_column_referenced(&TRANSACTION_ID);
        self.pattern_input.for_each_group(loaders, with_ids, context, |group| {
            if group.group.is_none() {
                return Ok(());
            }
            let rows_per_task = (group.rows.len() / (4 * context.query_context.thread_count))
                .clamp(1, MAX_PATTERNS_PER_TASK);
            group.rows.par_chunks(rows_per_task).try_for_each(|rows| {
                let buffer = MatchBuffer {
                    writer: &writer,
                    group,
                    occurrence_format: self.occurrence_format.as_ref(),
                    context,
                    pattern_rows: Vec::new(),
                    transactions: Vec::new(),
                    occurrences: Vec::new(),
                };
                buffer.send_matches(rows).into_datafusion()
            })
        })
    }
}

/// Collects the matches of one task, and sends them whenever they fill a batch.
struct MatchBuffer<'a> {
    writer: &'a LayoutWriter<'a, MatchColumn>,
    group: &'a GroupMatcher<'a>,
    occurrence_format: Option<&'a SequenceFormat>,
    context: &'a ExecutionContext<'a>,
    /// For each match, its row in the table `patterns`.
    pattern_rows: Vec<u32>,
    /// For each match, its index among the transactions of all groups.
    transactions: Vec<u32>,
    /// Empty without the option `occurrences`.
    occurrences: Vec<EpisodeOccurrence>,
}

impl MatchBuffer<'_> {
    /// Sends all matches of the patterns in `rows`.
    fn send_matches(mut self, rows: &[u32]) -> SearchResult {
        let group = self.group;
        match self.occurrence_format.and(group.matcher.as_occurrence_matcher()) {
            Some(matcher) => {
                let first_transaction = group.transaction_range().start;
                let push_occurrences = &mut |row, occurrences: &[EpisodeOccurrence]| {
                    occurrences.iter().try_for_each(|occurrence| {
                        let transaction = first_transaction + matcher.find_sequence(occurrence);
                        self.occurrences.push(*occurrence);
                        self.push_match(row, transaction as u32)
                    })
                };
                let part = PatternPart::Whole;
                matcher.find_occurrences(rows, part, &group.search, push_occurrences)?;
            }
            None => {
                let mut position = 0;
                group.matcher.find_containing_transactions(rows, &group.search, &mut |tidset| {
                    let row = rows[position];
                    position += 1;
                    let mut transactions = group.iter_transaction_indices(tidset);
                    transactions.try_for_each(|transaction| self.push_match(row, transaction))
                })?;
            }
        }
        self.flush()
    }

    #[inline]
    fn push_match(&mut self, row: u32, transaction: u32) -> SearchResult {
        self.pattern_rows.push(row);
        self.transactions.push(transaction);
        if self.transactions.len() < self.context.batch_limits.max_patterns {
            return Ok(());
        }
        self.flush()
    }

    fn flush(&mut self) -> SearchResult {
        let sources = self.group.get_source_rows(self.pattern_rows.drain(..));
        let result = self.writer.send_rows(
            &sources,
            |column, range| self.estimate_size(column, range),
            |column, range| self.compute_column(column, range),
        );
        self.transactions.clear();
        self.occurrences.clear();
        result.map_err(|error| self.context.record_error(error))
    }

    fn estimate_size(&self, column: MatchColumn, range: Range<usize>) -> usize {
        match (column, &self.group.transactions.ids) {
            (MatchColumn::Id, Some(ids)) => ids.sizes.sum_sizes(&self.transactions[range]),
            // The widest time type is a 128-bit decimal.
            _ => range.len() * size_of::<i128>(),
        }
    }

    fn compute_column(&self, column: MatchColumn, range: Range<usize>) -> Result<ArrayRef> {
        match column {
            MatchColumn::Id => self.group.get_ids()?.decode_codes(&self.transactions[range]),
            MatchColumn::StartTime => self.decode_times(range, |occurrence| occurrence.start_event),
            MatchColumn::EndTime => self.decode_times(range, |occurrence| occurrence.end_event),
        }
    }

    fn decode_times(
        &self,
        range: Range<usize>,
        get_event: impl Fn(&EpisodeOccurrence) -> u32,
    ) -> Result<ArrayRef> {
        let (Some(format), Some(table), Some(group)) =
            (self.occurrence_format, self.group.sequence_table, self.group.group)
        else {
            return internal_err!("a time column is required, but no sequences were loaded");
        };
        let events = self.occurrences[range].iter().map(get_event);
        format.decode_times(events.map(|event| table.get_encoded_time(group, event)).collect())
    }
}
