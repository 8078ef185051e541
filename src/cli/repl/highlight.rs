//! Syntax highlighting for SQL at the prompt.

use crate::session::sql_text::{TokenKind, tokenize_sql};

/// The keywords to highlight and complete. The parser's list of about 1,000 keywords is not used,
/// because it includes typical column names.
pub const KEYWORDS: &str = "ALL ANALYZE AND ANY AS ASC BETWEEN BY CASE CAST COPY CREATE CROSS \
    DESC DESCRIBE DISTINCT DROP ELSE END EXCEPT EXECUTE EXISTS EXPLAIN EXTERNAL FALSE FILTER FROM \
    FULL GROUP HAVING ILIKE IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN LEFT LIKE LIMIT NOT \
    NULL OFFSET ON OPTIONS OR ORDER OVER PARTITION PREPARE REPLACE RIGHT SELECT SET SHOW STORED \
    TABLE THEN TO TRUE UNION UNNEST USING VALUES VIEW WHEN WHERE WITH";

// The parameters of the ANSI "select graphic rendition" sequence.
const BOLD_GREEN: &str = "1;32";
const CYAN: &str = "36";
const YELLOW: &str = "33";
const DIM: &str = "2";

/// Returns `line` with ANSI color sequences. A dot command is returned unchanged.
pub fn highlight_sql(line: &str) -> String {
    if line.starts_with('.') {
        return line.to_owned();
    }
    let is_keyword = |word| KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word));
    let mut highlighted = String::new();
    for token in tokenize_sql(line) {
        let style = match token.kind {
            TokenKind::Word if is_keyword(token.text) => Some(BOLD_GREEN),
            TokenKind::Word if line[token.end()..].starts_with('(') => Some(CYAN),
            TokenKind::StringLiteral | TokenKind::Number => Some(YELLOW),
            TokenKind::Comment => Some(DIM),
            _ => None,
        };
        match style {
            Some(style) => highlighted += &format!("\x1b[{style}m{}\x1b[0m", token.text),
            None => highlighted += token.text,
        }
    }
    highlighted
}
