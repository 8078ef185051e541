//! Parses a text column with a list in each cell into a list array.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray, StringBuilder, StructArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::{Result, exec_datafusion_err, exec_err};

use super::detection::{format_example, is_missing_marker};
use crate::common::list_literal::{
    Notation, ParsedValue, has_list_prefix, parse_list, parse_r_range,
};
use crate::encoding::{cast_strict, get_element_type};

/// Parses the batches of one partition of a column.
///
/// A cell's meaning can depend on the other cells: `tea` is a list of one element only in a column
/// that R wrote. The parser records an example of each ambiguous kind of cell for
/// [`Self::verify_partitions`].
pub struct ListParser {
    column_name: String,
    separator: Option<String>,
    /// The first cell that is not a list literal or, with `separator`, the first such part of a
    /// cell.
    plain_example: Option<String>,
    /// A cell such as `[deleted]`, which is either a list or a word in brackets.
    bracketed_example: Option<String>,
    /// A cell such as `10:30`, which is a range only among R's numeric vectors.
    range_example: Option<String>,
    /// Whether some cell is an R vector such as `c(1, 2)`.
    has_r_vector: bool,
    /// Whether some list has a quoted element.
    has_quotes: bool,
}

impl ListParser {
    pub fn new(column_name: &str, separator: Option<&str>) -> Self {
        Self {
            column_name: column_name.into(),
            separator: separator.map(String::from),
            plain_example: None,
            bracketed_example: None,
            range_example: None,
            has_r_vector: false,
            has_quotes: false,
        }
    }

    /// Returns a list of `element_type` for each cell of `column`, and NULL for a NULL cell.
    pub fn parse_column(&mut self, column: &ArrayRef, element_type: &DataType) -> Result<ArrayRef> {
        let cells = cast_strict(column, &DataType::Utf8)?;
        let has_events = matches!(element_type, DataType::List(_));
        let separator = self.separator.clone();
        let mut elements = Vec::new();
        let mut lengths = Vec::with_capacity(cells.len());
        for cell in cells.as_string::<i32>() {
            let start = elements.len();
            let cell = cell.unwrap_or_default();
            match &separator {
                Some(separator) => self.split_cell(cell, separator, has_events, &mut elements)?,
                None => elements.extend(self.parse_cell(cell.trim())?),
            }
            lengths.push(elements.len() - start);
        }
        let values = self.build_array(elements, element_type)?;
        build_lists_from_lengths(lengths, values, cells.logical_nulls())
    }

    /// Parses a cell of a column without `separator`. A cell that is not a list is a single
    /// element.
    fn parse_cell<'a>(&mut self, cell: &'a str) -> Result<Vec<ParsedValue<'a>>> {
        if let Some(elements) = self.parse_literal(cell, ",") {
            Ok(elements)
        } else if cell.is_empty() || is_missing_marker(cell) {
            Ok(Vec::new())
        } else if let Some(range) = parse_r_range(cell) {
            record_example(&mut self.plain_example, cell);
            record_example(&mut self.range_example, cell);
            Ok(range)
        } else {
            self.reject_malformed(cell, ",")?;
            record_example(&mut self.plain_example, cell);
            Ok(vec![ParsedValue::Scalar(cell.into())])
        }
    }

    /// Appends the elements of a cell of a column with `separator`. If `has_events`, an element can
    /// itself be a list.
    fn split_cell<'a>(
        &mut self,
        cell: &'a str,
        separator: &str,
        has_events: bool,
        elements: &mut Vec<ParsedValue<'a>>,
    ) -> Result<()> {
        let trimmed = cell.trim();
        if has_list_prefix(trimmed) {
            // `{a,b}` in a column such as `{a,b} > {c}` is one event, not a list of events.
            let is_event = has_events && separator != "," && !trimmed.contains(separator);
            let has_commas = separator.trim().is_empty() && trimmed.contains(',');
            if is_event && let Some(list) = self.parse_literal(trimmed, ",") {
                elements.push(ParsedValue::List(list));
                return Ok(());
            }
            let list_separator = if has_commas { "," } else { separator };
            if let Some(list) = self.parse_literal(trimmed, list_separator) {
                elements.extend(list);
                return Ok(());
            }
            self.reject_malformed(trimmed, separator)?;
        }

        let mut push_part = |part: &'a str| {
            let part = part.trim();
            if has_events && let Some(event) = self.parse_literal(part, ",") {
                elements.push(ParsedValue::List(event));
            } else if !part.is_empty() {
                record_example(&mut self.plain_example, part);
                elements.push(ParsedValue::Scalar(part.into()));
            }
        };
        match separator.as_bytes() {
            &[byte] => cell.split(char::from(byte)).for_each(&mut push_part),
            _ => cell.split(separator).for_each(&mut push_part),
        }
        Ok(())
    }

    /// Calls `parse_list`, and records which notation `text` uses.
    fn parse_literal<'a>(
        &mut self,
        text: &'a str,
        separator: &str,
    ) -> Option<Vec<ParsedValue<'a>>> {
        let elements = parse_list(text, separator)?;
        let has_quotes = text.contains(['\'', '"']);
        self.has_quotes |= has_quotes;
        self.has_r_vector |= Notation::from_text(text) == Notation::R;
        if !has_quotes && matches!(elements[..], [ParsedValue::Scalar(_)]) {
            record_example(&mut self.bracketed_example, text);
        }
        Some(elements)
    }

    /// Rejects a cell that failed to parse if splitting it would leave list syntax in an item.
    fn reject_malformed(&self, cell: &str, separator: &str) -> Result<()> {
        let first_part = cell.split(separator).next().unwrap_or_default();
        let content = first_part.trim_start_matches(char::is_alphabetic);
        let Some(content) = content.strip_prefix(['[', '{', '(']) else { return Ok(()) };
        let is_unclosed = !content.contains([']', '}', ')']);
        let is_quoted = content.starts_with(['\'', '"']);
        let is_list = first_part.starts_with(['[', '{']) || first_part.starts_with("c(");
        if is_unclosed && (is_quoted || (is_list && cell.ends_with([']', '}']))) {
            let name = &self.column_name;
            return exec_err!(
                "{name} has the value {}, which starts like a list but is truncated or malformed; \
                 export the complete lists, or split the text without parsing it, with \
                 string_to_array({name}, '{separator}')",
                format_example(cell)
            );
        }
        Ok(())
    }

    /// Checks that the cells of all partitions have one consistent interpretation. `hint` is
    /// appended to the error for a column of plain text, and names the options that read such a
    /// column.
    pub fn verify_partitions<'p>(
        parsers: impl Iterator<Item = &'p Self> + Clone,
        hint: &str,
    ) -> Result<()> {
        let find_example = |get_example: fn(&Self) -> &Option<String>| {
            parsers.clone().find_map(|parser| get_example(parser).as_deref())
        };
        let (Some(first), Some(plain_example)) =
            (parsers.clone().next(), find_example(|parser| &parser.plain_example))
        else {
            return Ok(());
        };
        let name = &first.column_name;
        let has_r_vector = parsers.clone().any(|parser| parser.has_r_vector);
        let has_quotes = parsers.clone().any(|parser| parser.has_quotes);
        let bracketed_example = find_example(|parser| &parser.bracketed_example);
        match (&first.separator, bracketed_example, find_example(|parser| &parser.range_example)) {
            (Some(separator), Some(bracketed_example), _) => exec_err!(
                "{name} has both {plain_example} and {bracketed_example}, which is either a list \
                 or an item in brackets; to keep the brackets, replace separator => with \
                 string_to_array({name}, '{separator}')"
            ),
            (None, ..) if !has_r_vector => exec_err!(
                "{name} has the value {plain_example}, which is not a list such as ['a', 'b']; \
                 {hint}"
            ),
            (None, _, Some(range)) if has_quotes => exec_err!(
                "{name} has the value {range}, which is either text or an R range; export the \
                 column as JSON or Parquet"
            ),
            _ => Ok(()),
        }
    }

    /// Converts `values` to an array of `data_type`. Where a list is expected, any other value is a
    /// list of one element.
    fn build_array(&self, values: Vec<ParsedValue>, data_type: &DataType) -> Result<ArrayRef> {
        if let DataType::Struct(fields) = data_type {
            return self.build_struct_array(values, fields);
        }
        let Some(element_type) = get_element_type(data_type) else {
            return self.build_scalar_array(values, data_type);
        };
        let mut elements = Vec::with_capacity(values.len());
        let mut lengths = Vec::with_capacity(values.len());
        for value in values {
            let start = elements.len();
            match value {
                ParsedValue::List(list) => elements.extend(list),
                single => elements.push(single),
            }
            lengths.push(elements.len() - start);
        }
        build_lists_from_lengths(lengths, self.build_array(elements, element_type)?, None)
    }

    fn build_scalar_array(
        &self,
        values: Vec<ParsedValue>,
        data_type: &DataType,
    ) -> Result<ArrayRef> {
        let name = &self.column_name;
        let mut builder = StringBuilder::with_capacity(values.len(), 8 * values.len());
        for value in &values {
            match value {
                ParsedValue::Null => builder.append_null(),
                ParsedValue::Scalar(text) => builder.append_value(text),
                ParsedValue::List(_) | ParsedValue::Record(_) => {
                    return exec_err!(
                        "{name} has a nested list or record where a single item is expected; if \
                         the lists are sequences of events, pass the column as sequence =>"
                    );
                }
            }
        }

        let texts: ArrayRef = Arc::new(builder.finish());
        let typed_values = cast_strict(&texts, data_type).map_err(|error| {
            exec_datafusion_err!(
                "the elements of {name} must be {data_type}, as in the input: {}",
                error.message()
            )
        })?;
        if data_type.is_integer() && *cast_strict(&typed_values, &DataType::Utf8)? != *texts {
            return exec_err!(
                "{name} has codes such as 007, but the input has {data_type} values; read the \
                 input's column as text, with text => in read_csv"
            );
        }
        Ok(typed_values)
    }

    /// Converts records, and tuples that have the `fields` in order, to a struct array.
    fn build_struct_array(&self, values: Vec<ParsedValue>, fields: &Fields) -> Result<ArrayRef> {
        let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        let create_element_error = |actual: String| {
            exec_datafusion_err!(
                "each element of {} must be a record with fields among {}, or a tuple of 2 or 3 \
                 values; got {actual}",
                self.column_name,
                names.join(", ")
            )
        };
        let mut columns: Vec<Vec<ParsedValue>> = fields.iter().map(|_| Vec::new()).collect();
        for (row, value) in values.into_iter().enumerate() {
            columns.iter_mut().for_each(|column| column.push(ParsedValue::Null));
            match value {
                ParsedValue::Record(entries) => {
                    for (key, entry) in entries {
                        let index = names.iter().position(|name| name.eq_ignore_ascii_case(&key));
                        let Some(index) = index else {
                            return Err(create_element_error(format!("the field {key}")));
                        };
                        columns[index][row] = entry;
                    }
                }
                ParsedValue::List(entries) if (2..=3).contains(&entries.len()) => {
                    columns.iter_mut().zip(entries).for_each(|(column, entry)| column[row] = entry);
                }
                ParsedValue::List(entries) => {
                    let length = entries.len();
                    return Err(create_element_error(format!("a tuple of length {length}")));
                }
                ParsedValue::Scalar(text) => {
                    return Err(create_element_error(format_example(&text)));
                }
                ParsedValue::Null => return Err(create_element_error("NULL".to_owned())),
            }
        }
        let arrays = columns.into_iter().zip(fields);
        let arrays = arrays.map(|(column, field)| self.build_array(column, field.data_type()));
        Ok(Arc::new(StructArray::try_new(fields.clone(), arrays.collect::<Result<_>>()?, None)?))
    }
}

fn build_lists_from_lengths(
    lengths: Vec<usize>,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if values.len() > i32::MAX as usize {
        return exec_err!(
            "list column has {} values in one batch, and the maximum is {}; reduce \
             datafusion.execution.batch_size",
            values.len(),
            i32::MAX
        );
    }
    let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), values, nulls)?))
}

/// Stores `text` in `example` if `example` is `None`.
#[inline]
fn record_example(example: &mut Option<String>, text: &str) {
    example.get_or_insert_with(|| format_example(text));
}
