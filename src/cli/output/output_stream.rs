//! The `Write` implementation between a renderer and its file descriptor.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indicatif::ProgressBar;

use crate::render::text::escape_multiline_text;

/// The state that the thread of a query shares with the `StatementRunner` on the main thread.
pub struct OutputState {
    progress_bar: ProgressBar,
    is_interrupted: AtomicBool,
    is_pipe_closed: AtomicBool,
}

impl OutputState {
    pub fn new(progress_bar: ProgressBar) -> Self {
        Self { progress_bar, is_interrupted: false.into(), is_pipe_closed: false.into() }
    }

    /// Makes all further writes fail, so that an interrupted query cannot overwrite the prompt.
    pub fn set_interrupted(&self) {
        self.is_interrupted.store(true, Relaxed);
    }

    pub fn is_pipe_closed(&self) -> bool {
        self.is_pipe_closed.load(Relaxed)
    }

    pub(super) fn check_interrupted(&self) -> io::Result<()> {
        if self.is_interrupted.load(Relaxed) {
            return Err(io::Error::other("the query was interrupted by a signal"));
        }
        Ok(())
    }
}

/// Buffers the writes to a file or a pipe, and escapes control characters for a terminal.
pub(super) struct OutputStream<'a> {
    file: BufWriter<File>,
    is_terminal: bool,
    /// True until the first write to a terminal or a pipe, which could overlap the progress line.
    must_clear_progress: bool,
    output_state: &'a OutputState,
}

impl<'a> OutputStream<'a> {
    pub fn new(file: File, output_state: &'a OutputState) -> Self {
        Self {
            is_terminal: file.is_terminal(),
            must_clear_progress: !file.metadata().is_ok_and(|metadata| metadata.is_file()),
            file: BufWriter::new(file),
            output_state,
        }
    }

    /// `bytes` must end at a character boundary, as the writes of all text formats do.
    fn write_to_terminal(&mut self, bytes: &[u8]) -> io::Result<()> {
        for line in String::from_utf8_lossy(bytes).split_inclusive('\n') {
            self.output_state.check_interrupted()?;
            self.file.get_mut().write_all(escape_multiline_text(line).as_bytes())?;
        }
        Ok(())
    }

    fn record_broken_pipe(&self, error: &io::Error) {
        if error.kind() == io::ErrorKind::BrokenPipe {
            self.output_state.is_pipe_closed.store(true, Relaxed);
        }
    }
}

impl Write for OutputStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output_state.check_interrupted()?;
        if std::mem::take(&mut self.must_clear_progress) {
            self.output_state.progress_bar.finish_and_clear();
        }
        let result = if self.is_terminal {
            self.write_to_terminal(bytes)
        } else {
            self.file.write_all(bytes)
        };
        result.inspect_err(|error| self.record_broken_pipe(error))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().inspect_err(|error| self.record_broken_pipe(error))
    }
}
