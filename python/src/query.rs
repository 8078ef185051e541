//! A running query, whose outputs Python receives one at a time.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use datafusion::common::{Result, exec_datafusion_err};
use datafusion_mining::Monitor;
use datafusion_mining::render::text::{escape_multiline_text, format_progress};
use datafusion_mining::session::QueryHandle;
use pyo3::exceptions::PyStopIteration;
use pyo3::prelude::*;

use crate::error::IntoPyResult;
use crate::plan::Plan;
use crate::process_local::ProcessLocal;
use crate::rows::Rows;

#[derive(IntoPyObject)]
pub enum Output {
    Plan(Plan),
    Rows(Rows),
    RowCount(u64),
}

pub struct OutputSender(SyncSender<Output>);

impl OutputSender {
    /// Blocks while the previous output is unread, which pauses the search.
    pub fn send(&self, output: Output) -> Result<()> {
        self.0.send(output).map_err(|_| exec_datafusion_err!("the query was cancelled"))
    }
}

#[pyclass(frozen, module = "dfmine._native")]
pub struct Query {
    monitor: Arc<Monitor>,
    /// `None` after the query has ended or was cancelled.
    running: ProcessLocal<Mutex<Option<RunningQuery>>>,
}

struct RunningQuery {
    handle: QueryHandle<()>,
    receiver: Receiver<Output>,
}

impl Query {
    pub fn new(start_query: impl FnOnce(OutputSender) -> QueryHandle<()>) -> Self {
        let (sender, receiver) = sync_channel(1);
        let handle = start_query(OutputSender(sender));
        let monitor = handle.monitor().clone();
        let running = Mutex::new(Some(RunningQuery { handle, receiver }));
        Self { monitor, running: ProcessLocal::new(running) }
    }

    /// The caller must have released the GIL, because another thread may be polling.
    fn lock_running(&self) -> PyResult<MutexGuard<'_, Option<RunningQuery>>> {
        Ok(self.running.get()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pymethods]
impl Query {
    /// Returns the next output, or `None` if there is none within `timeout`. After the last output,
    /// it raises the error of the query or `StopIteration`.
    fn poll(&self, py: Python<'_>, timeout: Duration) -> PyResult<Option<Output>> {
        py.detach(|| {
            let mut running = self.lock_running()?;
            let query =
                running.as_ref().ok_or_else(|| exec_datafusion_err!("the query was cancelled"));
            let query = query.into_py_result()?;
            match query.receiver.recv_timeout(timeout) {
                Ok(output) => return Ok(Some(output)),
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => {}
            }
            match running.take_if(|query| query.handle.wait_timeout(timeout)) {
                Some(query) => query.handle.wait().into_py_result()?,
                None => return Ok(None),
            }
            Err(PyStopIteration::new_err(()))
        })
    }

    /// Cancels the query if it is running, and waits up to `timeout` for it to stop.
    fn cancel(&self, py: Python<'_>, timeout: Duration) {
        py.detach(|| {
            // After `fork`, the query belongs to the parent.
            let running = self.lock_running().ok().and_then(|mut running| running.take());
            if let Some(RunningQuery { handle, receiver }) = running {
                handle.cancel();
                drop(receiver);
                handle.wait_timeout(timeout);
            }
        });
    }

    fn format_progress(&self, hint: &str) -> String {
        format_progress(&self.monitor, hint)
    }

    fn take_notes(&self) -> Vec<String> {
        let notes = self.monitor.take_notes();
        notes.iter().map(|note| escape_multiline_text(note).into_owned()).collect()
    }
}
