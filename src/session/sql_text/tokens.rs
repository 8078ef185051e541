//! A lazy wrapper of the SQL parser's tokenizer that adds byte offsets and accepts incomplete text.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token as SqlToken, Tokenizer, Whitespace};

const MIN_WINDOW_BYTES: usize = 64;

/// The lexical class of a [`Token`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// A keyword or an unquoted identifier.
    Word,
    /// A numeric literal.
    Number,
    /// A string literal in any syntax, or any quoted token that is unterminated.
    StringLiteral,
    /// An identifier in double quotes or backticks.
    QuotedIdentifier,
    /// A line comment or a block comment.
    Comment,
    /// One space, tab or line break.
    Space,
    /// An operator, a bracket or other punctuation.
    Symbol,
}

/// A token of SQL text.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// The lexical class.
    pub kind: TokenKind,
    /// The source text, including any quotes.
    pub text: &'a str,
    /// The byte offset of `text` in the source.
    pub start: usize,
    /// Whether the source ends before the token's closing quote or comment delimiter.
    pub is_unterminated: bool,
}

impl Token<'_> {
    /// The byte offset directly after the token.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether the parser ignores the token.
    pub fn is_whitespace_or_comment(&self) -> bool {
        matches!(self.kind, TokenKind::Space | TokenKind::Comment)
    }

    /// Whether the text equals one of `words`, ignoring ASCII letter case.
    pub fn is_any_of(&self, words: &[&str]) -> bool {
        words.iter().any(|word| word.eq_ignore_ascii_case(self.text))
    }
}

/// Returns the tokens of `text`, including whitespace and comments, so every byte is in a token.
/// Invalid text is not an error here: the parser reports it.
pub fn tokenize_sql(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut start = 0;
    let windows = std::iter::from_fn(move || {
        let tokens = tokenize_prefix(text, start);
        start = tokens.last().map(Token::end)?;
        Some(tokens)
    });
    windows.flatten()
}

/// Returns at least one token at or after the offset `start`, unless that is the end of `text`.
///
/// It tokenizes windows of doubling size. The end of a window can split a token, so only the tokens
/// up to the last whitespace or semicolon are returned.
fn tokenize_prefix(text: &str, start: usize) -> Vec<Token<'_>> {
    let mut window_size = MIN_WINDOW_BYTES;
    loop {
        let end = text.ceil_char_boundary(start + window_size);
        let mut tokens = tokenize_window(&text[..end], start);
        if end == text.len() {
            return tokens;
        }
        let is_boundary = |token: &Token| token.kind == TokenKind::Space || token.text == ";";
        if let Some(index) = tokens.iter().rposition(is_boundary) {
            tokens.truncate(index + 1);
            return tokens;
        }
        window_size *= 2;
    }
}

/// Tokenizes `text[start..]` up to and including its first invalid token.
fn tokenize_window(text: &str, mut start: usize) -> Vec<Token<'_>> {
    // The tokenizer expands `/*! hints */` to tokens with wrong locations; here they are comments.
    let window = text[start..].replace("/*!", "/* ");
    let mut sql_tokens = Vec::new();
    let result =
        Tokenizer::new(&GenericDialect, &window).tokenize_with_location_into_buf(&mut sql_tokens);
    let mut tokens = Vec::with_capacity(sql_tokens.len());
    for sql_token in sql_tokens {
        // Locations count lines and characters from 1.
        let span = sql_token.span;
        let rest = &text[start..];
        let line_count = (span.end.line - span.start.line) as usize;
        let line_start: usize = rest.split_inclusive('\n').take(line_count).map(str::len).sum();
        let char_count = span.end.column - if line_count == 0 { span.start.column } else { 1 };
        let last_line = rest[line_start..].chars().take(char_count as usize);
        let text = &rest[..line_start + last_line.map(char::len_utf8).sum::<usize>()];
        tokens.push(Token {
            kind: classify_token(&sql_token.token, text),
            text,
            start,
            is_unterminated: false,
        });
        start += text.len();
    }
    if result.is_err() {
        // Only a quoted token or a comment can be unterminated. The parser reports any other
        // invalid token.
        let rest = &text[start..];
        let is_unterminated = !rest.starts_with('.');
        let kind =
            if rest.starts_with('/') { TokenKind::Comment } else { TokenKind::StringLiteral };
        tokens.push(Token {
            kind,
            text: if is_unterminated { rest } else { "." },
            start,
            is_unterminated,
        });
    }
    tokens
}

fn classify_token(token: &SqlToken, text: &str) -> TokenKind {
    match token {
        SqlToken::Word(word) if word.quote_style.is_some() => TokenKind::QuotedIdentifier,
        SqlToken::Word(_) => TokenKind::Word,
        SqlToken::Number(..) => TokenKind::Number,
        SqlToken::Whitespace(Whitespace::Space | Whitespace::Tab | Whitespace::Newline) => {
            TokenKind::Space
        }
        SqlToken::Whitespace(_) => TokenKind::Comment,
        _ if text.ends_with(['\'', '"', '$']) => TokenKind::StringLiteral,
        _ => TokenKind::Symbol,
    }
}
