//! Generates the text of `.help` from the descriptions of the commands and functions.

use datafusion::prelude::SessionContext;

use super::COMMANDS;
use crate::cli::output::get_screen_width;
use crate::functions::FUNCTIONS;
use crate::io::READERS;
use crate::render::text::wrap_text;
use crate::session::sql_text::sort_by_similarity;

/// Help text wraps at this many columns, even on a wider terminal.
const MAX_HELP_WIDTH: usize = 100;
const MIN_DESCRIPTION_WIDTH: usize = 20;

/// The documentation of a mining function or a reader.
pub struct HelpTopic {
    pub name: &'static str,
    summary: &'static str,
    pub options: Vec<HelpEntry>,
    pub columns: Vec<HelpEntry>,
    example: &'static str,
}

/// A command, a function, an option or a column in a section of the help.
pub struct HelpEntry {
    pub name: String,
    description: &'static str,
}

impl HelpEntry {
    fn new(name: impl Into<String>, description: &'static str) -> Self {
        Self { name: name.into(), description }
    }
}

pub fn list_topics() -> impl Iterator<Item = HelpTopic> {
    let functions = FUNCTIONS.iter().map(|function| HelpTopic {
        name: function.name,
        summary: function.summary,
        options: (function.parameters())
            .map(|option| HelpEntry::new(option.name, option.meaning))
            .collect(),
        columns: function.columns().map(|(name, text)| HelpEntry::new(name, text)).collect(),
        example: function.example,
    });
    let readers = READERS.iter().map(|reader| HelpTopic {
        name: reader.name,
        summary: reader.summary,
        options: reader.options.iter().map(|&(name, text)| HelpEntry::new(name, text)).collect(),
        columns: Vec::new(),
        example: reader.example,
    });
    functions.chain(readers)
}

pub fn format_overview() -> String {
    let commands = COMMANDS.iter().map(|command| {
        HelpEntry::new(format!(".{} {}", command.name, command.argument), command.description)
    });
    let functions = list_topics().map(|topic| HelpEntry::new(topic.name, topic.summary));
    format!(
        "End SQL with a semicolon. A path in quotes is a table: SELECT * FROM 'orders.csv';\n{}{}",
        format_section("Commands", &commands.collect::<Vec<_>>()),
        format_section("Functions", &functions.collect::<Vec<_>>()),
    )
}

/// Returns the help text of the function `name`, or an error that suggests the most similar name.
pub fn format_function_help(name: &str, ctx: &SessionContext) -> Result<String, String> {
    let name = name.to_lowercase();
    let Some(topic) = list_topics().find(|topic| topic.name == name) else {
        return format_builtin_help(&name, ctx).ok_or_else(|| {
            let suggestion = sort_by_similarity(&name, list_topics().map(|topic| topic.name))[0];
            format!("there is no function {name}; try .help {suggestion}")
        });
    };
    Ok(format!(
        "{}\n{}{}\nExample\n{};\n",
        wrap_text(&format!("{name}: {}", topic.summary), get_help_width()).join("\n"),
        format_section("Options", &topic.options),
        format_section("Columns", &topic.columns),
        topic.example.trim_end_matches(';'),
    ))
}

/// Returns the documentation of a scalar, aggregate or window function.
fn format_builtin_help(name: &str, ctx: &SessionContext) -> Option<String> {
    let state = ctx.state();
    let documentation = (state.scalar_functions().get(name))
        .and_then(|function| function.documentation())
        .or_else(|| state.aggregate_functions().get(name)?.documentation())
        .or_else(|| state.window_functions().get(name)?.documentation())?;
    let description = wrap_text(&documentation.description, get_help_width()).join("\n");
    Some(format!("{}\n{description}\n", documentation.syntax_example))
}

fn get_help_width() -> usize {
    get_screen_width().unwrap_or(MAX_HELP_WIDTH).min(MAX_HELP_WIDTH)
}

/// Formats `entries` in two columns below `title`. Without entries, the result is empty.
fn format_section(title: &str, entries: &[HelpEntry]) -> String {
    let Some(name_width) = entries.iter().map(|entry| entry.name.len()).max() else {
        return String::new();
    };
    // Two spaces precede the name, and two follow it.
    let indent_width = name_width + 4;
    let description_width =
        get_help_width().saturating_sub(indent_width).max(MIN_DESCRIPTION_WIDTH);
    let line_separator = format!("\n{}", " ".repeat(indent_width));

    let mut text = format!("\n{title}\n");
    for HelpEntry { name, description } in entries {
        let description = description.replace('`', "").replace('\n', " ");
        let lines = wrap_text(&description, description_width);
        text += &format!("  {name:name_width$}  {}\n", lines.join(&line_separator));
    }
    text
}
