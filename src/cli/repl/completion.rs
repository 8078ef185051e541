//! Tab completion of commands, paths, options, columns, tables, functions and keywords.

use std::fs::DirEntry;
use std::path::Path;

use datafusion::common::TableReference;

use super::highlight::KEYWORDS;
use crate::cli::arguments::list_format_names;
use crate::cli::shell::{COMMANDS, HelpTopic, list_topics};
use crate::render::text::escape_control_characters;
use crate::session::sql_text::{
    Token, TokenKind, quote_identifier_if_needed, split_script, tokenize_sql,
};
use crate::session::{Session, expand_home_directory};

/// Columns are not completed for a non-Parquet file of this size or larger, because type inference
/// reads the whole file.
const MAX_INFERENCE_BYTES: u64 = 16 << 20;

/// The possible replacements for the text from the byte offset `start` to the cursor.
pub struct Completions {
    pub start: usize,
    pub candidates: Vec<String>,
}

/// Returns the candidates that are valid at the byte offset `cursor` of `line` and that start with
/// the partial word before it.
pub fn find_completions(session: &Session, line: &str, cursor: usize) -> Completions {
    let Completions { start, mut candidates } = match split_script(&line[..cursor]).last() {
        Some(entry) if entry.text.starts_with('.') && entry.start + entry.text.len() == cursor => {
            let completions = complete_command(session, entry.text);
            Completions { start: entry.start + completions.start, ..completions }
        }
        _ => complete_sql(session, line, cursor),
    };

    let normalize_name = |name: &str| name.trim_start_matches('"').to_lowercase();
    let is_quoted = line[start..cursor].starts_with('"');
    let prefix = normalize_name(&line[start..cursor]);
    candidates.retain(|candidate| {
        let has_control_characters = escape_control_characters(candidate) != **candidate;
        normalize_name(candidate).starts_with(&prefix)
            && (candidate.starts_with('"') || !is_quoted)
            && !has_control_characters
    });
    candidates.sort();
    candidates.dedup();
    Completions { start, candidates }
}

/// Completes `text`, a dot command up to the cursor. `Completions::start` is an offset in `text`.
fn complete_command(session: &Session, text: &str) -> Completions {
    let Some((command, argument)) = text.split_once(' ') else {
        let candidates = COMMANDS.iter().map(|command| format!(".{} ", command.name)).collect();
        return Completions { start: 0, candidates };
    };
    let argument = argument.trim_start_matches([' ', '\'']);
    let candidates = match command {
        ".help" => list_topics().map(|topic| topic.name.to_owned()).collect(),
        ".mode" => list_format_names().map(String::from).collect(),
        ".timer" => vec!["on".to_owned(), "off".to_owned()],
        ".schema" => list_tables(session),
        _ => list_paths(argument, ""),
    };
    Completions { start: text.len() - argument.len(), candidates }
}

fn complete_sql(session: &Session, line: &str, cursor: usize) -> Completions {
    let mut preceding_tokens: Vec<_> = tokenize_sql(&line[..cursor]).collect();
    let current_token =
        preceding_tokens.pop_if(|token| token.kind == TokenKind::Word || token.is_unterminated);
    let start = current_token.map_or(cursor, |token| token.start);
    let prefix = &line[start..cursor];
    if let Some(path_prefix) = prefix.strip_prefix('\'') {
        let closing_quote = if line[cursor..].starts_with('\'') { "" } else { "'" };
        return Completions {
            start: start + 1,
            candidates: list_paths(path_prefix, closing_quote),
        };
    }

    preceding_tokens.retain(|token| !token.is_whitespace_or_comment());
    let previous_text =
        preceding_tokens.last().map(|token| token.text.to_lowercase()).unwrap_or_default();
    let table_names = list_tables(session).into_iter();
    let table_names = table_names.map(|name| quote_identifier_if_needed(&name));
    let candidates = match (previous_text.as_str(), find_enclosing_call(&preceding_tokens)) {
        (",", Some(function)) => {
            function.options.iter().map(|option| format!("{} => ", option.name)).collect()
        }
        ("(", Some(_)) | ("from" | "join", _) => {
            table_names.chain(list_topics().map(|topic| format!("{}(", topic.name))).collect()
        }
        _ => table_names.chain(list_words(session, line, prefix)).collect(),
    };
    Completions { start, candidates }
}

/// Returns the mining function or reader that the innermost open bracket in `tokens` belongs to.
fn find_enclosing_call(tokens: &[Token]) -> Option<HelpTopic> {
    let mut open_bracket_indices = Vec::new();
    for (token_index, token) in tokens.iter().enumerate() {
        match token.text {
            "(" | "[" => open_bracket_indices.push(token_index),
            ")" | "]" => drop(open_bracket_indices.pop()),
            _ => {}
        }
    }
    let name = tokens[open_bracket_indices.pop()?.checked_sub(1)?].text;
    list_topics().find(|topic| topic.name.eq_ignore_ascii_case(name))
}

/// Lists column names and, unless `prefix` is empty or quoted, keywords. A lowercase `prefix` also
/// adds the scalar, aggregate and window functions.
fn list_words(session: &Session, line: &str, prefix: &str) -> Vec<String> {
    let columns = list_columns(session, line);
    let mut words: Vec<_> = columns.iter().map(|name| quote_identifier_if_needed(name)).collect();
    if prefix.starts_with(char::is_lowercase) {
        words.extend(KEYWORDS.split(' ').map(str::to_lowercase));
        let state = session.context().state();
        let functions = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
        let functions = functions.chain(state.window_functions().keys());
        words.extend(functions.map(|name| format!("{name}(")));
    } else if !prefix.is_empty() && !prefix.starts_with('"') {
        words.extend(KEYWORDS.split(' ').map(String::from));
    }
    words
}

/// Lists the columns of the functions, tables and files in `line`. If `line` names no table or
/// file, the columns of all tables are included.
fn list_columns(session: &Session, line: &str) -> Vec<String> {
    let table_names = list_tables(session);
    let mut sources = Vec::new();
    let mut columns = Vec::new();
    for token in tokenize_sql(line) {
        let name = token.text.trim_matches(['\'', '"']);
        sources.extend(table_names.iter().find(|table| table.eq_ignore_ascii_case(name)).cloned());
        if token.kind == TokenKind::StringLiteral && is_schema_cheap_to_read(name) {
            sources.push(name.to_owned());
        } else if token.kind == TokenKind::Word
            && line[token.end()..].starts_with('(')
            && let Some(function) = list_topics().find(|topic| topic.name == name)
        {
            columns.extend(function.columns.into_iter().map(|column| column.name));
        }
    }

    let sources = if sources.is_empty() { table_names } else { sources };
    let handle = session.spawn_query(async move |query| {
        let ctx = query.create_context();
        for source in sources {
            if let Ok(table) = ctx.table_provider(TableReference::bare(source)).await {
                columns.extend(table.schema().fields().iter().map(|field| field.name().clone()));
            }
        }
        Ok(columns)
    });
    handle.wait().unwrap_or_default()
}

fn is_schema_cheap_to_read(path: &str) -> bool {
    Path::new(path).metadata().is_ok_and(|metadata| {
        metadata.is_file() && (metadata.len() < MAX_INFERENCE_BYTES || path.ends_with(".parquet"))
    })
}

/// Lists the tables of the default schema.
fn list_tables(session: &Session) -> Vec<String> {
    let ctx = session.context();
    let defaults = ctx.copied_config().options().catalog.clone();
    let catalog = ctx.catalog(&defaults.default_catalog);
    let schema = catalog.and_then(|catalog| catalog.schema(&defaults.default_schema));
    schema.map(|schema| schema.table_names()).unwrap_or_default()
}

/// Lists the entries of the directory of `path_prefix`. The path of a subdirectory ends with a
/// slash, and that of a file with `closing_quote`.
fn list_paths(path_prefix: &str, closing_quote: &str) -> Vec<String> {
    let name_start = path_prefix.rfind('/').map_or(0, |slash_index| slash_index + 1);
    let (directory, name_prefix) = path_prefix.split_at(name_start);
    let format_path = |entry: DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_visible = name_prefix.starts_with('.') || !name.starts_with('.');
        let name = if closing_quote.is_empty() { name } else { name.replace('\'', "''") };
        let suffix = if entry.path().is_dir() { "/" } else { closing_quote };
        is_visible.then(|| format!("{directory}{name}{suffix}"))
    };
    let entries = Path::new(".").join(expand_home_directory(Path::new(directory))).read_dir();
    entries.into_iter().flatten().flatten().filter_map(format_path).collect()
}
