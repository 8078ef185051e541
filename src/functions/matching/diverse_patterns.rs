//! `diverse_patterns`: a redundancy-aware top-k selection from known patterns.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::compute::{LexicographicalComparator, SortColumn};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use datafusion::functions::math::expr_fn::{abs, ln};
use datafusion::logical_expr::{Expr, cast, lit};
use datafusion_mining_algorithms::matching::{Redundancy, select_diverse_patterns};
use datafusion_mining_algorithms::search::sort::sort_by;

use super::pattern_input::{
    EPISODE_OPTIONS, LayoutWriter, MatchInputLoader, OutputLayout, PATTERNS, PatternInput,
    PatternTable,
};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::common::error::IntoDataFusion;
use crate::encoding::{build_count_array, build_measure_array};
use crate::execution::ExecutionContext;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::MATCHING_LEVEL_OPTIONS;
use crate::functions::graphs::input_format::GRAPH_FORMAT_OPTIONS;
use crate::functions::options::WEIGHT;
use crate::functions::sequences::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use crate::signature::columns::{COUNT, LOG_P_VALUE, P_VALUE};
use crate::signature::options::GROUP_BY;
use crate::signature::{
    Capabilities, Choice, ColumnSpec, ColumnType, Number, NumberRange, OptionKey, OutputColumn,
    Score,
};

pub static FUNCTION: Function = Function {
    name: "diverse_patterns",
    summary: "Selects k known patterns that have high scores and little overlap with each other.",
    details: "The selection is greedy. Each step selects the pattern with the highest gain, which \
              is its score reduced by its `redundancy` with the patterns that are already \
              selected. Ties are broken by the higher score, and then by the sort order of the \
              patterns. The columns of `patterns` are kept. See [applying patterns](applying.md).",
    example: "\
SELECT rank, items, count, coverage
FROM diverse_patterns(demo_shop(2000), id => order_id, item => product, k => 5, by => count * length,
    patterns => closed_itemsets(demo_shop(2000), id => order_id, item => product, min_count => 20))
ORDER BY rank;",
    parameters: &[
        &[PATTERNS.parameter, PATTERN_COUNT.parameter, BY.parameter, REDUNDANCY.parameter],
        EPISODE_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        MATCHING_LEVEL_OPTIONS,
        SEQUENCE_FORMAT_OPTIONS,
        GAP_OPTIONS,
        GRAPH_FORMAT_OPTIONS,
        &[GROUP_BY.parameter, WEIGHT.parameter],
    ],
    columns: &[&[SELECTION_RANK, GAIN, COVERAGE]],
    aggregate: &[],
    bind: bind_diverse_patterns,
};

const PATTERN_COUNT: OptionKey<Number> = OptionKey::number(
    "k",
    NumberRange::Integer(1),
    "The number of patterns to select in each group. This option is required.",
);

pub const BY: OptionKey<Score> = OptionKey::score(
    "by",
    "The score of a pattern, which must be finite. Higher is better, and a negative score is not \
     reduced by redundancy. The name of a p-value column stands for `-log_p_value`, and \
     `contribution` for `abs(contribution)`. The default is `count`.",
);

pub const REDUNDANCY: OptionKey<Choice<Redundancy>> = OptionKey::choice(
    "redundancy",
    "'jaccard' or 'overlap'",
    &[("jaccard", Redundancy::Jaccard), ("overlap", Redundancy::Overlap)],
    "With `'jaccard'`, the default, the gain is the score minus the largest redundancy with a \
     selected pattern: the Jaccard similarity of their transactions, multiplied by the lower of \
     their scores. With `'overlap'`, each selected pattern multiplies the gain by 1 minus their \
     overlap, which is 0 for independent patterns, and 1 if the transactions of one include those \
     of the other.",
);

const SELECTION_RANK: ColumnSpec = ColumnSpec::new(
    "rank",
    ColumnType::Int64,
    "The position of the pattern in the selection for its group, starting at 1.",
);

const GAIN: ColumnSpec = ColumnSpec::new(
    "gain",
    ColumnType::Float64,
    "The score of the pattern, reduced by its redundancy.",
);

const COVERAGE: ColumnSpec = ColumnSpec::new(
    "coverage",
    ColumnType::Float64,
    "The fraction of all transactions that contain this pattern or one that was selected earlier.",
);

/// A column that the function computes.
#[derive(Clone, Copy, Debug)]
enum SelectionColumn {
    Rank,
    Gain,
    Coverage,
}

#[derive(Debug)]
struct DiversePatterns {
    pattern_input: PatternInput,
    score: Expr,
    redundancy: Redundancy,
    layout: OutputLayout<SelectionColumn>,
}

fn bind_diverse_patterns(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    binder.require_option(&PATTERN_COUNT, "10")?;
    let pattern_input = PatternInput::bind(binder)?;
    if !pattern_input.counts_transactions() {
        return Err(binder.plan_error(
            "the input requires a graph column, because patterns are compared by the graphs that \
             contain them",
        ));
    }

    let table = &pattern_input.table;
    let mut layout = OutputLayout::from_pattern_groups(table);
    layout.add_computed_column(SELECTION_RANK.to_column(), SelectionColumn::Rank);
    layout.add_non_key_columns(table, &[SELECTION_RANK, GAIN, COVERAGE]);
    layout.add_computed_column(GAIN.to_column(), SelectionColumn::Gain);
    layout.add_computed_column(COVERAGE.to_column(), SelectionColumn::Coverage);

    let score = orient_score(table.bind_score(binder, &BY, &COUNT)?, table);
    let redundancy = binder.get(&REDUNDANCY)?;
    Ok(Arc::new(DiversePatterns { pattern_input, score, redundancy, layout }))
}

/// If `score` is a column whose highest value is not its best, returns an expression for which it
/// is. Suffixes are compared, to include names such as `adjusted_p_value` and `old_p_value`.
fn orient_score(score: Expr, table: &PatternTable) -> Expr {
    let Expr::Column(column) = &score else { return score };
    let name = column.name.to_lowercase();
    let to_double = |expr| cast(expr, DataType::Float64);
    if name.ends_with(LOG_P_VALUE.name) {
        -to_double(score)
    } else if let Some(prefix) = name.strip_suffix(P_VALUE.name) {
        // The p-values of the best patterns often underflow to 0, so their logarithm is preferred.
        let is_same_test = matches!(prefix, "" | "adjusted_");
        match table.find_numeric_column(&LOG_P_VALUE).filter(|_| is_same_test) {
            Some(log_p_value) => -to_double(log_p_value),
            None => -ln(to_double(score) + lit(f64::MIN_POSITIVE)),
        }
    } else if name == "contribution" {
        abs(to_double(score))
    } else {
        score
    }
}

impl BoundFunction for DiversePatterns {
    type Loader = MatchInputLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        self.layout.output_columns()
    }

    fn format_explain(&self) -> String {
        let input = self.pattern_input.format_explain();
        let redundancy = REDUNDANCY.find_choice_name(&self.redundancy).unwrap_or_default();
        format!("{input}, by={}, redundancy={redundancy}", self.score.human_display())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::TRANSFORM
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.pattern_input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let writer = LayoutWriter::new(&self.layout, context)?;
        let scores = self.evaluate_scores(context)?;
        let _reservation = context
            .query_context
            .try_reserve(scores.len() * size_of::<(f64, u32, u32)>())
            .into_datafusion()?;
        let k = context.get_number(&PATTERN_COUNT).map_or(1, |k| k as usize);

        // The selection breaks ties by the order of its input, so the rows are sorted first.
        let defining_columns = self
            .pattern_input
            .table
            .read_rows(context)?
            .project(&self.pattern_input.defining_columns)?;
        let to_sort_column = |values: &_| SortColumn { values: Arc::clone(values), options: None };
        let columns: Vec<_> = defining_columns.columns().iter().map(to_sort_column).collect();
        let pattern_comparator = LexicographicalComparator::try_new(&columns)?;
        let compare_rows = |&left: &u32, &right: &u32| {
            let left = left as usize;
            let right = right as usize;
            scores[right]
                .total_cmp(&scores[left])
                .then_with(|| pattern_comparator.compare(left, right))
        };

        self.pattern_input.for_each_group(loaders, false, context, |group| {
            let mut rows = group.rows.to_vec();
            sort_by(&mut rows, &compare_rows, context.query_context).into_datafusion()?;
            // The transactions of an episode are the events at which its occurrences start.
            let transaction_count = (group.matcher.as_occurrence_matcher())
                .map_or(group.transaction_range().len(), |matcher| matcher.event_count());
            let selections = select_diverse_patterns(
                group.matcher,
                transaction_count,
                &rows,
                &scores,
                k,
                self.redundancy,
                &group.search,
            )
            .into_datafusion()?;
            let batch_size = context.batch_limits.max_patterns;
            selections.chunks(batch_size).zip((1u64..).step_by(batch_size)).try_for_each(
                |(selections, first_rank)| {
                    let sources =
                        group.get_source_rows(selections.iter().map(|selection| selection.row));
                    let estimate_size = |_, rows: Range<usize>| rows.len() * size_of::<f64>();
                    writer.send_rows(&sources, estimate_size, |column, rows| {
                        let first_rank = first_rank + rows.start as u64;
                        let selections = &selections[rows];
                        Ok(match column {
                            SelectionColumn::Rank => {
                                build_count_array((first_rank..).take(selections.len()).collect())
                            }
                            SelectionColumn::Gain => build_measure_array(
                                selections.iter().map(|selection| selection.gain).collect(),
                            ),
                            SelectionColumn::Coverage => build_measure_array(
                                selections
                                    .iter()
                                    .map(|selection| {
                                        group.compute_support(selection.covered_weight)
                                    })
                                    .collect(),
                            ),
                        })
                    })
                },
            )
        })
    }
}

impl DiversePatterns {
    /// Returns the score of each pattern, or an error if a score is infinite or NULL.
    fn evaluate_scores(&self, context: &ExecutionContext) -> Result<Vec<f64>> {
        let scores = self.pattern_input.table.evaluate_scores(&self.score, context)?;
        let Some(row_index) = scores.iter().position(|score| !score.is_finite()) else {
            // The addition turns -0.0, which would sort below 0.0, into 0.0.
            return Ok(scores.into_iter().map(|score| score + 0.0).collect());
        };
        let score = scores[row_index];
        let actual = if score.is_nan() { "NULL or NaN".into() } else { score.to_string() };
        exec_err!(
            "by must be finite, but {} is {actual} for the pattern at row index {row_index}; \
             filter out such patterns, or use an expression such as least(growth, 100)",
            self.score.human_display()
        )
    }
}
