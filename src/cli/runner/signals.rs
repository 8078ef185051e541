//! Handles SIGINT (Ctrl-C) and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, process, thread};

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::exit_reason::ExitReason;
use crate::session::Session;

/// During a statement a signal only sets a flag, which the runner polls. Between statements it
/// ends the process, except for Ctrl-C at the prompt.
#[derive(Default)]
pub struct SignalState {
    pub is_statement_running: AtomicBool,
    pub is_interactive: AtomicBool,
    /// Set by SIGINT and SIGTERM.
    pub is_interrupted: AtomicBool,
    /// Set by SIGTERM.
    pub is_terminated: AtomicBool,
}

impl SignalState {
    /// Starts the thread that receives signals. Unlike a signal handler, it can remove files.
    pub fn start_listener(session: Session) -> io::Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let runtime_guard = runtime.enter();
        #[cfg(unix)]
        let mut interrupts = signal(SignalKind::interrupt())?;
        #[cfg(unix)]
        let mut terminations = signal(SignalKind::terminate())?;
        #[cfg(windows)]
        let mut interrupts = tokio::signal::windows::ctrl_c()?;
        #[cfg(windows)]
        let mut terminations = tokio::signal::windows::ctrl_break()?;
        drop(runtime_guard);

        let state = Arc::new(Self::default());
        let listener_state = state.clone();
        thread::Builder::new().spawn(move || {
            runtime.block_on(async {
                loop {
                    tokio::select! {
                        _ = interrupts.recv() => {}
                        _ = terminations.recv() => listener_state.is_terminated.store(true, SeqCst),
                    }
                    listener_state.handle_signal(&session);
                }
            })
        })?;
        Ok(state)
    }

    fn handle_signal(&self, session: &Session) {
        self.is_interrupted.store(true, SeqCst);
        if !self.is_statement_running.load(SeqCst) && self.must_exit() {
            session.prepare_process_exit();
            let is_terminated = self.is_terminated.load(SeqCst);
            let exit_reason =
                if is_terminated { ExitReason::Terminated } else { ExitReason::Interrupted };
            process::exit(exit_reason.exit_status().into());
        }
    }

    /// Whether the last signal ends the process, rather than one statement.
    pub fn must_exit(&self) -> bool {
        self.is_terminated.load(SeqCst) || !self.is_interactive.load(SeqCst)
    }
}
