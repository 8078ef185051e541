//! The extension module `dfmine._native`, which the package `dfmine` wraps.
//!
//! | Module | Responsibility |
//! |---|---|
//! | `column`, `numpy`, `objects` | Convert between Arrow arrays and Python values |
//! | `rows`, `c_stream` | Tables in memory, and the Arrow PyCapsule interface |
//! | `plan`, `operand`, `functions` | Lazy results, their arguments, and the mining calls |
//! | `query`, `session` | Start work on the threads of the library's `Session`, and poll it |
//!
//! No method waits for a query without a timeout. The Python layer polls in a loop, so the
//! interpreter handles signals and shows progress between the calls.

mod c_stream;
mod column;
mod error;
mod functions;
mod numpy;
mod objects;
mod operand;
mod plan;
mod process_local;
mod query;
mod rows;
mod session;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::c_stream::export_stream;
    #[pymodule_export]
    use super::column::Column;
    #[pymodule_export]
    use super::functions::{describe_mining_functions, describe_readers};
    #[pymodule_export]
    use super::plan::Plan;
    #[pymodule_export]
    use super::query::Query;
    #[pymodule_export]
    use super::rows::Rows;
    #[pymodule_export]
    use super::session::Session;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `dfmine` program, and returns its exit status.
    #[pyfunction]
    fn run_program(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| datafusion_mining::cli::run_program(arguments))
    }
}
