//! Runs futures from synchronous code, such as DataFusion's logical planning.

use std::sync::Mutex;

use datafusion::common::{Result, exec_datafusion_err};
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use tokio::runtime::{Builder, Handle, Runtime};

const IO_THREAD_COUNT: usize = 2;

struct IoRuntime {
    process_id: u32,
    runtime: &'static Runtime,
}

/// Returns the I/O runtime, which lives as long as the process. An object store pools its
/// connections, and a connection fails once the runtime that opened it is dropped.
pub fn get_io_runtime() -> Result<&'static Handle> {
    static CURRENT: Mutex<Option<IoRuntime>> = Mutex::new(None);

    let mut current = lock_ignoring_poison(&CURRENT);
    // After `fork`, the child has none of the threads of its parent's runtime.
    let process_id = std::process::id();
    if let Some(current) = current.as_ref().filter(|current| current.process_id == process_id) {
        return Ok(current.runtime.handle());
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(IO_THREAD_COUNT).thread_name("mining-io").enable_all();
    let runtime = (builder.build())
        .map_err(|cause| exec_datafusion_err!("cannot start the I/O runtime: {cause}"))?;
    let runtime = Box::leak(Box::new(runtime));
    Ok(current.insert(IoRuntime { process_id, runtime }).runtime.handle())
}

/// Blocks until `future` completes. `future` is polled on a separate thread in the I/O runtime,
/// because the calling thread may be the only worker thread of the host's runtime.
pub fn block_on<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let runtime = get_io_runtime()?;
    let run_on_thread =
        || std::thread::scope(|scope| scope.spawn(|| runtime.block_on(future)).join());
    let is_nested = Handle::try_current().is_ok_and(|current| current.id() == runtime.id());
    // A nested call must not block a worker thread that `future` may need.
    let join_result =
        if is_nested { tokio::task::block_in_place(run_on_thread) } else { run_on_thread() };
    join_result
        .map_err(|_| exec_datafusion_err!("a request to a catalog or an object store panicked"))?
}
