//! `measure_patterns`: counts known patterns in an input, and computes their measures.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::statistics::{ContingencyTable, RuleMeasure};
use rayon::prelude::*;

use super::pattern_input::{
    EPISODE_OPTIONS, GroupMatcher, LayoutWriter, MatchInputLoader, OutputLayout, PATTERNS,
    PatternInput, PatternKind,
};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::common::error::IntoDataFusion;
use crate::encoding::{build_count_array, build_measure_array};
use crate::execution::ExecutionContext;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::MATCHING_LEVEL_OPTIONS;
use crate::functions::graphs::DFS_CODE;
use crate::functions::graphs::input_format::GRAPH_FORMAT_OPTIONS;
use crate::functions::itemsets::ITEMS_COLUMN;
use crate::functions::options::{TRANSACTION_OPTIONS, bind_ids_column};
use crate::functions::rules::output::{
    ANTECEDENT_COUNT, CONSEQUENT_COUNT, IMPROVEMENT, MEASURE_COLUMNS, RULE_COLUMNS,
    RULE_DETAIL_COLUMNS, RULE_MEASURES, TOTAL,
};
use crate::functions::sequences::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use crate::functions::sequences::output::SEQUENCE_RULE_MEASURES;
use crate::signature::columns::{COUNT, IDS, LENGTH, SUPPORT};
use crate::signature::{Capabilities, ColumnSpec, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "measure_patterns",
    summary: "Counts and measures known itemsets, rules, sequential patterns, episodes or \
              subgraphs in the input.",
    details: "Every pattern is returned with its count and support, even if the count is zero, and \
              a rule also with its measures. The other columns of `patterns` are kept, with the \
              prefix `old_`. With `group_by`, each pattern is measured in its own group if \
              `patterns` has the group columns, and in every group otherwise. See \
              [applying patterns](applying.md).",
    example: "\
SELECT antecedent, consequent, old_confidence, confidence
FROM measure_patterns(demo_shop(2000, 2), id => order_id, item => product, patterns => (
    SELECT * FROM assoc_rules(demo_shop(2000), id => order_id, item => product, min_count => 50)))
ORDER BY old_confidence DESC LIMIT 5;",
    parameters: &[
        &[PATTERNS.parameter],
        EPISODE_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        MATCHING_LEVEL_OPTIONS,
        SEQUENCE_FORMAT_OPTIONS,
        GAP_OPTIONS,
        GRAPH_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
    ],
    columns: &[RULE_COLUMNS, MEASURE_COLUMNS, RULE_DETAIL_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: bind_measure_patterns,
};

/// Columns that depend only on the pattern, not on the input, and so get no [`OLD_PREFIX`].
const INPUT_INDEPENDENT_COLUMNS: [ColumnSpec; 3] = [ITEMS_COLUMN, LENGTH, DFS_CODE];

/// The prefix for the other columns of `patterns`, which were measured on another input.
const OLD_PREFIX: &str = "old_";

/// A column that the function computes.
#[derive(Clone, Copy, Debug)]
enum MeasureColumn {
    Count(PatternPart),
    Support,
    Measure(RuleMeasure),
    Improvement,
    Total,
    Ids,
}

#[derive(Debug)]
struct MeasurePatterns {
    pattern_input: PatternInput,
    layout: OutputLayout<MeasureColumn>,
    has_ids: bool,
}

fn bind_measure_patterns(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    let pattern_input = PatternInput::bind(binder)?;
    let table = &pattern_input.table;
    let (kept_columns, prefixed_columns): (Vec<_>, Vec<_>) =
        table.non_key_columns().partition(|&index| {
            pattern_input.defining_columns.contains(&index)
                || INPUT_INDEPENDENT_COLUMNS
                    .iter()
                    .any(|spec| spec.name == table.column_name(index))
        });

    let mut layout = OutputLayout::from_pattern_groups(table);
    for column in kept_columns {
        layout.add_pattern_column(table, column, "");
    }
    for (spec, column) in list_computed_columns(pattern_input.kind) {
        layout.add_computed_column(spec.to_column(), column);
    }
    let ids_column = bind_ids_column(binder, pattern_input.transaction_columns())?;
    let has_ids = ids_column.is_some();
    if let Some(ids_column) = ids_column {
        layout.add_computed_column(ids_column, MeasureColumn::Ids);
    }
    for column in prefixed_columns {
        layout.add_pattern_column(table, column, OLD_PREFIX);
    }
    Ok(Arc::new(MeasurePatterns { pattern_input, layout, has_ids }))
}

/// Returns the counts and measures that apply to patterns of `kind`, in the order of the result.
fn list_computed_columns(kind: PatternKind) -> Vec<(ColumnSpec, MeasureColumn)> {
    let mut columns =
        vec![(COUNT, MeasureColumn::Count(PatternPart::Whole)), (SUPPORT, MeasureColumn::Support)];
    let measures = match kind {
        PatternKind::Rules => RULE_MEASURES,
        PatternKind::SequenceRules => SEQUENCE_RULE_MEASURES,
        _ => &[],
    };
    columns.extend(
        measures.iter().map(|column| (column.spec, MeasureColumn::Measure(column.measure))),
    );
    if kind == PatternKind::Rules {
        columns.extend([
            (IMPROVEMENT, MeasureColumn::Improvement),
            (ANTECEDENT_COUNT, MeasureColumn::Count(PatternPart::Antecedent)),
            (CONSEQUENT_COUNT, MeasureColumn::Count(PatternPart::Consequent)),
            (TOTAL, MeasureColumn::Total),
        ]);
    }
    columns
}

impl BoundFunction for MeasurePatterns {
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
        let with_ids = self.has_ids && context.is_column_referenced(&IDS);
        self.pattern_input.for_each_group(loaders, with_ids, context, |group| {
            let rows_per_task =
                (group.rows.len() / (4 * context.query_context.thread_count)).max(64);
            group
                .rows
                .par_chunks(context.batch_limits.max_patterns.min(rows_per_task))
                .try_for_each(|rows| {
                    let counter = PatternCounter::new(group, rows);
                    if with_ids {
                        // `estimate_size` needs the counts.
                        counter.get_counts(PatternPart::Whole)?;
                    }
                    writer.send_rows(
                        &group.get_source_rows(rows.iter().copied()),
                        |column, range| counter.estimate_size(column, range),
                        |column, range| counter.compute_column(column, range),
                    )
                })
        })
    }
}

/// Computes the output columns for a chunk of one group's patterns. Counts are computed lazily.
struct PatternCounter<'a> {
    group: &'a GroupMatcher<'a>,
    /// The row indices of the chunk in the table `patterns`.
    rows: &'a [u32],
    counts: OnceCell<Vec<u64>>,
    antecedent_counts: OnceCell<Vec<u64>>,
    consequent_counts: OnceCell<Vec<u64>>,
}

impl<'a> PatternCounter<'a> {
    fn new(group: &'a GroupMatcher<'a>, rows: &'a [u32]) -> Self {
        Self {
            group,
            rows,
            counts: OnceCell::new(),
            antecedent_counts: OnceCell::new(),
            consequent_counts: OnceCell::new(),
        }
    }

    /// Returns the count of `part` of each pattern.
    fn get_counts(&self, part: PatternPart) -> Result<&[u64]> {
        let cell = match part {
            PatternPart::Antecedent => &self.antecedent_counts,
            PatternPart::Consequent => &self.consequent_counts,
            _ => &self.counts,
        };
        if let Some(counts) = cell.get() {
            return Ok(counts);
        }
        let counts = self
            .group
            .matcher
            .count_patterns(self.rows, part, &self.group.search)
            .into_datafusion()?;
        Ok(cell.get_or_init(|| counts))
    }

    /// Returns an upper bound in bytes on the rows `range` of `column`. For `ids`, `self.counts`
    /// must already be initialized.
    fn estimate_size(&self, column: MeasureColumn, range: Range<usize>) -> usize {
        let mut size = range.len() * size_of::<u64>();
        if let (MeasureColumn::Ids, Some(ids), Some(counts)) =
            (column, &self.group.transactions.ids, self.counts.get())
        {
            // Each transaction in `ids` adds a weight of at least 1 to the count.
            let id_counts = counts[range]
                .iter()
                .map(|&count| self.group.transaction_range().len().min(count as usize));
            size +=
                id_counts.map(|id_count| ids.sizes.bound_distinct_size(id_count)).sum::<usize>();
        }
        size
    }

    fn compute_column(&self, column: MeasureColumn, range: Range<usize>) -> Result<ArrayRef> {
        let get_counts = |part| self.get_counts(part).map(|counts| &counts[range.clone()]);
        let rows = &self.rows[range.clone()];
        let GroupMatcher { matcher, search, .. } = self.group;
        let total_weight = search.total_weight;
        Ok(match column {
            MeasureColumn::Count(part) => build_count_array(get_counts(part)?.to_vec()),
            MeasureColumn::Total => build_count_array(vec![total_weight; rows.len()]),
            MeasureColumn::Support => build_measure_array(
                get_counts(PatternPart::Whole)?
                    .iter()
                    .map(|&count| self.group.compute_support(count))
                    .collect(),
            ),
            MeasureColumn::Measure(measure) => {
                let sides = get_counts(PatternPart::Antecedent)?
                    .iter()
                    .zip(get_counts(PatternPart::Consequent)?);
                let compute_measure = |(&joint_count, (&antecedent_count, &consequent_count))| {
                    measure.compute_value(ContingencyTable {
                        joint_count,
                        antecedent_count,
                        consequent_count,
                        total_weight,
                    })
                };
                build_measure_array(
                    get_counts(PatternPart::Whole)?
                        .iter()
                        .zip(sides)
                        .map(compute_measure)
                        .collect(),
                )
            }
            MeasureColumn::Improvement => {
                build_measure_array(matcher.compute_improvements(rows, search).into_datafusion()?)
            }
            MeasureColumn::Ids => self.compute_ids_column(rows)?,
        })
    }

    fn compute_ids_column(&self, rows: &[u32]) -> Result<ArrayRef> {
        let GroupMatcher { matcher, search, .. } = self.group;
        let mut tidsets = FlatLists::default();
        matcher
            .find_containing_transactions(rows, search, &mut |tidset| {
                tidsets.push(self.group.iter_transaction_indices(tidset));
                Ok(())
            })
            .into_datafusion()?;
        self.group.get_ids()?.decode_lists(&tidsets)
    }
}
