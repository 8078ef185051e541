//! Writes to standard output, standard error and the output file. The library formats the rows.

mod destination;
mod output_stream;

use std::fs::File;
use std::io::{self, Write};

use crate::render::text::escape_multiline_text;

pub use destination::Destination;
pub use output_stream::OutputState;

/// Writes text other than a result to standard output, with control characters escaped.
pub fn print_stdout(text: &str) -> io::Result<()> {
    open_stdout()?.write_all(escape_multiline_text(text).as_bytes())
}

/// Writes a line to standard error, with control characters escaped.
pub fn print_stderr(text: &str) {
    // A failure is ignored, because it could be reported only on the same stream.
    let _ = writeln!(io::stderr(), "{}", escape_multiline_text(text));
}

/// Returns `None` if standard output is not a terminal.
pub fn get_screen_width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
}

/// Opens standard output without the line buffering of `io::stdout`, which scans every byte.
fn open_stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
    Ok(handle.into())
}
