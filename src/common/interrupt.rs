//! A cancellation flag for planning work, which cannot be cancelled by dropping a stream.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Cancels the readers that scan a file for its column types during planning.
///
/// Each query of a `Session` has its own `Interrupt`. A host with its own `SessionContext`
/// registers an `Interrupt` with `SessionConfig::with_extension`. The flag cannot be reset, so the
/// host must register a new instance after calling `raise`.
#[derive(Debug, Default)]
pub struct Interrupt(AtomicBool);

impl Interrupt {
    /// Makes the readers that use this flag return an error at their next check.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`raise`](Self::raise) was called.
    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}
