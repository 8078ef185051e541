//! Detects that text values are delimited lists.

use std::collections::{BTreeSet, HashMap};

use datafusion::arrow::array::StringArray;

/// The candidate delimiters, in order of precedence. Space is near the end because `a > b` also
/// contains spaces.
const DELIMITERS: [&str; 10] = ["|", ";", "\t", "->", "=>", ">", "→", ",", " ", "-"];
/// The number of parts of a value that are inspected. Bounds the time spent on long values.
const MAX_PARTS_PER_VALUE: usize = 64;

/// The evidence that one delimiter separates items.
pub struct DelimiterEvidence<'a> {
    pub delimiter: &'static str,
    /// A value that contains the delimiter.
    pub example: &'a str,
    /// Whether at least half of the distinct values contain `delimiter`.
    pub is_common: bool,
    /// Whether some part of a split value occurs in two rows.
    pub has_shared_part: bool,
    /// Whether some part of a split value equals the whole value of another row.
    pub has_standalone_part: bool,
}

/// Returns the evidence for the first delimiter that occurs in `values` and satisfies
/// `is_sufficient`.
pub fn find_delimiter<'a>(
    values: &'a StringArray,
    is_sufficient: impl Fn(&DelimiterEvidence) -> bool,
) -> Option<DelimiterEvidence<'a>> {
    let distinct_values: BTreeSet<&str> = values.iter().flatten().map(str::trim).collect();
    let collect_evidence = |delimiter: &'static str| {
        let delimited_values: Vec<_> =
            distinct_values.iter().filter(|value| value.contains(delimiter)).collect();
        let example = delimited_values.first()?;
        let mut first_row_by_part = HashMap::new();
        let mut has_shared_part = false;
        let mut has_standalone_part = false;
        for (row, value) in values.iter().flatten().enumerate() {
            if !value.trim().contains(delimiter) {
                continue;
            }
            let parts = value.split(delimiter).take(MAX_PARTS_PER_VALUE).map(str::trim);
            for part in parts.filter(|part| !part.is_empty()) {
                has_shared_part |= *first_row_by_part.entry(part).or_insert(row) != row;
                has_standalone_part |= distinct_values.contains(part);
            }
        }
        Some(DelimiterEvidence {
            delimiter,
            example,
            is_common: 2 * delimited_values.len() >= distinct_values.len(),
            has_shared_part: has_shared_part || has_standalone_part,
            has_standalone_part,
        })
    };
    DELIMITERS.into_iter().filter_map(collect_evidence).find(is_sufficient)
}
