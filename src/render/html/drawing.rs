//! HTML and SVG elements that the charts share. Lengths are in CSS pixels, and the classes are
//! defined in `start.html`. The `svg` crate escapes all text and attribute values.

use std::fmt::Display;

use svg::node::element::{Polygon, SVG};

use crate::render::text::{escape_control_characters, truncate_text};

/// A label wraps, so this width in characters only keeps a whole document out of a chart.
const MAX_LABEL_WIDTH: usize = 500;
pub(super) const ARROWHEAD_LENGTH: f32 = 10.0;
/// The angle between the shaft of an arrow and each side of its head, in radians.
const ARROWHEAD_ANGLE: f32 = 0.45;

/// A position in SVG coordinates, where `y` increases downwards.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: f32,
    pub y: f32,
}

impl Point {
    pub fn new(x: f32, y: f32) -> Self {
        Self { x, y }
    }

    /// Returns the point at `distance` from `self`, in the direction of `target`.
    pub fn move_towards(self, target: Self, distance: f32) -> Self {
        let delta_x = target.x - self.x;
        let delta_y = target.y - self.y;
        let fraction = distance / delta_x.hypot(delta_y).max(1e-6);
        Self::new(self.x + fraction * delta_x, self.y + fraction * delta_y)
    }
}

pub(super) fn escape_html(text: &str) -> String {
    svg::node::Text::new(text).to_string()
}

/// Converts text from the result to HTML that is valid between tags, but not in an attribute.
pub(super) fn format_label(text: &str) -> String {
    escape_html(&truncate_text(&escape_control_characters(text), MAX_LABEL_WIDTH))
}

/// Formats `fraction` as a CSS or SVG percentage.
pub(super) fn format_css_percentage(fraction: f32) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

pub(super) fn create_svg() -> SVG {
    let mut svg = SVG::new();
    // Inline SVG needs no namespace, and without it the page contains no URL.
    svg.get_attributes_mut().remove("xmlns");
    svg
}

/// `title` and `caption` are plain text, and `content` is HTML.
pub(super) fn format_figure(
    class: &str,
    title: &str,
    caption: &str,
    content: impl Display,
) -> String {
    format!(
        "<figure class=\"{class}\"><figcaption><b>{}</b> {}</figcaption>\n{content}</figure>\n",
        format_label(title),
        format_label(caption)
    )
}

/// Formats an entry of a legend. `symbol` is HTML, and `text` is plain text.
pub(super) fn format_legend_entry(symbol: impl Display, text: &str) -> String {
    format!("<span class=\"entry\">{symbol}<span>{}</span></span>", format_label(text))
}

/// Draws the head of an arrow that points from `origin` to `tip`.
pub(super) fn draw_arrowhead(origin: Point, tip: Point) -> Polygon {
    let shaft_angle = (tip.y - origin.y).atan2(tip.x - origin.x);
    let compute_corner = |angle_offset: f32| {
        let angle = shaft_angle + angle_offset;
        (tip.x - ARROWHEAD_LENGTH * angle.cos(), tip.y - ARROWHEAD_LENGTH * angle.sin())
    };
    let corners =
        vec![(tip.x, tip.y), compute_corner(ARROWHEAD_ANGLE), compute_corner(-ARROWHEAD_ANGLE)];
    Polygon::new().set("points", corners)
}
