//! The circle that represents a rule in the network and in the scatter plot. Its color encodes a
//! measure.

use svg::node::element::{Circle, Title};

use super::axis_scale::AxisScale;
use super::drawing::{Point, format_css_percentage, format_label};
use super::measure::Measure;
use super::page_rows::PageRows;
use crate::render::cell_value::{CellRow, CellValue};

/// The measures that the position or the size of a marker encodes.
const POSITION_MEASURES: [&str; 3] = ["support", "count", "confidence"];
const GRADIENT_STEP_COUNT: u8 = 8;

pub(super) struct RuleMarkers<'a> {
    page_rows: &'a PageRows,
    color_measure: Option<&'a Measure>,
    /// The range of the coordinates of `color_measure`.
    color_scale: AxisScale,
}

impl<'a> RuleMarkers<'a> {
    /// The color encodes `primary_measure`, or `lift` if the position already encodes that.
    pub fn new(page_rows: &'a PageRows, primary_measure: Option<&'a Measure>) -> Self {
        let color_measure = primary_measure
            .filter(|measure| !POSITION_MEASURES.contains(&measure.name.as_str()))
            .or_else(|| page_rows.columns.find_measure("lift"));
        let coordinates =
            page_rows.rows.iter().filter_map(|row| get_coordinate(color_measure?, row));
        Self { page_rows, color_measure, color_scale: AxisScale::from_numbers(coordinates) }
    }

    /// Draws the marker of `rule`, with the rule and its measures as the tooltip. `center` is in
    /// fractions of the width and height of the SVG element.
    pub fn draw_marker(&self, rule: &CellRow, center: Point, radius: f32) -> Circle {
        let coordinate = self.color_measure.and_then(|measure| get_coordinate(measure, rule));
        let fraction = coordinate.map_or(0.5, |value| self.color_scale.normalize_value(value));
        Circle::new()
            .set("cx", format_css_percentage(center.x))
            .set("cy", format_css_percentage(center.y))
            .set("r", radius)
            .set("fill", compute_color(fraction))
            .set("class", "dot")
            .add(Title::new(self.format_tooltip(rule)))
    }

    fn format_tooltip(&self, rule: &CellRow) -> String {
        let page_rows = self.page_rows;
        let format_side =
            |column| page_rows.get_value(rule, column).map_or("…".to_owned(), CellValue::to_text);
        let mut tooltip: String =
            page_rows.format_groups(rule).into_iter().map(|group| group + ": ").collect();
        tooltip += &format!("{} ⇒ {}", format_side("antecedent"), format_side("consequent"));
        let measures =
            POSITION_MEASURES.iter().filter_map(|name| page_rows.columns.find_measure(name));
        for measure in measures.chain(self.color_measure) {
            let value = measure.format_value(measure.get_value(rule));
            tooltip += &format!("\n{} {value}", measure.display_name());
        }
        tooltip
    }

    /// Formats the color gradient between the weakest and the strongest value.
    pub fn format_legend(&self) -> String {
        let Some(measure) = self.color_measure else { return String::new() };
        let values = self.page_rows.rows.iter().filter_map(|row| measure.get_value(row));
        let compare_values = |left: &f64, right: &f64| {
            measure.compute_coordinate(*left).total_cmp(&measure.compute_coordinate(*right))
        };
        let colors: Vec<_> = (0..=GRADIENT_STEP_COUNT)
            .map(|step| compute_color(f32::from(step) / f32::from(GRADIENT_STEP_COUNT)))
            .collect();
        format!(
            "<div class=\"legend\"><b>{}</b><span class=\"entry\">{}<span class=\"gradient\" \
             style=\"background:linear-gradient(90deg,{})\"></span>{}</span></div>\n",
            format_label(measure.display_name()),
            measure.format_value(values.clone().min_by(compare_values)),
            colors.join(","),
            measure.format_value(values.max_by(compare_values))
        )
    }
}

fn get_coordinate(measure: &Measure, row: &CellRow) -> Option<f64> {
    measure.get_value(row).map(|value| measure.compute_coordinate(value))
}

/// Maps `fraction` from 0 (light) to 1 (dark) onto the Viridis gradient. The yellow end is omitted,
/// because it has too little contrast with a white background.
fn compute_color(fraction: f32) -> String {
    format!("#{:x}", colorous::VIRIDIS.eval_continuous(0.88 * f64::from(1.0 - fraction)))
}
