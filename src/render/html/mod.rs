//! Writes a result as a self-contained web page: charts, and a table that can be sorted.
//!
//! The columns and the order of the rows select the charts, so a result keeps its charts through
//! `WHERE`, `COPY` and any `SELECT` that keeps those columns. Only the browser knows the width of a
//! text, so labels of arbitrary length are HTML, which wraps them, and never SVG.

mod axis_scale;
mod bar_chart;
mod bar_series;
mod card_layout;
mod drawing;
mod graph_layout;
mod graph_legend;
mod graphs;
mod measure;
mod page_rows;
mod pattern_label;
mod result_columns;
mod row_order;
mod rule_markers;
mod rule_network;
mod scatter_plot;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use super::RenderOptions;
use super::cell_value::format_cells;
use super::text::escape_control_characters;
use crate::io::writers::{BoxedOutput, ResultWriter};
use drawing::escape_html;
use page_rows::{PageRowSelector, PageRows};
use result_columns::ResultKind;
use rule_markers::RuleMarkers;

/// The HTML that precedes the first result. HTML allows a document to end without closing tags, so
/// further results can be appended to a finished page.
const DOCUMENT_START: &str = include_str!("start.html");

/// Selects rows from each batch, and writes the whole page in `finish`.
pub(super) struct HtmlWriter<'a> {
    output: BoxedOutput<'a>,
    row_selector: PageRowSelector,
    is_continuation: bool,
}

impl<'a> HtmlWriter<'a> {
    pub fn new(schema: SchemaRef, output: BoxedOutput<'a>, options: &RenderOptions) -> Self {
        let row_selector = PageRowSelector::new(schema, options);
        Self { output, row_selector, is_continuation: options.is_continuation }
    }
}

impl ResultWriter for HtmlWriter<'_> {
    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.row_selector.add_batch(batch)
    }

    fn finish(&mut self) -> Result<()> {
        let page_rows = self.row_selector.finish();
        let document_start = if self.is_continuation { "" } else { DOCUMENT_START };
        let title = page_rows.format_title();
        let figures = draw_figures(&page_rows);
        let table = format_table(&page_rows);
        let page = format!(
            "{document_start}<section>\n<h1>{title}</h1>\n\
             <div class=\"figures\">{figures}</div>\n{table}</section>\n"
        );
        self.output.write_all(page.as_bytes())?;
        Ok(self.output.flush()?)
    }
}

fn draw_figures(page_rows: &PageRows) -> String {
    let measure = page_rows.find_primary_measure();
    match page_rows.columns.kind {
        _ if page_rows.rows.is_empty() => String::new(),
        ResultKind::Rules | ResultKind::SequentialRules => {
            let markers = RuleMarkers::new(page_rows, measure);
            let overview = rule_network::draw_network(page_rows, &markers).unwrap_or_default()
                + &scatter_plot::draw_scatter_plot(page_rows, &markers).unwrap_or_default();
            let bar_chart = bar_chart::draw_bar_chart(page_rows, measure);
            if page_rows.has_query_order() { bar_chart + &overview } else { overview + &bar_chart }
        }
        ResultKind::Subgraphs => graphs::draw_subgraphs(page_rows, measure),
        ResultKind::Sequences | ResultKind::Itemsets | ResultKind::Segments => {
            bar_chart::draw_bar_chart(page_rows, measure)
        }
        ResultKind::Other => String::new(),
    }
}

fn format_table(page_rows: &PageRows) -> String {
    let PageRows { schema, rows, .. } = page_rows;
    let is_numeric = |column_index: usize| schema.field(column_index).data_type().is_numeric();
    let get_class = |column_index| if is_numeric(column_index) { " class=\"number\"" } else { "" };

    let truncation = page_rows.describe_truncation(rows.len());
    let mut html = format!("<p>{truncation} Click a heading to sort.</p>\n");
    html += "<div class=\"rows\"><table>\n<thead><tr>";
    for (column_index, field) in schema.fields().iter().enumerate() {
        let name = escape_html(&escape_control_characters(field.name()));
        html += &format!("<th{}><button>{name}</button></th>", get_class(column_index));
    }
    html += "</tr></thead>\n<tbody>\n";

    for (row, cells) in rows.iter().zip(format_cells(schema, rows)) {
        html += "<tr>";
        for (column_index, cell) in cells.iter().enumerate() {
            // The page's script sorts by the unrounded value.
            let sort_key = (row[column_index].to_number())
                .filter(|number| is_numeric(column_index) && !number.is_nan())
                .map(|number| format!(" data-value=\"{:e}\"", number.clamp(f64::MIN, f64::MAX)))
                .unwrap_or_default();
            html += &format!("<td{}{sort_key}>{}</td>", get_class(column_index), escape_html(cell));
        }
        html += "</tr>\n";
    }
    html + "</tbody></table></div>\n"
}
