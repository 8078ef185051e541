//! Detects how a line of a basket file is split into fields.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::io::files::file_type::get_extension;
use crate::io::formats::spmf::is_metadata;
use crate::io::text::cell::is_typed;
use crate::io::text::dialect::{DialectOptions, SEPARATORS};
use crate::io::text::record_reader::Dialect;
use crate::io::text::sample::{MAX_SAMPLE_ROWS, read_sample};
use crate::io::text::strings::{is_digits, split_line};
use crate::io::text::text_source::TextSource;

/// The rules by which a line is split into items.
#[derive(Clone)]
pub struct LineSyntax {
    pub dialect: Dialect,
    /// Any run of spaces and tabs separates items.
    pub is_whitespace_separated: bool,
    /// The first lines contain no separator, so a later line may contradict the default.
    is_separator_assumed: bool,
    /// The items are numbers, so lines that start with `#`, `%` or `@` are metadata.
    pub is_spmf: bool,
    /// Lines are `items:total:utilities`.
    pub has_utilities: bool,
    /// Each line is one quoted field, as a spreadsheet saves a single column.
    is_line_quoted: bool,
}

impl LineSyntax {
    /// Detects the syntax from `head`, the first lines of `source`.
    ///
    /// # Errors
    ///
    /// If the separator is ambiguous.
    pub fn detect_from_head(
        head: &str,
        options: DialectOptions,
        source: &TextSource,
    ) -> Result<Self, String> {
        let is_sheet = source.is_sheet();
        let lines = collect_sample_lines(head);
        let mut data_lines = lines.iter().filter(|line| !is_metadata(line)).peekable();
        let has_data = data_lines.peek().is_some();
        let is_spmf = has_spmf_names(head)
            || (has_data && data_lines.clone().all(|line| !line.contains(char::is_alphabetic)));
        let mut syntax = Self {
            dialect: Dialect::new(b' '),
            is_whitespace_separated: false,
            is_separator_assumed: false,
            is_spmf,
            has_utilities: has_utility_lines(head, options),
            is_line_quoted: false,
        };
        let mut text = syntax.extract_sample(head)?;
        syntax.is_line_quoted = options.quote.is_none() && has_quoted_lines(&text);
        if syntax.is_line_quoted {
            text = syntax.extract_sample(head)?;
        }

        let default_separator = match get_extension(&source.file.name).as_str() {
            _ if !text.contains(char::is_alphabetic) => None,
            "csv" => Some(b','),
            "tsv" => Some(b'\t'),
            _ => is_sheet.then_some(b','),
        };
        let separator = match options.separator {
            _ if is_sheet && !syntax.is_line_quoted => Some(b','),
            Some(separator) => Some(separator),
            None => detect_separator(&text, options, default_separator)?,
        };
        syntax.is_separator_assumed = separator.is_none();
        syntax.is_whitespace_separated = separator.or(default_separator).is_none();
        syntax.dialect =
            options.resolve_dialect(&text, separator.or(default_separator).unwrap_or(b' '));
        Ok(syntax)
    }

    /// Returns the part of `line` that contains the fields, or `None` for a comment.
    #[inline]
    pub fn extract_content<'a>(&self, line: &'a str) -> Result<Option<Cow<'a, str>>, String> {
        if is_comment(line) || (self.is_spmf && is_metadata(line)) {
            return Ok(None);
        }
        if self.has_utilities {
            let items = strip_utilities(line).ok_or_else(|| {
                format!(
                    "expected items:total:utilities with one utility for each item, as on the \
                     other lines, not '{line:.60}'"
                )
            })?;
            return Ok(Some(items.into()));
        }
        if self.is_line_quoted {
            let line = line.trim().trim_end_matches([',', ';']);
            return Ok(Some(unquote_line(line).map_or(line.into(), Cow::Owned)));
        }
        Ok(Some(line.into()))
    }

    /// Returns the content of the first lines of `head`. Comments become empty lines, so that line
    /// numbers are preserved.
    pub fn extract_sample(&self, mut head: &str) -> Result<String, String> {
        let mut text = String::new();
        let mut row_count = 0;
        while !head.is_empty() && row_count < MAX_SAMPLE_ROWS {
            let (line, remainder) = split_line(head);
            head = remainder;
            if !line.trim().is_empty()
                && let Some(content) = self.extract_content(line)?
            {
                text.push_str(&content);
                row_count += 1;
            }
            text.push('\n');
        }
        Ok(if self.is_whitespace_separated { text.replace('\t', " ") } else { text })
    }

    /// Rejects a line that contradicts an assumed separator.
    #[inline]
    pub fn verify_separator(&self, content: &str) -> Result<(), String> {
        if !self.is_separator_assumed {
            return Ok(());
        }
        let assumed = self.dialect.separator;
        let is_other = |byte: &u8| matches!(byte, b',' | b';' | b'|') && *byte != assumed;
        match content.bytes().find(is_other) {
            Some(other) if !content.as_bytes().contains(&self.dialect.quote) => {
                Err(describe_separators(assumed, other))
            }
            _ => Ok(()),
        }
    }
}

/// Whether `line` is a comment, a Markdown code fence or Excel's separator declaration. `#tag`,
/// without a space, is an item.
#[inline]
fn is_comment(line: &str) -> bool {
    ["# ", "```", "sep="].iter().any(|prefix| line.starts_with(prefix))
}

/// The first lines that are neither empty nor comments.
pub fn collect_sample_lines(head: &str) -> Vec<&str> {
    let lines = head.split(['\n', '\r']).map(str::trim);
    lines.filter(|line| !line.is_empty() && !is_comment(line)).take(MAX_SAMPLE_ROWS).collect()
}

/// Whether the lines of `head` are `items:total:utilities`. Without a declared separator a majority
/// suffices, so that a malformed line is an error instead of a reason to read `3:9:2` as an item.
pub fn has_utility_lines(head: &str, options: DialectOptions) -> bool {
    let mut lines = collect_sample_lines(head);
    lines.retain(|line| !is_metadata(line));
    let match_count = lines.iter().filter_map(|line| strip_utilities(line)).count();
    2 * match_count > lines.len() && (options.separator.is_none() || match_count == lines.len())
}

fn has_spmf_names(head: &str) -> bool {
    let is_marker =
        |line: &&str| line.starts_with("@CONVERTED_FROM_") || line.starts_with("@ITEM=");
    collect_sample_lines(head).iter().any(is_marker)
}

/// Whether `head` consists of space-separated integers, as FIMI and SPMF files do.
pub fn has_numeric_items(head: &str) -> bool {
    let lines = collect_sample_lines(head);
    let data_lines = lines.iter().filter(|line| !is_metadata(line));
    let is_list = |line: &&str| {
        let is_integer = |word: &str| is_digits(word.strip_prefix('-').unwrap_or(word));
        strip_utilities(line)
            .unwrap_or(line)
            .split(' ')
            .all(|word| word.is_empty() || is_integer(word))
    };
    has_spmf_names(head)
        || (data_lines.clone().all(is_list)
            && data_lines.clone().any(|line| line.contains(' ') && !is_typed(line)))
}

/// Returns the items of a line such as `1 2:9:4 5`, whose format is `items:total utility:item
/// utilities`.
fn strip_utilities(line: &str) -> Option<&str> {
    let (items, remainder) = line.split_once(':')?;
    let (total, utilities) = remainder.split_once(':')?;
    let is_number = |word: &str| word.trim().parse::<f64>().is_ok();
    let item_count = items.split_ascii_whitespace().count();
    let is_valid = is_number(total)
        && items.split_ascii_whitespace().all(is_digits)
        && utilities.split_ascii_whitespace().all(is_number)
        && utilities.split_ascii_whitespace().count() == item_count;
    is_valid.then_some(items)
}

/// The text within the quotes, if `line` is a single quoted field.
fn unquote_line(line: &str) -> Option<String> {
    let content = line.strip_prefix('"')?.strip_suffix('"')?;
    (!content.replace("\"\"", "").contains('"')).then(|| content.replace("\"\"", "\""))
}

/// Whether no line has a separator outside quotes, and the quotes contain lists of items.
fn has_quoted_lines(text: &str) -> bool {
    let lines = text.lines().map(|line| line.trim().trim_end_matches([',', ';']));
    let has_separator = |line: &str| line.bytes().any(|byte| SEPARATORS.contains(&byte));
    let unquote_value =
        |line: &str| unquote_line(line).or((!has_separator(line)).then(|| line.into()));
    let Some(values) = lines.map(unquote_value).collect::<Option<Vec<_>>>() else { return false };
    SEPARATORS.iter().any(|&byte| has_recurring_parts(values.iter().map(String::as_str), byte))
}

/// Detects the separator of `text`. Returns `None` if its only separator is white space.
fn detect_separator(
    text: &str,
    options: DialectOptions,
    default_separator: Option<u8>,
) -> Result<Option<u8>, String> {
    // Numeric files may mix tabs and spaces, so a tab is a candidate only if `text` has letters.
    let is_candidate = |separator: &u8| *separator != b'\t' || text.contains(char::is_alphabetic);
    if let Some(separator) = options.detect_separator(text) {
        return Ok(Some(separator).filter(is_candidate));
    }
    // No separator splits a third of the lines, so most lines have a single item.
    let splits_line = |&separator: &u8| {
        let rows = read_sample(text, options.resolve_dialect(text, separator), 1);
        rows.is_ok_and(|rows| rows.iter().any(|row| row.fields.len() > 1))
    };
    let is_outside_quotes = |&separator: &u8| {
        let mut unquoted = text.lines().flat_map(|line| line.split('"').step_by(2));
        unquoted.any(|part| part.as_bytes().contains(&separator))
    };
    let candidates: Vec<_> = SEPARATORS
        .into_iter()
        .filter(is_candidate)
        .filter(is_outside_quotes)
        .filter(splits_line)
        .collect();
    let is_only_choice =
        default_separator.is_some() || !text.lines().any(|line| line.trim().contains(' '));
    match candidates[..] {
        [] => Ok(None),
        _ if default_separator
            .is_some_and(|default_separator| candidates.contains(&default_separator)) =>
        {
            Ok(default_separator)
        }
        [only] if is_only_choice && has_recurring_parts(text.lines(), only) => Ok(Some(only)),
        [other, ..] => Err(describe_separators(default_separator.unwrap_or(b' '), other)),
    }
}

/// Whether `separator` splits some of `values`, and most of the resulting parts occur more than
/// once.
pub fn has_recurring_parts<'a>(values: impl Iterator<Item = &'a str>, separator: u8) -> bool {
    let separator = char::from(separator);
    let values: HashSet<_> = values.map(str::trim).collect();
    let mut value_counts = HashMap::new();
    for part in values.iter().flat_map(|value| value.split(separator)) {
        *value_counts.entry(part.trim()).or_insert(0) += 1;
    }
    let lists = values.iter().filter(|value| value.contains(separator));
    let parts = lists.flat_map(|value| value.split(separator));
    parts.clone().filter(|part| value_counts[part.trim()] > 1).count() * 2 > parts.count()
}

/// Returns the error message for a file that may be separated by either `first` or `second`.
pub fn describe_separators(first: u8, second: u8) -> String {
    let first = first.escape_ascii();
    let second = second.escape_ascii();
    format!(
        "the items may be separated by '{first}' or by '{second}'; use read_baskets with \
         separator => '{first}' or separator => '{second}'"
    )
}
