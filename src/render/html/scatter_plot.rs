//! A scatter plot of the confidence of rules against their support.
//!
//! Positions are percentages of the data area, so the plot fits any width without scaling its text.

use svg::node::element::{Line, SVG, Text};

use super::axis_scale::AxisScale;
use super::drawing::{Point, create_svg, format_css_percentage, format_figure};
use super::measure::{Measure, Unit, round_to_three_digits};
use super::page_rows::PageRows;
use super::rule_markers::RuleMarkers;
use crate::render::cell_value::CellRow;

const MARKER_RADIUS: f32 = 4.5;

/// Returns `None` unless the result has `confidence`, and either `support` or `count`.
pub(super) fn draw_scatter_plot(page_rows: &PageRows, markers: &RuleMarkers) -> Option<String> {
    let x_axis = Axis::new(page_rows.columns.find_first_measure(&["support", "count"])?, page_rows);
    let y_axis = Axis::new(page_rows.columns.find_measure("confidence")?, page_rows);
    let mut plot = draw_grid(&x_axis, &y_axis);

    // In reverse order, so that the markers of the first rules are on top.
    for rule in page_rows.rows.iter().rev() {
        if let Some(x) = x_axis.compute_position(rule)
            && let Some(y) = y_axis.compute_position(rule)
        {
            plot = plot.add(markers.draw_marker(rule, Point::new(x, 1.0 - y), MARKER_RADIUS));
        }
    }
    let html = format!(
        "{}<div class=\"plot\"><div class=\"y-title\">{}</div><div class=\"canvas\">{plot}</div>\
         <div class=\"x-title\">{}</div></div>",
        markers.format_legend(),
        y_axis.measure.name,
        x_axis.measure.name
    );
    let truncation = page_rows.describe_truncation(page_rows.rows.len());
    let caption = format!("Point at a dot to read its rule. {truncation}");
    Some(format_figure("half", "How common and how certain.", &caption, html))
}

struct Axis<'a> {
    measure: &'a Measure,
    scale: AxisScale,
    tick_step: f64,
}

impl<'a> Axis<'a> {
    fn new(measure: &'a Measure, page_rows: &PageRows) -> Self {
        let values = page_rows.rows.iter().filter_map(|row| measure.get_value(row));
        let scale = AxisScale::from_numbers(values);
        let tick_step = scale.compute_tick_step();
        Self { measure, scale: scale.round_to_ticks(tick_step), tick_step }
    }

    fn compute_position(&self, row: &CellRow) -> Option<f32> {
        self.measure.get_finite_value(row).map(|value| self.scale.normalize_value(value))
    }

    fn draw_tick_label(&self, tick: f64) -> Text {
        Text::new(match self.measure.unit {
            Unit::Fraction => format!("{}%", round_to_three_digits(100.0 * tick)),
            _ => round_to_three_digits(tick).to_string(),
        })
    }
}

/// Returns an SVG element with the grid lines and the tick labels.
fn draw_grid(x_axis: &Axis, y_axis: &Axis) -> SVG {
    let mut plot = create_svg().set("role", "img");
    for tick in x_axis.scale.compute_ticks(x_axis.tick_step) {
        let x = format_css_percentage(x_axis.scale.normalize_value(tick));
        let line = Line::new().set("x1", x.as_str()).set("x2", x.as_str()).set("y2", "100%");
        let label = x_axis.draw_tick_label(tick).set("x", x).set("y", "100%").set("dy", 14);
        plot = plot.add(line).add(label.set("text-anchor", "middle"));
    }
    for tick in y_axis.scale.compute_ticks(y_axis.tick_step) {
        let y = format_css_percentage(1.0 - y_axis.scale.normalize_value(tick));
        let line = Line::new().set("y1", y.as_str()).set("y2", y.as_str()).set("x2", "100%");
        let label = y_axis.draw_tick_label(tick).set("x", -8).set("y", y);
        plot = plot.add(line).add(label.set("text-anchor", "end"));
    }
    plot
}
