//! The reasons for which a statement or the program ends early.

use std::io;

use datafusion::common::DataFusionError;

use crate::cli::output::print_stderr;
use crate::session::describe_error;

/// Every variant ends a script. At the prompt, only `Quit` and `Terminated` end the program.
pub enum ExitReason {
    /// The command `.quit`, or a closed pipe on standard output.
    Quit,
    /// Ctrl-C.
    Interrupted,
    /// SIGTERM.
    Terminated,
    /// An error, with its message.
    Failed(String),
}

impl ExitReason {
    pub fn print_message(&self) {
        match self {
            Self::Quit | Self::Terminated => {}
            Self::Interrupted => print_stderr("Interrupted"),
            Self::Failed(message) => print_stderr(&format!("Error: {message}")),
        }
    }

    /// The status for a signal is 128 plus its number, as shells report it.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Quit => 0,
            Self::Failed(_) => 1,
            Self::Interrupted => 130,
            Self::Terminated => 143,
        }
    }
}

impl From<DataFusionError> for ExitReason {
    fn from(error: DataFusionError) -> Self {
        Self::Failed(describe_error(&error))
    }
}

impl From<io::Error> for ExitReason {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<String> for ExitReason {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}
