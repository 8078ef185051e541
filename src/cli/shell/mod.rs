//! Runs scripts and input from the prompt, and stores the settings that dot commands change.

mod commands;
mod help;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Instant;

use datafusion::common::TableReference;
use datafusion::logical_expr::LogicalPlan;

use crate::cli::arguments::Arguments;
use crate::cli::exit_reason::ExitReason;
use crate::cli::output::{Destination, print_stderr};
use crate::cli::runner::StatementRunner;
use crate::render::text::format_count;
use crate::session::sql_text::split_script;
use crate::session::{StatementResult, expand_home_directory};
pub use commands::COMMANDS;
pub use help::{HelpTopic, list_topics};

/// A script that reaches this depth of `.read` commands is assumed to be recursive.
const MAX_SCRIPT_DEPTH: usize = 32;

pub struct Shell {
    pub runner: StatementRunner,
    destination: Destination,
    is_timer_enabled: bool,
    /// The text of the query that `.plot` runs again.
    last_query: Option<String>,
    /// The number of script files that are running.
    script_depth: usize,
}

/// A `StatementResult` without its `DataFrame`, whose rows have been written.
enum StatementOutcome {
    /// `is_repeatable` is false for `EXPLAIN`, because `EXPLAIN ANALYZE COPY` writes files.
    RowsWritten {
        is_repeatable: bool,
    },
    RowCount(u64),
    Empty,
}

impl Shell {
    pub fn new(arguments: &Arguments) -> Result<Self, ExitReason> {
        let mut destination = Destination::default();
        destination.redirect_to(arguments.output.as_deref())?;
        if let Some(format) = arguments.format {
            destination.set_format(format);
        }
        let runner = StatementRunner::new(arguments)?;
        Ok(Self { runner, destination, is_timer_enabled: false, last_query: None, script_depth: 0 })
    }

    /// Registers `path` as a table with an unused name, and returns the name.
    pub fn open_path(&mut self, path: &str) -> Result<String, ExitReason> {
        let ctx = self.runner.session().context();
        let is_unused =
            |name: &String| !ctx.table_exist(TableReference::bare(name.as_str())).unwrap_or(false);
        let stem = derive_table_name(path);
        let numbered_names = (2..).map(|number| format!("{stem}_{number}"));
        let mut names = std::iter::once(stem.clone()).chain(numbered_names);
        let table_name = names.find(is_unused).unwrap_or_default();

        let path = path.to_owned();
        self.runner.run_task(async move |query, _| {
            query.register_path(&table_name, &path).await?;
            Ok(table_name)
        })
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), ExitReason> {
        let script_name = path.display().to_string();
        if self.script_depth == MAX_SCRIPT_DEPTH {
            return Err(format!(
                "{script_name} exceeds the maximum .read nesting depth of {MAX_SCRIPT_DEPTH}; \
                 check for a recursive .read"
            )
            .into());
        }
        let file = File::open(expand_home_directory(path))
            .map_err(|cause| format!("{script_name}: {cause}"))?;
        let script = read_script(file, &script_name)?;

        self.script_depth += 1;
        let result = self.run_script(&script, Some(&script_name));
        self.script_depth -= 1;
        result
    }

    /// Runs `script` up to its first error. With a `script_name`, the error includes its line
    /// number.
    pub fn run_script(
        &mut self,
        script: &str,
        script_name: Option<&str>,
    ) -> Result<(), ExitReason> {
        for entry in split_script(script) {
            let mut result = match entry.text.strip_prefix('.') {
                Some(command) => self.run_command(command),
                None => self.run_statement(entry.text),
            };
            if let Err(ExitReason::Failed(message)) = &mut result
                && let Some(script_name) = script_name
            {
                let line_number = script[..entry.start].matches('\n').count() + 1;
                let location =
                    format!("\n  in the statement at line {line_number} of {script_name}");
                // A recursive script would repeat the location at each depth.
                if !message.ends_with(&location) {
                    message.push_str(&location);
                }
            }
            result?;
        }
        Ok(())
    }

    fn run_statement(&mut self, sql: &str) -> Result<(), ExitReason> {
        let start_time = Instant::now();
        match self.execute_sql(sql, self.destination.clone())? {
            StatementOutcome::RowsWritten { is_repeatable } => {
                self.destination.has_result = true;
                if is_repeatable {
                    self.last_query = Some(sql.to_owned());
                }
            }
            StatementOutcome::RowCount(row_count) if self.runner.is_interactive() => {
                print_stderr(&format!("Wrote {}", format_count(row_count, "row")));
            }
            StatementOutcome::RowCount(_) | StatementOutcome::Empty => {}
        }
        if self.is_timer_enabled {
            print_stderr(&format!("Time: {:.3} s", start_time.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    /// Runs one statement, and writes its rows, if it has any, to `destination`.
    fn execute_sql(
        &self,
        sql: &str,
        destination: Destination,
    ) -> Result<StatementOutcome, ExitReason> {
        let sql = sql.to_owned();
        self.runner.run_task(async move |query, output_state| {
            match query.execute_sql(&sql).await? {
                StatementResult::Rows(dataframe) => {
                    let plan = dataframe.logical_plan();
                    let is_repeatable =
                        !matches!(plan, LogicalPlan::Analyze(_) | LogicalPlan::Explain(_));
                    destination.write_result(dataframe, output_state).await?;
                    Ok(StatementOutcome::RowsWritten { is_repeatable })
                }
                StatementResult::RowCount(row_count) => Ok(StatementOutcome::RowCount(row_count)),
                StatementResult::Empty => Ok(StatementOutcome::Empty),
            }
        })
    }
}

/// Reads a script in UTF-8, or in UTF-16 with a byte-order mark.
pub fn read_script(mut source: impl Read, script_name: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map_err(|cause| format!("{script_name}: {cause}"))?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        return Err(format!("{script_name} is not valid UTF-8; expected a SQL script"));
    }
    Ok(text.into_owned())
}

/// Returns a name that needs no quotes: `sales_2024` for `Sales 2024.csv.gz`, and `logs` for
/// `logs/*.csv`.
fn derive_table_name(path: &str) -> String {
    let convert_to_identifier = |component: &str| {
        let stem = component.split('.').next().unwrap_or_default().to_lowercase();
        let words = stem.split(|character: char| !character.is_alphanumeric());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
    };
    match path.rsplit(['/', '\\']).map(convert_to_identifier).find(|name| !name.is_empty()) {
        Some(name) if name.starts_with(char::is_numeric) => format!("t_{name}"),
        name => name.unwrap_or_else(|| "data".to_owned()),
    }
}
