//! Reads sequences from a text column: as list literals, delimited text or characters.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array, StringArray};
use datafusion::arrow::datatypes::{DataType, Int32Type};
use datafusion::common::{Result, exec_err};

use crate::encoding::column_sample::ColumnSample;
use crate::encoding::lists::FlattenedLists;
use crate::encoding::text_list::{
    DelimiterEvidence, ListParser, find_delimiter, find_list, format_example, starts_with_lists,
};
use crate::encoding::transactions::InputColumn;
use crate::encoding::{build_list_type, cast_strict};

/// A text column with one sequence per row.
#[derive(Clone, Debug)]
pub struct SequenceTextColumn {
    pub column: InputColumn,
    pub separator: Option<String>,
    /// Whether text that is not a list literal is read as one event per character. False for an
    /// inferred column.
    pub allows_characters: bool,
}

/// Reads the text column of one partition.
pub struct SequenceTextReader {
    text_column: SequenceTextColumn,
    parser: ListParser,
    /// Whether the values are list literals or delimited text. Without `separator`, it is
    /// determined from the first values.
    has_lists: Option<bool>,
    /// A sample of the values that were read as characters.
    sample: ColumnSample,
    /// The first list literal among the values that were read as characters.
    list_example: Option<String>,
}

impl SequenceTextReader {
    pub fn new(text: &SequenceTextColumn) -> Self {
        Self {
            parser: ListParser::new(text.column.name(), text.separator.as_deref()),
            has_lists: (text.separator.is_some() || !text.allows_characters).then_some(true),
            text_column: text.clone(),
            sample: ColumnSample::default(),
            list_example: None,
        }
    }

    pub fn memory_size(&self) -> usize {
        self.sample.memory_size()
    }

    /// Returns a list of events for each value, or `None` if the values are characters.
    pub fn read_events(&mut self, column: &ArrayRef) -> Result<Option<ArrayRef>> {
        if self.has_lists.is_none() {
            self.has_lists = starts_with_lists(column)?;
        }
        if self.has_lists == Some(true) {
            return self.parser.parse_column(column, &build_list_type(DataType::Utf8)).map(Some);
        }
        Ok(None)
    }

    /// Returns the code points of each value of `column`.
    pub fn read_characters(&mut self, column: &ArrayRef) -> Result<FlattenedLists> {
        self.sample.add_values(column)?;
        let texts = cast_strict(column, &DataType::Utf8)?;
        let texts = texts.as_string::<i32>();
        self.list_example = self.list_example.take().or(find_list(texts).map(format_example));

        let mut code_points = Vec::new();
        let mut lengths = Vec::new();
        for text in texts {
            let start = code_points.len();
            code_points.extend(text.unwrap_or_default().chars().map(|character| character as i32));
            lengths.push((code_points.len() - start) as u32);
        }
        if self.has_lists.is_none() && !code_points.is_empty() {
            self.has_lists = Some(false);
        }
        Ok(FlattenedLists { values: Arc::new(Int32Array::from(code_points)), lengths })
    }

    /// Checks that all partitions have one format, and that characters are not delimited text.
    pub fn verify_partitions(readers: &[&Self]) -> Result<()> {
        let Some(first) = readers.first() else { return Ok(()) };
        let name = first.text_column.column.sql_name();
        let has_format =
            |has_lists| readers.iter().any(|reader| reader.has_lists == Some(has_lists));
        let characters_option = format!("sequence => string_to_array({name}, NULL)");
        if (has_format(true) && has_format(false))
            || readers.iter().any(|reader| reader.list_example.is_some())
        {
            let example = readers.iter().find_map(|reader| reader.list_example.as_deref());
            return exec_err!(
                "{name} has both plain text and lists{}; add separator => ',' to read the plain \
                 text as delimited items, or for a character per event write {characters_option}",
                example.map_or_else(String::new, |example| format!(" such as {example}"))
            );
        }

        let sample = ColumnSample::concat_partitions(readers.iter().map(|reader| &reader.sample))?;
        let is_sufficient =
            |evidence: &DelimiterEvidence| evidence.is_common && evidence.has_shared_part;
        if let Some(evidence) =
            sample.as_ref().and_then(|texts| find_delimiter(texts.as_string(), is_sufficient))
        {
            return exec_err!(
                "{name} has delimited values such as {}; to split them add separator => '{}', or \
                 for a character per event write {characters_option}",
                format_example(evidence.example),
                evidence.delimiter
            );
        }

        let hint = format!(
            "for delimited text write sequence => {name}, separator => ',', and for a character \
             per event write {characters_option}"
        );
        ListParser::verify_partitions(readers.iter().map(|reader| &reader.parser), &hint)
    }
}

/// Converts the code points from [`SequenceTextReader::read_characters`] to text.
pub fn decode_characters(code_points: &ArrayRef) -> ArrayRef {
    let decode_code_point = |&code_point: &i32| char::from_u32(code_point as u32).map(String::from);
    let code_points = code_points.as_primitive::<Int32Type>().values().iter();
    Arc::new(code_points.map(decode_code_point).collect::<StringArray>())
}
