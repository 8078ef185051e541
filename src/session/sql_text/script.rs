//! Splits a script into statements and dot commands.

use super::tokens::{Token, tokenize_sql};

/// A statement, or a line that starts with a dot and is a command for a shell.
#[derive(Debug, PartialEq)]
pub struct ScriptEntry<'a> {
    /// The text without leading comments and without the semicolon.
    pub text: &'a str,
    /// The byte offset of `text` in the script.
    pub start: usize,
    /// False for a last statement that has no semicolon.
    pub is_terminated: bool,
}

/// Returns the statements and dot commands of `script`, lazily. A semicolon within quotes or a
/// comment does not end a statement.
pub fn split_script(script: &str) -> impl Iterator<Item = ScriptEntry<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let is_start = |token: &Token| {
            token.is_unterminated || !(token.is_whitespace_or_comment() || token.text == ";")
        };
        let start = offset + tokenize_sql(&script[offset..]).find(is_start)?.start;
        let suffix = &script[start..];
        let length = if suffix.starts_with('.') {
            Some(suffix.find(['\n', '\r']).unwrap_or(suffix.len()))
        } else {
            tokenize_sql(suffix).find(|token| token.text == ";").map(|token| token.start)
        };
        offset = start + length.unwrap_or(suffix.len());
        Some(ScriptEntry { text: &script[start..offset], start, is_terminated: length.is_some() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_into_pairs(script: &str) -> Vec<(&str, bool)> {
        split_script(script).map(|entry| (entry.text, entry.is_terminated)).collect()
    }

    #[test]
    fn only_an_unquoted_semicolon_ends_a_statement() {
        let first_statement = "select 'a;''b', \";\", E'\\';', $$;$$ /* ; */ -- ;\n";
        assert_eq!(
            split_into_pairs(&format!("{first_statement};; select 2")),
            [(first_statement, true), ("select 2", false)]
        );
    }

    #[test]
    fn comments_and_quotes_end_where_the_parser_ends_them() {
        let padding = "é; ".repeat(100);
        for literal in [
            "/* a /* b */ ; */",
            "$tag$ $$ ; $tag$",
            "q'[';]'",
            "r'''a';'''",
            "/*! 1 */ ';'",
            "\"a\n;\"\"\r\n;\"",
            &format!("'{padding}' -- {padding}\n"),
        ] {
            // Each offset moves the end of the tokenizer's window to another byte of `literal`.
            for offset in 0..70 {
                let first_statement = format!("select {}{literal}", " ".repeat(offset));
                let script = format!("{first_statement}; select 2");
                assert_eq!(
                    split_into_pairs(&script),
                    [(first_statement.as_str(), true), ("select 2", false)]
                );
            }
        }
        assert_eq!(split_into_pairs("/* a /* b */ ;"), [("/* a /* b */ ;", false)]);
    }

    #[test]
    fn a_dot_starts_a_command_only_between_statements() {
        let script = "-- it's\n.output it's.csv\nselect t\n.x from t;";
        assert_eq!(
            split_into_pairs(script),
            [(".output it's.csv", true), ("select t\n.x from t", true)]
        );
    }
}
