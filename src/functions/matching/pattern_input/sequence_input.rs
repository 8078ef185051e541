//! Matches known sequential patterns, episodes and their rules in sequences.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::episode::EpisodeMatcher;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::sequence::{GapConstraints, KnownSequences, SequenceMatcher};

use super::{InputCallback, MatchInput, NestedItemColumn, PatternArrays, PatternTable};
use crate::binding::{CallBinder, downcast_loaders};
use crate::common::error::IntoDataFusion;
use crate::encoding::pattern_encoder::{PatternEncoder, to_pattern_lists};
use crate::encoding::sequences::{SequenceFormat, SequenceLoader, SequenceTable};
use crate::encoding::transactions::TransactionColumns;
use crate::encoding::{PartitionLoader, iter_list_ranges};
use crate::execution::ExecutionContext;
use crate::functions::episodes::check_has_max_span;
use crate::functions::options::{ID, ITEM, bind_transaction_columns};
use crate::functions::sequences::input_format::{self, MAX_SPAN, TIME};
use crate::functions::sequences::output::SEQUENCE_ITEMS;
use crate::signature::{Flag, OptionKey, Parameter};

pub const EPISODE_OPTIONS: &[Parameter] = &[EPISODES.parameter];

pub const EPISODES: OptionKey<Flag> = OptionKey::flag(
    "episodes",
    "If true, the patterns are episodes or episode rules: `max_span` is required, and a count is \
     the number of events at which a match starts, instead of the number of sequences. It is the \
     default for one stream, which has `time` and `item` but no `id`.",
);

pub const OCCURRENCES: OptionKey<Flag> = OptionKey::flag(
    "occurrences",
    "For sequential patterns, episodes and their rules: if true, the result has a row for each \
     event at which a match starts, with `start_time` and `end_time`.",
);

#[derive(Debug)]
struct SequenceMatchInput {
    format: SequenceFormat,
    gap_constraints: GapConstraints,
    transaction_columns: TransactionColumns,
    item_type: DataType,
    /// Whether the matchers locate each occurrence, and the total of a group is its event count.
    uses_episode_matcher: bool,
    /// The text for `EXPLAIN`.
    description: String,
}

/// Returns whether the options of the call say that the patterns are episodes.
pub fn detect_episodes(binder: &CallBinder) -> Result<bool> {
    if binder.has_option(&EPISODES) {
        return binder.get(&EPISODES);
    }
    let is_one_stream =
        binder.has_option(&TIME) && binder.has_option(&ITEM) && !binder.has_option(&ID);
    if is_one_stream && !binder.has_option(&MAX_SPAN) {
        return Err(binder.plan_error(
            "time and item require either id => <column>, for sequential patterns, or max_span => \
             <duration>, for episodes in one stream",
        ));
    }
    Ok(is_one_stream)
}

/// Binds a sequence input. `columns` are the indices in `table` of `pattern`, or of `antecedent`
/// and `consequent`.
pub fn bind_match_input(
    binder: &mut CallBinder,
    table: &mut PatternTable,
    columns: &[usize],
    has_episodes: bool,
) -> Result<Box<dyn MatchInput>> {
    let (format, id_columns) = if has_episodes {
        check_has_max_span(binder)?;
        input_format::bind_stream_format(binder)?
    } else {
        input_format::bind_format(binder)?
    };
    let (gap_constraints, gap_description) = input_format::bind_gap_constraints(binder, &format)?;
    let mut description = input_format::format_explain(&format, &id_columns) + &gap_description;
    let has_occurrences = binder.get(&OCCURRENCES)?;
    for (option, is_set) in [(EPISODES, has_episodes), (OCCURRENCES, has_occurrences)] {
        if is_set {
            description += &format!(", {}=true", option.name);
        }
    }

    // The pattern or antecedent is a list of events, and the consequent is one event.
    let item_columns =
        columns.iter().zip([2, 1]).map(|(&index, depth)| NestedItemColumn { index, depth });
    let item_type = table.bind_item_type(binder, &format.item_type(), item_columns)?;
    if let Some(items) = table.find_column(SEQUENCE_ITEMS.name).filter(|_| columns.len() == 1) {
        table.restore_type(items, 1, &item_type)?;
    }
    let transaction_columns = bind_transaction_columns(binder, id_columns)?;
    Ok(Box::new(SequenceMatchInput {
        format,
        gap_constraints,
        transaction_columns,
        item_type,
        uses_episode_matcher: has_episodes || has_occurrences,
        description,
    }))
}

impl MatchInput for SequenceMatchInput {
    fn transaction_columns(&self) -> &TransactionColumns {
        &self.transaction_columns
    }

    fn format_explain(&self) -> String {
        self.description.clone()
    }

    fn create_loader(&self) -> Result<Box<dyn PartitionLoader>> {
        Ok(Box::new(SequenceLoader::new(&self.format, &self.transaction_columns)?))
    }

    fn with_matchers(
        &self,
        loaders: Vec<Box<dyn PartitionLoader>>,
        patterns: PatternArrays,
        with_ids: bool,
        context: &ExecutionContext,
        callback: InputCallback,
    ) -> Result<()> {
        let query_context = context.query_context;
        let loaders = downcast_loaders(loaders)?;
        let mut table = context.run_with_load_timer(|_| {
            SequenceTable::new(loaders, with_ids, self.gap_constraints, query_context)
        })?;
        if self.uses_episode_matcher {
            table.use_event_totals()?;
        }

        let mut encoder =
            PatternEncoder::new(&table.vocabulary.values.array, &self.item_type, query_context)?;
        let sequences = to_pattern_lists(&patterns.arrays[0])?;
        let consequents =
            patterns.arrays.get(1).map(|column| encoder.encode_sets(column)).transpose()?;
        let encoded = KnownSequences {
            events: encoder.encode_sets(sequences.values())?,
            patterns: iter_list_ranges(&sequences).collect(),
            consequents,
        };
        let mut events =
            encoded.consequents.iter().chain([&encoded.events]).flat_map(FlatLists::iter);
        if events.any(<[_]>::is_empty) {
            return exec_err!(
                "patterns contains a pattern with an empty event; expected at least one item in \
                 each event"
            );
        }
        if let Some(row_index) = encoded.patterns.iter().position(|events| events.is_empty()) {
            return exec_err!(
                "patterns contains an empty pattern at row index {row_index}; expected at least \
                 one event"
            );
        }

        let _reservation = query_context.try_reserve(encoded.memory_size()).into_datafusion()?;
        callback(&table.transactions, Some(&table), &|group| {
            let sequences = &table.groups[group];
            if self.uses_episode_matcher {
                let matcher = EpisodeMatcher::try_new(
                    &encoded,
                    sequences,
                    table.gap_constraints,
                    query_context,
                )?;
                return Ok(Box::new(matcher));
            }
            let code_count = table.vocabulary.len();
            Ok(Box::new(SequenceMatcher::try_new(
                &encoded,
                sequences,
                code_count,
                table.gap_constraints,
                query_context,
            )?))
        })
    }

    fn sequence_format(&self) -> Option<&SequenceFormat> {
        Some(&self.format)
    }
}
