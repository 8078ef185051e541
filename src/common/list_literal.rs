//! Parses one list literal, as Python, NumPy, JSON, R, PostgreSQL, Spark and `dfmine` write them.

use std::borrow::Cow;

/// Limits the recursion of the parser. Valid input has at most four levels.
const MAX_DEPTH: usize = 8;
/// Limits the expansion of an R range such as `1:3`.
const MAX_RANGE_LENGTH: u64 = 1 << 12;

/// Constructors whose first argument is the list, as in `frozenset({'a'})`.
const WRAPPERS: [&str; 5] = ["frozenset(", "set(", "array(", "np.array(", "list("];
/// The opening and closing delimiters of a list.
const BRACKETS: [(&str, char); 9] = [
    ("[", ']'),
    ("{", '}'),
    ("(", ')'),
    ("<", '>'),
    ("c(", ')'),
    ("list(", ')'),
    ("ARRAY[", ']'),
    ("WrappedArray(", ')'),
    ("ArraySeq(", ')'),
];
const EMPTY_R_VECTORS: [&str; 4] = ["character(0)", "integer(0)", "numeric(0)", "logical(0)"];

/// An element of a list literal. Scalars are not converted from text.
#[derive(Debug, PartialEq)]
pub enum ParsedValue<'a> {
    Null,
    Scalar(Cow<'a, str>),
    List(Vec<ParsedValue<'a>>),
    Record(Vec<(Cow<'a, str>, ParsedValue<'a>)>),
}

/// Determines the meaning of unquoted elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// `c("a", NA)`
    R,
    /// `{a,NULL}`, from PostgreSQL or arules. `None` and `NA` are ordinary elements.
    Braces,
    /// `['a', None]`, `["a", null]` or `[a, b]`
    General,
}

impl Notation {
    pub fn from_text(text: &str) -> Self {
        if text.starts_with("c(") || text.starts_with("list(") || EMPTY_R_VECTORS.contains(&text) {
            Self::R
        } else if text.starts_with(['{', '<']) && !text.contains("'}") && !text.contains("',") {
            Self::Braces
        } else {
            Self::General
        }
    }

    /// Whether the unquoted `word` is a missing value.
    fn is_null(self, word: &str) -> bool {
        match self {
            Self::R => matches!(word, "NULL" | "NA" | "NaN") || word.starts_with("NA_"),
            Self::Braces => word == "NULL",
            Self::General => matches!(word, "NULL" | "null" | "None" | "nan" | "NaN" | "<NA>"),
        }
    }
}

/// Whether `text` starts with an opening list delimiter. Most plain text is rejected by its first
/// byte.
#[inline]
pub fn has_list_prefix(text: &str) -> bool {
    match text.as_bytes().first() {
        Some(b'[' | b'{') => true,
        // `(none)` is plain text. A tuple of one element is written `(a,)`.
        Some(b'(') => text == "()" || text.contains([',', '\'', '"']),
        Some(b'<') => text.starts_with("<{") || strip_pandas_array(text).is_some(),
        Some(b'a' | b'c' | b'f' | b'i' | b'l' | b'n' | b's' | b'A' | b'W')
            if text.ends_with([')', ']']) =>
        {
            let prefixes = BRACKETS.iter().map(|(prefix, _)| prefix);
            prefixes.chain(&WRAPPERS).chain(&EMPTY_R_VECTORS).any(|prefix| text.starts_with(prefix))
        }
        _ => false,
    }
}

/// Whether all of `text` is one list literal.
pub fn is_list_literal(text: &str) -> bool {
    parse_list(text, ",").is_some()
}

/// Returns the elements of `text`, or `None` unless all of `text` is one list.
pub fn parse_list<'a>(text: &'a str, separator: &str) -> Option<Vec<ParsedValue<'a>>> {
    if !has_list_prefix(text) {
        return None;
    }
    let text = strip_pandas_array(text).unwrap_or(text);
    // The parser skips the whitespace around elements.
    let separator =
        Some(separator.trim()).filter(|trimmed| !trimmed.is_empty()).unwrap_or(separator);
    let mut parser =
        LiteralParser { remaining: text, separator, notation: Notation::from_text(text) };
    match parser.parse_collection(0)? {
        ParsedValue::List(elements) if parser.remaining.is_empty() => Some(elements),
        _ => None,
    }
}

/// Returns the middle line of `<StringArray>`, `['a', 'b']`, `Length: 2, dtype: str`.
fn strip_pandas_array(text: &str) -> Option<&str> {
    let (_, body) = text.strip_prefix('<')?.split_once("Array>")?;
    Some(body.rsplit_once("\nLength: ")?.0.trim())
}

/// Expands `1:3`, which is how R writes `c(1L, 2L, 3L)`.
pub fn parse_r_range(text: &str) -> Option<Vec<ParsedValue<'static>>> {
    let (first, last) = text.split_once(':')?;
    let first: i64 = first.parse().ok()?;
    let last: i64 = last.parse().ok()?;
    let step = if first <= last { 1 } else { -1 };
    let distance = Some(first.abs_diff(last)).filter(|&distance| distance < MAX_RANGE_LENGTH)?;
    let numbers = (0..=distance as i64).map(|offset| first + step * offset);
    Some(numbers.map(|number| ParsedValue::Scalar(number.to_string().into())).collect())
}

/// A recursive descent parser. Each `parse_*` method consumes its input from `remaining`, and
/// returns `None` on a syntax error.
struct LiteralParser<'a, 's> {
    remaining: &'a str,
    separator: &'s str,
    notation: Notation,
}

impl<'a> LiteralParser<'a, '_> {
    /// Consumes `prefix` and the whitespace after it. Returns whether `prefix` was present.
    fn consume_prefix(&mut self, prefix: &str) -> bool {
        let suffix = self.remaining.strip_prefix(prefix);
        self.remaining = suffix.map_or(self.remaining, str::trim_start);
        suffix.is_some()
    }

    fn consume_char(&mut self, expected: char) -> bool {
        self.consume_prefix(expected.encode_utf8(&mut [0; 4]))
    }

    /// Parses a list or a record, with an optional constructor call around it.
    fn parse_collection(&mut self, depth: usize) -> Option<ParsedValue<'a>> {
        if depth > MAX_DEPTH {
            return None;
        }
        if EMPTY_R_VECTORS.iter().any(|vector| self.consume_prefix(vector)) {
            return Some(ParsedValue::List(Vec::new()));
        }
        let start = self.remaining;
        if WRAPPERS.iter().any(|wrapper| self.consume_prefix(wrapper)) {
            if self.remaining.starts_with(['[', '{', '(']) {
                let list = self.parse_collection(depth + 1)?;
                if self.consume_prefix(",") && self.consume_prefix("dtype=") {
                    self.remaining =
                        self.remaining.trim_start_matches(|character| character != ')');
                }
                return self.consume_prefix(")").then_some(list);
            } else if self.consume_prefix(")") {
                return Some(ParsedValue::List(Vec::new()));
            }
            self.remaining = start;
        }
        let &(_, closing_bracket) =
            BRACKETS.iter().find(|(opening_bracket, _)| self.consume_prefix(opening_bracket))?;
        self.parse_elements(closing_bracket, depth)
    }

    /// Parses the elements of a list, or the fields of a record, up to and including
    /// `closing_bracket`.
    fn parse_elements(&mut self, closing_bracket: char, depth: usize) -> Option<ParsedValue<'a>> {
        let mut elements = Vec::new();
        let mut fields = Vec::new();
        let mut has_separator = false;
        while !self.consume_char(closing_bracket) {
            let is_unquoted = !self.is_at_quote() && !self.is_at_collection();
            let value = self.parse_value(closing_bracket, depth)?;
            if closing_bracket == '}' && !is_unquoted && self.consume_prefix(":") {
                let ParsedValue::Scalar(key) = value else { return None };
                fields.push((key, self.parse_value(closing_bracket, depth)?));
                self.consume_prefix(",");
                continue;
            }
            let is_separated = self.consume_prefix(self.separator) || self.consume_prefix(",");
            has_separator |= is_separated;
            // NumPy separates elements by whitespace only, and always in square brackets.
            let is_numpy = !has_separator && closing_bracket == ']';
            let is_delimited = is_separated || self.remaining.starts_with(closing_bracket);
            if !is_delimited && !is_numpy && !self.separator.trim().is_empty() {
                return None;
            }
            match value {
                ParsedValue::Scalar(Cow::Borrowed(words)) if is_unquoted => {
                    self.push_unquoted(words, is_numpy, &mut elements)?;
                }
                value => elements.push(value),
            }
        }
        match (elements.is_empty(), fields.is_empty()) {
            (_, true) => Some(ParsedValue::List(elements)),
            (true, false) => Some(ParsedValue::Record(fields)),
            (false, false) => None,
        }
    }

    /// Appends the elements that the unquoted `text` represents. Returns `None` if it is not valid
    /// in this notation, or shows that the list is truncated.
    fn push_unquoted(
        &self,
        text: &'a str,
        is_numpy: bool,
        elements: &mut Vec<ParsedValue<'a>>,
    ) -> Option<()> {
        // An ellipsis stands for elements that the writer omitted.
        let is_ellipsis = |word| matches!(word, "..." | "…");
        let mut words = text.split_whitespace();
        if words.clone().next().is_some_and(is_ellipsis) {
            return None;
        }
        if is_numpy && words.clone().all(|word| is_literal(word) || is_ellipsis(word)) {
            elements.extend(words.clone().map(|word| self.classify_word(word)));
            return (!words.any(is_ellipsis)).then_some(());
        }
        if self.notation == Notation::R {
            let number = text.strip_suffix('L').unwrap_or(text);
            match parse_r_range(text) {
                Some(range) => elements.push(ParsedValue::List(range)),
                None if is_literal(number) => elements.push(self.classify_word(number)),
                None => return None,
            }
        } else if !text.is_empty() {
            elements.push(ParsedValue::Scalar(text.into()));
        }
        Some(())
    }

    fn classify_word(&self, word: &'a str) -> ParsedValue<'a> {
        if self.notation.is_null(word) {
            ParsedValue::Null
        } else {
            ParsedValue::Scalar(word.into())
        }
    }

    fn is_at_quote(&self) -> bool {
        // Python 2 prefixes Unicode string literals with `u`.
        self.remaining.strip_prefix('u').unwrap_or(self.remaining).starts_with(['\'', '"'])
    }

    fn is_at_collection(&self) -> bool {
        let mut calls = WRAPPERS.iter().chain(&EMPTY_R_VECTORS).chain(&["c(", "WrappedArray("]);
        match self.notation {
            Notation::Braces => self.remaining.starts_with('{'),
            _ if self.remaining.starts_with(['[', '{', '(']) => true,
            _ => calls.any(|call| self.remaining.starts_with(call)),
        }
    }

    fn parse_value(&mut self, closing_bracket: char, depth: usize) -> Option<ParsedValue<'a>> {
        if self.is_at_quote() {
            return self.parse_quoted().map(ParsedValue::Scalar);
        } else if self.is_at_collection() {
            return self.parse_collection(depth + 1);
        }
        // NumPy 2 writes scalars as `np.int64(7)` and `np.str_('a')`.
        if let Some((name, argument)) =
            self.remaining.strip_prefix("np.").and_then(|call| call.split_once('('))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && depth < MAX_DEPTH
        {
            self.remaining = argument;
            let value = match self.parse_value(')', depth + 1)? {
                ParsedValue::Scalar(text) => ParsedValue::Scalar(text.into_owned().into()),
                other => other,
            };
            return self.consume_prefix(")").then_some(value);
        }
        let word = self.parse_unquoted(closing_bracket)?;
        Some(self.classify_word(word))
    }

    /// Reads up to the next separator outside brackets, so that `age=[30,45)` is one element.
    fn parse_unquoted(&mut self, closing_bracket: char) -> Option<&'a str> {
        let text = self.remaining;
        let mut bracket_depth = 0;
        let mut has_quote = false;
        for (index, character) in text.char_indices() {
            let is_end = match character {
                _ if bracket_depth > 0 => false,
                // The unquoted element precedes a quoted one in NumPy's `[None 'a']`.
                '\'' | '"' if !std::mem::replace(&mut has_quote, true) => {
                    closing_bracket == ']'
                        && text[..index].ends_with(' ')
                        && text[..index].split_whitespace().all(|word| self.notation.is_null(word))
                }
                _ => character == closing_bracket || text[index..].starts_with(self.separator),
            };
            if is_end {
                self.remaining = text[index..].trim_start_matches(|character: char| {
                    character.is_whitespace() && self.separator.trim().is_empty()
                });
                return Some(text[..index].trim_end());
            }
            match character {
                '[' | '{' | '(' => bracket_depth += 1,
                ']' | '}' | ')' if bracket_depth > 0 => bracket_depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// Reads a string, in which a quote is escaped by a backslash or by doubling.
    fn parse_quoted(&mut self) -> Option<Cow<'a, str>> {
        let text = self.remaining.strip_prefix('u').unwrap_or(self.remaining);
        let quote = text.chars().next()?;
        let mut text = &text[1..];
        let mut unescaped = String::new();
        loop {
            let (literal, suffix) = text.split_at(text.find([quote, '\\'])?);
            text = &suffix[1..];
            let character = if suffix.starts_with('\\') {
                parse_escape(&mut text)?
            } else if let Some(after_pair) = text.strip_prefix(quote) {
                text = after_pair;
                quote
            } else {
                self.remaining = text.trim_start();
                let is_borrowed = unescaped.is_empty();
                return Some(if is_borrowed {
                    literal.into()
                } else {
                    (unescaped + literal).into()
                });
            };
            unescaped.push_str(literal);
            unescaped.push(character);
        }
    }
}

/// Whether `word` is a number, a boolean or a missing value.
fn is_literal(word: &str) -> bool {
    word.parse::<f64>().is_ok() || matches!(word, "True" | "False" | "TRUE" | "FALSE" | "None")
}

/// Decodes the escape sequence that follows a backslash, and advances `text` past it.
fn parse_escape(text: &mut &str) -> Option<char> {
    let mut characters = text.chars();
    let escape = characters.next()?;
    if !"ntrbfxuU\\/'\"".contains(escape) {
        return Some('\\');
    }
    *text = characters.as_str();
    match escape {
        'n' => Some('\n'),
        't' => Some('\t'),
        'r' => Some('\r'),
        'b' => Some('\u{8}'),
        'f' => Some('\u{c}'),
        'x' => char::from_u32(parse_hex(text, 2)?),
        'U' => char::from_u32(parse_hex(text, 8)?),
        'u' => {
            let first = parse_hex(text, 4)?;
            char::from_u32(first).or_else(|| {
                *text = text.strip_prefix("\\u")?;
                char::decode_utf16([first as u16, parse_hex(text, 4)? as u16]).next()?.ok()
            })
        }
        other => Some(other),
    }
}

/// Parses `digit_count` hexadecimal digits, and advances `text` past them.
fn parse_hex(text: &mut &str, digit_count: usize) -> Option<u32> {
    let (digits, suffix) = text.split_at_checked(digit_count)?;
    *text = suffix;
    u32::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_value(value: &ParsedValue) -> String {
        match value {
            ParsedValue::Null => "?".into(),
            ParsedValue::Scalar(text) => text.to_string(),
            ParsedValue::List(elements) => {
                format!("<{}>", elements.iter().map(format_value).collect::<Vec<_>>().join("|"))
            }
            ParsedValue::Record(fields) => fields
                .iter()
                .map(|(key, value)| format!("{key}={};", format_value(value)))
                .collect(),
        }
    }

    #[test]
    fn parse_list_accepts_each_notation() {
        for (text, expected) in [
            ("['a', \"b's\", None]", "<a|b's|?>"),
            ("('a',)", "<a>"),
            ("{'a', None}", "<a|?>"),
            ("frozenset({np.str_('a'), np.int64(7)})", "<a|7>"),
            ("frozenset()", "<>"),
            ("[u'caf\\xe9', 'a\\\\b', '']", "<café|a\\b|>"),
            ("['a b' None\n 'c']", "<a b|?|c>"),
            ("[ 1  2 30]", "<1|2|30>"),
            ("[7 up]", "<7 up>"),
            ("array(['a', 'b'], dtype='<U1')", "<a|b>"),
            ("[array([1, 2]) list(['a'])]", "<<1|2>|<a>>"),
            (r#"["\ud83c\udf4e","a\"b",null,"null"]"#, "<🍎|a\"b|?|null>"),
            (r#"c("a", NA, "NA")"#, "<a|?|NA>"),
            ("list(c(1L, 5L), 3:2, character(0))", "<<1|5>|<3|2>|<>>"),
            (r#"{whole milk,"a,b",NULL,None,(x)}"#, "<whole milk|a,b|?|None|(x)>"),
            ("{age=[30,45),12\" pizza}", "<age=[30,45)|12\" pizza>"),
            ("<{a,b},{c}>", "<<a|b>|<c>>"),
            ("[a, 'it''s, ok']", "<a|it's, ok>"),
            (r#"[{"source":0,"label":null}]"#, "<source=0;label=?;>"),
        ] {
            let parsed = parse_list(text, ",").map(|list| format_value(&ParsedValue::List(list)));
            assert_eq!(parsed.as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn parse_list_rejects_incomplete_lists_and_plain_text() {
        let deeply_nested = "[".repeat(100_000);
        for text in [
            "['a', 'b'",
            "[1 2 ... 9]",
            "['a' ... 'z']",
            "[a] b",
            "(none)",
            "{'a': 1}",
            &deeply_nested,
        ] {
            assert_eq!(parse_list(text, ","), None);
        }
    }

    #[test]
    fn parse_list_terminates_on_random_text() {
        let tokens = [
            "[", "]", "{", "}", "(", ")", "c(", "set(", "np.a(", "'", "\"", "\\", "u", "é", ",",
            " ", ":", "1", "None",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let text: String = (0..8).map(|_| tokens[rng.usize(..tokens.len())]).collect();
            parse_list(&text, [",", " ", "é"][rng.usize(..3)]);
        }
    }
}
