//! The dot commands, such as `.open` and `.mode`. `.help` and tab completion use `COMMANDS` too.

use std::path::{Path, PathBuf};

use super::{Shell, help};
use crate::cli::arguments::list_format_names;
use crate::cli::exit_reason::ExitReason;
use crate::cli::output::{Destination, print_stderr, print_stdout};
use crate::render::OutputFormat;
use crate::session::expand_home_directory;
use crate::session::sql_text::quote_identifier;

/// The largest argument of `.maxrows`.
const MAX_SCREEN_ROWS: usize = 100_000;

pub struct DotCommand {
    /// The name without the dot.
    pub name: &'static str,
    /// The syntax of the argument, as `.help` shows it.
    pub argument: &'static str,
    pub description: &'static str,
    /// Receives the argument without its quotes, or an empty string.
    handler: fn(&mut Shell, &str) -> Result<(), ExitReason>,
}

pub static COMMANDS: &[DotCommand] = &[
    DotCommand {
        name: "help",
        argument: "[FUNCTION]",
        description: "Show this list, or a function with an example",
        handler: Shell::show_help,
    },
    DotCommand {
        name: "demo",
        argument: "",
        description: "Create the table shop and find rules in it",
        handler: Shell::run_demo,
    },
    DotCommand {
        name: "open",
        argument: "PATH",
        description: "Open a file, directory or glob as a table",
        handler: Shell::open_table,
    },
    DotCommand {
        name: "tables",
        argument: "",
        description: "List the tables",
        handler: Shell::list_tables,
    },
    DotCommand {
        name: "schema",
        argument: "[TABLE]",
        description: "List the columns of a table or file, or of all tables",
        handler: Shell::show_schema,
    },
    DotCommand {
        name: "read",
        argument: "FILE",
        description: "Run a script",
        handler: |shell, path| shell.run_file(Path::new(require_argument(path, ".read FILE")?)),
    },
    DotCommand {
        name: "mode",
        argument: "[FORMAT]",
        description: "Write table, csv, json, ndjson, markdown, arrow or html",
        handler: Shell::set_mode,
    },
    DotCommand {
        name: "output",
        argument: "[FILE]",
        description: "Send results to a file, or back to standard output",
        handler: Shell::set_output,
    },
    DotCommand {
        name: "maxrows",
        argument: "N",
        description: "Show up to N rows of a table on a terminal",
        handler: Shell::set_max_rows,
    },
    DotCommand {
        name: "plot",
        argument: "[FILE]",
        description: "Draw the last query's result as a web page",
        handler: Shell::plot_last_query,
    },
    DotCommand {
        name: "timer",
        argument: "on|off",
        description: "Show how long each statement takes",
        handler: Shell::set_timer,
    },
    DotCommand {
        name: "quit",
        argument: "",
        description: "Exit, as Ctrl-D does",
        handler: |_, _| Err(ExitReason::Quit),
    },
];

const DEMO_SCRIPT: &str = "\
CREATE TABLE IF NOT EXISTS shop AS SELECT * FROM demo_shop(10000);
SELECT antecedent, consequent, support, confidence, lift
FROM assoc_rules(shop, id => order_id, item => product, min_support => 0.01)
WHERE confidence >= 0.6 AND cardinality(consequent) = 1
ORDER BY lift DESC LIMIT 10;
";

fn require_argument<'a>(argument: &'a str, usage: &str) -> Result<&'a str, String> {
    if argument.is_empty() {
        return Err(format!("the argument is missing; expected {usage}"));
    }
    Ok(argument)
}

impl Shell {
    /// `line` is the command without its leading dot.
    pub(super) fn run_command(&mut self, line: &str) -> Result<(), ExitReason> {
        let line = line.trim_end().trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let name = if name == "exit" { "quit" } else { name };
        let command = (COMMANDS.iter())
            .find(|command| command.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| format!("there is no command .{name}; .help lists the commands"))?;

        let argument = argument.trim();
        let strip_quotes = |quote| argument.strip_prefix(quote)?.strip_suffix(quote);
        (command.handler)(self, strip_quotes('\'').or(strip_quotes('"')).unwrap_or(argument))
    }

    fn show_help(&mut self, topic: &str) -> Result<(), ExitReason> {
        let text = match topic {
            "" => help::format_overview(),
            name => help::format_function_help(name, self.runner.session().context())?,
        };
        print_stdout(&text).map_err(|_| ExitReason::Quit)
    }

    fn run_demo(&mut self, _: &str) -> Result<(), ExitReason> {
        print_stderr(DEMO_SCRIPT);
        self.run_script(DEMO_SCRIPT, None)
    }

    fn open_table(&mut self, path: &str) -> Result<(), ExitReason> {
        let table_name = self.open_path(require_argument(path, ".open PATH")?)?;
        print_stderr(&format!("{path} is the table {table_name}"));
        Ok(())
    }

    fn list_tables(&mut self, _: &str) -> Result<(), ExitReason> {
        self.show_listing(
            "SELECT table_name AS name, count(*) AS columns FROM information_schema.columns \
             GROUP BY table_catalog, table_schema, table_name ORDER BY name",
        )
    }

    fn show_schema(&mut self, table: &str) -> Result<(), ExitReason> {
        if table.is_empty() {
            return self.show_listing(
                "SELECT table_name, column_name, data_type FROM information_schema.columns \
                 ORDER BY table_name, ordinal_position",
            );
        }
        let ctx = self.runner.session().context();
        let is_registered = ctx.table_exist(quote_identifier(table)).unwrap_or(false);
        let is_path = table.contains(['.', '/']);
        let name = if is_registered || is_path { table.to_owned() } else { table.to_lowercase() };
        self.show_listing(&format!("DESCRIBE {}", quote_identifier(&name)))
    }

    /// Writes the rows of `sql` to standard output, even if results are redirected to a file.
    fn show_listing(&mut self, sql: &str) -> Result<(), ExitReason> {
        self.execute_sql(sql, self.destination.for_listing()).map(drop)
    }

    fn set_mode(&mut self, name: &str) -> Result<(), ExitReason> {
        match OutputFormat::from_name(name) {
            Some(format) => self.destination.set_format(format),
            None if name.is_empty() => print_stderr(self.destination.effective_format().name()),
            None => {
                let names = list_format_names().collect::<Vec<_>>().join(", ");
                return Err(
                    format!(".mode: unknown format '{name}'; the formats are {names}").into()
                );
            }
        }
        Ok(())
    }

    fn set_output(&mut self, path: &str) -> Result<(), ExitReason> {
        let is_stdout = path.is_empty() || path == "stdout";
        Ok(self.destination.redirect_to((!is_stdout).then(|| Path::new(path)))?)
    }

    fn set_max_rows(&mut self, argument: &str) -> Result<(), ExitReason> {
        let max_rows = argument.parse().ok().filter(|count| (1..=MAX_SCREEN_ROWS).contains(count));
        self.destination.max_rows = max_rows.ok_or_else(|| {
            format!(".maxrows: expected a number from 1 to {MAX_SCREEN_ROWS}, not '{argument}'")
        })?;
        Ok(())
    }

    /// Runs the last query again, because the shell does not store results.
    fn plot_last_query(&mut self, path: &str) -> Result<(), ExitReason> {
        let sql = self
            .last_query
            .as_ref()
            .ok_or(".plot: there is no previous query; run a query first".to_owned())?;
        let path = if path.is_empty() {
            let mut paths = (1..).map(|number| PathBuf::from(format!("plot-{number}.html")));
            paths.find(|path| !path.exists()).unwrap_or_default()
        } else if OutputFormat::from_path(Path::new(path)) == Some(OutputFormat::Html) {
            expand_home_directory(Path::new(path))
        } else {
            let message = format!(".plot: expected a file name ending in .html, not '{path}'");
            return Err(message.into());
        };

        let mut destination = Destination::default();
        destination.redirect_to(Some(&path))?;
        self.execute_sql(sql, destination)?;
        print_stderr(&format!("Wrote {}", std::path::absolute(path)?.display()));
        Ok(())
    }

    fn set_timer(&mut self, argument: &str) -> Result<(), ExitReason> {
        self.is_timer_enabled = match argument.to_lowercase().as_str() {
            "on" => true,
            "off" => false,
            _ => return Err(format!(".timer: expected on or off, not '{argument}'").into()),
        };
        Ok(())
    }
}
