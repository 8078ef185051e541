//! `read_sequences`: one sequence per line, in the formats of SPMF.

mod builders;

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;

use self::builders::{ItemRowBuilder, SequenceBuilder, SequenceRowBuilder};
use super::spmf::{ItemNames, is_metadata};
use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::reader::option::ReaderOption;
use crate::io::text::line_table::{LineParser, create_line_table};
use crate::io::text::options::ENCODING;
use crate::io::text::prescan::visit_lines;
use crate::io::text::strings::is_digits;
use crate::io::text::text_file::TextFile;

const IGNORE_TIMES: ReaderOption<bool> = ReaderOption::new_boolean(
    "ignore_times",
    "If true, timestamps are ignored and the result has the columns `id` and `sequence`.",
);

pub static READ_SEQUENCES: Reader = Reader {
    name: "read_sequences",
    summary: "Reads sequences in SPMF's text format, in which -1 ends an event and -2 ends a \
              sequence, and returns the columns `id` and `sequence`. If the events have \
              timestamps, as in `<5>`, it returns one row per item with the columns `id`, `time` \
              and `item`. Items are read as text.",
    options: &[IGNORE_TIMES.to_documentation(), ENCODING.to_documentation()],
    example: "SELECT * FROM read_sequences('sequences.txt')",
    open: open_table,
};

const EVENT_END: &str = "-1";
const SEQUENCE_END: &str = "-2";

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let file = TextFile::from_call(call)?;
    let ignores_times = call.parse_option(&IGNORE_TIMES)? == Some(true);
    let id_field = Field::new("id", DataType::Int64, false);
    if !ignores_times && starts_with_timestamp(&file, call)? {
        let time_field = Field::new("time", DataType::Int64, false);
        let item_field = Field::new("item", DataType::Utf8, true);
        let schema = Arc::new(Schema::new(vec![id_field, time_field, item_field]));
        return create_line_table(file, schema, SequenceParser::<ItemRowBuilder>::default);
    }

    let event_type = DataType::new_list(DataType::Utf8, true);
    let sequence_field = Field::new("sequence", DataType::new_list(event_type, true), false);
    let schema = Arc::new(Schema::new(vec![id_field, sequence_field]));
    create_line_table(file, schema, move || SequenceParser {
        builder: SequenceRowBuilder::new(ignores_times),
        ..Default::default()
    })
}

/// Whether the first event of the file has a timestamp.
fn starts_with_timestamp(file: &TextFile, call: &ReaderCall) -> Result<bool> {
    let mut has_timestamp = false;
    visit_lines(file, call, |line| match line.split_whitespace().next() {
        Some(word) if word != SEQUENCE_END && !is_metadata(line) => {
            has_timestamp = matches!(parse_token(word, false), Ok(SequenceToken::Timestamp(_)));
            Ok(ControlFlow::Break(()))
        }
        _ => Ok(ControlFlow::Continue(())),
    })?;
    Ok(has_timestamp)
}

/// A word of a sequence, other than its terminator -2.
enum SequenceToken<'a> {
    Item(&'a str),
    Timestamp(i64),
    EventEnd,
}

#[inline]
fn parse_token(word: &str, has_utilities: bool) -> Result<SequenceToken<'_>, String> {
    match word.as_bytes() {
        _ if word == EVENT_END => Ok(SequenceToken::EventEnd),
        _ if word == SEQUENCE_END => Err("-2 must be last: a line contains one sequence".into()),
        [b'-', ..] if is_digits(&word[1..]) => Err(format!(
            "{word} is neither an item nor the separator -1 or -2; \
             multidimensional sequences are not supported"
        )),
        [b'<', b'0'..=b'9', .., b'>'] | [b'<', b'-', b'0'..=b'9', .., b'>'] => {
            let time = word[1..word.len() - 1].parse();
            time.map(SequenceToken::Timestamp)
                .map_err(|_| format!("timestamp {word} is not an integer"))
        }
        [.., b']' | b')'] => Ok(SequenceToken::Item(strip_value(word, has_utilities))),
        _ => Ok(SequenceToken::Item(word)),
    }
}

/// Removes the utility from `7[20]` and the value from `7(20)`. A word such as `argv[1]` is one
/// item, unless its line is known to have utilities.
fn strip_value(word: &str, has_utilities: bool) -> &str {
    let is_annotated = |(item, value): &(&str, &str)| {
        (has_utilities || is_digits(item)) && value.parse::<f64>().is_ok()
    };
    let parts = word[..word.len() - 1].rsplit_once(['[', '(']);
    parts.filter(is_annotated).map_or(word, |(item, _)| item)
}

/// Validates each line, and passes its tokens to a [`SequenceBuilder`].
#[derive(Default)]
struct SequenceParser<B> {
    builder: B,
    item_names: ItemNames,
    sequence_count: i64,
    /// Whether the first sequence ends in -2. A line that differs is an error, because the file may
    /// be truncated, or a sequence may span several lines.
    has_terminators: Option<bool>,
}

impl<B: SequenceBuilder> SequenceParser<B> {
    /// Reads a line that starts with `#`, `%` or `@`, and rejects it if it may be a sequence.
    fn read_metadata(&mut self, line: &str) -> Result<(), String> {
        let mut words = line.split_whitespace();
        let first_word = words.next().unwrap_or_default();
        let may_be_item = first_word[1..].starts_with(char::is_alphabetic);
        if may_be_item && words.next_back() == Some(SEQUENCE_END) {
            return Err(format!(
                "'{first_word:.60}' may start a comment or a sequence; put a space after the first \
                 character of a comment, or name the item in a line such as \
                 @ITEM=1={first_word:.60}"
            ));
        }
        self.item_names.read_metadata(line)
    }

    /// Checks that the line ends with the same terminator as the first sequence.
    fn check_last_word(&mut self, last_word: Option<&str>) -> Result<(), String> {
        let is_terminated = last_word == Some(SEQUENCE_END);
        match *self.has_terminators.get_or_insert(is_terminated) {
            true if is_terminated => Ok(()),
            false if last_word == Some(EVENT_END) => Ok(()),
            false if is_terminated => Err("this line ends in -2 but the lines above do not; \
                 put each sequence on one line that ends in -2"
                .into()),
            _ => Err(format!(
                "a sequence must end in -2, as in `1 2 -1 3 -1 -2`, but this line ends in '{:.60}'",
                last_word.unwrap_or_default()
            )),
        }
    }
}

impl<B: SequenceBuilder> LineParser for SequenceParser<B> {
    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        if is_metadata(line) {
            return self.read_metadata(line);
        }
        let mut words = line.split_whitespace();
        let mut last_word = words.next_back();
        let has_utilities = last_word.is_some_and(|word| word.starts_with("SUtility:"));
        if has_utilities {
            last_word = words.next_back();
        }
        self.check_last_word(last_word)?;

        self.sequence_count += 1;
        let id = self.sequence_count;
        let mut is_event_open = false;
        for word in words {
            let token = parse_token(word, has_utilities)?;
            match token {
                SequenceToken::Item(code) => {
                    self.builder.append_item(id, self.item_names.get_name(code))?
                }
                SequenceToken::Timestamp(_) if is_event_open => {
                    return Err(format!("timestamp {word} must be at the start of an event"));
                }
                SequenceToken::Timestamp(time) => self.builder.set_time(time)?,
                SequenceToken::EventEnd => self.builder.finish_event(id),
            }
            is_event_open = !matches!(token, SequenceToken::EventEnd);
        }
        if is_event_open || last_word == Some(EVENT_END) {
            self.builder.finish_event(id);
        }
        self.builder.finish_sequence(id);
        Ok(())
    }

    fn row_count(&self) -> usize {
        self.builder.row_count()
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        self.builder.take_columns()
    }
}
