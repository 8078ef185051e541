//! Splits a line of an ARFF file into values and braces.

use std::borrow::Cow;

/// A token of a header or data line.
#[derive(Debug, PartialEq)]
pub enum ArffToken<'a> {
    /// A word, or quoted text with its escapes resolved.
    Text(Cow<'a, str>),
    /// An unquoted `?`.
    Missing,
    OpenBrace,
    CloseBrace,
}

/// Tokens are separated by white space or a comma. A `%` at the start of a token starts a comment.
pub struct Tokenizer<'a> {
    remaining_text: &'a str,
}

impl<'a> Tokenizer<'a> {
    pub fn new(line: &'a str) -> Self {
        Self { remaining_text: line }
    }

    /// Returns the part of the line that has not been tokenized.
    pub fn remaining_text(&self) -> &'a str {
        self.remaining_text
    }

    /// Returns the next token, or `None` at the end of the line.
    pub fn next_token(&mut self) -> Result<Option<ArffToken<'a>>, String> {
        let text = self.remaining_text.trim_ascii_start();
        let Lexeme { value: token, length } = match text.as_bytes().first() {
            None | Some(b'%') => return Ok(None),
            Some(b',') => return Err("a value is empty; write ? for a missing value".into()),
            Some(b'{') => Lexeme { value: ArffToken::OpenBrace, length: 1 },
            Some(b'}') => Lexeme { value: ArffToken::CloseBrace, length: 1 },
            Some(&quote @ (b'\'' | b'"')) => parse_quoted(text, quote.into())?,
            Some(_) => {
                let is_delimiter = |byte: u8| byte.is_ascii_whitespace() || b",{}".contains(&byte);
                let length = text.bytes().position(is_delimiter).unwrap_or(text.len());
                match &text[..length] {
                    "?" => Lexeme { value: ArffToken::Missing, length },
                    word => Lexeme { value: ArffToken::Text(word.into()), length },
                }
            }
        };

        let rest = text[length..].trim_ascii_start();
        self.remaining_text = rest.strip_prefix(',').unwrap_or(rest);
        Ok(Some(token))
    }

    /// Returns the next token, which must be text. `expected` describes the token in the error.
    pub fn expect_text(&mut self, expected: &str) -> Result<Cow<'a, str>, String> {
        let remaining_text = self.remaining_text;
        match self.next_token()? {
            Some(ArffToken::Text(text)) => Ok(text),
            _ => Err(describe_mismatch(expected, remaining_text)),
        }
    }

    /// Returns an error if the line has another token.
    pub fn expect_end(&mut self) -> Result<(), String> {
        let rest = self.remaining_text;
        match self.next_token()? {
            None => Ok(()),
            Some(_) => Err(format!("expected the end of the line, not '{rest:.60}'")),
        }
    }

    /// Consumes `brace` if it is the next token.
    pub fn consume_brace(&mut self, brace: char) -> bool {
        let is_next = self.remaining_text.trim_ascii_start().starts_with(brace);
        is_next && self.next_token().is_ok()
    }
}

/// Formats the error for `actual_text`, the rest of a line, which does not start with `expected`.
pub fn describe_mismatch(expected: &str, actual_text: &str) -> String {
    match actual_text.trim_ascii() {
        "" => format!("expected {expected}, but found the end of the line"),
        text => format!("expected {expected}, but found '{text:.60}'"),
    }
}

/// A parsed value, and the number of bytes that it occupies in the source.
struct Lexeme<T> {
    value: T,
    length: usize,
}

/// Parses the quoted text at the start of `text`.
fn parse_quoted(text: &str, quote: char) -> Result<Lexeme<ArffToken<'_>>, String> {
    let mut content = Cow::Borrowed("");
    let mut rest = &text[1..];
    while let Some(index) = rest.find([quote, '\\']) {
        content += &rest[..index];
        if rest[index..].starts_with(quote) {
            let length = text.len() - rest.len() + index + 1;
            return Ok(Lexeme { value: ArffToken::Text(content), length });
        }
        // A backslash that starts no escape sequence denotes itself.
        let escape = parse_escape(&rest[index + 1..]).unwrap_or(Lexeme { value: '\\', length: 0 });
        content.to_mut().push(escape.value);
        rest = &rest[index + 1 + escape.length..];
    }
    Err(format!("the quote in {text:.60} is not closed"))
}

/// Parses the escape sequence at the start of `text`, which follows a backslash.
fn parse_escape(text: &str) -> Option<Lexeme<char>> {
    let value = match text.chars().next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        character @ ('\\' | '\'' | '"' | '%') => character,
        'u' => {
            let code_point = u32::from_str_radix(text.get(1..5)?, 16).ok()?;
            return Some(Lexeme { value: char::from_u32(code_point)?, length: 5 });
        }
        _ => return None,
    };
    Some(Lexeme { value, length: 1 })
}
