//! Copies values out of Arrow arrays and formats them for the table, Markdown and HTML output.

use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Float64Type, Schema};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;

use super::text::escape_control_characters;

/// A non-zero number whose magnitude is outside this range is written in scientific notation.
pub(super) const FIXED_NOTATION_RANGE: Range<f64> = 1e-4..1e15;

/// The value of one cell. It owns its data, so a buffered row does not keep its batch allocated.
pub(super) enum CellValue {
    Null,
    Float(f64),
    /// A value of any other type, integers included, as Arrow displays it.
    Text(String),
    List(Vec<CellValue>),
    Struct(Vec<StructField>),
}

pub(super) struct StructField {
    name: String,
    value: CellValue,
}

pub(super) type CellRow = Vec<CellValue>;

/// An element of the column `edges`. `source` and `target` are indices into the column `vertices`.
pub(super) struct SubgraphEdge {
    pub source: usize,
    pub target: usize,
    pub label: Option<String>,
}

pub(super) fn read_row(batch: &RecordBatch, row_index: usize) -> Result<CellRow> {
    batch.columns().iter().map(|column| CellValue::from_array(column, row_index)).collect()
}

impl CellValue {
    fn from_array(array: &dyn Array, index: usize) -> Result<Self> {
        let read_list = |elements: &dyn Array| {
            let values = (0..elements.len()).map(|index| Self::from_array(elements, index));
            values.collect::<Result<_>>().map(Self::List)
        };
        match array.data_type() {
            DataType::Null => Ok(Self::Null),
            _ if array.is_null(index) => Ok(Self::Null),
            DataType::Float64 => Ok(Self::Float(array.as_primitive::<Float64Type>().value(index))),
            DataType::List(_) => read_list(&array.as_list::<i32>().value(index)),
            DataType::LargeList(_) => read_list(&array.as_list::<i64>().value(index)),
            DataType::Struct(fields) => {
                let columns = fields.iter().zip(array.as_struct().columns());
                let fields = columns.map(|(field, column)| {
                    let value = Self::from_array(column, index)?;
                    Ok(StructField { name: field.name().clone(), value })
                });
                fields.collect::<Result<_>>().map(Self::Struct)
            }
            _ => Ok(Self::Text(array_value_to_string(array, index)?)),
        }
    }

    pub fn to_number(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// Returns the elements of a list, or a one-element slice of any other value.
    pub fn as_elements(&self) -> &[Self] {
        match self {
            Self::List(elements) => elements,
            other => std::slice::from_ref(other),
        }
    }

    /// Returns `None` unless the value is a struct with the integer fields `source` and `target`.
    pub fn to_edge(&self) -> Option<SubgraphEdge> {
        let Self::Struct(fields) = self else { return None };
        let find_field =
            |name: &str| fields.iter().find(|field| field.name == name).map(|field| &field.value);
        let parse_vertex = |name| find_field(name)?.to_text().parse().ok();
        Some(SubgraphEdge {
            source: parse_vertex("source")?,
            target: parse_vertex("target")?,
            label: find_field("label").and_then(Self::to_label),
        })
    }

    /// The text of a vertex or edge label, or `None` if it is NULL or empty.
    pub fn to_label(&self) -> Option<String> {
        Some(self.to_text()).filter(|text| !text.is_empty() && !matches!(self, Self::Null))
    }

    /// Formats the value without rounding, and with control characters escaped. A list of lists is
    /// formatted as a sequence: `a → [b, c]`.
    pub fn to_text(&self) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::Float(number) => format!("{number:?}"),
            Self::Text(text) => escape_control_characters(text).into_owned(),
            Self::List(events) if matches!(events.first(), Some(Self::List(_))) => {
                let format_event = |event: &Self| match event.as_elements() {
                    [item] if !matches!(item, Self::List(_)) => item.to_element_text(),
                    _ => event.to_text(),
                };
                events.iter().map(format_event).collect::<Vec<_>>().join(" → ")
            }
            Self::List(elements) => format!("[{}]", format_elements(elements)),
            Self::Struct(fields) => {
                let format_field = |StructField { name, value }: &StructField| {
                    format!("{}: {}", escape_control_characters(name), value.to_element_text())
                };
                format!("{{{}}}", join_with_commas(fields.iter().map(format_field)))
            }
        }
    }

    /// Like `to_text`, but quotes text that is empty or contains a list or sequence delimiter.
    fn to_element_text(&self) -> String {
        match self {
            Self::Text(text) if text.is_empty() || text.contains([',', '[', ']', '→']) => {
                format!("'{}'", self.to_text().replace('\'', "''"))
            }
            _ => self.to_text(),
        }
    }
}

/// The size of `values` in bytes, including the heap memory that they own.
pub(super) fn compute_memory_size(values: &[CellValue]) -> usize {
    let compute_heap_size = |value: &CellValue| match value {
        CellValue::Null | CellValue::Float(_) => 0,
        CellValue::Text(text) => text.len(),
        CellValue::List(elements) => compute_memory_size(elements),
        CellValue::Struct(fields) => (fields.iter())
            .map(|field| field.name.len() + compute_memory_size(std::slice::from_ref(&field.value)))
            .sum(),
    };
    size_of_val(values) + values.iter().map(compute_heap_size).sum::<usize>()
}

/// Formats the elements of a list, without the brackets.
pub(super) fn format_elements(elements: &[CellValue]) -> String {
    join_with_commas(elements.iter().map(CellValue::to_element_text))
}

fn join_with_commas(texts: impl Iterator<Item = String>) -> String {
    texts.collect::<Vec<_>>().join(", ")
}

/// Returns the text of every cell. The floats of a column get the same number of decimals, and the
/// column `edges` shows the labels from the column `vertices`.
pub(super) fn format_cells(schema: &Schema, rows: &[CellRow]) -> Vec<Vec<String>> {
    let decimal_counts: Vec<_> = (0..schema.fields().len())
        .map(|column_index| choose_decimal_count(rows, column_index))
        .collect();
    let is_directed = has_directed_edges(schema);
    let vertices_index = schema.index_of("vertices").ok();
    let format_cell = |row: &CellRow, column_index: usize| match &row[column_index] {
        CellValue::Float(number) => format_float(*number, decimal_counts[column_index]),
        CellValue::List(edges)
            if edges.first().and_then(CellValue::to_edge).is_some()
                && schema.field(column_index).name() == "edges" =>
        {
            let vertex_labels = vertices_index.map_or(&[][..], |index| row[index].as_elements());
            let edges = edges.iter().filter_map(CellValue::to_edge);
            join_with_commas(edges.map(|edge| format_edge(&edge, vertex_labels, is_directed)))
        }
        other => other.to_text(),
    };
    let format_row = |row: &CellRow| (0..row.len()).map(|index| format_cell(row, index)).collect();
    rows.iter().map(format_row).collect()
}

/// Whether a field of `schema` has the metadata key `directed`, which the subgraph functions set.
pub(super) fn has_directed_edges(schema: &Schema) -> bool {
    schema.flattened_fields().iter().any(|field| field.metadata().contains_key("directed"))
}

/// Formats an edge as in `C₀ -double- O₁`, where the subscripts are vertex indices.
fn format_edge(edge: &SubgraphEdge, vertex_labels: &[CellValue], is_directed: bool) -> String {
    let to_subscript = |digit: char| char::from_u32('₀' as u32 + digit.to_digit(10)?);
    let format_vertex = |vertex_index: usize| {
        let digits = vertex_index.to_string();
        match vertex_labels.get(vertex_index).and_then(CellValue::to_label) {
            Some(label) => label.chars().chain(digits.chars().filter_map(to_subscript)).collect(),
            None => digits,
        }
    };
    let connector = edge.label.as_ref().map_or("-".to_owned(), |label| format!("-{label}-"));
    let arrowhead = if is_directed { ">" } else { "" };
    format!("{} {connector}{arrowhead} {}", format_vertex(edge.source), format_vertex(edge.target))
}

/// Returns the number of decimals that shows three significant digits of the column's smallest
/// float, and at least 3. If fewer decimals show all of its floats exactly, returns that number.
fn choose_decimal_count(rows: &[CellRow], column_index: usize) -> usize {
    let get_magnitude = |row: &CellRow| match row[column_index] {
        CellValue::Float(number) => Some(number.abs()),
        _ => None,
    };
    let magnitudes = (rows.iter().filter_map(get_magnitude))
        .filter(|magnitude| FIXED_NOTATION_RANGE.contains(magnitude));
    let min_magnitude = magnitudes.clone().fold(1.0, f64::min);
    let max_decimal_count = (2.0 - min_magnitude.log10().floor()).max(3.0) as usize;
    let is_exact = |&decimal_count: &usize| {
        let factor = 10f64.powi(decimal_count as i32);
        let mut scaled_magnitudes = magnitudes.clone().map(|magnitude| magnitude * factor);
        scaled_magnitudes.all(|scaled| (scaled - scaled.round()).abs() < 1e-6)
    };
    (1..max_decimal_count).find(is_exact).unwrap_or(max_decimal_count)
}

fn format_float(number: f64, decimal_count: usize) -> String {
    if number == 0.0 || FIXED_NOTATION_RANGE.contains(&number.abs()) {
        format!("{number:.decimal_count$}")
    } else {
        format!("{number:.2e}")
    }
}
