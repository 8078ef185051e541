//! Binding: checks the arguments of a call against the declaration of its [`Function`].
//!
//! [`Function::bind_call`] passes a [`CallBinder`] to the function, which reads its options from it
//! and returns a [`BoundFunction`]. The result is a [`MiningCall`], which the logical and the
//! physical plan contain. To send a call to another process, a cluster serializes its
//! `UnboundCall` and binds it again there.

mod bound_function;
mod bounds;
mod call_binder;
mod function;
mod itemset_comparisons;
mod mining_call;
mod unbound_call;

pub use bound_function::{BoundFunction, BoundFunctionRef, downcast_loaders};
pub use call_binder::{Argument, CallBinder};
pub use function::Function;
pub use itemset_comparisons::{
    as_column, check_comparisons, check_result_comparisons, find_column,
};
pub use mining_call::{BoundCall, MiningCall};
#[cfg(feature = "cluster")]
pub use unbound_call::UnboundCall;
