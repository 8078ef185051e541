//! Quotes identifiers, and ranks candidate names by edit distance to a misspelled name.

/// Returns `name` as a double-quoted SQL identifier, with embedded quotes doubled.
pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes `name` unless it consists of lowercase ASCII letters, underscores and non-leading digits.
/// Keywords are not quoted, so use [`quote_identifier`] to generate SQL.
pub fn quote_identifier_if_needed(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain && !name.starts_with(char::is_numeric) {
        name.to_owned()
    } else {
        quote_identifier(name)
    }
}

/// Returns the distinct `candidates` in ascending order of case-insensitive edit distance to
/// `name`.
pub fn sort_by_similarity<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Vec<&'a str> {
    let name = name.to_lowercase();
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_by_cached_key(|&candidate| {
        (strsim::levenshtein(&candidate.to_lowercase(), &name), candidate)
    });
    candidates.dedup();
    candidates
}
