//! Splits a JSON file into the source text of its rows, without loading the whole file.
//!
//! The rows are the elements of a top-level array, or else the top-level values. Line breaks are
//! not significant.

use std::fmt::Display;
use std::io::BufRead;
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::io::files::file_type::get_extension;
use crate::io::text::text_file::TextFile;

const MIN_READ_BYTES: usize = 1 << 18;
const MAX_EXCERPT_CHARACTERS: usize = 20;

/// The syntactic context of the next token.
#[derive(Clone, Copy, PartialEq)]
enum ParsePosition {
    /// Between top-level values that are rows.
    TopLevel,
    ArrayStart,
    AfterElement,
}

/// A cursor over the rows of one JSON file.
pub struct JsonRowReader {
    file: TextFile,
    bytes: Box<dyn BufRead + Send>,
    /// `None` once the file is read to its end.
    decoder: Option<Decoder>,
    /// The decoded text, starting at or before the current row.
    buffer: String,
    reservation: MemoryReservation,
    /// The current row in `buffer`. Parsing continues at its end.
    row_range: Range<usize>,
    /// The line on which `buffer` starts.
    first_line: u64,
    decoded_size: u64,
    position: ParsePosition,
}

impl JsonRowReader {
    /// Opens `file`. A row that exceeds the read buffer is reserved in `memory_pool`.
    pub fn try_new(file: &TextFile, memory_pool: &Arc<dyn MemoryPool>) -> Result<Self> {
        let mut rows = Self {
            file: file.clone(),
            bytes: file.open_bytes().map_err(|cause| file.create_error(cause))?,
            decoder: Some(UTF_8.new_decoder()),
            buffer: String::new(),
            reservation: MemoryConsumer::new("JSON row").register(memory_pool),
            row_range: 0..0,
            first_line: 1,
            decoded_size: 0,
            position: ParsePosition::TopLevel,
        };
        if rows.peek_token()? == Some(b'[') {
            // An array of scalars is itself a row, and so is any array on a line of JSON Lines.
            let elements = rows.buffer[rows.row_range.end + 1..].trim_ascii_start();
            let is_row_array = elements.starts_with('{')
                || (elements.starts_with(['[', ']']) && !rows.has_line_extension());
            if is_row_array {
                rows.skip_bytes(1);
                rows.position = ParsePosition::ArrayStart;
            }
        }
        Ok(rows)
    }

    /// Whether the rows are the elements of a top-level array.
    pub fn is_array(&self) -> bool {
        self.position != ParsePosition::TopLevel
    }

    /// Whether the file's name declares that each line is a row.
    pub fn has_line_extension(&self) -> bool {
        ["jsonl", "ndjson"].contains(&&*get_extension(&self.file.name))
    }

    /// The size of the text that was read so far, as UTF-8.
    pub fn decoded_size(&self) -> u64 {
        self.decoded_size
    }

    /// The text of the current row, which is valid JSON.
    pub fn current_row(&self) -> &str {
        &self.buffer[self.row_range.clone()]
    }

    /// Advances to the next row. Returns false at the end of the file, after which this method must
    /// not be called again.
    pub fn advance_row(&mut self) -> Result<bool> {
        match (self.position, self.peek_token()?) {
            (ParsePosition::TopLevel, None) => return Ok(false),
            (ParsePosition::TopLevel, Some(_)) => {}
            (_, None) => return Err(self.create_error("the file ends before the closing ]")),
            (_, Some(b']')) => {
                self.skip_bytes(1);
                return match self.peek_token()? {
                    None => Ok(false),
                    Some(_) => Err(self.create_error(
                        "more text follows the top-level array; if each line is a row, \
                         give the file the extension .jsonl",
                    )),
                };
            }
            (ParsePosition::ArrayStart, Some(_)) => self.position = ParsePosition::AfterElement,
            (ParsePosition::AfterElement, Some(b',')) => {
                self.skip_bytes(1);
                self.peek_token()?;
            }
            (ParsePosition::AfterElement, Some(_)) => {
                let actual = self.buffer[self.row_range.end..].lines().next().unwrap_or_default();
                return Err(self.create_error(format!(
                    "expected `,` or `]` after an array element, but found \
                     `{actual:.MAX_EXCERPT_CHARACTERS$}`"
                )));
            }
        }
        self.parse_row()?;
        Ok(true)
    }

    /// Returns the text after the current row, if it is whitespace up to the end of the file.
    pub fn read_trailing_whitespace(&mut self) -> Result<Option<&str>> {
        while self.buffer[self.row_range.end..].trim_ascii_start().is_empty() {
            if !self.fill_buffer()? {
                return Ok(Some(&self.buffer[self.row_range.end..]));
            }
        }
        Ok(None)
    }

    /// Creates an error with the line number at which the current row starts.
    pub fn create_error(&self, cause: impl Display) -> DataFusionError {
        self.file.create_line_error(self.compute_line(self.row_range.start), cause)
    }

    fn compute_line(&self, offset: usize) -> u64 {
        let text = &self.buffer.as_bytes()[..offset];
        self.first_line + memchr::memchr_iter(b'\n', text).count() as u64
    }

    fn parse_row(&mut self) -> Result<()> {
        loop {
            let text = &self.buffer[self.row_range.start..];
            let cause = match Deserializer::from_str(text).into_iter::<&RawValue>().next() {
                Some(Ok(row)) => {
                    self.row_range.end = self.row_range.start + row.get().len();
                    return Ok(());
                }
                Some(Err(cause)) => cause,
                None => return Err(self.create_error("the file ends where a row is expected")),
            };
            // A number that is truncated after `-`, `.` or `e` is reported as invalid, not as
            // incomplete.
            let may_be_incomplete = cause.is_eof() || is_at_end(&cause, text);
            if !may_be_incomplete || !self.fill_buffer()? {
                let line = self.compute_line(self.row_range.start) + cause.line() as u64 - 1;
                let message = describe_error(&cause, &self.buffer[self.row_range.start..]);
                return Err(self.file.create_line_error(line, message));
            }
        }
    }

    /// Skips the current row and whitespace, and returns the next byte.
    fn peek_token(&mut self) -> Result<Option<u8>> {
        loop {
            let text = &self.buffer[self.row_range.end..];
            self.skip_bytes(text.len() - text.trim_ascii_start().len());
            let token = self.buffer.as_bytes().get(self.row_range.end).copied();
            if token.is_some() || !self.fill_buffer()? {
                return Ok(token);
            }
        }
    }

    fn skip_bytes(&mut self, byte_count: usize) {
        let offset = self.row_range.end + byte_count;
        self.row_range = offset..offset;
    }

    /// Drops the text before the current row, and at least doubles the rest, so that parsing a
    /// long row again after each call takes linear time. Returns false at the end of the file.
    fn fill_buffer(&mut self) -> Result<bool> {
        self.first_line = self.compute_line(self.row_range.start);
        self.buffer.drain(..self.row_range.start);
        self.row_range = 0..self.row_range.len();
        let old_length = self.buffer.len();
        let target_length = old_length + old_length.max(MIN_READ_BYTES);
        if old_length > MIN_READ_BYTES {
            self.reservation.try_resize(target_length).map_err(|_| {
                self.create_error(format!(
                    "a row of over {old_length} bytes exceeds the memory limit"
                ))
            })?;
        }

        while self.buffer.len() < target_length
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.bytes.fill_buf().map_err(|cause| self.file.create_error(cause))?;
            let is_last = bytes.is_empty();
            // Decoding to UTF-8 produces at most three bytes per input byte.
            self.buffer.reserve(3 * bytes.len() + 16);
            let (result, read_length) =
                decoder.decode_to_string_without_replacement(bytes, &mut self.buffer, is_last);
            self.bytes.consume(read_length);
            if let DecoderResult::Malformed(..) = result {
                let cause = format!("the text is not valid {}", decoder.encoding().name());
                return Err(self
                    .file
                    .create_line_error(self.compute_line(self.buffer.len()), cause));
            }
            if is_last {
                self.decoder = None;
            }
        }
        self.decoded_size += (self.buffer.len() - old_length) as u64;
        Ok(self.buffer.len() > old_length)
    }
}

/// Describes an error in `text`, with the characters at which it occurred.
fn describe_error(error: &serde_json::Error, text: &str) -> String {
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let excerpt: String = rest.trim_end().chars().take(MAX_EXCERPT_CHARACTERS).collect();
    let is_non_finite = excerpt.starts_with("NaN") || excerpt.starts_with("Infinity");
    let advice = if is_non_finite { "; write null, or put the word in double quotes" } else { "" };
    format!("invalid JSON at `{excerpt}`: {message}{advice}")
}

/// Whether `error` occurred at the last character of `text`.
fn is_at_end(error: &serde_json::Error, text: &str) -> bool {
    let line = text.split('\n').enumerate().last();
    line.is_some_and(|(index, line)| error.line() > index && error.column() >= line.len())
}
