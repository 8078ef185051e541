//! Determines the kind of the known patterns from their columns, and checks that the options of the
//! call describe an input of that kind.

use datafusion::common::Result;

use super::{EPISODE_OPTIONS, OCCURRENCES, PatternTable};
use crate::binding::CallBinder;
use crate::encoding::get_element_type;
use crate::functions::baskets::input_format::{BASKET_FORMAT_OPTIONS, COLUMNS, FLAGS, ITEMS};
use crate::functions::baskets::levels::{MATCHING_LEVEL_OPTIONS, RANGES};
use crate::functions::graphs::input_format::GRAPH_FORMAT_OPTIONS;
use crate::functions::graphs::{EDGES_COLUMN, VERTICES_COLUMN};
use crate::functions::inference::list_unreferenced_columns;
use crate::functions::itemsets::ITEMS_COLUMN;
use crate::functions::options::{ID, ITEM};
use crate::functions::rules::output::{ANTECEDENT, CONSEQUENT};
use crate::functions::sequences::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use crate::functions::sequences::output::PATTERN;
use crate::signature::{ColumnSpec, Parameter};

const BASKET_OPTIONS: &[&[Parameter]] = &[BASKET_FORMAT_OPTIONS, MATCHING_LEVEL_OPTIONS];
const SEQUENCE_OPTIONS: &[&[Parameter]] =
    &[SEQUENCE_FORMAT_OPTIONS, GAP_OPTIONS, EPISODE_OPTIONS, &[OCCURRENCES.parameter]];
const GRAPH_OPTIONS: &[&[Parameter]] = &[GRAPH_FORMAT_OPTIONS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternKind {
    Itemsets,
    Rules,
    Sequences,
    SequenceRules,
    Subgraphs,
}

/// The columns that define each kind of pattern. The first kind whose columns are all present
/// applies.
const DEFINING_COLUMNS: [(PatternKind, &[ColumnSpec]); 4] = [
    (PatternKind::Rules, &[ANTECEDENT, CONSEQUENT]),
    (PatternKind::Subgraphs, &[VERTICES_COLUMN, EDGES_COLUMN]),
    (PatternKind::Sequences, &[PATTERN]),
    (PatternKind::Itemsets, &[ITEMS_COLUMN]),
];

/// Returns the kind of the patterns in `table`, and the indices of the columns that define them.
pub fn detect_pattern_kind(
    binder: &CallBinder,
    table: &PatternTable,
) -> Result<(PatternKind, Vec<usize>)> {
    for (kind, specs) in DEFINING_COLUMNS {
        let indices: Option<Vec<_>> =
            specs.iter().map(|spec| table.find_column(spec.name)).collect();
        let Some(indices) = indices else { continue };

        // The antecedent of a sequential rule is a list of lists, but a CSV file stores it as text.
        let is_nested =
            get_element_type(table.column_type(indices[0])).and_then(get_element_type).is_some();
        let is_text = table.is_text(indices[0]);
        if kind == PatternKind::Rules && (is_nested || (is_text && has_sequence_input(binder))) {
            return Ok((PatternKind::SequenceRules, indices));
        }
        return Ok((kind, indices));
    }
    Err(binder.plan_error(format!(
        "patterns must have the columns that a mining function returns: items, or antecedent and \
         consequent, or pattern, or vertices and edges; its columns are {}",
        table.format_column_names()
    )))
}

/// Rejects an input option that does not apply to patterns of `kind`. `column_name` is the column
/// of `patterns` that implies that kind.
pub fn check_input_options(
    binder: &CallBinder,
    kind: PatternKind,
    column_name: &str,
) -> Result<()> {
    let (allowed_options, transaction_noun) = match kind {
        PatternKind::Itemsets | PatternKind::Rules => (BASKET_OPTIONS, "baskets"),
        PatternKind::Sequences | PatternKind::SequenceRules => (SEQUENCE_OPTIONS, "sequences"),
        PatternKind::Subgraphs => (GRAPH_OPTIONS, "graphs"),
    };
    let mut all_options =
        [BASKET_OPTIONS, SEQUENCE_OPTIONS, GRAPH_OPTIONS].into_iter().flatten().copied().flatten();
    match all_options
        .find(|option| binder.has_option(option) && !contains_option(allowed_options, option))
    {
        Some(option) => Err(binder.plan_error(format!(
            "patterns has the column {column_name}, so the input must contain \
             {transaction_noun}, to which the option {} does not apply",
            option.name
        ))),
        None => Ok(()),
    }
}

fn contains_option(options: &[&[Parameter]], option: &Parameter) -> bool {
    options.iter().copied().flatten().any(|other| other.name == option.name)
}

/// Whether the options or the columns of the input can only describe sequences.
fn has_sequence_input(binder: &CallBinder) -> bool {
    let mut sequence_options = SEQUENCE_OPTIONS.iter().copied().flatten();
    if sequence_options
        .any(|option| binder.has_option(option) && !contains_option(BASKET_OPTIONS, option))
    {
        return true;
    }
    let basket_options: [&Parameter; 5] = [&ITEM, &ITEMS, &COLUMNS, &FLAGS, &RANGES];
    if basket_options.into_iter().any(|option| binder.has_option(option)) {
        return false;
    }

    // A list of lists is a sequence, and three scalar columns are an id, a time and an item.
    let columns = list_unreferenced_columns(binder, 1);
    match columns.iter().find_map(|column| get_element_type(&column.data_type)) {
        Some(element_type) => get_element_type(element_type).is_some(),
        None => columns.len() + usize::from(binder.has_option(&ID)) == 3,
    }
}
