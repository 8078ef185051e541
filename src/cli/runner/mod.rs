//! Runs one query at a time, while the main thread shows its progress and reacts to signals.

mod progress;
mod signals;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use datafusion::error::Result;

use crate::cli::arguments::Arguments;
use crate::cli::exit_reason::ExitReason;
use crate::cli::output::{OutputState, print_stderr};
use crate::common::monitor::Monitor;
use crate::session::{QueryState, Session};
use progress::ProgressLine;
use signals::SignalState;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long the prompt waits for an interrupted query, which then ends in the background.
const PROMPT_TIMEOUT: Duration = Duration::from_millis(40);
/// How long an exit waits for an interrupted query, which may have a cluster job to cancel.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// Owns the session. The process has one runner, and must exit after dropping it.
pub struct StatementRunner {
    session: Session,
    /// Receives the notes of all queries, including those that tab completion runs to open a file.
    /// Pending notes are printed before and after each statement.
    session_monitor: Arc<Monitor>,
    signals: Arc<SignalState>,
}

impl StatementRunner {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let session_monitor = Arc::new(Monitor::default());
        let session = Session::builder()
            .with_thread_count(arguments.resources.thread_count())
            .with_memory_limit(arguments.resources.memory_limit())
            .with_monitor(session_monitor.clone())
            .build()?;
        #[cfg(feature = "cluster")]
        if let Some(scheduler) = &arguments.cluster {
            session.connect_cluster(scheduler.clone()).wait()?;
        }
        let signals = SignalState::start_listener(session.clone())?;
        Ok(Self { session, session_monitor, signals })
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn is_interactive(&self) -> bool {
        self.signals.is_interactive.load(SeqCst)
    }

    /// Makes Ctrl-C cancel the running statement and not end the process.
    pub fn set_interactive(&self) {
        self.signals.is_interactive.store(true, SeqCst);
    }

    /// Runs `task` as a query, prints its notes, and returns its result unless a signal arrived.
    pub fn run_task<T: Send + 'static>(
        &self,
        task: impl AsyncFnOnce(&QueryState, &OutputState) -> Result<T> + Send + 'static,
    ) -> Result<T, ExitReason> {
        self.print_notes();
        if !self.signals.must_exit() {
            self.signals.is_interrupted.store(false, SeqCst);
        }
        self.signals.is_statement_running.store(true, SeqCst);
        let result = self.supervise_task(task);
        self.signals.is_statement_running.store(false, SeqCst);

        if self.signals.is_terminated.load(SeqCst) {
            return Err(ExitReason::Terminated);
        }
        self.print_notes();
        if self.signals.is_interrupted.load(SeqCst) { Err(ExitReason::Interrupted) } else { result }
    }

    /// Starts the query and updates the progress line until the query ends or a signal arrives.
    fn supervise_task<T: Send + 'static>(
        &self,
        task: impl AsyncFnOnce(&QueryState, &OutputState) -> Result<T> + Send + 'static,
    ) -> Result<T, ExitReason> {
        let progress_line = ProgressLine::new();
        let output_state = Arc::new(OutputState::new(progress_line.progress_bar().clone()));
        let task_output_state = output_state.clone();
        let handle =
            self.session.spawn_query(async move |query| task(query, &task_output_state).await);

        while !self.signals.is_interrupted.load(SeqCst) {
            if handle.wait_timeout(POLL_INTERVAL) {
                return match handle.wait() {
                    Err(_) if output_state.is_pipe_closed() => Err(ExitReason::Quit),
                    result => Ok(result?),
                };
            }
            progress_line.update_display(handle.monitor());
        }

        output_state.set_interrupted();
        handle.cancel();
        handle.wait_timeout(if self.signals.must_exit() { EXIT_TIMEOUT } else { PROMPT_TIMEOUT });
        Err(ExitReason::Interrupted)
    }

    fn print_notes(&self) {
        for note in self.session_monitor.take_notes() {
            print_stderr(&format!("Note: {note}"));
        }
    }
}

impl Drop for StatementRunner {
    fn drop(&mut self) {
        self.session.prepare_process_exit();
    }
}
