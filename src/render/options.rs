//! The output formats and their options.

use std::path::Path;

use datafusion::logical_expr::{LogicalPlan, Sort};

/// A format in which a result can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    /// A text table with borders and rounded numbers.
    Table,
    /// CSV with a header. Nested values are JSON, and spreadsheet formulas are escaped.
    Csv,
    /// A JSON array with one object for each row.
    Json,
    /// One JSON object on each line.
    Ndjson,
    /// A Markdown table with rounded numbers.
    Markdown,
    /// An Arrow IPC stream.
    Arrow,
    /// A self-contained web page: charts of the patterns, and a table of their values.
    Html,
}

impl OutputFormat {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Table,
        Self::Csv,
        Self::Json,
        Self::Ndjson,
        Self::Markdown,
        Self::Arrow,
        Self::Html,
    ];

    /// The name of the format, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Ndjson => "ndjson",
            Self::Markdown => "markdown",
            Self::Arrow => "arrow",
            Self::Html => "html",
        }
    }

    /// Returns the format with this [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    /// Returns the format that the extension of `path` implies.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "tsv" => Some(Self::Csv),
            "jsonl" => Some(Self::Ndjson),
            "md" => Some(Self::Markdown),
            "arrows" => Some(Self::Arrow),
            "htm" => Some(Self::Html),
            extension => Self::from_name(extension),
        }
    }
}

/// The size to which a [table](OutputFormat::Table) is fitted.
#[derive(Clone, Copy, Debug)]
pub struct ScreenSize {
    /// The line width in terminal columns. Cells are wrapped, then the last columns are omitted.
    pub width: usize,
    /// The number of rows shown. The footer counts all rows.
    pub max_rows: usize,
}

/// A format and its settings. Each format ignores the settings of the others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RenderOptions {
    /// The format to write.
    pub format: OutputFormat,
    /// Table: the size to fit. With `None`, the default, all rows and columns are written in full.
    pub screen_size: Option<ScreenSize>,
    /// CSV: the field delimiter, a comma by default.
    pub csv_delimiter: u8,
    /// HTML: whether the page shows the first rows, in their order. By default it shows the
    /// best patterns by a measure such as lift, utility or count. See [`has_explicit_order`].
    pub is_ordered: bool,
    /// HTML: the columns that determine the order of the rows. If the rows are sorted by several
    /// measures, the charts draw one of these. See [`list_sort_columns`].
    pub sort_columns: Vec<String>,
    /// HTML: the number of rows on the page, 2,000 by default.
    pub max_page_rows: usize,
    /// HTML and Markdown: whether this result is appended to an earlier result in the output.
    pub is_continuation: bool,
}

impl RenderOptions {
    /// The default settings for `format`.
    pub fn new(format: OutputFormat) -> Self {
        Self {
            format,
            screen_size: None,
            csv_delimiter: b',',
            is_ordered: false,
            sort_columns: Vec::new(),
            max_page_rows: 2000,
            is_continuation: false,
        }
    }
}

/// Whether an `ORDER BY` determines the order of the rows of `plan`.
pub fn has_explicit_order(plan: &LogicalPlan) -> bool {
    find_final_sort(plan).is_some()
}

/// Returns the names of the columns in the `ORDER BY` that determines the order of the rows of
/// `plan`, or an empty list if there is none.
pub fn list_sort_columns(plan: &LogicalPlan) -> Vec<String> {
    let sort_keys = find_final_sort(plan).into_iter().flat_map(|sort| &sort.expr);
    sort_keys.flat_map(|key| key.expr.column_refs()).map(|column| column.name.clone()).collect()
}

fn find_final_sort(plan: &LogicalPlan) -> Option<&Sort> {
    match plan {
        LogicalPlan::Projection(projection) => find_final_sort(&projection.input),
        LogicalPlan::Limit(limit) => find_final_sort(&limit.input),
        LogicalPlan::Sort(sort) => Some(sort),
        _ => None,
    }
}
