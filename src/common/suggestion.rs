//! Suggestions for misspelled names in error messages.

/// The Jaro-Winkler similarity, from 0 to 1, that a name must exceed to be suggested.
const SIMILARITY_THRESHOLD: f64 = 0.8;
const MAX_LISTED_NAMES: usize = 24;

/// Returns the suffix of an error message about an unknown `name`: `"; did you mean x?"` if one of
/// `known_names` is similar to it, and otherwise a list of `known_names`.
pub fn format_suggestion<'a>(
    name: &str,
    known_names: impl Iterator<Item = &'a str> + Clone,
) -> String {
    let compute_similarity =
        |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known_names
        .clone()
        .max_by(|left, right| compute_similarity(left).total_cmp(&compute_similarity(right)));
    if let Some(nearest) =
        nearest.filter(|nearest| compute_similarity(nearest) > SIMILARITY_THRESHOLD)
    {
        return format!("; did you mean {nearest}?");
    }

    let ellipsis = if known_names.clone().count() > MAX_LISTED_NAMES { ", ..." } else { "" };
    let listed_names: Vec<_> = known_names.take(MAX_LISTED_NAMES).collect();
    format!("; expected one of {}{ellipsis}", listed_names.join(", "))
}
