//! Draws each subgraph as a node-link diagram, on a grid of cards of equal size.

use std::collections::HashMap;

use svg::node::element::path::Data;
use svg::node::element::{Circle, Group, Path, SVG, Text, Title};

use super::bar_series::BarSeries;
use super::card_layout::{CardLayout, CardSize};
use super::drawing::{Point, create_svg, draw_arrowhead, format_figure};
use super::graph_layout::compute_layout;
use super::graph_legend::{EdgeStyles, VertexStyles};
use super::measure::Measure;
use super::page_rows::PageRows;
use super::pattern_label::format_group_tags;
use crate::render::cell_value::{CellRow, CellValue, SubgraphEdge, has_directed_edges};

const MAX_CARD_COUNT: usize = 30;
/// A larger graph is not drawn: it would be illegible, and the layout takes quadratic time.
const MAX_VERTEX_COUNT: usize = 100;

struct Subgraph {
    vertex_labels: Vec<String>,
    edges: Vec<SubgraphEdge>,
    /// In units of one edge length.
    positions: Vec<Point>,
}

impl Subgraph {
    /// Returns `None` if the graph has more than `MAX_VERTEX_COUNT` vertices.
    fn from_row(page_rows: &PageRows, row: &CellRow) -> Option<Self> {
        let edges: Vec<_> =
            page_rows.get_list(row, "edges").iter().filter_map(CellValue::to_edge).collect();
        let max_vertex = edges.iter().map(|edge| edge.source.max(edge.target)).max().unwrap_or(0);
        if max_vertex >= MAX_VERTEX_COUNT {
            return None;
        }
        let vertices = page_rows.get_list(row, "vertices");
        let get_label = |vertex| vertices.get(vertex).and_then(CellValue::to_label);
        let vertex_labels = (0..=max_vertex).map(|vertex| get_label(vertex).unwrap_or_default());
        let positions = compute_layout(max_vertex + 1, &edges);
        Some(Self { vertex_labels: vertex_labels.collect(), edges, positions })
    }
}

pub(super) fn draw_subgraphs(page_rows: &PageRows, measure: Option<&Measure>) -> String {
    let rows = page_rows.first_rows(MAX_CARD_COUNT);
    let subgraphs: Vec<_> = rows.iter().map(|row| Subgraph::from_row(page_rows, row)).collect();
    let drawn_subgraphs = || subgraphs.iter().flatten();
    let layouts = drawn_subgraphs().map(|subgraph| subgraph.positions.as_slice());
    let is_directed = has_directed_edges(&page_rows.schema);
    let style = CardStyle {
        size: CardSize::from_layouts(layouts, is_directed),
        vertices: VertexStyles::new(drawn_subgraphs().flat_map(|graph| &graph.vertex_labels)),
        edges: EdgeStyles::new(drawn_subgraphs().flat_map(|graph| &graph.edges)),
        is_directed,
    };
    let series = BarSeries::new(&page_rows.columns, measure, rows);

    let mut html = style.vertices.format_legend() + &style.edges.format_legend();
    if series.is_comparison() {
        html += &series.format_legend();
    }
    html += &format!("<div class=\"cards\" style=\"--card-width:{}px\">\n", style.size.width);
    for (row_index, row) in rows.iter().enumerate() {
        let diagram = subgraphs[row_index].as_ref().map_or_else(
            || "<p>Too large to draw</p>".to_owned(),
            |subgraph| style.draw_subgraph(subgraph).to_string(),
        );
        html += &format!(
            "<div class=\"card\"><div class=\"pattern\">{}</div>{diagram}{}\
             <div class=\"details\">{}</div></div>\n",
            format_group_tags(page_rows, row),
            series.format_bars(row_index),
            series.format_details(row)
        );
    }
    let caption = series.describe_scale().to_owned() + &page_rows.describe_truncation(rows.len());
    format_figure("wide", &series.format_title("subgraph"), &caption, html + "</div>")
}

/// What all cards have in common, so that a label looks the same on each.
struct CardStyle<'a> {
    size: CardSize,
    vertices: VertexStyles<'a>,
    edges: EdgeStyles<'a>,
    is_directed: bool,
}

impl CardStyle<'_> {
    fn draw_subgraph(&self, subgraph: &Subgraph) -> SVG {
        let layout = CardLayout::new(&subgraph.positions, self.size);
        let mut diagram = create_svg()
            .set("viewBox", (0, 0, self.size.width, self.size.height))
            .set("width", self.size.width)
            .set("role", "img");

        let mut parallel_edge_counts: HashMap<_, u16> = HashMap::new();
        for edge in &subgraph.edges {
            let endpoints = (edge.source.min(edge.target), edge.source.max(edge.target));
            let parallel_index = parallel_edge_counts.entry(endpoints).or_default();
            diagram = diagram.add(self.draw_edge(edge, &layout, *parallel_index));
            *parallel_index = parallel_index.saturating_add(1);
        }
        for (label, &position) in subgraph.vertex_labels.iter().zip(&layout.positions) {
            diagram = diagram.add(self.draw_vertex(label, position, layout.vertex_radius));
        }
        diagram
    }

    fn draw_vertex(&self, label: &str, center: Point, radius: f32) -> Group {
        let style = self.vertices.get_style(label);
        let circle = Circle::new().set("cx", center.x).set("cy", center.y).set("r", radius);
        let text = Text::new(&style.symbol).set("x", center.x).set("y", center.y);
        Group::new()
            .set("class", "vertex")
            .add(Title::new(label))
            .add(circle.set("fill", style.color.as_str()))
            .add(text.set("font-size", radius))
    }

    /// `parallel_index` counts the earlier edges between the same two vertices. A higher index
    /// gives a wider curve, so that parallel edges do not overlap.
    fn draw_edge(&self, edge: &SubgraphEdge, layout: &CardLayout, parallel_index: u16) -> Group {
        let source = layout.positions[edge.source];
        let target = layout.positions[edge.target];
        let curve = if edge.source == edge.target {
            EdgeCurve::new_loop(source, layout.vertex_radius * (3.0 + f32::from(parallel_index)))
        } else {
            // The first edge is straight, and the others alternate between its two sides.
            let is_odd = parallel_index % 2 == 1;
            let curvature_step = if is_odd == (edge.source < edge.target) { 0.5 } else { -0.5 };
            EdgeCurve::new_arc(
                source,
                target,
                curvature_step * f32::from(parallel_index.div_ceil(2)),
            )
        };

        let style = self.edges.get_style(edge);
        let mut group = Group::new().set("class", "edge");
        if let Some(label) = &edge.label {
            group = group.add(Title::new(label));
        }
        group = group.add(style.apply_to(Path::new().set("d", curve.path_data)));
        if self.is_directed {
            let tip = target.move_towards(curve.last_control_point, layout.vertex_radius);
            group =
                group.add(draw_arrowhead(curve.last_control_point, tip).set("fill", style.color));
        }
        group
    }
}

/// The Bézier curve of an edge.
struct EdgeCurve {
    path_data: Data,
    /// Determines the tangent at the target vertex, and thus the direction of the arrowhead.
    last_control_point: Point,
}

impl EdgeCurve {
    /// A self-loop above `vertex`, whose control points are `size` away on each axis.
    fn new_loop(vertex: Point, size: f32) -> Self {
        let left = Point::new(vertex.x - size, vertex.y - size);
        let right = Point::new(vertex.x + size, vertex.y - size);
        Self {
            path_data: Data::new()
                .move_to((vertex.x, vertex.y))
                .cubic_curve_to((left.x, left.y, right.x, right.y, vertex.x, vertex.y)),
            last_control_point: right,
        }
    }

    /// `curvature` is the signed distance of the control point from the straight line, as a
    /// fraction of that line's length.
    fn new_arc(source: Point, target: Point, curvature: f32) -> Self {
        let control_point = Point {
            x: (source.x + target.x) / 2.0 + curvature * (target.y - source.y),
            y: (source.y + target.y) / 2.0 - curvature * (target.x - source.x),
        };
        Self {
            path_data: Data::new().move_to((source.x, source.y)).quadratic_curve_to((
                control_point.x,
                control_point.y,
                target.x,
                target.y,
            )),
            last_control_point: control_point,
        }
    }
}
