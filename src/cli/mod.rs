//! The `dfmine` program: a SQL shell over a [`Session`](crate::session::Session).
//!
//! The `repl` or a script passes text to the `shell`, which handles dot commands. The `runner` runs
//! each statement as a query of the session, with a progress line and signal handling, and `output`
//! sends its rows to standard output or a file.

mod arguments;
#[cfg(feature = "cluster")]
mod cluster;
mod exit_reason;
mod output;
mod repl;
mod runner;
mod shell;

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use clap::Parser;

use arguments::Arguments;
use exit_reason::ExitReason;
use shell::{Shell, read_script};

/// Runs the program with the command line `arguments`, the first of which is its name, and returns
/// its exit status.
///
/// The caller must exit afterwards: the program installs signal handlers, and ends with
/// [`prepare_process_exit`](crate::session::Session::prepare_process_exit).
pub fn run_program(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Err(exit_reason) = run_command(&Arguments::parse_from(arguments)) else { return 0 };
    exit_reason.print_message();
    exit_reason.exit_status()
}

fn run_command(arguments: &Arguments) -> Result<(), ExitReason> {
    #[cfg(feature = "cluster")]
    if let Some(cluster_command) = &arguments.cluster_command {
        return cluster_command.run_process();
    }
    let mut shell = Shell::new(arguments)?;
    let table_names = arguments.data.iter().map(|path| shell.open_path(path));
    let table_names = table_names.collect::<Result<Vec<_>, _>>()?;

    if let Some(command) = &arguments.command {
        shell.run_script(command, None)
    } else if let Some(file) = &arguments.file {
        shell.run_file(file)
    } else if io::stdin().is_terminal() {
        repl::run_repl(&mut shell, &table_names)
    } else {
        let script_name = "standard input";
        shell.run_script(&read_script(io::stdin(), script_name)?, Some(script_name))
    }
}
