//! Parses a metarule, such as `P1(X, Y) AND P2(X, W) => buys(X, "iPad")`.

use super::Term;

/// A predicate of the form `name(value)` or `name(X, value)`.
#[derive(Debug)]
pub(super) struct Atom {
    pub name: String,
    /// The byte offset of the name in the metarule.
    pub position: usize,
    pub value: Term<String>,
}

/// Returns the atoms of the antecedent and of the consequent.
pub(super) fn parse_metarule(text: &str) -> Result<[Vec<Atom>; 2], String> {
    let mut parser = MetaruleParser { text, remaining: text };
    let antecedent = parser.parse_side()?;
    parser.expect_token(&["=>", "⇒"], "AND or =>")?;
    let consequent = parser.parse_side()?;
    if parser.remaining.is_empty() {
        Ok([antecedent, consequent])
    } else {
        Err(parser.format_expected_error("AND or the end"))
    }
}

/// Formats `message`, followed by `text` and a caret under the byte offset `position`.
pub(super) fn format_syntax_error(text: &str, position: usize, message: &str) -> String {
    let column = text[..position].chars().count();
    let line = text.replace(['\n', '\r', '\t'], " ");
    format!("metarule, character {}: {message}\n  {line}\n  {}^", column + 1, " ".repeat(column))
}

struct MetaruleParser<'a> {
    text: &'a str,
    remaining: &'a str,
}

impl MetaruleParser<'_> {
    fn parse_side(&mut self) -> Result<Vec<Atom>, String> {
        let mut atoms = vec![self.parse_atom()?];
        while self.consume_token(&["^", "∧"]) || self.consume_and() {
            atoms.push(self.parse_atom()?);
        }
        Ok(atoms)
    }

    fn parse_atom(&mut self) -> Result<Atom, String> {
        self.remaining = self.remaining.trim_start();
        let position = self.byte_position();
        let (Term::Constant(name) | Term::Variable(name)) =
            self.parse_term("a column, or a variable such as P1")?;
        self.expect_token(&["("], "(")?;

        let mut value = self.parse_term("a variable or a quoted value")?;
        // In `name(X, value)`, the first variable denotes the basket and is ignored.
        if matches!(value, Term::Variable(_)) && self.consume_token(&[","]) {
            value = self.parse_term("a variable or a quoted value")?;
        }
        self.expect_token(&[")"], ") (a value with spaces or punctuation needs quotes)")?;
        Ok(Atom { name, position, value })
    }

    /// Parses a quoted text as a constant, or a word as a variable.
    fn parse_term(&mut self, expected: &str) -> Result<Term<String>, String> {
        self.remaining = self.remaining.trim_start();
        match self.remaining.chars().next() {
            Some(quote @ ('"' | '\'')) => self.parse_quoted_text(quote).map(Term::Constant),
            Some('“') => self.parse_quoted_text('”').map(Term::Constant),
            _ => {
                let (word, after) = self.remaining.split_at(compute_word_length(self.remaining));
                if word.is_empty() {
                    return Err(self.format_expected_error(expected));
                }
                self.remaining = after;
                Ok(Term::Variable(word.into()))
            }
        }
    }

    /// Parses from the opening quote, which is the next character, to `closing_quote`.
    fn parse_quoted_text(&mut self, closing_quote: char) -> Result<String, String> {
        let mut value = String::new();
        let mut chars = self.remaining.chars();
        chars.next();
        while let Some(character) = chars.next() {
            if character == closing_quote {
                if !chars.as_str().starts_with(closing_quote) {
                    self.remaining = chars.as_str();
                    return Ok(value);
                }
                // As in SQL, a doubled quote is an escaped quote.
                chars.next();
            }
            value.push(character);
        }
        Err(self.format_expected_error("a closing quote for the string that starts here"))
    }

    /// Skips whitespace, and then one of `tokens`. Returns false if none of them is next.
    fn consume_token(&mut self, tokens: &[&str]) -> bool {
        self.remaining = self.remaining.trim_start();
        let after = tokens.iter().find_map(|token| self.remaining.strip_prefix(token));
        self.remaining = after.unwrap_or(self.remaining);
        after.is_some()
    }

    fn consume_and(&mut self) -> bool {
        let (word, after) = self.remaining.split_at(compute_word_length(self.remaining));
        let is_and = word.eq_ignore_ascii_case("and");
        self.remaining = if is_and { after } else { self.remaining };
        is_and
    }

    fn expect_token(&mut self, tokens: &[&str], expected: &str) -> Result<(), String> {
        if self.consume_token(tokens) { Ok(()) } else { Err(self.format_expected_error(expected)) }
    }

    fn format_expected_error(&self, expected: &str) -> String {
        format_syntax_error(self.text, self.byte_position(), &format!("expected {expected}"))
    }

    fn byte_position(&self) -> usize {
        self.text.len() - self.remaining.len()
    }
}

/// Returns the length in bytes of the word at the start of `text`.
fn compute_word_length(text: &str) -> usize {
    text.find(|character: char| !character.is_alphanumeric() && !"_-.".contains(character))
        .unwrap_or(text.len())
}
