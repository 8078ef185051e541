//! Determines which lines and which fields of a basket file are not items.

use std::collections::HashSet;

use datafusion::common::Result;

use super::options::BasketOptions;
use super::other_formats::describe_other_format;
use super::syntax::{LineSyntax, describe_separators, has_recurring_parts, has_utility_lines};
use crate::io::formats::spmf::is_metadata;
use crate::io::reader::call::ReaderCall;
use crate::io::text::cell::is_typed;
use crate::io::text::dialect::{DialectOptions, SEPARATORS};
use crate::io::text::record_reader::TextField;
use crate::io::text::sample::{
    MAX_SAMPLE_ROWS, SampleRow, ValueRecurrence, detect_null_marker, is_numbered_series,
    read_sample,
};
use crate::io::text::strings::{has_same_pattern, is_digits, split_line};
use crate::io::text::text_file::TextFile;
use crate::io::text::text_source::TextSource;

/// The maximum number of lines that are skipped as a title.
const MAX_TITLE_LINES: usize = 5;
/// Words, in the singular, that are more likely a column name than an item.
const COLUMN_WORDS: &[&str] =
    &["basket", "id", "item", "itemlist", "itemset", "order", "product", "tid", "transaction"];

/// The position and syntax of the baskets in a file.
#[derive(Clone)]
pub struct BasketLayout {
    /// The number of lines above the header, or above the baskets if there is no header.
    pub skipped_line_count: u64,
    pub has_header: bool,
    pub syntax: LineSyntax,
    /// The number of fields before the first item of a line.
    pub leading_field_count: usize,
    /// The unquoted text, such as `NA`, with which short lines are padded.
    pub null_marker: Option<String>,
}

impl BasketLayout {
    /// Detects the layout from the first lines of `source`, except for the parts that the options
    /// of `call` declare.
    ///
    /// # Errors
    ///
    /// If the layout is ambiguous, or if the file appears to be in another format.
    pub fn detect_from_source(source: &TextSource, call: &ReaderCall) -> Result<Self> {
        let file = &source.file;
        let name = &file.name;
        let mut options = BasketOptions::from_call(call)?;

        let skipped_line_count = match (options.skip, options.header) {
            (None, None) => count_title_lines(&file.read_head()?),
            (skip, _) => skip.unwrap_or(0),
        };
        let head = file.skip_lines(skipped_line_count).read_head()?;
        options.dialect.read_declaration(&head);
        let syntax = detect_syntax(&head, options.dialect, source)?;
        if syntax.has_utilities {
            // Every field has a utility, so none is an id or a column name.
            options.skip_columns.get_or_insert(0);
        }

        let text = syntax.extract_sample(&head).map_err(|cause| file.create_error(cause))?;
        // A malformed line is reported by the scan, which has its line number.
        let mut rows = read_sample(&text, syntax.dialect, skipped_line_count.saturating_add(1))
            .unwrap_or_default();
        let detect_marker = || detect_null_marker(&rows, true).map(str::to_owned);
        let null_marker = options.null_text.clone().or_else(detect_marker);
        for field in rows.iter_mut().flat_map(|row| &mut row.fields) {
            if !field.is_quoted() && null_marker.as_deref() == Some(field) {
                *field = TextField::EMPTY;
            }
        }

        // Skipped lines include the header, unless the option `header` is true.
        let skips_lines = skipped_line_count > 0 || options.skip.is_some();
        let mut header = options.header.or((skips_lines || syntax.has_utilities).then_some(false));
        let leading_field_count = match options.skip_columns {
            Some(field_count) => field_count,
            None => count_leading_fields(&rows, &mut header, file, call)?,
        };
        if leading_field_count > 0 && has_unnamed_index(&rows) {
            header.get_or_insert(true);
        }
        let Some(has_header) = header.or_else(|| detect_header(&rows)) else {
            let cause = format!(
                "this line may be a header or a basket. Use read_baskets('{name}', \
                 header => true) or header => false"
            );
            return Err(file.create_line_error(rows[0].line, cause));
        };

        let layout =
            Self { skipped_line_count, has_header, syntax, leading_field_count, null_marker };
        let body = rows.get(usize::from(has_header)..).unwrap_or_default();
        layout.check_items(body, &options, name).map_err(|cause| file.create_error(cause))?;

        if let Some(first_row) = body.first()
            && (has_header || skipped_line_count > 0)
            && options.skip.is_none()
            && options.header.is_none()
        {
            let line = first_row.line;
            call.add_note(format!(
                "{name}: the baskets start at line {line}; skip => 0 reads all lines"
            ));
        }
        Ok(layout)
    }

    /// Rejects the sampled baskets `body` of the file `name` if their fields are probably not
    /// items.
    fn check_items(
        &self,
        body: &[SampleRow],
        options: &BasketOptions,
        name: &str,
    ) -> Result<(), String> {
        let Self { has_header, leading_field_count, .. } = *self;
        if options.skip_columns.is_none() {
            if is_one_hot(body) {
                return Err(format!(
                    "the lines are flags, not items. Mine read_csv('{name}') with flags => '*', or \
                     use read_baskets with skip_columns => 0 to read them as items"
                ));
            }
            if let Some(integer) = find_integer_also_written_as_float(body) {
                return Err(format!(
                    "both {integer} and {integer}.0 occur. If they are one item, mine \
                     read_csv('{name}', header => {has_header}) with items => '*'; otherwise use \
                     read_baskets with skip_columns => {leading_field_count}"
                ));
            }
        }

        match find_inner_separator(body, leading_field_count) {
            Some(inner_separator) if leading_field_count > 0 => Err(format!(
                "the items are in one field; mine read_csv('{name}') with items => <column>, \
                 separator => '{}'",
                inner_separator.escape_ascii()
            )),
            Some(inner_separator) if options.dialect.separator.is_none() => {
                Err(describe_separators(self.syntax.dialect.separator, inner_separator))
            }
            _ => Ok(()),
        }
    }
}

/// Detects the line syntax of `head`. An error for another file format takes precedence over an
/// error for an ambiguous separator.
fn detect_syntax(head: &str, options: DialectOptions, source: &TextSource) -> Result<LineSyntax> {
    let file = &source.file;
    let syntax = LineSyntax::detect_from_head(head, options, source);
    if options.separator.is_none()
        && !has_utility_lines(head, options)
        && let Some(description) = describe_other_format(head, &file.name)
    {
        return Err(file.create_error(description));
    }
    syntax.map_err(|cause| file.create_error(cause))
}

/// Returns the number of fields, 0 or 1, that precede the items of each row. Sets an undetermined
/// `header` to true if all rows but the first have such a field.
fn count_leading_fields(
    rows: &[SampleRow],
    header: &mut Option<bool>,
    file: &TextFile,
    call: &ReaderCall,
) -> Result<usize> {
    let body = rows.get(usize::from(*header == Some(true))..).unwrap_or_default();
    let mut leading_field = find_leading_field(body);
    if header.is_none() && leading_field.is_none() {
        leading_field = rows.get(1..).and_then(find_leading_field);
        *header = leading_field.map(|_| true);
    }

    let name = &file.name;
    match leading_field {
        None => Ok(0),
        Some(LeadingField::Redundant) => {
            call.add_note(format!(
                "{name}: the first field is a line number or an item count, and is skipped; \
                 skip_columns => 0 reads it as an item"
            ));
            Ok(1)
        }
        Some(LeadingField::Ambiguous) => Err(file.create_error(format!(
            "the first field of each line looks like an id, a date or a row number. If each line \
             is a basket, use read_baskets('{name}', skip_columns => 1), or skip_columns => 0 if \
             that field is an item. If a basket has several lines, use read_csv"
        ))),
    }
}

/// Counts the title lines: lines of words that precede baskets of numeric items.
fn count_title_lines(mut head: &str) -> u64 {
    let mut lines = Vec::new();
    while !head.is_empty() && lines.len() < MAX_SAMPLE_ROWS {
        let (line, remainder) = split_line(head);
        lines.push(line);
        head = remainder;
    }

    let has_words = |line: &&str| {
        line.contains(char::is_alphabetic) && !is_metadata(line) && !line.starts_with("sep=")
    };
    let title_count = lines.iter().rposition(has_words).map_or(0, |last| last + 1);
    let (titles, body) = lines.split_at(title_count);
    let has_digits = |line: &&&str| line.contains(|character: char| character.is_ascii_digit());
    let has_numeric_item = |line: &&str| {
        line.starts_with(|character: char| character.is_ascii_digit())
            || line.split(SEPARATORS.map(char::from)).any(|field| is_digits(field.trim()))
    };
    let is_title = title_count <= MAX_TITLE_LINES
        && body.iter().filter(has_digits).count() > 2 * title_count
        && !titles.iter().any(has_numeric_item);
    if is_title { title_count as u64 } else { 0 }
}

/// A first field that is not an item.
#[derive(Clone, Copy)]
enum LeadingField {
    /// The item count or the row number, both of which can be derived from the result.
    Redundant,
    /// A field that differs from the other fields, but may be an item or an id shared by several
    /// lines.
    Ambiguous,
}

/// Classifies the first field of `rows`. Returns `None` if it appears to be an item.
fn find_leading_field(rows: &[SampleRow]) -> Option<LeadingField> {
    let first_values: Vec<_> = rows.iter().map(|row| row.get_value(0)).collect::<Option<_>>()?;
    let items = rows.iter().flat_map(|row| row.iter_values().skip(1));
    let item_count = items.clone().count();
    let are_items_words = items.clone().filter(|item| is_typed(item)).count() * 3 < item_count;
    // With numeric items, a few rows can match by chance, so more rows are required.
    let min_row_count = if are_items_words { 3 } else { 5 };
    if rows.len() < min_row_count || item_count < rows.len() {
        return None;
    }

    let numbers: Option<Vec<usize>> = first_values.iter().map(|first| first.parse().ok()).collect();
    let distinct_count = first_values.iter().collect::<HashSet<_>>().len();
    if let Some(numbers) = numbers {
        let is_count = numbers
            .iter()
            .zip(rows)
            .all(|(&number, row)| number == row.iter_values().skip(1).count());
        let is_consecutive = numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
        if (is_count && distinct_count > 1)
            || (is_consecutive && numbers[0] == 1 && are_items_words)
        {
            return Some(LeadingField::Redundant);
        } else if is_consecutive {
            return Some(LeadingField::Ambiguous);
        }
    }

    let recurrence = ValueRecurrence::new(rows);
    let has_distinct_type = are_items_words && first_values.iter().all(|first| is_typed(first));
    let has_distinct_pattern =
        first_values.iter().all(|first| has_same_pattern(first, first_values[0]))
            && !items.clone().any(|item| has_same_pattern(item, first_values[0]));
    let do_items_recur =
        items.filter(|item| recurrence.is_recurring(item)).count() * 2 > item_count;
    let is_id = distinct_count == rows.len()
        && (has_distinct_pattern || (rows.len() >= 20 && do_items_recur));
    (has_distinct_type || is_id).then_some(LeadingField::Ambiguous)
}

/// Returns whether `rows[0]` is a header, or `None` if the sample is ambiguous.
fn detect_header(rows: &[SampleRow]) -> Option<bool> {
    let [first, body @ ..] = rows else { return Some(false) };
    let recurrence = ValueRecurrence::new(rows);
    let is_series = is_numbered_series(first.iter_values());
    let resembles_item = |value: &str| {
        body.iter().flat_map(SampleRow::iter_values).any(|item| has_same_pattern(value, item))
    };
    if body.is_empty()
        || recurrence.count_recurring(first) > 0
        || first.iter_values().all(resembles_item)
    {
        // pandas pads every row to the width of its default header, `0,1,2`.
        let is_padded = |row: &SampleRow| row.fields.len() == first.compute_extent();
        let may_be_header = is_series
            && first.get_value(0) == Some("0")
            && body.iter().all(is_padded)
            && body.iter().any(|row| row.compute_extent() < first.compute_extent());
        return (!may_be_header).then_some(false);
    }
    if is_series {
        return Some(true);
    }

    // No value of the first row recurs. The row is classified as a basket only if at least 5% of
    // the other rows also have no recurring value.
    let unique_count = body.iter().filter(|row| recurrence.count_recurring(row) == 0).count();
    let mut words = first
        .iter_values()
        .flat_map(|value| value.split(|character: char| !character.is_alphabetic()));
    let is_column_word =
        |word: &str| COLUMN_WORDS.contains(&word.to_lowercase().trim_end_matches('s'));
    // A title differs from the next row by an empty line below it, or by trailing empty fields.
    let is_padded = |row: &SampleRow| row.compute_extent() < row.fields.len();
    let has_gap_below =
        |index: usize| rows.get(index + 1).is_some_and(|next| next.line > rows[index].next_line);
    let is_separated_from_body = (has_gap_below(0) && !has_gap_below(1))
        || (is_padded(first) && !body.iter().any(is_padded));
    (unique_count * 20 >= body.len() && !is_separated_from_body && !words.any(is_column_word))
        .then_some(false)
}

/// Whether only the first row lacks a first field, as the header of a data frame does.
fn has_unnamed_index(rows: &[SampleRow]) -> bool {
    let [first, body @ ..] = rows else { return false };
    first.get_value(0).is_none() && body.iter().all(|row| row.get_value(0).is_some())
}

/// Finds an integer that occurs both as `7` and as `7.0`. pandas writes the integers of a padded
/// column as floats.
fn find_integer_also_written_as_float<'a>(rows: &'a [SampleRow]) -> Option<&'a str> {
    let values = rows.iter().flat_map(SampleRow::iter_values);
    let integers: HashSet<_> = values.clone().filter(|value| is_digits(value)).collect();
    values.filter_map(|value| value.strip_suffix(".0")).find(|value| integers.contains(value))
}

/// Whether the rows look like a one-hot table: equal widths of three or more fields, and at most
/// two distinct values.
fn is_one_hot(rows: &[SampleRow]) -> bool {
    let width = rows.first().map_or(0, |row| row.fields.len());
    rows.len() > 1
        && rows.iter().all(|row| row.fields.len() == width)
        && rows.iter().any(|row| row.iter_values().count() > 2)
        && ValueRecurrence::new(rows).distinct_count() <= 2
}

/// If every row has a single item, returns a separator that splits the items into recurring parts.
fn find_inner_separator(rows: &[SampleRow], leading_field_count: usize) -> Option<u8> {
    if rows.iter().any(|row| row.compute_extent().saturating_sub(leading_field_count) > 1) {
        return None;
    }
    let items = rows.iter().filter_map(|row| row.get_value(leading_field_count));
    let mut candidates = SEPARATORS.into_iter().chain([b' ']);
    candidates.find(|&separator| has_recurring_parts(items.clone(), separator))
}
