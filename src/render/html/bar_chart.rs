//! A horizontal bar chart with a row for each itemset, sequence or rule.

use super::bar_series::BarSeries;
use super::drawing::format_figure;
use super::measure::Measure;
use super::page_rows::PageRows;
use super::pattern_label::format_pattern;
use super::result_columns::ResultKind;

const MAX_ROW_COUNT: usize = 30;

/// `measure` is the one that the query asked about. Without it, only the patterns are drawn.
pub(super) fn draw_bar_chart(page_rows: &PageRows, measure: Option<&Measure>) -> String {
    let rows = page_rows.first_rows(MAX_ROW_COUNT);
    let series = BarSeries::new(&page_rows.columns, measure, rows);
    let kind = page_rows.columns.kind;
    let is_sequential = matches!(kind, ResultKind::Sequences | ResultKind::SequentialRules);
    if series.is_empty() && !is_sequential {
        // The chart would only repeat the table.
        return String::new();
    }

    let mut html = format!(
        "<div class=\"chart\" style=\"--detail-columns:{}\">\n\
         <div class=\"header\"><div></div>{}{}</div>\n",
        " auto".repeat(series.detail_count()),
        series.format_legend(),
        series.format_detail_names()
    );
    for (row_index, row) in rows.iter().enumerate() {
        html += &format!(
            "<div class=\"row\"><div class=\"pattern\">{}</div>{}{}</div>\n",
            format_pattern(page_rows, row),
            series.format_bars(row_index),
            series.format_details(row)
        );
    }
    let caption = [
        if is_sequential { "A box is an event, and arrows show the order. " } else { "" },
        series.describe_scale(),
        &page_rows.describe_truncation(rows.len()),
    ];
    format_figure("wide", &series.format_title(kind.row_noun()), &caption.concat(), html + "</div>")
}
