//! Recognizes files that are not baskets, although their lines could be split into items.

use super::syntax::collect_sample_lines;
use crate::io::formats::spmf::is_metadata;
use crate::io::text::strings::is_digits;

/// If `head`, the start of the file `name`, is in another format, returns an error message that
/// names the format and its reader.
pub fn describe_other_format(head: &str, name: &str) -> Option<String> {
    let mut lines = collect_sample_lines(head);
    if lines.iter().any(|line| line.to_lowercase().starts_with("@relation ")) {
        return Some(format!("this is an ARFF file; use read_arff('{name}')"));
    }
    lines.retain(|line| !is_metadata(line));
    // The first line may be a header.
    let body = lines.get(usize::from(lines.len() > 2)..).filter(|body| !body.is_empty())?;
    let all_match = |predicate: fn(&str) -> bool| body.iter().all(|line| predicate(line));
    let has_graph_lines =
        all_match(|line| matches!(line.split_once(' '), Some(("t" | "v" | "e", _))))
            && body.iter().any(|line| line.starts_with("v 0 ") || line.starts_with("v 1 "));
    let description = if all_match(|line| line.ends_with(" -2") || line.ends_with(" -1")) {
        format!("the lines are sequences, in which -1 ends an event; use read_sequences('{name}')")
    } else if has_graph_lines {
        format!("the lines are vertices and edges; use read_graphs('{name}')")
    } else if all_match(is_bracketed) {
        format!(
            "each line is a list in brackets; use read_csv('{name}', separator => '\\t', \
             header => false) and mine it with items => column_1"
        )
    } else if all_match(|line| line.split_once("::").is_some_and(|(id, _)| is_digits(id))) {
        "the lines are records with '::' between their fields; replace '::' with a tab and read \
         the file as a table"
            .to_owned()
    } else if all_match(has_annotated_numbers) {
        "the lines have numbers followed by annotations with ':', which are not items; remove \
         the annotations, or use read_baskets with separator => ' ' to read every word as an item"
            .to_owned()
    } else {
        return None;
    };
    Some(description)
}

fn is_bracketed(line: &str) -> bool {
    let is_list = |open, close| {
        let content = line.strip_prefix(open).and_then(|line| line.strip_suffix(close));
        content.is_some_and(|content: &str| !content.contains([open, close]))
    };
    is_list('[', ']') || is_list('{', '}')
}

/// Whether `line` has numbers with annotations, as in `1 2:9`, `1 2 #SUP: 9` or `1 4:0.5 7:1`.
fn has_annotated_numbers(line: &str) -> bool {
    let first_word = line.split([' ', ':']).next().unwrap_or_default();
    line.contains(':')
        && is_digits(first_word.trim_start_matches(['+', '-']))
        && !line.contains([',', ';', '|', '\t'])
        && !line.split(' ').all(|word| word.contains(':') && line.contains(' '))
}
