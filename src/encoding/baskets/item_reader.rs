//! Extracts the items of each row from the columns that `items` or `item` names.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{interleave, nullif};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err};

use crate::encoding::lists::{FlattenedLists, flatten_lists};
use crate::encoding::numbers::find_fraction;
use crate::encoding::role_check::{InferredRoles, RoleCheck};
use crate::encoding::text_list::{ListParser, is_missing_marker, starts_with_lists};
use crate::encoding::transactions::InputColumn;
use crate::encoding::{cast_strict, format_literal, get_element_type, normalize_type};

/// The input column or columns whose values are items.
#[derive(Clone, Debug)]
pub enum ItemColumn {
    /// A list of items in each row.
    List(InputColumn),
    /// A list literal or, with `separator`, delimited text in each row.
    Text { column: InputColumn, separator: Option<String> },
    /// At most one item in each of `columns`. `combined` has the name and type of the items.
    Multiple { combined: InputColumn, columns: Vec<InputColumn> },
    /// One item in each row.
    Single(InputColumn),
    /// An inferred item column: one item in each row, or a list if the values are list literals.
    Inferred(Arc<InferredRoles>),
}

impl ItemColumn {
    pub fn input_column(&self) -> &InputColumn {
        match self {
            Self::List(column)
            | Self::Text { column, .. }
            | Self::Multiple { combined: column, .. }
            | Self::Single(column) => column,
            Self::Inferred(roles) => &roles.item,
        }
    }

    pub(super) fn item_type(&self) -> &DataType {
        match self {
            Self::List(input_column) => {
                get_element_type(input_column.data_type()).unwrap_or(&DataType::Null)
            }
            Self::Text { .. } => &DataType::Utf8,
            _ => self.input_column().data_type(),
        }
    }
}

/// The items of a batch.
pub struct RowItems {
    pub values: ArrayRef,
    /// The end offset of each row in `values`. `None` if each row has one item.
    pub end_offsets: Option<Vec<u32>>,
}

/// Reads the items of one partition.
pub struct ItemReader {
    column: ItemColumn,
    parser: ListParser,
    role_check: Option<RoleCheck>,
    /// Whether an inferred column contains list literals. Determined from the first values.
    has_lists: Option<bool>,
    /// The first missing-value marker, such as `NA`, found in a column that also contains items.
    missing_marker: Option<String>,
    /// Whether an empty cell occurs in a column that also contains items.
    has_empty_cell: bool,
}

impl ItemReader {
    pub fn new(column: &ItemColumn) -> Self {
        let separator = match column {
            ItemColumn::Text { separator, .. } => separator.as_deref(),
            _ => None,
        };
        let role_check = match column {
            ItemColumn::Inferred(roles) => Some(RoleCheck::new(roles)),
            _ => None,
        };
        Self {
            parser: ListParser::new(column.input_column().name(), separator),
            column: column.clone(),
            role_check,
            has_lists: None,
            missing_marker: None,
            has_empty_cell: false,
        }
    }

    pub fn memory_size(&self) -> usize {
        self.role_check.as_ref().map_or(0, RoleCheck::memory_size)
    }

    pub fn read_batch(&mut self, batch: &RecordBatch) -> Result<RowItems> {
        let column = self.column.input_column().get_array(batch);
        if let Some(check) = &mut self.role_check {
            check.add_batch(batch)?;
            if self.has_lists.is_none() && normalize_type(column.data_type()) == DataType::Utf8 {
                self.has_lists = starts_with_lists(column)?;
            }
        }

        let lists = match &self.column {
            ItemColumn::List(_) => Arc::clone(column),
            ItemColumn::Text { .. } => self.parser.parse_column(column, &DataType::Utf8)?,
            ItemColumn::Inferred(_) if self.has_lists == Some(true) => {
                self.parser.parse_column(column, &DataType::Utf8)?
            }
            ItemColumn::Multiple { combined, columns } => {
                return self.read_columns(&columns.clone(), &combined.data_type().clone(), batch);
            }
            _ => return Ok(RowItems { values: Arc::clone(column), end_offsets: None }),
        };

        let FlattenedLists { values, lengths } = flatten_lists(&lists)?;
        let mut end_offsets = lengths;
        let mut end = 0;
        for entry in &mut end_offsets {
            end += *entry;
            *entry = end;
        }
        Ok(RowItems { values, end_offsets: Some(end_offsets) })
    }

    /// Reads [`ItemColumn::Multiple`]: the items of a row are its cells that are not missing.
    fn read_columns(
        &mut self,
        input_columns: &[InputColumn],
        item_type: &DataType,
        batch: &RecordBatch,
    ) -> Result<RowItems> {
        let mut columns = Vec::new();
        for input_column in input_columns {
            let column = self.remove_padding(input_column, item_type, batch)?;
            columns.push(cast_strict(&column, item_type)?);
        }

        let mut cells = Vec::new();
        let mut end_offsets = Vec::with_capacity(batch.num_rows());
        for row in 0..batch.num_rows() {
            let non_null_columns = (0..columns.len()).filter(|&index| columns[index].is_valid(row));
            cells.extend(non_null_columns.map(|index| (index, row)));
            end_offsets.push(cells.len() as u32);
        }
        let columns: Vec<_> = columns.iter().map(AsRef::as_ref).collect();
        Ok(RowItems { values: interleave(&columns, &cells)?, end_offsets: Some(end_offsets) })
    }

    /// Returns the values of `input_column`, with NULL for NaN, empty text and missing-value
    /// markers.
    fn remove_padding(
        &mut self,
        input_column: &InputColumn,
        item_type: &DataType,
        batch: &RecordBatch,
    ) -> Result<ArrayRef> {
        let column =
            cast_strict(input_column.get_array(batch), &normalize_type(input_column.data_type()))?;
        if column.data_type().is_floating() {
            let numbers = cast_strict(&column, &DataType::Float64)?;
            let is_nan =
                BooleanArray::from_unary(numbers.as_primitive::<Float64Type>(), f64::is_nan);
            let column = nullif(&column, &is_nan)?;
            // pandas writes an integer column with missing values as floats, but 7.0 is the item 7.
            return match find_fraction(&column)? {
                _ if item_type.is_floating() => Ok(column),
                None => cast_strict(&column, &DataType::Int64),
                Some(row) => exec_err!(
                    "{} has the non-integer value {}, but the other columns of items are \
                     {item_type}; if it is not an item column, omit it from items => [a, b], and \
                     otherwise read it as text, with text => in read_csv",
                    input_column.name(),
                    format_literal(&column, row)
                ),
            };
        }

        let Some(texts) = column.as_string_opt::<i32>() else { return Ok(column) };
        let is_padding = |text: &str| text.is_empty() || is_missing_marker(text);
        if !texts.iter().flatten().all(is_padding) {
            self.has_empty_cell |= texts.iter().any(|text| text.is_none_or(str::is_empty));
            let marker = texts.iter().flatten().find(|text| is_missing_marker(text));
            self.missing_marker = self.missing_marker.take().or(marker.map(String::from));
        }
        Ok(nullif(&column, &BooleanArray::from_unary(texts, is_padding))?)
    }

    /// Returns an error if `readers` disagree on the list format, found ambiguous cells, or sampled
    /// values that contradict the inferred roles.
    pub fn verify_partitions(readers: &[&Self]) -> Result<()> {
        let Some(first) = readers.first() else { return Ok(()) };
        let name = first.column.input_column().sql_name();
        let hint = format!(
            "for delimited text write items => {name}, separator => ',', and for a row per item \
             write id => <column>, item => {name}"
        );

        let has_format =
            |has_lists| readers.iter().any(|reader| reader.has_lists == Some(has_lists));
        if has_format(true) && has_format(false) {
            return exec_err!(
                "only some values of {name} are lists; for lists write items => {name}, {hint}"
            );
        }
        if readers.iter().any(|reader| reader.has_empty_cell)
            && let Some(marker) = readers.iter().find_map(|reader| reader.missing_marker.as_ref())
        {
            return exec_err!(
                "the columns of items have both empty cells and '{marker}', which is either an \
                 item or a missing value; to keep it write items => make_array(a, b), and to drop \
                 it write items => [nullif(a, '{marker}'), nullif(b, '{marker}')]"
            );
        }

        RoleCheck::verify_partitions(
            readers.iter().filter_map(|reader| reader.role_check.as_ref()),
        )?;
        ListParser::verify_partitions(readers.iter().map(|reader| &reader.parser), &hint)
    }
}
