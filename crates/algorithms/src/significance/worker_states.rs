//! Reusable per-thread state for a sink, which a miner calls from any of its threads.

use std::sync::{Mutex, PoisonError};

use crate::primitives::lock_ignoring_poison;

/// A pool of states, with one for each concurrent caller.
pub(super) struct WorkerStates<T, C> {
    create_state: C,
    idle_states: Mutex<Vec<T>>,
}

impl<T, C: Fn() -> T> WorkerStates<T, C> {
    pub fn new(create_state: C) -> Self {
        Self { create_state, idle_states: Mutex::default() }
    }

    /// Calls `run` with an idle state, or with a new one if all are in use.
    pub fn with_state<R>(&self, run: impl FnOnce(&mut T) -> R) -> R {
        let idle_state = lock_ignoring_poison(&self.idle_states).pop();
        let mut state = idle_state.unwrap_or_else(&self.create_state);
        let result = run(&mut state);
        lock_ignoring_poison(&self.idle_states).push(state);
        result
    }

    pub fn into_states(self) -> impl Iterator<Item = T> {
        self.idle_states.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter()
    }
}
