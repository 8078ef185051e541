//! Runs a query on its own thread, and returns its result to blocking or async code.
//!
//! A query does not run as a task of a runtime, because planning blocks while it reads files, and
//! recurses deeper than the stack of a host's worker thread allows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, thread};

use datafusion::common::{Result, exec_err, internal_err};
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use tokio::sync::Notify;

use super::query_state::QueryExtensions;
use super::{QueryState, STACK_BYTES, Session};
use crate::common::monitor::Monitor;

/// A running query with a result of type `T`. Dropping the handle cancels the query.
///
/// To get the result, call [`wait`](Self::wait), or await the handle in any async runtime.
///
/// ```
/// use std::time::Duration;
///
/// let session = datafusion_mining::session::Session::builder().build()?;
/// // This basket has 2^60 frequent itemsets.
/// let sql = "SELECT count(*) FROM frequent_itemsets((SELECT range(60) AS items), min_count => 1)";
/// let query = session.collect_dataframe(session.execute_sql(sql).wait()?.into_dataframe()?);
/// while !query.wait_timeout(Duration::from_millis(10)) {
///     if query.monitor().patterns_found() > 0 {
///         query.cancel();
///     }
/// }
/// assert!(query.wait().is_err());
/// # Ok::<(), datafusion::error::DataFusionError>(())
/// ```
#[must_use = "dropping a QueryHandle cancels its query"]
pub struct QueryHandle<T> {
    session: Session,
    extensions: QueryExtensions,
    channel: Arc<QueryChannel<T>>,
}

impl<T: Send + 'static> QueryHandle<T> {
    pub(super) fn spawn(
        query: QueryState,
        task: impl AsyncFnOnce(&QueryState) -> Result<T> + Send + 'static,
    ) -> Self {
        let channel = Arc::new(QueryChannel::new());
        let handle = Self {
            session: query.session.clone(),
            extensions: query.extensions.clone(),
            channel: channel.clone(),
        };
        let builder = thread::Builder::new().name("mining-query".into()).stack_size(STACK_BYTES);
        let spawn_result = builder.spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| run_query(&query, task, &channel))).is_err() {
                channel.send_result(exec_err!("the query thread panicked"));
            }
        });
        if let Err(error) = spawn_result {
            handle.channel.send_result(Err(error.into()));
        }
        handle
    }
}

/// Runs `task` on the current thread until it ends or is cancelled, and sends its result.
fn run_query<T>(
    query: &QueryState,
    task: impl AsyncFnOnce(&QueryState) -> Result<T>,
    channel: &QueryChannel<T>,
) {
    let runtime = match query.session.inner.runtime.acquire_runtime() {
        Ok(runtime) => runtime,
        Err(error) => return channel.send_result(Err(error.into())),
    };
    // Dropping the future drops its streams, which abort their tasks and stop their searches.
    let result = runtime.block_on(async {
        tokio::select! {
            biased;
            () = channel.cancellation.notified() => None,
            result = task(query) => Some(result),
        }
    });
    match result {
        Some(result) => channel.send_result(result),
        None => {
            // If no other query uses the runtime, this waits until the aborted tasks are dropped.
            // A task may have to cancel a cluster job before the process exits.
            drop(runtime);
            channel.send_result(exec_err!("the query was cancelled"));
        }
    }
}

impl<T> QueryHandle<T> {
    /// The progress and the notes of this query only. Clone it to read the notes after `wait`.
    pub fn monitor(&self) -> &Arc<Monitor> {
        &self.extensions.monitor
    }

    /// Requests that the query stop, and returns immediately. Other queries are not affected.
    ///
    /// The result becomes an error, unless the query completes first. It is available once the
    /// query has stopped, which a blocking read or a long scalar function can delay.
    pub fn cancel(&self) {
        if self.is_finished() || self.extensions.interrupt.is_raised() {
            return;
        }
        self.session.inner.runtime.release_runtime();
        self.extensions.interrupt.raise();
        self.channel.cancellation.notify_one();
    }

    /// Whether the result is available.
    pub fn is_finished(&self) -> bool {
        lock_ignoring_poison(&self.channel.slot).is_finished
    }

    /// Blocks until the result is available or `timeout` has passed, and returns
    /// [`is_finished`](Self::is_finished).
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let slot = lock_ignoring_poison(&self.channel.slot);
        let wait_result =
            self.channel.finished.wait_timeout_while(slot, timeout, |slot| !slot.is_finished);
        let (slot, _) = wait_result.unwrap_or_else(PoisonError::into_inner);
        slot.is_finished
    }

    /// Blocks until the query ends, and returns its result.
    ///
    /// # Errors
    ///
    /// Fails if the query failed, panicked or was cancelled, or if its threads could not start.
    pub fn wait(self) -> Result<T> {
        let slot = lock_ignoring_poison(&self.channel.slot);
        let wait_result = self.channel.finished.wait_while(slot, |slot| !slot.is_finished);
        wait_result.unwrap_or_else(PoisonError::into_inner).take_result()
    }
}

impl<T> Future for QueryHandle<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        let mut slot = lock_ignoring_poison(&self.channel.slot);
        if slot.is_finished {
            return Poll::Ready(slot.take_result());
        }
        slot.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

impl<T> Drop for QueryHandle<T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl<T> fmt::Debug for QueryHandle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("QueryHandle");
        fields.field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}

/// Carries the cancellation to the query's thread, and the result back. Unlike a oneshot channel,
/// it supports both awaiting and blocking with a timeout.
struct QueryChannel<T> {
    cancellation: Notify,
    slot: Mutex<ResultSlot<T>>,
    /// Notified when `slot.is_finished` becomes true.
    finished: Condvar,
}

struct ResultSlot<T> {
    is_finished: bool,
    /// `None` before the query has finished, and after the handle has returned the result.
    result: Option<Result<T>>,
    waker: Option<Waker>,
}

impl<T> QueryChannel<T> {
    fn new() -> Self {
        let slot = Mutex::new(ResultSlot { is_finished: false, result: None, waker: None });
        Self { cancellation: Notify::new(), slot, finished: Condvar::new() }
    }

    fn send_result(&self, result: Result<T>) {
        let mut slot = lock_ignoring_poison(&self.slot);
        slot.is_finished = true;
        slot.result = Some(result);
        let waker = slot.waker.take();
        drop(slot);

        self.finished.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<T> ResultSlot<T> {
    fn take_result(&mut self) -> Result<T> {
        self.result.take().unwrap_or_else(|| internal_err!("QueryHandle returned its result twice"))
    }
}
