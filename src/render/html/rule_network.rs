//! A network of the first rules, in three columns: antecedent items, rule markers and consequent
//! items. Curves connect each marker with the items of its rule.
//!
//! The labels of a column share its height equally, so the curves find them by fractions of that
//! height, however the browser wraps the text.

use std::collections::{BTreeMap, BTreeSet};

use svg::node::element::path::Data;
use svg::node::element::{Group, Path};

use super::drawing::{Point, create_svg, format_figure, format_label};
use super::page_rows::PageRows;
use super::result_columns::ResultKind;
use super::rule_markers::RuleMarkers;
use crate::render::cell_value::{CellRow, CellValue};

const MAX_RULE_COUNT: usize = 15;
/// The network ends before the rule that would bring more items than this.
const MAX_ITEM_COUNT: usize = 40;
/// The height grows with the rules up to this value, and beyond it only to fit the labels.
const PREFERRED_HEIGHT: usize = 420;
const HEIGHT_PER_RULE: usize = 60;

/// Returns `None` for sequential rules, whose order a network would hide, and if a side is absent.
pub(super) fn draw_network(page_rows: &PageRows, markers: &RuleMarkers) -> Option<String> {
    let has_both_sides =
        ["antecedent", "consequent"].iter().all(|side| page_rows.schema.index_of(side).is_ok());
    if page_rows.columns.kind != ResultKind::Rules || !has_both_sides {
        return None;
    }
    let mut rules = select_rules(page_rows);
    if rules.is_empty() {
        return None;
    }
    rules.sort_by_key(|rule| list_items(page_rows, rule, "consequent"));
    let antecedent_items = sort_items(page_rows, &rules, "antecedent");
    let consequent_items = sort_items(page_rows, &rules, "consequent");

    let compute_y = |index: usize, count: usize| (index as f32 + 0.5) / count as f32;
    let compute_item_y = |item: &String, items: &[String]| {
        compute_y(items.iter().position(|other| other == item).unwrap_or(0), items.len())
    };
    let size_measure = page_rows.columns.find_first_measure(&["support", "count"]);
    let get_support = |rule| size_measure.and_then(|measure| measure.get_finite_value(rule));
    let max_support =
        rules.iter().filter_map(|rule| get_support(rule)).fold(f64::MIN_POSITIVE, f64::max);

    let mut diagram = create_svg().set("role", "img");
    for (rule_index, rule) in rules.iter().enumerate() {
        let center = Point::new(0.5, compute_y(rule_index, rules.len()));
        // Path data cannot contain percentages, so a nested element stretches the unit square.
        let mut curves =
            create_svg().set("viewBox", (0, 0, 1, 1)).set("preserveAspectRatio", "none");
        for item in list_items(page_rows, rule, "antecedent") {
            let start = Point::new(0.0, compute_item_y(&item, &antecedent_items));
            curves = curves.add(draw_curve(start, center));
        }
        for item in list_items(page_rows, rule, "consequent") {
            let end = Point::new(1.0, compute_item_y(&item, &consequent_items));
            curves = curves.add(draw_curve(center, end));
        }
        let relative_support = get_support(rule).map_or(0.25, |support| support / max_support);
        let radius = 4.0 + 8.0 * relative_support.max(0.0).sqrt() as f32;
        let marker = markers.draw_marker(rule, center, radius);
        diagram = diagram.add(Group::new().set("class", "rule").add(curves).add(marker));
    }

    let html = format!(
        "{}<div class=\"network\" style=\"min-height:{}px\"><div class=\"sources\">{}</div>\
         <div class=\"canvas\">{diagram}</div><div class=\"targets\">{}</div></div>",
        markers.format_legend(),
        PREFERRED_HEIGHT.min(HEIGHT_PER_RULE * rules.len()),
        format_item_labels(&antecedent_items),
        format_item_labels(&consequent_items)
    );
    let size_note = if size_measure.is_some() { "; its size is support" } else { "" };
    let truncation = page_rows.describe_truncation(rules.len());
    let caption = format!("A dot is a rule{size_note}. {truncation}");
    Some(format_figure("half", "What leads to what.", &caption, html))
}

fn select_rules(page_rows: &PageRows) -> Vec<&CellRow> {
    let mut items = BTreeSet::new();
    let rules = page_rows.first_rows(MAX_RULE_COUNT).iter().take_while(|rule| {
        items.extend(list_items(page_rows, rule, "antecedent"));
        items.extend(list_items(page_rows, rule, "consequent"));
        items.len() <= MAX_ITEM_COUNT
    });
    rules.collect()
}

fn list_items(page_rows: &PageRows, rule: &CellRow, column: &str) -> Vec<String> {
    page_rows.get_list(rule, column).iter().map(CellValue::to_text).collect()
}

fn format_item_labels(items: &[String]) -> String {
    items.iter().map(|item| format!("<div>{}</div>", format_label(item))).collect()
}

/// Returns the distinct items in `column`, sorted by the mean index of their rules. This is the
/// barycenter heuristic for reducing edge crossings.
fn sort_items(page_rows: &PageRows, rules: &[&CellRow], column: &str) -> Vec<String> {
    let mut rule_indices_by_item: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (rule_index, rule) in rules.iter().enumerate() {
        for item in list_items(page_rows, rule, column) {
            rule_indices_by_item.entry(item).or_default().push(rule_index);
        }
    }
    let mut entries = Vec::from_iter(rule_indices_by_item);
    entries.sort_by_key(|(_, indices)| 100 * indices.iter().sum::<usize>() / indices.len());
    entries.into_iter().map(|(item, _)| item).collect()
}

/// Draws a cubic Bézier curve that is horizontal at both ends.
fn draw_curve(start: Point, end: Point) -> Path {
    let middle_x = (start.x + end.x) / 2.0;
    let path_data = Data::new()
        .move_to((start.x, start.y))
        .cubic_curve_to((middle_x, start.y, middle_x, end.y, end.x, end.y));
    Path::new().set("d", path_data).set("class", "line")
}
