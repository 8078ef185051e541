//! The functions that mine episodes, and their common implementation.

pub mod episode_rules;
pub mod frequent_episodes;
pub mod maximal_episodes;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::episode::{self, EpisodeKind, EpisodeTask, EventStream};
use datafusion_mining_algorithms::search::SearchResult;
use datafusion_mining_algorithms::sequence::{GapConstraints, SequenceKind};
use rayon::prelude::*;

use super::options::{ID, ITEM, WEIGHT, add_min_confidence, bind_transaction_columns};
use super::rules::output::{CONFIDENCE, LIFT};
use super::sequences::create_default_task;
use super::sequences::input_format::{
    self, CONTIGUOUS, MAX_GAP, MAX_SPAN, MIN_GAP, SEQUENCE, SEQUENCE_SEPARATOR, TIME,
};
use super::sequences::output::{
    PATTERN, SEQUENCE_ANTECEDENT, SEQUENCE_CONSEQUENT, SEQUENCE_ITEMS, SEQUENCE_RULE_MEASURES,
    SequenceDecoder,
};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder};
use crate::common::error::IntoDataFusion;
use crate::encoding::sequences::{SequenceFormat, SequenceLoader, SequenceTable};
use crate::encoding::transactions::TransactionColumns;
use crate::execution::{ExecutionContext, SearchJob};
use crate::signature::columns::{COUNT, LENGTH, SUPPORT};
use crate::signature::options::{GROUP_BY, MIN_COUNT, MIN_SUPPORT};
use crate::signature::{Capabilities, ColumnSpec, OutputColumn, Parameter};

const EPISODE_OPTIONS: &[Parameter] = &[
    MIN_SUPPORT.parameter.with_meaning("The minimum `support`: a fraction of all events."),
    MIN_COUNT.parameter.with_meaning("The minimum number of events at which a match starts."),
    TIME.parameter,
    ITEM.parameter.with_meaning(
        "For an input with one row per item: the column that contains the item. It requires `time`.",
    ),
    ID.parameter.with_meaning(
        "Identifies the stream, if there are several. A match never combines two streams.",
    ),
    SEQUENCE.parameter,
    SEQUENCE_SEPARATOR,
    MAX_SPAN.parameter.with_meaning(
        "Required. The maximum time between the first and the last matched event.",
    ),
    MIN_GAP.parameter,
    MAX_GAP.parameter,
    CONTIGUOUS.parameter,
    GROUP_BY.parameter,
    WEIGHT.parameter.with_meaning(
        "The number of times that a whole stream counts. It must be a non-negative integer.",
    ),
];

const EPISODE_COUNT: ColumnSpec =
    COUNT.with_meaning("The number of events at which a match starts (the head frequency).");

const EPISODE_SUPPORT: ColumnSpec =
    SUPPORT.with_meaning("`count` divided by the number of events.");

const EPISODE_COLUMNS: &[ColumnSpec] =
    &[PATTERN, SEQUENCE_ITEMS, LENGTH, EPISODE_COUNT, EPISODE_SUPPORT];

const EPISODE_RULE_COLUMNS: &[ColumnSpec] = &[
    SEQUENCE_ANTECEDENT,
    SEQUENCE_CONSEQUENT,
    EPISODE_COUNT,
    EPISODE_SUPPORT,
    CONFIDENCE.spec.with_meaning("`count` divided by the count of the antecedent."),
    LIFT.spec.with_meaning(
        "`confidence` divided by the fraction of all events that the consequent follows within \
         `max_span`.",
    ),
];

#[derive(Debug)]
struct MineEpisodes {
    kind: EpisodeKind,
    format: SequenceFormat,
    gap_constraints: GapConstraints,
    transaction_columns: TransactionColumns,
    /// The text for `EXPLAIN`.
    description: String,
}

/// Returns an error unless the call has `max_span`, which defines the count of an episode.
pub fn check_has_max_span(binder: &CallBinder) -> Result<()> {
    binder.require_option(
        &MAX_SPAN,
        "INTERVAL '60 seconds' for timestamps, or max_span => 60 for numbers and positions",
    )
}

fn bind_episodes(binder: &mut CallBinder, kind: EpisodeKind) -> Result<BoundFunctionRef> {
    let (format, id_columns) = input_format::bind_stream_format(binder)?;
    check_has_max_span(binder)?;
    let (gap_constraints, gap_description) = input_format::bind_gap_constraints(binder, &format)?;
    let description = input_format::format_explain(&format, &id_columns) + &gap_description;
    let transaction_columns = bind_transaction_columns(binder, id_columns)?;
    Ok(Arc::new(MineEpisodes { kind, format, gap_constraints, transaction_columns, description }))
}

impl BoundFunction for MineEpisodes {
    type Loader = SequenceLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let specs =
            if self.kind == EpisodeKind::Rules { EPISODE_RULE_COLUMNS } else { EPISODE_COLUMNS };
        specs.iter().map(|spec| spec.to_column_of(self.format.item_type())).collect()
    }

    fn format_explain(&self) -> String {
        self.description.clone()
    }

    fn capabilities(&self) -> Capabilities {
        // Maximal episodes are found by comparing all candidates at the end.
        let is_streaming = self.kind != EpisodeKind::Maximal;
        Capabilities {
            can_raise_threshold: is_streaming,
            can_partition_search: is_streaming,
            ..Capabilities::SEARCH
        }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        SequenceLoader::new(&self.format, &self.transaction_columns)
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let query_context = context.query_context;
        let load_timer = context.start_load_timer();
        let mut table = SequenceTable::new(loaders, false, self.gap_constraints, query_context)?;
        table.use_event_totals()?;
        let table = &table;
        // The rounds of a top-k share these indexes.
        let streams = table
            .groups
            .par_iter()
            .map(|sequences| EventStream::try_new(sequences, table.gap_constraints, query_context))
            .collect::<SearchResult<Vec<_>>>()
            .into_datafusion()?;
        drop(load_timer);

        let mut filter =
            context.create_filter(Some(&|_| Some(Arc::clone(&table.vocabulary.values.array))))?;
        add_min_confidence(context, &mut filter);

        let output_kind = match self.kind {
            EpisodeKind::Rules => SequenceKind::Rules,
            EpisodeKind::Frequent | EpisodeKind::Maximal => SequenceKind::Frequent,
        };
        let decoder = SequenceDecoder {
            table,
            task: create_default_task(output_kind, table, &filter, context),
        };
        let task = EpisodeTask {
            kind: self.kind,
            columns: decoder.task.columns,
            has_side_counts: SEQUENCE_RULE_MEASURES
                .iter()
                .any(|measure| filter.is_column_required(&measure.spec)),
            labels: decoder.task.labels,
        };
        context.run_search(&SearchJob {
            source: table,
            filter: &filter,
            search_group: &|group, search, sink| {
                episode::mine_episodes(&streams[group], task, search, sink)
            },
            decode: &|patterns, columns| decoder.decode_patterns(patterns, columns),
            estimate_kth_count: None,
        })
    }
}
