//! Selects the measures that are shown for each pattern: one or two as bars on a common scale, and
//! a few others as numbers. The bar chart and the subgraph cards both show them.

use super::axis_scale::AxisScale;
use super::drawing::{format_css_percentage, format_label, format_legend_entry};
use super::measure::Measure;
use super::result_columns::ResultColumns;
use crate::render::cell_value::CellRow;

/// The CSS classes of the two bars of a comparison.
const COMPARISON_CLASSES: [&str; 2] = ["target", "other"];
const MAX_DETAIL_COUNT: usize = 3;
/// The measures that are preferred as numbers next to the bars, after the primary measure.
const DETAIL_MEASURES: &[&str] = &[
    "contribution",
    "utility",
    "target_value",
    "other_value",
    "confidence",
    "lift",
    "growth",
    "adjusted_p_value",
    "count",
    "log_p_value",
    "p_value",
    "support",
];

/// The values of one measure, for each row of a chart.
struct Series {
    measure: Measure,
    values: Vec<Option<f64>>,
}

impl Series {
    fn from_measure(measure: &Measure, rows: &[CellRow]) -> Self {
        let values = rows.iter().map(|row| measure.get_value(row)).collect();
        Self { measure: measure.clone(), values }
    }

    /// Derives the other class from the target and from the measure `operand`.
    fn derive_other(
        &self,
        name: &str,
        operand: &Measure,
        rows: &[CellRow],
        compute_other: impl Fn(f64, f64) -> f64,
    ) -> Self {
        let values = self.values.iter().zip(rows).map(|(&target, row)| {
            Some(compute_other(target?, operand.get_value(row)?)).filter(|other| other.is_finite())
        });
        let measure = Measure { name: name.to_owned(), ..self.measure.clone() };
        Self { measure, values: values.collect() }
    }
}

/// Returns the two series that the result compares, if it has any.
fn find_comparison(
    columns: &ResultColumns,
    primary_measure: Option<&Measure>,
    rows: &[CellRow],
) -> Option<[Series; 2]> {
    if primary_measure.is_some_and(|measure| measure.name == "utility") {
        return None;
    }
    let read_series = |name| Some(Series::from_measure(columns.find_measure(name)?, rows));
    let read_pair = |target, other| Some([read_series(target)?, read_series(other)?]);
    let derive_pair = |target, operand, name, compute_other: fn(f64, f64) -> f64| {
        let target = read_series(target)?;
        let other = target.derive_other(name, columns.find_measure(operand)?, rows, compute_other);
        Some([target, other])
    };
    // Supports come first, because counts are not comparable between classes of unequal size.
    read_pair("target_support", "other_support")
        .or_else(|| {
            let name = "other_support (target_support / growth)";
            derive_pair("target_support", "growth", name, |target, growth| target / growth)
        })
        .or_else(|| read_pair("target_count", "other_count"))
        .or_else(|| {
            let name = "other_count (count − target_count)";
            derive_pair("target_count", "count", name, |target, count| count - target)
        })
        .or_else(|| read_pair("mean", "overall_mean"))
        .or_else(|| {
            let is_about_change = primary_measure.is_some_and(Measure::is_change);
            read_pair("target_value", "other_value").filter(|_| !is_about_change)
        })
}

pub(super) struct BarSeries {
    /// Empty, or the primary measure, or the target and the other class.
    series: Vec<Series>,
    /// The range of the coordinates of all bars, which includes 0.
    scale: AxisScale,
    /// The number of characters in the longest label of a bar.
    label_length: usize,
    /// The measures that are shown as numbers, in the order of their columns.
    details: Vec<Measure>,
}

impl BarSeries {
    pub fn new(
        columns: &ResultColumns,
        primary_measure: Option<&Measure>,
        rows: &[CellRow],
    ) -> Self {
        let series = match find_comparison(columns, primary_measure, rows) {
            Some(pair) => Vec::from(pair),
            None => {
                Vec::from_iter(primary_measure.map(|measure| Series::from_measure(measure, rows)))
            }
        };

        let mut coordinates = vec![0.0];
        let mut label_length = 0;
        for Series { measure, values } in &series {
            for &value in values {
                coordinates.extend(value.map(|value| measure.compute_coordinate(value)));
                label_length = label_length.max(measure.format_value(value).chars().count());
            }
        }
        let mut scale = AxisScale::from_numbers(coordinates.into_iter());
        if scale.min == scale.max {
            scale.max = 1.0;
        }

        let details = select_details(columns, primary_measure, &series);
        Self { series, scale, label_length, details }
    }

    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    pub fn is_comparison(&self) -> bool {
        self.series.len() == 2
    }

    pub fn detail_count(&self) -> usize {
        self.details.len()
    }

    pub fn format_title(&self, row_noun: &str) -> String {
        match self.series.as_slice() {
            [] => format!("The {row_noun}s."),
            [series] => format!("The {} of each {row_noun}.", series.measure.display_name()),
            [series, ..] if series.measure.name == "mean" => {
                format!("The mean of each {row_noun}, and of all rows.")
            }
            _ => format!("Each {row_noun} in the target and in the other class."),
        }
    }

    /// Returns a sentence and a space if the bars need an explanation, or else an empty string.
    pub fn describe_scale(&self) -> &'static str {
        match self.series.as_slice() {
            [series] if series.measure.is_p_value() => {
                "A longer bar is a smaller p-value, on a logarithmic scale. "
            }
            [series] if series.measure.name == "contribution" => {
                "How much the segment raises or lowers the overall difference. \
                 Segments can overlap, so the bars do not add up. "
            }
            _ => "",
        }
    }

    pub fn format_legend(&self) -> String {
        let entries: String = match self.series.as_slice() {
            [series] => format_label(series.measure.display_name()),
            pair => (pair.iter().zip(COMPARISON_CLASSES))
                .map(|(series, class)| {
                    let symbol = format!("<span class=\"swatch {class}\"></span>");
                    format_legend_entry(symbol, &series.measure.name)
                })
                .collect(),
        };
        format!("<div class=\"legend\">{entries}</div>")
    }

    /// Formats the bars of one row. A label follows the right end of its bar, which for a negative
    /// value is the zero line, so only the right side needs a margin.
    pub fn format_bars(&self, row_index: usize) -> String {
        let zero_position = self.scale.normalize_value(0.0);
        let mut html =
            format!("<div class=\"bars\" style=\"margin-right:{}ch\">", self.label_length + 1);
        for (series_index, Series { measure, values }) in self.series.iter().enumerate() {
            let value = values[row_index];
            let coordinate = value.map_or(0.0, |value| measure.compute_coordinate(value));
            let end_position = self.scale.normalize_value(coordinate);
            let class = if self.is_comparison() {
                COMPARISON_CLASSES[series_index]
            } else if coordinate < 0.0 {
                "negative"
            } else {
                "positive"
            };
            html += &format!(
                "<div class=\"bar {class}{}\" style=\"margin-left:{};width:{}\">\
                 <span>{}</span></div>",
                if coordinate.is_infinite() { " infinite" } else { "" },
                format_css_percentage(zero_position.min(end_position)),
                format_css_percentage((end_position - zero_position).abs()),
                measure.format_value(value)
            );
        }
        if self.scale.min < 0.0 {
            let left = format_css_percentage(zero_position);
            html += &format!("<div class=\"zero\" style=\"left:{left}\"></div>");
        }
        html + "</div>"
    }

    pub fn format_detail_names(&self) -> String {
        let format_name = |measure: &Measure| {
            format!("<div class=\"detail\">{}</div>", format_label(measure.display_name()))
        };
        self.details.iter().map(format_name).collect()
    }

    /// Each number comes with its name, which the style sheet hides where a header shows it.
    pub fn format_details(&self, row: &CellRow) -> String {
        let format_detail = |measure: &Measure| {
            format!(
                "<div class=\"detail\"><i>{}</i> {}</div>",
                format_label(measure.display_name()),
                measure.format_value(measure.get_value(row))
            )
        };
        self.details.iter().map(format_detail).collect()
    }
}

fn select_details(
    columns: &ResultColumns,
    primary_measure: Option<&Measure>,
    series: &[Series],
) -> Vec<Measure> {
    let preferred_measures = DETAIL_MEASURES.iter().filter_map(|name| columns.find_measure(name));
    let mut details: Vec<Measure> = Vec::new();
    for measure in primary_measure.into_iter().chain(preferred_measures).chain(&columns.measures) {
        let mut shown_measures = series.iter().map(|series| &series.measure).chain(&details);
        if details.len() < MAX_DETAIL_COUNT
            && shown_measures.all(|shown| shown.column_index != measure.column_index)
        {
            details.push(measure.clone());
        }
    }
    details.sort_by_key(|measure| measure.column_index);
    details
}
