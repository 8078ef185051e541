//! Changes a `SessionState` in place.
//!
//! `SessionStateBuilder::new_from_existing` drops the prepared statements, which no API can copy,
//! and registers every function again in hash order, which can undo a host's override of an alias.

use std::ptr;
use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::optimizer::{AnalyzerRule, OptimizerRule};

/// Replaces the query planner, and keeps all other state.
pub fn set_query_planner(
    state: &mut SessionState,
    planner: Arc<dyn QueryPlanner + Send + Sync>,
) -> Result<()> {
    *get_field_mut(state, SessionState::query_planner)? = planner;
    Ok(())
}

/// Replaces the logical optimizer rules, and keeps all other state.
pub fn set_optimizer_rules(
    state: &mut SessionState,
    rules: Vec<Arc<dyn OptimizerRule + Send + Sync>>,
) -> Result<()> {
    get_field_mut(state, SessionState::optimizer)?.rules = rules;
    Ok(())
}

/// Adds an analyzer rule that runs before type coercion.
pub fn prepend_analyzer_rule(
    state: &mut SessionState,
    rule: Arc<dyn AnalyzerRule + Send + Sync>,
) -> Result<()> {
    get_field_mut(state, SessionState::analyzer)?.rules.insert(0, rule);
    Ok(())
}

/// Returns the field that `getter` borrows, as a mutable reference.
// UPSTREAM(datafusion): `SessionState` has getters for these fields, but no setters.
fn get_field_mut<T>(state: &mut SessionState, getter: fn(&SessionState) -> &T) -> Result<&mut T> {
    let offset = ptr::from_ref(getter(state)).addr().wrapping_sub(ptr::from_ref(state).addr());
    if offset.saturating_add(size_of::<T>()) > size_of::<SessionState>() {
        return internal_err!("{} is not a field of SessionState", std::any::type_name::<T>());
    }
    // SAFETY: the getter returned a valid `T` at `offset`, which lies within `*state`. The pointer
    // derives from the exclusive borrow of `*state`, and the result keeps that borrow. The fields
    // used here have no invariant beyond their types: the builder accepts any value for them.
    Ok(unsafe { &mut *ptr::from_mut(state).byte_add(offset).cast::<T>() })
}
