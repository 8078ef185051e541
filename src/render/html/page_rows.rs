//! Selects the rows of a page from a stream of batches, in bounded memory.

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, SchemaRef};
use datafusion::error::Result;

use super::measure::{Measure, Unit};
use super::result_columns::ResultColumns;
use super::row_order::detect_row_order;
use crate::render::RenderOptions;
use crate::render::cell_value::{CellRow, CellValue, compute_memory_size, read_row};
use crate::render::text::{format_count, format_thousands};

/// A page takes no more rows once their total `compute_memory_size` reaches this size.
const MAX_PAGE_BYTES: usize = 8 << 20;
/// Fewer rows than this are too often sorted by chance.
const MIN_PRESORTED_ROWS: usize = 5;

struct ScoredRow {
    score: f64,
    row: CellRow,
}

/// A top-k selection that buffers up to twice the size of a page, then sorts and truncates.
pub(super) struct PageRowSelector {
    schema: SchemaRef,
    columns: ResultColumns,
    /// The measure whose best values are selected. With `None`, the first rows are selected.
    ranking_measure: Option<Measure>,
    max_row_count: usize,
    candidates: Vec<ScoredRow>,
    candidate_bytes: usize,
    /// The score that a row must exceed to become a candidate. `None` until the page is full.
    min_score: Option<f64>,
    total_row_count: u64,
}

impl PageRowSelector {
    pub fn new(schema: SchemaRef, options: &RenderOptions) -> Self {
        let columns = ResultColumns::new(&schema, &options.sort_columns);
        Self {
            schema,
            ranking_measure: columns
                .find_ranking_measure()
                .filter(|_| !options.is_ordered)
                .cloned(),
            columns,
            max_row_count: options.max_page_rows,
            candidates: Vec::new(),
            candidate_bytes: 0,
            min_score: None,
            total_row_count: 0,
        }
    }

    pub fn add_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.total_row_count += batch.num_rows() as u64;
        let scores = self.compute_scores(batch)?;
        for (row_index, score) in scores.into_iter().enumerate() {
            if self.min_score.is_some_and(|min_score| score <= min_score) {
                continue;
            }
            let row = read_row(batch, row_index)?;
            self.candidate_bytes += compute_memory_size(&row);
            self.candidates.push(ScoredRow { score, row });
            if self.candidates.len() >= self.max_row_count.saturating_mul(2)
                || self.candidate_bytes >= 2 * MAX_PAGE_BYTES
            {
                self.truncate_candidates();
            }
        }
        Ok(())
    }

    fn compute_scores(&self, batch: &RecordBatch) -> Result<Vec<f64>> {
        let Some(measure) = &self.ranking_measure else {
            return Ok(vec![f64::MIN; batch.num_rows()]);
        };
        let values = cast(batch.column(measure.column_index), &DataType::Float64)?;
        let compute_score = |value: Option<f64>| {
            let value = value.filter(|value| !value.is_nan());
            value.map_or(f64::MIN, |value| measure.compute_score(value))
        };
        Ok(values.as_primitive::<Float64Type>().iter().map(compute_score).collect())
    }

    /// Keeps the highest-scoring candidates within `max_row_count` and `MAX_PAGE_BYTES`. The sort
    /// is stable, so rows with equal scores stay in input order.
    fn truncate_candidates(&mut self) {
        self.candidates.sort_by(|left, right| right.score.total_cmp(&left.score));
        self.candidates.truncate(self.max_row_count);
        self.candidate_bytes = 0;
        self.candidates.retain(|candidate| {
            let has_capacity = self.candidate_bytes < MAX_PAGE_BYTES;
            if has_capacity {
                self.candidate_bytes += compute_memory_size(&candidate.row);
            }
            has_capacity
        });
        self.min_score = self.candidates.last().map(|candidate| candidate.score);
    }

    /// Whether the whole result fits on the page, and has arrived sorted by a measure. This is the
    /// case for a saved result, and for `QUALIFY` without an `ORDER BY`.
    fn is_presorted(&self) -> bool {
        let is_input_order = self.min_score.is_none();
        if !is_input_order
            || !(MIN_PRESORTED_ROWS..=self.max_row_count).contains(&self.candidates.len())
            || self.candidate_bytes > MAX_PAGE_BYTES
        {
            return false;
        }
        let rows: Vec<_> = self.candidates.iter().map(|candidate| &candidate.row).collect();
        detect_row_order(&self.columns, &rows)
            .is_some_and(|order| order.evidence.is_exact && order.evidence.is_best_first)
    }

    pub fn finish(&mut self) -> PageRows {
        if self.is_presorted() {
            self.ranking_measure = None;
        } else {
            self.truncate_candidates();
        }
        PageRows {
            schema: self.schema.clone(),
            columns: self.columns.clone(),
            rows: self.candidates.drain(..).map(|candidate| candidate.row).collect(),
            ranking_measure: self.ranking_measure.take(),
            total_row_count: self.total_row_count,
        }
    }
}

/// The rows of a page, with access to their values by column name.
pub(super) struct PageRows {
    pub schema: SchemaRef,
    pub columns: ResultColumns,
    /// Sorted by `ranking_measure`, or else in the order of the result.
    pub rows: Vec<CellRow>,
    ranking_measure: Option<Measure>,
    /// The number of rows in the whole result.
    total_row_count: u64,
}

impl PageRows {
    pub fn format_title(&self) -> String {
        format_count(self.total_row_count, self.columns.kind.row_noun())
    }

    pub fn first_rows(&self, max_row_count: usize) -> &[CellRow] {
        &self.rows[..max_row_count.min(self.rows.len())]
    }

    /// Whether the query, and not the page, has determined the order of the rows.
    pub fn has_query_order(&self) -> bool {
        self.ranking_measure.as_ref().is_none_or(|measure| measure.unit == Unit::Rank)
    }

    /// Returns the measure that the query asked about.
    pub fn find_primary_measure(&self) -> Option<&Measure> {
        let rows = Vec::from_iter(&self.rows);
        let order = detect_row_order(&self.columns, &rows).filter(|_| self.has_query_order());
        (order.map(|order| order.measure))
            .or_else(|| self.columns.find_default_measure())
            .or_else(|| self.columns.measures.iter().find(|measure| !measure.is_integer))
    }

    /// Returns a caption stating that only `shown_count` rows are shown, or an empty string if
    /// `shown_count` equals `total_row_count`.
    pub fn describe_truncation(&self, shown_count: usize) -> String {
        if shown_count as u64 == self.total_row_count {
            return String::new();
        }
        let shown_count = format_thousands(shown_count as u64);
        let total = self.format_title();
        match &self.ranking_measure {
            Some(measure) if measure.is_change() => {
                format!("Only the top {shown_count} of {total}, by abs({}).", measure.name)
            }
            Some(measure) => format!("Only the top {shown_count} of {total}, by {}.", measure.name),
            None => format!("Only the first {shown_count} of {total}."),
        }
    }

    pub fn get_value<'a>(&self, row: &'a CellRow, column: &str) -> Option<&'a CellValue> {
        self.schema.fields().find(column).map(|(column_index, _)| &row[column_index])
    }

    /// Returns the elements of a list, or an empty slice if `column` does not exist.
    pub fn get_list<'a>(&self, row: &'a CellRow, column: &str) -> &'a [CellValue] {
        self.get_value(row, column).map_or(&[], CellValue::as_elements)
    }

    /// Returns the text of each group column. A value that is not a string gets the name of its
    /// column, as in `year=2026`.
    pub fn format_groups(&self, row: &CellRow) -> Vec<String> {
        let format_group = |&column_index: &usize| {
            let field = self.schema.field(column_index);
            let text = row[column_index].to_text();
            if field.data_type().is_string() { text } else { format!("{}={text}", field.name()) }
        };
        self.columns.group_indices.iter().map(format_group).collect()
    }
}
