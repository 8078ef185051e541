//! A value that a child process must neither use nor drop after `fork`.

use std::{mem, process};

use pyo3::PyResult;

use crate::error::ExecutionError;

/// The child has none of the threads that `T` waits for, and dropping `T` there would delete the
/// parent's temporary files.
pub struct ProcessLocal<T> {
    process_id: u32,
    /// `None` only during `drop`.
    value: Option<T>,
}

impl<T> ProcessLocal<T> {
    pub fn new(value: T) -> Self {
        Self { process_id: process::id(), value: Some(value) }
    }

    pub fn get(&self) -> PyResult<&T> {
        self.value.as_ref().filter(|_| self.process_id == process::id()).ok_or_else(|| {
            ExecutionError::new_err(
                "this Session or Result was created before the process forked; create it in the \
                 child process",
            )
        })
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        if self.process_id != process::id() {
            mem::forget(self.value.take());
        }
    }
}
