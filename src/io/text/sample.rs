//! The first rows of a file, from which its layout is inferred.

use std::collections::HashMap;

use super::record_reader::{Dialect, QuoteError, RecordReader, TextField};

pub const MAX_SAMPLE_ROWS: usize = 1000;
/// The missing-value markers with which programs such as R and pandas pad short rows.
const NULL_MARKERS: [&str; 4] = ["NA", "NULL", "nan", "NaN"];

/// A record with at least one value.
pub struct SampleRow<'a> {
    pub line: u64,
    /// The line number after this record.
    pub next_line: u64,
    pub fields: Vec<TextField<'a>>,
}

impl SampleRow<'_> {
    /// Iterates over the fields that are not empty.
    pub fn iter_values(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.fields.iter().map(|field| &**field).filter(|field| !field.is_empty())
    }

    /// Returns the number of fields up to and including the last one that is not empty.
    pub fn compute_extent(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    /// Returns the field at `index`, unless it is empty or absent.
    pub fn get_value(&self, index: usize) -> Option<&str> {
        self.fields.get(index).map(|field| &**field).filter(|field| !field.is_empty())
    }
}

/// Reads up to `MAX_SAMPLE_ROWS` non-empty records from `head`.
///
/// Fails only if the first record is malformed: `head` may end within quotes, and the pass over the
/// whole file reports any later error.
pub fn read_sample(
    head: &str,
    dialect: Dialect,
    first_line: u64,
) -> Result<Vec<SampleRow<'_>>, QuoteError> {
    let mut records = RecordReader::new(head, dialect, first_line);
    let mut rows = Vec::new();
    while rows.len() < MAX_SAMPLE_ROWS {
        let line = records.line_number;
        let mut fields = Vec::new();
        match records.read_record(&mut fields) {
            Ok(true) if fields.iter().all(|field| field.is_empty()) => {}
            Ok(true) => rows.push(SampleRow { line, next_line: records.line_number, fields }),
            Err(error) if rows.is_empty() => return Err(error),
            Ok(false) | Err(_) => break,
        }
    }
    Ok(rows)
}

/// The occurrences of one value in a sample.
struct Occurrences {
    first_row: usize,
    first_column: usize,
    is_in_several_rows: bool,
    is_in_several_columns: bool,
}

/// Records which values of a sample recur. Items of baskets recur in any column, values of a table
/// recur in their own column, and names in a header do not recur.
pub struct ValueRecurrence<'a> {
    values: HashMap<&'a str, Occurrences>,
    /// The number of cells that repeat a value within the first row that has it.
    duplicate_count: usize,
}

impl<'a> ValueRecurrence<'a> {
    pub fn new(rows: &'a [SampleRow]) -> Self {
        let mut values = HashMap::<_, Occurrences>::new();
        let mut duplicate_count = 0;
        for (row_index, row) in rows.iter().enumerate() {
            for (column, value) in row.iter_values().enumerate() {
                let occurrences = values.entry(value).or_insert(Occurrences {
                    first_row: row_index,
                    first_column: column,
                    is_in_several_rows: false,
                    is_in_several_columns: false,
                });
                let is_other_row = occurrences.first_row != row_index;
                let is_other_column = occurrences.first_column != column;
                occurrences.is_in_several_rows |= is_other_row;
                occurrences.is_in_several_columns |= is_other_row && is_other_column;
                duplicate_count += usize::from(!is_other_row && is_other_column);
            }
        }
        Self { values, duplicate_count }
    }

    pub fn distinct_count(&self) -> usize {
        self.values.len()
    }

    /// Whether `value` occurs in more than one row.
    pub fn is_recurring(&self, value: &str) -> bool {
        self.values.get(value).is_some_and(|occurrences| occurrences.is_in_several_rows)
    }

    /// Counts the values of `row` that occur in more than one row.
    pub fn count_recurring(&self, row: &SampleRow) -> usize {
        row.iter_values().filter(|value| self.is_recurring(value)).count()
    }

    /// Whether the values are distributed like basket items: at least a third of the recurring
    /// values occur in several columns, and duplicates within a row are rare.
    pub fn has_item_values(&self) -> bool {
        let recurring = self.values.values().filter(|occurrences| occurrences.is_in_several_rows);
        let multi_column_count =
            recurring.clone().filter(|value| value.is_in_several_columns).count();
        multi_column_count > 0
            && multi_column_count * 3 >= recurring.count()
            && self.duplicate_count * 4 <= self.values.len()
    }
}

/// Detects the unquoted text that represents a missing value in `rows`. It is either the only
/// unquoted text, as R writes it, or, if `may_be_padded`, a marker that occurs only at the ends of
/// rows.
pub fn detect_null_marker(rows: &[SampleRow], may_be_padded: bool) -> Option<&'static str> {
    let fields = rows.iter().flat_map(|row| &row.fields);
    let is_word = |field: &&TextField| {
        field.starts_with(char::is_alphabetic)
            && !["TRUE", "FALSE", "Inf", "NaN"].contains(&&***field)
    };
    let mut plain_words = fields.clone().filter(|field| !field.is_quoted()).filter(is_word);
    let is_all_text_quoted = fields.clone().filter(is_word).any(TextField::is_quoted)
        && plain_words.all(|word| NULL_MARKERS.contains(&&**word));
    let is_marker = |marker: &&str| {
        let is_padded = |row: &SampleRow| row.iter_values().rev().take(2).eq([*marker; 2]);
        let is_only_at_end = |row: &SampleRow| {
            !row.iter_values()
                .rev()
                .skip_while(|value| value == marker)
                .any(|value| value == *marker)
        };
        (is_all_text_quoted
            && fields.clone().any(|field| !field.is_quoted() && **field == **marker))
            || (may_be_padded && rows.iter().any(is_padded) && rows.iter().all(is_only_at_end))
    };
    // R's marker `NA` may occur for the first time after the sample.
    NULL_MARKERS.into_iter().find(is_marker).or(is_all_text_quoted.then_some("NA"))
}

/// Whether the `names` end in a numbered series such as `0,1,2` or `id,Item 1,Item 2`.
pub fn is_numbered_series<'a>(names: impl DoubleEndedIterator<Item = &'a str>) -> bool {
    let split_number = |name: &'a str| {
        let prefix = name.trim_end_matches(|character: char| character.is_ascii_digit());
        Some((prefix, name[prefix.len()..].parse::<usize>().ok()?))
    };
    let mut names = names.rev();
    let Some((prefix, last)) = names.next().and_then(split_number) else { return false };
    let is_in_series =
        |&(name, number): &(&'a str, usize)| split_number(name) == Some((prefix, number));
    let earlier_count = names.zip((0..last).rev()).take_while(is_in_series).count();
    earlier_count > 0 && last - earlier_count <= 1
}

/// The most frequent value of a collection, and its frequency.
pub struct Mode {
    pub value: usize,
    pub count: usize,
}

/// Returns the most frequent of `values`. A tie selects the greater value.
pub fn find_mode(values: impl Iterator<Item = usize>) -> Option<Mode> {
    let mut counts = HashMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    let modes = counts.into_iter().map(|(value, count)| Mode { value, count });
    modes.max_by_key(|mode| (mode.count, mode.value))
}
