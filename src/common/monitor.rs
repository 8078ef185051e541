//! Progress counters and notes, which a user interface reads while a query runs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::QueryContext;

/// Receives the progress and the notes of mining functions and readers.
///
/// Each query of a `Session` has its own `Monitor`. A host with its own `SessionContext` registers
/// a `Monitor` with `SessionConfig::with_extension`, which then accumulates the counts of all
/// queries of that context.
#[derive(Debug, Default)]
pub struct Monitor {
    rows_loaded: AtomicU64,
    patterns_found: AtomicU64,
    running_search: Mutex<Weak<QueryContext>>,
    notes: Mutex<Vec<String>>,
    /// The session's monitor, to which the monitor of a query forwards every update.
    parent: Option<Arc<Self>>,
}

impl Monitor {
    #[cfg(feature = "session")]
    pub(crate) fn with_parent(parent: Option<Arc<Self>>) -> Self {
        Self { parent, ..Self::default() }
    }

    /// The number of input rows that mining functions read since the last [`reset`](Self::reset).
    pub fn rows_loaded(&self) -> u64 {
        self.rows_loaded.load(Relaxed)
    }

    /// The number of rows that mining functions returned since the last [`reset`](Self::reset).
    pub fn patterns_found(&self) -> u64 {
        self.patterns_found.load(Relaxed)
    }

    /// The finished fraction of the most recently started search, over all its groups, rounds and
    /// phases, or `None` if no search is running. It counts branches of the search, which differ in
    /// size, so it does not predict the remaining time. A top-k often ends far below 1.
    pub fn share_searched(&self) -> Option<f64> {
        let query_context = lock_ignoring_poison(&self.running_search).upgrade()?;
        Some(query_context.progress.compute_fraction())
    }

    /// Removes and returns the notes for the user, such as which columns were inferred as `id` and
    /// `item`.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut lock_ignoring_poison(&self.notes))
    }

    /// Sets the counters to 0 and discards the notes.
    pub fn reset(&self) {
        self.rows_loaded.store(0, Relaxed);
        self.patterns_found.store(0, Relaxed);
        self.take_notes();
    }

    pub(crate) fn add_rows(&self, row_count: usize) {
        for monitor in self.iter_with_ancestors() {
            monitor.rows_loaded.fetch_add(row_count as u64, Relaxed);
        }
    }

    pub(crate) fn add_patterns(&self, pattern_count: usize) {
        for monitor in self.iter_with_ancestors() {
            monitor.patterns_found.fetch_add(pattern_count as u64, Relaxed);
        }
    }

    /// Makes `share_searched` report the search of `query_context`.
    pub(crate) fn track_search(&self, query_context: &Arc<QueryContext>) {
        for monitor in self.iter_with_ancestors() {
            *lock_ignoring_poison(&monitor.running_search) = Arc::downgrade(query_context);
        }
    }

    /// Appends `note` to `notes`, unless `notes` already contains it.
    pub(crate) fn add_note(&self, note: String) {
        for monitor in self.iter_with_ancestors() {
            let mut notes = lock_ignoring_poison(&monitor.notes);
            if !notes.contains(&note) {
                notes.push(note.clone());
            }
        }
    }

    fn iter_with_ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |monitor| monitor.parent.as_deref())
    }
}
