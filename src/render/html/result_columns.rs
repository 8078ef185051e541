//! Infers from the names and types of a result's columns what its rows are, and which columns are
//! measures or groups.

use datafusion::arrow::datatypes::{DataType, Field, Schema};

use super::measure::{Measure, Unit};

/// The measures that a query is most likely to be about, in descending order of likelihood.
const INTEREST_MEASURES: &[&str] = &[
    "contribution",
    "utility",
    "leverage",
    "log_p_value",
    "p_value",
    "adjusted_p_value",
    "chi_square",
    "lift",
    "growth",
    "confidence",
    "difference",
    "unexpected_difference",
    "relative_difference",
    "target_support",
    "target_count",
];
/// Most results have these measures, whatever the query is about.
const FREQUENCY_MEASURES: &[&str] = &["other_support", "other_count", "count", "support"];
/// These columns are neither measures nor groups.
const IGNORED_COLUMNS: &[&str] =
    &["length", "rank", "gain", "coverage", "total", "test_count", "dfs_code"];

/// What one row of a result represents.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ResultKind {
    Rules,
    /// Rules whose antecedent is a sequence of events. Episode rules are of this kind.
    SequentialRules,
    Subgraphs,
    /// Sequential patterns or episodes.
    Sequences,
    Itemsets,
    /// The itemsets of a contribution analysis.
    Segments,
    Other,
}

impl ResultKind {
    fn from_schema(schema: &Schema) -> Self {
        let get_type = |name| schema.field_with_name(name).ok().map(Field::data_type);
        let has_list_column = |name| get_type(name).and_then(get_element_type).is_some();
        let antecedent_element_type = get_type("antecedent").and_then(get_element_type);
        if antecedent_element_type.and_then(get_element_type).is_some() {
            Self::SequentialRules
        } else if get_type("antecedent").or(get_type("consequent")).is_some() {
            Self::Rules
        } else if has_list_column("edges") {
            Self::Subgraphs
        } else if has_list_column("pattern") {
            Self::Sequences
        } else if has_list_column("items") {
            let is_segment = get_type("contribution").or(get_type("target_value")).is_some();
            if is_segment { Self::Segments } else { Self::Itemsets }
        } else {
            Self::Other
        }
    }

    /// The word for one row in titles and captions.
    pub fn row_noun(self) -> &'static str {
        match self {
            Self::Rules | Self::SequentialRules => "rule",
            Self::Subgraphs => "subgraph",
            Self::Sequences => "sequence",
            Self::Itemsets => "itemset",
            Self::Segments => "segment",
            Self::Other => "row",
        }
    }

    fn pattern_columns(self) -> &'static [&'static str] {
        match self {
            Self::Rules | Self::SequentialRules => &["antecedent", "consequent"],
            Self::Subgraphs => &["vertices", "edges"],
            Self::Sequences => &["pattern"],
            Self::Itemsets | Self::Segments => &["items"],
            Self::Other => &[],
        }
    }
}

fn get_element_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(element) | DataType::LargeList(element) => Some(element.data_type()),
        _ => None,
    }
}

#[derive(Clone)]
pub(super) struct ResultColumns {
    pub kind: ResultKind,
    /// In descending order of the likelihood that the query is about them.
    pub measures: Vec<Measure>,
    /// The columns that distinguish equal patterns, such as those of `group_by`.
    pub group_indices: Vec<usize>,
    /// The column `rank` of `diverse_patterns`.
    rank: Option<Measure>,
}

impl ResultColumns {
    pub fn new(schema: &Schema, sort_columns: &[String]) -> Self {
        let kind = ResultKind::from_schema(schema);
        let mut columns =
            Self { kind, measures: Vec::new(), group_indices: Vec::new(), rank: None };
        if kind == ResultKind::Other {
            return columns;
        }

        let mut precedes_pattern = true;
        for (column_index, field) in schema.fields().iter().enumerate() {
            let name = field.name().as_str();
            let data_type = field.data_type();
            let measure = Measure::new(column_index, field, sort_columns.contains(field.name()));
            if kind.pattern_columns().contains(&name) {
                precedes_pattern = false;
            } else if measure.unit == Unit::Rank && measure.is_integer {
                columns.rank = Some(measure);
            } else if IGNORED_COLUMNS.contains(&name) || data_type.is_nested() {
                continue;
            } else if !data_type.is_numeric() {
                if precedes_pattern || data_type.is_string() {
                    columns.group_indices.push(column_index);
                }
            } else if precedes_pattern && measure.is_integer && !is_known_measure(name) {
                columns.group_indices.push(column_index);
            } else {
                columns.measures.push(measure);
            }
        }

        if columns.find_measure("log_p_value").is_some() {
            columns.measures.retain(|measure| measure.name != "p_value");
        }
        columns.measures.sort_by_key(|measure| {
            let interest_index = INTEREST_MEASURES.iter().position(|name| *name == measure.name);
            let frequency_index = FREQUENCY_MEASURES.iter().position(|name| *name == measure.name);
            (interest_index.unwrap_or(usize::MAX), frequency_index)
        });
        if kind == ResultKind::Itemsets && columns.measures.is_empty() {
            // The rows may as well be baskets.
            columns.kind = ResultKind::Other;
        }
        columns
    }

    pub fn find_measure(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.name == name)
    }

    /// Returns the measure of the first of `names` that the result has.
    pub fn find_first_measure(&self, names: &[&str]) -> Option<&Measure> {
        names.iter().find_map(|name| self.find_measure(name))
    }

    /// Returns the measure to draw if the order of the rows does not identify one.
    pub fn find_default_measure(&self) -> Option<&Measure> {
        self.find_first_measure(&["contribution", "utility", "lift"])
            .or_else(|| self.find_first_measure(INTEREST_MEASURES))
            .or_else(|| self.find_first_measure(&["count", "support"]))
    }

    /// Returns the column that selects and sorts the rows of an unordered result.
    pub fn find_ranking_measure(&self) -> Option<&Measure> {
        self.rank.as_ref().or_else(|| self.find_default_measure())
    }
}

/// Whether `name` is a measure of a mining function, as opposed to a column that the query named.
pub(super) fn is_known_measure(name: &str) -> bool {
    INTEREST_MEASURES.contains(&name) || FREQUENCY_MEASURES.contains(&name)
}
