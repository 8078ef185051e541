//! The interactive prompt, with history, syntax highlighting and tab completion.

mod completion;
mod highlight;

use std::borrow::Cow;
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use crate::cli::exit_reason::ExitReason;
use crate::cli::output::print_stderr;
use crate::cli::shell::Shell;
use crate::session::Session;
use crate::session::sql_text::split_script;

const MAX_HISTORY_ENTRIES: usize = 5000;
/// The commands that the prompt also accepts without a leading dot.
const BARE_COMMANDS: [&str; 3] = ["help", "quit", "exit"];

/// Reads and runs input until the user quits. The startup message lists `table_names`.
pub fn run_repl(shell: &mut Shell, table_names: &[String]) -> Result<(), ExitReason> {
    shell.runner.set_interactive();
    let mut editor =
        create_editor(shell.runner.session().clone()).map_err(|cause| cause.to_string())?;
    // History errors are ignored, so that the prompt works with a read-only home directory.
    let history_path = prepare_history_path().unwrap_or_default();
    let _ = editor.load_history(&history_path);

    let version = env!("CARGO_PKG_VERSION");
    print_stderr(&format!("dfmine {version}. Try .demo or .help; Ctrl-D exits."));
    if !table_names.is_empty() {
        print_stderr(&format!("Tables: {}", table_names.join(", ")));
    }

    loop {
        let input = match editor.readline("dfmine> ") {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => return Err(cause.to_string().into()),
        };
        let _ = editor.append_history(&history_path);
        match shell.run_script(&add_command_dot(&input), None) {
            Err(ExitReason::Quit) => return Ok(()),
            Err(ExitReason::Terminated) => return Err(ExitReason::Terminated),
            Err(exit_reason) => exit_reason.print_message(),
            Ok(()) => {}
        }
    }
}

fn create_editor(session: Session) -> rustyline::Result<Editor<LineEditorHooks, FileHistory>> {
    let config = Config::builder()
        .max_history_size(MAX_HISTORY_ENTRIES)?
        .auto_add_history(true)
        .history_ignore_space(true)
        .completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.build())?;
    editor.set_helper(Some(LineEditorHooks { session }));
    Ok(editor)
}

/// Creates the directory of the history file, and returns the path of the file.
fn prepare_history_path() -> Option<PathBuf> {
    let directory = dirs::data_dir()?.join("dfmine");
    std::fs::create_dir_all(&directory).ok()?;
    Some(directory.join("history"))
}

/// Adds the dot if `input` is one of `BARE_COMMANDS`.
fn add_command_dot(input: &str) -> Cow<'_, str> {
    if BARE_COMMANDS.contains(&input.trim().trim_end_matches(';')) {
        return format!(".{}", input.trim()).into();
    }
    input.into()
}

/// The callbacks of the line editor.
struct LineEditorHooks {
    session: Session,
}

impl Helper for LineEditorHooks {}

impl Hinter for LineEditorHooks {
    type Hint = String;
}

impl Validator for LineEditorHooks {
    /// Enter inserts a line break until the last statement has its semicolon.
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let input = add_command_dot(context.input());
        let is_complete = split_script(&input).all(|entry| entry.is_terminated);
        Ok(if is_complete { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Highlighter for LineEditorHooks {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        highlight::highlight_sql(line).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Completer for LineEditorHooks {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let completions = completion::find_completions(&self.session, line, cursor);
        Ok((completions.start, completions.candidates))
    }
}
