//! The input of the functions that apply known patterns: the table of patterns, the kind of pattern
//! that it contains, and the transactions in which those patterns are matched.

mod basket_input;
mod graph_input;
mod group_matcher;
mod layout_writer;
mod output_layout;
mod pattern_kind;
mod pattern_table;
mod sequence_input;

pub use basket_input::load_baskets;
pub use group_matcher::GroupMatcher;
pub use layout_writer::{LayoutWriter, SourceRows};
pub use output_layout::OutputLayout;
pub use pattern_kind::PatternKind;
pub use pattern_table::{NestedItemColumn, PatternTable};
pub use sequence_input::{EPISODE_OPTIONS, EPISODES, OCCURRENCES};

use std::fmt::Debug;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;
use datafusion_mining_algorithms::matching::{EmptyMatcher, PatternMatcher};
use datafusion_mining_algorithms::search::{SearchContext, SearchResult};
use rayon::prelude::*;

use crate::binding::CallBinder;
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::sequences::{SequenceFormat, SequenceTable};
use crate::encoding::transactions::{TransactionColumns, Transactions};
use crate::execution::ExecutionContext;
use crate::signature::{OptionKey, Relation};

pub const PATTERNS: OptionKey<Relation> = OptionKey::relation(
    "patterns",
    "A table of patterns, as a mining function returns them. Its columns determine the kind of \
     pattern: `items` for itemsets, `antecedent` and `consequent` for rules, `pattern` for \
     sequential patterns and episodes, and `vertices` and `edges` for subgraphs. Describe the \
     input with the options of the functions that mine that kind.",
);

/// Creates the matcher for the group with the given index.
type CreateMatcher<'a> = &'a (dyn Fn(usize) -> SearchResult<Box<dyn PatternMatcher + 'a>> + Sync);

/// Receives a loaded input: its transactions, its sequences if it has any, and its matchers.
type InputCallback<'a> =
    &'a dyn Fn(&Transactions, Option<&SequenceTable>, CreateMatcher) -> Result<()>;

/// An input in which patterns of one kind can be matched.
trait MatchInput: Debug + Send + Sync {
    fn transaction_columns(&self) -> &TransactionColumns;

    fn format_explain(&self) -> String;

    fn create_loader(&self) -> Result<Box<dyn PartitionLoader>>;

    /// Merges `loaders`, encodes `patterns` with the codes of the input, and calls `callback`.
    fn with_matchers(
        &self,
        loaders: Vec<Box<dyn PartitionLoader>>,
        patterns: PatternArrays,
        with_ids: bool,
        context: &ExecutionContext,
        callback: InputCallback,
    ) -> Result<()>;

    /// Whether counts are numbers of transactions. For a single graph they are numbers of vertices.
    fn counts_transactions(&self) -> bool {
        true
    }

    fn sequence_format(&self) -> Option<&SequenceFormat> {
        None
    }
}

/// The columns of a [`PatternTable`] that define its patterns.
#[derive(Clone, Copy)]
pub struct PatternArrays<'a> {
    pub table: &'a PatternTable,
    pub arrays: &'a [ArrayRef],
}

/// The loader of a [`PatternInput`], whose concrete type depends on the kind of pattern.
pub struct MatchInputLoader(Box<dyn PartitionLoader>);

// None of the wrapped loaders can spill.
impl PartitionLoader for MatchInputLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.load_batch(batch)
    }

    fn memory_size(&self) -> usize {
        self.0.memory_size()
    }

    fn skipped_row_count(&self) -> usize {
        self.0.skipped_row_count()
    }
}

/// The option `patterns`, together with the input in which they are matched.
#[derive(Debug)]
pub struct PatternInput {
    pub table: PatternTable,
    pub kind: PatternKind,
    /// Whether sequential patterns and rules are counted by head frequency.
    pub has_episodes: bool,
    /// The indices in `table` of the columns that define a pattern.
    pub defining_columns: Vec<usize>,
    match_input: Box<dyn MatchInput>,
}

impl PatternInput {
    pub fn bind(binder: &mut CallBinder) -> Result<Self> {
        let mut table = PatternTable::new(binder, &PATTERNS)?;
        let (kind, defining_columns) = pattern_kind::detect_pattern_kind(binder, &table)?;
        pattern_kind::check_input_options(binder, kind, table.column_name(defining_columns[0]))?;
        let mut has_episodes = false;
        let match_input = match kind {
            PatternKind::Itemsets | PatternKind::Rules => {
                basket_input::bind_match_input(binder, &mut table, &defining_columns)?
            }
            PatternKind::Sequences | PatternKind::SequenceRules => {
                has_episodes = sequence_input::detect_episodes(binder)?;
                sequence_input::bind_match_input(
                    binder,
                    &mut table,
                    &defining_columns,
                    has_episodes,
                )?
            }
            PatternKind::Subgraphs => {
                graph_input::bind_match_input(binder, &mut table, &defining_columns)?
            }
        };
        table.bind_group_keys(binder)?;
        Ok(Self { table, kind, has_episodes, defining_columns, match_input })
    }

    pub fn transaction_columns(&self) -> &TransactionColumns {
        self.match_input.transaction_columns()
    }

    pub fn counts_transactions(&self) -> bool {
        self.match_input.counts_transactions()
    }

    /// Returns the format of the input if it contains sequences.
    pub fn sequence_format(&self) -> Option<&SequenceFormat> {
        self.match_input.sequence_format()
    }

    pub fn format_explain(&self) -> String {
        self.match_input.format_explain()
    }

    pub fn create_loader(&self) -> Result<MatchInputLoader> {
        self.match_input.create_loader().map(MatchInputLoader)
    }

    /// Merges `loaders`, and calls `callback` for each group in parallel.
    pub fn for_each_group(
        &self,
        loaders: Vec<MatchInputLoader>,
        with_ids: bool,
        context: &ExecutionContext,
        callback: impl Fn(&GroupMatcher) -> Result<()> + Sync,
    ) -> Result<()> {
        let patterns = &self.table.read_rows(context)?;
        let _reservation = self.table.reserve_converted(patterns, context)?;
        let defining_batch = patterns.project(&self.defining_columns)?;
        let pattern_arrays = PatternArrays { table: &self.table, arrays: defining_batch.columns() };

        let loaders = loaders.into_iter().map(|loader| loader.0).collect();
        self.match_input.with_matchers(
            loaders,
            pattern_arrays,
            with_ids,
            context,
            &|transactions, sequence_table, create_matcher| {
                let join = self.table.pair_with_groups(&transactions.groups, context)?;
                join.list_group_patterns().into_par_iter().try_for_each(|(group, rows)| {
                    let matcher = group.map(create_matcher).transpose().into_datafusion()?;
                    let matcher = matcher.as_deref().unwrap_or(&EmptyMatcher);
                    let total_weight =
                        group.map_or(0, |group| transactions.groups.total_weights[group]);
                    let search = SearchContext::new(context.query_context, total_weight, 1);
                    callback(&GroupMatcher {
                        transactions,
                        sequence_table,
                        group,
                        patterns,
                        rows,
                        matcher,
                        search,
                    })
                })
            },
        )
    }
}
