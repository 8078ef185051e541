//! Assigns a style to each vertex label and edge label, and formats the legends that explain them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use svg::node::element::Path;
use unicode_width::UnicodeWidthStr;

use super::drawing::{create_svg, format_label, format_legend_entry};
use crate::render::cell_value::SubgraphEdge;
use crate::render::text::{format_count, take_prefix};

/// Dark gray, and the darker colors of the Okabe-Ito palette for color-blind readers.
const EDGE_COLORS: [&str; 5] = ["#3e4c59", "#d55e00", "#0072b2", "#009e73", "#cc79a7"];
/// The lengths of the two arrays are coprime, so cycling through both repeats no combination.
const DASH_PATTERNS: [&str; 4] = ["none", "5 2", "2 2", "7 2 2 2"];
/// A reader cannot distinguish more styles. The rarer labels share `OTHER_EDGE_STYLE`.
const MAX_EDGE_STYLES: usize = 12;
const OTHER_EDGE_STYLE: EdgeStyle = EdgeStyle { color: "#c3cad2", dash_pattern: "none" };
/// The width, in characters, of the longest text that fits into a vertex.
const MAX_SYMBOL_WIDTH: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct EdgeStyle {
    pub color: &'static str,
    dash_pattern: &'static str,
}

impl EdgeStyle {
    pub fn apply_to(self, path: Path) -> Path {
        path.set("stroke", self.color).set("stroke-dasharray", self.dash_pattern)
    }

    fn format_legend_entry(self, text: &str) -> String {
        let line = self.apply_to(Path::new().set("d", "M0,5 h33"));
        let symbol = create_svg().set("class", "edge").set("width", 33).set("height", 10);
        format_legend_entry(symbol.add(line), text)
    }
}

pub(super) struct EdgeStyles<'a> {
    /// The key `None` is for the edges without a label.
    styles: BTreeMap<Option<&'a str>, EdgeStyle>,
    other_label_count: usize,
}

impl<'a> EdgeStyles<'a> {
    /// The most frequent label gets the plainest style, so that the rare ones stand out.
    pub fn new(edges: impl Iterator<Item = &'a SubgraphEdge>) -> Self {
        let mut edge_counts: BTreeMap<_, usize> = BTreeMap::new();
        for edge in edges {
            *edge_counts.entry(edge.label.as_deref()).or_default() += 1;
        }
        let mut labels = Vec::from_iter(edge_counts.keys().copied());
        labels.sort_by_key(|label| Reverse(edge_counts[label]));
        let styles = (0..MAX_EDGE_STYLES).map(|index| EdgeStyle {
            color: EDGE_COLORS[index % EDGE_COLORS.len()],
            dash_pattern: DASH_PATTERNS[index % DASH_PATTERNS.len()],
        });
        let other_label_count = labels.len().saturating_sub(MAX_EDGE_STYLES);
        Self { styles: labels.into_iter().zip(styles).collect(), other_label_count }
    }

    pub fn get_style(&self, edge: &SubgraphEdge) -> EdgeStyle {
        self.styles.get(&edge.label.as_deref()).copied().unwrap_or(OTHER_EDGE_STYLE)
    }

    /// Returns an empty string if no edge has a label.
    pub fn format_legend(&self) -> String {
        if self.styles.keys().all(Option::is_none) {
            return String::new();
        }
        let mut entries: String = (self.styles.iter())
            .map(|(label, style)| style.format_legend_entry(label.unwrap_or("no label")))
            .collect();
        if self.other_label_count > 0 {
            let text = format_count(self.other_label_count as u64, "other label");
            entries += &OTHER_EDGE_STYLE.format_legend_entry(&text);
        }
        format!("<div class=\"legend\"><b>Edge labels</b>{entries}</div>\n")
    }
}

pub(super) struct VertexStyle {
    /// The text in the vertex. It identifies the label, since the colors repeat.
    pub symbol: String,
    pub color: String,
}

pub(super) struct VertexStyles<'a> {
    styles: BTreeMap<&'a str, VertexStyle>,
}

impl<'a> VertexStyles<'a> {
    /// A symbol is a prefix of its label. If two prefixes are equal, all symbols are numbers.
    pub fn new(labels: impl Iterator<Item = &'a String>) -> Self {
        let labels: BTreeSet<_> = labels.map(String::as_str).collect();
        // Three digits fit, and a number would be mistaken for its prefix.
        let abbreviate_label = |label: &'a str| match label.parse::<u16>() {
            Ok(_) if label.width() <= MAX_SYMBOL_WIDTH + 1 => label,
            _ => take_prefix(label, MAX_SYMBOL_WIDTH),
        };
        let prefixes: BTreeSet<_> = labels.iter().copied().map(abbreviate_label).collect();
        let create_style = |label_index: usize, label| VertexStyle {
            symbol: if prefixes.len() == labels.len() {
                abbreviate_label(label).to_owned()
            } else {
                (label_index + 1).to_string()
            },
            color: format!("#{:x}", colorous::SET3[label_index % colorous::SET3.len()]),
        };
        let styles = (labels.iter().enumerate())
            .map(|(label_index, &label)| (label, create_style(label_index, label)));
        Self { styles: styles.collect() }
    }

    /// `label` must be one of those passed to `new`.
    pub fn get_style(&self, label: &str) -> &VertexStyle {
        &self.styles[label]
    }

    /// Returns an empty string if the vertices show their labels in full.
    pub fn format_legend(&self) -> String {
        if self.styles.iter().all(|(label, style)| *label == style.symbol) {
            return String::new();
        }
        let format_entry = |(label, style): (&&str, &VertexStyle)| {
            let symbol = format!(
                "<span class=\"symbol\" style=\"background:{}\">{}</span>",
                style.color,
                format_label(&style.symbol)
            );
            format_legend_entry(symbol, if label.is_empty() { "no label" } else { label })
        };
        let entries: String = self.styles.iter().map(format_entry).collect();
        format!("<div class=\"legend\"><b>Vertex labels</b>{entries}</div>\n")
    }
}
