//! Splits delimited text into records and fields.
//!
//! Quoting is that of RFC 4180, with two extensions: spaces around a field are not part of it, and
//! a quote within an unquoted field is an ordinary character. Unlike in the `csv` crate, a quote
//! that is never closed is an error and does not absorb the following rows.

use std::fmt;
use std::ops::Deref;

use memchr::{memchr, memrchr2};

use super::strings::count_line_ends;

/// The `quote` of a dialect without quoting. Valid UTF-8 never contains this byte.
pub const NO_QUOTE: u8 = 0xff;

/// The syntax of a delimited file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub separator: u8,
    pub quote: u8,
    /// Whether quoted fields use the escapes `\"` and `\\`, as Spark and MySQL write them.
    pub has_backslash_escapes: bool,
}

impl Dialect {
    pub fn new(separator: u8) -> Self {
        Self { separator, quote: b'"', has_backslash_escapes: false }
    }
}

/// One field of a record. It dereferences to its text, without quotes and escapes.
#[derive(Clone, Debug)]
pub enum TextField<'a> {
    Plain(&'a str),
    Quoted(&'a str),
    /// A quoted field that contained escapes or line ends.
    Unescaped(Box<str>),
}

impl TextField<'_> {
    pub const EMPTY: Self = Self::Plain("");

    #[inline]
    pub fn is_quoted(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }
}

impl Deref for TextField<'_> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match self {
            Self::Plain(text) | Self::Quoted(text) => text,
            Self::Unescaped(text) => text,
        }
    }
}

/// The cause of a malformed quoted field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QuoteError {
    Unclosed,
    /// The field is malformed unless a backslash escapes its quote.
    BackslashEscape,
}

impl fmt::Display for QuoteError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Unclosed => {
                "a quote opens here and is not closed; if quotes are ordinary characters in this \
                 file, use the reader option quote => ''"
            }
            Self::BackslashEscape => {
                "a quoted field has a backslash before a quote; if that is an escape, use the \
                 reader option escape => '\\'"
            }
        })
    }
}

/// A cursor over the records of a block of text.
pub struct RecordReader<'a> {
    text: &'a str,
    dialect: Dialect,
    offset: usize,
    /// The line number of the next record.
    pub line_number: u64,
}

impl<'a> RecordReader<'a> {
    pub fn new(text: &'a str, dialect: Dialect, first_line: u64) -> Self {
        Self { text, dialect, offset: 0, line_number: first_line }
    }

    /// The text that has not been read.
    #[inline]
    pub fn remaining_text(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Replaces the content of `fields` with the next record. Returns false at the end of the text.
    #[inline]
    pub fn read_record(&mut self, fields: &mut Vec<TextField<'a>>) -> Result<bool, QuoteError> {
        let bytes = self.text.as_bytes();
        fields.clear();
        if self.offset == bytes.len() {
            return Ok(false);
        }
        loop {
            while bytes.get(self.offset) == Some(&b' ') {
                self.offset += 1;
            }
            fields.push(match bytes.get(self.offset) == Some(&self.dialect.quote) {
                true => self.read_quoted()?,
                false => TextField::Plain(self.read_plain(self.offset)),
            });
            let Some(&terminator) = bytes.get(self.offset) else { break };
            self.offset += 1;
            if terminator != self.dialect.separator {
                let is_crlf = terminator == b'\r' && bytes.get(self.offset) == Some(&b'\n');
                self.offset += usize::from(is_crlf);
                break;
            }
        }
        self.line_number += 1;
        Ok(true)
    }

    /// Advances to the next separator or line terminator, and returns the text from `start` to it.
    #[inline]
    fn read_plain(&mut self, start: usize) -> &'a str {
        let terminators = [self.dialect.separator, b'\n', b'\r'];
        self.offset = find_any(self.text.as_bytes(), self.offset, terminators);
        self.text[start..self.offset].trim_ascii_end()
    }

    fn read_quoted(&mut self) -> Result<TextField<'a>, QuoteError> {
        let open_offset = self.offset;
        let Some(closing_quote) =
            find_closing_quote(self.text.as_bytes(), open_offset, self.dialect)
        else {
            return Err(self.diagnose_field(open_offset));
        };
        let content = &self.text[open_offset + 1..closing_quote.offset];
        let line_end_count = if closing_quote.is_verbatim { 0 } else { count_line_ends(content) };
        self.offset = closing_quote.offset + 1;
        if !self.read_plain(self.offset).is_empty() {
            // Text follows the closing quote. On one line, as in `"Big" burger`, the field is
            // unquoted. After a line terminator, the second quote opens a later field, so the first
            // is not closed.
            return match self.diagnose_field(open_offset) {
                QuoteError::Unclosed if line_end_count == 0 => {
                    Ok(TextField::Plain(self.read_plain(open_offset)))
                }
                error => Err(error),
            };
        }
        self.line_number += line_end_count;
        Ok(match closing_quote.is_verbatim {
            true => TextField::Quoted(content),
            false => TextField::Unescaped(unescape_field(content, self.dialect).into()),
        })
    }

    /// Returns the error for the malformed field that starts at `open_offset`.
    #[cold]
    fn diagnose_field(&self, open_offset: usize) -> QuoteError {
        let bytes = self.text.as_bytes();
        let next = find_any(bytes, open_offset + 1, [self.dialect.quote, b'\n', b'\r']);
        let is_escaped = bytes[next - 1] == b'\\' && bytes.get(next) == Some(&self.dialect.quote);
        match is_escaped && !self.dialect.has_backslash_escapes {
            true => QuoteError::BackslashEscape,
            false => QuoteError::Unclosed,
        }
    }
}

/// Resolves doubled quotes and backslash escapes in `content`, and converts CRLF to LF.
fn unescape_field(content: &str, dialect: Dialect) -> String {
    let quote = char::from(dialect.quote);
    let mut text = String::with_capacity(content.len());
    let mut characters = content.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters.next_if(|&next| match character {
            '\r' => next == '\n',
            '\\' => dialect.has_backslash_escapes && (next == quote || next == '\\'),
            _ => character == quote,
        });
        text.push(escaped.unwrap_or(character));
    }
    text
}

/// The end of a quoted field.
struct ClosingQuote {
    offset: usize,
    /// The field contains neither escapes nor line ends.
    is_verbatim: bool,
}

/// Finds the quote that closes the field whose opening quote is at `open_offset`.
#[inline]
fn find_closing_quote(bytes: &[u8], open_offset: usize, dialect: Dialect) -> Option<ClosingQuote> {
    let quote = dialect.quote;
    let mut offset = open_offset + 1;
    let mut is_verbatim = true;
    loop {
        offset = match dialect.has_backslash_escapes {
            true => find_any(bytes, offset, [quote, b'\n', b'\r', b'\\']),
            false => find_any(bytes, offset, [quote, b'\n', b'\r']),
        };
        match bytes[offset..] {
            [] => return None,
            [b'\\', _, ..] => offset += 2,
            [first, second, ..] if first == quote && second == quote => offset += 2,
            [first, ..] if first == quote => return Some(ClosingQuote { offset, is_verbatim }),
            _ => offset += 1,
        }
        is_verbatim = false;
    }
}

/// Returns the offset of the last line terminator outside quotes. Without a `dialect`, quotes are
/// ordinary characters.
pub fn find_last_record_end(bytes: &[u8], dialect: Option<Dialect>) -> Option<usize> {
    let Some(dialect) = dialect.filter(|dialect| memchr(dialect.quote, bytes).is_some()) else {
        return memrchr2(b'\n', b'\r', bytes);
    };
    let separator = dialect.separator;
    let starts_field = |offset: usize| {
        let previous = bytes[..offset].iter().rfind(|&&byte| byte != b' ' || byte == separator);
        previous.is_none_or(|byte| [separator, b'\n', b'\r'].contains(byte))
    };
    let mut offset = 0;
    let mut end = None;
    loop {
        offset = find_any(bytes, offset, [dialect.quote, b'\n', b'\r']);
        match bytes.get(offset) {
            None => return end,
            Some(b'\n' | b'\r') => end = Some(offset),
            Some(_) if starts_field(offset) => match find_closing_quote(bytes, offset, dialect) {
                Some(closing_quote) => offset = closing_quote.offset,
                None => return end,
            },
            Some(_) => {}
        }
        offset += 1;
    }
}

/// Returns the offset of the first of `needles` at or after `offset`, or the length of `bytes`.
///
/// Compares eight bytes at a time in a `u64`. Most fields end within one such word, which is too
/// short to amortize the setup of a SIMD search.
#[inline]
fn find_any<const N: usize>(bytes: &[u8], mut offset: usize, needles: [u8; N]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(word) = bytes[offset..].first_chunk() {
        let zeroed = needles.map(|byte| u64::from_le_bytes(*word) ^ (ONES * u64::from(byte)));
        let zeros = zeroed.iter().fold(0, |zeros, word| zeros | (word.wrapping_sub(ONES) & !word));
        if let match_bits @ 1.. = zeros & (ONES << 7) {
            return offset + match_bits.trailing_zeros() as usize / 8;
        }
        offset += 8;
    }
    offset + bytes[offset..].iter().take_while(|byte| !needles.contains(byte)).count()
}
