//! Formats an itemset, a sequence or a rule as a line of boxes, which the browser wraps.

use super::drawing::format_label;
use super::page_rows::PageRows;
use super::result_columns::ResultKind;
use crate::render::cell_value::{CellRow, CellValue, format_elements};

/// A count replaces the further items or events of a list. The table has all of them.
const MAX_BOX_COUNT: usize = 40;

pub(super) fn format_pattern(page_rows: &PageRows, row: &CellRow) -> String {
    let format_column = |column, separator| {
        let value = page_rows.get_value(row, column)?;
        Some(format_boxes(value.as_elements(), separator))
    };
    let pattern = match page_rows.columns.kind {
        ResultKind::Rules => {
            format_rule(format_column("antecedent", ""), format_column("consequent", ""))
        }
        ResultKind::SequentialRules => {
            // The items of the consequent are one event, and thus share a box.
            let consequent = page_rows.get_value(row, "consequent").map(format_box);
            format_rule(format_column("antecedent", "→"), consequent)
        }
        ResultKind::Sequences => format_column("pattern", "→").unwrap_or_default(),
        ResultKind::Segments if page_rows.get_list(row, "items").is_empty() => {
            "<i>all rows</i>".to_owned()
        }
        _ => format_column("items", "").unwrap_or_default(),
    };
    format_group_tags(page_rows, row) + &pattern
}

/// A query that fixes one side of its rules often does not select that side.
fn format_rule(antecedent: Option<String>, consequent: Option<String>) -> String {
    let consequent = consequent.map(|boxes| {
        format!(
            "<span class=\"consequent\"><i>⇒</i>\
             <span class=\"pattern\">{boxes}</span></span>"
        )
    });
    antecedent.into_iter().chain(consequent).collect()
}

pub(super) fn format_group_tags(page_rows: &PageRows, row: &CellRow) -> String {
    let format_tag = |group: &String| format!("<b class=\"group\">{}</b> ", format_label(group));
    page_rows.format_groups(row).iter().map(format_tag).collect()
}

/// Formats a box for each of `elements`. `separator` stays on the line of the box that follows it.
fn format_boxes(elements: &[CellValue], separator: &str) -> String {
    if elements.is_empty() {
        return "<i>no items</i>".to_owned();
    }
    let mut html = String::new();
    for (index, element) in elements.iter().take(MAX_BOX_COUNT).enumerate() {
        html += &if index == 0 || separator.is_empty() {
            format_box(element)
        } else {
            format!("<span class=\"step\"><i>{separator}</i>{}</span>", format_box(element))
        };
    }
    if elements.len() > MAX_BOX_COUNT {
        html += &format!("<i>{separator} {} more</i>", elements.len() - MAX_BOX_COUNT);
    }
    html
}

/// `element` is an item, or an event with any number of items.
fn format_box(element: &CellValue) -> String {
    let text = match element.as_elements() {
        [item] if item.to_label().is_some() => item.to_text(),
        items => format_elements(items),
    };
    format!("<span class=\"box\">{}</span> ", format_label(&text))
}
