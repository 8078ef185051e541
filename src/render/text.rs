//! Escapes, wraps and formats text for display. Widths are in terminal columns.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::common::monitor::Monitor;

/// Replaces control characters and bidirectional overrides with escape sequences such as `\n` and
/// `\u001b`, so that `text` can neither send commands to a terminal nor reorder adjacent text.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    escape_characters_except(text, &[])
}

/// Like [`escape_control_characters`], but keeps line feeds and tabs.
pub fn escape_multiline_text(text: &str) -> Cow<'_, str> {
    escape_characters_except(text, &['\n', '\t'])
}

fn escape_characters_except<'a>(text: &'a str, allowed_characters: &[char]) -> Cow<'a, str> {
    let needs_escape = |character: char| {
        let is_bidi_control =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        (character.is_control() || is_bidi_control) && !allowed_characters.contains(&character)
    };
    if !text.contains(needs_escape) {
        return text.into();
    }
    let escape_character = |character: char| match character {
        _ if !needs_escape(character) => character.to_string(),
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    text.chars().map(escape_character).collect::<String>().into()
}

/// Formats `number` with a comma as the thousands separator.
pub(super) fn format_thousands(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Formats `count` and a `noun` with a regular plural: `1 row`, `2,000 rows`.
pub fn format_count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_thousands(count), if count == 1 { "" } else { "s" })
}

/// Formats the counters of `monitor` as one line that ends in `hint`.
pub fn format_progress(monitor: &Monitor, hint: &str) -> String {
    let row_count = monitor.rows_loaded();
    let pattern_count = monitor.patterns_found();
    let parts = [
        (row_count > 0).then(|| format!("{} loaded", format_count(row_count, "row"))),
        monitor
            .share_searched()
            .map(|fraction| format!("{}% searched", (fraction * 100.0).floor())),
        (pattern_count > 0).then(|| format!("{} found", format_count(pattern_count, "pattern"))),
        Some(hint.to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// Splits `text` into lines of at most `width` columns. It breaks at spaces, and within a word
/// only if the word is wider than a line.
pub fn wrap_text(mut text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        // A line has at least one character, so that the loop ends for any width.
        let first_character_length = text.chars().next().map_or(0, char::len_utf8);
        let line_length = take_prefix(text, width).len().max(first_character_length);
        if line_length == text.len() {
            lines.push(text);
            return lines;
        }

        let splits_word = !text[line_length..].starts_with(' ');
        let last_space = text[..line_length].rfind(' ').filter(|&index| index > 0 && splits_word);
        let (line, remaining_text) = text.split_at(last_space.unwrap_or(line_length));
        lines.push(line);
        text = remaining_text.strip_prefix(' ').unwrap_or(remaining_text);
    }
}

/// Returns `text` if it fits in `width`, and otherwise a prefix of it and an ellipsis.
pub(super) fn truncate_text(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    format!("{}…", take_prefix(text, width.saturating_sub(1)))
}

/// Returns the longest prefix of `text` that fits in `width`.
pub(super) fn take_prefix(text: &str, width: usize) -> &str {
    let mut used_width = 0;
    let overflow = text.char_indices().find(|(_, character)| {
        used_width += character.width().unwrap_or(0);
        used_width > width
    });
    &text[..overflow.map_or(text.len(), |(index, _)| index)]
}

#[cfg(test)]
mod tests {
    use super::format_thousands;

    #[test]
    fn thousands_are_separated_by_commas() {
        let texts = [0, 999, 1_000, 100_000, 1_234_567].map(format_thousands);
        assert_eq!(texts, ["0", "999", "1,000", "100,000", "1,234,567"]);
    }
}
